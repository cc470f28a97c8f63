from kconsole.engine.running import Run
from tests.support.console import opened
from tests.support.objects import config_map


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
