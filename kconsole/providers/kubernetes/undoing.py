"""Reversing a recorded change: its content, and who owned that content."""

from collections.abc import Iterable, Iterator

from kconsole.model.body import Body, dig, put, spell_path
from kconsole.model.change import UNKNOWN, Action, Ask, Change, Consent
from kconsole.model.diff import differences
from kconsole.model.provider import Record
from kconsole.model.result import Applied
from kconsole.model.state import Basis, State
from kconsole.model.text import some
from kconsole.providers.kubernetes import ownership
from kconsole.providers.kubernetes.discovery import Api
from kconsole.providers.kubernetes.export import portable
from kconsole.providers.kubernetes.objects import uid_of, view
from kconsole.providers.kubernetes.secret_fields import LAST_APPLIED


def memo(change: Change, applied: Applied | None) -> Body:
    written = applied.live if applied else None
    # kubectl's copy of the object holds whatever secrets the object does.
    copy = None if change.hidden else dig(change.live, "metadata", "annotations", LAST_APPLIED)
    return {
        "action": change.action,
        "version": _version(written),
        "last_applied": copy,
        "uid": uid_of(written) or (change.uid if change.action is Action.UPDATE else ""),
        "owners_before": [owner.entry for owner in ownership.owners(change.live)],
        "owners_after": [owner.entry for owner in ownership.owners(written)],
    }


def reverse(record: Record) -> State:
    basis = Basis(record.after, record.memo["uid"], record.memo)
    if record.before is None:
        return State(record.type, record.after or {}, present=False, basis=basis)
    if record.after is None:
        owned = put({}, ("metadata", "managedFields"), record.memo["owners_before"])
        return State(record.type, portable(record.before, owned), basis=basis)
    return State(record.type, record.before, basis=basis)


def reverses_replace(state: State) -> bool:
    return bool(
        state.basis and state.basis.undoing and state.basis.undoing["action"] == Action.REPLACE
    )


def restoration(state: State, live: Body | None) -> tuple[Body, ...]:
    """Patches of metadata that put ownership back, unless someone else has written since.

    Without them Helm's next run would conflict, and a file would no longer remove what it drops.
    """
    undone = state.basis and state.basis.undoing
    if not undone or not undone["owners_before"]:
        return ()
    now = _claims(ownership.owners(live))
    if undone["owners_after"]:
        untouched = now == _claims(map(ownership.Owner, undone["owners_after"]))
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


def objections_to_delete(state: State, live: Body, api: Api) -> Iterator[Consent]:
    """Why the object may not be the one that the user meant to delete."""
    basis = state.basis
    if basis is None:
        return
    everyone = ownership.owners(live)
    # An object with no fields to own has no owners either.
    made_here = not everyone or any(owner.name == ownership.MANAGER for owner in everyone)
    if basis.uid != uid_of(live) if basis.uid else not made_here:
        yield Consent(Ask.FORCE, "this is another object, made under the same name since")
    elif basis.undoing and basis.body and basis.undoing["version"] != _version(live):
        changed = [
            spell_path(d.path)
            for d in differences(portable(basis.body, {}), portable(view(live, api), {}))
            if UNKNOWN not in repr(d.old)
            and not any(owner.is_system and owner.holds(d.path) for owner in everyone)
        ]
        if changed:
            yield Consent(Ask.FORCE, f"deletes a later change to {some(changed)}")


def _claims(owners: Iterable[ownership.Owner]) -> dict[tuple[str, str, str], ownership.Tree]:
    return {owner.key: owner.tree for owner in owners if not owner.is_system}


def _version(obj: Body | None) -> str:
    return str(dig(obj, "metadata", "resourceVersion", default=""))
