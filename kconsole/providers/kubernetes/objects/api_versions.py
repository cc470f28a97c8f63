"""Moves what was recorded in one API version of a custom kind to another.

Each managedFields entry names a version, to which the server converts the object on every write.
Without a conversion webhook that fails once the object has a field which that version lacks: an
apply is then refused, and a patch drops all of managedFields.
"""

from collections.abc import Iterable
from dataclasses import replace

from kconsole.model.body import Body
from kconsole.model.state import State
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.objects.gvk import APIResource, GroupKind, is_built_in


def other_versions(live: Body) -> set[str]:
    """Return the API versions, besides its own, in which a custom resource has been written."""
    if is_built_in(GroupKind.of(live).group):
        return set()
    versions = {str(e.get("apiVersion")) for e in items(live, "metadata", "managedFields")}
    return versions - {live["apiVersion"]}


def entries_in(api_version: str, entries: Iterable[Body]) -> list[Body]:
    """Restate managedFields entries in an API version, joining those that then are the same."""
    joined: dict[tuple[object, ...], Body] = {}
    for entry in entries:
        key = tuple(entry.get(field) for field in ("manager", "operation", "subresource"))
        fields = _union(joined.get(key, {}).get("fieldsV1", {}), entry.get("fieldsV1", {}))
        joined[key] = {**entry, "apiVersion": api_version, "fieldsV1": fields}
    return list(joined.values())


def undo_in(api: APIResource, undo: State) -> State:
    """Restate the object that an undo would restore in another API version of its kind.

    Only apiVersion changes, there and in `edit_base`, the copy that the change is measured from.
    The dry run shows whether the fields fit.
    """
    version = {"apiVersion": api.api_version}
    edit_base = undo.edit_base
    if edit_base and edit_base.body:
        edit_base = replace(edit_base, body=edit_base.body | version)
    return replace(undo, type=api.state_type, body=undo.body | version, edit_base=edit_base)


def _union(left: Body, right: Body) -> Body:
    """Merge two `fieldsV1` trees."""
    return {key: _union(left.get(key, {}), right.get(key, {})) for key in left | right}
