"""A table of any length, which costs what its visible lines cost."""

from collections.abc import Callable, Sequence

from textual.geometry import Size
from textual.strip import Strip

from kconsole.display.lines import HEALTH, Line, TextStyle, line
from kconsole.model.health import Phase
from kconsole.model.resource import Row
from kconsole.model.state import Address
from kconsole.model.text import age_since, one_line
from kconsole.tui.widgets.render import fitted, paint, wrapped
from kconsole.tui.widgets.rows import Rows
from kconsole.tui.widgets.scrolling import Scrolling

_GUTTER = 4
_GAP = 2
_NARROWEST = 10


class Table(Scrolling):
    heading = 1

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
        self.followed: Address | None = None
        """The row that the cursor stays on while others come and go."""
        self._on_move = on_move
        self._layout: list[tuple[int, str, int]] = []
        self._drawn: list[Row | None] = []

    def on_mount(self) -> None:
        self.set_interval(5, self.refresh)  # Ages grow.

    def on_resize(self) -> None:
        self.redraw()

    @property
    def current(self) -> Row | None:
        return self.rows.at(self.cursor)

    @property
    def chosen(self) -> list[Row]:
        """The marked rows that the filter shows, or else the one under the cursor."""
        marked = (
            [row for row in self.rows.shown if row.address in self.rows.marked]
            if self.rows.marked
            else []
        )
        return marked or ([self.current] if self.current else [])

    def moved(self) -> None:
        self.followed = self.current.address if self.current else self.followed
        self._on_move()

    def update(self, rows: Sequence[Row], gone: Sequence[Address] = ()) -> None:
        """Take in changes, and draw only if they can be seen."""
        widths, length = list(self.rows.widths), len(self.rows.shown)
        self.rows.update(rows, gone)
        if (
            widths != self.rows.widths
            or length != len(self.rows.shown)
            or self._visible() != self._drawn
        ):
            self.redraw()

    def redraw(self) -> None:
        self._layout = self._fit()
        self.virtual_size = Size(self.size.width - 1, len(self.rows.shown) + 1)
        followed = self.rows.line_of(self.followed)
        cursor = (
            max(0, min(self.cursor, len(self.rows.shown) - 1)) if followed is None else followed
        )
        if cursor != self.cursor:
            wanted = self.followed
            self.move_to(cursor)
            self.followed = wanted
        self._drawn = self._visible()
        self.refresh()
        self._on_move()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._drawn = self._visible()

    def render_line(self, y: int) -> Strip:
        if y == 0:
            return paint(self, self._titles())
        if not self.rows.shown:
            notice = wrapped(((" " * _GUTTER, TextStyle.PLAIN), *self.notice), self.size.width - 2)
            return paint(self, notice[y - 2] if 0 <= y - 2 < len(notice) else ())
        number = self.scroll_offset.y + y - 1
        row = self.rows.at(number)
        return paint(
            self,
            self._line(row, number == self.cursor) if row else (),
            cursor=number == self.cursor,
        )

    def _visible(self) -> list[Row | None]:
        return [self.rows.at(self.scroll_offset.y + n) for n in range(self.size.height)]

    def _titles(self) -> Line:
        arrow = "↓" if self.rows.descending else "↑"
        order = self.name_title if self.rows.order == "name" else self.rows.order.upper()
        titles = (
            fitted(title + arrow * (title == order), width + _GAP)
            for _, title, width in self._layout
        )
        return line((" " * _GUTTER + "".join(titles), TextStyle.MUTED))

    def _line(self, row: Row, under_cursor: bool) -> Line:
        glyph, tone = HEALTH[row.health.phase]
        marked = row.address in self.rows.marked
        ink = (
            TextStyle.ACCENT
            if marked
            else TextStyle.BAD
            if row.health.phase is Phase.FAILED
            else TextStyle.PLAIN
        )
        texts = (row.address.scope, row.address.name, *row.cells)
        cells = (
            age_since(row.created) if n < 0 else one_line(texts[n]) if n < len(texts) else ""
            for n, _, _ in self._layout
        )
        text = (" " * _GAP).join(
            fitted(cell, width) for cell, (_, _, width) in zip(cells, self._layout, strict=True)
        )
        return (
            (("▸" if under_cursor else " ") + ("*" if marked else " "), TextStyle.ACCENT),
            ("? ", TextStyle.MUTED) if self.stale else (f"{glyph} ", tone),
            (text, TextStyle.MUTED if self.stale else ink),
        )

    def _fit(self) -> list[tuple[int, str, int]]:
        """Which text of a row goes in each column, under which title, and how wide."""
        titles = [
            self.scope_title,
            self.name_title,
            *(column.title for column in self.rows.columns),
        ]
        widths = {
            n: max(len(title), self.rows.widths[n]) for n, title in enumerate(titles) if title
        }
        extras = {n: widths.pop(n) for n, column in enumerate(self.rows.columns, 2) if column.wide}
        room = self.size.width - 1 - _GUTTER - (4 + _GAP) * self.has_age

        # A name tells rows apart, so it gives way later than the other columns.
        main = next((n for n, column in enumerate(self.rows.columns, 2) if column.main), 1)

        def spare() -> int:
            return room - sum(widths.values()) - _GAP * (len(widths) - 1)

        for number, width in extras.items():
            if self.rows.widths[number] and min(width, 2 * _NARROWEST) + _GAP <= spare():
                widths[number] = min(width, spare() - _GAP)
        while spare() < 0 and len(widths) > 1:
            wide = [n for n in widths if widths[n] > _NARROWEST] or list(widths)
            widest = max(wide, key=lambda n: widths[n] * (0.3 if n == main else 1))
            if widths[widest] > _NARROWEST:
                widths[widest] -= 1
            else:
                del widths[max(widths.keys() - {main, 1} or widths)]
        layout = [(number, titles[number], widths[number]) for number in sorted(widths)]
        return [*layout, (-1, "AGE", 4)] if self.has_age else layout
