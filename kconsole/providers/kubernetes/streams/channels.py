"""Opens the WebSocket of a pod's exec or port forward, whose frames each name a channel."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import aiohttp

from kconsole.model.errors import ForbiddenError
from kconsole.model.state import Address
from kconsole.providers.kubernetes.client.answers import ApiError, ApiForbiddenError
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.objects.gvk import POD_API
from kconsole.providers.kubernetes.streams.refusals import (
    missing_verbs,
    raise_if_kubelet_is_unreachable,
)

V4, V5 = "v4.channel.k8s.io", "v5.channel.k8s.io"
_KEEP_ALIVE_SECONDS = 30


class Channels:
    """A WebSocket on which each frame's first byte names a channel, such as stdout."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket

    async def send(self, channel: int, data: bytes) -> None:
        await self._socket.send_bytes(bytes([channel]) + data)

    async def frames(self) -> AsyncIterator[tuple[int, bytes]]:
        """Yield each frame's channel and data, until the connection ends, be it well or not."""
        while True:
            try:
                message = await self._socket.receive(_KEEP_ALIVE_SECONDS)
            except TimeoutError:
                await self._socket.ping()  # Load balancers drop a connection that is silent.
                continue
            if message.type is not aiohttp.WSMsgType.BINARY:
                return
            if message.data:
                yield message.data[0], message.data[1:]


@asynccontextmanager
async def open_channels(
    client: Client,
    pod: Address,
    subresource: str,
    query: Sequence[tuple[str, str]],
    protocols: Sequence[str],
) -> AsyncIterator[Channels]:
    """Open a WebSocket to a pod's subresource. A refusal names the missing verb, or the node."""
    path = f"{POD_API.path(pod.scope, pod.name)}/{subresource}"
    try:
        async with client.websocket(path, query, protocols) as socket:
            yield Channels(socket)
    except ApiForbiddenError as error:
        # When 'create' is what is missing, the server's message does not say so.
        if missing := await missing_verbs(client, pod, subresource):
            raise ForbiddenError(f"{str(error).rstrip(': ')}. {missing}") from error
        raise
    except ApiError as error:
        await raise_if_kubelet_is_unreachable(client, pod, error)
        raise
