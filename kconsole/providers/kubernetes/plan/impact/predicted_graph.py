"""Lays a plan's changes over the live objects, to give the graph as the plan will leave it.

In a graph, a vertex summarizes one object, and an edge is its reference to another or to pods.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from kconsole.model.body import Body
from kconsole.model.change import Action, Change
from kconsole.providers.kubernetes.graph.edges import Edge, ObjectRef, Selector, Verb, ref_of
from kconsole.providers.kubernetes.graph.graph import Break, Graph, Vertex
from kconsole.providers.kubernetes.graph.relations import controller_of, workload_of
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import pod_spec_path
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.ownership.origin import TOKEN_TYPE
from kconsole.providers.kubernetes.scheduling.demand import Offer


class RelatedObjects:
    """The live objects that have been read for a plan, and which questions they can answer."""

    def __init__(self, changes: Iterable[Change]) -> None:
        """Start with the live objects of the plan's own changes, which planning has read."""
        self.graph = Graph()
        self.bodies: dict[ObjectRef, Body] = {}
        """The objects that were read whole, and not just by their metadata."""
        self.looked_up: set[ObjectRef | Selector] = set()
        """The objects and pod selectors that the server has answered for, if only with "none"."""
        self.listed: set[tuple[GroupKind, str]] = set()
        """Each kind and namespace of which all objects were read."""
        self.new_namespaces: set[str] = set()
        self.nodes: Sequence[Offer] = ()
        """What each node offers to pods; read only if the plan has pods to be scheduled."""
        self.finalized: dict[tuple[str, str], list[ObjectRef]] = {}
        """The custom objects that have finalizers, by their group and plural."""
        for change in changes:
            ref = ref_of(change)
            if not change.error:
                self.looked_up.add(ref)
                self.add([change.live] if change.live else [])
            if change.action is Action.CREATE and ref.kind in gvk.NAMESPACES:
                self.new_namespaces.add(ref.name)

    def add(self, objects: Iterable[Body], *, metadata_only: bool = False) -> None:
        """Add live objects to the graph, bar those whose whole bodies were added already."""
        for obj in objects:
            if (ref := ObjectRef.of(obj)) not in self.bodies:
                self.graph.add(Vertex.of(obj, metadata_only=metadata_only))
                if not metadata_only:
                    self.bodies[ref] = obj

    def knows(self, target: ObjectRef | Selector) -> bool:
        """Tell whether enough was read to say if an object, or a selector's pods, exist now.

        Nothing exists yet in a namespace that the plan creates.
        """
        if target in self.looked_up or target.namespace in self.new_namespaces:
            return True
        return isinstance(target, ObjectRef) and (
            target in self.graph.vertices or (target.kind, target.namespace) in self.listed
        )

    def workload(self, ref: ObjectRef) -> ObjectRef:
        """Return the workload that made a live pod; for any other object, the object itself."""
        is_live_pod = ref.kind == gvk.POD and ref in self.bodies
        return workload_of(self.bodies[ref]) if is_live_pod else ref


