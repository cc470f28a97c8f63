"""What every writing command does with its plan: show, ask, run, wait and report."""

import click

from kconsole.cli import progress
from kconsole.cli.printing import print_json, print_lines
from kconsole.cli.session import Session, say
from kconsole.display import plans, runs
from kconsole.display.lines import TextStyle, line
from kconsole.display.results import as_json
from kconsole.engine.guard import Approvals
from kconsole.model.errors import InputError, KconsoleError, RefusedError
from kconsole.model.plan import Plan
from kconsole.model.result import Outcome, Result
from kconsole.model.text import escape_controls


def show(session: Session, plan: Plan) -> int:
    """Test mode: print the plan, and return the exit code."""
    flags = session.flags
    if flags.output == "json":
        print_json(as_json([Result.planned(change) for change in plan.changes], flags.show_secrets))
    else:
        _print_plan(session, plan, err=False)
    _print_errors(plan)
    return 1 if plan.errors else 3 if flags.exit_code and plan.pending else 0


def carry_out(session: Session, whole: Plan) -> int:
    flags = session.flags
    if flags.test:
        return show(session, whole)
    as_text = flags.output == "text"
    if as_text or session.can_ask:
        _print_plan(session, whole, err=not as_text)
    _print_errors(whole)
    plan = whole.without([c.state.key for c in whole.errors]) if flags.skip_errors else whole
    results: list[Result] = []
    reason = "left out"
    try:
        run = session.workspace.run(
            plan, _approvals(session, plan), wait=not flags.no_wait, timeout=flags.timeout
        )
        session.do(progress.follow(run))
        results = run.results
    except KconsoleError as error:
        reason = str(error)
        raise
    finally:
        if not as_text:
            print_json(as_json(_with_unrun(whole, results, reason), flags.show_secrets))
    if as_text:
        _print_results(results)
    else:
        print_lines([runs.event_line(r.change, r) for r in results if not r.ok], err=True)
    return 130 if run.cancelled else 0 if all(r.ok for r in results) and not whole.errors else 1


def _approvals(session: Session, plan: Plan) -> Approvals:
    """What the flags consent to, and what the user adds when asked."""
    flags, workspace = session.flags, session.workspace
    approvals = Approvals(
        force=flags.force_conflicts,
        replace=flags.replace,
        names=frozenset(flags.confirm_replace),
        contexts=frozenset(flags.confirm_context),
    )
    if flags.yes or not plan.pending:
        return approvals
    confirmations = workspace.confirmations(plan, approvals)
    if not session.can_ask:
        raise InputError("Nothing was written: there is no terminal to ask on. Pass --yes.")
    for each in confirmations:
        if each.name:
            _demand(_typed(f"{each.question} Type '{each.name}' to go on") == each.name)
        else:
            _demand(click.confirm(escape_controls(each.question), err=True))
        approvals |= each.grants
    _demand(click.confirm(escape_controls(f"Apply this to {plans.targets(plan)}?"), err=True))
    return approvals


def _typed(question: str) -> str:
    return str(
        click.prompt(escape_controls(question), err=True, default="", show_default=False)
    ).strip()


def _demand(agreed: bool) -> None:
    if not agreed:
        raise RefusedError("Nothing was written.")


def _with_unrun(plan: Plan, results: list[Result], reason: str) -> list[Result]:
    ran = {result.change.state.key: result for result in results}
    return [
        ran.get(change.state.key)
        or (
            Result.planned(change)
            if change.error
            else Result(change, Outcome.SKIPPED, reason, health=change.health)
        )
        for change in plan.changes
    ]


def _print_plan(session: Session, plan: Plan, err: bool) -> None:
    lines = plans.plan_lines(plan, reveal=session.flags.show_secrets, fold=not session.flags.full)
    total = line(
        (f"Plan for {plans.targets(plan) or 'nothing'}: {plans.summary(plan)}.", TextStyle.STRONG)
    )
    print_lines([*lines, *([()] if lines else []), total], err=err)


def _print_errors(plan: Plan) -> None:
    for change in plan.errors:
        if not change.skipped:
            say(
                change.error
                if change.state.source.file or str(change.state) in change.error
                else f"{change.state}: {change.error}"
            )


def _print_results(results: list[Result]) -> None:
    told = [r for r in results if r.written or not r.ok or r.comments]
    width = max((len(str(result.change.state)) for result in told), default=0)
    lines = [runs.event_line(result.change, result, width=width, bar=False) for result in told]
    tone = TextStyle.GOOD if all(result.ok for result in results) else TextStyle.BAD
    print_lines([(), *lines, line((f"{runs.summary(results).capitalize()}.", tone))])
