"""Takes each pod through its life as a kubelet would, with its status and events, and runs none."""

import asyncio
import time
from contextlib import suppress

from kconsole.model.body import Body, dig, put
from kconsole.providers.kubernetes.client.answers import ApiError
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import is_terminating, items, uid_of
from kconsole.providers.kubernetes.objects.relations import ObjectRef, Verb, edges_from
from kconsole.sandbox.controller import STRATEGIC_MERGE
from kconsole.sandbox.pod_status import (
    PodEvent,
    Stage,
    debug_status,
    pod_status,
    start_events,
    timestamp,
)

_LONGEST_RETRY_SECONDS = 5


class PodRunner:
    """Runs the pods of one node. `delay` is the seconds that a stage takes."""

    def __init__(self, client: Client, delay: float, stop_times: dict[str, float]) -> None:
        """Take the table in which to note, by its uid, when each deleted pod stops."""
        self._stop_times = stop_times
        self._client = client
        self._delay = delay
        self.node_is_up = asyncio.Event()
        self.node_is_up.set()

    async def run(self, pod: Body) -> None:
        """Take a pod's status through its stages, or complete its graceful deletion."""
        await self.node_is_up.wait()
        if is_terminating(pod):
            self._stop_times.setdefault(uid_of(pod), time.time() + self._delay / 4)
            await asyncio.sleep(self._delay / 3)
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": uid_of(pod)}}
            await self._client.request("DELETE", _path(pod), body=options)
            return
        if dig(pod, "status", "phase") in ("Succeeded", "Failed"):
            return
        if debugging := debug_status(pod):
            await asyncio.sleep(self._delay)
            await self.report(pod, debugging)
            return
        await self.report(pod, pod_status(pod, Stage.STARTING))
        await asyncio.sleep(self._delay)
        await self._wait_for_configuration(pod)
        await self.node_is_up.wait()
        await self.report(pod, started := pod_status(pod, Stage.STARTED))
        for event in start_events(pod):
            await self._record(pod, event)
        if pod["spec"].get("restartPolicy") != "Always":
            await asyncio.sleep(self._delay)
            await self.report(pod, pod_status(pod | {"status": started}, Stage.ENDED))

    async def report(self, pod: Body, status: Body) -> None:
        """Patch a pod's status. Raise ApiError if it is gone, or another pod has its name."""
        patch = {"metadata": {"uid": uid_of(pod)}, "status": status}
        path = f"{_path(pod)}/status"
        await self._client.request("PATCH", path, body=patch, content_type=STRATEGIC_MERGE)

    async def _wait_for_configuration(self, pod: Body) -> None:
        """Hold a pod back, saying why, until it can read each ConfigMap, Secret and key."""
        told, pause = None, self._delay
        while obstacle := await self._first_obstacle(pod):
            if obstacle != told:
                told = obstacle
                error = obstacle.message.removeprefix("Error: ")
                is_config_error = obstacle.reason == "Failed"
                status = pod_status(pod, Stage.STARTING, error if is_config_error else "")
                await self.report(pod, status)
                await self._record(pod, obstacle)
            await asyncio.sleep(pause := min(2 * pause, _LONGEST_RETRY_SECONDS))
            await self.report(pod, {})  # Ends this wait once the pod is gone.

    async def _first_obstacle(self, pod: Body) -> PodEvent | None:
        """Return the kubelet's complaint about a volume or a variable; None if it has none."""
        for volume in items(pod, "spec", "volumes"):
            if error := await self._first_missing(put(pod, ("spec",), {"volumes": [volume]})):
                message = f'MountVolume.SetUp failed for volume "{volume["name"]}" : {error}'
                return PodEvent("Warning", "FailedMount", message)
        if error := await self._first_missing(put(pod, ("spec", "volumes"), [])):
            return PodEvent("Warning", "Failed", f"Error: {error}")
        return None

    async def _first_missing(self, pod: Body) -> str:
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
            if edge.detail and edge.detail not in keys:
                return f"couldn't find key {edge.detail} in {kind} {ref.namespace}/{ref.name}"
        return ""

    async def _record(self, pod: Body, event: PodEvent) -> None:
        namespace, name = _names(pod)
        involved = {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": name}
        body = {
            "metadata": {"generateName": f"{name}."},
            "involvedObject": involved | {"uid": uid_of(pod)},
            "type": event.type,
            "reason": event.reason,
            "message": event.message,
            "count": event.times,
            "source": {"component": "kubelet", "host": pod["spec"]["nodeName"]},
            "firstTimestamp": pod["metadata"]["creationTimestamp"],
            "lastTimestamp": timestamp(),
        }
        with suppress(ApiError):  # Its namespace may be going.
            await self._client.request("POST", f"/api/v1/namespaces/{namespace}/events", body=body)


def _names(pod: Body) -> tuple[str, str]:
    return pod["metadata"]["namespace"], pod["metadata"]["name"]


def _path(pod: Body) -> str:
    return gvk.POD_API.path(*_names(pod))
