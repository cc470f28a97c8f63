"""Runs one sandbox as a process of its own, and takes it down when its standard input closes.

Each line of input asks for a restart of the API server. Each reply is one line of JSON.
"""

import asyncio
import json
import os
import shutil
import signal
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from kconsole.model.errors import KconsoleError, TargetError
from kconsole.model.value_class import value_class
from kconsole.sandbox.control_plane import ControlPlane
from kconsole.tasks import start_task

_STARTUP_SECONDS = 180
_POLL_SECONDS = 0.2


@value_class()
class SupervisorConfig:
    """What `Sandbox` passes to this process, as JSON in its one argument."""

    folder: str
    programs: str
    delay: float
    controllers: bool
    samples: bool
    usage: bool
    nodes: int
    admission_webhooks: bool
    real_node: bool


async def supervise(config: SupervisorConfig) -> None:
    """Run the sandbox until input ends or a signal comes, then delete it and exit."""
    folder, programs = Path(config.folder), Path(config.programs)
    commands = asyncio.StreamReader()
    loop = asyncio.get_running_loop()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(commands), sys.stdin)
    for signal_number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(signal_number, commands.feed_eof)
    restarts: asyncio.Queue[None] = asyncio.Queue()
    # The servers get this port as their proxy, so that no request leaves the machine. It is bound
    # and not listening, so that it stays ours and refuses every connection.
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        plane = ControlPlane(
            folder,
            programs,
            closed_port.getsockname()[1],
            admission_webhooks=config.admission_webhooks,
            real_node=config.real_node,
        )
        serving = start_task(_serve(plane, config, restarts), "sandbox control plane")
        serving.add_done_callback(lambda _: commands.feed_eof())
        try:
            while await commands.readline():  # Each line asks for a restart of the API server.
                restarts.put_nowait(None)
            if serving.done():  # It ends only by failing.
                _reply({"error": str(serving.exception())})
        finally:
            plane.stop()
            shutil.rmtree(folder, ignore_errors=True)
            os._exit(0)  # Its own servers have nothing to finish.


async def _serve(
    plane: ControlPlane,
    config: SupervisorConfig,
    restarts: asyncio.Queue[None],
) -> None:
    """Start every server, reply with the sandbox's variables, then serve restarts for ever."""
    plane.start_etcd()
    plane.start_api_server()
    # These imports take a second, which the API server needs anyway.
    from kconsole.model.provider import LoginPrompt
    from kconsole.providers.kubernetes.client.kubeconfig import Kubeconfig
    from kconsole.providers.kubernetes.client.rest import Client
    from kconsole.sandbox import metrics, node, storage
    from kconsole.sandbox.aws import emulator
    from kconsole.sandbox.kubelet import server as kubelet

    client = Client(Kubeconfig(str(plane.kubeconfig)).context(), LoginPrompt())

    async def retry_until_success(request: Callable[[], Awaitable[object]]) -> None:
        """Repeat a request until it succeeds. Raise TargetError if a server exits first."""
        for _ in range(int(_STARTUP_SECONDS / _POLL_SECONDS)):
            plane.raise_if_exited()
            with suppress(KconsoleError):
                await request()
                return
            await asyncio.sleep(_POLL_SECONDS)
        raise TargetError("the API server did not become ready")

    await retry_until_success(lambda: client.request("GET", "/readyz"))
    if config.controllers:
        plane.start_controllers()
        stop_times: dict[str, float] = {}  # Nodes tell the log server when deleted pods stop.
        kubelet_port = await kubelet.serve(Path(config.folder), client, stop_times)
        for name in node.NAMES[: config.nodes]:
            await node.SimulatedNode(client, name, config.delay, stop_times).start(kubelet_port)
        await storage.start_provisioner(client)
        if config.usage:
            await metrics.start(client)
        # No pod can be made until the controllers have made the default ServiceAccount.
        await retry_until_success(
            lambda: client.get("/api/v1/namespaces/default/serviceaccounts/default")
        )
    _reply(
        {
            "KUBECONFIG": str(plane.kubeconfig),
            **await emulator.serve(config.delay, samples=config.samples),
        }
    )
    while True:
        await restarts.get()
        plane.start_api_server()
        await retry_until_success(lambda: client.request("GET", "/readyz"))
        _reply(message={})  # Tells the parent that the API server has restarted.


def _reply(message: dict[str, str]) -> None:
    """Send one message to the parent, if that is still there."""
    with suppress(BrokenPipeError):
        print(json.dumps(message), flush=True)


if __name__ == "__main__":
    os.umask(0o077)
    asyncio.run(supervise(SupervisorConfig(**json.loads(sys.argv[1]))))
