"""Finds what a broken reference was meant to say, and corrects it in a body."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

from kconsole.model.body import Body, fold_key, leaves, put
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.graph.edges import Edge, ObjectRef, Selector, Verb
from kconsole.providers.kubernetes.graph.graph import EdgeFault, Graph
from kconsole.providers.kubernetes.graph.relations import edges_from
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.objects.selectors import required_labels

_SHORTEST_MISSPELT = 4
"""Shorter words, such as `ui` and `uk`, are one slip apart by chance."""


@value_class()
class Misspelling:
    """A name, key, port or label's value in a reference, and the one that was probably meant.

    An edge is a reference from one object to another. `target` and `right_target` are what it
    points at before and after the correction: the same if a key or a port is wrong.
    """

    wrong: str
    right: str
    target: ObjectRef | Selector
    right_target: ObjectRef | Selector
    """The same as `target` where it is a key or a port that is wrong."""

    def corrected(self, body: Body) -> Body:
        """Return a manifest with the misspelt reference corrected.

        Other fields may hold the same text by chance. So each field with the wrong value is edited
        on trial, and the edit is kept only if it corrects this reference and changes no other.
        """
        for path, value in list(leaves(body)):
            if str(value) == self.wrong:
                is_number = isinstance(value, int) and self.right.isdecimal()
                changed = put(body, path, int(self.right) if is_number else self.right)
                if self._mends_only_this(edges_from(body), edges_from(changed)):
                    body = changed
        return body

    def _mends_only_this(self, before: list[Edge], after: list[Edge]) -> bool:
        """Tell whether an edit changed an object's references by this correction alone."""
        if before == after or len(before) != len(after):
            return False
        pairs = zip(before, after, strict=True)
        return all(new in (old, self._corrected_edge(old)) for old, new in pairs)

    def _corrected_edge(self, edge: Edge) -> Edge:
        """Return a reference with this correction made; as it is if it is not the misspelt one."""
        if edge.target != self.target:
            return edge
        # A misspelt name or label changes what is pointed at. A misspelt key or port does not.
        if self.target != self.right_target:
            return replace(edge, target=self.right_target)
        return replace(edge, key_or_port=self.right) if edge.key_or_port == self.wrong else edge


class Speller:
    """Compares broken references with the names, keys, ports and labels that a graph has.

    "Near" means one typo away. Words are indexed by their stems, which are the word with any one
    letter left out, so that near ones are found without comparing all.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._by_stem: dict[Hashable, dict[str, list[str]]] = {}

    def check(self, edge: Edge, fault: str) -> Misspelling | None:
        """Return the correction for a broken reference; None unless exactly one is plausible."""
        # `fault` says what the reference lacks: its object, a key, a port or any selected pod.
        found = set(self._candidates(edge, fault))
        return found.pop() if len(found) == 1 else None

    def near_names(self, ref: ObjectRef) -> list[str]:
        """List the existing names, in a reference's kind and namespace, one typo from its name."""
        key = ref.kind, ref.namespace
        if key not in self._by_stem:
            self._by_stem[key] = _by_stem(self._names_by_kind_and_namespace.get(key, ()))
        return _near_in(ref.name, self._by_stem[key])

    def _candidates(self, edge: Edge, fault: str) -> Iterator[Misspelling]:
        """Yield each existing key, port, label or name that a broken reference may have meant."""
        target = edge.target
        if fault in (EdgeFault.KEY, EdgeFault.PORT):
            for part in _near_keys_or_ports(
                edge.key_or_port, self._keys_and_ports_of(target), fault
            ):
                # The target is the same before and after: only its key or port is corrected.
                yield Misspelling(edge.key_or_port, part, target, target)
        elif isinstance(target, Selector):
            yield from self._near_selectors(target)
        elif edge.verb not in (Verb.RUNS_ON, Verb.BINDS):
            # Those two are left out: nobody types the name of a pod's node or a claim's volume.
            for name in self.near_names(target):
                yield Misspelling(target.name, name, target, target._replace(name=name))

    def _keys_and_ports_of(self, target: ObjectRef | Selector) -> set[str]:
        """Return the keys or ports that an object has, or that the pods of a selector have."""
        if isinstance(target, Selector):
            return {
                part for each in self._graph.selected(target) for part in each.keys_and_ports or ()
            }
        vertex = self._graph.vertices.get(target)
        return set(vertex.keys_and_ports or ()) if vertex else set()

    def _near_selectors(self, selector: Selector) -> Iterator[Misspelling]:
        """Yield each fix of one typo in a label's value that makes a selector match some pod."""
        terms = selector.labels.split(",")
        for key, value in required_labels(selector.labels):
            # Index, once, the values that this label has on the namespace's pods.
            if (selector.namespace, key) not in self._by_stem:
                pods = self._graph.selected(Selector(gvk.POD, selector.namespace))
                in_use = {str((pod.pod_labels or {}).get(key, "")) for pod in pods}
                self._by_stem[selector.namespace, key] = _by_stem(in_use)
            for right in _near_in(value, self._by_stem[selector.namespace, key]):
                changed = (f"{key}={right}" if t == f"{key}={value}" else t for t in terms)
                corrected = replace(selector, labels=",".join(changed))
                if self._graph.selected(corrected):
                    yield Misspelling(value, right, selector, corrected)

    @cached_property
    def _names_by_kind_and_namespace(self) -> dict[tuple[GroupKind, str], list[str]]:
        names: dict[tuple[GroupKind, str], list[str]] = defaultdict(list)
        for ref in self._graph.vertices:
            names[ref.kind, ref.namespace].append(ref.name)
        return names


