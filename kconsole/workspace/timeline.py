"""Joins a cluster's recorded changes with those inferred from it, and with kconsole's runs.

A *recorded* change was seen by a watch, and *spans* are the periods that were watched. A *kept* one
is inferred from what the cluster keeps, such as ReplicaSets. A *net* one is only the difference
across a gap in a recording. A change's *writer* is its field manager. A *scope* is a namespace; an
empty one means all namespaces.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from time import time

from kconsole.engine.journal import WriteStage
from kconsole.engine.records import PastRun
from kconsole.model.body import format_path, format_paths
from kconsole.model.change import Action
from kconsole.model.cluster import ClusterTarget, as_cluster
from kconsole.model.coverage import Span, coverage_of
from kconsole.model.diff import Difference
from kconsole.model.explorer import Target
from kconsole.model.likely_secrets import without_likely_secrets
from kconsole.model.state import Address, TargetRef
from kconsole.model.timeline import Diff, Observation, RecentChange, Records, Timeline
from kconsole.model.timeline_merge import RecordedPeriods, merged, observed_once
from kconsole.workspace.workspace import Workspace

_KCONSOLE_WRITER = "kconsole"
_HELM_WRITER = "helm"
"""kconsole writes a chart's objects under Helm's name."""
_CLOCK_SKEW_SECONDS = 60
_SAME_MOMENT_SECONDS = 3
_LONGEST_RUN_SECONDS = 3600
_MAX_SHOWN_VALUE_LENGTH = 100
_PAST_TENSE = {Action.CREATE: "created", Action.DELETE: "deleted", Action.REPLACE: "replaced"}


def cluster_with_history(target: Target) -> ClusterTarget:
    """Return a target whose past changes can be read; raise InputError for AWS."""
    return as_cluster(target, "keeps no record of changes")


async def read_timeline(
    workspace: Workspace, scope: str, target_ref: TargetRef = TargetRef(), since: float = 0
) -> Timeline:
    """Gather what happened on a cluster after a Unix time, in a namespace or if empty, in all."""
    return await TimelineReader(workspace, scope, target_ref).read(since=since)


class TimelineReader:
    """Reads one scope's timeline again and again. Only a refresh asks the cluster."""

    def __init__(
        self, workspace: Workspace, scope: str, target_ref: TargetRef = TargetRef()
    ) -> None:
        self._workspace, self._scope, self._target_ref = workspace, scope, target_ref
        self._kept: Records | None = None
        """The changes that ReplicaSets and the like tell of; None until they are first read."""
        self._from_runs: Sequence[RecentChange] = ()
        """What kconsole's own runs wrote in the scope."""

    async def read(self, *, refresh: bool = False, since: float = 0) -> Timeline:
        """Build a namespace's timeline after a Unix time: its changes, problems and crashes.

        The recording is read on each call. What the cluster keeps, and the history of kconsole's
        own runs, are read only on the first call and on `refresh`.
        """
        target, scope = await self._workspace.targets.open(self._target_ref), self._scope
        cluster = cluster_with_history(target)
        if refresh or self._kept is None:
            kept, identity = await asyncio.gather(cluster.kept_changes(scope), target.identity())
            own_changes = _own_changes(self._workspace.history.runs(), target, identity, scope)
            self._from_runs = await asyncio.to_thread(lambda: list(own_changes))
            self._kept = kept
        kept, from_runs, recorded = self._kept, self._from_runs, await cluster.recorded()

        def joined() -> Timeline:
            """Merge the recording, what the cluster keeps and our own runs into one timeline."""
            changes = merged(_changes_in(recorded, scope), _changes_in(kept, scope), recorded.spans)
            # An observation is no write, but something seen to happen, such as a crash.
            observations = observed_once(
                (
                    each
                    for each in recorded.entries
                    if isinstance(each, Observation) and (not scope or scope in each.scopes)
                ),
                recorded.spans,
            )
            return Timeline(
                target.label,
                scope,
                time(),
                [
                    each
                    for each in with_own_runs(changes, from_runs, recorded.spans)
                    if each.time >= since
                ],
                [each for each in observations if each.time >= since],
                coverage_of(recorded.spans, scope, kept.kinds),
                [*recorded.caveats, *kept.caveats],
                since,
            )

        return await asyncio.to_thread(joined)


