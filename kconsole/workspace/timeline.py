"""Joins a cluster's recorded changes with those inferred from it, and with kconsole's runs.

A *recorded* change was seen by a watch, and *spans* are the periods that were watched. A *kept* one
is inferred from what the cluster keeps, such as ReplicaSets. A *net* one is only the difference
across a gap in a recording. A change's *writer* is its field manager.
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
_SHORT_VALUE = 100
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
        self._inferred: Records | None = None
        """The changes that ReplicaSets and the like tell of; None until they are first read."""
        self._from_runs: Sequence[RecentChange] = ()
        """What kconsole's own runs wrote in `scope`, which is a namespace, or empty for all."""

    async def read(self, *, refresh: bool = False, since: float = 0) -> Timeline:
        """Build a namespace's timeline after a Unix time: its changes, problems and crashes.

        `recorded` is what watches saw, in periods called spans, and is read each time. `kept` is
        inferred from what the cluster keeps, such as ReplicaSets, and `ours` is from kconsole's
        history. Those two are read only at first and on `refresh`.
        """
        target, scope = await self._workspace.targets.open(self._target_ref), self._scope
        cluster = cluster_with_history(target)
        if refresh or self._inferred is None:
            kept, identity = await asyncio.gather(cluster.kept_changes(scope), target.identity())
            own_changes = _own_changes(self._workspace.history.runs(), target, identity, scope)
            self._from_runs = await asyncio.to_thread(lambda: list(own_changes))
            self._inferred = kept
        kept, ours, recorded = self._inferred, self._from_runs, await cluster.recorded()

        def joined() -> Timeline:
            """Merge the recording, what the cluster keeps and our own runs into one timeline."""
            changes = merged(_changes_in(recorded, scope), _changes_in(kept, scope), recorded.spans)
            observations = observed_once(
                each
                for each in recorded.entries
                if isinstance(each, Observation) and (not scope or scope in each.scopes)
            )
            return Timeline(
                target.label,
                scope,
                time(),
                [
                    each
                    for each in with_own_runs(changes, ours, recorded.spans)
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
    own = (each for each in _changes_in(recorded, scope="") if each.address == address)
    # A span is one such period. It covers a cluster-scoped resource whatever namespace it names.
    spans = [
        each if address.scope else each._replace(scope="")
        for each in recorded.spans
        if (each.group, each.kind) == (address.group, address.kind)
    ]
    coverage = coverage_of(spans, address.scope, kinds=())
    changes = merged(own, kept=(), spans=spans)  # Only drops repeats: none is inferred here.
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
    # By address, less its first field: a cluster may be known under several contexts.
    written: dict[object, list[RecentChange]] = defaultdict(list)
    for change in sorted(from_runs, key=lambda each: each.time):
        written[change.address[1:]].append(change)
    was_recorded: set[tuple[str, Address]] = set()  # By run id: the writes that a watch saw.
    # Each write is matched once for each action, since a replace is seen as a delete and a create.
    matched: set[tuple[str, Address, Action]] = set()
    changes, watched = [], RecordedPeriods(spans)
    for change in reversed(from_cluster):
        runs = written.get(change.address[1:], ())
        if not change.is_recorded:
            changes += [] if any(_is_inferred_write_of(each, change) for each in runs) else [change]
            continue
        unmatched = (
            each for each in runs if (each.run_id, each.address, change.action) not in matched
        )
        # The latest run that had begun: an earlier one may have made the same write unrecorded.
        if run := next(
            (
                each
                for each in reversed(list(unmatched))
                if _is_recorded_write_of(each, change, watched)
            ),
            None,
        ):
            was_recorded.add((run.run_id, run.address))
            matched.add((run.run_id, run.address, change.action))
            change = replace(change, writer=_KCONSOLE_WRITER, run_id=run.run_id, title=run.title)
        changes.append(change)
    unrecorded = (each for each in from_runs if (each.run_id, each.address) not in was_recorded)
    return sorted((*reversed(changes), *unrecorded), key=lambda each: -each.time)


def _changes_in(records: Records, scope: str) -> Iterator[RecentChange]:
    """Yield the changes in a namespace, and to the Namespace itself; with an empty one, all."""
    for each in records.entries:
        if isinstance(each, RecentChange):
            is_itself = (each.address.kind, each.address.name) == ("Namespace", scope)
            if is_itself or scope in ("", each.address.scope):
                yield each


def _is_inferred_write_of(run: RecentChange, kept: RecentChange) -> bool:
    """Tell whether a change inferred from the cluster (`kept`) is this write of a kconsole run.

    One with an `app` is a whole release, and no single write. Its values must agree, if it has any.
    If its field manager is Helm or unknown, and not kconsole, the times must be nearly the same.
    """
    delay = kept.time - run.time
    if kept.app or run.action not in (kept.action, Action.REPLACE):
        return False
    if kept.values and not _set_same_value(run, kept):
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
        return _set_same_value(run, recorded)
    # An unknown manager, or Helm, whose name kconsole uses for charts, is no proof. So there must
    # be no gap in the recording since the run began.
    return (
        recorded.writer in ("", _HELM_WRITER)
        and watched.throughout(recorded.address, run.time, recorded.time)
        and _set_same_value(run, recorded)
    )


def _set_same_value(run: RecentChange, recorded: RecentChange) -> bool:
    """Tell whether a kconsole run's write and a change in the cluster set some field alike.

    A create or a delete always counts. An update whose values are not known counts unless it came
    long after the run began.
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
            if entry.identity != identity or scope not in ("", record.address.scope):
                continue
            diff = Diff(record.before, record.after)
            # A write that was sent, with no answer in the history, may or may not have been made.
            doubt = "" if entry.stage is WriteStage.WRITTEN else ", perhaps"
            yield RecentChange(
                run.time.timestamp(),
                # It may have been written through another context of the same cluster.
                record.address._replace(target=target.target_ref.name),
                _KCONSOLE_WRITER,
                (_PAST_TENSE.get(record.action) or _in_words(diff.differences())) + doubt,
                action=record.action,
                values=diff,
                run_id=run.id,
                title=run.title,
            )


def _in_words(changed: Sequence[Difference]) -> str:
    """Write a lone short value before and after, as in "replicas 2 → 3"; else name the fields."""
    if len(changed) == 1:
        only = changed[0]
        shown = (without_likely_secrets(each, only.path) for each in (only.old, only.new))
        values = [str(v) for v in shown if isinstance(v, str | int) and v != ""]
        if len(set(values)) == 2 and all(len(each) <= _SHORT_VALUE for each in values):
            return f"{format_path(only.path[-1:])} {' → '.join(values)}"
    return f"changed {format_paths(each.path for each in changed)}"
