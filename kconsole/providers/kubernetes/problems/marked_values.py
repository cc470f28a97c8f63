"""Keeps the values that objects mark as secret out of the problems about them."""

import re
from collections.abc import Collection, Iterator
from urllib.parse import quote

from kconsole.model.masking import HIDDEN, MIN_SECRET_LENGTH, redact, values_at
from kconsole.model.text import one_line
from kconsole.providers.kubernetes.graph.edges import Edge, ObjectRef, Verb
from kconsole.providers.kubernetes.kinds.secrets import Marks
from kconsole.providers.kubernetes.problems.index import ScanIndex
from kconsole.providers.kubernetes.problems.roots import Root
from kconsole.providers.kubernetes.problems.scanned import Summary

_MAX_OWNERS = 3
"""A pod may have a Job and a CronJob above it. References could also form a circle."""
_LEADING_NAME = re.compile(r"\w+ \S*[^\s:]")
_IMAGE = re.compile(
    r"(?:(?P<registry>(?P<host>[\w-]+(?:\.[\w-]+)+|[\w-]+(?=:\d+/))(?::\d+)?)/)?"
    r"(?P<repository>[\w.-]+(?:/[\w.-]+)*)(?::(?P<tag>[\w.-]+))?(?:@(?P<digest>\w+:\w+))?"
)
_CUT = " … "
_SHORTEST_REMNANT = 3
"""Less of a secret than this stands beside a cut by chance."""


class ProblemMask:
    """Hides, in one root cause's texts and names, what the objects in it mark as secret."""

    def __init__(self, root: Root, index: ScanIndex) -> None:
        """Collect the secrets. Where no scanned object has a mark, nothing is looked at."""
        self._marked_by: dict[str, ObjectRef] = {}
        """Each secret, and an object that marks it."""
        self._shown: dict[ObjectRef, ObjectRef] = {}
        for summary in _involved(root, index) if index.has_marks else ():
            for secret, marker in _secrets_of(summary, index):
                self._marked_by[secret] = min(marker, self._marked_by.get(secret, marker))
        for ref in (root.subject, *root.affected) if self._marked_by else ():
            exists = ref in index.summaries or (ref == root.subject and root.subject_is_seen)
            self._shown[ref] = ref if exists else self._with_name_hidden(ref)
        self._names = {str(ref): str(shown) for ref, shown in self._shown.items()}
        self._hidden = {ref: shown for ref, shown in self._shown.items() if ref != shown}
        self._secrets = {
            *self._marked_by,
            *map(one_line, self._marked_by),
            *(ref.name for ref in self._hidden),
        }
        self._masked: dict[str, str] = {}  # Thousands of pods may have the same text.

    def ref(self, ref: ObjectRef) -> ObjectRef:
        """Hide the name of a missing object or a registry, if only a secret field gives it."""
        return self._shown.get(ref, ref)

    def text(self, text: str) -> str:
        """Cut the secrets out of a text, but for the name of an object with which it starts."""
        if not self._secrets:
            return text
        start = _LEADING_NAME.match(text)
        name = start[0] if start and start[0] in self._names else ""
        if (rest := text.removeprefix(name)) not in self._masked:
            masked = redact(_without_remnants(rest, self._secrets), self._secrets)
            for ref, shown in self._hidden.items():  # `redact` leaves a very short name.
                masked = masked.replace(str(ref), str(shown))
            self._masked[rest] = masked
        return self._names.get(name, "") + self._masked[rest]

    def covers(self, word: str) -> bool:
        """Tell whether a word is a secret, or a part of one."""
        return bool(word) and any(word in secret for secret in self._marked_by)

    def _with_name_hidden(self, ref: ObjectRef) -> ObjectRef:
        """Hide a name that is a secret, or is the first label of a secret host."""
        markers = [by for secret, by in self._marked_by.items() if ref.name in _names_in(secret)]
        # Problems are told apart by their subjects, so two hidden names had better differ.
        return ref._replace(name=f"(hidden, in {min(markers).name})") if markers else ref


