"""Draws a table of any length at the cost of its visible lines."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual.geometry import Size
from textual.strip import Strip

from kconsole.display.lines import Line, TextStyle, line
from kconsole.model.problem import ProblemReport
from kconsole.model.resource import Row
from kconsole.model.state import Address
from kconsole.model.text import age_since, one_line
from kconsole.tui.widgets.render import fit_to_width, render_strip, wrap_line
from kconsole.tui.widgets.rows import Rows
from kconsole.tui.widgets.scrolling import Scrolling

_GUTTER = 4
_GAP = 2
_MIN_COLUMN_WIDTH = 10
_NAME = 1
"""The name's position among a row's texts, which are its scope, its name and its cells."""
_AGE = -1
_AGE_WIDTH = 4


class _ColumnLayout(NamedTuple):
    position: int
    """Which of a row's texts the column shows, or `_AGE`."""
    title: str
    width: int


class Table(Scrolling):
    header_height = 1

    def __init__(self, on_move: Callable[[], None]) -> None:
        super().__init__()
        self.rows = Rows()
        self.scope_title = ""
        """The heading of the scope's column; with none, it is not shown."""
        self.name_title = "NAME"
        self.has_age = True
        self.stale = False
        self.notice: Line = ()
        """What to say in place of rows, while there are none."""
        self.tracked_address: Address | None = None
        """The row that the cursor stays on while others come and go."""
        self._on_move = on_move
        self._layout: list[_ColumnLayout] = []
        self._drawn: list[Row | None] = []

    def on_mount(self) -> None:
        # Ages grow, and a state that was normal for a moment becomes a fault.
        self.set_interval(5, lambda: self.judge_by(self.rows.report))

    def on_resize(self) -> None:
        self.redraw()

    @property
    def current(self) -> Row | None:
        """Return the row under the cursor; None if no row is shown."""
        return self.rows.at(self.cursor)

    @property
    def selected_rows(self) -> list[Row]:
        """Return the marked rows that the filter shows, or else the one under the cursor."""
        marked = (
            [row for row in self.rows.shown if row.address in self.rows.marked]
            if self.rows.marked
            else []
        )
        return marked or ([self.current] if self.current else [])

    def cursor_moved(self) -> None:
        self.tracked_address = self.current.address if self.current else self.tracked_address
        self._on_move()

    def update(self, rows: Sequence[Row], gone: Sequence[Address] = ()) -> None:
        """Add, replace and drop rows, and redraw only if that can be seen."""
        widths, length = list(self.rows.widths), len(self.rows.shown)
        self.rows.update(rows, gone)
        if (
            widths != self.rows.widths
            or length != len(self.rows.shown)
            or self._visible_rows() != self._drawn
        ):
            self.redraw()

    def judge_by(self, report: ProblemReport) -> None:
        """Mark the rows by the problems in this report."""
        self.rows.judge_by(report)
        self.redraw()

    def redraw(self) -> None:
        """Fit the columns again, and keep the cursor on the tracked row."""
        self._layout = self._fit_columns()
        self.virtual_size = Size(self.size.width - 1, len(self.rows.shown) + 1)
        tracked_address = self.rows.line_of(self.tracked_address)
        cursor = (
            max(0, min(self.cursor, len(self.rows.shown) - 1))
            if tracked_address is None
            else tracked_address
        )
        if cursor != self.cursor:
            wanted = self.tracked_address
            self.move_to(cursor)
            self.tracked_address = wanted
        self._drawn = self._visible_rows()
        self.refresh()
        self._on_move()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._drawn = self._visible_rows()

    def render_line(self, y: int) -> Strip:
        if y == 0:
            return render_strip(self, self._header_line())
        if not self.rows.shown:
            notice = wrap_line(
                ((" " * _GUTTER, TextStyle.PLAIN), *self.notice), self.size.width - 2
            )
            return render_strip(self, notice[y - 2] if 0 <= y - 2 < len(notice) else ())
        number = self.scroll_offset.y + y - 1
        row = self.rows.at(number)
        return render_strip(
            self,
            self._row_line(row, under_cursor=number == self.cursor) if row else (),
            cursor=number == self.cursor,
        )

    def _visible_rows(self) -> list[Row | None]:
        return [self.rows.at(self.scroll_offset.y + n) for n in range(self.size.height)]

    def _header_line(self) -> Line:
        arrow = "↓" if self.rows.descending else "↑"
        order = self.name_title if self.rows.order == "name" else self.rows.order.upper()
        titles = (
            fit_to_width(title + arrow if title == order else title, width + _GAP)
            for _, title, width in self._layout
        )
        return line((" " * _GUTTER + "".join(titles), TextStyle.MUTED))

    def _row_line(self, row: Row, *, under_cursor: bool) -> Line:
        health = self.rows.health_of(row)
        marked = row.address in self.rows.marked
        if self.stale:
            text_style = TextStyle.MUTED
        elif marked:
            text_style = TextStyle.ACCENT
        elif health.style is TextStyle.BAD:
            text_style = TextStyle.BAD
        else:
            text_style = TextStyle.PLAIN
        text = (" " * _GAP).join(
            fit_to_width(_cell_text(row, column.position), column.width) for column in self._layout
        )
        return (
            (("▸" if under_cursor else " ") + ("*" if marked else " "), TextStyle.ACCENT),
            ("? ", TextStyle.MUTED) if self.stale else (f"{health.glyph} ", health.style),
            (text, text_style),
        )

    def _fit_columns(self) -> list[_ColumnLayout]:
        """Choose the columns that fit, and their widths.

        Wide columns get only spare room. When there is too little, the widest column shrinks,
        and at last the rightmost ones are dropped.
        """
        titles = [
            self.scope_title,
            self.name_title,
            *(column.title for column in self.rows.columns),
        ]
        widths = {
            n: max(len(title), self.rows.widths[n]) for n, title in enumerate(titles) if title
        }
        extras = {n: widths.pop(n) for n, column in enumerate(self.rows.columns, 2) if column.wide}
        room = self.size.width - 1 - _GUTTER
        if self.has_age:
            room -= _AGE_WIDTH + _GAP

        # A name tells rows apart, so it shrinks later than the other columns.
        main = next((n for n, column in enumerate(self.rows.columns, 2) if column.main), _NAME)
        if main != _NAME:
            del widths[_NAME]

        def spare() -> int:
            return room - sum(widths.values()) - _GAP * (len(widths) - 1)

        for number, width in extras.items():
            if self.rows.widths[number] and min(width, 2 * _MIN_COLUMN_WIDTH) + _GAP <= spare():
                widths[number] = min(width, spare() - _GAP)
        while spare() < 0 and len(widths) > 1:
            wide = [n for n in widths if widths[n] > _MIN_COLUMN_WIDTH] or list(widths)
            widest = max(wide, key=lambda n: widths[n] * (0.3 if n == main else 1))
            if widths[widest] > _MIN_COLUMN_WIDTH:
                widths[widest] -= 1
            else:
                del widths[max(widths.keys() - {main, _NAME} or widths)]
        layout = [_ColumnLayout(n, titles[n], widths[n]) for n in sorted(widths)]
        if main != _NAME:
            return [_ColumnLayout(_AGE, "SEEN", _AGE_WIDTH), *layout]
        return [*layout, _ColumnLayout(_AGE, "AGE", _AGE_WIDTH)] if self.has_age else layout


def _cell_text(row: Row, position: int) -> str:
    """Return what a row shows in a column; empty if it has no such cell."""
    if position == _AGE:
        return age_since(row.created)
    texts = (row.address.scope, row.address.name, *row.cells)
    return one_line(texts[position]) if position < len(texts) else ""
