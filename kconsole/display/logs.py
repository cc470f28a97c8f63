"""Renders a line of a log: its colour codes as colours, and JSON as level, message and fields."""

import json
import re
import zlib
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from rich.color import Color, ColorSystem

from kconsole.display.lines import Line, TextStyle, hanging, line
from kconsole.model.logs import LogLine
from kconsole.model.resource import ContainerRef

_COLOUR_CODE = re.compile(r"\x1b\[([\d;]{0,60})m")
_JSON_COLON = re.compile(r'": ?"?')
_COLOURS = (
    *(TextStyle.MUTED, TextStyle.BAD, TextStyle.GOOD, TextStyle.BUSY),
    *(TextStyle.ACCENT, TextStyle.MAGENTA, TextStyle.CYAN, TextStyle.PLAIN),
)
"""The terminal's eight, in those of the theme, so that each can be read on its background."""
_STYLES_BY_CODE = {
    0: TextStyle.PLAIN,
    39: TextStyle.PLAIN,
    **dict(enumerate(_COLOURS, 30)),
    **dict(enumerate(_COLOURS, 90)),
}
_WEIGHTS = {1: TextStyle.STRONG, 2: TextStyle.MUTED}
_PREFIX_STYLES = _COLOURS[2:7]
_LEVEL_KEYS = ("level", "severity", "lvl", "levelname", "log.level")
_MESSAGE_KEYS = ("msg", "message", "event")
_TIME_KEYS = ("time", "ts", "timestamp", "@timestamp")
_NUMBERED_LEVELS = {10: "trace", 20: "debug", 30: "info", 40: "warn", 50: "error", 60: "fatal"}
_LEVEL_STYLES = {
    **dict.fromkeys(("err", "fat", "pan", "cri", "ale", "eme"), TextStyle.BAD),
    "war": TextStyle.BUSY,
    "inf": TextStyle.GOOD,
}
"""By a level's first three letters."""


class LogFormat(NamedTuple):
    """How a log's lines are shown: their time, the prefix that names their source, and JSON."""

    times: bool = False
    whole_times: bool = False
    """Whether they have their year and their zone."""
    parses_json: bool = True
    names_pod: bool = False
    names_container: bool = False
    common_prefix: str = ""
    """What the names of all pods start with, and so can be left out."""
    prefix_width: int = 0

    def prefix(self, source: ContainerRef) -> str:
        """Write a line's source as pod/container, with only the parts that are switched on.

        The start that all the pods' names share is left out.
        """
        names = [source.pod.name.removeprefix(self.common_prefix)] * self.names_pod
        return "/".join(names + [source.container] * self.names_container)


def log_line(entry: LogLine, log_format: LogFormat) -> Line:
    """Render a log line after its time and its source, which has a colour for each container."""
    pod, prefix = entry.source.pod.name, log_format.prefix(entry.source)
    clock = datetime.fromtimestamp(entry.time).astimezone().isoformat(timespec="milliseconds")
    # The short form has neither the year nor the time zone.
    clock = clock if log_format.whole_times else clock[5:23].replace("T", " ")
    source_hash = zlib.crc32(f"{pod}{entry.source.container}".encode())
    style = _PREFIX_STYLES[source_hash % len(_PREFIX_STYLES)]
    lead = line(
        (f"{clock} " if log_format.times else "", TextStyle.MUTED),
        (f"{prefix:<{log_format.prefix_width}} ", style) if prefix else "",
    )
    if entry.is_notice:  # kconsole's own remark, as that a pod has ended.
        return hanging(lead, line((f"── {entry.text}", TextStyle.MUTED)))
    from_json = log_format.parses_json and _json_log_line(entry.text)
    return hanging(lead, from_json or _coloured(entry.text))


def searchable(text: str) -> str:
    """Return the text that a search matches: no colour codes, and JSON also as name=value."""
    if text.startswith("{"):
        return f"{text}\n{_JSON_COLON.sub('=', text)}"
    return _COLOUR_CODE.sub("", text) if "\x1b" in text else text


def _coloured(text: str) -> Line:
    """Turn ANSI codes for colour and weight into styles. Other control codes show as text."""
    first, *rest = _COLOUR_CODE.split(text)
    spans, style = [(first, TextStyle.PLAIN)], TextStyle.PLAIN
    for codes, part in zip(rest[::2], rest[1::2], strict=True):
        style = _style_after(style, (int(code or 0) for code in codes.split(";")))
        spans.append((part, style))
    return line(*(span for span in spans if span[0]))


def _style_after(style: TextStyle, codes: Iterator[int]) -> TextStyle:
    """Return the style that results from some ANSI SGR codes, with colours mapped to our eight."""
    for code in codes:
        if code in (38, 48):  # A foreground or background colour, of 256 or in RGB.
            is_indexed = next(codes, 5) == 5
            values = [min(next(codes, 0), 255) for _ in range(1 if is_indexed else 3)]
            colour = Color.from_ansi(*values) if is_indexed else Color.from_rgb(*values)
            nearest = colour.downgrade(ColorSystem.STANDARD).number or 0
            style = _COLOURS[nearest % 8] if code == 38 else style
        elif code in _WEIGHTS and style is TextStyle.PLAIN:
            style = _WEIGHTS[code]
        elif code == 22 and style in _WEIGHTS.values():  # Normal weight.
            style = TextStyle.PLAIN
        else:
            style = _STYLES_BY_CODE.get(code, style)
    return style


def _json_log_line(text: str) -> Line:
    """Render a JSON object that has a level or a message; empty for any other line."""
    try:
        fields = json.loads(text) if text.startswith("{") else {}
    except (ValueError, RecursionError):
        return ()
    level, message = _pop_first(fields, _LEVEL_KEYS), _pop_first(fields, _MESSAGE_KEYS)
    if level is None and message is None:
        return ()
    _pop_first(fields, _TIME_KEYS)  # Dropped, since each line has a time of its own.
    word = _NUMBERED_LEVELS.get(level, str(level)) if isinstance(level, int) else str(level or "")
    level_style = _LEVEL_STYLES.get(word[:3].lower(), TextStyle.MUTED)
    spans = [
        (f"{word.upper():<5} " if word else "", level_style),
        ("" if message is None else str(message), TextStyle.STRONG),
    ]
    for name, value in fields.items():
        is_word = isinstance(value, str) and value.split() == [value]
        shown = value if is_word else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        spans += [(f"  {name}=", TextStyle.MUTED), (shown, TextStyle.PLAIN)]
    return line(*spans)


def _pop_first(fields: dict[str, Any], names: tuple[str, ...]) -> Any:
    """Remove and return the first of these fields that is there; None if none is."""
    return next((fields.pop(name) for name in names if name in fields), None)
