"""Plans the reverse of one change of the timeline, whoever made it.

A change `has_own_reverse` if the object's versions before and after it were both recorded. It has a
`run_id` if kconsole made it. A reconciler is a tool, such as Argo CD, that would put the change
back once it is reversed. Its `suspension` is the edit that stops it from doing so.
"""

from collections.abc import Sequence
from dataclasses import replace

from kconsole.model.change import ExplainedState, Note, NoteKind
from kconsole.model.plan import Plan
from kconsole.model.timeline import RecentChange, Reconciler
from kconsole.workspace.rollback import plan_rollback
from kconsole.workspace.timeline import cluster_with_history
from kconsole.workspace.workspace import Workspace

_GAP_WARNING = Note(
    "it reverses the whole difference across a gap in the recording, whoever made it", warning=True
)


async def reconcilers_of(workspace: Workspace, change: RecentChange) -> Sequence[Reconciler]:
    """Find the tools, such as Argo CD, that would put a change back once it is reversed.

    Name none if kconsole made the change and its versions were not recorded (`has_own_reverse`):
    the way back is then the undo of that run, whose plan has its own notes.
    """
    if change.run_id and not change.has_own_reverse:
        return []
    return await cluster_with_history(await workspace.targets.of(change.address)).reconcilers_of(
        change
    )


async def plan_reverse(
    workspace: Workspace, change: RecentChange, *, suspend: bool = False
) -> Plan:
    """Plan the way back from a past change to an object, or from an app's release.

    Use its recorded versions, else the undo of its run, else a rollback to its `earlier_revision`.
    Reconcilers get a warning, or with `suspend` are suspended first.
    """
    if change.run_id and not change.has_own_reverse:
        return await workspace.plan_undo(change.run_id)
    workspace = workspace.on(change.address.target)
    if change.app and change.earlier_revision:
        scope = change.address.scope
        return await workspace.plan_app_rollback(change.app, scope, change.earlier_revision)
    target = await workspace.targets.open()
    reconcilers = await reconcilers_of(workspace, change)
    suspensions = [each.suspension for each in reconcilers if suspend and each.suspension]
    suspending = [replace(each.state, target_ref=target.target_ref) for each in suspensions]
    steps: Sequence[ExplainedState] = ()
    if change.earlier_revision is not None and not change.has_own_reverse:
        plan = await plan_rollback(workspace, change.address, change.earlier_revision, suspending)
    else:
        steps = await cluster_with_history(target).reverse_states(change)
        requires = tuple(each.key for each in suspending)
        states = (replace(s.state, target_ref=target.target_ref, requires=requires) for s in steps)
        title = f"reverse the change of {change.subject}"
        plan = await workspace.plan([*suspending, *states], title)
    notes_by_key = {step.state.key: step.notes for step in (*suspensions, *steps)}
    warnings = [each.note for each in reconcilers if not (suspend and each.suspension)]
    if change.is_net:  # It sums up whatever was written during a gap in the recording.
        warnings.append(_GAP_WARNING)
    changes = []
    for each in plan.changes:
        is_same_object = each.state.address[1:] == change.address[1:]  # [0] names the context.
        if is_same_object and each.writes:
            # The reconcilers' own warnings replace the general "managed by" note.
            notes = (n for n in each.notes if not (reconcilers and n.kind is NoteKind.MANAGED))
            each = replace(each, notes=tuple(notes)).with_notes(*warnings)
        changes.append(each.with_notes(*notes_by_key.get(each.state.key, ())))
    return replace(plan, changes=tuple(changes))
