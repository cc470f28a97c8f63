"""Reads a pod's symptom from its status."""

from collections.abc import Iterator

from kconsole.model.body import Body, ItemKey, dig
from kconsole.model.problem import Severity
from kconsole.model.text import pluralize
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import condition, items, parse_time
from kconsole.providers.kubernetes.objects.relations import Verb, controller_of
from kconsole.providers.kubernetes.problems.symptom import GRACE_SECONDS, Symptom

_STARTING = ("ContainerCreating", "PodInitializing")
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_WHAT_A_START_NEEDS = (Verb.READS, Verb.MOUNTS, Verb.RUNS_AS, Verb.RUNS_ON)
_START_WARNINGS = ("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox")
_RECENT_KILL_SECONDS = 3600
_RECENT_CRASH_SECONDS = 600
_MANY_RESTARTS = 3


def pod_symptom(pod: Body) -> Symptom | None:
    """Return the worst thing that a pod's status shows; None for one that is well or done."""
    phase = dig(pod, "status", "phase", default="Pending")
    if phase == "Succeeded":
        return None
    if phase == "Failed":
        return _failed(pod)
    ready = condition(pod, "Ready")
    is_ready = ready.get("status") == "True"
    since = parse_time(ready.get("lastTransitionTime") or pod["metadata"].get("creationTimestamp"))
    statuses = [
        *items(pod, "status", "initContainerStatuses"),
        *items(pod, "status", "containerStatuses"),
    ]
    found = [each for status in statuses for each in _container_symptoms(pod, status, since)]
    errors = [each for each in found if each.severity is Severity.ERROR]
    if errors or is_ready:
        return next(iter(errors or found), None)
    if phase == "Running":
        return _not_ready(pod, statuses, since)
    return _unschedulable(pod) or _not_started(pod, statuses)


def _container_symptoms(pod: Body, status: Body, since: float) -> Iterator[Symptom]:
    """Yield what one container's state and last termination show."""
    name, waiting = status.get("name"), dig(status, "state", "waiting", default={})
    reason, detail = waiting.get("reason", ""), waiting.get("message", "")
    if reason in _PULL_FAILURES:
        yield Symptom(
            reason,
            f"cannot pull the image {dig(_container_spec(pod, status), 'image')}",
            detail=detail,
            since=since,
            explained_by=(Verb.PULLS_WITH,),
            event_reasons=("Failed",),
            family="pull",
        )
    elif reason not in ("", "CrashLoopBackOff", *_STARTING):
        text = f"cannot start the container {name}"
        yield Symptom(reason, text, detail=detail, since=since, explained_by=(Verb.READS,))
    elif crash := _crash(status, since):
        yield crash


def _crash(status: Body, since: float) -> Symptom | None:
    """Read a container that has failed: an error while it is down, a warning once it is back."""
    in_backoff = dig(status, "state", "waiting", "reason") == "CrashLoopBackOff"
    now_ended = dig(status, "state", "terminated")
    ended = now_ended or dig(status, "lastState", "terminated", default={})
    for_memory = ended.get("reason") == "OOMKilled"
    if not (in_backoff or for_memory or ended.get("exitCode")):
        return None
    restarts = status.get("restartCount", 0)
    is_down = in_backoff or bool(now_ended)
    if not (is_down or for_memory or restarts >= _MANY_RESTARTS):
        return None
    if for_memory:
        reason, text = "OOMKilled", "is killed for using too much memory"
    else:
        reason = "CrashLoopBackOff" if in_backoff else ended.get("reason") or "Error"
        text = f"crashes with exit code {ended['exitCode']}" if "exitCode" in ended else "crashes"
    finished = parse_time(ended.get("finishedAt"))
    window = _RECENT_KILL_SECONDS if for_memory else _RECENT_CRASH_SECONDS
    return Symptom(
        reason,
        f"{text} (container {status.get('name')}, {pluralize(restarts, 'restart')})",
        detail=str(ended.get("message", "")).strip(),
        severity=Severity.ERROR if is_down else Severity.WARNING,
        since=since if is_down else finished,
        shows_until=float("inf") if is_down or not finished else finished + window,
        event_reasons=("Unhealthy",),  # A liveness probe may be what kills it.
        family="memory" if for_memory else "crash",
    )


