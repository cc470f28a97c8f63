"""Carries an edit over to a resource that has changed since, by a three-way merge.

`base` is the body that the user began to edit, `mine` is their edit, and `theirs` is the live body.
"""

from typing import Any

from kconsole.model.body import MISSING, Body, FieldPath, format_paths, index_by_key, same
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.state import EditBase


def rebase(base: Body, mine: Body, theirs: Body) -> tuple[Body, list[FieldPath]]:
    """Apply my changes to `base` onto `theirs`. Also return the fields that we both changed.

    In such a conflict, my value wins.
    """
    conflicts: list[FieldPath] = []
    return _merge(base, mine, theirs, path=(), conflicts=conflicts), conflicts


def rebase_edit(
    edit_base: EditBase, mine: Body, live: Body, uid: str
) -> tuple[Body, list[Consent]]:
    """Merge the user's edit (`mine`) of the body that they saw (`edit_base`) into the live body.

    Also return the risks that need --force-conflicts: someone has changed the same fields since, or
    the live `uid` shows that the resource was recreated.
    """
    final, conflicts = rebase(edit_base.body or {}, mine, live)
    reasons = [f"overwrites a later change to {format_paths(conflicts)}"] if conflicts else []
    if edit_base.uid not in ("", uid):
        reasons.append("it has been deleted and made again since")
    return final, [Consent(ConsentKind.FORCE, reason) for reason in reasons]


def _merge(base: Any, mine: Any, theirs: Any, path: FieldPath, conflicts: list[FieldPath]) -> Any:
    """Merge one value three ways. If both sides changed it, note the conflict and keep mine.

    Maps, and lists whose items have keys, are merged entry by entry. MISSING means absent.
    """
    if same(base, mine):
        return theirs
    if same(base, theirs) or same(mine, theirs):
        return mine
    sides = (base, mine, theirs)
    # An absent map or list counts as empty, so that adding the first label or removing the last
    # concerns only that label. These two removals stay whole, or a part of the value would return.
    they_removed_it = theirs is MISSING and base is not MISSING
    i_removed_list_item = mine is MISSING and path and not isinstance(path[-1], str)
    may_merge_entries = not (they_removed_it or i_removed_list_item)
    if may_merge_entries and (maps := _all_of_type(dict, sides)):
        return _merge_maps(maps, path, conflicts) or (MISSING if mine is MISSING else {})
    if (
        may_merge_entries
        and (lists := _all_of_type(list, sides))
        and (keyed := index_by_key(*lists))
    ):
        items = list(_merge_maps(keyed, path, conflicts).values())
        return items or (MISSING if mine is MISSING else [])
    conflicts.append(path)
    return mine


def _all_of_type(kind: type, sides: tuple[Any, ...]) -> list[Any] | None:
    """Return a merge's three values, an absent one as empty, if all have this type; else None."""
    filled = [kind() if side is MISSING else side for side in sides]
    return filled if all(isinstance(side, kind) for side in filled) else None


def _merge_maps(
    sides: list[dict[Any, Any]], path: FieldPath, conflicts: list[FieldPath]
) -> dict[Any, Any]:
    """Merge maps key by key, in the order of `theirs` unless `mine` reordered the keys."""
    base, mine, theirs = sides
    # A union has the key order of its left side. Keys that I only appended are no reordering.
    mine_keeps_order = list(mine)[: len(base)] == list(base)
    merged = {
        step: _merge(
            base.get(step, MISSING),
            mine.get(step, MISSING),
            theirs.get(step, MISSING),
            (*path, step),
            conflicts,
        )
        for step in (theirs | mine if mine_keeps_order else mine | theirs)
    }
    return {step: value for step, value in merged.items() if value is not MISSING}
