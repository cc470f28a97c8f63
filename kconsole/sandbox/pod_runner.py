"""Reports each pod's simulated life to the API server, as a kubelet would. No container runs."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from kconsole.model.body import Body, dig, put
from kconsole.providers.kubernetes.client.answers import ApiError
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb
from kconsole.providers.kubernetes.graph.relations import edges_from
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import containers, is_terminating, items, uid_of
from kconsole.sandbox.container_life import timestamp
from kconsole.sandbox.controller import STRATEGIC_MERGE, with_retries
from kconsole.sandbox.failures import PodEvent
from kconsole.sandbox.pod_life import PodLife, new_ephemeral_container_status
from kconsole.tasks import start_task

_LONGEST_RETRY_SECONDS = 5
_MAX_EVENT_NAME_PREFIX = 230


@dataclass
class _TrackedPod:
    life: PodLife
    task: asyncio.Task[None] | None = None
    events: dict[PodEvent, tuple[str, int]] = field(default_factory=dict)
    """The name and the count of each Event that has been recorded."""


class PodRunner:
    """Runs the pods of one node. `delay` is the seconds that a stage, such as a start, takes.

    A tracked pod's `life` is its simulation, which yields Events and seconds to wait.
    """

    def __init__(self, client: Client, delay: float, stop_times: dict[str, float]) -> None:
        """Take `stop_times`, which tells the log server when each deleted pod stops, by uid."""
        self._stop_times = stop_times
        self._client = client
        self._delay = delay
        self._tracked_by_uid: dict[str, _TrackedPod] = {}
        self._evictions_by_owner: Counter[str] = Counter()

        self.node_is_up = asyncio.Event()
        self.node_is_up.set()

    async def run(self, pod: Body) -> None:
        """Start a pod, follow a change to its spec, or complete its graceful deletion."""
        await self.node_is_up.wait()
        tracked = self._tracked_by_uid.get(uid_of(pod))
        if is_terminating(pod):
            await self._stop(pod)
        elif dig(pod, "status", "phase") in ("Succeeded", "Failed"):
            return
        elif ephemeral_status := new_ephemeral_container_status(pod):
            await asyncio.sleep(self._delay)
            if tracked:
                tracked.life.pod = pod
            await self.patch_status(pod, ephemeral_status)
        elif tracked and _images(tracked.life.pod) == _images(pod):
            tracked.life.pod = pod  # No image has changed, so the same simulation goes on.
            await self.patch_status(pod, tracked.life.status())
        else:
            self._start(pod)

    async def patch_status(self, pod: Body, status: Body) -> None:
        """Patch a pod's status. Raise ApiError if it is gone, or another pod has its name."""
        patch = {"metadata": {"uid": uid_of(pod)}, "status": status}
        path = f"{_api_path(pod)}/status"
        await self._client.request("PATCH", path, body=patch, content_type=STRATEGIC_MERGE)

    def _start(self, pod: Body) -> None:
        """Start simulating a pod in a background task, in place of any earlier simulation of it."""
        self._forget(pod)
        # After a few evictions, an owner's pods last longer, lest it make thousands of them.
        evicted_before = self._evictions_by_owner[_owner_uid(pod)]
        tracked = _TrackedPod(PodLife(pod, self._delay, evicted_before))
        living = with_retries(lambda _pod: self._play_lifecycle(tracked), pod)
        tracked.task = start_task(living, f"sandbox life of {pod['metadata']['name']}")
        self._tracked_by_uid[uid_of(pod)] = tracked

    def _forget(self, pod: Body) -> _TrackedPod | None:
        """Stop reporting on a pod, and return what was known of it."""
        tracked = self._tracked_by_uid.pop(uid_of(pod), None)
        if tracked and tracked.task:
            tracked.task.cancel()
        return tracked

    async def _play_lifecycle(self, tracked: _TrackedPod) -> None:
        """Play a pod's simulation: record each Event, and report the status before each wait.

        `life.steps` is an iterator, so a retry after a failed request resumes the simulation.
        """
        life = tracked.life
        await self.patch_status(life.pod, life.status())
        await asyncio.sleep(self._delay)
        await self._wait_for_configuration(tracked)
        await self.node_is_up.wait()
        for step in life.steps:
            if isinstance(step, PodEvent):
                await self._record_event(tracked, step)
            else:
                await self.patch_status(life.pod, life.status())
                await asyncio.sleep(step)
                await self.node_is_up.wait()
        # Count an eviction, since many of them slow down those of the owner's later pods.
        self._evictions_by_owner[_owner_uid(life.pod)] += bool(life.eviction_reason)
        await self.patch_status(life.pod, life.status())

    async def _stop(self, pod: Body) -> None:
        """End a pod's graceful deletion: record Killing events, wait a moment, and remove the pod.

        Its stop time, at which its logs and execs end, comes just before the removal.
        """
        self._stop_times.setdefault(uid_of(pod), time.time() + self._delay / 4)
        if tracked := self._forget(pod):
            for event in tracked.life.killing_events():
                await self._record_event(tracked, event)
        await asyncio.sleep(self._delay / 3)
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": uid_of(pod)}}
        await self._client.request("DELETE", _api_path(pod), body=options)

    async def _wait_for_configuration(self, tracked: _TrackedPod) -> None:
        """Wait until every ConfigMap, Secret and key that a pod needs exists; report each lack."""
        life, reported, pause = tracked.life, None, self._delay
        while error := await self._first_configuration_error(life.pod):
            if error != reported:
                reported = error
                # A missing variable shows in the containers' state. A FailedMount does not.
                if error.reason == "Failed":
                    message = error.message.removeprefix("Error: ")
                    for container in life.app_containers:
                        container.set_waiting("CreateContainerConfigError", message)
                await self.patch_status(life.pod, life.status())
                await self._record_event(tracked, error)
            await asyncio.sleep(pause := min(2 * pause, _LONGEST_RETRY_SECONDS))
            await self.patch_status(life.pod, {})  # This raises if the pod is gone.

    async def _first_configuration_error(self, pod: Body) -> PodEvent | None:
        """Return the kubelet's Event for a missing ConfigMap, Secret or key; None if none is.

        Check each volume by itself, and then the pod without volumes, which leaves its variables.
        """
        for volume in items(pod, "spec", "volumes"):
            with_only_this_volume = put(pod, ("spec",), {"volumes": [volume]})
            if error := await self._first_missing_reference(with_only_this_volume):
                message = f'MountVolume.SetUp failed for volume "{volume["name"]}" : {error}'
                return PodEvent("Warning", "FailedMount", message)
        if error := await self._first_missing_reference(put(pod, ("spec", "volumes"), value=[])):
            return PodEvent("Warning", "Failed", f"Error: {error}")
        return None

    async def _first_missing_reference(self, pod: Body) -> str:
        """Name a ConfigMap, Secret or key that a pod must read and cannot; empty if none."""
        for edge in edges_from({**pod, "apiVersion": "v1", "kind": "Pod"}, Verb.READS):
            ref = edge.target
            if edge.optional or not isinstance(ref, ObjectRef):
                continue
            kind = ref.kind.kind
            path = f"/api/v1/namespaces/{ref.namespace}/{kind.lower()}s/{ref.name}"
            found = await self._client.find(path)
            if found is None:
                return f'{kind.lower()} "{ref.name}" not found'
            keys = {*found.get("data", ()), *found.get("binaryData", ())}
            if (key := edge.key_or_port) and key not in keys:
                return f"couldn't find key {key} in {kind} {ref.namespace}/{ref.name}"
        return ""

    async def _record_event(self, tracked: _TrackedPod, event: PodEvent) -> None:
        """Create an Event, or count one that has happened before."""
        pod = tracked.life.pod
        namespace, pod_name = _namespace_and_name(pod)
        new_name = f"{pod_name[:_MAX_EVENT_NAME_PREFIX]}.{time.time_ns():x}"
        name, count = tracked.events.get(event, (new_name, 0))
        tracked.events[event] = name, count + 1
        path = f"/api/v1/namespaces/{namespace}/events"
        latest = {"count": count + 1, "lastTimestamp": timestamp()}
        involved = {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": pod_name}
        first = {
            "metadata": {"name": name},
            "involvedObject": involved | {"uid": uid_of(pod), "fieldPath": event.field_path},
            "type": event.type,
            "reason": event.reason,
            "message": event.message,
            "source": {"component": "kubelet", "host": pod["spec"]["nodeName"]},
            "firstTimestamp": timestamp(),
        }
        with suppress(ApiError):  # Its namespace may be going.
            if count:
                path = f"{path}/{name}"
                await self._client.request("PATCH", path, body=latest, content_type=STRATEGIC_MERGE)
            else:
                await self._client.request("POST", path, body=first | latest)


def _images(pod: Body) -> list[str]:
    return [container["image"] for _, container in containers(pod)]


def _owner_uid(pod: Body) -> str:
    """Return the uid of a pod's first owner; for a bare pod, its own."""
    return str(dig(pod, "metadata", "ownerReferences", 0, "uid", default=uid_of(pod)))


def _namespace_and_name(pod: Body) -> tuple[str, str]:
    return pod["metadata"]["namespace"], pod["metadata"]["name"]


def _api_path(pod: Body) -> str:
    return gvk.POD_API.path(*_namespace_and_name(pod))
