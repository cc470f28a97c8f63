"""Renders Jinja with no way to Python, no file outside the given folders, and bounded work."""

import base64
import functools
import re
import resource
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from jinja2.sandbox import SandboxedEnvironment

from kconsole.model.body import Body
from kconsole.model.errors import InputError
from kconsole.yamlio.reader import MAX_BYTES, decode_text

MAX_OUTPUT = 64 * 2**20
MAX_SECONDS = 4
"""Of processor time, for one file."""

_UNSUPPORTED_GLOBALS = {
    "hub": "Idem's hub",
    **{name: f"Salt's {name}" for name in ("salt", "pillar", "grains", "saltenv", "opts")},
}
_LINE_MARK = re.compile("\ue000(\\d+)\ue001")
_FILTERS_THAT_MAKE_NO_TEXT = (
    "length",
    "count",
    "first",
    "last",
    "default",
    "d",
    "items",
    "map",
    "selectattr",
)
_HUGE_FORMAT_WIDTH = re.compile(r"\d{8}|\*")


class _LimitExceededError(Exception):
    """A template needs more time, memory or output than it is allowed."""


class Rendering:
    """One file's rendered text."""

    def __init__(self, text: str, name: str, variables: Body, folders: Sequence[Path]) -> None:
        self._source = text
        self._name = name
        self._variables = variables
        self._folders = folders
        self.text = self._render()

    def source_line(self, line: int) -> int:
        """Map a line of the rendered text to the template's line that produced it."""
        return self._source_lines[line - 1] if 0 < line <= len(self._source_lines) else line

    @functools.cached_property
    def _source_lines(self) -> list[int]:
        """List the template's line for each rendered line; empty if they cannot be matched."""
        # Marks could change what a filter makes of a block, so they get a rendering of their own.
        try:
            marked = self._render(_LineMarks).split("\n")
        except InputError:
            return []
        lines, last = [], 1
        for text in marked:
            last = int(found[-1]) if (found := _LINE_MARK.findall(text)) else last
            lines.append(last)
        return lines if len(lines) == self.text.count("\n") + 1 else []

    def _render(self, *extensions: type[Extension]) -> str:
        environment = _LimitedEnvironment(self._folders, extensions)
        try:
            with _time_and_memory_limits():
                tree = environment.parse(self._source)
                self._check_globals(tree)
                pieces, size = [], 0
                for piece in environment.from_string(tree).generate(self._variables):
                    pieces.append(piece)
                    size += len(piece) + 8
                    _check_size(size)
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
            if name.name in _UNSUPPORTED_GLOBALS and name.name not in (*assigned, *self._variables):
                raise InputError(
                    f"{self._name}:{name.lineno}: {_UNSUPPORTED_GLOBALS[name.name]} "
                    "is not supported. Pass values with --params."
                )

    def _as_input_error(self, error: Exception) -> InputError:
        """Describe a template's failure, with its file and line."""
        if isinstance(error, jinja2.TemplateSyntaxError):
            name, line = error.filename or self._name, error.lineno
        else:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == "<template>"]
            name, line = self._name, (lines[-1] if lines else None) or 1
        cause = getattr(error, "message", None) or str(error) or type(error).__name__
        if isinstance(error, jinja2.TemplateNotFound):
            cause = f"'{error.name}' is not a file within the given folders"
        elif isinstance(error, RecursionError):
            cause = "it nests or includes itself too deeply"
        elif (
            isinstance(error, jinja2.TemplateSyntaxError | jinja2.UndefinedError)
            and "params" not in self._source
        ):
            cause += ". If the braces are just text, make the first line #!yaml"
        return InputError(f"{name}:{line}: Jinja: {cause}")


class _LineMarks(Extension):
    """Appends to each line of literal text its number in the template, between private marks."""

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            if token.type == "data" and stream.name is None:
                lines = token.value.split("\n")
                marked = [f"{text}\ue000{token.lineno + n}\ue001" for n, text in enumerate(lines)]
                token = Token(token.lineno, "data", "\n".join(marked))
            yield token


class _Loader(jinja2.BaseLoader):
    """Loads includes and imports, from within the given folders only."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = [folder.resolve() for folder in folders]

    def get_source(self, environment: jinja2.Environment, template: str) -> tuple[str, str, None]:
        for folder in self._folders:
            path = (folder / template).resolve()
            if path.is_file() and any(path.is_relative_to(each) for each in self._folders):
                with path.open("rb") as file:
                    return decode_text(file.read(MAX_BYTES + 1), template), template, None
        raise jinja2.TemplateNotFound(template)


class _Compiler(CodeGenerator):
    """Checks the size of what `~` joins, an operator that Jinja's sandbox cannot intercept."""

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        self.write("str_join(environment.check_text_size((")
        for operand in node.nodes:
            self.visit(operand, frame)
            self.write(", ")
        self.write(")))")


