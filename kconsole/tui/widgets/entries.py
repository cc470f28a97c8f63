"""Draws a list whose entries take several lines each, with a cursor that covers a whole entry."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual.geometry import Size
from textual.strip import Strip

from kconsole.display.lines import Line, TextStyle, line, text_of
from kconsole.model.text import age_since
from kconsole.tui.widgets.render import fit_to_width, render_strip, wrap_line
from kconsole.tui.widgets.scrolling import Scrolling

_AGE_WIDTH = 5
_MAX_ROWS_OF_A_LINE = 3


class Entry(NamedTuple):
    lines: Sequence[Line]
    since: float = 0
    """The Unix time whose age stands at the right of its first line; 0 for none."""


class EntryList(Scrolling):
    def __init__(self, on_move: Callable[[], None]) -> None:
        super().__init__()
        self.index = 0
        """The number of the entry under the cursor."""
        self.notice: Line = ()
        """What to say in place of entries, while there are none."""
        self._on_move = on_move
        self._entries: Sequence[Entry] = ()
        self._rows: list[Line] = []
        self._starts = [0]
        """The first row of each entry, and then the number of rows."""

    def on_mount(self) -> None:
        self.set_interval(5, self.refresh)  # Ages grow.

    def on_resize(self) -> None:
        self.show(self._entries, self.index)

    def show(self, entries: Sequence[Entry], index: int) -> None:
        """Replace the entries, and put the cursor on one."""
        self._entries, self._rows, self._starts = entries, [], [0]
        for entry in entries:
            self._rows += (row for each in entry.lines for row in self._wrap(each))
            self._starts.append(len(self._rows))
        self.virtual_size = Size(self.size.width - 1, len(self._rows))
        self._select(index, scroll=index != self.index)

    def move_to(self, line: int) -> None:
        """Move the cursor to the entry that has this row."""
        self._select(self._entry_at(line))

    def action_down(self) -> None:
        self._select(self.index + 1)

    def action_up(self) -> None:
        self._select(self.index - 1)

    def action_page_down(self) -> None:
        """Bring the first entry that is not wholly in view to the top."""
        self._turn_to(self._entry_at(self.scroll_offset.y + self.size.height))

    def action_page_up(self) -> None:
        self._turn_to(self._entry_at(max(0, self.scroll_offset.y - self.size.height)))

    def _turn_to(self, index: int) -> None:
        self._select(index)
        self.scroll_to(y=self.cursor, animate=False, immediate=True, force=True)

    def render_line(self, y: int) -> Strip:
        if not self._entries:
            notice = wrap_line((("   ", TextStyle.PLAIN), *self.notice), self.size.width - 2)
            return render_strip(self, notice[y - 1] if 0 < y <= len(notice) else ())
        number = self.scroll_offset.y + y
        if number >= len(self._rows):
            return render_strip(self, ())
        index, row = self._entry_at(number), self._rows[number]
        is_first, under_cursor = number == self._starts[index], index == self.index
        if is_first:
            padding = fit_to_width(text_of(row), self._text_width)[len(text_of(row)) :]
            age = age_since(self._entries[index].since).rjust(_AGE_WIDTH)
            row = (*row, (padding + age, TextStyle.MUTED))
        pointer = line(("▸" if is_first and under_cursor else " ", TextStyle.ACCENT))
        return render_strip(self, (*pointer, *row), cursor=under_cursor)

    @property
    def _text_width(self) -> int:
        return self.size.width - _AGE_WIDTH - 2  # The pointer and the scroll bar take one each.

    def _wrap(self, text: Line) -> list[Line]:
        """Wrap a line, cutting off what would push the other entries out of sight."""
        rows = wrap_line(text, self._text_width - 1)
        if len(rows) <= _MAX_ROWS_OF_A_LINE:
            return rows
        *whole, last = rows[:_MAX_ROWS_OF_A_LINE]
        return [*whole, (*last, ("…", TextStyle.MUTED))]

    def _entry_at(self, row: int) -> int:
        return bisect_right(self._starts, row) - 1

    def _select(self, index: int, *, scroll: bool = True) -> None:
        """Put the cursor on an entry, and with `scroll` bring all of that into view."""
        self.index = max(0, min(index, len(self._entries) - 1))
        self.cursor = self._starts[self.index]
        if scroll and self._entries:
            lowest_top = self._starts[self.index + 1] - self.size.height
            top = min(self.cursor, max(self.scroll_offset.y, lowest_top))
            self.scroll_to(y=top, animate=False, immediate=True, force=True)
        self.refresh()
        self._on_move()
