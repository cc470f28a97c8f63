"""Marks the values that a plan cannot know until its writes have been made."""

from collections.abc import Iterable, Sequence
from typing import Any

from kconsole.model.body import dig, has_leaf, map_text, put

_PLACEHOLDER = "(known after apply)"


class Unknown(str):
    """Text that is, or contains, a placeholder for a value that only the write will decide.

    The type carries the meaning, so a user's own text may say the same words.
    """

    __slots__ = ()


UNKNOWN = Unknown(_PLACEHOLDER)


def has_unknown(node: Any) -> bool:
    """Tell whether a value, or anything nested in it, is not known yet."""
    return has_leaf(node, lambda leaf: isinstance(leaf, Unknown))


def known_text(value: object) -> str:
    """Return a text; empty if there is none, or if it is known only after the apply."""
    return value if isinstance(value, str) and not isinstance(value, Unknown) else ""


def unknown_paths(node: Any) -> list[list[str | int]]:
    """List the paths of the "(known after apply)" values, as plain keys and indexes for JSON."""
    if isinstance(node, dict | list) and has_unknown(node):
        steps = node.items() if isinstance(node, dict) else enumerate(node)
        return [[step, *path] for step, child in steps for path in unknown_paths(child)]
    return [[]] if isinstance(node, Unknown) else []


def mark_unknowns_at(node: Any, paths: Iterable[Sequence[str | int]]) -> Any:
    """Turn the texts at these paths back into `Unknown`, a type that JSON could not keep."""
    for path in paths:
        if isinstance(text := dig(node, *path), str):
            node = put(node, tuple(path), Unknown(text))
    return node


def mark_unknowns(node: Any) -> Any:
    """Give placeholders their type back after a trip through text, such as JSON.

    Call it only on a value that did hold placeholders: it goes by their words.
    """
    return map_text(node, lambda text: Unknown(text) if _PLACEHOLDER in text else text)
