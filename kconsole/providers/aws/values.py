"""Normalizes and compares the values of AWS states' arguments."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from kconsole.model.body import Body, same


def without_empty(**values: Any) -> Body:
    """Drop None and empty text, lists and maps, which AWS wants left out. Keep 0 and false."""
    return {name: value for name, value in values.items() if value not in (None, "", [], {})}


def same_ignoring_empty(left: object, right: object) -> bool:
    """Compare two values, in which what is empty or false is the same as what is left out."""

    def only_set(value: object) -> object:
        """Drop what is empty or false from a value, at any depth; None if nothing is left."""
        if isinstance(value, dict):
            value = {key: kept for key, each in value.items() if (kept := only_set(each))}
        return value or None

    return same(only_set(left), only_set(right))


def matching(pattern: str, example: str) -> Callable[[str], str]:
    """Build a validator that returns a text as it is, or raises ValueError with the `example`."""

    def checked(text: str) -> str:
        """Return the text; raise ValueError if it does not match the pattern."""
        if not re.fullmatch(pattern, text):
            raise ValueError(f"it is written as {example}")
        return text

    return checked


def as_text(value: object) -> str:
    """Convert a scalar to text, as JSON spells it; raise ValueError for anything else."""
    # Text is returned as it is: a placeholder for a value not yet known is a subclass of `str`.
    if value is None:
        raise ValueError("an item has no value")
    if isinstance(value, dict | list):
        raise ValueError("an item is a map or a list, where text belongs")
    return value if isinstance(value, str) else json.dumps(value)


def sorted_texts(values: Iterable[object]) -> list[str]:
    return sorted(map(as_text, values))


def with_sorted_lists(values: Body) -> Body:
    """Return a map in which each list is sorted text, since AWS keeps no order in them."""
    return {k: sorted_texts(v) if isinstance(v, list) else v for k, v in values.items()}


def items_if_known(value: object) -> list[Any]:
    """Return a list's items; none if it is unset, or a placeholder stands for the whole list."""
    return value if isinstance(value, list) else []
