"""Keeps how a number or a boolean was written, for the places where it becomes text again."""

import json
from collections.abc import Callable
from typing import Any

from kconsole.model.value_class import value_class

JSON_KEY = "\0spelled"
"""The key that tells a Spelled from a map, in JSON."""


@value_class()
class Spelled:
    """A number or a boolean that would print as something else, as 1.10, 010 and NO would."""

    value: bool | int | float
    text: str

    def as_json(self) -> dict[str, Any]:
        """Return the form in which it is sent to another process."""
        return {JSON_KEY: [self.value, self.text]}


def with_spelling(value: Any, text: str) -> Any:
    """Pair a scalar's value with its text, unless printing the value gives that text anyway."""
    is_lossy = isinstance(value, int | float) and json.dumps(value) != text
    return Spelled(value, text) if is_lossy else value


def as_values(node: Any) -> Any:
    """Return a copy in which each number or boolean that kept its spelling is a plain value."""
    return _replace_spelled(node, lambda spelled: spelled.value)


def as_written(node: Any) -> Any:
    """Return a copy in which each number or boolean that kept its spelling is that text."""
    return _replace_spelled(node, lambda spelled: spelled.text)


def _replace_spelled(node: Any, replacement: Callable[[Spelled], Any]) -> Any:
    """Return a copy in which a function has replaced each value that kept its spelling."""
    if isinstance(node, dict):
        return {key: _replace_spelled(value, replacement) for key, value in node.items()}
    if isinstance(node, list):
        return [_replace_spelled(item, replacement) for item in node]
    return replacement(node) if isinstance(node, Spelled) else node
