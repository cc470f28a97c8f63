"""Lines and JSON on the standard streams."""

import json
import os
import sys
from collections.abc import Iterable
from typing import Any

import click

from kconsole.display.lines import Line, TextStyle, text_of

_STYLES: dict[TextStyle, dict[str, Any]] = {
    TextStyle.PLAIN: {},
    TextStyle.STRONG: {"bold": True},
    TextStyle.MUTED: {"dim": True},
    TextStyle.ACCENT: {"fg": "blue"},
    TextStyle.GOOD: {"fg": "green"},
    TextStyle.BUSY: {"fg": "yellow"},
    TextStyle.BAD: {"fg": "red"},
}


def styled(line: Line, colour: bool) -> str:
    if not colour or os.environ.get("NO_COLOR"):
        return text_of(line)
    return "".join(click.style(text, **_STYLES[tone]) for text, tone in line)


def print_lines(lines: Iterable[Line], *, err: bool = False) -> None:
    stream = sys.stderr if err else sys.stdout
    colour = stream.isatty()
    stream.write("".join(f"{styled(line, colour)}\n" for line in lines))
    stream.flush()


def print_json(value: Any) -> None:
    sys.stdout.write(json.dumps(value, indent=2) + "\n")
