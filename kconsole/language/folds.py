"""Keeps track of which rows are folded away as the text changes. Folding never edits the text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple, Self


class RowChange(NamedTuple):
    """The rows that an edit has replaced, and how many more there are now."""

    old: range
    growth: int

    @classmethod
    def between(cls, old: Sequence[str], new: Sequence[str]) -> Self:
        """Find the rows that an edit has replaced, by what the two texts share at each end."""

        def common(left: Iterable[str], right: Iterable[str]) -> int:
            """Count the leading lines that are equal."""
            return len(list(takewhile(bool, map(str.__eq__, left, right))))

        before = common(old, new)
        after = common(reversed(old[before:]), reversed(new[before:]))
        return cls(old=range(before, len(old) - after), growth=len(new) - len(old))

    def moved(self, row: int) -> int | None:
        """Return where a row is now; None if it was changed or removed."""
        if row in self.old:
            return None
        return row if row < self.old.start else row + self.growth

    def all_moved(self, rows: Iterable[int]) -> set[int]:
        """Return where some rows are after the edit, without those that it changed or removed."""
        return {moved for moved in map(self.moved, rows) if moved is not None}


@dataclass
class Folds:
    """The rows of the editor that are hidden: blocks that the user folded, and server defaults."""

    blocks: list[range] = field(default_factory=list)
    """What the user has folded, each under the row before it."""
    defaults: set[int] = field(default_factory=set)
    """The rows that are folded because they hold only defaults."""

    @property
    def hidden(self) -> set[int]:
        """Return every hidden row: those with only server defaults, and those the user folded."""
        return self.defaults.union(*self.blocks)

    def block_under(self, row: int) -> range:
        """Return the rows that the user has folded under a row; empty if there are none."""
        return max(
            (each for each in self.blocks if each.start == row + 1), key=len, default=range(0)
        )

    def reveal(self, row: int) -> None:
        """Unfold the blocks that hide a row, and any unbroken run of server defaults it is in."""
        self.blocks = [each for each in self.blocks if row not in each]
        if row in self.defaults:
            for rows in (range(row, max(self.defaults) + 1), range(row - 1, -1, -1)):
                self.defaults -= set(takewhile(self.defaults.__contains__, rows))

    def follow(self, change: RowChange) -> None:
        """Move the folds with their rows, and open those that an edit has touched."""
        # `change.old` is the rows that the edit replaced, and `growth` how many more there are now.
        if change.growth < 0:  # Hidden rows just after a deletion may have lost their parent key.
            self.reveal(change.old.stop)
        self.defaults = change.all_moved(self.defaults)
        # A block above the edit stays, and one below it moves if the row that heads it is intact.
        self.blocks = [
            each
            if each.stop <= change.old.start
            else range(each.start + change.growth, each.stop + change.growth)
            for each in self.blocks
            if each.stop <= change.old.start or each.start > change.old.stop
        ]
