import pytest

from kconsole.model.change import Action, Note
from kconsole.model.errors import ForbiddenError, InputError, StateError, TargetError
from kconsole.model.provider import Dependencies
from kconsole.model.state import Source, TargetRef
from tests.support.memory_provider import patch, thing
from tests.support.tables import table


def at(line):
    return Source("app.sls", lambda _: line)


async def test_a_plan_previews_every_state_and_writes_nothing(engine, memory):
    for name in ("changed", "same", "old"):
        memory.put(name, {"size": 1})
    plan = await engine.plan(
        thing("old", present=False),
        thing("new"),
        thing("changed", {"size": 2}),
        thing("same", {"size": 1}),
        title="apply app.sls",
    )
    assert [(change.state.name, change.action) for change in plan.changes] == [
        ("new", Action.CREATE),
        ("changed", Action.UPDATE),
        ("same", Action.NONE),
        ("old", Action.DELETE),
    ]
    assert (plan.title, memory.writes) == ("apply app.sls", [])


async def test_one_name_on_two_targets_is_two_resources(engine, memory):
    memory.put("web", {})
    plan = await engine.plan(thing("web"), thing("web", target_ref=TargetRef("memory", "other")))
    assert {c.target: c.action for c in plan.changes} == {"main": "none", "other": "create"}


async def test_a_planner_is_shown_the_changes_that_come_first(engine, memory):
    memory.dependencies["web"] = Dependencies(needs=frozenset({"settings"}))
    memory.dependencies["config"] = Dependencies(provides=frozenset({"settings"}))
    db = thing("db")
    await engine.plan(thing("web", requires=[db]), db, thing("config"), thing("unrelated"))
    assert sorted(dict(memory.planned)["web"]) == ["config", "db"]


async def test_each_planner_reviews_only_its_own_changes_that_have_no_error(engine, memory):
    memory.plan_errors["bad"] = StateError("invalid")
    for name in ("web", "bad", "far"):
        memory.review_fields[name] = {"notes": (Note("reviewed"),)}
    far = thing("far", target_ref=TargetRef("memory", "other"))
    plan = await engine.plan(thing("web"), thing("bad"), far)
    assert [change.state.name for change in plan.changes if change.notes] == ["web"]


@table(
    "body, is_masked",
    {
        "a key of the user's own data": ({"data": {"key": "hunter2"}}, True),
        "a name in the user's own data": ({"data": {"name": "hunter2"}}, True),
        "a Route's private key": ({"spec": {"tls": {"key": "hunter2"}}}, True),
        "a reference to a key": ({"secretKeyRef": {"key": "hunter2"}}, False),
        "a volume's item": ({"items": [{"key": "hunter2", "path": "a"}]}, False),
        "an image": ({"spec": {"image": "hunter2:1"}}, False),
    },
)
async def test_a_copy_of_a_secret_is_masked_unless_it_is_a_name(engine, body, is_masked):
    plan = await engine.plan(thing("login", secrets=frozenset({"hunter2"})), thing("web", body))
    assert ("hunter2" not in str(plan.changes[1].for_display())) is is_masked


async def test_patches_join_the_change_of_their_resource_in_any_order(engine):
    plan = await engine.plan(patch("web", {"a": 1}), thing("web", {"b": 2}), patch("web", {"c": 3}))
    (change,) = plan.changes
    assert (change.state.id, change.after) == ("web", {"a": 1, "b": 2, "c": 3})


async def test_patches_with_no_whole_state_are_one_change(engine, memory):
    memory.put("web", {"a": 0, "b": 0})
    (change,) = (await engine.plan(patch("web", {"a": 1}), patch("web", {"c": 3}))).changes
    assert change.after == {"a": 1, "b": 0, "c": 3}


async def test_requires_from_and_to_a_patch_pass_to_its_resource(engine):
    db, web = thing("db"), thing("web")
    variables = patch("web", {"a": 1}, requires=[db, web])
    plan = await engine.plan(thing("job", requires=[variables]), web, variables, db)
    assert [change.state.name for change in plan.changes] == ["db", "web", "job"]


