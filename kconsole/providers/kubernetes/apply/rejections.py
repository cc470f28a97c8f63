"""The server's refusal of a body, retold with file, line and cause, and without secrets."""

import re
from collections.abc import Iterable

from kconsole.model.body import Body, FieldPath, format_path
from kconsole.model.errors import StateError
from kconsole.model.masking import redact, values_at
from kconsole.model.state import State
from kconsole.providers.kubernetes.client.rest import ApiError
from kconsole.providers.kubernetes.objects.schema import Fault
from kconsole.providers.kubernetes.objects.secrets import find_secret_paths

_IMMUTABLE = re.compile(
    r"immutable|may not change once set|may not be changed|cannot change roleRef"
    r"|updates to .* (are|is) forbidden|pod updates may not change"
)
_FIELD_STEP = re.compile(r"\[(\d+)\]|\[([^\]]*)\]|([^.\[\]]+)")
# The server quotes what it refuses, which may be the whole object, secrets and all.
_QUOTED_OBJECT = re.compile(r'Invalid value: (?:"?[{\[]|[\w.\[\]*&]+[{(]).*[})\]]"?: ', re.DOTALL)


def is_users_mistake(error: ApiError) -> bool:
    # Server-side apply reports an unknown field or a wrong type as an internal error.
    return error.code in (400, 413, 422) or str(error).startswith("failed to create typed")


def is_missing_namespace(error: ApiError) -> bool:
    return error.code == 404 and error.details.get("kind") == "namespaces"


def is_another_object(error: ApiError) -> bool:
    """Whether the object that a write was meant for is gone, or has been made again."""
    return error.code == 404 or ("metadata", "uid") in blamed(error)


def blamed(error: ApiError) -> list[FieldPath]:
    fields = (cause.get("field", "") for cause in error.causes)
    return [_path(field) for field in fields if field not in ("", "patch", "<nil>")]


def immutable_fields(error: ApiError) -> list[str]:
    return [
        cause.get("field", "a field")
        for cause in (error.causes if error.code == 422 else ())
        if _IMMUTABLE.search(_unquoted(cause.get("message", "")))
    ]


def of_faults(state: State, faults: Iterable[Fault]) -> StateError:
    return StateError("\n".join(f"{state.source.at(*f.path)}{f.cause}" for f in list(faults)[:10]))


def of_server(state: State, error: ApiError, *bodies: Body | None) -> StateError:
    faults = [
        Fault(path := _path(cause["field"]), f"{format_path(path)}: {_unquoted(cause['message'])}")
        for cause in error.causes
        if error.code == 422 and cause.get("field", "patch") != "patch" and "message" in cause
    ]
    whole = str(error).rpartition("strict decoding error: ")[2]
    secret_paths = find_secret_paths((state.address.group, state.address.kind), *bodies)
    secrets = values_at(secret_paths, state.body, *bodies)
    faults = faults or [Fault((), _unquoted(whole))]
    return of_faults(state, (Fault(f.path, redact(f.cause, secrets)[:600]) for f in faults))


def _unquoted(message: str) -> str:
    return _QUOTED_OBJECT.sub("", message)


def _path(field: str) -> FieldPath:
    return tuple(int(n) if n else key or name for n, key, name in _FIELD_STEP.findall(field))
