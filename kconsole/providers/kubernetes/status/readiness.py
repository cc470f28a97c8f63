"""Whether an object is ready, from the object alone. A new kind is a new row."""

import time
from collections.abc import Callable
from datetime import datetime

from kconsole.model.body import Body, dig
from kconsole.model.health import Health, Phase
from kconsole.providers.kubernetes.client.discovery import CRD, PVC
from kconsole.providers.kubernetes.objects.fields import (
    condition,
    group_kind,
    is_terminating,
    items,
)
from kconsole.providers.kubernetes.objects.kinds import DEPLOYMENT_CONFIG

_UNSCHEDULABLE_AFTER = 15
_STARTING = ("ContainerCreating", "PodInitializing")
_READY = Health.ready()


def health_of(obj: Body) -> Health:
    if is_terminating(obj):
        finalizers = ", ".join(dig(obj, "metadata", "finalizers", default=()))
        return Health(Phase.TERMINATING, f"held by {finalizers}" if finalizers else "terminating")
    return READINESS.get(group_kind(obj), _any_kind)(obj)


def timestamp(text: str | None) -> float:
    return datetime.fromisoformat(text).timestamp() if text else 0


def pod_trouble(pod: Body) -> str:
    """What keeps a pod from running, if it is more than a normal start."""
    for status in _container_statuses(pod):
        waiting = dig(status, "state", "waiting", default={})
        if waiting.get("reason") not in (None, *_STARTING):
            return _why(waiting)
        ended = dig(status, "state", "terminated", default={})
        if ended.get("exitCode"):
            return f"{ended.get('reason', 'Error')}: exit code {ended['exitCode']}"
    scheduled = condition(pod, "PodScheduled")
    return _why(scheduled) if scheduled.get("status") == "False" else ""


def _container_statuses(pod: Body) -> list[Body]:
    return items(pod, "status", "initContainerStatuses") + items(pod, "status", "containerStatuses")


def _why(found: Body) -> str:
    return ": ".join(str(found[key]) for key in ("reason", "message") if found.get(key))


def _is(obj: Body, name: str, status: str = "True") -> Body | None:
    found = condition(obj, name)
    return found if found.get("status") == status else None


def _number(obj: Body, field: str) -> int:
    return int(dig(obj, "status", field, default=0))


def _is_stale(obj: Body, *, must_report: bool = True) -> bool:
    # Right after a write, the status still describes what was there before.
    observed = dig(obj, "status", "observedGeneration")
    if not str(observed).isdecimal():
        return must_report
    return bool(int(observed) < dig(obj, "metadata", "generation", default=0))


def _rollout(obj: Body, wanted: int, *, total: int, updated: int, ready: int) -> Health:
    if _is_stale(obj):
        return Health.progressing("waiting for the controller", 0, wanted)
    # Old pods count as ready too, so only the ready ones beyond them are known to be new.
    done = max(0, min(wanted, updated, ready - (total - updated)))
    if blocked := _is(obj, "ReplicaFailure"):
        return Health.progressing(_why(blocked), done, wanted)
    if done < wanted:
        stage = f"{updated} updated, " if total > updated else ""
        return Health.progressing(f"{stage}waiting for pods", done, wanted)
    if total > wanted:
        return Health.progressing("waiting for old pods to stop", done, wanted)
    return Health.ready("", done, wanted)


def _deployment(obj: Body) -> Health:
    if dig(obj, "spec", "paused"):
        return Health.not_waited("paused: it does not roll out until it is resumed")
    health = _rollout(
        obj,
        dig(obj, "spec", "replicas", default=1),
        total=_number(obj, "replicas"),
        updated=_number(obj, "updatedReplicas"),
        ready=_number(obj, "availableReplicas"),
    )
    progress = condition(obj, "Progressing")
    if _is_stale(obj):
        return health
    if progress.get("reason") in ("ProgressDeadlineExceeded", "RolloutCancelled"):
        cause = health.message if _is(obj, "ReplicaFailure") else "the rollout has stalled"
        return Health.failed(f"{cause} ({progress['reason']})", health.done, health.total)
    finished = progress.get("reason", "Available").endswith("Available")
    if health.ok and health.total and (not finished or _is(obj, "Available", "False")):
        return Health.progressing("finishing the rollout", health.done, health.total)
    return health


def _stateful_set(obj: Body) -> Health:
    wanted, total = dig(obj, "spec", "replicas", default=1), _number(obj, "replicas")
    strategy = dig(obj, "spec", "updateStrategy", default={})
    held_back = dig(strategy, "rollingUpdate", "partition", default=0)
    updated = min(total, _number(obj, "updatedReplicas") + held_back)
    health = _rollout(
        obj,
        wanted,
        total=total,
        updated=total if strategy.get("type") == "OnDelete" else updated,
        ready=_number(obj, "availableReplicas"),
    )
    if health.ok and updated < wanted:
        return _on_delete()
    current, update = (dig(obj, "status", f"{which}Revision") for which in ("current", "update"))
    if health.ok and current != update and not held_back and strategy.get("type") != "OnDelete":
        return Health.progressing("finishing the rollout", health.done, health.total)
    return health


