"""Makes up the status and events that a kubelet would report, going by a pod's image tags."""

import hashlib
from datetime import UTC, datetime
from enum import Enum, auto
from typing import NamedTuple

from kconsole.model.body import Body, dig
from kconsole.providers.kubernetes.objects.fields import container_status, items, uid_of


class Stage(Enum):
    """How far a simulated pod or container has got."""

    STARTING = auto()
    STARTED = auto()
    ENDED = auto()


class Failure(Enum):
    """The ways in which a simulated container fails. The values are the image tags."""

    IMAGE_PULL = "bad"
    PULL_DENIED = "private"
    SLOW_PULL = "slow"
    CRASH = "crash"
    OUT_OF_MEMORY = "oom"
    MEMORY_LEAK = "leak"
    """Killed for memory, and running again."""
    READINESS_PROBE = "unready"
    LIVENESS_PROBE = "hung"


class PodEvent(NamedTuple):
    """What an Event about a pod says."""

    type: str
    reason: str
    message: str
    times: int = 1


_LAST_EXITS = {
    Failure.CRASH: (1, "Error"),
    Failure.LIVENESS_PROBE: (137, "Error"),
    Failure.OUT_OF_MEMORY: (137, "OOMKilled"),
    Failure.MEMORY_LEAK: (137, "OOMKilled"),
}
RESTARTING = frozenset(_LAST_EXITS)
CRASH_LOOPS = RESTARTING - {Failure.MEMORY_LEAK}
_PULL_ERRORS = {Failure.IMAGE_PULL: "manifest unknown", Failure.PULL_DENIED: "401 Unauthorized"}
NEVER_PULLED = {*_PULL_ERRORS, Failure.SLOW_PULL}
_RESTARTS = 3


def simulated_failure(image: str) -> Failure | None:
    """Return the failure that an image's tag asks for; None if its container runs well."""
    return next((failure for failure in Failure if failure.value == image_tag(image)), None)


def image_tag(image: str) -> str:
    return image.rpartition("/")[2].partition(":")[2]


def timestamp() -> str:
    """Return the present time as Kubernetes writes it."""
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


def pod_status(pod: Body, stage: Stage, config_error: str = "") -> Body:
    """Build a pod's status at one stage of its life. A `config_error` stops its containers."""
    spec = pod["spec"]
    init_stage = Stage.STARTING if stage is Stage.STARTING else Stage.ENDED
    inits = [_container_status(each, init_stage, pod) for each in spec.get("initContainers", ())]
    mains = [_container_status(each, stage, pod) for each in spec["containers"]]
    initialized = all(each["ready"] or _exit_code(each) == 0 for each in inits)
    if not initialized:
        mains = [_waiting(each, "PodInitializing") for each in spec["containers"]]
    if config_error:
        reason = "CreateContainerConfigError"
        mains = [_waiting(each, reason, config_error) for each in spec["containers"]]
    ready = all(each["ready"] for each in mains)
    conditions = {"Initialized": initialized, "ContainersReady": ready, "Ready": ready}
    return {
        "phase": _phase(inits, mains),
        "observedGeneration": pod["metadata"].get("generation", 0),
        "startTime": dig(pod, "status", "startTime", default=timestamp()),
        "containerStatuses": mains,
        "initContainerStatuses": inits,
        "conditions": [
            {"type": name, "status": str(is_true), "lastTransitionTime": timestamp()}
            for name, is_true in conditions.items()
        ],
    }


def debug_status(pod: Body) -> Body:
    """Build the status that starts a pod's new ephemeral containers; empty if it has none."""
    known = items(pod, "status", "ephemeralContainerStatuses")
    added = items(pod, "spec", "ephemeralContainers")[len(known) :]
    if not added:
        return {}
    started = (_container_status(each, Stage.STARTED, pod) | {"ready": False} for each in added)
    generation = pod["metadata"].get("generation", 0)
    return {"ephemeralContainerStatuses": [*known, *started], "observedGeneration": generation}


