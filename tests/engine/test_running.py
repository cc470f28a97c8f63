import asyncio
from contextlib import aclosing

import pytest

from kconsole.engine.planning import CONCURRENCY
from kconsole.model.change import Note
from kconsole.model.consent import approvals_from
from kconsole.model.errors import BusyError, RefusedError, StalePlanError, StateError
from kconsole.model.health import Health, Readiness
from kconsole.model.plan import Until
from kconsole.model.provider import Dependencies
from kconsole.model.state import TargetRef
from kconsole.settings import Rule
from tests.support.memory_provider import Gate, patch, thing

pytestmark = pytest.mark.timeout(20)


def web_needs_db(memory, until=Until.WRITTEN):
    """Declare two things, of which the provider says that one needs the other."""
    memory.dependencies["db"] = Dependencies(provides=frozenset({"db"}))
    memory.dependencies["web"] = Dependencies(needs=frozenset({"db"}), until=until)
    return thing("web"), thing("db")


def web_requires_db():
    db = thing("db")
    return thing("web", requires=[db]), db


async def test_a_run_writes_what_changes_and_waits_for_everything(engine, memory):
    for name in ("changed", "same", "old"):
        memory.put(name, {"size": 1})
    ran = await engine.apply(
        thing("new"),
        thing("changed", {"size": 2}),
        thing("same", {"size": 1}),
        thing("old", present=False),
    )
    assert memory.bodies == {"new": {}, "changed": {"size": 2}, "same": {"size": 1}}
    assert sorted(memory.writes) == ["create new", "delete old", "update changed"]
    assert sorted(memory.waits) == ["changed", "new", "old", "same"]
    assert set(ran.outcomes.values()) == {"ok"}
    assert [name for name, result in ran.results.items() if not result.written] == ["same"]


async def test_each_write_goes_to_its_own_target(engine, memory):
    await engine.apply(thing("near"), thing("far", target_ref=TargetRef("memory", "other")))
    assert (memory.writes, engine.targets["other"].writes) == (["create near"], ["create far"])


async def test_a_run_cannot_be_made_of_a_plan_that_the_guard_refuses(engine, memory):
    memory.put("web", {"immutable": 1})
    plan = await engine.plan(thing("web", {"immutable": 2}))
    with pytest.raises(RefusedError, match="--replace"):
        engine.prepare(plan, approvals_from())
    with pytest.raises(RefusedError, match="read-only"):
        engine.prepare(plan, rules=lambda _: Rule(readonly=True))


async def test_a_slow_write_holds_up_no_other_and_results_keep_the_plans_order(engine, memory):
    gate = memory.hold_write("slow")
    running = engine.run(await engine.plan(thing("slow"), thing("quick")))
    await running.ended("quick")
    assert memory.writes == ["create quick"]
    gate.open()
    await running
    assert [result.change.state.name for result in running.run.results] == ["slow", "quick"]


async def test_only_so_many_writes_are_in_flight(engine, memory):
    names = [f"thing-{number}" for number in range(CONCURRENCY + 2)]
    gates = [memory.hold_write(name) for name in names]
    running = engine.run(await engine.plan(*map(thing, names)))
    await gates[CONCURRENCY - 1].reached.wait()
    gates[0].open()
    await gates[CONCURRENCY].reached.wait()
    assert not gates[-1].reached.is_set()
    for gate in gates:
        gate.open()
    await running
    assert len(memory.writes) == len(names)


async def test_waiting_takes_up_no_room_for_writes(engine, memory):
    names = [f"thing-{number}" for number in range(CONCURRENCY)]
    gates = [memory.hold_wait(name) for name in names]
    running = engine.run(await engine.plan(*map(thing, names), thing("last")))
    await running.ended("last")
    assert running.outcomes == {"last": "ok"}
    for gate in gates:
        gate.open()
    await running


async def test_require_waits_for_readiness(engine, memory):
    gate = memory.hold_wait("db")
    running = engine.run(await engine.plan(*web_requires_db()))
    await running.reported("web", "requires thing db")
    await running.reported("db", "starting")
    assert memory.writes == ["create db"]
    gate.open()
    await running
    assert memory.writes == ["create db", "create web"]


async def test_an_implied_dependency_waits_only_for_the_write(engine, memory):
    written, ready = memory.hold_write("db"), memory.hold_wait("db")
    running = engine.run(await engine.plan(*web_needs_db(memory)))
    await written.reached.wait()
    written.open()
    await running.ended("web")
    assert (memory.writes, running.outcomes) == (["create db", "create web"], {"web": "ok"})
    ready.open()
    await running


