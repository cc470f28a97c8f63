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
    Sighting,
    declared_change,
    is_recorded,
    sequence_of,
    version_number,
)
from kconsole.providers.kubernetes.recording.memory import Recording

CATCH_UP_SECONDS = 1
"""How long a resumed watch gets to deliver what it missed, or a 410; nothing marks the end."""
_HAND_OVER_SECONDS = 60
"""For how long after one scan's watch has stopped, the next scan's goes on from there."""
_SILENCE_SECONDS = 60
"""The server ends each watch sooner, so after a longer silence this machine has been asleep."""
_MOMENT = 0.001
_LATE_SECONDS = 5
"""An event that arrives within so long of its write is given the time of its arrival."""

_Name = tuple[str, str]
"""A namespace and a name."""


class _Known(NamedTuple):
    sighting: Sighting
    changed_at: float
    """When its last recorded change arrived; 0 if none has."""


class _Position(NamedTuple):
    """Where a watch stopped, having missed nothing."""

    namespace: str
    scope: str
    version: int
    time: float


@dataclass
class KindState:
    """What is known of one kind's objects. It outlasts the scans that watch them."""

    objects: dict[_Name, _Known] = field(default_factory=dict)
    known_at: dict[str, float] = field(default_factory=dict)
    """When `objects` was last current, by the namespace of a list; empty for all."""
    stopped_at: _Position | None = None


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
    """Records the changes that one list and its watch deliver.

    It also keeps the spans of time in which it is certain that no change was missed.
    """

    def __init__(
        self,
        recording: Recording,
        state: KindState,
        source: FeedSource,
        clock_offset: Callable[[], float],
    ) -> None:
        """`clock_offset` gives the seconds by which the server's clock is ahead of ours."""
        self._recording, self._state, self._source = recording, state, source
        self._clock_offset = clock_offset
        self._listed: dict[_Name, Sighting | None] = {}
        self._list_version = 0
        self._version = 0
        """The resourceVersion up to which every event has been seen."""
        self._continued: _Position | None = None
        """Where the last scan's watch stopped, if this one goes on from there."""
        self._certain_at = 0.0
        """The last moment at which nothing had been missed."""
        self._listed_at = self._heard_at = 0.0
        self._catching_up_until = 0.0
        """OPEN while a watch has yet to open."""
        self._span: int | None = None
        self._bridge: int | None = None
        """The span from the last scan's watch to this one's list, while a 410 may undo it."""

    def resume_from(self) -> str:
        """Return the resourceVersion to watch from after a list; empty for the list's own."""
        return str(self._continued.version) if self._continued else ""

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
                    self._bridge = None  # A 410 would have come first.
                self._end_span()
            case WatchExpired():
                self._end_span()
            case WatchResumed():
                self._resume()

    def add_to_list(self, objects: Iterable[Body], *, first: bool) -> None:
        """Collect one page of a list. A first page ends the covered span, and starts afresh."""
        if first:
            self._end_span()
            self._listed, self._continued = {}, None
        self._listed.update((_name_of(obj), self._sighting(obj)) for obj in objects)

    def end_list(self, version: str) -> None:
        """Record how a finished list differs from what was known, and open a covered span.

        If the last scan's watch stopped only just now, it is resumed instead, and its events will
        tell.
        """
        now, source, state = time.time(), self._source, self._state
        self._version = self._list_version = version_number(version)
        last_watch, state.stopped_at = state.stopped_at, None
        if last_watch and source.is_watched and now - last_watch.time <= _HAND_OVER_SECONDS:
            overlap = len({last_watch.namespace, source.namespace} - {""}) <= 1
            self._continued = (
                last_watch if overlap and 0 < last_watch.version <= self._version else None
            )
        known_names = [name for name in state.objects if source.namespace in ("", name[0])]
        for name in dict.fromkeys((*known_names, *self._listed)):
            if not self._continues(name[0]):
                self._record_net_change(name, now)
        self._listed = {}
        self._listed_at = self._certain_at = self._heard_at = now
        self._catching_up_until = OPEN
        if self._continued:
            narrower = self._continued.scope or source.scope
            self._bridge = self._open_span(narrower, self._continued.time, now)
        else:
            state.known_at[source.namespace] = now
        self._span = self._open_span(source.scope, now) if source.is_watched else None

    def _add_events(self, events: Iterable[tuple[str, Body]], version: str) -> None:
        """Record a batch of events, each a type and an object. A watch opens with no version."""
        now = time.time()
        if self._catching_up_until == OPEN:
            self._catching_up_until = now + CATCH_UP_SECONDS if self._continued else now
        if now - self._heard_at > _SILENCE_SECONDS:
            self._end_span()
            self._resume()
        self._heard_at = now
        for event_type, obj in events:
            name = _name_of(obj)
            if self._continues(name[0]) or not 0 < sequence_of(obj) <= self._list_version:
                self._record_event(name, event_type, self._sighting(obj), now)
        self._version = max(self._version, version_number(version))
        if version and now >= self._catching_up_until:
            self._certain_at, self._bridge = now, None

    def _end_span(self) -> None:
        """End the covered span at the last moment at which nothing had been missed."""
        if self._span is not None:
            # A kind that was idle from its list to the break still counts as watched until then.
            has_opened = self._bridge is None and self._catching_up_until != OPEN
            end = max(self._certain_at, self._listed_at + _MOMENT if has_opened else 0)
            self._recording.end_span(self._span, end)
            if self._bridge is None:
                self._state.known_at[self._source.namespace] = self._certain_at
        if self._bridge is not None:
            self._recording.end_span(self._bridge, 0)
        self._span = self._bridge = None

    def _resume(self) -> None:
        """Note that the watch goes on where it broke off, which closes the gap."""
        if self._span is None:
            self._heard_at = time.time()
            self._catching_up_until = self._heard_at + CATCH_UP_SECONDS
            self._span = self._open_span(self._source.scope, self._certain_at)

    def stop(self) -> None:
        """End the feed, and if it is up to date, leave its position for the next."""
        now, source = time.time(), self._source
        is_current = self._catching_up_until <= now <= self._heard_at + _SILENCE_SECONDS
        if self._span is not None and is_current:
            self._certain_at, self._bridge = now, None
            self._state.stopped_at = _Position(source.namespace, source.scope, self._version, now)
        self._end_span()

    def _continues(self, namespace: str) -> bool:
        """Tell whether this watch replays a namespace's events from where the last one stopped."""
        return self._continued is not None and self._continued.namespace in ("", namespace)

    def _open_span(self, scope: str, start: float, end: float = OPEN) -> int:
        """Record that this kind is covered from a time on, and return the span's number."""
        api, plural = self._source.api, self._source.plural
        span = Span(api.group, api.kind, plural, scope, start, end, api.namespaced)
        return self._recording.open_span(span)

    def _sighting(self, obj: Body) -> Sighting | None:
        """Encode an object for the recording; None for one that is not recorded."""
        return Sighting.of(obj, self._source.api) if is_recorded(obj) else None

    def _record_event(
        self, name: _Name, event_type: str, seen: Sighting | None, now: float
    ) -> None:
        """Record one watch event, and remember the object's new version.

        A delete counts from when it is asked for, even if a finalizer then holds the object.
        """
        known = self._state.objects.pop(name, None)
        if seen is None:
            return
        changed_at = known.changed_at if known else 0
        # What a controller lets go of is new to the recording, and yet was not just created.
        if known or event_type == "ADDED":
            earliest = self._certain_at if now < self._catching_up_until else 0
            if self._continued and seen.sequence <= self._list_version:
                earliest = self._continued.time
            before = _unless_terminating(known.sighting if known else None)
            after = None if event_type == "DELETED" else _unless_terminating(seen)
            if self._record(name, before, after, seen.sequence, earliest, now):
                changed_at = now
        if event_type != "DELETED":
            self._state.objects[name] = _Known(seen, changed_at)

    def _record_net_change(self, name: _Name, now: float) -> None:
        """Record how an object of the new list differs from when it was last known, if ever."""
        known, seen = self._state.objects.pop(name, None), self._listed.get(name)
        since = max(self._state.known_at.get(scope, 0) for scope in ("", name[0]))
        changed_at = known.changed_at if known else 0
        before, after = (
            _unless_terminating(known.sighting if known else None),
            _unless_terminating(seen),
        )
        if not known and after and after.created - self._clock_offset() < since - _SILENCE_SECONDS:
            after = None  # A controller has let go of it.
        if since and (seen or name not in self._listed):
            is_the_same = before and after and before.uid == after.uid
            steps = [(before, after)] if is_the_same else [(before, None), (None, after)]
            earliest = max(since, changed_at)
            for sequence, step in enumerate(steps, max(self._list_version, 2) + 1 - len(steps)):
                if self._record(name, *step, sequence, earliest, now, is_net=True):
                    changed_at = now
        if seen:
            self._state.objects[name] = _Known(seen, changed_at)

    def _record(
        self,
        name: _Name,
        before: Sighting | None,
        after: Sighting | None,
        sequence: int,
        earliest: float,
        now: float,
        *,
        is_net: bool = False,
    ) -> bool:
        """Record the change between two versions of an object, and tell whether there was one.

        It happened between `earliest`, if that is not 0, and `now`. `is_net` means that it is only
        the difference between two lists.
        """
        api = self._source.api
        declared = declared_change(api.group_kind, before, after)
        if declared is None:
            return False
        written = (
            declared.written_at - self._clock_offset() if declared.written_at and not is_net else 0
        )
        just_now = now - _LATE_SECONDS
        arrived_late = (earliest or now - _SILENCE_SECONDS) - _LATE_SECONDS <= written < just_now
        if arrived_late:  # Then go by managedFields, whose times are in whole seconds.
            now, earliest = max(written + 0.999, earliest), 0
        elif not is_net and max(written, earliest) >= just_now:
            earliest = 0
        change = RecentChange(
            now,
            Address(self._source.target, api.group, api.kind, *name),
            ", ".join(declared.writers),
            declared.summary,
            action=declared.action,
            values=declared.versions,
            earliest=earliest,
            sequence=max(sequence, 1),
            is_net=is_net,
            why_irreversible=declared.why_irreversible,
        )
        self._recording.add(change)
        return True


def _unless_terminating(sighting: Sighting | None) -> Sighting | None:
    """Return a sighting, unless its object has been deleted and only waits to go."""
    return None if sighting is None or sighting.is_terminating else sighting


def _name_of(obj: Body) -> _Name:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
