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
from kconsole.model.text import line_at
from kconsole.model.value_class import value_class
from kconsole.yamlio.scalars import int_if_integral, key_text, parse_scalar
from kconsole.yamlio.spelling import Spelled, with_spelling

MAX_BYTES = 128 * 2**20
MAX_DEPTH = 100
MAX_ALIASED = 64 * 2**20
"""How much text the aliases of one file may stand for."""

_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = {_TAG + name for name in ("int", "float", "bool", "null")}
_KNOWN_TAGS = _TYPED_TAGS | {
    _TAG + name for name in ("str", "binary", "timestamp", "merge", "value")
}
_CONFLICT_MARK = re.compile(r"\n(<{7}|>{7})\s")
_JSON_START = re.compile(r"\s*[{\[]")
_SPACE = re.compile(r"[\s\ufeff]*")
_HINTS = {
    r"^ *\t": "Indent with spaces, not tabs.",
    r"^```": "Remove the Markdown fence.",
    r"^\s*//": "Comments start with #, and JSON has none.",
    "\xa0": "There is a no-break space here, which is not a space to YAML.",
    r"[:-] +[!&*@`%]\S": "Quote text that starts with ! & * @ ` or %.",
}
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class ParseError(InputError):
    """A text is not valid YAML or JSON; holds the file's name, the line and the cause."""

    def __init__(self, name: str, line: int, cause: str) -> None:
        super().__init__(f"{name}:{line}: {cause}")
        self.name = name
        self.line = line
        self.cause = cause


class LostTextError(ParseError):
    """YAML takes the start of an unquoted value for a tag or an anchor, and would drop it."""


def is_blank(text: str) -> bool:
    """Tell whether a text has nothing but white space: not even a comment."""
    return bool(_SPACE.fullmatch(text))


def decode_text(data: bytes, name: str) -> str:
    """Decode UTF-8, -16 or -32, whichever the first bytes show. `name` is for errors."""
    if len(data) > MAX_BYTES:
        raise InputError(f"{name}: larger than the limit of {MAX_BYTES >> 20} MB")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ParseError(name, line, "not valid Unicode text. Save the file as UTF-8.") from None


def load_documents(
    text: str, name: str, *, last_key_wins: bool = False, keep_spelling: bool = False
) -> list[Any]:
    """Parse a YAML or JSON stream into its documents, with None for each empty one.

    `last_key_wins` reads a repeated key as Helm does, since charts override labels that way. With
    `keep_spelling`, keys stay as written, and a value such as 1.10 carries its text. `name` is the
    file's, for errors. Broken JSON is tried as YAML, unless the name ends in .json.
    """
    if mark := _CONFLICT_MARK.search(f"\n{text}\n"):
        line = line_at(text, mark.start())
        raise ParseError(name, line, "the mark of a merge conflict. Resolve the conflict.")
    options = _LoadOptions(name, last_key_wins, keep_spelling)
    if _JSON_START.match(text):
        try:
            return list(_json_documents(text, options))
        except json.JSONDecodeError as error:
            if name.lower().endswith(".json"):
                raise ParseError(name, error.lineno, f"broken JSON: {error.msg}") from None
    try:
        return _Builder(options, parse_events(text)).documents()
    except yaml.MarkedYAMLError as error:
        raise _as_parse_error(error, text, name) from None
    except (yaml.reader.ReaderError, UnicodeEncodeError):
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = line_at(text, found.start() if found else 0)
        raise ParseError(name, line, "a control character, which YAML does not allow") from None


def load_document(
    text: str, name: str, *, last_key_wins: bool = False, keep_spelling: bool = False
) -> Any:
    """Parse a text that holds at most one document; return None if it holds none."""
    found = load_documents(text, name, last_key_wins=last_key_wins, keep_spelling=keep_spelling)
    documents = [document for document in found if document is not None]
    if len(documents) > 1:
        raise InputError(f"{name}: holds {len(documents)} documents, where one is expected")
    return documents[0] if documents else None


def check_no_text_is_lost(text: str, name: str) -> None:
    """Raise LostTextError if YAML would take some text for a tag or an anchor, and drop it.

    Any other mistake is left for the program that will read the file to report.
    """
    try:
        load_documents(text, name, last_key_wins=True)
    except LostTextError:
        raise
    except ParseError:
        return


def parse_events(text: str) -> Iterator[Any]:
    """Return libyaml's events, after mending what kubectl accepts and libyaml does not.

    That is a byte order mark at the start of a later line, and `---#` without a space.
    """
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
    # For an unclosed quote or a key without a colon, the mistake is where that began.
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


