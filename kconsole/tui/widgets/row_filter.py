"""Matches rows against what is typed at `/`: words, and terms on one column, such as restarts>2."""

import operator
import re
from collections.abc import Callable, Sequence

from kconsole.display.cells import sort_value
from kconsole.model.errors import InputError, did_you_mean
from kconsole.model.quantity import parse_quantity
from kconsole.model.resource import AgeCell, Column, Row
from kconsole.model.text import parse_age
from kconsole.tui.widgets.text_filter import TextFilter

_TERM = re.compile(r"(?P<not>!?)(?P<column>[%\w][\w%/-]*)(?P<sign>>=|<=|>|<|:)(?P<value>.*)")
_LABEL_SELECTOR = re.compile(r"-l\s*(.*)|(?!.*(?:\(\?|[<>]))(.*(?:=|\s(?:not)?in\s*\().*)")
_COMPARISONS = {">": operator.gt, "<": operator.lt, ">=": operator.ge, "<=": operator.le}
_RATIO = re.compile(r"(\d+)/\d+")
_AGE = "AGE"
_OWN_CELLS: dict[str, Callable[[Row], str]] = {
    "NAME": lambda row: row.address.name,
    "NAMESPACE": lambda row: row.address.scope,
    _AGE: lambda _: "",
}

_Test = Callable[[Row, float], bool]
"""Takes a row, and the time from which ages count."""


def label_selector_of(typed: str) -> str | None:
    """Return the label selector in a filter such as `-l app` or `app=web`; None for any other."""
    if (selector := _LABEL_SELECTOR.fullmatch(typed)) is None:
        return None
    after_dash_l, bare_selector = selector.groups()
    return after_dash_l or bare_selector or ""


class RowFilter:
    """A filter for rows that have these columns."""

    def __init__(self, typed: str = "", columns: Sequence[Column] = ()) -> None:
        """Parse what was typed into terms on one column, such as `!restarts>2`, and plain words."""
        self.typed = typed
        self._cell_readers = _OWN_CELLS | {
            c.title.replace(" ", "-"): _cell_reader(n) for n, c in enumerate(columns)
        }
        self._tests: list[tuple[bool, _Test]] = []  # Each with the result wanted: False after `!`.
        words, problem = [], ""
        for word in typed.split():
            term = _TERM.fullmatch(word)
            # A word with a colon that names no column is plain text, such as nginx:1.27.
            if term is None or (
                term["sign"] == ":" and term["column"].upper() not in self._cell_readers
            ):
                words.append(word)
                continue
            try:
                test = self._column_test(*term.group("column", "sign", "value"))
                self._tests.append((not term["not"], test))
            except InputError as error:
                problem = str(error)
        self._text = TextFilter(" ".join(words))
        word_problem = self._text.problem and f"{self._text.problem} A \\ makes a sign plain text."
        self.problem = problem or word_problem
        """Why it is invalid, in which case nothing matches."""
        self.has_terms = bool(self._tests or self.problem)  # If not, only plain words count.
        self._has_words = not self._text.is_empty

    def matches(self, row: Row, now: float) -> bool:
        """Tell whether a row passes every term on a column, and matches the other words."""
        if self.has_terms and (
            self.problem or any(test(row, now) != wanted for wanted, test in self._tests)
        ):
            return False
        return not self._has_words or self._text.matches(
            "\n".join((row.address.name, row.address.scoped_name, *row.cells))
        )

    def narrows(self, earlier: "RowFilter") -> bool:
        """Tell whether this filter is certain to match only rows that an earlier one matched."""
        # Only filters of plain words are compared, with no column term such as restarts>2.
        return not (self.has_terms or earlier.has_terms) and self._text.narrows(earlier._text)

    def _column_test(self, name: str, sign: str, value: str) -> _Test:
        """Build the test for a term such as `restarts>2`; raise InputError if it is invalid."""
        title = name.upper()
        if title not in self._cell_readers:
            titles = [each.lower() for each in self._cell_readers]
            hint = did_you_mean(name, titles) or f" There are: {', '.join(titles)}."
            raise InputError(f"This list has no column '{name}'.{hint}")
        cell_of = self._cell_readers[title]
        if not value:
            return lambda _row, _now: True  # It is still being typed.
        if sign == ":":
            if (text := TextFilter(value)).problem:
                raise InputError(text.problem)
            return lambda row, _: text.matches(cell_of(row))
        compare, seconds = _COMPARISONS[sign], parse_age(value)
        if title == _AGE and seconds is None:
            raise InputError(f"'{value}' is no age. Ages look like 90s, 5m, 2h or 3d.")

        def test(row: Row, now: float) -> bool:
            """Compare a row's cell, or its age, with the term's value."""
            cell = cell_of(row)
            if title == _AGE or isinstance(cell, AgeCell):
                since = cell.since if isinstance(cell, AgeCell) else row.created
                return bool(since and seconds is not None and compare(now - since, seconds))
            actual, wanted = _comparable(cell, value), _comparable(value, value)
            is_same_group = actual[0] == wanted[0]  # Never compare an amount with a text.
            return is_same_group and bool(compare(actual, wanted))

        return test


def _cell_reader(position: int) -> Callable[[Row], str]:
    """Make a function that reads one cell of a row; empty if the row lacks it."""
    return lambda row: row.cells[position] if position < len(row.cells) else ""


def _comparable(text: str, value: str) -> tuple[int, float, str]:
    """Turn a cell into (group, amount, text), to compare it with the filter's `value`.

    The group tells amounts from texts and from empty cells. Of a ratio such as 2/3, a number is
    compared with the 2, and a percentage with the share.
    """
    ratio = _RATIO.fullmatch(text)
    if ratio and parse_quantity(value) is not None:
        text = ratio[1]
    group, amount, _ratio_total, words = sort_value(text)  # 1/2 gives 0.5, but 50% gives 50.
    return group, amount * (100 if ratio and value.endswith("%") else 1), words