def start_events(pod: Body) -> list[PodEvent]:
    """Return the events of a pod's start: those of its first failing container, if it has one."""
    for container in (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]):
        image = container["image"]
        back_off = PodEvent("Warning", "BackOff", _back_off(container), _RESTARTS)
        match simulated_failure(image):
            case Failure.IMAGE_PULL | Failure.PULL_DENIED as failure:
                why = f'Failed to pull image "{image}": {_PULL_ERRORS[failure]}'
                return [PodEvent("Warning", "Failed", why, _RESTARTS), back_off]
            case Failure.SLOW_PULL:
                return [PodEvent("Normal", "Pulling", f'Pulling image "{image}"')]
            case Failure.READINESS_PROBE:
                why = "Readiness probe failed: HTTP probe failed with statuscode: 503"
                return [PodEvent("Warning", "Unhealthy", why, 9)]
            case Failure.LIVENESS_PROBE:
                why = "Liveness probe failed: context deadline exceeded"
                return [PodEvent("Warning", "Unhealthy", why, 9), back_off]
            case Failure.CRASH | Failure.OUT_OF_MEMORY:
                return [back_off]
    return [PodEvent("Normal", "Started", "Started the containers (simulated)")]


def _phase(inits: list[Body], mains: list[Body]) -> str:
    """Choose a pod's `status.phase`. One whose crashed container restarts stays Running."""
    if any(map(_exit_code, (*inits, *mains))):
        return "Failed"
    if all(_exit_code(each) == 0 for each in mains):
        return "Succeeded"
    never_ran = any("waiting" in each["state"] and not each["restartCount"] for each in mains)
    return "Pending" if never_ran else "Running"


def _exit_code(status: Body) -> int | None:
    code: int | None = dig(status, "state", "terminated", "exitCode")
    return code


def _container_status(container: Body, stage: Stage, pod: Body) -> Body:
    """Build one container's entry in a pod's status. One that has run has an id."""
    status = _status_without_id(container, stage, pod["spec"])
    ends = filter(None, (dig(status, state, "terminated") for state in ("state", "lastState")))
    if "waiting" not in status["state"] or "lastState" in status:
        run = f"{uid_of(pod)}/{container['name']}/{container['image']}"
        for holder in (status, *ends):
            holder["containerID"] = f"simulated://{hashlib.sha256(run.encode()).hexdigest()}"
    # A container goes on running through a change to another part of its pod.
    earlier = container_status(pod, container["name"])
    is_same_run = earlier.get("containerID", "") == status.get("containerID")
    if began := is_same_run and dig(earlier, "state", "running", "startedAt"):
        for state in (each for each in status["state"].values() if "startedAt" in each):
            state["startedAt"] = began
    return status


def _status_without_id(container: Body, stage: Stage, pod_spec: Body) -> Body:
    failure = simulated_failure(container["image"])
    if stage is Stage.STARTING or failure is Failure.SLOW_PULL:
        return _waiting(container, "ContainerCreating")
    if failure in _PULL_ERRORS:
        return _waiting(container, "ImagePullBackOff", _back_off(container))
    status = _in_state(container, {"running": {"startedAt": timestamp()}})
    if failure in _LAST_EXITS:
        last_exit = _terminated(*_LAST_EXITS[failure])
        if pod_spec["restartPolicy"] == "Never" and stage is Stage.ENDED:
            return _in_state(container, last_exit)
        restarted = {"lastState": last_exit, "restartCount": _RESTARTS}
        if failure in CRASH_LOOPS:
            return _waiting(container, "CrashLoopBackOff", _back_off(container)) | restarted
        status |= restarted
    is_sidecar = container.get("restartPolicy") == "Always"
    if stage is Stage.ENDED and not is_sidecar and not failure:
        return _in_state(container, _terminated(0, "Completed"))
    return status | {"ready": failure is not Failure.READINESS_PROBE, "started": True}


def _back_off(container: Body) -> str:
    if simulated_failure(container["image"]) in NEVER_PULLED:
        return f'Back-off pulling image "{container["image"]}"'
    return f"back-off restarting failed container {container['name']}"


def _terminated(exit_code: int, reason: str) -> Body:
    times = {"startedAt": timestamp(), "finishedAt": timestamp()}
    return {"terminated": {"exitCode": exit_code, "reason": reason, **times}}


def _waiting(container: Body, reason: str, message: str = "") -> Body:
    return _in_state(container, {"waiting": {"reason": reason, "message": message}})


def _in_state(container: Body, state: Body) -> Body:
    names = {"name": container["name"], "image": container["image"], "imageID": ""}
    return names | {"ready": False, "restartCount": 0, "state": state}
