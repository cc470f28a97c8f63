"""Works out the body to send for a state from a file, given the live object."""

from collections.abc import Iterator
from typing import Any

from kconsole.model.body import (
    Body,
    FieldPath,
    ItemKey,
    dig,
    fold_key,
    format_path,
    has_path,
    index_by_key,
    leaves,
    paths_where,
    put,
    without,
)
from kconsole.model.masking import WITHHELD, is_damaged_placeholder
from kconsole.model.state import State, Syntax
from kconsole.providers.kubernetes.kinds.secrets import annotate_secret_paths, find_secret_paths
from kconsole.providers.kubernetes.marks.app_marks import (
    app_id,
    app_id_of,
    as_helm_member,
    as_member,
)
from kconsole.providers.kubernetes.marks.hooks import is_helm_hook
from kconsole.providers.kubernetes.objects.field_errors import FieldError, state_error
from kconsole.providers.kubernetes.objects.fields import has_finished
from kconsole.providers.kubernetes.objects.gvk import (
    JOB,
    SECRET,
    SERVICE_ACCOUNT,
    STORAGE_CLASS,
    GroupKind,
)
from kconsole.providers.kubernetes.ownership.takeover import with_kapp_selector

IDEM_DEFAULTS: dict[GroupKind, Body] = {
    SERVICE_ACCOUNT: {"automountServiceAccountToken": True},
    STORAGE_CLASS: {"allowVolumeExpansion": True},
}
"""What Idem sets on a new object where Kubernetes would leave the field unset."""


def desired_body(state: State, live: Body | None) -> Body:
    """Build the manifest to send for a state from a file, given the live object.

    Secret placeholders and `ignore_changes` fields take their live values. A file written for the
    Idem tool gets that tool's defaults, unless the live object differs. The object is marked as a
    member of its app or Helm release; if the state names none, it stays in the live object's app.
    """
    body = annotate_secret_paths(with_live_secrets(state, live), state.options.marked_paths, live)
    if state.syntax is Syntax.IDEM:
        for key, value in IDEM_DEFAULTS.get(GroupKind.of(body), {}).items():
            if live is None or live.get(key) == value:
                body = {key: value, **body}
    # False is the default, so writing it would only show as a change.
    if body.get("immutable") is False and "immutable" not in (live or {}):
        body = without(body, ("immutable",))
    if body.get("aggregationRule"):
        body = without(body, ("rules",))  # A controller fills them in.
    if live is not None:
        for ignored in state.options.ignore_changes:
            body = _keep_live_value(body, live, ignored)
        body = with_kapp_selector(body, live)  # Keep the kapp tool's label: a selector is fixed.
    app = state.options.app
    # Helm leaves hooks and crds/ unmarked. On the rest, its next upgrade would drop our label.
    if app and state.chart and not (state.chart.is_crd or is_helm_hook(state.body)):
        return as_helm_member(body, app)
    return as_member(body, app_id(*app) if app else app_id_of(live))


def without_idle_suspend(body: Body, live: Body) -> Body:
    """Drop a file's `suspend: true` for a Job that has finished, so that it shows no change.

    A snapshot suspends finished Jobs, lest they run again.
    """
    suspend = ("spec", "suspend")
    if GroupKind.of(body) == JOB and dig(body, *suspend) is True and has_finished(live):
        return dict(put(body, suspend, dig(live, *suspend, default=False)))
    return body


def with_live_secrets(state: State, live: Body | None) -> Body:
    """Replace each WITHHELD placeholder, which an export puts for a secret, with the live value.

    Raise StateError if there is no live value, or if a placeholder has been partly edited.
    """
    body = state.body
    secret_paths = (*find_secret_paths(GroupKind.of(body), body, live), *state.options.marked_paths)
    # `marked_paths` are the fields that the file makes sensitive. An owned object may also inherit
    # secret fields from its owner. In an object with neither, the placeholder is ordinary text.
    if not secret_paths and not has_path(live, ("metadata", "ownerReferences")):
        return body
    if damaged := [
        FieldError(path, f"{format_path(path)} looks like a damaged {WITHHELD}. Replace all of it.")
        for root in secret_paths
        for path, value in leaves(dig(body, *root), root)
        if is_damaged_placeholder(value) and value != dig(live, *path)
    ]:
        raise state_error(state, damaged)
    withheld = paths_where(body, WITHHELD)
    if missing := [path for path in withheld if not has_path(live, path)]:
        advice = "Fill it in, or export again with --show-secrets."
        errors = (
            FieldError(p, f"the value of '{p[-1]}' was withheld, and {state} has none. {advice}")
            for p in missing
        )
        raise state_error(state, errors)
    for path in withheld:
        body = put(body, path, dig(live, *path))
    return body


def _keep_live_value(body: Body, live: Body, ignored: FieldPath) -> Body:
    """Give the fields that one `ignore_changes` path matches their live values, or remove them.

    A Secret's `stringData` is stored as `data`, so that is what such a path means.
    """
    if GroupKind.of(body) == SECRET and fold_key(str(ignored[0])) == "stringdata":
        ignored = ("data", *ignored[1:])
    for path in [*_paths_matching(body, ignored), *_paths_matching(live, ignored)]:
        list_steps = (n for n, step in enumerate(path) if not isinstance(step, str))
        innermost_item = path[: max(list_steps, default=-1) + 1]  # It is empty outside any list.
        # A field of a list item can keep its live value only where both sides have that item.
        if all(has_path(side, innermost_item) for side in (body, live)):
            body = (
                put(body, path, dig(live, *path)) if has_path(live, path) else without(body, path)
            )
    return body


def _paths_matching(node: Any, steps: FieldPath, path: FieldPath = ()) -> Iterator[FieldPath]:
    """Yield the paths in a body that match `steps`, where `*` stands for any list item.

    A key matches exactly, or else whatever its case and underscores, except in free-form maps. List
    items are given by their merge keys where they have them. `path` leads to `node`.
    """
    if not steps:
        yield path
    elif isinstance(node, dict):
        similar = [key for key in node if fold_key(key) == fold_key(str(steps[0]))]
        free_form = bool(path) and path[-1] in ("data", "labels", "annotations")
        for key in [k for k in similar if k == steps[0]] or ([] if free_form else similar):
            yield from _paths_matching(node[key], steps[1:], (*path, key))
    elif isinstance(node, list):
        items_by_key = (index_by_key(node) or [{}])[0]  # It is empty if the items have no keys.
        keys: list[ItemKey] = list(items_by_key)
        for number, item in enumerate(node):
            if steps[0] in ("*", number):
                yield from _paths_matching(
                    item, steps[1:], (*path, keys[number] if keys else number)
                )
