"""Finds in a Deployment's events the times that it was scaled, which nothing else keeps.

A rollout leaves the same events. So one counts only where no rollout can have caused it.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kconsole.model.body import Body, dig, put
from kconsole.model.state import Address
from kconsole.model.timeline import RecentChange
from kconsole.providers.kubernetes.objects import authorship, gvk
from kconsole.providers.kubernetes.objects.authorship import SAME_MOMENT_SECONDS, Use
from kconsole.providers.kubernetes.objects.declared import Sighting, declared_change
from kconsole.providers.kubernetes.objects.events import last_seen, times_seen
from kconsole.providers.kubernetes.objects.fields import parse_time, time_in
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.objects.managed_fields import field_managers
from kconsole.providers.kubernetes.objects.revisions import KeptTemplate

REASONS = ("ScalingReplicaSet", "SuccessfulRescale")
"""Those of a Deployment's events, and of an autoscaler's."""
_REPLICAS = ("spec", "replicas")
_SCALED = re.compile(r"Scaled (?:up|down) replica set (\S+) ")
_FROM, _TO = re.compile(r" from (\d{1,9})\b"), re.compile(r" to (\d{1,9})\b")
_NEW_SIZE = re.compile(r"New size: (\d{1,9})\b")
_ROLLOUT_TAIL_SECONDS = 600
"""How long after the old pods are told to stop a rollout may still add new ones."""


class _Step(NamedTuple):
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
    """Yield each change of `replicas` that is certain, and that no autoscaler made."""
    if api.group_kind != gvk.DEPLOYMENT or not events:
        return
    # An event's name ends in the nanosecond of its first time.
    ordered = sorted(events, key=lambda each: each["metadata"]["name"])
    steps = sorted((s for event in ordered for s in _steps(event)), key=lambda each: each.time)
    uses = authorship.uses(workload, kept)
    for step in steps:
        if not _is_scaling(step, steps, uses, kept):
            continue
        if any(_is_by(event, step, address.scope) for event in autoscaler_events):
            continue
        old, new = (Sighting.of(put(workload, _REPLICAS, n), api) for n in (step.old, step.new))
        # None where Kubernetes itself has the last word on `replicas`, as an autoscaler does.
        if found := declared_change(api.group_kind, old, new):
            yield RecentChange(
                step.time,
                address,
                _writer(workload, step, is_last=step is steps[-1]),
                found.summary,
                values=found.versions,
            )


def _steps(event: Body) -> Iterator[_Step]:
    """Yield an event's first and last time. Kubernetes counts the others, and keeps no time."""
    message = str(event.get("message"))
    name, old, new = (pattern.search(message) for pattern in (_SCALED, _FROM, _TO))
    if name and new:
        # Where different messages were combined, only the last is kept.
        first = (
            time_in(event, "firstTimestamp") if times_seen(event) > 1 and not name.start() else 0
        )
        for time in sorted({first, last_time(event)} - {0}):
            yield _Step(time, name[1], int(old[1]) if old else 0, int(new[1]))


def _is_scaling(
    step: _Step, steps: Sequence[_Step], uses: Sequence[Use], kept: Sequence[KeptTemplate]
) -> bool:
    """Tell whether a step was the latest ReplicaSet's, and no other had pods or was shrinking."""
    begun = [use for use in uses if (use.earliest or use.write.time) <= step.time]
    if not begun or begun[-1].revision.holder["metadata"]["name"] != step.replica_set:
        return False
    use, later = begun[-1], uses[len(begun) :]
    is_first_step = step.new > step.old and step.time - use.write.time <= SAME_MOMENT_SECONDS
    if step.time < use.write.time or is_first_step:
        return False
    if later and later[0].number != use.number + 1:
        return False  # A revision that is no longer kept may have been rolling out.
    until = (later[0].earliest or later[0].write.time) if later else float("inf")
    others = [s for s in steps if s.replica_set != step.replica_set and s.time < until]
    if any(each.time > step.time for each in others):
        return False
    if not later and any(dig(k.holder, *_REPLICAS) for k in kept if k is not use.revision):
        return False
    if step.new < step.old:
        return True
    # The last step of a rollout may come well after the old pods were told to stop.
    previous = next((each for each in reversed(steps[: steps.index(step)])), None)
    if previous is None or previous.replica_set == step.replica_set:
        return (
            step.time - use.write.time > _ROLLOUT_TAIL_SECONDS
            or not others
            or (previous is not None and previous.new < previous.old)
        )
    return step.time - previous.time > _ROLLOUT_TAIL_SECONDS


def _is_by(autoscaler_event: Body, step: _Step, namespace: str) -> bool:
    size = _NEW_SIZE.search(str(autoscaler_event.get("message")))
    first = time_in(autoscaler_event, "firstTimestamp") or last_time(autoscaler_event)
    return (
        autoscaler_event["metadata"].get("namespace") == namespace
        and bool(size and int(size[1]) == step.new)
        and first - SAME_MOMENT_SECONDS <= step.time
        and step.time <= last_time(autoscaler_event) + SAME_MOMENT_SECONDS
    )


def _writer(workload: Body, step: _Step, *, is_last: bool) -> str:
    """Name the owner of `replicas`, if the value that it owns is this step's; else nobody."""
    owners = [each for each in field_managers(workload) if each.owns(_REPLICAS)]
    is_present = is_last and dig(workload, *_REPLICAS) == step.new
    return owners[0].name if is_present and len(owners) == 1 else ""