@pytest.mark.parametrize("implied", [False, True])
async def test_a_rejected_write_skips_what_follows_it_and_the_rest_go_on(engine, memory, implied):
    memory.write_script["db"] = [StateError("denied")]
    web, db = web_needs_db(memory) if implied else web_requires_db()
    ran = await engine.apply(web, db, thing("job", requires=[web]), thing("cache"))
    assert {name: (result.outcome, result.reason) for name, result in ran.results.items()} == {
        "db": ("failed", "denied"),
        "web": ("skipped", "requires thing db, which failed"),
        "job": ("skipped", "requires thing web, which failed"),
        "cache": ("ok", ""),
    }
    assert (memory.writes, ran.results["job"].health) == (["create cache"], None)


@pytest.mark.parametrize(("implied", "outcome"), [(False, "skipped"), (True, "ok")])
async def test_a_failed_wait_skips_only_what_required_readiness(engine, memory, implied, outcome):
    memory.wait_script["db"] = [[Health.failed("crashes")]]
    ran = await engine.apply(*(web_needs_db(memory) if implied else web_requires_db()))
    assert ran.outcomes == {"db": "failed", "web": outcome}
    assert (ran.results["db"].reason, ran.results["db"].written) == ("crashes", True)


async def test_progress_is_reported_once_for_each_new_health(engine, memory):
    healths = [Health.progressing(message) for message in ("0/2", "0/2", "1/2")]
    memory.wait_script["web"] = [[*healths, Health.ready("2/2"), Health.failed("too late")]]
    ran = await engine.apply(thing("web"))
    assert ran.progress("web") == ["0/2", "1/2"]
    assert (ran.only.outcome, ran.only.health) == ("ok", Health.ready("2/2"))


async def test_a_wait_that_ends_without_an_answer_is_no_success(engine, memory):
    memory.wait_script["web"] = [[Health.progressing("starting")]]
    result = (await engine.apply(thing("web"))).only
    assert (result.outcome, result.reason) == ("failed", "the wait ended without an answer")


@pytest.mark.parametrize(
    ("providers", "states", "users", "expected"),
    [
        (0.001, {}, None, "0.001"),
        (600, {"create": 0.002}, None, "0.002"),
        (0.001, {"delete": 600}, None, "0.001"),
        (600, {"create": 600}, 0, "0"),
    ],
)
async def test_the_users_timeout_outranks_the_states_and_that_the_providers(
    engine, memory, providers, states, users, expected
):
    memory.hold_wait("web")
    memory.preview_fields["web"] = {"timeout": providers}
    result = (await engine.apply(thing("web", options={"timeouts": states}), timeout=users)).only
    assert (result.outcome, result.reason) == ("timeout", f"not ready after {expected} s: starting")


async def test_no_wait_writes_in_order_and_claims_no_readiness(engine, memory):
    ran = await engine.apply(*web_requires_db(), wait=False)
    assert (memory.writes, memory.waits) == (["create db", "create web"], [])
    assert {(r.outcome, r.health.readiness) for r in ran.results.values()} == {
        ("ok", Readiness.NOT_WAITED)
    }


async def test_a_state_can_opt_out_of_its_wait(engine, memory):
    await engine.apply(thing("web", options={"wait": False}), thing("db"))
    assert memory.waits == ["db"]


async def test_no_wait_still_waits_for_what_another_write_must_use(engine, memory):
    await engine.apply(*web_needs_db(memory, Until.USABLE), wait=False)
    assert memory.waits == ["db"]


@pytest.mark.parametrize(
    ("size", "health", "expected"),
    [
        (1, Health.failed("crashes"), ("failed", Readiness.FAILED)),
        (1, Health.ready(), ("ok", Readiness.READY)),
        (1, Health.progressing("starting"), ("ok", Readiness.NOT_WAITED)),
        (2, Health.ready(), ("ok", Readiness.NOT_WAITED)),
        (2, Health.failed("crashes"), ("ok", Readiness.NOT_WAITED)),
    ],
)
async def test_no_wait_goes_by_the_previewed_health_only_if_nothing_is_written(
    engine, memory, size, health, expected
):
    memory.put("web", {"size": 1})
    memory.preview_fields["web"] = {"health": health}
    result = (await engine.apply(thing("web", {"size": size}), wait=False)).only
    assert (result.outcome, result.health.readiness) == expected


