"""Defines `kconsole problems`, which lists what is wrong now by root cause."""

import click

from kconsole.cli import options
from kconsole.cli.command import Command
from kconsole.cli.options import Flags


@click.command(
    cls=Command,
    shared_options=(
        options.TEXT_JSON_OR_MARKDOWN,
        options.SINCE,
        *options.SEVERAL_CLUSTERS,
        *options.AWS,
    ),
)
@click.option(
    "--exit-code",
    is_flag=True,
    help="Exit 3 if there is an error, else 1 if the check is incomplete.",
)
def problems(flags: Flags, since: float | None) -> int:
    """List what is wrong now, one entry for each root cause.

    It looks in all namespaces, unless -n names one. With -o markdown, it writes the incident
    for a colleague, with the changes that led to it.
    """
    from kconsole.cli.printing import print_json, print_lines
    from kconsole.cli.session import open_session
    from kconsole.display.handover import incident_markdown, joined_markdown
    from kconsole.display.lines import EMPTY_LINE, TextStyle, line
    from kconsole.display.problems import problem_lines, problems_json, summary
    from kconsole.model.problem import Severity
    from kconsole.workspace.handover import read_incidents
    from kconsole.workspace.problems import find_problems

    if since is not None and flags.output != "markdown":
        raise click.UsageError("--since is for the timeline of -o markdown.")
    with open_session(flags) as session:
        session.workspace.targets.expand_selection()  # --context may be a list or a pattern.
        report = session.run_async(find_problems(session.workspace.targets, flags.namespace))
        if flags.output == "markdown":
            start = options.time_ago(since)
            incidents, failures = session.run_async(
                read_incidents(session.workspace, report, flags.namespace, start)
            )
            click.echo(
                joined_markdown(map(incident_markdown, incidents.values()), failures), nl=False
            )
    if flags.output == "json":
        print_json(problems_json(report.problems))
    elif flags.output == "text":
        lines = [each for problem in report.problems for each in problem_lines(problem)]
        where = flags.namespace or "all namespaces"
        total = line((f"{where}: {summary(report)}.", TextStyle.STRONG))
        print_lines([*lines, EMPTY_LINE, total] if lines else [total])
    if not flags.exit_code:
        return 0
    if any(problem.severity is Severity.ERROR for problem in report.problems):
        return 3  # The exit code for "the check found something".
    # Finding no error is no success if errors could lie in what could not be read.
    return 0 if report.is_conclusive else 1
