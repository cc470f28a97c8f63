"""Says what a node's delete, cordon or NoExecute taint does to the pods on it."""

from collections.abc import Iterator

from kconsole.model.body import Body, dig
from kconsole.model.change import Action, Change, Note
from kconsole.model.text import join_truncated, pluralize
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb, ref_of
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.plan.impact.predicted_graph import PredictedGraph, label
from kconsole.providers.kubernetes.scheduling.demand import Taint


def concerns_its_pods(change: Change) -> bool:
    """Tell whether a change deletes or cordons a node, or gives it a taint that evicts."""
    if ref_of(change).kind != gvk.NODE or not (change.writes and change.live):
        return False
    return (
        change.action is not Action.UPDATE
        or _cordons(change)
        or bool(_new_no_execute_taints(change))
    )


def node_notes(prediction: PredictedGraph) -> Iterator[tuple[ObjectRef, Note]]:
    """Say what deleting, tainting or cordoning a node does to the pods still running there.

    A drain's cordon gets no note, since its evictions are in the plan.
    """
    for node, change in prediction.changes.items():
        if not concerns_its_pods(change):
            continue
        # Take the pods that exist now, and will still be running on the node after the plan.
        placed = prediction.after.sources(Verb.RUNS_ON, node)
        live = prediction.related.bodies
        pods = [pod for pod in placed if pod in live and prediction.after.vertices[pod].is_in_use]
        if not pods:
            continue
        running = (
            f"{pluralize(len(pods), 'pod')} {'runs' if len(pods) == 1 else 'run'} on this node"
        )
        if change.action is not Action.UPDATE:
            yield node, Note(f"{running}: {_workload_names(prediction, pods, node)}", warning=True)
            continue
        is_evicting = False
        for taint in _new_no_execute_taints(change):
            if evicted := [pod for pod in pods if not _tolerates_for_ever(live[pod], taint)]:
                is_evicting = True
                text = f"the taint {taint.get('key')} evicts {pluralize(len(evicted), 'pod')}"
                yield (
                    node,
                    Note(f"{text}: {_workload_names(prediction, evicted, node)}", warning=True),
                )
        is_drain = change.state.options.drained_uids is not None
        if _cordons(change) and not (is_evicting or is_drain):
            yield node, Note(f"{running}: a cordon evicts none, and keeps new ones away")


def _workload_names(prediction: PredictedGraph, pods: list[ObjectRef], node: ObjectRef) -> str:
    """Name the workloads that these pods belong to, for a note on a node."""
    workloads = dict.fromkeys(map(prediction.related.workload, pods))
    return join_truncated([label(workload, node) for workload in workloads])


def _cordons(change: Change) -> bool:
    """Tell whether a change makes a node unschedulable."""
    was, will_be = (dig(node, "spec", "unschedulable") for node in (change.before, change.after))
    return bool(will_be and not was)


def _new_no_execute_taints(change: Change) -> list[Body]:
    """Return the NoExecute taints that a change adds."""
    old, new = (
        {
            (taint.get("key"), taint.get("value")): taint
            for taint in items(node, "spec", "taints")
            if taint.get("effect") == "NoExecute"
        }
        for node in (change.before, change.after)
    )
    return [taint for identity, taint in new.items() if identity not in old]


def _tolerates_for_ever(pod: Body, taint: Body) -> bool:
    """Tell whether a pod tolerates a taint with no time limit. The first match decides."""
    matching = filter(Taint.of(taint).is_tolerated_by, items(pod, "spec", "tolerations"))
    first = next(matching, None)
    return first is not None and first.get("tolerationSeconds") is None