@value_class()
class _LoadOptions:
    """The arguments of `load_documents` that both parsers need."""

    name: str
    last_key_wins: bool
    keep_spelling: bool


def _json_documents(text: str, options: _LoadOptions) -> Iterator[Any]:
    """Yield each value of a JSON stream, refusing what Kubernetes could not hold."""
    at = 0

    def fail(cause: str) -> NoReturn:
        raise ParseError(options.name, line_at(text, at), cause)

    def fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        """Build a JSON object; refuse a key that is repeated with another value."""
        mapping = dict(pairs)
        if len(mapping) < len(pairs) and not options.last_key_wins:
            # If the text parses as YAML too, this raises the same error with the key's own line.
            _Builder(options, parse_events(text[at:])).check_duplicates(text.count("\n", 0, at))
            if repeated := [key for key, value in pairs if not same(mapping[key], value)]:
                fail(_duplicate_key_message(repeated[0]))
        return mapping

    def number(digits: str) -> Any:
        """Parse a number with a fraction or many digits, as kubectl would."""
        if abs(float(digits)) == float("inf"):
            fail("a number is too large")
        value = int_if_integral(float(digits))
        return with_spelling(value, digits) if options.keep_spelling else value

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
            # Encoding fails if a surrogate escape lacks its other half.
            if _SURROGATE.search(text, at, end):
                json.dumps(document, ensure_ascii=False, default=str).encode()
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


_MIN_VALUE_SIZE = 32
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_TAKEN_FOR_A_TAG = "YAML takes text that starts with ! for a tag, and drops it. Put it in quotes."
_TAKEN_FOR_AN_ANCHOR = (
    "YAML takes text that starts with & for an anchor, and drops it. Put it in quotes."
)
_IDENTITY_KEYS = ("apiVersion", "kind", "metadata")


def _duplicate_key_message(key: str) -> str:
    """Word the error for a repeated key, which may show that two documents have run together."""
    hint = " Is a '---' missing?" if key in _IDENTITY_KEYS else ""
    return f"'{key}' is given twice, with different values.{hint}"


def _is_one_word(scalar: Any) -> bool:
    """Tell whether a scalar and its anchor are written as one word, which may be meant as text."""
    # YAML reads `&word` as an anchor with no value, and `&wo?rd` as the anchor `wo` on `?rd`.
    length = scalar.end_mark.index - scalar.start_mark.index
    return bool(length == len(f"&{scalar.anchor}{scalar.value}"))


@dataclass
class _Anchored:
    """An anchor's value, with the size and depth that each alias to it adds."""

    value: Any
    size: int
    depth: int


