"""Looks again at what a run has seen ready, since a release may die a moment after it starts."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any

from kconsole.engine.step import Step, StepEndedError
from kconsole.engine.waits import Waits
from kconsole.model.errors import KconsoleError
from kconsole.model.health import Health, Readiness
from kconsole.model.result import Applied, Outcome
from kconsole.model.state import Address, State

SETTLE_SECONDS = 15
"""How long a run settles by default, if it would undo itself or another cluster follows it."""
_FRESH_SECONDS = 1
"""What was seen ready so lately needs no second look."""


class Settling:
    """Holds a run's ready resources to staying well for some seconds, which may be none."""

    def __init__(
        self,
        steps: Collection[Step],
        waits: Waits,
        stop: asyncio.Event,
        seconds: float,
        end: Callable[[Step, Outcome, str], None],
    ) -> None:
        """`end` gives a step its result anew."""
        self._steps = steps
        self._waits = waits
        self._stop = stop
        self._seconds = seconds
        self._end = end
        self._ready: dict[Address, tuple[Step, Applied]] = {}
        self._seen_at: dict[Address, float] = {}
        self._settled: set[Address] = set()
        self._relapsed: State | None = None
        self._before_prunes: asyncio.Future[None] | None = None

    def add(self, step: Step, applied: Applied) -> None:
        """Note a step whose wait has ended well. It replaces an earlier one on its resource."""
        state = step.change.state
        self._ready.pop(state.address, None)
        if step.health and step.health.may_relapse and not state.task.is_hook:
            self._ready[state.address] = step, replace(applied, was_ready=True)
            self._seen_at[state.address] = time.monotonic()

    async def before_a_prune(self) -> State | None:
        """Settle once for all prunes; return a state that has not stayed well, if there is one."""
        self._before_prunes = self._before_prunes or asyncio.ensure_future(self._settle())
        await asyncio.shield(self._before_prunes)
        return self._relapsed

    async def at_the_end(self) -> None:
        """Look at everything once more, and settle what has not settled before the prunes."""
        if self._before_prunes:
            await self._before_prunes
        await self._settle()

    async def _settle(self) -> None:
        if any(step.result and not step.succeeded for step in self._steps):
            await self._for_each(self._look_once)  # The run has failed, so nothing is waited for.
            return
        await self._for_each(self._wait_again)
        if self._seconds and not self._relapsed and any(step.written for step in self._steps):
            await self._for_each(self._watch, stops_at_a_failure=True)

    async def _for_each(
        self, look: Callable[[Step, Applied], Awaitable[None]], *, stops_at_a_failure: bool = False
    ) -> None:
        """Look at all that is still taken for ready, until the run is cancelled."""
        ready = [(step, applied) for step, applied in self._ready.values() if step.succeeded]
        if not ready or self._stop.is_set():
            return
        looks: set[asyncio.Future[Any]] = {
            asyncio.ensure_future(self._judge(look, *each)) for each in ready
        }
        stopped = asyncio.ensure_future(self._stop.wait())
        try:
            while looks and not (stopped.done() or (stops_at_a_failure and self._relapsed)):
                done, _ = await asyncio.wait({stopped, *looks}, return_when=asyncio.FIRST_COMPLETED)
                for each in looks & done:
                    looks.remove(each)
                    if not each.cancelled():
                        each.result()
        finally:
            for each in (stopped, *looks):
                each.cancel()
            await asyncio.gather(stopped, *looks, return_exceptions=True)

    async def _judge(
        self, look: Callable[[Step, Applied], Awaitable[None]], step: Step, applied: Applied
    ) -> None:
        """Take one more look, and give the step its result again if that has shown anything."""
        ready, result = step.health, step.result
        try:
            await look(step, applied)
        except StepEndedError as ended:
            self._fail(step, ended.outcome, f"it was ready, and then not: {ended.reason}")
        except asyncio.CancelledError:
            if self._stop.is_set() and (self._seconds or step.is_reopened):
                self._fail(step, Outcome.CANCELLED, "it was ready, but not seen to stay well")
            raise
        except KconsoleError as error:
            if self._seconds:
                self._fail(step, Outcome.FAILED, f"it was not seen to stay well: {error}")
            else:
                step.comments.append(f"It was ready, and could not be looked at again: {error}")
                step.is_reopened = True
        finally:
            if step.succeeded:
                step.health = step.health if step.health and step.health.ok else ready
                if result and (step.is_reopened or result.health != step.health):
                    self._end(step, result.outcome, result.reason)

    def _fail(self, step: Step, outcome: Outcome, reason: str) -> None:
        step.succeeded, self._relapsed = False, self._relapsed or step.change.state
        self._end(step, outcome, reason)

    async def _wait_again(self, step: Step, applied: Applied) -> None:
        address = step.change.state.address
        if time.monotonic() - self._seen_at[address] > _FRESH_SECONDS:
            await self._waits.for_health(step, step.change, applied)
            self._seen_at[address] = time.monotonic()

    async def _look_once(self, step: Step, applied: Applied) -> None:
        async with aclosing(self._waits.healths(step.change, applied)) as healths:
            _raise_if_failing(step, await anext(healths))

    async def _watch(self, step: Step, applied: Applied) -> None:
        """Fail at the first fault. Wait for what is merely unready at the end, as in a scale-up."""
        if step.change.state.address in self._settled:
            return
        ready = latest = step.health or Health.ready()
        message = f"ready, and has to stay well for {self._seconds:g} s"
        step.deadline = time.monotonic() + self._seconds
        if step.written:
            self._waits.report(
                step, replace(ready, readiness=Readiness.PROGRESSING, message=message)
            )
        with suppress(TimeoutError):
            async with (
                aclosing(self._waits.healths(step.change, applied)) as healths,
                asyncio.timeout(self._seconds),
            ):
                async for latest in healths:
                    _raise_if_failing(step, latest)
        step.health = ready
        if not latest.ok:
            await self._waits.for_health(step, step.change, applied)
        self._settled.add(step.change.state.address)
        self._seen_at[step.change.state.address] = time.monotonic()


def _raise_if_failing(step: Step, health: Health) -> None:
    if health.readiness is Readiness.FAILED or (health.cause and not health.ok):
        step.health = health
        raise StepEndedError(Outcome.FAILED, health.message)
