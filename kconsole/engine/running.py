"""Carrying out a plan: each change as soon as those it follows allow, until it is ready."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from kconsole.engine.guard import Permit, Rules, check
from kconsole.engine.history import History, Journal
from kconsole.engine.outputs import Outputs
from kconsole.engine.planning import CONCURRENCY, Planning, Providers
from kconsole.engine.staleness import surprises, why_stale
from kconsole.model.body import some_paths
from kconsole.model.change import Action, Change, Plan, Until
from kconsole.model.errors import BusyError, KconsoleError, MovedError, StateError, UncertainError
from kconsole.model.health import Health, Phase
from kconsole.model.result import Applied, Event, Outcome, Progress, Result

_REPLANS = 3


@dataclass
class _Step:
    """One change on its way."""

    change: Change
    passed: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once it is written, or never will be."""
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    written: bool = False
    through: bool = False
    """Whether its write is done, or was not needed."""
    result: Result | None = None
    writing: bool = False
    health: Health | None = None
    comments: list[str] = field(default_factory=list)


class _EndedError(Exception):
    def __init__(self, outcome: Outcome, reason: str) -> None:
        self.outcome = outcome
        self.reason = reason


class Run:
    """A plan being carried out. Making one raises RefusedError unless all of it may run."""

    def __init__(
        self,
        plan: Plan,
        providers: Providers,
        history: History,
        *,
        permit: Permit,
        rules: Rules,
        wait: bool = True,
        timeout: float | None = None,
    ) -> None:
        check(plan, permit, rules)
        self.plan = plan
        self.id = ""
        """Its name in the history; empty for a run with nothing to write."""
        self._providers = providers
        self._history = history
        self._wait = wait
        self._timeout = timeout
        self._outputs = Outputs(plan.written.values(), final=True)
        self._steps = {change.state.key: _Step(change) for change in plan.changes}
        self._awaited_anyway = {
            edge.key
            for edges in plan.edges.values()
            for edge in edges
            if edge.until is Until.USABLE
        }
        self._slots = asyncio.Semaphore(CONCURRENCY)
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self.cancelled = False
        self._journal: Journal

    async def events(self) -> AsyncGenerator[Event]:
        """Run, and yield progress as it happens and one result for every change."""
        self._journal = await self._history.begin(self.plan, self._providers)
        self.id = self._journal.id
        for key, step in self._steps.items():
            self._tasks[key] = asyncio.create_task(self._carry_out(step))
            self._tasks[key].add_done_callback(lambda _: self._events.put_nowait(None))
        try:
            for _ in self._tasks:
                while event := await self._events.get():
                    yield event
        finally:
            if not all(task.done() for task in self._tasks.values()):
                self.cancel()
            await asyncio.gather(*self._tasks.values())
            self._journal.end()

    @property
    def results(self) -> list[Result]:
        """Of the changes that have ended, in the plan's order."""
        return [step.result for step in self._steps.values() if step.result]

    def cancel(self) -> None:
        """Start no new write and stop waiting. A write in flight is seen through."""
        if not self.cancelled:
            self.cancelled = True
            # Later, so that every task has begun and can report how it ended.
            asyncio.get_running_loop().call_soon(self._interrupt)

    def _interrupt(self) -> None:
        for key, task in self._tasks.items():
            if not self._steps[key].writing:
                task.cancel()

    async def _carry_out(self, step: _Step) -> None:
        outcome, reason = Outcome.FAILED, "an unexpected error"
        try:
            await self._await_turn(step)
            applied = await self._write(step)
            step.through = True
            step.passed.set()
            await self._await_ready(step, applied)
            outcome, reason = Outcome.OK, ""
        except _EndedError as ended:
            outcome, reason = ended.outcome, ended.reason
        except KconsoleError as error:
            reason = str(error)
        except asyncio.CancelledError:
            outcome = Outcome.CANCELLED
            reason = "written, but not seen to be ready" if step.written else "not written"
        finally:
            step.passed.set()
            step.ended.set()
            reason = step.change.redact(reason)
            result = step.result = Result(
                step.change, outcome, reason, tuple(step.comments), step.health, step.written
            )
            self._journal.ended(result)
            self._events.put_nowait(result)

    async def _await_turn(self, step: _Step) -> None:
        for edge in self.plan.edges.get(step.change.state.key, ()):
            other = self._steps[edge.key]
            until_ready = edge.until is not Until.WRITTEN
            if until_ready and not other.ended.is_set():
                self._report(step, Health.progressing(f"requires {other.change.state}"))
            await (other.ended if until_ready else other.passed).wait()
            self._stop_if_cancelled()
            if not (other.result and other.result.ok if until_ready else other.through):
                step.health = None
                raise _EndedError(Outcome.SKIPPED, f"requires {other.change.state}, which failed")

    async def _write(self, step: _Step) -> Applied:
        previewed = step.change
        refers = self._outputs.referents(self.plan.written[previewed.state.key])
        # What goes with a delete may have grown since the plan; an undo may not take it unasked.
        undoes = previewed.state.basis and previewed.state.basis.undoing and previewed.grave
        must_plan = bool(refers or undoes) or (previewed.writes and not previewed.verified)
        began, moves = time.monotonic(), 0
        while moves < _REPLANS:
            try:
                change = await self._plan_again(previewed) if must_plan else previewed
                # Once a part is written, the record keeps the start of the whole.
                step.change = step.change if step.written else change
                return await self._apply(step, change, previewed)
            except MovedError:
                moves += 1
            except BusyError as busy:
                waited = time.monotonic() - began
                if waited >= min(busy.patience, self._deadline(previewed)):
                    raise _EndedError(Outcome.TIMEOUT, f"not written: {busy}") from None
                self._report(step, Health.progressing(str(busy)))
                self._stop_if_cancelled()
                await asyncio.sleep(min(0.2 + waited / 4, 10))
            must_plan = True
        raise StateError("it keeps changing; nothing was written")

    async def _plan_again(self, previewed: Change) -> Change:
        key = previewed.state.key
        async with self._slots:
            planning = Planning([previewed.state], self._providers, self._outputs)
            fresh = await planning.plan(self.plan.written[key], previewed.state, {})
            if fresh.grave:
                (fresh,) = await planning.review([fresh], self.plan.changes)
        if fresh.error:
            raise StateError(fresh.error)
        follows = (self._steps[edge.key].change for edge in self.plan.edges.get(key, ()))
        in_new_parent = not previewed.verified and any(c.action is Action.CREATE for c in follows)
        if reason := why_stale(previewed, fresh, in_new_parent):
            raise StateError(f"not written, because the plan is stale: {reason}. Plan again.")
        return replace(
            fresh, hidden=tuple({*fresh.hidden, *previewed.hidden}), notes=previewed.notes
        )

    async def _apply(self, step: _Step, change: Change, previewed: Change) -> Applied:
        if not change.writes:
            return Applied(change.after, change.live)
        if change.action is Action.REPLACE:
            delete = replace(change, action=Action.DELETE, after=None)
            deleted = await self._send(step, delete)
            step.comments.append("The old object was deleted; the new one was not created.")
            await self._follow(step, delete, deleted)
            change = replace(change, action=Action.CREATE)
        applied = await self._send(step, change)
        while applied.partial:
            await self._follow(step, change, applied)
            applied = await self._send(step, await self._plan_again(previewed))
        step.comments[:] = applied.comments
        if unforeseen := some_paths(surprises(change, applied.after)):
            step.comments.append(f"The result differs from the preview at {unforeseen}.")
        step.change = replace(step.change, after=applied.after)
        return applied

    async def _send(self, step: _Step, change: Change) -> Applied:
        provider = self._providers(change.state.route)
        async with self._slots:
            self._stop_if_cancelled()
            self._journal.sending(step.change, provider)
            step.writing = True
            try:
                applied = await provider.apply(change)
            except UncertainError:
                raise
            except KconsoleError:
                if not step.written:
                    self._journal.refused(step.change)
                raise
            finally:
                step.writing = False
        step.written = True
        self._journal.wrote(step.change, applied, provider)
        return applied

    async def _await_ready(self, step: _Step, applied: Applied) -> None:
        change = step.change
        state = change.state
        if (self._wait and state.options.wait) or state.key in self._awaited_anyway:
            await self._follow(step, change, applied)
        elif not change.writes and change.health and change.health.settled:
            self._settle(step, change.health)
        else:
            step.health = Health.not_waited()
        if any(each.key in self._outputs.wanted for each in (state, *state.patches)):
            provider = self._providers(state.route)
            self._outputs.learn_written(state, provider.planner([state]).outputs(state))
            self._outputs.learn_live(change, await provider.current(change))

    async def _follow(self, step: _Step, change: Change, applied: Applied) -> None:
        deadline = self._deadline(change)
        healths = self._providers(change.state.route).wait(change, applied)
        step.health = None
        try:
            async with aclosing(healths), asyncio.timeout(None) as limit:
                async for health in healths:
                    if health.settled:
                        return self._settle(step, health)
                    self._report(step, health)
                    self._stop_if_cancelled()
                    if limit.when() is None:
                        limit.reschedule(asyncio.get_running_loop().time() + deadline)
        except TimeoutError:
            last = step.health.message if step.health else ""
            goal = "gone" if change.action is Action.DELETE else "ready"
            raise _EndedError(Outcome.TIMEOUT, f"not {goal} after {deadline:g} s: {last}") from None
        raise StateError("the wait ended without an answer")

    def _deadline(self, change: Change) -> float:
        own = change.state.options.deadlines.get(change.action, change.deadline)
        return own if self._timeout is None else self._timeout

    def _settle(self, step: _Step, health: Health) -> None:
        step.health = health
        if health.phase is Phase.FAILED:
            raise _EndedError(Outcome.FAILED, health.message)

    def _report(self, step: _Step, health: Health) -> None:
        health = replace(health, message=step.change.redact(health.message))
        if health != step.health:
            step.health = health
            self._events.put_nowait(Progress(step.change, health, step.written))

    def _stop_if_cancelled(self) -> None:
        if self.cancelled:
            raise asyncio.CancelledError
