"""Shares a table's width among its columns, by importance. More width never shows less.

A column has two widths: `whole` shows every cell in full, and `gist` what matters most in each.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kconsole.model.resource import Importance

GAP = 2
_OPENING_WIDTH = 10
_SHORT_TEXT = 26
"""Enough for the longest status, CreateContainerConfigError."""
_LONGEST_NAME = 63


class ColumnDemand(NamedTuple):
    """The room that one column could use."""

    importance: Importance
    whole: int
    """To show its title and every cell in full."""
    gist: int
    """To show what matters most in every cell: all of a name, and of an image its tag."""


def name_demand(whole: int) -> ColumnDemand:
    """Describe the room for a column of names whose longest is `whole` wide. It is essential."""
    return ColumnDemand(Importance.ESSENTIAL, whole, gist=min(whole, _LONGEST_NAME))


def text_demand(importance: Importance, whole: int) -> ColumnDemand:
    """Describe the room for a column whose longest text is `whole` wide."""
    return ColumnDemand(importance, whole, gist=min(whole, _SHORT_TEXT))


def full_width(demands: Sequence[ColumnDemand]) -> int:
    """Return the width at which no column is cut, less the `WIDE` ones, shown only on request."""
    shown = [each.whole for each in demands if each.importance is not Importance.WIDE]
    return sum(shown) + GAP * (len(shown) - 1)


def share_width(demands: Sequence[ColumnDemand], room: int) -> list[int]:
    """Return each column's width within `room`, which is 0 for one that is left out.

    Columns open and grow in one fixed order, until the first step that does not fit.
    """
    widths = [0] * len(demands)
    room += GAP  # Each column pays for a gap as it opens, and the last needs none.
    for number, wanted in _growth_steps(demands):
        cost = wanted - widths[number] if widths[number] else wanted + GAP
        if cost > room:
            widths[number] += room if widths[number] else 0  # Only an open one takes the rest.
            break
        if cost > 0:
            widths[number], room = wanted, room - cost
    return widths


def _growth_steps(demands: Sequence[ColumnDemand]) -> Iterator[tuple[int, int]]:
    """Yield (column index, width to grow to), the most needed first."""
    essential, useful = (
        [(n, each) for n, each in enumerate(demands) if each.importance is importance]
        for importance in (Importance.ESSENTIAL, Importance.USEFUL)
    )
    yield from ((n, min(each.gist, _OPENING_WIDTH)) for n, each in essential)
    # They grow side by side, so that the short ones are whole first.
    for width in range(_OPENING_WIDTH, max((each.gist for _, each in essential), default=0) + 1):
        yield from ((n, width) for n, each in essential if width <= each.gist)
    # Useful columns open one by one, each only once the one before shows its gist.
    for n, each in useful:
        yield n, min(each.gist, _OPENING_WIDTH)
        yield n, each.gist
    # Last, columns grow to their whole width, the cheapest first.
    for n, each in sorted((*essential, *useful), key=lambda pair: pair[1].whole - pair[1].gist):
        yield n, each.whole
