"""A drain, beside `kubectl drain --ignore-daemonsets`."""

import re
import subprocess

import pytest

from kconsole.model.result import Outcome, Progress
from kconsole.model.selection import Selection
from kconsole.sandbox.sandbox import Sandbox
from kconsole.workspace.locating import locate, read_at
from kconsole.workspace.operations import plan_operation
from kconsole.workspace.workspace import Workspace
from tests.support.console import opened
from tests.support.objects import deployment, obj, pod, workload

NODE, OTHER = "sandbox-node", "sandbox-node-2"


@pytest.fixture
def node(use_sandbox):
    """Give kubectl for a cluster of two nodes, and a function that starts things on the first."""
    with Sandbox(delay=0.1, nodes=2) as box:
        kubectl = use_sandbox(box)

        def start(*objects):
            kubectl("cordon", OTHER)
            kubectl.start(*objects)
            kubectl("uncordon", OTHER)

        yield kubectl, start


def budget(name, **spec):
    return obj(
        "policy/v1",
        "PodDisruptionBudget",
        name,
        spec={"selector": {"matchLabels": {"app": name}}, **spec},
    )


def left_on_node(kubectl):
    names = kubectl.pods(f"--field-selector=spec.nodeName={NODE}")
    return [name.partition("-")[0] for name in names]


def stage(kubectl, start):
    apps = deployment("free", replicas=2), deployment("paced", replicas=3), deployment("pinned")
    start(*apps, workload("DaemonSet", "agent", "agent:1"))
    kubectl.create(budget("paced", maxUnavailable=1), budget("pinned", minAvailable=1))
    kubectl.wait("pdb/paced", "jsonpath={.status.disruptionsAllowed}=1")
    kubectl.wait("pdb/pinned", "jsonpath={.status.currentHealthy}=1")


async def plan_drain(workspace):
    target, resource = await read_at(
        workspace.targets, await locate(workspace.targets, f"node/{NODE}")
    )
    return await plan_operation(workspace, target, "drain", [resource], title="drain")


async def test_it_evicts_what_kubectl_does_and_stops_at_the_same_budget(node):
    kubectl, start = node
    stage(kubectl, start)
    command = [kubectl.tools / "kubectl", "drain", NODE, "--ignore-daemonsets", "--timeout=14s"]
    theirs = subprocess.run(command, capture_output=True, text=True, check=False)
    blocked = re.findall(r'error when evicting pods/"(\w+)-\S+ -n "default": global', theirs.stderr)
    left_by_kubectl = left_on_node(kubectl)
    kubectl("delete", "deploy,ds,pdb", "--all", "--cascade=foreground")
    kubectl("uncordon", NODE)
    stage(kubectl, start)
    workspace = Workspace(Selection())
    plan = await plan_drain(workspace)
    run = workspace.run(plan, timeout=14)
    kubectl("cordon", OTHER)  # Or new pods may be ready before a budget has had to refuse.
    progress = []
    async for event in run.events():
        if isinstance(event, Progress):
            progress.append(event.health.message)
            if sum("budget paced" in each for each in progress) == 1:
                kubectl("uncordon", OTHER)
    assert left_on_node(kubectl) == left_by_kubectl == ["agent", "pinned"]
    (stopped,) = (result for result in run.results if not result.ok)
    assert {stopped.change.state.address.name.partition("-")[0]} == set(blocked)
    assert stopped.outcome is Outcome.TIMEOUT and "budget pinned" in stopped.reason
    assert any("budget paced" in each for each in progress)
    said = " ".join(note.text for change in plan.changes for note in change.notes)
    assert (
        "pinned will block" in said and "paced lets 1 of its 3" in said and "stay: agent-" in said
    )
    undo = workspace.run(await workspace.plan_undo())
    assert [e async for e in undo.events()] and all(result.ok for result in undo.results)
    assert not kubectl.get("node", NODE)["spec"].get("unschedulable")
    await workspace.close()


