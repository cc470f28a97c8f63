"""Turns the lists and events of one watch into recorded changes, and says when it missed none.

A watch that is resumed misses nothing, and neither does one that goes on from where the last scan's
stopped. After any other break, all that can be known is how the new list differs from the old.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kconsole.model.body import Body
from kconsole.model.coverage import OPEN, Span
from kconsole.model.state import Address
from kconsole.model.timeline import RecentChange
from kconsole.providers.kubernetes.client.watch import (
    EventBatch,
    ListChunk,
    WatchExpired,
    WatchFailed,
    WatchResumed,
    WatchUpdate,
)
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.recording.declared import (
    Snapshot,
    declared_change,
    is_recorded,
    resource_version_of,
    version_number,
)
from kconsole.providers.kubernetes.recording.memory import Recording

CATCH_UP_SECONDS = 1
"""How long a resumed watch gets to deliver what it missed, or a 410; nothing marks the end."""
_HAND_OVER_SECONDS = 60
"""For how long after one scan's watch has stopped, the next scan's goes on from there."""
_MAX_SILENCE_SECONDS = 60
"""The server ends each watch sooner, so after a longer silence this machine has been asleep."""
_SHORTEST_SPAN_SECONDS = 0.001
_LATE_SECONDS = 5
"""An event that arrives within so long of its write is given the time of its arrival."""

_NamespaceAndName = tuple[str, str]
_END_OF_SECOND = 0.999
"""Added to a time that the server has cut to whole seconds, for the latest that it can be."""


class _Known(NamedTuple):
    snapshot: Snapshot
    changed_at: float
    """When its last recorded change arrived; 0 if none has."""


class _WatchEnd(NamedTuple):
    """Where a watch stopped, having missed nothing."""

    namespace: str
    scope: str
    version: int
    time: float


@dataclass
class KindState:
    """What is known of one kind's objects. It outlasts the scans that watch them."""

    objects: dict[_NamespaceAndName, _Known] = field(default_factory=dict)
    known_at: dict[str, float] = field(default_factory=dict)
    """When `objects` was last current, by the namespace of a list; empty for all."""
    stopped_at: _WatchEnd | None = None


class FeedSource(NamedTuple):
    """What a feed is told of."""

    target: str
    api: APIResource
    plural: str
    namespace: str
    """Empty for all, and for a kind that has none."""
    scope: str
    """The namespace that its scan is about."""
    is_watched: bool = True
    """False for a list that no watch follows."""


