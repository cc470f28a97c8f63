"""CPU and memory in lists and details, beside `kubectl top`."""

import re

import pytest

from kconsole.providers.kubernetes.browse.usage import columns, samples
from kconsole.providers.kubernetes.scheduling import usage
from kconsole.sandbox.sandbox import Sandbox
from tests.support.console import opened
from tests.support.objects import deployment, obj, pod
from tests.support.proxy import FaultyProxy


def asking(memory):
    return {
        "resources": {"requests": {"cpu": "200m", "memory": memory}, "limits": {"memory": "4Gi"}}
    }


def shown(ui, title):
    rows = ui.app.screen.table.rows
    at = [column.title for column in rows.columns].index(title)
    return {rows.at(n).address.name: rows.at(n).cells[at] for n in range(len(rows.shown))}


def mebibytes(text):
    return int(text.removesuffix("Mi"))


async def test_usage_is_polled_summed_sorted_and_gone_with_its_api(use_sandbox, monkeypatch):
    for module in (columns, samples):
        monkeypatch.setattr(module, "POLL_SECONDS", 1.5)
    with Sandbox(delay=0.1, usage=True) as box, FaultyProxy(kubectl := use_sandbox(box)) as proxy:
        big, small = deployment("big", container=asking("1Gi"), replicas=2), deployment("a-small")
        kubectl.start(big, small)
        for name in kubectl.pods():
            kubectl.wait(f"pods.metrics.k8s.io/{name}", "create")
        top = dict(re.findall(r"(\S+) +\d+m +(\d+Mi)", kubectl("top", "pods")))
        assert re.search(r"sandbox-node +\d+m +\d+% +\d+Mi", kubectl("top", "nodes"))
        async with opened(kubeconfig=str(proxy.kubeconfig), size=(160, 45)) as ui:
            await ui.until("%MEM/L", "Usage")
            theirs = sum(mebibytes(used) for name, used in top.items() if name.startswith("big"))
            assert mebibytes(shown(ui, "MEM")["big"]) == pytest.approx(theirs, rel=0.1)
            assert shown(ui, "%MEM/L") in [{"a-small": "", "big": f"{n}%"} for n in (14, 15, 16)]
            await ui.keys("M", "d")
            await ui.until("of its request", "of its limit", "▁")
            await ui.keys("escape")
            assert list(shown(ui, "MEM")) == ["big", "a-small"]
            await ui.go("po", "%CPU/R")
            await ui.go("nodes", "%CPU", "of allocatable")
            await ui.keys("!")
            await ui.until("No problems")
            await ui.keys("escape")
            proxy.fail("metrics.k8s.io/v1beta1/nodes", 404, times=1000)
            await ui.until("● live", gone=["%CPU", "of allocatable"])
        assert proxy.count("metrics.k8s.io.*/pods") and not proxy.count("metrics.k8s.io.*watch")


async def test_with_no_metrics_api_the_columns_are_absent(kubectl, ns):
    kubectl.start(pod())
    async with opened(namespace=ns, size=(160, 45)) as ui:
        await ui.go("po", "Running", "QoS class")
        assert "CPU" not in ui.text and "Usage" not in ui.text


def test_a_container_without_a_limit_leaves_its_pod_without_one():
    limited = {"name": "a", **asking("1Gi")}
    sidecar = limited | {"restartPolicy": "Always"}
    both = obj(
        "v1", "Pod", "p", spec={"containers": [limited], "initContainers": [sidecar, limited]}
    )
    assert usage.allowance(both)[:2] == ((0.4, 2 * 2**30), (0, 8 * 2**30))
    both["spec"]["containers"].append({"name": "free"})
    assert usage.allowance(both).limits == (0, 0)
