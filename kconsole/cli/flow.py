"""Takes a plan through the steps that every writing command shares: show, ask, run and report.

A plan has a change for each resource, and if it spans apps or clusters, a part for each of those.
Its review has its digest, which --expect takes, and the options still needed to accept its risks.
"""

import sys

from kconsole.cli import progress
from kconsole.cli.consent import gather_approvals
from kconsole.cli.options import Flags
from kconsole.cli.printing import print_json, print_lines, print_message
from kconsole.cli.session import Session
from kconsole.display import plans, runs
from kconsole.display.lines import EMPTY_LINE, TextStyle, line
from kconsole.display.results import as_json
from kconsole.engine.digest import check_expected
from kconsole.engine.guard import with_approvals
from kconsole.engine.rollout import AnyRun
from kconsole.model.change import Change
from kconsole.model.errors import KconsoleError
from kconsole.model.plan import Plan, Review
from kconsole.model.result import Outcome, Result
from kconsole.workspace.attempts import note_plan, note_targets_without_run


def preview_or_run(session: Session, plan: Plan) -> int:
    """Print a plan and, unless the command only plans, run it. Return the exit code."""
    approvals = session.flags.approvals
    # Record in the history where this command is about to write, even if it is then refused.
    note_plan(session.workspace.history, plan)
    review = session.run_async(session.workspace.review(plan, approvals))
    # Mark the risks that the options have accepted, so that they print as such.
    runnable = plan = with_approvals(plan, approvals)
    if session.flags.skip_errors and plan.errors:
        runnable, plan = plan.skipping_errors()
    if session.flags.test:  # Set by --test, and by `kconsole plan`.
        return _preview(plan, review, session.flags)
    return _confirm_and_run(session, plan, runnable, review)


def _preview(plan: Plan, review: Review, flags: Flags) -> int:
    """Print a plan, write nothing, and return the exit code.

    That is 1 if the plan cannot do all that was asked, and with --exit-code, 3 if it would write.
    """
    if flags.output == "json":
        results = [Result.planned(change) for change in plan.changes]
        print_json(as_json(results, review, reveal=flags.show_secrets))
    elif flags.output == "markdown":
        from kconsole.display.markdown import plan_markdown

        sys.stdout.write(
            plan_markdown(plan, review, reveal=flags.show_secrets, fold=not flags.full)
        )
    else:
        _print_plan(plan, review, flags)
    _print_errors(plan)
    check_expected(review.digest, flags.expect)  # Raises unless --expect, if given, is this plan's.
    if plan.falls_short:
        return 1
    return 3 if flags.exit_code and plan.pending else 0


def _confirm_and_run(session: Session, plan: Plan, runnable: Plan, review: Review) -> int:
    """Print a plan, ask the user, run it, print the results, and return the exit code.

    `runnable` is the plan less what --skip-errors leaves out. The exit code is 130 after Ctrl+C.
    """
    flags = session.flags
    if session.can_ask or flags.output != "json":
        _print_plan(plan, review, flags)
    else:  # A script finds the changes in the JSON, so print only what concerns the whole plan.
        print_lines(plans.plan_wide_lines(plan), err=True)
    _print_errors(plan)
    run, refusal = None, ""
    try:
        check_expected(review.digest, flags.expect)
        run = session.workspace.run(
            runnable,
            gather_approvals(session, runnable),
            wait=not flags.no_wait,
            timeout=flags.timeout,
            settle=flags.settle,
            undo_on_failure=flags.undo_on_failure,
        )
        # The run has been created, so every risk is accepted, and the report must ask for none.
        review = review._replace(consents={})
        session.run_async(progress.run_with_progress(run, session.terminal, plain=flags.debug))
    except KconsoleError as error:
        refusal = str(error)
        raise
    finally:
        _print_report(plan, run, review, flags, refusal)
    has_written = any(result.written for result in run.results)
    has_failed = bool(plan.errors) or not all(result.ok for result in run.results)
    spans_apps_or_clusters = bool(plan.parts)
    if spans_apps_or_clusters and (has_failed or run.cancelled):
        note_targets_without_run(session.workspace.history, plan, rollout_id=run.id)
    if run.cancelled:
        if flags.undo_on_failure and has_written and not run.undoing:  # No undo had started.
            print_message(
                f"The run was stopped, so it was not undone. To reverse it: kconsole undo {run.id}"
            )
        return 130
    if has_failed:
        if spans_apps_or_clusters and has_written and not flags.undo_on_failure:
            print_message(f"To take back all that was written: kconsole undo {run.id}")
        return 1
    _print_chart_notes(plan, err=flags.output == "json")
    return 0


