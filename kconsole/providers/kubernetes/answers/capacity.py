"""Adds up what pods request and use, by workload, by namespace and by node."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from kconsole.model.answers import Answer, Footprint, Grouping, Load, QuotaRoom
from kconsole.model.body import Body, dig
from kconsole.model.errors import TargetError
from kconsole.model.quantity import amounts
from kconsole.model.text import pluralize
from kconsole.providers.kubernetes.answers.reading import Reader
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.graph.relations import workload_of
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.scheduling import usage
from kconsole.providers.kubernetes.scheduling.demand import Offer
from kconsole.providers.kubernetes.scheduling.usage import UNFINISHED_PODS, Amounts

_Measured = Mapping[tuple[str, str], Amounts]
"""What is used, by namespace and name."""


class _Pod(NamedTuple):
    namespace: str
    name: str
    workload: ObjectRef
    node: str
    requests: Amounts


async def capacity(cluster: Cluster, scope: str) -> Answer[Footprint]:
    """Report the CPU and memory that pods request and use, by node, namespace and workload.

    `scope` is a namespace, or empty for all. Nodes are reported only for all.
    """
    reader = Reader(cluster)
    # `asyncio.sleep(0, x)` just gives x, in place of a read that one namespace does not need.
    pods, quotas, nodes, pod_use, node_use = await asyncio.gather(
        _pods(cluster, scope),
        reader.objects(gvk.RESOURCE_QUOTA, scope),
        asyncio.sleep(0, []) if scope else reader.objects(gvk.NODE),
        _measured_use(cluster, gvk.POD_METRICS_API, scope),
        asyncio.sleep(0, {}) if scope else _measured_use(cluster, gvk.NODE_METRICS_API, scope=""),
    )
    by_workload, by_namespace, by_node = (defaultdict[object, list[_Pod]](list) for _ in range(3))
    for pod in pods:
        by_workload[pod.workload].append(pod)
        by_namespace[pod.namespace].append(pod)
        by_node[pod.node].append(pod)
    quota_usage: dict[str, list[QuotaRoom]] = defaultdict(list)
    for quota in quotas or ():
        quota_usage[ObjectRef.of(quota).namespace] += _quota_usage(quota)

    def footprint(ref: ObjectRef, grouping: Grouping, its_pods: Sequence[_Pod]) -> Footprint:
        """Add up the pods of a workload or a namespace. A namespace gets its quotas too."""
        cpu, memory = (_sum_load(its_pods, pod_use or {}, resource) for resource in Amounts._fields)
        its_quotas = quota_usage.get(ref.name, []) if grouping is Grouping.NAMESPACE else []
        fullest_first = sorted(its_quotas, key=lambda each: -each.share)
        return Footprint(reader.address(ref), grouping, len(its_pods), cpu, memory, fullest_first)

    namespaces = [
        footprint(
            ObjectRef(gvk.NAMESPACE, namespace="", name=name),
            Grouping.NAMESPACE,
            by_namespace[name],
        )
        for name in {pod.namespace for pod in pods} | quota_usage.keys()
    ]
    workloads = [
        footprint(its_pods[0].workload, Grouping.WORKLOAD, its_pods)
        for its_pods in by_workload.values()
    ]
    node_entries = [
        _node_footprint(reader, node, by_node[ObjectRef.of(node).name], node_use or {})
        for node in nodes or ()
    ]
    node_entries.sort(key=lambda each: (-each.fullness, each.address))
    notes = []
    if pod_use is None:
        notes.append("The metrics API gives no figures, so this ranks by requests alone.")
    else:
        notes.append("Use is of this moment. A peak, such as a start, may need what is unused now.")
        if unmeasured := sum((pod.namespace, pod.name) not in pod_use for pod in pods):
            notes.append(f"No use has been measured of {pluralize(unmeasured, 'pod')}.")
    entries = [
        *node_entries,
        *_largest_mismatch_first(namespaces),
        *_largest_mismatch_first(workloads),
    ]
    return Answer(
        f"Capacity in {scope or 'all namespaces'}", entries, notes, unread=reader.forbidden_reads
    )


async def _pods(cluster: Cluster, scope: str) -> list[_Pod]:
    """List the pods that hold resources, and keep only a little of each."""
    pods = []
    async for page, _ in cluster.pages(gvk.POD_API, scope, {"fieldSelector": UNFINISHED_PODS}):
        for pod in page:
            ref, workload = ObjectRef.of(pod), workload_of(pod)
            if workload.kind == gvk.NODE:  # Its node owns a static pod, which stands for itself.
                workload = ref
            node = dig(pod, "spec", "nodeName", default="")
            pods.append(_Pod(ref.namespace, ref.name, workload, node, usage.requested(pod)))
    return pods


async def _measured_use(cluster: Cluster, api: APIResource, scope: str) -> _Measured | None:
    """Read the metrics API; None if it is missing, forbidden or down."""
    if (await cluster.catalog()).find(api.group_kind) is None:
        return None
    try:
        return {
            ObjectRef.of(metrics)[1:]: usage.used(metrics)  # By namespace and name.
            async for page, _ in cluster.pages(api, scope)
            for metrics in page
        }
    except TargetError:
        return None


def _sum_load(pods: Sequence[_Pod], measured: _Measured, resource: str) -> Load:
    """Sum some pods' requests and use of a resource, and what is unused or beyond the requests.

    Pods are compared one by one, so that one's excess does not hide what another leaves unused.
    """
    pairs = [
        (getattr(pod.requests, resource), getattr(used, resource))
        for pod in pods
        if (used := measured.get((pod.namespace, pod.name))) is not None
    ]
    return Load(
        requested=sum(getattr(pod.requests, resource) for pod in pods),
        used=sum(used for _, used in pairs) if pairs else None,
        unused=sum(max(0, requested - used) for requested, used in pairs),
        unrequested=sum(max(0, used - requested) for requested, used in pairs),
    )


def _node_footprint(
    reader: Reader, node: Body, pods: Sequence[_Pod], measured: _Measured
) -> Footprint:
    """Compare what a node's pods request, and what the node uses, with its allocatable."""
    offer = Offer.of(node)  # Its name, its allocatable, and the taints that keep pods off it.
    requested = usage.total(pod.requests for pod in pods)
    used = measured.get(("", offer.name))  # A node has no namespace.
    cpu, memory = (
        Load(
            getattr(requested, resource),
            None if used is None else getattr(used, resource),
            limit=offer.allocatable.get(resource, 0),
        )
        for resource in Amounts._fields  # These are "cpu" and "memory".
    )
    return Footprint(
        reader.address(ObjectRef.of(node)),
        Grouping.NODE,
        len(pods),
        cpu,
        memory,
        taints=sorted(map(str, offer.taints)),
        max_pods=int(offer.allocatable.get("pods", 0)),
    )