async def test_a_pod_that_came_after_the_plan_stops_it(node):
    kubectl, start = node
    start(deployment())
    workspace = Workspace(Selection())
    plan = await plan_drain(workspace)
    start(pod("late"))
    run = workspace.run(plan)
    assert [event async for event in run.events()]
    await workspace.close()
    assert [r.outcome for r in run.results] == [Outcome.FAILED, Outcome.SKIPPED]
    assert "late came after the plan" in run.results[0].reason
    assert left_on_node(kubectl) == ["late", "web"]


async def test_a_pod_that_is_still_terminating_does_not_count_as_evicted(node):
    kubectl, start = node
    start(deployment())
    kubectl("annotate", "node", NODE, "sandbox=down")
    kubectl.wait(f"node/{NODE}", "condition=Ready=Unknown")
    workspace = Workspace(Selection())
    plan = await plan_drain(workspace)
    assert any("does not answer" in note.text for note in plan.changes[0].notes)
    run = workspace.run(plan, timeout=3)
    assert [event async for event in run.events()]
    await workspace.close()
    assert left_on_node(kubectl) == ["web"]
    assert run.results[0].ok and run.results[1].outcome is Outcome.TIMEOUT


async def test_the_console_asks_about_what_is_lost_and_can_cancel(node):
    kubectl, start = node
    start(
        pod("bare", nodeName=NODE),
        deployment("pinned", pod={"volumes": [{"name": "cache", "emptyDir": {}}]}),
    )
    kubectl.create(budget("pinned", maxUnavailable=0))
    kubectl.wait("pdb/pinned", "jsonpath={.status.currentHealthy}=1")
    kubectl("cordon", NODE)
    async with opened(size=(160, 45)) as ui:
        await ui.go("nodes", OTHER)
        await ui.keys("r")
        await ui.until("a apply", "no controller makes it again", "emptyDir", "2 to evict")
        await ui.keys("a")
        for question in ("nothing makes again?", "data in emptyDir volumes?"):
            await ui.until(question)
            await ui.keys("y")
        await ui.until("2 of 3 done", "The disruption budget pinned needs 1")
        await ui.keys("ctrl+c")
        await ui.until("leave 1 change of a run unmade?")
        await ui.keys("n", "c")
        await ui.until("cancelled: not written")
        assert left_on_node(kubectl) == ["pinned"]
        await ui.keys("u")
        await ui.apply()
    assert kubectl.get("pod/bare")["spec"]["nodeName"] == OTHER


async def test_it_says_which_pods_have_nowhere_to_go_and_which_are_the_last(node):
    kubectl, start = node
    cores = int(kubectl.get("node", OTHER)["status"]["allocatable"]["cpu"])
    start(
        deployment("free"),
        deployment("tied", pod={"nodeSelector": {"kubernetes.io/hostname": NODE}}),
        deployment("big", container={"resources": {"requests": {"cpu": cores * 0.6}}}),
    )
    kubectl.start(deployment("there", container={"resources": {"requests": {"cpu": cores * 0.6}}}))
    kubectl.create(
        budget("free", maxUnavailable=1),
        budget("free", minAvailable=0) | {"metadata": {"name": "b"}},
    )
    workspace = Workspace(Selection())
    plan = await plan_drain(workspace)
    await workspace.close()
    said = {
        change.state.address.name.partition("-")[0]: " ".join(note.text for note in change.notes)
        for change in plan.changes
    }
    assert "no other node takes 2 pods of those to be evicted" in said["sandbox"]
    assert "it moves" in said["free"] and "under several budgets" in said["free"]
    assert "the last ready pod of deployment default/tied" in said["tied"]
    assert "stays pending" in said["tied"] and "nodeSelector" in said["tied"]
    assert "stays pending" in said["big"] and "is full" in said["big"]


async def test_it_knows_that_a_drained_node_still_counts_in_a_spread(node):
    kubectl, _ = node
    spread = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "web"}},
    }
    kubectl.start(deployment(replicas=2, pod={"topologySpreadConstraints": [spread]}))
    workspace = Workspace(Selection())
    _, eviction = (await plan_drain(workspace)).changes
    await workspace.close()
    said = " ".join(note.text for note in eviction.notes)
    assert "stays pending" in said and f"node {OTHER} would break its spread" in said