class Feed:
    """Records the changes that one kind's list and its watch deliver.

    It also records spans: periods in which it is certain that no change was missed. The recording
    gives each span a number, by which its end is set later. `OPEN` is an infinite time.

    A watch may take over from that of an earlier scan, by starting at the resourceVersion where
    that one stopped. The server then replays the events in between, and until it has, the watch is
    catching up. A bridge is the span for that gap. It stays unconfirmed while the watch catches up,
    since a 410 Gone may show that the events are lost.

    `_state` holds each object as it was last seen. An empty namespace or scope stands for all.
    """

    def __init__(
        self,
        recording: Recording,
        state: KindState,
        source: FeedSource,
        clock_offset: Callable[[], float],
    ) -> None:
        """Start with no list. `clock_offset` gives the seconds that the server's clock is ahead."""
        self._recording, self._state, self._source = recording, state, source
        self._clock_offset = clock_offset
        self._listed_objects: dict[_NamespaceAndName, Snapshot | None] = {}
        self._list_version = 0
        self._seen_version = 0
        """The resourceVersion up to which every event has been seen."""
        self._taken_over_from: _WatchEnd | None = None
        """Where an earlier watch of the kind stopped, if this one goes on from there."""
        self._nothing_missed_until = 0.0
        self._listed_at = self._last_heard_at = 0.0
        self._catching_up_until = 0.0
        """Until when missed events may still be replayed; OPEN, or infinite, before the watch."""
        self._current_span: int | None = None
        """The number of the span that has not ended yet."""
        self._unconfirmed_bridge: int | None = None
        """The number of the span from the earlier watch's end to this one's list."""

    def resume_from(self) -> str:
        """Return the resourceVersion at which an earlier watch stopped, to go on from there."""
        # Empty means that there is none to take over from, so the list's own version is used.
        return str(self._taken_over_from.version) if self._taken_over_from else ""

    def tell(self, update: WatchUpdate, objects: Sequence[Body]) -> None:
        """Record one update of a list or a watch, given the objects that it holds."""
        match update:
            case ListChunk():
                self.add_to_list(objects, first=update.first)
                if update.last:
                    self.end_list(update.resource_version)
            case EventBatch(events, version):
                self._add_events(zip((each.type for each in events), objects, strict=True), version)
            case WatchFailed():
                if time.time() >= self._catching_up_until:
                    # A 410 would have come by now, so nothing was missed since the earlier watch.
                    self._confirm_bridge()
                self._end_span()
            case WatchExpired():
                self._end_span()
            case WatchResumed():
                self._resume()

    def add_to_list(self, objects: Iterable[Body], *, first: bool) -> None:
        """Collect one page of a list, to be compared with the known objects once it is complete."""
        if first:  # Start afresh: the last watch's period of missing no change (span) is over.
            self._end_span()
            self._listed_objects, self._taken_over_from = {}, None
        self._listed_objects.update(
            (_name_of(obj), self._snapshot_if_recorded(obj)) for obj in objects
        )

    def end_list(self, version: str) -> None:
        """Record how a finished list differs from what was known, and open a span if it is watched.

        If an earlier watch stopped only just now, this one takes over from it. The namespaces that
        the earlier one covered are then not compared, since their events will be replayed.
        """
        now, source, state = time.time(), self._source, self._state
        self._seen_version = self._list_version = version_number(version)
        last_watch, state.stopped_at = state.stopped_at, None
        if last_watch and source.is_watched and now - last_watch.time <= _HAND_OVER_SECONDS:
            namespaces_overlap = len({last_watch.namespace, source.namespace} - {""}) <= 1
            stopped_before_list = 0 < last_watch.version <= self._list_version
            can_take_over = namespaces_overlap and stopped_before_list
            self._taken_over_from = last_watch if can_take_over else None
        known_names = [(ns, name) for ns, name in state.objects if source.namespace in ("", ns)]
        for namespace, name in dict.fromkeys((*known_names, *self._listed_objects)):
            if not self._replays(namespace):
                self._record_net_change((namespace, name), now)
        self._listed_objects = {}
        self._listed_at = self._nothing_missed_until = self._last_heard_at = now
        self._catching_up_until = OPEN  # Until the watch opens.
        if self._taken_over_from:
            shared_scope = self._taken_over_from.scope or source.scope
            gap_start = self._taken_over_from.time
            self._unconfirmed_bridge = self._open_span(shared_scope, gap_start, end=now)
        else:
            state.known_at[source.namespace] = now  # The next list's differences date from here.
        self._current_span = self._open_span(source.scope, now) if source.is_watched else None

    def _add_events(self, events: Iterable[tuple[str, Body]], version: str) -> None:
        """Record a batch of watch events, each a type and an object, up to a resourceVersion.

        The batch that only says that the watch has opened has an empty `version`.
        """
        now = time.time()
        if self._catching_up_until == OPEN:  # This is the first batch since the list.
            self._catching_up_until = now + CATCH_UP_SECONDS if self._taken_over_from else now
        if now - self._last_heard_at > _MAX_SILENCE_SECONDS:  # This machine has been asleep.
            # The period recorded as missing no change ends, and starts again with the replay.
            self._end_span()
            self._resume()
        self._last_heard_at = now
        for event_type, obj in events:
            namespace, _ = name = _name_of(obj)
            is_in_the_list = 0 < resource_version_of(obj) <= self._list_version
            # Skip what the list showed, unless the namespace is replayed from an earlier watch.
            if self._replays(namespace) or not is_in_the_list:
                self._record_event(name, event_type, self._snapshot_if_recorded(obj), now)
        self._seen_version = max(self._seen_version, version_number(version))
        if version and now >= self._catching_up_until:
            self._nothing_missed_until = now
            self._confirm_bridge()

    def _confirm_bridge(self) -> None:
        """Keep the bridge in the recording for good: `_end_span` withdraws an unconfirmed one."""
        self._unconfirmed_bridge = None

    def _end_span(self) -> None:
        """End the current span at the last moment when nothing had been missed.

        An unconfirmed bridge is withdrawn. If there is none, that moment is also kept in
        `known_at`, as the time from which the next list's differences date.
        """
        if self._current_span is not None:
            # A span of no length is dropped, so keep a short one if the watch was open but idle.
            watch_has_opened = self._unconfirmed_bridge is None and self._catching_up_until != OPEN
            earliest_end = self._listed_at + _SHORTEST_SPAN_SECONDS if watch_has_opened else 0
            end = max(self._nothing_missed_until, earliest_end)
            self._recording.end_span(self._current_span, end)
            if self._unconfirmed_bridge is None:
                self._state.known_at[self._source.namespace] = self._nothing_missed_until
        if self._unconfirmed_bridge is not None:
            self._recording.end_span(self._unconfirmed_bridge, end=0)  # It then covers nothing.
        self._current_span = self._unconfirmed_bridge = None

    def _resume(self) -> None:
        """Open a new span from where the last one ended, unless a span is open already."""
        if self._current_span is None:
            self._last_heard_at = time.time()
            # A resumed watch replays what it missed. Events until this time count as replayed.
            self._catching_up_until = self._last_heard_at + CATCH_UP_SECONDS
            self._current_span = self._open_span(self._source.scope, self._nothing_missed_until)

    def stop(self) -> None:
        """End the period recorded as missing no change, and let the next watch go on from here."""
        now, source = time.time(), self._source
        # The next may do so only if this one has caught up, and has not been silent for too long.
        is_current = self._catching_up_until <= now <= self._last_heard_at + _MAX_SILENCE_SECONDS
        if self._current_span is not None and is_current:
            self._nothing_missed_until = now
            self._confirm_bridge()
            self._state.stopped_at = _WatchEnd(
                source.namespace, source.scope, self._seen_version, now
            )
        self._end_span()

    def _replays(self, namespace: str) -> bool:
        """Tell whether this watch continues an earlier one, and replays a namespace's events."""
        earlier_watch = self._taken_over_from  # Its namespace is empty if it watched them all.
        return earlier_watch is not None and earlier_watch.namespace in ("", namespace)

    def _open_span(self, scope: str, start: float, end: float = OPEN) -> int:
        """Record a period in which no change to this kind is missed, and return its number."""
        api, plural = self._source.api, self._source.plural
        # `scope` is a namespace, or empty for all. An OPEN end is set later, by that number.
        span = Span(api.group, api.kind, plural, scope, start, end, api.namespaced)
        return self._recording.open_span(span)

    def _snapshot_if_recorded(self, obj: Body) -> Snapshot | None:
        """Encode an object for the recording; None for one that is not recorded."""
        return Snapshot.of(obj, self._source.api) if is_recorded(obj) else None

    def _record_event(
        self, name: _NamespaceAndName, event_type: str, seen: Snapshot | None, now: float
    ) -> None:
        """Record one watch event, and remember the object and when it last changed.

        `seen` is None for an object whose changes are not recorded, such as a controlled pod. A
        delete counts from when it is asked for, even if a finalizer then holds the object.
        """
        known = self._state.objects.pop(name, None)
        if seen is None:
            return
        changed_at = known.changed_at if known else 0
        # An unknown object that is not ADDED has lost its controller, and was not just created.
        if known or event_type == "ADDED":
            # A replayed event happened at some time since `earliest`. 0 means just now.
            earliest = self._nothing_missed_until if now < self._catching_up_until else 0
            # An event older than the list is a replay, from after the earlier watch stopped.
            if self._taken_over_from and seen.resource_version <= self._list_version:
                earliest = self._taken_over_from.time
            before = _unless_terminating(known.snapshot if known else None)
            after = None if event_type == "DELETED" else _unless_terminating(seen)
            if self._record(name, before, after, seen.resource_version, earliest, now):
                changed_at = now
        if event_type != "DELETED":
            self._state.objects[name] = _Known(seen, changed_at)

    def _record_net_change(self, name: _NamespaceAndName, now: float) -> None:
        """Record how an object differs between the new list and when its kind was last known.

        A first list has nothing to be compared with, and only remembers the object. A new uid gives
        a delete and a create. Objects that are not recorded, such as a controller's pods, are
        listed with None for their snapshot.
        """
        namespace, _ = name
        known, seen = self._state.objects.pop(name, None), self._listed_objects.get(name)
        last_known_at = max(self._state.known_at.get(scope, 0) for scope in ("", namespace))
        changed_at = known.changed_at if known else 0
        before = _unless_terminating(known.snapshot if known else None)
        after = _unless_terminating(seen)
        creation_cutoff = last_known_at - _MAX_SILENCE_SECONDS
        if not known and after and after.created - self._clock_offset() < creation_cutoff:
            after = None  # It is not new: it was only left out while it had a controller.
        is_listed_but_unrecorded = seen is None and name in self._listed_objects  # Not a delete.
        if last_known_at and not is_listed_but_unrecorded:
            is_the_same = before and after and before.uid == after.uid
            steps = [(before, after)] if is_the_same else [(before, None), (None, after)]
            earliest = max(last_known_at, changed_at)
            # Each step needs a positive resourceVersion to sort by. The last gets the list's own.
            first_sequence = max(self._list_version, 2) + 1 - len(steps)
            for sequence, step in enumerate(steps, first_sequence):
                if self._record(name, *step, sequence, earliest, now, is_net=True):
                    changed_at = now
        if seen:
            self._state.objects[name] = _Known(seen, changed_at)

    def _record(
        self,
        name: _NamespaceAndName,
        before: Snapshot | None,
        after: Snapshot | None,
        sequence: int,
        earliest: float,
        now: float,
        *,
        is_net: bool = False,
    ) -> bool:
        """Record the change between two versions of an object, and tell whether there was one.

        It happened between `earliest` and `now`, or at `now` if `earliest` is 0. `sequence` is its
        resourceVersion. `is_net` means that it is only the difference between two lists.
        """
        api = self._source.api
        declared = declared_change(api.group_kind, before, after)  # What a person changed, if any.
        if declared is None:
            return False
        has_write_time = declared.written_at and not is_net  # It comes from managedFields.
        written_at = declared.written_at - self._clock_offset() if has_write_time else 0
        changed_at, earliest = _date_change(written_at, earliest, now, is_net=is_net)
        change = RecentChange(
            changed_at,
            Address(self._source.target, api.group, api.kind, *name),
            ", ".join(declared.writers),
            declared.summary,
            action=declared.action,
            values=declared.versions,
            earliest=earliest,
            sequence=max(sequence, 1),  # 0 would mean that no watch saw it.
            is_net=is_net,
            why_irreversible=declared.why_irreversible,
        )
        self._recording.add(change)
        return True


def _date_change(
    written_at: float, earliest: float, arrived_at: float, *, is_net: bool
) -> tuple[float, float]:
    """Return the latest and the earliest time of a change. An earliest of 0 means an exact time.

    `written_at` is the time in managedFields by our clock, or 0. `earliest` is set for a replayed
    event, and for a difference between two lists (`is_net`).
    """
    just_now = arrived_at - _LATE_SECONDS
    oldest_believable = (earliest or arrived_at - _MAX_SILENCE_SECONDS) - _LATE_SECONDS
    if oldest_believable <= written_at < just_now:
        # The event arrived late, so go by managedFields, whose times are in whole seconds.
        return max(written_at + _END_OF_SECOND, earliest), 0
    is_arrival_exact_enough = not is_net and max(written_at, earliest) >= just_now
    return arrived_at, 0 if is_arrival_exact_enough else earliest


def _unless_terminating(snapshot: Snapshot | None) -> Snapshot | None:
    """Return a snapshot, unless its object has been deleted and only waits to go."""
    return None if snapshot is None or snapshot.is_terminating else snapshot


def _name_of(obj: Body) -> _NamespaceAndName:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
