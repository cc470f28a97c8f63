"""Carries TCP connections to a port of whichever pod is behind an object."""

import asyncio
from contextlib import suppress

from kconsole.model.body import Body, dig
from kconsole.model.errors import ForbiddenError, TargetError
from kconsole.model.streams import Connection, Port
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.informers import InformerPool, Subscription
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.graph.relations import workload_of
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import containers, is_terminating, items, uid_of
from kconsole.providers.kubernetes.objects.gvk import POD_API, GroupKind
from kconsole.providers.kubernetes.streams.channels import V4, Channels, open_channels
from kconsole.providers.kubernetes.streams.pods import is_unwell, pods_behind, refreshed
from kconsole.providers.kubernetes.streams.refusals import forward_failure, missing_verbs

_DATA, _ERROR = 0, 1
_WAIT_FOR_POD_SECONDS = 20
"""How long a connection waits for a pod, as in a rollout that stops all before it starts any."""
_LINGER_SECONDS = 5
"""How long the pod may stay silent once the client has sent its last byte."""


def declared_ports(obj: Body) -> list[Port]:
    """Return the TCP ports of a Service, or of the containers of a pod or a workload."""
    found = [port for _, container in containers(obj) for port in items(container, "ports")]
    if GroupKind.of(obj) == gvk.SERVICE:
        found = items(obj, "spec", "ports")
    return [
        Port(each.get("containerPort") or each["port"], each.get("name", ""))
        for each in found
        if each.get("protocol", "TCP") == "TCP"
    ]


