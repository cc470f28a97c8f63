"""Defines `kconsole plan`, `apply` and `delete`, the commands that read state files."""

import os
from typing import Any

import click

from kconsole.cli import options
from kconsole.cli.options import Flags
from kconsole.model.errors import InputError


@click.command()
@options.paths
@options.plan_output
@options.exit_code
@options.merge_type
@options.strict
@options.consents
@options.reader
@options.common
def plan(paths: tuple[str, ...], **given: Any) -> int:
    """Show what the files would change, and write nothing."""
    return _run_on_files("plan", paths, Flags(**given, test=True))


@click.command()
@options.paths
@options.writer
@options.merge_type
@options.strict
@options.consents
@options.reader
@options.common
def apply(paths: tuple[str, ...], **given: Any) -> int:
    """Plan, ask, write, and wait until all is ready."""
    return _run_on_files("apply", paths, Flags(**given))


@click.command()
@options.paths
@options.writer
@options.reader
@options.common
def delete(paths: tuple[str, ...], **given: Any) -> int:
    """Delete what the files declare, in reverse order."""
    return _run_on_files("delete", paths, Flags(**given))


def _run_on_files(command: str, paths: tuple[str, ...], flags: Flags) -> int:
    """Load the files and plan them, then preview or run the plan. Return the exit code."""
    from kconsole.cli.flow import preview_or_run
    from kconsole.cli.session import open_session
    from kconsole.engine.ordering import as_absent

    if command == "delete" and paths[0] != "-" and not os.path.lexists(paths[0]):
        raise InputError(
            f"{paths[0]}: no such file or folder. 'delete' takes files of states; "
            "for one live object, use ctrl+d in the console."
        )
    with open_session(flags) as session:
        states = session.load(paths)
        if command == "delete":
            states = as_absent(states)
        title = " ".join((command, *paths))
        plan = session.plan(lambda: session.workspace.plan(states, title))
        return preview_or_run(session, plan)
