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
    """Take the values before the run from an `earlier` revision, and those after from its `own`."""
    was, will = ({_key(each.body): each.body for each in objects} for objects in (earlier, own))

    def filled(entry: PastChange) -> PastChange:
        key = entry.record.address[2:]
        return _filled(entry, was.get(key), will.get(key)) if entry.masked else entry

    return replace(run, entries=tuple(map(filled, run.entries)))


def _filled(entry: PastChange, was: Body | None, will: Body | None) -> PastChange:
    """Replace each mask that the revisions account for. The others stay, and stop the undo."""
    before, after = entry.record.before, entry.record.after
    masked = [path for body in (before, after) for path in paths_where(body, HIDDEN)]
    for path in dict.fromkeys((*masked, *paths_where(after, HIDDEN_CHANGED))):
        old, new = (dig(body, *path, default=MISSING) for body in (was, will))
        had, has = (dig(body, *path) in (HIDDEN, HIDDEN_CHANGED) for body in (before, after))
        # If the run changed a value that both revisions share, the cluster had yet another.
        is_changed = dig(entry.record.after, *path) == HIDDEN_CHANGED
        needed = [value for value, is_there in ((old, had), (new, has)) if is_there]
        if MISSING in needed or WITHHELD in needed or (had and has and is_changed == (old == new)):
            continue
        before = put(before, path, old) if had else before
        after = put(after, path, new) if has else after
    return replace(entry, record=replace(entry.record, before=before, after=after))


def _key(body: Body) -> tuple[str, ...]:
    """Return the end of an object's `Address`: its kind, scope and name."""
    metadata = body.get("metadata", {})
    return str(body.get("kind")), metadata.get("namespace", ""), metadata.get("name", "")
