"""Defines the class of the commands that write, each use of which goes into the history."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from kconsole.model.selection import Selection


class WritingCommand(click.Command):
    """Records the attempt before anything can go wrong.

    Otherwise the undo in `apply || undo` would take the run before for the one that failed.
    """

    def invoke(self, ctx: click.Context) -> Any:
        if ctx.params["settle"] and ctx.params["no_wait"]:
            raise click.UsageError("--settle needs the wait that --no-wait leaves out.", ctx)
        only_lists = ctx.params.get("changes") == ()  # As `env` does when it is given none.
        if ctx.params["test"] or only_lists:
            return super().invoke(ctx)
        with _recorded(ctx, ctx.params):
            return super().invoke(ctx)


def record_if_meant_to_write(error: click.UsageError, arguments: Sequence[str]) -> None:
    """Record a command line that could not be parsed, be its typo in the command's very name."""
    ctx = error.ctx
    if ctx is None or ctx.obj or "--test" in arguments:
        return
    if isinstance(ctx.command, WritingCommand) or not {"-y", "--yes"}.isdisjoint(arguments):
        with _recorded(ctx, {}):
            pass


@contextmanager
def _recorded(ctx: click.Context, given: dict[str, Any]) -> Iterator[None]:
    """Record an attempt, in the history that the command's session then finds as `ctx.obj`."""
    from kconsole.workspace.attempts import attempt, open_history

    keys = ("context", "namespace", "into_namespace")
    selection = Selection(**{key: given[key] for key in keys if key in given})
    subjects = (*given.get("paths", ()), given.get("workload"), given.get("run"))
    app = ("--app", given["app"]) if given.get("app") else ()
    environment = ("-e", given["environment"]) if given.get("environment") else ()
    title = " ".join(filter(None, (ctx.command.name, *subjects, *environment, *app)))
    title = title if isinstance(ctx.command, WritingCommand) else "a mistyped command"
    ctx.obj = open_history(selection.namespace)
    with attempt(ctx.obj, title, selection, is_bare_undo=title == "undo"):
        yield
