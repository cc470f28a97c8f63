"""Reads a container's environment variables, and sets or removes some."""

import json
import re
from collections.abc import Collection, Iterator, Sequence

from kconsole.model.body import Body, FieldPath, ItemKey, dig, has_path, overlap, put, without
from kconsole.model.errors import StateError, did_you_mean
from kconsole.model.masking import HIDDEN
from kconsole.model.resource import Variables
from kconsole.model.state import State
from kconsole.providers.kubernetes.kinds.secrets import annotate_secret_paths, find_secret_paths
from kconsole.providers.kubernetes.objects.fields import containers, items
from kconsole.providers.kubernetes.objects.gvk import GroupKind

# `$$` is an escaped dollar. A shell's `$(date +%s)` is no name, and is meant as text.
_REFERENCE = re.compile(r"\$\$|\$\(([\w.-]+)\)")
_SET_BY_KUBELET = re.compile(r".+_(SERVICE_HOST|SERVICE_PORT(_.+)?)|KUBERNETES_PORT.*")


def variables(obj: Body, secret_paths: Sequence[FieldPath] = ()) -> Variables:
    """Return each container's variables as text, secrets masked; a reference names its source."""
    by_container: dict[str, dict[str, str]] = {}
    for path, container in containers(obj):
        env_path = (*path, ItemKey.named(container["name"]), "env")
        shown = by_container[container["name"]] = {}
        for number, variable in enumerate(items(container, "env")):
            # Where a name is repeated, a path has the variable's number in its place.
            places = [(*env_path, step) for step in (ItemKey.named(variable["name"]), number)]
            is_secret = any(overlap(place, secret) for place in places for secret in secret_paths)
            shown[variable["name"]] = HIDDEN if is_secret else _display_value(variable)
    return by_container


def _display_value(variable: Body) -> str:
    """Return a variable's value, or for a `valueFrom`, its source: <from secretKeyRef db/url>."""
    for source, fields in (variable.get("valueFrom") or {}).items():
        named = "/".join(
            str(fields[k]) for k in ("name", "key", "fieldPath", "resource") if k in fields
        )
        return f"<from {source} {named}>"
    return str(variable.get("value", ""))


def apply_env_state(obj: Body, state: State) -> Body:
    """Return a workload with the variables in a state's `env_vars` set in one container.

    They are removed instead if the state is not `present`. Those that it marks as secret, in
    `marked_paths`, are recorded in an annotation, so that they stay masked.
    """
    env_path = (*_container_path(obj, state), "env")
    env = dig(obj, *env_path, default=[])
    for name, value in state.body["env_vars"].items():
        env = _set(env, name, _as_text(value)) if state.present else _unset(env, name)
    if state.present:
        env = _in_order_of_expansion(env, changed=state.body["env_vars"])
    edited = put(obj, env_path, env) if env else without(obj, env_path)
    # A secret variable that is removed is recorded too, since the old pods still have it.
    secret_paths = [
        (*env_path, ItemKey.named(name), "value")
        for name in state.body["env_vars"]
        if any(overlap(marked, ("env_vars", name)) for marked in state.options.marked_paths)
        and (state.present or has_path(obj, (*env_path, ItemKey.named(name))))
    ]
    return annotate_secret_paths(edited, secret_paths)


def unexpanded_references(obj: Body) -> Iterator[str]:
    """Describe each `$(NAME)` in a variable that Kubernetes will leave as it is, and why."""
    secret = find_secret_paths(GroupKind.of(obj), obj)
    for path, container in containers(obj):
        env = items(container, "env")
        names = [variable.get("name") for variable in env]
        for number, variable in enumerate(env):
            own_name = variable.get("name")
            at = (*path, ItemKey.named(container["name"]), "env", ItemKey.named(str(own_name)))
            is_secret = any(overlap(at, each) for each in secret)
            for name in _references(variable):
                if name in names[:number] or _SET_BY_KUBELET.fullmatch(name):
                    continue
                if name == own_name:
                    why = "a variable cannot refer to itself, nor to the image's value"
                elif name in names:
                    why = "it refers to a variable that comes after it"
                else:
                    why = "the container's env has no such variable"
                unless = ", unless envFrom sets it" if container.get("envFrom") else ""
                reference = "a reference" if is_secret else f"$({name})"
                yield f"{reference} in {own_name} will not expand{unless}: {why}"


def _references(variable: Body) -> list[str]:
    """List the names that a variable's value refers to as `$(NAME)`."""
    # The pattern also consumes the escape `$$`, for which it gives an empty name.
    return [name for name in _REFERENCE.findall(str(variable.get("value", ""))) if name]


def _in_order_of_expansion(env: list[Body], changed: Collection[str]) -> list[Body]:
    """Move variables ahead of those that refer to them, since `$(NAME)` sees only earlier ones.

    Only references from or to a changed variable are mended, and none that works is broken.
    """
    names = [variable.get("name") for variable in env]
    references = [
        (number, names.index(name))
        for number, variable in enumerate(env)
        for name in _references(variable)
        if name in names
    ]
    must_follow: dict[int, list[int]] = {number: [] for number in range(len(env))}

    def add_after_prerequisites(number: int, ordered: dict[int, None]) -> dict[int, None]:
        """Add a variable's index to the ordered set `ordered`, after all that it must follow."""
        if number not in ordered:
            for prerequisite in must_follow[number]:
                add_after_prerequisites(prerequisite, ordered)
            ordered[number] = None
        return ordered

    for referrer, referred in references:
        if referred < referrer:  # This reference works, and must go on working.
            must_follow[referrer].append(referred)
    for referrer, referred in references:
        if referred > referrer and (names[referrer] in changed or names[referred] in changed):
            would_make_cycle = referrer in add_after_prerequisites(referred, {})
            if not would_make_cycle:
                must_follow[referrer].append(referred)
    order: dict[int, None] = {}
    for number in must_follow:
        add_after_prerequisites(number, order)
    return [env[number] for number in order]


def _container_path(obj: Body, state: State) -> FieldPath:
    """Find the container that a state names, or the first; raise StateError if it has none."""
    list_paths = {str(container.get("name")): path for path, container in containers(obj)}
    if not list_paths:
        raise StateError(f"{state.source.at()}{state.address} has no pod template")
    name = state.body.get("container") or next(iter(list_paths))
    if name not in list_paths:
        names = list(list_paths)
        hint = did_you_mean(name, names) or f" It has: {', '.join(names)}."
        raise StateError(f"{state.source.at('container')}{state} has no container '{name}'.{hint}")
    return (*list_paths[name], ItemKey.named(name))


def _as_text(value: object) -> str:
    """Write a YAML value as a variable's text: null as empty, and true or 5 as JSON does."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)


def _set(env: list[Body], name: str, value: str) -> list[Body]:
    """Give a variable a plain value, in its old place if it had one."""
    # The server stores an empty value as none.
    entry = {"name": name, "value": value} if value else {"name": name}
    at = next((n for n, variable in enumerate(env) if variable.get("name") == name), len(env))
    return [*env[:at], entry, *_unset(env[at:], name)]


def _unset(env: list[Body], name: str) -> list[Body]:
    return [variable for variable in env if variable.get("name") != name]
