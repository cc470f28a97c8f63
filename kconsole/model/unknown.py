"""Marks the values that a plan cannot know until its writes have been made."""

from typing import Any

from kconsole.model.body import map_text

_PLACEHOLDER = "(known after apply)"


class Unknown(str):
    """Text that is, or contains, a placeholder for a value that only the write will decide.

    The type carries the meaning, so a user's own text may say the same words.
    """

    __slots__ = ()


UNKNOWN = Unknown(_PLACEHOLDER)


def has_unknown(node: Any) -> bool:
    """Tell whether a value, or anything nested in it, is not known yet."""
    if isinstance(node, dict):
        return any(map(has_unknown, node.values()))
    if isinstance(node, list):
        return any(map(has_unknown, node))
    return isinstance(node, Unknown)


def mark_unknowns(node: Any) -> Any:
    """Give placeholders their type back after a trip through text, such as JSON.

    Call it only on a value that did hold placeholders: it goes by their words.
    """
    return map_text(node, lambda text: Unknown(text) if _PLACEHOLDER in text else text)
