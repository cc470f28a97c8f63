"""Reports mistakes in a state's fields, each with its file and line."""

from collections.abc import Iterable
from itertools import islice

from kconsole.model.body import FieldPath
from kconsole.model.errors import StateError
from kconsole.model.state import State
from kconsole.model.value_class import value_class

_MAX_SHOWN = 10


@value_class()
class FieldError:
    """What is wrong with one field of a body."""

    path: FieldPath
    cause: str


def state_error(state: State, errors: Iterable[FieldError]) -> StateError:
    """Build the error for a state from its first few field errors, one to a line."""
    lines = (f"{state.source.at(*each.path)}{each.cause}" for each in islice(errors, _MAX_SHOWN))
    return StateError("\n".join(lines))
