"""Judges whether an object is ready, from the object alone. Each kind is a row of READINESS."""

import time
from collections.abc import Callable

from kconsole.model.body import Body, dig
from kconsole.model.health import Health, Phase
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import (
    condition,
    is_terminating,
    items,
    parse_time,
)
from kconsole.providers.kubernetes.objects.gvk import GroupKind

_UNSCHEDULABLE_AFTER = 15
_STARTING = ("ContainerCreating", "PodInitializing")
_READY = Health.ready()


def health_of(obj: Body) -> Health:
    """Judge an object by the rule for its kind, or else by its conditions."""
    if is_terminating(obj):
        finalizers = ", ".join(dig(obj, "metadata", "finalizers", default=()))
        return Health(Phase.TERMINATING, f"held by {finalizers}" if finalizers else "terminating")
    return READINESS.get(GroupKind.of(obj), _by_conditions)(obj)


def why_pod_is_stuck(pod: Body) -> str:
    """Say what keeps a pod from running, such as ImagePullBackOff; empty for a normal start."""
    for status in _container_statuses(pod):
        waiting = dig(status, "state", "waiting", default={})
        if waiting.get("reason") not in (None, *_STARTING):
            return _reason(waiting)
        ended = dig(status, "state", "terminated", default={})
        if ended.get("exitCode"):
            return f"{ended.get('reason', 'Error')}: exit code {ended['exitCode']}"
    scheduled = condition(pod, "PodScheduled")
    return _reason(scheduled) if scheduled.get("status") == "False" else ""


def _container_statuses(pod: Body) -> list[Body]:
    return items(pod, "status", "initContainerStatuses") + items(pod, "status", "containerStatuses")


def _reason(found: Body) -> str:
    """Join the `reason` and `message` of a condition or a container state."""
    return ": ".join(str(found[key]) for key in ("reason", "message") if found.get(key))


def _condition_if(obj: Body, name: str, status: str = "True") -> Body | None:
    """Return the condition of this type if it has this status; else None."""
    found = condition(obj, name)
    return found if found.get("status") == status else None


def _count(obj: Body, field: str) -> int:
    """Read a number from the status, which leaves out zeros."""
    return int(dig(obj, "status", field, default=0))


def _is_stale(obj: Body, *, must_report: bool = True) -> bool:
    """Tell whether the status is about an older generation of the spec.

    A status with no observedGeneration is stale only if its kind `must_report` one.
    """
    # Right after a write, the status still describes what was there before.
    observed = dig(obj, "status", "observedGeneration")
    if not str(observed).isdecimal():
        return must_report
    return bool(int(observed) < dig(obj, "metadata", "generation", default=0))


def _rollout(obj: Body, wanted: int, *, total: int, updated: int, ready: int) -> Health:
    """Judge a workload by its pod counts: ready once all are new and available, and no more."""
    if _is_stale(obj):
        return Health.progressing("waiting for the controller", 0, wanted)
    # Old pods count as ready too, so only the ready ones beyond them are known to be new.
    done = max(0, min(wanted, updated, ready - (total - updated)))
    if blocked := _condition_if(obj, "ReplicaFailure"):
        return Health.progressing(_reason(blocked), done, wanted)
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
        total=_count(obj, "replicas"),
        updated=_count(obj, "updatedReplicas"),
        ready=_count(obj, "availableReplicas"),
    )
    progress = condition(obj, "Progressing")
    if _is_stale(obj):
        return health
    if progress.get("reason") in ("ProgressDeadlineExceeded", "RolloutCancelled"):
        cause = (
            health.message if _condition_if(obj, "ReplicaFailure") else "the rollout has stalled"
        )
        return Health.failed(f"{cause} ({progress['reason']})", health.done, health.total)
    finished = progress.get("reason", "Available").endswith("Available")
    if health.ok and health.total and (not finished or _condition_if(obj, "Available", "False")):
        return Health.progressing("finishing the rollout", health.done, health.total)
    return health


def _stateful_set(obj: Body) -> Health:
    wanted, total = dig(obj, "spec", "replicas", default=1), _count(obj, "replicas")
    strategy = dig(obj, "spec", "updateStrategy", default={})
    held_back = dig(strategy, "rollingUpdate", "partition", default=0)
    updated = min(total, _count(obj, "updatedReplicas") + held_back)
    health = _rollout(
        obj,
        wanted,
        total=total,
        updated=total if strategy.get("type") == "OnDelete" else updated,
        ready=_count(obj, "availableReplicas"),
    )
    if health.ok and updated < wanted:
        return _on_delete()
    current, update = (dig(obj, "status", f"{which}Revision") for which in ("current", "update"))
    if health.ok and current != update and not held_back and strategy.get("type") != "OnDelete":
        return Health.progressing("finishing the rollout", health.done, health.total)
    return health


