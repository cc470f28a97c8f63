"""Looks again at what a run has seen ready, since a release may die a moment after it starts."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any

from kconsole.engine.step import RunStep, StepEndedError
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
    """Checks that a run's ready resources stay well for the `--settle` seconds, which may be 0.

    A step is one change of the run, and `applied` is the target's answer to its write. A resource
    relapses if it was ready and then fails. Prunes delete what has left an app's files.
    """

    def __init__(
        self,
        steps: Collection[RunStep],
        waits: Waits,
        stop: asyncio.Event,
        seconds: float,
        end: Callable[[RunStep, Outcome, str], None],
    ) -> None:
        """Watch for `seconds`. `stop` is set on a cancel, and `end` reports a step's new result."""
        self._steps = steps
        self._waits = waits
        self._cancelled = stop
        self._settle_seconds = seconds
        self._report_result = end
        self._ready_steps: dict[Address, tuple[RunStep, Applied]] = {}
        self._seen_ready_at: dict[Address, float] = {}
        self._watched_in_full: set[Address] = set()  # Those seen well for all the seconds.
        self._first_relapsed: State | None = None  # The first that was ready, and then failed.
        self._shared_check: asyncio.Future[None] | None = None  # The one before all prunes.

    def add(self, step: RunStep, applied: Applied) -> None:
        """Remember a step that has turned ready, if it could turn unwell again and is no hook."""
        state = step.change.state
        self._ready_steps.pop(state.address, None)  # A later step on the same resource takes over.
        if step.health and step.health.may_relapse and not state.task.is_hook:
            # `was_ready` makes later waits read afresh, and not go by the write's old answer.
            self._ready_steps[state.address] = step, replace(applied, was_ready=True)
            self._seen_ready_at[state.address] = time.monotonic()

    async def check_before_prunes(self) -> State | None:
        """Check that what is ready stays well. Return the first state that does not, or None."""
        # All prunes share one check, which is shielded so that cancelling one does not end it.
        self._shared_check = self._shared_check or asyncio.ensure_future(self._settle())
        await asyncio.shield(self._shared_check)
        return self._first_relapsed

    async def check_at_the_end(self) -> None:
        """Check every ready resource once more, after the run's last change has ended."""
        if self._shared_check:  # The check before the prunes is shielded, so may still be running.
            await self._shared_check
        await self._settle()

    async def _settle(self) -> None:
        """Confirm that each ready resource still is, then watch them for the settling time."""
        if any(step.result and not step.succeeded for step in self._steps):
            await self._check_all(self._look_once)  # The run has failed, so nothing is waited for.
            return
        await self._check_all(self._wait_until_ready_again)
        has_written = any(step.written for step in self._steps)
        if self._settle_seconds and has_written and not self._first_relapsed:
            await self._check_all(self._watch_while_settling, stops_at_a_failure=True)

    async def _check_all(
        self,
        check: Callable[[RunStep, Applied], Awaitable[None]],
        *,
        stops_at_a_failure: bool = False,
    ) -> None:
        """Run a check on all ready steps side by side, until they end or the run is cancelled."""
        ready = [(step, applied) for step, applied in self._ready_steps.values() if step.succeeded]
        if not ready or self._cancelled.is_set():
            return
        checks: set[asyncio.Future[Any]] = {
            asyncio.ensure_future(self._check_one(check, *pair)) for pair in ready
        }
        stopped = asyncio.ensure_future(self._cancelled.wait())
        try:
            while checks and not (stopped.done() or (stops_at_a_failure and self._first_relapsed)):
                done, _ = await asyncio.wait(
                    {stopped, *checks}, return_when=asyncio.FIRST_COMPLETED
                )
                for task in checks & done:
                    checks.remove(task)
                    if not task.cancelled():
                        task.result()  # Raises what the check raised.
        finally:
            for task in (stopped, *checks):
                task.cancel()
            await asyncio.gather(stopped, *checks, return_exceptions=True)

    async def _check_one(
        self, check: Callable[[RunStep, Applied], Awaitable[None]], step: RunStep, applied: Applied
    ) -> None:
        """Run a check on a step that has ended ready. Fail it if its resource is now unwell.

        If a settling time was asked for, a check that is cancelled or cannot read fails it too.
        `needs_new_result` means that progress or a comment came after the step's result, so the
        step must get another result, even on a cancel.
        """
        earlier_health, result = step.health, step.result
        try:
            await check(step, applied)
        except StepEndedError as ended:
            self._fail(step, ended.outcome, f"it was ready, and then not: {ended.reason}")
        except asyncio.CancelledError:
            if self._cancelled.is_set() and (self._settle_seconds or step.needs_new_result):
                self._fail(step, Outcome.CANCELLED, "it was ready, but not seen to stay well")
            raise
        except KconsoleError as error:
            if self._settle_seconds:
                self._fail(step, Outcome.FAILED, f"it was not seen to stay well: {error}")
            else:
                step.comments.append(f"It was ready, and could not be looked at again: {error}")
                step.needs_new_result = True
        finally:
            if step.succeeded:  # Keep a good health, and repeat the result if it is out of date.
                step.health = step.health if step.health and step.health.ok else earlier_health
                if result and (step.needs_new_result or result.health != step.health):
                    self._report_result(step, result.outcome, result.reason)

    def _fail(self, step: RunStep, outcome: Outcome, reason: str) -> None:
        """Turn a step's success into a failure, and remember the first state that fails so."""
        step.succeeded = False
        self._first_relapsed = self._first_relapsed or step.change.state
        self._report_result(step, outcome, reason)

    async def _wait_until_ready_again(self, step: RunStep, applied: Applied) -> None:
        """Wait until a step's resource is ready again, unless it was seen ready just now."""
        address = step.change.state.address
        if time.monotonic() - self._seen_ready_at[address] > _FRESH_SECONDS:
            await self._waits.wait_until_ready(step, step.change, applied)
            self._seen_ready_at[address] = time.monotonic()

    async def _look_once(self, step: RunStep, applied: Applied) -> None:
        """Read a resource's health once, and raise StepEndedError if it is failing."""
        async with aclosing(self._waits.health_updates(step.change, applied)) as health_updates:
            _raise_if_failing(step, await anext(health_updates))

    async def _watch_while_settling(self, step: RunStep, applied: Applied) -> None:
        """Watch a ready resource for the settling time; raise StepEndedError at the first fault.

        If it is merely unready at the end, as in a scale-up, wait for it.
        """
        if step.change.state.address in self._watched_in_full:  # Already, before the prunes.
            return
        ready = latest = step.health or Health.ready()
        message = f"ready, and has to stay well for {self._settle_seconds:g} s"
        step.deadline = time.monotonic() + self._settle_seconds  # For the user's countdown.
        if step.written:
            self._waits.report(
                step, replace(ready, readiness=Readiness.PROGRESSING, message=message)
            )
        with suppress(TimeoutError):
            async with (
                aclosing(self._waits.health_updates(step.change, applied)) as health_updates,
                asyncio.timeout(self._settle_seconds),
            ):
                async for latest in health_updates:
                    _raise_if_failing(step, latest)
        step.health = ready  # Take back the PROGRESSING that was reported above.
        if not latest.ok:
            await self._waits.wait_until_ready(step, step.change, applied)
        self._watched_in_full.add(step.change.state.address)
        self._seen_ready_at[step.change.state.address] = time.monotonic()


def _raise_if_failing(step: RunStep, health: Health) -> None:
    """End a step as failed if its resource has failed, or is unready for a known cause."""
    if health.readiness is Readiness.FAILED or (health.cause and not health.ok):
        step.health = health  # The step's result will show it.
        raise StepEndedError(Outcome.FAILED, health.message)
