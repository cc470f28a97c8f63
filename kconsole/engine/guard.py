"""Decides whether a plan may run, and what the user must confirm before it does."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

from kconsole.model.change import Action, Change, Consent, ConsentKind, Note
from kconsole.model.errors import RefusedError
from kconsole.model.plan import Plan
from kconsole.model.text import join_truncated, pluralize
from kconsole.settings import Rule

Rules = Callable[[str], Rule]
"""Returns the settings' rule for a target, by its label."""

_OPTIONS = {
    ConsentKind.FORCE: "--force-conflicts",
    ConsentKind.REPLACE: "--replace",
    ConsentKind.REPLACE_BY_NAME: "--confirm-replace {name}",
    ConsentKind.DELETE_BY_NAME: "--confirm-delete {name}",
    ConsentKind.UPGRADE: "--confirm-upgrade {name}",
    ConsentKind.ROLLBACK: "--confirm-rollback {name}",
}
_VERBS = {
    ConsentKind.DELETE_BY_NAME: "Delete",
    ConsentKind.UPGRADE: "Upgrade",
    ConsentKind.ROLLBACK: "Roll back",
}
"""For each kind of consent that lists the names which give it, the start of its question."""


@dataclass(frozen=True, kw_only=True)
class Approvals:
    """What the user has agreed to, by an option or by answering a question."""

    force: bool = False
    replace: bool = False
    names: frozenset[str] = frozenset()
    """Resources that may be replaced although their data is lost, as NAME or NAMESPACE/NAME."""
    named: frozenset[tuple[ConsentKind, str]] = frozenset()
    """The consents that list the names which give them, each with one of those."""
    contexts: frozenset[str] = frozenset()
    """Protected targets that may be written to."""

    @classmethod
    def for_all_of(cls, plan: Plan) -> Self:
        """Approve everything that a plan could ask for."""
        return cls(
            force=True,
            replace=True,
            names=frozenset(change.state.address.scoped_name for change in plan.pending),
            named=frozenset(
                (each.kind, n) for c in plan.pending for each in c.consents for n in each.names
            ),
            contexts=frozenset(change.target for change in plan.pending),
        )

    def __or__(self, other: "Approvals") -> "Approvals":
        return Approvals(
            force=self.force or other.force,
            replace=self.replace or other.replace,
            names=self.names | other.names,
            named=self.named | other.named,
            contexts=self.contexts | other.contexts,
        )

    def covers(self, change: Change, consent: Consent) -> bool:
        """Tell whether the user has given this consent for this change."""
        if consent.kind is ConsentKind.REPLACE_BY_NAME:
            address = change.state.address
            return address.name in self.names or address.scoped_name in self.names
        if consent.kind in _VERBS:
            return any((consent.kind, name) in self.named for name in consent.names)
        return self.force if consent.kind is ConsentKind.FORCE else self.replace


def named_consents(
    *, deletes: Iterable[str], upgrades: Iterable[str], rollbacks: Iterable[str]
) -> frozenset[tuple[ConsentKind, str]]:
    """Build `Approvals.named` from the values of the options that give such consents."""
    return frozenset(
        (
            # A kind may be in any letter case, and no name that needs this has a capital.
            *((ConsentKind.DELETE_BY_NAME, name.lower()) for name in deletes),
            *((ConsentKind.UPGRADE, name) for name in upgrades),
            *((ConsentKind.ROLLBACK, name) for name in rollbacks),
        )
    )


@dataclass(frozen=True)
class Confirmation:
    """One question that a front end puts to the user before a run."""

    question: str
    grants: Approvals
    """What the user approves by agreeing."""
    detail: str = ""
    name: str = ""
    """What the user must type to agree; empty where yes is enough."""