async def read_versions(target: Target, address: Address) -> Timeline:
    """Gather the recorded changes of one resource, and the periods when its kind was watched."""
    recorded = await cluster_with_history(target).recorded()
    its_changes = (each for each in _changes_in(recorded, scope="") if each.address == address)
    # A span is one such period. It covers a cluster-scoped resource whatever namespace it names.
    spans = [
        each if address.scope else each._replace(scope="")
        for each in recorded.spans
        if (each.group, each.kind) == (address.group, address.kind)
    ]
    coverage = coverage_of(spans, address.scope, kinds=())
    changes = merged(its_changes, kept=(), spans=spans)  # With none kept, this only drops repeats.
    return Timeline(
        target.label,
        address.scope,
        time(),
        changes,
        observations=(),
        coverage=coverage,
        caveats=recorded.caveats,
    )


def with_own_runs(
    from_cluster: Sequence[RecentChange], from_runs: Sequence[RecentChange], spans: Iterable[Span]
) -> list[RecentChange]:
    """Merge the cluster's changes with those of kconsole's runs, each once, the latest first.

    A write that a watch recorded keeps that entry, which then names its run. For any other write,
    the run's own entry stands, in place of one that was only inferred from the cluster. `spans` are
    the periods that were watched.
    """

    def resource_of(change: RecentChange) -> tuple[str, ...]:
        """Return a change's address without its context, since a cluster may have several."""
        return change.address[1:]

    writes_by_resource: dict[object, list[RecentChange]] = defaultdict(list)
    for write in sorted(from_runs, key=lambda each: each.time):
        writes_by_resource[resource_of(write)].append(write)
    # Each write is matched once for each action, since a replace is seen as a delete and a create.
    matched: set[tuple[str, Address, Action]] = set()
    changes, watched = [], RecordedPeriods(spans)
    for change in reversed(from_cluster):
        own_writes = writes_by_resource.get(resource_of(change), ())
        if not change.is_recorded:
            if not any(_is_inferred_write_of(each, change) for each in own_writes):
                changes.append(change)
            continue
        # Try the latest run first: an earlier one may have made the same write unrecorded.
        candidates = (
            each
            for each in reversed(own_writes)
            if (each.run_id, each.address, change.action) not in matched
            and _is_recorded_write_of(each, change, watched)
        )
        if own := next(candidates, None):
            matched.add((own.run_id, own.address, change.action))
            change = replace(change, writer=_KCONSOLE_WRITER, run_id=own.run_id, title=own.title)
        changes.append(change)
    was_recorded = {(run_id, address) for run_id, address, _action in matched}
    unrecorded = (each for each in from_runs if (each.run_id, each.address) not in was_recorded)
    return sorted((*reversed(changes), *unrecorded), key=lambda each: -each.time)


def _changes_in(records: Records, scope: str) -> Iterator[RecentChange]:
    """Yield the changes in a namespace, and to the Namespace itself; with an empty one, all."""
    for each in records.entries:
        if isinstance(each, RecentChange) and _belongs_to(each.address, scope):
            yield each


def _belongs_to(address: Address, scope: str) -> bool:
    """Tell whether a resource is in the namespace `scope` (empty for all), or is that Namespace."""
    return scope in ("", address.scope) or (address.kind, address.name) == ("Namespace", scope)


