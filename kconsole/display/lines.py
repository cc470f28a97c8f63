"""A line of text with tones. All that users and clusters wrote is made inert here."""

from enum import StrEnum
from typing import TypeAlias

from kconsole.model.health import Phase
from kconsole.model.text import escape_controls


class TextStyle(StrEnum):
    PLAIN = "plain"
    STRONG = "strong"
    MUTED = "muted"
    ACCENT = "accent"
    GOOD = "good"
    BUSY = "busy"
    BAD = "bad"


Line: TypeAlias = tuple[tuple[str, TextStyle], ...]

HEALTH = {
    Phase.READY: ("●", TextStyle.GOOD),
    Phase.PROGRESSING: ("◐", TextStyle.BUSY),
    Phase.TERMINATING: ("◌", TextStyle.BUSY),
    Phase.FAILED: ("✖", TextStyle.BAD),
    Phase.NOT_WAITED: ("○", TextStyle.MUTED),
}


def line(*parts: str | tuple[str, TextStyle]) -> Line:
    toned = ((part, TextStyle.PLAIN) if isinstance(part, str) else part for part in parts)
    return tuple((escape_controls(text).replace("\n", " "), tone) for text, tone in toned)


def indented(lines: list[Line], by: int = 4) -> list[Line]:
    return [((" " * by, TextStyle.PLAIN), *each) for each in lines]


def text_of(line: Line) -> str:
    return "".join(text for text, _ in line)
