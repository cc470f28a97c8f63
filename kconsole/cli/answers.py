"""Defines `who-can`, `rights`, `reach` and `capacity`, which answer questions and write nothing."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from kconsole.cli import completion, options
from kconsole.cli.command import Command
from kconsole.cli.options import Flags
from kconsole.model.errors import InputError

if TYPE_CHECKING:
    from kconsole.display.lines import Line
    from kconsole.model.answers import Answer
    from kconsole.workspace.targets import Targets

T = TypeVar("T")
_TOP_WORKLOADS = 20
_OPTIONS = (options.TEXT_OR_JSON, *options.ONE_CLUSTER)


@click.command("who-can", cls=Command, shared_options=_OPTIONS)
@click.argument("verb", shell_complete=completion.verbs)
@click.argument("resource", metavar="RESOURCE[/NAME]", shell_complete=completion.kinds_or_objects)
def who_can(flags: Flags, verb: str, resource: str) -> int:
    """List who may do a thing, and through which binding.

    RESOURCE may have a subresource, as in pods/exec, or be a URL's path, as in /metrics.
    It looks in all namespaces, unless -n names one. Exit 1 if some bindings could not be read.
    """
    from kconsole.display.answers import grant_json, grant_sheet
    from kconsole.workspace import answers

    answer = _ask_cluster(
        flags, lambda targets: answers.who_can(targets, verb, resource, flags.namespace)
    )
    return _print_answer(
        flags, answer, answer.entries, grant_json, grant_sheet(answer.entries).lines
    )


@click.command(cls=Command, shared_options=_OPTIONS)
@click.argument("subject", shell_complete=completion.subjects)
@click.option(
    "--group", "groups", multiple=True, metavar="NAME", help="One of its groups; repeatable."
)
def rights(flags: Flags, subject: str, groups: tuple[str, ...]) -> int:
    """List what user/NAME, group/NAME or [NAMESPACE/]sa/NAME may do.

    It looks in all namespaces, unless -n names one. Exit 1 if some bindings could not be read.
    """
    from kconsole.display.answers import permission_json, permission_sheet
    from kconsole.workspace import answers

    async def question(targets: "Targets") -> "Answer[Any]":
        who = answers.parse_subject(subject, flags.namespace or targets.context().namespace)
        return await answers.rights_of(targets, who, groups, flags.namespace)

    answer = _ask_cluster(flags, question)
    sheet = permission_sheet(answer.entries)
    return _print_answer(flags, answer, answer.entries, permission_json, sheet.lines)


@click.command(cls=Command, shared_options=_OPTIONS)
@click.argument("source", metavar="FROM", shell_complete=completion.endpoints)
@click.argument("destination", metavar="TO:PORT", shell_complete=completion.endpoints)
def reach(flags: Flags, source: str, destination: str) -> int:
    """Say whether FROM's pods can reach TO, and what stops them.

    Both are [NAMESPACE/]KIND/NAME, as in: kconsole reach deploy/web data/svc/postgres:5432.
    No traffic is sent. Exit 3 if something stops it, and 1 if the objects do not tell.
    """
    from kconsole.cli.printing import print_json, print_lines
    from kconsole.display.answers import reach_json, reach_lines
    from kconsole.display.lines import TextStyle, line
    from kconsole.model.answers import HopOutcome, deciding_hop
    from kconsole.workspace import answers

    answer = _ask_cluster(
        flags, lambda targets: answers.reach(targets, source, destination, flags.namespace)
    )
    if flags.output == "json":
        print_json(reach_json(answer))
    else:
        title = line((answer.question, TextStyle.STRONG))
        print_lines([title, *(text for text, _ in reach_lines(answer))])
    # A hop is one thing that traffic must get past. The deciding one stops it, or is in doubt.
    if hop := deciding_hop(answer.entries):
        return 3 if hop.outcome is HopOutcome.STOPS else 1
    return 0


@click.command(cls=Command, shared_options=_OPTIONS)
@click.option(
    "--by", type=click.Choice(["node", "namespace", "workload"]), help="Show one table, in full."
)
def capacity(flags: Flags, by: str | None) -> int:
    """Show how full the nodes and quotas are, and who requests more or less than they use.

    It looks in all namespaces, unless -n names one. Exit 1 if something could not be read.
    """
    from kconsole.display.answers import capacity_sheet, footprint_json
    from kconsole.display.lines import EMPTY_LINE, line
    from kconsole.model.answers import Grouping
    from kconsole.workspace import answers

    if by == Grouping.NODE and flags.namespace:
        raise InputError("A node holds the pods of every namespace, so --by node takes no -n.")
    answer = _ask_cluster(flags, lambda targets: answers.capacity(targets, flags.namespace))
    chosen = [each for each in answer.entries if by in (None, each.grouping)]

    def tables() -> list["Line"]:
        """Render the tables of nodes, namespaces and workloads; the last in full only with --by."""
        shown: list[Line] = []
        for grouping in Grouping:
            sheet = capacity_sheet(chosen, grouping)
            table, excess = sheet.lines(), len(sheet.entries) - _TOP_WORKLOADS
            if grouping is Grouping.WORKLOAD and not by and excess > 0:
                table[-excess:] = [line(f"and {excess} more: --by workload lists them all")]
            shown += [EMPTY_LINE, *table] if shown and table else table
        return shown

    return _print_answer(flags, answer, chosen, footprint_json, tables)


def _ask_cluster(flags: Flags, question: Callable[["Targets"], Awaitable[T]]) -> T:
    """Connect to the selected cluster, and return what `question` finds out there.

    It sets up only the connection, since the `Session` of other commands takes longer to import.
    """
    import asyncio

    from kconsole.cli.terminal import Terminal
    from kconsole.settings import load_settings
    from kconsole.workspace.targets import Targets

    async def ask() -> T:
        readiness_rules = load_settings().ready_when
        targets = Targets(flags, Terminal().login_prompt(), readiness_rules)
        try:
            return await question(targets)
        finally:
            await targets.close()

    return asyncio.run(ask())


def _print_answer(
    flags: Flags,
    answer: "Answer[Any]",
    entries: Sequence[Any],
    entry_as_json: Callable[[Any], object],
    table_lines: Callable[[], list["Line"]],
) -> int:
    """Print entries as a table or as JSON, then what the answer leaves out.

    Return the exit code: 1 if something could not be read.
    """
    from kconsole.cli.printing import print_json, print_lines
    from kconsole.display.answers import caveat_lines
    from kconsole.display.lines import EMPTY_LINE, TextStyle, line

    if flags.output == "json":
        print_json(list(map(entry_as_json, entries)))
        print_lines(caveat_lines(answer), err=True)
    else:
        title = line((answer.question, TextStyle.STRONG))
        print_lines(
            [
                title,
                EMPTY_LINE,
                *(table_lines() or [line("Nothing was found.")]),
                EMPTY_LINE,
                *caveat_lines(answer),
            ]
        )
    return 1 if answer.unread else 0
