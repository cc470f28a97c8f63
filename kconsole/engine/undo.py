"""Turns a past run into the states that reverse it."""

from dataclasses import replace

from kconsole.engine.history import Entry, PastRun
from kconsole.engine.journal import Stage
from kconsole.engine.planning import Providers
from kconsole.model.body import FieldPath, dig, leaves
from kconsole.model.change import Action
from kconsole.model.diff import differences
from kconsole.model.errors import RefusedError
from kconsole.model.masking import HIDDEN, HIDDEN_CHANGED
from kconsole.model.state import Options, State


async def reverse(run: PastRun, providers: Providers) -> list[State]:
    """Build a state for each write that was made, or may have been.

    Raise RefusedError if a target's label now leads to another cluster or account.
    """
    entries = [entry for entry in run.entries if entry.stage is not Stage.PLANNED]
    for target_ref, target, identity in {(e.target_ref, e.target, e.identity) for e in entries}:
        if await providers(target_ref).identity() != identity:
            raise RefusedError(
                f"Run {run.id} was made on another cluster or account that was also called "
                f"'{target}'. It cannot be undone here."
            )
    return [_reverse(entry, providers) for entry in entries]


def _reverse(entry: Entry, providers: Providers) -> State:
    """Build the state that undoes one change; it has an error if that needs a lost secret."""
    record = entry.record
    state = replace(
        providers(entry.target_ref).reverse(record),
        target_ref=entry.target_ref,
        options=Options(secret_paths=entry.secret_paths),
    )
    if not (entry.masked and _needs_secrets(entry)):
        return state
    error = (
        "its secret values are never stored, so it could be undone only in the console that "
        "changed it, while that was open"
    )
    return replace(state, address=record.address, error=error)


def _needs_secrets(entry: Entry) -> bool:
    """Tell whether undoing a change would have to write a value that its record masks."""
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
    """Compare paths by their map keys: a list's item may be named by number, or by key."""
    return all(a == b or not isinstance(a, str) for a, b in zip(left, right, strict=False))


def _has_mask(node: object) -> bool:
    return any(value in (HIDDEN, HIDDEN_CHANGED) for _, value in leaves(node))
