"""Makes up the status that a kubelet would report for a pod, going by its images' tags."""

from datetime import UTC, datetime
from enum import Enum, auto

from kconsole.model.body import Body, dig


class Stage(Enum):
    """How far a simulated pod or container has got."""

    STARTING = auto()
    STARTED = auto()
    ENDED = auto()


class Failure(Enum):
    """The ways in which a simulated container fails."""

    IMAGE_PULL = auto()
    CRASH = auto()


_FAILURE_BY_TAG = {"bad": Failure.IMAGE_PULL, "crash": Failure.CRASH}


def simulated_failure(image: str) -> Failure | None:
    """Return the failure that an image's tag asks for; None if its container runs well."""
    tag = image.rpartition("/")[2].partition(":")[2]
    return _FAILURE_BY_TAG.get(tag)


def timestamp() -> str:
    """Return the present time as Kubernetes writes it."""
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


def pod_status(pod: Body, stage: Stage) -> Body:
    """Build a pod's status at one stage of its life."""
    spec = pod["spec"]
    containers, init_containers = spec["containers"], spec.get("initContainers", ())
    init_stage = Stage.STARTING if stage is Stage.STARTING else Stage.ENDED
    failures = {
        failure
        for container in (*containers, *init_containers)
        if (failure := simulated_failure(container["image"]))
    }
    ready = stage is Stage.STARTED and not failures
    conditions = {
        "Initialized": not any(simulated_failure(each["image"]) for each in init_containers),
        "ContainersReady": ready,
        "Ready": ready,
    }
    return {
        "phase": _phase(spec, stage, failures),
        "observedGeneration": pod["metadata"].get("generation", 0),
        "startTime": dig(pod, "status", "startTime", default=timestamp()),
        "containerStatuses": [_container_status(each, stage, spec) for each in containers],
        "initContainerStatuses": [
            _container_status(each, init_stage, spec) for each in init_containers
        ],
        "conditions": [
            {"type": name, "status": str(is_true), "lastTransitionTime": timestamp()}
            for name, is_true in conditions.items()
        ],
    }


def _phase(spec: Body, stage: Stage, failures: set[Failure]) -> str:
    """Choose a pod's `status.phase`. One whose crashed container restarts stays Running."""
    if stage is Stage.STARTING or Failure.IMAGE_PULL in failures:
        return "Pending"
    if stage is Stage.ENDED and not failures:
        return "Succeeded"
    if stage is Stage.ENDED and spec["restartPolicy"] == "Never":
        return "Failed"
    return "Running"


def _container_status(container: Body, stage: Stage, pod_spec: Body) -> Body:
    """Build one container's entry in a pod's status."""
    name, image = container["name"], container["image"]
    status: Body = {"name": name, "image": image, "imageID": "", "ready": False, "restartCount": 0}
    failure = simulated_failure(image)
    if stage is Stage.STARTING:
        return status | {"state": {"waiting": {"reason": "ContainerCreating"}}}
    if failure is Failure.IMAGE_PULL:
        pulling = {"reason": "ImagePullBackOff", "message": f'Back-off pulling image "{image}"'}
        return status | {"state": {"waiting": pulling}}
    if failure is Failure.CRASH:
        crash = {"terminated": {"exitCode": 1, "reason": "Error"}}
        if pod_spec["restartPolicy"] == "Never" and stage is Stage.ENDED:
            return status | {"state": crash}
        looping = {
            "reason": "CrashLoopBackOff",
            "message": f"back-off restarting failed container {name}",
        }
        return status | {"state": {"waiting": looping}, "lastState": crash, "restartCount": 3}
    is_sidecar = container.get("restartPolicy") == "Always"
    if stage is Stage.ENDED and not is_sidecar:
        return status | {"state": {"terminated": {"exitCode": 0, "reason": "Completed"}}}
    running = {"running": {"startedAt": timestamp()}}
    return status | {"state": running, "ready": True, "started": True}
