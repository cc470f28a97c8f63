"""What the user is told when a log, a shell or a forward cannot be had."""

import json
from contextlib import closing

import pytest

from kconsole.model.errors import ForbiddenError, TargetError
from kconsole.model.selection import Selection
from kconsole.providers.kubernetes.client.answers import ApiError
from kconsole.providers.kubernetes.streams import refusals
from kconsole.providers.kubernetes.streams.refusals import (
    forward_failure,
    why_kubelet_is_unreachable,
)
from kconsole.workspace.locating import locate, read_at
from kconsole.workspace.workspace import Workspace
from tests.support.kubectl import limited
from tests.support.objects import pod, service

GET = 'Get "https://10.0.1.7:10250/containerLogs/shop/web/app?follow=true": '
CLOSED = "the connection was closed"


@pytest.mark.parametrize(
    ("code", "message", "cause"),
    [
        (500, f"{GET}EOF", CLOSED),
        (500, f"{GET}read tcp 10.0.0.1:5->10.0.1.7:10250: read: connection reset by peer", CLOSED),
        (500, f"{GET}dial tcp 10.0.1.7:10250: i/o timeout", "i/o timeout"),
        (500, f"{GET}remote error: tls: internal error", "remote error: tls: internal error"),
        (500, "error dialing backend: EOF", CLOSED),
        (
            500,
            "error dialing backend: dial tcp [::1]:1: connect: no route to host",
            "no route to host",
        ),
        (
            500,
            'Internal error occurred: error sending request: Post "https://n1:10250/exec/shop/web/app?command=sh": EOF',
            CLOSED,
        ),
        (500, "etcdserver: request timed out", ""),
        (500, 'failed calling webhook "a.example.com": Post "https://a.svc:443/x": EOF', ""),
        (400, 'container "app" in pod "web" is waiting to start: ContainerCreating', ""),
    ],
)
def test_a_kubelet_out_of_reach_is_told_from_other_errors(code, message, cause):
    assert why_kubelet_is_unreachable(ApiError(code, {"message": message})) == cause


def test_a_failed_forward_keeps_only_its_cause():
    message = (
        'error forwarding port 80 to pod 4f2a, uid : network namespace for sandbox "4f2a" is closed'
    )
    assert forward_failure(message, "web", "80") == (
        'The connection to port 80 of the pod web failed: network namespace for sandbox "4f2a" is closed.'
    )


@pytest.mark.parametrize("verb", ["get", "create"])
async def test_the_verb_that_this_server_misses_is_named(verb, kubectl, ns, monkeypatch):
    kubectl.start(pod())
    user = limited(kubectl, "get", "pods")
    kubectl("create", "role", "in", f"--verb={verb}", "--resource=pods/exec,pods/portforward")
    kubectl("create", "rolebinding", "in", "--role=in", f"--serviceaccount={ns}:limited")
    account = f"system:serviceaccount:{ns}:limited"
    kubectl.wait_until_allowed(account, verb, "pods", "--subresource=exec")
    takes_both = int(json.loads(kubectl("get", "--raw", "/version"))["minor"]) >= 35
    missing = "get" if verb == "create" else "create" if takes_both else ""
    workspace = Workspace(Selection(str(user), namespace=ns))
    target, web = await read_at(workspace.targets, await locate(workspace.targets, "pod/web"))
    forwarder, (container,) = target.port_forwarder(web, 80), await target.containers(web)
    if missing:
        with pytest.raises(ForbiddenError, match=f"needs the verb '{missing}' on pods/exec"):
            await target.find_shell(container)
        with pytest.raises(ForbiddenError, match=f"needs the verb '{missing}' on pods/portforward"):
            await forwarder.check_rights()
    else:
        assert await target.find_shell(container)
        await forwarder.check_rights()
        monkeypatch.setattr(refusals, "_CREATE_IS_NEEDED_FROM", (1, 0))
        with pytest.raises(ForbiddenError, match="needs the verb 'create' on pods/portforward"):
            await forwarder.check_rights()
    forwarder.close()
    await workspace.close()


async def test_a_forward_to_a_service_goes_by_its_tcp_ports_alone(kubectl, workspace):
    udp = {"name": "dns", "protocol": "UDP"}
    web = pod(metadata={"labels": {"app": "web"}})
    web["spec"]["containers"][0]["ports"] = [
        udp | {"containerPort": 5353},
        {"name": "dns-tcp", "containerPort": 5353},
    ]
    ports = [
        udp | {"port": 53, "targetPort": "dns"},
        {"name": "dns-tcp", "port": 53, "targetPort": "dns-tcp"},
        {"name": "time", "port": 123, "protocol": "UDP"},
    ]
    kubectl.start(web, service(ports=ports))
    target, found = await read_at(workspace.targets, await locate(workspace.targets, "svc/web"))
    with closing(target.port_forwarder(found, 53)) as forwarder:
        assert await forwarder.choose_pod() == "web"
    with (
        closing(target.port_forwarder(found, 123)) as forwarder,
        pytest.raises(TargetError, match="has no TCP port 123"),
    ):
        await forwarder.choose_pod()
