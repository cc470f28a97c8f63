"""Interprets the API server's rejections, and retells them with file and line, less secrets."""

import re

from kconsole.model.body import Body, FieldPath, format_path
from kconsole.model.errors import StateError
from kconsole.model.masking import redact, values_at
from kconsole.model.state import State
from kconsole.providers.kubernetes.client.answers import ApiError
from kconsole.providers.kubernetes.kinds.secrets import find_secret_paths
from kconsole.providers.kubernetes.objects.field_errors import FieldError, state_error
from kconsole.providers.kubernetes.objects.gvk import GroupKind

_IMMUTABLE = re.compile(
    r"immutable|may not change once set|may not be changed|cannot change roleRef"
    r"|updates to .* (are|is) forbidden|pod updates may not change"
)
_RBAC_DENIAL = re.compile(r'cannot (create|patch|update|delete) resource "')
_ADMISSION_DENIAL = re.compile(r'admission webhook "[^"]*" denied|ValidatingAdmissionPolicy \'')
_WEBHOOK_DOWN = re.compile(r'failed calling webhook "|conversion webhook for .* failed')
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
    # A 404 with no Status may come from a proxy, and says nothing about the object.
    is_gone = error.code == 404 and error.reason == "NotFound"
    is_replaced = ("metadata", "uid") in invalid_paths(error)
    return (is_gone or is_replaced) and not is_from_admission_rule(error)


def is_from_admission_rule(error: ApiError) -> bool:
    """Tell whether a webhook or a policy said no. Its code and reason are its own to choose."""
    return _ADMISSION_DENIAL.search(str(error)) is not None


def is_webhook_down(error: ApiError) -> bool:
    """Tell whether the server could not get an answer from an admission or conversion webhook."""
    return error.code == 500 and _WEBHOOK_DOWN.search(str(error)) is not None


def is_rbac_denial(error: ApiError) -> bool:
    """Tell whether the user lacks the right to make a write."""
    return error.code == 403 and _RBAC_DENIAL.search(str(error)) is not None


def is_conflict(error: ApiError) -> bool:
    """Tell whether the object has another version than the write expected, or exists already."""
    has_conflict_reason = error.reason in ("Conflict", "AlreadyExists")
    return error.code == 409 and has_conflict_reason and not is_from_admission_rule(error)


def is_refused_before_storage(error: ApiError) -> bool:
    """Tell whether a write certainly was not made, though its code may be a server error's."""
    return is_invalid_body(error) or is_from_admission_rule(error) or is_webhook_down(error)


def taken_allocations(error: ApiError) -> list[str]:
    """Return the node ports and cluster IPs that a Service was refused, as another has them."""
    messages = [cause.get("message", "") for cause in error.causes] or [str(error)]
    taken = " ".join(text for text in messages if "already allocated" in text)
    # The first alternative matches an IPv6 address, and the second an IPv4 address or a port.
    return re.findall(r"[0-9a-f]*:[0-9a-f:]*:[0-9a-f]+|\d[\d.]*\d", taken)


def invalid_paths(error: ApiError) -> list[FieldPath]:
    """Return the fields that the Status's causes name, bar placeholders that are no field."""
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
    """Turn a rejection into a state's error, with one line for each invalid field.

    Secret values of the state and of `bodies` are cut out, and each line is cut to 600 characters.
    """
    # A cause whose field is "patch" is about the request as a whole, and names no real field.
    errors = [
        FieldError(
            path := parse_field(cause["field"]),
            f"{format_path(path)}: {_without_quoted_object(cause['message'])}",
        )
        for cause in error.causes
        if error.code == 422 and cause.get("field", "patch") != "patch" and "message" in cause
    ]
    # Of a strict decoding error, keep only the end, which names the unknown fields.
    message = str(error).rpartition("strict decoding error: ")[2]
    secret_paths = find_secret_paths(GroupKind.at(state.address), *bodies)
    secrets = values_at(secret_paths, state.body, *bodies)
    errors = errors or [FieldError(path=(), cause=_without_quoted_object(message))]
    return state_error(state, (FieldError(f.path, redact(f.cause, secrets)[:600]) for f in errors))


def _without_quoted_object(message: str) -> str:
    """Cut from a message the object that the server quotes, which may hold secrets."""
    return _QUOTED_OBJECT.sub("", message)


def parse_field(field: str) -> FieldPath:
    """Parse a cause's field, such as `spec.containers[0].name`, into a path."""
    # Each step is one of three: a [number], a [key] of a map, or a plain name.
    return tuple(int(n) if n else key or name for n, key, name in _FIELD_STEP.findall(field))
