"""Takes one simulated container through the states and events that a real kubelet reports."""

import hashlib
from collections.abc import Iterator
from datetime import UTC, datetime

from kconsole.model.body import Body, dig
from kconsole.providers.kubernetes.objects.fields import container_status, uid_of
from kconsole.sandbox.failures import (
    Death,
    Failure,
    PodEvent,
    death_of,
    kubelets_name_for,
    lifetime,
    pull_error,
    simulated_failure,
)

Steps = Iterator[PodEvent | float]
"""Events to record, and seconds to let pass. The status changes in between."""

RESTARTS = 3
"""How often a container is restarted before it stays in its back-off."""
_NOT_READY = (Failure.READINESS_PROBE, Failure.STARTUP_PROBE)
_LOST = {"exitCode": 137, "reason": "ContainerStatusUnknown"}
_NOT_LOCATED = "The container could not be located when the pod was"


def timestamp() -> str:
    """Return the present time as Kubernetes writes it."""
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


class ContainerLife:
    """One container's `status`, which changes as `steps()` is iterated.

    A method that returns `Steps` yields each Event to record, and each number of seconds to let
    pass. A stage takes about `delay` seconds.
    """

    def __init__(self, pod: Body, field: str, spec: Body, delay: float) -> None:
        """Start as waiting, unless already ready. `field` is where the pod's spec lists it."""
        self.spec, self.name = spec, spec["name"]
        self.failure = simulated_failure(spec["image"])
        self.is_sidecar = field == "initContainers" and spec.get("restartPolicy") == "Always"
        self.has_ended = False
        """Whether it will never run again."""
        self._pod, self._delay = pod, delay
        self._field_path = f"spec.{field}{{{self.name}}}"
        self._is_init = field == "initContainers" and not self.is_sidecar
        self._policy = spec.get("restartPolicy") or pod["spec"].get("restartPolicy", "Always")
        self._started_at = ""
        earlier = container_status(pod, self.name)
        # A container goes on running through a change to another one's image.
        is_same = earlier.get("image") == spec["image"] and not self.failure
        self._keeps_running = is_same and bool(earlier.get("ready"))
        self.status: Body = earlier
        if not self._keeps_running:
            self.status = {
                "name": self.name,
                "image": spec["image"],
                "imageID": "",
                "restartCount": 0,
            }
            has_inits = pod["spec"].get("initContainers")
            self.wait("PodInitializing" if has_inits else "ContainerCreating")

    @property
    def exit_code(self) -> int | None:
        """Return the container's exit code; None while it runs or may run again."""
        return dig(self.status, "state", "terminated", "exitCode") if self.has_ended else None

    @property
    def is_running(self) -> bool:
        return "running" in self.status["state"]

    def steps(self) -> Steps:
        """Pull the image, and then run, die and restart as the image's tag asks."""
        image = self.spec["image"]
        if self._keeps_running:
            self.has_ended = self._is_init
        elif self.failure is Failure.SLOW_PULL:
            yield self._event("Normal", "Pulling", f'Pulling image "{image}"')
            return
        elif error := pull_error(image):
            yield from self._fail_to_pull(image, error)
            return
        else:
            if death := death_of(self.spec, self._pod):
                yield from self._keep_dying(death)
                if self.has_ended or self.failure is not Failure.MEMORY_LEAK:
                    return
                self.status["restartCount"] += 1
            yield from self._start()
            self.run()
        if self.failure is Failure.READINESS_PROBE:
            why = "Readiness probe failed: HTTP probe failed with statuscode: 503"
            yield from [self._event("Warning", "Unhealthy", why)] * 3
        elif self.is_running and not self.failure and (self._is_init or self._policy != "Always"):
            if not self._is_init:
                yield self._delay
            self.end(Death(0, "Completed"))

    def wait(self, reason: str, message: str = "") -> None:
        """Set the state to waiting."""
        self._set_state({"waiting": {"reason": reason, "message": message}})

    def run(self) -> None:
        """Set the state to running, and ready or started unless a probe is to fail."""
        self._set_state(
            {"running": {"startedAt": self._started_at or timestamp()}},
            ready=self.failure not in _NOT_READY and not self._is_init,
            started=self.failure is not Failure.STARTUP_PROBE,
        )
        self.status |= {"containerID": self._container_id()}

    def end(self, death: Death) -> None:
        """Set the state to terminated, with no restart to follow."""
        self._set_state(self._terminated(death), ready=self._is_init and not death.exit_code)
        self.has_ended = True

    def stopping(self) -> PodEvent:
        """Build the Event with which the kubelet announces that it stops the container."""
        return self._event("Normal", "Killing", f"Stopping container {self.name}")

    def evict(self) -> None:
        """Terminate the container as an eviction does, before the kubelet has seen its exit."""
        was_running = f"{_NOT_LOCATED} deleted.  The container used to be Running"
        self._set_state({"terminated": _LOST | {"message": f"{_NOT_LOCATED} terminated"}})
        self.status.pop("containerID", None)
        self.status["lastState"] = {"terminated": _LOST | {"message": was_running}}
        self.status["restartCount"] += 1
        self.has_ended = True

    def _fail_to_pull(self, image: str, error: str) -> Steps:
        """Go through ErrImagePull to ImagePullBackOff, with the kubelet's events."""
        yield self._event("Normal", "Pulling", f'Pulling image "{image}"')
        yield self._event("Warning", "Failed", f'Failed to pull image "{image}": {error}')
        yield self._event("Warning", "Failed", "Error: ErrImagePull")
        self.wait("ErrImagePull", error)
        yield self._delay / 4
        back_off = f'Back-off pulling image "{image}"'
        yield self._event("Normal", "BackOff", back_off)
        yield self._event("Warning", "Failed", "Error: ImagePullBackOff")
        self.wait("ImagePullBackOff", f"{back_off}: ErrImagePull: {error}")

    def _keep_dying(self, death: Death) -> Steps:
        """Start and die again and again, and stop in the last back-off.

        For a memory leak, stop one run earlier: the caller then starts it for good.
        """
        runs = RESTARTS if self.failure is Failure.MEMORY_LEAK else RESTARTS + 1
        for restarts in range(runs):
            self.status["restartCount"] = restarts
            yield from self._start()
            # One that dies at once is gone before the kubelet has seen it run.
            seconds = lifetime(self.spec["image"]) or (2 * self._delay if death.by_probe else 0)
            if seconds and not death.start_error:
                self.run()
                yield seconds
            yield from (event._replace(field_path=self._field_path) for event in death.events)
            if self._policy == "Never":
                self.end(death)
                return
            yield from self._await_restart(death, restarts)

    def _await_restart(self, death: Death, restarts: int) -> Steps:
        """Report a run's end in the status, and go into CrashLoopBackOff where a kubelet would."""
        ended = self._terminated(death)
        backs_off = restarts == RESTARTS if death.by_probe else restarts > 0
        if backs_off:
            who = f"container {self.name} in pod {kubelets_name_for(self._pod)}"
            yield self._event("Warning", "BackOff", f"Back-off restarting failed {who}")
        if death.start_error:
            self.status["lastState"] = ended
        if not death.by_probe:
            self._set_state({"waiting": death.start_error} if death.start_error else ended)
            yield self._delay / 4
        self.status["lastState"] = ended
        if backs_off:
            who = f"container={self.name} pod={kubelets_name_for(self._pod)}"
            span = f"{5 * 2**restarts}s"
            self.wait("CrashLoopBackOff", f"back-off {span} restarting failed {who}")
            yield self._delay / 4
        if self.failure is Failure.OUT_OF_MEMORY and restarts == 1:
            del self.status["lastState"]  # Now and then, the kubelet has removed that run already.

    def _start(self) -> Steps:
        """Yield the events of a container's start, and note its time."""
        present = f'Container image "{self.spec["image"]}" already present on machine'
        yield self._event("Normal", "Pulled", present)
        yield self._event("Normal", "Created", f"Created container: {self.name}")
        if self.failure is not Failure.NO_EXECUTABLE:
            yield self._event("Normal", "Started", f"Started container {self.name}")
        self._started_at = timestamp()

    def _terminated(self, death: Death) -> Body:
        """Build the present run's `terminated` state, and put its containerID in the status."""
        self.status["containerID"] = run = self._container_id()
        ended = {"exitCode": death.exit_code, "reason": death.reason, "message": death.message}
        times = {"startedAt": self._started_at or timestamp(), "finishedAt": timestamp()}
        return {"terminated": ended | times | {"containerID": run}}

    def _container_id(self) -> str:
        """Make up a containerID, which is new with each restart and each image."""
        run = f"{uid_of(self._pod)}/{self.name}/{self.spec['image']}/{self.status['restartCount']}"
        return f"simulated://{hashlib.sha256(run.encode()).hexdigest()}"

    def _set_state(self, state: Body, *, ready: bool = False, started: bool = False) -> None:
        self.status = self.status | {"state": state, "ready": ready, "started": started}

    def _event(self, type: str, reason: str, message: str) -> PodEvent:
        return PodEvent(type, reason, message, self._field_path)