def _failed(pod: Body) -> Symptom | None:
    """Read a pod that has ended badly. A Job answers for its own, and tries again."""
    owner = controller_of(pod)
    if owner and owner.kind == gvk.JOB:
        return None
    ends = [dig(s, "state", "terminated") for s in items(pod, "status", "containerStatuses")]
    ended: Body = next((end for end in ends if end and end.get("exitCode")), {})
    reason = dig(pod, "status", "reason") or ended.get("reason") or "Failed"
    times = (each.get("lastTransitionTime") for each in items(pod, "status", "conditions"))
    since = max(map(parse_time, times), default=0)
    return Symptom(
        reason,
        f"has failed ({reason})",
        detail=dig(pod, "status", "message", default=""),
        # A controller has made another by now, and leaves this one lying for days.
        severity=Severity.WARNING if owner else Severity.ERROR,
        since=since,
        shows_until=since + _RECENT_KILL_SECONDS if owner and since else float("inf"),
        explained_by=(Verb.RUNS_ON,),
    )


def _unschedulable(pod: Body) -> Symptom | None:
    scheduled = condition(pod, "PodScheduled")
    if scheduled.get("status") != "False" or scheduled.get("reason") == "SchedulingGated":
        return None
    since = parse_time(scheduled.get("lastTransitionTime"))
    return Symptom(
        scheduled.get("reason") or "Unschedulable",
        "fits on no node",
        detail=str(scheduled.get("message", "")).partition(" preemption:")[0],
        since=since,
        shows_from=since + GRACE_SECONDS,
        explained_by=(Verb.MOUNTS,),
    )


def _not_started(pod: Body, statuses: list[Body]) -> Symptom:
    """Read a pending pod. A slow pull or a long init container is normal, so it needs a cause."""
    scheduled = condition(pod, "PodScheduled").get("lastTransitionTime")
    since = parse_time(scheduled or pod["metadata"].get("creationTimestamp"))
    return Symptom(
        "ContainerCreating" if statuses else "Pending",
        "cannot start",
        since=since,
        shows_from=since + GRACE_SECONDS,
        explained_by=_WHAT_A_START_NEEDS,
        can_be_root=False,
        event_reasons=_START_WARNINGS,
    )


def _not_ready(pod: Body, statuses: list[Body], since: float) -> Symptom:
    """Read a running pod that is not ready, allowing each probe the time that it asks for."""
    unready = [s for s in statuses if not s.get("ready") and dig(s, "state", "running") is not None]
    allowed = 0
    for status in unready:
        spec = _container_spec(pod, status)
        allowed = max(allowed, dig(spec, "readinessProbe", "initialDelaySeconds", default=0))
        if status.get("started") is False and (probe := spec.get("startupProbe")):
            tries = probe.get("failureThreshold", 3) * probe.get("periodSeconds", 10)
            allowed = max(allowed, probe.get("initialDelaySeconds", 0) + tries)
    names = ", ".join(str(status.get("name")) for status in unready)
    return Symptom(
        "Unhealthy" if unready else "NotReady",
        f"fails its readiness probe (container {names})" if unready else "is not ready",
        detail="" if unready else condition(pod, "Ready").get("message", ""),
        since=since,
        shows_from=since + GRACE_SECONDS + allowed,
        explained_by=(Verb.RUNS_ON,),
        event_reasons=("Unhealthy",),
        family="probe",
    )


def _container_spec(pod: Body, status: Body) -> Body:
    """Find the container in the pod's spec that a status is about; empty if there is none."""
    name = ItemKey.named(status.get("name", ""))
    found = dig(pod, "spec", "containers", name) or dig(pod, "spec", "initContainers", name)
    return dict(found or {})
