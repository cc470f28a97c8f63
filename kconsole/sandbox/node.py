"""Simulates a node that reports on pods and runs none, and a provisioner of volumes."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec

from kconsole.model.body import Body, dig
from kconsole.model.errors import KconsoleError
from kconsole.providers.kubernetes.apply.requests import MERGE
from kconsole.providers.kubernetes.client.rest import ApiError, Client
from kconsole.providers.kubernetes.client.watch import EventBatch, ListChunk, list_and_watch
from kconsole.sandbox.pod_status import Stage, pod_status, timestamp
from kconsole.tasks import start_task

NAME = "sandbox-node"
_ATTEMPTS = 60
_GONE_OR_REPLACED = (404, 409, 422)
_PROVISIONER = "kconsole.invalid/sandbox"
_CAPACITY = {"cpu": "64", "memory": "256Gi", "pods": "2000", "ephemeral-storage": "1Ti"}
_STRATEGIC = "application/strategic-merge-patch+json"


class Node:
    """Plays the kubelet and a CSI provisioner. `delay` is the seconds that a stage takes."""

    def __init__(self, client: Client, delay: float) -> None:
        self._client = client
        self._delay = delay
        self._handled: set[tuple[object, ...]] = set()

    async def register(self, kubelet_port: int) -> None:
        """Create the Node object and a default StorageClass."""
        labels = {"kubernetes.io/hostname": NAME, "kubernetes.io/os": "linux"}
        status = {
            "capacity": _CAPACITY,
            "allocatable": _CAPACITY,
            "conditions": [{"type": "Ready", "status": "True", "reason": "Simulated"}],
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet_port}},
            "nodeInfo": {"kubeletVersion": "simulated"},
        }
        send = self._client.request
        await send(
            "POST",
            "/api/v1/nodes",
            body={"metadata": {"name": NAME, "labels": labels}, "status": status},
        )
        # Admission taints a new node as not ready, and the controller that would lift that is off.
        await send(
            "PATCH", f"/api/v1/nodes/{NAME}", body={"spec": {"taints": None}}, content_type=MERGE
        )
        default = {"storageclass.kubernetes.io/is-default-class": "true"}
        standard = {
            "metadata": {"name": "standard", "annotations": default},
            "provisioner": _PROVISIONER,
        }
        await send("POST", "/apis/storage.k8s.io/v1/storageclasses", body=standard)

    def start(self) -> None:
        """Start watching this node's pods, and all claims and volumes."""
        for path, field_selector, handle in (
            ("/api/v1/pods", f"spec.nodeName={NAME}", self._run_pod),
            ("/api/v1/persistentvolumeclaims", "", self._provision_volume),
            ("/api/v1/persistentvolumes", "", self._reclaim_volume),
        ):
            start_task(self._watch(path, field_selector, handle), f"sandbox watch of {path}")

    async def _watch(
        self, path: str, field_selector: str, handle: Callable[[Body], Awaitable[None]]
    ) -> None:
        """Watch a collection, and handle each added or changed object in a task of its own."""
        async for update in list_and_watch(self._client, path, {"fieldSelector": field_selector}):
            if isinstance(update, ListChunk):
                found = msgspec.json.decode(update.raw)["items"]
            elif isinstance(update, EventBatch):
                found = [
                    msgspec.json.decode(e.object) for e in update.events if e.type != "DELETED"
                ]
            else:
                continue
            for obj in found:
                name = f"sandbox update of {path}/{obj['metadata']['name']}"
                start_task(self._handle_once(handle, obj), name)

    async def _handle_once(self, handle: Callable[[Body], Awaitable[None]], obj: Body) -> None:
        """Handle an object once for each step of its life, retrying while the server restarts."""
        metadata = obj["metadata"]
        # Our own writes to an object's status leave this as it is.
        step = (
            metadata["uid"],
            metadata.get("generation"),
            "deletionTimestamp" in metadata,
            dig(obj, "status", "phase") == "Released",
            dig(metadata, "annotations", "volume.kubernetes.io/storage-provisioner"),
        )
        if step in self._handled:
            return
        self._handled.add(step)
        for _ in range(_ATTEMPTS):
            try:
                await handle(obj)
                return
            except KconsoleError as error:
                if isinstance(error, ApiError) and error.code in _GONE_OR_REPLACED:
                    return
            await asyncio.sleep(1)

    async def _run_pod(self, pod: Body) -> None:
        """Take a pod's status through its stages, or complete its graceful deletion."""
        metadata, spec = pod["metadata"], pod["spec"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        if "deletionTimestamp" in metadata:
            await asyncio.sleep(self._delay / 3)
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
            await self._client.request("DELETE", path, body=options)
            return
        if dig(pod, "status", "phase") in ("Succeeded", "Failed"):
            return
        stages = [Stage.STARTING, Stage.STARTED]
        if spec.get("restartPolicy") != "Always":
            stages.append(Stage.ENDED)
        for stage in stages:
            if stage is not Stage.STARTING:
                await asyncio.sleep(self._delay)
            patch = {"metadata": {"uid": metadata["uid"]}, "status": pod_status(pod, stage)}
            await self._client.request(
                "PATCH", f"{path}/status", body=patch, content_type=_STRATEGIC
            )
            if stage is Stage.STARTED:
                await self._record_start_event(pod, patch["status"]["containerStatuses"])

    async def _record_start_event(self, pod: Body, statuses: list[Body]) -> None:
        """Create the Event that says that a pod's containers started, or are backing off."""
        involved = {"kind": "Pod", **{k: pod["metadata"][k] for k in ("name", "namespace", "uid")}}
        waiting = next(filter(None, (dig(each, "state", "waiting") for each in statuses)), None)
        event = {
            "metadata": {"generateName": f"{involved['name']}."},
            "involvedObject": involved,
            "type": "Warning" if waiting else "Normal",
            "reason": "BackOff" if waiting else "Started",
            "message": waiting["message"] if waiting else "Started the containers (simulated)",
            "lastTimestamp": timestamp(),
        }
        with suppress(ApiError):
            await self._client.request(
                "POST", f"/api/v1/namespaces/{involved['namespace']}/events", body=event
            )

    async def _provision_volume(self, claim: Body) -> None:
        """Create a PersistentVolume for an unbound claim that awaits a provisioner."""
        metadata, spec = claim["metadata"], claim["spec"]
        provisioner = dig(metadata, "annotations", "volume.kubernetes.io/storage-provisioner")
        if provisioner and not spec.get("volumeName"):
            annotations = {"pv.kubernetes.io/provisioned-by": provisioner}
            volume = {
                "metadata": {"name": f"pvc-{metadata['uid']}", "annotations": annotations},
                "spec": {
                    **{key: spec[key] for key in ("accessModes", "storageClassName", "volumeMode")},
                    "capacity": {"storage": spec["resources"]["requests"]["storage"]},
                    "claimRef": {key: metadata[key] for key in ("name", "namespace", "uid")},
                    "persistentVolumeReclaimPolicy": "Delete",
                    "csi": {"driver": "sandbox.kconsole.invalid", "volumeHandle": metadata["uid"]},
                },
            }
            await self._client.request("POST", "/api/v1/persistentvolumes", body=volume)

    async def _reclaim_volume(self, volume: Body) -> None:
        """Delete a released PersistentVolume whose reclaim policy is Delete."""
        released = dig(volume, "status", "phase") == "Released"
        if released and volume["spec"].get("persistentVolumeReclaimPolicy") == "Delete":
            await self._client.request(
                "DELETE", f"/api/v1/persistentvolumes/{volume['metadata']['name']}"
            )
