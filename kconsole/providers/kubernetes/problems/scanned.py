"""Holds what was read of a cluster, each object reduced to the little that finding causes needs."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from kconsole.model.body import Body, dig
from kconsole.model.ready_when import ReadyWhenByKind
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.graph.calls import CalledAddress, addresses_in
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.graph.graph import Graph, Vertex
from kconsole.providers.kubernetes.graph.relations import controller_of, workload_of
from kconsole.providers.kubernetes.kinds.certificates import Certificate, certificate_in
from kconsole.providers.kubernetes.kinds.events import uids_in_events
from kconsole.providers.kubernetes.kinds.network_policy import Endpoint, PodPort
from kconsole.providers.kubernetes.kinds.secrets import Marks, marks_of
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import (
    condition,
    containers,
    created,
    is_terminating,
    items,
    parse_time,
    uid_of,
)
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.ownership.authorship import ManagerWrite, last_write
from kconsole.providers.kubernetes.problems.expiry import expiry
from kconsole.providers.kubernetes.problems.logs import Logs
from kconsole.providers.kubernetes.scheduling.demand import Demand, Offer
from kconsole.providers.kubernetes.status.causes.events import Event
from kconsole.providers.kubernetes.status.causes.probes import port_of
from kconsole.providers.kubernetes.status.judge import status_of
from kconsole.providers.kubernetes.status.symptom import Symptom

KEPT_WHOLE = (
    *(gvk.SERVICE, gvk.INGRESS, gvk.NETWORK_POLICY, gvk.NAMESPACE),
    *(gvk.PVC, gvk.PV, gvk.RESOURCE_QUOTA),
)
"""Small kinds without secrets, whose specs are held against each other."""


@value_class(slots=True)
class Summary:
    """One scanned object: its references (`vertex`), and what its status shows to be wrong."""

    vertex: Vertex
    uid: str
    uids_in_events: tuple[str, ...]
    created: float
    symptom: Symptom | None
    controller: ObjectRef | None
    """What manages it; for a Deployment's pod that is the Deployment, and not the ReplicaSet."""
    is_ready_pod: bool
    is_default_rbac: bool
    """Whether the API server made it. Its default bindings name accounts that need not exist."""
    is_under_way: bool = False
    """Whether it has fewer ready pods than it wants, as in any rollout."""
    finalizers: tuple[str, ...] = ()
    update_revision: str = ""
    """The revision that a StatefulSet gives every pod that it makes; else empty."""
    last_success: float = 0
    """The Unix time at which a CronJob last succeeded; else 0."""
    last_write: ManagerWrite | None = None
    """None for what a controller makes."""
    body: Body | None = None
    """None unless its kind is among KEPT_WHOLE."""
    addresses: tuple[CalledAddress, ...] = ()
    """Empty for a controller's pod, since its workload has them."""
    tcp_only_ports: frozenset[int] = frozenset()
    """The ports that a workload's probes connect to, and that it declares for no other protocol."""
    named_ports: tuple[tuple[str, PodPort], ...] = ()
    """Those of a workload's template or of a bare pod."""
    certificate: Certificate | None = None
    node_offer: Offer | None = None
    placed_demand: Demand | None = None
    """What an unfinished pod takes of its node."""
    marks: Marks | None = None
    """What it marks as secret, which no problem may show."""

    @property
    def ref(self) -> ObjectRef:
        return self.vertex.ref

    @classmethod
    def of(
        cls, obj: Body, by_kind: ReadyWhenByKind | None = None, *, metadata_only: bool = False
    ) -> Self:
        """Reduce an object to what is needed to trace a problem to its cause.

        `by_kind` has the user's readiness rules. The vertex holds the object's references and pod
        labels; it is not in use if it has finished or is being deleted. The symptom is what its
        status shows to be wrong, and its health counts the replicas that are ready (`done`).
        """
        vertex = Vertex.of(obj, metadata_only=metadata_only)
        kind = vertex.ref.kind
        is_pod = kind == gvk.POD
        controller = workload_of(obj) if is_pod else controller_of(obj)
        if controller == vertex.ref or (controller and controller.kind == gvk.NODE):
            controller = None  # A bare pod, or a static one.
        health, symptom = status_of(obj, by_kind=by_kind)
        certificate = certificate_in(obj) if kind == gvk.SECRET else None
        if metadata_only and not is_terminating(obj):
            symptom = None  # Its status was not read, and only a delete shows in the metadata.
        elif certificate and not symptom:
            symptom = expiry(certificate)
        is_workload_or_bare_pod = vertex.pod_labels is not None and not (is_pod and controller)
        may_hold_service_addresses = is_workload_or_bare_pod or kind in (gvk.CONFIG_MAP, gvk.SECRET)
        has_node = is_pod and dig(obj, "spec", "nodeName")
        occupies_node = has_node and dig(obj, "status", "phase") not in ("Succeeded", "Failed")
        return cls(
            vertex,
            uid_of(obj),
            uids_in_events(obj),
            created(obj),
            symptom,
            controller,
            is_ready_pod=is_pod
            and vertex.is_in_use
            and condition(obj, "Ready").get("status") == "True",
            is_default_rbac=bool(dig(obj, "metadata", "labels", "kubernetes.io/bootstrapping")),
            is_under_way=not health.ok and health.done < health.total,
            finalizers=tuple(obj["metadata"].get("finalizers") or ()),
            update_revision=_update_revision(obj) if kind == gvk.STATEFUL_SET else "",
            last_success=parse_time(dig(obj, "status", "lastSuccessfulTime"))
            if kind == gvk.CRON_JOB
            else 0,
            last_write=None if controller else last_write(obj),
            body=_without_managed_fields(obj) if kind in KEPT_WHOLE else None,
            addresses=addresses_in(obj) if may_hold_service_addresses else (),
            tcp_only_ports=_tcp_only_ports(obj) if is_workload_or_bare_pod else frozenset(),
            named_ports=tuple(Endpoint.of(obj).named_ports.items())
            if is_workload_or_bare_pod
            else (),
            certificate=certificate,
            node_offer=Offer.of(obj) if kind == gvk.NODE else None,
            placed_demand=Demand.of_placed(obj) if occupies_node else None,
            marks=marks_of(obj),
        )


