"""Matches up the items of two lists that have no key, such as `args`, `rules` or `tolerations`."""

import json
from typing import Any

from kconsole.model.body import MISSING
from kconsole.model.sequence_diff import Matcher

_MAX_DISTANCE = 0.6
"""DeepDiff's distance, from 0 to 1, beyond which two items are not one item that has changed."""
_MAX_COMPARISONS = 400


def match_items(old: list[Any], new: list[Any]) -> list[tuple[Any, Any]]:
    """Pair each old item with what it has become, in order. MISSING stands for no counterpart.

    Every item of both lists is in just one pair, and each list keeps its order.
    """
    removed, added = _unmatched(old, new)
    pairs: list[tuple[Any, Any]] = []
    at_old = at_new = 0
    while at_old < len(old) or at_new < len(new):
        removed_here, added_here = [], []
        while at_old in removed:
            removed_here.append(old[at_old])
            at_old += 1
        while at_new in added:
            added_here.append(new[at_new])
            at_new += 1
        # A removed item and an added one at the same place may be one item that was edited.
        pairs += _pair_alike(removed_here, added_here)
        if at_old < len(old):
            pairs.append((old[at_old], new[at_new]))
        at_old, at_new = at_old + 1, at_new + 1
    return pairs


def _unmatched(old: list[Any], new: list[Any]) -> tuple[set[int], set[int]]:
    """Diff two lists, and return the positions of the removed items and of the added ones."""
    left, right = ([json.dumps(entry, sort_keys=True) for entry in side] for side in (old, new))
    changed = [entry for entry in Matcher(left, right).get_opcodes() if entry[0] != "equal"]
    return (
        {n for _, start, end, _, _ in changed for n in range(start, end)},
        {n for _, _, _, start, end in changed for n in range(start, end)},
    )


def _pair_alike(removed: list[Any], added: list[Any]) -> list[tuple[Any, Any]]:
    """Pair each removed item with the added one that is most like it, keeping both orders.

    An item that has no counterpart is paired with MISSING. Lists that are too long to compare are
    not paired at all.
    """
    pairs: list[tuple[Any, Any]] = []
    is_short = len(removed) * len(added) <= _MAX_COMPARISONS
    for number, item in enumerate(removed):
        distances = [_distance(item, other) for other in added] if is_short else []
        nearest = min(distances, default=1)
        nearest_index = distances.index(nearest) if distances else 0
        later_removed = removed[number + 1 :] if distances else []
        has_better_match = any(_distance(r, added[nearest_index]) < nearest for r in later_removed)
        if nearest <= _MAX_DISTANCE and not has_better_match:
            pairs += [(MISSING, each) for each in added[:nearest_index]]
            pairs.append((item, added[nearest_index]))
            added = added[nearest_index + 1 :]
        else:
            pairs.append((item, MISSING))
    return [*pairs, *((MISSING, each) for each in added)]


def _distance(left: Any, right: Any) -> float:
    """Measure how unlike two maps are, from 0 to 1. Anything else is never paired."""
    if not (isinstance(left, dict) and isinstance(right, dict)):
        return 1
    from deepdiff import DeepDiff  # Slow to import, and few changes are to such a list.

    # With a threshold of 0, maps are compared key by key, even if they share few keys.
    compared = DeepDiff(left, right, get_deep_distance=True, threshold_to_diff_deeper=0)
    return float(compared.get("deep_distance", 0))
