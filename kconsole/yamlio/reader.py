"""Parses YAML and JSON, within limits that keep a hostile file cheap to refuse."""

import base64
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import yaml

from kconsole.model.body import same
from kconsole.model.errors import InputError
from kconsole.yamlio.scalars import int_if_integral, key_text, parse_scalar

MAX_BYTES = 128 * 2**20
MAX_DEPTH = 100
MAX_ALIASED = 64 * 2**20
"""How much text the aliases of one file may stand for. Each value counts as at least 32 bytes."""

_TAG = "tag:yaml.org,2002:"
_JSON_START = re.compile(r"\s*[{\[]")
_SPACE = re.compile(r"[\s\ufeff]*")
_HINTS = {
    r"^ *\t": "Indent with spaces, not tabs.",
    r"^```": "Remove the Markdown fence.",
    r"^\s*//": "Comments start with #, and JSON has none.",
    "\xa0": "There is a no-break space here, which is not a space to YAML.",
}
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class ParseError(InputError):
    """A text is not valid YAML or JSON; holds the file's name, the line and the cause."""

    def __init__(self, name: str, line: int, cause: str) -> None:
        super().__init__(f"{name}:{line}: {cause}")
        self.name = name
        self.line = line
        self.cause = cause


def decode_text(data: bytes, name: str) -> str:
    """Decode UTF-8, -16 or -32, whichever the first bytes show. `name` is for errors."""
    if len(data) > MAX_BYTES:
        raise InputError(f"{name}: larger than the limit of {MAX_BYTES >> 20} MB")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ParseError(name, line, "not valid Unicode text. Save the file as UTF-8.") from None


def load_documents(text: str, name: str, *, last_key_wins: bool = False) -> list[Any]:
    """Parse a YAML or JSON stream into its documents, with None for each empty one.

    `last_key_wins` reads a repeated key as Helm does, since charts override labels that way.
    """
    if _JSON_START.match(text):
        try:
            return list(_json_documents(text, name))
        except json.JSONDecodeError as error:
            if name.lower().endswith(".json"):
                raise ParseError(name, error.lineno, f"broken JSON: {error.msg}") from None
    try:
        return _Builder(name, parse_events(text), last_key_wins).documents()
    except yaml.MarkedYAMLError as error:
        raise _as_parse_error(error, text, name) from None
    except (yaml.reader.ReaderError, UnicodeEncodeError):
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, found.start() if found else 0) + 1
        raise ParseError(name, line, "a control character, which YAML does not allow") from None


def load_document(text: str, name: str) -> Any:
    """Parse a text that holds at most one document; return None if it holds none."""
    documents = [document for document in load_documents(text, name) if document is not None]
    if len(documents) > 1:
        raise InputError(f"{name}: holds {len(documents)} documents, where one is expected")
    return documents[0] if documents else None


def parse_events(text: str) -> Iterator[Any]:
    """Return libyaml's events, after mending what kubectl accepts and libyaml does not."""
    text = text.replace("\n\ufeff", "\n").replace("\n---#", "\n--- #")
    if text.startswith("---#"):
        text = "--- " + text[3:]
    parser = yaml.CSafeLoader(text if text.endswith("\n") else text + "\n")
    return iter(parser.get_event, None)


def _as_parse_error(error: yaml.MarkedYAMLError, text: str, name: str) -> ParseError:
    """Describe a YAML error by its line and cause, with a hint if it is a common mistake."""
    # The parser's own text is left out: it quotes the line, which may hold a secret.
    lines = text.splitlines() or [""]
    problem_mark, context_mark = error.problem_mark, error.context_mark
    unclosed = context_mark and (
        "end of stream" in str(error.problem) or "':'" in str(error.problem)
    )
    mark = context_mark if unclosed else problem_mark
    line = min(mark.line if mark else 0, len(lines) - 1)
    cause = f"broken YAML: {error.problem}"
    if context_mark and context_mark.line != line:
        cause += f" ({error.context} from line {context_mark.line + 1})"
    # What stands on the first line can make YAML read several more as one value.
    nearby = "\n".join([lines[0], *lines[max(0, line - 1) : line + 1]])
    if hint := next(
        (hint for pattern, hint in _HINTS.items() if re.search(pattern, nearby, re.MULTILINE)), ""
    ):
        cause += f". {hint}"
    return ParseError(name, line + 1, cause)


def _json_documents(text: str, name: str) -> Iterator[Any]:
    """Yield each value of a JSON stream, refusing what Kubernetes could not hold."""
    at = 0

    def fail(cause: str) -> NoReturn:
        raise ParseError(name, text.count("\n", 0, at) + 1, cause)

    def fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            _Builder(name, parse_events(text[at:])).check_duplicates(text.count("\n", 0, at))
            if repeated := [key for key, value in pairs if not same(mapping[key], value)]:
                fail(_duplicate_key_message(repeated[0]))
        return mapping

    def number(digits: str) -> float:
        value = float(digits)
        return (
            int_if_integral(value) if abs(value) < float("inf") else fail("a number is too large")
        )

    decoder = json.JSONDecoder(
        object_pairs_hook=fields,
        parse_float=number,
        parse_int=lambda digits: int(digits) if len(digits) < 20 else number(digits),
        parse_constant=lambda word: fail(f"{word} is not a value that Kubernetes can hold"),
    )
    while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        try:
            document, end = decoder.raw_decode(text, at)
            _check_depth(document, MAX_DEPTH)
            if _SURROGATE.search(text, at, end):
                json.dumps(document, ensure_ascii=False).encode()
        except RecursionError:
            fail(_TOO_DEEP)
        except UnicodeEncodeError:
            fail("half of a \\u surrogate pair")
        yield document
        at = end


