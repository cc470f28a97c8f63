"""Orders states by what they `require`, and by what their providers say they depend on.

A state asks that one resource be present or absent, and is known by its `key`.
"""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from kconsole.model.errors import InputError
from kconsole.model.plan import Prerequisite, Until
from kconsole.model.provider import Dependencies
from kconsole.model.state import State

Edges = dict[int, dict[int, Until]]
"""For each state's key, the keys of the states that it follows, and how far."""

_ABOVE_EVERY_STAGE = 100


def order(
    states: Sequence[State], dependencies: Mapping[int, Dependencies]
) -> tuple[list[State], dict[int, tuple[Prerequisite, ...]]]:
    """Sort the states so that each comes after its prerequisites, and return those too.

    Deletes come after the writes that are free to go. Raise InputError if states require each
    other in a cycle; an implied dependency that closes a cycle is dropped.
    """
    by_key = {state.key: state for state in states}
    required = {state.key: dict.fromkeys(state.requires, Until.READY) for state in states}
    refuse_cycle(by_key, required)
    edges = implied_edges(states, dependencies)
    # Where the user requires an edge that is also implied, the longer wait holds. USABLE is the
    # longest: it waits for readiness even in a run that otherwise does not.
    for key, explicit in required.items():
        edges[key] = explicit | {
            other: until
            for other, until in edges[key].items()
            if until is Until.USABLE or other not in explicit
        }

    def needs_usable(edge: tuple[int, int]) -> bool:
        first, then = edge
        return edges[then][first] is Until.USABLE

    # Break each cycle at an implied edge, and if possible at one that is not USABLE.
    while cycle := _find_cycle(edges):
        implied = [(first, then) for first, then in pairwise(cycle) if first not in required[then]]
        first, then = min(implied, key=needs_usable)
        del edges[then][first]

    def rank(state: State, number: int) -> tuple[int, int]:
        """Rank writes by their provider's priority, then as declared; deletes last, in reverse."""
        stage = dependencies[state.key].stage
        return (stage, number) if state.present else (_ABOVE_EVERY_STAGE - stage, -number)

    ranks = {state.key: rank(state, number) for number, state in enumerate(states)}
    return (
        [by_key[key] for key in _topological_order(edges, ranks)],
        {
            key: tuple(Prerequisite(*edge) for edge in others.items())
            for key, others in edges.items()
        },
    )


def sort_again(
    states: Sequence[State], prerequisites: Mapping[int, Sequence[Prerequisite]]
) -> list[State]:
    """Move each state behind the prerequisites that it has gained, and keep the order otherwise."""
    by_key = {state.key: state for state in states}
    edges = {key: {edge.key: edge.until for edge in own} for key, own in prerequisites.items()}
    # A rank is a priority and a position. All get one priority, so that position alone counts.
    ranks = {state.key: (0, number) for number, state in enumerate(states)}
    return [by_key[key] for key in _topological_order(edges, ranks)]


def refuse_cycle(states: Mapping[int, State], edges: Mapping[int, Mapping[int, Until]]) -> None:
    """Raise InputError, naming the states, if some require each other in a circle."""
    if cycle := _find_cycle(edges):
        circle = " requires ".join(f"'{states[key].id}'" for key in reversed(cycle))
        raise InputError(f"{states[cycle[0]].source.at()}a cycle: {circle}")


def as_absent(states: Sequence[State]) -> list[State]:
    """Turn states into their deletes, each of which comes before those that it required."""
    required_by = defaultdict(list)
    for state in states:
        for key in state.requires:
            required_by[key].append(state.key)
    return [replace(s, present=False, requires=tuple(required_by[s.key])) for s in states]


def implied_edges(states: Sequence[State], dependencies: Mapping[int, Dependencies]) -> Edges:
    """Map each state's key to those that it follows, and to how long it waits for each (`Until`).

    A write follows the writes that provide what it needs; deletes go the other way round. A delete
    also follows the deletes that it `outlasts` (an operator goes after its objects), and the writes
    in `after_writes` (a pod is deleted after its workload is updated).
    """

    def stays(state: State) -> bool:
        """Tell whether the state's object exists after the run. A patch never deletes one."""
        return state.present or state.is_patch

    # Both map a target, and something that is provided there, to the keys of its providers.
    written: dict[Hashable, list[int]] = defaultdict(list)
    deleted: dict[Hashable, list[int]] = defaultdict(list)
    for state in states:
        provided_by = written if stays(state) else deleted
        for provided in dependencies[state.key].provides:
            provided_by[state.address.target, provided].append(state.key)
    edges: Edges = {state.key: {} for state in states}
    for state in states:
        provided_by = written if stays(state) else deleted
        for need in dependencies[state.key].needs:
            for other in provided_by.get((state.address.target, need), ()):
                first, then = (other, state.key) if stays(state) else (state.key, other)
                if first != then:
                    edges[then][first] = dependencies[state.key].until
    for state in (each for each in states if not stays(each)):
        for outlasted in dependencies[state.key].outlasts:
            for other in deleted.get((state.address.target, outlasted), ()):
                if other != state.key:
                    edges[state.key][other] = Until.USABLE  # Until it is gone, even with --no-wait.
        for need in dependencies[state.key].after_writes:
            for other in written.get((state.address.target, need), ()):
                edges[state.key][other] = dependencies[state.key].until
    return edges


def _find_cycle(edges: Mapping[int, Mapping[int, Until]]) -> list[int]:
    """Return a cycle's keys, each a prerequisite of the next; empty if there is no cycle."""
    try:
        TopologicalSorter(edges).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def _topological_order(edges: Edges, ranks: Mapping[int, tuple[int, int]]) -> list[int]:
    """Sort keys after their prerequisites; among those that are free to go, by rank."""
    sorter = TopologicalSorter(edges)
    sorter.prepare()
    unblocked: list[tuple[tuple[int, int], int]] = []
    keys = []
    while sorter.is_active():
        for key in sorter.get_ready():
            heapq.heappush(unblocked, (ranks[key], key))
        keys.append(heapq.heappop(unblocked)[1])
        sorter.done(keys[-1])
    return keys
