"""Keeps one cluster's recording in memory, within bounds of size and age."""

import time
from collections import deque
from collections.abc import Callable

from kconsole.model.coverage import OPEN, Span
from kconsole.model.timeline import Observation, Recordable, Records, Versions

MAX_ENTRIES = 5000
MAX_BYTES = 24 * 2**20
MAX_AGE_SECONDS = 7 * 24 * 3600
_MAX_SPANS = 20_000


class Recording:
    """The latest entries (changes and observations), and the spans in which none is missing.

    A span is a period in which one kind was watched without a gap; its end is `OPEN` while that
    lasts. `on_entry` and `on_span` are callbacks, by which a recorder also writes them to disk.
    """

    def __init__(self) -> None:
        """Start empty. Entries are what happened; spans are the periods watched without a gap."""
        self.on_entry: Callable[[Recordable], None] = lambda _: None
        self.on_span: Callable[[int, Span], None] = lambda *_: None
        """Is told of each new or changed span, and of the number that tells it from the others."""
        self._entries: deque[Recordable] = deque()
        self._bytes = 0
        self._spans: dict[int, Span] = {}
        self._last_span_number = 0
        self._last_dropped_at = 0.0  # The recording is incomplete up to this time.

    def add(self, entry: Recordable) -> None:
        self._entries.append(entry)
        self._bytes += _size(entry)
        self.on_entry(entry)  # A recorder may have set this callback, to write it to disk.
        self._drop_oldest()

    def open_span(self, span: Span) -> int:
        """Add a period of unbroken watching, and return the number by which its end can be set.

        Beyond the limit, the oldest span that has ended is forgotten.
        """
        self._last_span_number += 1
        self._spans[self._last_span_number] = span
        self.on_span(self._last_span_number, span)  # A recorder may write it to disk.
        if len(self._spans) > _MAX_SPANS:
            del self._spans[next(n for n, each in self._spans.items() if each.end != OPEN)]
        return self._last_span_number

    def end_span(self, number: int, end: float) -> None:
        """Set the end of a period of unbroken watching. Forget one that ends before it starts."""
        if span := self._spans.get(number):
            self._spans[number] = span._replace(end=max(end, span.start))
            # A recorder may have written it to disk as open, so it is told even of an empty one.
            self.on_span(number, self._spans[number])
            if end <= span.start:
                del self._spans[number]

    def records(self) -> Records:
        """Return the entries, and the watched periods (spans) from which none has been dropped."""
        self._drop_oldest()
        since = max(self._last_dropped_at, time.time() - MAX_AGE_SECONDS)
        spans = (each for each in self._spans.values() if each.end > since)
        return Records(
            list(self._entries), [each._replace(start=max(each.start, since)) for each in spans]
        )

    def _drop_oldest(self) -> None:
        """Drop the oldest entries until the rest are within the limits of number, size and age."""
        entries, too_old = self._entries, time.time() - MAX_AGE_SECONDS
        while entries and (
            len(entries) > MAX_ENTRIES or self._bytes > MAX_BYTES or entries[0].time < too_old
        ):
            dropped = entries.popleft()
            self._bytes -= _size(dropped)
            self._last_dropped_at = max(self._last_dropped_at, dropped.time)


def _size(entry: Recordable) -> int:
    """Estimate an entry's bytes: a problem's texts, or a change's stored before and after."""
    if isinstance(entry, Observation):
        return sum(map(len, (*entry.details, *entry.quoted)))
    versions = entry.values if isinstance(entry.values, Versions) else ()
    return sum(len(each.content) + len(each.undo_data) for each in versions if each)
