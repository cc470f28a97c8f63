"""Serves port forwards with a toy site, inside this process. Nothing is dialled."""

import asyncio
import random
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiohttp import web

from kconsole.model.body import Body
from kconsole.providers.kubernetes.objects.fields import items, uid_of
from kconsole.sandbox.kubelet import spdy
from kconsole.sandbox.kubelet.containers import Pods, SimulatedContainer
from kconsole.tasks import start_task

_USUAL_PORTS = (80, 8080)
"""On which a container that declares none listens."""
_CHUNK = 32 * 1024
_DATA_CHANNEL, _ERROR_CHANNEL = b"\x00", b"\x01"


async def serve_forward(pods: Pods, request: web.Request) -> web.StreamResponse:
    """Serve a port forward, over kubectl's SPDY or the WebSocket that the API server passes on.

    In SPDY, each connection opens an error stream and then a data stream, with the same request id.
    """
    pod = await pods.requested_pod(request)
    if request.headers.get("Upgrade", "").lower() == "websocket":
        return await _over_websocket(pods, pod, request)
    errors: dict[str, spdy.Stream] = {}
    with suppress(ConnectionError):
        async with spdy.upgraded(request, "portforward.k8s.io") as session:
            while True:
                stream = await session.accept()
                if stream.headers["streamtype"] == "error":
                    errors[stream.headers["requestid"]] = stream
                else:
                    error = errors.pop(stream.headers["requestid"])
                    start_task(_over_spdy(pods, pod, stream, error), "sandbox site")
    return web.Response()


async def _over_spdy(pods: Pods, pod: Body, data: spdy.Stream, error: spdy.Stream) -> None:
    """Serve one forwarded connection on its pair of SPDY streams, and close them."""
    with suppress(ConnectionError):
        if refusal := _connection_error(pods, pod, int(data.headers["port"])):
            await error.write(refusal)
        else:
            await _answer_http(pod, data.incoming, data.write)
        await data.close()
        await error.close()


async def _over_websocket(pods: Pods, pod: Body, request: web.Request) -> web.StreamResponse:
    """Serve one forwarded connection on a WebSocket. A message's first byte is its channel."""
    socket = web.WebSocketResponse(protocols=["v4.channel.k8s.io"])
    port, incoming = int(request.query["port"]), asyncio.StreamReader()

    async def receive() -> None:
        """Pass on the client's data, without each message's channel byte."""
        async for message in socket:
            if message.type is web.WSMsgType.BINARY:
                incoming.feed_data(message.data[1:])
        incoming.feed_eof()

    await socket.prepare(request)
    receiving = start_task(receive(), "sandbox site")
    with suppress(ConnectionError):
        # The protocol has each channel start with the port's number.
        for channel in (_DATA_CHANNEL, _ERROR_CHANNEL):
            await socket.send_bytes(channel + port.to_bytes(2, "little"))
        if refusal := _connection_error(pods, pod, port):
            await socket.send_bytes(_ERROR_CHANNEL + refusal)
        else:
            await _answer_http(pod, incoming, lambda data: socket.send_bytes(_DATA_CHANNEL + data))
    receiving.cancel()
    await socket.close()
    return socket


def _connection_error(pods: Pods, pod: Body, port: int) -> bytes:
    """Return the kubelet's error for a port on which no container listens; empty if one does."""
    has_stopped = time.time() >= pods.stop_time(pod)
    for spec in items(pod, "spec", "containers"):
        ports = [each["containerPort"] for each in items(spec, "ports")] or _USUAL_PORTS
        if not has_stopped and port in ports and SimulatedContainer(pod, spec["name"]).is_running:
            return b""
    inside = f'namespace "/var/run/netns/cni-{uid_of(pod)}"'
    return (
        f"error forwarding port {port} to pod {uid_of(pod)}, uid : failed to execute portforward "
        f"in network {inside}: failed to connect to localhost:{port} inside {inside}, "
        f"IPv4: dial tcp4 127.0.0.1:{port}: connect: connection refused "
        f"IPv6 dial tcp6: address localhost: no suitable address found "
    ).encode()


async def _answer_http(
    pod: Body, incoming: asyncio.StreamReader, write: Callable[[bytes], Awaitable[None]]
) -> None:
    """Answer one request: `/` with the pod's name, and `/bytes/N` with N bytes seeded by N."""
    try:
        head = await incoming.readuntil(b"\r\n\r\n")
    except (asyncio.IncompleteReadError, asyncio.LimitOverrunError):
        return
    path = head.partition(b" ")[2].partition(b" ")[0]
    status, body = "200 OK", f"Hello from {pod['metadata']['name']} (simulated)\n".encode()
    if size := re.fullmatch(rb"/bytes/(\d{1,8})", path):
        body = random.Random(int(size[1])).randbytes(int(size[1]))
    elif path != b"/":
        status, body = "404 Not Found", b"This toy site has / and /bytes/N.\n"
    headers = f"Content-Type: text/plain\r\nContent-Length: {len(body)}\r\nConnection: close"
    await write(f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n".encode())
    for start in range(0, len(body), _CHUNK):
        await write(body[start : start + _CHUNK])
