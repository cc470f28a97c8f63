"""Checks the arguments of a state (one AWS resource as a file declares it), with no AWS call."""

from kconsole.model.body import Body
from kconsole.model.errors import StateError, did_you_mean
from kconsole.model.masking import WITHHELD
from kconsole.model.state import State
from kconsole.model.unknown import UNKNOWN, Unknown, mark_unknowns
from kconsole.providers.aws.resource_type import (
    Argument,
    ResourceType,
    WrongDespitePlaceholdersError,
)

_TYPE_NAMES = {
    str: "text, in quotes",
    int: "a whole number",
    bool: "true or false",
    dict: "a map",
    list: "a list",
}


def normalize_arguments(state: State, resource_type: ResourceType) -> Body:
    """Return the arguments that a state sets, normalized. Raise StateError for an unknown one."""
    arguments = {**resource_type.arguments, **resource_type.write_only}
    body = {}
    for name, value in state.body.items():
        if name in arguments and value is not None:
            body[name] = _normalize_value(state, name, arguments[name], value)
        elif name not in (*arguments, *resource_type.read_only):
            raise StateError(
                f"{state.source.at(name)}unknown argument '{name}' of "
                f"{state.type}.{did_you_mean(name, arguments)}"
            )
    return body


def _normalize_value(state: State, name: str, argument: Argument, value: object) -> object:
    """Check one argument's type and form, and normalize it. Raise StateError if it is wrong.

    An `Unknown` is text that holds the placeholder UNKNOWN, for a value known only after an apply.
    WITHHELD stands for a secret that an export has left out.
    """
    is_unknown_text = isinstance(value, Unknown)
    # A placeholder with no text around it may turn out to be of any type.
    if (is_unknown_text and value == UNKNOWN) or value == WITHHELD:
        return value
    # Not isinstance, for which true is a whole number.
    if (str if isinstance(value, str) else type(value)) not in argument.types:
        expected = " or ".join(_TYPE_NAMES[each] for each in argument.types)
        raise StateError(f"{state.source.at(name)}{name} must be {expected}")
    try:
        normalized = argument.normalize(value)
    except ValueError as error:
        if is_unknown_text and not isinstance(error, WrongDespitePlaceholdersError):
            return UNKNOWN  # It may be valid once its placeholders are filled in.
        raise StateError(f"{state.source.at(name)}{name}: {error}") from None
    # Parsing JSON or YAML text turns the placeholders in it into plain strings.
    return mark_unknowns(normalized) if is_unknown_text else normalized
