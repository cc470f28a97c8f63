"""Finds the fields that differ between two bodies, matching list items by their keys."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kconsole.model.body import MISSING, Body, FieldPath, index_by_key, same

ORDER = "(order)"
"""The last step of a difference in the order of a list's items."""


@dataclass(frozen=True, repr=False)
class Difference:
    """One value that changes. An added one has MISSING as old, a removed one as new."""

    path: FieldPath
    old: Any
    new: Any


def differences(old: Body, new: Body) -> list[Difference]:
    """Return every difference, in a stable order. A list whose items have no key is one value."""
    return [] if same(old, new) else list(_differences(old, new, path=()))


def _differences(old: Any, new: Any, path: FieldPath) -> Iterator[Difference]:
    """Yield the innermost fields in which two unequal values differ."""
    if isinstance(old, list) and isinstance(new, list) and (keyed := index_by_key(old, new)):
        # Lists whose items have a key, such as `name`, are compared as maps. An extra entry, ORDER,
        # has the shared keys in sequence, so that a reordering is a difference too.
        first, second = keyed
        old = {**first, ORDER: [str(key) for key in first if key in second]}
        new = {**second, ORDER: [str(key) for key in second if key in first]}
    if not (isinstance(old, dict) and isinstance(new, dict)):
        yield Difference(path, old, new)
        return
    for step in old | new:
        was, now = old.get(step, MISSING), new.get(step, MISSING)
        if not same(was, now):
            yield from _differences(was, now, (*path, step))


def differing_parts(old: Body, new: Body) -> tuple[Body, Body]:
    """Return both bodies less the map keys that they agree on. Lists stay whole, as in Idem."""
    left: Body = {}
    right: Body = {}
    for key in old | new:
        was, now = old.get(key, MISSING), new.get(key, MISSING)
        if same(was, now):
            continue
        if isinstance(was, dict) and isinstance(now, dict):
            was, now = (part or MISSING for part in differing_parts(was, now))
        if was is not MISSING:
            left[key] = was
        if now is not MISSING:
            right[key] = now
    return left, right
