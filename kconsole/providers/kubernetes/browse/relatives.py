"""Grows, from a scan's graph, the trees of what one object uses and of what uses it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from kconsole.model.health import Health
from kconsole.model.resource import Related, Relatives, Resource, Row
from kconsole.model.state import Address
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Selector, Verb
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import is_built_in
from kconsole.providers.kubernetes.objects.selectors import matches
from kconsole.providers.kubernetes.problems.index import ScanIndex
from kconsole.providers.kubernetes.problems.report import report_on
from kconsole.providers.kubernetes.problems.scanned import ScannedObjects, Summary
from kconsole.providers.kubernetes.problems.scanned_lists import ScannedList
from kconsole.providers.kubernetes.problems.traffic import Traffic

_MAX_SIBLINGS = 25
_MAX_DEPTH = 5
_IN_EVERY_NAMESPACE = ("kube-root-ca.crt", "default")
_OWNS, _OWNED_BY = "owns", "owned by"
_RELATIONS = {
    Verb.SELECTS: ("selects", "selected by"),
    Verb.READS: ("reads", "read by"),
    Verb.PULLS_WITH: ("pulls with", "pull secret of"),
    Verb.MOUNTS: ("mounts", "mounted by"),
    Verb.BINDS: ("bound to", "bound by"),
    Verb.HAS_CLASS: ("has class", "class of"),
    Verb.RUNS_AS: ("runs as", "account of"),
    Verb.RUNS_ON: ("runs on", "runs"),
    Verb.GRANTS: ("grants", "granted by"),
    Verb.ROUTES_TO: ("routes to", "backend of"),
    Verb.ATTACHES_TO: ("attaches to", "parent of"),
    Verb.SCALES: ("scales", "scaled by"),
    Verb.ADMITS: ("guards", "guarded by"),
    Verb.USES: ("uses", "used by"),
}
"""How an edge reads from its source, and from its target."""
_WORDS_FROM_SOURCE = {verb: forward for verb, (forward, _) in _RELATIONS.items()}
_WORDS_FROM_TARGET = {verb: backward for verb, (_, backward) in _RELATIONS.items()}

_Link = tuple[str, ObjectRef]


def extra_kinds_to_scan(resource: Resource) -> Callable[[ScannedList], bool]:
    """Return a test for the kinds to scan beyond the usual, to find a resource's relatives.

    They are its own kind, those that it refers to, the rest of their custom API groups, and the
    Gateway API.
    """
    ref = ObjectRef.at(resource.address)
    edges = Summary.of(resource.live).vertex.edges
    kinds = {ref.kind, *(edge.target.kind for edge in edges)}  # A selector of any kind has None.
    groups = {gvk.GATEWAY.group, *(k.group for k in kinds if k and not is_built_in(k.group))}
    return lambda source: source.api.group_kind in kinds or source.api.group in groups


def relatives_of(resource: Resource, scanned: ScannedObjects, target: str, now: float) -> Relatives:
    """Build the trees of what an object uses and what uses it, from a scan of its namespace.

    `target` is the cluster's name. The problems that the scan shows come with the trees.
    """
    ref, report = ObjectRef.at(resource.address), report_on(scanned, target, now)
    if not any(ref in objects for objects in scanned.lists.values()):
        # A scan leaves some objects out, such as a Deployment's ReplicaSets. Add this one, as a
        # list by itself under a key that is no namespace.
        scanned.lists[ref.kind, "(one)"] = {ref: Summary.of(resource.live)}
    trees = _Trees(ScanIndex(scanned, now), target, lambda each: bool(report.about(each)))
    uses, used_by = trees.grow(ref, links=trees.uses), trees.grow(ref, links=trees.users)
    return Relatives(trees.node(relation="", ref=ref), uses, used_by, report)


class _Trees:
    """Follows the references among scanned objects from one of them, in either direction.

    A link is a relation in words and the object that it leads to. The root is the object asked
    about. A vertex's `edges` are its references, each to one object or by a selector; its
    `pod_labels` is None unless it is a pod or has a pod template. An edge is worded from its
    source ("reads") or from its target ("read by"). ADMITS leads from a NetworkPolicy to its pods.
    """

    def __init__(
        self, index: ScanIndex, target: str, has_problem: Callable[[Address], bool]
    ) -> None:
        """Index by namespace the selectors of Services (SELECTS), policies (ADMITS) and the like.

        `target` is the cluster's name. A workload selects only its own pods, and is left out.
        """
        self._index, self._graph = index, index.graph
        self._traffic = Traffic(index)
        self._target = target
        self._has_problem = has_problem
        self._selectors: dict[str, list[tuple[ObjectRef, Verb, Selector]]] = defaultdict(list)
        for vertex in self._graph.vertices.values():
            for edge in vertex.edges if vertex.pod_labels is None else ():
                if edge.verb in (Verb.SELECTS, Verb.ADMITS) and isinstance(edge.target, Selector):
                    self._selectors[vertex.ref.namespace].append(
                        (vertex.ref, edge.verb, edge.target)
                    )

    def grow(
        self,
        ref: ObjectRef,
        links: Callable[[ObjectRef, bool], Iterable[_Link]],
        ancestors: tuple[ObjectRef, ...] = (),
    ) -> list[Related]:
        """Build the subtrees below an object.

        `links` takes an object and whether it is the tree's root, and yields (relation, object)
        pairs. Siblings are grouped by relation and kind, those with problems first. The last of a
        group says how many more were left out.
        """
        if len(ancestors) == _MAX_DEPTH or ref not in self._graph.vertices:
            return []
        distinct = dict.fromkeys(links(ref, not ancestors))
        unvisited = sorted((words, other) for words, other in distinct if other not in ancestors)
        children = []
        for (relation, _), group in groupby(unvisited, _relation_and_kind):
            others = [other for _, other in group]
            others.sort(key=lambda other: not self._has_problem(self._address(other)))
            for other in others[:_MAX_SIBLINGS]:
                node = self.node(relation, other)
                children.append(replace(node, children=self.grow(other, links, (*ancestors, ref))))
            children[-1] = replace(children[-1], left_out=max(0, len(others) - _MAX_SIBLINGS))
        return children

    def node(self, relation: str, ref: ObjectRef) -> Related:
        """Make one object's entry in a tree, with its progress and whether it exists.

        A pod in use is neither finished nor being deleted; a workload under way has too few ready
        pods. Ready is only a default here, so `tells_health=False` shows it as unchecked unless a
        scan for problems covered it. An object counts as missing only if its kind was listed.
        """
        summary = self._index.summaries.get(ref)
        health = Health.ready()
        if (
            summary
            and ref.kind == gvk.POD
            and summary.vertex.is_in_use
            and not summary.is_ready_pod
        ):
            health = Health.progressing("not ready")
        elif summary and summary.symptom and summary.is_under_way:
            health = Health.progressing(summary.symptom.text)
        exists = summary is not None or not self._graph.has_listed(ref.kind, ref.namespace)
        return Related(
            relation, Row(self._address(ref), cells=(), health=health, tells_health=False), exists
        )

    def uses(self, ref: ObjectRef, is_root: bool) -> Iterator[_Link]:
        """Yield links to what an object needs or owns.

        Below the root, a controller's pod shows only its mounts, as its workload shows the rest.
        The selector of a Service or the like leads to workloads; a workload's own leads to pods,
        and only for a root that owns none. An optional reference to something absent or in every
        namespace is left out.
        """
        vertex, summary = self._graph.vertices[ref], self._index.summaries[ref]
        is_pod_or_workload = vertex.pod_labels is not None
        is_controlled_pod = ref.kind == gvk.POD and summary.controller is not None and not is_root
        for edge in vertex.edges:
            target = edge.target
            if edge.verb is Verb.ADMITS:
                continue  # The pods that a policy guards are its users.
            if edge.verb not in _RELATIONS or (is_controlled_pod and edge.verb is not Verb.MOUNTS):
                continue
            if isinstance(target, ObjectRef):
                is_noise = target not in self._graph.vertices or target.name in _IN_EVERY_NAMESPACE
                if not (edge.optional and is_noise):
                    yield _WORDS_FROM_SOURCE[edge.verb], target
            elif not is_pod_or_workload or (is_root and not self._index.controlled_by(ref)):
                for each in self._graph.selected(target):
                    if (workload := self._index.workload_of_selected(each)) != ref:
                        shown = each.ref if is_pod_or_workload else workload
                        yield _WORDS_FROM_SOURCE[edge.verb], shown
        # Calls are guessed from the addresses in a workload's settings.
        for call in self._traffic.calls.get(ref, ()) if is_root else ():
            if call.service in self._graph.vertices:
                yield "may call", call.service
        yield from ((_OWNS, each.vertex.ref) for each in self._index.controlled_by(ref))
        yield from (("has rights by", each) for each in self._graph.sources(Verb.GRANTS_TO, ref))

    def users(self, ref: ObjectRef, is_root: bool) -> Iterator[_Link]:
        """Yield links to what needs, selects or owns an object.

        A pod is shown as its workload, except among a node's users. The pods that a NetworkPolicy
        guards count as its users. What selects an owned pod is shown under its owner instead.
        """
        vertex, owner = self._graph.vertices[ref], self._index.controller_of(ref)
        if owner and (is_root or ref.kind != gvk.POD):
            yield _OWNED_BY, owner
        for verb, relation in _WORDS_FROM_TARGET.items():
            for source in self._graph.sources(verb, ref):
                workload = self._index.workload_of_selected(self._graph.vertices[source])
                yield relation, source if verb is Verb.RUNS_ON else workload
        for edge in vertex.edges if is_root else ():
            if edge.verb is Verb.ADMITS and isinstance(edge.target, Selector):
                guarded = map(self._index.workload_of_selected, self._graph.selected(edge.target))
                yield from ((_WORDS_FROM_SOURCE[Verb.ADMITS], each) for each in guarded)
        if is_root and ref.kind == gvk.SERVICE:
            for caller, _ in self._traffic.callers.get(ref, ()):
                yield "may be called by", caller
        if vertex.pod_labels is not None and not (owner and self._has_pod_template(owner)):
            for source, verb, selector in self._selectors[ref.namespace]:
                if matches(selector.labels, vertex.pod_labels):
                    yield _WORDS_FROM_TARGET[verb], source

    def _has_pod_template(self, owner: ObjectRef) -> bool:
        """Tell whether an owner is among the scanned objects, and has a pod template."""
        return owner in self._graph.vertices and self._graph.vertices[owner].pod_labels is not None

    def _address(self, ref: ObjectRef) -> Address:
        return Address(self._target, *ref.kind, ref.namespace, ref.name)


def _relation_and_kind(link: _Link) -> tuple[str, gvk.GroupKind]:
    relation, ref = link
    return relation, ref.kind
