"""Wraps a table in a page, with keys to filter, sort and mark its rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from textual.widget import Widget

from kconsole.display.lines import LOADING, Line, TextStyle, line
from kconsole.display.row_health import UNCHECKED
from kconsole.model.resource import Column, Row
from kconsole.model.state import Address
from kconsole.tui.components.page import Page
from kconsole.tui.core.keys import key
from kconsole.tui.core.prompting import PromptRequest
from kconsole.tui.widgets.pane import BORDERS, Pane
from kconsole.tui.widgets.table import Table
from kconsole.tui.widgets.text import TextView
from kconsole.workspace.places import Sort

T = TypeVar("T")

ALL_NAMESPACES = key(
    "all_namespaces", "0", "all_namespaces", "all", "Show all namespaces, or one again"
)


def row_key(name: str, sort_key: str = "") -> Address:
    """Make the address under which a table keeps a row that stands for no resource.

    `sort_key` is never shown. It tells rows of one name apart, and orders them under
    `SORT_BY_ROW_KEY`.
    """
    return Address(target=sort_key, group="", kind="", scope="", name=name)


class ListPage(Page):
    """A page around a table whose rows can be filtered, sorted and marked."""

    AUTO_FOCUS = "Table"
    marks_one_row = False
    """Whether marking a row unmarks all the others."""
    BINDINGS = [
        key(
            "filter",
            "slash",
            "filter",
            "filter",
            "Filter by words or regexes (!word excludes), column (restarts>2) or label (app=web)",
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
        key("sort_name", "N", "sort('name')", "sort", "Sort by name; twice to reverse", show=False),
        key("sort_age", "A", "sort('age')", "sort", "Sort by age", show=False),
        key("sort_health", "S", "sort('health')", "sort", "Sort by health", show=False),
        key("sort_column", "O", "sort_column", "sort", "Sort by the next column", show=False),
        key("reverse_sort", "I", "reverse_sort", "reverse", "Reverse the order", show=False),
        key(
            "all_columns",
            "ctrl+w",
            "all_columns",
            "columns",
            "Show every column in full, or fit them again",
            show=False,
        ),
        key("scroll_left", "left", "slide(-1)", "left", "Scroll the columns left", show=False),
        key("scroll_right", "right", "slide(1)", "right", "Scroll the columns right", show=False),
    ]

    def __init__(self, subject: str = "") -> None:
        """Create an empty list, whose title starts with `subject`."""
        super().__init__()
        self.table = Table(on_move=self.update_title, on_sort=self._save_sort)
        self.subject = subject
        self.empty_notice = LOADING
        """What to say while there are no rows at all."""

    @property
    def saved_sort_name(self) -> str:
        """Return the key of this list's saved sort: the page's name and its NAME heading."""
        return f"{self.crumb}/{self.table.name_title}".lower()

    def under_cursor(self, by_address: Mapping[Address, T]) -> T | None:
        """Return the mapping's entry for the row under the cursor; None if no row is shown."""
        return by_address.get(row.address) if (row := self.table.current) else None

    def body(self) -> Iterable[Widget]:
        yield self.pane.around(self.table)

    def on_mount(self) -> None:
        self.restore_saved_sort()

    def restore_saved_sort(self) -> None:
        """Sort the rows as the user last had this list sorted, even before a restart."""
        if sort := self.app.places.sort_of(self.saved_sort_name):
            self.table.rows.order, self.table.rows.descending = sort.by, sort.descending
            self.table.rows.rebuild()

    def _save_sort(self) -> None:
        """Remember this list's sort order for the next time that it opens."""
        rows = self.table.rows
        self.app.places.keep_sort(self.saved_sort_name, Sort(rows.order, rows.descending))
        self.app.save_view_state_soon()

    def set_rows(self, columns: Sequence[Column], rows: Sequence[Row]) -> None:
        """Replace the table's columns and rows."""
        self.table.rows.set_columns(tuple(columns))
        self.table.rows.update(
            rows, gone=list(self.table.rows.all.keys() - {row.address for row in rows})
        )
        self.table.redraw()

    def update_title(self) -> None:
        """Show the row count, the filters, why the cursor's row is unhealthy, or why none shows."""
        rows = self.table.rows
        count = (
            f"{len(rows.shown)} of {len(rows.all)}"
            if len(rows.shown) < len(rows.all)
            else str(len(rows.all))
        )
        notes = []
        if rows.text_filter.typed:
            notes.append(f"/{rows.text_filter.typed}")
        if rows.only_unhealthy:
            notes.append("only unhealthy")
        if rows.marked:
            notes.append(f"{len(rows.marked)} marked")
        if rows.order == "health":
            notes.append("sorted by health")
        if self.table.shows_all_columns:
            notes.append("all columns: ← → scroll")
        self.pane.show(
            line(
                (self.subject, TextStyle.STRONG),
                (f"  {count}", TextStyle.MUTED),
                ("".join(f"  {note}" for note in notes), TextStyle.ACCENT),
            )
        )
        self.pane.show_footnote(self.footnote())
        if not rows.all:
            self.table.notice = self.empty_notice
        elif problem := rows.text_filter.problem:
            self.table.notice = line((problem, TextStyle.BAD))
        elif not rows.shown:
            self.table.notice = line((f"{self._why_none_shown()} Esc shows all.", TextStyle.MUTED))

    def footnote(self) -> Line:
        """Return what the pane's bottom border says: why the cursor's row is unhealthy."""
        row = self.table.current
        health = self.table.rows.health_of(row) if row else UNCHECKED
        return line((health.message, health.style))

    def all_healthy_notice(self) -> str:
        """Say what it means that no row is unhealthy. Subclasses know what was left unchecked."""
        return "Nothing is unhealthy."

    def _why_none_shown(self) -> str:
        return (
            "Nothing matches." if self.table.rows.text_filter.typed else self.all_healthy_notice()
        )

    def filter_by(self, text: str) -> None:
        """Filter the rows, as the user types."""
        if text != self.table.rows.text_filter.typed:
            self.table.rows.filter(text)
            self.table.show_from_top()

    def filter_entered(self, text: str) -> None:
        """React to a filter that is ended with Enter. Subclasses override it."""

    def action_filter(self) -> None:
        hint = "word, regex, !word, age<5m or app=web"
        self.prompt.ask(
            PromptRequest(
                "/",
                on_submit=self.filter_entered,
                value=self.table.rows.text_filter.typed,
                hint=hint,
                on_change=self.filter_by,
            )
        )

    def action_back(self) -> None:
        """Clear the filters and marks or, if there are none, leave the page."""
        if not self.clear_filters():
            self.leave()

    def leave(self) -> None:
        """Go back, once there is no filter left for Esc to clear."""
        super().action_back()

    def clear_filters(self) -> bool:
        """Clear the filters and the marks; return False if there were none."""
        rows = self.table.rows
        if not (rows.text_filter.typed or rows.only_unhealthy or rows.marked):
            return False
        # Keep the cursor on its row while the hidden rows come back.
        self.table.tracked_address = self.table.current.address if self.table.current else None
        rows.only_unhealthy, rows.marked = False, set()
        rows.filter("")
        self.table.redraw()
        return True

    def action_mark(self) -> None:
        """Mark the cursor's row, or unmark it."""
        if row := self.table.current:
            if self.marks_one_row:
                self.table.rows.marked &= {row.address}
            self.table.rows.marked ^= {row.address}
            self.table.redraw()

    def action_mark_all(self) -> None:
        """Mark every row that is shown or, if all are marked, none."""
        shown = {row.address for row in self.table.rows.shown}
        self.table.rows.marked = set() if shown <= self.table.rows.marked else shown
        self.table.redraw()

    def action_unhealthy(self) -> None:
        """Switch between all rows and only the unhealthy ones."""
        self.table.rows.only_unhealthy = not self.table.rows.only_unhealthy
        self.table.rows.rebuild()
        self.table.show_from_top()

    def action_sort(self, order: str) -> None:
        """Sort by "name", "age", "health" or a column's title; if sorted so already, reverse."""
        self.table.sort_by(order)

    def action_reverse_sort(self) -> None:
        """Reverse the order, by sorting on the same column again."""
        self.table.sort_by(self.table.rows.order)

    def action_sort_column(self) -> None:
        """Sort by the next column to the right, and after the last by the first."""
        columns, sorted_by = self.table.orders, self.table.rows.order
        following = columns.index(sorted_by) + 1 if sorted_by in columns else 0
        if columns:
            self.table.sort_by(columns[following % len(columns)])

    def action_all_columns(self) -> None:
        self.table.shows_all_columns = not self.table.shows_all_columns
        self.table.redraw()

    def action_slide(self, direction: int) -> None:
        """Scroll the columns sideways: 1 to the right, -1 to the left."""
        self.table.slide(direction)