def _daemon_set(obj: Body) -> Health:
    wanted, total = _count(obj, "desiredNumberScheduled"), _count(obj, "currentNumberScheduled")
    updated = _count(obj, "updatedNumberScheduled")
    on_delete = dig(obj, "spec", "updateStrategy", "type") == "OnDelete"
    ready = _count(obj, "numberAvailable")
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
        total=_count(obj, "replicas"),
        updated=_count(obj, "fullyLabeledReplicas"),
        ready=_count(obj, "availableReplicas"),
    )


def _pod(obj: Body) -> Health:
    phase, trouble = dig(obj, "status", "phase", default="Pending"), why_pod_is_stuck(obj)
    total = len(items(obj, "spec", "containers"))
    done = sum(bool(status.get("ready")) for status in items(obj, "status", "containerStatuses"))
    if phase == "Succeeded":
        return Health.ready("completed", total, total)
    if phase == "Failed":
        return Health.failed(trouble or _reason(obj["status"]) or "failed", done, total)
    if _is_stale(obj, must_report=False):
        return Health.progressing("waiting for the node", 0, total)
    if phase == "Running" and _condition_if(obj, "Ready"):
        return Health.ready("", done, total)
    waited = time.time() - parse_time(dig(obj, "metadata", "creationTimestamp"))
    if trouble.startswith("CrashLoopBackOff") or (
        trouble.startswith("Unschedulable") and waited > _UNSCHEDULABLE_AFTER
    ):
        return Health.failed(trouble, done, total)
    return Health.progressing(
        trouble or ("not ready" if phase == "Running" else "starting"), done, total
    )


def _job(obj: Body) -> Health:
    done, total = _count(obj, "succeeded"), dig(obj, "spec", "completions", default=1)
    if failed := _condition_if(obj, "Failed"):
        return Health.failed(_reason(failed), done, total)
    if _condition_if(obj, "Complete"):
        return Health.ready("complete", done, total)
    if dig(obj, "spec", "suspend") and _condition_if(obj, "Suspended"):
        return Health.ready("suspended", done, total)
    return Health.progressing("running", done, total)


def _pvc(obj: Body) -> Health:
    phase = dig(obj, "status", "phase")
    if phase == "Lost":
        return Health.failed("its volume is lost")
    return _READY if phase == "Bound" else Health.progressing("waiting for a volume")


def _crd(obj: Body) -> Health:
    if refused := _condition_if(obj, "NamesAccepted", "False"):
        return Health.failed(_reason(refused))
    if (failed := _condition_if(obj, "Established", "False")) and failed.get(
        "reason"
    ) != "Installing":
        return Health.failed(_reason(failed))
    return _READY if _condition_if(obj, "Established") else Health.progressing("not served yet")


def _api_service(obj: Body) -> Health:
    if _condition_if(obj, "Available"):
        return _READY
    return Health.progressing(_reason(condition(obj, "Available")) or "not available yet")


def _by_conditions(obj: Body) -> Health:
    """Judge a kind with no rule by its Ready or Available, Stalled and Reconciling conditions."""
    if not obj.get("status"):
        return _READY
    ready = condition(obj, "Ready") or condition(obj, "Available")
    if _is_stale(obj, must_report=False) or _is_stale({**obj, "status": ready}, must_report=False):
        return Health.progressing("waiting for the controller")
    if stalled := _condition_if(obj, "Stalled"):
        return Health.failed(_reason(stalled) or "stalled")
    if busy := _condition_if(obj, "Reconciling"):
        return Health.progressing(_reason(busy) or "reconciling")
    if ready and ready.get("status") != "True":
        return Health.progressing(_reason(ready) or "not ready")
    return _READY


READINESS: dict[GroupKind, Callable[[Body], Health]] = {
    gvk.DEPLOYMENT: _deployment,
    gvk.DEPLOYMENT_CONFIG: _deployment,
    gvk.STATEFUL_SET: _stateful_set,
    gvk.DAEMON_SET: _daemon_set,
    gvk.REPLICA_SET: _replica_set,
    gvk.REPLICATION_CONTROLLER: _replica_set,
    gvk.POD: _pod,
    gvk.JOB: _job,
    gvk.PDB: lambda _: _READY,
    gvk.HPA: lambda _: _READY,
    gvk.API_SERVICE: _api_service,
    gvk.PVC: _pvc,
    gvk.CRD: _crd,
}
