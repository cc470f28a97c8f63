"""Runs a simulated pod's containers side by side, and sums them up in its status. No I/O."""

import heapq
import itertools

from kconsole.model.body import Body, dig
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.sandbox.container_life import MAX_RESTARTS, ContainerLife, Steps, timestamp
from kconsole.sandbox.failures import (
    Failure,
    PodEvent,
    Termination,
    eviction_message,
    pull_error,
    seconds_until_failure,
)

_SLOW_EVICTION_SECONDS = 300


class PodLife:
    """A pod's `status()`, which changes as `steps` is iterated.

    `Steps` yield each Event to record, and each number of seconds to let pass.
    """

    def __init__(self, pod: Body, delay: float, evicted_before: int = 0) -> None:
        """Set up a pod's containers. `delay` is the seconds that a stage, such as a start, lasts.

        `evicted_before` counts the pods of the same owner that have been evicted.
        """
        self.pod = pod
        self.init_containers, self.app_containers = (
            [ContainerLife(pod, field, spec, delay) for spec in items(pod, "spec", field)]
            for field in ("initContainers", "containers")
        )
        self.eviction_reason = ""
        """Why it was evicted; empty unless it was."""
        self.steps = self._interleave_containers()
        self._delay, self._evicted_before = delay, evicted_before
        self._start_time = dig(pod, "status", "startTime", default=timestamp())
        self._conditions = {each["type"]: each for each in items(pod, "status", "conditions")}
        self._clock, self._tiebreaker = 0.0, itertools.count()
        # A heap of (simulated time at which to resume, tiebreaker, a container's steps).
        self._paused_steps: list[tuple[float, int, Steps]] = []

    def status(self) -> Body:
        """Build the status as it is now, as a patch."""
        phase = self._phase()
        incomplete = [
            each.name for each in self.init_containers if not _unblocks_next_container(each)
        ]
        sidecars = [each for each in self.init_containers if each.is_sidecar]
        unready = [
            each.name for each in (*sidecars, *self.app_containers) if not each.status["ready"]
        ]
        # Once a pod has ended, an empty adjective leaves the message out of its conditions.
        end_reason = {"Succeeded": "PodCompleted", "Failed": "PodFailed"}.get(phase)
        reason, adjective = (end_reason, "") if end_reason else ("ContainersNotReady", "unready")
        status = {
            "phase": phase,
            "observedGeneration": self.pod["metadata"].get("generation", 0),
            "startTime": self._start_time,
            "initContainerStatuses": [dict(each.status) for each in self.init_containers],
            "containerStatuses": [dict(each.status) for each in self.app_containers],
            "conditions": [
                self._condition(
                    "Initialized",
                    unmet_by=incomplete,
                    reason="ContainersNotInitialized",
                    adjective="incomplete",
                ),
                self._condition("Ready", unmet_by=unready, reason=reason, adjective=adjective),
                self._condition(
                    "ContainersReady", unmet_by=unready, reason=reason, adjective=adjective
                ),
            ],
        }
        return status | (
            {"reason": "Evicted", "message": self.eviction_reason} if self.eviction_reason else {}
        )

    def killing_events(self) -> list[PodEvent]:
        """Return the events with which the kubelet stops whatever still runs."""
        return [
            each.killing_event()
            for each in (*self.init_containers, *self.app_containers)
            if each.is_running
        ]

    def _interleave_containers(self) -> Steps:
        """Merge the containers' steps in order of time, until the pod ends or no step is left.

        A step is an event, or a number of seconds to wait. Each container runs until it yields a
        wait, and is then queued again. When the pod ends, kill its sidecars.
        """
        self._schedule(self._start_containers())
        while self._paused_steps and self._phase() in ("Pending", "Running"):
            when, _, steps = heapq.heappop(self._paused_steps)
            if when > self._clock:
                yield when - self._clock
                self._clock = when
            for step in steps:
                if not isinstance(step, PodEvent):
                    self._schedule(steps, after=step)
                    break
                yield step
        if self._phase() in ("Succeeded", "Failed"):
            yield from self.killing_events()
            for sidecar in (each for each in self.init_containers if each.is_running):
                sidecar.set_terminated(Termination(exit_code=137))

    def _schedule(self, steps: Steps, after: float = 0) -> None:
        """Queue some steps, to go on after so many simulated seconds."""
        heapq.heappush(self._paused_steps, (self._clock + after, next(self._tiebreaker), steps))

    def _start_containers(self) -> Steps:
        """Run the init containers in turn and then, unless one is stuck, start the others.

        Yield events, and seconds to wait. What is passed to `_schedule` runs alongside.
        """
        for init in self.init_containers:
            if init.is_sidecar:
                self._schedule(init.steps())
                yield 0  # Let the sidecar take its first steps before it is looked at.
            else:
                yield from init.steps()
            if not _unblocks_next_container(init):
                return
        for main in self.app_containers:
            self._schedule(main.steps())
            if main.failure is Failure.EVICTION:
                self._schedule(self._evict_for(main))

    def _evict_for(self, culprit: ContainerLife) -> Steps:
        """Yield the seconds to wait, then evict the pod, since `culprit` used too much storage."""
        # Only an owner's first few evictions are quick, or it would soon make thousands of pods.
        is_quick = self._evicted_before < MAX_RESTARTS
        # In the sandbox, an image's tag may say when it fails, as `crash-after-8s` does.
        seconds = seconds_until_failure(culprit.spec["image"]) or 2 * self._delay
        yield seconds if is_quick else max(seconds, _SLOW_EVICTION_SECONDS)
        self.eviction_reason = eviction_message(culprit.spec)
        yield PodEvent("Warning", "Evicted", self.eviction_reason)
        yield from self.killing_events()
        for container in (
            each for each in (*self.init_containers, *self.app_containers) if each.is_running
        ):
            container.evict()

    def _phase(self) -> str:
        """Choose `status.phase`. A pod whose crashed container restarts stays Running."""
        init_failed = any(each.exit_code for each in self.init_containers if not each.is_sidecar)
        if self.eviction_reason or init_failed:
            return "Failed"
        exit_codes = [each.exit_code for each in self.app_containers]
        if None not in exit_codes:  # A container has None until it has ended for good.
            return "Failed" if any(exit_codes) else "Succeeded"
        all_have_started = all("containerID" in each.status for each in self.app_containers)
        return "Running" if all_have_started else "Pending"

    def _condition(self, type: str, unmet_by: list[str], reason: str, adjective: str) -> Body:
        """Build a pod condition, which is False if `unmet_by` names any container.

        Its lastTransitionTime stays while its status does. An empty `adjective` leaves out the
        message.
        """
        earlier, status = self._conditions.get(type, {}), str(not unmet_by)
        unchanged_since = earlier.get("status") == status and earlier.get("lastTransitionTime")
        message = f"containers with {adjective} status: [{' '.join(unmet_by)}]"
        self._conditions[type] = {
            "type": type,
            "status": status,
            "lastTransitionTime": unchanged_since or timestamp(),
            "reason": reason if unmet_by else None,
            "message": message if unmet_by and adjective else None,
        }
        return self._conditions[type]


def _unblocks_next_container(init: ContainerLife) -> bool:
    """Tell whether an init container has succeeded or, if it is a sidecar, has started."""
    return bool(init.status["started"]) if init.is_sidecar else init.exit_code == 0


def settled_status(pod: Body) -> Body:
    """Return the status that a simulated pod ends up with, by skipping through all its waits."""
    life = PodLife(pod, delay=1)
    for _ in life.steps:
        pass
    return life.status()


def new_ephemeral_container_status(pod: Body) -> Body:
    """Build the status that starts a pod's new ephemeral containers; empty if it has none."""
    statuses = list(items(pod, "status", "ephemeralContainerStatuses"))
    added = items(pod, "spec", "ephemeralContainers")[len(statuses) :]
    if not added:
        return {}
    for spec in added:
        debugger = ContainerLife(pod, "ephemeralContainers", spec, delay=0)
        if error := pull_error(spec["image"]):
            debugger.set_waiting("ErrImagePull", error)
        else:
            debugger.set_running()
        statuses.append(debugger.status | {"ready": False})
    generation = pod["metadata"].get("generation", 0)
    return {"ephemeralContainerStatuses": statuses, "observedGeneration": generation}
