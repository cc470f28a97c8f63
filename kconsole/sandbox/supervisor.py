"""The process that runs one sandbox, and takes it down when its standard input closes."""

import asyncio
import json
import os
import shutil
import signal
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kconsole.model.errors import KconsoleError, TargetError
from kconsole.sandbox.control_plane import ControlPlane

_PATIENCE = 180


@dataclass(frozen=True)
class Wishes:
    folder: str
    programs: str
    delay: float
    controllers: bool
    samples: bool


async def supervise(wishes: Wishes) -> None:
    folder, programs = Path(wishes.folder), Path(wishes.programs)
    orders = asyncio.StreamReader()
    loop = asyncio.get_running_loop()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(orders), sys.stdin)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(number, orders.feed_eof)
    restarts: asyncio.Queue[None] = asyncio.Queue()
    # Bound and not listening, so that the port stays ours and refuses every connection.
    with socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))
        plane = ControlPlane(folder, programs, dead_end.getsockname()[1])
        serving = asyncio.create_task(_serve(plane, wishes, restarts))
        serving.add_done_callback(lambda _: orders.feed_eof())
        try:
            while await orders.readline():
                restarts.put_nowait(None)
            if serving.done():
                _answer({"error": str(serving.exception())})
        finally:
            plane.stop()
            shutil.rmtree(folder, ignore_errors=True)
            os._exit(0)  # Its own servers have nothing to finish.


async def _serve(
    plane: ControlPlane,
    wishes: Wishes,
    restarts: asyncio.Queue[None],
) -> None:
    plane.start_storage()
    plane.start_api_server()
    # These imports take a second, which the API server needs anyway.
    from kconsole.model.provider import LoginPrompt
    from kconsole.providers.kubernetes.client.kubeconfig import Kubeconfig
    from kconsole.providers.kubernetes.client.rest import Client
    from kconsole.sandbox import kubelet
    from kconsole.sandbox.aws import emulator
    from kconsole.sandbox.node import Node

    client = Client(Kubeconfig(str(plane.kubeconfig)).context(), LoginPrompt())

    async def until(succeeds: Callable[[], Awaitable[object]]) -> None:
        for _ in range(_PATIENCE * 5):
            plane.check()
            with suppress(KconsoleError):
                await succeeds()
                return
            await asyncio.sleep(0.2)
        raise TargetError("the API server did not become ready")

    await until(lambda: client.request("GET", "/readyz"))
    if wishes.controllers:
        plane.start_controllers()
        node = Node(client, wishes.delay)
        await node.register(await kubelet.serve(Path(wishes.folder), client))
        node.start()
        await until(lambda: client.get("/api/v1/namespaces/default/serviceaccounts/default"))
    _answer(
        {"KUBECONFIG": str(plane.kubeconfig), **await emulator.serve(wishes.delay, wishes.samples)}
    )
    while True:
        await restarts.get()
        plane.start_api_server()
        await until(lambda: client.request("GET", "/readyz"))
        _answer({})


def _answer(answer: dict[str, str]) -> None:
    with suppress(BrokenPipeError):
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    os.umask(0o077)
    asyncio.run(supervise(Wishes(**json.loads(sys.argv[1]))))
