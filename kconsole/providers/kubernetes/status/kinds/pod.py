"""Judges a pod: its health, which a wait goes by, and its symptom, which says what is wrong.

A symptom's `explained_by` lists the sorts of reference whose failure would cause it. Until its
`unsteady_until`, a pod that has restarted may crash again, and does not count as ready. Without
`can_be_root_cause`, a symptom is a normal state that is reported only if a cause for it is found.
"""

import math
import re
import time
from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.health import Health, Readiness
from kconsole.model.problem import Severity
from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.graph.relations import controller_of
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import condition, created, items, time_in
from kconsole.providers.kubernetes.scheduling.demand import Demand
from kconsole.providers.kubernetes.status.causes import probes
from kconsole.providers.kubernetes.status.container import Container, containers_with_status
from kconsole.providers.kubernetes.status.fields import condition_if, reason_of, status_is_stale
from kconsole.providers.kubernetes.status.kinds.containers import (
    how_it_ended,
    symptom_if_down,
    symptom_if_restarted,
)
from kconsole.providers.kubernetes.status.symptom import RESTART_TROUBLES, Symptom, Trouble
from kconsole.providers.kubernetes.status.verdicts import (
    READY_FOR_NOW,
    Status,
    failed,
    failed_for_now,
    probably_progressing,
    progressing,
    symptom_message,
)

