"""Finds and expands `${type:id:path}`, by which one state takes a value from another."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from kconsole.model.body import MISSING, Body, FieldPath, fold_key, has_leaf, leaves, map_text
from kconsole.model.unknown import Unknown, has_unknown
from kconsole.model.value_class import value_class

# Only a state type opens a reference, so shell text such as ${A:0:3} passes. $${ escapes one.
_OPENING = r"(?<!\$)(?P<dollars>\$+)\{"
_TARGET = r"(?P<type>(?:k8s|aws)\.[\w.-]+|metalk8s_kubernetes):(?P<rest>[^{}]*)\}"
_REFERENCE = re.compile(_OPENING + _TARGET)
_ESCAPE_PATTERN_BY_PROVIDER = {"aws": re.compile(f"{_OPENING}(?:{_TARGET})?")}
"""The providers in whose states `$${` escapes more than a reference. People write IAM's variables
so, as in Terraform. In a Kubernetes object it is often Flux's or a shell's, and has to stay."""
_STEP = re.compile(r"\[(\d{1,9}|\*)\]|([^:\[\]]+)")


@value_class()
class Reference:
    """One `${type:id:path}` in a state's body."""

    type: str
    rest: str
    """The id and the path. Ids may hold colons too, so only the known ids can part them."""

    def readings(self) -> Iterator[tuple[str, str]]:
        """Yield each way to split the reference into an id and a path, the longest id first."""
        parts = self.rest.split(":")  # `rest` is "id:path", and both may hold colons themselves.
        for cut in range(len(parts) - 1, 0, -1):
            yield ":".join(parts[:cut]), ":".join(parts[cut:])

    def __str__(self) -> str:
        return f"${{{self.type}:{self.rest}}}"


def may_occur_in(body: Body) -> bool:
    """Tell whether a body has any `${`, without which it holds no reference and no escape."""
    return has_leaf(body, lambda leaf: isinstance(leaf, str) and "${" in leaf)


def find(body: Body) -> Iterator[tuple[FieldPath, Reference]]:
    """Yield each reference in a body, with the path of the field that holds it."""
    for path, value in leaves(body):
        if isinstance(value, str) and "${" in value:
            for found in _REFERENCE.finditer(value):
                if _is_reference(found):
                    yield path, Reference(found["type"], found["rest"])


def expand(body: Body, provider: str, value_of: Callable[[Reference], Any]) -> Body:
    """Replace each reference with its value. One that fills a whole field keeps its type.

    `$${` is an escape, and loses one `$`. For AWS that holds before any text, not only a reference.
    """

    def embedded(values: list[Any], found: re.Match[str]) -> str:
        """Return the replacement of one `${` in a string. Collect a reference's value too."""
        if found["dollars"] != "$":  # Two or more stand before the `{`, so it is an escape.
            return found[0].removeprefix("$")
        if not _is_reference(found):  # Such as an IAM policy's ${aws:username}.
            return found[0]
        values.append(value := value_of(Reference(found["type"], found["rest"])))
        return value if isinstance(value, str) else json.dumps(value)

    def expanded(text: str) -> Any:
        """Expand the references in one string. It is Unknown if any of their values is."""
        whole = _REFERENCE.fullmatch(text)
        if whole and _is_reference(whole):
            return value_of(Reference(whole["type"], whole["rest"]))
        values: list[Any] = []
        pattern = _ESCAPE_PATTERN_BY_PROVIDER.get(provider, _REFERENCE)  # AWS's matches any `${`.
        filled = pattern.sub(partial(embedded, values), text)
        return Unknown(filled) if has_unknown(values) else filled

    return dict(map_text(body, expanded))


def escape(body: Body, provider: str) -> Body:
    """Add a `$` to whatever looks like a `${...}` reference, so that it stays literal text.

    An existing escape gets one too: for AWS any `$${`, and otherwise only one before a reference.
    """

    def escaped(found: re.Match[str]) -> str:
        """Add a `$` to a match, unless it is a bare `${`, which `expand` leaves as it is."""
        return found[0] if found[0] == "${" else f"${found[0]}"

    pattern = _ESCAPE_PATTERN_BY_PROVIDER.get(provider, _REFERENCE)
    return dict(map_text(body, partial(pattern.sub, escaped)))


def _is_reference(found: re.Match[str]) -> bool:
    """Tell whether a match is a real `${type:id:path}`, and is not escaped as `$${`."""
    return found["dollars"] == "$" and bool(found["type"])


def parse_path(path: str) -> tuple[str | int, ...]:
    """Split `a:b[0]:c` into steps; `[*]` becomes the step `*`."""
    # Each match of `_STEP` is either what stands in brackets, or a key; the other group is empty.
    return tuple(
        key or (index if index == "*" else int(index)) for index, key in _STEP.findall(path)
    )


def look_up(node: Any, steps: tuple[str | int, ...]) -> Any:
    """Return the value at a reference's path, in camel or snake case; MISSING if there is none."""
    if not steps:
        return node
    step, rest = steps[0], steps[1:]
    if isinstance(node, list):
        if step == "*":
            values = [look_up(item, rest) for item in node]
            return MISSING if MISSING in values else values
        return look_up(node[step], rest) if isinstance(step, int) and step < len(node) else MISSING
    if isinstance(node, dict):
        other_spellings = (key for key in node if fold_key(key) == fold_key(str(step)))
        key = step if step in node else next(other_spellings, None)
        return MISSING if key is None else look_up(node[key], rest)
    return MISSING
