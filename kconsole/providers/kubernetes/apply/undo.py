"""Reversing a recorded change: its content, and who owned that content."""

from collections.abc import Iterable, Iterator

from kconsole.model.body import Body, dig, format_path, put
from kconsole.model.change import Action, Change, Consent, ConsentKind
from kconsole.model.diff import differences
from kconsole.model.provider import RecordedChange
from kconsole.model.result import Applied
from kconsole.model.state import Baseline, State
from kconsole.model.text import join_truncated
from kconsole.model.unknown import has_unknown
from kconsole.providers.kubernetes.client.discovery import APIResource
from kconsole.providers.kubernetes.objects import managed_fields
from kconsole.providers.kubernetes.objects.export import for_export
from kconsole.providers.kubernetes.objects.fields import strip_server_fields, uid_of
from kconsole.providers.kubernetes.objects.secrets import LAST_APPLIED


def undo_data(change: Change, applied: Applied | None) -> Body:
    written = applied.live if applied else None
    # kubectl's copy of the object holds whatever secrets the object does.
    copy = (
        None if change.secret_paths else dig(change.live, "metadata", "annotations", LAST_APPLIED)
    )
    return {
        "action": change.action,
        "version": _version(written),
        "last_applied": copy,
        "uid": uid_of(written) or (change.uid if change.action is Action.UPDATE else ""),
        "owners_before": [owner.entry for owner in managed_fields.field_managers(change.live)],
        "owners_after": [owner.entry for owner in managed_fields.field_managers(written)],
    }


def reverse(record: RecordedChange) -> State:
    baseline = Baseline(record.after, record.undo_data["uid"], record.undo_data)
    if record.before is None:
        return State(record.type, record.after or {}, present=False, baseline=baseline)
    if record.after is None:
        owned = put({}, ("metadata", "managedFields"), record.undo_data["owners_before"])
        return State(record.type, for_export(record.before, owned), baseline=baseline)
    return State(record.type, record.before, baseline=baseline)


def reverses_replace(state: State) -> bool:
    return bool(
        state.baseline
        and state.baseline.undo_data
        and state.baseline.undo_data["action"] == Action.REPLACE
    )


def restoration(state: State, live: Body | None) -> tuple[Body, ...]:
    """Patches of metadata that put ownership back, unless someone else has written since.

    Without them Helm's next run would conflict, and a file would no longer remove what it drops.
    """
    undone = state.baseline and state.baseline.undo_data
    if not undone or not undone["owners_before"]:
        return ()
    now = _claims(managed_fields.field_managers(live))
    if undone["owners_after"]:
        untouched = now == _claims(map(managed_fields.FieldManager, undone["owners_after"]))
    else:  # The run ended before it could record its answer.
        known = {entry["manager"] for entry in undone["owners_before"]}
        untouched = all(name in known or name.startswith("kconsole") for name, _, _ in now)
    if live and not untouched:
        return ()
    # Each takes a request of its own: ownership that is sent along with content is overruled.
    copy = (
        [{"annotations": {LAST_APPLIED: undone["last_applied"]}}] if undone["last_applied"] else []
    )
    return (*copy, {"managedFields": undone["owners_before"]})


def objections_to_delete(state: State, live: Body, api: APIResource) -> Iterator[Consent]:
    """Why the object may not be the one that the user meant to delete."""
    baseline = state.baseline
    if baseline is None:
        return
    everyone = managed_fields.field_managers(live)
    # An object with no fields to own has no owners either.
    made_here = not everyone or any(owner.name == managed_fields.MANAGER for owner in everyone)
    if baseline.uid != uid_of(live) if baseline.uid else not made_here:
        yield Consent(ConsentKind.FORCE, "this is another object, made under the same name since")
    elif baseline.undo_data and baseline.body and baseline.undo_data["version"] != _version(live):
        changed = [
            format_path(d.path)
            for d in differences(
                for_export(baseline.body, {}), for_export(strip_server_fields(live, api), {})
            )
            if not has_unknown(d.old)
            and not any(owner.is_system and owner.holds(d.path) for owner in everyone)
        ]
        if changed:
            yield Consent(ConsentKind.FORCE, f"deletes a later change to {join_truncated(changed)}")


def _claims(
    owners: Iterable[managed_fields.FieldManager],
) -> dict[tuple[str, str, str], managed_fields.Tree]:
    return {owner.key: owner.tree for owner in owners if not owner.is_system}


def _version(obj: Body | None) -> str:
    return str(dig(obj, "metadata", "resourceVersion", default=""))
