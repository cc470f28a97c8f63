"""Defines `kconsole plan`, `apply` and `delete`, the commands that read state files."""

import os
from typing import Any

import click

from kconsole.cli import options
from kconsole.cli.options import Flags
from kconsole.cli.writing import WritingCommand
from kconsole.model.errors import InputError


@click.command()
@options.paths
@options.environment
@options.plan_output
@options.exit_code
@options.merge_type
@options.strict
@options.release
@options.consents
@options.reader
@options.common
def plan(paths: tuple[str, ...], **given: Any) -> int:
    """Show what the files would change, and write nothing."""
    return _run("plan", paths, Flags(**given, test=True))


@click.command(cls=WritingCommand)
@options.paths
@options.environment
@options.writer
@options.merge_type
@options.expect
@options.undo_on_failure
@options.strict
@options.release
@options.reader
@options.common
def apply(paths: tuple[str, ...], **given: Any) -> int:
    """Plan, ask, write, and wait until all is ready."""
    return _run("apply", paths, Flags(**given))


@click.command(cls=WritingCommand)
@options.paths
@options.writer
@options.expect
@options.reader
@options.common
def delete(paths: tuple[str, ...], **given: Any) -> int:
    """Delete what the files declare, in reverse order; with --app, that app."""
    if not paths and given["app"] is None:
        raise click.UsageError("Missing argument 'PATHS...', or else --app NAME.")
    return _run_on_files("delete", paths, Flags(**given))


def _run(command: str, paths: tuple[str, ...], flags: Flags) -> int:
    if flags.environment is None and not paths:
        raise click.UsageError("Missing argument 'PATHS...', or else --environment NAME.")
    if flags.environment is None:
        return _run_on_files(command, paths, flags)
    if paths or flags.merge_type:
        given = "PATH" if paths else "--merge-type"
        raise click.UsageError(f"--environment releases whole apps, so it takes no {given}.")
    return _run_on_project(command, flags.environment, flags)


def _run_on_project(command: str, environments: str, flags: Flags) -> int:
    """Plan the apps of the project file, then preview or run the plan. Return the exit code."""
    from kconsole.cli.flow import preview_or_run
    from kconsole.cli.session import open_session
    from kconsole.workspace.projects import ChosenApps

    with open_session(flags) as session:
        apps = ChosenApps(session.workspace, environments, flags.params, flags.context)
        return preview_or_run(session, session.run_async(apps.plan(command)))


def _run_on_files(command: str, paths: tuple[str, ...], flags: Flags) -> int:
    """Load the files and plan them, then preview or run the plan. Return the exit code."""
    from kconsole.cli.flow import preview_or_run
    from kconsole.cli.session import open_session

    with open_session(flags) as session:
        charts = session.workspace.charts
        charts.check_options(paths)
        is_missing = paths and paths[0] != "-" and not os.path.lexists(paths[0])
        if command == "delete" and is_missing and not charts.is_remote(paths[0]):
            raise InputError(
                f"{paths[0]}: no such file or folder. 'delete' takes files of states; "
                "for one live object, use ctrl+d in the console."
            )
        workspace, states = session.workspace, session.load(paths) if paths else []
        title = " ".join((command, *paths, *(("--app", flags.app) if flags.app else ())))
        make_plan = workspace.plan_delete if command == "delete" else workspace.plan_files
        return preview_or_run(session, session.plan(lambda: make_plan(states, title)))
