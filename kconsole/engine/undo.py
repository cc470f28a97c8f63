"""Turns a past run into the states that reverse it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from kconsole.engine.planning import Providers
from kconsole.engine.records import PastChange, PastRun
from kconsole.model.body import FieldPath, dig, leaves
from kconsole.model.change import Action, Change, NoteKind
from kconsole.model.consent import ConsentKind
from kconsole.model.diff import differences
from kconsole.model.errors import RefusedError
from kconsole.model.masking import HIDDEN, HIDDEN_CHANGED
from kconsole.model.plan import Plan
from kconsole.model.result import Result
from kconsole.model.state import State
from kconsole.model.task import NoWriteReason


async def reverse(run: PastRun, providers: Providers, *, unattended: bool = False) -> list[State]:
    """Build the states that reverse each write that a run made, or may have made.

    The deletes of finished hooks are not reversed. An `unattended` undo has no one to review it, so
    it leaves alone whatever might lose data.

    Each change whose record is unreadable gets a state that fails. Raise RefusedError if a context
    or profile now leads to another cluster or account, or if the record shows no write.
    """
    entries = [past for past in run.written if not past.record.undo_data.get("clean_up")]
    if not (entries or run.damage):
        raise RefusedError(
            f"Run {run.id} ({run.title}) wrote nothing, so there is nothing to undo."
        )
    if not entries:
        raise RefusedError(
            f"Run {run.id} cannot be undone: its record is damaged ({run.damage}). To undo "
            "another run, name it; 'kconsole history' lists them."
        )
    await check_targets(run, providers)
    states = {entry.number: _reverse(entry, providers, unattended) for entry in entries}
    # If some changes can be undone, turn the others' errors into warnings, so that the undo runs.
    if not all(state.error for state in states.values()):
        states |= {number: _as_skipped(state) for number, state in states.items() if state.error}
    requires = _requirements(entries)
    return [
        *(
            replace(state, requires=tuple(states[other].key for other in requires[number]))
            for number, state in states.items()
        ),
        *(_state_for_unreadable(number, entries[0]) for number in run.lost_changes),
    ]


async def check_targets(run: PastRun, providers: Providers) -> None:
    """Raise RefusedError if a context or profile that a run wrote to now leads elsewhere."""
    for target_ref, target, identity in {(e.target_ref, e.target, e.identity) for e in run.written}:
        if await providers(target_ref).identity() != identity:
            raise RefusedError(
                f"Run {run.id} was made on another cluster or account that was also called "
                f"'{target}'. It cannot be undone here."
            )


def without_what_needs_asking(plan: Plan) -> Plan:
    """Leave out of an automatic undo each change that has an error, or that needs a review."""
    return plan.without(
        [change.state.key for change in plan.changes if _why_review_is_needed(change)]
    )


def what_became_of(plan: Plan, results: Sequence[Result]) -> Callable[[Change], str]:
    """Return a function that says whether an undo has reversed a change, and if not, why.

    `plan` is the whole undo. Its changes that need a review were not run, and so have no result.
    """
    planned = {change.state.address: change for change in plan.changes}
    result_by_key = {result.change.state.key: result for result in results}

    def fate(change: Change) -> str:
        """Say in a sentence whether one change of the failed run was undone, and if not, why."""
        undo = planned.get(change.state.address)
        result = result_by_key.get(undo.state.key) if undo else None
        if undo is None or result is None:
            why = undo and _why_review_is_needed(undo)
            return f"Not undone: {why or 'it goes with something else that is left'}."
        if undo.state.task.no_write_reason:  # It was planned, but left unwritten on purpose.
            return f"Not undone: {undo.state.task.no_write_reason.reason}."
        if result.reason and result.reason == undo.incomplete_reason:
            return f"Not wholly undone: {undo.incomplete_reason}."
        if not result.ok:
            verdict = "Undone, but not ready" if result.written else "Not undone"
            return f"{verdict}: {result.reason}."
        # An INEFFECTIVE note names something that was asked for, and that the server will not keep.
        ineffective = [undo.redact(n.text) for n in undo.notes if n.kind is NoteKind.INEFFECTIVE]
        return f"Not wholly undone: {'; '.join(ineffective)}." if ineffective else "Undone."

    return fate


def _why_review_is_needed(change: Change) -> str:
    """Say why a change of an undo may not run unreviewed; empty if it may.

    It may not if it can destroy other resources, has an error, or has a risk that the user must
    confirm (a consent). The risk of a replace, a delete and re-create, is let through.
    """
    if change.destructive:
        return "other resources would go with it"
    others = (each.reason for each in change.consents if each.kind is not ConsentKind.REPLACE)
    return change.error or change.redact(next(others, ""))


def _state_for_unreadable(number: int, neighbour: PastChange) -> State:
    """Make a failing state for an unreadable change, so that the undo does not pass for whole.

    It borrows its target from `neighbour`, a readable change of the same run.
    """
    error = "its record is damaged, so what it wrote is not known and cannot be reversed"
    name = f"change {number + 1} of the run"
    return State(type="", body={}, id=name, target_ref=neighbour.target_ref, error=error)


def _requirements(entries: Sequence[PastChange]) -> dict[int, list[int]]:
    """Map each change's number to those whose undo must be ready before its own.

    Say that web required db in the run. If both were updated or replaced, db still goes first,
    unless that would close a cycle. If either was created or deleted, web is undone first.
    """
    was_updated = {
        entry.number: entry.record.action in (Action.UPDATE, Action.REPLACE) for entry in entries
    }
    pairs = [
        (e.number, required) for e in entries for required in e.requires if required in was_updated
    ]
    both_updated = [pair for pair in pairs if all(was_updated[number] for number in pair)]
    requires: dict[int, list[int]] = defaultdict(list)
    for dependent, required in sorted(set(pairs) - set(both_updated)):
        requires[required].append(dependent)
    for dependent, required in both_updated:
        if not _requires_transitively(requires, required, dependent):
            requires[dependent].append(required)
    return requires


def _requires_transitively(requires: dict[int, list[int]], start: int, goal: int) -> bool:
    """Tell whether one change requires another, directly or not."""
    seen, waiting = {start}, [start]
    while waiting:
        found = set(requires[waiting.pop()]) - seen
        seen |= found
        waiting += found
    return goal in seen


def _as_skipped(state: State) -> State:
    """Skip a state with its error as a warning: the rest can run, but the undo counts as failed."""
    why = NoWriteReason(verdict="not undone", reason=state.error, warning=True, fails=True)
    return state.with_task(no_write_reason=why)


def _reverse(entry: PastChange, providers: Providers, unattended: bool) -> State:
    """Build the state that undoes one change; it has an error if that needs a lost secret.

    With `unattended`, nobody reviews the undo, so the provider leaves alone what might lose data.
    """
    record = entry.record
    state = replace(
        providers(entry.target_ref).reverse(record, unattended=unattended),
        target_ref=entry.target_ref,
        options=replace(entry.options, secret_paths=entry.secret_paths),
    )
    # A state that will not be written needs no secrets, and a record that is not masked has them.
    if state.task.no_write_reason or not (entry.masked and _needs_secrets(entry)):
        return state
    error = (
        "its secret values are never stored, so it could be undone only in the console that "
        "changed it, while that was open"
    )
    return replace(state, name=record.address.name, address=record.address, error=error)


def _needs_secrets(entry: PastChange) -> bool:
    """Tell whether undoing a change would have to write a value that its record masks.

    For an update, only the fields that it changed count; otherwise all of the old body does.
    """
    record = entry.record
    if record.action is not Action.UPDATE:
        return any(_has_mask(dig(record.before, *path)) for path in entry.secret_paths)
    changed = differences(record.before or {}, record.after or {})
    return any(
        _has_mask([each.old, each.new])
        for each in changed
        if any(_may_overlap(each.path, path) for path in entry.secret_paths)
    )


def _may_overlap(left: FieldPath, right: FieldPath) -> bool:
    """Tell whether one path may lie within the other. A list item in `left` matches any step."""
    return all(a == b or not isinstance(a, str) for a, b in zip(left, right, strict=False))


def _has_mask(node: object) -> bool:
    return any(value in (HIDDEN, HIDDEN_CHANGED) for _, value in leaves(node))
