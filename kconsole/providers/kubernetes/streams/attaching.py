"""Joins a terminal to a container's own process."""

import asyncio
from collections.abc import AsyncIterator

from kconsole.model.body import Body
from kconsole.model.pod_tools import Attachment
from kconsole.model.resource import ContainerRef
from kconsole.model.streams import Terminal, TerminalSize
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.streams.process import run_process

_CONTAINER_LISTS = ("containers", "initContainers", "ephemeralContainers")


def attachment(pod: Body, name: str) -> Attachment:
    """Read whether a container takes input, has a terminal, and closes stdin after one attach."""
    specs = (each for field in _CONTAINER_LISTS for each in items(pod, "spec", field))
    spec = next((each for each in specs if each.get("name") == name), {})
    return Attachment(*(bool(spec.get(field)) for field in ("stdin", "tty", "stdinOnce")))


async def attach(
    client: Client, container: ContainerRef, how: Attachment, terminal: Terminal
) -> None:
    """Pass keys and output between the user's terminal and a container's own process.

    The process's stdin is never closed, since detaching must not end it.
    """
    typed: asyncio.Queue[bytes | TerminalSize] = asyncio.Queue()

    async def read_keys() -> None:
        """Queue what the user types for the container, and echo it if that has no terminal."""
        async for keys_or_size in terminal.input():
            if how.has_terminal:
                typed.put_nowait(keys_or_size)
            elif how.takes_input and isinstance(keys_or_size, bytes):
                # With no terminal at the other end, nothing there echoes, or knows the Enter key.
                typed.put_nowait(line := keys_or_size.replace(b"\r", b"\n"))
                await show(line)

    async def keys() -> AsyncIterator[bytes | TerminalSize]:
        while True:
            yield await typed.get()

    async def show(data: bytes) -> None:
        """Write the container's output to the user's terminal, with the line ends that it needs."""
        await terminal.write(data if how.has_terminal else data.replace(b"\n", b"\r\n"))

    stdin = keys() if how.takes_input else None
    # With no command, this attaches to the container's own process.
    attached = run_process(
        client, container, command=(), stdin=stdin, stdout=show, stderr=show, tty=how.has_terminal
    )
    tasks = [asyncio.ensure_future(attached), asyncio.ensure_future(read_keys())]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for task in ended:
        task.result()  # Raises the error, if any, that ended it.
