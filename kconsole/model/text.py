"""Makes text from users and clusters safe for a terminal, and formats small values."""

import re
import time
from collections.abc import Sequence

# C0 and C1 controls but for tab and newline, line separators, marks that reorder text, and lone
# surrogates, which cannot be encoded.
_CONTROL_CODE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]",
)
_AGE_PART = re.compile(r"(\d{1,12})([smhdy])")
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400, "y": 365 * 86400}


def escape_controls(text: str) -> str:
    """Replace each control code with its escape, so that a terminal shows it as text."""
    if text.isascii() and text.isprintable():
        return text
    return _CONTROL_CODE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    """Collapse line breaks and escape control codes, for a table's cell."""
    return text if text.isprintable() else escape_controls(" ".join(text.split()))


def shortened(text: str, limit: int) -> str:
    """Cut a text in the middle, since an error that wraps others has its cause at the end."""
    head = limit // 4
    tail_start = head + len(" … ") - limit  # Negative, so it counts from the end.
    return text if len(text) <= limit else f"{text[:head]} … {text[tail_start:]}"


def line_at(text: str, offset: int) -> int:
    """Return the number, from 1, of the line that holds a text's character at this offset."""
    return text.count("\n", 0, offset) + 1


def pluralize(number: int, noun: str) -> str:
    """Return "1 pod" or "3 pods"."""
    plural = f"{noun}es" if noun.endswith("ss") else f"{noun}s"
    return f"{number} {noun if number == 1 else plural}"


def join_truncated(names: Sequence[str], most: int = 3) -> str:
    """Join the first few names with commas, and say how many more there are."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def version_numbers(version: str) -> list[int]:
    """Return a version's numbers, by which to sort it."""
    return [int(number) for number in re.findall(r"\d+", version)]


def format_age(seconds: float) -> str:
    """Write a duration in its largest unit, as kubectl's AGE column does.

    Each unit is used only from two of it on, so 90 minutes stay 90m.
    """
    for unit, size, from_count in (("y", 365 * 86400, 2), ("d", 86400, 2), ("h", 3600, 2)):
        if seconds >= size * from_count:
            return f"{int(seconds // size)}{unit}"
    return f"{int(seconds // 60)}m" if seconds >= 120 else f"{max(0, int(seconds))}s"


def parse_age(text: str) -> int | None:
    """Read an age as Kubernetes prints it, such as 3m20s, in seconds; None for any other text."""
    if not text or _AGE_PART.sub("", text):
        return None
    return sum(int(number) * _SECONDS_IN[unit] for number, unit in _AGE_PART.findall(text))


def age_since(timestamp: float) -> str:
    """Write the time since a Unix timestamp as an age; empty for 0."""
    return format_age(time.time() - timestamp) if timestamp else ""


def format_clock(seconds: int) -> str:
    """Write seconds as m:ss."""
    return f"{seconds // 60}:{seconds % 60:02}"
