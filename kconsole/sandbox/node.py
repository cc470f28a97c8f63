"""Simulates a node, whose annotation `sandbox` can take it down or put it under pressure."""

from contextlib import suppress

from kconsole.model.body import Body, dig
from kconsole.providers.kubernetes.apply.requests import MERGE
from kconsole.providers.kubernetes.client.answers import ApiError
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.objects.fields import condition, items
from kconsole.sandbox.container_life import timestamp
from kconsole.sandbox.controller import start_controller
from kconsole.sandbox.pod_runner import PodRunner
from kconsole.tasks import start_task

NAMES = ("sandbox-node", "sandbox-node-2")
_CAPACITY = {"cpu": "64", "memory": "256Gi", "pods": "2000", "ephemeral-storage": "1Ti"}
_PRESSURES = {
    "disk-pressure": ("DiskPressure", "KubeletHasDiskPressure", "kubelet has disk pressure"),
    "memory-pressure": (
        "MemoryPressure",
        "KubeletHasInsufficientMemory",
        "kubelet has insufficient memory available",
    ),
}
_TAINT_KEY_BY_FAULT = {
    "down": "node.kubernetes.io/unreachable",
    **{fault: f"node.kubernetes.io/{fault}" for fault in _PRESSURES},
}


class SimulatedNode:
    """Plays one kubelet, and the node lifecycle controller. A pod's stage takes `delay` seconds."""

    def __init__(
        self, client: Client, name: str, delay: float, stop_times: dict[str, float]
    ) -> None:
        """Take `delay`, the seconds that each stage of a simulated pod's life lasts."""
        self._client = client
        self._name = name
        self._path = f"/api/v1/nodes/{name}"
        self._pod_selector = f"spec.nodeName={name}"
        # In `stop_times` the runner tells the log server when each deleted pod stops, by uid.
        self._runner = PodRunner(client, delay, stop_times)
        self._simulated_fault = ""  # Such as `down`; empty for a healthy node.

    async def start(self, kubelet_port: int) -> None:
        """Create the Node object, and start watching it and its pods."""
        labels = {"kubernetes.io/hostname": self._name, "kubernetes.io/os": "linux"}
        status = {
            "capacity": _CAPACITY,
            "allocatable": _CAPACITY,
            "conditions": _conditions(fault=""),
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet_port}},
            "nodeInfo": {"kubeletVersion": "simulated"},
        }
        node = {"metadata": {"name": self._name, "labels": labels}, "status": status}
        await self._client.request("POST", "/api/v1/nodes", body=node)
        # Admission taints a new node as not ready, and the controller that would lift that is off.
        await self._patch(self._path, {"spec": {"taints": None}})
        itself = f"metadata.name={self._name}"
        start_controller(self._client, "/api/v1/nodes", self._follow_annotation, itself)
        start_controller(self._client, "/api/v1/pods", self._runner.run, self._pod_selector)

    async def _follow_annotation(self, node: Body) -> None:
        """Simulate the failure, such as `down`, in a node's `sandbox` annotation; or end it."""
        fault = dig(node, "metadata", "annotations", "sandbox", default="")
        if fault == self._simulated_fault:
            return
        taints = [
            t for t in items(node, "spec", "taints") if t["key"] not in _TAINT_KEY_BY_FAULT.values()
        ]
        if fault in _TAINT_KEY_BY_FAULT:
            taints.append({"key": _TAINT_KEY_BY_FAULT[fault], "effect": "NoSchedule"})
        await self._patch(self._path, {"spec": {"taints": taints}})
        await self._patch(f"{self._path}/status", {"status": {"conditions": _conditions(fault)}})
        if fault == "down":
            self._runner.node_is_up.clear()  # No pod starts or stops until it is set again.
            await self._mark_pods_not_ready()
        else:
            self._runner.node_is_up.set()
        self._simulated_fault = fault

    async def _mark_pods_not_ready(self) -> None:
        """Mark the node's pods as not Ready, and have each start again once the node is back."""
        listed = await self._client.get("/api/v1/pods", {"fieldSelector": self._pod_selector})
        for pod in listed["items"]:
            if condition(pod, "Ready").get("status") == "True":
                unready = {"type": "Ready", "status": "False", "lastTransitionTime": timestamp()}
                with suppress(ApiError):  # It may be gone by now.
                    await self._runner.patch_status(pod, {"conditions": [unready]})
                start_task(self._start_again(pod), f"sandbox restart of {pod['metadata']['name']}")

    async def _start_again(self, pod: Body) -> None:
        """Simulate a pod's containers anew once the node is up, unless the pod is gone."""
        with suppress(ApiError):
            await self._runner.run(pod)

    async def _patch(self, path: str, patch: Body) -> None:
        await self._client.request("PATCH", path, body=patch, content_type=MERGE)


def _conditions(fault: str) -> list[Body]:
    """Build a node's conditions for a fault such as `down`; a healthy node's for an empty one."""
    ready = {"type": "Ready", "status": "True", "reason": "Simulated"}
    if fault == "down":
        silent = "Kubelet stopped posting node status."
        ready |= {"status": "Unknown", "reason": "NodeStatusUnknown", "message": silent}
    conditions = [ready]
    if fault in _PRESSURES:
        type, reason, message = _PRESSURES[fault]
        conditions.append({"type": type, "status": "True", "reason": reason, "message": message})
    return [each | {"lastTransitionTime": timestamp()} for each in conditions]
