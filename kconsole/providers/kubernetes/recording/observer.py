"""Records when each problem begins and ends, and what a container logged before it died."""

import asyncio
import time
from contextlib import suppress
from typing import NamedTuple

from kconsole.model.body import Body
from kconsole.model.change import Action
from kconsole.model.errors import ForbiddenError, TargetError
from kconsole.model.likely_secrets import without_credentials
from kconsole.model.problem import Problem, ProblemReport
from kconsole.model.state import Address
from kconsole.model.timeline import Observation, Sign
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.relations import workload_of
from kconsole.providers.kubernetes.objects.fields import is_terminating, time_in
from kconsole.providers.kubernetes.recording.memory import Recording
from kconsole.providers.kubernetes.status.container import Container, containers_with_status
from kconsole.providers.kubernetes.status.pod_log import (
    ContainerRun,
    masked_for_display,
    read_tail,
    secrets_of,
)
from kconsole.tasks import start_task

_LAST_LINES = 20
_LOG_SECONDS = 10
_RECENT_SECONDS = 15 * 60
"""A container that died longer ago than this is no news."""
_SECONDS_BETWEEN_DEATHS = 10 * 60
"""After one death of a workload's container, the next ones go unrecorded for so long."""
_MAX_RECENT_DEATHS = 50
_MAX_AFFECTED = 10
_END_OF_SECOND = 0.999
"""The server cuts times to whole seconds. Adding this sorts an effect after its cause."""


class _OpenProblem(NamedTuple):
    problem: Problem
    first_seen: float
    by_light_scan: bool


class Observer:
    """Turns a cluster's problem reports and pod updates into entries of its recording."""

    def __init__(self, cluster: Cluster, recording: Recording) -> None:
        self._cluster, self._recording = cluster, recording
        self._open_problems: dict[Address, _OpenProblem] = {}
        """The problems that have not been seen to end, by the resource at the root of each."""
        self._ended_at: dict[Address, float] = {}  # When each recent problem ended.
        self._last_recorded_deaths: dict[object, float] = {}
        """When a container's crash was last recorded, by workload, container and image."""
        self._log_tasks: set[asyncio.Task[None]] = set()
        self._one_at_a_time = asyncio.Semaphore()  # For reading crashed containers' logs.

    def close(self) -> None:
        for task in self._log_tasks:
            task.cancel()

    def first_seen(self, problem: Problem) -> float:
        """Return when a problem was first reported; 0 if it has not been yet."""
        return (
            self._open_problems[problem.subject].first_seen
            if problem.subject in self._open_problems
            else 0
        )

    def note_report(
        self, report: ProblemReport, scope: str, *, light: bool, is_current: bool
    ) -> None:
        """Record the problems that have begun or ended in the namespace `scope`; "" is all.

        A problem ends only in a report that would have shown it: the watches are up (`is_current`),
        and its objects and namespace were checked. A `light` scan reads fewer kinds and no logs,
        and so ends only problems that a light scan has seen.
        """
        # A problem is known by its `subject`, the resource at fault. Keep the first for each.
        now, reported = time.time(), {each.subject: each for each in reversed(report.found)}
        self._ended_at = {a: t for a, t in self._ended_at.items() if now - t < _RECENT_SECONDS}
        for subject, problem in reported.items():
            known = self._open_problems.get(subject)
            self._open_problems[subject] = _OpenProblem(
                problem,
                known.first_seen if known else now,
                light or bool(known and known.by_light_scan),
            )
            if not known:
                self._recording.add(_start_of(problem, now, self._ended_at.get(subject, 0)))
        if not is_current:
            return
        for subject in [each for each in self._open_problems if each not in reported]:
            problem, _, seen_by_light_scan = self._open_problems[subject]
            scopes = _scopes_of(problem)
            was_checked = all(map(report.covers, problem.resources)) and scope in ("", *scopes)
            if was_checked and (seen_by_light_scan or not light):
                del self._open_problems[subject]
                self._ended_at[subject] = now
                # A node, say, may be as broken as before, and only touch this namespace no more.
                where = f"as far as {scope} goes, " if scope not in ("", subject.scope) else ""
                self._recording.add(_observation_of(problem, now, Sign.PROBLEM_ENDED, where))

    def note_pod(self, pod: Body, clock_offset: float) -> None:
        """Start to record, with its last log lines, each container that has just died.

        A crash loop is recorded only now and then, and the number of recent deaths is capped.
        `clock_offset` is the seconds by which the server's clock is ahead of ours.
        """
        if is_terminating(pod):
            return
        for container in containers_with_status(pod):
            if not container.last_termination.get("exitCode"):
                continue
            now = time.time()
            died = time_in(container.last_termination, "finishedAt") - clock_offset
            if now - died > _RECENT_SECONDS:
                continue
            key = workload_of(pod), container.name, container.spec.get("image")
            recent_deaths = self._last_recorded_deaths = {
                k: at for k, at in self._last_recorded_deaths.items() if now - at <= _RECENT_SECONDS
            }
            is_repeat = died - recent_deaths.get(key, 0) < _SECONDS_BETWEEN_DEATHS
            if not is_repeat and len(recent_deaths) < _MAX_RECENT_DEATHS:
                recent_deaths[key] = died
                task = start_task(self._record_death(pod, container, died), "reading a last log")
                self._log_tasks.add(task)
                task.add_done_callback(self._log_tasks.discard)

    async def _record_death(self, pod: Body, container: Container, died: float) -> None:
        """Record that a container died, with its last log lines, masked.

        The lines may go to disk only if every Secret of the pod could be read to mask them.
        """
        lines: list[str] = []
        is_fully_masked = True
        run = ContainerRun(container.name, is_previous=not container.has_ended)
        with suppress(TargetError, TimeoutError):
            async with self._one_at_a_time, asyncio.timeout(_LOG_SECONDS):
                if tail := await read_tail(self._cluster, pod, run, _LAST_LINES):
                    try:
                        secrets = await secrets_of(self._cluster, pod, needs_all=True)
                    except ForbiddenError:
                        secrets, is_fully_masked = await secrets_of(self._cluster, pod), False
                    lines = masked_for_display(tail, secrets)
        ref, end = workload_of(pod), container.last_termination
        why = f" ({end['reason']})" if end.get("reason") not in (None, "Error") else ""
        who = f"container {container.name} of pod {pod['metadata']['name']}"
        death = Observation(
            died + _END_OF_SECOND,  # So that it sorts after a cause within the same second.
            Address(self._cluster.name, *ref.kind, ref.namespace, ref.name),
            Sign.CONTAINER_DIED,
            f"{who} exited with {end['exitCode']}{why}",
            scopes=(ref.namespace,),
            quoted=tuple(lines),
            may_be_stored=is_fully_masked,
        )
        self._recording.add(death)


