"""Port forwards: they last across screens, and outlive their pods."""

import asyncio
import random
import socket
from contextlib import suppress

import pytest

from kconsole.model.errors import InputError
from kconsole.workspace.forwards import parse_ports
from tests.support.console import opened
from tests.support.kubectl import limited
from tests.support.objects import deployment, pod, service
from tests.support.site import fetch

HTTP = {"ports": [{"name": "http", "containerPort": 3000}]}


async def forward(ui, kind, ports):
    """Forward from the first row of a kind's list, and return the local port."""
    await ui.go(kind, "web")
    await ui.keys("F")
    await ui.until("LOCAL:REMOTE")
    await ui.keys(f"'{ports}'", "enter")
    await ui.until("⇄")
    return ui.app.forwards.open[-1].local


@pytest.mark.parametrize(("kind", "ports"), [("po", ":3000"), ("dp", ":3000"), ("svc", ":80")])
async def test_through_a_rollout_it_answers_again_by_itself(kind, ports, kubectl, ns):
    web = deployment(container=HTTP, strategy={"type": "Recreate"})
    kubectl.start(web, service(ports=[{"port": 80, "targetPort": "http"}]))
    async with opened(namespace=ns) as ui:
        port = await forward(ui, kind, ports)
        for image in ("web:1", "web:2"):
            await asyncio.to_thread(kubectl, "set", "image", "deploy/web", f"app={image}")
            await asyncio.to_thread(kubectl, "rollout", "status", "deploy/web")
            (name,) = kubectl.pods()
            assert name.encode() in await asyncio.to_thread(fetch, port)
        await ui.go("pf", f"127.0.0.1:{port}", name[-5:])
        await ui.keys("ctrl+d")
        await ui.until("No port is forwarded", gone=["⇄"])
        with pytest.raises(ConnectionRefusedError):
            fetch(port)


async def test_it_follows_a_service_that_is_switched_to_other_pods(kubectl, ns):
    kubectl.start(deployment(), deployment("green", container=HTTP), service())
    (green,) = kubectl.pods("-l", "app=green")
    async with opened(namespace=ns) as ui:
        port = await forward(ui, "svc", ":80")
        switched = {"selector": {"app": "green"}, "ports": [{"port": 80, "targetPort": 3000}]}
        kubectl.patch("svc/web", {"spec": switched})
        await ui.go("pf", f"127.0.0.1:{port}", green[-5:])
        assert green.encode() in await asyncio.to_thread(fetch, port)


async def test_20_mb_reach_a_slow_reader_intact(kubectl, ns):
    size = 20 * 2**20
    kubectl.start(pod())
    async with opened(namespace=ns) as ui:
        port = await forward(ui, "po", ":80")
        body = await asyncio.to_thread(fetch, port, f"/bytes/{size}", pause=0.05)
        (listener,) = ui.app.forwards.open[0]._server.sockets
        assert listener.getsockname()[0] == "127.0.0.1"
    assert len(body) == size and body == random.Random(size).randbytes(size)


async def test_a_port_in_use_and_a_closed_one_are_told(kubectl, ns):
    kubectl.start(deployment(container=HTTP))
    async with opened(namespace=ns) as ui:
        await ui.until("web:1")
        await ui.keys("F")
        await ui.until("3000:3000", "Its ports: 3000 http")
        with socket.create_server(("127.0.0.1", 0)) as taken:
            await ui.keys(f"'{taken.getsockname()[1]}:3000'", "enter")
            await ui.until("is in use by another program")
        await ui.keys("':81'", "enter")
        await ui.until("⇄ 1")
        with suppress(ConnectionError):
            assert await asyncio.to_thread(fetch, ui.app.forwards.open[0].local) == b""
        await ui.until("Nothing listens on localhost:")


async def test_a_missing_right_is_told_before_anything_listens(kubectl, ns):
    kubectl.start(deployment())
    user = limited(kubectl, "get,list,watch", "pods,deployments")
    async with opened(namespace=ns, kubeconfig=str(user)) as ui:
        await ui.until("web:1")
        await ui.keys("x")
        await ui.until("enter choose")
        await ui.keys("y")
        await ui.until("kind: Deployment")
        await ui.keys("F", "':80'", "enter")
        await ui.until("You may not forward to it")
        assert not ui.app.forwards.open


@pytest.mark.parametrize(
    ("text", "ports"),
    [("8080:80", (8080, 80)), (" 80 ", (80, 80)), (":80", (0, 80)), ("0:1", (0, 1))],
)
def test_ports_are_written_as_for_kubectl(text, ports):
    assert parse_ports(text) == ports


@pytest.mark.parametrize("text", ["", "80:", "1:0", "70000:80", "0.0.0.0:80:80", "٨٠"])
def test_anything_else_is_refused(text):
    with pytest.raises(InputError, match="LOCAL:REMOTE"):
        parse_ports(text)