def _quota_usage(quota: Body) -> Iterator[QuotaRoom]:
    """Yield the used and the hard amount of each resource that a quota limits."""
    used = amounts(dig(quota, "status", "used"))
    hard = amounts(dig(quota, "status", "hard") or dig(quota, "spec", "hard"))
    for resource, most in hard.items():
        yield QuotaRoom(ObjectRef.of(quota).name, resource, used.get(resource, 0), most)


def _largest_mismatch_first(footprints: Iterable[Footprint]) -> list[Footprint]:
    """Sort by the gap between requests and use, then by requests, as shares of the totals.

    Of CPU or memory, `unused` is requested and not used, and `unrequested` is used beyond requests.
    """
    ranked = list(footprints)
    totals = [
        sum(max(load.requested, load.used or 0) for load in loads) or 1
        for loads in ([each.cpu for each in ranked], [each.memory for each in ranked])
    ]

    def rank(footprint: Footprint) -> tuple[float, float, object]:
        """Order by the gap between request and use, then by request, as shares of the total."""
        pairs = list(zip((footprint.cpu, footprint.memory), totals, strict=True))
        mismatch = sum((load.unused + load.unrequested) / total for load, total in pairs)
        return -mismatch, -sum(load.requested / total for load, total in pairs), footprint.address

    return sorted(ranked, key=rank)
