"""What was ready is looked at again, and with `settle` has to stay well."""

from dataclasses import replace

import pytest

from kconsole.engine import settling
from kconsole.model.health import Health, Readiness
from kconsole.model.result import Outcome
from kconsole.model.state import Address
from kconsole.model.task import Origin, RunPhase, Turn
from tests.support.memory_provider import Gate, thing

RUNNING = Health(Readiness.READY, may_relapse=True)
CRASHES = replace(
    Health.progressing("pod web-1 crashes"), cause=Address("", "", "Pod", "", "web-1")
)
SCALING = Health.progressing("waiting for pods")


@pytest.fixture
def long_ago(monkeypatch):
    """Make a run treat what it has only just seen ready as seen long ago."""
    monkeypatch.setattr(settling, "_FRESH_SECONDS", -1)


async def test_what_has_turned_unwell_by_the_end_fails_the_run(engine, memory, long_ago):
    memory.wait_script["web"] = [[RUNNING], [CRASHES, Gate()]]
    running = await engine.apply(thing("web", {"a": 1}), timeout=0)
    assert running.only.outcome is Outcome.TIMEOUT
    assert running.only.reason.startswith("it was ready, and then not")
    assert running.run.results == [running.only] and engine.last_run.outcome == "timeout"


async def test_what_recovers_by_the_end_is_waited_for_and_succeeds(engine, memory, long_ago):
    memory.wait_script["web"] = [[RUNNING], [CRASHES, RUNNING]]
    running = await engine.apply(thing("web", {"a": 1}))
    assert running.only.ok and running.events[-1] is running.only


async def test_what_cannot_relapse_is_not_looked_at_again(engine, memory, long_ago):
    await engine.apply(thing("settings", {"a": 1}), settle=60)
    assert memory.waits == ["settings"]


async def test_a_fault_ends_the_settling_at_once_and_only_its_resource_fails(engine, memory):
    memory.wait_script["web"] = [[RUNNING], [RUNNING, CRASHES]]
    memory.wait_script["db"] = [[RUNNING], [RUNNING, Gate()]]
    running = await engine.apply(thing("web", {"a": 1}), thing("db", {"a": 1}), settle=600)
    assert running.outcomes == {"web": Outcome.FAILED, "db": Outcome.OK}
    assert running.results["db"].health == RUNNING


async def test_a_scale_up_while_settling_is_no_fault(engine, memory):
    memory.wait_script["web"] = [[RUNNING], [SCALING, Gate()], [SCALING, RUNNING]]
    assert (await engine.apply(thing("web", {"a": 1}), settle=0.05)).only.ok


async def test_nothing_is_pruned_unless_the_release_has_stayed_well(engine, memory):
    memory.put("old", {"a": 1})
    memory.wait_script["web"] = [[RUNNING], [CRASHES]]
    plan = await engine.plan(thing("web", {"a": 1}), thing("old", present=False))
    write, delete = sorted(plan.changes, key=lambda change: not change.state.present)
    prune = delete.state.with_task(origin=Origin.RELEASE, turn=Turn(RunPhase.PRUNE))
    running = await engine.run(
        replace(plan, changes=[write, replace(delete, state=prune)]), settle=600
    )
    assert running.outcomes == {"web": Outcome.FAILED, "old": Outcome.SKIPPED}
    assert "old" in memory.things


async def test_a_cancel_ends_the_settling(engine, memory):
    memory.wait_script["web"] = [[RUNNING], [RUNNING, gate := Gate()]]
    running = engine.run(await engine.plan(thing("web", {"a": 1})), settle=600)
    await gate.reached.wait()
    running.run.cancel()
    assert (await running).run.cancelled
    assert "not seen to stay well" in running.only.reason
