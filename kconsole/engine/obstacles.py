"""Matches a target's refusal of one change with the changes in the same plan that lift it.

An obstacle is the cause of such a refusal, such as a quota that another change raises.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from kconsole.engine.phases import can_precede
from kconsole.model.change import Change, Obstacle
from kconsole.model.plan import Prerequisite, Until

Prerequisites = Mapping[int, Sequence[Prerequisite]]


def lifted_by(
    obstacle: Obstacle, blocked: Change, changes: Iterable[Change], prerequisites: Prerequisites
) -> list[Change]:
    """Return the changes that may remove the cause of a refusal, and can run before `blocked`."""
    return [
        change
        for change in changes
        if not change.error
        and change.state.address.target == blocked.state.address.target
        and obstacle.is_lifted_by(change)
        # The run's phases must allow that order, and it must make no cycle of prerequisites.
        and can_precede(change, blocked.state)
        and blocked.state.key not in _transitive_prerequisites(change.state.key, prerequisites)
    ]


def follow_what_lifts(
    changes: Sequence[Change], prerequisites: dict[int, tuple[Prerequisite, ...]]
) -> set[int]:
    """Order each refused change after those that would make the target accept it.

    This adds to `prerequisites`, asking only that those be written, not ready. Return the keys of
    the changes to preview again: those that got a new prerequisite, and all that follow them.
    """
    moved = set()
    for change in changes:
        if change.obstacle is None:
            continue
        key = change.state.key
        already_followed = {key, *(edge.key for edge in prerequisites[key])}
        for other in lifted_by(change.obstacle, change, changes, prerequisites):
            if other.state.key not in already_followed:
                prerequisites[key] += (Prerequisite(other.state.key, Until.WRITTEN),)
                moved.add(key)
    followers = defaultdict(list)
    for key, edges in prerequisites.items():
        for edge in edges:
            followers[edge.key].append(key)
    unvisited = list(moved)
    while unvisited:
        new = set(followers[unvisited.pop()]) - moved
        moved |= new
        unvisited += new
    return moved


def _transitive_prerequisites(key: int, prerequisites: Prerequisites) -> set[int]:
    """Return the keys of the changes that one follows, directly or not."""
    found: set[int] = set()
    unvisited = [key]
    while unvisited:
        new = {edge.key for edge in prerequisites.get(unvisited.pop(), ())} - found
        found |= new
        unvisited += new
    return found
