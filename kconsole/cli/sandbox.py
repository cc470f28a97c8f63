"""Defines `kconsole sandbox`, which starts a throwaway cluster."""

from pathlib import Path

import click

from kconsole.cli import launch, options
from kconsole.cli.command import Command, given_among
from kconsole.cli.options import Flags

_FOR_THE_CONSOLE = (
    # The shared -n would complete to the namespaces of the user's own cluster.
    click.Option(["-n", "--namespace"], default="", metavar="NAME", help="The namespace to open."),
    *options.REQUESTS,
    options.READONLY,
    options.SHOW_SECRETS,
)


@click.command(
    cls=Command,
    shared_options=_FOR_THE_CONSOLE,
    context_settings={"allow_interspersed_args": False},
)
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND...]")
@click.option("--empty", is_flag=True, help="Leave the samples out.")
@click.option(
    "--binaries",
    type=click.Path(file_okay=False, exists=True, path_type=Path),
    envvar="KCONSOLE_SANDBOX_BINARIES",
    help="A folder with etcd, kube-apiserver, kube-controller-manager and kube-scheduler.",
)
@click.option(
    "--clusters",
    type=click.IntRange(1, 2),
    default=1,
    help="With 2, start the contexts staging and prod, which differ.",
)
def sandbox(
    flags: Flags, *, command: tuple[str, ...], empty: bool, binaries: Path | None, clusters: int
) -> int:
    """Start a local Kubernetes, and open the console or run COMMAND on it.

    The control plane is real; the node and AWS are simulated. All of it goes when you leave.
    """
    if command and (given := given_among(_FOR_THE_CONSOLE)):
        raise click.UsageError(f"{given[0]} is for the console, and is not passed on to COMMAND.")
    return launch.run_sandbox(flags, command, empty=empty, binaries=binaries, clusters=clusters)
