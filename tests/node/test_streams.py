"""Logs, shells and forwards, through the real kubelet and containerd."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from kconsole.model.errors import TargetError
from kconsole.model.selection import Selection
from kconsole.model.streams import NoShellError, TerminalSize
from kconsole.workspace.forwards import Forward
from kconsole.workspace.locating import locate, read_at
from kconsole.workspace.workspace import Workspace
from tests.support.logs import following
from tests.support.node.workloads import WORKLOADS
from tests.support.site import fetch


class ScriptedTerminal:
    def __init__(self, typed):
        self.typed, self.shown = typed, b""

    async def input(self):
        yield TerminalSize(90, 30)
        yield self.typed

    async def write(self, data):
        self.shown += data


@asynccontextmanager
async def opened(kubectl, name="pod/server"):
    """Yield the target, a resource, and its first container."""
    workspace = Workspace(Selection(namespace=kubectl.namespace))
    try:
        target, resource = await read_at(workspace.targets, await locate(workspace.targets, name))
        yield target, resource, (await target.containers(resource))[0]
    finally:
        await workspace.close()


@asynccontextmanager
async def forwarded(kubectl, port):
    """Yield the local port, and a queue of what the user is told."""
    told = asyncio.Queue()
    async with opened(kubectl) as (target, pod, _):
        forward = Forward(target.label, pod.address, port, target.port_forwarder(pod, port))
        try:
            await forward.start(0, told.put_nowait)
            yield forward.local, told
        finally:
            await forward.stop()


async def test_a_log_is_followed_from_its_first_line(server):
    async with following("pod/server", server.namespace) as followed:
        await followed.until(followed.count)
        earlier = followed.count()
        await followed.until(lambda: followed.count() > earlier + 1)
    lines = followed.lines["server"]
    assert lines == [f"tick {number}" for number in range(1, len(lines) + 1)]


async def test_a_shell_runs_on_a_terminal_and_gives_its_exit_code(server):
    terminal = ScriptedTerminal(b"echo $((6 * 7)) on $(hostname) $(tty); exit 3\n")
    async with opened(server) as (target, _, container):
        assert await target.find_shell(container) == "sh"
        assert await target.run_shell(container, "sh", terminal) == 3
    assert b"42 on server /dev/pts/" in terminal.shown


async def test_a_forward_reaches_the_pod(server):
    async with forwarded(server, 8080) as (local, _):
        assert await asyncio.to_thread(fetch, local) == b"ok\n"


async def test_a_closed_port_is_one_sentence(server):
    async with forwarded(server, 81) as (local, told):
        _, writer = await asyncio.open_connection("127.0.0.1", local)
        assert (
            await told.get() == f"Port {local}: Nothing listens on localhost:81 in the pod server."
        )
        writer.close()


@pytest.mark.whole_set
async def test_an_image_without_a_shell_is_recognised(kubectl):
    kubectl.start(*WORKLOADS["no-shell"].objects)
    async with opened(kubectl, "deploy/no-shell") as (target, _, container):
        with pytest.raises(NoShellError):
            await target.find_shell(container)


@pytest.mark.whole_set
async def test_a_kubelet_that_is_down_is_named_and_the_log_carries_on(server, node):
    said = "The kubelet on the node localhost cannot be reached: "
    async with following("pod/server", server.namespace) as followed:
        await followed.until(followed.count)
        node.run("kubelet-stop")
        try:
            await followed.until(lambda: followed.latest.problem)
            assert followed.latest.problem.startswith(said)
            async with opened(server) as (target, _, container):
                with pytest.raises(TargetError, match=said):
                    await target.find_shell(container)
            async with forwarded(server, 8080) as (local, told):
                _, writer = await asyncio.open_connection("127.0.0.1", local)
                assert said in await told.get()
                writer.close()
        finally:
            node.run("kubelet-start")
        earlier = followed.count()
        await followed.until(lambda: followed.count() > earlier and not followed.latest.problem)
    lines = followed.lines["server"]
    assert lines == [f"tick {number}" for number in range(1, len(lines) + 1)]
