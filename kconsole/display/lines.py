"""Defines a line of styled text, and escapes what users and clusters wrote on its way into one."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import TypeAlias

from kconsole.model.health import Readiness
from kconsole.model.text import escape_controls

_YAML_KEY = re.compile(r"(\s*(?:- )*)([\w./\"'-]+:)(\s.*|)")


class TextStyle(StrEnum):
    """What a span of text means to the reader. Each front end maps it to a colour or weight."""

    PLAIN = "plain"
    STRONG = "strong"
    MUTED = "muted"
    ACCENT = "accent"
    GOOD = "good"
    BUSY = "busy"
    BAD = "bad"
    ADDED = "added"
    """The words that are new in a line of a diff."""
    REMOVED = "removed"
    MAGENTA = "magenta"
    """For logs, which name colours and not meanings."""
    CYAN = "cyan"


Line: TypeAlias = tuple[tuple[str, TextStyle], ...]
"""One line on screen, as spans of text with their styles."""


EMPTY_LINE: Line = ()


class HangingLine(tuple[tuple[str, TextStyle], ...]):
    """A line that, where it is wrapped, goes on under its last column."""

    indent = 0


HEALTH = {
    Readiness.READY: ("●", TextStyle.GOOD),
    Readiness.PROGRESSING: ("◐", TextStyle.BUSY),
    Readiness.TERMINATING: ("◌", TextStyle.BUSY),
    Readiness.FAILED: ("✖", TextStyle.BAD),
    Readiness.NOT_WAITED: ("○", TextStyle.MUTED),
}
"""The glyph and style of each phase."""


def line(*parts: str | tuple[str, TextStyle]) -> Line:
    """Build a line from plain and styled texts, escaping control characters and line breaks."""
    spans = ((part, TextStyle.PLAIN) if isinstance(part, str) else part for part in parts)
    return tuple((escape_controls(text).replace("\n", " "), style) for text, style in spans)


LOADING = line(("Loading…", TextStyle.MUTED))


def yaml_lines(text: str) -> list[Line]:
    """Split YAML into lines with their keys highlighted."""
    matches = ((row, _YAML_KEY.fullmatch(row)) for row in text.removesuffix("\n").split("\n"))
    return [
        line(key[1], (key[2], TextStyle.ACCENT), key[3]) if key else line(row)
        for row, key in matches
    ]


def table_lines(rows: Sequence[Sequence[str]]) -> list[Line]:
    """Align rows in columns. The first row holds the titles."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    texts = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return [
        line((text, TextStyle.PLAIN if number else TextStyle.STRONG))
        for number, text in enumerate(texts)
    ]


def hanging(columns: Line, rest: Line) -> Line:
    """Join two parts into one line, whose wrapped rows are indented to where `rest` starts."""
    joined = HangingLine((*columns, *rest))
    joined.indent = len(text_of(columns))
    return joined


def indented(lines: list[Line], by: int = 4) -> list[Line]:
    """Move lines to the right, along with the column at which their wrapped rows go on."""
    moved = [HangingLine(((" " * by, TextStyle.PLAIN), *each)) for each in lines]
    for new, old in zip(moved, lines, strict=True):
        new.indent = old.indent + by if isinstance(old, HangingLine) and old.indent else 0
    return list(moved)


def text_of(line: Line) -> str:
    """Return a line's text without its styles."""
    return "".join(text for text, _ in line)
