"""Defines `kconsole diff`, which compares two snapshots offline."""

from typing import Any

import click

from kconsole.cli import options


@click.command()
@click.argument("old", type=click.Path(allow_dash=True))
@click.argument("new", type=click.Path(allow_dash=True))
@options.plan_output
@options.exit_code
@options.reader
@options.common
def diff(old: str, new: str, **given: Any) -> int:
    """Compare two snapshots, without asking any server."""
    from kconsole.cli.printing import print_json, print_lines, print_message
    from kconsole.display.markdown import comparison_markdown
    from kconsole.display.plans import comparison_lines
    from kconsole.display.results import as_json
    from kconsole.engine.digest import digest_of
    from kconsole.model.plan import Review
    from kconsole.model.result import Result
    from kconsole.states import loading
    from kconsole.workspace.comparing import compare
    from kconsole.workspace.namespaces import into_namespace
    from kconsole.workspace.releases import with_chart_rendered_offline

    flags = options.Flags(**given)
    loaded = (loading.load([path], flags.params, values=flags.values) for path in (old, new))
    sides = [into_namespace(with_chart_rendered_offline(each, flags), flags) for each in loaded]
    for warning in (text for side in sides if side for text in side[0].warnings):
        print_message(warning)
    for path in (path for path, side in zip((old, new), sides, strict=True) if not side):
        print_message(f"{path} holds no states.")
    plan = compare(*sides)
    review = Review(digest_of(plan, {}), {})
    if flags.output == "markdown":
        text = comparison_markdown(plan, review, reveal=flags.show_secrets, fold=not flags.full)
        click.echo(text, nl=False)
    elif flags.output == "json":
        results = [Result.planned(change) for change in plan.changes]
        print_json(as_json(results, review, reveal=flags.show_secrets))
    else:
        print_lines(comparison_lines(plan, reveal=flags.show_secrets, fold=not flags.full))
    return 3 if flags.exit_code and plan.pending else 0
