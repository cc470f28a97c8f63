"""Turns MetalK8s's Salt states, object_present and object_absent, into manifest states."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from kconsole.model.body import dig, leaves
from kconsole.model.errors import InputError, did_you_mean
from kconsole.model.state import State, TargetRef
from kconsole.states import manifests

_ARGUMENTS = {
    "object_present": ("manifest", "kubeconfig", "context", "template", "defaults"),
    "object_absent": (
        "manifest",
        "kubeconfig",
        "context",
        "template",
        "defaults",
        "kind",
        "apiVersion",
        "namespace",
        "wait",
    ),
}

FileReader = Callable[[State], list[State]]
"""Reads the manifests in the file that a state's name gives."""


def expand(
    state: State,
    function: str,
    read: FileReader,
    target_ref: Callable[[str, str], TargetRef],
    warn: manifests.Warn,
) -> Sequence[State]:
    """Return a state for each object that a MetalK8s state gives: inline, by kind, or in a file.

    `function` is object_present or object_absent. `read` loads the file that the state names, and
    `target_ref` takes a kubeconfig and a context. Only an inline manifest may hold `${...}`
    references.
    """
    body, at = state.body, state.source.at
    if function not in _ARGUMENTS:
        raise InputError(f"{at()}'{state.type}.{function}' is not supported")
    if unknown := [name for name in body if name not in _ARGUMENTS[function]]:
        hint = did_you_mean(unknown[0], _ARGUMENTS[function])
        raise InputError(f"{at(unknown[0])}unknown argument '{unknown[0]}'.{hint}")
    _refuse_salt_slots_and_urls(state)
    if "manifest" in body:
        inline_source = manifests.source_at(state.source, "manifest")
        found = list(manifests.from_document(body["manifest"], inline_source, warn))
    elif "kind" in body:
        metadata = {"name": state.name, "namespace": body.get("namespace")}
        named = {"apiVersion": body.get("apiVersion"), "kind": body["kind"], "metadata": metadata}
        found = list(manifests.from_document(named, state.source, warn))
    else:
        found = read(state)
    options = replace(
        state.options, references="manifest" in body, **_wait_options(body.get("wait"), state)
    )
    target = target_ref(str(body.get("kubeconfig") or ""), str(body.get("context") or ""))
    return [
        replace(
            each,
            type=state.type,
            id=state.id,
            name=state.name,
            present=state.present,
            target_ref=target,
            options=replace(options, sensitive=_sensitive_fields(options.sensitive, each)),
        )
        for each in found
    ]


def _refuse_salt_slots_and_urls(state: State) -> None:
    """Raise InputError for a Salt slot in any argument, or a salt:// URL as the state's name."""
    for path, value in leaves({"name": state.name, **state.body}):
        for prefix in ("salt://", "__slot__:") if path == ("name",) else ("__slot__:",):
            if str(value).startswith(prefix):
                raise InputError(f"{state.source.at(*path)}Salt's {prefix} is not supported")


def _sensitive_fields(names: Sequence[str], manifest: State) -> tuple[str, ...]:
    """Return the fields of a manifest to mask, given the `names` in a state's `sensitive` argument.

    The name `manifest` or `defaults` means all its content, even if misspelt, lest a typo leak it.
    """
    field_names = tuple(name for name in names if not did_you_mean(name, ("manifest", "defaults")))
    if len(field_names) == len(names):
        return field_names
    content = (key for key in manifest.body if key not in ("apiVersion", "kind", "metadata"))
    return (*field_names, *content)


def _wait_options(wait: Any, state: State) -> dict[str, Any]:
    """Translate MetalK8s's `wait` (a boolean, a count, or attempts and sleep) to Options fields."""
    if wait is None or isinstance(wait, bool):
        return {"wait": wait is not False}
    attempts = wait if isinstance(wait, int) else dig(wait, "attempts", default=5)
    pause = dig(wait, "sleep", default=5)
    if not isinstance(wait, int | dict) or not all(
        isinstance(n, int | float) for n in (attempts, pause)
    ):
        raise InputError(
            f"{state.source.at('wait')}wait is true, false, a count, or {{attempts: 5, sleep: 5}}"
        )
    # Only object_absent takes `wait`, so only the delete gets a timeout.
    return {"timeouts": {"delete": attempts * pause}}
