"""Matches a run's record with its app's revisions, which hold the secrets that it masks."""

from collections.abc import Sequence
from dataclasses import replace

from kconsole.engine.records import PastChange, PastRun
from kconsole.model.body import MISSING, Body, dig, leaves, paths_where, put
from kconsole.model.chart import ReleasedObject
from kconsole.model.masking import HIDDEN, HIDDEN_CHANGED, WITHHELD


def with_secrets_from(
    run: PastRun, earlier: Sequence[ReleasedObject], own: Sequence[ReleasedObject]
) -> PastRun:
    """Fill in a run's masked secrets from two of its app's revisions.

    `earlier` are the objects of the revision before the run, and `own` those of the run's revision.
    """
    old_bodies, new_bodies = _bodies_by_key(earlier), _bodies_by_key(own)

    def filled(entry: PastChange) -> PastChange:
        key = _key_of(entry)
        return _filled(entry, old_bodies.get(key), new_bodies.get(key)) if entry.masked else entry

    return replace(run, entries=tuple(map(filled, run.entries)))


def likeness_to_start(
    run: PastRun, earlier: Sequence[ReleasedObject], own: Sequence[ReleasedObject]
) -> tuple[int, int]:
    """Score how well an `earlier` revision's objects agree with the cluster as a run found it.

    `own` are the objects of the run's revision: what it did not write was already like those.
    A higher score is better: first for fewer fields that differ, and then for more that agree.
    """
    written = with_secrets_from(run, earlier, own).written
    at_start = _bodies_by_key(own) | {_key_of(entry): entry.record.before for entry in written}
    agrees = [
        dig(at_start.get(key), *path) == value
        for key, body in _bodies_by_key(earlier).items()
        for path, value in leaves(body)
    ]
    return -agrees.count(False), agrees.count(True)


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


def _bodies_by_key(objects: Sequence[ReleasedObject]) -> dict[tuple[str, ...], Body | None]:
    """Index a revision's objects by their kind, namespace and name."""
    fields = (("kind",), ("metadata", "namespace"), ("metadata", "name"))
    return {
        tuple(dig(each.body, *field, default="") for field in fields): each.body for each in objects
    }


def _key_of(entry: PastChange) -> tuple[str, ...]:
    """Return the kind, namespace and name of a recorded change's object."""
    address = entry.record.address
    return address.kind, address.scope, address.name
