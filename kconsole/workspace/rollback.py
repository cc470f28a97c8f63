"""Plans a workload's return to an earlier revision, whoever made the later ones."""

from collections.abc import Sequence
from dataclasses import replace

from kconsole.model.change import Change, Note, NoteKind
from kconsole.model.cluster import as_cluster
from kconsole.model.errors import StateError
from kconsole.model.explorer import Target
from kconsole.model.plan import Plan
from kconsole.model.resource import Resource
from kconsole.model.state import Address, EditBase, State
from kconsole.model.text import pluralize
from kconsole.model.timeline import Revision
from kconsole.workspace.editing import edit_of
from kconsole.workspace.locating import read_at
from kconsole.workspace.workspace import Workspace

_MOST_LISTED = 3


async def revisions_of(target: Target, resource: Resource) -> Sequence[Revision]:
    """Return a workload's revisions, the newest first; raise InputError if its kind has none."""
    return await as_cluster(target, "keeps no revisions").revisions(resource)


def default_revision(revisions: Sequence[Revision]) -> Revision | None:
    """Choose the newest earlier revision that has ready pods, or else the previous one."""
    earlier = [each for each in revisions if not each.is_current]
    return next((each for each in earlier if each.ready_pods), next(iter(earlier), None))


async def plan_rollback(
    workspace: Workspace, address: Address, number: int | None = None, first: Sequence[State] = ()
) -> Plan:
    """Plan a workload's return to a revision; by default, the newest earlier one with ready pods.

    The rollback is one edit of the workload, which `requires` the states in `first` to go before
    it. Unready pods that would block the rollout (`unblocking`) are deleted.
    """
    target, resource = await read_at(workspace.targets, address)
    revisions = await revisions_of(target, resource)
    revision = _choose(address, revisions, number)
    # The current revision changes nothing, as with kubectl: not even the change-cause annotation.
    body = resource.body if revision.is_current else revision.body
    edit = edit_of(target, resource, body)
    edit = replace(
        edit,
        options=replace(edit.options, secret_paths=revision.secret_paths),  # To be masked.
        # Write only the difference, under a field manager whose fields a later apply may remove.
        edit_base=EditBase(resource.body, resource.uid, is_rollback=True),
        requires=tuple(each.key for each in first),
    )
    unblocking = () if revision.is_current else revision.unblocking
    deletes = [replace(state, target_ref=target.target_ref) for state in unblocking]
    plan = await workspace.plan(
        [*first, edit, *deletes], f"roll back {address} to revision {revision.number}"
    )

    def explained(change: Change) -> Change:
        """Add the rollback's notes to the workload's edit, and say why each pod is deleted."""
        if change.state.key in edit.requires:  # One of the states in `first`.
            return change
        is_pod_delete = change.state.key != edit.key
        if is_pod_delete:
            # Drop the warning that its controller will make the pod again: that is the aim.
            others = tuple(note for note in change.notes if note.kind is not NoteKind.CONTROLLED)
            return replace(
                change, notes=(*others, Note("it is not ready, and so would never be replaced"))
            )
        return change.with_notes(*_notes(revisions, revision, is_default=number is None))

    return replace(plan, changes=tuple(map(explained, plan.changes)))


def _choose(address: Address, revisions: Sequence[Revision], number: int | None) -> Revision:
    """Pick the revision of this number, or the default; raise StateError if there is none."""
    if number is None:
        if chosen := default_revision(revisions):
            return chosen
        raise StateError(f"{address} has no earlier revision to go back to.")
    if chosen := next((each for each in revisions if each.number == number), None):
        return chosen
    kept = ", ".join(str(each.number) for each in reversed(revisions)) or "none"
    raise StateError(f"{address} has no revision {number}. It has: {kept}.")


def _notes(revisions: Sequence[Revision], chosen: Revision, *, is_default: bool) -> list[Note]:
    """Say whether the chosen revision is known to work, and which later changes it reverses."""
    name = f"revision {chosen.number}"
    if chosen.is_current:
        return [Note(f"{name} is the present one")]
    if chosen.ready_pods:
        notes = [Note(f"{name} still has {pluralize(chosen.ready_pods, 'ready pod')}")]
    elif chosen.pods is None:  # They could not be counted.
        text = f"you may not list pods, so kconsole cannot tell whether {name} served"
        notes = [Note(text, warning=True)]
    else:
        # The default choice lacks ready pods only if every earlier revision does.
        lacking = "no earlier revision has" if is_default else f"{name} has no"
        text = f"{lacking} ready pods, so kconsole cannot tell whether {name} served"
        notes = [Note(text, warning=True)]
        if (serving := default_revision(revisions)) and serving.ready_pods:
            text = f"revision {serving.number} has ready pods, and may be the one to go back to"
            notes.append(Note(text, warning=True))
    for change in chosen.changed_config:  # Later writes to its ConfigMaps and Secrets.
        by = f" by {change.writer}" if change.writer else ""
        text = f"{change.subject} was changed{by} after {name}, and does not go back with it"
        notes.append(Note(text, warning=True))
    later = [each for each in revisions if each.number > chosen.number]
    for each in later[:_MOST_LISTED]:
        by = f" by {each.writer}" if each.writer else ""
        notes.append(Note(f"reverses revision {each.number}{by}: {each.summary}"))
    if len(later) > _MOST_LISTED:
        notes.append(
            Note(f"reverses {pluralize(len(later) - _MOST_LISTED, 'revision')} before those")
        )
    return notes
