"""Keeps the latest lines of merged logs in time order, within a bound on memory."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter

from kconsole.display.logs import searchable
from kconsole.model.logs import LogLine
from kconsole.tui.widgets.text_filter import TextFilter

MAX_LINES = 20_000
_MAX_CHARACTERS = 8_000_000
_TIME = attrgetter("time")


class LogBuffer:
    """The latest log lines in time order, and those of them that pass the filter."""

    def __init__(self, text_filter: TextFilter) -> None:
        self.all: list[LogLine] = []
        self.shown: list[LogLine] = []
        """Those that pass the filter."""
        self.dropped = 0  # How many of the oldest lines have made room for newer ones.
        self.received = 0  # How many lines have ever been added.
        self.text_filter = text_filter
        self._characters = 0  # The total length of `all`, which is limited too.

    def add(self, lines: Sequence[LogLine]) -> None:
        """Merge lines in, and drop the oldest beyond the bounds."""
        self.received += len(lines)
        self._characters += sum(len(each.text) for each in lines)
        _merge(self.all, lines)
        _merge(self.shown, self._matching(lines))
        excess = 0
        while len(self.all) - excess > MAX_LINES or self._characters > _MAX_CHARACTERS:
            self._characters -= len(self.all[excess].text)
            excess += 1
        dropped_from_shown = len(self._matching(self.all[:excess]))
        del self.shown[:dropped_from_shown]
        del self.all[:excess]
        self.dropped += excess

    def filter(self, text: str) -> None:
        self.text_filter = TextFilter(text)
        self.shown = list(self._matching(self.all))

    def _matching(self, lines: Sequence[LogLine]) -> Sequence[LogLine]:
        """Pick the lines whose text, pod or container matches."""
        if self.text_filter.is_empty:
            return lines
        matches = self.text_filter.matches
        return [
            each
            for each in lines
            if matches(f"{searchable(each.text)}\n{each.source.pod.name}/{each.source.container}")
        ]


def _merge(ordered: list[LogLine], lines: Sequence[LogLine]) -> None:
    """Add lines to a list that is in time order. Those of one time keep the order they came in."""
    if lines:
        start = bisect_right(ordered, min(map(_TIME, lines)), key=_TIME)
        ordered[start:] = sorted([*ordered[start:], *lines], key=_TIME)
