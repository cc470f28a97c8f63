"""Says how a simulated container fails, going by its image's tag, in a real kubelet's words."""

import re
from enum import Enum
from typing import NamedTuple

from kconsole.model.body import Body, dig
from kconsole.model.value_class import value_class


class Failure(Enum):
    """The ways in which a simulated container fails. The values are the image tags."""

    IMAGE_PULL = "bad"
    PULL_DENIED = "private"
    SLOW_PULL = "slow"
    NO_EXECUTABLE = "noexec"
    POST_START_HOOK = "poststart"
    CRASH = "crash"
    OUT_OF_MEMORY = "oom"
    MEMORY_LEAK = "leak"
    """Killed for memory, and running again."""
    EVICTION = "evicted"
    STARTUP_PROBE = "unstarted"
    READINESS_PROBE = "unready"
    LIVENESS_PROBE = "hung"


class PodEvent(NamedTuple):
    """What an Event about a pod says."""

    type: str
    reason: str
    message: str
    field_path: str = ""
    """The container that it is about, as in `spec.containers{app}`."""


@value_class()
class Termination:
    """How each run of a failing container ends."""

    exit_code: int
    reason: str = "Error"
    message: str = ""
    events: tuple[PodEvent, ...] = ()
    killed_by_probe: bool = False
    """Whether the kubelet kills it and starts the next run in one step."""
    start_error: Body | None = None
    """The `waiting` state of a container that dies while the kubelet starts it."""


_TAG = re.compile(r"(?P<failure>[a-z]+)(?:-after-(?P<seconds>\d{1,5})s)?", re.ASCII)


def image_tag(image: str) -> str:
    return image.rpartition("/")[2].partition(":")[2]


def simulated_failure(image: str) -> Failure | None:
    """Return the failure that an image's tag asks for; None if its container runs well."""
    tag = _TAG.fullmatch(image_tag(image))
    return next((failure for failure in Failure if tag and failure.value == tag["failure"]), None)


def seconds_until_failure(image: str) -> int:
    """Return the seconds in a tag such as `crash-after-8s`; 0 if it names none."""
    tag = _TAG.fullmatch(image_tag(image))
    return int(tag["seconds"] or 0) if tag else 0


def termination_of(container: Body, pod: Body) -> Termination | None:
    """Return how a container's runs end; None if it is not one that dies and is restarted."""
    match simulated_failure(container["image"]):
        case Failure.CRASH:
            return Termination(exit_code=1)
        case Failure.OUT_OF_MEMORY | Failure.MEMORY_LEAK:
            return Termination(exit_code=137, reason="OOMKilled")
        case Failure.LIVENESS_PROBE:
            # Most servers stop cleanly on SIGTERM.
            events = _probe_failure_events(
                container, "liveness", "HTTP probe failed with statuscode: 500"
            )
            return Termination(exit_code=0, reason="Completed", events=events, killed_by_probe=True)
        case Failure.STARTUP_PROBE:
            refused = "dial tcp 127.0.0.1:8080: connect: connection refused"
            return Termination(
                exit_code=137,
                events=_probe_failure_events(container, "startup", refused),
                killed_by_probe=True,
            )
        case Failure.NO_EXECUTABLE:
            return _termination_without_executable(
                dig(container, "command", 0, default=container["name"])
            )
        case Failure.POST_START_HOOK:
            return _termination_by_post_start_hook(container, pod)
    return None


def pull_error(image: str) -> str:
    """Return containerd's complaint about an image; empty if it can be pulled."""
    unresolved = f'failed to pull and unpack image "{image}": failed to resolve reference "{image}"'
    match simulated_failure(image):
        case Failure.IMAGE_PULL:
            return f"rpc error: code = NotFound desc = {unresolved}: {image}: not found"
        case Failure.PULL_DENIED:
            status = f"[manifests {image_tag(image)}]: 401 Unauthorized"
            return f"{unresolved}: pulling from host failed with status code {status}"
    return ""


def eviction_message(container: Body) -> str:
    limit = dig(container, "resources", "limits", "ephemeral-storage", default="1Gi")
    return f"Pod ephemeral local storage usage exceeds the total limit of containers {limit}. "


def kubelets_name_for(pod: Body) -> str:
    """Name a pod as a kubelet's messages do, but for the uid, which differs in each sandbox."""
    return f"{pod['metadata']['name']}_{pod['metadata']['namespace']}(simulated)"


def _probe_failure_events(container: Body, probe: str, why: str) -> tuple[PodEvent, ...]:
    """Build the events of a probe that fails until the kubelet kills its container.

    There is one Unhealthy event for each failure up to its threshold, but at most three.
    """
    failed = PodEvent("Warning", "Unhealthy", f"{probe.title()} probe failed: {why}")
    killing = f"Container {container['name']} failed {probe} probe, will be restarted"
    times = min(dig(container, f"{probe}Probe", "failureThreshold", default=3), 3)
    return *[failed] * times, PodEvent("Normal", "Killing", killing)


def _termination_without_executable(program: str) -> Termination:
    """Describe how a container ends whose command is not in its image."""
    message = (
        "failed to create containerd task: failed to create shim task: OCI runtime create failed: "
        f'runc create failed: unable to start container process: exec: "{program}": '
        "executable file not found in $PATH: unknown"
    )
    events = (PodEvent("Warning", "Failed", f"Error: {message}"),)
    waiting = {"reason": "RunContainerError", "message": message}
    return Termination(
        exit_code=128, reason="StartError", message=message, events=events, start_error=waiting
    )


def _termination_by_post_start_hook(container: Body, pod: Body) -> Termination:
    """Describe how a container ends whose postStart hook fails."""
    words = dig(container, "lifecycle", "postStart", "exec", "command", default=["register"])
    command = " ".join(words)
    message = (
        f'Exec lifecycle hook ([{command}]) for Container "{container["name"]}" in Pod '
        f"\"{kubelets_name_for(pod)}\" failed - error: command '{command}' exited with 7: , "
        'message: "cannot register\\n"'
    )
    events = (
        PodEvent("Warning", "FailedPostStartHook", "PostStartHook failed"),
        PodEvent("Normal", "Killing", "FailedPostStartHook"),
    )
    return Termination(
        exit_code=137,
        events=events,
        start_error={"reason": "PostStartHookError", "message": message},
    )
