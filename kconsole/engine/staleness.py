"""Checks that a change, planned again just before its write, is still the one previewed.

`previewed` is what the user approved, and `fresh` is the new plan. A change is `verified` if it had
a dry run. A consent is a risk that the user must accept.
"""

import json

from kconsole.model.body import (
    MISSING,
    Body,
    FieldPath,
    dig,
    format_path,
    format_paths,
    overlap,
    same,
)
from kconsole.model.change import Action, Change
from kconsole.model.diff import ORDER, Difference, differences
from kconsole.model.masking import HIDDEN, HIDDEN_CHANGED, mask_secrets
from kconsole.model.task import Rerun
from kconsole.model.text import join_truncated
from kconsole.model.unknown import Unknown, has_unknown

_MAX_VALUE_LENGTH = 80


def why_stale(previewed: Change, fresh: Change, *, in_new_parent: bool) -> str:
    """Say what a fresh plan would do that the preview did not show; empty if nothing.

    `in_new_parent` means that this run has just created something that the resource lives in.
    `may_find_it_made` means that the preview foresaw that the server may create the resource first.
    """
    if fresh.state.task.no_write_reason:  # The fresh plan would leave the resource alone.
        return fresh.state.task.no_write_reason.reason
    if fresh.action is Action.NONE:
        return ""
    for needed in fresh.consents:
        if not any(given.includes(needed) for given in previewed.consents):
            return f"it now needs consent: {needed.reason}"
    # A hook or Job that is rerun need not find its old object as it was previewed.
    if _runs_anyway(previewed, fresh):
        return ""
    if previewed.action is Action.CREATE:
        if previewed.verified and (changed_paths := moved_references(previewed, fresh)):
            return f"{format_paths(changed_paths)} changed"
        # A controller may make an object along with its namespace, as it does the default account.
        may_exist = in_new_parent or previewed.may_find_it_made
        if fresh.action is Action.CREATE or (fresh.action is Action.UPDATE and may_exist):
            return ""
        return "someone else has created it"
    if fresh.action is Action.CREATE:
        return "someone else has deleted it"
    if fresh.uid != previewed.uid:
        return "someone else has deleted it and made it again"
    if fresh.action is not previewed.action:
        return f"it would now take a {fresh.action}"
    if fresh.action is Action.DELETE:
        return ""
    changed_paths = [d.path for d in fresh.differences if not _was_previewed(d, previewed)]
    return (
        f"{join_truncated([format_path(path) for path in changed_paths])} changed"
        if changed_paths
        else ""
    )


def _runs_anyway(previewed: Change, fresh: Change) -> bool:
    """Tell whether a hook or Job may go ahead although its resource is not as previewed.

    That is so if this run has made the resource itself, as for a hook's second run or its clean-up,
    or if a Job that was to be replaced for a rerun is gone already.
    """
    # `rerun` says whether a Job may be replaced to run anew. AGAIN marks a plan's second run of it.
    rerun = previewed.state.task.rerun
    is_gone = previewed.action is Action.REPLACE and fresh.action is Action.CREATE
    was_made_by_this_run = rerun is Rerun.AGAIN or previewed.state.task.is_clean_up
    return was_made_by_this_run or (rerun is not Rerun.NEVER and is_gone)


def moved_references(previewed: Change, fresh: Change) -> list[FieldPath]:
    """Return the fields that `${...}` references now fill with other values than were previewed.

    It compares the states and not their dry runs, which a webhook may stamp anew each time.
    """
    moved = []
    # `patches` are further states for the same resource, which were folded into this change.
    for shown, now in zip(
        (previewed.state, *previewed.state.patches),
        (fresh.state, *fresh.state.patches),
        strict=True,
    ):
        if shown.body is now.body:
            continue
        # A list item whose name was unknown in the preview shows up as an added field.
        may_gain_fields = has_unknown(shown.body)
        # Without `options.references`, a `${...}` in the body is only text.
        for each in differences(shown.body, now.body) if shown.options.references else ():
            was_unknown = has_unknown(each.old) or (may_gain_fields and each.old is MISSING)
            if not was_unknown:
                moved.append(each.path)
    return moved


def _was_previewed(fresh: Difference, previewed: Change) -> bool:
    """Tell whether the preview showed a difference that a fresh plan has.

    A previewed difference that had no dry run, or an unknown value, also covers those under it.
    """
    if isinstance(fresh.new, Unknown):
        return True  # The target picks this value, whatever is written.
    for shown in previewed.differences:
        if shown.path == fresh.path and same(shown.old, fresh.old) and same(shown.new, fresh.new):
            return True
        # What the server had not checked may come back with defaults, and unknowns with values.
        inexact = not previewed.verified or has_unknown(shown.new)
        if inexact and _is_within(fresh.path, shown.path) and _same_old_value(fresh, shown):
            return True
    return False


def _is_within(inner: FieldPath, outer: FieldPath) -> bool:
    """Tell whether the inner path is the outer one, or lies under it."""
    return len(inner) >= len(outer) and overlap(inner, outer)


def _same_old_value(fresh: Difference, shown: Difference) -> bool:
    """Tell whether two differences start from the same value; True if their paths differ."""
    return fresh.path != shown.path or same(fresh.old, shown.old)


def differences_from_preview(change: Change, after: Body | None) -> list[FieldPath]:
    """Return the fields in which a written resource differs from its verified preview."""
    if not change.verified or change.after is None or after is None:
        return []
    # Here `old` is the preview's value. One that was unknown until the write may be anything.
    return [d.path for d in differences(change.after, after) if not has_unknown(d.old)]


def describe_differences(change: Change, after: Body | None) -> str:
    """Say, with secrets masked, which values a write left other than previewed; empty if none."""
    written = mask_secrets(after, change.secret_paths, change.after)
    previewed = mask_secrets(change.after, change.secret_paths)

    def value(body: Body | None, path: FieldPath) -> str:
        """Write a field's value for a message, shortened and with secrets masked."""
        found = dig(body, *path, default=MISSING)
        if found is MISSING:
            # A list item whose key is masked cannot be found by it.
            return "absent" if body in (after, change.after) else "absent or hidden"
        if found in (HIDDEN, HIDDEN_CHANGED):
            return str(found)
        text = change.redact(json.dumps(found, ensure_ascii=False))
        return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[:_MAX_VALUE_LENGTH]}…"

    def describe(path: FieldPath) -> str:
        if path[-1] == ORDER:
            return f"{format_path(path[:-1])} is in another order"
        return f"{format_path(path)} is {value(written, path)}, not {value(previewed, path)}"

    return join_truncated([describe(path) for path in differences_from_preview(change, after)])
