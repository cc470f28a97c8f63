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


class _RowPosition(NamedTuple):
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
        self._live_lines: Sequence[LogLine] = ()
        self._frozen_lines: Sequence[LogLine] = ()
        self._frozen_top: _RowPosition | None = None
        """The top row once the user has scrolled back; None while the view follows the end."""
        self._scrolled_x = 0  # How far unwrapped lines are scrolled sideways.

    @property
    def is_following(self) -> bool:
        return self._frozen_top is None

    @property
    def entries(self) -> Sequence[LogLine]:
        """Return the lines in view: the live ones, or those frozen on scrolling back."""
        return self._live_lines if self._frozen_top is None else self._frozen_lines

    @property
    def text(self) -> str:
        return "".join(f"{text_of(log_line(each, self.format))}\n" for each in self.entries)

    def follow(self, entries: Sequence[LogLine]) -> None:
        """Show these lines from their end, keep up as more are added, and forget the last match."""
        self._live_lines, self._frozen_lines, self._frozen_top = entries, (), None
        self._match_line = -1  # No line has matched a search.
        self.redraw()

    def redraw(self) -> None:
        """Render just the rows that fit on screen, or the notice if there are none."""
        number, row = self._frozen_top or self._top_when_following()
        rows: list[Line] = []
        while number < len(self.entries) and len(rows) < self.size.height:
            rows += self._rows_at(number)[row:]
            number, row = number + 1, 0
        # TextView pairs each row with its line's number, which a log does not use.
        shown = [(0, each) for each in rows or wrap_line(self.notice, self._wrap_width)]
        if shown != self._rows:
            self._rows = shown
            self.refresh()

    def slide(self, direction: int) -> None:
        """Scroll unwrapped lines sideways by half a screen: 1 to the right, -1 to the left."""
        self._scrolled_x = max(0, self._scrolled_x + direction * (self.size.width // 2))
        self.redraw()

    def find(self, step: int = 1) -> bool:
        """Go to the next line with the search text: down for 1, up for -1; False if there is none.

        A first search goes up from the end. The match is shown with two lines above it.
        """
        entries, wanted = self.entries, self.search_text.lower()
        start, step = (len(entries), -1) if self._match_line < 0 else (self._match_line, step)
        for number in ((start + step * n) % len(entries) for n in range(1, len(entries) + 1)):
            if wanted in searchable(entries[number].text).lower():
                self._freeze_at(min(_RowPosition(max(0, number - 2)), self._top_when_following()))
                self._match_line = number
                return True
        return False

    def on_resize(self) -> None:
        """Wrap to the new width, keeping the same line at the top."""
        self._width = self._wrap_width  # So that TextView's own handler does not wrap again.
        self._frozen_top = self._frozen_top and _RowPosition(self._frozen_top.line)
        self.redraw()

    def on_mouse_scroll_up(self, _: MouseScrollUp) -> None:
        self._move_by(-_WHEEL_ROWS)

    def on_mouse_scroll_down(self, _: MouseScrollDown) -> None:
        self._move_by(_WHEEL_ROWS)

    def action_top(self) -> None:
        self._freeze_at(_RowPosition(line=0))

    def action_bottom(self) -> None:
        self.follow(self._live_lines)
        self._on_scroll()

    def _move_by(self, lines: int) -> None:
        """Scroll by so many rows. On reaching the end, follow the log again."""
        top_at_end = self._top_when_following()
        top = self._offset_by_rows(self._frozen_top or top_at_end, lines)
        if top >= top_at_end:
            self.action_bottom()
        else:
            self._freeze_at(top)

    def _freeze_at(self, top: _RowPosition) -> None:
        """Stop following the log, and show it from this place on."""
        if self._frozen_top is None:
            self._frozen_lines = list(self._live_lines)
        self._frozen_top = top
        self.redraw()
        self._on_scroll()

    def _top_when_following(self) -> _RowPosition:
        """Return the top row of a screen that ends with the last line."""
        return self._offset_by_rows(_RowPosition(len(self.entries)), -self.size.height)

    def _offset_by_rows(self, place: _RowPosition, rows: int) -> _RowPosition:
        """Return the position that is so many wrapped rows below another, or above if negative."""
        number, row = place.line, place.row + rows
        while row < 0 and number > 0:  # The row is above this line, so go to the line before.
            number -= 1
            row += len(self._rows_at(number))
        while number < len(self.entries) and row >= (height := len(self._rows_at(number))):
            number, row = number + 1, row - height
        return _RowPosition(number, max(0, row))

    def _rows_at(self, number: int) -> list[Line]:
        """Render the log line with this index as its rows on screen."""
        scrolled_x = None if self.wraps else self._scrolled_x
        return _rows_of(self.entries[number], self.format, self._wrap_width, scrolled_x)


@lru_cache(maxsize=256)
def _rows_of(
    entry: LogLine, log_format: LogFormat, width: int, scrolled_x: int | None
) -> list[Line]:
    """Render a log line as screen rows: wrapped if `scrolled_x` is None, else cut from there."""
    text = log_line(entry, log_format)
    if scrolled_x is None:
        return wrap_line(text, width)
    text = tuple((part.replace("\t", "    "), style) for part, style in text)
    # One character more than fits is kept, so that a line that goes on ends in an ellipsis.
    return [cut_line(slice_line(text, scrolled_x, scrolled_x + width + 1), width)]