def check(plan: Plan, approvals: Approvals, rules: Rules) -> None:
    """Raise RefusedError, with every reason, unless the whole plan may run.

    A destructive delete is not refused: only `confirmations` asks for its name.
    """
    reasons = [f"'{t}' is read-only" for t in _targets_written_to(plan) if rules(t).readonly]
    if plan.errors:
        errors = [change for change in plan.errors if not change.skipped] or plan.errors
        failed = join_truncated(
            [str(c.state) or c.state.source.at().removesuffix(": ") for c in errors]
        )
        way_on = ", which --skip-errors leaves out" if plan.pending else ""
        reasons.append(f"the plan holds {pluralize(len(errors), 'error')} ({failed}){way_on}")
    needing: dict[str, list[str]] = defaultdict(list)
    for change, consent in missing_consents(plan, approvals):
        need = f"({_option_for(change, consent)}): {change.redact(consent.reason)}"
        needing[need].append(str(change.state))
    reasons += [
        f"{join_truncated(names)} {'needs' if len(names) == 1 else 'need'} consent {need}"
        for need, names in needing.items()
    ]
    reasons += [
        f"'{target}' is protected (--confirm-context {target})"
        for target in _unconfirmed_targets(plan, approvals, rules)
    ]
    if reasons:
        raise RefusedError("Nothing was written: " + "; ".join(reasons) + ".")


def confirmations(plan: Plan, approvals: Approvals, rules: Rules) -> list[Confirmation]:
    """List what to ask, in order, so that a plan may run. Both front ends ask just this.

    Raise RefusedError for a plan that no answer could let run.
    """
    check(plan, Approvals.for_all_of(plan), rules)
    missing = missing_consents(plan, approvals)
    return [
        *_note_confirmations(plan),
        *_yes_or_no_questions(missing),
        *_name_questions(plan, missing),
        *_questions_for_names(missing),
        *(
            Confirmation(f"'{t}' is protected.", Approvals(contexts=frozenset({t})), name=t)
            for t in _unconfirmed_targets(plan, approvals, rules)
        ),
    ]


def confirmation_to_act(target: str, what: str, rules: Rules) -> Confirmation | None:
    """Guard what may write with no plan, as a shell may. None means that nothing need be asked.

    Raise RefusedError on a read-only target.
    """
    if rules(target).readonly:
        raise RefusedError(f"'{target}' is read-only, and {what} could change it.")
    question = f"'{target}' is protected, and {what} could change it."
    return Confirmation(question, Approvals(), name=target) if rules(target).protected else None


def with_approvals(plan: Plan, approvals: Approvals) -> Plan:
    """Mark the consents that the user has given, and warn where one name gives several."""
    fitting: dict[str, list[str]] = defaultdict(list)
    for change in plan.pending:
        if any(each.kind is ConsentKind.REPLACE_BY_NAME for each in change.consents):
            fitting[change.state.address.name].append(change.state.address.scoped_name)

    def marked(change: Change) -> Change:
        if not change.consents:
            return change
        consents = (replace(c, given=approvals.covers(change, c)) for c in change.consents)
        change = replace(change, consents=tuple(consents))
        address = change.state.address
        names = fitting[address.name]
        by_bare_name = address.name in approvals.names and not approvals.names.issuperset(names)
        if not (by_bare_name and len(names) > 1 and address.scoped_name in names):
            return change
        text = (
            f"the name '{address.name}' fits {len(names)} objects, and each is replaced: "
            f"{join_truncated(names)}; NAMESPACE/NAME consents to just one"
        )
        return change.with_notes(Note(text, warning=True, confirm=""))

    return replace(plan, changes=tuple(map(marked, plan.changes)))


def missing_consents(plan: Plan, approvals: Approvals) -> list[tuple[Change, Consent]]:
    """Return each consent that a plan needs and the user has not given, with its change."""
    return [
        (change, consent)
        for change in plan.pending
        for consent in change.consents
        if not approvals.covers(change, consent)
    ]


