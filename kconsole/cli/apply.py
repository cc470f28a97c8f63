"""Defines `kconsole plan`, `apply` and `delete`, the commands that read state files."""

import os
from dataclasses import replace

import click

from kconsole.cli import completion, options
from kconsole.cli.command import Command, warn_of_no_effect
from kconsole.cli.options import Flags
from kconsole.cli.writing import WritingCommand
from kconsole.model.errors import InputError

_paths = click.argument("paths", nargs=-1, type=click.Path(allow_dash=True))
_FILES_AND_TARGETS = (*options.FILES, *options.ONE_CLUSTER, *options.AWS)


@click.command(
    cls=Command,
    shared_options=(
        options.ENVIRONMENT,
        options.APP,
        options.TEXT_JSON_OR_MARKDOWN,
        options.FULL,
        options.SHOW_SECRETS,
        options.EXIT_CODE,
        *options.CONSENTS,
        *options.EKS_CONSENTS,
        *options.PLANNING,
        *_FILES_AND_TARGETS,
    ),
)
@_paths
def plan(flags: Flags, paths: tuple[str, ...]) -> int:
    """Show what the files would change, and write nothing."""
    return _plan_or_apply("plan", paths, replace(flags, test=True))


@click.command(
    cls=WritingCommand,
    shared_options=(
        options.ENVIRONMENT,
        options.APP,
        *options.OF_EVERY_WRITER,
        *options.EKS_CONSENTS,
        options.SETTLE,
        options.EXPECT,
        options.UNDO_ON_FAILURE,
        *options.PLANNING,
        *_FILES_AND_TARGETS,
    ),
)
@_paths
def apply(flags: Flags, paths: tuple[str, ...]) -> int:
    """Plan, ask, write, and wait until all is ready."""
    return _plan_or_apply("apply", paths, flags)


@click.command(
    cls=WritingCommand,
    shared_options=(*options.OF_EVERY_WRITER, options.EXPECT, *_FILES_AND_TARGETS),
    ignored_options=(*options.EKS_CONSENTS, options.SETTLE),
)
@_paths
@click.option(
    "--app",
    metavar="NAME",
    help="Delete this app, which needs no PATH.",
    shell_complete=completion.apps,
)
def delete(flags: Flags, paths: tuple[str, ...]) -> int:
    """Delete what the files declare, in reverse order; with --app, that app."""
    if not paths and flags.app is None:
        raise click.UsageError("Missing argument 'PATHS...', or else --app NAME.")
    if not paths:
        # With no files, --into-namespace still says where the app is.
        unused = (option for option in options.FILES if option.name != "into_namespace")
        warn_of_no_effect(unused, "delete without a PATH")
    return _run_on_files("delete", paths, flags)


def _plan_or_apply(command: str, paths: tuple[str, ...], flags: Flags) -> int:
    """Run `plan` or `apply` on the paths, or else on the apps of -e. Return the exit code."""
    if flags.environment is None and not paths:
        raise click.UsageError("Missing argument 'PATHS...', or else --environment NAME.")
    if flags.environment is None:
        return _run_on_files(command, paths, flags)
    if paths or flags.merge_type:
        given = "PATH" if paths else "--merge-type"
        raise click.UsageError(f"--environment releases whole apps, so it takes no {given}.")
    return _run_on_project(command, flags.environment, flags)


def _run_on_project(command: str, environments: str, flags: Flags) -> int:
    """Plan the apps that kconsole.toml lists for some environments, then preview or run that.

    Return the exit code.
    """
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
        first_path_is_missing = paths and paths[0] != "-" and not os.path.lexists(paths[0])
        # The user may have typed kubectl's form, as in `delete pod web`.
        if command == "delete" and first_path_is_missing and not charts.is_remote(paths[0]):
            raise InputError(
                f"{paths[0]}: no such file or folder. 'delete' takes files of states; "
                "for one live object, use ctrl+d in the console."
            )
        workspace, states = session.workspace, session.load(paths) if paths else []
        title = " ".join((command, *paths, *(("--app", flags.app) if flags.app else ())))
        make_plan = workspace.plan_delete if command == "delete" else workspace.plan_files
        return preview_or_run(session, session.plan(lambda: make_plan(states, title)))
