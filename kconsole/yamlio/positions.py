"""Finds the line of a field's path, for error messages."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import yaml

from kconsole.model.body import FieldPath, ItemKey, Step, fold_key
from kconsole.yamlio.reader import MAX_DEPTH, parse_events


@dataclass
class _Node:
    """A YAML value's line, its text if it is a scalar, and its children by key or index."""

    line: int
    text: str = ""
    children: dict[str | int, "_Node"] = field(default_factory=dict)

    def child(self, step: Step) -> "_Node | None":
        """Find the child that a step of a path names; None if there is none."""
        if isinstance(step, ItemKey):
            # This step names a list's item by fields, such as name=web, of which only the first is
            # compared. An item without that field, such as a scalar, is compared by its own text.
            name, value = step.keys[0]
            items = self.children.values()
            return next((i for i in items if (i.child(name) or i).text == str(value)), None)
        if step in self.children or isinstance(step, int):
            return self.children.get(step)
        for key, child in self.children.items():
            # Idem's state files spell keys in snake case, and list arguments as one-key maps.
            if isinstance(key, str) and fold_key(key) == fold_key(step):
                return child
            if isinstance(key, int) and len(child.children) == 1 and (found := child.child(step)):
                return found
        return None


def line_of(text: str, path: FieldPath) -> int:
    """Find the line of a path, or of as much as exists. Its first step is a document's number."""
    node = _parse_outline(text)
    for step in path:
        child = node.child(step)
        if child is None:
            break
        node = child
    return node.line


@lru_cache(maxsize=4)
def _parse_outline(text: str) -> _Node:
    """Build the tree of a text's documents, as far as the text parses."""
    root = _Node(line=1)  # Nodes count lines from 1; the parser counts from 0.
    with suppress(yaml.YAMLError, UnicodeEncodeError, RecursionError):
        stream = parse_events(text)
        for event in stream:
            if isinstance(event, yaml.DocumentStartEvent):
                first = next(stream)
                node = root.children[len(root.children)] = _Node(first.start_mark.line + 1)
                _fill(node, first, stream, depth=0)
    return root


def _fill(node: _Node, start: Any, stream: Iterator[Any], depth: int) -> None:
    """Fill a node from the parser's events, beginning with `start`, up to its end."""
    if depth > MAX_DEPTH:
        raise RecursionError
    if not isinstance(start, yaml.CollectionStartEvent):
        node.text = getattr(start, "value", "")
        return
    while not isinstance(event := next(stream), yaml.CollectionEndEvent):
        child = _Node(event.start_mark.line + 1)
        if isinstance(start, yaml.MappingStartEvent):
            key = _Node(child.line)
            _fill(key, event, stream, depth + 1)
            node.children[key.text] = child
            event = next(stream)
        else:
            node.children[len(node.children)] = child
        _fill(child, event, stream, depth + 1)
