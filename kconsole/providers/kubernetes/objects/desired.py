"""What a whole state asks of its object, given the object as it is."""

from collections.abc import Iterator
from typing import Any

from kconsole.model.body import (
    Body,
    FieldPath,
    ItemKey,
    dig,
    fold_key,
    has_path,
    index_by_key,
    leaves,
    put,
    without,
)
from kconsole.model.masking import WITHHELD
from kconsole.model.state import State, Syntax
from kconsole.providers.kubernetes.apply import rejections
from kconsole.providers.kubernetes.objects.fields import group_kind
from kconsole.providers.kubernetes.objects.schema import Fault
from kconsole.providers.kubernetes.objects.secrets import SECRET, marking_secrets

IDEM_DEFAULTS: dict[tuple[str, str], Body] = {
    ("", "ServiceAccount"): {"automountServiceAccountToken": True},
    ("storage.k8s.io", "StorageClass"): {"allowVolumeExpansion": True},
}
"""What Idem sets on a new object where Kubernetes would leave the field unset."""


def desired_of(state: State, live: Body | None) -> Body:
    body = marking_secrets(with_live_secrets(state, live), state.options.referenced_secret_paths)
    if state.syntax is Syntax.IDEM:
        for key, value in IDEM_DEFAULTS.get(group_kind(body), {}).items():
            if live is None or live.get(key) == value:
                body = {key: value, **body}
    if body.get("immutable") is False and "immutable" not in (live or {}):
        body = without(body, ("immutable",))
    if body.get("aggregationRule"):
        body = without(body, ("rules",))  # A controller fills them in.
    if live is not None:
        for ignored in state.options.ignore_changes:
            body = _ignoring(body, live, ignored)
    return body


def with_live_secrets(state: State, live: Body | None) -> Body:
    """The state's body with the live value for each withheld one. A mask is never written."""
    body = state.body
    if WITHHELD not in repr(body):
        return body
    withheld = [path for path, value in leaves(body) if value == WITHHELD]
    if lacking := [path for path in withheld if not has_path(live, path)]:
        advice = "Fill it in, or export again with --show-secrets."
        faults = (
            Fault(p, f"the value of '{p[-1]}' was withheld, and {state} has none. {advice}")
            for p in lacking
        )
        raise rejections.of_faults(state, faults)
    for path in withheld:
        body = put(body, path, dig(live, *path))
    return body


def _ignoring(body: Body, live: Body, ignored: FieldPath) -> Body:
    if group_kind(body) == SECRET and fold_key(str(ignored[0])) == "stringdata":
        ignored = ("data", *ignored[1:])
    for path in [*_matches(body, ignored), *_matches(live, ignored)]:
        last_item = max((n for n, step in enumerate(path) if not isinstance(step, str)), default=-1)
        # A field of a list item can be held still only where both sides have that item.
        if all(has_path(side, path[: last_item + 1]) for side in (body, live)):
            body = (
                put(body, path, dig(live, *path)) if has_path(live, path) else without(body, path)
            )
    return body


def _matches(node: Any, steps: FieldPath, path: FieldPath = ()) -> Iterator[FieldPath]:
    """The paths in a body that a path in Idem's spelling stands for."""
    if not steps:
        yield path
    elif isinstance(node, dict):
        spelt = [key for key in node if fold_key(key) == fold_key(str(steps[0]))]
        free_form = bool(path) and path[-1] in ("data", "labels", "annotations")
        for key in [k for k in spelt if k == steps[0]] or ([] if free_form else spelt):
            yield from _matches(node[key], steps[1:], (*path, key))
    elif isinstance(node, list):
        keys: list[ItemKey] = list((index_by_key(node) or [{}])[0])
        for number, item in enumerate(node):
            if steps[0] in ("*", number):
                yield from _matches(item, steps[1:], (*path, keys[number] if keys else number))
