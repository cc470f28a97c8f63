"""Carrying an edit over to an object that has changed since the edit began."""

from typing import Any

from kconsole.model.body import MISSING, Body, Path, by_key, same, some_paths
from kconsole.model.change import Ask, Consent
from kconsole.model.state import Basis


def rebase(base: Body, mine: Body, theirs: Body) -> tuple[Body, list[Path]]:
    """Theirs with my changes to base, and the places where mine overwrite one of their changes."""
    clashes: list[Path] = []
    return _merge(base, mine, theirs, (), clashes), clashes


def carried_over(basis: Basis, mine: Body, live: Body, uid: str) -> tuple[Body, list[Consent]]:
    """The live body with an edit's changes, and the consents for what of others' they overwrite."""
    final, clashes = rebase(basis.body or {}, mine, live)
    reasons = [f"overwrites a later change to {some_paths(clashes)}"] if clashes else []
    if basis.uid not in ("", uid):
        reasons.append("it has been deleted and made again since")
    return final, [Consent(Ask.FORCE, reason) for reason in reasons]


def _merge(base: Any, mine: Any, theirs: Any, path: Path, clashes: list[Path]) -> Any:
    if same(base, mine):
        return theirs
    if same(base, theirs) or same(mine, theirs):
        return mine
    sides = (base, mine, theirs)
    # Removing the last label, or adding the first, is about that label and not about the map.
    # A list item that they removed is not brought back in part, though.
    divisible = theirs is not MISSING or base is MISSING
    if mine is MISSING and path and not isinstance(path[-1], str):
        divisible = False
    if divisible and (maps := _all(dict, sides)):
        return _merge_maps(maps, path, clashes) or (MISSING if mine is MISSING else {})
    if divisible and (lists := _all(list, sides)) and (keyed := by_key(*lists)):
        items = list(_merge_maps(keyed, path, clashes).values())
        return items or (MISSING if mine is MISSING else [])
    clashes.append(path)
    return mine


def _all(kind: type, sides: tuple[Any, ...]) -> list[Any] | None:
    filled = [kind() if side is MISSING else side for side in sides]
    return filled if all(isinstance(side, kind) for side in filled) else None


def _merge_maps(sides: list[dict[Any, Any]], path: Path, clashes: list[Path]) -> dict[Any, Any]:
    base, mine, theirs = sides
    kept_order = list(mine)[: len(base)] == list(base)
    merged = {
        step: _merge(
            base.get(step, MISSING),
            mine.get(step, MISSING),
            theirs.get(step, MISSING),
            (*path, step),
            clashes,
        )
        for step in (theirs | mine if kept_order else mine | theirs)
    }
    return {step: value for step, value in merged.items() if value is not MISSING}
