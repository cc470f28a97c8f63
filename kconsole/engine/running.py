"""Carries out a plan as a whole: guards it, records it, starts its changes, and may undo it."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace

from kconsole.engine.executor import Executor
from kconsole.engine.guard import Rules, check, may_write_to, with_approvals
from kconsole.engine.history import History
from kconsole.engine.journal import AttemptOutcome
from kconsole.engine.planning import Providers
from kconsole.engine.undo import what_became_of
from kconsole.model.change import Change
from kconsole.model.consent import Approvals
from kconsole.model.errors import KconsoleError, RefusedError
from kconsole.model.plan import Plan
from kconsole.model.release import Ledger
from kconsole.model.result import Result, RunEvent
from kconsole.model.write_gate import WriteStoppedError, gating_writes

PrepareUndo = Callable[["Run"], Awaitable[tuple[Plan, "Run"]]]
"""Plans the reverse of a failed run. Returns that plan, and the run of its part that may go."""


class Run:
    """One execution of a plan. Creating it raises RefusedError unless the whole plan may run.

    A step is one change on its way to its result. A ledger is an app's lock and record in its
    cluster.
    """

    def __init__(
        self,
        plan: Plan,
        providers: Providers,
        history: History,
        *,
        approvals: Approvals,
        rules: Rules,
        wait: bool = True,
        timeout: float | None = None,
        settle: float = 0,
        on_failure: PrepareUndo | None = None,
    ) -> None:
        """Check that the approvals and the settings' rules let the plan run, and prepare it.

        `timeout` is the seconds for each wait; with None, each change has its own. `settle` is the
        seconds for which what is ready must stay well. `on_failure` prepares an automatic undo.
        """
        check(plan, approvals, rules)
        self.plan = plan = with_approvals(plan, approvals)
        self.id = ""
        """Its name in the history; empty for a run with nothing to write."""
        self.undoing: Run | None = None
        """The run that reverses this one, once this one has failed."""
        self._providers = providers
        self._history = history
        self._prepare_undo = on_failure
        # Progress and results wait here to be yielded; a None ends them.
        self._events: asyncio.Queue[RunEvent | None] = asyncio.Queue()
        self._executor = Executor(
            plan, providers, self._events.put_nowait, wait=wait, timeout=timeout, settle=settle
        )
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._ledgers = _ledgers(plan, providers, lambda t: may_write_to(t, approvals, rules))

    async def events(self) -> AsyncGenerator[RunEvent]:
        """Carry out the plan, yielding progress as it happens and one result for every change.

        A run that fails then undoes itself, if that was asked. The apps' locks are released last.
        """
        async with AsyncExitStack() as until_the_end:
            for ledger in self._ledgers:
                until_the_end.push_async_callback(ledger.close)
            async with aclosing(self._write_and_record()) as events:
                async for event in events:
                    yield event
            if self._prepare_undo and self._needs_undo:
                async with aclosing(self.undo(self._prepare_undo)) as events:
                    async for event in events:
                        yield event

    @property
    def results(self) -> list[Result]:
        """Return the results of the changes that have ended, in the plan's order."""
        return [step.result for step in self._executor.steps.values() if step.result]

    @property
    def undone(self) -> list[Result]:
        """Return the results of the automatic undo that followed this run's failure, if any."""
        return self.undoing.results if self.undoing else []

    @property
    def has_written(self) -> bool:
        """Tell whether any write was made, or may have been."""
        return any(step.written or step.unconfirmed for step in self._executor.steps.values())

    @property
    def cancelled(self) -> bool:
        return self._executor.cancelled

    @property
    def unsent(self) -> int:
        """Count the changes that a cancel would now keep from being written."""
        steps = self._executor.steps.values()
        return sum(s.change.writes and not (s.all_sent or s.ended.is_set()) for s in steps)

    def cancel(self) -> None:
        """Start no new write, and stop waiting. A write in flight is seen through."""
        if self.undoing:
            self.undoing.cancel()
        if not self.cancelled:
            self._executor.stop.set()
            for key, task in self._tasks.items():
                if self._executor.steps[key].interruptible:
                    task.cancel()

    async def _write_and_record(self) -> AsyncGenerator[RunEvent]:
        """Carry out the changes and yield their events, with the history and apps' records kept.

        The history is begun and the apps' locks are taken before the first change. Both record the
        end even after a failure or a cancel.
        """
        # These changes create a namespace in which an app's lock is kept, so they come first.
        app_namespace_keys = {
            ledger.namespace_change
            for ledger in self._ledgers
            if ledger.namespace_change is not None
        }
        journal = self._executor.journal = await self._history.begin(self.plan, self._providers)
        self.id, verdict, final_check = journal.id, AttemptOutcome.REFUSED, None
        try:
            if app_namespace_keys:
                await self._create_app_namespaces(app_namespace_keys)
            await self._open_ledgers()
            verdict = AttemptOutcome.FAILED  # From here on, until every step has succeeded.
            self._start(key for key in self._executor.steps if key not in self._tasks)
            # The final check ends last, and then queues a None, which ends the loop below.
            final_check = asyncio.create_task(self._recheck_when_all_ended(), name="the last look")
            final_check.add_done_callback(lambda _: self._events.put_nowait(None))
            while event := await self._events.get():
                yield event
        finally:
            tasks = [*self._tasks.values(), *filter(None, [final_check])]
            if not all(task.done() for task in tasks):
                self.cancel()
            await asyncio.gather(*tasks)
            try:
                for ledger in self._executor.ledgers:
                    with gating_writes(self._gate_ignoring_cancel):
                        await ledger.record_results(self.results)
                has_started = verdict is AttemptOutcome.FAILED
                if has_started and all(step.succeeded for step in self._executor.steps.values()):
                    verdict = AttemptOutcome.PARTIAL if self.plan.falls_short else AttemptOutcome.OK
            finally:
                journal.record_end(verdict)

    async def _recheck_when_all_ended(self) -> None:
        """Wait until every change has ended, and then check that what was ready still is."""
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        await self._executor.settling.check_at_the_end()

    async def _gate_ignoring_cancel(self, seconds: float) -> None:
        """Delay a write of the run's final record; raise on a lost lock, but not on a cancel."""
        await asyncio.sleep(seconds)
        for ledger in self._executor.ledgers:
            await ledger.check_locked()

    async def _create_app_namespaces(self, keys: set[int]) -> None:
        """Create the namespaces that will hold the apps' locks and records, before all else.

        `keys` are those of their changes. Raise RefusedError unless this very run has created them,
        so that of two runs at once only one goes on.
        """
        steps = self._executor.steps
        # A turn is a phase and a wave. All steps up to that of the namespaces run now.
        last_turn = max(steps[key].change.state.task.turn for key in keys)
        self._start(key for key, step in steps.items() if step.change.state.task.turn <= last_turn)
        await asyncio.wait(self._tasks.values())
        for step in (steps[key] for key in keys):
            if step.result and not (step.result.ok and step.written):
                why = step.result.reason or "another run has just created it"
                raise RefusedError(f"The run stopped at {step.change.state}: {why}.")

    async def _open_ledgers(self) -> None:
        """Take the apps' locks. After a cancel, return quietly: each step then reports it."""
        try:
            for ledger in self._ledgers:
                with gating_writes(self._executor.gate):
                    await ledger.open()
                self._executor.ledgers = (*self._executor.ledgers, ledger)
        except WriteStoppedError:
            if not self.cancelled:
                raise

    def _start(self, keys: Iterable[int]) -> None:
        """Start a task for each of the steps with these keys."""
        for key in keys:
            step = self._executor.steps[key]
            name = str(step.change.state)
            self._tasks[key] = asyncio.create_task(self._executor.carry_out(step), name=name)

    @property
    def _needs_undo(self) -> bool:
        """Tell whether the run has failed after writing something, and was not cancelled."""
        return self.has_written and not self.cancelled and not all(each.ok for each in self.results)

    async def undo(self, prepare: PrepareUndo) -> AsyncGenerator[RunEvent]:
        """Reverse this run, and add to each written change's result whether it was undone.

        `prepare` returns the plan of the whole undo, and the run of the part that needs no review.
        """
        describe_undo: Callable[[Change], str]
        try:
            plan, self.undoing = await prepare(self)
            if self.cancelled:
                self.undoing.cancel()
            async with aclosing(self.undoing.events()) as events:
                async for event in events:
                    yield event
            describe_undo = what_became_of(plan, self.undoing.results)
        except KconsoleError as error:
            failure = f"Not undone: {error}"
            describe_undo = lambda _: failure  # noqa: E731
        for step in self._executor.steps.values():
            if step.result and (step.written or step.unconfirmed):
                comments = (*step.result.comments, describe_undo(step.change))
                step.result = replace(step.result, comments=comments)


def _ledgers(plan: Plan, providers: Providers, may_write: Callable[[str], bool]) -> list[Ledger]:
    """Gather the apps' locks and records that a run must keep, on targets that it may write to.

    Those are the targets of the writes, and the cluster of the app that the plan releases. A plan
    that changes nothing may run on a read-only or protected one, and must then leave no lock or
    record there.
    """
    target_refs = {change.state.target_ref for change in plan.pending}
    target_refs.update([plan.release.target_ref] if plan.release else [])
    ledgers: list[Ledger] = []
    for target_ref in target_refs:
        provider = providers(target_ref)
        if may_write(provider.label):
            ledgers += provider.ledgers(plan.changes, plan.release)
    return ledgers
