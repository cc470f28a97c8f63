"""Builds and applies patches locally, for edits and for when the server cannot be asked."""

from collections.abc import Iterator
from typing import Any

from kconsole.model.body import MISSING, Body, ItemKey, dig, position, put, same
from kconsole.providers.kubernetes.objects.fields import pod_spec_path
from kconsole.providers.kubernetes.objects.schema import Schema


def merge_patch(old: Body, new: Body) -> Body:
    """Build the JSON merge patch between two objects whose server fields are stripped."""
    patch = _difference_as_patch(old, new)
    is_null_or_absent = dig(patch, "metadata", "annotations", default=MISSING) is MISSING
    if is_null_or_absent and "annotations" in patch.get("metadata", {}):
        # Null each key, not the whole map: that would also erase the annotations that were
        # stripped, such as kubectl's last-applied-configuration.
        patch["metadata"]["annotations"] = dict.fromkeys(old["metadata"]["annotations"])
    pod = pod_spec_path(old)
    if pod and dig(patch, *pod, default={}).get("serviceAccountName", True) in (None, ""):
        # The name is being removed, and the server would restore it from its deprecated alias.
        patch = put(patch, (*pod, "serviceAccount"), value=None)
    return patch


def _difference_as_patch(old: Body, new: Body) -> Body:
    """Build a merge patch: null for each key that is gone, and each changed key's value."""
    patch: Body = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        was = old.get(key, MISSING)
        if not same(was, value):
            both_maps = isinstance(was, dict) and isinstance(value, dict)
            patch[key] = _difference_as_patch(was, value) if both_maps else value
    return patch


def apply_merge_patch(node: Any, patch: Any) -> Any:
    """Return a value as it is after a JSON merge patch (RFC 7386)."""
    if not isinstance(patch, dict):
        return patch
    fields = node if isinstance(node, dict) else {}
    changed = {key: apply_merge_patch(fields.get(key), value) for key, value in patch.items()}
    return {k: v for k, v in (fields | changed).items() if k not in patch or v is not None}


def json_patch(old: Body, new: Body, pointer: str = "") -> Iterator[Body]:
    """Yield the JSON Patch operations (RFC 6902) from one map to another; lists go whole."""
    for key in old | new:
        path = f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}"
        if key not in new:
            yield {"op": "remove", "path": path}
        elif isinstance(old.get(key), dict) and isinstance(new[key], dict):
            yield from json_patch(old[key], new[key], path)
        elif not same(old.get(key, MISSING), new[key]):
            yield {"op": "add", "path": path, "value": new[key]}


def apply_locally(live: Any, desired: Any, schema: Schema) -> Any:
    """Merge as server-side apply does, by the schema's list keys; remove and default nothing."""
    if isinstance(live, dict) and isinstance(desired, dict) and not schema.is_atomic_map:
        return live | {
            k: apply_locally(live.get(k), v, schema.child(k)) for k, v in desired.items()
        }
    if not (isinstance(live, list) and isinstance(desired, list)):
        return desired
    if schema.is_set:
        return [*live, *(item for item in desired if item not in live)]
    if not schema.list_keys or not all(isinstance(item, dict) for item in desired):
        return desired
    keys = [ItemKey.of(item, schema.list_keys) for item in desired]
    wanted = [
        apply_locally(dig(live, k), item, schema.child(k))
        for k, item in zip(keys, desired, strict=True)
    ]
    # The file's items come in its order; the others stay after the item that they followed.
    merged, insert_at = list(wanted), 0
    for item in live:
        index = position(merged, ItemKey.of(item, schema.list_keys))
        if isinstance(index, int):
            insert_at = index + 1
        else:
            merged.insert(insert_at, item)
            insert_at += 1
    return merged


def restore_empty_values(merged: Any, desired: Any) -> Any:
    """Put back a file's `{}` or `[]` where apply left null after removing the last entry."""
    if merged is None and desired in ({}, []):
        return desired
    if not (isinstance(merged, dict) and isinstance(desired, dict)):
        return merged
    inner = {
        key: restore_empty_values(merged[key], desired[key])
        for key in desired.keys() & merged.keys()
    }
    # Return the same object if nothing changed, since the caller tells that by identity.
    return merged if all(value is merged[key] for key, value in inner.items()) else merged | inner


def without_nulls(node: Any) -> Any:
    """Remove every map entry whose value is null, at any depth."""
    if isinstance(node, dict):
        return {key: without_nulls(value) for key, value in node.items() if value is not None}
    return list(map(without_nulls, node)) if isinstance(node, list) else node
