"""Defines `kconsole diff`, which compares two snapshots offline."""

from typing import TYPE_CHECKING, Any

import click

from kconsole.cli import options
from kconsole.model.text import join_truncated

if TYPE_CHECKING:
    from kconsole.states.chart_sources import ChartSources
    from kconsole.workspace.comparing import Side

_MOST_NAMED = 20


@click.command()
@click.argument("old", type=click.Path(allow_dash=True))
@click.argument("new", type=click.Path(allow_dash=True))
@options.plan_output
@options.exit_code
@options.reader
@options.common
def diff(old: str, new: str, **given: Any) -> int:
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
    from kconsole.workspace.comparing import compare

    flags = options.Flags(**given)
    charts = ChartSources(flags)
    charts.check_options([old, new])
    sides = [_read_side(path, flags, charts) for path in (old, new)]
    plan, not_compared = compare(*sides)
    gaps = [text for side in sides for state in side.states[:1] for text in state.warnings]
    if not_compared:
        names = join_truncated(list(map(str, not_compared)), _MOST_NAMED)
        gaps.append(f"Not compared, since the other snapshot could not read them: {names}")
    for gap in gaps:
        print_message(gap)
    for path in (path for path, side in zip((old, new), sides, strict=True) if not side.states):
        print_message(f"{path} holds no states.")
    review = Review(digest_of(plan, {}), {})
    if flags.output == "markdown":
        text = comparison_markdown(
            plan, review, reveal=flags.show_secrets, fold=not flags.full, is_whole=not gaps
        )
        click.echo(text, nl=False)
    elif flags.output == "json":
        results = [Result.planned(change) for change in plan.changes]
        print_json(as_json(results, review, reveal=flags.show_secrets))
    else:
        print_lines(
            comparison_lines(
                plan, reveal=flags.show_secrets, fold=not flags.full, is_whole=not gaps
            )
        )
    if flags.exit_code and plan.pending:
        return 3
    return 1 if gaps else 0


def _read_side(path: str, flags: options.Flags, charts: "ChartSources") -> "Side":
    from kconsole.states import loading
    from kconsole.states.snapshot_record import UnreadPart
    from kconsole.workspace.comparing import Side
    from kconsole.workspace.namespaces import into_namespace
    from kconsole.workspace.releases import with_chart_rendered_offline

    lacks: list[UnreadPart] = []
    states = loading.load(
        [path], flags.params, values=flags.values, charts=charts, note_lacks=lacks.extend
    )
    if flags.into_namespace:  # The states have left the namespace that a lack names.
        lacks = [UnreadPart(lack.type, name=lack.name) for lack in lacks]
    return Side(
        into_namespace(with_chart_rendered_offline(states, flags, flags), flags),
        lacks,
    )
