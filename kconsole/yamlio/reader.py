"""Text to JSON values, within limits that keep a hostile file cheap to refuse."""

import base64
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import yaml

from kconsole.model.body import same
from kconsole.model.errors import InputError
from kconsole.yamlio.scalars import key_text, typed, whole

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
    def __init__(self, name: str, line: int, cause: str) -> None:
        super().__init__(f"{name}:{line}: {cause}")
        self.name = name
        self.line = line
        self.cause = cause


def decode_text(data: bytes, name: str) -> str:
    if len(data) > MAX_BYTES:
        raise InputError(f"{name}: larger than the limit of {MAX_BYTES >> 20} MB")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ParseError(name, line, "not valid Unicode text. Save the file as UTF-8.") from None


def load_documents(text: str, name: str) -> list[Any]:
    """The documents of a YAML or JSON stream, with None for each empty one."""
    if _JSON_START.match(text):
        try:
            return list(_json_documents(text, name))
        except json.JSONDecodeError as error:
            if name.lower().endswith(".json"):
                raise ParseError(name, error.lineno, f"broken JSON: {error.msg}") from None
    try:
        return _Builder(name, events(text)).documents()
    except yaml.MarkedYAMLError as error:
        raise _broken(error, text, name) from None
    except (yaml.reader.ReaderError, UnicodeEncodeError):
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, found.start() if found else 0) + 1
        raise ParseError(name, line, "a control character, which YAML does not allow") from None


def load_document(text: str, name: str) -> Any:
    documents = [document for document in load_documents(text, name) if document is not None]
    if len(documents) > 1:
        raise InputError(f"{name}: holds {len(documents)} documents, where one is expected")
    return documents[0] if documents else None


def events(text: str) -> Iterator[Any]:
    """The parser's events, after mending what kubectl accepts and libyaml does not."""
    text = text.replace("\n\ufeff", "\n").replace("\n---#", "\n--- #")
    if text.startswith("---#"):
        text = "--- " + text[3:]
    parser = yaml.CSafeLoader(text if text.endswith("\n") else text + "\n")
    return iter(parser.get_event, None)


def _broken(error: yaml.MarkedYAMLError, text: str, name: str) -> ParseError:
    # The parser's own text is left out: it quotes the line, which may hold a secret.
    lines = text.splitlines() or [""]
    noticed, began = error.problem_mark, error.context_mark
    unclosed = began and ("end of stream" in str(error.problem) or "':'" in str(error.problem))
    mark = began if unclosed else noticed
    line = min(mark.line if mark else 0, len(lines) - 1)
    cause = f"broken YAML: {error.problem}"
    if began and began.line != line:
        cause += f" ({error.context} from line {began.line + 1})"
    nearby = "\n".join(lines[max(0, line - 1) : line + 1])
    if hint := next(
        (hint for sign, hint in _HINTS.items() if re.search(sign, nearby, re.MULTILINE)), ""
    ):
        cause += f". {hint}"
    return ParseError(name, line + 1, cause)


def _json_documents(text: str, name: str) -> Iterator[Any]:
    at = 0

    def refuse(cause: str) -> NoReturn:
        raise ParseError(name, text.count("\n", 0, at) + 1, cause)

    def fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        made = dict(pairs)
        if len(made) < len(pairs):
            _Builder(name, events(text[at:])).check_duplicates(text.count("\n", 0, at))
            if repeated := [key for key, value in pairs if not same(made[key], value)]:
                refuse(_twice(repeated[0]))
        return made

    def number(digits: str) -> float:
        value = float(digits)
        return whole(value) if abs(value) < float("inf") else refuse("a number is too large")

    decoder = json.JSONDecoder(
        object_pairs_hook=fields,
        parse_float=number,
        parse_int=lambda digits: int(digits) if len(digits) < 20 else number(digits),
        parse_constant=lambda word: refuse(f"{word} is not a value that Kubernetes can hold"),
    )
    while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        try:
            document, end = decoder.raw_decode(text, at)
            _check_depth(document, MAX_DEPTH)
            if _SURROGATE.search(text, at, end):
                json.dumps(document, ensure_ascii=False).encode()
        except RecursionError:
            refuse(_TOO_DEEP)
        except UnicodeEncodeError:
            refuse("half of a \\u surrogate pair")
        yield document
        at = end


def _check_depth(node: Any, room: int) -> None:
    if room == 0:
        raise RecursionError
    for child in node.values() if isinstance(node, dict) else node if type(node) is list else ():
        if isinstance(child, dict | list):
            _check_depth(child, room - 1)


_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"


def _twice(key: str) -> str:
    hint = " Is a '---' missing?" if key in ("apiVersion", "kind", "metadata") else ""
    return f"'{key}' is given twice, with different values.{hint}"


@dataclass
class _Anchored:
    value: Any
    size: int
    depth: int


class _Builder:
    """Builds values straight from libyaml's events: three times faster than PyYAML's nodes."""

    def __init__(self, name: str, stream: Iterator[Any]) -> None:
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

    def _refuse(self, event: Any, cause: str) -> NoReturn:
        raise ParseError(self._name, self._first_line + event.start_mark.line + 1, cause)

    def _value(self, event: Any, depth: int) -> Any:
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
        anchored = self._anchors.get(event.anchor)
        if anchored is None:
            self._refuse(event, "an alias with no anchor before it. Quote text that starts with *.")
        self._size += anchored.size
        self._aliased += anchored.size
        self._deepest = max(self._deepest, depth + anchored.depth)
        if self._aliased > MAX_ALIASED:
            self._refuse(event, f"aliases expand beyond the limit of {MAX_ALIASED >> 20} MB")
        if self._deepest > MAX_DEPTH:
            self._refuse(event, _TOO_DEEP)
        return anchored.value

    def _node(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.ScalarEvent:
            self._size += 32 + len(event.value)
            return self._scalar(event)
        self._size += 32
        if depth >= self._deepest:
            self._deepest = depth + 1
            if depth >= MAX_DEPTH:
                self._refuse(event, _TOO_DEEP)
        if type(event) is yaml.MappingStartEvent:
            return self._mapping(depth + 1)
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, depth + 1))
        return items

    def _scalar(self, event: Any) -> Any:
        try:
            if event.tag is None:
                return event.value if event.style else typed(event.value)
            if event.tag == _TAG + "binary":
                return base64.b64decode(event.value).decode()
            if event.tag.removeprefix(_TAG) in ("int", "float", "bool", "null"):
                return typed(event.value)
        except ValueError as error:
            self._refuse(event, "!!binary must hold UTF-8 text" if event.tag else str(error))
        return event.value

    def _mapping(self, depth: int) -> dict[str, Any]:
        made: dict[str, Any] = {}
        merged: set[str] = set()
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._value(event, depth)
            value = self._value(self._next(), depth)
            if type(key) is not str:
                if key is None or isinstance(key, dict | list):
                    hint = " Is this a template?" if isinstance(key, dict) else ""
                    self._refuse(event, f"a key must be text.{hint}")
                key = key_text(key)
            elif key == "<<" and not getattr(event, "style", None):
                for part in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(part, dict):
                        self._refuse(event, "'<<' takes a map, or a list of maps")
                    made.update(part)
                    merged.update(part)
                continue
            if key in made and key not in merged and not same(made[key], value):
                self._refuse(event, _twice(key))
            made[key] = value
        return made
