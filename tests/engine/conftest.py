"""Connects the engine to in-memory providers."""

import asyncio

import pytest

from kconsole.engine import planning, undo
from kconsole.engine.guard import all_approvals
from kconsole.engine.history import History
from kconsole.engine.running import Run
from kconsole.model.consent import approvals_from
from kconsole.model.result import Progress, Result
from kconsole.settings import Rule
from tests.support.memory_provider import MemoryProvider

HANG_SECONDS = 10
"""After this long, a test fails in place of waiting for an event that will never come."""


class Running:
    """A run whose events are collected in the background. Awaiting it waits for its end."""

    def __init__(self, run):
        self.run = run
        self.events = []
        self._arrived = asyncio.Condition()
        self._task = asyncio.create_task(self._collect())

    async def _collect(self):
        async for event in self.run.events():
            async with self._arrived:
                self.events.append(event)
                self._arrived.notify_all()
        return self

    def __await__(self):
        return self._finish().__await__()

    async def _finish(self):
        async with asyncio.timeout(HANG_SECONDS):
            return await self._task

    async def until(self, condition):
        async with asyncio.timeout(HANG_SECONDS), self._arrived:
            await self._arrived.wait_for(condition)

    async def ended(self, name):
        await self.until(lambda: name in self.results)

    async def reported(self, name, message):
        await self.until(lambda: message in self.progress(name))

    def progress(self, name):
        return [
            event.health.message
            for event in self.events
            if isinstance(event, Progress) and event.change.state.name == name
        ]

    @property
    def results(self):
        return {e.change.state.name: e for e in self.events if isinstance(e, Result)}

    @property
    def outcomes(self):
        return {name: result.outcome for name, result in self.results.items()}

    @property
    def only(self):
        (result,) = self.results.values()
        return result


class Engine:
    """Plans, runs and undoes, on the selected target `main` and on `other`."""

    def __init__(self, folder):
        self.folder = folder
        self.history = History(folder)
        self.targets = {label: MemoryProvider(label) for label in ("main", "other")}

    def providers(self, target_ref):
        return self.targets[target_ref.context or "main"]

    async def plan(self, *states, title="apply"):
        return await planning.plan(states, self.providers, title)

    async def change(self, *states):
        """Plan the states, and return the last change."""
        return (await self.plan(*states)).changes[-1]

    def prepare(self, plan, approvals=None, **options):
        """Create a run; unless approvals are given, the user has agreed to everything."""
        options = {"rules": lambda _: Rule(), **options}
        approvals = all_approvals(plan, options["rules"]) if approvals is None else approvals
        return Run(plan, self.providers, self.history, approvals=approvals, **options)

    def run(self, plan, **options):
        return Running(self.prepare(plan, **options))

    async def apply(self, *states, **options):
        return await self.run(await self.plan(*states), **options)

    @property
    def last_run(self):
        return next(self.history.runs())

    async def plan_undo(self, running):
        past = self.history.run(running.run.id)
        return await self.plan(*await undo.reverse(past, self.providers))

    async def undo(self, running):
        return await self.run(await self.plan_undo(running), approvals=approvals_from(replace=True))

    def restart(self):
        """Forget what is kept only in memory, as a new process does."""
        self.history = History(self.folder)


@pytest.fixture
def engine(tmp_path):
    made = Engine(tmp_path / "history")
    yield made
    assert [name for target in made.targets.values() for name in target.unused_scripts] == []


@pytest.fixture
def memory(engine):
    """The selected target."""
    return engine.targets["main"]
