"""Between paths and line numbers, for messages and for the editor."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import yaml

from kconsole.model.body import FieldPath, ItemKey, Step, fold_key
from kconsole.yamlio.reader import MAX_DEPTH, events


@dataclass
class _Place:
    line: int
    text: str = ""
    children: dict[str | int, "_Place"] = field(default_factory=dict)

    def child(self, step: Step) -> "_Place | None":
        if isinstance(step, ItemKey):
            name, value = step.keys[0]
            items = self.children.values()
            return next((i for i in items if (i.child(name) or i).text == str(value)), None)
        if step in self.children or isinstance(step, int):
            return self.children.get(step)
        for key, child in self.children.items():
            # Idem spells keys in snake case, and lists its arguments as one-key maps.
            if isinstance(key, str) and fold_key(key) == fold_key(step):
                return child
            if isinstance(key, int) and len(child.children) == 1 and (found := child.child(step)):
                return found
        return None


def line_of(text: str, path: FieldPath) -> int:
    """The line of a path that starts with a document's number, or of as much of it as exists."""
    place = _outline(text)
    for step in path:
        child = place.child(step)
        if child is None:
            break
        place = child
    return place.line


def path_at(text: str, line: int) -> FieldPath:
    """The path of what is written on a line, starting with its document's number."""
    place = _outline(text)
    path: list[Step] = []
    while begun := [step for step, child in place.children.items() if child.line <= line]:
        path.append(begun[-1])
        place = place.children[begun[-1]]
    return tuple(path)


@lru_cache(maxsize=4)
def _outline(text: str) -> _Place:
    """Where everything is, as far as the text parses."""
    root = _Place(1)
    with suppress(yaml.YAMLError, UnicodeEncodeError, RecursionError):
        stream = events(text)
        for event in stream:
            if isinstance(event, yaml.DocumentStartEvent):
                first = next(stream)
                place = root.children[len(root.children)] = _Place(first.start_mark.line + 1)
                _fill(place, first, stream, 0)
    return root


def _fill(place: _Place, start: Any, stream: Iterator[Any], depth: int) -> None:
    if depth > MAX_DEPTH:
        raise RecursionError
    if not isinstance(start, yaml.CollectionStartEvent):
        place.text = getattr(start, "value", "")
        return
    while not isinstance(event := next(stream), yaml.CollectionEndEvent):
        child = _Place(event.start_mark.line + 1)
        if isinstance(start, yaml.MappingStartEvent):
            key = _Place(child.line)
            _fill(key, event, stream, depth + 1)
            place.children[key.text] = child
            event = next(stream)
        else:
            place.children[len(place.children)] = child
        _fill(child, event, stream, depth + 1)
