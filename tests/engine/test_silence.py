"""A run shares out its time for silent controllers."""

import pytest

from kconsole.engine.silence import SilenceBudget
from kconsole.model.health import Health, Readiness
from tests.support.memory_provider import Gate, thing

SILENT = Health(Readiness.NOT_WAITED, "silent", may_yet_change=True)


def end_of_silence(budget, began):
    return next(now for now in range(began, 999) if budget.give_up(began, now))


def test_a_chain_of_silent_resources_costs_ten_seconds_in_all():
    budget, ends = SilenceBudget(), [0]
    for _ in range(5):
        ends.append(end_of_silence(budget, ends[-1]))
    assert ends[1:] == [5, 10, 10, 10, 10]


def test_silences_that_overlap_count_once_and_leave_time_for_a_later_one():
    budget = SilenceBudget()
    assert {end_of_silence(budget, 0) for _ in range(100)} == {5}
    assert end_of_silence(budget, 60) == 65


@pytest.mark.parametrize(
    ("phase", "outcome"),
    [
        (Readiness.NOT_WAITED, "ok"),
        (Readiness.FAILED, "failed"),
        (Readiness.PROGRESSING, "timeout"),
    ],
)
async def test_a_provisional_health_stands_when_the_time_runs_out(engine, memory, phase, outcome):
    memory.wait_script["db"] = [[Health(phase, "so far", may_yet_change=True), Gate()]]
    result = (await engine.apply(thing("db"), timeout=0)).only
    assert (result.outcome, result.health.readiness) == (outcome, phase)


async def test_require_waits_for_the_first_word(engine, memory):
    memory.wait_script["db"] = [[SILENT, Health.failed("refused")]]
    db = thing("db")
    ran = await engine.apply(thing("web", requires=[db]), db)
    assert ran.outcomes == {"db": "failed", "web": "skipped"}
