"""kconsole sandbox: a throwaway cluster."""

import os
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from kconsole.cli import options
from kconsole.cli.console import demand_terminal, open_console
from kconsole.cli.options import Flags
from kconsole.model.errors import TargetError


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND...]")
@options.flag("--empty", help="Leave the samples out.")
@click.option(
    "--binaries",
    type=click.Path(file_okay=False, exists=True, path_type=Path),
    envvar="KCONSOLE_SANDBOX_BINARIES",
    help="A folder with etcd, kube-apiserver, kube-controller-manager and kube-scheduler.",
)
@options.common
def sandbox(command: tuple[str, ...], empty: bool, binaries: Path | None, **flags: Any) -> int:
    """Start a local Kubernetes, and open the console or run COMMAND on it.

    The control plane is real; the node and AWS are simulated. All of it goes when you leave.
    """
    return in_sandbox(Flags(**flags), command, empty, binaries)


def in_sandbox(
    flags: Flags, command: tuple[str, ...] = (), empty: bool = False, binaries: Path | None = None
) -> int:
    if missing := [name for name in ("cryptography", "moto", "rattler") if not find_spec(name)]:
        raise TargetError(
            f"The sandbox needs {', '.join(missing)}. Install kconsole with its extra: "
            "pip install '.[sandbox]'"
        )
    if not command:
        demand_terminal()
    from kconsole.cli.session import say
    from kconsole.sandbox import samples
    from kconsole.sandbox.sandbox import Sandbox

    with Sandbox(binaries, say, samples=not empty) as box:
        # Nothing of the user's own clusters or accounts may be within reach from here on.
        environment = box.environment(os.environ)
        os.environ.clear()
        os.environ.update(environment)
        if not empty:
            say("Applying the samples")
            samples.install(box)
        if command:
            return box.run(command)
        namespace = flags.namespace or ("" if empty else samples.NAMESPACE)
        open_console(
            replace(flags, kubeconfig="", context="", profile="", region="", namespace=namespace)
        )
    return 0