def _without_managed_fields(obj: Body) -> Body:
    metadata = {key: each for key, each in obj["metadata"].items() if key != "managedFields"}
    return obj | {"metadata": metadata}


def _tcp_only_ports(workload: Body) -> frozenset[int]:
    """Return the ports that a workload's probes connect to, less those declared as UDP or SCTP."""
    probes = ("startupProbe", "livenessProbe", "readinessProbe")
    ports = (
        port_of(each[p], each) for _, each in containers(workload) for p in probes if p in each
    )
    declared = (port for _, each in containers(workload) for port in items(each, "ports"))
    not_tcp = (
        each.get("containerPort") for each in declared if each.get("protocol") in ("UDP", "SCTP")
    )
    return frozenset(filter(None, ports)).difference(not_tcp)


def _update_revision(stateful_set: Body) -> str:
    """Return the revision that all of a StatefulSet's pods are to have; empty with a partition."""
    if dig(stateful_set, "spec", "updateStrategy", "rollingUpdate", "partition"):
        return ""
    return str(dig(stateful_set, "status", "updateRevision", default=""))


class Unread(NamedTuple):
    """Why a list is missing from a scan, and whether that leaves the verdict open."""

    why: str
    may_hide_errors: bool = True


@dataclass
class ScannedObjects:
    """The objects, events and logs that a scan has read, and what it could not read.

    `lists` has the objects by kind and namespace, which is empty for a list across all namespaces.
    """

    namespace: str = ""
    """Empty for all."""
    lists: dict[tuple[GroupKind, str], dict[ObjectRef, Summary]] = field(default_factory=dict)
    """The objects of each list that was read whole, by its kind and namespace."""
    events: dict[ObjectRef, Event] = field(default_factory=dict)
    logs: Logs = field(default_factory=Logs)
    """Shared with its copies, which ask for the logs that they lack."""
    unreadable: dict[str, Unread] = field(default_factory=dict)
    """Why each resource, by its plural, could not be read."""
    clock_offset: float = 0
    """The seconds by which the server's clock is ahead of ours."""

    def summaries(self) -> Iterator[Summary]:
        for objects in self.lists.values():
            yield from objects.values()

    def list_of(self, ref: ObjectRef) -> dict[ObjectRef, Summary]:
        """Return the list that holds an object, that of all namespaces ("") or its own; or {}."""
        lists = (self.lists.get((ref.kind, scope), {}) for scope in ("", ref.namespace))
        return next((objects for objects in lists if ref in objects), {})

    def find(self, ref: ObjectRef) -> Summary | None:
        return self.list_of(ref).get(ref)

    def autoscalers_of(self, workload: ObjectRef) -> Iterator[str]:
        """Name the scanned HorizontalPodAutoscalers that scale a workload."""
        for scope in ("", workload.namespace):  # "" keys a list across all namespaces.
            for ref, summary in self.lists.get((gvk.HPA, scope), {}).copy().items():
                if any(edge.target == workload for edge in summary.vertex.edges):
                    yield ref.name

    def graph(self) -> Graph:
        """Build the graph of references, in which an object absent from a read list is missing."""
        graph = Graph()
        graph.fully_listed.update(self.lists)
        for summary in self.summaries():
            graph.add(summary.vertex)
        return graph

    def copy(self) -> "ScannedObjects":
        """Return a copy that later changes to this one leave alone."""
        lists = {key: dict(objects) for key, objects in self.lists.items()}
        return replace(
            self, lists=lists, events=dict(self.events), unreadable=dict(self.unreadable)
        )
