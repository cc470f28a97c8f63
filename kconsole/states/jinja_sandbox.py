"""Renders Jinja in a child process, with no access to Python or to files beyond given folders."""

import base64
import json
import math
import resource
import signal
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from jinja2.sandbox import SandboxedEnvironment

from kconsole.model.body import Body
from kconsole.model.errors import InputError
from kconsole.model.value_class import value_class
from kconsole.states import jinja_values
from kconsole.yamlio.reader import MAX_BYTES, decode_text

MAX_OUTPUT = 64 * 2**20
MAX_MEMORY = 2**30

_UNSUPPORTED_GLOBALS = {
    "hub": "Idem's hub",
    **{name: f"Salt's {name}" for name in ("salt", "pillar", "grains", "saltenv", "opts")},
}


class _LimitExceededError(Exception):
    """A template needs more time or output than it is allowed."""


@value_class()
class _Template:
    """One request from `templating.py`."""

    text: str
    name: str
    variables: Body
    folders: list[str]
    seconds: float
    mark_lines: bool

    def render(self) -> str:
        """Return the rendered text; raise InputError, with file and line, for any failure."""
        environment = _environment(self.folders, [_LineMarks] if self.mark_lines else [])
        try:
            with _processor_time_limit(self.seconds):
                tree = environment.parse(self.text)
                self._check_globals(tree)
                pieces, size = [], 0
                for piece in environment.from_string(tree).generate(self.variables):
                    pieces.append(piece)
                    if (size := size + len(piece)) > MAX_OUTPUT:
                        raise _LimitExceededError(
                            f"the output is larger than the limit of {MAX_OUTPUT >> 20} MB"
                        )
            return "".join(pieces)
        except InputError:
            raise
        except Exception as error:  # noqa: BLE001 - a template can fail as any program can
            raise self._as_input_error(error) from None

    def _check_globals(self, tree: nodes.Template) -> None:
        """Refuse a template that reads Idem's or Salt's globals, which kconsole does not have."""
        names = list(tree.find_all(nodes.Name))
        assigned = {name.name for name in names if name.ctx != "load"}
        for name in names:
            if name.name in _UNSUPPORTED_GLOBALS and name.name not in (*assigned, *self.variables):
                raise InputError(
                    f"{self.name}:{name.lineno}: {_UNSUPPORTED_GLOBALS[name.name]} "
                    "is not supported. Pass values with --params."
                )

    def _as_input_error(self, error: Exception) -> InputError:
        """Describe a template's failure, with its file and line."""
        if isinstance(error, jinja2.TemplateSyntaxError):
            name, line = error.filename or self.name, error.lineno
        else:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == "<template>"]
            name, line = self.name, (lines[-1] if lines else None) or 1
        cause = getattr(error, "message", None) or str(error) or type(error).__name__
        if isinstance(error, jinja2.TemplateNotFound):
            cause = f"'{error.name}' is not a file within the given folders"
        elif isinstance(error, RecursionError):
            cause = "it nests or includes itself too deeply"
        elif isinstance(error, MemoryError):
            cause = f"what it builds is larger than the limit of {MAX_MEMORY >> 30} GB of memory"
        elif (
            isinstance(error, jinja2.TemplateSyntaxError | jinja2.UndefinedError)
            and "params" not in self.text
        ):
            # A file that uses no `params` may not have been meant as a template.
            cause += ". If the braces are just text, make the first line #!yaml"
        elif cause.startswith("'dict object' has no") and not self.variables["params"]:
            cause += ". No values were passed with --params"
        return InputError(f"{name}:{line}: Jinja: {cause}")


class _LineMarks(Extension):
    """Appends to each line of literal text its number in the template, between private marks."""

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        """End each literal line with its number, so that output can be traced to the template."""
        # The number lies between two private-use characters. Includes, which have a name, get none.
        for token in stream:
            if token.type == "data" and stream.name is None:
                lines = token.value.split("\n")
                marked = [f"{text}\ue000{token.lineno + n}\ue001" for n, text in enumerate(lines)]
                token = Token(token.lineno, "data", "\n".join(marked))
            yield token


def _environment(
    folders: Sequence[str], extensions: Sequence[type[Extension]]
) -> jinja2.Environment:
    """Set up Jinja's sandbox as Idem does, with includes from within these folders only."""

    def read_include(name: str) -> tuple[str, str, None] | None:
        """Give Jinja an included file's text; None unless the file lies within the folders."""
        for path in (Path(folder, name).resolve() for folder in folders):
            if path.is_file() and any(map(path.is_relative_to, folders)):
                with path.open("rb") as file:
                    return decode_text(file.read(MAX_BYTES + 1), name), name, None
        return None

    environment = SandboxedEnvironment(
        loader=jinja2.FunctionLoader(read_include),
        undefined=jinja2.StrictUndefined,
        extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols", *extensions],
        keep_trailing_newline=True,
        # These two keep Jinja from working out constants as it compiles, where a failure has no
        # line and is swallowed.
        optimized=False,
        finalize=jinja2.pass_context(lambda _, value: "" if value is None else value),
    )
    del environment.globals["lipsum"]  # Jinja's generator of lorem ipsum is not offered.
    environment.filters["b64encode"] = lambda text: base64.b64encode(str(text).encode()).decode()
    environment.filters["b64decode"] = lambda text: base64.b64decode(text).decode()
    environment.filters["json"] = environment.filters["tojson"]
    # A number among the variables keeps its text, such as 1.10, which Jinja must be taught.
    jinja_values.support_spelled_numbers(environment)
    return environment


@contextmanager
def _processor_time_limit(seconds: float) -> Iterator[None]:
    """Raise in the block after so much CPU time; have the kernel kill what runs on regardless."""

    def interrupt(*_: object) -> None:
        raise _LimitExceededError(f"it runs longer than the limit of {seconds} s")

    signal.signal(signal.SIGPROF, interrupt)
    _set_limit(resource.RLIMIT_CPU, math.ceil(time.process_time() + seconds + 1))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _set_limit(which: int, value: int) -> None:
    """Set this process's soft limit on a resource, where the system allows that."""
    # The user's hard limit may be lower already, and macOS has none on address space.
    with suppress(ValueError):
        resource.setrlimit(which, (value, resource.getrlimit(which)[1]))


def _serve() -> None:
    """Answer each line of JSON on standard input with one that has the text, or the error."""
    _set_limit(resource.RLIMIT_AS, MAX_MEMORY)
    _set_limit(resource.RLIMIT_CORE, value=0)
    for line in sys.stdin.buffer:
        try:
            template = _Template(**json.loads(line, object_hook=jinja_values.decode))
            answer = {"text": template.render()}
        except InputError as error:
            answer = {"error": str(error)}
        sys.stdout.write(json.dumps(answer) + "\n")
        sys.stdout.flush()


if __name__ == "__main__":
    _serve()
