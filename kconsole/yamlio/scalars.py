"""Types an unquoted scalar as kubectl does. PyYAML's own rules differ."""

import math
import re
from typing import Any

_LOWER_CASE_WORDS = {
    **dict.fromkeys(("", "~", "null")),
    **dict.fromkeys(("y", "yes", "on", "true"), True),
    **dict.fromkeys(("n", "no", "off", "false"), False),
}
_NULLS_AND_BOOLEANS = {
    spelling: value
    for word, value in _LOWER_CASE_WORDS.items()
    for spelling in (word, word.capitalize(), word.upper())
}
_NUMBER_STARTS = frozenset("0123456789+-.")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_DOT_FLOAT = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|0|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
# Wider than what kubectl takes for a number, so that other YAML readers agree too: it covers
# dates, times and base 60.
_NUMBER_LIKE = re.compile(r"[-+]?[0-9._][-+0-9a-fA-FoOxX_.:]*|\d{4}-\d\d?-\d\d?[Tt ].*|=|<<")


def parse_scalar(text: str) -> Any:
    """Return an unquoted scalar's value. Raise ValueError for infinity and NaN, as JSON must."""
    if text[:1] not in _NUMBER_STARTS:
        return _NULLS_AND_BOOLEANS.get(text, text)
    if _NOT_FINITE.fullmatch(text):
        raise ValueError("infinity and NaN are not values that Kubernetes can hold")
    digits = text.replace("_", "")
    if text[0] == ".":
        return _float(text, digits) if _DOT_FLOAT.fullmatch(text) else text
    # A leading zero means octal. With base 0, `int` goes by a prefix such as 0x, or else decimal.
    base = 8 if _OCTAL.fullmatch(digits) else 0
    # An integer beyond 64 bits becomes a float, as in Go.
    if (base or _INTEGER.fullmatch(digits)) and -(2**63) <= (number := int(digits, base)) < 2**64:
        return number
    return _float(text, digits) if _FLOAT.fullmatch(digits) else text


def _float(text: str, digits: str) -> Any:
    """Parse digits as a float; return the text itself if the number overflows."""
    number = float(digits)
    return int_if_integral(number) if math.isfinite(number) else text


def int_if_integral(number: float) -> float | int:
    """Turn 1.0 into 1, as kubectl's trip through JSON does."""
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def key_text(value: Any) -> str:
    """Write a number or boolean as a JSON key."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def needs_quotes(text: str) -> bool:
    """Tell whether some YAML reader would take this text, unquoted, for another type."""
    return text in _NULLS_AND_BOOLEANS or bool(
        _NUMBER_LIKE.fullmatch(text) or _NOT_FINITE.fullmatch(text)
    )
