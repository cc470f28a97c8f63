"""Gets the user's consent to a plan and its risks: from the options, or by asking on the terminal.

A confirmation is one question. Agreeing to it grants approvals, each of which accepts one risk.
"""

import click

from kconsole.cli.printing import print_message
from kconsole.cli.session import Session
from kconsole.display import plans
from kconsole.engine.guard import Confirmation
from kconsole.model.consent import Approvals
from kconsole.model.errors import InputError, RefusedError
from kconsole.model.plan import Plan
from kconsole.model.text import escape_controls


def gather_approvals(session: Session, plan: Plan) -> Approvals:
    """Return the risks that the options accept, plus those that the user accepts when asked.

    `--yes` asks nothing, and so adds nothing: the run then refuses a plan that has another risk.
    Raise RefusedError at the first question that the user declines.
    """
    flags = session.flags
    approvals = flags.approvals
    if flags.yes:
        return approvals
    confirmations = session.workspace.confirmations(plan, approvals)
    if plan.pending:  # Some change would write.
        confirmations.append(Confirmation(f"Apply this to {plans.targets(plan)}?"))
    if plan.pending and not session.can_ask:
        raise InputError("Nothing was written: there is no terminal to ask on. Pass --yes.")
    for confirmation in confirmations if session.can_ask else ():
        if not _user_agrees(confirmation):
            raise RefusedError("Nothing was written.")
        approvals |= confirmation.grants
    return approvals


def _user_agrees(confirmation: Confirmation) -> bool:
    """Ask for yes or no, or for a name to be typed, and tell whether the user has agreed."""
    if confirmation.detail:  # The plan may have scrolled out of view.
        print_message(confirmation.detail)
    if not confirmation.name:
        return click.confirm(escape_controls(confirmation.question), err=True)
    question = escape_controls(f"{confirmation.question} Type '{confirmation.name}' to go on")
    answer: str = click.prompt(question, err=True, default="", show_default=False)
    return answer.strip() == confirmation.name
