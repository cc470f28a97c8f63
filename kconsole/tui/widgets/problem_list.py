"""Draws problems in columns and groups, with a cursor that covers all the rows of one."""

import textwrap
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import zip_longest

from rich.cells import cell_len
from textual.geometry import Size
from textual.strip import Strip

from kconsole.display.lines import Line, TextStyle, hanging, line, text_of
from kconsole.display.problems import ProblemRow
from kconsole.model.text import age_since
from kconsole.tui.widgets.render import fit_to_width, render_strip, wrap_line
from kconsole.tui.widgets.scrolling import Scrolling

_AGE_WIDTH = 4
_MARGINS = 11
"""The pointer, the glyph, the gaps between columns, and the scroll bar."""
_MAX_CAUSE_ROWS = 3


class ProblemList(Scrolling):
    """The list of problems, each on several rows, under a heading for each group.

    `index` is the number of the problem under the cursor, and `cursor` is its first screen row.
    `_first_rows` has each problem's first row, any heading above it included, and then the total.
    """

    def __init__(self, on_move: Callable[[], None]) -> None:
        super().__init__()
        self.index = 0
        self.notice: Line = ()
        """What to say in place of problems, while there are none."""
        self._on_move = on_move
        self._entries: Sequence[ProblemRow] = ()
        self._rows: list[Line] = []
        self._first_rows = [0]
        self._heading_rows: set[int] = set()

    def on_mount(self) -> None:
        """Redraw every few seconds, to keep the problems' ages current."""
        self.set_interval(5, self.on_resize)

    def on_resize(self) -> None:
        self.show(self._entries, self.index)

    def show(self, entries: Sequence[ProblemRow], index: int) -> None:
        """Replace the problems, and put the cursor on one."""
        self._entries, self._rows, self._first_rows, self._heading_rows = entries, [], [0], set()
        widths, group = self._column_widths(), ""
        for entry in entries:
            if entry.group != group:
                self._add_heading(group := entry.group, widths)
            self._rows += _rows_of(entry, widths)
            self._first_rows.append(len(self._rows))
        self.virtual_size = Size(self.size.width - 1, len(self._rows))
        # Scroll only if the cursor moves, so that a redraw leaves the user's scrolling alone.
        self._select(index, scroll=index != self.index)

    def move_to(self, line: int) -> None:
        """Move the cursor to the entry that has this row."""
        self._select(self._problem_at_row(line))

    def action_down(self) -> None:
        self._select(self.index + 1)

    def action_up(self) -> None:
        self._select(self.index - 1)

    def action_page_down(self) -> None:
        """Bring the first entry that is not wholly in view to the top."""
        self._select_at_top(self._problem_at_row(self.scroll_offset.y + self.size.height))

    def action_page_up(self) -> None:
        self._select_at_top(self._problem_at_row(max(0, self.scroll_offset.y - self.size.height)))

    def _select_at_top(self, index: int) -> None:
        """Put the cursor on a problem, and scroll that to the top."""
        self._select(index)
        self.scroll_to(y=self.cursor, animate=False, immediate=True, force=True)

    def render_line(self, y: int) -> Strip:
        """Draw a screen line, highlighting all rows of the cursor's problem; or the notice."""
        if not self._entries:
            notice = wrap_line((("   ", TextStyle.PLAIN), *self.notice), self.size.width - 2)
            # The notice starts on the second line; `()` is a blank one.
            return render_strip(self, notice[y - 1] if 0 < y <= len(notice) else ())
        number = self.scroll_offset.y + y
        if number >= len(self._rows):
            return render_strip(self, line=())
        under_cursor = (
            self._problem_at_row(number) == self.index and number not in self._heading_rows
        )
        is_first = number - 1 in self._heading_rows or number == self._first_rows[self.index]
        pointer = line(("▸" if is_first and under_cursor else " ", TextStyle.ACCENT))
        return render_strip(self, (*pointer, *self._rows[number]), cursor=under_cursor)

    def _column_widths(self) -> tuple[int, int, int]:
        """Share the width between the columns: the resource, the cause, and what that breaks."""
        room = max(20, self.size.width - _MARGINS - _AGE_WIDTH)
        names = (cell_len(text) for entry in self._entries for text in entry.where)
        # The first column also holds the headings of the groups, such as "Not checked".
        where = min(max(len("Not checked"), *names, 0), room * 2 // 5)
        breaks = min(max(len("BREAKS"), *(len(e.breaks) for e in self._entries), 0), room // 4)
        return where, room - where - breaks, breaks

    def _add_heading(self, group: str, widths: tuple[int, int, int]) -> None:
        """Start a group: the first one with the columns' titles, any other after a blank row."""
        name_width, cause_width, breaks_width = widths
        titles = f"  {'CAUSE':<{cause_width}}  {'BREAKS':<{breaks_width}}  {'AGE':>{_AGE_WIDTH}}"
        name = (f"{group:<{name_width + 2}}", TextStyle.ACCENT)
        rows = [(), line(name)] if self._rows else [line(name, (titles, TextStyle.MUTED))]
        self._heading_rows.update(range(len(self._rows), len(self._rows) + len(rows)))
        self._rows += rows

    def _problem_at_row(self, row: int) -> int:
        """Return the index of the problem that a row belongs to."""
        return bisect_right(self._first_rows, row) - 1

    def _select(self, index: int, *, scroll: bool = True) -> None:
        """Put the cursor on a problem. With `scroll`, show all of it, or its start if too tall."""
        self.index = max(0, min(index, len(self._entries) - 1))
        self.cursor = self._first_rows[self.index]
        if scroll and self._entries:
            top_to_show_end = self._first_rows[self.index + 1] - self.size.height
            top = min(self.cursor, max(self.scroll_offset.y, top_to_show_end))
            self.scroll_to(y=top, animate=False, immediate=True, force=True)
        self.refresh()
        self._on_move()


def _rows_of(entry: ProblemRow, widths: tuple[int, int, int]) -> list[Line]:
    """Lay one problem out: its resource's name above its kind, and its cause wrapped beside them.

    The first row ends with what the problem breaks, and its age. A problem with no kind is one text
    across the whole width.
    """
    name_width, cause_width, breaks_width = widths
    _name, kind, *_ = entry.where
    if not kind:
        return wrap_line(hanging((*entry.glyph, *line(" ")), line(entry.cause)), sum(widths))
    text = text_of(line(entry.cause))
    causes = textwrap.wrap(text, cause_width, max_lines=_MAX_CAUSE_ROWS, placeholder=" …")
    rows = [
        line(
            (
                fit_to_width(text_of(line(name)), name_width),
                TextStyle.MUTED if n else TextStyle.STRONG,
            ),
            f"  {fit_to_width(part, cause_width)}",
        )
        for n, (name, part) in enumerate(zip_longest(entry.where, causes, fillvalue=""))
    ]
    age = age_since(entry.since).rjust(_AGE_WIDTH)
    end = line(f"  {fit_to_width(entry.breaks, breaks_width)}", (f"  {age}", TextStyle.MUTED))
    first, *others = rows
    return [(*entry.glyph, *line(" "), *first, *end), *((*line("  "), *row) for row in others)]
