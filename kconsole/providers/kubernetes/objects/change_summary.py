"""Says in a few words what a change does, with its values where they are short and not secret."""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from kconsole.model.body import MISSING, FieldPath, ItemKey, format_path, leaves
from kconsole.model.diff import Difference, differences
from kconsole.model.likely_secrets import without_likely_secrets
from kconsole.model.masking import HIDDEN, HIDDEN_CHANGED
from kconsole.model.text import join_truncated, one_line
from kconsole.providers.kubernetes.objects.fields import RESTARTED_AT

_LONGEST_VALUE = 60
_MOST_LEAVES = 3
_WORKLOAD_PREFIXES = (
    ("spec", "jobTemplate"),
    ("spec", "template"),
    ("metadata",),
    ("spec",),
    ("containers",),
    ("initContainers",),
)


def summarize(changed: Iterable[Difference], first: Collection[str] = ("image",)) -> str:
    """Write "image web:1 → 2, replicas 3 → 0". Fields that are named in `first` come first."""
    parts = [part for each in changed for part in _split_for_summary(each)]
    parts.sort(key=lambda each: not touches(each, first))
    return one_line(join_truncated(list(dict.fromkeys(map(_in_words, parts)))))


def touches(difference: Difference, fields: Collection[str]) -> bool:
    """Tell whether a difference lies in, or adds or removes, a field of one of these names."""
    for part in _split_for_summary(difference):
        added_or_removed = [part.old, part.new] if MISSING in (part.old, part.new) else []
        steps = (*part.path, *(step for path, _ in leaves(added_or_removed) for step in path))
        if any(str(step) in fields for step in steps):
            return True
    return False


def _split_for_summary(difference: Difference) -> Iterator[Difference]:
    """Split a difference into the smallest ones that read well in a summary.

    Lists of nameless maps are compared item by item. A small map or list that is added or removed
    gives one difference for each scalar in it.
    """
    path, old, new = difference.path, difference.old, difference.new
    lists_align = isinstance(old, list) and isinstance(new, list) and len(old) == len(new)
    if lists_align and all(isinstance(each, dict) and "name" not in each for each in (*old, *new)):
        for number, pair in enumerate(zip(old, new, strict=True)):
            for each in differences(*pair):
                yield from _split_for_summary(replace(each, path=(*path, number, *each.path)))
        return
    added_or_removed = new if old is MISSING else old if new is MISSING else None
    scalars = _scalars_if_few(added_or_removed, path)
    if not scalars:
        yield difference
    for at, value in scalars:
        yield Difference(at, MISSING, value) if old is MISSING else Difference(at, value, MISSING)


def _scalars_if_few(node: Any, path: FieldPath) -> list[tuple[FieldPath, Any]]:
    """List the scalars in a map or list, with their paths; none if many, or any needs an index."""
    scalars = list(leaves(node, path)) if isinstance(node, dict | list) else []
    # An item's name is in its path already, so it is left out unless the item has nothing else.
    scalars = [(at, value) for at, value in scalars if not _is_item_name(at)] or scalars
    has_index = any(isinstance(step, int) for at, _ in scalars for step in at[len(path) :])
    return [] if len(scalars) > _MOST_LEAVES or has_index else scalars


def _is_item_name(path: FieldPath) -> bool:
    """Tell whether a path leads to the `name` by which a list item is keyed."""
    return len(path) > 1 and isinstance(path[-2], ItemKey) and path[-1] == "name"


def _in_words(difference: Difference) -> str:
    """Write one difference as "replicas 3 → 0", "x added" or the like, hiding likely secrets."""
    path, name = difference.path, _name_of(difference.path)
    if path[-1] == RESTARTED_AT[-1]:  # It is the annotation that `kubectl rollout restart` sets.
        return "restart"
    old, new = (without_likely_secrets(each, path) for each in (difference.old, difference.new))
    if path[-1] == "image" and isinstance(old, str) and isinstance(new, str):
        repository, _, tag = new.rpartition(":")
        if repository and old.rpartition(":")[0] == repository:
            return f"image {old.rpartition('/')[2]} → {tag}"  # Only the tag differs: web:1 → 2.
        return f"image {old} → {new}"
    was, now = map(_short_text, _only_changed_line(old, new))
    if old is MISSING:
        return f"{name} set to {now}" if now else f"{name} added"
    if new is MISSING:
        return f"{name} removed (was {was})" if was else f"{name} removed"
    return f"{name} {was} → {now}" if was and now and was != now else f"{name} changed"


def _name_of(path: FieldPath) -> str:
    """Shorten a path for a summary: spec.template.spec.containers[web].image becomes image.

    An env variable also loses its last step, `value`.
    """
    short = path
    for prefix in _WORKLOAD_PREFIXES:
        if short[: len(prefix)] == prefix and len(short) > len(prefix):
            if prefix[0] not in ("containers", "initContainers"):
                short = short[len(prefix) :]
            elif len(short) > 2:  # Drop the container's name too, unless the path ends there.
                short = short[2:]
    is_variable = short[:1] == ("env",) and short[-1] == "value"
    return format_path(short[:-1] if is_variable else short)


def _only_changed_line(old: Any, new: Any) -> tuple[Any, Any]:
    """Reduce two texts to the one line in which they differ, if there is just one."""
    if isinstance(old, str) and isinstance(new, str) and 0 < old.count("\n") == new.count("\n"):
        pairs = zip(old.split("\n"), new.split("\n"), strict=True)
        if len(changed := [pair for pair in pairs if pair[0] != pair[1]]) == 1:
            return changed[0][0].strip(), changed[0][1].strip()
    return old, new


def _short_text(value: Any) -> str:
    """Write a value on one line; empty if it is too long for that, or masked."""
    if value is MISSING or value in (HIDDEN, HIDDEN_CHANGED):
        return ""
    is_word = isinstance(value, str) and value and " " not in value
    text = value if is_word else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE and "\n" not in str(value) else ""
