"""Starts the console and the sandbox, for the commands of both: each can lead to the other."""

import gc
import os
import sys
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import click

from kconsole.cli.options import Flags
from kconsole.model.errors import InputError, TargetError


def run_console(flags: Flags, paths: tuple[str, ...] = (), view: str = "") -> str | None:
    """Run the console until the user leaves it; return "sandbox" if they asked for one."""
    _require_terminal()
    # Start-up makes little garbage, so collecting only slows it. The console enables it again.
    gc.disable()
    # Threads read the keys and write the screen, and must not wait the default 5 ms for the GIL.
    sys.setswitchinterval(0.0005)
    from kconsole.tui.app import Console
    from kconsole.workspace.workspace import Workspace

    workspace, project = Workspace(flags, chart_options=flags), None
    if flags.environment is not None:
        from kconsole.workspace.projects import ChosenApps

        project = ChosenApps(workspace, flags.environment, flags.params, flags.context)
    # It opens with the files at `paths`, the project's apps, or the `:` command in `view`.
    app = Console(
        workspace,
        paths,
        flags.params,
        view=view,
        project=project,
        reveal=flags.show_secrets,
        debug_log=flags.debug,
    )
    # Restore our streams afterwards. Textual leaves its own in place if it exits while suspended
    # for another program, such as $EDITOR.
    with redirect_stdout(sys.stdout), redirect_stderr(sys.stderr):
        next_command = app.run()
    if not os.isatty(0):  # The terminal has gone, and writing to it would fail.
        for descriptor in (1, 2):  # Standard output and error.
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    for exit_message in app.exit_messages:
        click.echo(exit_message, err=True)
    if app.return_code:
        raise click.exceptions.Exit(1)
    return next_command


def run_sandbox(
    flags: Flags,
    command: tuple[str, ...] = (),
    *,
    empty: bool = False,
    binaries: Path | None = None,
    clusters: int = 1,
) -> int:
    """Start a sandbox, run a command or else the console on it, and return the exit code.

    With more than one of `clusters` there are two, as the contexts staging and prod. Unless
    `empty`, they get sample apps, some of them broken on purpose.
    """
    if missing := [name for name in ("cryptography", "moto", "rattler") if not find_spec(name)]:
        raise TargetError(
            f"The sandbox needs {', '.join(missing)}. Install kconsole again with its extra: "
            "in a clone, give pip, pipx or uv '.[sandbox]' in place of '.'"
        )
    if not command:
        _require_terminal()
    from kconsole.cli.printing import print_message
    from kconsole.sandbox import samples
    from kconsole.sandbox.sandbox import Sandbox

    def new_sandbox() -> Sandbox:
        # `samples` adds a demo EKS cluster, and `usage` a made-up metrics API.
        return Sandbox(binaries, print_message, samples=not empty, usage=not empty, nodes=2)

    with ExitStack() as stack:
        sandbox = stack.enter_context(new_sandbox())
        staging = stack.enter_context(new_sandbox()) if clusters > 1 else None
        if staging:
            sandbox.join({"staging": staging, "prod": sandbox})
        # Nothing of the user's own clusters or accounts may be within reach from here on.
        environment = sandbox.environment(os.environ)
        os.environ.clear()
        os.environ.update(environment)
        if not empty:
            print_message("Applying the samples")
            samples.install(sandbox)
            samples.install_incidents(sandbox)
            if staging:
                samples.install_next_release(staging)
        if command:
            return sandbox.run(command)
        namespace = flags.namespace or ("" if empty else samples.NAMESPACE)
        # Drop the options that name the user's own cluster or account.
        run_console(
            replace(
                flags,
                kubeconfig="",
                context="staging,prod" if staging else "",
                profile="",
                region="",
                namespace=namespace,
            )
        )
    return 0


def _require_terminal() -> None:
    """Raise InputError unless standard input and output are both a terminal."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("The console needs a terminal. For scripts, see: kconsole --help")
