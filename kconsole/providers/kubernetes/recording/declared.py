"""Tells what people declare of an object from what controllers write, and who has changed it.

A snapshot is an object as a watch or a list showed it. Its `version` has two parts, both encoded:
the `content` without status, and `undo_data` such as its managedFields (under "owners").
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import msgspec

from kconsole.model.body import MISSING, Body, FieldPath, dig, leaves, put, without
from kconsole.model.change import Action
from kconsole.model.diff import ORDER, Difference, differences
from kconsole.model.masking import HIDDEN, HIDDEN_CHANGED, mask_secrets
from kconsole.model.timeline import Version, Versions
from kconsole.providers.kubernetes.export.export import controller_bookkeeping_paths, outcome_of
from kconsole.providers.kubernetes.kinds.gitops import APPLICATION
from kconsole.providers.kubernetes.kinds.revisions import controller_uid
from kconsole.providers.kubernetes.kinds.secrets import find_secret_paths
from kconsole.providers.kubernetes.marks.app_marks import app_recorded_by
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.change_summary import summarize
from kconsole.providers.kubernetes.objects.fields import (
    LAST_APPLIED,
    created,
    is_terminating,
    latest_time,
    strip_server_fields,
    uid_of,
)
from kconsole.providers.kubernetes.objects.gvk import APIResource, GroupKind, is_built_in
from kconsole.providers.kubernetes.ownership.managed_fields import (
    EDIT_MANAGER,
    FieldManager,
    field_managers,
)
from kconsole.providers.kubernetes.ownership.origin import is_generated_or_terminating
from kconsole.providers.kubernetes.ownership.takeover import is_tool_mark

METADATA_ONLY_KINDS = (gvk.SECRET, gvk.CRD)
"""Kinds of which only the metadata is recorded: one is secret, and the other large."""
_ANNOTATIONS = ("metadata", "annotations")
_SHORT_LIVED_KINDS = (gvk.POD, gvk.REPLICA_SET, gvk.JOB)
_AUTOSCALER_STATUS_ANNOTATION = (*_ANNOTATIONS, "cluster-autoscaler.kubernetes.io/last-updated")
_BOOKKEEPING: tuple[FieldPath, ...] = (("metadata", "finalizers"), ("metadata", "ownerReferences"))
_BOOKKEEPING_BY_KIND: dict[GroupKind, tuple[FieldPath, ...]] = {
    gvk.POD: (("spec", "nodeName"),),
    gvk.NAMESPACE: (("spec", "finalizers"),),
    APPLICATION: (("operation",), (*_ANNOTATIONS, "argocd.argoproj.io/refresh")),
}


def is_recorded(obj: Body) -> bool:
    """Tell whether changes to an object are recorded, which they are if people may make them.

    Left out are the records of Helm's and kconsole's releases, the cluster autoscaler's status
    ConfigMap, and the pods, ReplicaSets, Jobs and custom resources that a controller owns.
    """
    kind = GroupKind.of(obj)
    if app_recorded_by(obj) or dig(obj, *_AUTOSCALER_STATUS_ANNOTATION):
        return False
    # People do scale or edit an operator's Deployment, when all else has failed.
    return not controller_uid(obj) or (is_built_in(kind.group) and kind not in _SHORT_LIVED_KINDS)


class Snapshot(NamedTuple):
    """An object as a watch or a list showed it, less its status."""

    version: Version
    """Unmasked, unless it is a Secret's, whose values are dropped."""
    uid: str
    resource_version: int
    is_terminating: bool
    created: float

    @classmethod
    def of(cls, obj: Body, api: APIResource) -> Self:
        """Encode an object less its status and server-set fields, and what an undo would need."""
        metadata, kind = obj["metadata"], api.group_kind
        content = strip_server_fields(
            {"metadata": metadata} if kind in METADATA_ONLY_KINDS else obj, api
        )
        content.pop("status", None)
        has_secrets = bool(find_secret_paths(kind, obj))
        undo_data = {  # These keys are part of the format of recordings.
            "type": api.state_type,
            "uid": uid_of(obj),
            "version": metadata.get("resourceVersion", ""),
            "generation": metadata.get("generation", 0),
            "owners": [manager.entry for manager in field_managers(obj)],  # Its managedFields.
            # kubectl's copy of the object holds whatever secrets the object does.
            "last_applied": None if has_secrets else dig(obj, *_ANNOTATIONS, LAST_APPLIED),
            "status": outcome_of(obj),  # Only its phase and its true conditions.
        }
        version = Version(_encoded(content), _encoded(undo_data))
        return cls(
            version, uid_of(obj), resource_version_of(obj), is_terminating(obj), created(obj)
        )


