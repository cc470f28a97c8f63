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
_SCOPE_POSITION, _NAME_POSITION, _FIRST_CELL, _AGE_POSITION = 0, 1, 2, -1
"""Positions among a row's texts, which are its scope, its name, its cells and its age."""
_AGE_WIDTH = 4
_RUNNING_TEXT_GIST = 30


class _ScreenColumn(NamedTuple):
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
    """A list's rows in columns under a heading, with a cursor.

    The cursor follows the row at `tracked_address` while other rows come and go. An extent is a
    column's measured width, and a demand is the room that it asks for.
    """

    header_height = 1

    def __init__(
        self, on_move: Callable[[], None], on_sort: Callable[[], None] = lambda: None
    ) -> None:
        """Call `on_move` when the cursor or its row may have changed, and `on_sort` on a sort."""
        super().__init__()
        self.rows = Rows()
        self.scope_title = ""
        """The heading of the namespace's column; with none, it is not shown."""
        self.name_title = "NAME"
        """Likewise for the name."""
        self.cut_name: Callable[[str, int], str] = cells.cut_middle
        self.has_age = True
        self.leads_with_age = False  # Whether the age is the first column, and not the last.
        self.shows_all_columns = False
        self.stale = False  # Whether all rows may be out of date, and so are drawn muted.
        self.stale_targets: frozenset[str] = frozenset()
        """In a list of several clusters, those whose rows alone are stale."""
        self.notice: Line = ()
        """What to say in place of rows, while there are none."""
        self.tracked_address: Address | None = None
        self._on_move, self._on_sort = on_move, on_sort
        self._fixed_columns: list[_ScreenColumn] = []
        self._scrolling_columns: list[_ScreenColumn] = []
        """The columns that scroll sideways, while all are shown."""
        self._scrolled_x = 0
        self._drawn_rows: list[Row | None] = []  # What each screen line showed when last drawn.

    def on_mount(self) -> None:
        # Ages grow, and a state that was normal for a moment becomes a fault.
        self.set_interval(5, lambda: self.update_health(self.rows.report))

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
        return _MARGINS + column_layout.full_width([slot.demand for slot in self._screen_columns()])

    @property
    def orders(self) -> list[str]:
        """Return, from the left, the value for `sort_by` of each column that is shown."""
        return [
            slot.order
            for slot in (*self._fixed_columns, *self._scrolling_columns)
            if slot.position != _SCOPE_POSITION  # The namespace sorts just as the name does.
        ]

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
        if not (keeps_layout and keeps_cursor and len(visible) == len(self._drawn_rows)):
            self.redraw()
            return
        for number, (row, drawn) in enumerate(zip(visible, self._drawn_rows, strict=True)):
            if row != drawn:
                self.refresh_line(self.scroll_offset.y + self.header_height + number)
        self._drawn_rows = visible

    def update_health(self, report: ProblemReport) -> None:
        """Work out each row's health anew, with the problems in this report, and redraw."""
        self.rows.update_health(report)
        self.redraw()

    def sort_by(self, order: str) -> None:
        """Sort in this order, or reverse it if it is the current one."""
        self.rows.descending = order == self.rows.order and not self.rows.descending
        self.rows.order = order
        self.rows.rebuild()
        self.show_from_top()
        self._on_sort()

    def clear(self, cursor_on: Address | None = None) -> None:
        """Forget the rows, columns, order and filters. The cursor will go to `cursor_on`."""
        self.rows, self.tracked_address, self.cursor = Rows(), cursor_on, 0

    def show_from_top(self) -> None:
        """Redraw with the cursor on the first row, as after a sort or a filter."""
        self.redraw()
        self.tracked_address = None  # The cursor stops following the row that it was on.
        self.move_to(0)

    def slide(self, direction: int) -> None:
        """Scroll sideways by half of what can be seen: 1 to the right, -1 to the left."""
        self._scrolled_x += direction * max(1, self._scrolling_width // 2)
        self.redraw()

    def redraw(self) -> None:
        """Fit the columns again, and keep the cursor on the tracked row."""
        self._lay_out()
        # The scrollbar takes one column, and the heading one line.
        self.virtual_size = Size(self.size.width - 1, len(self.rows.shown) + 1)
        tracked_line = self.rows.line_of(self.tracked_address)
        nearest = max(0, min(self.cursor, len(self.rows.shown) - 1))
        cursor = nearest if tracked_line is None else tracked_line
        if cursor != self.cursor:
            # Moving the cursor tracks the row that it lands on, but the tracked one may yet come.
            wanted = self.tracked_address
            self.move_to(cursor)
            self.tracked_address = wanted
        self._drawn_rows = self._visible_rows()  # `update` repaints only what differs from these.
        self.refresh()
        self._on_move()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        """Note which rows are on screen after a scroll, for `update` to compare with."""
        super().watch_scroll_y(old_value, new_value)
        self._drawn_rows = self._visible_rows()

    def on_click(self, event: Click) -> None:
        """Sort by the column whose heading is clicked."""
        offset = event.get_content_offset(self)
        if offset is None or offset.y != 0:  # The heading is line 0.
            return
        x = offset.x - _GUTTER
        if x >= _total_width(self._fixed_columns):
            x += self._scrolled_x
        for slot in (*self._fixed_columns, *self._scrolling_columns):
            if (x := x - slot.width - GAP) < 0:
                self.sort_by(slot.order)
                break

    def render_line(self, y: int) -> Strip:
        """Draw one line on screen: the heading, a row, or the notice in place of rows."""
        if y == 0:
            return render_strip(self, self._header_line() if self.rows.all else ())
        if not self.rows.shown:
            notice = wrap_line(hanging(line("  "), self.notice), self.size.width - 2)
            at = y - 2  # The notice starts below the heading and one blank line.
            return render_strip(self, notice[at] if 0 <= at < len(notice) else ())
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

        def heading(slot: _ScreenColumn) -> str:
            # The namespace shares the name's sort order, and only the name gets the arrow.
            is_sorted = slot.order == self.rows.order and slot.position != _SCOPE_POSITION
            arrow = ("↓" if self.rows.descending else "↑") if is_sorted else " "
            title = slot._replace(cut=cells.cut_end).fitted(slot.title)
            return (title.rstrip() + arrow).ljust(len(title) + GAP)

        lead = "‹" if self._scrolled_x else ""  # Shows that columns are scrolled out to the left.
        text = cells.cut_end(
            f"{lead:<{_GUTTER}}{self._join_cells(heading)}".rstrip(), self.size.width
        )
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

        def text_in(slot: _ScreenColumn) -> str:
            return slot.fitted(_cell_text(row, slot.position)) + " " * GAP

        # A LitCell is one that should stand out. It does so only while no columns scroll.
        highlighted = {
            at for at, cell in enumerate(row.cells, _FIRST_CELL) if isinstance(cell, LitCell)
        }
        spans = [(self._join_cells(text_in), text_style)]
        if highlighted and not self._scrolling_columns:
            spans = [
                (text_in(s), TextStyle.BUSY if s.position in highlighted else text_style)
                for s in self._fixed_columns
            ]
        return (
            (("▸" if under_cursor else " ") + ("*" if marked else " "), TextStyle.ACCENT),
            ("? ", TextStyle.MUTED) if is_stale else (f"{health.glyph} ", health.style),
            *spans,
        )

    def _join_cells(self, text_in: Callable[[_ScreenColumn], str]) -> str:
        """Join the columns' texts, less what has been scrolled out to the left."""
        sliding = "".join(map(text_in, self._scrolling_columns))
        if self._scrolled_x:
            sliding = Segment(sliding).split_cells(self._scrolled_x)[1].text
        return "".join(map(text_in, self._fixed_columns)) + sliding

    @property
    def _scrolling_width(self) -> int:
        """Return the width that is left for the columns that scroll sideways."""
        return self.size.width - _MARGINS - _total_width(self._fixed_columns)

    def _lay_out(self) -> None:
        """Give each column its width. In the all-columns view, those after the name scroll."""
        slots, room = self._screen_columns(), self.size.width - _MARGINS
        self._scrolling_columns = []
        if self.shows_all_columns:
            fixed_count = max(
                (n + 1 for n, s in enumerate(slots) if s.position == _NAME_POSITION), default=0
            )
            self._scrolling_columns = [
                slot._replace(width=slot.demand.whole) for slot in slots[fixed_count:]
            ]
            # The fixed columns get the room that the others leave, but at least half.
            slots = slots[:fixed_count]
            room = max(room // 2, room - _total_width(self._scrolling_columns))
        widths = column_layout.share_width([slot.demand for slot in slots], room)
        self._fixed_columns = [s._replace(width=w) for s, w in zip(slots, widths, strict=True) if w]
        furthest_scroll = _total_width(self._scrolling_columns) - GAP - self._scrolling_width
        self._scrolled_x = max(0, min(self._scrolled_x, furthest_scroll))

    def _screen_columns(self) -> list[_ScreenColumn]:
        """Describe every column that has something to show, from the left.

        A list without names, such as that of events, starts with the age.
        """
        columns, extents = self.rows.columns, self.rows.extents
        is_nameless = any(column.replaces_name for column in columns)
        slots = list(self._namespace_and_name_columns(with_name=not is_nameless))
        slots += [
            self._screen_column_for(position, column, extents[position])
            for position, column in enumerate(columns, _FIRST_CELL)
            if extents[position].width or self.shows_all_columns
        ]
        if not self.has_age:
            return slots
        demand = text_demand(Importance.ESSENTIAL, _AGE_WIDTH)
        age = _ScreenColumn(
            _AGE_POSITION,
            "SEEN" if is_nameless else "AGE",
            order="age",
            demand=demand,
            aligns_right=True,
        )
        return [age, *slots] if is_nameless or self.leads_with_age else [*slots, age]

    def _namespace_and_name_columns(self, *, with_name: bool) -> Iterator[_ScreenColumn]:
        """Yield the columns for namespace and name, each only if it has a title."""
        # Both columns sort by "name", which means by namespace and then name.
        scopes, names = self.rows.extents[:2]
        if title := self.scope_title:
            demand = text_demand(Importance.ESSENTIAL, max(len(title), scopes.width))
            yield _ScreenColumn(
                _SCOPE_POSITION, title, order="name", demand=demand, cut=cells.cut_middle
            )
        if (title := self.name_title) and with_name:
            yield _ScreenColumn(
                _NAME_POSITION,
                title,
                order="name",
                demand=name_demand(max(len(title), names.width)),
                cut=self.cut_name,
            )

    def _screen_column_for(self, position: int, column: Column, extent: Extent) -> _ScreenColumn:
        """Describe one of the kind's own columns: the width that it wants, and how it is cut.

        A demand's `gist` is the width that the column gets before any grows to its `whole`. The
        `main` column is running text, such as a message. An image's gist is its `bare` name:tag.
        """
        title, importance = column.title, column.importance
        if self.shows_all_columns:
            importance = min(importance, Importance.USEFUL)  # Promotes one that is usually hidden.
        whole = max(len(title), extent.width)
        cut = cells.cut_start if column.keeps_end else cells.cut_end
        demand = text_demand(importance, whole)
        if column.main:
            demand = demand._replace(gist=min(whole, _RUNNING_TEXT_GIST))
        elif column.holds_images and not self.shows_all_columns:
            whole = max(len(title), extent.without_registry)
            demand = text_demand(importance, max(len(title), extent.bare))._replace(whole=whole)
            return _ScreenColumn(position, title, order=title, demand=demand, cut=cells.cut_images)
        aligns_right = extent.only_amounts and not column.main
        return _ScreenColumn(
            position, title, order=title, demand=demand, cut=cut, aligns_right=aligns_right
        )


def _total_width(slots: Sequence[_ScreenColumn]) -> int:
    """Return the width that these columns take, with the gap after each."""
    return sum(slot.width + GAP for slot in slots)


def _cell_text(row: Row, position: int) -> str:
    """Return the text at a position among a row's namespace, name and cells, or else its age."""
    if position == _AGE_POSITION:
        return age_since(row.created)
    texts = (row.address.scope, row.address.name, *row.cells)
    text = texts[position] if position < len(texts) else ""
    return age_since(text.since) if isinstance(text, AgeCell) else one_line(text)
