"""Draws a table of any length at the cost of its visible lines."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from textual.events import Click
from textual.geometry import Size
from textual.strip import Strip

from kconsole.display import cells
from kconsole.display.lines import Line, TextStyle, hanging, line
from kconsole.model.problem import ProblemReport
from kconsole.model.resource import AgeCell, Column, Importance, LitCell, Row
from kconsole.model.state import Address
from kconsole.model.text import age_since, one_line
from kconsole.tui.widgets import column_layout
from kconsole.tui.widgets.column_layout import GAP, ColumnDemand, name_demand, text_demand
from kconsole.tui.widgets.render import render_strip, wrap_line
from kconsole.tui.widgets.rows import Extent, Rows
from kconsole.tui.widgets.scrolling import Scrolling

_GUTTER = 4
"""For the cursor, the mark and the glyph."""
_MARGINS = _GUTTER + 1
_SCOPE, _NAME, _AGE = 0, 1, -1
"""Positions among a row's texts, which are its scope, its name, its cells and its age."""
_AGE_WIDTH = 4
_RUNNING_TEXT_GIST = 30


class _Slot(NamedTuple):
    """One column on screen."""

    position: int
    title: str
    order: str
    """What `Rows.order` is while the rows are sorted by it."""
    demand: ColumnDemand
    cut: Callable[[str, int], str] = cells.cut_end
    aligns_right: bool = False
    width: int = 0

    def fitted(self, text: str) -> str:
        """Cut or pad a text to exactly this column's width."""
        text = self.cut(text, self.width)
        padding = " " * (self.width - cell_len(text))
        return padding + text if self.aligns_right else text + padding