def resource_version_of(obj: Body) -> int:
    """Return an object's resourceVersion as a number; 0 if it is none."""
    return version_number(str(dig(obj, "metadata", "resourceVersion", default="")))


def version_number(version: str) -> int:
    """Read a resourceVersion as the number that it is in etcd; 0 if it is none."""
    return int(version) if version.isdecimal() else 0


class Declared(NamedTuple):
    """A change that someone has declared."""

    action: Action
    writers: Sequence[str]
    """Empty if nothing shows who it was, as for a delete."""
    summary: str
    versions: Versions
    why_irreversible: str
    written_at: float = 0
    """When it was written, by the server's clock; 0 if the object does not say."""


def declared_change(
    kind: GroupKind, before: Snapshot | None, after: Snapshot | None
) -> Declared | None:
    """Describe what a person changed between two snapshots of an object; None if nothing.

    `before` is None for a create, and `after` for a delete. Secret values are masked.
    """
    if before and after:
        may_differ_unseen = (
            kind in METADATA_ONLY_KINDS and before.resource_version != after.resource_version
        )
        if before.version.content == after.version.content and not may_differ_unseen:
            return None
    old, new = (_Parsed(each) if each else None for each in (before, after))
    change = _update(kind, old, new) if old and new else _create_or_delete(old, new)
    if change is None:
        return None
    versions = _masked(kind, old, new)
    is_masked = versions != _unmasked_versions(old, new)
    return Declared(
        change.action,
        sorted({each.name for each in change.writers}),
        _summary(kind, change, versions, is_masked=is_masked),
        versions,
        _why_irreversible(kind, change.action, versions, is_masked=is_masked),
        _written_at(change.writers, old, new),
    )


@dataclass
class _Parsed:
    """One version of an object from a watch or a list, decoded as its parts are needed."""

    snapshot: Snapshot

    @cached_property
    def content(self) -> Body:
        return msgspec.json.decode(self.snapshot.version.content, type=dict)

    @cached_property
    def undo_data(self) -> Body:
        """Decode what is kept beside the content, such as the uid and the managedFields."""
        return msgspec.json.decode(self.snapshot.version.undo_data, type=dict)

    @cached_property
    def managers(self) -> list[FieldManager]:
        managed_fields = self.undo_data["owners"]
        return list(map(FieldManager, managed_fields))

    @cached_property
    def is_generated(self) -> bool:
        """Tell whether it is a Node, is being deleted, or was made by software, not by people."""
        managed_fields = self.undo_data["owners"]  # They are stored apart from the content.
        obj = put(self.content, ("metadata", "managedFields"), managed_fields)
        return GroupKind.of(obj) == gvk.NODE or is_generated_or_terminating(obj)

    @cached_property
    def last_written_at(self) -> float:
        managed_fields = self.undo_data["owners"]
        return latest_time(managed_fields)

    def owners_of(self, path: FieldPath) -> list[FieldManager]:
        return [each for each in self.managers if each.owns(path)]

    def may_be_by_person(self, writers: Sequence[FieldManager]) -> bool:
        """Tell whether a write by these managers, which may be none, can have been a person's.

        On an object that the cluster or a controller made, it takes a manager that people use, such
        as kubectl. On any other, only a write by system components alone is ruled out.
        """
        if self.is_generated:
            return any(each.acts_for_people for each in writers)
        return not writers or not all(each.is_system for each in writers)


