"""Takes each change of a run to its result: writes it in its order, and waits for it.

A prune deletes what has left an app's files. A hook is a Helm or Argo CD hook. A ledger is an app's
lock and record in its cluster. The journal is the run's record on disk, for undo. A state's `task`
says when it runs; one with a `no_write_reason` is only listed, and is neither read nor written.
A consent is a risk that the user has accepted. A change is `verified` if it had a dry run.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace

from kconsole.engine.journal import Journal, NotRecordedError
from kconsole.engine.obstacles import lifted_by
from kconsole.engine.outputs import Outputs
from kconsole.engine.phases import Phases
from kconsole.engine.planning import CONCURRENCY, Planning, Providers
from kconsole.engine.settling import Settling
from kconsole.engine.staleness import describe_differences, moved_references, why_stale
from kconsole.engine.step import RunStep, StepEndedError
from kconsole.engine.waits import Waits
from kconsole.model.body import format_paths
from kconsole.model.change import Action, Change
from kconsole.model.consent import ConsentKind
from kconsole.model.errors import (
    BusyError,
    ForbiddenError,
    KconsoleError,
    StalePlanError,
    StateError,
    WriteUnconfirmedError,
)
from kconsole.model.health import Health
from kconsole.model.plan import Plan, Until
from kconsole.model.provider import BlockedError
from kconsole.model.release import Ledger
from kconsole.model.result import Applied, Outcome, RunEvent
from kconsole.model.task import NoWriteReason, Rerun, RunPhase
from kconsole.model.write_gate import WriteStoppedError, gating_writes
from kconsole.tasks import wait_at_most

_log = logging.getLogger(__name__)

_MAX_STALE_PLANS = 3
"""How many times a write may find its resource changed since the preview, before it fails."""


class Executor:
    """Carries out the steps of one run. A step is one change, on its way to its result."""

    def __init__(
        self,
        plan: Plan,
        providers: Providers,
        emit: Callable[[RunEvent], None],
        *,
        wait: bool,
        timeout: float | None,
        settle: float,
    ) -> None:
        """Prepare a step for each change. `emit` is given all progress and results.

        `wait` says whether to wait for readiness, and `timeout` for how many seconds each. `settle`
        is the seconds for which what is ready must stay well.
        """
        self.steps = {change.state.key: RunStep(change) for change in plan.changes}
        self.stop = asyncio.Event()
        """Set once the run is cancelled."""
        self.journal = Journal()
        self.ledgers: Sequence[Ledger] = ()
        """The apps' locks and records that the run has opened."""
        self._plan = plan
        self._providers = providers
        self._emit = emit
        self._waits_for_readiness = wait
        # The values for `${...}` references; `final` makes an unknown one an error.
        self._outputs = Outputs(plan.declared.values(), final=True)
        self._phases = Phases(plan.changes)
        # Other writes are rejected until these are ready, so even --no-wait waits for them.
        self._keys_needed_ready = {
            edge.key
            for edges in plan.prerequisites.values()
            for edge in edges
            if edge.until is Until.USABLE
        }
        self._request_slots = asyncio.Semaphore(CONCURRENCY)
        self._steps_not_in_service: list[RunStep] = []
        """The steps that were written, and are waited for no longer although not in service."""
        accepted_risks = {consent.kind for change in plan.pending for consent in change.consents}
        self._removes_own_access = ConsentKind.OWN_ACCESS in accepted_risks
        self._has_prunes = any(change.state.is_prune for change in plan.pending)
        self._deletes = [c.state for c in plan.pending if c.action is Action.DELETE]
        self._waits = Waits(plan, providers, self._phases, emit, self.stop, timeout)
        self.settling = Settling(self.steps.values(), self._waits, self.stop, settle, self._end)
        """Checks that the resources that were seen ready stay so."""

    @property
    def cancelled(self) -> bool:
        return self.stop.is_set()

    async def gate(self, seconds: float) -> None:
        """Delay a write by `seconds`; raise WriteStoppedError on a cancel or a lost app lock."""
        if seconds:
            await wait_at_most(self.stop, seconds)
        for ledger in self.ledgers if not self.cancelled else ():
            await ledger.check_locked()
        if self.cancelled:
            raise WriteStoppedError("the run was interrupted")

    async def carry_out(self, step: RunStep) -> None:
        """Take one change through its prerequisites, its write and its wait, to its result.

        A change that could be made only in part counts as failed, yet lets its followers go on.
        `write_ended` releases those that need only its write, and `_phases.note` the next phase.
        """
        outcome, reason, state = Outcome.FAILED, "an unexpected error", step.change.state
        step.interruptible = True  # From here on, cancelling the run cancels this coroutine.
        try:
            self._waits.stop_if_cancelled()
            await self._await_prerequisites(step)
            await self._hold_back_prune(step)
            self._pin_hook_delete(step)
            applied = await self._wait_until_usable(step, await self._write(step))
            step.write_succeeded = True
            step.write_ended.set()
            await self._await_ready(step, applied)
            step.succeeded, reason = True, step.change.incomplete_reason
            outcome = Outcome.FAILED if reason else Outcome.OK
        except StepEndedError as ended:
            outcome, reason = ended.outcome, ended.reason
            with suppress(asyncio.CancelledError):  # The step still ends with its failure.
                await self._waits.read_hook_log(step)
        except WriteStoppedError as error:
            outcome = Outcome.CANCELLED if self.cancelled else Outcome.FAILED
            reason = step.not_written + ("" if self.cancelled else f", since {error}")
        except NotRecordedError as error:
            reason = f"{step.not_written}, since {error.why}"
        except KconsoleError as error:
            reason = str(error)
        except asyncio.CancelledError:
            outcome, reason = Outcome.CANCELLED, step.reason_if_cancelled
        finally:
            self._end(step, outcome, reason)
            self._phases.note(state, succeeded=step.succeeded)

    def _end(self, step: RunStep, outcome: Outcome, reason: str) -> None:
        """Give a step its result, record that in the journal, and report it."""
        result = step.end(outcome, reason)
        _log.debug("%s ended: %s", step.change.state, outcome)
        self.journal.record_result(result)
        self._emit(result)

    async def _await_prerequisites(self, step: RunStep) -> None:
        """Wait for the earlier phases and this change's prerequisites; skip it if one fails.

        A hook may start early if an earlier resource is stalled, and gets a comment that says so.
        Waiting for a prerequisite to be ready is shown as progress; waiting for its write is not.
        """
        if failed := await self._phases.failure_before(step.change.state):
            self._waits.stop_if_cancelled()
            raise StepEndedError(Outcome.SKIPPED, f"follows {failed}, which failed")
        if stalled := self._phases.stalled_before(step.change.state):
            step.comments.append(f"It did not wait for {stalled}, which may have needed it.")
        for prerequisite in self._plan.prerequisites.get(step.change.state.key, ()):
            other = self.steps[prerequisite.key]
            if prerequisite.until is not Until.WRITTEN and not other.ended.is_set():
                self._waits.report(step, Health.progressing(f"requires {other.change.state}"))
            reached = await other.reached(prerequisite.until)
            self._waits.stop_if_cancelled()
            if not reached:
                step.health = None  # Keep the "requires" progress out of its result.
                raise StepEndedError(
                    Outcome.SKIPPED, f"requires {other.change.state}, which failed"
                )

    async def _hold_back_prune(self, step: RunStep) -> None:
        """Hold back a prune unless all that the run has written is in service.

        The prune is skipped if a ready resource has turned unwell, and left for a later run if a
        written one is not in service yet.
        """
        if not (step.change.state.is_prune and step.change.writes):
            return
        # A prune that makes room for a write runs in an earlier phase, with nothing to check yet.
        is_in_prune_phase = step.change.state.run_phase is RunPhase.PRUNE
        if is_in_prune_phase and (relapsed := await self.settling.check_before_prunes()):
            raise StepEndedError(Outcome.SKIPPED, f"follows {relapsed}, which failed")
        self._waits.stop_if_cancelled()
        if pending := next(iter(self._steps_not_in_service), None):
            why = f"{pending.change.state} is not in service yet, so a later run prunes this"
            step.change = step.change.without_write(
                NoWriteReason(verdict="kept", reason=why, warning=True)
            )
            step.comments.append(why)

    def _pin_hook_delete(self, step: RunStep) -> None:
        """Pin a hook's clean-up to the object that this run has made, or else cancel that delete.

        `cleans_up_after` is the hook's delete policy: it has True if the hook is deleted after a
        success, and False if after a failure.
        """
        state = step.change.state
        if not state.task.is_clean_up:
            return
        # These steps wrote the hook, which may run twice; the last made the object now there.
        hook_steps = [
            s for s in self.steps.values() if s.live and s.change.state.address == state.address
        ]
        if hook_steps and hook_steps[-1].succeeded in state.task.cleans_up_after:
            made = hook_steps[-1]
            step.change = replace(step.change, live=made.live, before=made.change.after)
        else:
            step.change = step.change.without_write(
                NoWriteReason(verdict="kept" if hook_steps else "not run")
            )

    async def _write(self, step: RunStep) -> Applied:
        """Make a change's write, planning it again first where its preview may not hold.

        That is so if it takes values from other states, destroys other resources, runs a hook a
        second time, or had no dry run. A hook's clean-up never has one, and needs no new plan.
        """
        previewed = step.change
        task = previewed.state.task
        has_references = bool(self._outputs.referents(self._plan.declared[previewed.state.key]))
        runs_again = task.rerun is Rerun.AGAIN
        needs_dry_run = previewed.writes and not (previewed.verified or task.is_clean_up)
        must_plan = has_references or previewed.destructive or runs_again or needs_dry_run
        if task.no_write_reason:
            return Applied(after=None)
        return await self._write_with_retries(step, previewed, must_plan=must_plan)

    async def _write_with_retries(
        self, step: RunStep, previewed: Change, *, must_plan: bool
    ) -> Applied:
        """Apply a change. Plan again and retry while the target is busy or the resource changes."""
        began, stale_plans = time.monotonic(), 0
        while stale_plans < _MAX_STALE_PLANS:
            try:
                change = await self._plan_again(previewed) if must_plan else previewed
                # After a first write, keep the earlier plan: undo needs the original `before`.
                step.change = step.change if step.written else change
                return await self._apply(step, change, previewed)
            except StalePlanError:
                _log.debug("%s changed since its preview; planning again", previewed.state)
                stale_plans += 1
            except (BusyError, BlockedError) as error:
                busy = self._as_busy(step, error) if isinstance(error, BlockedError) else error
                waited = time.monotonic() - began
                if waited >= min(busy.timeout, self._waits.timeout_of(previewed)):
                    raise StepEndedError(Outcome.TIMEOUT, f"{step.not_written}: {busy}") from None
                _log.debug("%s is rejected for now; trying again", previewed.state)
                self._waits.report(step, Health.progressing(str(busy)))
                self._waits.stop_if_cancelled()
                await asyncio.sleep(min(0.2 + waited / 4, 10))  # Back off, up to 10 seconds.
            must_plan = True
        raise StateError(f"it keeps changing; {step.not_written}")

    def _as_busy(self, step: RunStep, blocked: BlockedError) -> BusyError:
        """Turn a refused write into a reason to retry, if another change may lift the refusal.

        The `obstacle` is the refusal's cause, such as a quota that another change raises. Raise
        StateError if no change can lift it, or if it lasts `settle_seconds` after they have ended.
        That limit is infinite while something starts up, so a run with --no-wait raises at once.
        """
        obstacle, now = blocked.obstacle, time.monotonic()
        lifting = [
            self.steps[change.state.key]
            for change in lifted_by(
                obstacle, step.change, self._plan.changes, self._plan.prerequisites
            )
        ]
        lifting = [other for other in lifting if other.result is None or other.result.ok]
        # Restart the clock for as long as one of the other changes is under way.
        is_being_lifted = any(other is not step and not other.ended.is_set() for other in lifting)
        if step.refused_since is None or is_being_lifted:
            step.refused_since = now
        is_skipped_wait = math.isinf(obstacle.settle_seconds) and not self._waits_for_readiness
        is_overdue = now - step.refused_since > obstacle.settle_seconds
        if not lifting or is_skipped_wait or is_overdue:
            raise StateError(str(blocked))
        return BusyError(str(blocked))

    async def _plan_again(self, previewed: Change) -> Change:
        """Preview a change afresh. Raise StateError if it would now do more than was shown."""
        key = previewed.state.key
        # A write may count on a delete that is yet to come, such as that of its autoscaler.
        deletes = self._deletes if previewed.state.present else ()
        async with self._request_slots:
            planning = Planning([previewed.state, *deletes], self._providers, self._outputs)
            # Its prerequisites are written by now, so there are no `upstream` previews to add.
            replanned = await planning.plan(self._plan.declared[key], previewed.state, upstream={})
            if previewed.destructive or replanned.action in (Action.DELETE, Action.REPLACE):
                # The review works out what else would be lost, and so which consents it needs.
                (replanned,) = await planning.review([replanned], self._plan.changes)
        if replanned.error and replanned.obstacle:
            raise BlockedError(replanned.error, replanned.obstacle)
        if replanned.error:
            raise StateError(replanned.error)
        prerequisites = (
            self.steps[edge.key].change for edge in self._plan.prerequisites.get(key, ())
        )
        # What this run has just created, such as a namespace, may have brought the object along.
        in_new_parent = not previewed.verified and any(
            c.action is Action.CREATE for c in prerequisites
        )
        if reason := why_stale(previewed, replanned, in_new_parent=in_new_parent):
            not_written = self.steps[key].not_written
            raise StateError(f"{not_written}, because the plan is stale: {reason}. Plan again.")
        # Keep the preview's masks, notes and consents, which came from seeing the whole plan.
        return replace(
            replanned,
            secret_paths=tuple({*replanned.secret_paths, *previewed.secret_paths}),
            secrets=replanned.secrets | previewed.secrets,
            partly_secret_paths=previewed.partly_secret_paths,
            notes=previewed.notes,
            consents=previewed.consents if replanned.writes else (),
        )

    async def _apply(self, step: RunStep, change: Change, previewed: Change) -> Applied:
        """Send all of a change's writes: a replace has two, and AWS may need several.

        `change` is the plan to send, which may be newer than what the user saw in `previewed`.
        """
        if not change.writes:
            return Applied(after=change.after, live=change.live)
        if change.action is Action.REPLACE:
            delete = replace(change, action=Action.DELETE, after=None)
            deleted = await self._send(step, delete)
            step.comments += deleted.comments
            await self._waits.wait_until_ready(step, delete, deleted)
            # Note for the result how far it got, and forget the old resource's health.
            step.old_is_gone, step.health = True, None
            # From here on it is a create, also to a retry, which finds the old resource gone.
            create = replace(change, action=Action.CREATE)
            return await self._write_with_retries(step, create, must_plan=False)
        applied = await self._send(step, change)
        while applied.partial:  # The rest can be written only once this part is ready.
            await self._waits.wait_until_ready(step, change, applied)
            applied = await self._send(step, await self._plan_again(previewed))
        step.all_sent = True
        step.comments += applied.comments
        if moved := format_paths(moved_references(previewed, change)):
            step.comments.append(f"A reference gave another value than in the preview, at {moved}.")
        if unforeseen := describe_differences(change, applied.after):
            step.comments.append(f"The result differs from the preview: {unforeseen}.")
        step.change = replace(step.change, after=applied.after)
        return applied

    async def _send(self, step: RunStep, change: Change) -> Applied:
        """Record one write in the journal, send it, and record the answer.

        `change` may be half of a replace, so the journal gets the whole `step.change`. The app's
        ledger may veto the write first. A cancel cannot interrupt a write in flight.
        """
        provider = self._providers(change.state.target_ref)
        async with self._request_slots:
            for ledger in self.ledgers:
                await ledger.confirm(change)
            self._waits.stop_if_cancelled()
            step.interruptible = False
            try:
                await self.journal.record_sending(step.change, provider)
                with gating_writes(self.gate):
                    applied = await provider.apply(change)
            except WriteUnconfirmedError:
                step.unconfirmed = True  # No answer came, so the write may have been made.
                raise
            except KconsoleError:
                if not step.written:
                    self.journal.record_rejected(step.change)
                raise
            finally:
                step.interruptible = True
        if not step.written:
            step.first_written_at = asyncio.get_running_loop().time()
        step.live = applied.live if applied.after else None  # A delete leaves nothing live.
        self.journal.record_written(step.change, applied, provider)
        return applied

    async def _wait_until_usable(self, step: RunStep, applied: Applied) -> Applied:
        """Wait until other writes can rely on this one, even in a run that does not wait."""
        if applied.wait_until_usable is None:
            return applied
        step.health = Health.progressing("the server does not offer it yet")
        async with self._waits.time_limit(step, step.change, goal="usable"):
            return replace(applied, live=await applied.wait_until_usable())

    async def _await_ready(self, step: RunStep, applied: Applied) -> None:
        """Wait until a written resource is ready; in a run that does not wait, note its health.

        A hook, and what another write cannot do without, is always waited for. Afterwards, read the
        values that other states take from the resource by `${...}` references.
        """
        change = step.change
        state = change.state
        if state.task.no_write_reason:
            return
        should_wait = (self._waits_for_readiness or state.task.is_hook) and state.options.wait
        if should_wait or state.key in self._keys_needed_ready:
            try:
                await self._waits.wait_until_ready(step, change, applied)
                self.settling.add(step, applied)  # To check later that it stays ready.
            except ForbiddenError:
                if not self._removes_own_access:
                    raise
                step.health = Health.not_waited("you have given up the right to look")
        elif not change.writes and change.health and change.health.ends_wait:
            # It is unchanged, so take the health that the plan saw, except a failure that may pass.
            failure_may_pass = change.health.may_yet_change and not change.health.ok
            unproven = Health.not_waited(change.health.message)
            self._waits.accept(step, unproven if failure_may_pass else change.health)
        elif change.writes and state.present and self._has_prunes and state.options.wait:
            step.health = await self._health_if_not_in_service(change, applied)
        else:
            step.health = Health.not_waited()
        # A pending one, such as a load balancer with no address, holds back the prunes.
        if change.writes and step.health and step.health.pending:
            self._steps_not_in_service.append(step)
        await self._learn_referenced_values(change)

    async def _learn_referenced_values(self, change: Change) -> None:
        """Read a resource's values, if a `${...}` reference names its state or a patch to it."""
        state = change.state
        if any(each.key in self._outputs.referenced for each in (state, *state.patches)):
            provider = self._providers(state.target_ref)
            self._outputs.learn_declared(state, provider.planner([state]).outputs(state))
            self._outputs.learn_live(change, await provider.current(change))

    async def _health_if_not_in_service(self, change: Change, applied: Applied) -> Health:
        """Read a resource's health once, in a run that prunes but does not wait.

        Return it only if the resource is pending, as a load balancer with no address is, since that
        holds the prunes back. Otherwise return "not waited for".
        """
        async with aclosing(self._waits.health_updates(change, applied)) as health_updates:
            health = await anext(health_updates)
        return health if health.pending else Health.not_waited()