@pytest.mark.parametrize(
    ("first", "second", "where"),
    [
        (thing("web", source=at(1)), thing("web", source=at(9)), "app.sls:1"),
        (thing("web", source=at(1)), thing("web", present=False, source=at(9)), "app.sls:1"),
        (thing("web", present=False, source=at(1)), patch("web", {}, source=at(9)), "app.sls:1"),
        (thing("web", id="typed"), thing("web", source=at(9)), "'typed'"),
    ],
    ids=["twice", "present and absent", "patched and absent", "the first has no file"],
)
async def test_a_resource_declared_twice_is_refused_with_both_places(engine, first, second, where):
    with pytest.raises(InputError) as refused:
        await engine.plan(first, second)
    assert str(refused.value) == f"app.sls:9: duplicate: thing web is also declared at {where}"


@pytest.mark.parametrize("stage", ["resolve_errors", "plan_errors"])
@pytest.mark.parametrize("error", [StateError, ForbiddenError])
async def test_an_error_skips_the_states_that_require_it_and_no_others(
    engine, memory, stage, error
):
    getattr(memory, stage)["db"] = error("no")
    db = thing("db")
    web = thing("web", requires=[db])
    plan = await engine.plan(db, web, thing("job", requires=[web]), thing("cache"))
    failed, *skipped = plan.errors
    assert (failed.error, failed.skipped, failed.verified) == ("no", False, False)
    assert [(c.state.name, c.skipped) for c in skipped] == [("web", True), ("job", True)]
    assert skipped[1].error == "requires thing web, which failed"
    assert [change.state.name for change in plan.pending] == ["cache"]


async def test_a_state_is_still_previewed_when_what_it_only_needs_has_an_error(engine, memory):
    memory.plan_errors["config"] = StateError("invalid")
    memory.dependencies["config"] = Dependencies(provides=frozenset({"settings"}))
    memory.dependencies["web"] = Dependencies(needs=frozenset({"settings"}))
    change = await engine.change(thing("web"), thing("config"))
    assert (change.state.name, change.action, change.error) == ("web", Action.CREATE, "")


async def test_a_state_that_comes_with_an_error_never_reaches_its_planner(engine, memory):
    change = await engine.change(thing("web", error="unreadable"))
    assert (change.error, change.target, memory.planned) == ("unreadable", "main", [])


@pytest.mark.parametrize("stage", ["resolve_errors", "plan_errors"])
async def test_an_unreachable_target_fails_the_whole_plan_with_one_error(engine, memory, stage):
    getattr(memory, stage).update(web=TargetError("unreachable"), db=TargetError("unreachable"))
    with pytest.raises(TargetError, match="unreachable"):
        await engine.plan(thing("web"), thing("db"))


async def test_a_sensitive_field_is_masked_however_its_name_is_spelt(engine, memory):
    memory.put("web", {"apiToken": "first", "size": 1})
    web = thing("web", {"apiToken": "second", "size": 1}, options={"sensitive": ("api_token",)})
    assert (await engine.change(web)).for_display() == (
        {"apiToken": "(hidden)", "size": 1},
        {"apiToken": "(hidden, changed)", "size": 1},
    )


async def test_a_field_that_a_patch_calls_sensitive_is_masked(engine):
    variables = patch("web", {"token": "hunter2"}, options={"sensitive": ("token",)})
    change = await engine.change(thing("web"), variables)
    assert change.for_display() == (None, {"token": "(hidden)"})


async def test_a_planners_error_does_not_quote_a_sensitive_value(engine, memory):
    memory.plan_errors["web"] = StateError("hunter2 is too short")
    web = thing("web", {"token": "hunter2"}, options={"sensitive": ("token",)})
    assert (await engine.change(web)).error == "(hidden) is too short"
