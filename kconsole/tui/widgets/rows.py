"""Keeps a list's rows filtered and sorted. One change costs a binary search, not a sort."""

import time
from bisect import bisect_left, insort
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from rich.cells import cell_len

from kconsole.display import cells
from kconsole.display.row_health import RowHealth, row_health
from kconsole.model.problem import ProblemReport
from kconsole.model.resource import AgeCell, Column, Row
from kconsole.model.state import Address
from kconsole.model.text import one_line
from kconsole.tui.widgets.row_filter import RowFilter

SORT_BY_ROW_KEY = "given"
"""A sort order that names no column, so that rows are sorted by their addresses."""
_RESORT_THRESHOLD = 200
"""From this many changes in a batch, sorting afresh is quicker than inserting each."""


class Extent(NamedTuple):
    """What is known of all the cells that a column has had."""

    width: int = 0
    only_amounts: bool = True
    without_registry: int = 0
    """For images, their width without their hosts; and then with only names and tags."""
    bare: int = 0

    def including(self, texts: Iterable[str], *, images: bool) -> "Extent":
        """Widen a column's measures to cover these cells; `images` says if they name images."""
        distinct = set(texts) - {""}
        return Extent(
            _widest(self.width, distinct),
            self.only_amounts and all(map(cells.is_amount, distinct)),
            # Images have two short forms: without the registry, and `bare`, as just name and tag.
            _widest(self.without_registry, map(cells.without_registry, distinct if images else ())),
            _widest(self.bare, map(cells.bare_images, distinct if images else ())),
        )


def _widest(so_far: int, texts: Iterable[str]) -> int:
    """Return the width on screen of the longest text, or `so_far` if that is more."""
    return max(so_far, cell_len(one_line(max(texts, key=len, default=""))))


class Rows:
    """All rows of a list by address, and in `shown` those that pass the filter, in order.

    `shown` is always ascending, and is read from its end when `descending`. `extents` has the
    measured widths of the namespaces, of the names, and then of each column.
    """

    def __init__(self) -> None:
        self.all: dict[Address, Row] = {}
        self.shown: list[Row] = []
        self.columns: tuple[Column, ...] = ()
        self.marked: set[Address] = set()
        self.extents = [Extent(), Extent()]
        self.text_filter = RowFilter()
        self.only_unhealthy = False
        self.order = "name"
        """name, age, health, or a column's title. Any other word sorts by address."""
        self.descending = False
        self.report = ProblemReport()
        self._has_new_columns = False  # If so, the next update sorts all rows afresh.
        self._health_as_of = time.time()
        """It stands still between calls of `update_health`, since `shown` must stay in order."""

    def health_of(self, row: Row) -> RowHealth:
        """Return a row's health by its own status, and by the problems that are known."""
        return row_health(row, self.report, self._health_as_of)

    def update_health(self, report: ProblemReport) -> None:
        """Adopt a new problem report and the present time, and sort or filter again if need be."""
        self.report, self._health_as_of = report, time.time()
        # A filter's terms on columns, such as `age>5m`, may depend on the time.
        if self.only_unhealthy or self.order == "health" or self.text_filter.has_terms:
            self.rebuild()

    def set_columns(self, columns: tuple[Column, ...]) -> None:
        """Adopt these columns. A list without names, as that of events is, starts newest first."""
        if columns != self.columns:
            # In a list of several clusters, one may append columns. The old ones keep their widths.
            kept = len(self.columns) if columns[: len(self.columns)] == self.columns else 0
            self.columns, self._has_new_columns = columns, True  # The next update sorts afresh.
            self.text_filter = RowFilter(self.text_filter.typed, columns)
            if self.order == "name" and any(column.replaces_name for column in columns):
                self.order = "age"
            self.extents = [*self.extents[: 2 + kept], *(Extent() for _ in columns[kept:])]

    def update(self, rows: Sequence[Row], gone: Sequence[Address] = ()) -> None:
        """Add or replace rows and drop those that are gone, keeping the filter and the order.

        A small batch is taken out of `shown` and put back row by row; a large one sorts it afresh.
        """
        is_small_batch = len(rows) + len(gone) < _RESORT_THRESHOLD and not self._has_new_columns
        self._has_new_columns = False
        if is_small_batch:
            for address in (*gone, *(row.address for row in rows)):
                old = self.all.pop(address, None)
                if old and self._matches(old):
                    del self.shown[self.index(old)]
        else:
            for address in gone:
                self.all.pop(address, None)
        self.marked.difference_update(gone)
        for row in rows:
            self.all[row.address] = row
            if is_small_batch and self._matches(row):
                insort(self.shown, row, key=self._sort_key)
        self._widen_extents(rows)
        if not is_small_batch:
            self.rebuild()

    def _widen_extents(self, rows: Sequence[Row]) -> None:
        """Widen the extents of the namespace, the name and each column to cover these rows."""
        texts = zip(
            *((row.address.scope, row.address.name, *row.cells) for row in rows), strict=False
        )
        holds_images = (False, False, *(column.holds_images for column in self.columns))
        for number, (column, images) in enumerate(zip(texts, holds_images, strict=False)):
            self.extents[number] = self.extents[number].including(column, images=images)

    def filter(self, text: str) -> None:
        """Show the rows that match. As a filter is typed, most keys only take rows away."""
        earlier, self.text_filter = self.text_filter, RowFilter(text, self.columns)
        if self.text_filter.narrows(earlier):
            self.shown = list(filter(self._matches, self.shown))
        else:
            self.rebuild()

    def rebuild(self) -> None:
        """Apply the filter and the order afresh."""
        self.shown = sorted(filter(self._matches, self.all.values()), key=self._sort_key)

    def index(self, row: Row) -> int:
        """Return where a row is, or would be, in `shown`."""
        return bisect_left(self.shown, self._sort_key(row), key=self._sort_key)

    def at(self, line: int) -> Row | None:
        """Return the row on a line of the table; None beyond its ends."""
        if not 0 <= line < len(self.shown):
            return None
        return self.shown[-1 - line if self.descending else line]

    def line_of(self, address: Address | None) -> int | None:
        """Return the line that shows an address; None if it is absent or filtered out."""
        row = self.all.get(address) if address else None
        if row is None or not self._matches(row):
            return None
        return len(self.shown) - 1 - self.index(row) if self.descending else self.index(row)

    def _matches(self, row: Row) -> bool:
        """Return whether a row passes the filter."""
        if self.only_unhealthy and not self.health_of(row).is_unhealthy:
            return False
        return not self.text_filter.typed or self.text_filter.matches(row, self._health_as_of)

    def _sort_key(self, row: Row) -> Any:
        """Return what a row is sorted by in the chosen order. Its address settles ties."""
        if self.order == "name":
            return (row.address.scope, row.address.name), row.address
        if self.order == "age":
            return -row.created, row.address
        if self.order == "health":
            return self.health_of(row).rank, row.address
        titles = [column.title for column in self.columns]
        cell = row.cells[titles.index(self.order)] if self.order in titles[: len(row.cells)] else ""
        # Ages go youngest first, in a key of the shape that `sort_value` gives to an amount.
        value = (0, -cell.since, 0, "") if isinstance(cell, AgeCell) else cells.sort_value(cell)
        # What is empty comes last, whichever way the rest go.
        return bool(cell) if self.descending else not cell, value, row.address
