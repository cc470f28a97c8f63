"""Records as the console does, and runs `kconsole record` as a process."""

import asyncio
import json
import subprocess
import sys
from contextlib import aclosing, asynccontextmanager, contextmanager

from kconsole.model.change import Action
from kconsole.model.consent import Approval, ConsentKind
from kconsole.workspace.reversing import plan_reverse
from kconsole.workspace.timeline import TimelineReader
from tests.support.running import results_of


@asynccontextmanager
async def scanning(workspace, scope, *, light=True):
    """Run the console's scan, and yield the list to which its reports are added."""
    reports, has_listed = [], asyncio.Event()

    async def follow():
        target = await workspace.targets.open()
        async with aclosing(target.watch_problems(scope, light=light)) as each:
            async for report in each:
                reports.append(report)
                has_listed.set()

    task = asyncio.create_task(follow())
    task.add_done_callback(lambda _: has_listed.set())
    try:
        await has_listed.wait()
        yield reports
    finally:
        if task.done():
            task.result()
        task.cancel()
        await asyncio.wait([task])


async def timeline_when(workspace, scope, condition):
    """Return the first timeline that satisfies a condition."""
    reader = TimelineReader(workspace, scope)
    for _ in range(600):
        if condition(timeline := await reader.read()):
            return timeline
        await asyncio.sleep(0.05)
    raise AssertionError("\n".join(map(str, [*timeline.entries, *timeline.coverage])))


def recorded(timeline):
    """Return a timeline's recorded changes, the oldest first."""
    return [each for each in reversed(timeline.changes) if each.is_recorded]


async def take_back(workspace, change, **options):
    """Reverse a change, agreeing to overwrite others, and return the plan."""
    plan = await plan_reverse(workspace, change, **options)
    assert not plan.errors, (change, [each.error for each in plan.errors])
    must_be_gone = change.action is Action.CREATE
    run = workspace.run(plan, frozenset({Approval(ConsentKind.FORCE)}), wait=must_be_gone)
    assert all(result.ok for result in await results_of(run))
    return plan


class Record:
    """A running `kconsole record -o json`."""

    def __init__(self, *arguments, **options):
        command = [sys.executable, "-m", "kconsole", "record", "-o", "json", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = subprocess.Popen(command, text=True, **pipes, **options)
        self.shown = []

    def wait_until_recording(self):
        assert ": recording " in (said := self.process.stderr.readline()), said

    def read_until(self, summary):
        """Read what it prints, up to the entry with this text in its summary."""
        for text in self.process.stdout:
            self.shown.append(json.loads(text))
            if summary in self.shown[-1]["summary"]:
                return
        raise AssertionError(self.process.stderr.read())

    def read_to_end(self):
        """Read the rest of what it has printed, and return its standard error."""
        self.shown += map(json.loads, self.process.stdout)
        self.process.wait()
        return self.process.stderr.read()


@contextmanager
def record(*arguments, **options):
    running = Record(*arguments, **options)
    with running.process:
        try:
            yield running
        finally:
            running.process.kill()
