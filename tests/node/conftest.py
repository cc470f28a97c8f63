"""Puts the usual fixtures, such as `kubectl` and `kconsole_ns`, on a cluster with a real node."""

import os

import pytest

from tests.support.kubectl import Kubectl
from tests.support.node.machine import GUEST_VARIABLE, PATIENCE_SECONDS, SKIP_VARIABLE, real_node
from tests.support.node.workloads import container, pod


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
def server_namespace(node, tools):
    script = "echo ok > /tmp/index.html; httpd -p 8080 -h /tmp; while :; do echo tick $((i+=1)); sleep 1; done"
    ready = {"tcpSocket": {"port": 8080}, "periodSeconds": 3, "timeoutSeconds": 30}
    kubectl = Kubectl(tools, node.sandbox)
    kubectl.namespace = "server"
    kubectl("create", "namespace", "server")
    kubectl("wait", "serviceaccount/default", "--for=create")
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