class PreviewListPage(ListPage):
    """A list above a pane that shows the cursor's row in full."""

    def __init__(self, subject: str) -> None:
        super().__init__(subject)
        self._preview_pane, self._preview = Pane(), TextView()
        self._previewed_row_and_marks: tuple[Address | None, set[Address]] = None, set()

    def preview(self, row: Row) -> tuple[str, list[Line]]:
        """Return the title and the text of a row's preview."""
        raise NotImplementedError

    def body(self) -> Iterable[Widget]:
        yield from super().body()
        yield self._preview_pane.around(self._preview)

    def set_rows(self, columns: Sequence[Column], rows: Sequence[Row]) -> None:
        """Replace the rows, and renew the preview's text without scrolling it to the top."""
        super().set_rows(columns, rows)
        self._show_preview(self._preview.show)

    def update_title(self) -> None:
        """Update the title, fit the list's pane to its rows, and preview the cursor's row."""
        super().update_title()
        row, count = self.table.current, len(self.table.rows.shown)
        self._preview_pane.display = row is not None
        self.pane.styles.height = count + self.table.header_height + BORDERS if row else None
        self.pane.set_class(row is not None, "above-preview")
        # A preview may compare the row with the marked ones, so new marks renew it too.
        row_and_marks = row.address if row else None, set(self.table.rows.marked)
        if row_and_marks != self._previewed_row_and_marks:
            self._previewed_row_and_marks = row_and_marks
            self._show_preview(self._preview.show_from_top)
            self.refresh_bindings()

    def _show_preview(self, show: Callable[[list[Line]], None]) -> None:
        """Title the preview pane for the cursor's row, and pass that row's text to `show`."""
        if row := self.table.current:
            title, lines = self.preview(row)
            self._preview_pane.show(line((title, TextStyle.STRONG)))
            show(lines)
