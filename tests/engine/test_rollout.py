"""A plan of several parts runs stage by stage, follows its needs, and stops at a failure."""

import pytest

from kconsole.engine import undo
from kconsole.engine.digest import digest_of, targets_of
from kconsole.engine.rollout import Rollout
from kconsole.model.errors import StateError
from kconsole.model.health import Health
from kconsole.model.plan import Part, Plan
from kconsole.model.state import TargetRef
from tests.engine.conftest import Running
from tests.support.memory_provider import Gate, thing


@pytest.fixture
async def plan(engine):
    """On `main`, shop needs db, and cache needs nothing. Then `other` gets shop."""

    async def part(context, stage, name, *needs):
        state = thing(name, {"size": 1}, target_ref=TargetRef("memory", context))
        return Part(await engine.plan(state), context, stage, name, needs)

    parts = [
        ("main", 0, "db"),
        ("main", 0, "cache"),
        ("main", 0, "shop", "db"),
        ("other", 1, "shop"),
    ]
    return Plan.joined([await part(*each) for each in parts], "apply")


def start(engine, plan, on_failure=None):
    return Running(Rollout(plan, lambda own, _: engine.prepare(own), on_failure))


def outcomes(running):
    return [result.outcome for result in running.run.results]


async def test_parts_overlap_unless_one_needs_another_and_a_stage_waits_for_all(
    engine, memory, plan
):
    memory.wait_script["db"] = [[gate := Gate(), Health.ready()]]
    running = start(engine, plan)
    await gate.reached.wait()
    await running.ended("cache")
    assert sorted(memory.writes) == ["create cache", "create db"]
    assert (engine.targets["other"].writes, running.run.unsent) == ([], 2)
    gate.open()
    assert outcomes(await running) == ["ok"] * 4
    assert len(engine.history.runs_of(running.run.id)) == 4


async def test_a_failure_skips_what_needs_it_and_every_later_stage(engine, memory, plan):
    memory.write_script["db"] = [StateError("refused")]
    running = await start(engine, plan)
    assert outcomes(running) == ["failed", "ok", "skipped", "skipped"]
    assert running.run.results[-1].reason == "follows db on main, which failed"
    assert (memory.writes, engine.targets["other"].writes) == (["create cache"], [])


async def test_a_cancel_begins_no_other_part(engine, memory, plan):
    memory.wait_script["db"] = [[gate := Gate()]]
    running = start(engine, plan)
    await gate.reached.wait()
    await running.ended("cache")
    running.run.cancel()
    assert outcomes(await running) == ["cancelled", "ok", "cancelled", "cancelled"]
    assert engine.targets["other"].writes == []


async def test_its_own_undo_takes_back_the_stages_that_succeeded_too(engine, memory, plan):
    async def prepare(run):
        reverse = await engine.plan(
            *await undo.reverse(engine.history.run(run.id), engine.providers)
        )
        return reverse, engine.prepare(reverse)

    engine.targets["other"].write_script["shop"] = [StateError("refused")]
    running = await start(engine, plan, prepare)
    assert memory.things == {}
    assert memory.writes.index("delete shop") < memory.writes.index("delete db")
    assert [r.comments for r in running.run.results] == [("Undone.",)] * 3 + [()]


def test_leaving_out_a_create_leaves_out_the_parts_that_need_it(plan):
    rest = plan.without([plan.changes[0].state.key])
    assert list(map(str, rest.split())) == ["cache on main", "shop on other"]
    assert len(rest.changes) == 2


def test_the_digest_pins_the_order_and_each_parts_cluster(plan):
    identities = {ref: ref.context for ref in targets_of(plan)}
    swapped = Plan.joined(plan.parts[::-1], "apply")
    moved = identities | {TargetRef("memory", "other"): "another"}
    digests = digest_of(plan, identities), digest_of(swapped, identities), digest_of(plan, moved)
    assert len(set(digests)) == 3
