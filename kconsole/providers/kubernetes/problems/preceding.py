"""Finds the change that came just before each problem."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

from kconsole.model.errors import TargetError
from kconsole.model.problem import Problem, ProblemReport
from kconsole.model.state import Address
from kconsole.model.timeline import RecentChange
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.objects import authorship
from kconsole.providers.kubernetes.objects.authorship import SAME_MOMENT_SECONDS, Write
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.objects.relations import ObjectRef, Verb
from kconsole.providers.kubernetes.objects.revisions import KEPT_IN
from kconsole.providers.kubernetes.problems.survey import Summary, Survey
from kconsole.providers.kubernetes.status.revisions import as_changes, describe_revisions, read_kept

_JUST_BEFORE_SECONDS = 15 * 60
_LATELY_SECONDS = 24 * 3600
"""For a problem whose start is not known, such as a selector that matches nothing."""
_MAX_READ = 20
"""Revisions are read for so many problems; the others name only a writer and a time."""


class PrecedingChanges:
    """Adds its change to each problem, reading a workload's revisions once for each write."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._described = SingleFlightCache()

    async def add_to(self, report: ProblemReport, survey: Survey, now: float) -> ProblemReport:
        """Return the report with the changes named, by a survey that it was made from."""

        async def with_change(number: int, problem: Problem) -> Problem:
            found = _latest_write(problem, survey, now)
            if found is None:
                return problem
            summary, write = found
            ref = summary.vertex.ref
            address = Address(problem.subject.target, *ref.kind, ref.namespace, ref.name)
            is_new = write.time <= summary.created
            change = RecentChange(
                write.time,
                address,
                write.manager,
                "created" if is_new else "changed",
                is_creation=is_new,
            )
            if not is_new and number < _MAX_READ and ref.kind in KEPT_IN:
                with suppress(TargetError):
                    describe = partial(self._as_rollout, change)
                    change = await self._described.get((summary.uid, write), describe)
            return replace(problem, change=replace(change, time=change.time - survey.clock_offset))

        problems = await asyncio.gather(*(with_change(*e) for e in enumerate(report.problems)))
        return replace(report, problems=problems)

    async def _as_rollout(self, change: RecentChange) -> RecentChange:
        """Describe a write to a workload by the revision that it made, if it made one."""
        api = await self._cluster.api(GroupKind.at(change.address))
        workload = await self._cluster.read(api, change.address) if api else None
        if api is None or workload is None:
            return change
        revisions = describe_revisions(
            api, workload, await read_kept(self._cluster, workload), None
        )
        for rollout in as_changes(change.address, revisions[:2]):
            if abs(rollout.time - change.time) <= SAME_MOMENT_SECONDS:
                return replace(rollout, writer=rollout.writer or change.writer)
        write = Write(change.time, change.writer)
        return replace(change, summary=dict(authorship.writes(workload)).get(write, "changed"))


def _latest_write(problem: Problem, survey: Survey, now: float) -> tuple[Summary, Write] | None:
    """Pick the last write before a problem began, to its cause or to the configuration of that."""

    near = [problem.subject, *([problem.named_by] if problem.named_by else [])]
    suspects = list(filter(None, (survey.find(ObjectRef.at(each)) for each in near)))
    # A missing object's delete leaves no record, and what else is read is beside the point.
    if not problem.named_by:
        read = [e.target for each in suspects for e in each.vertex.edges if e.verb is Verb.READS]
        suspects += filter(None, (survey.find(ref) for ref in read if isinstance(ref, ObjectRef)))
    began = (problem.since or now) + survey.clock_offset
    window = _JUST_BEFORE_SECONDS if problem.since else _LATELY_SECONDS
    candidates = (
        (each, each.last_write)
        for each in suspects
        if each.last_write and -SAME_MOMENT_SECONDS <= began - each.last_write.time <= window
    )
    return max(candidates, key=lambda each: each[1].time, default=None)
