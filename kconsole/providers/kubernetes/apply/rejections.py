"""Interprets the API server's rejections, and retells them with file and line, less secrets."""

import re

from kconsole.model.body import Body, FieldPath, format_path
from kconsole.model.errors import StateError
from kconsole.model.masking import redact, values_at
from kconsole.model.state import State
from kconsole.providers.kubernetes.client.rest import ApiError
from kconsole.providers.kubernetes.objects.field_errors import FieldError, state_error
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.objects.secrets import find_secret_paths

_IMMUTABLE = re.compile(
    r"immutable|may not change once set|may not be changed|cannot change roleRef"
    r"|updates to .* (are|is) forbidden|pod updates may not change"
)
_FIELD_STEP = re.compile(r"\[(\d+)\]|\[([^\]]*)\]|([^.\[\]]+)")
# The server quotes what it refuses, which may be the whole object, secrets and all.
_QUOTED_OBJECT = re.compile(r'Invalid value: (?:"?[{\[]|[\w.\[\]*&]+[{(]).*[})\]]"?: ', re.DOTALL)


def is_invalid_body(error: ApiError) -> bool:
    """Tell whether the server rejected the body itself, so that retrying is of no use."""
    # Server-side apply reports an unknown field or a wrong type as an internal error.
    return error.code in (400, 413, 422) or str(error).startswith("failed to create typed")


def is_missing_namespace(error: ApiError) -> bool:
    """Tell whether a 404 is about the object's namespace."""
    return error.code == 404 and error.details.get("kind") == "namespaces"


def is_gone_or_replaced(error: ApiError) -> bool:
    """Tell whether the object that a write was meant for is gone, or has another uid."""
    return error.code == 404 or ("metadata", "uid") in invalid_paths(error)


def invalid_paths(error: ApiError) -> list[FieldPath]:
    """Return the fields that the Status's causes name."""
    fields = (cause.get("field", "") for cause in error.causes)
    return [parse_field(field) for field in fields if field not in ("", "patch", "<nil>")]


def immutable_fields(error: ApiError) -> list[str]:
    """Return the fields that were rejected because they cannot change after creation."""
    return [
        cause.get("field", "a field")
        for cause in (error.causes if error.code == 422 else ())
        if _IMMUTABLE.search(_without_quoted_object(cause.get("message", "")))
    ]


def explain(state: State, error: ApiError, *bodies: Body | None) -> StateError:
    """Turn a rejection into a state's error, cutting out the secrets of the state and bodies."""
    errors = [
        FieldError(
            path := parse_field(cause["field"]),
            f"{format_path(path)}: {_without_quoted_object(cause['message'])}",
        )
        for cause in error.causes
        if error.code == 422 and cause.get("field", "patch") != "patch" and "message" in cause
    ]
    message = str(error).rpartition("strict decoding error: ")[2]
    secret_paths = find_secret_paths(GroupKind.at(state.address), *bodies)
    secrets = values_at(secret_paths, state.body, *bodies)
    errors = errors or [FieldError((), _without_quoted_object(message))]
    return state_error(state, (FieldError(f.path, redact(f.cause, secrets)[:600]) for f in errors))


def _without_quoted_object(message: str) -> str:
    return _QUOTED_OBJECT.sub("", message)


def parse_field(field: str) -> FieldPath:
    """Parse a cause's field, such as `spec.containers[0].name`, into a path."""
    return tuple(int(n) if n else key or name for n, key, name in _FIELD_STEP.findall(field))
