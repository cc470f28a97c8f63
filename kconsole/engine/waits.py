"""Waits for the resources of a run to be ready or gone, and reports how they are doing."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace

from kconsole.engine.phases import Phases
from kconsole.engine.planning import Providers
from kconsole.engine.silence import SilenceBudget
from kconsole.engine.stall import StallTimer
from kconsole.engine.step import RunStep, StepEndedError
from kconsole.model.change import Action, Change
from kconsole.model.errors import StateError
from kconsole.model.health import Health, Readiness
from kconsole.model.plan import Plan
from kconsole.model.result import Applied, Outcome, Progress, RunEvent

_FIRST_ANSWER_SECONDS = 2
"""The least time that a wait gets for its first look, so that `--timeout 0` still looks once."""
_PENDING_SECONDS = 60
"""How long a prune waits for what may never come, such as a load balancer's address."""


class Waits:
    """Waits for one run's resources. A step is one change; `applied` is the answer to its write."""

    def __init__(
        self,
        plan: Plan,
        providers: Providers,
        phases: Phases,
        emit: Callable[[RunEvent], None],
        stop: asyncio.Event,
        timeout: float | None,
    ) -> None:
        """Take `stop`, which a cancel sets, and the user's `timeout` for each wait, if any."""
        self._plan = plan
        self._providers = providers
        self._phases = phases
        self._emit = emit
        self._cancelled = stop
        self._users_timeout = timeout
        self._silence_budget = SilenceBudget()  # Limits waiting for controllers that never answer.
        self._has_prunes = any(change.state.is_prune for change in plan.pending)

    def health_updates(self, change: Change, applied: Applied) -> AsyncGenerator[Health]:
        """Yield a resource's health without end."""
        return self._providers(change.state.target_ref).wait(change, applied)

    async def wait_until_ready(self, step: RunStep, change: Change, applied: Applied) -> None:
        """Report a resource's health until it is ready or gone; raise if it fails or times out.

        A hook is a task that runs in a set phase, such as a Helm hook's Job. A resource that stops
        coming nearer to ready may be waiting for a later hook, so `_phases` is told of the stall,
        and may start that hook early. This is not done when an ended step is waited for again.
        """
        health_updates = self.health_updates(change, applied)
        goal = "gone" if change.action is Action.DELETE else "ready"
        step.health = None
        ok_since, stall = None, StallTimer(self.timeout_of(change))
        async with (
            aclosing(health_updates),
            self.time_limit(step, change, goal=goal) as enforce_deadline,
        ):
            async for health in health_updates:
                now = asyncio.get_running_loop().time()
                ok_since = (ok_since or now) if health.ok else None
                if self._ends_wait(change, health, ok_since, now):
                    return self.accept(step, health)
                is_first_wait = step.write_succeeded and not step.ended.is_set()
                if is_first_wait and change.state.present and not change.state.task.is_hook:
                    self._phases.note_stall(change.state, is_stalled=stall.is_stalled(health, now))
                last_reported = step.health
                self.report(step, health)
                self.stop_if_cancelled()
                enforce_deadline()
                # Read a hook's log at the first sign of trouble: a failed Job may delete its pod.
                has_culprit = health.cause is not None  # Such as a pod that cannot start.
                if has_culprit and step.health != last_reported:
                    await self.read_hook_log(step)
            raise StateError("the wait ended without an answer")

    def _ends_wait(
        self, change: Change, health: Health, ok_since: float | None, now: float
    ) -> bool:
        """Tell whether a wait may end on this health. `ok_since` is when it last turned OK."""
        # `pending` health is OK but not in service yet, like a load balancer with no address. Give
        # it time if the run will next prune the old resources, which may still be the ones serving.
        if health.pending and self._has_prunes and change.writes:
            return ok_since is not None and now - ok_since >= _PENDING_SECONDS
        if health.ends_wait and not health.may_yet_change:
            return True
        # An OK that is only a guess, as when no controller answers, stands after a few seconds.
        return ok_since is not None and self._silence_budget.give_up(ok_since, now)

    @asynccontextmanager
    async def time_limit(
        self, step: RunStep, change: Change, *, goal: str
    ) -> AsyncIterator[Callable[[], None]]:
        """End the step if the wait in this block outlasts its timeout.

        The user's --timeout counts from the step's first write, any other from now; a cancelled run
        has no time left. So that even then the resource is looked at once, the block gets at least
        _FIRST_ANSWER_SECONDS, until it calls the function that this yields. `goal`, "ready" or
        "gone", is for the message.
        """
        timeout, now = self.timeout_of(change), asyncio.get_running_loop().time()
        began = now if self._users_timeout is None else step.first_written_at or now
        deadline = step.deadline = now if self._cancelled.is_set() else began + timeout
        try:
            async with asyncio.timeout_at(max(deadline, now + _FIRST_ANSWER_SECONDS)) as limit:

                def enforce_deadline() -> None:
                    """Withdraw the extra time for a first answer."""
                    if limit.when() != deadline:
                        limit.reschedule(deadline)

                yield enforce_deadline
        except TimeoutError:
            self.stop_if_cancelled()
            # A verdict that time might still have overturned becomes final when the time is up.
            if step.health and step.health.ends_wait:
                self.accept(step, step.health)
                return
            last = step.health.message if step.health else "no answer"
            reason = f"not {goal} after {timeout:g} s: {last}"
            raise StepEndedError(Outcome.TIMEOUT, reason) from None

    def timeout_of(self, change: Change) -> float:
        """Return the seconds to wait: the user's, else the state's, else the provider's."""
        default = change.state.options.timeouts.get(change.action, change.timeout)
        return default if self._users_timeout is None else self._users_timeout

    def accept(self, step: RunStep, health: Health) -> None:
        """Keep the health that ends a wait, and fail the step if that is a failure."""
        step.health = health
        if health.readiness is Readiness.FAILED:
            raise StepEndedError(Outcome.FAILED, health.message)

    def report(self, step: RunStep, health: Health) -> None:
        """Emit a step's health as progress, unless it is the same as before."""
        health = replace(health, message=step.change.redact(health.message))
        if health != step.health:
            # If the step has already ended, the flag makes the run report its result again.
            step.health, step.needs_new_result = health, True
            self._emit(Progress(step.change, health, step.written, step.deadline))

    async def read_hook_log(self, step: RunStep) -> None:
        """If a step has written a hook (`step.live`), keep its log before the hook is deleted."""
        provider = self._providers(step.change.state.target_ref)
        if step.change.state.task.is_hook and step.live:
            # The plan's changes tell which secrets to mask. An empty read keeps the earlier log.
            step.log = await provider.hook_log(step.live, self._plan.changes) or step.log

    def stop_if_cancelled(self) -> None:
        """Raise CancelledError if the user has cancelled the run."""
        if self._cancelled.is_set():
            raise asyncio.CancelledError
