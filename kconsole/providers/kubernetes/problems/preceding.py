"""Finds the change that came just before each problem, and prefers one to the field at fault."""

import asyncio
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from kconsole.model.change import Action
from kconsole.model.diff import Difference
from kconsole.model.errors import TargetError
from kconsole.model.problem import Problem, ProblemReport
from kconsole.model.state import Address
from kconsole.model.timeline import RecentChange, Records
from kconsole.model.timeline_merge import merged
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb
from kconsole.providers.kubernetes.kinds.revisions import KEPT_IN
from kconsole.providers.kubernetes.objects.change_summary import summarize, touches
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.ownership.authorship import SAME_MOMENT_SECONDS
from kconsole.providers.kubernetes.problems.scanned import ScannedObjects, Summary
from kconsole.providers.kubernetes.recording.kept import by_our_clock, changes_of
from kconsole.providers.kubernetes.recording.recorder import Recorder
from kconsole.providers.kubernetes.status.revisions import read_kept

_JUST_BEFORE_SECONDS = 15 * 60
_UNKNOWN_START_SECONDS = 24 * 3600
"""For a problem whose start is not known, such as a selector that matches nothing."""
_MAX_WITH_REVISIONS = 20
"""Revisions are read for so many problems. The others name only a writer and a time."""
_MAX_COMPARED = 50
"""So many of the latest changes before a problem are searched for the field at fault."""
_FIELDS_THAT_PODS_RUN_WITH = ("template", "data")
"""Fields that can break a pod in any way, as a label or the number of replicas cannot."""
_MAX_CACHED = 10 * _MAX_WITH_REVISIONS


class PrecedingChanges:
    """Adds to each problem the change that probably caused it.

    Changes come from kconsole's own recording of its watches, and from what the cluster keeps:
    revisions and managedFields. A change whose time is not exact lies between `earliest` and
    `time`.
    """

    def __init__(self, cluster: Cluster, recorder: Recorder) -> None:
        self._cluster, self._recorder = cluster, recorder
        self._rollouts_cache = SingleFlightCache()
        self._cached_keys: set[Hashable] = set()
        """Counted so that the cache can be emptied now and then: a scan may run for weeks."""

    async def add_to(
        self, report: ProblemReport, scanned: ScannedObjects, now: float
    ) -> ProblemReport:
        """Return a report in which each problem names the change that likeliest caused it."""
        # `entries` are what our watches recorded, and `spans` the periods that they covered.
        records = await self._recorder.records() if report.found else Records()
        if len(self._cached_keys) > _MAX_CACHED:
            self._rollouts_cache, self._cached_keys = SingleFlightCache(), set()
        recorded: dict[Address, list[RecentChange]] = defaultdict(list)
        for entry in records.entries:
            if isinstance(entry, RecentChange):
                recorded[entry.address].append(entry)

        with_revisions = _indexes_worth_reading_revisions(report.problems)

        async def with_change(number: int, problem: Problem) -> Problem:
            """Add to a problem the likeliest of the changes to its objects just before it."""
            began = problem.since or self._recorder.observer.first_seen(problem) or now
            # Look further back if the problem's true start (`since`) is not known.
            look_back = _JUST_BEFORE_SECONDS if problem.since else _UNKNOWN_START_SECONDS
            window_start = began - look_back
            suspects = _suspects(problem, scanned)
            in_cluster = []
            for address in suspects:
                summary = scanned.find(ObjectRef.at(address))
                write = summary.last_write if summary else None
                if summary and write and write.time - scanned.clock_offset >= window_start:
                    changes = await self._changes_in_cluster(
                        address, summary, may_read_revisions=number in with_revisions
                    )
                    in_cluster += [by_our_clock(each, scanned.clock_offset) for each in changes]
            in_recording = [each for address in suspects for each in recorded.get(address, ())]
            watched_periods = records.spans if in_recording or in_cluster else ()
            preceding = [
                each
                for each in merged(in_recording, in_cluster, watched_periods)  # The latest first.
                if window_start <= each.time
                and (each.earliest or each.time) <= began + SAME_MOMENT_SECONDS
            ]
            # Clocks differ, so a change from a moment after the start counts too, but goes last.
            preceding.sort(key=lambda each: (each.earliest or each.time) >= began + 1)
            return replace(problem, change=_likeliest(preceding[:_MAX_COMPARED], problem))

        problems = await asyncio.gather(*(with_change(*e) for e in enumerate(report.problems)))
        return replace(report, problems=problems)

    async def _changes_in_cluster(
        self, address: Address, summary: Summary, *, may_read_revisions: bool
    ) -> list[RecentChange]:
        """Return an object's rollouts if they can be read, or else its last known write."""
        write = summary.last_write
        assert write is not None
        if write.time <= summary.created:
            return [
                RecentChange(write.time, address, write.manager, "created", action=Action.CREATE)
            ]
        if may_read_revisions and summary.ref.kind in KEPT_IN:  # A kind that has revisions.
            self._cached_keys.add((summary.uid, write))  # A full cache is emptied later.
            with suppress(TargetError):
                return await self._rollouts_cache.get(
                    (summary.uid, write), partial(self._read_rollouts, address)
                )
        return [RecentChange(write.time, address, write.manager, "changed")]

    async def _read_rollouts(self, address: Address) -> list[RecentChange]:
        """List a workload's rollouts, going by its revisions; none if the workload is gone."""
        api = await self._cluster.api(GroupKind.at(address))
        workload = await self._cluster.read(api, address) if api else None
        if api is None or workload is None:
            return []
        # Each revision is held by a ReplicaSet or a ControllerRevision.
        holders = [each.holder for each in await read_kept(self._cluster, workload)]
        return changes_of(self._cluster, api, workload, holders)