class _LimitedEnvironment(SandboxedEnvironment):
    """Jinja's sandbox keeps Python out of reach. This one also refuses to build huge values."""

    code_generator_class = _Compiler
    intercepted_binops = frozenset({"*", "**", "+", "%"})

    def __init__(self, folders: Sequence[Path], extensions: Sequence[type[Extension]]) -> None:
        super().__init__(
            loader=_Loader(folders),
            undefined=jinja2.StrictUndefined,
            extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols", *extensions],
            keep_trailing_newline=True,
            optimized=False,
            finalize=lambda value: "" if value is None else _check_text_size(value),
        )
        del self.globals["lipsum"]
        self.filters["b64encode"] = lambda text: base64.b64encode(str(text).encode()).decode()
        self.filters["b64decode"] = lambda text: base64.b64decode(text).decode()
        self.filters["json"] = self.filters["tojson"]
        self.filters = {name: _with_size_checks(each, name) for name, each in self.filters.items()}
        self.check_text_size = _check_text_size

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "**":
            _check_size(_length(left, bits=True) * abs(right) * 1000)
        elif operator == "*" and isinstance(left, int) and isinstance(right, int):
            _check_size((left.bit_length() + right.bit_length()) * 1000)
        elif operator == "*":
            _check_size(_length(left) * _length(right))
        elif operator == "+" and not isinstance(left, int | float):
            _check_size(_length(left) + _length(right))
        elif operator == "%":
            _check_growth("format", (left, _check_text_size(right)))
        return super().call_binop(context, operator, left, right)

    def call(self, context: Any, obj: Any, /, *args: Any, **kwargs: Any) -> Any:
        method = getattr(obj, "__wrapped__", obj)
        if isinstance(receiver := getattr(method, "__self__", None), str | bytes | list | int):
            _check_growth(method.__name__, (receiver, *_check_text_size([*args, *kwargs.values()])))
        return super().call(context, obj, *args, **kwargs)


def _with_size_checks(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Wrap a filter, so that it refuses arguments that would make a huge result."""

    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        values = [a for a in (*args, *kwargs.values()) if isinstance(a, str | list | int | range)]
        _check_growth(name, values)
        if name not in _FILTERS_THAT_MAKE_NO_TEXT:
            _check_text_size([*args, *kwargs.values()])
        return function(*args, **kwargs)

    return checked


def _check_text_size(value: Any) -> Any:
    """Return a value, unless it would be too large as text.

    A list that holds another many times over is small in memory until it is printed.
    """
    sizes: dict[int, int] = {}

    def size(part: Any) -> int:
        if not isinstance(part, dict | list | tuple):
            return len(part) if isinstance(part, str) else 8
        if id(part) not in sizes:
            sizes[id(part)] = 8 + sum(map(size, part.values() if isinstance(part, dict) else part))
        return sizes[id(part)]

    _check_size(size(value))
    return value


def _length(value: Any, *, bits: bool = False) -> int:
    """Estimate a value's size. A number counts as a repeat count, or with `bits` by its digits."""
    if isinstance(value, int):
        return value.bit_length() if bits else abs(value)
    if isinstance(value, list | tuple):
        return 8 * len(value)
    return len(value) if isinstance(value, str | bytes | range) else 1


def _check_growth(name: str, values: Sequence[Any]) -> None:
    """Refuse a call whose result could be huge, before it is made."""
    if not values:
        return
    subject, *others = values
    largest = max(map(_length, others), default=1)
    if name in ("format", "format_map"):
        if isinstance(subject, str) and (
            _HUGE_FORMAT_WIDTH.search(subject) or re.search(r":[^}]*\{", subject)
        ):
            raise _LimitExceededError("a format's width is too large, or not a plain number")
    elif name == "replace" and isinstance(subject, str) and others:
        _check_size(subject.count(str(others[0])) * largest)
    elif name in ("join", "extend"):
        lists = [v for v in values if isinstance(v, list | range)]
        texts = [len(v) for v in values if isinstance(v, str)]
        _check_size(
            sum(_length(i, bits=True) + max(texts, default=8) for each in lists for i in each)
        )
        if len(texts) > 1:
            _check_size(texts[0] * texts[1])
    elif name in ("indent", "wordwrap", "expandtabs"):
        _check_size((str(subject).count("\n") + str(subject).count("\t") + 1) * largest)
    elif name in ("center", "ljust", "rjust", "zfill", "batch", "slice", "to_bytes"):
        _check_size(largest * 8)


def _check_size(size: float) -> None:
    if size > MAX_OUTPUT:
        raise _LimitExceededError(f"the output is larger than the limit of {MAX_OUTPUT >> 20} MB")


@contextmanager
def _time_and_memory_limits() -> Iterator[None]:
    """Stop a template that runs too long or grows too big, even one that prints nothing."""
    deadline = time.thread_time() + MAX_SECONDS
    unit = 1 if sys.platform == "darwin" else 1024
    ceiling = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit + 2 * MAX_OUTPUT

    def trace(frame: Any, event: str, _: Any) -> Any:
        if event == "call" and "__jinja_template__" not in frame.f_globals:
            return None
        if time.thread_time() > deadline:
            raise _LimitExceededError(f"it runs longer than the limit of {MAX_SECONDS} s")
        if resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit > ceiling:
            _check_size(float("inf"))
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(earlier)
