"""Reads the live objects at the other end of the edges that a plan touches, and no others."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from kconsole.model.body import Body
from kconsole.model.change import Change
from kconsole.model.unknown import has_unknown
from kconsole.providers.kubernetes.client.cluster import METADATA_ONLY, STRICTLY_METADATA
from kconsole.providers.kubernetes.client.rest import JSON
from kconsole.providers.kubernetes.graph.edges import Edge, ObjectRef, Selector, Verb
from kconsole.providers.kubernetes.graph.graph import MUST_EXIST, Vertex
from kconsole.providers.kubernetes.graph.relations import edges_from
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import Catalog, GroupKind, is_built_in
from kconsole.providers.kubernetes.objects.selectors import required_labels
from kconsole.providers.kubernetes.plan.impact.expected import CONTROLLER_LABELS
from kconsole.providers.kubernetes.plan.impact.finalizers import has_finalizers, lost_operators
from kconsole.providers.kubernetes.plan.impact.nodes import concerns_its_pods
from kconsole.providers.kubernetes.plan.impact.outages import workload_losing_a_ready_pod
from kconsole.providers.kubernetes.plan.impact.placement import needs_scheduling
from kconsole.providers.kubernetes.plan.impact.predicted_graph import PredictedGraph, RelatedObjects
from kconsole.providers.kubernetes.plan.impact.restarts import (
    LONG_RUNNING_WORKLOADS,
    changes_values,
)
from kconsole.providers.kubernetes.plan.lookups import Lookups

_MAX_SINGLE_READS = 5
"""Up to this many objects or selectors of a kind in a namespace are asked for one by one."""

_WORKLOADS = (*LONG_RUNNING_WORKLOADS, gvk.CRON_JOB, gvk.JOB)
_KINDS_WITH_SELECTORS = (gvk.SERVICE, gvk.PDB)
_ROUTERS = (gvk.INGRESS, *gvk.GATEWAY_ROUTES, *gvk.CALLED_BY_THE_SERVER)
_REFERRING_KINDS: dict[GroupKind, tuple[GroupKind, ...]] = {
    gvk.CONFIG_MAP: (*_WORKLOADS, gvk.POD),
    gvk.SECRET: (*_WORKLOADS, gvk.POD, gvk.INGRESS, gvk.GATEWAY),
    gvk.PVC: (*_WORKLOADS, gvk.POD),
    gvk.SERVICE_ACCOUNT: (*_WORKLOADS, gvk.POD, *gvk.BINDINGS),
    gvk.SERVICE: _ROUTERS,
    gvk.GATEWAY: gvk.GATEWAY_ROUTES,
    gvk.PV: (gvk.PVC,),
    gvk.STORAGE_CLASS: (gvk.PVC, gvk.PV),
    gvk.PRIORITY_CLASS: _WORKLOADS,
    gvk.RUNTIME_CLASS: _WORKLOADS,
    gvk.ROLE: (gvk.ROLE_BINDING,),
    gvk.CLUSTER_ROLE: gvk.BINDINGS,
    **dict.fromkeys(gvk.NAMESPACES, (*gvk.CALLED_BY_THE_SERVER, gvk.CLUSTER_ROLE_BINDING)),
}
"""The kinds that may refer to an object: in its namespace, or in any if it has none."""

_Lists = Iterable[tuple[GroupKind, str]]
"""Kinds, each with the namespace to list it in; an empty one stands for all."""


class RelatedObjectsReader:
    """Reads the live objects that refer to a plan's objects, or that those refer to.

    It reads enough to judge any part of the plan too. An edge is one such reference, and a vertex
    summarizes one object. `_found` collects what has been read, and `_plan` has the vertices of
    the live objects (`now`) and of those that the plan writes (`written`).
    """

    def __init__(self, lookups: Lookups, catalog: Catalog, changes: Sequence[Change]) -> None:
        """Work out which objects the plan writes, and which references those gain."""
        self._lookups = lookups
        self._catalog = catalog
        self._found = RelatedObjects(changes)
        self._plan = PredictedGraph(self._found, changes)
        """Its graph `now` grows with each read, while `after` keeps to the plan's own objects."""
        self._writes = {ref: c for ref, c in self._plan.changes.items() if c.writes}
        self._new_edges = [
            (vertex, edge)
            for ref, vertex in self._plan.written.items()
            if ref in self._writes
            for edge in self._plan.new_edges(vertex)
        ]

    async def read(self) -> RelatedObjects:
        """Read in two rounds, since what the first finds tells which pods and roles matter."""
        await asyncio.gather(
            self._read_referrers(),
            self._read_targets(edge for _, edge in self._new_edges if edge.verb in MUST_EXIST),
            self._read_pods_on_nodes(),
            self._read_nodes(),
            self._read_targets(self._edges_to_workloads_that_lose_pods(), whole=True),
        )
        await asyncio.gather(
            self._read_behind_selectors(),
            self._read_targets(self._edges_into_deleted_namespaces()),
            self._read_operators(),
        )
        return self._found

    async def _read_referrers(self) -> None:
        """Read the objects that may refer to those that the plan writes or deletes."""
        lists = list(dict.fromkeys(self._lists_of_referrers()))
        # Pods and workloads are many, so they are read by the page, keeping only those that refer.
        with_pods = [(kind, ns) for kind, ns in lists if kind in (*_WORKLOADS, gvk.POD)]
        await asyncio.gather(
            self._list(each for each in lists if each not in with_pods),
            *(
                self._lookups.visit_pages(api, namespace, self._add_referrers)
                for kind, namespace in with_pods
                if (api := self._catalog.find(kind))
            ),
        )

    def _add_referrers(self, objects: list[Body]) -> None:
        """Keep the objects that refer to what the plan changes, and other workloads' metadata."""
        for obj in objects:
            targets = (edge.target for edge in edges_from(obj))
            if any(each in self._writes or each in self._plan.deleted for each in targets):
                self._found.add([obj])
            elif GroupKind.of(obj) != gvk.POD:
                # A pod's broken reference is not reported if its workload is known to exist.
                self._found.add([obj], metadata_only=True)

    def _lists_of_referrers(self) -> Iterator[tuple[GroupKind, str]]:
        """Yield each kind and namespace to list, to find who needs what the plan takes away.

        That is a deleted object, a key or port, a ConfigMap's or Secret's old values, or the pods
        behind a Service or budget.
        """
        for ref, change in self._writes.items():
            old, new = self._plan.now.vertices.get(ref), self._plan.written.get(ref)
            kinds: list[GroupKind] = []
            if ref in self._plan.deleted:
                kinds += _REFERRING_KINDS.get(ref.kind, ())
                if old and old.pod_labels is not None and ref.kind != gvk.POD:
                    kinds.append(gvk.HPA)  # It is a workload, which an autoscaler may scale.
            elif old and new and _loses_keys_or_ports(old, new):
                # Pods are too many to list here, since the editor plans again on every keystroke.
                kinds += [kind for kind in _REFERRING_KINDS.get(ref.kind, ()) if kind != gvk.POD]
            if changes_values(change):
                kinds += LONG_RUNNING_WORKLOADS
            if self._alters_pods(ref):
                kinds += _KINDS_WITH_SELECTORS
            yield from ((kind, ref.namespace) for kind in kinds)

    def _alters_pods(self, ref: ObjectRef) -> bool:
        """Tell whether the change of a pod or workload stops pods, relabels them or drops a port.

        `old` summarizes the live object, and `new` what the plan writes, if anything. Only pods and
        workloads have `pod_labels`. One is in use unless it is stopped or finished.
        """
        old, new = self._plan.now.vertices.get(ref), self._plan.written.get(ref)
        if old is None or old.pod_labels is None:
            return False
        if new is None:
            return ref in self._plan.deleted
        stops = old.is_in_use and not new.is_in_use
        return _loses_keys_or_ports(old, new) or old.pod_labels != new.pod_labels or stops

    def _edges_into_deleted_namespaces(self) -> list[Edge]:
        """List the references by which objects that stay need something in a deleted namespace."""
        return [
            edge
            for vertex in self._found.graph.vertices.values()
            if not self._plan.deleted_by(vertex.ref)
            for edge in vertex.edges
            if edge.verb in MUST_EXIST and edge.target.namespace in self._plan.deleted_namespaces
        ]

    async def _read_targets(self, edges: Iterable[Edge], *, whole: bool = False) -> None:
        """Read the objects that these references point at, unless they have been read already.

        Contents are needed with `whole`, or if a reference names a key or a port.
        Otherwise it is enough to know whether the object exists.
        """
        wanted: dict[tuple[GroupKind, str], dict[str, bool]] = defaultdict(dict)
        for edge in edges:
            ref = edge.target
            if isinstance(ref, Selector) or not _can_exist(ref) or ref in self._found.bodies:
                continue
            # `bodies` has what was read whole, and `knows` tells if existence is settled.
            has_only_metadata = ref in self._found.graph.vertices
            if has_only_metadata or not self._found.knows(ref):
                needs_body = wanted[ref.kind, ref.namespace]  # By the object's name.
                needs_body[ref.name] = needs_body.get(ref.name) or whole or bool(edge.key_or_port)
        await asyncio.gather(*(self._read_named(*where, names) for where, names in wanted.items()))

    async def _read_named(
        self, kind: GroupKind, namespace: str, needs_body: dict[str, bool]
    ) -> None:
        """Read objects by name: one by one, or by a list if they are many.

        `needs_body` says for each name whether the contents matter, or only that the object exists.
        Secrets are never listed with their contents.
        """
        api = self._catalog.find(kind)
        if api is None or api.namespaced != bool(namespace):
            return  # No such object can exist.
        are_many = len(needs_body) > _MAX_SINGLE_READS
        if are_many and any(needs_body.values()) and kind != gvk.SECRET:
            await self._list([(kind, namespace)])
        elif are_many:
            await self._list([(kind, namespace)], metadata_only=True)

        async def read_one(ref: ObjectRef) -> None:
            """Get one object, unless as much as matters of it is known already."""
            lacks_contents = ref in self._found.graph.vertices and ref not in self._found.bodies
            if not self._found.knows(ref) or (needs_body[ref.name] and lacks_contents):
                objects = await self._lookups.named(api, namespace, ref.name)
                if objects is not None:
                    self._found.looked_up.add(ref)
                    self._found.add(objects)

        refs = [ObjectRef(kind, namespace, name) for name in needs_body]
        await asyncio.gather(*map(read_one, refs))
        # An object is missing if the server has answered for it, and the graph still lacks it.
        if any(self._found.knows(ref) and ref not in self._found.graph.vertices for ref in refs):
            await self._list([(kind, namespace)], metadata_only=True)  # To suggest a similar name.
            if kind == gvk.STORAGE_CLASS:
                await self._list([(gvk.PV, "")])  # A hand-made volume's class need not exist.

    async def _read_behind_selectors(self) -> None:
        """Read what is needed to judge the Services and budgets whose pods the plan may change.

        That is their pods, their namespaces' workloads, and the Ingresses and routes that lead to
        a Service. A selector counts both as it is live and as the plan writes it.
        """
        sources = [*self._objects_with_new_selectors(), *self._selectors_of_altered_pods()]
        selectors: dict[str, set[Selector]] = defaultdict(set)
        lists: list[tuple[GroupKind, str]] = []
        for source in sources:
            namespace, live = source.ref.namespace, self._found.graph.vertices.get(source.ref)
            for version in filter(None, (source, live, self._plan.written.get(source.ref))):
                selectors[namespace].update(_selectors(version))
            lists += [(kind, namespace) for kind in _WORKLOADS]
            if live and source.ref.kind == gvk.SERVICE:
                lists += [(kind, namespace) for kind in _ROUTERS]
        await asyncio.gather(
            self._list(lists), *(self._read_pods(*each) for each in selectors.items())
        )

    def _objects_with_new_selectors(self) -> Iterator[Vertex]:
        """Yield each Service or budget that gains a selector or a target port.

        A new one is left out if the plan's own workloads satisfy it, which is judged as if they
        were all the pods of its namespace. Only pods and workloads have `pod_labels`.
        """
        planned = self._plan.after
        for source, edge in self._new_edges:
            if source.pod_labels is None and edge.verb in (Verb.SELECTS, Verb.TARGETS_PORT):
                # `judge` returns why a reference is broken, but only if pods count as fully listed.
                planned.fully_listed.add((gvk.POD, source.ref.namespace))
                exists_already = source.ref in self._found.bodies
                if exists_already or planned.judge(source, edge):
                    yield source

    def _selectors_of_altered_pods(self) -> Iterator[Vertex]:
        """Yield the Services and budgets that may select pods which the plan alters.

        A selector may if it shares a label with them, requires none, or uses one that controllers
        add.
        """
        graph = self._found.graph
        altered = [graph.vertices[ref] for ref in self._writes if self._alters_pods(ref)]
        namespaces = {each.ref.namespace for each in altered}
        labels = {
            (v.ref.namespace, *pair) for v in altered for pair in (v.pod_labels or {}).items()
        }
        for source in graph.vertices.values():
            if source.ref.kind in _KINDS_WITH_SELECTORS and source.ref.namespace in namespaces:
                for selector in _selectors(source):
                    required = required_labels(selector.labels)
                    shares_one = any((selector.namespace, *pair) in labels for pair in required)
                    if shares_one or not required or CONTROLLER_LABELS.search(selector.labels):
                        yield source

    async def _read_pods(self, namespace: str, selectors: set[Selector]) -> None:
        """List the pods of each selector, or all of the namespace's if there are many selectors."""

        async def read(answered: set[Selector], **query: str) -> None:
            """List pods, and record that the selectors in `answered` have been looked up."""
            pods = await self._lookups.objects(gvk.POD_API, namespace, JSON, **query)
            if pods is not None:
                self._found.add(pods)
                self._found.looked_up.update(answered)

        if namespace in self._found.new_namespaces:
            return  # The plan creates it, so it has no pods yet.
        # If all its pods were listed before, ask for that list again, since answers are cached.
        if len(selectors) > _MAX_SINGLE_READS or (gvk.POD, namespace) in self._found.listed:
            await read(selectors)
        else:
            await asyncio.gather(*(read({each}, labelSelector=each.labels) for each in selectors))

    async def _read_pods_on_nodes(self) -> None:
        """Read the pods on each node that the plan deletes, cordons or taints."""
        nodes = [ref.name for ref, change in self._writes.items() if concerns_its_pods(change)]
        queries = [{"fieldSelector": f"spec.nodeName={name}"} for name in nodes]
        # For many nodes, one query without a filter lists the pods of the whole cluster instead.
        for query in queries if len(nodes) <= _MAX_SINGLE_READS else [{}]:
            self._found.add(await self._lookups.objects(gvk.POD_API, "", JSON, **query) or ())

    async def _read_nodes(self) -> None:
        """Read the nodes, if the plan asks for pods that must be scheduled."""
        if any(map(needs_scheduling, self._writes.values())):
            self._found.nodes = await self._lookups.nodes()

    def _edges_to_workloads_that_lose_pods(self) -> Iterator[Edge]:
        """Make up a reference to each workload that loses a ready pod, so that it gets read."""
        workloads = filter(None, map(workload_losing_a_ready_pod, self._writes.values()))
        return (Edge(Verb.CONTROLLED_BY, workload) for workload in workloads)

    async def _read_operators(self) -> None:
        """Record the custom objects with finalizers whose operator the plan may stop.

        An operator is a workload whose ServiceAccount may write a custom kind. So read the RBAC
        around what is deleted, and then list the kinds that the stopped operators serve.
        """
        custom_apis = [api for api in self._catalog.preferred() if not is_built_in(api.group)]
        operator_parts = (*LONG_RUNNING_WORKLOADS, gvk.SERVICE_ACCOUNT, *gvk.RBAC, *gvk.NAMESPACES)
        deleted = [ref for ref in self._plan.deleted if ref.kind in operator_parts]
        if not (custom_apis and deleted):
            return
        await self._read_rbac_around(deleted)
        # A scope is a custom resource, and the namespace ("" for all), that an operator serves.
        scopes = {scope for scope, _ in lost_operators(self._plan)}
        for api in custom_apis:
            served_in = {s.namespace for s in scopes if s.resource.covers(api.group, api.plural)}
            for namespace in {""} if "" in served_in else served_in:
                objects = await self._lookups.objects(api, namespace, METADATA_ONLY) or ()
                finalized = self._found.finalized.setdefault((api.group, api.plural), [])
                finalized += [ObjectRef.of(obj) for obj in objects if has_finalizers(obj)]

    async def _read_rbac_around(self, deleted: Sequence[ObjectRef]) -> None:
        """Read the bindings that these deletes affect, with their roles, accounts and workloads."""
        graph = self._found.graph
        namespaces = {ref.namespace for ref in deleted if ref.namespace}
        namespaces.update(self._plan.deleted_namespaces)
        await self._list((kind, namespace) for kind in gvk.BINDINGS for namespace in namespaces)
        accounts = {account for ref in deleted for account in graph.targets(ref, Verb.RUNS_AS)}
        edges = [
            edge
            for binding in graph.vertices.values()
            if binding.ref.kind in gvk.BINDINGS and self._is_affected_binding(binding, accounts)
            for edge in binding.edges
            if edge.verb in (Verb.GRANTS, Verb.GRANTS_TO)
        ]
        account_namespaces = {e.target.namespace for e in edges if e.verb is Verb.GRANTS_TO} - {""}
        await asyncio.gather(
            self._read_targets(edges, whole=True),
            self._list((kind, ns) for kind in LONG_RUNNING_WORKLOADS for ns in account_namespaces),
        )

    def _is_affected_binding(self, binding: Vertex, accounts: set[ObjectRef]) -> bool:
        """Tell whether the plan deletes a binding, its role or subject, or it binds `accounts`."""
        ends = (edge.target for edge in binding.edges if isinstance(edge.target, ObjectRef))
        return any(ref in accounts or self._plan.deleted_by(ref) for ref in (binding.ref, *ends))

    async def _list(self, lists: _Lists, *, metadata_only: bool = False) -> None:
        """List each (kind, namespace) into the objects found, and record it as listed.

        Skip what is not served, may not be listed, or is in a namespace that the plan creates. With
        `metadata_only`, also skip what was listed before, since that would add nothing.
        """
        apis = ((self._catalog.find(kind), namespace) for kind, namespace in dict.fromkeys(lists))
        scoped = ((api, namespace if api.namespaced else "") for api, namespace in apis if api)
        wanted = [
            (api, namespace)
            for api, namespace in dict.fromkeys(scoped)
            if namespace not in self._found.new_namespaces
            and not (metadata_only and (api.group_kind, namespace) in self._found.listed)
        ]
        accept = STRICTLY_METADATA if metadata_only else JSON
        answers = await asyncio.gather(*(self._lookups.objects(*each, accept) for each in wanted))
        for (api, namespace), objects in zip(wanted, answers, strict=True):
            if objects is not None:
                self._found.add(objects, metadata_only=metadata_only)
                self._found.listed.add((api.group_kind, namespace))


def _loses_keys_or_ports(old: Vertex, new: Vertex) -> bool:
    """Tell whether an object's new version lacks a data key or a port that the old one has."""
    return bool((old.keys_and_ports or set()) - (new.keys_and_ports or set()))


def _selectors(source: Vertex) -> list[Selector]:
    """Return the pod selectors that an object has."""
    targets = (edge.target for edge in source.edges if edge.verb is Verb.SELECTS)
    return [target for target in targets if isinstance(target, Selector)]


def _can_exist(ref: ObjectRef) -> bool:
    """Tell whether a reference's names are known before the run, and are valid in a URL's path."""
    parts = [ref.namespace, ref.name]
    return not has_unknown(parts) and not any(p in (".", "..") or "/" in p for p in parts)
