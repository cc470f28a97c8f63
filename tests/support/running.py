"""Driving the engine as a front end does."""

import json
from contextlib import aclosing

from kconsole.model.result import Result
from kconsole.model.state import Address, TargetRef
from kconsole.workspace import editing
from kconsole.workspace.exporting import find_kind
from tests.support.objects import write


async def results_of(run):
    return [event async for event in run.events() if isinstance(event, Result)]


async def first_event(run, wanted):
    """The first event that passes a test. The run is cancelled after it."""
    async with aclosing(run.events()) as events:
        async for event in events:
            if wanted(event):
                return event
    raise AssertionError(f"the run ended with {event}")


async def draft_of(workspace, kind_name, name, scope=None, *, reveal=False):
    kind = await find_kind(workspace.targets, kind_name)
    target = await workspace.targets.open(TargetRef(kind.provider))
    scope = workspace.targets.selection.namespace if scope is None else scope
    (resource,) = await editing.read_all(
        target, kind, [Address("", kind.group, kind.name, scope, name)]
    )
    return await editing.Draft.of(target, resource, reveal=reveal)


async def edit(workspace, kind_name, name, old, new, **how):
    """The plan of replacing some text in the editor."""
    draft = await draft_of(workspace, kind_name, name, **how)
    assert old in draft.text, draft.text
    return await workspace.plan(draft.states(draft.text.replace(old, new, 1)))


def install_chart(kubectl, *objects):
    write("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0")
    write("chart/templates/all.yaml", "\n---\n".join(map(json.dumps, objects)))
    kubectl.helm("upgrade", "--install", "app", "./chart")
