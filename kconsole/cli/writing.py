"""Defines the class of the commands that write, each use of which goes into the history."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click

from kconsole.cli.command import Command
from kconsole.model.selection import Selection


class WritingCommand(Command):
    """A command that records its attempt in the history before anything can go wrong.

    Otherwise, if the apply in `apply || undo` failed early, the undo would reverse an older run.
    """

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command, and unless it only plans or lists, record the attempt first."""
        if ctx.params["settle"] and ctx.params["no_wait"]:
            raise click.UsageError("--settle needs the wait that --no-wait leaves out.", ctx)
        only_lists_variables = self.name == "env" and not ctx.params["changes"]
        if ctx.params["test"] or only_lists_variables:
            return super().invoke(ctx)
        with _recording_attempt(ctx, _history_title(str(self.name), ctx.params), ctx.params):
            return super().invoke(ctx)


def record_if_meant_to_write(error: click.UsageError, arguments: Sequence[str]) -> None:
    """Add a mistyped command line to the history, if its command writes or it has --yes.

    A later `undo` then knows that the last command wrote nothing, and does not undo the run before.
    """
    ctx = error.ctx
    if ctx is None or "--test" in arguments:
        return
    # `ctx.obj` holds the history once the attempt has been recorded.
    is_recorded, is_writer = ctx.obj is not None, isinstance(ctx.command, WritingCommand)
    if not is_recorded and (is_writer or "-y" in arguments or "--yes" in arguments):
        title = str(ctx.command.name) if is_writer else "a mistyped command"
        with _recording_attempt(ctx, title, given={}):
            pass


def _history_title(command: str, given: Mapping[str, Any]) -> str:
    """Name an attempt by its command and what that acts on, as in `apply web/ --app shop`."""
    arguments = (*given.get("paths", ()), given.get("workload"), given.get("run_id"))
    environment = ("-e", given["environment"]) if given.get("environment") else ()
    app = ("--app", given["app"]) if given.get("app") else ()
    return " ".join(filter(None, (command, *arguments, *environment, *app)))


@contextmanager
def _recording_attempt(ctx: click.Context, title: str, given: Mapping[str, Any]) -> Iterator[None]:
    """Record in the history that a command sets out to write, for the length of the block.

    `given` holds the command's parameters. The history is left in `ctx.obj`, where the command's
    session finds it.
    """
    from kconsole.workspace.attempts import attempt, open_history

    keys = ("context", "namespace", "into_namespace")
    selection = Selection(**{key: given[key] for key in keys if key in given})
    ctx.obj = open_history(selection.namespace)
    undoes_latest_run = ctx.command.name == "undo" and not given.get("run_id")
    with attempt(ctx.obj, title, selection, is_bare_undo=undoes_latest_run):
        yield
