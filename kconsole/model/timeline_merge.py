"""Joins what several recorders saw with what a cluster keeps, so that each change appears once.

A *recorded* change was seen by a watch. A *net* one is only the difference across a gap in a
recording. A *kept* one is inferred from what the cluster keeps, such as ReplicaSets. A change's
`sequence` is its resourceVersion. If its time is not exact, it lies between `earliest` and `time`;
else `earliest` is 0.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kconsole.model.body import same
from kconsole.model.change import Action
from kconsole.model.coverage import Span, joined
from kconsole.model.diff import Difference
from kconsole.model.state import Address
from kconsole.model.timeline import Observation, RecentChange, Sign

_CLOCK_SKEW_SECONDS = 4
"""A cluster keeps whole seconds, by a clock that may differ a little from ours."""
_WATCH_STALL_SECONDS = 60
"""How long a watch can stall without that being noticed."""


class RecordedPeriods:
    """Tells whether a resource was being recorded at some time."""

    def __init__(self, spans: Iterable[Span]) -> None:
        """Index the spans in which each kind was watched, by API group and kind."""
        self._spans: dict[tuple[str, str], list[Span]] = defaultdict(list)
        self._periods_cache: dict[tuple[str, str, str], list[tuple[float, float]]] = {}
        """The merged (start, end) periods, by group, kind and namespace."""
        for span in spans:
            self._spans[span.group, span.kind].append(span)

    def throughout(self, address: Address, start: float, end: float) -> bool:
        """Tell whether the resource's kind and namespace were recorded, unbroken, in a period."""
        key = address.group, address.kind, address.scope
        if key not in self._periods_cache:
            spans = self._spans[address.group, address.kind]
            # A watch of all namespaces has an empty `scope`. Any watch sees a cluster-wide object.
            self._periods_cache[key] = joined(
                each for each in spans if each.scope in ("", address.scope) or not address.scope
            )
        return any(first <= start and end <= last for first, last in self._periods_cache[key])


def merged(
    recorded: Iterable[RecentChange], kept: Iterable[RecentChange], spans: Iterable[Span]
) -> list[RecentChange]:
    """Merge what watches `recorded` with what the cluster has `kept`, once each, the latest first.

    A kept change, or a net one (the difference across a gap in a recording), is dropped if another
    tells of it, or if a watch ran then, by `spans`. But no watch stands in for an `app`'s release.
    """
    watched = RecordedPeriods(spans)
    by_address: dict[Address, list[RecentChange]] = defaultdict(list)
    exact, net = _exact_and_net(recorded)
    for change in _in_write_order(exact):
        by_address[change.address].append(change)
    for change in net:
        others = by_address[change.address]
        was_seen = watched.throughout(change.address, change.earliest, change.time)
        if not was_seen and not any(_repeats_net_change(change, each) for each in others):
            others.append(_dated_before_later_writes(change, others))
    only_kept = []
    for change in kept:
        start, end = _time_window(change)
        if change.app or not watched.throughout(change.address, start, end):
            only_kept += _unless_recorded(change, by_address.get(change.address, []))
    every = (*(change for changes in by_address.values() for change in changes), *only_kept)
    return sorted(every, key=lambda each: (-each.time, -each.sequence))


def observed_once(observations: Iterable[Observation], spans: Iterable[Span]) -> list[Observation]:
    """Order observations, the latest first, less those that a second recorder has made as well.

    Of two at the same time, the one that quotes more log lines or evidence is kept. `spans` are the
    periods that were watched.
    """
    watched = RecordedPeriods(spans)
    by_subject: dict[tuple[Address, bool], list[Observation]] = defaultdict(list)
    for each in sorted(observations, key=lambda each: (each.time, -len(each.quoted))):
        # A resource's container deaths are compared apart from its problems, which begin and end.
        earlier = by_subject[each.address, each.sign is Sign.CONTAINER_DIED]
        if not (earlier and _is_repeat(each, earlier[-1], watched)):
            earlier.append(each)
    return sorted(
        (each for distinct in by_subject.values() for each in distinct), key=lambda each: -each.time
    )


def _is_repeat(later: Observation, last: Observation, watched: RecordedPeriods) -> bool:
    """Tell whether an observation only repeats the last one of the same resource."""
    if later.sign is Sign.CONTAINER_DIED:
        return later.summary == last.summary and later.time - last.time <= _CLOCK_SKEW_SECONDS
    if Sign.PROBLEM_ENDED in (later.sign, last.sign):
        return later.sign is last.sign  # An end repeats only another end.
    if later.time - last.time <= _WATCH_STALL_SECONDS:  # Both tell of a problem, at about one time.
        return True
    # PROBLEM_SEEN means that its beginning is not known, so it may be the last problem still. But
    # that one may have ended unseen, unless a watch ran in between. Watches start a little apart.
    return later.sign is Sign.PROBLEM_SEEN and watched.throughout(
        later.address, last.time + _WATCH_STALL_SECONDS, later.time
    )


