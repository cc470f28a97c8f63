"""Seeing who changed what, and getting back: revisions, `:changes`, `u`, and the run's screen."""

import time
from pathlib import Path

import pytest

from tests.support.console import opened
from tests.support.objects import config_map, deployment, file, obj, secret, service
from tests.support.running import install_chart


@pytest.fixture
def broken_by_helm(kubectl):
    install_chart(
        kubectl, deployment(replicas=2, strategy={"type": "Recreate"}), secret(key="hunter22")
    )
    kubectl("rollout", "status", "deploy/web")
    time.sleep(1)  # The cluster's records have whole seconds.
    install_chart(kubectl, deployment(image="web:crash", replicas=2, strategy={"type": "Recreate"}))
    kubectl.wait("deploy/web", "condition=Available=false")


@pytest.mark.parametrize("keys", [("h", "enter"), ("!", "u"), ("u",)], ids="".join)
async def test_what_helm_broke_serves_again_within_eight_keys(keys, broken_by_helm, kubectl, ns):
    async with opened(namespace=ns, size=(160, 45)) as ui:
        await ui.until("by helm")
        for key in keys:
            await ui.keys(key)
            if key == "!":
                await ui.keys("/", f"'{ns}'", "enter")
            await ui.until("helm", "web:1")
        await ui.until("a apply", "- web:crash", "+ web:1", "Helm", "cannot tell whether")
        await ui.keys("a")
        await ui.until("Done: 1 updated", "u plans the undo")
    live = kubectl.get("deploy/web")
    assert (kubectl.container()["image"], live["status"]["readyReplicas"]) == ("web:1", 2)


async def test_the_timeline_joins_every_record_and_reverses_what_it_can(
    broken_by_helm, kubectl, ns
):
    kubectl.create(config_map(mode="old"))
    kubectl.patch("cm/settings", {"data": {"mode": "new"}})
    async with opened(namespace=ns, size=(160, 45)) as ui:
        await ui.keys("s", "3", "enter")
        await ui.until("a apply")
        await ui.keys("a")
        await ui.until("CrashLoopBackOff")
        await ui.keys("c")
        await ui.go("changes", "release app", "revision 2: deployed", "problem began")
        await ui.until("replicas 2 → 3", "kubectl-patch", "recorded since")
        await ui.keys("/", "'kubectl-patch'", "enter", "u")
        await ui.until("cannot be reversed here: it was not recorded")
        await ui.keys("escape", "/", "'helm crash'", "enter")
        await ui.until("- web:1", "+ web:crash", "rollback to revision 1")
        await ui.keys("u")
        await ui.until("a apply", "+ web:1")
    assert "hunter22" not in "".join(ui.seen)


async def test_what_the_console_saw_can_be_compared_taken_back_and_handed_over(kubectl, ns):
    kubectl.create(config_map(mode="one"), service())
    async with opened(namespace=ns, size=(160, 45)) as ui:
        await ui.go("cm /settings", "1 of", "(!)")
        await ui.until(gone=["checking"])
        for mode in ("two", "three"):
            kubectl.patch("cm/settings", {"data": {"mode": mode}})
        kubectl("delete", "svc/web")
        await ui.keys("H")
        await ui.until("two → three", "as it was before")
        await ui.keys("g", "space", "G")
        await ui.until("- one", "+ three")
        await ui.go("changes", "service web", "deleted")
        await ui.keys("/", "'deleted'", "enter", "u")
        await ui.apply("1 to create")
        await ui.keys("W")
        await ui.until("The hand-over is in incident-")
    assert kubectl.get("svc/web")["spec"]["selector"] == {"app": "web"}
    (written,) = Path().glob("incident-*.md")
    assert f"reverse the change of service {ns}/web: ok" in written.read_text()


async def test_u_asks_what_is_meant_where_the_last_run_was_about_another_row(kubectl, ns):
    kubectl.create(deployment("cart"), deployment())
    kubectl("set", "image", "deploy/web", "app=web:bad")
    async with opened(namespace=ns) as ui:
        await ui.until("cart", "web:bad")
        await ui.keys("s", "2", "enter")
        await ui.apply()
        await ui.keys("u")
        await ui.until("Plan: undo scale")
        await ui.keys("escape", "j", "u")
        await ui.until(f"did not touch deployment {ns}/web", "Undo the last run: scale")
        await ui.keys("enter")
        await ui.until(f"Plan: roll back deployment {ns}/web", "- web:bad")


async def test_a_run_shows_pods_events_and_the_failing_log_and_is_running_in_history(kubectl, ns):
    kubectl.create(deployment(replicas=2))
    kubectl("rollout", "status", "deploy/web")
    async with opened(namespace=ns, size=(160, 45)) as ui:
        await ui.keys("i", "'web:crash'", "enter")
        await ui.until("a apply")
        await ui.keys("a")
        await ui.until("new 0/2 · old 2 serving", "new ✖ web-", "old ● web-", " left", "BackOff ")
        await ui.until("last run", "fatal: cannot open", "u plans the undo")
        await ui.go("history", "◐ image deployment", "+ web:crash")
        assert "unfinished" not in ui.text


async def test_a_delete_shows_what_holds_it(kubectl, ns):
    kubectl.create(config_map("held", {"finalizers": ["example.com/keep"]}))
    async with opened(namespace=ns) as ui:
        await ui.go("cm /held", "1 of")
        await ui.keys("ctrl+d")
        await ui.until("a apply")
        await ui.keys("a")
        await ui.until("Held by", "the finalizer example.com/keep")


async def test_a_plan_leads_with_what_breaks_and_groups_what_is_equal(kubectl, ns):
    names = ("a", "b", "web")
    kubectl.apply(*map(deployment, names), service())
    kubectl("wait", "deploy", "--all", "--for=condition=Available")
    slower = [deployment(name, minReadySeconds=1) for name in names]
    path = file(*slower, service(selector={"app": "wbe"}), obj("v1", "ConfigMap", "new"))
    async with opened(path, namespace=ns, size=(160, 45)) as ui:
        await ui.until("drifted")
        await ui.keys("p")
        await ui.until("Read first", "selects no pods", "the same change to 3", "▸~ ! service")
        await ui.keys("space", *"jjjj", "space", "j", "space")
        await ui.until("1 to create, 1 to update", gone=["Read first"])
        await ui.apply()
    assert [kubectl.get(f"deploy/{n}")["spec"].get("minReadySeconds") for n in names] == [
        1,
        None,
        None,
    ]


async def test_text_that_does_not_parse_stays_in_the_editor(kubectl, ns):
    kubectl.create(deployment())
    async with opened(namespace=ns) as ui:
        await ui.keys("e", "'{ '", "ctrl+s")
        await ui.until("✖ error")
        assert ui.app.screen.crumb == "Edit"


async def test_equal_changes_are_grouped_and_each_keeps_its_own_notes(kubectl, ns):
    counts = {"a": 1, "b": 2}
    kubectl.apply(*(deployment(name, replicas=n) for name, n in counts.items()))
    kubectl("wait", "deploy", "--all", "--for=condition=Available")
    path = file(*(deployment(name, "web:2", replicas=n) for name, n in counts.items()))
    async with opened(path, namespace=ns, size=(160, 45)) as ui:
        await ui.until("drifted")
        await ui.keys("p")
        await ui.until("The same in all 2", "/a: restarts 1 pod", "/b: restarts 2 pods")
        assert ui.text.count("+ web:2") == 1