async def test_a_replace_creates_only_once_the_old_resource_is_gone(engine, memory):
    memory.put("web", {"immutable": 1})
    gone = memory.hold_wait("web", "terminating")
    running = engine.run(await engine.plan(thing("web", {"immutable": 2})), wait=False)
    await running.reported("web", "terminating")
    assert memory.writes == ["delete web"]
    gone.open()
    await running
    assert memory.writes == ["delete web", "create web"]
    assert (running.only.outcome, running.only.comments) == ("ok", ())


async def test_a_replace_that_stops_halfway_says_so(engine, memory):
    memory.put("web", {"immutable": 1})
    memory.write_script["web"] = [None, StateError("denied")]
    result = (await engine.apply(thing("web", {"immutable": 2}))).only
    assert (result.outcome, result.reason, result.written) == ("failed", "denied", True)
    assert result.comments == ("The old object was deleted; the new one was not created.",)


async def test_a_replace_whose_old_resource_stays_times_out(engine, memory):
    memory.put("web", {"immutable": 1})
    memory.hold_wait("web", "held")
    result = (await engine.apply(thing("web", {"immutable": 2}), timeout=0)).only
    assert (result.reason, memory.writes) == ("not gone after 0 s: held", ["delete web"])


async def test_each_part_of_a_write_waits_for_the_one_before(engine, memory):
    memory.put("web", {"a": 1, "b": 1})
    memory.written_in_parts.add("web")
    gate = memory.hold_wait("web")
    running = engine.run(await engine.plan(thing("web", {"a": 2, "b": 2})), wait=False)
    await running.reported("web", "starting")
    assert memory.bodies["web"] == {"a": 2, "b": 1}
    gate.open()
    await running
    assert memory.bodies["web"] == {"a": 2, "b": 2}
    assert (running.only.change.before, running.only.comments) == ({"a": 1, "b": 1}, ())


async def test_a_result_gives_the_targets_comments_and_where_it_left_the_preview(engine, memory):
    memory.added_on_write["web"] = {"stamp": 1}
    memory.comments["web"] = ("Deprecated.",)
    result = (await engine.apply(thing("web"))).only
    assert result.comments == (
        "Deprecated.",
        "The result differs from the preview: stamp is 1, not absent.",
    )
    assert result.change.after == {"stamp": 1}


async def test_progress_and_reasons_do_not_quote_a_secret(engine, memory):
    memory.wait_script["web"] = [
        [Health.progressing("tries hunter2"), Health.failed("bad hunter2")]
    ]
    ran = await engine.apply(thing("web", {"secret": "hunter2"}))
    assert (ran.progress("web"), ran.only.reason) == (["tries (hidden)"], "bad (hidden)")


async def resize_then_change(engine, memory, body):
    """Plan a resize, let someone else give the thing this body, and run the plan."""
    memory.put("web", {"size": 1})
    memory.review_fields["web"] = {"notes": (Note("Restarts it"),)}
    plan = await engine.plan(patch("web", {"size": 2}))
    memory.put("web", body)
    return (await engine.run(plan)).only


async def test_a_later_change_to_another_field_is_kept(engine, memory):
    result = await resize_then_change(engine, memory, {"size": 1, "owner": "ops"})
    assert (result.outcome, memory.bodies["web"]) == ("ok", {"size": 2, "owner": "ops"})
    assert result.change.notes == (Note("Restarts it"),)


async def test_a_later_change_to_the_same_field_stops_the_write(engine, memory):
    result = await resize_then_change(engine, memory, {"size": 5})
    assert result.reason == "not written, because the plan is stale: size changed. Plan again."
    assert (result.outcome, memory.writes) == ("failed", [])


async def test_a_change_that_someone_made_meanwhile_is_not_written_again(engine, memory):
    result = await resize_then_change(engine, memory, {"size": 2})
    assert (result.outcome, result.written, memory.writes) == ("ok", False, [])


@pytest.mark.parametrize(("conflicts", "reason"), [(2, ""), (3, "it keeps changing; not written")])
async def test_a_write_is_tried_three_times_against_conflicts(engine, memory, conflicts, reason):
    memory.write_script["web"] = [StalePlanError() for _ in range(conflicts)]
    assert (await engine.apply(thing("web"))).only.reason == reason


@pytest.mark.parametrize(("verified", "reason"), [(True, ""), (False, "invalid")])
async def test_only_an_unverified_change_is_planned_again_first(engine, memory, verified, reason):
    memory.preview_fields["web"] = {"verified": verified}
    plan = await engine.plan(thing("web"))
    memory.plan_errors["web"] = StateError("invalid")
    result = (await engine.run(plan)).only
    assert (result.reason, result.written) == (reason, verified)


