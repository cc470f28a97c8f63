"""The one simulated part: a node that reports on pods and runs none, and provisions claims."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from kconsole.model.body import Body, dig
from kconsole.model.errors import KconsoleError
from kconsole.providers.kubernetes.apply.requests import MERGE
from kconsole.providers.kubernetes.client.rest import ApiError, Client
from kconsole.providers.kubernetes.client.watch import ListChunk, list_and_watch

NAME = "sandbox-node"
_PROVISIONER = "kconsole.invalid/sandbox"
_CAPACITY = {"cpu": "64", "memory": "256Gi", "pods": "2000", "ephemeral-storage": "1Ti"}
_STRATEGIC = "application/strategic-merge-patch+json"


def fate(image: str) -> str:
    """What becomes of a container, going by its image's tag: 'bad', 'crash', or neither."""
    tag = image.rpartition("/")[2].partition(":")[2]
    return tag if tag in ("bad", "crash") else ""


class Node:
    def __init__(self, client: Client, delay: float) -> None:
        self._client = client
        self._delay = delay
        self._tasks: set[asyncio.Future[None]] = set()
        self._handled: set[tuple[object, ...]] = set()

    async def register(self, kubelet_port: int) -> None:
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
        self._spawn(self._each("/api/v1/pods", f"spec.nodeName={NAME}", self._pod))
        self._spawn(self._each("/api/v1/persistentvolumeclaims", "", self._claim))
        self._spawn(self._each("/api/v1/persistentvolumes", "", self._volume))

    def _spawn(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _each(
        self, path: str, fields: str, handle: Callable[[Body], Awaitable[None]]
    ) -> None:
        async for news in list_and_watch(self._client, path, {"fieldSelector": fields}):
            if isinstance(news, ListChunk):
                found = msgspec.json.decode(news.raw)["items"]
            elif isinstance(news, list):
                found = [msgspec.json.decode(e.object) for e in news if e.type != "DELETED"]
            else:
                continue
            for obj in found:
                self._spawn(self._persist(handle, obj))

    async def _persist(self, handle: Callable[[Body], Awaitable[None]], obj: Body) -> None:
        """Handle an object once for each step of its life, through a restart of the server."""
        metadata = obj["metadata"]
        step = (
            metadata["uid"],
            metadata.get("generation"),
            "deletionTimestamp" in metadata,
            dig(obj, "status", "phase") == "Released",
            dig(metadata, "annotations", "volume.kubernetes.io/storage-provisioner"),
        )
        if step not in self._handled:
            self._handled.add(step)
            for _ in range(60):
                try:
                    return await handle(obj)
                except KconsoleError as error:
                    if isinstance(error, ApiError) and error.code in (404, 409, 422):
                        return None
                await asyncio.sleep(1)
        return None

    async def _pod(self, pod: Body) -> None:
        metadata, spec = pod["metadata"], pod["spec"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        if "deletionTimestamp" in metadata:
            await asyncio.sleep(self._delay / 3)
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
            await self._client.request("DELETE", path, body=options)
            return
        if dig(pod, "status", "phase") in ("Succeeded", "Failed"):
            return
        runs_once = spec.get("restartPolicy") != "Always"
        for number, step in enumerate(("starting", "started", "ended")[: 3 if runs_once else 2]):
            await asyncio.sleep(self._delay if number else 0)
            patch = {"metadata": {"uid": metadata["uid"]}, "status": _status(pod, step)}
            await self._client.request(
                "PATCH", f"{path}/status", body=patch, content_type=_STRATEGIC
            )
            if step == "started":
                await self._tell(pod, patch["status"]["containerStatuses"])

    async def _tell(self, pod: Body, statuses: list[Body]) -> None:
        about = {"kind": "Pod", **{k: pod["metadata"][k] for k in ("name", "namespace", "uid")}}
        waiting = next(filter(None, (dig(s, "state", "waiting") for s in statuses)), None)
        event = {
            "metadata": {"generateName": f"{about['name']}."},
            "involvedObject": about,
            "type": "Warning" if waiting else "Normal",
            "reason": "BackOff" if waiting else "Started",
            "message": waiting["message"] if waiting else "Started the containers (simulated)",
            "lastTimestamp": _now(),
        }
        with suppress(ApiError):
            await self._client.request(
                "POST", f"/api/v1/namespaces/{about['namespace']}/events", body=event
            )

    async def _claim(self, claim: Body) -> None:
        metadata, spec = claim["metadata"], claim["spec"]
        provisioner = dig(metadata, "annotations", "volume.kubernetes.io/storage-provisioner")
        if provisioner and not spec.get("volumeName"):
            marks = {"pv.kubernetes.io/provisioned-by": provisioner}
            volume = {
                "metadata": {"name": f"pvc-{metadata['uid']}", "annotations": marks},
                "spec": {
                    **{key: spec[key] for key in ("accessModes", "storageClassName", "volumeMode")},
                    "capacity": {"storage": spec["resources"]["requests"]["storage"]},
                    "claimRef": {key: metadata[key] for key in ("name", "namespace", "uid")},
                    "persistentVolumeReclaimPolicy": "Delete",
                    "csi": {"driver": "sandbox.kconsole.invalid", "volumeHandle": metadata["uid"]},
                },
            }
            await self._client.request("POST", "/api/v1/persistentvolumes", body=volume)

    async def _volume(self, volume: Body) -> None:
        released = dig(volume, "status", "phase") == "Released"
        if released and volume["spec"].get("persistentVolumeReclaimPolicy") == "Delete":
            await self._client.request(
                "DELETE", f"/api/v1/persistentvolumes/{volume['metadata']['name']}"
            )


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _status(pod: Body, step: str) -> Body:
    spec = pod["spec"]
    statuses = [_container(container, step, spec) for container in spec["containers"]]
    fates = {fate(c["image"]) for c in (*spec["containers"], *spec.get("initContainers", ()))}
    initial = [
        _container(c, "starting" if step == "starting" else "ended", spec)
        for c in spec.get("initContainers", ())
    ]
    ready = step == "started" and fates == {""}
    phase = "Pending" if step == "starting" or "bad" in fates else "Running"
    if step == "ended" and phase == "Running":
        phase = (
            "Succeeded"
            if fates == {""}
            else "Failed"
            if spec["restartPolicy"] == "Never"
            else phase
        )
    flags = {
        "Initialized": not any(fate(s["image"]) for s in initial),
        "ContainersReady": ready,
        "Ready": ready,
    }
    return {
        "phase": phase,
        "observedGeneration": pod["metadata"].get("generation", 0),
        "startTime": dig(pod, "status", "startTime", default=_now()),
        "containerStatuses": statuses,
        "initContainerStatuses": initial,
        "conditions": [
            {"type": t, "status": str(on), "lastTransitionTime": _now()} for t, on in flags.items()
        ],
    }


def _container(container: Body, step: str, spec: Body) -> Body:
    name, image = container["name"], container["image"]
    status: Body = {"name": name, "image": image, "imageID": "", "ready": False, "restartCount": 0}
    crash = {"terminated": {"exitCode": 1, "reason": "Error"}}
    if step == "starting":
        return status | {"state": {"waiting": {"reason": "ContainerCreating"}}}
    if fate(image) == "bad":
        pulling = {"reason": "ImagePullBackOff", "message": f'Back-off pulling image "{image}"'}
        return status | {"state": {"waiting": pulling}}
    if fate(image) == "crash":
        if spec["restartPolicy"] == "Never" and step == "ended":
            return status | {"state": crash}
        looping = {
            "reason": "CrashLoopBackOff",
            "message": f"back-off restarting failed container {name}",
        }
        return status | {"state": {"waiting": looping}, "lastState": crash, "restartCount": 3}
    if step == "ended" and container.get("restartPolicy") != "Always":
        return status | {"state": {"terminated": {"exitCode": 0, "reason": "Completed"}}}
    return status | {"state": {"running": {"startedAt": _now()}}, "ready": True, "started": True}
