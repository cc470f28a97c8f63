"""Carries out a plan of several parts, cluster by cluster, each part as an ordinary run."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby
from typing import TypeAlias

from kconsole.engine.history import ROLLOUT_PREFIX, new_id
from kconsole.engine.running import PrepareUndo, Run
from kconsole.model.errors import KconsoleError
from kconsole.model.plan import Part, Plan
from kconsole.model.result import Outcome, Result, RunEvent


class Rollout:
    """Runs a plan's parts, one for each cluster or app, each as an ordinary `Run`.

    Stages go one after the other, and the parts of a stage side by side. Where a part's run breaks
    off or never begins, the rollout gives substitute results for its changes.
    """

    def __init__(
        self,
        plan: Plan,
        make_run: Callable[[Plan, bool], Run],
        on_failure: PrepareUndo | None = None,
    ) -> None:
        """Make a run for each part of a plan: a cluster's or app's share, in a numbered stage."""
        self.plan = plan
        self.id = ROLLOUT_PREFIX + new_id(datetime.now(UTC))
        """What `undo` takes for all of its runs."""
        self.cancelled = False
        parts = plan.split()
        last_writing_stage = max((part.stage for part in parts if part.plan.pending), default=0)
        # Each run gets the id that all share in the history, and whether a later stage will write.
        self._parts_and_runs = [
            (part, make_run(replace(part.plan, rollout=self.id), part.stage < last_writing_stage))
            for part in parts
        ]
        self._prepare_undo = on_failure
        self._started: list[Run] = []
        self._substitute_results: dict[int, Result] = {}
        """By state key, the results that no run has given, since it broke off or never began."""
        self._events: asyncio.Queue[RunEvent | None] = asyncio.Queue()

    async def events(self) -> AsyncGenerator[RunEvent]:
        """Carry out the parts, yielding progress as it happens and a result for every change."""
        work = asyncio.create_task(self._run_stages(), name="the rollout")
        work.add_done_callback(lambda _: self._events.put_nowait(None))  # None ends the loop.
        try:
            while event := await self._events.get():
                yield event
        finally:
            if not work.done():
                self.cancel()
            await work

    @property
    def results(self) -> list[Result]:
        """Return the results of the changes that have ended, in the plan's order."""
        ended = {each.change.state.key: each for run in self._started for each in run.results}
        ended |= self._substitute_results
        return [ended[c.state.key] for c in self.plan.changes if c.state.key in ended]

    @property
    def undoing(self) -> Run | None:
        """Return the latest undo that it has started by itself after a failure; else None."""
        # Runs are undone in reverse, so the first one that has an undo has the latest.
        return next((run.undoing for run in self._started if run.undoing), None)

    @property
    def undone(self) -> list[Result]:
        """Return the results of the undos that followed a failure, the latest run's first."""
        return [result for run in reversed(self._started) for result in run.undone]

    @property
    def unsent(self) -> int:
        """Count the changes that a cancel would now keep from being written."""
        # Of a run that has not begun, every write counts that is not yet skipped or cancelled.
        waiting = (part for part, run in self._parts_and_runs if run not in self._started)
        writes = (change for part in waiting for change in part.plan.pending)
        unstarted = sum(change.state.key not in self._substitute_results for change in writes)
        return unstarted + sum(run.unsent for run in self._started)

    def cancel(self) -> None:
        """Start no new write, and stop waiting. A write in flight is seen through."""
        self.cancelled = True
        for run in self._started:
            run.cancel()

    async def _run_stages(self) -> None:
        """Run the stages in order, each one's parts side by side; undo on failure if asked."""
        # A part is one cluster's or app's share of the plan. It waits for the parts of its stage
        # that it `needs`. After a failure, the later stages only report their changes as skipped.
        failed: Part | None = None
        for _, stage in groupby(self._parts_and_runs, key=lambda part_run: part_run[0].stage):
            tasks: dict[str, asyncio.Task[Part | None]] = {}
            for part, run in stage:
                needed = [tasks[name] for name in part.needs if name in tasks]
                tasks[part.name] = asyncio.create_task(self._run_part(part, run, needed, failed))
            try:
                failed = next(filter(None, await asyncio.gather(*tasks.values())), None)
            except BaseException:
                self.cancel()
                await asyncio.wait(tasks.values())
                raise
        if failed and self._prepare_undo:
            await self._undo(self._prepare_undo)

    async def _run_part(
        self, part: Part, run: Run, needed: list[asyncio.Task[Part | None]], failed: Part | None
    ) -> Part | None:
        """Run one cluster's or app's part of the plan after those it needs, unless one has failed.

        `failed` is a part of an earlier stage that has failed. Return the part that has failed, be
        it this or an earlier one; None if none has.
        """
        for task in needed:
            failed = await task or failed
        if self.cancelled:
            self._end_remaining_changes(run, Outcome.CANCELLED, "not written")
            return failed or part
        if failed:
            self._end_remaining_changes(run, Outcome.SKIPPED, f"follows {failed}, which failed")
            return failed
        self._started.append(run)
        try:
            await self._forward_events(run.events())
        except KconsoleError as error:
            self._end_remaining_changes(run, Outcome.FAILED, str(error))
            if run.results and all(result.ok for result in run.results):
                # Lest it pass for a success, pin the error on one change: a written one, if any.
                blamed = max(run.results, key=lambda result: result.written)
                self._report_result(replace(blamed, outcome=Outcome.FAILED, reason=str(error)))
            return part
        return None if all(result.ok for result in run.results) else part

    async def _undo(self, prepare: PrepareUndo) -> None:
        """Reverse each run that wrote, the latest first, even if the undo of another fails."""
        for run in reversed(self._started):
            if run.has_written and not self.cancelled:
                await self._forward_events(run.undo(prepare))
                # The undo has added comments to the run's results; copy them to any substitutes.
                for result in run.results:
                    key, comments = result.change.state.key, result.comments
                    if substitute := self._substitute_results.get(key):
                        self._substitute_results[key] = replace(substitute, comments=comments)

    async def _forward_events(self, events: AsyncGenerator[RunEvent]) -> None:
        """Put the events of one run, or of its undo, into the queue that all runs share."""
        async with aclosing(events):
            async for event in events:
                self._events.put_nowait(event)

    def _end_remaining_changes(self, run: Run, outcome: Outcome, reason: str) -> None:
        """Give this outcome to each change of a run that has no result yet.

        In a run that has writes, a change that would not have written counts as skipped.
        """
        ended = {result.change.state.key for result in run.results}
        for change in (each for each in run.plan.changes if each.state.key not in ended):
            is_unchanged_among_writes = run.plan.pending and not change.writes
            self._report_result(
                Result(change, Outcome.SKIPPED if is_unchanged_among_writes else outcome, reason)
            )

    def _report_result(self, result: Result) -> None:
        """Report a result that no run has given, in place of any earlier one of its change."""
        self._substitute_results[result.change.state.key] = result
        self._events.put_nowait(result)


AnyRun: TypeAlias = Run | Rollout
