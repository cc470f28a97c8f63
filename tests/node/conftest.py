"""Puts the usual fixtures, such as `kubectl` and `kconsole_ns`, on a cluster with a real node."""

import os
import time

import pytest

from tests.support.kubectl import Kubectl
from tests.support.node.machine import GUEST_VARIABLE, PATIENCE_SECONDS, SKIP_VARIABLE, real_node
from tests.support.node.workloads import WORKLOADS, container, pod

AT_ONCE = 3


@pytest.fixture(scope="session")
def node(request):
    """Start the real node; skip the test where there can be none."""
    if GUEST_VARIABLE not in os.environ:
        pytest.skip(os.environ.get(SKIP_VARIABLE, "run it with scripts/test-node"))
    with real_node(request.getfixturevalue("tools")) as started:
        yield started


@pytest.fixture(scope="session")
def shared_sandbox(node):
    return node.sandbox


@pytest.fixture
def ns(ns, cluster):
    """Create a namespace, and stop its pods afterwards, since each one slows the node."""
    yield ns
    cluster.namespace = ns
    cluster.stop_pods()


@pytest.fixture(scope="session")
def started():
    """Return when each workload was created."""
    return {}


@pytest.fixture(autouse=True)
def head_start(node, tools, started, request):
    """Create the workloads of this test and the next few, which take a while to go wrong."""
    tests = request.session.items[request.session.items.index(request.node) :][:AT_ONCE]
    for name in (test.callspec.params["name"] for test in tests if "workload" in test.fixturenames):
        if name not in started:
            started[name] = time.monotonic()
            in_new_namespace(name, node, tools).create(*WORKLOADS[name].objects)


def in_new_namespace(name, node, tools):
    kubectl = Kubectl(tools, node.sandbox)
    kubectl.namespace = name
    kubectl("create", "namespace", name)
    kubectl("wait", "serviceaccount/default", "--for=create")
    return kubectl


@pytest.fixture(scope="session")
def server_namespace(node, tools):
    script = "echo ok > /tmp/index.html; httpd -p 8080 -h /tmp; while :; do echo tick $((i+=1)); sleep 1; done"
    ready = {"tcpSocket": {"port": 8080}, "periodSeconds": 3, "timeoutSeconds": 30}
    kubectl = in_new_namespace("server", node, tools)
    kubectl.create(pod("server", container(script, startupProbe=ready)))
    kubectl("wait", "pod/server", "--for=condition=Ready", f"--timeout={PATIENCE_SECONDS}s")
    return "server"


@pytest.fixture
def server(cluster, server_namespace):
    """Return kubectl for the pod server/server, which the tests share.

    Its container `app` is busybox. It logs "tick N" each second, and serves /tmp on port 8080.
    """
    cluster.namespace = server_namespace
    return cluster
