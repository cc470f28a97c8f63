"""Talks to a process in a container: one that is started for the purpose, or its own."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from enum import IntEnum

from kconsole.model.body import Body, dig
from kconsole.model.errors import TargetError
from kconsole.model.resource import ContainerRef
from kconsole.model.streams import NoShellError, TerminalSize
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.streams.channels import V4, V5, Channels, open_channels
from kconsole.providers.kubernetes.streams.refusals import raise_if_kubelet_is_unreachable

_NO_SUCH_PROGRAM = re.compile(r"executable file.* not found|no such file", re.IGNORECASE)

OutputHandler = Callable[[bytes], Awaitable[None]]


class _Channel(IntEnum):
    STDIN, STDOUT, STDERR, STATUS, RESIZE = range(5)
    CLOSE = 255
    """Its data names a channel that has ended. Only the protocol's version 5 heeds it."""


async def drop(_: bytes) -> None:
    """Take output that nobody reads."""


async def run_process(
    client: Client,
    container: ContainerRef,
    command: Sequence[str],
    *,
    stdin: AsyncIterator[bytes | TerminalSize] | None = None,
    stdout: OutputHandler = drop,
    stderr: OutputHandler = drop,
    tty: bool = False,
) -> int:
    """Run a command, or with none attach to the container's own, and return its exit code.

    Raise NoShellError if the container lacks the program. A terminal has no stderr of its own.
    """
    streams = {"stdin": stdin is not None, "stdout": True, "stderr": not tty, "tty": tty}
    query = [
        ("container", container.container),
        *(("command", word) for word in command),
        *((stream, "true") for stream, is_wanted in streams.items() if is_wanted),
    ]
    status, subresource = b"", "exec" if command else "attach"
    async with open_channels(client, container.pod, subresource, query, [V5, V4]) as channels:
        sending = asyncio.ensure_future(_send(channels, stdin, closes=not tty))
        try:
            async for channel, data in channels.frames():
                if channel == _Channel.STATUS:
                    status += data
                else:
                    await (stderr if channel == _Channel.STDERR else stdout)(data)
        finally:
            sending.cancel()
            await asyncio.wait([sending])
    try:
        return _exit_code(json.loads(status))
    except ValueError:
        raise TargetError(f"The connection to {container.pod} broke.") from None
    except TargetError as error:
        # The API server accepts the WebSocket before it dials the kubelet.
        await raise_if_kubelet_is_unreachable(client, container.pod, error)
        raise


async def _send(
    channels: Channels, stdin: AsyncIterator[bytes | TerminalSize] | None, *, closes: bool
) -> None:
    """Send a process its input and terminal resizes. With `closes`, close its stdin at the end."""
    if stdin is None:
        return
    with suppress(ConnectionError):  # Whoever reads the output reports a broken connection.
        async for typed in stdin:
            if isinstance(typed, TerminalSize):
                size = {"Width": typed.columns, "Height": typed.lines}
                await channels.send(_Channel.RESIZE, json.dumps(size).encode() + b"\n")
            else:
                await channels.send(_Channel.STDIN, typed)
        if closes:
            await channels.send(_Channel.CLOSE, bytes([_Channel.STDIN]))


def _exit_code(status: Body) -> int:
    """Read how a command ended; raise TargetError if it never ran."""
    if status.get("status") == "Success":
        return 0
    for cause in items(status, "details", "causes"):
        if cause.get("reason") == "ExitCode":
            return int(cause["message"])
    message = str(dig(status, "message", default="The command could not be started."))
    raise (NoShellError if _NO_SUCH_PROGRAM.search(message) else TargetError)(message)
