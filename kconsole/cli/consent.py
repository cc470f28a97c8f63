"""Gets consent to a plan: from the options, and by asking the guard's questions on the terminal."""

import click

from kconsole.cli.options import Flags
from kconsole.cli.session import Session
from kconsole.display import plans
from kconsole.engine.guard import Approvals, Confirmation, named_consents
from kconsole.model.errors import InputError, RefusedError
from kconsole.model.plan import Plan
from kconsole.model.text import escape_controls


def approvals_in(flags: Flags) -> Approvals:
    """Return what the options approve."""
    return Approvals(
        force=flags.force_conflicts,
        replace=flags.replace,
        names=frozenset(flags.confirm_replace),
        named=named_consents(
            deletes=flags.confirm_delete,
            upgrades=flags.confirm_upgrade,
            rollbacks=flags.confirm_rollback,
        ),
        contexts=frozenset(flags.confirm_context),
    )


def gather_approvals(session: Session, plan: Plan) -> Approvals:
    """Return what the options approve, plus what the user agrees to when asked.

    `--yes` asks nothing, and so adds nothing: the run then refuses a plan that lacks a consent.
    Raise RefusedError at the first question that the user declines.
    """
    flags = session.flags
    approvals = approvals_in(flags)
    if flags.yes or not plan.pending:
        return approvals
    confirmations = session.workspace.confirmations(plan, approvals)
    if not session.can_ask:
        raise InputError("Nothing was written: there is no terminal to ask on. Pass --yes.")
    go_ahead = Confirmation(f"Apply this to {plans.targets(plan)}?", grants=Approvals())
    for confirmation in (*confirmations, go_ahead):
        if not _user_agrees(confirmation):
            raise RefusedError("Nothing was written.")
        approvals |= confirmation.grants
    return approvals


def _user_agrees(confirmation: Confirmation) -> bool:
    """Ask for yes or no, or for a name to be typed. The plan above has shown the details."""
    if not confirmation.name:
        return click.confirm(escape_controls(confirmation.question), err=True)
    question = escape_controls(f"{confirmation.question} Type '{confirmation.name}' to go on")
    answer: str = click.prompt(question, err=True, default="", show_default=False)
    return answer.strip() == confirmation.name
