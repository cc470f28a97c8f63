"""Runs a shell in a container."""

from collections.abc import Sequence
from contextlib import suppress

from kconsole.model.resource import ContainerRef
from kconsole.model.streams import NoShellError, Terminal
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.streams.process import run_process

_SHELLS = ("bash", "sh")


async def find_shell(client: Client, container: ContainerRef) -> str:
    """Try each shell with a command that does nothing, and name the first that runs."""
    for shell in _SHELLS:
        with suppress(NoShellError):
            if await run_process(client, container, [shell, "-c", "exit 0"]) == 0:
                return shell
    raise NoShellError(f"The container {container.container} has neither bash nor sh.")


async def execute(
    client: Client, container: ContainerRef, command: Sequence[str], terminal: Terminal
) -> int:
    """Run a command on a terminal, and return its exit code."""
    return await run_process(
        client, container, command, stdin=terminal.input(), stdout=terminal.write, tty=True
    )
