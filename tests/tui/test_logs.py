"""The log screen's keys."""

from pathlib import Path

from kconsole.tui.widgets import log_buffer
from tests.support.console import opened
from tests.support.objects import deployment, pod

DEFAULT = {"annotations": {"kubectl.kubernetes.io/default-container": "main"}}


async def test_a_pod_opens_on_its_failing_container_or_else_its_default(kubectl, ns):
    kubectl.start(pod("a", "proxy:1", "main:1", metadata=DEFAULT))
    setup = [{"name": "setup", "image": "setup:crash"}]
    kubectl.create(pod("b", "main:1", metadata=DEFAULT, initContainers=setup))
    async with opened(namespace=ns) as ui:
        await ui.go("po", "Init:CrashLoopBackOff")
        await ui.keys("l")
        await ui.until("starting main from", gone=["starting proxy"])
        await ui.keys("o")
        await ui.until("Everything")
        await ui.keys("enter")
        await ui.until("main  starting main", "proxy starting proxy", "2 containers")
        await ui.keys("p")
        await ui.until("previous terminated container", gone=["starting main"])
        await ui.keys("escape", "j", "l")
        await ui.until("fatal: cannot open", "waiting: CrashLoopBackOff")


async def test_a_failing_deployment_opens_on_its_failing_pod_until_that_is_gone(kubectl, ns):
    kubectl.start(deployment(image="web:chatty", replicas=2))
    kubectl("set", "image", "deploy/web", "app=web:crash")
    async with opened(namespace=ns, size=(140, 40)) as ui:
        await ui.go("po", "CrashLoopBackOff")
        await ui.go("deploy", "web:crash")
        await ui.keys("l")
        await ui.until("fatal: cannot open", "failing pods only: o shows 2 more")
        assert "request" not in ui.text
        await ui.keys("o")
        await ui.until("Everything")
        await ui.keys("enter")
        await ui.until("3 containers", "request", gone=["failing pods only"])
        await ui.keys("escape", "l")
        await ui.until("failing pods only")
        kubectl("rollout", "undo", "deploy/web")
        await ui.until("request", gone=["failing pods only"])


async def test_marked_rows_are_merged_filtered_and_saved(kubectl, ns):
    kubectl.start(deployment("api", "api:json"), deployment("web", "web:colour"))
    async with opened(namespace=ns, size=(140, 40)) as ui:
        await ui.until("api:json", "web:colour")
        await ui.keys("ctrl+a", "l")
        await ui.until(
            "2 deployments", "ERROR request 5  path=/cart  status=502", "INFO request 5: GET"
        )
        assert "\\x1b" not in ui.text
        times = [each.time for each in ui.app.screen.view.entries]
        assert times == sorted(times)
        await ui.keys("f", "'status=502'", "enter")
        await ui.until("ERROR request 5", gone=["INFO"])
        await ui.keys("escape", "J", "t", "f", "'request.5\\b !web-'", "enter")
        await ui.until('{"level": "error"', gone=["request 4", "GET"])
        await ui.keys("ctrl+s")
        await ui.until("Save 1 line")
        await ui.keys("enter")
        await ui.until("Saved to api.log")
        await ui.keys("escape")
        await ui.until("request 4")
    (saved,) = Path("api.log").read_text().splitlines()
    assert saved.endswith('"status": 502}') and f" {kubectl.pods('-l', 'app=api')[0]} " in saved


async def test_a_flood_is_bounded_and_holds_still_while_it_is_read(kubectl, ns, monkeypatch):
    monkeypatch.setattr(log_buffer, "MAX_LINES", 200)
    kubectl.start(deployment(image="web:chatty"))
    async with opened(namespace=ns) as ui:
        await ui.until("web:chatty")
        await ui.keys("l")
        await ui.until("older lines dropped")
        await ui.keys("k")
        await ui.until("G follows")
        held = ui.text.split("\n")[2:-2]
        dropped = ui.app.screen._buffer.dropped
        while ui.app.screen._buffer.dropped < dropped + 300:
            await ui.pilot.pause(0.1)
        assert ui.text.split("\n")[2:-2] == held
        await ui.keys("G")
        await ui.until(gone=["G follows", held[0]])
        monkeypatch.setattr(log_buffer, "MAX_LINES", 2000)
        await ui.keys("1")
        await ui.until("head", "request")
        await ui.keys("g")
        await ui.until("starting app from web:chatty")
