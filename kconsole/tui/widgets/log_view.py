"""Shows a log that may grow by thousands of lines a second, by rendering only what is in sight."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from textual.events import MouseScrollDown, MouseScrollUp

from kconsole.display.lines import Line, text_of
from kconsole.display.logs import LogFormat, log_line, searchable
from kconsole.model.logs import LogLine
from kconsole.tui.widgets.render import cut_line, slice_line, wrap_line
from kconsole.tui.widgets.text import TextView

_WHEEL_ROWS = 3


class _Place(NamedTuple):
    """One row on screen: a line, and a row of that line where it is wrapped."""

    line: int
    row: int = 0


class LogView(TextView):
    """A log that follows its end. Scrolled back, it freezes on the lines that it had."""

    def __init__(self, on_scroll: Callable[[], None]) -> None:
        super().__init__()
        self.format = LogFormat()
        self.wraps = True
        self.notice: Line = ()
        """What to say while there are no lines."""
        self._on_scroll = on_scroll
        self._live: Sequence[LogLine] = ()
        self._frozen: Sequence[LogLine] = ()
        self._top: _Place | None = None
        """None while it follows."""
        self._slid_by = 0

    @property
    def is_following(self) -> bool:
        return self._top is None

    @property
    def entries(self) -> Sequence[LogLine]:
        """Return the lines in view: the live ones, or those frozen on scrolling back."""
        return self._live if self._top is None else self._frozen

    @property
    def text(self) -> str:
        return "".join(f"{text_of(log_line(each, self.format))}\n" for each in self.entries)

    def follow(self, entries: Sequence[LogLine]) -> None:
        """Show the end of these lines."""
        self._live, self._frozen, self._top, self._match_line = entries, (), None, -1
        self.redraw()

    def redraw(self) -> None:
        """Render just the rows that fit on screen, or the notice if there are none."""
        number, row = self._top or self._last_top()
        rows: list[Line] = []
        while number < len(self.entries) and len(rows) < self.size.height:
            rows += self._rows_at(number)[row:]
            number, row = number + 1, 0
        shown = [(0, each) for each in rows or wrap_line(self.notice, self._wrap_width)]
        if shown != self._rows:
            self._rows = shown
            self.refresh()

    def slide(self, direction: int) -> None:
        """Scroll unwrapped lines sideways by half a screen: 1 to the right, -1 to the left."""
        self._slid_by = max(0, self._slid_by + direction * (self.size.width // 2))
        self.redraw()

    def find(self, step: int = 1) -> bool:
        """Go to the next match in this direction. The first is the latest."""
        entries, wanted = self.entries, self.search_text.lower()
        start, step = (len(entries), -1) if self._match_line < 0 else (self._match_line, step)
        for number in ((start + step * n) % len(entries) for n in range(1, len(entries) + 1)):
            if wanted in searchable(entries[number].text).lower():
                self._freeze_at(min(_Place(max(0, number - 2)), self._last_top()))
                self._match_line = number
                return True
        return False

    def on_resize(self) -> None:
        """Wrap to the new width, keeping the same line at the top."""
        self._width = self._wrap_width
        self._top = self._top and _Place(self._top.line)
        self.redraw()

    def on_mouse_scroll_up(self, _: MouseScrollUp) -> None:
        self._move_by(-_WHEEL_ROWS)

    def on_mouse_scroll_down(self, _: MouseScrollDown) -> None:
        self._move_by(_WHEEL_ROWS)

    def action_top(self) -> None:
        self._freeze_at(_Place(0))

    def action_bottom(self) -> None:
        self.follow(self._live)
        self._on_scroll()

    def _move_by(self, lines: int) -> None:
        """Scroll by so many rows. On reaching the end, follow the log again."""
        last = self._last_top()
        top = self._moved(self._top or last, lines)
        if top >= last:
            self.action_bottom()
        else:
            self._freeze_at(top)

    def _freeze_at(self, top: _Place) -> None:
        """Stop following the log, and show it from this place on."""
        if self._top is None:
            self._frozen = list(self._live)
        self._top = top
        self.redraw()
        self._on_scroll()

    def _last_top(self) -> _Place:
        """Return the top row of a screen that ends with the last line."""
        return self._moved(_Place(len(self.entries)), -self.size.height)

    def _moved(self, place: _Place, rows: int) -> _Place:
        """Return the place that is so many wrapped rows below another, or above if negative."""
        number, row = place.line, place.row + rows
        while row < 0 < number:
            number -= 1
            row += len(self._rows_at(number))
        while number < len(self.entries) and row >= (height := len(self._rows_at(number))):
            number, row = number + 1, row - height
        return _Place(number, max(0, row))

    def _rows_at(self, number: int) -> list[Line]:
        """Render the log line with this index as its rows on screen."""
        slid_by = None if self.wraps else self._slid_by
        return _rows_of(self.entries[number], self.format, self._wrap_width, slid_by)


@lru_cache(maxsize=256)
def _rows_of(entry: LogLine, log_format: LogFormat, width: int, slid_by: int | None) -> list[Line]:
    """Render a line: wrapped or, given how far it is scrolled sideways, cut."""
    text = log_line(entry, log_format)
    if slid_by is None:
        return wrap_line(text, width)
    text = tuple((part.replace("\t", "    "), style) for part, style in text)
    return [cut_line(slice_line(text, slid_by, slid_by + width + 1), width)]
