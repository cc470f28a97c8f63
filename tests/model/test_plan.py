from dataclasses import replace
from itertools import pairwise

import pytest

from kconsole.model.change import Action, Change
from kconsole.model.plan import Plan, Prerequisite, Until
from kconsole.model.result import Result
from kconsole.model.state import Source, State
from kconsole.model.task import RunPhase, Turn


def change(name, action=Action.UPDATE, requires=(), **fields):
    keys = tuple(other.state.key for other in requires)
    return Change(State("", {}, id=name, requires=keys), action, **fields)


def chain(*changes):
    """Build a plan in which each change follows the one before."""
    prerequisites = {
        then.state.key: (Prerequisite(first.state.key, Until.WRITTEN),)
        for first, then in pairwise(changes)
    }
    return Plan(changes, prerequisites, title="apply")


def names(changes):
    return [each.state.id for each in changes]


def test_a_change_with_an_error_is_neither_pending_nor_counted():
    plan = chain(
        change("new", Action.CREATE),
        change("same", Action.NONE),
        change("bad", Action.CREATE, error="invalid"),
    )
    assert (names(plan.pending), names(plan.errors)) == (["new"], ["bad"])
    assert plan.tally == {Action.CREATE: 1, Action.NONE: 1}


@pytest.mark.parametrize(
    ("first", "kept"),
    [
        (change("first", Action.CREATE), []),
        (change("first", Action.REPLACE), []),
        (change("first", Action.DELETE), []),
        (change("first", Action.NONE, error="invalid"), []),
        (change("first", Action.UPDATE), ["then"]),
        (change("first", Action.NONE), ["then"]),
    ],
)
def test_a_change_goes_ahead_without_what_it_follows_only_if_that_exists_and_stays(first, kept):
    assert names(chain(first, change("then")).without({first.state.key}).changes) == kept


def test_leaving_out_a_change_leaves_out_all_that_require_it():
    db = change("db")
    web = change("web", requires=[db])
    plan = chain(change("config"), db, web, change("job", requires=[web]))
    assert names(plan.without({db.state.key}).changes) == ["config"]


def test_what_is_left_out_for_a_nameless_manifest_names_its_file_and_line():
    invalid = Change(State("", {}, source=Source("app.yaml", lambda _: 7)), error="invalid")
    post_hook = Change(State("", {}).with_task(turn=Turn(RunPhase.POST_HOOKS)), Action.CREATE)
    plan = chain(invalid, change("web"))
    _, shown = replace(plan, changes=(*plan.changes, post_hook)).skipping_errors()
    assert [each.error for each in shown.changes[1:]] == [
        "needs app.yaml:7, which is left out",
        "follows app.yaml:7, which is left out",
    ]


def test_a_change_that_stays_no_longer_waits_for_one_that_is_left_out():
    first, second, third = map(change, ("first", "second", "third"))
    plan = chain(first, second, third)
    smaller = plan.without({first.state.key})
    assert smaller.prerequisites[second.state.key] == ()
    assert smaller.prerequisites[third.state.key] == plan.prerequisites[third.state.key]
    assert smaller.title == "apply"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ("planned", "", True)),
        ({"error": "invalid"}, ("failed", "invalid", False)),
        ({"error": "requires db", "skipped": True}, ("skipped", "requires db", False)),
    ],
)
def test_a_planned_change_is_a_success_unless_it_has_an_error(fields, expected):
    result = Result.planned(change("web", **fields))
    assert (result.outcome, result.reason, result.ok) == expected