def _stems(word: str) -> set[str]:
    """Return a word without case or punctuation, and each form of that with one letter left out."""
    folded = fold_key(word)
    return {folded, *(folded[:n] + folded[n + 1 :] for n in range(len(folded)))}


def _by_stem(words: Iterable[str]) -> dict[str, list[str]]:
    """Index words under themselves and each form with one letter left out (their stems).

    Words that are one typo apart share a stem, and so are found without comparing all.
    """
    index = defaultdict(list)
    for word in words:
        for stem in _stems(word):
            index[stem].append(word)
    return index


def _near_in(wrong: str, by_stem: dict[str, list[str]]) -> list[str]:
    """Return the indexed words that are one typo away from a wrong one."""
    found = {word for stem in _stems(wrong) for word in by_stem.get(stem, ())}
    return _near(wrong, sorted(found))


def _near_keys_or_ports(wrong: str, parts: set[str], fault: str) -> list[str]:
    """Return which of a target's keys or ports (`parts`) a wrong one may have meant."""
    # Any port number may be meant by a wrong one. A name must be one typo away.
    if fault == EdgeFault.PORT and wrong.isdecimal():
        return [part for part in parts if part.isdecimal()]
    return _near(wrong, parts)


def _near(wrong: str, existing: Iterable[str]) -> list[str]:
    """Return those of some words that are one typo away from a wrong one."""
    return [each for each in existing if each != wrong and is_one_slip_apart(wrong, each)]


def is_one_slip_apart(typed: str, meant: str) -> bool:
    """Tell whether two words differ by at most one letter or swap, case and punctuation aside.

    Another digit makes another thing, as `db-1` is to `db-2`.
    """
    typed, meant = fold_key(typed), fold_key(meant)
    if typed == meant:
        return bool(typed)
    if max(len(typed), len(meant)) < _SHORTEST_MISSPELT:
        return False
    # Strip the common prefix and reverse, twice, which leaves only the part that differs.
    for _ in ("start", "end"):
        prefix_length = sum(takewhile(bool, map(str.__eq__, typed, meant)))
        typed, meant = typed[prefix_length:][::-1], meant[prefix_length:][::-1]
    if (typed + meant).isdecimal():
        return False
    is_one_letter = max(len(typed), len(meant)) == 1
    is_swap = len(typed) == 2 and typed == meant[::-1]
    return is_one_letter or is_swap