def _check_depth(node: Any, levels_left: int) -> None:
    """Raise RecursionError if a value nests deeper than so many levels."""
    if levels_left == 0:
        raise RecursionError
    if not isinstance(node, dict | list):
        return
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, dict | list):
            _check_depth(child, levels_left - 1)


_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_IDENTITY_KEYS = ("apiVersion", "kind", "metadata")


def _duplicate_key_message(key: str) -> str:
    hint = " Is a '---' missing?" if key in _IDENTITY_KEYS else ""
    return f"'{key}' is given twice, with different values.{hint}"


@dataclass
class _Anchored:
    """An anchor's value, with the size and depth that each alias to it adds."""

    value: Any
    size: int
    depth: int


class _Builder:
    """Builds values straight from libyaml's events: three times faster than PyYAML's nodes."""

    def __init__(self, name: str, stream: Iterator[Any], last_key_wins: bool = False) -> None:
        self._last_key_wins = last_key_wins
        self._name = name
        self._next = stream.__next__
        self._stream = stream
        self._anchors: dict[str, _Anchored] = {}
        self._size = self._aliased = self._deepest = self._first_line = 0

    def documents(self) -> list[Any]:
        found = []
        for event in self._stream:
            if type(event) is yaml.DocumentStartEvent:
                self._anchors.clear()
                found.append(self._value(self._next(), 0))
        return found

    def check_duplicates(self, first_line: int) -> None:
        """Read JSON as YAML, which knows the line of a repeated key."""
        self._first_line = first_line
        try:
            self.documents()
        except yaml.YAMLError:
            return

    def _fail(self, event: Any, cause: str) -> NoReturn:
        raise ParseError(self._name, self._first_line + event.start_mark.line + 1, cause)

    def _value(self, event: Any, depth: int) -> Any:
        """Build the value that starts at an event, following an alias or recording an anchor."""
        if type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.anchor is None:
            return self._node(event, depth)
        size, deepest, self._deepest = self._size, self._deepest, depth
        value = self._node(event, depth)
        self._anchors[event.anchor] = _Anchored(value, self._size - size, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        """Return an anchor's value, and count it against the limits on size and depth."""
        anchored = self._anchors.get(event.anchor)
        if anchored is None:
            self._fail(event, "an alias with no anchor before it. Quote text that starts with *.")
        self._size += anchored.size
        self._aliased += anchored.size
        self._deepest = max(self._deepest, depth + anchored.depth)
        if self._aliased > MAX_ALIASED:
            self._fail(event, f"aliases expand beyond the limit of {MAX_ALIASED >> 20} MB")
        if self._deepest > MAX_DEPTH:
            self._fail(event, _TOO_DEEP)
        return anchored.value

    def _node(self, event: Any, depth: int) -> Any:
        """Build the scalar, map or list that starts at an event."""
        if type(event) is yaml.ScalarEvent:
            self._size += 32 + len(event.value)
            return self._scalar(event)
        self._size += 32
        if depth >= self._deepest:
            self._deepest = depth + 1
            if depth >= MAX_DEPTH:
                self._fail(event, _TOO_DEEP)
        if type(event) is yaml.MappingStartEvent:
            return self._mapping(depth + 1)
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, depth + 1))
        return items

    def _scalar(self, event: Any) -> Any:
        try:
            if event.tag is None:
                return event.value if event.style else parse_scalar(event.value)
            if event.tag == _TAG + "binary":
                return base64.b64decode(event.value).decode()
            if event.tag.removeprefix(_TAG) in ("int", "float", "bool", "null"):
                return parse_scalar(event.value)
        except ValueError as error:
            self._fail(event, "!!binary must hold UTF-8 text" if event.tag else str(error))
        return event.value

    def _mapping(self, depth: int) -> dict[str, Any]:
        """Build a map up to its end event: merge `<<` keys, and refuse conflicting duplicates."""
        mapping: dict[str, Any] = {}
        merged: set[str] = set()
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._value(event, depth)
            value = self._value(self._next(), depth)
            if type(key) is not str:
                if key is None or isinstance(key, dict | list):
                    hint = " Is this a template?" if isinstance(key, dict) else ""
                    self._fail(event, f"a key must be text.{hint}")
                key = key_text(key)
            elif key == "<<" and not getattr(event, "style", None):
                for part in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(part, dict):
                        self._fail(event, "'<<' takes a map, or a list of maps")
                    mapping.update(part)
                    merged.update(part)
                continue
            may_override = key in merged or (self._last_key_wins and key not in _IDENTITY_KEYS)
            if key in mapping and not may_override and not same(mapping[key], value):
                self._fail(event, _duplicate_key_message(key))
            mapping[key] = value
        return mapping
