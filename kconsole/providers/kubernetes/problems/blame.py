"""Finds the objects that a controller's message blames, where no edge leads to them."""

import re
from collections.abc import Iterator

from kconsole.providers.kubernetes.graph.edges import ObjectRef, Selector
from kconsole.providers.kubernetes.graph.graph import Break, EdgeFault
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.problems.index import ScanIndex
from kconsole.providers.kubernetes.problems.quotas import refusing_quota
from kconsole.providers.kubernetes.scheduling.demand import CORDON
from kconsole.providers.kubernetes.scheduling.fit import Misfit
from kconsole.providers.kubernetes.status.symptom import Symptom, Trouble

_METRICS_API = ObjectRef(gvk.API_SERVICE, namespace="", name="v1beta1.metrics.k8s.io")
_SCHEDULER_PODS = Selector(gvk.POD, "kube-system", "component=kube-scheduler")
_NEW_CORDON_SECONDS = 3600
_WEBHOOK = re.compile(r'failed calling webhook "([^"]+)"')
_UNDISCOVERED_API = re.compile(r"([a-z0-9.-]+)/(v\d\w*): (?:stale GroupVersion|the server is)")
_NOT_FOUND = re.compile(r'\b(configmap|secret|serviceaccount|storageclass)\S* "([^"]+)" not found')
_NO_KEY = re.compile(r"couldn't find key (\S+) in (ConfigMap|Secret) \S+/(\S+)")
_KINDS = {
    kind.kind.lower(): kind
    for kind in (gvk.CONFIG_MAP, gvk.SECRET, gvk.SERVICE_ACCOUNT, gvk.STORAGE_CLASS)
}


def suspects_named(symptom: Symptom, index: ScanIndex) -> Iterator[ObjectRef]:
    """Yield the webhooks, APIs and schedulers whose own trouble would explain a symptom.

    Webhooks and aggregated APIs are found by their names in the symptom's message.
    """
    message = symptom.detail
    if webhook := _WEBHOOK.search(message):
        yield from index.configurations_of(webhook[1])
    for group, version in _UNDISCOVERED_API.findall(message):
        yield ObjectRef(gvk.API_SERVICE, namespace="", name=f"{version}.{group}")
    if "pods.metrics.k8s.io" in message:
        yield _METRICS_API
    # UNSCHEDULED is a pod that no scheduler has looked at. Its `facts` is its schedulerName.
    if symptom.trouble is Trouble.UNSCHEDULED and symptom.facts == "default-scheduler":
        schedulers = index.graph.selected(_SCHEDULER_PODS)
        yield from (each.ref for each in schedulers)


def cordon(
    nodes_by_misfit: dict[Misfit, list[ObjectRef]], index: ScanIndex
) -> tuple[ObjectRef, str] | None:
    """Return the latest cordoned node that would take a pod, and what to say of it; or None.

    `nodes_by_misfit` groups the nodes by why they refuse the pod. A long-standing cordon, as a
    control plane's may be, is to blame only if no other reason rules out more nodes.
    """

    def written_at(node: ObjectRef) -> float:
        """Return when a node was last written, as a guess at when it was cordoned; 0 if unknown."""
        write = index.summaries[node].last_write
        return write.time if write else 0

    cordoned_nodes = nodes_by_misfit.get(Misfit.CORDONED, [])
    # Sorting only makes the choice among equal times repeatable.
    latest = max(sorted(cordoned_nodes, reverse=True), key=written_at, default=None)
    if latest is None:
        return None
    is_new = index.now - written_at(latest) < _NEW_CORDON_SECONDS
    if not is_new and len(cordoned_nodes) < max(map(len, nodes_by_misfit.values())):
        return None
    # A node's offer is its labels, taints and room, and shows a cordon as a taint.
    offers = [each.node_offer for each in index.of_kind(gvk.NODE) if each.node_offer]
    cordoned = sum(CORDON in offer.taints for offer in offers)
    if cordoned == 1:
        return latest, f"{latest} is cordoned, and no other node takes these pods"
    return latest, f"{cordoned} of {len(offers)} nodes are cordoned, and no other takes these pods"


def breaks_named(symptom: Symptom, namespace: str, index: ScanIndex) -> Iterator[Break]:
    """Yield each object or key that a symptom's message says is missing.

    Only those that the scan could not check are yielded: the graph finds the others by itself.
    """
    if missing := _NOT_FOUND.search(symptom.detail):
        kind, name = _KINDS[missing[1]], missing[2]
        ref = ObjectRef(kind, "" if kind == gvk.STORAGE_CLASS else namespace, name)
        if not index.graph.has_listed(kind, ref.namespace):
            yield Break(EdgeFault.OBJECT, ref, f"{ref} does not exist")
    if keyless := _NO_KEY.search(symptom.detail):
        key, kind_name, name = keyless.groups()
        ref = ObjectRef(_KINDS[kind_name.lower()], namespace, name)
        vertex = index.graph.vertices.get(ref)  # What the scan has read of that object.
        keys_are_unknown = vertex is not None and vertex.keys_and_ports is None
        if keys_are_unknown or not index.graph.has_listed(ref.kind, namespace):
            yield Break(EdgeFault.KEY, ref, f"{ref} has no key {key}")


def shared_cause_named(
    symptom: Symptom, namespace: str, index: ScanIndex
) -> tuple[ObjectRef, str] | None:
    """Return a cause with no symptom of its own, such as a full quota, and a message; or None."""
    if quota := refusing_quota(symptom.detail, namespace, index):
        return quota
    is_missing = _METRICS_API not in index.summaries and index.graph.has_listed(gvk.API_SERVICE, "")
    if is_missing and "pods.metrics.k8s.io" in symptom.detail:
        return _METRICS_API, f"{_METRICS_API} does not exist, so there are no metrics of pods"
    if not index.of_kind(gvk.NODE) and symptom.detail.startswith("no nodes available"):
        return ObjectRef(gvk.NODE, namespace="", name=""), "The cluster has no nodes"
    return None