def _names_in(secret: str) -> tuple[str, ...]:
    """Return the names by which a value may refer to an object: itself, or a host's first label."""
    return tuple(filter(None, (secret, secret.partition(".")[0])))


def _involved(root: Root, index: ScanIndex) -> Iterator[Summary]:
    """Yield the objects that a root cause's texts may quote.

    Those are the ones in it, what its subject controls or selects, and the ConfigMaps they read.
    """
    refs = {root.subject, *root.affected, *(source for source, _ in root.broken_edges)}
    refs.update(each.ref for each in index.controlled_by(root.subject))
    refs.update(each.ref for each in index.selected_by(root.subject) or ())
    refs.update([read for ref in refs for read in index.graph.targets(ref, Verb.READS)])
    return filter(None, map(index.summaries.get, refs))


def _secrets_of(summary: Summary, index: ScanIndex) -> Iterator[tuple[str, ObjectRef]]:
    """Yield each secret that an object's symptom may quote, with the object that marks it."""
    marker: Summary | None = summary
    for _ in range(1 + _MAX_OWNERS):
        if marker is None:
            return
        if marks := marker.marks:
            values = {*marks.values, *_earlier_values(summary, marker, marks)}
            for secret in values.union(_parts(values, summary, marker)):
                yield secret, marker.ref
        owner = index.controller_of(marker.ref)
        marker = index.summaries.get(owner) if owner else None


def _earlier_values(summary: Summary, owner: Summary, marks: Marks) -> Iterator[str]:
    """Yield what a pod has in its owner's secret fields: it may be of an earlier template.

    A scan keeps the spec only of a pod with a failing container. Of any other it has the
    references, which are taken for secret where the owner has a secret one of the same sort.
    """
    if summary is owner:
        return
    if summary.symptom and (container := summary.symptom.container):
        yield from values_at(marks.in_template, {"spec": container.pod_spec})
    edges = owner.vertex.edges
    sorts = {(e.verb, e.target.kind) for e in edges if not marks.values.isdisjoint(_words(e))}
    for edge in summary.vertex.edges:
        if (edge.verb, edge.target.kind) in sorts and edge not in edges:
            yield from _words(edge)


def _words(edge: Edge) -> Iterator[str]:
    """Yield the name, and any key or port, that is written in a reference."""
    name = edge.target.name if isinstance(edge.target, ObjectRef) else ""
    return filter(None, (name, edge.key_or_port))


def _parts(values: Collection[str], summary: Summary, marker: Summary) -> Iterator[str]:
    """Yield the parts of secret values that are quoted alone: an image's, and an address's."""
    parts: list[str | None] = []
    container = summary.symptom.container if summary.symptom else None
    image = container.spec.get("image", "") if container else ""
    if image in values and (found := _IMAGE.fullmatch(image)):
        parts += (*found.groups(), quote(found["repository"], safe=""))
    for address in marker.addresses:
        if address.host and any(address.host in value for value in values):
            parts += (address.host, str(address))
    return (part for part in parts if part and len(part) >= MIN_SECRET_LENGTH)


def _without_remnants(text: str, secrets: Collection[str]) -> str:
    """Hide what is left of a secret on either side of the cut in a shortened message."""
    pieces = text.split(_CUT)
    for n in range(len(pieces) - 1):
        head, tail = pieces[n], pieces[n + 1]
        if length := _overlap(head, secrets):
            pieces[n] = head[:-length] + HIDDEN
        if length := _overlap(tail[::-1], [secret[::-1] for secret in secrets]):
            pieces[n + 1] = HIDDEN + tail[length:]
    return _CUT.join(pieces)


def _overlap(text: str, secrets: Collection[str]) -> int:
    """Return the length of the longest start of a secret with which a text ends; 0 if none."""
    lengths = range(len(text), _SHORTEST_REMNANT - 1, -1)
    return next((n for n in lengths if any(each.startswith(text[-n:]) for each in secrets)), 0)
