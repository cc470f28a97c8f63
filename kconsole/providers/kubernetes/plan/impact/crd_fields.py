"""Finds the fields that a CRD's new schema prunes: from the schema, and from stored objects."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from kconsole.model.body import Body, dig
from kconsole.providers.kubernetes.objects.fields import items

_KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields"
_ANYTHING: Body = {_KEEPS_UNKNOWN: True}
_NEVER_PRUNED = ("apiVersion", "kind", "metadata")


class Narrowing(NamedTuple):
    """A version whose objects come under a schema that allows less."""

    version: str
    schema: Body
    fields: list[str]
    """What it no longer allows, with `*` for any key."""


def narrowings(before: Body, after: Body) -> Iterator[Narrowing]:
    """Compare two forms of a CRD, version by version, and their storage versions."""
    old, new = ({v.get("name"): v for v in items(b, "spec", "versions")} for b in (before, after))
    pairs = [(name, name) for name in old if name in new]
    if dig(after, "spec", "conversion", "strategy") != "Webhook":  # Which would move the fields.
        stored = [
            next((n for n, v in each.items() if v.get("storage")), None) for each in (old, new)
        ]
        pairs += [(stored[0], stored[1])] if all(stored) and stored[0] != stored[1] else []
    for was, will in pairs:
        had, has = (dig(v, "schema", "openAPIV3Schema", default={}) for v in (old[was], new[will]))
        if fields := list(dict.fromkeys(_no_longer_allowed(had, has, ""))):
            yield Narrowing(str(was), has, fields)


def pruned_fields(value: Any, schema: Body, path: str = "") -> Iterator[str]:
    """Yield the fields of an object that the API server prunes under this schema."""
    if isinstance(value, list):
        for item in value:
            yield from pruned_fields(item, _for_items(schema), path)
    elif isinstance(value, dict):
        for key, inner in value.items():
            if (below := _for_key(schema, key, is_root=not path)) is None:
                yield _joined(path, key)
            else:
                yield from pruned_fields(inner, below, _joined(path, key))


def _no_longer_allowed(old: Body, new: Body, path: str) -> Iterator[str]:
    if old == new or new == _ANYTHING:
        return
    if "items" in old:
        yield from _no_longer_allowed(_for_items(old), _for_items(new), path)
    # Under a free key of the old schema, a property of the new one may allow less too.
    for key in dict.fromkeys([*old.get("properties", ()), *new.get("properties", ()), "*"]):
        had, has = (_for_key(each, key, is_root=not path) for each in (old, new))
        if had is not None and has is None:
            yield _joined(path, key)
        elif had is not None and has is not None:
            yield from _no_longer_allowed(had, has, _joined(path, key))


def _for_key(schema: Body, key: str, *, is_root: bool) -> Body | None:
    """Return the schema of a map's value; None if that key is pruned."""
    if key in _NEVER_PRUNED and (is_root or schema.get("x-kubernetes-embedded-resource")):
        return _ANYTHING
    found = dig(schema, "properties", key)
    found = schema.get("additionalProperties") if found is None else found
    if isinstance(found, dict):
        return found
    return _ANYTHING if found or schema.get(_KEEPS_UNKNOWN) else None


def _for_items(schema: Body) -> Body:
    found = schema.get("items")
    own = found if isinstance(found, dict) else {}
    return own | _ANYTHING if schema.get(_KEEPS_UNKNOWN) else own


def _joined(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key
