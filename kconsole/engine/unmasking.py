"""Fills in the secrets that a run's record masks, from the revisions that its app keeps."""

from collections.abc import Sequence
from dataclasses import replace

from kconsole.engine.records import PastChange, PastRun
from kconsole.model.body import MISSING, Body, dig, paths_where, put
from kconsole.model.chart import ReleasedObject
from kconsole.model.masking import HIDDEN, HIDDEN_CHANGED, WITHHELD


def with_secrets_from(
    run: PastRun, earlier: Sequence[ReleasedObject], own: Sequence[ReleasedObject]
) -> PastRun:
    """Fill in a run's masked secrets from two of its app's revisions.

    `earlier` are the objects of the revision before the run, and `own` those of the run's revision.
    """
    old_bodies, new_bodies = (
        {_kind_namespace_name(each.body): each.body for each in objects}
        for objects in (earlier, own)
    )

    def filled(entry: PastChange) -> PastChange:
        address = entry.record.address
        key = address.kind, address.scope, address.name
        return _filled(entry, old_bodies.get(key), new_bodies.get(key)) if entry.masked else entry

    return replace(run, entries=tuple(map(filled, run.entries)))


def _filled(entry: PastChange, old_body: Body | None, new_body: Body | None) -> PastChange:
    """Replace the masks in a recorded change with values from the old and new revision's object.

    History keeps a secret as HIDDEN, or as HIDDEN_CHANGED where the run changed it. A mask stays,
    and later stops the undo, if a revision lacks the value, has only the placeholder WITHHELD, or
    contradicts the record.
    """
    before, after = entry.record.before, entry.record.after
    masked = [path for body in (before, after) for path in paths_where(body, HIDDEN)]
    for path in dict.fromkeys((*masked, *paths_where(after, HIDDEN_CHANGED))):
        old, new = (dig(body, *path, default=MISSING) for body in (old_body, new_body))
        is_masked_before, is_masked_after = (
            dig(body, *path) in (HIDDEN, HIDDEN_CHANGED) for body in (before, after)
        )
        # The mask says whether the run changed the value, and the revisions must agree with that.
        is_changed = dig(entry.record.after, *path) == HIDDEN_CHANGED
        contradicts_record = is_masked_before and is_masked_after and is_changed == (old == new)
        lacks_old = is_masked_before and old in (MISSING, WITHHELD)
        lacks_new = is_masked_after and new in (MISSING, WITHHELD)
        if lacks_old or lacks_new or contradicts_record:
            continue
        before = put(before, path, old) if is_masked_before else before
        after = put(after, path, new) if is_masked_after else after
    return replace(entry, record=replace(entry.record, before=before, after=after))


def _kind_namespace_name(body: Body) -> tuple[str, ...]:
    metadata = body.get("metadata", {})
    return str(body.get("kind")), metadata.get("namespace", ""), metadata.get("name", "")