_WHAT_A_START_NEEDS = (Verb.READS, Verb.MOUNTS, Verb.RUNS_AS, Verb.RUNS_ON)
_START_WARNINGS = ("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "NetworkNotReady")
_PREEMPTION_SUFFIX = re.compile(r" (no new claims to deallocate|preemption:).*", re.DOTALL)
_PLAIN_FAILURES = (Trouble.UNSCHEDULABLE, Trouble.PULL, Trouble.START, *RESTART_TROUBLES)
_MINUTE, _HOUR = 60, 3600
_READY_BY_CONTAINER_COUNT = {
    total: READY_FOR_NOW.with_counts(total, total) for total in range(1, 9)
}
"""Shared by the rows of a long list."""


def pod(obj: Body) -> Status:
    """Judge a pod by its worst container, else by its phase and conditions."""
    status, total = obj.get("status") or {}, len(dig(obj, "spec", "containers", default=()))
    if status.get("phase") == "Succeeded":
        return Status(Health.ready("completed", total, total))
    # A shortcut for the usual pod. It is ready only "for now", since it may yet crash.
    if _is_untroubled(obj, status):
        return _READY_BY_CONTAINER_COUNT.get(total) or READY_FOR_NOW.with_counts(total, total)
    containers = containers_with_status(obj)
    done = sum(bool(each.status.get("ready")) for each in containers if not each.is_init)
    if status.get("phase") == "Failed":
        return failed(_symptom_of_failed_pod(obj, containers)).with_counts(done, total)
    verdict = _judge_pending_or_running(obj, containers)
    # The status is of an older generation. A kubelet need not report one, and is then believed.
    if status_is_stale(obj, must_report=False):
        return (
            progressing("waiting for the node").with_symptom(verdict.symptom).with_counts(0, total)
        )
    return verdict.with_counts(done, total)


def failure_of(obj: Body, now: float | None = None) -> Symptom | None:
    """Return the error that keeps a pod from running steadily; None for a normal start.

    That is a recent restart, a failed pod, or a failure to schedule, pull, start or stay up.
    """
    now = now or time.time()
    status = pod(obj)
    symptom = status.symptom and status.symptom.at(now)
    # Until `unsteady_until`, a pod's last crash or failure is too recent to count as over.
    if symptom is None or now < symptom.unsteady_until:
        return symptom
    # A symptom that cannot be a root cause is still normal, such as a start that is not overdue.
    cannot_start_or_stay_up = symptom.can_be_root_cause and symptom.trouble in _PLAIN_FAILURES
    has_failed = cannot_start_or_stay_up or status.health.readiness is Readiness.FAILED
    return symptom if has_failed and symptom.severity is Severity.ERROR else None


def _is_untroubled(obj: Body, status: Body) -> bool:
    """Spot a ready pod with no restart and no resize under way, as most of a long list are."""
    conditions = {each.get("type"): each.get("status") for each in status.get("conditions") or ()}
    if status.get("phase") != "Running" or conditions.get("Ready") != "True":
        return False
    if (
        "resize" in status
        or "PodResizePending" in conditions
        or "PodResizeInProgress" in conditions
    ):
        return False
    for field in ("containerStatuses", "initContainerStatuses"):
        if any(each.get("restartCount") for each in status.get(field) or ()):
            return False
    # Its status must be of the current generation, if the kubelet reports one at all.
    return not status_is_stale(obj, must_report=False)


def _judge_pending_or_running(obj: Body, containers: list[Container]) -> Status:
    """Judge a pod that is pending or running."""
    ready = condition(obj, "Ready")
    since = time_in(ready, "lastTransitionTime") or created(obj)
    is_finishing = _is_finishing(obj, containers)
    # When a Job's work is done, the kubelet kills its sidecars.
    for container in (each for each in containers if not (is_finishing and each.is_sidecar)):
        if down := symptom_if_down(container, since):
            # Only a crash loop ends a wait at once. With any other fault the wait goes on.
            is_in_crash_loop = container.waiting.get("reason") == "CrashLoopBackOff"
            return (
                failed(down)
                if is_in_crash_loop
                else progressing(symptom_message(down)).with_symptom(down)
            )
    # Of the containers that run again after a restart, take the one with the worst symptom.
    restarted = max(filter(None, map(symptom_if_restarted, containers)), key=_gravity, default=None)
    if dig(obj, "status", "phase", default="Pending") == "Pending":
        pending = _judge_pending(obj, containers)
        return pending.with_symptom(_symptom_preferring_restart(pending.symptom, restarted, since))
    if ready.get("status") == "True":
        return _unfinished_resize(obj) or READY_FOR_NOW.with_symptom(restarted)
    lacks_only_condition = not ready and all(each.status.get("ready") for each in containers)
    if is_finishing or lacks_only_condition:  # Neither is a fault.
        return progressing("not ready").with_symptom(restarted)
    unready = _symptom_of_unready_pod(obj, containers, since)
    symptom = _symptom_preferring_restart(unready, restarted, since)
    return progressing("not ready").with_symptom(symptom)


def _gravity(symptom: Symptom) -> tuple[bool, bool, float]:
    """Rank a restart's symptom: errors first, then root causes, then the latest that may recur."""
    return symptom.severity is Severity.ERROR, symptom.can_be_root_cause, symptom.unsteady_until


def _is_finishing(obj: Body, containers: list[Container]) -> bool:
    """Tell whether a pod that runs to an end is unready just because a container has ended."""
    has_ended = any(each.has_ended for each in containers if not each.is_init)
    return has_ended and dig(obj, "spec", "restartPolicy", default="Always") != "Always"


def _symptom_preferring_restart(
    otherwise: Symptom | None, restarted: Symptom | None, unready_since: float
) -> Symptom | None:
    """Choose an unready pod's symptom: a recent restart while it may recur, then `otherwise`."""
    # `unsteady_until` is the time until which it may crash again; 0 if its last run was long.
    if restarted is None or not restarted.unsteady_until:
        return otherwise
    # The pod is not ready, so even a single restart is an error for as long as it may recur.
    return replace(
        restarted,
        severity=Severity.ERROR,
        can_be_root_cause=True,
        since=min(unready_since, restarted.since or unready_since),
        shows_until=restarted.unsteady_until,
        replaced_by=otherwise,
    )


def _symptom_of_failed_pod(obj: Body, containers: list[Container]) -> Symptom:
    """Describe a pod in the phase Failed. A Job's pod is no root cause: its Job tries again."""
    reason, owner = dig(obj, "status", "reason"), controller_of(obj)
    times = (time_in(each, "lastTransitionTime") for each in items(obj, "status", "conditions"))
    since, message = max(times, default=0), dig(obj, "status", "message", default="").strip()
    ended = (
        each for each in containers if each.last_termination.get("exitCode") and not each.is_sidecar
    )
    if reason == "Evicted":
        symptom = Symptom(reason, "was evicted", trouble=Trouble.EVICTED, detail=message)
    elif not reason and (container := next(ended, None)):
        symptom = replace(how_it_ended(container), trouble=Trouble.ENDED)
    else:
        symptom = Symptom(reason or "Failed", "has failed", trouble=Trouble.ENDED, detail=message)
    # `trouble` groups pods that fail alike. `explained_by` lets a broken node take the blame.
    symptom = replace(symptom, since=since, explained_by=(Verb.RUNS_ON,))
    if owner is None:
        return symptom
    if owner.kind == gvk.JOB:
        return replace(symptom, can_be_root_cause=False, explained_by=())
    # Its controller has replaced it, but may leave it for days: warn for an hour only. For the
    # first minute (`unsteady_until`), it still counts as a fresh failure.
    until = since + _HOUR if since else math.inf
    return replace(symptom.as_warning(), shows_until=until, unsteady_until=since + _MINUTE)


def _judge_pending(obj: Body, containers: list[Container]) -> Status:
    """Judge a pending pod: gated, unschedulable, unseen by its scheduler, or starting.

    A slow pull or a long init container is normal. So a starting pod's symptom counts only if a
    cause is found, or once it is overdue. `trouble` groups pods that fail alike, and a cause is
    sought along the references in `explained_by`, and in the Events with `event_reasons`.
    """
    scheduled = condition(obj, "PodScheduled")
    since = time_in(scheduled, "lastTransitionTime") or created(obj)
    if dig(obj, "spec", "schedulingGates") or scheduled.get("reason") == "SchedulingGated":
        return probably_progressing(reason_of(scheduled) or "it has scheduling gates")
    if scheduled.get("status") == "False":
        unplaced = Symptom(
            scheduled.get("reason") or "Unschedulable",
            "fits on no node",
            trouble=Trouble.UNSCHEDULABLE,
            detail=_PREEMPTION_SUFFIX.sub("", str(scheduled.get("message", ""))),
            since=since,
            explained_by=(Verb.MOUNTS,),
            demand=Demand.of(obj),  # What it asks of a node, to work out why none fits.
        ).shown_after_grace()
        if time.time() > unplaced.shows_from:  # The grace period is over.
            return failed(unplaced)
        return progressing(symptom_message(unplaced)).with_symptom(unplaced)
    was_seen_by_scheduler = scheduled or containers or dig(obj, "spec", "nodeName")
    if not was_seen_by_scheduler:
        scheduler = dig(obj, "spec", "schedulerName", default="default-scheduler")
        unseen = Symptom(
            "Pending",
            "is not scheduled",
            trouble=Trouble.UNSCHEDULED,
            cause="its scheduler has not looked at it, and may not be running",
            facts=scheduler,  # It is shown in brackets, and names the scheduler to blame.
            since=since,
            explained_by=(Verb.READS,),
        )
        return progressing("starting").with_symptom(unseen.shown_after_grace())
    running = [each for each in containers if each.is_running]  # While Pending: init containers.
    waiting = Symptom(
        "ContainerCreating" if containers else "Pending",
        f"still waits for its init container {running[-1].name}" if running else "has not started",
        trouble=Trouble.START,
        since=since,
        explained_by=(*_WHAT_A_START_NEEDS, Verb.CALLS) if running else _WHAT_A_START_NEEDS,
        event_reasons=() if running else _START_WARNINGS,
        container=running[-1] if running else None,
    )
    return progressing("starting").with_symptom(
        waiting.shown_after_grace().root_cause_once_overdue()
    )


def _symptom_of_unready_pod(obj: Body, containers: list[Container], since: float) -> Symptom:
    """Describe a running pod that is not ready, allowing each probe the time that it asks for."""
    unready = [each for each in containers if each.is_running and not each.status.get("ready")]
    if not unready:  # No probe is at fault, so it is a readiness gate, say, or a lost node.
        ready = condition(obj, "Ready") | {"reason": "NotReady"}
        symptom = Symptom.from_condition(ready, "is not ready", explained_by=(Verb.RUNS_ON,))
        return replace(symptom, since=since).shown_after_grace()
    # Before its first probe is due, a container that has just started has failed nothing.
    container = min(unready, key=lambda each: _first_probe_due(each, since))
    probe = container.awaited_probe
    unhealthy = Symptom(
        "Unhealthy",
        f"fails its {probe} probe",
        trouble=Trouble.UNREADY,
        facts=container.described(),  # Its name and restarts, which are shown in brackets.
        since=since,
        explained_by=(Verb.RUNS_ON, Verb.CALLS),  # Its node or a called Service may be to blame.
        container=container,
    ).shown_after_grace(max(0, _first_probe_due(container, since) - since))
    # The pod's status does not say how the probe failed: only an Event has that message.
    return probes.explained(unhealthy, container, probe, message="")


def _first_probe_due(container: Container, unready_since: float) -> float:
    """Return the Unix time until which a container's probes let it be unready."""
    allowed: int = dig(container.spec, "readinessProbe", "initialDelaySeconds", default=0)
    if container.status.get("started") is False and (probe := container.spec.get("startupProbe")):
        allowed = max(allowed, probes.allowed_seconds(probe))
    return (container.started_at or unready_since) + allowed


def _unfinished_resize(obj: Body) -> Status | None:
    """Judge a running pod whose resources are being changed in place; None if they are not."""
    resize = condition_if(obj, "PodResizePending") or condition_if(obj, "PodResizeInProgress") or {}
    # Before 1.33 the stage is a field of the status.
    stage = resize.get("reason") or dig(obj, "status", "resize")
    if stage in ("Infeasible", "Error"):
        refused = Symptom.from_condition(resize | {"reason": stage}, "cannot be resized")
        return failed_for_now(refused.as_warning())
    if resize or stage:
        return progressing(f"resizing: {reason_of(resize) or stage or 'in progress'}")
    return None
