import shlex
from dataclasses import replace
from functools import reduce
from operator import or_

import pytest

from kconsole.engine.guard import QUESTIONS, check, confirmations, missing_options, with_approvals
from kconsole.model.change import Action, Change, Note, not_undone
from kconsole.model.consent import Consent, ConsentKind, approvals_from, consent_to_delete
from kconsole.model.errors import InputError, RefusedError
from kconsole.model.plan import Plan
from kconsole.model.state import Address, EditBase
from kconsole.settings import Rule
from tests.support.memory_provider import thing

FORCE = Consent(ConsentKind.FORCE, "helm owns it")
REPLACE = Consent(ConsentKind.REPLACE, "it is immutable")
BY_NAME = Consent(ConsentKind.REPLACE_BY_NAME, "its data is lost", ("shop/data", "data"))
OWN_ACCESS = Consent(ConsentKind.OWN_ACCESS, "you lose it")
RULES = {"dev": Rule(), "prod": Rule(protected=True), "audit": Rule(readonly=True)}.__getitem__
NOTHING = approvals_from()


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
    "force": approvals_from(force_conflicts=True),
    "replace": approvals_from(replace=True),
    "name": approvals_from(confirm_replace=["data"]),
    "scoped name": approvals_from(confirm_replace=["shop/data"]),
    "name in another scope": approvals_from(confirm_replace=["staging/data"]),
    "delete": approvals_from(confirm_delete=["Thing/data"]),
    "risk": approvals_from(confirm=["Own-Access"]),
    "another risk": approvals_from(confirm=["crd-fields"]),
    "context": approvals_from(confirm_context=["prod"]),
    "another context": approvals_from(confirm_context=["dev"]),
}


def deleting(scope="shop", name="data"):
    deleted = change(name=name, scope=scope, action=Action.DELETE)
    return deleted.with_notes(consent_to_delete(deleted.state.address, "it takes 3 things along"))


@pytest.mark.parametrize(
    ("guarded", "sufficient"),
    [
        (change(), set(APPROVALS)),
        (change(FORCE), {"force"}),
        (change(REPLACE), {"replace"}),
        (change(BY_NAME), {"name", "scoped name"}),
        (deleting(), {"delete"}),
        (change(OWN_ACCESS), {"risk"}),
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
    assert refusal(changes).splitlines() == [
        "Nothing was written:",
        "  'audit' is read-only.",
        "  the plan holds 1 error (thing shop/data), which --skip-errors leaves out.",
        "  thing shop/data needs consent (--force-conflicts): helm owns it.",
        "  thing shop/data needs consent (--replace): it is immutable.",
        "  thing shop/data needs consent (--confirm-replace shop/data): its data is lost.",
        "  'prod' is protected (--confirm-context prod).",
        "To consent, add: --force-conflicts --replace --confirm-replace shop/data --confirm-context prod",
    ]


def test_the_options_of_a_refusal_are_shell_words():
    last = refusal([deleting(name="a b; rm x"), change(OWN_ACCESS)]).splitlines()[-1]
    assert shlex.split(last.partition(": ")[2]) == [
        *("--confirm-delete", "thing/shop/a b; rm x", "--confirm", "own-access")
    ]


def test_a_short_name_that_fits_several_resources_gives_none_of_them():
    changes = [deleting("staging"), deleting("production")]
    said = refusal(changes, approvals_from(confirm_delete=["data"]))
    assert said.endswith("thing/staging/data --confirm-delete thing/production/data")
    assert not refusal(changes, approvals_from(confirm_delete=["staging/data", "production/data"]))


def test_an_unknown_risk_is_bad_input():
    with pytest.raises(InputError, match="Did you mean 'own-access'"):
        approvals_from(confirm=["own-acess"])


def test_every_kind_of_consent_has_its_question():
    assert set(QUESTIONS) == set(ConsentKind)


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
        ("Replace shop/data? What it holds cannot come back.", "data"),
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
    changes = (deleting("staging"), deleting("production"))
    first, _ = asked(*changes)
    assert "production/data needs consent" in refusal(changes, first.grants)
    assert "staging" not in refusal(changes, first.grants)


def test_a_delete_that_loses_something_asks_for_its_name_and_says_what():
    (question,) = asked(deleting())
    assert (question.question, question.detail, question.name) == (
        "Delete thing/shop/data?",
        "it takes 3 things along",
        "data",
    )


def test_a_question_does_not_quote_a_secret():
    risky = change(
        Consent(ConsentKind.FORCE, "overwrites hunter2"),
        replace(BY_NAME, reason="loses hunter2"),
        before={"secret": "hunter2"},
        secret_paths=(("secret",),),
    )
    assert [question.detail for question in asked(risky)] == [
        "thing shop/data: overwrites (hidden)",
        "loses (hidden)",
    ]


@pytest.mark.parametrize("kind", [k for k in ConsentKind if k is not ConsentKind.CONTEXT])
def test_whatever_a_terminal_asks_stops_a_script_and_nothing_else_does(kind):
    risky = change(Consent(kind, "why", ("data",)), notes=(Note("it is old", warning=True),))
    (question,) = asked(risky)
    assert refusal([risky])
    assert not refusal([risky], question.grants)


def test_a_consent_to_the_whole_plan_is_asked_once_and_outlasts_leaving_changes_out():
    changes = tuple(change(name=name) for name in "ab")
    plan = Plan(changes).with_notes(Consent(ConsentKind.PARTIAL_INPUT, "x.yaml is not read"))
    rest = plan.without([changes[0].state.key])
    assert [each.detail for each in confirmations(rest, NOTHING, RULES)] == ["x.yaml is not read"]
    assert list(missing_options(plan, NOTHING, RULES).values()) == [["--confirm partial-input"]] * 2
    given = with_approvals(plan, approvals_from(confirm=["partial-input"]))
    assert given.note_texts == ["consent given (partial-input): x.yaml is not read"]


@pytest.mark.parametrize("action", [Action.UPDATE, Action.NONE])
def test_an_undo_that_falls_short_needs_skip_errors(action):
    short = change(action=action, notes=(not_undone("it cannot shrink"),))
    short = replace(short, state=replace(short.state, edit_base=EditBase(None, undo_data={})))
    assert refusal([short]).endswith("To consent, add: --skip-errors")
    assert not refusal([short], approvals_from(skip_errors=True))


def test_a_refusal_does_not_quote_a_secret():
    risky = change(
        Consent(ConsentKind.REPLACE, "invalid: hunter2"),
        before={"secret": "hunter2"},
        secret_paths=(("secret",),),
    )
    assert "(--replace): invalid: (hidden).\n" in refusal([risky])
