from kconsole.engine.running import Run
from tests.support.console import opened
from tests.support.objects import config_map, file
from tests.support.running import results_of


async def test_a_run_that_crashes_is_not_shown_as_done(kubectl, ns, monkeypatch):
    events = Run.events

    async def crash_at_the_end(run):
        async for event in events(run):
            yield event
        raise ZeroDivisionError

    monkeypatch.setattr(Run, "events", crash_at_the_end)
    kubectl.create(config_map())
    async with opened(namespace=ns, crashes=1) as ui:
        await ui.go("cm", "settings")
        await ui.keys("G", "ctrl+d")
        await ui.until("a apply")
        await ui.keys("a")
        await ui.until("Not done: stopped by an unexpected error", "Unexpected ZeroDivisionError")
    assert not any("Done:" in screen for screen in ui.seen)


async def test_undo_in_a_namespaces_list_takes_the_last_run_there(workspace, kubectl, ns):
    for name, scope in (("mine", ns), (ns, "default")):
        states = await workspace.load([str(file(config_map(name, {"namespace": scope})))])
        await results_of(workspace.run(await workspace.plan(states)))
    async with opened() as ui:
        await ui.go(f"cm {ns}", "mine")
        await ui.keys("G", "u")
        await ui.until(f"configmap {ns}/mine", "would delete", "the later run")
    kubectl("delete", f"cm/{ns}", "-n", "default")
