"""Serves exec's streams as the channels of a WebSocket, which a server before 1.30 passes on."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from kconsole.tasks import start_task

_NAMES = ("stdin", "stdout", "stderr", "error", "resize")


class Channel:
    """One of exec's streams: the WebSocket messages whose first byte is its number."""

    def __init__(self, socket: web.WebSocketResponse, number: int) -> None:
        self.incoming = asyncio.StreamReader()
        self._socket = socket
        self._number = number

    async def write(self, data: bytes) -> None:
        await self._socket.send_bytes(bytes([self._number]) + data)


@asynccontextmanager
async def upgraded(request: web.Request, protocol: str) -> AsyncIterator[dict[str, Channel]]:
    """Accept a WebSocket, and give its channels by name."""
    socket = web.WebSocketResponse(protocols=[protocol])
    channels = {name: Channel(socket, number) for number, name in enumerate(_NAMES)}

    async def receive() -> None:
        """Hand each message to the channel that its first byte names, until the socket closes."""
        async for message in socket:
            name, data = _NAMES[message.data[0]], message.data[1:]
            # End each resize with a newline, since the shell reads them as lines of JSON.
            channels[name].incoming.feed_data(data.strip() + b"\n" if name == "resize" else data)
        for channel in channels.values():
            channel.incoming.feed_eof()

    await socket.prepare(request)
    receiving = start_task(receive(), "sandbox shell")
    try:
        yield channels
    finally:
        receiving.cancel()
        await socket.close()
