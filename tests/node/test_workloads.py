"""What `kconsole problems` says first of each workload, while it runs on the real node."""

import time

import pytest

from kconsole.model.body import dig
from tests.support.node.recordings import container_statuses
from tests.support.node.workloads import WORKLOADS

SHORT_SET = ("crash", "liveness")
FAULT_SECONDS = 400
HOLDS_SECONDS = 5
HEALTHY_SECONDS = 30
"""Longer than any grace that a symptom gets."""


@pytest.fixture
def workload(name, cluster):
    """Point kubectl at a workload that `head_start` has created, and stop it afterwards."""
    cluster.namespace = name
    yield WORKLOADS[name]
    cluster.stop_pods()


def first_problem(kconsole, namespace):
    """Return the first line of `kconsole problems`; empty if it finds nothing."""
    lines = kconsole("problems", "-n", namespace).out.splitlines()
    return next((line for line in lines if line.lstrip().startswith(("✖", "▲"))), "")


def cases(*, healthy):
    return [
        pytest.param(name, marks=() if name in SHORT_SET else pytest.mark.whole_set)
        for name, workload in WORKLOADS.items()
        if healthy != bool(workload.says)
    ]


@pytest.mark.parametrize("name", cases(healthy=False))
def test_the_first_line_names_the_true_cause(name, workload, started, kconsole):
    last_wrong = time.monotonic()
    while time.monotonic() - last_wrong < HOLDS_SECONDS:
        line = first_problem(kconsole, name)
        assert not workload.blames_wrongly(line), line
        if wrong := workload.mismatches(line):
            last_wrong = time.monotonic()
            assert last_wrong - started[name] < FAULT_SECONDS, wrong
        time.sleep(2)
    assert not wrong


@pytest.mark.parametrize("name", cases(healthy=True))
def test_a_healthy_workload_raises_nothing(name, workload, cluster, node, kconsole):
    def is_up_or_done():
        pods = cluster.get("pods") or {"items": []}
        return any(
            dig(pod, "status", "phase") == "Succeeded"
            or {each["ready"] for each in container_statuses(pod)} == {True}
            for pod in pods["items"]
        )

    node.until(is_up_or_done, "its pod")
    began = time.monotonic()
    while time.monotonic() - began < HEALTHY_SECONDS:
        assert first_problem(kconsole, name) == ""
        time.sleep(3)
