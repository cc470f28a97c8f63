"""Follows each symptom along the graph to where it starts, and makes one problem of each start."""

from collections.abc import Iterator

from kconsole.model.problem import Severity
from kconsole.providers.kubernetes.graph.edges import Edge, ObjectRef, Verb
from kconsole.providers.kubernetes.graph.graph import Break, EdgeFault
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.problems import blame
from kconsole.providers.kubernetes.problems.calls import Calls
from kconsole.providers.kubernetes.problems.context import SymptomContext
from kconsole.providers.kubernetes.problems.index import ScanIndex
from kconsole.providers.kubernetes.problems.roots import Effect, Root, Roots, is_undeclared_number
from kconsole.providers.kubernetes.problems.scanned import Summary
from kconsole.providers.kubernetes.problems.traffic import Traffic
from kconsole.providers.kubernetes.scheduling.fit import Misfit
from kconsole.providers.kubernetes.status.symptom import Symptom, Trouble

_Cause = tuple[Root, int]
"""A root, and the distance from it of the link by which a symptom has come to it."""


def find_root_causes(index: ScanIndex) -> list[Root]:
    """Trace every symptom, every broken edge and every doubtful call of a scan."""
    return _Tracer(index).roots()


class _Tracer:
    """Traces one scan's symptoms. A cause is a root, with the number of links that lead to it."""

    def __init__(self, index: ScanIndex) -> None:
        traffic = Traffic(index)
        self._index, self._graph = index, index.graph
        self._roots = Roots(index)
        self._context = SymptomContext(index, traffic)
        self._calls = Calls(index, traffic, self._roots, self._trace)
        self._traced: dict[ObjectRef, list[Root]] = {}

    def roots(self) -> list[Root]:
        """Trace each symptom, broken reference and doubtful call, and return the root causes."""
        for ref in self._index.summaries:
            self._trace(ref)
        for summary in filter(self._answers_for_its_edges, self._index.summaries.values()):
            for edge, missing in self._graph.broken_edges(summary.vertex):
                # Kubernetes deletes the pods of a node that is gone, so that needs a symptom.
                if edge.verb is not Verb.RUNS_ON:
                    verb = "names" if edge.verb is Verb.HAS_CLASS else edge.verb
                    for root, distance in self._behind_break(summary.ref, edge, missing):
                        what = f"{missing.subject.kind.kind.lower()} {missing.subject.name}"
                        text = f"{verb} {'it' if root.subject == missing.subject else what}"
                        if summary.ref != root.subject:
                            root.affected.setdefault(summary.ref, Effect(text, distance + 1))
        self._calls.check_all()
        return self._roots.joined()

    def _answers_for_its_edges(self, summary: Summary) -> bool:
        """Tell whether an object's broken edge is a problem even before anything fails."""
        # A workload answers for its pods: an old pod may well name what has just been removed.
        if (summary.ref.kind == gvk.POD and summary.controller) or summary.is_bootstrap:
            return False
        namespace = ObjectRef(gvk.NAMESPACE, "", summary.ref.namespace)
        return summary.vertex.active and not self._index.is_terminating(namespace)

    def _trace(self, ref: ObjectRef) -> list[Root]:
        """Record the root causes of an object's symptom; return them if they keep it from work."""
        if ref in self._traced or ref not in self._index.summaries:
            return self._traced.get(ref, [])
        self._traced[ref] = []  # Ends any cycle.
        summary = self._index.summaries[ref]
        if (symptom := self._context.symptom_of(summary)) is None:
            return []
        effects: dict[Root, Effect] = {}
        for root, distance in sorted(self._causes(summary, symptom), key=lambda each: each[1]):
            effects[root] = Effect(symptom.text, distance + 1)
            # A root that has no symptom of its own dates from the first that it has caused.
            if distance == 0 and root.symptom is None:
                root.date_back_to(symptom.since)
        if not effects and symptom.can_be_root:
            effects[self._roots.of_symptom(ref, symptom)] = Effect(symptom.text, 1, is_origin=True)
        for root, effect in effects.items():
            self._roots.record(root, ref, symptom, effect)
        if symptom.severity is Severity.ERROR:
            self._traced[ref] = list(effects)
        return self._traced[ref]

    def _causes(self, summary: Summary, symptom: Symptom) -> list[_Cause]:
        """Return the roots that explain a symptom. Calls count only where nothing else does."""
        causes = [*self._broken_edges(summary, symptom)]
        for other in dict.fromkeys(self._suspects(summary, symptom)):
            causes += self._roots_of(other)
        causes += self._named_causes(summary, symptom) if symptom.detail else ()
        if not causes and symptom.trouble is Trouble.UNSCHEDULABLE and symptom.can_be_root:
            causes += self._nodes_that_would_fit(summary, symptom)
        if not causes and Verb.CALLS in symptom.explained_by and symptom.can_be_root:
            causes += self._calls.causes(summary, symptom)
        return causes

    def _roots_of(self, ref: ObjectRef) -> list[_Cause]:
        """Return the root causes of another object's trouble, each with its distance from that."""
        return [(root, root.distance_of(ref)) for root in self._trace(ref)]

    def _broken_edges(self, summary: Summary, symptom: Symptom) -> Iterator[_Cause]:
        """Yield the causes behind an object's broken references, where they explain its symptom."""
        for edge in summary.vertex.edges:
            # A pull secret is optional, until a registry asks who is pulling.
            is_needed = not edge.optional or edge.verb is Verb.PULLS_WITH
            if edge.verb in symptom.explained_by and is_needed:
                missing = self._graph.judge(summary.vertex, edge)
                is_certificate = edge.verb is Verb.READS and summary.ref.kind == gvk.INGRESS
                if missing and not (is_certificate or is_undeclared_number(edge, missing)):
                    yield from self._behind_break(summary.ref, edge, missing)

    def _behind_break(self, source: ObjectRef, edge: Edge, missing: Break) -> list[_Cause]:
        """Return the causes of a broken reference.

        Those are the troubles of whatever should have produced its target, or else the break
        itself.
        """
        producers = self._graph.sources(Verb.PRODUCES, missing.subject)
        if causes := [cause for producer in producers for cause in self._roots_of(producer)]:
            lack = (
                "does not exist"
                if missing.lack is EdgeFault.OBJECT
                else f"has no key {edge.detail}"
            )
            for root, distance in causes:
                root.affected.setdefault(missing.subject, Effect(lack, distance + 1))
            return [(root, distance + 1) for root, distance in causes]
        return [(self._roots.of_edge(source, edge, missing), 0)]

    def _suspects(self, summary: Summary, symptom: Symptom) -> Iterator[ObjectRef]:
        """Yield the objects whose own trouble would explain a symptom."""
        vertex, index = summary.vertex, self._index
        for edge in vertex.edges:
            if edge.verb not in symptom.explained_by or edge.verb is Verb.CONTROLLED_BY:
                continue
            if isinstance(edge.target, ObjectRef):
                if self._can_explain(edge.target, summary, symptom):
                    yield edge.target
            elif edge.verb is Verb.SELECTS:
                yield from map(index.workload_behind, self._graph.selected(edge.target))
        if Verb.CONTROLLED_BY in symptom.explained_by:
            yield from (each.ref for each in index.controlled_by(vertex.ref))
        if symptom.trouble is Trouble.TERMINATING:
            yield from index.deletes_awaited_by(vertex)
        elif vertex.ref.kind == gvk.SECRET and symptom.can_be_root:
            yield from self._graph.sources(Verb.PRODUCES, vertex.ref)
        yield from blame.suspects_named(symptom, index)

    def _can_explain(self, target: ObjectRef, summary: Summary, symptom: Symptom) -> bool:
        """Tell whether the sort of trouble that a target has can cause a symptom."""
        match self._index.trouble_of(target):
            case Trouble.TERMINATING:
                return target.kind == gvk.PVC  # Anything else still works while it is deleted.
            case Trouble.NODE_PRESSURE:
                return symptom.trouble is Trouble.EVICTED
            case Trouble.NODE_FAULT:
                return symptom.trouble is Trouble.START
        # A Secret's only other trouble is its certificate, which keeps no pod from starting.
        return target.kind != gvk.SECRET or summary.ref.kind != gvk.POD

    def _named_causes(self, summary: Summary, symptom: Symptom) -> Iterator[_Cause]:
        """Yield the roots that a controller's message names."""
        namespace = summary.ref.namespace
        for found in blame.breaks_named(symptom, namespace, self._index):
            yield self._roots.of_break(found, Severity.ERROR), 0
        named = blame.shared_cause_named(symptom, namespace, self._index)
        if named and symptom.can_be_root:
            subject, message = named
            new = Root(subject, symptom.reason, message, Severity.ERROR)
            yield self._roots.shared(subject, new), 0

    def _nodes_that_would_fit(self, pod: Summary, symptom: Symptom) -> Iterator[_Cause]:
        """Blame the nodes that would take a pod, were they not unwell or cordoned."""
        why = self._context.why_pending(pod, symptom)
        nodes = {m: [ObjectRef(gvk.NODE, "", n) for n in names] for m, names in why.nodes.items()}
        if causes := [cause for n in nodes.get(Misfit.UNWELL, ()) for cause in self._roots_of(n)]:
            yield from causes
        elif cordon := blame.cordon(nodes, self._index):
            subject, message = cordon
            yield self._roots.shared(subject, Root(subject, "Cordoned", message, Severity.ERROR)), 0
