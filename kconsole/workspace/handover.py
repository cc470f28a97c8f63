"""Gathers an incident for whoever takes it over, and saves its text."""

import asyncio
from dataclasses import replace
from datetime import datetime
from itertools import count, takewhile
from pathlib import Path
from time import time

from kconsole.model.errors import KconsoleError
from kconsole.model.incident import Incident, OwnRun
from kconsole.model.problem import ProblemReport
from kconsole.model.state import TargetRef
from kconsole.model.timeline import Sign
from kconsole.settings import atomic
from kconsole.workspace.fleet import ask_each
from kconsole.workspace.targets import Targets
from kconsole.workspace.timeline import read_timeline
from kconsole.workspace.workspace import Workspace

_LEAD_SECONDS = 3600
"""How far before the first problem an incident's timeline starts."""
_LONGEST_SECONDS = 24 * 3600


async def read_incidents(
    workspace: Workspace, report: ProblemReport, scope: str, since: float = 0
) -> tuple[dict[str, Incident], dict[str, KconsoleError]]:
    """Gather each selected cluster's problems and timeline, or else its error, by context."""

    async def read(_: Targets, context: str) -> Incident:
        # AWS's problems have no context, and may be the cause on any of the clusters.
        problems = [each for each in report.problems if each.context in ("", context)]
        own_report = replace(report.of(context), problems=problems)
        return await read_incident(workspace.on(context), own_report, scope, since=since)

    return await ask_each(workspace.targets, read)


async def read_incident(
    workspace: Workspace,
    report: ProblemReport,
    scope: str,
    target_ref: TargetRef = TargetRef(),
    since: float = 0,
) -> Incident:
    """Gather the present problems, the timeline that led to them, and kconsole's own runs.

    `since` is when the incident starts. By default that is an hour before the first problem of the
    last day, or the time of a change that may have caused a present problem, if that is earlier.
    """
    timeline, now = await read_timeline(workspace, scope, target_ref), time()
    present_problems, a_day_ago = report.found, now - _LONGEST_SECONDS
    problem_starts = [problem.since for problem in present_problems]
    # Past ones count too: an observation is a problem's start or end, or a container's death.
    problem_starts += (
        each.time for each in timeline.observations if each.sign is not Sign.PROBLEM_ENDED
    )
    first_problem_at = min((at for at in problem_starts if at >= (since or a_day_ago)), default=0)
    suspected_changes = (problem.change for problem in present_problems if problem.change)
    recent_change_times = [change.time for change in suspected_changes if change.time >= a_day_ago]
    since = since or min([(first_problem_at or now) - _LEAD_SECONDS, *recent_change_times])
    target = await workspace.targets.open(target_ref)
    cluster_identity = await target.identity()

    def own_runs() -> list[OwnRun]:
        """List this machine's runs after `since` that wrote to this cluster and namespace."""
        return [
            OwnRun(run.time.timestamp(), run.title, run.outcome)
            for run in takewhile(
                lambda run: run.time.timestamp() >= since, workspace.history.runs()
            )
            if any(
                each.identity == cluster_identity
                and (not scope or each.record.address.scope in ("", scope))
                for each in run.written
            )
        ]

    return Incident(report, timeline, since, first_problem_at, await asyncio.to_thread(own_runs))


def save_handover(text: str) -> Path:
    """Write a new private file in the working folder, and return its path."""
    stem = f"incident-{datetime.now().astimezone():%Y%m%d-%H%M%S}"
    paths = (Path(f"{stem}{f'-{number}' if number > 1 else ''}.md") for number in count(1))
    path = next(each for each in paths if not each.exists())
    with atomic(path, overwrite=False) as file:
        file.write(text)
    return path.resolve()
