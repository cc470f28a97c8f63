from functools import reduce
from operator import or_

import pytest

from kconsole.engine.guard import Approvals, check, confirmations
from kconsole.model.change import Action, Change, Consent, ConsentKind, Note
from kconsole.model.errors import RefusedError
from kconsole.model.plan import Plan
from kconsole.model.state import Address
from kconsole.settings import Rule
from tests.support.memory_provider import thing

FORCE = Consent(ConsentKind.FORCE, "helm owns it")
REPLACE = Consent(ConsentKind.REPLACE, "it is immutable")
BY_NAME = Consent(ConsentKind.REPLACE_BY_NAME, "its data is lost")
RULES = {"dev": Rule(), "prod": Rule(protected=True), "audit": Rule(readonly=True)}.__getitem__
NOTHING = Approvals()


def change(*consents, name="data", scope="shop", target="dev", action=Action.UPDATE, **fields):
    state = thing(name, address=Address(target, "", "Thing", scope, name))
    return Change(state, action, consents=consents, target=target, **fields)


def refusal(changes, approvals=NOTHING):
    """Return why the guard refuses these changes; empty if they may run."""
    try:
        check(Plan(tuple(changes)), approvals, RULES)
    except RefusedError as refused:
        return str(refused)
    return ""


def asked(*changes, approvals=NOTHING):
    return confirmations(Plan(changes), approvals, RULES)


APPROVALS = {
    "force": Approvals(force=True),
    "replace": Approvals(replace=True),
    "name": Approvals(names=frozenset({"data"})),
    "scoped name": Approvals(names=frozenset({"shop/data"})),
    "name in another scope": Approvals(names=frozenset({"staging/data"})),
    "context": Approvals(contexts=frozenset({"prod"})),
    "another context": Approvals(contexts=frozenset({"dev"})),
}


@pytest.mark.parametrize(
    ("guarded", "sufficient"),
    [
        (change(), set(APPROVALS)),
        (change(FORCE), {"force"}),
        (change(REPLACE), {"replace"}),
        (change(BY_NAME), {"name", "scoped name"}),
        (change(target="prod"), {"context"}),
        (change(target="audit"), set()),
        (change(error="invalid"), set()),
        (change(FORCE, target="prod", action=Action.NONE), set(APPROVALS)),
        (change(target="audit", action=Action.NONE), set(APPROVALS)),
    ],
)
def test_each_risk_takes_its_own_approval(guarded, sufficient):
    passing = {name for name, given in APPROVALS.items() if not refusal([guarded], given)}
    assert passing == sufficient


def test_a_refusal_gives_every_reason_with_the_option_that_lifts_it():
    changes = [
        change(target="audit"),
        change(error="x"),
        change(FORCE, REPLACE, BY_NAME, target="prod"),
    ]
    assert refusal(changes).split("; ") == [
        "Nothing was written: 'audit' is read-only",
        "the plan holds 1 error (thing shop/data), which --skip-errors leaves out",
        "thing shop/data needs consent (--force-conflicts): helm owns it",
        "thing shop/data needs consent (--replace): it is immutable",
        "thing shop/data needs consent (--confirm-replace shop/data): its data is lost",
        "'prod' is protected (--confirm-context prod).",
    ]


@pytest.mark.parametrize("hopeless", [change(target="audit"), change(error="invalid")])
def test_nothing_is_asked_of_a_plan_that_no_answer_could_let_run(hopeless):
    with pytest.raises(RefusedError) as refused:
        asked(hopeless, change(FORCE))
    assert "consent" not in str(refused.value)


def test_a_plain_change_asks_nothing():
    assert asked(change(), change(action=Action.DELETE)) == []


def test_every_answer_is_needed_and_together_they_let_the_plan_run():
    changes = (change(BY_NAME, target="prod"), change(REPLACE, name="a"), change(FORCE, name="b"))
    questions = asked(*changes)
    assert [(each.question, each.name) for each in questions] == [
        ("Overwrite what others have set?", ""),
        ("Delete and make again?", ""),
        ("Replace thing shop/data? What it holds cannot come back.", "data"),
        ("'prod' is protected.", "prod"),
    ]
    everything = reduce(or_, (each.grants for each in questions))
    assert refusal(changes, everything) == ""
    assert asked(*changes, approvals=everything) == []
    for declined in questions:
        assert refusal(changes, reduce(or_, (q.grants for q in questions if q is not declined)))


def test_one_question_covers_every_conflict():
    (question,) = asked(change(FORCE, name="a"), change(FORCE, name="b"))
    assert question.detail == "thing shop/a: helm owns it, thing shop/b: helm owns it"


def test_a_typed_name_approves_only_the_resource_that_was_asked_about():
    changes = (change(BY_NAME, scope="staging"), change(BY_NAME, scope="production"))
    first, _ = asked(*changes)
    assert "production/data needs consent" in refusal(changes, first.grants)
    assert "staging" not in refusal(changes, first.grants)


def test_a_destructive_delete_asks_for_its_name_and_gives_its_warnings():
    notes = (Note("Takes 3 things with it", warning=True), Note("Is a day old"))
    (question,) = asked(change(action=Action.DELETE, destructive=True, notes=notes))
    assert (question.question, question.detail, question.name) == (
        "Delete thing shop/data? What it holds cannot come back.",
        "Takes 3 things with it.",
        "data",
    )


def test_a_question_does_not_quote_a_secret():
    risky = change(
        Consent(ConsentKind.FORCE, "overwrites hunter2"),
        BY_NAME,
        before={"secret": "hunter2"},
        secret_paths=(("secret",),),
        notes=(Note("Loses hunter2", warning=True),),
    )
    assert [question.detail for question in asked(risky)] == [
        "thing shop/data: overwrites (hidden)",
        "Loses (hidden).",
    ]


def test_a_note_that_wants_confirming_is_asked_about_once_and_never_stops_a_script():
    notes = (Note("it goes elsewhere", confirm="prod"), Note("it is old", warning=True))
    changes = [change(name=name, notes=notes) for name in "ab"]
    assert [(each.question, each.name) for each in asked(*changes)] == [
        ("Warning: it goes elsewhere. Go on?", "prod")
    ]
    assert refusal(changes) == ""


def test_a_refusal_does_not_quote_a_secret():
    risky = change(
        Consent(ConsentKind.REPLACE, "invalid: hunter2"),
        before={"secret": "hunter2"},
        secret_paths=(("secret",),),
    )
    assert refusal([risky]).endswith("(--replace): invalid: (hidden).")
