"""Finds in a Deployment's events the times that it was scaled, which nothing else keeps.

A step is one resize of a ReplicaSet, from `old` to `new` replicas. A rollout makes steps too, so
one counts only where no rollout can have caused it. A `TemplateUse` is one rollout: its revision,
whose `holder` is the ReplicaSet, and the `write` that began it.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kconsole.model.body import Body, dig, put
from kconsole.model.state import Address
from kconsole.model.timeline import RecentChange
from kconsole.providers.kubernetes.kinds.events import last_seen, times_seen
from kconsole.providers.kubernetes.kinds.revisions import KeptTemplate
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import parse_time, time_in
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.ownership import authorship
from kconsole.providers.kubernetes.ownership.authorship import SAME_MOMENT_SECONDS, TemplateUse
from kconsole.providers.kubernetes.ownership.managed_fields import field_managers
from kconsole.providers.kubernetes.recording.declared import Snapshot, declared_change

REASONS = ("ScalingReplicaSet", "SuccessfulRescale")
"""Those of a Deployment's events, and of an autoscaler's."""
_REPLICAS = ("spec", "replicas")
_REPLICA_SET_NAME = re.compile(r"Scaled (?:up|down) replica set (\S+) ")
_OLD_REPLICAS, _NEW_REPLICAS = re.compile(r" from (\d{1,9})\b"), re.compile(r" to (\d{1,9})\b")
_NEW_SIZE = re.compile(r"New size: (\d{1,9})\b")
_ROLLOUT_TAIL_SECONDS = 600
"""How long after the old pods are told to stop a rollout may still add new ones."""


class _Step(NamedTuple):
    """One resize of a ReplicaSet, as an event tells it."""

    time: float
    replica_set: str
    old: int
    new: int


def last_time(event: Body) -> float:
    return parse_time(last_seen(event))


def scalings(
    address: Address,
    api: APIResource,
    workload: Body,
    kept: Sequence[KeptTemplate],
    events: Sequence[Body],
    autoscaler_events: Sequence[Body],
) -> Iterator[RecentChange]:
    """Yield each change of a Deployment's `replicas`, except doubtful ones and an autoscaler's.

    `kept` are its revisions, one for each ReplicaSet. Its ScalingReplicaSet `events` give the
    steps: each is one resize of a ReplicaSet, and counts only if no rollout can have caused it.
    """
    if api.group_kind != gvk.DEPLOYMENT or not events:
        return
    # An event's name ends in the nanosecond of its first time.
    ordered = sorted(events, key=lambda each: each["metadata"]["name"])
    steps = sorted((s for event in ordered for s in _steps(event)), key=lambda each: each.time)
    rollouts = authorship.uses(workload, kept)
    for step in steps:
        rollout = _rollout_at(step, rollouts)
        if rollout is None:  # The resize may be part of another rollout.
            continue
        if any(_is_by_autoscaler(event, step, address.scope) for event in autoscaler_events):
            continue
        if step.new == 0 and _may_be_recreate(step, steps, workload):
            continue
        writer = _writer(workload, step, is_last=step is steps[-1])
        other_revisions = [each for each in kept if each is not rollout.revision]
        if any(_had_pods(each, step.time, steps) for each in other_revisions):
            # The replicas were shared out, so this ReplicaSet's numbers are not the Deployment's.
            if step.new == 0:
                yield RecentChange(step.time, address, writer, "replicas scaled to 0")
        elif step.new < step.old or not _may_end_a_rollout(step, rollout, steps):
            # Rebuild the Deployment as it was before and after, to describe it like any edit.
            old, new = (Snapshot.of(put(workload, _REPLICAS, n), api) for n in (step.old, step.new))
            # None where Kubernetes itself has the last word on `replicas`, as an autoscaler does.
            if change := declared_change(api.group_kind, old, new):
                yield RecentChange(
                    step.time, address, writer, change.summary, values=change.versions
                )


def _steps(event: Body) -> Iterator[_Step]:
    """Yield a ScalingReplicaSet event's first and last resize. The others have no times."""
    message = str(event.get("message"))
    name, old, new = (
        pattern.search(message) for pattern in (_REPLICA_SET_NAME, _OLD_REPLICAS, _NEW_REPLICAS)
    )
    if name and new:
        # After a prefix, "(combined from similar events)", firstTimestamp is another resize's.
        is_combined = name.start() > 0
        is_same_resize_repeated = times_seen(event) > 1 and not is_combined
        first = time_in(event, "firstTimestamp") if is_same_resize_repeated else 0  # 0 is no time.
        for time in sorted({first, last_time(event)} - {0}):
            yield _Step(time, name[1], int(old[1]) if old else 0, int(new[1]))


