"""Reads the annotation in which a manifest lists the fields whose live values a plan keeps."""

import re

from kconsole.model.body import FieldPath, dig
from kconsole.model.errors import did_you_mean
from kconsole.model.references import parse_path
from kconsole.model.state import State
from kconsole.providers.kubernetes.objects.field_errors import FieldError, state_error
from kconsole.providers.kubernetes.objects.schema import Schema

IGNORE_CHANGES = ("metadata", "annotations", "kconsole/ignore-changes")

_KEY = r"[^\s:\[\]'\"]+(\[(\d{1,9}|\*)\])*"
_PATH_SYNTAX = re.compile(rf"(?=\w+($|[:\[])){_KEY}(:{_KEY})*")
_SYNTAX_HINT = "Give paths such as spec:replicas, separated by commas."


def ignored_paths(state: State, schema: Schema) -> tuple[FieldPath, ...]:
    """Parse the field paths in a manifest's ignore-changes annotation, whose live values stay.

    Raise StateError for a path that can match nothing in the kind's schema.
    """
    value = dig(state.body, *IGNORE_CHANGES)
    texts = re.findall(r"[^\s,]+", value) if isinstance(value, str) else []
    causes = [cause for text in texts if (cause := _why_invalid(text, schema))]
    if not texts:
        causes.append(f"it must be text that names a field. {_SYNTAX_HINT}")
    if causes:
        errors = (FieldError(IGNORE_CHANGES, f"{IGNORE_CHANGES[-1]}: {each}") for each in causes)
        raise state_error(state, errors)
    return tuple(map(parse_path, texts))


def _why_invalid(text: str, schema: Schema) -> str:
    """Say why a path is ill-formed, or leads to no field of the kind; empty if it is good."""
    if not _PATH_SYNTAX.fullmatch(text):
        return f"'{text}' is no path. {_SYNTAX_HINT}"
    for step in parse_path(text):
        is_list = schema.node.get("type") == "array"
        if isinstance(step, int) or step == "*":
            if schema.node.get("type") and not is_list:
                return f"'{text}' takes an item of what is no list."
            schema = schema.child(0)
        elif is_list:
            return f"'{text}' passes through a list. Put [*] or an index before ':{step}'."
        elif schema.allows_other_keys or schema.name_of(step) in schema.properties:
            schema = schema.child(schema.name_of(step))
        else:
            return f"unknown field '{step}' in '{text}'.{did_you_mean(step, schema.properties)}"
    return ""
