"""Defines `kconsole sandbox`, which starts a throwaway cluster."""

from pathlib import Path
from typing import Any

import click

from kconsole.cli import launch, options
from kconsole.cli.options import Flags


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND...]")
@options.flag("--empty", help="Leave the samples out.")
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
@options.common
def sandbox(
    *, command: tuple[str, ...], empty: bool, binaries: Path | None, clusters: int, **given: Any
) -> int:
    """Start a local Kubernetes, and open the console or run COMMAND on it.

    The control plane is real; the node and AWS are simulated. All of it goes when you leave.
    """
    return launch.run_sandbox(
        Flags(**given), command, empty=empty, binaries=binaries, clusters=clusters
    )