def _indexes_worth_reading_revisions(problems: Sequence[Problem]) -> set[int]:
    """Choose the indexes of the problems whose revisions are read: the first, and the newest.

    On a cluster with many old faults, a new one is still the one that a change explains.
    """
    first, rest = range(_MAX_WITH_REVISIONS // 2), range(_MAX_WITH_REVISIONS // 2, len(problems))
    newest = sorted(rest, key=lambda number: -(problems[number].since or 0))
    return {*first, *newest[: _MAX_WITH_REVISIONS // 2]}


def _suspects(problem: Problem, scanned: ScannedObjects) -> list[Address]:
    """List the objects whose change may have caused a problem.

    They are the object at fault, and either the one whose reference to it is broken (`named_by`),
    or else the ConfigMaps and Secrets that it reads.
    """
    suspects = [problem.subject, *([problem.named_by] if problem.named_by else [])]
    summary = None if problem.named_by else scanned.find(ObjectRef.at(problem.subject))
    read = (
        (edge.target for edge in summary.vertex.edges if edge.verb is Verb.READS) if summary else ()
    )
    target = problem.subject.target
    suspects += (
        Address(target, *r.kind, r.namespace, r.name) for r in read if isinstance(r, ObjectRef)
    )
    return list(dict.fromkeys(suspects))


def _likeliest(latest_first: Sequence[RecentChange], problem: Problem) -> RecentChange | None:
    """Pick the change that most probably caused a problem; None if there is no change.

    First choice is the last one that deleted the missing object or touched a field at fault
    (`problem.fields`). Next is an edit to a pod template or to data, and then the last of all.
    """
    changed = [
        (change, change.differences() if change.action is Action.UPDATE else [])
        for change in latest_first
    ]
    for change, fields in changed:
        if change.action is Action.DELETE and not problem.subject_exists:
            return change
        if _touches_any(fields, problem.fields):
            # If a watch saw the change, all its fields are known: sum it up by those at fault.
            needs_new_summary = change.is_recorded and len(fields) > 1
            return (
                replace(change, summary=summarize(fields, problem.fields))
                if needs_new_summary
                else change
            )
    # A change whose fields are not known may have touched any.
    may_break_pods = (
        each
        for each, fields in changed
        if not fields or _touches_any(fields, _FIELDS_THAT_PODS_RUN_WITH)
    )
    edits = (each for each in may_break_pods if each.action is Action.UPDATE)
    return next(edits, next(iter(latest_first), None))


def _touches_any(differences: Iterable[Difference], fields: Sequence[str]) -> bool:
    """Tell whether any of the differences is in a field with one of these names."""
    return any(touches(each, fields) for each in differences)
