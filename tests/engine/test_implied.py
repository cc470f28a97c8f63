"""A change may bring changes of other resources into its plan."""

import pytest

from kconsole.model.errors import StateError
from tests.support.memory_provider import thing

pytestmark = pytest.mark.timeout(20)


@pytest.fixture(autouse=True)
def database_implies_disk(memory):
    memory.put("disk", {"size": 1})
    memory.review_fields["database"] = {"implied": (thing("disk", {"size": 2}),)}


async def test_an_implied_change_is_written_first_and_recorded(engine, memory):
    ran = await engine.apply(thing("database"))
    assert memory.writes == ["update disk", "create database"]
    await engine.undo(ran)
    assert memory.bodies == {"disk": {"size": 1}}


async def test_it_is_left_out_with_the_change_that_implies_it(engine):
    database = thing("database")
    plan = await engine.plan(database)
    assert len(plan.changes) == 2
    assert plan.without([database.key]).changes == ()
    assert [change.state.name for change in plan.without_implied().changes] == ["database"]


async def test_one_that_cannot_be_made_is_only_a_warning(engine, memory):
    memory.plan_errors["disk"] = StateError("it cannot grow")
    (change,) = (await engine.plan(thing("database"))).changes
    assert [note.text for note in change.notes] == ["thing disk is left as it is: it cannot grow"]


async def test_if_it_fails_the_change_that_implies_it_is_not_written(engine, memory):
    memory.write_script["disk"] = [StateError("denied")]
    await engine.apply(thing("database"))
    assert memory.writes == []
