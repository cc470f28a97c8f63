"""Defines `kconsole changes`, which prints what anyone changed, and `record`, which keeps that."""

import time
from typing import TYPE_CHECKING, Any

import click

from kconsole.cli import options

if TYPE_CHECKING:
    from kconsole.cli.session import Session
    from kconsole.model.timeline import Timeline
    from kconsole.workspace.workspace import Workspace


@click.command()
@options.since
@options.output_with_markdown
@options.common
def changes(since: float | None, **given: Any) -> int:
    """Print what anyone changed, and say what that covers.

    It looks in all namespaces, unless -n names one.
    """
    from kconsole.cli.printing import print_json, print_lines, print_message
    from kconsole.cli.session import open_session
    from kconsole.display.fleet_timeline import fleet_json, fleet_lines
    from kconsole.display.handover import joined_markdown, timeline_markdown
    from kconsole.display.timeline import timeline_json, timeline_lines
    from kconsole.workspace.fleet import ask_each

    flags = options.Flags(**given)
    with open_session(flags) as session:
        workspace, start = session.workspace, options.time_ago(since)
        workspace.targets.expand_selection()
        reading = ask_each(
            workspace.targets,
            lambda _, context: _read(workspace.on(context), flags.namespace, start),
        )
        timelines, failures = session.run_async(reading)
    if flags.output == "markdown":
        click.echo(joined_markdown(map(timeline_markdown, timelines.values()), failures), nl=False)
    elif flags.output == "json":
        print_json(
            timeline_json(timelines[""]) if "" in timelines else fleet_json(timelines, failures)
        )
    else:
        print_lines(timeline_lines(timelines[""]) if "" in timelines else fleet_lines(timelines))
    for context, error in failures.items():
        print_message(f"{context} could not be read: {error}")
    return 1 if failures else 0


@click.command()
@options.output
@options.common
def record(**given: Any) -> int:
    """Record what anyone changes to the disk, until it is stopped.

    The console and 'kconsole changes' read that. It looks in all namespaces, unless -n names one.
    """
    from kconsole.cli.printing import print_message
    from kconsole.cli.session import open_session

    with open_session(options.Flags(**given)) as session:
        session.run_async(_record_until_stopped(session))
    print_message("The recording has stopped.")
    return 0


async def _read(workspace: "Workspace", scope: str, since: float) -> "Timeline":
    """Read the timeline. A namespace that is gone may have one, but a misspelt one is an error."""
    from kconsole.workspace.timeline import read_timeline

    timeline = await read_timeline(workspace, scope, since=since)
    if not (timeline.changes or timeline.observations):
        await _check_namespace(workspace, scope)
    return timeline


async def _check_namespace(workspace: "Workspace", scope: str) -> None:
    cluster = await workspace.targets.cluster()
    if scope:
        await cluster.check_scope(scope)


async def _record_until_stopped(session: "Session") -> None:
    import asyncio
    import signal
    from contextlib import suppress

    recording = asyncio.create_task(_record(session))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            asyncio.get_running_loop().add_signal_handler(number, recording.cancel)
    with suppress(asyncio.CancelledError):
        await recording


async def _record(session: "Session") -> None:
    """Print each entry once it is on the disk, and say whenever what is covered changes."""
    import json
    from contextlib import aclosing

    from kconsole.cli.printing import print_lines, print_message
    from kconsole.display.timeline import clock, entry_json, entry_line, recording_status
    from kconsole.model.coverage import coverage_of
    from kconsole.model.errors import TargetError
    from kconsole.workspace.timeline import past_of

    target, scope = await session.workspace.targets.open(), session.flags.namespace
    await _check_namespace(session.workspace, session.flags.namespace)
    past, said = past_of(target), ""
    async with aclosing(past.record(scope)) as batches:
        async for entries in batches:
            coverage = coverage_of((await past.recorded()).spans, scope, ())
            if not (coverage or said):
                where = scope or "any namespace"
                raise TargetError(f"Nothing can be recorded: no kind can be watched in {where}.")
            if (status := recording_status(coverage)) != said:
                print_message(f"{clock(time.time())}  {target.label}: {(said := status)}")
            if session.flags.output == "json":
                for entry in entries:
                    click.echo(json.dumps(entry_json(entry)))
            else:
                print_lines(list(map(entry_line, entries)))
