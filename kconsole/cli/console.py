"""Defines `kconsole [PATH...]`, which opens the console."""

import os

import click

from kconsole.cli import completion, launch, options
from kconsole.cli.command import Command
from kconsole.cli.options import Flags
from kconsole.model.errors import InputError, did_you_mean


@click.command(
    cls=Command,
    shared_options=(
        options.ENVIRONMENT,
        options.APP,
        options.CREATE_NAMESPACE,
        *options.FILES,
        *options.SEVERAL_CLUSTERS,
        *options.AWS,
        options.READONLY,
        options.SHOW_SECRETS,
    ),
)
@click.argument("paths", nargs=-1, type=click.Path())
@click.option(
    "-c",
    "--view",
    default="",
    metavar="COMMAND",
    help="Open on this, as typed at ':', as 'po shop'.",
    shell_complete=completion.types,
)
def console(flags: Flags, paths: tuple[str, ...], view: str) -> int:
    """Open the console; with paths, on their states. This is the default command."""
    from kconsole.states.chart_sources import ChartSources

    if view and paths:
        raise InputError("With paths, the console opens on their states, so it takes no --view.")
    if flags.environment is not None and (view or paths):
        raise InputError("With --environment, the console opens on its apps: give no path or view.")
    charts = ChartSources(flags)
    commands = getattr(click.get_current_context().find_root().command, "commands", {})
    for path in paths:
        if path in commands and not os.path.exists(path):
            raise InputError(f"Options follow the command, as in: kconsole {path} ... -n shop")
        if not (os.path.exists(path) or charts.is_remote(path)):
            raise InputError(
                f"{path}: no such file, folder or command.{did_you_mean(path, commands)}"
            )
    if flags.environment is None:
        charts.check_options(paths)
    if launch.run_console(flags, paths, view) == "sandbox":  # The user asked for one on leaving.
        return launch.run_sandbox(flags)
    return 0