class _Change(NamedTuple):
    action: Action
    writers: list[FieldManager]
    fields: list[Difference]


def _create_or_delete(old: _Parsed | None, new: _Parsed | None) -> _Change | None:
    """Describe a create (only `new` is given) or a delete (only `old`) that a person has made.

    Return None if it was the cluster's doing. Nothing on an object shows who deleted it.
    """
    if new and not new.is_generated and new.may_be_by_person(new.managers):
        writers = [each for each in new.managers if not each.is_system]
        return _Change(Action.CREATE, writers, fields=[])
    return _Change(Action.DELETE, writers=[], fields=[]) if old and not old.is_generated else None


def _update(kind: GroupKind, old: _Parsed, new: _Parsed) -> _Change | None:
    """Find which fields people changed in an update, and who they were; None if no person wrote.

    Whoever changes a value becomes its only owner in managedFields, which tells who it was.
    """
    old_times = {each.key: each.entry.get("time") for each in old.managers}
    managers_that_wrote = [
        each for each in new.managers if old_times.get(each.key, "") != each.entry.get("time")
    ]
    has_sole_writer = len(managers_that_wrote) == 1 and not managers_that_wrote[0].is_system
    writers: list[FieldManager] = []
    changed = []
    for each in _declared_differences(kind, old.content, new.content):
        is_removal = each.new is MISSING
        owners = [] if is_removal else new.owners_of(each.path)
        # A removal leaves no owner, and a part of an atomic value has none of its own.
        if not owners and has_sole_writer:
            owners = managers_that_wrote
        # Failing that, judge a removal by those who owned the field before.
        likely_writers = owners or (old.owners_of(each.path) if is_removal else [])
        if new.may_be_by_person(likely_writers):
            writers += (owner for owner in owners if not owner.is_system)
            changed.append(each)
    if changed:
        return _Change(Action.UPDATE, writers, changed)
    # A Secret's or a CRD's contents are not read, so a write to them shows no changed field.
    if (
        kind in METADATA_ONLY_KINDS
        and _has_unseen_write(old, new)
        and new.may_be_by_person(managers_that_wrote)
    ):
        return _Change(Action.UPDATE, managers_that_wrote, fields=[])
    return None


def _summary(kind: GroupKind, change: _Change, versions: Versions, *, is_masked: bool) -> str:
    """Describe a change in a few words, taking values from the masked `versions` if it has any."""
    if word := {Action.CREATE: "created", Action.DELETE: "deleted"}.get(change.action):
        return word
    shown = change.fields
    if is_masked:
        masked_differences = _declared_differences(kind, *versions.diff)
        shown = [each for each in masked_differences if _covers_any(each, change.fields)]
    summary = summarize(shown) or ("changed" if change.fields else "written")
    return summary + ("; its values are not read" if kind in METADATA_ONLY_KINDS else "")


def _written_at(writers: Sequence[FieldManager], old: _Parsed | None, new: _Parsed | None) -> float:
    """Date a change by its writers' new or updated managedFields entries; 0 if they cannot tell."""
    old_entries = [each.entry for each in old.managers] if old else []
    written_at = latest_time(each.entry for each in writers if each.entry not in old_entries)
    # A copied or restored object may bring old managedFields times along.
    if not new or written_at < max(new.snapshot.created, old.last_written_at if old else 0):
        return 0
    return written_at


