"""Notes each edge that a plan breaks, on the change that breaks it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from kconsole.model.change import Note
from kconsole.model.errors import did_you_mean
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.graph.edges import Edge, ObjectRef, Selector, Verb
from kconsole.providers.kubernetes.graph.graph import Break, EdgeFault, Graph, Vertex
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.plan.impact.expected import ExpectedObjects
from kconsole.providers.kubernetes.plan.impact.predicted_graph import (
    PredictedGraph,
    label,
    name_beside,
)

_PODS_FAIL = "new pods may fail to start"
_ROLE_AND_EFFECT_BY_VERB = {
    Verb.READS: ("read by", "its certificate will be missing"),
    Verb.MOUNTS: ("mounted by", _PODS_FAIL),
    Verb.BINDS: ("bound to", "the claim will have no volume"),
    Verb.HAS_CLASS: ("the class of", "no volume will be provisioned"),
    Verb.RUNS_AS: ("the account of", _PODS_FAIL),
    Verb.GRANTS: ("granted by", "its subjects lose these rights"),
    Verb.GRANTS_TO: ("a subject of", "the binding will name a missing account"),
    Verb.ROUTES_TO: ("the backend of", "requests to it will fail"),
    Verb.ATTACHES_TO: ("the parent of", "its traffic will stop"),
    Verb.SCALES: ("scaled by", "there will be nothing to scale"),
}
"""What a target is to its sources, and what its loss does to one that has no pods."""
_MAX_HINTS = 20
"""Each search for a near name reads every name, so a plan gets only so many."""


class BrokenEdges:
    """Finds the references between objects, such as a pod's to its Secret, that a plan breaks.

    In the graphs from before and after the plan, a vertex is an object and an edge is a reference,
    from its source to its target. `why_broken` is None for a reference that holds.
    """

    def __init__(self, prediction: PredictedGraph) -> None:
        self._prediction = prediction
        self._graph_now, self._graph_after = prediction.now, prediction.after
        self._name_hints: dict[ObjectRef, str] = {}  # The "Did you mean" for each missing object.

    def notes(self) -> Iterator[tuple[ObjectRef, Note]]:
        """Yield each warning with the object whose change it belongs on."""
        for ref, text in (
            *self._selectors_left_without_pods(),
            *self._dangling_new_references(),
            *self._removed_while_in_use(),
        ):
            yield ref, Note(text, warning=True)

    def _dangling_new_references(self) -> Iterator[tuple[ObjectRef, str]]:
        """Yield each object that gains a reference to something missing, with a warning.

        A target that a controller will make, such as a Certificate's Secret, is not missing, unless
        it exists now and the plan breaks it.
        """
        prediction = self._prediction
        for source in filter(None, map(self._graph_after.vertices.get, prediction.written)):
            for edge in prediction.new_edges(source):
                if isinstance(edge.target, Selector):
                    continue
                broken = prediction.why_broken(self._graph_after, source, edge)
                exists_now = edge.target in self._graph_now.vertices
                if broken and (exists_now or not self._made_by_controllers.covers(edge)):
                    yield source.ref, self._describe_break(source.ref, edge, broken)

    def _describe_break(self, source: ObjectRef, edge: Edge, broken: Break) -> str:
        """Say what a new reference's target lacks: existence, a key or a port. Suggest a near name.

        The search for a near name is slow, so only the first few missing objects get one.
        """
        target = broken.subject
        named = f"{target.kind.kind} {name_beside(target, source)}"
        if broken.fault is not EdgeFault.OBJECT:
            hint = ""
            if not edge.key_or_port.isdecimal():
                hint = did_you_mean(
                    edge.key_or_port, self._graph_after.vertices[target].keys_and_ports or ()
                )
            return _with_hint(f"{named} has no {_missing_part(broken)} {edge.key_or_port}", hint)
        if target in self._graph_now.vertices:
            return f"{named} is deleted by this plan"
        if target not in self._name_hints and len(self._name_hints) < _MAX_HINTS:
            names = self._names_after_plan[target.kind, target.namespace]
            self._name_hints[target] = did_you_mean(target.name, names)
        return _with_hint(f"{named} does not exist", self._name_hints.get(target, ""))

    def _removed_while_in_use(self) -> Iterator[tuple[ObjectRef, str]]:
        """Yield each object whose change removes something in use, with a warning of who uses it.

        That is the object itself, or one of its keys or ports. Only references that hold now and
        break afterwards count, and not those of stopped or finished objects.
        """
        prediction = self._prediction
        # The users' names (an ordered set), by the changed object and the two halves of its note.
        users: dict[tuple[ObjectRef, str, str], dict[str, None]] = defaultdict(dict)
        for source in self._graph_after.vertices.values():
            workload = prediction.related.workload(source.ref)
            has_known_workload = workload != source.ref and workload in self._graph_now.vertices
            if not source.is_in_use or has_known_workload:
                continue  # A pod's references are reported once, for its workload.
            for edge in source.edges:
                target = edge.target
                if edge.verb not in _ROLE_AND_EFFECT_BY_VERB or isinstance(target, Selector):
                    continue
                broken = prediction.why_broken(self._graph_after, source, edge)
                if not broken or prediction.why_broken(self._graph_now, source, edge):
                    continue
                if cause := prediction.changed_by(target):
                    # Such as "bound to" and "the claim will have no volume".
                    role, effect = _ROLE_AND_EFFECT_BY_VERB[edge.verb]
                    subject = ""
                    if broken.fault is not EdgeFault.OBJECT:
                        subject = f"{_missing_part(broken)} {edge.key_or_port} is "
                    elif cause != target:  # It is deleted with its owner or its namespace.
                        subject = f"{label(target, target)} goes with it, and is "
                    # Only a pod or a workload has `pod_labels`.
                    effect = effect if source.pod_labels is None else _PODS_FAIL
                    users[cause, subject + role, effect][label(workload, cause)] = None
        for (cause, role, effect), names in users.items():
            yield cause, f"{role} {join_truncated(list(names))}: {effect}"

    def _selectors_left_without_pods(self) -> Iterator[tuple[ObjectRef, str]]:
        """Warn of each Service or disruption budget left with no pods, or without its port.

        The warning goes on its own change if the selector is new, else on the changes that take its
        pods. Pods and workloads, which have `pod_labels`, and what is being deleted are skipped.
        """
        prediction = self._prediction
        for source in self._graph_after.vertices.values():
            if source.pod_labels is not None or not source.is_in_use:
                continue
            new_edges = prediction.new_edges(source)
            for edge in source.edges:
                if not isinstance(edge.target, Selector):
                    continue
                is_new = edge in new_edges
                if not (text := self._why_unserved(source, edge, edge.target, is_new=is_new)):
                    continue
                if is_new:
                    yield source.ref, text
                    continue
                for cause in self._changes_that_alter_pods(edge.target):
                    yield cause, f"afterwards, {label(source.ref, cause)} {text}"

    def _why_unserved(self, source: Vertex, edge: Edge, pods: Selector, *, is_new: bool) -> str:
        """Say what a Service's or budget's selector lacks after the plan: pods, or a port on them.

        Empty if it lacks nothing, lacked that before, its pods were not read, or a controller is
        expected to make them. `edge` is the selector or a target port, and `is_new` says that the
        plan adds it.
        """
        prediction = self._prediction
        if not prediction.related.knows(pods):
            return ""
        if not is_new and prediction.why_broken(self._graph_now, source, edge):
            return ""
        broken = prediction.why_broken(self._graph_after, source, edge)
        if edge.verb is not Verb.SELECTS:  # It is a target port.
            if not broken or (is_new and self._made_by_controllers.covers(edge)):
                return ""
            return broken.message.removeprefix(f"{source.ref} ")
        running = self._count_pods_running_now(source.ref)
        # Selecting a workload at zero replicas is no fault, but scaling to zero stops a Service.
        is_running_service = source.ref.kind == gvk.SERVICE and running
        service_stops = is_running_service and not _active_pods(self._graph_after, pods)
        if not (broken or service_stops):
            return ""
        if is_new and not running and self._made_by_controllers.covers(edge):
            return ""
        text = f"selects no pods ({running} now)" if running else f"selects no pods ({pods.labels})"
        routers = self._graph_after.sources(Verb.ROUTES_TO, source.ref)
        if names := [label(router, source.ref) for router in routers]:
            return f"{text}, and is the backend of {join_truncated(names)}"
        return text

    def _count_pods_running_now(self, source: ObjectRef) -> int:
        """Count the running pods that a Service or a budget selects before the plan."""
        edges = self._graph_now.vertices[source].edges if source in self._graph_now.vertices else ()
        return sum(
            each.ref.kind == gvk.POD
            for edge in edges
            if edge.verb is Verb.SELECTS and isinstance(edge.target, Selector)
            for each in _active_pods(self._graph_now, edge.target)
        )

    def _changes_that_alter_pods(self, selector: Selector) -> list[ObjectRef]:
        """Return the objects whose changes alter or remove what a selector matches now."""
        causes = (self._prediction.changed_by(v.ref) for v in self._graph_now.selected(selector))
        return list(dict.fromkeys(filter(None, causes)))

    @cached_property
    def _made_by_controllers(self) -> ExpectedObjects:
        """Work out what controllers will make for the plan's objects, which is then not missing."""
        changes = self._prediction.changes.values()
        unchanged = (change.after for change in changes if change.after and not change.writes)
        # `bodies` has only the objects that the plan writes, so add those that it leaves as is.
        return ExpectedObjects([*self._prediction.bodies.values(), *unchanged])

    @cached_property
    def _names_after_plan(self) -> dict[tuple[GroupKind, str], list[str]]:
        """Index the names of the objects that exist after the plan, by kind and namespace."""
        names = defaultdict(list)
        for ref in self._graph_after.vertices:
            names[ref.kind, ref.namespace].append(ref.name)
        return names


def _active_pods(graph: Graph, selector: Selector) -> list[Vertex]:
    """Return the pods and workloads that a selector matches, bar those stopped or finished."""
    return [each for each in graph.selected(selector) if each.is_in_use]


def _missing_part(broken: Break) -> str:
    """Name what a broken reference's target lacks: a key, or a port."""
    return "key" if broken.fault is EdgeFault.KEY else "port"


def _with_hint(text: str, hint: str) -> str:
    """Append a "Did you mean" sentence to a note, if there is one."""
    return f"{text}.{hint}" if hint else text
