"""Finds the fields that a CRD's new schema prunes: from the schema, and from stored objects."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from kconsole.model.body import Body, dig
from kconsole.providers.kubernetes.objects.fields import items

_PRESERVE_UNKNOWN_FIELDS = "x-kubernetes-preserve-unknown-fields"
_SCHEMA_KEEPING_ALL: Body = {_PRESERVE_UNKNOWN_FIELDS: True}
_NEVER_PRUNED = ("apiVersion", "kind", "metadata")


class Narrowing(NamedTuple):
    """A version whose objects come under a schema that allows less."""

    version: str
    schema: Body
    fields: list[str]
    """What it no longer allows, with `*` for any key."""


def narrowings(before: Body, after: Body) -> Iterator[Narrowing]:
    """Yield each version of a CRD whose objects the change puts under a schema with fewer fields.

    Each version is compared with itself, and the old storage version with the new.
    """
    old, new = ({v.get("name"): v for v in items(b, "spec", "versions")} for b in (before, after))
    pairs = [(name, name) for name in old if name in new]
    # A conversion webhook would move the fields from one storage version to the other.
    if dig(after, "spec", "conversion", "strategy") != "Webhook":
        old_storage, new_storage = (
            next((n for n, v in each.items() if v.get("storage")), None) for each in (old, new)
        )
        if old_storage and new_storage and old_storage != new_storage:
            pairs.append((old_storage, new_storage))
    for old_version, new_version in pairs:
        old_schema, new_schema = (
            dig(v, "schema", "openAPIV3Schema", default={})
            for v in (old[old_version], new[new_version])
        )
        if fields := list(dict.fromkeys(_no_longer_allowed(old_schema, new_schema, path=""))):
            yield Narrowing(str(old_version), new_schema, fields)


def pruned_fields(value: Any, schema: Body, path: str = "") -> Iterator[str]:
    """Yield the fields of an object that the API server prunes under this schema."""
    if isinstance(value, list):
        for item in value:
            yield from pruned_fields(item, _schema_of_items(schema), path)
    elif isinstance(value, dict):
        for key, inner in value.items():
            if (below := _schema_of_key(schema, key, is_root=not path)) is None:
                yield _dotted(path, key)
            else:
                yield from pruned_fields(inner, below, _dotted(path, key))


def _no_longer_allowed(old: Body, new: Body, path: str) -> Iterator[str]:
    """Yield the dotted path of each field that the old schema keeps and the new one prunes."""
    if old == new or new == _SCHEMA_KEEPING_ALL:
        return
    if "items" in old:
        yield from _no_longer_allowed(_schema_of_items(old), _schema_of_items(new), path)
    # The new schema's properties count too, since the old may have allowed any value there. "*"
    # stands for every key that neither declares.
    for key in dict.fromkeys([*old.get("properties", ()), *new.get("properties", ()), "*"]):
        was, now = (_schema_of_key(each, key, is_root=not path) for each in (old, new))
        if was is not None and now is None:
            yield _dotted(path, key)
        elif was is not None and now is not None:
            yield from _no_longer_allowed(was, now, _dotted(path, key))


def _schema_of_key(schema: Body, key: str, *, is_root: bool) -> Body | None:
    """Return the schema of the value under one key of a map; None if the server prunes that key."""
    if key in _NEVER_PRUNED and (is_root or schema.get("x-kubernetes-embedded-resource")):
        return _SCHEMA_KEEPING_ALL
    declared = dig(schema, "properties", key)
    declared = schema.get("additionalProperties") if declared is None else declared
    if isinstance(declared, dict):
        return declared
    return _SCHEMA_KEEPING_ALL if declared or schema.get(_PRESERVE_UNKNOWN_FIELDS) else None


def _schema_of_items(schema: Body) -> Body:
    """Return the schema of a list's items, which keep unknown fields if the list does."""
    declared = schema.get("items")
    schema_of_items = declared if isinstance(declared, dict) else {}
    return (
        schema_of_items | _SCHEMA_KEEPING_ALL
        if schema.get(_PRESERVE_UNKNOWN_FIELDS)
        else schema_of_items
    )


def _dotted(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key
