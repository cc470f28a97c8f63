"""A page around a table, with filter, order and marks."""

from collections.abc import Iterable, Sequence

from textual.widget import Widget

from kconsole.display.lines import TextStyle, line
from kconsole.model.resource import Column, Row
from kconsole.tui.components.page import Page
from kconsole.tui.core.keys import key
from kconsole.tui.widgets.prompt import Question
from kconsole.tui.widgets.table import Table


class ListPage(Page):
    AUTO_FOCUS = "Table"
    BINDINGS = [
        key(
            "filter",
            "slash",
            "filter",
            "filter",
            "Filter by text (!text excludes) or by label (app=web)",
        ),
        key("mark", "space", "mark", "mark", "Mark the row, or unmark it", show=False),
        key(
            "mark_all",
            "ctrl+a",
            "mark_all",
            "mark all",
            "Mark every row shown, or unmark them",
            show=False,
        ),
        key(
            "unhealthy",
            "ctrl+z",
            "unhealthy",
            "unhealthy",
            "Show only what is unhealthy",
            show=False,
        ),
        key("sort_name", "N", "sort('name')", "sort", "Sort by name; again to reverse", show=False),
        key("sort_age", "A", "sort('age')", "sort", "Sort by age", show=False),
        key("sort_health", "S", "sort('health')", "sort", "Sort by health", show=False),
        key("sort_column", "O", "sort_column", "sort", "Sort by the next column", show=False),
    ]

    def __init__(self, subject: str = "") -> None:
        super().__init__()
        self.table = Table(self.cursor_moved)
        self.subject = subject
        self.empty = line(("Loading…", TextStyle.MUTED))
        """What to say while there are no rows at all."""

    def body(self) -> Iterable[Widget]:
        yield self.table

    def fill(self, titles: Sequence[str], rows: Sequence[Row]) -> None:
        """Make these the only rows."""
        self.table.rows.set_columns(tuple(map(Column, titles)))
        self.table.rows.update(
            rows, list(self.table.rows.all.keys() - {row.address for row in rows})
        )
        self.table.redraw()

    def cursor_moved(self) -> None:
        rows = self.table.rows
        number = (
            f"{len(rows.shown)} of {len(rows.all)}"
            if len(rows.shown) < len(rows.all)
            else str(len(rows.all))
        )
        filters = [
            f"/{rows.text}" * bool(rows.text),
            "only unhealthy" * rows.only_unhealthy,
            f"{len(rows.marked)} marked" * bool(rows.marked),
        ]
        filters.append("sorted by health" * (rows.order == "health"))
        row = self.table.current
        self.title_bar.show(
            line(
                (self.subject, TextStyle.STRONG),
                (f"  {number}", TextStyle.MUTED),
                ("".join(f"  {each}" for each in filters if each), TextStyle.ACCENT),
                (f"  {row.health.message}" if row and not row.health.ok else "", TextStyle.BUSY),
            )
        )
        nothing = (
            "Nothing is unhealthy." if rows.only_unhealthy and not rows.text else "Nothing matches."
        )
        self.table.notice = (
            line((f"{nothing} Esc shows all.", TextStyle.MUTED)) if rows.all else self.empty
        )

    def filter_by(self, text: str) -> None:
        if text != self.table.rows.text:
            self.table.rows.filter(text)
            self._show_from_top()

    def filter_entered(self, text: str) -> None:
        """The user has ended a filter with Enter."""

    def action_filter(self) -> None:
        hint = "text, !text, or labels such as app=web"
        self.prompt.ask(
            Question("/", self.filter_entered, self.table.rows.text, hint, self.filter_by)
        )

    def action_back(self) -> None:
        if not self.clear_filters():
            self.leave()

    def leave(self) -> None:
        super().action_back()

    def clear_filters(self) -> bool:
        rows = self.table.rows
        if not (rows.text or rows.only_unhealthy or rows.marked):
            return False
        self.table.followed = self.table.current.address if self.table.current else None
        rows.only_unhealthy, rows.marked = False, set()
        rows.filter("")
        self.table.redraw()
        return True

    def action_mark(self) -> None:
        if row := self.table.current:
            self.table.rows.marked ^= {row.address}
            self.table.redraw()

    def action_mark_all(self) -> None:
        shown = {row.address for row in self.table.rows.shown}
        self.table.rows.marked = set() if shown <= self.table.rows.marked else shown
        self.table.redraw()

    def action_unhealthy(self) -> None:
        self.table.rows.only_unhealthy ^= True
        self._arrange()

    def action_sort(self, order: str) -> None:
        rows = self.table.rows
        rows.descending = order == rows.order and not rows.descending
        rows.order = order
        self._arrange()

    def action_sort_column(self) -> None:
        orders = ["name", *(c.title for c in self.table.rows.columns if not c.wide), "name"]
        now = self.table.rows.order
        self.action_sort(orders[orders.index(now) + 1 if now in orders else 1])

    def _arrange(self) -> None:
        self.table.rows.arrange()
        self._show_from_top()

    def _show_from_top(self) -> None:
        self.table.redraw()
        self.table.followed = None
        self.table.move_to(0)
