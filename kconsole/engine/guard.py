"""Decides whether a plan may run, and what the user must confirm before it does.

A consent is a risk that the user must agree to. An approval is that agreement, in the form of a
command-line option. A consent's `approvals` are the spellings that give it, the fullest first.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from kconsole.model.change import Action, Change
from kconsole.model.consent import Approval, Approvals, Consent, ConsentKind, consent_to_delete
from kconsole.model.errors import RefusedError
from kconsole.model.plan import Plan
from kconsole.model.text import join_truncated, pluralize
from kconsole.model.value_class import value_class
from kconsole.settings import Rule

Rules = Callable[[str], Rule]
"""Returns the settings' rule for a target, by its label."""

QUESTIONS = {
    ConsentKind.FORCE: "Overwrite what others have set?",
    ConsentKind.REPLACE: "Delete and make again?",
    ConsentKind.PARTIAL_UNDO: "Not all of it can be undone. Undo the rest?",
    ConsentKind.REPLACE_BY_NAME: "Replace {name}? What it holds cannot come back.",
    ConsentKind.DELETE_BY_NAME: "Delete {name}?",
    ConsentKind.UPGRADE: "Force {name} past EKS's insights?",
    ConsentKind.ROLLBACK: "Roll back {name}?",
    ConsentKind.OWN_ACCESS: "Remove your own access?",
    ConsentKind.CRD_FIELDS: "Drop fields from stored objects?",
    ConsentKind.ORIGINAL: "Change what the original uses too?",
    ConsentKind.RERUN: "Run it again?",
    ConsentKind.UNMASKED: "Write and record it unmasked?",
    ConsentKind.PARTIAL_INPUT: "Go on with only part of the input?",
    ConsentKind.EARLIER_RUN: "Undo this run, which is not the last?",
    ConsentKind.DAMAGED_RECORD: "Undo what can be read of the record?",
    ConsentKind.OTHER_NAMESPACES: "Undo it in other namespaces too?",
    ConsentKind.HELM_LOCK: "Has Helm's run died, so that this one may go ahead?",
    ConsentKind.ENDPOINT_ACCESS: "Restrict access to the cluster's endpoint?",
    ConsentKind.AUTO_MODE: "Terminate Auto Mode's nodes?",
    ConsentKind.ROLE_IN_USE: "Take rights from a role that is in use?",
    ConsentKind.INCOMPATIBLE_UPGRADE: "Upgrade, although something will stop working?",
    ConsentKind.KEEP_MARK: "Delete what is marked to be kept?",
    ConsentKind.BARE_POD: "Evict pods that nothing makes again?",
    ConsentKind.EMPTY_DIR: "Evict pods that have data in emptyDir volumes?",
    ConsentKind.FORCE_DELETE: "Force the delete of {name}?",
    ConsentKind.SKIP_FINALIZER: "Skip the clean-up of {name}?",
    ConsentKind.CONTEXT: "'{name}' is protected.",
}
"""What a terminal asks for each kind of consent, in the order in which it asks."""


class Need(NamedTuple):
    """A consent that a plan lacks."""

    consent: Consent
    change: Change | None
    """None if it concerns the whole plan."""

    @property
    def approval(self) -> Approval:
        """Return the option that gives the consent, in its fullest spelling, which is the first."""
        return self.consent.approvals[0]

    @property
    def reason(self) -> str:
        """Say why consent is needed, with the change's secrets masked."""
        return self.change.redact(self.consent.reason) if self.change else self.consent.reason


@value_class()
class Confirmation:
    """One question that a front end puts to the user before a run."""

    question: str
    grants: Approvals = frozenset()
    """What the user approves by agreeing."""
    detail: str = ""
    name: str = ""
    """What the user must type to agree; empty where yes is enough."""