def _daemon_set(obj: Body) -> Health:
    wanted, total = _number(obj, "desiredNumberScheduled"), _number(obj, "currentNumberScheduled")
    updated = _number(obj, "updatedNumberScheduled")
    on_delete = dig(obj, "spec", "updateStrategy", "type") == "OnDelete"
    ready = _number(obj, "numberAvailable")
    health = _rollout(
        obj, wanted, total=total, updated=total if on_delete else updated, ready=ready
    )
    return _on_delete() if health.ok and updated < wanted else health


def _on_delete() -> Health:
    return Health.not_waited("OnDelete: pods keep the old template until they are deleted")


def _replica_set(obj: Body) -> Health:
    return _rollout(
        obj,
        dig(obj, "spec", "replicas", default=1),
        total=_number(obj, "replicas"),
        updated=_number(obj, "fullyLabeledReplicas"),
        ready=_number(obj, "availableReplicas"),
    )


def _pod(obj: Body) -> Health:
    phase, trouble = dig(obj, "status", "phase", default="Pending"), pod_trouble(obj)
    total = len(items(obj, "spec", "containers"))
    done = sum(bool(status.get("ready")) for status in items(obj, "status", "containerStatuses"))
    if phase == "Succeeded":
        return Health.ready("completed", total, total)
    if phase == "Failed":
        return Health.failed(trouble or _why(obj["status"]) or "failed", done, total)
    if _is_stale(obj, must_report=False):
        return Health.progressing("waiting for the node", 0, total)
    if phase == "Running" and _is(obj, "Ready"):
        return Health.ready("", done, total)
    waited = time.time() - timestamp(dig(obj, "metadata", "creationTimestamp"))
    if trouble.startswith("CrashLoopBackOff") or (
        trouble.startswith("Unschedulable") and waited > _UNSCHEDULABLE_AFTER
    ):
        return Health.failed(trouble, done, total)
    return Health.progressing(
        trouble or ("not ready" if phase == "Running" else "starting"), done, total
    )


def _job(obj: Body) -> Health:
    done, total = _number(obj, "succeeded"), dig(obj, "spec", "completions", default=1)
    if failed := _is(obj, "Failed"):
        return Health.failed(_why(failed), done, total)
    if _is(obj, "Complete"):
        return Health.ready("complete", done, total)
    if dig(obj, "spec", "suspend") and _is(obj, "Suspended"):
        return Health.ready("suspended", done, total)
    return Health.progressing("running", done, total)


def _claim(obj: Body) -> Health:
    phase = dig(obj, "status", "phase")
    if phase == "Lost":
        return Health.failed("its volume is lost")
    return _READY if phase == "Bound" else Health.progressing("waiting for a volume")


def _definition(obj: Body) -> Health:
    if refused := _is(obj, "NamesAccepted", "False"):
        return Health.failed(_why(refused))
    if (failed := _is(obj, "Established", "False")) and failed.get("reason") != "Installing":
        return Health.failed(_why(failed))
    return _READY if _is(obj, "Established") else Health.progressing("not served yet")


def _api_service(obj: Body) -> Health:
    if _is(obj, "Available"):
        return _READY
    return Health.progressing(_why(condition(obj, "Available")) or "not available yet")


def _any_kind(obj: Body) -> Health:
    if not obj.get("status"):
        return _READY
    ready = condition(obj, "Ready") or condition(obj, "Available")
    if _is_stale(obj, must_report=False) or _is_stale({**obj, "status": ready}, must_report=False):
        return Health.progressing("waiting for the controller")
    if stalled := _is(obj, "Stalled"):
        return Health.failed(_why(stalled) or "stalled")
    if busy := _is(obj, "Reconciling"):
        return Health.progressing(_why(busy) or "reconciling")
    if ready and ready.get("status") != "True":
        return Health.progressing(_why(ready) or "not ready")
    return _READY


READINESS: dict[tuple[str, str], Callable[[Body], Health]] = {
    ("apps", "Deployment"): _deployment,
    ("apps", "StatefulSet"): _stateful_set,
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "ReplicaSet"): _replica_set,
    ("", "ReplicationController"): _replica_set,
    ("", "Pod"): _pod,
    ("batch", "Job"): _job,
    ("policy", "PodDisruptionBudget"): lambda _: _READY,
    ("autoscaling", "HorizontalPodAutoscaler"): lambda _: _READY,
    ("apiregistration.k8s.io", "APIService"): _api_service,
    PVC: _claim,
    CRD: _definition,
    DEPLOYMENT_CONFIG: _deployment,
}
