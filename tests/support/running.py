"""Drives the engine as a front end does."""

import json
import shlex
from contextlib import aclosing

from kconsole.model.result import Result
from kconsole.model.state import Address, TargetRef
from kconsole.workspace import editing
from kconsole.workspace.kind_names import find_kind
from tests.support.objects import write


async def results_of(run):
    """Run to the end, and return the results."""
    return [event async for event in run.events() if isinstance(event, Result)]


async def first_event(run, predicate):
    """Return the first event that satisfies a predicate, and cancel the run."""
    async with aclosing(run.events()) as events:
        async for event in events:
            if predicate(event):
                return event
    raise AssertionError(f"the run ended with {event}")


async def draft_of(workspace, kind_name, name, scope=None, *, reveal=False):
    """Open a live resource as the editor would."""
    kind = await find_kind(workspace.targets, kind_name)
    target = await workspace.targets.open(TargetRef(kind.provider))
    scope = workspace.targets.selection.namespace if scope is None else scope
    (resource,) = await editing.read_all(
        target, kind, [Address("", kind.group, kind.name, scope, name)]
    )
    return await editing.Draft.of(target, resource, reveal=reveal)


async def edit(workspace, kind_name, name, old, new, **options):
    """Plan replacing the first `old` with `new` in the editor's text of a resource."""
    draft = await draft_of(workspace, kind_name, name, **options)
    assert old in draft.text, draft.text
    return await workspace.plan(draft.states(draft.text.replace(old, new, 1)))


def install_chart(kubectl, *objects):
    """Install objects as a Helm release named app."""
    write("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0")
    write("chart/templates/all.yaml", "\n---\n".join(map(json.dumps, objects)))
    kubectl.helm("upgrade", "--install", "app", "./chart")


def pasted(refusal):
    """Return the options that a refusal ends in."""
    last = refusal.err.splitlines()[-1]
    assert last.startswith("To consent, add: "), refusal.text[-3000:]
    return shlex.split(last.removeprefix("To consent, add: "))


def consenting(kconsole, *command, code=0):
    """Run a command that must be refused, and then again with the options that the refusal lists."""
    return kconsole(*command, *pasted(kconsole(*command, code=1)), code=code)
