"""Puts a plan's changes into phases, each of which starts once all before it have succeeded.

A state's `task.turn` is its place in the run: a phase, such as the pre-hooks, and a wave within it.
Hooks and prunes follow everything else; saying so by prerequisites would take one for each pair.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from kconsole.model.change import Action, Change
from kconsole.model.plan import Prerequisite
from kconsole.model.state import State
from kconsole.model.task import RunPhase, Turn

Prerequisites = dict[int, tuple[Prerequisite, ...]]


def can_precede(change: Change, state: State) -> bool:
    """Tell whether a change may come before a state that needs it, whatever their phases.

    A create of a later turn may be moved ahead, unless it `keeps_turn`, as a workload does. An
    update may not, so that a hook which fails leaves the resource as it was.
    """
    task = change.state.task
    return task.turn <= state.task.turn or (change.action is Action.CREATE and not task.keeps_turn)


def in_phases(
    changes: Sequence[Change], prerequisites: Prerequisites
) -> tuple[list[Change], Prerequisites]:
    """Sort ordered changes by phase and wave, and return them with their remaining prerequisites.

    Where a change needs one of a later turn, the needed change moves up to the same turn, if it is
    explicitly required or `can_precede` allows it. Otherwise that prerequisite is dropped.
    """
    if len({change.state.task.turn for change in changes}) < 2:
        return list(changes), prerequisites
    by_key = {change.state.key: change for change in changes}
    kept: Prerequisites = {}
    # Go backwards, so that a change that has moved up then pulls its own prerequisites along.
    for key in reversed(list(by_key)):
        state = by_key[key].state
        kept[key] = tuple(
            edge
            for edge in prerequisites[key]
            if edge.key in state.requires or can_precede(by_key[edge.key], state)
        )
        for needed in (by_key[edge.key] for edge in kept[key]):
            if needed.state.task.turn > state.task.turn:
                moved = needed.state.with_task(turn=state.task.turn)
                by_key[moved.key] = replace(needed, state=moved)
    return sorted(by_key.values(), key=lambda change: change.state.task.turn), kept


class Phases:
    """Holds each change of a run back until every earlier turn has ended.

    A change is stalled if it is written but comes no nearer to ready, perhaps for want of a hook.
    """

    def __init__(self, changes: Sequence[Change]) -> None:
        """Count the changes of each turn, except those that the plan only lists."""
        self._unended_count = Counter(
            c.state.task.turn for c in changes if not c.state.task.no_write_reason
        )
        self._ended = {turn: asyncio.Event() for turn in sorted(self._unended_count)}
        self._ended_or_stalled = {turn: asyncio.Event() for turn in self._ended}
        self._stalled: dict[Turn, dict[int, State]] = defaultdict(dict)
        self._first_failed: dict[Turn, State] = {}

    def note(self, state: State, *, succeeded: bool) -> None:
        """Record that a state's change has ended; the last of a phase and wave opens the next."""
        if state.task.no_write_reason:  # It is only listed in the plan, and was never counted.
            return
        if not succeeded:
            self._first_failed.setdefault(state.task.turn, state)
        self._unended_count[state.task.turn] -= 1
        if not self._unended_count[state.task.turn]:
            self._ended[state.task.turn].set()
        self.note_stall(state, is_stalled=False)

    def note_stall(self, state: State, *, is_stalled: bool) -> None:
        """Record whether a state's change is stalled: written, but coming no nearer to ready."""
        turn = state.task.turn
        if is_stalled:
            self._stalled[turn][state.key] = state
        else:
            self._stalled[turn].pop(state.key, None)
        # Once all that is left of a turn is stalled, the hooks that may start early go ahead.
        if len(self._stalled[turn]) == self._unended_count[turn]:
            self._ended_or_stalled[turn].set()
        else:
            self._ended_or_stalled[turn].clear()

    def stalled_before(self, state: State) -> State | None:
        """Return a state of an earlier phase or wave that is written, but no nearer to ready.

        Return None if there is none, or if `state` is not going to be written.
        """
        earlier = (own for turn, own in self._stalled.items() if turn < state.task.turn)
        stalled = (each for own in earlier for each in own.values())
        return None if state.task.no_write_reason else next(stalled, None)

    async def failure_before(self, state: State) -> State | None:
        """Wait for each earlier turn (phase and wave); return the first state that failed, if any.

        A state that writes nothing does not wait. A hook that may start early goes ahead once all
        that is left of the main phase is stalled. The delete that cleans up a hook runs
        even after a failure.
        """
        for turn in self._ended:
            if turn >= state.task.turn or state.task.no_write_reason:
                break
            is_early = state.task.may_start_early and turn.phase is RunPhase.MAIN
            await (self._ended_or_stalled if is_early else self._ended)[turn].wait()
            # A turn that was only stalled may have failed since.
            failed_turns = [each for each in self._first_failed if each <= turn]
            if failed_turns and not state.task.is_clean_up:
                return self._first_failed[min(failed_turns)]
        return None
