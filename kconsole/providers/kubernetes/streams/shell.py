"""Runs a shell in a container."""

import asyncio
import json
import re
from contextlib import suppress

from kconsole.model.body import Body, dig
from kconsole.model.errors import TargetError
from kconsole.model.resource import ContainerRef
from kconsole.model.streams import NoShellError, Terminal, TerminalSize
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.streams.channels import V4, V5, Channels, open_channels
from kconsole.providers.kubernetes.streams.refusals import raise_if_kubelet_is_unreachable

_SHELLS = ("bash", "sh")
_STDIN, _STATUS, _RESIZE = 0, 3, 4
_NO_SUCH_PROGRAM = re.compile(r"executable file.* not found|no such file", re.IGNORECASE)


async def find_shell(client: Client, container: ContainerRef) -> str:
    """Try each shell with a command that does nothing, and name the first that runs."""
    for shell in _SHELLS:
        with suppress(NoShellError):
            if await execute(client, container, [shell, "-c", "exit 0"], None) == 0:
                return shell
    raise NoShellError(f"The container {container.container} has neither bash nor sh.")


async def execute(
    client: Client, container: ContainerRef, command: list[str], terminal: Terminal | None
) -> int:
    """Run a command, on a terminal or with its output dropped, and return its exit code."""
    streams = ("stdin", "stdout", "tty") if terminal else ("stdout",)
    query = [
        ("container", container.container),
        *(("command", word) for word in command),
        *((stream, "true") for stream in streams),
    ]
    status = b""
    async with open_channels(client, container.pod, "exec", query, [V5, V4]) as channels:
        typing = asyncio.ensure_future(_send_input(channels, terminal))
        try:
            async for channel, data in channels.frames():
                if channel == _STATUS:
                    status += data
                elif terminal:
                    await terminal.write(data)
        finally:
            typing.cancel()
            await asyncio.wait([typing])
    try:
        return _exit_code(json.loads(status))
    except ValueError:
        raise TargetError(f"The connection to {container.pod} broke.") from None
    except TargetError as error:
        # The API server accepts the WebSocket before it dials the kubelet.
        await raise_if_kubelet_is_unreachable(client, container.pod, error)
        raise


async def _send_input(channels: Channels, terminal: Terminal | None) -> None:
    if terminal is None:
        return
    with suppress(ConnectionError):  # The other direction says how it ended.
        async for each in terminal.input():
            if isinstance(each, TerminalSize):
                size = {"Width": each.columns, "Height": each.lines}
                await channels.send(_RESIZE, json.dumps(size).encode() + b"\n")
            else:
                await channels.send(_STDIN, each)


def _exit_code(status: Body) -> int:
    """Read how a command ended; raise TargetError if it never ran."""
    if status.get("status") == "Success":
        return 0
    for cause in items(status, "details", "causes"):
        if cause.get("reason") == "ExitCode":
            return int(cause["message"])
    message = str(dig(status, "message", default="The command could not be started."))
    raise (NoShellError if _NO_SUCH_PROGRAM.search(message) else TargetError)(message)
