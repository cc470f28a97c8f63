"""Matches two sequences as difflib does, in time that grows about as they do."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher

_MOST_PAIRS = 100_000
"""Up to so many pairs of items, difflib's own search is quick whatever they are."""
_MOST_DEPTH = 8


class Matcher(SequenceMatcher[str]):
    """Splits long sequences at the items that each has just once, as a patience diff does."""

    def __init__(self, left: Sequence[str], right: Sequence[str]) -> None:
        super().__init__(None, left, right)
        self._left, self._right = left, right

    def get_matching_blocks(self) -> list[Match]:
        """Return the runs of unchanged items, and the empty last block that difflib expects."""
        blocks: list[Match] = []
        for i, j in _equal_pairs(self._left, self._right, _MOST_DEPTH):
            last = blocks[-1] if blocks else None
            if last and (last.a + last.size, last.b + last.size) == (i, j):  # It extends that run.
                blocks[-1] = last._replace(size=last.size + 1)
            else:
                blocks.append(Match(i, j, 1))
        return [*blocks, Match(len(self._left), len(self._right), 0)]


def _equal_pairs(
    left: Sequence[str], right: Sequence[str], depth: int
) -> Iterator[tuple[int, int]]:
    """Yield, in order, the left and right position of each item that counts as unchanged.

    Short sequences go to difflib. Long ones are split at unique items, at most `depth` times over.
    """
    if len(left) * len(right) <= _MOST_PAIRS:
        for i, j, size in SequenceMatcher(None, left, right).get_matching_blocks():
            yield from zip(range(i, i + size), range(j, j + size), strict=True)
    elif depth and (anchors := _anchors(left, right)):
        at_left = at_right = 0
        # Match the stretch before each anchor. A last, false anchor at the end covers the tail.
        for i, j in (*anchors, (len(left), len(right))):
            for a, b in _equal_pairs(left[at_left:i], right[at_right:j], depth - 1):
                yield at_left + a, at_right + b
            if i < len(left):
                yield i, j
            at_left, at_right = i + 1, j + 1
    else:
        yield from _by_position(left, right)


def _anchors(left: Sequence[str], right: Sequence[str]) -> list[tuple[int, int]]:
    """Pick a patience diff's anchors, as pairs of a left and a right position.

    They are the longest series of items that each side has just once, and both in the same order.
    """
    in_left, in_right = Counter(left), Counter(right)
    right_position = {
        item: j for j, item in enumerate(right) if in_left[item] == in_right[item] == 1
    }
    # Find the longest increasing subsequence of the right positions, by patience sorting. An item
    # on pile n ends an increasing series of n + 1 items.
    pile_tops: list[int] = []
    placed: list[tuple[int, int, int]] = []
    for i, item in enumerate(left):
        if item in right_position:
            pile = bisect_left(pile_tops, right_position[item])
            pile_tops[pile : pile + 1] = [right_position[item]]
            placed.append((pile, i, right_position[item]))
    anchors: list[tuple[int, int]] = []
    for pile, i, j in reversed(placed):  # Walk back, taking one item from each pile, last to first.
        if pile == len(pile_tops) - len(anchors) - 1:
            anchors.append((i, j))
    return anchors[::-1]


def _by_position(left: Sequence[str], right: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield the positions of equal items cheaply: those at the same index, then the common tail."""
    shorter = min(len(left), len(right))
    tail = next((n for n in range(shorter) if left[-1 - n] != right[-1 - n]), shorter)
    yield from ((n, n) for n in range(shorter - tail) if left[n] == right[n])
    yield from ((len(left) - n, len(right) - n) for n in range(tail, 0, -1))
