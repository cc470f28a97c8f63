"""Checks that a node which has been cordoned for a drain holds only the pods in the plan."""

from kconsole.model.body import Body
from kconsole.model.health import Health
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.objects.fields import uid_of
from kconsole.providers.kubernetes.objects.gvk import POD_API
from kconsole.providers.kubernetes.scheduling.eviction import stays_in_a_drain


async def pods_on(cluster: Cluster, node: str) -> list[Body]:
    return await cluster.objects(POD_API, "", {"fieldSelector": f"spec.nodeName={node}"})


async def health_of_cordon(cluster: Cluster, node: str, known_uids: frozenset[str]) -> Health:
    """Fail if a cordoned node has a pod that the drain's plan (`known_uids`) would leave behind."""
    arrived = [
        pod["metadata"]["name"]
        for pod in await pods_on(cluster, node)
        if uid_of(pod) not in known_uids and not stays_in_a_drain(pod)
    ]
    if arrived:
        return Health.failed(f"{join_truncated(arrived)} came after the plan. Drain it again.")
    return Health.ready("cordoned")
