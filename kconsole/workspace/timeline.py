"""Joins the cluster's own records of changes with kconsole's, which know the earlier values."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence

from kconsole.engine.journal import Stage
from kconsole.engine.records import PastRun
from kconsole.model.body import format_path, format_paths
from kconsole.model.change import Action
from kconsole.model.diff import Difference, differences
from kconsole.model.errors import InputError
from kconsole.model.explorer import HasPast
from kconsole.model.plan import Plan
from kconsole.model.timeline import Diff, RecentChange, Timeline
from kconsole.workspace.rollback import plan_rollback
from kconsole.workspace.workspace import Workspace

_OWN_WRITER = "kconsole"
_CLOCK_SKEW_SECONDS = 60
_LONGEST_RUN_SECONDS = 3600
_SHORT_VALUE = 100
_DONE = {Action.CREATE: "created", Action.DELETE: "deleted", Action.REPLACE: "replaced"}


async def read_timeline(workspace: Workspace, scope: str) -> Timeline:
    """Gather the changes on the selected cluster, in a namespace or with an empty one in all."""
    target = await workspace.targets.open()
    if not isinstance(target, HasPast):
        raise InputError(f"{target.label} keeps no record of changes.")
    theirs, identity = await asyncio.gather(target.timeline(scope), target.identity())
    own_changes = _own_changes(workspace.history.runs(), identity, scope)
    ours = await asyncio.to_thread(list[RecentChange], own_changes)
    return theirs._replace(changes=merged(theirs.changes, ours))


async def plan_reverse(workspace: Workspace, change: RecentChange) -> Plan:
    """Plan the undo of a change's run, or the rollback to the revision before it."""
    if change.run_id:
        return await workspace.plan_undo(change.run_id)
    return await plan_rollback(workspace, change.address, change.earlier_revision)


def merged(theirs: Sequence[RecentChange], ours: Sequence[RecentChange]) -> list[RecentChange]:
    """Order both, the latest first. Where the cluster tells of a run of ours, the run stands."""
    began: dict[object, list[float]] = {}
    for change in ours:
        began.setdefault(change.address[1:], []).append(change.time)

    def is_recorded(change: RecentChange) -> bool:
        delays = [change.time - start for start in began.get(change.address[1:], ())]
        if change.writer.startswith(_OWN_WRITER):
            return any(-_CLOCK_SKEW_SECONDS <= each <= _LONGEST_RUN_SECONDS for each in delays)
        return not change.writer and any(abs(each) <= 3 for each in delays)

    others = (change for change in theirs if not is_recorded(change))
    return sorted((*ours, *others), key=lambda each: -each.time)


def _own_changes(runs: Iterable[PastRun], identity: str, scope: str) -> Iterator[RecentChange]:
    """Yield what the recorded runs wrote to one cluster, each at the time that its run began."""
    for run in runs:
        for entry in run.written:
            record = entry.record
            if entry.identity != identity or scope not in ("", record.address.scope):
                continue
            changed = differences(record.before or {}, record.after or {})
            what = _DONE.get(record.action) or _in_words(changed)
            doubt = "" if entry.stage is Stage.WRITTEN else ", perhaps"
            yield RecentChange(
                run.time.timestamp(),
                record.address,
                _OWN_WRITER,
                f"{what}{doubt} ({run.title})",
                Diff(record.before, record.after),
                run_id=run.id,
            )


def _in_words(changed: Sequence[Difference]) -> str:
    """Write a lone short value before and after, as in "replicas 2 → 3"; else name the fields."""
    if len(changed) == 1:
        only = changed[0]
        values = [str(v) for v in (only.old, only.new) if isinstance(v, str | int) and v != ""]
        if len(values) == 2 and all(len(each) <= _SHORT_VALUE for each in values):
            return f"{format_path(only.path[-1:])} {' → '.join(values)}"
    return f"changed {format_paths(each.path for each in changed)}"
