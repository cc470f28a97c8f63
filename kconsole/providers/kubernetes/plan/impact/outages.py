"""Warns before the last ready pod of a workload goes down."""

from collections import defaultdict
from collections.abc import Iterator

from kconsole.model.body import Body, dig
from kconsole.model.change import Action, Change, Note
from kconsole.providers.kubernetes.graph.edges import ObjectRef, ref_of
from kconsole.providers.kubernetes.graph.relations import workload_of
from kconsole.providers.kubernetes.kinds.revisions import TEMPLATE, is_serving
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.plan.impact.predicted_graph import PredictedGraph

_REPLICATED = (gvk.DEPLOYMENT, gvk.STATEFUL_SET, gvk.REPLICA_SET, gvk.DEPLOYMENT_CONFIG)


def workload_losing_a_ready_pod(change: Change) -> ObjectRef | None:
    """Return the workload whose ready pod a change deletes or evicts; None if it does not."""
    is_pod = ref_of(change).kind == gvk.POD
    if not (is_pod and change.action is Action.DELETE and change.live and is_serving(change.live)):
        return None
    return workload if (workload := workload_of(change.live)).kind in _REPLICATED else None


def outage_notes(prediction: PredictedGraph) -> Iterator[tuple[ObjectRef, Note]]:
    """Yield a warning for each change after which, for a while, a workload has no ready pod.

    That is a rollout that stops all its pods, or the delete of the last ready pods of a workload
    that is not itself deleted.
    """
    deleted_ready_pods: dict[ObjectRef, list[ObjectRef]] = defaultdict(list)
    for ref, change in prediction.changes.items():
        if workload := workload_losing_a_ready_pod(change):
            deleted_ready_pods[workload].append(ref)
        elif ref.kind in _REPLICATED and _stops_all_to_update(change):
            yield ref, Note("no pod is left to serve until a new one is ready", warning=True)
    for workload, pods in deleted_ready_pods.items():
        live = prediction.related.bodies.get(workload)  # The workload as it is now, if it was read.
        if live and not prediction.deleted_by(workload) and len(pods) >= _ready_replicas(live):
            what = "the last ready pod" if len(pods) == 1 else "among the last ready pods"
            for pod in pods:
                name = f"{workload.kind.kind.lower()} {workload.namespace}/{workload.name}"
                text = f"{what} of {name}: it is down until a new one is ready"
                yield pod, Note(text, warning=True)


def _stops_all_to_update(change: Change) -> bool:
    """Tell whether a new template's rollout stops every ready pod before it starts one.

    So it does for a one-replica StatefulSet, and a Deployment with Recreate or a maxUnavailable of
    all.
    """
    before, after = change.before or {}, change.after or {}
    if change.action is not Action.UPDATE or not _ready_replicas(change.live or {}):
        return False
    wanted, spec = dig(after, "spec", "replicas", default=1), after.get("spec") or {}
    if dig(before, *TEMPLATE) == dig(after, *TEMPLATE) or spec.get("paused") or not wanted:
        return False
    if dig(spec, "updateStrategy", "type") == "RollingUpdate":  # It is a StatefulSet.
        return wanted == 1 and not dig(spec, "updateStrategy", "rollingUpdate", "partition")
    unavailable = dig(spec, "strategy", "rollingUpdate", "maxUnavailable")
    takes_all = unavailable == "100%" or (isinstance(unavailable, int) and unavailable >= wanted)
    return bool(takes_all or dig(spec, "strategy", "type") == "Recreate")


def _ready_replicas(workload: Body) -> int:
    return int(dig(workload, "status", "readyReplicas", default=0))