def check(plan: Plan, approvals: Approvals, rules: Rules) -> None:
    """Raise RefusedError, with every reason and missing option, unless the whole plan may run."""
    needs = missing(plan, approvals, rules)
    reasons = [*_unliftable_refusals(plan, rules), *_reasons_for(needs)]
    if not reasons:
        return
    if len(reasons) == 1:
        lines = [f"Nothing was written: {reasons[0]}."]
    else:
        lines = ["Nothing was written:", *(f"  {reason}." for reason in reasons)]
    options = " ".join(dict.fromkeys(str(need.approval) for need in needs))
    advice = [f"To consent, add: {options}"] if options else []
    raise RefusedError("\n".join([*lines, *advice]))


def confirmations(plan: Plan, approvals: Approvals, rules: Rules) -> list[Confirmation]:
    """List the questions to ask before a plan runs: one for each kind of consent and resource.

    Raise RefusedError for a plan that could not run even with every approval.
    """
    check(plan, all_approvals(plan, rules), rules)
    by_kind_and_name: dict[tuple[ConsentKind, tuple[str, ...]], list[Need]] = defaultdict(list)
    for need in missing(plan, approvals, rules):
        fullest_name_if_any = need.consent.names[:1]
        by_kind_and_name[need.consent.kind, fullest_name_if_any].append(need)
    kinds_in_order = list(QUESTIONS)
    return [
        _question(by_kind_and_name[key])
        for key in sorted(by_kind_and_name, key=lambda key: kinds_in_order.index(key[0]))
    ]


def confirmation_to_act(target: str, what: str, rules: Rules) -> Confirmation | None:
    """Return what to ask before an action that may write without a plan, such as a shell.

    Return None unless the target is protected. Raise RefusedError if it is read-only.
    """
    if rules(target).readonly:
        raise RefusedError(
            f"'{target}' is read-only, and {what} could change it. {rules(target).reason}".strip()
        )
    question = f"'{target}' is protected, and {what} could change it."
    return Confirmation(question, name=target) if rules(target).protected else None


def missing(plan: Plan, approvals: Approvals, rules: Rules) -> list[Need]:
    """Return each consent that a plan needs, and that the user has not given.

    `approvals` are the options that the user passed. Any one of a consent's spellings gives it.
    """
    needs = list(_needs(plan, rules))
    usable = _unambiguous_approvals(approvals, needs, plan)
    return [need for need in needs if usable.isdisjoint(need.consent.approvals)]


def all_approvals(plan: Plan, rules: Rules) -> Approvals:
    """Approve everything that a plan asks for."""
    return frozenset(need.approval for need in _needs(plan, rules))


def missing_options(plan: Plan, approvals: Approvals, rules: Rules) -> dict[int, list[str]]:
    """Map the key of each change that may not run yet to the options that would let it.

    A consent of the whole plan counts for each change that writes; if none does, for all.
    """
    options: dict[int, list[str]] = defaultdict(list)
    for need in missing(plan, approvals, rules):
        for change in [need.change] if need.change else plan.pending or plan.changes:
            options[change.state.key].append(str(need.approval))
    return {key: list(dict.fromkeys(needed)) for key, needed in options.items()}


def with_approvals(plan: Plan, approvals: Approvals) -> Plan:
    """Return the plan with `given` set on each consent that these approvals give, for display."""
    needs = list(_needs(plan, rules=lambda _: Rule()))  # As if no target were protected.
    usable = _unambiguous_approvals(approvals, needs, plan)

    def marked(consents: tuple[Consent, ...]) -> tuple[Consent, ...]:
        return tuple(replace(c, given=not usable.isdisjoint(c.approvals)) for c in consents)

    changes = (replace(c, consents=marked(c.consents)) if c.consents else c for c in plan.changes)
    return replace(plan, changes=tuple(changes), consents=marked(plan.consents))


def may_write_to(target: str, approvals: Approvals, rules: Rules) -> bool:
    """Tell whether a target may be written to: it is not read-only, nor protected unconfirmed."""
    rule, is_confirmed = rules(target), Approval(ConsentKind.CONTEXT, target) in approvals
    return not rule.readonly and (is_confirmed or not rule.protected)