class _Builder:
    """Builds values straight from libyaml's events: three times faster than PyYAML's nodes.

    It tracks the size and the depth of what it builds, so that aliases cannot expand without limit.
    """

    def __init__(self, options: _LoadOptions, stream: Iterator[Any]) -> None:
        self._name = options.name
        self._last_key_wins = options.last_key_wins
        self._keep_spelling = options.keep_spelling
        self._next_event = stream.__next__
        self._stream = stream
        self._anchors: dict[str, _Anchored] = {}
        self._anchors_like_text: dict[str, Any] = {}
        """The event of each anchor that looks like text, until an alias shows that it is none."""
        # These are the rough bytes built so far, those of them that aliases stand for, the deepest
        # nesting seen, and the number of lines in the file before the parsed text.
        self._size = self._aliased_size = self._deepest = self._first_line = 0

    def documents(self) -> list[Any]:
        """Build every document. Refuse a `&word` that no alias uses, since it was meant as text."""
        found = []
        for event in self._stream:
            if type(event) is yaml.DocumentStartEvent:
                self._anchors.clear()
                found.append(self._value(self._next_event(), depth=0))
                for unused in self._anchors_like_text.values():
                    self._fail(unused, _TAKEN_FOR_AN_ANCHOR, LostTextError)
        return found

    def check_duplicates(self, first_line: int) -> None:
        """Raise ParseError, with its line, for a repeated key in JSON, by reading that as YAML.

        Python's JSON parser tells no positions. If the text is no valid YAML, nothing is raised.
        """
        self._first_line = first_line
        try:
            self.documents()
        except yaml.YAMLError:
            return

    def _fail(self, event: Any, cause: str, error: type[ParseError] = ParseError) -> NoReturn:
        """Raise an error at the line of a parser's event."""
        raise error(self._name, self._first_line + event.start_mark.line + 1, cause)

    def _value(self, event: Any, depth: int) -> Any:
        """Build the value that starts at an event, following an alias or recording an anchor.

        An anchor is recorded with the size and the depth of its value, which each alias then adds.
        """
        if type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.anchor is None:
            return self._node(event, depth)
        # A lone `&word` may be unquoted text, such as a password, unless an alias uses it later.
        if type(event) is yaml.ScalarEvent and _is_one_word(event):
            self._anchors_like_text[event.anchor] = event
        size_before, deepest_before = self._size, self._deepest
        self._deepest = depth  # Start again from here, to measure this value's own depth.
        value = self._node(event, depth)
        own_size, own_depth = self._size - size_before, self._deepest - depth
        self._anchors[event.anchor] = _Anchored(value, own_size, own_depth)
        self._deepest = max(deepest_before, self._deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        """Return an anchor's value, and count it against the limits on size and depth."""
        anchored = self._anchors.get(event.anchor)
        if anchored is None:
            self._fail(event, "an alias with no anchor before it. Quote text that starts with *.")
        self._anchors_like_text.pop(event.anchor, None)  # Being used, it is a real anchor.
        self._size += anchored.size
        self._aliased_size += anchored.size
        self._deepest = max(self._deepest, depth + anchored.depth)
        if self._aliased_size > MAX_ALIASED:
            self._fail(event, f"aliases expand beyond the limit of {MAX_ALIASED >> 20} MB")
        if self._deepest > MAX_DEPTH:
            self._fail(event, _TOO_DEEP)
        return anchored.value

    def _node(self, event: Any, depth: int) -> Any:
        """Build the scalar, map or list that starts at an event, within the limit on depth."""
        # Size and depth are tallied so that an alias to this value can be charged for them.
        if type(event) is yaml.ScalarEvent:
            self._size += _MIN_VALUE_SIZE + len(event.value)
            return self._scalar(event)
        self._size += _MIN_VALUE_SIZE
        if depth >= self._deepest:
            self._deepest = depth + 1
            if depth >= MAX_DEPTH:
                self._fail(event, _TOO_DEEP)
        if type(event) is yaml.MappingStartEvent:
            return self._mapping(depth + 1)
        items = []
        while type(event := self._next_event()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, depth + 1))
        return items

    def _scalar(self, event: Any) -> Any:
        """Type a scalar by its tag, or if it is unquoted, by its text.

        An unknown tag is refused, as it is likely text that starts with `!`. No error quotes the
        value, which may be a secret.
        """
        tag = event.tag
        if tag is not None and tag not in _KNOWN_TAGS:
            self._fail(event, _TAKEN_FOR_A_TAG, LostTextError)
        try:
            if tag in _TYPED_TAGS or (tag is None and not event.style):
                value = parse_scalar(event.value)
                return with_spelling(value, event.value) if self._keep_spelling else value
            if tag == _TAG + "binary":
                return base64.b64decode(event.value).decode()
        except ValueError as error:
            self._fail(event, "!!binary must hold UTF-8 text" if tag else str(error))
        return event.value

    def _mapping(self, depth: int) -> dict[str, Any]:
        """Build a map up to its end event: merge `<<` keys, and refuse conflicting duplicates."""
        mapping: dict[str, Any] = {}
        merged_keys: set[str] = set()
        while type(event := self._next_event()) is not yaml.MappingEndEvent:
            key = self._value(event, depth)
            value = self._value(self._next_event(), depth)
            if type(key) is Spelled:  # A number or boolean, with the text that it was written as.
                key = key.text
            elif type(key) is not str:
                if key is None or isinstance(key, dict | list):
                    hint = " Is this a template?" if isinstance(key, dict) else ""
                    self._fail(event, f"a key must be text.{hint}")
                key = key_text(key)
            elif key == "<<" and not getattr(event, "style", None):  # Unquoted, it is a merge.
                # In a list of maps the earlier ones win, so they are merged last.
                for part in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(part, dict):
                        self._fail(event, "'<<' takes a map, or a list of maps")
                    mapping.update(part)
                    merged_keys.update(part)
                continue
            # A second apiVersion, kind or metadata is never an override: a `---` is missing.
            may_override = key in merged_keys or (self._last_key_wins and key not in _IDENTITY_KEYS)
            if key in mapping and not may_override and not same(mapping[key], value):
                self._fail(event, _duplicate_key_message(key))
            mapping[key] = value
        return mapping
