"""Renders templates in a child process, which the kernel can stop whatever a template does."""

import functools
import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kconsole.model.body import Body
from kconsole.model.errors import InputError
from kconsole.model.value_class import value_class
from kconsole.yamlio.spelling import Spelled

MAX_SECONDS = 4
"""Of processor time, for one file."""

_LINE_MARK = re.compile("\ue000(\\d+)\ue001")


@value_class()
class RenderedFile:
    """One file's rendered text."""

    text: str
    marked: str
    """The same, with the template's line numbers in it; empty if that could not be rendered."""

    def source_line(self, line: int) -> int:
        """Map a line of the rendered text to the template's line that produced it."""
        return self._source_lines[line - 1] if 0 < line <= len(self._source_lines) else line

    @functools.cached_property
    def _source_lines(self) -> list[int]:
        """List the template's line for each rendered line; empty if they cannot be matched.

        `marked` is a second rendering, in which each line of literal text ends in its line number.
        """
        lines, template_line = [], 1
        for text in self.marked.split("\n"):
            if marks := _LINE_MARK.findall(text):
                template_line = int(marks[-1])
            lines.append(template_line)
        return lines if len(lines) == self.text.count("\n") + 1 else []


class Renderer:
    """Sends templates to one child running `jinja_sandbox.py`, which starts with the first."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None

    def render(
        self, text: str, name: str, variables: Body, folders: Sequence[Path]
    ) -> RenderedFile:
        """Render a template that may include files from these folders; raise InputError if not.

        It is rendered a second time with the template's line numbers marked in it, for error
        messages.
        """
        template = {
            "text": text,
            "name": name,
            "variables": variables,
            "folders": [os.path.realpath(folder) for folder in folders],
            "seconds": MAX_SECONDS,
        }
        rendered, marked = self._render_in_child({**template, "mark_lines": False}), ""
        # Marks could change what a filter makes of a block, so they get a rendering of their own.
        with suppress(InputError):
            marked = self._render_in_child({**template, "mark_lines": True})
        return RenderedFile(rendered, marked)

    def close(self) -> None:
        """Kill the child process that renders templates, if one has been started."""
        if child := self._child:
            self._child = None
            with suppress(BrokenPipeError), child:
                child.kill()

    def _render_in_child(self, template: Body) -> str:
        """Have a child process render a template: a line of JSON goes in, and one comes back."""
        child = self._child = self._child or _start_child()
        assert child.stdin and child.stdout
        with suppress(BrokenPipeError):
            # A Spelled is a YAML scalar, such as 1.10, that is sent with its original spelling.
            child.stdin.write(json.dumps(template, default=Spelled.as_json).encode() + b"\n")
            child.stdin.flush()
        line = child.stdout.readline()
        if not line.endswith(b"\n"):
            cause = f"its process ended with status {child.wait()}"
            if child.returncode == -signal.SIGXCPU:
                cause = f"it runs longer than the limit of {MAX_SECONDS} s"
            self.close()
            raise InputError(f"{template['name']}:1: Jinja: {cause}")
        answer = json.loads(line)
        if "error" in answer:
            raise InputError(answer["error"])
        return str(answer["text"])


def _start_child() -> subprocess.Popen[bytes]:
    """Start a fresh interpreter: a fork could inherit a lock that another thread holds."""
    return subprocess.Popen(
        # -P keeps the working directory, which holds the user's files, off the import path.
        [sys.executable, "-P", "-m", "kconsole.states.jinja_sandbox"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