def _is_inferred_write_of(run: RecentChange, kept: RecentChange) -> bool:
    """Tell whether a change inferred from the cluster is the write that a kconsole run made.

    `run` is that write as the history has it, timed at the run's start. A change by kconsole's
    field manager may come at any time in the run. An unknown manager, or Helm, whose name kconsole
    uses for charts, is no proof, so then the times must be nearly the same.
    """
    delay = kept.time - run.time
    is_whole_release = bool(kept.app)
    # A replace shows in the cluster as other actions, so it may match any.
    if is_whole_release or run.action not in (kept.action, Action.REPLACE):
        return False
    if kept.values and not _agree_on_a_value(run, kept):
        return False
    if kept.writer.startswith(_KCONSOLE_WRITER):
        return -_CLOCK_SKEW_SECONDS <= delay <= _LONGEST_RUN_SECONDS
    return kept.writer in ("", _HELM_WRITER) and abs(delay) <= _SAME_MOMENT_SECONDS


def _is_recorded_write_of(
    run: RecentChange, recorded: RecentChange, watched: RecordedPeriods
) -> bool:
    """Tell whether a change that a watch recorded is the write that a kconsole run made.

    `run` is that write as the history has it, timed at the run's start. A replace shows as a delete
    and a create. A net change is only the difference across a gap in the recording, from `earliest`
    to `time`. An update there may sum up several writes, and so is never matched.
    """
    if run.action not in (recorded.action, Action.REPLACE):
        return False
    if recorded.is_net:
        is_within = recorded.earliest <= run.time <= recorded.time
        return is_within and recorded.action is not Action.UPDATE
    if not -_SAME_MOMENT_SECONDS <= recorded.time - run.time <= _LONGEST_RUN_SECONDS:
        return False
    if recorded.writer.startswith(_KCONSOLE_WRITER):
        return _agree_on_a_value(run, recorded)
    # An unknown manager, or Helm, whose name kconsole uses for charts, is no proof. So there must
    # be no gap in the recording since the run began.
    return (
        recorded.writer in ("", _HELM_WRITER)
        and watched.throughout(recorded.address, run.time, recorded.time)
        and _agree_on_a_value(run, recorded)
    )


def _agree_on_a_value(run: RecentChange, recorded: RecentChange) -> bool:
    """Tell whether a kconsole run's write and a change in the cluster give a field the same value.

    Only an update has fields to compare, so any other action agrees. An update whose values are
    not known agrees if it came soon after the run began.
    """
    if recorded.action is not Action.UPDATE:
        return True
    ours, theirs = (each.differences() for each in (run, recorded))
    if not theirs:
        return recorded.time - run.time <= _CLOCK_SKEW_SECONDS
    return any(one.path == other.path and one.new == other.new for one in ours for other in theirs)


def _own_changes(
    runs: Iterable[PastRun], target: Target, identity: str, scope: str
) -> Iterator[RecentChange]:
    """Yield what the recorded runs wrote to one cluster, each at the time that its run began.

    `identity` is that cluster's id. An empty `scope` means all namespaces.
    """
    for run in runs:
        for entry in run.written:
            record = entry.record
            if entry.identity != identity or not _belongs_to(record.address, scope):
                continue
            diff = Diff(record.before, record.after)
            # A write that was sent, with no answer in the history, may or may not have been made.
            doubt = "" if entry.stage is WriteStage.WRITTEN else ", perhaps"
            yield RecentChange(
                run.time.timestamp(),
                # It may have been written through another context of the same cluster.
                record.address._replace(target=target.target_ref.name),
                _KCONSOLE_WRITER,
                (_PAST_TENSE.get(record.action) or _update_summary(diff.differences())) + doubt,
                action=record.action,
                values=diff,
                run_id=run.id,
                title=run.title,
            )


def _update_summary(changed: Sequence[Difference]) -> str:
    """Sum an update up: as "replicas 2 → 3" if one short value changed, else by naming fields."""
    if len(changed) == 1:
        only = changed[0]
        masked = (without_likely_secrets(each, only.path) for each in (only.old, only.new))
        values = [str(v) for v in masked if isinstance(v, str | int) and v != ""]
        shows_a_difference = len(set(values)) == 2  # Not if one is absent, or both are masked.
        if shows_a_difference and all(len(each) <= _MAX_SHOWN_VALUE_LENGTH for each in values):
            return f"{format_path(only.path[-1:])} {' → '.join(values)}"
    return f"changed {format_paths(each.path for each in changed)}"
