"""Tests what a run does, and says, when a change stops short of its end."""

import pytest

from kconsole.engine import waits
from kconsole.model.errors import BusyError, StalePlanError, StateError, WriteUnconfirmedError
from kconsole.model.health import Health
from tests.support.memory_provider import Gate, reference, thing

pytestmark = pytest.mark.timeout(20)

NOT_GONE = "The old object's delete was accepted, but it was not seen to go; no new one was made."


@pytest.fixture
def no_grace(monkeypatch):
    """Give a wait no time for its first answer beyond the run's own."""
    monkeypatch.setattr(waits, "_FIRST_ANSWER_SECONDS", 0)


@pytest.fixture
def replacement(memory):
    memory.put("web", {"immutable": 1})
    return thing("web", {"immutable": 2})


async def test_the_timeout_ends_a_wait_that_never_gets_a_report(engine, memory, no_grace):
    memory.wait_script["web"] = [[Gate()]]
    result = (await engine.apply(thing("web"), timeout=0)).only
    assert (result.outcome, result.reason) == ("timeout", "not ready after 0 s: no answer")


async def test_a_cancel_during_a_write_ends_a_wait_that_never_gets_a_report(
    engine, memory, replacement, no_grace
):
    gate = memory.hold_write("web")
    memory.wait_script["web"] = [[Gate()]]
    memory.hold_wait("other")
    ran = engine.run(await engine.plan(replacement, thing("other")))
    await gate.reached.wait()
    await ran.reported("other", "starting")
    ran.run.cancel()
    await ran.ended("other")
    gate.open()
    result = (await ran).results["web"]
    assert (result.outcome, result.reason) == ("cancelled", "the rest was not written")
    assert result.comments == (NOT_GONE,)


async def test_a_replace_whose_old_object_stays_does_not_call_it_deleted(
    engine, memory, replacement
):
    memory.hold_wait("web", "held")
    assert (await engine.apply(replacement, timeout=0)).only.comments == (NOT_GONE,)


async def test_a_replace_whose_create_got_no_answer_does_not_deny_it(engine, memory, replacement):
    memory.write_script["web"] = [None, WriteUnconfirmedError("no answer")]
    assert (await engine.apply(replacement)).only.comments == (
        "The old object was deleted; the new one may have been created.",
    )


@pytest.mark.parametrize("error", [BusyError("later"), StalePlanError()], ids=["busy", "stale"])
async def test_a_replace_tries_its_create_again(engine, memory, replacement, error):
    memory.write_script["web"] = [None, error]
    ran = await engine.apply(replacement)
    assert (ran.only.outcome, ran.only.change.action, ran.only.comments) == ("ok", "replace", ())
    assert memory.bodies == {"web": {"immutable": 2}}
    await engine.undo(ran)
    assert memory.bodies == {"web": {"immutable": 1}}


@pytest.mark.parametrize(
    ("errors", "reason"),
    [
        ([BusyError("locked", 0)], "the rest was not written: locked"),
        ([StalePlanError()] * 3, "it keeps changing; the rest was not written"),
    ],
)
async def test_a_change_that_was_written_in_part_is_not_called_unwritten(
    engine, memory, replacement, errors, reason
):
    memory.write_script["web"] = [None, *errors]
    assert (await engine.apply(replacement)).only.reason == reason


async def test_a_run_that_is_cancelled_before_it_starts_has_a_result_for_each_change(
    engine, memory
):
    run = engine.prepare(await engine.plan(thing("db"), thing("web")))
    run.cancel()
    results = [event async for event in run.events()]
    assert [(each.outcome, each.reason) for each in results] == [("cancelled", "not written")] * 2
    assert (memory.writes, engine.last_run.outcome) == ([], "cancelled")


@pytest.fixture
def other_port(memory):
    """Two states, of which the first gets another port than the second was previewed with."""
    memory.added_on_write["db"] = {"port": 1}
    db = thing("db", {"port": 5432})
    return db, thing("web", {"to": reference("db", "port")}, requires=[db])


async def test_a_verified_create_never_writes_another_referenced_value(engine, memory, other_port):
    result = (await engine.apply(*other_port)).results["web"]
    assert result.reason == "not written, because the plan is stale: to changed. Plan again."
    assert memory.writes == ["create db"]


async def test_an_unverified_create_says_that_a_referenced_value_moved(engine, memory, other_port):
    memory.preview_fields["web"] = {"verified": False}
    result = (await engine.apply(*other_port)).results["web"]
    assert result.comments == ("A reference gave another value than in the preview, at to.",)


async def test_no_text_of_a_result_quotes_a_secret(engine, memory):
    memory.wait_script["web"] = [[Health.failed("bad hunter2")]]
    memory.comments["web"] = ("hunter2 is odd.",)
    result = (await engine.apply(thing("web", {"secret": "hunter2"}))).only
    assert (result.health.message, result.comments) == ("bad (hidden)", ("(hidden) is odd.",))


async def test_an_error_from_resolving_does_not_quote_a_sensitive_value(engine, memory):
    memory.resolve_errors["web"] = StateError("hunter2 is too short")
    state = thing("web", {"token": "hunter2"}, options={"sensitive": ("token",)})
    assert (await engine.change(state)).error == "(hidden) is too short"
