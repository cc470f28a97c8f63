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
from kconsole.providers.kubernetes.problems.roots import (
    Cause,
    Effect,
    Root,
    Roots,
    is_undeclared_port_number,
)
from kconsole.providers.kubernetes.problems.scanned import Summary
from kconsole.providers.kubernetes.problems.traffic import Traffic
from kconsole.providers.kubernetes.scheduling.fit import Misfit
from kconsole.providers.kubernetes.status.symptom import Symptom, Trouble


def find_root_causes(index: ScanIndex) -> list[Root]:
    """Find the root causes of a scan's unhealthy objects, broken references and failing calls."""
    return _Tracer(index).roots()


class _Tracer:
    """Traces the symptoms of one scan of a cluster to their root causes (`Root`).

    A symptom is what an object's status shows to be wrong; its `explained_by` lists the sorts of
    reference (edge) whose failure would cause it. A `Break` says why an edge does not hold. A
    `Cause` is a root with the number of links that lead to it.
    """

    def __init__(self, index: ScanIndex) -> None:
        """Set up the tracing of one scan's symptoms, each to its root causes."""
        traffic = Traffic(index)
        self._index, self._graph = index, index.graph
        self._roots = Roots(index)  # The root causes that have been found so far.
        self._context = SymptomContext(index, traffic)  # Adds what events and logs say.
        self._calls = Calls(index, traffic, self._roots, self._trace)  # Checks calls to Services.
        self._roots_by_object: dict[ObjectRef, list[Root]] = {}  # The results of `_trace`.

    def roots(self) -> list[Root]:
        """Trace each symptom, broken reference and doubtful call, and return the root causes.

        Causes with a common outside origin, such as a registry, are joined.
        """
        for ref in self._index.summaries:
            self._trace(ref)
        for summary in filter(self._must_have_valid_references, self._index.summaries.values()):
            for edge, broken in self._graph.broken_edges(summary.vertex):
                # Kubernetes deletes the pods of a node that is gone, so that is no fault by itself.
                if edge.verb is not Verb.RUNS_ON:
                    self._record_broken_reference(summary.ref, edge, broken)
        self._calls.check_all()
        return self._roots.joined()

    def _record_broken_reference(self, source: ObjectRef, edge: Edge, broken: Break) -> None:
        """List `source` as affected by whatever breaks its reference, one link beyond the target.

        The text beside it says how it refers to the target, as in "reads it" or "reads secret tls".
        """
        verb = "names" if edge.verb is Verb.HAS_CLASS else edge.verb
        for root, distance in self._causes_of_break(source, edge, broken):
            target = f"{broken.subject.kind.kind.lower()} {broken.subject.name}"
            text = f"{verb} {'it' if root.subject == broken.subject else target}"
            if source != root.subject:
                root.affected.setdefault(source, Effect(text, distance + 1))

    def _must_have_valid_references(self, summary: Summary) -> bool:
        """Tell whether an object's broken reference is a problem even before anything fails.

        It is not if the object is out of use: scaled to zero, suspended, finished or being deleted.
        """
        # A workload answers for its pods: an old pod may well name what has just been removed.
        # The API server's default bindings name accounts that need not exist.
        if (summary.ref.kind == gvk.POD and summary.controller) or summary.is_default_rbac:
            return False
        namespace = ObjectRef(gvk.NAMESPACE, namespace="", name=summary.ref.namespace)
        return summary.vertex.is_in_use and not self._index.is_terminating(namespace)

    def _trace(self, ref: ObjectRef) -> list[Root]:
        """Record the root causes of an object's symptom, or the symptom itself if it has none.

        Return them only if the symptom is an error: a mere warning cannot explain another object's.
        `distance` counts the links from a cause, and is 0 for one that hits this object directly.
        """
        if ref in self._roots_by_object or ref not in self._index.summaries:
            return self._roots_by_object.get(ref, [])
        self._roots_by_object[ref] = []  # Ends any cycle.
        summary = self._index.summaries[ref]
        if (symptom := self._context.symptom_of(summary)) is None:
            return []
        effects: dict[Root, Effect] = {}
        for root, distance in sorted(
            self._causes(summary, symptom), key=lambda each: each.distance
        ):
            effects[root] = Effect(symptom.text, distance + 1)
            # A root that has no symptom of its own dates from the first that it has caused.
            if distance == 0 and root.symptom is None:
                root.date_back_to(symptom.since)
        # A normal state, such as a rollout under way, cannot be a root cause. `is_origin` marks the
        # object whose symptom the cause's message quotes.
        if not effects and symptom.can_be_root_cause:
            effects[self._roots.add_for_symptom(ref, symptom)] = Effect(
                symptom.text, distance=1, is_origin=True
            )
        for root, effect in effects.items():
            self._roots.record(root, ref, symptom, effect)
        if symptom.severity is Severity.ERROR:
            self._roots_by_object[ref] = list(effects)
        return self._roots_by_object[ref]

    def _causes(self, summary: Summary, symptom: Symptom) -> list[Cause]:
        """Return the root causes that explain a symptom.

        Nodes, and Services that the object calls, are blamed only if nothing else explains it, and
        it is a fault in itself (`can_be_root_cause`). `explained_by` has the sorts of reference
        whose failure could cause it, and `detail` is Kubernetes's own message.
        """
        causes = [*self._broken_reference_causes(summary, symptom)]
        for other in dict.fromkeys(self._suspects(summary, symptom)):
            causes += self._roots_of(other)
        causes += self._causes_in_message(summary, symptom) if symptom.detail else ()
        if not causes and symptom.trouble is Trouble.UNSCHEDULABLE and symptom.can_be_root_cause:
            causes += self._nodes_that_would_fit(summary, symptom)
        if not causes and Verb.CALLS in symptom.explained_by and symptom.can_be_root_cause:
            causes += self._calls.causes(summary, symptom)
        return causes

    def _roots_of(self, ref: ObjectRef) -> list[Cause]:
        """Return the root causes of another object's trouble, each with its distance from that."""
        return [Cause(root, root.distance_of(ref)) for root in self._trace(ref)]

    def _broken_reference_causes(self, summary: Summary, symptom: Symptom) -> Iterator[Cause]:
        """Yield the causes behind an object's broken references, where they explain its symptom.

        `explained_by` has the sorts of reference (verbs) whose failure could cause the symptom.
        """
        for edge in summary.vertex.edges:
            # A pull secret is optional, until a registry asks who is pulling.
            is_needed = not edge.optional or edge.verb is Verb.PULLS_WITH
            if edge.verb in symptom.explained_by and is_needed:
                broken = self._graph.judge(summary.vertex, edge)  # None if the reference holds.
                is_certificate = edge.verb is Verb.READS and summary.ref.kind == gvk.INGRESS
                # Neither is sure to stop traffic: a missing TLS Secret, an undeclared targetPort.
                if broken and not (is_certificate or is_undeclared_port_number(edge, broken)):
                    yield from self._causes_of_break(summary.ref, edge, broken)

    def _causes_of_break(self, source: ObjectRef, edge: Edge, broken: Break) -> list[Cause]:
        """Return the causes of a broken reference, each with its distance in links from the target.

        If a failing object, such as a Certificate, should have produced the target, they are that
        object's, and the target is listed as affected by them. Otherwise the broken reference is
        itself the root cause, at distance 0.
        """
        producers = self._graph.sources(Verb.PRODUCES, broken.subject)
        if causes := [cause for producer in producers for cause in self._roots_of(producer)]:
            lack = (
                "does not exist"
                if broken.fault is EdgeFault.OBJECT
                else f"has no key {edge.key_or_port}"
            )
            for root, distance in causes:
                root.affected.setdefault(broken.subject, Effect(lack, distance + 1))
            return [Cause(root, distance + 1) for root, distance in causes]
        return [Cause(self._roots.add_for_edge(source, edge, broken), distance=0)]

    def _suspects(self, summary: Summary, symptom: Symptom) -> Iterator[ObjectRef]:
        """Yield the objects whose own trouble would explain a symptom.

        `explained_by` has the sorts of reference (verbs) whose failure could cause the symptom.
        """
        vertex, index = summary.vertex, self._index
        for edge in vertex.edges:
            if edge.verb not in symptom.explained_by or edge.verb is Verb.CONTROLLED_BY:
                continue
            if isinstance(edge.target, ObjectRef):
                if self._can_explain(edge.target, summary, symptom):
                    yield edge.target
            elif edge.verb is Verb.SELECTS:
                yield from map(index.workload_of_selected, self._graph.selected(edge.target))
        if Verb.CONTROLLED_BY in symptom.explained_by:  # This means its children, not its owner.
            yield from (each.ref for each in index.controlled_by(vertex.ref))
        if symptom.trouble is Trouble.TERMINATING:
            yield from index.deletes_awaited_by(vertex)
        elif vertex.ref.kind == gvk.SECRET and symptom.can_be_root_cause:
            # The Secret's certificate expires soon or has expired, so suspect what should renew it.
            yield from self._graph.sources(Verb.PRODUCES, vertex.ref)
        yield from blame.suspects_named(symptom, index)

    def _can_explain(self, target: ObjectRef, summary: Summary, symptom: Symptom) -> bool:
        """Tell whether the trouble of `target` can cause the symptom of what refers to it."""
        match self._index.trouble_of(target):
            case Trouble.TERMINATING:
                return target.kind == gvk.PVC  # Anything else still works while it is deleted.
            case Trouble.NODE_PRESSURE:
                return symptom.trouble is Trouble.EVICTED
            case Trouble.NODE_FAULT:  # Any other bad condition on a node that is up.
                return symptom.trouble is Trouble.START  # The pod or a container cannot start.
        # A Secret's only other trouble is its certificate, which keeps no pod from starting.
        return target.kind != gvk.SECRET or summary.ref.kind != gvk.POD

    def _causes_in_message(self, summary: Summary, symptom: Symptom) -> Iterator[Cause]:
        """Yield the root causes that a symptom's message names: a missing object, a full quota.

        Each is a direct cause, so its distance is 0. One that many objects share, as a quota is,
        counts only if the symptom is a fault in itself (`can_be_root_cause`).
        """
        namespace = summary.ref.namespace
        for found in blame.breaks_named(symptom, namespace, self._index):
            yield Cause(self._roots.add_for_break(found, Severity.ERROR), distance=0)
        named = blame.shared_cause_named(symptom, namespace, self._index)
        if named and symptom.can_be_root_cause:
            subject, message = named
            new = Root(subject, symptom.reason, message, Severity.ERROR)
            yield Cause(self._roots.get_or_add(subject, new), distance=0)

    def _nodes_that_would_fit(self, pod: Summary, symptom: Symptom) -> Iterator[Cause]:
        """Blame the nodes that would take a pod, were they not unwell or cordoned.

        An unwell node has root causes of its own. A cordon is itself the cause, at distance 0.
        """
        why = self._context.why_pending(pod, symptom)
        # The nodes are grouped by their misfit: the reason why each does not take the pod.
        nodes_by_misfit = {
            misfit: [ObjectRef(gvk.NODE, namespace="", name=name) for name in names]
            for misfit, names in why.nodes.items()
        }
        unwell_nodes = nodes_by_misfit.get(Misfit.UNWELL, ())
        if causes := [cause for node in unwell_nodes for cause in self._roots_of(node)]:
            yield from causes
        elif cordon := blame.cordon(nodes_by_misfit, self._index):
            subject, message = cordon
            new = Root(subject, "Cordoned", message, Severity.ERROR)
            yield Cause(self._roots.get_or_add(subject, new), distance=0)
