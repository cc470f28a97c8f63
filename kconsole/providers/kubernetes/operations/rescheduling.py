"""Works out whether each pod that a drain evicts has another node to go to."""

from collections.abc import Sequence
from contextlib import suppress

from kconsole.model.body import Body
from kconsole.model.change import Note
from kconsole.model.errors import ForbiddenError
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.graph.relations import refs_from, workload_of
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import uid_of
from kconsole.providers.kubernetes.scheduling.demand import Demand, Offer
from kconsole.providers.kubernetes.scheduling.explanation import explain
from kconsole.providers.kubernetes.scheduling.fit import Nodes
from kconsole.providers.kubernetes.scheduling.usage import UNFINISHED_PODS

_UNFINISHED = {"fieldSelector": UNFINISHED_PODS}


async def where_they_go(cluster: Cluster, node: str, pods: Sequence[Body]) -> dict[str, Note]:
    """Note for each evicted pod, by its uid, whether its replacement fits on another node.

    The pod that requests the most memory is placed first, and takes room from the rest.
    """
    try:
        nodes = await _nodes_once_drained(cluster, node)
    except ForbiddenError:
        unknown = "makes another; you may not list nodes and pods, so it is not known if that fits"
        return {uid_of(pod): Note(f"{workload_of(pod)} {unknown}") for pod in pods}
    demands = [(pod, await _demand_of(cluster, pod)) for pod in pods]
    notes = {}
    demands.sort(key=lambda pod_and_demand: -pod_and_demand[1].requests.get("memory", 0))
    for pod, demand in demands:
        misfits = nodes.misfits(demand)  # For each node, why it refuses the pod; None if it fits.
        misfits.pop(node, None)  # The note speaks only of the other nodes.
        fitting = [name for name, misfit in misfits.items() if misfit is None]
        if fitting:
            # The scheduler too prefers the emptiest.
            nodes.place(demand, max(fitting, key=lambda name: nodes.free(name, "memory")))
            note = Note(f"it moves: {workload_of(pod)} makes another, which has room")
        else:
            why = (
                f"of the others, {explain(demand, nodes, misfits)}" if misfits else "there is none"
            )
            note = Note(f"no other node takes it, so it stays pending: {why}", warning=True)
        notes[uid_of(pod)] = note
    return notes


async def _nodes_once_drained(cluster: Cluster, drained: str) -> Nodes:
    """Read every node with the pods that take up room on it, and the one named `drained` as empty.

    That one stays among them, since the scheduler counts a cordoned node in a topology spread.
    """
    nodes = Nodes(map(Offer.of, await cluster.objects(gvk.NODE_API, "")))
    async for page, _ in cluster.pages(gvk.POD_API, "", _UNFINISHED):
        for pod in map(Demand.of_placed, page):
            if pod.node != drained:
                nodes.place(pod, pod.node)
    return nodes


async def _demand_of(cluster: Cluster, pod: Body) -> Demand:
    """Read what a pod's replacement will ask of a node, its volumes' node affinities included."""
    volumes = []
    with suppress(ForbiddenError):  # Volumes that may not be read are left out of the estimate.
        for ref in refs_from(pod, Verb.MOUNTS):
            claim = await cluster.client.find(gvk.PVC_API.path(ref.namespace, ref.name))
            for volume in refs_from(claim, Verb.BINDS) if claim else ():
                volumes.append(await cluster.client.find(gvk.PV_API.path(name=volume.name)))
    return Demand.of(pod).with_volumes(filter(None, volumes))
