"""Matches up the items of two lists that have no key, such as `args`, `rules` or `tolerations`."""

import json
from typing import Any

from kconsole.model.body import MISSING
from kconsole.model.sequence_diff import Matcher

_MOST_ALIKE = 0.6
"""DeepDiff's distance, from 0 to 1, beyond which two items are not one item that has changed."""
_MAX_COMPARISONS = 400


def match_items(old: list[Any], new: list[Any]) -> list[tuple[Any, Any]]:
    """Pair each old item with what it has become, in order. MISSING stands for no counterpart.

    The first halves, less MISSING, are `old`, and the second halves are `new`.
    """
    removed, added = _unmatched(old, new)
    pairs: list[tuple[Any, Any]] = []
    at_old = at_new = 0
    while at_old < len(old) or at_new < len(new):
        gone, come = [], []
        while at_old in removed:
            gone.append(old[at_old])
            at_old += 1
        while at_new in added:
            come.append(new[at_new])
            at_new += 1
        pairs += _pair_alike(gone, come)
        if at_old < len(old):
            pairs.append((old[at_old], new[at_new]))
        at_old, at_new = at_old + 1, at_new + 1
    return pairs


def _unmatched(old: list[Any], new: list[Any]) -> tuple[set[int], set[int]]:
    """Return the positions of the items that only one list has there. The others are equal."""
    left, right = ([json.dumps(each, sort_keys=True) for each in side] for side in (old, new))
    changed = [each for each in Matcher(left, right).get_opcodes() if each[0] != "equal"]
    return (
        {n for _, start, end, _, _ in changed for n in range(start, end)},
        {n for _, _, _, start, end in changed for n in range(start, end)},
    )


def _pair_alike(gone: list[Any], come: list[Any]) -> list[tuple[Any, Any]]:
    """Pair the items of one stretch that has changed, each with the nearest like it, in order."""
    pairs: list[tuple[Any, Any]] = []
    is_short = len(gone) * len(come) <= _MAX_COMPARISONS
    for number, item in enumerate(gone):
        distances = [_distance(item, other) for other in come] if is_short else []
        nearest = min(distances, default=1)
        at = distances.index(nearest) if distances else 0
        has_rival = any(
            _distance(each, come[at]) < nearest for each in gone[number + 1 :] if distances
        )
        if nearest <= _MOST_ALIKE and not has_rival:
            pairs += [*((MISSING, each) for each in come[:at]), (item, come[at])]
            come = come[at + 1 :]
        else:
            pairs.append((item, MISSING))
    return [*pairs, *((MISSING, each) for each in come)]


def _distance(left: Any, right: Any) -> float:
    """Measure how unlike two maps are, from 0 to 1. Anything else is never paired."""
    if not (isinstance(left, dict) and isinstance(right, dict)):
        return 1
    from deepdiff import DeepDiff  # Slow to import, and few changes are to such a list.

    compared = DeepDiff(left, right, get_deep_distance=True, threshold_to_diff_deeper=0)
    return float(compared.get("deep_distance", 0))
