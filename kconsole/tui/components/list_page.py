"""Wraps a table in a page, with keys to filter, sort and mark its rows."""

from collections.abc import Iterable, Sequence

from textual.widget import Widget

from kconsole.display.lines import TextStyle, line
from kconsole.display.row_health import UNCHECKED
from kconsole.model.resource import Column, Row
from kconsole.tui.components.page import Page
from kconsole.tui.core.keys import key
from kconsole.tui.core.prompting import PromptRequest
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
        self.table = Table(self.update_title)
        self.subject = subject
        self.empty_notice = line(("Loading…", TextStyle.MUTED))
        """What to say while there are no rows at all."""

    def body(self) -> Iterable[Widget]:
        yield self.table

    def set_rows(self, titles: Sequence[str], rows: Sequence[Row]) -> None:
        """Replace the table's columns and rows."""
        self.table.rows.set_columns(tuple(map(Column, titles)))
        self.table.rows.update(
            rows, list(self.table.rows.all.keys() - {row.address for row in rows})
        )
        self.table.redraw()

    def update_title(self) -> None:
        """Show the row count, the filters and any problem of the cursor's row, after any change."""
        rows = self.table.rows
        count = (
            f"{len(rows.shown)} of {len(rows.all)}"
            if len(rows.shown) < len(rows.all)
            else str(len(rows.all))
        )
        notes = []
        if rows.filter_text:
            notes.append(f"/{rows.filter_text}")
        if rows.only_unhealthy:
            notes.append("only unhealthy")
        if rows.marked:
            notes.append(f"{len(rows.marked)} marked")
        if rows.order == "health":
            notes.append("sorted by health")
        health = rows.health_of(self.table.current) if self.table.current else UNCHECKED
        self.title_bar.show(
            line(
                (self.subject, TextStyle.STRONG),
                (f"  {count}", TextStyle.MUTED),
                ("".join(f"  {note}" for note in notes), TextStyle.ACCENT),
                (f"  {health.message}" if health.message else "", health.style),
            )
        )
        if not rows.all:
            self.table.notice = self.empty_notice
        elif not rows.shown:
            self.table.notice = line((f"{self._why_none_shown()} Esc shows all.", TextStyle.MUTED))

    def all_healthy_notice(self) -> str:
        """Say what it means that no row is unhealthy. Subclasses know what was left unchecked."""
        return "Nothing is unhealthy."

    def _why_none_shown(self) -> str:
        return "Nothing matches." if self.table.rows.filter_text else self.all_healthy_notice()

    def filter_by(self, text: str) -> None:
        """Filter the rows, as the user types."""
        if text != self.table.rows.filter_text:
            self.table.rows.filter(text)
            self._show_from_top()

    def filter_entered(self, text: str) -> None:
        """React to a filter that is ended with Enter. Subclasses override it."""

    def action_filter(self) -> None:
        hint = "text, !text, or labels such as app=web"
        self.prompt.ask(
            PromptRequest(
                "/", self.filter_entered, self.table.rows.filter_text, hint, self.filter_by
            )
        )

    def action_back(self) -> None:
        if not self.clear_filters():
            self.leave()

    def leave(self) -> None:
        """Go back, once there is no filter left for Esc to clear."""
        super().action_back()

    def clear_filters(self) -> bool:
        """Clear the filters and the marks; return False if there were none."""
        rows = self.table.rows
        if not (rows.filter_text or rows.only_unhealthy or rows.marked):
            return False
        self.table.tracked_address = self.table.current.address if self.table.current else None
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
        self.table.rows.only_unhealthy = not self.table.rows.only_unhealthy
        self._rebuild()

    def action_sort(self, order: str) -> None:
        """Sort in this order, or reverse it if it is the current one."""
        rows = self.table.rows
        rows.descending = order == rows.order and not rows.descending
        rows.order = order
        self._rebuild()

    def action_sort_column(self) -> None:
        orders = ["name", *(c.title for c in self.table.rows.columns if not c.wide), "name"]
        current = self.table.rows.order
        self.action_sort(orders[orders.index(current) + 1 if current in orders else 1])

    def _rebuild(self) -> None:
        self.table.rows.rebuild()
        self._show_from_top()

    def _show_from_top(self) -> None:
        self.table.redraw()
        self.table.tracked_address = None
        self.table.move_to(0)
