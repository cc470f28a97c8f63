"""Reads a pod's symptom from its status."""

import math
import re
from dataclasses import replace

from kconsole.model.body import Body, ItemKey, dig
from kconsole.model.problem import Severity
from kconsole.model.text import pluralize
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import STARTING_REASONS, condition, items
from kconsole.providers.kubernetes.objects.relations import Verb, controller_of
from kconsole.providers.kubernetes.problems.placement import Demand
from kconsole.providers.kubernetes.problems.symptom import Symptom, created, time_in

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_WHAT_A_START_NEEDS = (Verb.READS, Verb.MOUNTS, Verb.RUNS_AS, Verb.RUNS_ON)
_START_WARNINGS = ("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "NetworkNotReady")
_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_MANY_RESTARTS = 3
_SCHEDULERS_LAST_RESORTS = re.compile(r" (no new claims to deallocate|preemption:).*", re.DOTALL)


def pod_symptom(pod: Body) -> Symptom | None:
    """Return the worst thing that a pod's status shows; None for one that is well or done."""
    phase = dig(pod, "status", "phase", default="Pending")
    if phase == "Succeeded":
        return None
    statuses = [
        *items(pod, "status", "initContainerStatuses"),
        *items(pod, "status", "containerStatuses"),
    ]
    if phase == "Failed":
        return _failed(pod, statuses)
    since = time_in(condition(pod, "Ready"), "lastTransitionTime") or created(pod)
    for status in statuses:
        if down := _container_that_is_down(pod, status, since):
            return down
    past_crash = next(filter(None, (_past_crash(pod, status) for status in statuses)), None)
    if _is_ready_or_finishing(pod):
        return past_crash
    if phase == "Pending":
        return _pending(pod, statuses)
    not_ready = _not_ready(pod, statuses, since)
    if past_crash and past_crash.since >= since:
        # It has not been ready since it crashed, and is most likely between two crashes.
        until = past_crash.since + 2 * _MINUTE
        return replace(
            past_crash, severity=Severity.ERROR, since=since, shows_until=until, then=not_ready
        )
    return not_ready


def _is_ready_or_finishing(pod: Body) -> bool:
    """Tell whether a pod is as it should be. A Job's is unready once any container has ended."""
    ready = condition(pod, "Ready")
    if ready.get("status") == "True":
        return True
    statuses = items(pod, "status", "containerStatuses")
    if not ready:
        return dig(pod, "status", "phase") == "Running" and all(s.get("ready") for s in statuses)
    has_ended = (dig(status, "state", "terminated") for status in statuses)
    return dig(pod, "spec", "restartPolicy") != "Always" and any(has_ended)


def _container_that_is_down(pod: Body, status: Body, since: float) -> Symptom | None:
    """Read a container that cannot start, or that has crashed and not started again."""
    waiting = dig(status, "state", "waiting", default={})
    reason, detail = waiting.get("reason", ""), waiting.get("message", "")
    if reason in _PULL_FAILURES:
        return Symptom(
            reason,
            f"cannot pull the image {_container_spec(pod, status).get('image')}",
            detail=detail,
            since=since,
            explained_by=(Verb.PULLS_WITH,),
            event_reasons=("Failed",),
            family="pull",
        )
    if reason == "CrashLoopBackOff":
        ended = dig(status, "lastState", "terminated", default={})
        return replace(_crash(pod, status, ended, reason), since=since)
    if reason and reason not in STARTING_REASONS:
        text = f"cannot start the container {status.get('name')}"
        return Symptom(reason, text, detail=detail, since=since, explained_by=(Verb.READS,))
    ended = dig(status, "state", "terminated", default={})
    if not ended:
        return None
    is_main = status in items(pod, "status", "containerStatuses")
    must_keep_running = is_main and dig(pod, "spec", "restartPolicy") == "Always"
    if ended.get("exitCode") or (must_keep_running and status.get("restartCount")):
        return replace(_crash(pod, status, ended), since=since)
    return None


def _past_crash(pod: Body, status: Body) -> Symptom | None:
    """Read a container that runs again, after a kill for memory or after many crashes."""
    ended = dig(status, "lastState", "terminated")
    if not ended or dig(status, "state", "terminated"):
        return None
    is_repeated = status.get("restartCount", 0) >= _MANY_RESTARTS
    if ended.get("reason") == "OOMKilled":
        recent = _DAY if is_repeated else _HOUR
    elif is_repeated and ended.get("exitCode"):
        recent = 10 * _MINUTE
    else:
        return None
    finished = time_in(ended, "finishedAt")
    until = finished + recent if finished else math.inf
    crash = _crash(pod, status, ended)
    return replace(crash, severity=Severity.WARNING, since=finished, shows_until=until)


def _crash(pod: Body, status: Body, ended: Body, reason: str = "") -> Symptom:
    """Describe how a container last ended."""
    facts = [f"container {status.get('name')}"]
    family, code = "crash", ended.get("exitCode")
    if ended.get("reason") == "OOMKilled":
        reason, family, text = "OOMKilled", "memory", "was killed for using too much memory"
        limit = dig(_container_spec(pod, status), "resources", "limits", "memory")
        facts.append(f"limit {limit}" if limit else "no limit")
    elif code == 0:
        text = "keeps exiting with code 0"
    else:
        text = f"crashes with exit code {code}" if code else "crashes"
    facts.append(pluralize(status.get("restartCount", 0), "restart"))
    return Symptom(
        reason or ended.get("reason") or "Error",
        f"{text} ({', '.join(facts)})",
        detail=str(ended.get("message", "")).strip(),
        # The kubelet's signal ends a container that fails its liveness probe.
        event_reasons=("Unhealthy",) if family == "crash" and code != 1 else (),
        family=family,
    )


def _failed(pod: Body, statuses: list[Body]) -> Symptom | None:
    """Read a pod that has ended badly. A Job answers for its own, and tries again."""
    owner = controller_of(pod)
    ends = (dig(status, "state", "terminated", default={}) for status in statuses)
    ended: Body = next((end for end in ends if end.get("exitCode")), {})
    reason = dig(pod, "status", "reason") or ended.get("reason") or "Failed"
    code = f", exit code {ended['exitCode']}" if ended else ""
    times = (time_in(each, "lastTransitionTime") for each in items(pod, "status", "conditions"))
    failed = Symptom(
        reason,
        f"has failed ({reason}{code})",
        detail=dig(pod, "status", "message") or ended.get("message", ""),
        since=max(times, default=0),
        explained_by=(Verb.RUNS_ON,),
    )
    if owner is None:
        return failed
    if owner.kind == gvk.JOB:
        return replace(failed, can_be_root=False, explained_by=())
    # Its controller has made another by now, and leaves this one lying for days.
    until = failed.since + _HOUR if failed.since else math.inf
    return replace(failed, severity=Severity.WARNING, shows_until=until)


def _pending(pod: Body, statuses: list[Body]) -> Symptom | None:
    """Read a pending pod. A slow pull or a long init container is normal, so it needs a cause."""
    scheduled = condition(pod, "PodScheduled")
    since = time_in(scheduled, "lastTransitionTime") or created(pod)
    if dig(pod, "spec", "schedulingGates"):
        return None
    if scheduled.get("status") == "False":
        demand = Demand.of(pod)
        why = _SCHEDULERS_LAST_RESORTS.sub("", str(scheduled.get("message", "")))
        # The scheduler says that a selector does not match, and never which.
        asked = demand.wanted_labels if "node affinity/selector" in why else ""
        return Symptom(
            scheduled.get("reason") or "Unschedulable",
            f"fits on no node (it asks for {asked})" if asked else "fits on no node",
            detail=why,
            since=since,
            explained_by=(Verb.MOUNTS,),
            placement=demand,
        ).after_grace()
    scheduler = dig(pod, "spec", "schedulerName", default="default-scheduler")
    if scheduler != "default-scheduler" and not dig(pod, "spec", "nodeName"):
        text = f"is not scheduled: the scheduler {scheduler} has not looked at it"
        return Symptom("Pending", text, since=since).after_grace()
    running = [each.get("name") for each in statuses if dig(each, "state", "running") is not None]
    waiting = Symptom(
        "ContainerCreating" if statuses else "Pending",
        f"still waits for its init container {running[-1]}" if running else "has not started",
        since=since,
        explained_by=_WHAT_A_START_NEEDS,
        event_reasons=_START_WARNINGS,
    )
    return waiting.after_grace().root_once_overdue()


def _not_ready(pod: Body, statuses: list[Body], since: float) -> Symptom:
    """Read a running pod that is not ready, allowing each probe the time that it asks for."""
    unready = [s for s in statuses if not s.get("ready") and dig(s, "state", "running") is not None]
    if not unready:
        detail = condition(pod, "Ready").get("message", "")
        text, causes = "is not ready", (Verb.RUNS_ON,)
        return Symptom(
            "NotReady", text, detail=detail, since=since, explained_by=causes
        ).after_grace()
    names = ", ".join(str(status.get("name")) for status in unready)
    is_starting = any(status.get("started") is False for status in unready)
    failing = Symptom(
        "Unhealthy",
        f"fails its {'startup' if is_starting else 'readiness'} probe (container {names})",
        since=since,
        event_reasons=("Unhealthy",),
        family="probe",
    )
    # Before its first probe is due, a container that has just started has failed nothing.
    due = max(_first_probe_due(_container_spec(pod, status), status, since) for status in unready)
    return failing.after_grace(max(0, due - since))


def _first_probe_due(container: Body, status: Body, unready_since: float) -> float:
    """Return the Unix time until which a container's probes let it be unready."""
    allowed: int = dig(container, "readinessProbe", "initialDelaySeconds", default=0)
    if status.get("started") is False and (probe := container.get("startupProbe")):
        tries = probe.get("failureThreshold", 3) * probe.get("periodSeconds", 10)
        allowed = max(allowed, probe.get("initialDelaySeconds", 0) + tries)
    return (time_in(status["state"]["running"], "startedAt") or unready_since) + allowed


def _container_spec(pod: Body, status: Body) -> Body:
    """Find the container in the pod's spec that a status is about; empty if there is none."""
    name = ItemKey.named(status.get("name", ""))
    found = dig(pod, "spec", "containers", name) or dig(pod, "spec", "initContainers", name)
    return dict(found or {})