def _start_of(problem: Problem, now: float, last_ended: float) -> Observation:
    """Build the recording's entry for a problem that has appeared.

    It is dated by the problem's own start. If that is unknown, or from before the problem last
    ended, the entry says only that it was seen now.
    """
    if last_ended < problem.since:  # `since` is 0 if unknown.
        # Server times are whole seconds, so the end of that second sorts it after its cause.
        return _observation_of(
            problem, min(problem.since + _END_OF_SECOND, now), Sign.PROBLEM_BEGAN
        )
    return _observation_of(problem, now, Sign.PROBLEM_SEEN)


def _observation_of(problem: Problem, time: float, sign: Sign, prefix: str = "") -> Observation:
    """Build the entry for a problem's start or end, with its effects and the change before it.

    Its texts quote controllers, so whatever looks like a credential is cut out of them.
    """
    change, preceded_by = problem.change, None
    # `change` is what someone changed just before the problem. A create goes unmentioned.
    if change and change.action is not Action.CREATE:
        by = f", by {change.writer}" if change.writer else ""
        preceded_by = change.time, f"{change.subject}{by}: {change.summary}"
    effects = (f"{each.address} {each.symptom}" for each in problem.affects[:_MAX_AFFECTED])
    return Observation(
        time,
        problem.subject,
        sign,
        prefix + without_credentials(problem.message),
        _scopes_of(problem),
        tuple(map(without_credentials, effects)),
        tuple(map(without_credentials, problem.evidence)),
        preceded_by,
        may_be_stored=False,  # Keeps the evidence off the disk: it may not be fully masked.
    )


def _scopes_of(problem: Problem) -> tuple[str, ...]:
    """List the namespaces that a problem touches."""
    return tuple(sorted({each.scope for each in (problem.subject, *problem.resources)} - {""}))