def _has_unseen_write(old: _Parsed, new: _Parsed) -> bool:
    """Tell whether a Secret's or a CRD's data has changed, although only its metadata is read.

    Go by `metadata.generation`, which `undo_data` keeps. Without one, a new resourceVersion with
    the same metadata (`content`) means that the data changed.
    """
    if new.undo_data["generation"]:
        return bool(old.undo_data["generation"] != new.undo_data["generation"])
    # Except at the end of an undo, which only hands EDIT_MANAGER's fields back to earlier managers.
    had_edit, has_edit = (any(m.name == EDIT_MANAGER for m in e.managers) for e in (old, new))
    is_handed_back = had_edit and not has_edit and new.last_written_at <= old.last_written_at
    return old.content == new.content and not is_handed_back


def _declared_differences(kind: GroupKind, old: Body | None, new: Body | None) -> list[Difference]:
    """Compare two versions of an object, less the fields that controllers write."""

    def declared(content: Body) -> Body:
        """Drop the fields that controllers write, such as finalizers and owner references."""
        of_this_kind = _BOOKKEEPING_BY_KIND.get(kind, ())
        for path in (*_BOOKKEEPING, *of_this_kind, *controller_bookkeeping_paths(content)):
            content = without(content, path, tidy=True)  # `tidy` drops emptied parents too.
        return content

    found = differences(declared(old or {}), declared(new or {}))
    # A list that was only reordered has a path that ends in ORDER. Report the list itself.
    return [replace(d, path=d.path[:-1]) if d.path[-1] == ORDER else d for d in found]


def _covers_any(masked: Difference, changed: Sequence[Difference]) -> bool:
    """Tell whether the path of `masked` is that of a changed field, or of one of its parents."""
    return any(each.path[: len(masked.path)] == masked.path for each in changed)


def _unmasked_versions(old: _Parsed | None, new: _Parsed | None) -> Versions:
    return Versions(*(each.snapshot.version if each else None for each in (old, new)))


def _masked(kind: GroupKind, old: _Parsed | None, new: _Parsed | None) -> Versions:
    """Return two versions of an object, with whatever is secret in either masked in both."""
    contents = [each.content if each else None for each in (old, new)]
    paths = list(find_secret_paths(kind, *contents))
    # A Secret's annotations may hold a copy of it, so mask all but those that name its deploy tool.
    if kind == gvk.SECRET:
        keys = (key for each in contents for key in dig(each, *_ANNOTATIONS, default=()))
        annotation_paths = ((*_ANNOTATIONS, key) for key in keys)
        paths += (path for path in annotation_paths if not is_tool_mark(path))
    if not paths:
        return _unmasked_versions(old, new)

    def masked(parsed: _Parsed | None, earlier: Body | None) -> Version | None:
        """Encode a version masked, and without kubectl's last-applied copy.

        A secret that differs from that in `earlier` gets a mask which says that it has changed.
        """
        if parsed is None:
            return None
        content = mask_secrets(parsed.content, paths, earlier)
        return Version(
            _encoded(content), _encoded(put(parsed.undo_data, ("last_applied",), value=None))
        )

    return Versions(masked(old, earlier=None), masked(new, earlier=contents[0]))


def _why_irreversible(
    kind: GroupKind, action: Action, versions: Versions, *, is_masked: bool
) -> str:
    """Say why a change cannot be undone from its recorded versions; empty if it can.

    A create always can. Any other cannot if a value that it changed was masked or never read.
    """
    if kind in METADATA_ONLY_KINDS and action is not Action.CREATE:
        return f"a {kind.kind}'s values are never recorded"
    if not is_masked or action is Action.CREATE:
        return ""
    before, after = versions.diff  # The two bodies, decoded, with any secrets masked.
    changed_values = [[each.old, each.new] for each in differences(before or {}, after or {})]
    has_mask = any(value in (HIDDEN, HIDDEN_CHANGED) for _, value in leaves(changed_values))
    return "its secret values are never recorded" if has_mask else ""


def _encoded(body: Body | None) -> bytes:
    """Encode a body as JSON, copied to its exact size: the encoder's buffers fragment the heap."""
    return bytes(memoryview(msgspec.json.encode(body)))
