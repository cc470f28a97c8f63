"""Reverses a recorded change: its content, and who owned that content.

An undo is a state (an object as it is asked for) that is built from a run's history. Its
`edit_base` holds the object as the undone change left it, and the record that `undo_data` made.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from kconsole.model.body import Body, dig, format_paths, put, without
from kconsole.model.change import Action, Change, Note
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.diff import differences
from kconsole.model.masking import HIDDEN, HIDDEN_CHANGED
from kconsole.model.provider import RecordedChange
from kconsole.model.result import Applied
from kconsole.model.state import EditBase, State
from kconsole.model.task import NoWriteReason
from kconsole.model.unknown import has_unknown
from kconsole.providers.kubernetes.export.export import for_export, for_restore, outcome_of
from kconsole.providers.kubernetes.objects import api_versions
from kconsole.providers.kubernetes.objects.fields import (
    LAST_APPLIED,
    items,
    strip_server_fields,
    uid_of,
)
from kconsole.providers.kubernetes.objects.gvk import JOB, APIResource, GroupKind
from kconsole.providers.kubernetes.ownership import managed_fields
from kconsole.providers.kubernetes.ownership.data_loss import loses_data

_FILE_AND_CHART_MANAGERS = (managed_fields.APPLY_MANAGER, managed_fields.HELM_MANAGER)


def undo_data(change: Change, applied: Applied | None) -> Body:
    """Collect what an undo needs beyond the object before and after, such as its field managers.

    `applied` is the server's answer, if any. The keys are part of history's format: `status` says
    how a deleted object had ended, `lost` that other objects went with it, `clean_up` that it is
    the delete of a finished hook, and `app` whose release the change was part of.
    """
    written = applied.live if applied else None
    # kubectl's copy of the object holds whatever secrets the object does.
    last_applied = (
        None if change.secret_paths else dig(change.live, "metadata", "annotations", LAST_APPLIED)
    )
    return {
        "action": change.action,
        "version": _resource_version(written),
        "last_applied": last_applied,
        "status": outcome_of(change.live) if change.action is Action.DELETE else None,
        **({"evicted": True} if change.is_eviction else {}),
        **({"lost": True} if any(consent.lost for consent in change.consents) else {}),
        **({"hook": True} if change.state.task.is_hook else {}),
        **({"clean_up": True} if change.state.task.is_clean_up else {}),
        **({"app": list(app)} if (app := change.state.options.app) else {}),
        # With no answer, only an update's uid is known, since an update keeps it.
        "uid": uid_of(written) or (change.uid if change.action is Action.UPDATE else ""),
        "owners_before": [manager.entry for manager in managed_fields.field_managers(change.live)],
        "owners_after": [manager.entry for manager in managed_fields.field_managers(written)],
    }


def undo_data_of(state: State) -> Body:
    """Return what history recorded of the change that a state undoes; empty if it is no undo."""
    return (state.edit_base and state.edit_base.undo_data) or {}


def reverse(record: RecordedChange, *, unattended: bool = False) -> State:
    """Build the state that undoes a change, or that says why it is left as it is.

    An `unattended` undo starts automatically after a failed run. As nobody reviews it, it skips
    whatever could lose data or run a Job again.
    """
    if unattended:  # The run that failed still holds its app's Lease.
        record = replace(record, undo_data=record.undo_data | {"unattended": True})
    reason = "a hook's work cannot be reversed" if record.undo_data.get("hook") else ""
    reason = reason or (_why_too_risky_unattended(record) if unattended else "")
    return _reversed(record).with_task(
        no_write_reason=NoWriteReason("not undone", reason) if reason else None
    )


def _why_too_risky_unattended(record: RecordedChange) -> str:
    """Say why reversing a change could lose data or repeat work; empty if it could not.

    Undoing a create or a replace deletes `after`; undoing a delete or a replace creates `before`.
    """
    if record.action is Action.UPDATE:
        return ""
    if record.after is not None and loses_data(record.after):
        return "deleting it could lose data"
    before = record.before or {}
    runs_to_an_end = dig(before, "spec", "restartPolicy") in ("Never", "OnFailure")
    return "it would run again" if runs_to_an_end or GroupKind.of(before) == JOB else ""


def _reversed(record: RecordedChange) -> State:
    """Build the state that reverses a change: a delete for a create, and the other way round.

    For an update it is an edit back to the earlier content. A deleted object's controller is noted,
    so that the plan can leave it to the controller to make the object again.
    """
    edit_base = EditBase(record.after, record.undo_data["uid"], record.undo_data)
    if record.before is None:
        return State(record.type, record.after or {}, present=False, edit_base=edit_base)
    if record.after is None:
        owners = items(record.before, "metadata", "ownerReferences")
        controller = next((owner for owner in owners if owner.get("controller")), None)
        if controller and record.action is Action.DELETE:
            edit_base = replace(edit_base, undo_data=record.undo_data | {"controller": controller})
        # History keeps managedFields and status apart from the content; a restore reads both.
        as_it_was = put(
            node={}, path=("metadata", "managedFields"), value=record.undo_data["owners_before"]
        )
        as_it_was["status"] = record.undo_data.get("status")
        # A claim keeps naming its volume. The plan checks whether that is really still there.
        body = for_restore(record.before, as_it_was, volume_lasts=True)
        if record.undo_data.get("evicted"):  # Its node may still be cordoned.
            body = without(body, ("spec", "nodeName"))
        return State(record.type, body, edit_base=edit_base)
    return State(record.type, record.before, edit_base=edit_base)


def why_not_recreated(state: State) -> Note | None:
    """Explain that an undo leaves a deleted object to its controller; None for any other state.

    It is no warning for an evicted pod, whose replacement by its controller was the aim.
    """
    controller = undo_data_of(state).get("controller")
    if not controller:
        return None
    return Note(
        f"not made again: {controller['kind'].lower()} {controller['name']} controlled it, and "
        "makes its own if it needs one",
        warning=not undo_data_of(state).get("evicted"),
    )


def reverses_replace(state: State) -> bool:
    """Tell whether a state is the undo of a replace."""
    return undo_data_of(state).get("action") == Action.REPLACE


def ownership_patches(state: State, live: Body | None) -> tuple[Body, ...]:
    """For an undo, build the metadata patches that put managedFields back as they were.

    Without them Helm's next run would conflict, and a file would no longer remove what it drops.
    There are none if someone else has written to the object since. `owners_before` and
    `owners_after` are its managedFields as recorded around the change that is undone.
    """
    undone = undo_data_of(state)
    if not undone or not undone["owners_before"]:
        return ()
    live_ownership = _owned_fields(managed_fields.field_managers(live))
    if undone["owners_after"]:
        managers_after = map(managed_fields.FieldManager, undone["owners_after"])
        untouched = live_ownership == _owned_fields(managers_after)
    else:  # The run ended before it could record its answer.
        earlier_names = {entry["manager"] for entry in undone["owners_before"]}
        live_names = (name for name, _operation, _subresource in live_ownership)
        untouched = all(name in earlier_names or name.startswith("kconsole") for name in live_names)
    if live and not untouched:
        return ()
    # Each takes a request of its own: ownership that is sent along with content is overruled.
    last_applied = (
        [{"annotations": {LAST_APPLIED: undone["last_applied"]}}] if undone["last_applied"] else []
    )
    owners = undone["owners_before"]
    recorded = {**state.body, "metadata": {"managedFields": owners}}
    # Each entry names an apiVersion. One that no live entry uses any more could make the server
    # drop them all, so they are then restated in the object's own version.
    if api_versions.other_versions(recorded) - api_versions.other_versions(live or state.body):
        owners = api_versions.entries_in(state.body["apiVersion"], owners)
    return (*last_applied, {"managedFields": owners})


def consents_to_delete(state: State, live: Body, api: APIResource) -> Iterator[Consent]:
    """Ask for consent if the object to delete is not the one the user saw, or has changed since.

    `state.edit_base` is the object as it was seen; a file's delete has none, and needs no consent.
    For an undo, its `undo_data` has the resourceVersion that the undone write left.
    """
    edit_base = state.edit_base
    if edit_base is None:
        return
    managers = managed_fields.field_managers(live)
    # With no uid to compare, go by the field managers. An object with no fields to own has none.
    is_made_by_us = not managers or managed_fields.is_deployed_by_us(live)
    is_same_object = edit_base.uid == uid_of(live) if edit_base.uid else is_made_by_us
    if not is_same_object:
        yield Consent(ConsentKind.FORCE, "this is another object, made under the same name since")
    elif edit_base.undo_data and edit_base.body:
        recorded_version = edit_base.undo_data["version"]
        if recorded_version != _resource_version(live):
            yield from _consents_for_later_changes(edit_base.body, recorded_version, live, api)


def _consents_for_later_changes(
    recorded_body: Body, recorded_version: str, live: Body, api: APIResource
) -> Iterator[Consent]:
    """Ask for consent before an undo deletes an object whose content differs from the record.

    Values that the cluster chose, and fields that Kubernetes itself owns, do not count.
    """
    managers = managed_fields.field_managers(live)
    recorded = for_export(recorded_body, live={})
    now = for_export(strip_server_fields(live, api), live={})
    changed = [
        each
        for each in differences(recorded, now)
        if not has_unknown(each.old)  # A placeholder was recorded, and not the value.
        and not any(manager.is_system and manager.owns(each.path) for manager in managers)
    ]
    # History masks secret values, so one has surely changed only if another writer owns it.
    # Else a new version is the only sign, and none is recorded if the run died unanswered.
    others = [each for each in managers if each.name not in _FILE_AND_CHART_MANAGERS]
    masked = [each for each in changed if each.old in (HIDDEN, HIDDEN_CHANGED)]
    surely_changed = [
        d.path for d in changed if d not in masked or any(m.owns(d.path) for m in others)
    ]
    if surely_changed:
        reason = f"deletes a later change to {format_paths(surely_changed)}"
        yield Consent(ConsentKind.FORCE, reason)
    elif masked and recorded_version:
        reason = "it has been written since, and its secret values cannot be compared"
        yield Consent(ConsentKind.FORCE, reason)


def _owned_fields(
    managers: Iterable[managed_fields.FieldManager],
) -> dict[tuple[str, str, str], managed_fields.FieldSet]:
    """Map each manager, bar those of Kubernetes itself, to the fields that it owns."""
    return {manager.key: manager.fields for manager in managers if not manager.is_system}


def _resource_version(obj: Body | None) -> str:
    return str(dig(obj, "metadata", "resourceVersion", default=""))
