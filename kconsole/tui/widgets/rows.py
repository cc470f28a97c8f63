"""Keeps a list's rows filtered and sorted. One change costs a binary search, not a sort."""

import re
import time
from bisect import bisect_left, insort
from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len

from kconsole.display.row_health import RowHealth, row_health
from kconsole.model.problem import ProblemReport
from kconsole.model.resource import Column, Row
from kconsole.model.state import Address
from kconsole.model.text import one_line

_DIGITS = re.compile(r"\d{1,12}")
_RESORT_THRESHOLD = 200
"""From this many changes in a batch, sorting afresh is quicker than inserting each."""


class TextFilter:
    """Words that a text must match, or with a leading `!` must not."""

    def __init__(self, typed: str) -> None:
        words = (word for word in typed.lower().split() if word != "!")
        self.terms = [(not w.startswith("!"), _compile_term(w.removeprefix("!"))) for w in words]
        """Each word: whether a text must match it or must not, and its pattern."""

    def matches(self, text: str) -> bool:
        text = text.lower()
        for must_match, pattern in self.terms:  # noqa: SIM110 - all() would double the time of a filter
            if bool(pattern.search(text)) != must_match:
                return False
        return True


class Rows:
    def __init__(self) -> None:
        self.all: dict[Address, Row] = {}
        self.shown: list[Row] = []
        self.columns: tuple[Column, ...] = ()
        self.marked: set[Address] = set()
        self.widths: list[int] = [0, 0]
        """The width of the widest scope, of the widest name, then of each column's widest cell."""
        self.filter_text = ""
        self.only_unhealthy = False
        self.order = "name"
        """name, age, health, or a column's title."""
        self.descending = False
        self.report = ProblemReport()
        self._filter = TextFilter("")
        self._judged_at = time.time()
        """It stands still between calls of `judge_by`, since `shown` must stay in order."""

    def health_of(self, row: Row) -> RowHealth:
        return row_health(row, self.report, self._judged_at)

    def judge_by(self, report: ProblemReport) -> None:
        """Judge the rows' health by this report, and as of now."""
        self.report, self._judged_at = report, time.time()
        if self.only_unhealthy or self.order == "health":
            self.rebuild()

    def set_columns(self, columns: tuple[Column, ...]) -> None:
        """Adopt these columns. A list with a main column, as events have, starts newest first."""
        if columns != self.columns:
            self.columns = columns
            if not self.all and any(column.main for column in columns):
                self.order = "age"
            self.widths = [*self.widths[:2], *(0 for _ in columns)]

    def update(self, rows: Sequence[Row], gone: Sequence[Address] = ()) -> None:
        """Add or replace rows and drop those that are gone, keeping the filter and the order."""
        is_small_batch = len(rows) + len(gone) < _RESORT_THRESHOLD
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
        texts = zip(
            *((row.address.scope, row.address.name, *row.cells) for row in rows), strict=False
        )
        for number, column in zip(range(len(self.widths)), texts, strict=False):
            widest = max(column, key=len)
            self.widths[number] = max(self.widths[number], cell_len(one_line(widest)))
        if not is_small_batch:
            self.rebuild()

    def filter(self, text: str) -> None:
        """Show the rows that match. As a filter is typed, most keys only take rows away."""
        narrows = text and text.startswith(self.filter_text) and not re.search(r"[!|*]", text)
        self.filter_text, self._filter = text, TextFilter(text)
        if narrows:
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
        if not self._filter.terms:
            return True
        return self._filter.matches(
            "\n".join((row.address.name, row.address.scoped_name, *row.cells))
        )

    def _sort_key(self, row: Row) -> Any:
        if self.order == "name":
            return row.address[3:], row.address
        if self.order == "age":
            return -row.created, row.address
        if self.order == "health":
            return self.health_of(row).rank, row.address
        titles = [column.title for column in self.columns]
        cell = row.cells[titles.index(self.order)] if self.order in titles else ""
        return _DIGITS.sub(lambda digits: digits[0].zfill(12), cell), row.address


def _compile_term(word: str) -> re.Pattern[str]:
    """Compile a word of a filter, which is literal but for `|`, `^`, `$` and `.*`."""
    pieces = re.split(r"(\.\*|[|^$])", word)
    pieces[::2] = map(re.escape, pieces[::2])  # The operators are at the odd positions.
    return re.compile("".join(pieces), re.MULTILINE)
