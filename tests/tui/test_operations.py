"""Day-two actions, from the menu and the palette, each through a plan."""

import json

from tests.support.console import opened
from tests.support.objects import config_map, deployment, job, pod


async def from_menu(ui, words):
    await ui.keys("x")
    await ui.until("enter choose")
    options = [str(each.prompt) for each in ui.app.screen._options.options]
    await ui.keys(*"j" * next(n for n, each in enumerate(options) if words in each), "enter")


def jobs(kubectl):
    return json.loads(kubectl("get", "jobs", "-o", "json"))["items"]


async def test_a_rollout_is_paused_and_resumed_and_undo_reverses_that(kubectl, ns):
    kubectl.start(deployment())
    async with opened(namespace=ns) as ui:
        await ui.until("web:1")
        await ui.keys("ctrl+p", "'pause its'")
        await ui.until("Pause its rollout")
        await ui.keys("enter")
        await ui.apply("its pods go on running")
        kubectl("set", "image", "deploy/web", "app=web:2")
        kubectl.wait("deploy/web", "jsonpath={.status.observedGeneration}=3")
        await from_menu(ui, "Resume")
        assert not any("Pause its" in each and "enter choose" in each for each in ui.seen)
        await ui.apply("replaces 1 pod")
        assert kubectl.get("deploy/web")["status"]["updatedReplicas"] == 1
        await ui.keys("u")
        await ui.apply()
    assert kubectl.get("deploy/web")["spec"]["paused"]


async def test_a_cron_job_is_run_as_kubectl_runs_it_and_suspended(kubectl, ns):
    kubectl("create", "cronjob", "nightly", "--image=job:1", "--schedule=0 0 29 2 *")
    async with opened(namespace=ns) as ui:
        await ui.go("cj", "nightly")
        await from_menu(ui, "Run it now")
        await ui.apply("undo deletes the Job")
        for action, suspended in (("Suspend", True), ("Resume", False)):
            await from_menu(ui, action)
            await ui.apply()
            assert kubectl.get("cj/nightly")["spec"]["suspend"] is suspended
    kubectl("create", "job", "theirs", "--from=cronjob/nightly")
    ours, theirs = jobs(kubectl)
    assert ours["status"]["succeeded"] == 1
    assert ours["spec"]["template"]["spec"] == theirs["spec"]["template"]["spec"]
    for field in ("annotations", "ownerReferences"):
        assert ours["metadata"][field] == theirs["metadata"][field]


async def test_a_job_runs_again_beside_the_first(kubectl, ns):
    kubectl.create(job("m" * 63))
    async with opened(namespace=ns) as ui:
        await ui.go("jobs", "Complete")
        await from_menu(ui, "Run it again")
        await ui.apply("-again-")
    assert [each["status"]["succeeded"] for each in jobs(kubectl)] == [1, 1]


async def test_the_copy_of_a_job_has_no_mark_by_which_a_tool_would_prune_it(kubectl, ns):
    labels = {
        "team": "shop",
        "applyset.kubernetes.io/part-of": "applyset-shop-v1",
        "app.kubernetes.io/managed-by": "Helm",
        "app.kubernetes.io/instance": "shop",
    }
    annotations = {
        "note": "kept",
        "meta.helm.sh/release-name": "shop",
        "argocd.argoproj.io/tracking-id": f"shop:batch/Job:{ns}/migrate",
    }
    metadata = {"name": "migrate", "labels": labels, "annotations": annotations}
    kubectl.apply(job() | {"metadata": metadata}, manager="argocd-controller")
    async with opened(namespace=ns) as ui:
        await ui.go("jobs", "Complete")
        await from_menu(ui, "Run it again")
        await ui.apply("-again-")
    _, copy = jobs(kubectl)
    assert labels.keys() & copy["metadata"]["labels"].keys() == {"team"}
    assert annotations.keys() & copy["metadata"]["annotations"].keys() == {"note"}


async def test_force_and_a_finalizers_removal_each_want_the_name_typed(kubectl, ns):
    kubectl.create(
        pod("stuck", nodeName="gone"), config_map("held", {"finalizers": ["a.io/x", "b.io/y"]})
    )
    kubectl("delete", "pod/stuck", "cm/held", "--wait=false")
    async with opened(namespace=ns) as ui:

        async def consent(name, *shown):
            await ui.until("a apply", *shown)
            await ui.keys("a")
            await ui.until(f"Type '{name}'")
            await ui.keys(f"'{name}'", "enter")
            await ui.until("Done:")

        await ui.go("po", "Terminating")
        await ui.keys("ctrl+k")
        await consent("stuck", "may go on running")
        await ui.go("cm /held", "1 of")
        await from_menu(ui, "Remove a finalizer")
        await ui.until("b.io/y")
        await ui.keys("j", "enter")
        await consent("held", "clean-up of b.io/y is skipped")
    assert kubectl.pods() == []
    assert kubectl.get("cm/held")["metadata"]["finalizers"] == ["a.io/x"]
