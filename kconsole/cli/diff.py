"""Defines `kconsole diff`, which compares two snapshots offline."""

from typing import TYPE_CHECKING

import click

from kconsole.cli import completion, options
from kconsole.cli.command import Command
from kconsole.cli.options import Flags
from kconsole.model.text import join_truncated, pluralize

if TYPE_CHECKING:
    from kconsole.states.chart_sources import ChartSources
    from kconsole.workspace.comparing import Side

_MAX_NAMES_SHOWN = 20


@click.command(
    cls=Command,
    shared_options=(
        options.TEXT_JSON_OR_MARKDOWN,
        options.FULL,
        options.SHOW_SECRETS,
        options.EXIT_CODE,
        *options.FILES_OFFLINE,
    ),
    ignored_options=(options.RESET_VALUES, options.TRUST_KUBECONFIG),
)
@click.argument("old", type=click.Path(allow_dash=True))
@click.argument("new", type=click.Path(allow_dash=True))
@click.option(
    "--app", metavar="NAME", help="A chart's release name.", shell_complete=completion.apps
)
@click.option(
    "-n",
    "--namespace",
    default="",
    metavar="NAME",
    help="Compare only this namespace, and render a chart for it.",
    shell_complete=completion.namespaces,
)
def diff(flags: Flags, old: str, new: str) -> int:
    """Compare two snapshots, without asking any server.

    It exits 1 if either is incomplete.
    """
    from kconsole.cli.printing import print_json, print_lines, print_message
    from kconsole.display.markdown import comparison_markdown
    from kconsole.display.plans import comparison_lines
    from kconsole.display.results import as_json
    from kconsole.engine.digest import digest_of
    from kconsole.model.plan import Review
    from kconsole.model.result import Result
    from kconsole.states.chart_sources import ChartSources
    from kconsole.workspace.comparing import compare, within_namespace

    charts = ChartSources(flags)
    charts.check_options([old, new])
    sides = [_read_side(path, flags, charts) for path in (old, new)]
    namespace = flags.into_namespace or flags.namespace
    narrowed, outside = within_namespace(sides, namespace)
    comparison = compare(*narrowed)
    plan = comparison.plan
    # Loading copies a snapshot's warnings onto each of its states, so the first state has them all.
    why_incomplete = [
        text for side in sides for state in side.states[:1] for text in state.warnings
    ]
    for why, states in (
        ("the other snapshot could not read them", comparison.not_compared),
        ("the other snapshot's label selector leaves them out", comparison.not_selected),
    ):
        if states:
            names = join_truncated(list(map(str, states)), _MAX_NAMES_SHOWN)
            why_incomplete.append(f"Not compared, since {why}: {names}")
    if outside:
        print_message(f"Left out {pluralize(outside, 'object')} outside the namespace {namespace}.")
    for reason in why_incomplete:
        print_message(reason)
    for path, side in zip((old, new), sides, strict=True):
        if not side.states:
            print_message(f"{path} holds no states.")
    # The reports show the plan's hash. Here it has no servers to identify, and no risks to accept.
    review = Review(digest_of(plan, identities={}), consents={})
    if flags.output == "markdown":
        text = comparison_markdown(
            plan,
            review,
            reveal=flags.show_secrets,
            fold=not flags.full,
            is_whole=not why_incomplete,
        )
        click.echo(text, nl=False)
    elif flags.output == "json":
        results = [Result.planned(change) for change in plan.changes]
        print_json(as_json(results, review, reveal=flags.show_secrets))
    else:
        print_lines(
            comparison_lines(
                plan, reveal=flags.show_secrets, fold=not flags.full, is_whole=not why_incomplete
            )
        )
    if flags.exit_code and plan.pending:
        return 3  # The exit code for "there are differences".
    return 1 if why_incomplete else 0


def _read_side(path: str, flags: Flags, charts: "ChartSources") -> "Side":
    """Load one side of a comparison: its states, and what its snapshot says that it leaves out."""
    from msgspec.structs import replace

    from kconsole.states import loading
    from kconsole.states.snapshot_record import SnapshotRecord
    from kconsole.workspace.comparing import Side
    from kconsole.workspace.namespaces import into_namespace
    from kconsole.workspace.releases import with_chart_rendered_offline

    records: list[SnapshotRecord] = []
    states = loading.load(
        [path], flags.params, values=flags.values, charts=charts, note_records=records.extend
    )
    unread = [part for record in records for part in record.lacks]
    selected = {part for record in records for part in record.selected}
    if flags.into_namespace:  # The states change namespace, so let these parts match in any.
        unread = [replace(part, namespace="") for part in unread]
        selected = {replace(part, namespace="") for part in selected}
    # The flags give both the namespace and app to render for, and the chart's own options.
    states = with_chart_rendered_offline(states, selection=flags, options=flags)
    return Side(into_namespace(states, flags), unread, selected)