class Forwarder:
    """Forwards connections to a pod, workload or Service, staying with one pod while it is well."""

    def __init__(self, cluster: Cluster, informers: InformerPool, obj: Body, port: int) -> None:
        self._cluster = cluster
        self._subscription = Subscription(informers)
        self._destination = obj
        self._port = port
        self._current_pod_uid = ""
        self._workload: Body | None = None
        """The workload that owns a forwarded pod; None until read, and empty if that fails."""

    def close(self) -> None:
        self._subscription.close()

    async def check_rights(self) -> None:
        """Raise ForbiddenError if the user lacks a verb that a port forward needs."""
        namespace = ObjectRef.of(self._destination).namespace
        pod = self._cluster.address(POD_API, namespace, await self.choose_pod())
        if missing := await missing_verbs(self._cluster.client, pod, "portforward"):
            raise ForbiddenError(f"You may not forward to it: {missing}")

    async def choose_pod(self) -> str:
        """Name the pod to forward to; raise TargetError if none runs, or it lacks the port."""
        pod = await self._select_pod()
        if pod is None:
            raise TargetError(f"{ObjectRef.of(self._destination)} has no running pod.")
        self._resolve_port_on(pod)  # Raises if the pod lacks the port.
        return str(pod["metadata"]["name"])

    async def carry(self, connection: Connection) -> None:
        """Relay one local connection to a pod until it ends, first waiting a while for a pod."""
        pod = None
        with suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_FOR_POD_SECONDS):
                while (pod := await self._select_pod()) is None:
                    await self._subscription.wait_changed(0.5)
        if pod is None:
            raise TargetError(f"{ObjectRef.of(self._destination)} has no running pod.")
        address, port = self._cluster.address_of(POD_API, pod), self._resolve_port_on(pod)
        # V4 is the WebSocket subprotocol v4.channel.k8s.io.
        async with open_channels(
            self._cluster.client, address, "portforward", [("ports", port)], [V4]
        ) as channels:
            if error := await _relay(connection, channels):
                raise TargetError(forward_failure(error, address.name, port))

    async def _select_pod(self) -> Body | None:
        """Choose a running pod: a ready one, then the one in use, then the newest; None if none.

        Where the forward is to a single pod that has gone, its workload's other pods are
        candidates.
        """
        self._destination = await refreshed(self._cluster, self._destination, self._subscription)
        pods = await self._running_behind(self._destination)
        if GroupKind.of(self._destination) == gvk.POD:
            if self._workload is None:
                self._workload = await self._read_workload() or {}  # So a failure is not retried.
            # A StatefulSet's pods differ from each other, and each comes back under its own name.
            if not pods and self._workload and GroupKind.of(self._workload) != gvk.STATEFUL_SET:
                pods = await self._running_behind(self._workload)

        def rank(pod: Body) -> tuple[bool, bool, str]:
            return (
                not is_unwell(pod),
                uid_of(pod) == self._current_pod_uid,
                pod["metadata"]["creationTimestamp"],
            )

        best = max(pods, key=rank, default=None)
        self._current_pod_uid = uid_of(best)
        return best

    async def _running_behind(self, obj: Body) -> list[Body]:
        """List an object's running pods; of a DaemonSet's, those on the forwarded pod's node."""
        pods = await pods_behind(self._cluster, obj, self._subscription)
        node = dig(self._destination, "spec", "nodeName")
        if GroupKind.of(obj) == gvk.DAEMON_SET and node:
            pods = [pod for pod in pods if pod["spec"].get("nodeName") == node]
        return [p for p in pods if dig(p, "status", "phase") == "Running" and not is_terminating(p)]

    async def _read_workload(self) -> Body | None:
        """Read the workload that made the forwarded pod; None if that cannot be done."""
        ref = workload_of(self._destination)
        with suppress(ForbiddenError):
            if api := await self._cluster.api(ref.kind):
                return await self._cluster.client.find(api.path(ref.namespace, ref.name))
        return None

    def _resolve_port_on(self, pod: Body) -> str:
        """Return the pod's own port: for a Service, the one that its port leads to."""
        if GroupKind.of(self._destination) != gvk.SERVICE:
            return str(self._port)
        ports = items(self._destination, "spec", "ports")
        # One number may be listed for UDP too, with another target. A forward carries only TCP.
        tcp_ports = (each for each in ports if each.get("protocol", "TCP") == "TCP")
        served = next((each for each in tcp_ports if each["port"] == self._port), None)
        if served is None:
            raise TargetError(f"{ObjectRef.of(self._destination)} has no TCP port {self._port}.")
        target = served.get("targetPort", self._port)
        named = (port.number for port in declared_ports(pod) if port.name == target)
        number = target if isinstance(target, int) else next(named, None)
        if number is None:
            raise TargetError(f"The pod {pod['metadata']['name']} has no port named '{target}'.")
        return str(number)


async def _relay(connection: Connection, channels: Channels) -> str:
    """Copy bytes both ways between a local connection and a pod. Return any error from the node.

    The protocol has no half-close, so after the client's last byte the relay ends once the pod has
    been silent for _LINGER_SECONDS. That timer is off while a write to the client is under way.
    """
    loop, opened_channels = asyncio.get_running_loop(), set()

    async def upload() -> None:
        """Send the client's bytes to the pod, and then start the timer for the pod's silence."""
        with suppress(ConnectionError):  # The error channel may yet say why.
            while data := await connection.read():
                await channels.send(_DATA, data)
        if not is_writing_to_client:
            silence_timeout.reschedule(loop.time() + _LINGER_SECONDS)

    is_writing_to_client = False
    with suppress(TimeoutError, ConnectionError):
        async with asyncio.timeout(None) as silence_timeout:
            uploading = asyncio.ensure_future(upload())
            try:
                async for channel, data in channels.frames():
                    if channel not in opened_channels:  # A first frame holds only the port number.
                        opened_channels.add(channel)
                    elif channel == _ERROR:
                        return data.decode(errors="replace")
                    else:
                        is_writing_to_client = True
                        silence_timeout.reschedule(None)
                        await connection.write(data)
                        is_writing_to_client = False
                        if uploading.done():
                            silence_timeout.reschedule(loop.time() + _LINGER_SECONDS)
            finally:
                uploading.cancel()
    return ""
