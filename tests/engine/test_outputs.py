import pytest

from kconsole.model.errors import InputError, StateError
from kconsole.model.state import Source
from kconsole.model.unknown import UNKNOWN, has_unknown
from tests.support.memory_provider import patch, reference, thing


def web_taking(path, db, text="{}", **fields):
    """Declare `web`, whose field `taken` refers to a field of `db`, and so requires it."""
    return thing("web", {"taken": text.format(reference(db.id, path))}, requires=[db], **fields)


@pytest.mark.parametrize(
    ("live", "path", "expected"),
    [
        pytest.param(None, "port", 5432, id="a declared field keeps its type"),
        pytest.param(None, "name", "db", id="an output of the planner"),
        pytest.param(None, "uid", UNKNOWN, id="a new resource's uid"),
        pytest.param({"port": 1}, "port", 5432, id="the planned value, not the live one"),
        pytest.param({"port": 1}, "uid", "uid-1", id="an update keeps the uid"),
        pytest.param({"port": 1}, "status:fields", UNKNOWN, id="an update changes the status"),
        pytest.param({"port": 5432}, "status:fields", 1, id="no change keeps the status"),
        pytest.param({"immutable": 1}, "uid", UNKNOWN, id="a replace changes the uid"),
    ],
)
async def test_a_preview_takes_only_values_that_will_hold(engine, memory, live, path, expected):
    if live:
        memory.put("db", live)
    db = thing("db", {"port": 5432})
    taken = (await engine.change(web_taking(path, db), db)).after["taken"]
    assert (taken, type(taken)) == (expected, type(expected))


async def test_a_preview_takes_what_the_target_adds_in_its_dry_run(engine, memory):
    memory.preview_fields["db"] = {"after": {"port": 5432}}
    db = thing("db")
    assert (await engine.change(db, web_taking("port", db))).after == {"taken": 5432}


async def test_an_unknown_value_is_filled_in_before_the_write(engine, memory):
    db = thing("db")
    plan = await engine.plan(db, web_taking("uid", db, "db://{}/"))
    assert has_unknown(plan.changes[-1].after)
    await engine.run(plan)
    assert memory.bodies["web"] == {"taken": "db://uid-1/"}


async def test_a_patch_can_refer_and_be_referred_to(engine, memory):
    db = thing("db")
    variables = patch("web", {"db": reference("db", "uid")}, id="variables", requires=[db])
    job = thing("job", {"db": reference("variables", "db")}, requires=[variables])
    await engine.apply(job, thing("web", {"size": 1}), variables, db)
    assert memory.bodies == {"db": {}, "web": {"size": 1, "db": "uid-1"}, "job": {"db": "uid-1"}}


async def test_an_id_may_hold_colons(engine):
    db = thing("db", {"port": 5432}, id="shop:db")
    assert (await engine.change(db, web_taking("port", db))).after == {"taken": 5432}


async def test_a_reference_is_just_text_in_a_state_that_has_them_off(engine):
    db = thing("db", {"port": 5432})
    web = web_taking("port", db, options={"references": False})
    assert (await engine.change(db, web)).after == {"taken": reference("db", "port")}


async def test_a_missing_field_of_an_unchanged_resource_is_an_error_in_the_plan(engine, memory):
    memory.put("db", {})
    db = thing("db")
    web = web_taking("prot", db, source=Source("app.sls", lambda _: 4))
    error = (await engine.change(db, web)).error
    assert error == f"app.sls:4: {reference('db', 'prot')}: that state has no 'prot'"


async def test_a_value_that_never_becomes_known_is_not_written(engine, memory):
    db = thing("db")
    ran = await engine.apply(db, web_taking("prot", db))
    assert ran.outcomes == {"db": "ok", "web": "failed"}
    assert ran.results["web"].reason.endswith("that state has no 'prot'")
    assert memory.writes == ["create db"]


async def test_an_update_is_not_written_with_another_value_than_was_previewed(engine, memory):
    memory.put("web", {"taken": 80})
    memory.added_on_write["db"] = {"port": 1}
    db = thing("db", {"port": 5432})
    ran = await engine.apply(db, web_taking("port", db))
    assert "the plan is stale: taken changed" in ran.results["web"].reason
    assert memory.bodies["web"] == {"taken": 80}


async def test_a_name_can_come_from_a_declared_value(engine):
    db = thing("db")
    user = thing("user", {"name": reference("db", "name") + "-user"}, requires=[db])
    assert (await engine.change(user, db)).state.address.name == "db-user"


async def test_a_name_that_only_the_write_decides_is_an_error(engine):
    db = thing("db")
    user = thing("user", {"name": reference("db", "uid") + "-user"}, requires=[db])
    assert (await engine.change(db, user)).error == "its name is only known after apply"


async def test_states_that_refer_to_each_other_are_refused(engine):
    with pytest.raises(InputError, match="a cycle: 'a' requires 'b' requires 'a'"):
        await engine.plan(
            thing("a", {"x": reference("b", "x")}), thing("b", {"x": reference("a", "x")})
        )


@pytest.mark.parametrize(("field", "sensitive"), [("secret", ()), ("token", ("token",))])
async def test_a_secret_stays_masked_wherever_references_carry_it(engine, memory, field, sensitive):
    db = thing("db", {field: "hunter2", "port": 5432}, options={"sensitive": sensitive})
    web = web_taking(field, db, "db://me:{}@db")
    job_body = {"url": reference("web", "taken"), "port": reference("db", "port")}
    plan = await engine.plan(db, web, thing("job", job_body, requires=[db, web]))
    ran = await engine.run(plan)
    for changes in (plan.changes, [result.change for result in ran.run.results]):
        assert [change.for_display()[1] for change in changes[1:]] == [
            {"taken": "(hidden)"},
            {"url": "(hidden)", "port": 5432},
        ]
    assert memory.bodies["job"]["url"] == "db://me:hunter2@db"
    assert "hunter2" not in (engine.folder / f"{ran.run.id}.jsonl").read_text()


@pytest.mark.parametrize("stage", ["resolve_errors", "plan_errors"])
async def test_an_error_does_not_quote_a_referenced_secret(engine, memory, stage):
    getattr(memory, stage)["web"] = StateError("hunter2 is no URL")
    db = thing("db", {"secret": "hunter2"})
    assert (await engine.change(db, web_taking("secret", db))).error == "(hidden) is no URL"


async def test_a_referenced_secret_is_masked_where_it_was_and_where_the_target_copies_it(
    engine, memory
):
    memory.put("web", {"taken": "hunter1", "old place": "hunter2"})
    memory.preview_fields["web"] = {"after": {"taken": "hunter2", "copy": "aHVudGVyMg=="}}
    db = thing("db", {"secret": "hunter2"})
    assert (await engine.change(db, web_taking("secret", db))).for_display() == (
        {"taken": "(hidden)", "old place": "(hidden)"},
        {"taken": "(hidden, changed)", "copy": "(hidden)"},
    )
