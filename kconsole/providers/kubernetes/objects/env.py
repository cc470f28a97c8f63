"""Reads a container's environment variables, and sets or removes some."""

import json
from collections.abc import Sequence

from kconsole.model.body import Body, FieldPath, ItemKey, dig, has_path, overlap, put, without
from kconsole.model.errors import StateError, did_you_mean
from kconsole.model.masking import HIDDEN
from kconsole.model.resource import Variables
from kconsole.model.state import State
from kconsole.providers.kubernetes.objects.fields import containers, items
from kconsole.providers.kubernetes.objects.secrets import annotate_secret_paths


def variables(obj: Body, secret_paths: Sequence[FieldPath] = ()) -> Variables:
    """Return each container's variables as text, secrets masked; a reference names its source."""
    found: dict[str, dict[str, str]] = {}
    for path, container in containers(obj):
        env_path = (*path, ItemKey.named(container["name"]), "env")
        shown = found[container["name"]] = {}
        for number, variable in enumerate(items(container, "env")):
            # Where a name is repeated, a path has the variable's number in its place.
            places = [(*env_path, step) for step in (ItemKey.named(variable["name"]), number)]
            is_secret = any(overlap(place, secret) for place in places for secret in secret_paths)
            shown[variable["name"]] = HIDDEN if is_secret else _display_value(variable)
    return found


def _display_value(variable: Body) -> str:
    for source, fields in (variable.get("valueFrom") or {}).items():
        named = "/".join(
            str(fields[k]) for k in ("name", "key", "fieldPath", "resource") if k in fields
        )
        return f"<from {source} {named}>"
    return str(variable.get("value", ""))


def apply_env_state(obj: Body, state: State) -> Body:
    """Return the object with the variables of a `k8s.env` state set, or removed."""
    original, path = obj, (*_container_path(obj, state), "env")
    env = dig(obj, *path, default=[])
    for name, value in state.body["env_vars"].items():
        env = _set(env, name, _as_text(value)) if state.present else _unset(env, name)
    obj = put(obj, path, env) if env else without(obj, path)
    # A variable that is removed is marked too, since the old pods still have it.
    secret = [
        (*path, ItemKey.named(name), "value")
        for name in state.body["env_vars"]
        if any(overlap(marked, ("env_vars", name)) for marked in state.options.marked_paths)
        and (state.present or has_path(original, (*path, ItemKey.named(name))))
    ]
    return annotate_secret_paths(obj, secret)


def _container_path(obj: Body, state: State) -> FieldPath:
    """Find the container that a state names, or the first; raise StateError if it has none."""
    found = {str(container.get("name")): path for path, container in containers(obj)}
    if not found:
        raise StateError(f"{state.source.at()}{state.address} has no pod template")
    name = state.body.get("container") or next(iter(found))
    if name not in found:
        names = list(found)
        hint = did_you_mean(name, names) or f" It has: {', '.join(names)}."
        raise StateError(f"{state.source.at('container')}{state} has no container '{name}'.{hint}")
    return (*found[name], ItemKey.named(name))


def _as_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)


def _set(env: list[Body], name: str, value: str) -> list[Body]:
    """Give a variable a plain value, in its old place if it had one."""
    # The server stores an empty value as none. A new variable goes last, since $(NAME) can only
    # refer to earlier ones.
    entry = {"name": name, "value": value} if value else {"name": name}
    at = next((n for n, variable in enumerate(env) if variable.get("name") == name), len(env))
    return [*env[:at], entry, *_unset(env[at:], name)]


def _unset(env: list[Body], name: str) -> list[Body]:
    return [variable for variable in env if variable.get("name") != name]