def missing_options(plan: Plan, approvals: Approvals, rules: Rules) -> dict[int, list[str]]:
    """Map the key of each change that may not run yet to the options that would let it."""
    options: dict[int, list[str]] = defaultdict(list)
    for change, consent in missing_consents(plan, approvals):
        options[change.state.key].append(_option_for(change, consent))
    unconfirmed = _unconfirmed_targets(plan, approvals, rules)
    for change in (each for each in plan.pending if each.target in unconfirmed):
        options[change.state.key].append(f"--confirm-context {change.target}")
    return {key: list(dict.fromkeys(each)) for key, each in options.items()}


def may_write_to(target: str, approvals: Approvals, rules: Rules) -> bool:
    """Tell whether the settings and the user allow any write at all to a target."""
    rule = rules(target)
    return not rule.readonly and (not rule.protected or target in approvals.contexts)


def _option_for(change: Change, consent: Consent) -> str:
    name = next(iter(consent.names), change.state.address.scoped_name)
    return _OPTIONS[consent.kind].format(name=name)


def _note_confirmations(plan: Plan) -> Iterator[Confirmation]:
    """Ask once about each note that wants confirming, however many changes have it."""
    asked: dict[tuple[str, str], list[str]] = defaultdict(list)
    for change in plan.pending:
        for note in change.notes:
            if note.confirm is not None:
                asked[change.redact(note.text), note.confirm].append(str(change.state))
    for (text, name), subjects in asked.items():
        about = "" if len(subjects) == len(plan.pending) else join_truncated(subjects)
        yield Confirmation(f"Warning: {text}. Go on?", Approvals(), about, name)


def _yes_or_no_questions(missing: list[tuple[Change, Consent]]) -> Iterator[Confirmation]:
    """Ask once for each kind of consent that one answer can give for all changes."""
    for kind, question, grants in (
        (ConsentKind.FORCE, "Overwrite what others have set?", Approvals(force=True)),
        (ConsentKind.REPLACE, "Delete and make again?", Approvals(replace=True)),
    ):
        reasons = [
            f"{c.state}: {c.redact(each.reason)}" for c, each in missing if each.kind is kind
        ]
        if reasons:
            yield Confirmation(question, grants, join_truncated(reasons))


def _name_questions(plan: Plan, missing: list[tuple[Change, Consent]]) -> Iterator[Confirmation]:
    """Ask for the name of each resource whose delete or replace loses data."""
    loses_data = {c.state.key for c, each in missing if each.kind is ConsentKind.REPLACE_BY_NAME}
    for change in plan.pending:
        if (change.destructive and not change.state.is_prune) or change.state.key in loses_data:
            address = change.state.address
            verb = "Delete" if change.action is Action.DELETE else "Replace"
            yield Confirmation(
                f"{verb} {change.state}? What it holds cannot come back.",
                Approvals(names=frozenset({address.scoped_name})),
                " ".join(f"{change.redact(note.text)}." for note in change.notes if note.warning),
                address.name,
            )


def _questions_for_names(missing: list[tuple[Change, Consent]]) -> Iterator[Confirmation]:
    """Ask once for each name that gives a consent: a resource's, its app's or its cluster's."""
    asked = {(each.kind, each.names[0]): each for _, each in missing if each.kind in _VERBS}
    for (kind, name), consent in asked.items():
        grants = Approvals(named=frozenset({(kind, name)}))
        question = f"{_VERBS[kind]} {name}? {consent.reason[0].upper()}{consent.reason[1:]}."
        yield Confirmation(question, grants, name=name.rpartition("/")[2])


def _unconfirmed_targets(plan: Plan, approvals: Approvals, rules: Rules) -> list[str]:
    """Return the protected targets that a plan writes to, and that the user has not named."""
    targets = _targets_written_to(plan)
    return [t for t in targets if rules(t).protected and t not in approvals.contexts]


def _targets_written_to(plan: Plan) -> list[str]:
    return sorted({change.target for change in plan.pending})
