"""Warns of pods that a plan asks for, and that no node would take even if it were empty."""

from collections.abc import Iterator
from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.change import Action, Change, Note
from kconsole.model.unknown import has_unknown
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import pod_spec_path
from kconsole.providers.kubernetes.plan.impact.predicted_graph import PredictedGraph
from kconsole.providers.kubernetes.scheduling.demand import Demand, Offer
from kconsole.providers.kubernetes.scheduling.explanation import by_misfit, explain
from kconsole.providers.kubernetes.scheduling.fit import Misfit, Nodes

_MAX_PODS_TO_PLACE = 200
"""Of the replicas that must each have a node or a zone of their own."""


def needs_scheduling(change: Change) -> bool:
    """Tell whether a change asks for more pods, or for pods that need something else of a node."""
    after, before = change.after, change.before
    path = pod_spec_path(after) if after and change.writes and not change.error else None
    # A pod that names its node bypasses the scheduler.
    if after is None or path is None or dig(after, *path, "nodeName") or not _replicas(after):
        return False
    if before is None or change.action is not Action.UPDATE:
        return True
    return _replicas(after) > _replicas(before) or Demand.of(after) != Demand.of(before)


def placement_notes(prediction: PredictedGraph) -> Iterator[tuple[ObjectRef, Note]]:
    """Yield a warning for each workload whose pods would not fit, even if the nodes were empty.

    An `Offer` is a node as the scheduler sees it. A node that the plan writes has its new labels
    and taints.
    """
    offers = {offer.name: offer for offer in prediction.related.nodes}
    for ref, body in prediction.bodies.items():
        if ref.kind == gvk.NODE and ref.name in offers:
            offers[ref.name] = replace(Offer.of(body), allocatable=offers[ref.name].allocatable)
    empty_nodes = Nodes(offers.values())
    for ref, change in prediction.changes.items() if offers else ():
        if not (change.after and needs_scheduling(change)) or has_unknown(change.after):
            continue
        if why := _why_pending(ref, change.after, empty_nodes):
            yield ref, Note(why, warning=True)


def _why_pending(ref: ObjectRef, workload: Body, empty_nodes: Nodes) -> str:
    """Say why a workload's pods would not fit even on empty nodes; empty if they would.

    For a DaemonSet only nodes that are too small count. Pods that exclude one another, by host
    ports or anti-affinity, are placed one by one, up to a limit; otherwise one pod stands for all.
    """
    # A `demand` is what a pod needs of a node, and a misfit is why one node cannot take it.
    # Pod affinity and topology spread depend on pods that were not read, so they are dropped.
    demand = replace(Demand.of(workload), pod_affinity=(), spread=())
    if ref.kind == gvk.DAEMON_SET:
        misfits = empty_nodes.misfits(demand)
        small = dict.fromkeys(by_misfit(misfits).get(Misfit.TOO_SMALL, ()), Misfit.TOO_SMALL)
        return f"some pods will not fit: {explain(demand, empty_nodes, small)}" if small else ""
    keeps_apart = demand.host_ports or any(term.selects(demand) for term in demand.anti_affinity)
    # Placing a pod alters the nodes, so that is done on a copy.
    nodes = Nodes(empty_nodes.offers.values()) if keeps_apart else empty_nodes
    wanted = _replicas(workload)
    for placed in range(min(wanted, _MAX_PODS_TO_PLACE) if keeps_apart else 1):
        misfits = nodes.misfits(demand)
        node = next((name for name, misfit in misfits.items() if misfit is None), None)
        if node is None:
            how_many = f"only {placed} of its {wanted} pods fit" if placed else "it fits nowhere"
            return f"{how_many}, unless a node is added: {explain(demand, nodes, misfits)}"
        if keeps_apart:
            nodes.place(demand, node)
    return ""


def _replicas(workload: Body) -> int:
    """Return how many pods a workload asks for; 1 for one that has no replicas."""
    replicas = dig(workload, "spec", "replicas")
    return replicas if isinstance(replicas, int) else 1
