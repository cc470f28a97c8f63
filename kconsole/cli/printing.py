"""Prints lines, messages and JSON to the standard streams."""

import json
import os
import sys
from collections.abc import Iterable
from typing import Any

import click

from kconsole.display.lines import Line, TextStyle, text_of
from kconsole.model.text import escape_controls

_STYLES: dict[TextStyle, dict[str, Any]] = {
    TextStyle.PLAIN: {},
    TextStyle.STRONG: {"bold": True},
    TextStyle.MUTED: {"dim": True},
    TextStyle.ACCENT: {"fg": "blue"},
    TextStyle.GOOD: {"fg": "green"},
    TextStyle.BUSY: {"fg": "yellow"},
    TextStyle.BAD: {"fg": "red"},
    TextStyle.MAGENTA: {"fg": "magenta"},
    TextStyle.CYAN: {"fg": "cyan"},
    TextStyle.ADDED: {"fg": "green", "reverse": True},
    TextStyle.REMOVED: {"fg": "red", "reverse": True},
}


def to_ansi(line: Line, *, colour: bool) -> str:
    """Render a line with ANSI colours; as plain text without `colour`, or under NO_COLOR."""
    if not colour or os.environ.get("NO_COLOR"):
        return text_of(line)
    return "".join(click.style(text, **_STYLES[style]) for text, style in line)


def print_lines(lines: Iterable[Line], *, err: bool = False) -> None:
    """Print lines to standard output, or with `err` to standard error; in colour on a terminal."""
    stream = sys.stderr if err else sys.stdout
    colour = stream.isatty()
    stream.write("".join(f"{to_ansi(line, colour=colour)}\n" for line in lines))
    stream.flush()


def print_message(text: str) -> None:
    """Print a message to standard error, with its control characters escaped."""
    click.echo(escape_controls(text), err=True)


def print_json(value: Any) -> None:
    """Print a value to standard output as indented JSON."""
    sys.stdout.write(json.dumps(value, indent=2) + "\n")
