"""A refusal that another change of the plan lifts puts that change first, and is retried."""

import math

import pytest

from kconsole.model.change import Obstacle
from kconsole.model.provider import BlockedError
from kconsole.model.result import Outcome
from tests.support.memory_provider import thing


def blocked_by(name, settle_seconds=math.inf):
    obstacle = Obstacle(lambda change: change.state.name == name, settle_seconds)
    return BlockedError(f"{name} says no", obstacle)


async def test_a_blocked_change_moves_behind_what_lifts_it_with_those_that_require_it(
    engine, memory
):
    memory.plan_errors["web"] = blocked_by("quota")
    web = thing("web")
    plan = await engine.plan(web, thing("test", requires=[web]), thing("quota"))
    assert [change.state.name for change in plan.changes] == ["quota", "web", "test"]
    assert [edge.key for edge in plan.prerequisites[web.key]] == [plan.changes[0].state.key]


async def test_a_change_that_waits_for_the_blocked_one_lifts_nothing(engine, memory):
    memory.preview_fields["web"] = {"obstacle": blocked_by("quota").obstacle}
    web = thing("web")
    plan = await engine.plan(web, thing("quota", requires=[web]))
    assert plan.prerequisites[web.key] == ()


async def test_a_blocked_write_is_retried_while_others_go_on(engine, memory):
    memory.write_script["web"] = [blocked_by("webhook"), None]
    running = await engine.apply(thing("web"), thing("webhook"))
    assert memory.writes == ["create webhook", "create web"]
    assert "webhook says no" in running.progress("web")


@pytest.mark.parametrize(
    ("lifter", "options", "outcome"),
    [
        ("elsewhere", {}, Outcome.FAILED),
        ("webhook", {"wait": False}, Outcome.FAILED),
        ("webhook", {"timeout": 0}, Outcome.TIMEOUT),
    ],
)
async def test_a_blocked_write_is_not_retried_in_vain(lifter, options, outcome, engine, memory):
    memory.write_script["web"] = [blocked_by(lifter)]
    result = (await engine.apply(thing("web"), thing("webhook"), **options)).results["web"]
    assert (result.outcome, result.written) == (outcome, False)
    assert f"{lifter} says no" in result.reason


async def test_a_refusal_that_outlasts_the_change_is_a_failure(engine, memory):
    memory.write_script["web"] = [blocked_by("quota", 0), blocked_by("quota", 0)]
    quota = thing("quota")
    running = await engine.apply(quota, thing("web", requires=[quota]))
    assert running.outcomes["web"] is Outcome.FAILED
