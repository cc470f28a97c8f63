"""Takes one simulated container through the states and events that a real kubelet reports."""

import hashlib
from collections.abc import Iterator
from datetime import UTC, datetime

from kconsole.model.body import Body, dig
from kconsole.providers.kubernetes.objects.fields import container_status, uid_of
from kconsole.sandbox.failures import (
    Failure,
    PodEvent,
    Termination,
    kubelets_name_for,
    pull_error,
    seconds_until_failure,
    simulated_failure,
    termination_of,
)

Steps = Iterator[PodEvent | float]
"""Events to record, and seconds to let pass. The status changes in between."""

MAX_RESTARTS = 3
"""How often a container is restarted before it stays in its back-off."""
_FAILURES_THAT_BLOCK_READINESS = (Failure.READINESS_PROBE, Failure.STARTUP_PROBE)
_STATUS_UNKNOWN = {"exitCode": 137, "reason": "ContainerStatusUnknown"}
_NOT_LOCATED = "The container could not be located when the pod was"


def timestamp() -> str:
    """Return the present time as Kubernetes writes it."""
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


class ContainerLife:
    """One container's `status`, which changes as `steps()` is iterated.

    A method that returns `Steps` yields each Event to record, and each number of seconds to let
    pass. A stage takes about `delay` seconds. A plain init container is one that is no sidecar.
    """

    def __init__(self, pod: Body, field: str, spec: Body, delay: float) -> None:
        """Start as waiting, unless already ready. `field` is "containers" or another such list."""
        self.spec, self.name = spec, spec["name"]
        self.failure = simulated_failure(spec["image"])
        self.is_sidecar = field == "initContainers" and spec.get("restartPolicy") == "Always"
        self.has_ended = False
        """Whether it will never run again."""
        self._pod, self._delay = pod, delay
        self._field_path = f"spec.{field}{{{self.name}}}"
        self._is_plain_init = field == "initContainers" and not self.is_sidecar
        self._restart_policy = spec.get("restartPolicy") or pod["spec"].get(
            "restartPolicy", "Always"
        )
        self._started_at = ""
        last_status = container_status(pod, self.name)
        # A container goes on running through a change to another one's image.
        keeps_running = last_status.get("image") == spec["image"] and not self.failure
        self._was_already_ready = keeps_running and bool(last_status.get("ready"))
        self.status: Body = last_status
        if not self._was_already_ready:
            self.status = {
                "name": self.name,
                "image": spec["image"],
                "imageID": "",
                "restartCount": 0,
            }
            has_inits = pod["spec"].get("initContainers")
            self.set_waiting("PodInitializing" if has_inits else "ContainerCreating")

    @property
    def exit_code(self) -> int | None:
        """Return the container's exit code; None while it runs or may run again."""
        return dig(self.status, "state", "terminated", "exitCode") if self.has_ended else None

    @property
    def is_running(self) -> bool:
        return "running" in self.status["state"]

    def steps(self) -> Steps:
        """Pull, run, fail and restart as the image's tag asks, yielding Events and seconds to wait.

        A container that was ready is not started again, and a slow pull never ends. A container
        with a memory leak is killed a few times, and then keeps running.
        """
        image = self.spec["image"]
        if self._was_already_ready:
            self.has_ended = self._is_plain_init
        elif self.failure is Failure.SLOW_PULL:
            yield self._event("Normal", "Pulling", f'Pulling image "{image}"')
            return
        elif error := pull_error(image):
            yield from self._fail_to_pull(image, error)
            return
        else:
            if termination := termination_of(self.spec, self._pod):
                yield from self._crash_loop(termination)
                if self.has_ended or self.failure is not Failure.MEMORY_LEAK:
                    return
                self.status["restartCount"] += 1
            yield from self._start()
            self.set_running()
        runs_to_completion = self._is_plain_init or self._restart_policy != "Always"
        if self.failure is Failure.READINESS_PROBE:
            message = "Readiness probe failed: HTTP probe failed with statuscode: 503"
            # It is repeated so that the Event has a count.
            yield from [self._event("Warning", "Unhealthy", message)] * 3
        elif self.is_running and not self.failure and runs_to_completion:
            if not self._is_plain_init:
                yield self._delay
            self.set_terminated(Termination(exit_code=0, reason="Completed"))

    def set_waiting(self, reason: str, message: str = "") -> None:
        """Set the state to waiting."""
        self._set_state({"waiting": {"reason": reason, "message": message}})

    def set_running(self) -> None:
        """Set the state to running, and ready or started unless a probe is to fail.

        An init container that is no sidecar is not ready while it runs.
        """
        self._set_state(
            {"running": {"startedAt": self._started_at or timestamp()}},
            ready=self.failure not in _FAILURES_THAT_BLOCK_READINESS and not self._is_plain_init,
            started=self.failure is not Failure.STARTUP_PROBE,
        )
        self.status |= {"containerID": self._container_id()}

    def set_terminated(self, termination: Termination) -> None:
        """Set the state to terminated, for good. An init container that succeeds is ready."""
        self._set_state(
            self._terminated_state(termination),
            ready=self._is_plain_init and not termination.exit_code,
        )
        self.has_ended = True

    def killing_event(self) -> PodEvent:
        """Build the Event with which the kubelet announces that it stops the container."""
        return self._event("Normal", "Killing", f"Stopping container {self.name}")

    def evict(self) -> None:
        """Report the container as a real kubelet does after an eviction: ContainerStatusUnknown.

        The kubelet has lost track of the container, and counts that as a restart.
        """
        was_running = f"{_NOT_LOCATED} deleted.  The container used to be Running"
        self._set_state({"terminated": _STATUS_UNKNOWN | {"message": f"{_NOT_LOCATED} terminated"}})
        self.status.pop("containerID", None)
        self.status["lastState"] = {"terminated": _STATUS_UNKNOWN | {"message": was_running}}
        self.status["restartCount"] += 1
        self.has_ended = True

    def _fail_to_pull(self, image: str, error: str) -> Steps:
        """Go through ErrImagePull to ImagePullBackOff, with the kubelet's events."""
        yield self._event("Normal", "Pulling", f'Pulling image "{image}"')
        yield self._event("Warning", "Failed", f'Failed to pull image "{image}": {error}')
        yield self._event("Warning", "Failed", "Error: ErrImagePull")
        self.set_waiting("ErrImagePull", error)
        yield self._delay / 4
        back_off = f'Back-off pulling image "{image}"'
        yield self._event("Normal", "BackOff", back_off)
        yield self._event("Warning", "Failed", "Error: ImagePullBackOff")
        self.set_waiting("ImagePullBackOff", f"{back_off}: ErrImagePull: {error}")

    def _crash_loop(self, termination: Termination) -> Steps:
        """Start and terminate the container until MAX_RESTARTS, and stop in the last back-off.

        Yield Events and seconds to wait. For a memory leak, stop one run earlier: the caller then
        starts it for good.
        """
        runs = MAX_RESTARTS if self.failure is Failure.MEMORY_LEAK else MAX_RESTARTS + 1
        for restarts in range(runs):
            self.status["restartCount"] = restarts
            yield from self._start()
            # A container that exits at once, or cannot be started, is never reported as running.
            seconds = seconds_until_failure(self.spec["image"]) or (
                2 * self._delay if termination.killed_by_probe else 0
            )
            if seconds and not termination.start_error:
                self.set_running()
                yield seconds
            yield from (event._replace(field_path=self._field_path) for event in termination.events)
            if self._restart_policy == "Never":
                self.set_terminated(termination)
                return
            yield from self._await_restart(termination, restarts)

    def _await_restart(self, termination: Termination, restarts: int) -> Steps:
        """Report a run's end in the status, and go into CrashLoopBackOff where a kubelet would.

        A crashed container shows as terminated for a moment, and backs off from its second run on.
        A container that a probe kills is restarted at once, and backs off only after its last run.
        """
        terminated = self._terminated_state(termination)
        backs_off = restarts == MAX_RESTARTS if termination.killed_by_probe else restarts > 0
        if backs_off:
            who = f"container {self.name} in pod {kubelets_name_for(self._pod)}"
            yield self._event("Warning", "BackOff", f"Back-off restarting failed {who}")
        if termination.start_error:  # A failed start shows as waiting, never as terminated.
            self.status["lastState"] = terminated
        if not termination.killed_by_probe:
            self._set_state(
                {"waiting": termination.start_error} if termination.start_error else terminated
            )
            yield self._delay / 4
        self.status["lastState"] = terminated
        if backs_off:
            who = f"container={self.name} pod={kubelets_name_for(self._pod)}"
            back_off = f"{5 * 2**restarts}s"
            self.set_waiting("CrashLoopBackOff", f"back-off {back_off} restarting failed {who}")
            yield self._delay / 4
        if self.failure is Failure.OUT_OF_MEMORY and restarts == 1:
            # A real kubelet has sometimes removed the last run already: imitate that once.
            del self.status["lastState"]

    def _start(self) -> Steps:
        """Yield the events of a container's start, and note its time."""
        present = f'Container image "{self.spec["image"]}" already present on machine'
        yield self._event("Normal", "Pulled", present)
        yield self._event("Normal", "Created", f"Created container: {self.name}")
        if self.failure is not Failure.NO_EXECUTABLE:
            yield self._event("Normal", "Started", f"Started container {self.name}")
        self._started_at = timestamp()

    def _terminated_state(self, termination: Termination) -> Body:
        """Build the present run's `terminated` state, and put its containerID in the status."""
        self.status["containerID"] = run = self._container_id()
        ended = {
            "exitCode": termination.exit_code,
            "reason": termination.reason,
            "message": termination.message,
        }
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