class Table(Scrolling):
    """A list's rows in columns under a heading, with a cursor."""

    header_height = 1

    def __init__(
        self, on_move: Callable[[], None], on_sort: Callable[[], None] = lambda: None
    ) -> None:
        """Call `on_move` when the cursor or its row may have changed, and `on_sort` on a sort."""
        super().__init__()
        self.rows = Rows()
        self.scope_title = ""
        """The heading of the scope's column; with none, it is not shown."""
        self.name_title = "NAME"
        """Likewise for the name."""
        self.cut_name: Callable[[str, int], str] = cells.cut_middle
        self.has_age = True
        self.leads_with_age = False
        self.shows_all_columns = False
        self.stale = False
        self.stale_targets: frozenset[str] = frozenset()
        """In a fleet, the clusters whose rows are stale while the others' are not."""
        self.notice: Line = ()
        """What to say in place of rows, while there are none."""
        self.tracked_address: Address | None = None
        """The row that the cursor stays on while others come and go."""
        self._on_move, self._on_sort = on_move, on_sort
        self._fixed: list[_Slot] = []
        self._sliding: list[_Slot] = []
        """The columns that scroll sideways, while all are shown."""
        self._slid_by = 0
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

    @property
    def full_width(self) -> int:
        """Return the width at which the table would cut no cell."""
        return _MARGINS + column_layout.full_width([slot.demand for slot in self._slots()])

    @property
    def orders(self) -> list[str]:
        """Return, from the left, the value for `sort_by` of each column that is shown."""
        return [slot.order for slot in (*self._fixed, *self._sliding) if slot.position != _SCOPE]

    def cursor_moved(self) -> None:
        """Remember the row under the cursor, so that the cursor follows it, and tell the owner."""
        self.tracked_address = self.current.address if self.current else self.tracked_address
        self._on_move()

    def update(self, rows: Sequence[Row], gone: Sequence[Address] = ()) -> None:
        """Add, replace and drop rows, and redraw only the lines on which that can be seen."""
        extents, length, current = list(self.rows.extents), len(self.rows.shown), self.current
        self.rows.update(rows, gone)
        visible = self._visible_rows()
        keeps_layout = (extents, length) == (self.rows.extents, len(self.rows.shown))
        is_on_tracked = self.rows.line_of(self.tracked_address) in (None, self.cursor)
        keeps_cursor = is_on_tracked and current == self.current
        if not (keeps_layout and keeps_cursor and len(visible) == len(self._drawn)):
            self.redraw()
            return
        for number, (row, drawn) in enumerate(zip(visible, self._drawn, strict=True)):
            if row != drawn:
                self.refresh_line(self.scroll_offset.y + self.header_height + number)
        self._drawn = visible

    def judge_by(self, report: ProblemReport) -> None:
        """Mark the rows by the problems in this report."""
        self.rows.judge_by(report)
        self.redraw()

    def sort_by(self, order: str) -> None:
        """Sort in this order, or reverse it if it is the current one."""
        self.rows.descending = order == self.rows.order and not self.rows.descending
        self.rows.order = order
        self.rows.rebuild()
        self.show_from_top()
        self._on_sort()

    def clear(self, cursor_on: Address | None = None) -> None:
        """Forget the rows, with their columns, order and filters."""
        self.rows, self.tracked_address, self.cursor = Rows(), cursor_on, 0

    def show_from_top(self) -> None:
        """Redraw with the cursor on the first row, as after a sort or a filter."""
        self.redraw()
        self.tracked_address = None
        self.move_to(0)

    def slide(self, direction: int) -> None:
        """Scroll sideways by half of what can be seen: 1 to the right, -1 to the left."""
        self._slid_by += direction * max(1, self._sliding_room // 2)
        self.redraw()

    def redraw(self) -> None:
        """Fit the columns again, and keep the cursor on the tracked row."""
        self._lay_out()
        self.virtual_size = Size(self.size.width - 1, len(self.rows.shown) + 1)
        tracked_line = self.rows.line_of(self.tracked_address)
        nearest = max(0, min(self.cursor, len(self.rows.shown) - 1))
        cursor = nearest if tracked_line is None else tracked_line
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

    def on_click(self, event: Click) -> None:
        """Sort by the column whose heading is clicked."""
        offset = event.get_content_offset(self)
        if offset is None or offset.y:
            return
        x = offset.x - _GUTTER
        x += self._slid_by if x >= _span(self._fixed) else 0
        for slot in (*self._fixed, *self._sliding):
            if (x := x - slot.width - GAP) < 0:
                self.sort_by(slot.order)
                break

    def render_line(self, y: int) -> Strip:
        """Draw one line on screen: the heading, a row, or the notice in place of rows."""
        if y == 0:
            return render_strip(self, self._header_line() if self.rows.all else ())
        if not self.rows.shown:
            notice = wrap_line(hanging(line("  "), self.notice), self.size.width - 2)
            return render_strip(self, notice[y - 2] if 0 <= y - 2 < len(notice) else ())
        number = self.scroll_offset.y + y - 1
        row = self.rows.at(number)
        return render_strip(
            self,
            self._row_line(row, under_cursor=number == self.cursor) if row else (),
            cursor=number == self.cursor,
        )

    def _visible_rows(self) -> list[Row | None]:
        """Return the row on each line of the screen; None for a line past the last row."""
        return [self.rows.at(self.scroll_offset.y + n) for n in range(self.size.height)]

    def _header_line(self) -> Line:
        """Build the line of column titles, with an arrow at the one that is sorted by."""

        def heading(slot: _Slot) -> str:
            is_sorted = slot.order == self.rows.order and slot.position != _SCOPE
            arrow = ("↓" if self.rows.descending else "↑") if is_sorted else " "
            title = slot._replace(cut=cells.cut_end).fitted(slot.title)
            return (title.rstrip() + arrow).ljust(len(title) + GAP)

        lead = "‹" if self._slid_by else ""
        text = cells.cut_end(f"{lead:<{_GUTTER}}{self._joined(heading)}".rstrip(), self.size.width)
        return line((text, TextStyle.MUTED))

    def _row_line(self, row: Row, *, under_cursor: bool) -> Line:
        """Build a row's line: cursor, mark, health glyph and cells, styled by health."""
        health = self.rows.health_of(row)
        marked = row.address in self.rows.marked
        is_stale = self.stale or row.address.target in self.stale_targets
        if is_stale:
            text_style = TextStyle.MUTED
        elif marked:
            text_style = TextStyle.ACCENT
        elif health.style is TextStyle.BAD:
            text_style = TextStyle.BAD
        else:
            text_style = TextStyle.PLAIN

        def text_in(slot: _Slot) -> str:
            return slot.fitted(_cell_text(row, slot.position)) + " " * GAP

        highlighted = {at for at, cell in enumerate(row.cells, 2) if isinstance(cell, LitCell)}
        spans = [(self._joined(text_in), text_style)]
        if highlighted and not self._sliding:
            spans = [
                (text_in(s), TextStyle.BUSY if s.position in highlighted else text_style)
                for s in self._fixed
            ]
        return (
            (("▸" if under_cursor else " ") + ("*" if marked else " "), TextStyle.ACCENT),
            ("? ", TextStyle.MUTED) if is_stale else (f"{health.glyph} ", health.style),
            *spans,
        )

    def _joined(self, text_in: Callable[[_Slot], str]) -> str:
        """Join the columns' texts, less what has been scrolled out to the left."""
        sliding = "".join(map(text_in, self._sliding))
        if self._slid_by:
            sliding = Segment(sliding).split_cells(self._slid_by)[1].text
        return "".join(map(text_in, self._fixed)) + sliding

    @property
    def _sliding_room(self) -> int:
        """Return the width that is left for the columns that scroll sideways."""
        return self.size.width - _MARGINS - _span(self._fixed)

    def _lay_out(self) -> None:
        """Give each column its width. While all are shown, those after the name scroll."""
        slots, room = self._slots(), self.size.width - _MARGINS
        self._sliding = []
        if self.shows_all_columns:
            named = max((n + 1 for n, s in enumerate(slots) if s.position == _NAME), default=0)
            self._sliding = [slot._replace(width=slot.demand.whole) for slot in slots[named:]]
            slots, room = slots[:named], max(room // 2, room - _span(self._sliding))
        widths = column_layout.share_width([slot.demand for slot in slots], room)
        self._fixed = [s._replace(width=w) for s, w in zip(slots, widths, strict=True) if w]
        self._slid_by = max(0, min(self._slid_by, _span(self._sliding) - GAP - self._sliding_room))

    def _slots(self) -> list[_Slot]:
        """Describe every column that has something to show, from the left."""
        columns, extents = self.rows.columns, self.rows.extents
        is_nameless = any(column.replaces_name for column in columns)
        slots = list(self._identity_slots(with_name=not is_nameless))
        slots += [
            self._cell_slot(position, column, extents[position])
            for position, column in enumerate(columns, 2)
            if extents[position].width or self.shows_all_columns
        ]
        if not self.has_age:
            return slots
        demand = text_demand(Importance.ESSENTIAL, _AGE_WIDTH)
        age = _Slot(_AGE, "SEEN" if is_nameless else "AGE", "age", demand, aligns_right=True)
        return [age, *slots] if is_nameless or self.leads_with_age else [*slots, age]

    def _identity_slots(self, *, with_name: bool) -> Iterator[_Slot]:
        """Yield the columns for namespace and name, each only if it has a title."""
        scopes, names = self.rows.extents[:2]
        if title := self.scope_title:
            demand = text_demand(Importance.ESSENTIAL, max(len(title), scopes.width))
            yield _Slot(_SCOPE, title, "name", demand, cells.cut_middle)
        if (title := self.name_title) and with_name:
            yield _Slot(
                _NAME, title, "name", name_demand(max(len(title), names.width)), self.cut_name
            )

    def _cell_slot(self, position: int, column: Column, extent: Extent) -> _Slot:
        """Describe one of the kind's own columns: the width that it wants, and how it is cut."""
        title, importance = column.title, column.importance
        if self.shows_all_columns:
            importance = min(importance, Importance.USEFUL)
        whole = max(len(title), extent.width)
        cut = cells.cut_start if column.keeps_end else cells.cut_end
        demand = text_demand(importance, whole)
        if column.main:
            demand = demand._replace(gist=min(whole, _RUNNING_TEXT_GIST))
        elif column.holds_images and not self.shows_all_columns:
            whole = max(len(title), extent.without_registry)
            demand = text_demand(importance, max(len(title), extent.bare))._replace(whole=whole)
            return _Slot(position, title, title, demand, cells.cut_images)
        return _Slot(position, title, title, demand, cut, extent.only_amounts and not column.main)


def _span(slots: Sequence[_Slot]) -> int:
    """Return the width that these columns take, with the gap after each."""
    return sum(slot.width + GAP for slot in slots)


def _cell_text(row: Row, position: int) -> str:
    """Return what a row shows in a column; empty if it has no such cell."""
    if position == _AGE:
        return age_since(row.created)
    texts = (row.address.scope, row.address.name, *row.cells)
    text = texts[position] if position < len(texts) else ""
    return age_since(text.since) if isinstance(text, AgeCell) else one_line(text)
