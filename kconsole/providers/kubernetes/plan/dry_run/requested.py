"""Separates, in a dry run's answer, what was asked for from what the server chose for it.

An allocated port, or what a webhook adds, holds for that dry run only, and must never be written.
"""

from collections.abc import Container
from typing import Any

from kconsole.model.body import (
    MISSING,
    Body,
    FieldPath,
    ItemKey,
    Step,
    index_by_key,
    position,
    same,
)
from kconsole.providers.kubernetes.objects.schema import Schema


def as_requested(
    answer: Body,
    live: Body,
    desired: Body,
    schema: Schema,
    left_to_server: Container[FieldPath] | None,
) -> Body:
    """Rebuild a dry run's answer from the values of the file and of the live object alone.

    That drops what the server chose for this dry run only, such as a port. Where the file
    (`desired`) has no value and the answer differs from `live`, the live value is kept, unless its
    path is in `left_to_server`: it is then left out, to be chosen afresh. None means every path.
    """

    def rebuild(answer: Any, live: Any, desired: Any, schema: Schema, path: FieldPath) -> Any:
        """Rebuild the value at one path: maps by key, lists by merge key, and the rest whole."""
        if desired is MISSING and (live is MISSING or same(answer, live)):
            return live
        sides = (answer, live, desired)

        def child(step: Step) -> Any:
            answered, present, wanted = (_child(side, step) for side in sides)
            live_index = position(live, step)  # `left_to_server` names list items by live index.
            child_path = (*path, step if live_index is None else live_index)
            return rebuild(answered, present, wanted, schema.child(step), child_path)

        if answer is not MISSING and _are_all(dict, sides) and not schema.is_atomic_map:
            keys = answer | ({} if desired is MISSING else desired)
            return {key: value for key in keys if (value := child(key)) is not MISSING}
        if answer is not MISSING and _are_all(list, sides):
            wanted: list[Any] = [] if desired is MISSING else desired
            present: list[Any] = [] if live is MISSING else live
            if steps := _item_keys(answer, present, wanted, schema):
                return [item for step in steps if (item := child(step)) is not MISSING]
            # A set merges by value: keep the answer's order, but no item that the server added.
            if schema.is_set or path == ("metadata", "finalizers"):
                kept = [item for item in answer if item in wanted or item in present]
                return kept + [item for item in wanted if item not in kept]
        if desired is not MISSING:
            return desired
        return MISSING if left_to_server is None or path in left_to_server else live

    return dict(rebuild(answer, live, desired, schema, ()))


def _child(node: Any, step: Step) -> Any:
    """Return the field or list item that a step leads to; MISSING if the node lacks it."""
    at = position(node, step)
    return MISSING if at is None else node[at]


def _are_all(kind: type, sides: tuple[Any, ...]) -> bool:
    """Tell whether each of the values that is not MISSING has this type."""
    return all(side is MISSING or isinstance(side, kind) for side in sides)


def _item_keys(
    answer: list[Any], live: list[Any], desired: list[Any], schema: Schema
) -> list[ItemKey]:
    """Return the merge keys of a list's items in the answer, then in the file; empty if none.

    Without a schema, the keys are guessed from the items themselves.
    """
    if not schema.node:
        # This gives a map from key to item for each list; None if no field is a key in all three.
        keyed = index_by_key(answer, live, desired)
        if not keyed:
            return []
        answered_by_key, _, desired_by_key = keyed
        return list(answered_by_key | desired_by_key)
    if not schema.list_keys or not all(isinstance(item, dict) for item in (*answer, *desired)):
        return []
    answered, wanted = (
        [ItemKey.of(item, schema.list_keys) for item in side] for side in (answer, desired)
    )
    # Items cannot be matched by key if one repeats, as an environment variable's name may.
    if len(set(answered)) < len(answered) or len(set(wanted)) < len(wanted):
        return []
    return list(dict.fromkeys((*answered, *wanted)))