class PredictedGraph:
    """The graph before and after some changes.

    `now` is the live graph, and `written` has the vertex of each object that the changes write.
    A change with an error counts as what its state asks for: the plan runs only once that is
    mended, or once the change is left out, and then it is judged again.
    """

    def __init__(self, related: RelatedObjects, changes: Iterable[Change]) -> None:
        """Build the graph `after` the changes from that of the live objects, which is `now`."""
        self.related = related
        self.now = related.graph
        self.changes = {ref_of(change): change for change in changes}
        self.deleted = {ref for ref, change in self.changes.items() if _deletes_for_good(change)}
        self.deleted_namespaces = {
            ref.name: ref for ref in self.deleted if ref.kind in gvk.NAMESPACES
        }
        self.bodies: dict[ObjectRef, Body] = {
            ref: body for ref, change in self.changes.items() if (body := _written_body(change))
        }
        """What the changes write."""
        self.written = {ref: self._written_vertex(ref) for ref in self.bodies}
        self.after = Graph()
        # Keep what no delete takes with it, and show each pod as its workload will now make it.
        for ref, vertex in (self.now.vertices | self.written).items():
            if self.deleted_by(ref) is None:
                self.after.add(self._with_new_template(vertex))

    def deleted_by(self, ref: ObjectRef) -> ObjectRef | None:
        """Return the object whose delete takes this one: itself, an owner or its namespace."""
        workload = self.related.workload(ref)
        owners = self.now.targets(workload, Verb.CONTROLLED_BY)
        taken_by = (each for each in (ref, workload, *owners) if each in self.deleted)
        return next(taken_by, self.deleted_namespaces.get(ref.namespace))

    def changed_by(self, ref: ObjectRef) -> ObjectRef | None:
        """Return the object whose change deletes or alters this one; None if it stays as it is."""
        workload = self.related.workload(ref)
        altered = (
            each
            for each in (ref, workload)
            if each in self.written and self.written[each] != self.now.vertices.get(each)
        )
        return self.deleted_by(ref) or next(altered, None)

    def new_edges(self, source: Vertex) -> list[Edge]:
        """Return the required references that a written object gains by the plan.

        One that is not in use (scaled to zero, suspended or finished) needs none, and all of them
        are new once it starts.
        """
        if source.ref not in self.written or not source.is_in_use:
            return []
        old = self.now.vertices.get(source.ref)
        known = set(old.edges) if old and old.is_in_use else set()
        return [edge for edge in source.edges if not edge.optional and edge not in known]

    def why_broken(self, graph: Graph, source: Vertex, edge: Edge) -> Break | None:
        """Say why a reference is broken in `graph`, which is the one before or after the plan.

        None if it holds, is optional, selects objects of every kind, or its target was not read.
        """
        if edge.optional or edge.target.kind is None or not self.related.knows(edge.target):
            return None
        # `judge` calls an object missing only if its kind is `fully_listed`. This target was looked
        # up, so its absence is just as certain.
        graph.fully_listed.add((edge.target.kind, edge.target.namespace))
        return graph.judge(source, edge)

    def _written_vertex(self, ref: ObjectRef) -> Vertex:
        """Build the graph's vertex for an object as the plan will have written it.

        A token Secret's keys are left unknown.
        """
        change, body = self.changes[ref], self.bodies[ref]
        if change.action is Action.UPDATE and change.live:
            # Keep the live status and deletionTimestamp: an update neither revives a finished Job
            # nor calls off a delete.
            metadata = change.live["metadata"] | body["metadata"]
            body = body | {"metadata": metadata, "status": change.live.get("status")}
        vertex = replace(Vertex.of(body), ref=ref)
        if ref.kind == gvk.SECRET and body.get("type") == TOKEN_TYPE:
            return replace(vertex, keys_and_ports=None)  # A controller fills in its keys.
        return vertex

    def _with_new_template(self, pod: Vertex) -> Vertex:
        """Return a pod as its workload's new template will make it; any other vertex as it is.

        It gets the template's labels, and its ports (`keys_and_ports`) if those have changed. It
        keeps its own labels, and is no longer in use if the workload is scaled to 0 or suspended.
        """
        workload = self.related.workload(pod.ref)
        old, new = self.now.vertices.get(workload), self.written.get(workload)
        if workload == pod.ref or old is None or new is None:
            return pod
        template_labels = old.pod_labels or {}
        own_labels = {k: v for k, v in (pod.pod_labels or {}).items() if k not in template_labels}
        has_same_ports = new.keys_and_ports == old.keys_and_ports
        return replace(
            pod,
            pod_labels={**own_labels, **(new.pod_labels or {})},
            keys_and_ports=pod.keys_and_ports if has_same_ports else new.keys_and_ports,
            is_in_use=pod.is_in_use and new.is_in_use,
        )


def writes_to(kinds: Collection[GroupKind], changes: Iterable[Change]) -> dict[ObjectRef, Change]:
    """Pick the changes that create, update or delete an object of one of these kinds."""
    return {ref_of(c): c for c in changes if c.writes and ref_of(c).kind in kinds}


def label(ref: ObjectRef, beside: ObjectRef) -> str:
    """Name an object in a note on another, with its namespace only where that differs."""
    return f"{ref.kind.kind.lower()} {name_beside(ref, beside)}"


def name_beside(ref: ObjectRef, beside: ObjectRef) -> str:
    """Return an object's name, after its namespace if that is not the other object's."""
    return ref.name if ref.namespace in ("", beside.namespace) else f"{ref.namespace}/{ref.name}"


def _deletes_for_good(change: Change) -> bool:
    """Tell whether a change deletes its object, and no controller will make that again.

    A change with an error counts as what its state asks for.
    """
    if change.error:
        return not change.state.present and not change.state.is_patch  # A patch removes only parts.
    live = change.live or {}
    # A pod, or a workload such as a ReplicaSet, comes back if it has a controller.
    return change.action is Action.DELETE and not (pod_spec_path(live) and controller_of(live))


def _written_body(change: Change) -> Body | None:
    """Return the object that a change writes; None for a delete, or for no change.

    A change with an error counts as writing what its file says.
    """
    if change.error:
        return change.state.body if change.state.present and not change.state.is_patch else None
    return change.after if change.writes else None
