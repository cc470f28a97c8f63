"""A container's variables: reading them, and setting or removing some."""

import json

from kconsole.model.body import Body, FieldPath, ItemKey, dig, put, without
from kconsole.model.errors import StateError, did_you_mean
from kconsole.model.resource import Variables
from kconsole.model.state import State
from kconsole.providers.kubernetes.objects.fields import containers, group_kind, items
from kconsole.providers.kubernetes.objects.secrets import find_secret_paths, marking_secrets


def variables(obj: Body) -> Variables:
    return {
        container["name"]: {v["name"]: _describe(v) for v in items(container, "env")}
        for _, container in containers(obj)
    }


def _describe(variable: Body) -> str:
    for source, fields in (variable.get("valueFrom") or {}).items():
        named = "/".join(
            str(fields[k]) for k in ("name", "key", "fieldPath", "resource") if k in fields
        )
        return f"<from {source} {named}>"
    return str(variable.get("value", ""))


def changed(obj: Body, state: State) -> Body:
    """The object with an env state's variables set, or removed."""
    path = (*_container(obj, state), "env")
    env = dig(obj, *path, default=[])
    for name, value in state.body["env_vars"].items():
        env = _set(env, name, _text(value)) if state.present else _unset(env, name)
    obj = put(obj, path, env) if env else without(obj, path)
    secret = [
        (*path, ItemKey.named(str(at[1])), "value")
        for at in state.options.referenced_secret_paths
        if at[1:]
    ]
    return (
        marking_secrets(obj, [*find_secret_paths(group_kind(obj), obj), *secret]) if secret else obj
    )


def _container(obj: Body, state: State) -> FieldPath:
    found = {str(container.get("name")): path for path, container in containers(obj)}
    if not found:
        raise StateError(f"{state.source.at()}{state.address} has no pod template")
    name = state.body.get("container") or next(iter(found))
    if name not in found:
        names = list(found)
        hint = did_you_mean(name, names) or f" It has: {', '.join(names)}."
        raise StateError(f"{state.source.at('container')}{state} has no container '{name}'.{hint}")
    return (*found[name], ItemKey.named(name))


def _text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _set(env: list[Body], name: str, value: str) -> list[Body]:
    # The server stores an empty value as none. A new variable goes last, since $(NAME) can only
    # refer to earlier ones.
    entry = {"name": name, "value": value} if value else {"name": name}
    at = next((n for n, variable in enumerate(env) if variable.get("name") == name), len(env))
    return [*env[:at], entry, *_unset(env[at:], name)]


def _unset(env: list[Body], name: str) -> list[Body]:
    return [variable for variable in env if variable.get("name") != name]