def _rollout_at(step: _Step, uses: Sequence[TemplateUse]) -> TemplateUse | None:
    """Return the rollout that was the latest at a resize, if the resized ReplicaSet is its own.

    Return None if the resize may belong to another rollout. `uses` are the rollouts, oldest first.
    Each began at `write.time`, or if it has an `earliest` time, somewhere between the two.
    """
    begun = [use for use in uses if (use.earliest or use.write.time) <= step.time]
    # A revision's `holder` is its ReplicaSet.
    if not begun or begun[-1].revision.holder["metadata"]["name"] != step.replica_set:
        return None
    current = begun[-1]
    following = next(iter(uses[len(begun) :]), None)
    if following and following.number != current.number + 1:
        return None  # A revision that is no longer kept may have been rolling out.
    # A rollout's first step may come a moment before the write that is taken for its start.
    may_start_next = following and following.write.time - step.time <= SAME_MOMENT_SECONDS
    has_surely_begun = current.write.time <= step.time
    return current if has_surely_begun and not may_start_next else None


def _may_be_recreate(step: _Step, steps: Sequence[_Step], workload: Body) -> bool:
    """Tell whether a ReplicaSet's resize to 0 may be the first half of a Recreate rollout."""
    if dig(workload, "spec", "strategy", "type") != "Recreate":
        return False
    following = steps[steps.index(step) + 1 :]
    if following:  # It may if the next resize is of another ReplicaSet.
        return following[0].replica_set != step.replica_set
    return bool(dig(workload, *_REPLICAS))  # With none yet, it may if pods are still wanted.


def _had_pods(revision: KeptTemplate, time: float, steps: Sequence[_Step]) -> bool:
    """Tell whether a ReplicaSet wanted any pod at a time, or within a second of it.

    Its next resize among `steps` tells how many it had before. Without one, its `replicas` does.
    """
    replica_set = revision.holder
    own = [each for each in steps if each.replica_set == replica_set["metadata"]["name"]]
    if following := next((each for each in own if each.time >= time - 1), None):
        return following.old > 0 or following.time <= time + 1
    return bool(dig(replica_set, *_REPLICAS)) and revision.created <= time


def _may_end_a_rollout(step: _Step, use: TemplateUse, steps: Sequence[_Step]) -> bool:
    """Tell whether a scale-up may be part of a rollout, which can come well after old pods stop.

    It may if it comes with the rollout's start, or soon after another ReplicaSet was resized in
    that rollout. Once its own ReplicaSet has been scaled down, the rollout is over.
    """
    rollout_start = use.write.time
    if step.time - rollout_start <= SAME_MOMENT_SECONDS:
        return True
    earlier = [each for each in steps[: steps.index(step)] if each.time >= rollout_start - 1]
    own = [each for each in earlier if each.replica_set == step.replica_set]
    if any(each.new < each.old for each in own):
        return False
    other_resize_times = [each.time for each in earlier if each not in own]
    return bool(other_resize_times) and step.time - other_resize_times[-1] <= _ROLLOUT_TAIL_SECONDS


def _is_by_autoscaler(autoscaler_event: Body, step: _Step, namespace: str) -> bool:
    """Tell whether an autoscaler's event explains a resize, `step`, by its size and its time."""
    size = _NEW_SIZE.search(str(autoscaler_event.get("message")))
    first = time_in(autoscaler_event, "firstTimestamp") or last_time(autoscaler_event)
    return (
        autoscaler_event["metadata"].get("namespace") == namespace
        and bool(size and int(size[1]) == step.new)
        and first - SAME_MOMENT_SECONDS <= step.time
        and step.time <= last_time(autoscaler_event) + SAME_MOMENT_SECONDS
    )


def _writer(workload: Body, step: _Step, *, is_last: bool) -> str:
    """Name the only owner of `replicas`, if that still has the value from this resize; else ''."""
    owners = [each for each in field_managers(workload) if each.owns(_REPLICAS)]
    is_current_value = is_last and dig(workload, *_REPLICAS) == step.new
    return owners[0].name if is_current_value and len(owners) == 1 else ""