async def test_what_the_preview_masked_stays_masked_after_planning_again(engine, memory):
    memory.preview_fields["web"] = {"verified": False, "secret_paths": (("token",),)}
    plan = await engine.plan(thing("web", {"token": "hunter2"}))
    del memory.preview_fields["web"]
    assert (await engine.run(plan)).only.change.for_display() == (None, {"token": "(hidden)"})


@pytest.mark.parametrize(
    ("parent_is_new", "verified", "outcome"),
    [(True, False, "ok"), (False, False, "failed"), (True, True, "failed")],
)
async def test_a_create_becomes_an_update_only_in_a_parent_that_the_run_made(
    engine, memory, parent_is_new, verified, outcome
):
    if not parent_is_new:
        memory.put("db", {})
    memory.preview_fields["web"] = {"verified": verified}
    plan = await engine.plan(*web_needs_db(memory))
    memory.put("web", {"made by": "the target"})
    assert (await engine.run(plan)).outcomes == {"db": "ok", "web": outcome}


async def test_a_busy_target_is_reported_and_tried_again(engine, memory):
    memory.write_script["web"] = [BusyError("an update is under way")]
    ran = await engine.apply(thing("web"))
    assert (ran.progress("web"), memory.writes) == (["an update is under way"], ["create web"])


@pytest.mark.parametrize(("busy_for", "timeout"), [(0, None), (600, 0)])
async def test_a_busy_target_is_given_up_at_the_earlier_timeout(engine, memory, busy_for, timeout):
    memory.write_script["web"] = [BusyError("locked", busy_for)]
    result = (await engine.apply(thing("web"), timeout=timeout)).only
    assert (result.outcome, result.reason) == ("timeout", "not written: locked")


async def test_cancel_stops_waits_and_starts_no_new_write(engine, memory):
    memory.hold_wait("db")
    running = engine.run(await engine.plan(*web_requires_db()))
    await running.reported("db", "starting")
    running.run.cancel()
    await running
    assert {name: (result.outcome, result.reason) for name, result in running.results.items()} == {
        "db": ("cancelled", "written, but not seen to be ready"),
        "web": ("cancelled", "not written"),
    }
    assert memory.writes == ["create db"]


async def test_cancel_sees_a_write_in_flight_through_but_does_not_wait_for_it(engine, memory):
    gate = memory.hold_write("db")
    memory.hold_wait("db")
    running = engine.run(await engine.plan(*web_needs_db(memory)))
    await gate.reached.wait()
    running.run.cancel()
    await running.ended("web")
    gate.open()
    await running
    assert running.outcomes == {"db": "cancelled", "web": "cancelled"}
    assert (memory.writes, running.results["db"].written) == (["create db"], True)


async def test_cancel_during_a_replaces_delete_creates_nothing(engine, memory):
    memory.put("web", {"immutable": 1})
    gate = memory.hold_write("web")
    memory.hold_wait("other")
    running = engine.run(await engine.plan(thing("web", {"immutable": 2}), thing("other")))
    await gate.reached.wait()
    running.run.cancel()
    await running.ended("other")
    gate.open()
    await running
    assert (running.outcomes["web"], "create web" in memory.writes) == ("cancelled", False)


async def test_cancel_stops_the_retries_on_a_busy_target(engine, memory):
    memory.write_script["web"] = [BusyError("locked")]
    running = engine.run(await engine.plan(thing("web")))
    await running.reported("web", "locked")
    running.run.cancel()
    assert ((await running).only.outcome, memory.writes) == ("cancelled", [])


async def test_a_reader_that_stops_early_cancels_the_run_and_leaves_no_task(engine, memory):
    memory.wait_script["db"] = [[Health.progressing("starting"), Gate()]]
    run = engine.prepare(await engine.plan(*web_requires_db()))
    async with aclosing(run.events()) as events:
        await anext(events)
    assert [result.outcome for result in run.results] == ["cancelled", "cancelled"]
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_a_bug_fails_its_change_and_is_raised_once_the_others_end(engine, memory):
    memory.write_script["db"] = [KeyError("hunter2")]
    running = engine.run(await engine.plan(*web_requires_db(), thing("cache")))
    with pytest.raises(KeyError):
        await running
    assert running.outcomes == {"db": "failed", "web": "skipped", "cache": "ok"}
    assert running.results["db"].reason == "an unexpected error"
    assert engine.last_run.outcome == "unfinished"
