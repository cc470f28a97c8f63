"""The rows of a list, filtered and in order. One change costs a search, not a sort."""

import re
from bisect import bisect_left, insort
from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len

from kconsole.model.resource import Column, Row
from kconsole.model.state import Address
from kconsole.model.text import one_line

_DIGITS = re.compile(r"\d{1,12}")
_FEW = 200


class Rows:
    def __init__(self) -> None:
        self.all: dict[Address, Row] = {}
        self.shown: list[Row] = []
        self.columns: tuple[Column, ...] = ()
        self.marked: set[Address] = set()
        self.widths: list[int] = [0, 0]
        """Of the widest scope, name, and cell of each column."""
        self.text = ""
        self.only_unhealthy = False
        self.order = "name"
        """name, age, health, or a column's title."""
        self.descending = False
        self._words: list[tuple[bool, re.Pattern[str]]] = []

    def set_columns(self, columns: tuple[Column, ...]) -> None:
        if columns != self.columns:
            self.columns = columns
            if not self.all and any(column.main for column in columns):
                self.order = "age"
            self.widths = [*self.widths[:2], *(0 for _ in columns)]

    def update(self, rows: Sequence[Row], gone: Sequence[Address] = ()) -> None:
        few = len(rows) + len(gone) < _FEW
        for address in (*gone, *(row.address for row in rows)) if few else gone:
            old = self.all.pop(address, None)
            if few and old and self._passes(old):
                del self.shown[self.index(old)]
        self.marked.difference_update(gone)
        for row in rows:
            self.all[row.address] = row
            if few and self._passes(row):
                insort(self.shown, row, key=self._rank)
        texts = zip(
            *((row.address.scope, row.address.name, *row.cells) for row in rows), strict=False
        )
        for number, column in zip(range(len(self.widths)), texts, strict=False):
            widest = max(column, key=len)
            self.widths[number] = max(self.widths[number], cell_len(one_line(widest)))
        if not few:
            self.arrange()

    def filter(self, text: str) -> None:
        """Show the rows that match. As a filter is typed, most keys only take rows away."""
        narrows = text and text.startswith(self.text) and not re.search(r"[!|*]", text)
        words = (word for word in text.lower().split() if word != "!")
        self.text = text
        self._words = [(not w.startswith("!"), _pattern(w.removeprefix("!"))) for w in words]
        if narrows:
            self.shown = list(filter(self._passes, self.shown))
        else:
            self.arrange()

    def arrange(self) -> None:
        """Apply the filter and the order afresh."""
        self.shown = sorted(filter(self._passes, self.all.values()), key=self._rank)

    def index(self, row: Row) -> int:
        return bisect_left(self.shown, self._rank(row), key=self._rank)

    def at(self, line: int) -> Row | None:
        if not 0 <= line < len(self.shown):
            return None
        return self.shown[-1 - line if self.descending else line]

    def line_of(self, address: Address | None) -> int | None:
        row = self.all.get(address) if address else None
        if row is None or not self._passes(row):
            return None
        return len(self.shown) - 1 - self.index(row) if self.descending else self.index(row)

    def _passes(self, row: Row) -> bool:
        if self.only_unhealthy and row.health.ok:
            return False
        if not self._words:
            return True
        text = "\n".join((row.address.name, row.address.scoped_name, *row.cells)).lower()
        for wanted, word in self._words:  # noqa: SIM110 - all() would double the time of a filter
            if (word.search(text) is None) is wanted:
                return False
        return True

    def _rank(self, row: Row) -> Any:
        if self.order == "name":
            return row.address[3:], row.address
        if self.order == "age":
            return -row.created, row.address
        if self.order == "health":
            return row.health.ok, row.health.phase, row.address
        titles = [column.title for column in self.columns]
        cell = row.cells[titles.index(self.order)] if self.order in titles else ""
        return _DIGITS.sub(lambda digits: digits[0].zfill(12), cell), row.address


def _pattern(word: str) -> re.Pattern[str]:
    """A word as itself, but for | ^ $ and .* as in a regular expression."""
    pieces = re.split(r"(\.\*|[|^$])", word)
    return re.compile(
        "".join(p if n % 2 else re.escape(p) for n, p in enumerate(pieces)), re.MULTILINE
    )