def _print_chart_notes(plan: Plan, *, err: bool) -> None:
    """Print the rendered NOTES.txt of each chart in a plan; with `err`, to standard error."""
    # A plan of several apps or clusters has a part, and so a release, for each.
    releases = {f" of {part}": part.plan.release for part in plan.parts} or {"": plan.release}
    for whose, release in releases.items():
        if notes := release and release.chart_notes.rstrip():
            title = line((f"Notes from the chart{whose}:", TextStyle.STRONG))
            print_lines([EMPTY_LINE, title, *map(line, notes.split("\n"))], err=err)


def _print_report(
    plan: Plan, run: AnyRun | None, review: Review, flags: Flags, refusal: str
) -> None:
    """Print what became of each change. `refusal` is the error that stopped the run, if one did.

    JSON has an entry for each change even if nothing ran.
    """
    run_results = run.results if run else []
    results = _result_for_each_change(plan, run_results, why_not_run=refusal or "left out")
    if flags.output == "json":
        print_json(as_json(results, review, reveal=flags.show_secrets))
        with_target = plans.spans_targets(plan)
        for failure in (result for result in run_results if not result.ok):
            print_lines(runs.result_lines(failure, with_target=with_target), err=True)
    elif run_results or not refusal:  # If it was refused before it began, the error says it all.
        _print_results(plan, results, undone=run.undone if run else [])


def _result_for_each_change(plan: Plan, results: list[Result], why_not_run: str) -> list[Result]:
    """Return the results in the plan's order, with one made up for each change that did not run."""
    by_key = {result.change.state.key: result for result in results}

    def not_run(change: Change) -> Result:
        if change.error:
            return Result.planned(change)
        return Result(change, Outcome.SKIPPED, why_not_run, health=change.health)

    return [by_key.get(change.state.key) or not_run(change) for change in plan.changes]


def _print_plan(plan: Plan, review: Review, flags: Flags) -> None:
    """Print a plan as text: to standard error if standard output is kept for JSON.

    It ends with the digest that --expect takes, and the totals. If the command only plans
    (`flags.test`), the options that a run would need to accept its risks come before those.
    """
    lines = plans.plan_lines(plan, reveal=flags.show_secrets, fold=not flags.full)
    if lines:
        lines.append(EMPTY_LINE)
    if flags.test and review.options:
        lines.append(line((f"Needs consent: {' '.join(review.options)}", TextStyle.BAD)))
    if plan.pending:
        lines.append(line((f"Digest: {review.digest}", TextStyle.MUTED)))
    summary = f"Plan for {plans.targets(plan) or 'nothing'}: {plans.summary(plan)}."
    print_lines([*lines, line((summary, TextStyle.STRONG))], err=flags.output == "json")


def _print_errors(plan: Plan) -> None:
    """Print each error of a plan once, to standard error, with the name of its resource.

    A change that was only skipped for another's error is left out. In a plan of several `parts`,
    that is apps or clusters, each error names its cluster.
    """
    repeated = plan.repeated_errors
    for change in plan.errors:
        if not change.skipped and change.state.key not in repeated:
            target = f"{change.target}: " if plan.parts else ""
            print_message(target + _with_file_and_resource(change))


def _with_file_and_resource(change: Change) -> str:
    """Return a change's error, with its file and its resource's name added where it lacks them."""
    error, name, source = change.error, str(change.state), change.state.source
    # For what Helm or kustomize rendered, errors start "FILE (OBJECT): ", and so name it already.
    if name in error or (source.rendered and error.startswith(source.file)):
        return error
    if source.file and error.startswith(f"{source.file}:"):
        return "\n".join(f"{text} (in {name})" for text in error.split("\n"))
    return f"{source.at()}{name}: {error}"


def _print_results(plan: Plan, results: list[Result], undone: list[Result]) -> None:
    """Print a line for each change that was written or needs attention, then the totals.

    `undone` holds the results of the undo that --undo-on-failure has run, if it has.
    """
    notable = [
        result
        for result in results
        if result.written or not result.ok or result.comments or runs.why_not_waited(result)
    ]
    if plan.parts:  # Of several apps, a skipped one would list all its unchanged objects.
        notable = [result for result in notable if not runs.is_idle(result)]
    with_target = plans.spans_targets(plan)
    width = runs.name_width((result.change for result in notable), with_target=with_target)
    lines = [
        each
        for result in notable
        for each in runs.result_lines(result, width=width, bar=False, with_target=with_target)
    ]
    style = TextStyle.GOOD if all(result.ok for result in results) else TextStyle.BAD
    totals = f"{runs.summary(results).capitalize()}."
    totals += f" Then the undo: {runs.summary(undone)}." if undone else ""
    print_lines([EMPTY_LINE, *lines, line((totals, style))])
