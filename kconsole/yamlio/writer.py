"""Writes YAML that kubectl, and any other reader, types the same way."""

import io
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import yaml

from kconsole.yamlio.scalars import needs_quotes

_MAP = yaml.MappingStartEvent(anchor=None, tag=None, implicit=True, flow_style=False)
_LIST = yaml.SequenceStartEvent(anchor=None, tag=None, implicit=True, flow_style=False)
_MAP_END = yaml.MappingEndEvent()
_LIST_END = yaml.SequenceEndEvent()
# YAML reads these as line breaks or drops them, unless they are escaped.
_BREAKS = "\r\x85\u2028\u2029\ufeff"
# libyaml would leave these bare, and they reorder the text around them.
_BIDI_ESCAPES = {
    code: f"\\u{code:04x}" for code in (*range(0x202A, 0x202F), *range(0x2066, 0x206A))
}
_MUST_BE_ESCAPED = frozenset(_BREAKS).union(map(chr, _BIDI_ESCAPES))


def dump_yaml(value: Any) -> str:
    """Write one document in block style, with keys in their order and no line folded."""
    text = io.StringIO()
    emit = yaml.CSafeDumper(text, allow_unicode=True, width=-1).emit
    emit(yaml.StreamStartEvent())
    emit(yaml.DocumentStartEvent(explicit=False))
    _emit(value, emit)
    emit(yaml.DocumentEndEvent(explicit=False))
    emit(yaml.StreamEndEvent())
    written = text.getvalue()
    if not written.isascii():
        written = written.translate(_BIDI_ESCAPES)  # libyaml leaves text-direction marks bare.
    # Drop the `...` by which libyaml may mark the end of the document.
    return written[:-4] if written.endswith("\n...\n") else written


def _emit(value: Any, emit: Callable[[Any], None]) -> None:
    """Send libyaml the events for a value and all within it."""
    # Events go straight to libyaml: PyYAML's representers would cost five times as much.
    if isinstance(value, str):
        text = str(value)  # libyaml takes no subclass, such as Unknown.
        emit(_cached_string_event(text) if len(text) < 64 else _string_event(text))
    elif isinstance(value, dict):
        emit(_MAP)
        for key, field in value.items():
            emit(_cached_string_event(key))
            _emit(field, emit)
        emit(_MAP_END)
    elif isinstance(value, list | tuple):
        emit(_LIST)
        for item in value:
            _emit(item, emit)
        emit(_LIST_END)
    else:
        plain = "null" if value is None else str(value).lower()
        emit(yaml.ScalarEvent(anchor=None, tag=None, implicit=(True, False), value=plain))


def _string_event(text: str) -> yaml.ScalarEvent:
    """Choose a string's style: quoted if it could be misread, a block if it has lines."""
    # A block that ends in empty lines would take in the empty lines that follow it, too.
    ends_in_empty_line = text == "\n" or text.endswith("\n\n")
    if needs_quotes(text) or ends_in_empty_line or not _MUST_BE_ESCAPED.isdisjoint(text):
        style: str | None = '"'
    else:
        style = "|" if "\n" in text else None
    return yaml.ScalarEvent(anchor=None, tag=None, implicit=(True, True), value=text, style=style)


_cached_string_event = lru_cache(maxsize=4096)(_string_event)
