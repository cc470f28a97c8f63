"""Knows the updates that Kubernetes accepts in one direction only, so that no undo can reverse."""

import re
from collections.abc import Iterator

from kconsole.model.body import Body, FieldPath, dig, has_path, put, same, without
from kconsole.model.change import Note, not_undone
from kconsole.model.quantity import parse_quantity
from kconsole.providers.kubernetes.apply import rejections
from kconsole.providers.kubernetes.client.answers import ApiError
from kconsole.providers.kubernetes.kinds.stateful_sets import CLAIM_SIZE
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import EPHEMERAL_CONTAINERS
from kconsole.providers.kubernetes.objects.gvk import GroupKind

_SET_ONCE: dict[GroupKind, tuple[FieldPath, ...]] = {
    gvk.CONFIG_MAP: (("immutable",),),
    gvk.SECRET: (("immutable",),),
    gvk.PVC: (("spec", "storageClassName"), ("spec", "volumeName")),
    gvk.NODE: (("spec", "podCIDR"), ("spec", "providerID")),
}
"""Fields that an update may set, and that none may change or remove afterwards."""
_ONE_WAY_CHANGE_MESSAGE = re.compile(
    r"can ?not be less than|can only be changed from|may not be removed|no new finalizers"
)


def warnings(before: Body, after: Body) -> Iterator[Note]:
    """Warn of each part of an update that cannot be undone."""
    if _claim_grows(before, after):
        yield Note("this cannot be undone: a claim never shrinks", warning=True)
    if dig(before, *EPHEMERAL_CONTAINERS) != dig(after, *EPHEMERAL_CONTAINERS):
        yield Note(
            "this cannot be undone: a debug container stays until its pod goes", warning=True
        )
    for path in _SET_ONCE.get(GroupKind.of(before), ()):
        if dig(after, *path) and not dig(before, *path):
            yield Note(f"this cannot be undone: once set, {path[-1]} never changes", warning=True)


def without_claim_shrink(current: Body, undone: Body) -> tuple[Body, list[Note]]:
    """Keep a claim's size in the body that an undo would write, with a note if it would shrink."""
    if not _claim_grows(undone, current):
        return undone, []
    size = dig(current, *CLAIM_SIZE)
    note = not_undone(f"its size stays at {size}, since a claim cannot shrink")
    return put(undone, CLAIM_SIZE, size), [note]


def refused_paths(error: ApiError) -> list[FieldPath]:
    """Return the fields that the server refuses to change back; empty for any other rejection."""
    fields = rejections.immutable_fields(error) + [
        cause.get("field", "")
        for cause in error.causes
        if _ONE_WAY_CHANGE_MESSAGE.search(cause.get("message", ""))
    ]
    return [path for path in map(rejections.parse_field, dict.fromkeys(fields)) if path]


def with_current_values(undone: Body, current: Body, paths: list[FieldPath]) -> Body | None:
    """Leave these fields of an undo's body as they are now; None if that changes nothing."""
    body = undone
    for path in paths:
        is_set = has_path(current, path)
        body = put(body, path, dig(current, *path)) if is_set else without(body, path)
    return None if same(body, undone) else body


def _claim_grows(before: Body, after: Body) -> bool:
    """Tell whether an object is a PersistentVolumeClaim that asks for more storage afterwards."""
    if GroupKind.of(before) != gvk.PVC:
        return False
    old, new = (parse_quantity(dig(body, *CLAIM_SIZE)) for body in (before, after))
    return old is not None and new is not None and new > old
