"""kconsole [PATH...]: the console."""

import gc
import os
import sys
from typing import Any

import click

from kconsole.cli import options
from kconsole.cli.options import Flags
from kconsole.model.errors import InputError, did_you_mean


@click.command()
@click.argument("paths", nargs=-1, type=click.Path())
@options.reader
@options.common
@click.pass_context
def console(ctx: click.Context, /, paths: tuple[str, ...], **given: Any) -> int:
    """Open the console; with paths, on their states. This is the default command."""
    commands = getattr(ctx.find_root().command, "commands", {})
    for path in paths:
        if path in commands and not os.path.exists(path):
            raise InputError(f"Options follow the command, as in: kconsole {path} ... -n shop")
        if not os.path.exists(path):
            raise InputError(
                f"{path}: no such file, folder or command.{did_you_mean(path, commands)}"
            )
    flags = Flags(**given)
    if open_console(flags, paths) == "sandbox":
        from kconsole.cli.sandbox import in_sandbox

        return in_sandbox(flags)
    return 0


def demand_terminal() -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("The console needs a terminal. For scripts, see: kconsole --help")


def open_console(flags: Flags, paths: tuple[str, ...] = ()) -> str | None:
    demand_terminal()
    gc.disable()  # Until the console has started: all that it makes until then is there to stay.
    from kconsole.tui.app import Console
    from kconsole.workspace.workspace import Workspace

    app = Console(Workspace(flags), paths, flags.params, reveal=flags.show_secrets)
    wish = app.run()
    for exit_message in app.exit_messages:
        click.echo(exit_message, err=True)
    if app.return_code:
        raise click.exceptions.Exit(1)
    return wish
