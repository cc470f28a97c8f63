"""Makes parameters print in a template as they were written, while they still count and compare.

A number such as 1.10 or 010 carries its `spelled` form: its `text`, and its plain `value`.
"""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import jinja2

from kconsole.model.body import Body
from kconsole.yamlio.spelling import JSON_KEY, Spelled

_JSON_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")
_NUMBER_MARK = "\ue002"
_MARKED_NUMBER = re.compile(r'"\\ue002([-+.\deE]+)"')
_ESCAPE = re.compile(r"(\\ud[89ab]..\\ud[c-f]..)|\\.")
"""Any escape in JSON. Its group is a surrogate pair."""


class _SpelledNumber:
    """Prints a number as its text. It is the number in every other respect."""

    spelled: Spelled

    def __repr__(self) -> str:
        return self.spelled.text


class _SpelledInt(_SpelledNumber, int):
    """An integer or, since bool can have no subclass, a boolean."""


class _SpelledFloat(_SpelledNumber, float):
    """A number with a fraction."""


def decode(fields: Body) -> object:
    """Turn a number that came with its spelling into one that prints so; keep any other map.

    It is an `object_hook` for `json.loads`. Such a number is sent as {JSON_KEY: [1.1, "1.10"]}.
    """
    if JSON_KEY not in fields:
        return fields
    spelled = Spelled(*fields[JSON_KEY])
    value = spelled.value
    written = _SpelledFloat(value) if isinstance(value, float) else _SpelledInt(value)
    written.spelled = spelled
    return written


def support_spelled_numbers(environment: jinja2.Environment) -> None:
    """Make Jinja's type tests and `tojson` understand numbers that keep their spelling."""
    tests: dict[str, Any] = environment.tests
    for name in ("true", "false", "boolean", "integer", "sameas"):
        tests[name] = partial(_test_value, tests[name])
    environment.policies["json.dumps_function"] = _to_json


def _test_value(test: Callable[..., object], value: object, *arguments: object) -> object:
    """Run a Jinja test, on the plain value if a number or boolean prints as written, like 1.10."""
    return test(value.spelled.value if isinstance(value, _SpelledNumber) else value, *arguments)


def _to_json(value: Any, **options: Any) -> str:
    """Write JSON that is also YAML, in which numbers keep their spelling.

    YAML has no surrogate pairs, so those escapes are decoded. Numbers pass through `json.dumps` as
    marked strings, which are unquoted here.
    """
    text = json.dumps(_for_json(value), **options)
    # The pattern matches every escape, and its group only a surrogate pair.
    text = _ESCAPE.sub(lambda found: json.loads(f'"{found[1]}"') if found[1] else found[0], text)
    return _MARKED_NUMBER.sub(r"\1", text)


def _for_json(node: Any) -> Any:
    """Copy a value for `json.dumps`, with each spelled number as marked text, to unquote later.

    A spelling that JSON does not allow, such as 010, gives way to the plain value.
    """
    if isinstance(node, jinja2.Undefined):
        return str(node)  # This raises the error that names what is missing.
    if isinstance(node, dict):
        return {key: _for_json(value) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_for_json(item) for item in node]
    if isinstance(node, _SpelledNumber):
        text = node.spelled.text
        return _NUMBER_MARK + text if _JSON_NUMBER.fullmatch(text) else node.spelled.value
    return node