def _needs(plan: Plan, rules: Rules) -> Iterator[Need]:
    """Yield every consent that a plan needs: its own, its changes' and its protected targets'.

    An undo that can reverse only a part of its change needs one too, even if it writes nothing.
    """
    yield from (Need(consent, change=None) for consent in plan.consents)
    for change in plan.changes:
        if change.state.is_undo and not change.error and change.incomplete_reason:
            yield Need(Consent(ConsentKind.PARTIAL_UNDO, change.incomplete_reason), change)
        if change.writes:
            yield from (Need(consent, change) for consent in change.consents)
    protected = {target for target in _targets_written_to(plan) if rules(target).protected}
    for change in (each for each in plan.pending if each.target in protected):
        reason = f"'{change.target}' is protected"
        yield Need(Consent(ConsentKind.CONTEXT, reason, (change.target,)), change)


def _unambiguous_approvals(approvals: Approvals, needs: list[Need], plan: Plan) -> Approvals:
    """Drop each option, such as `--confirm-delete web`, whose name fits several resources or none.

    A consent's `approvals` are the spellings that give it. The first has the full name, and always
    counts. Every delete is a resource that a name may fit, even one that needs no consent.
    """
    spellings_by_full_name = {need.approval: need.consent.approvals for need in needs}
    for change in plan.pending if approvals else ():
        if change.action is Action.DELETE:
            spellings = consent_to_delete(change.state.address, reason="").approvals
            spellings_by_full_name.setdefault(spellings[0], spellings)
    resources_matched = Counter(
        approval for spellings in spellings_by_full_name.values() for approval in spellings
    )
    return frozenset(
        each for each in approvals if each in spellings_by_full_name or resources_matched[each] == 1
    )


def _unliftable_refusals(plan: Plan, rules: Rules) -> Iterator[str]:
    """Yield the reasons against a plan that no consent lifts: read-only targets, and errors."""
    for target in (each for each in _targets_written_to(plan) if rules(each).readonly):
        why = rules(target).reason.removesuffix(".")
        yield f"'{target}' is read-only" + (f": {why}" if why else "")
    if plan.errors:
        # A skipped change has an error only because one that it requires has; name the latter.
        errors = [change for change in plan.errors if not change.skipped] or plan.errors
        failed = join_truncated([c.state.name_or_location for c in errors])
        advice = ", which --skip-errors leaves out" if plan.pending else ""
        yield f"the plan holds {pluralize(len(errors), 'error')} ({failed}){advice}"


def _reasons_for(needs: list[Need]) -> Iterator[str]:
    """Word each missing consent once, however many changes share it."""
    subjects: dict[tuple[Approval, str], list[str]] = defaultdict(list)
    for need in needs:
        subjects[need.approval, need.reason].append(str(need.change.state) if need.change else "")
    for (approval, reason), names in subjects.items():
        if approval.option == ConsentKind.CONTEXT:  # A protected context: its reason names it.
            yield f"{reason} ({approval})"
        else:
            who, verb = join_truncated(names) or "the plan", "need" if names[1:] else "needs"
            yield f"{who} {verb} consent ({approval}): {reason}"


def _question(needs: list[Need]) -> Confirmation:
    """Build the one question for missing consents of the same kind, and for the same name.

    Agreeing `grants` the option that they share. Where a context or a resource is named, the user
    must type its name to agree: a resource's without the KIND/NAMESPACE/ before it.
    """
    first = needs[0]
    kind, name = first.consent.kind, next(iter(first.consent.names), "")  # The fullest spelling.
    question, grants = QUESTIONS[kind].format(name=name), frozenset({first.approval})
    if kind is ConsentKind.CONTEXT:
        return Confirmation(question, grants, name=name)
    reasons = (
        f"{need.change.state}: {need.reason}" if need.change and not name else need.reason
        for need in needs
    )
    detail = join_truncated(list(dict.fromkeys(reasons)))
    return Confirmation(question, grants, detail, name=name.rpartition("/")[2])


def _targets_written_to(plan: Plan) -> list[str]:
    return sorted({change.target for change in plan.pending})
