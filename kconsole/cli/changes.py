"""Defines `kconsole changes`, which prints what anyone changed, and `record`, which keeps that."""

import time
from typing import TYPE_CHECKING

import click

from kconsole.cli import options
from kconsole.cli.command import Command
from kconsole.cli.options import Flags

if TYPE_CHECKING:
    from kconsole.cli.session import Session
    from kconsole.model.timeline import Timeline
    from kconsole.workspace.workspace import Workspace


@click.command(
    cls=Command,
    shared_options=(options.SINCE, options.TEXT_JSON_OR_MARKDOWN, *options.SEVERAL_CLUSTERS),
)
def changes(flags: Flags, since: float | None) -> int:
    """Print what anyone changed, and say what that covers.

    It looks in all namespaces, unless -n names one.
    """
    from kconsole.cli.printing import print_json, print_lines, print_message
    from kconsole.cli.session import open_session
    from kconsole.display.fleet_timeline import fleet_json, fleet_lines
    from kconsole.display.handover import joined_markdown, timeline_markdown
    from kconsole.display.timeline import timeline_json, timeline_lines
    from kconsole.workspace.fleet import ask_each

    with open_session(flags) as session:
        workspace, start = session.workspace, options.time_ago(since)
        workspace.targets.expand_selection()  # --context may be a list or a pattern.
        reading = ask_each(
            workspace.targets,
            lambda _, context: _read_timeline(workspace.on(context), flags.namespace, start),
        )
        timelines, failures = session.run_async(reading)
    sole_timeline = timelines.get("")  # With one context selected, its name is left empty.
    if flags.output == "markdown":
        click.echo(joined_markdown(map(timeline_markdown, timelines.values()), failures), nl=False)
    elif flags.output == "json":
        print_json(
            fleet_json(timelines, failures)
            if sole_timeline is None
            else timeline_json(sole_timeline)
        )
    else:
        print_lines(
            fleet_lines(timelines) if sole_timeline is None else timeline_lines(sole_timeline)
        )
    for context, error in failures.items():
        print_message(f"{context} could not be read: {error}")
    return 1 if failures else 0


@click.command(cls=Command, shared_options=(options.TEXT_OR_JSON, *options.ONE_CLUSTER))
def record(flags: Flags) -> int:
    """Record what anyone changes to the disk, until it is stopped.

    The console and 'kconsole changes' read that. It looks in all namespaces, unless -n names one.
    """
    from kconsole.cli.printing import print_message
    from kconsole.cli.session import open_session

    with open_session(flags) as session:
        session.run_async(_record_until_stopped(session))
    print_message("The recording has stopped.")
    return 0


async def _read_timeline(workspace: "Workspace", namespace: str, since: float) -> "Timeline":
    """Read what has changed since a Unix time. If nothing has, check for a mistyped namespace."""
    from kconsole.workspace.timeline import read_timeline

    timeline = await read_timeline(workspace, namespace, since=since)
    if not (timeline.changes or timeline.observations):
        await _check_namespace(workspace, namespace)
    return timeline


async def _check_namespace(workspace: "Workspace", namespace: str) -> None:
    """Raise TargetError if a namespace is given, and is known not to exist."""
    if namespace:
        await (await workspace.targets.cluster()).check_scope(namespace)


async def _record_until_stopped(session: "Session") -> None:
    """Record changes until the process gets a signal to stop."""
    import asyncio
    from contextlib import suppress

    from kconsole.cli.signals import call_on_stop_signals

    recording = asyncio.create_task(_record(session))
    call_on_stop_signals(recording.cancel)
    with suppress(asyncio.CancelledError):
        await recording


async def _record(session: "Session") -> None:
    """Print each change once it is recorded on disk, for ever, and say which kinds are watched."""
    import json
    from contextlib import aclosing

    from kconsole.cli.printing import print_lines, print_message
    from kconsole.display.timeline import clock, entry_json, entry_line, recording_status
    from kconsole.model.coverage import coverage_of
    from kconsole.model.errors import TargetError
    from kconsole.workspace.timeline import cluster_with_history

    target, namespace = await session.workspace.targets.open(), session.flags.namespace
    await _check_namespace(session.workspace, namespace)
    recorder, last_status = cluster_with_history(target), ""
    async with aclosing(recorder.record(namespace)) as batches:
        async for entries in batches:
            # A span is a period in which a kind was watched. The coverage sums those up, and
            # here need not name the kinds that were not watched.
            watched_spans = (await recorder.recorded()).spans
            coverage = coverage_of(watched_spans, namespace, kinds=())
            if not (coverage or last_status):  # Nothing is watched, even at the start.
                where = namespace or "any namespace"
                raise TargetError(f"Nothing can be recorded: no kind can be watched in {where}.")
            if (status := recording_status(coverage)) != last_status:
                print_message(f"{clock(time.time())}  {target.label}: {status}")
                last_status = status
            if session.flags.output == "json":
                for entry in entries:
                    click.echo(json.dumps(entry_json(entry)))
            else:
                print_lines(list(map(entry_line, entries)))