def _exact_and_net(
    changes: Iterable[RecentChange],
) -> tuple[list[RecentChange], list[RecentChange]]:
    """Split changes into the writes that a watch saw, and the net differences across its gaps."""
    exact: dict[tuple[Address, int], RecentChange] = {}
    net = []
    for change in sorted(changes, key=lambda each: each.time):
        if change.is_net:
            net.append(change)
        else:
            # Two recorders may see one write, which its resourceVersion (`sequence`) identifies.
            exact.setdefault((change.address, change.sequence), change)
    return list(exact.values()), net


def _in_write_order(changes: Iterable[RecentChange]) -> Iterator[RecentChange]:
    """Yield changes by falling resourceVersion (`sequence`); correct times that contradict that.

    A change that arrived late, as after a cut watch, gets the time of the one that followed it.
    """
    next_write_time = math.inf
    for change in sorted(changes, key=lambda each: -each.sequence):
        # A larger contradiction is no delay: the versions are of another etcd, or a restored one.
        if _earliest_time(change) - _WATCH_STALL_SECONDS <= next_write_time < change.time:
            earliest = change.earliest if change.earliest < next_write_time else 0
            yield replace(change, time=next_write_time, earliest=earliest)
        else:
            yield change
            next_write_time = change.time


def _unless_recorded(kept: RecentChange, recorded: list[RecentChange]) -> list[RecentChange]:
    """Return `[kept]`, a change inferred from the cluster; `[]` if it is among the `recorded`.

    A net update has no exact time. If it equals a kept change that has one, it is replaced in
    `recorded` by a copy with that time, clamped to its gap.
    """
    for number, change in enumerate(recorded):
        if not (_overlap_in_time(kept, change) and _is_same_write(change, kept)):
            continue
        if change.is_net and change.action is Action.UPDATE and not kept.earliest:
            if _have_same_differences(kept, change):
                time = min(max(kept.time, change.earliest), change.time)
                recorded[number] = replace(change, time=time, earliest=0, is_net=False)
            elif kept.diff:
                continue  # The kept change is only one of the writes that the net one sums up.
        return []
    return [kept]


def _is_same_write(recorded: RecentChange, kept: RecentChange) -> bool:
    """Tell whether a recorded and a kept change, which overlap in time, are the same write."""
    if recorded.action is Action.CREATE or kept.action is Action.CREATE:
        return recorded.action is kept.action
    # Without a diff (`values`) to compare, go by the field manager. A net change sums up a gap in
    # the recording, and so may hold anyone's write.
    if kept.values is None:
        return recorded.is_net or recorded.writer == kept.writer
    return any(_is_among(each, recorded.differences()) for each in kept.differences())


def _repeats_net_change(net: RecentChange, other: RecentChange) -> bool:
    """Tell whether another change repeats `net`, the difference across a gap in a recording."""
    is_in_gap = net.earliest < other.time and _earliest_time(other) < net.time
    return is_in_gap and net.action is other.action and _have_same_differences(net, other)


def _dated_before_later_writes(net: RecentChange, others: Iterable[RecentChange]) -> RecentChange:
    """Date a net change no later than any watched write of higher resourceVersion (`sequence`).

    A net change is the difference across a gap in a recording, which lasted from `earliest` to
    `time`. The list that ended the gap may have been slow, and so be dated too late.
    """
    later_writes = (each for each in others if not each.is_net and each.sequence > net.sequence)
    upper_bounds = [each.time for each in later_writes if each.time > net.earliest]
    return replace(net, time=min([net.time, *upper_bounds]))


def _have_same_differences(left: RecentChange, right: RecentChange) -> bool:
    """Tell whether two changes are known to alter the same fields in the same way."""
    ours, theirs = left.differences(), right.differences()
    is_known = left.values is not None and right.values is not None
    return is_known and len(ours) == len(theirs) and all(_is_among(each, theirs) for each in ours)


def _is_among(one: Difference, others: Sequence[Difference]) -> bool:
    """Tell whether another difference has the same field, old value and new value."""
    return any(
        one.path == each.path and same(one.old, each.old) and same(one.new, each.new)
        for each in others
    )


def _earliest_time(change: RecentChange) -> float:
    """Return the start of the period in which a change happened; its time, if that is exact."""
    return change.earliest or change.time


def _time_window(change: RecentChange) -> tuple[float, float]:
    """Return the earliest and latest time at which a change may have happened, given clock skew."""
    return _earliest_time(change) - _CLOCK_SKEW_SECONDS, change.time + _CLOCK_SKEW_SECONDS


def _overlap_in_time(left: RecentChange, right: RecentChange) -> bool:
    """Tell whether two changes may have happened at the same time."""
    start, end = _time_window(left)
    return start <= right.time and _earliest_time(right) <= end
