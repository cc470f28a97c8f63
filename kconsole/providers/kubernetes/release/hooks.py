"""Schedules the Helm and Argo CD hooks of a release, and their deletion at the end of the run.

A state declares one object. Its task says when a run writes it (its turn), or why the run does not.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from kconsole.model.change import Action, Change, Note
from kconsole.model.state import Options, Removal, State
from kconsole.model.task import NoWriteReason, Origin, Rerun, RunPhase, Task, Turn
from kconsole.providers.kubernetes.apply.requests import Write
from kconsole.providers.kubernetes.marks import argo_cd, hooks
from kconsole.providers.kubernetes.marks.keep_marks import keep_mark
from kconsole.providers.kubernetes.objects.fields import pod_spec_path
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.ownership import data_loss
from kconsole.providers.kubernetes.ownership.takeover import holds_only_tool_marks

NOT_DUE = NoWriteReason("not run")

Events = Mapping[RunPhase, Collection[str]]
"""For each phase of a run, in their order, the events whose hooks run in it."""

ON_INSTALL: Events = {
    RunPhase.PRE_HOOKS: ("pre-install", argo_cd.PRE_SYNC),
    RunPhase.MAIN: (argo_cd.SYNC,),
    RunPhase.POST_HOOKS: ("post-install", argo_cd.POST_SYNC),
}
ON_UPGRADE: Events = {
    RunPhase.PRE_HOOKS: ("pre-upgrade", argo_cd.PRE_SYNC),
    RunPhase.MAIN: (argo_cd.SYNC,),
    RunPhase.POST_HOOKS: ("post-upgrade", argo_cd.POST_SYNC),
}
ON_UPGRADE_OF_UNFINISHED_INSTALL: Events = {
    **ON_UPGRADE,
    RunPhase.POST_HOOKS: ("post-install", *ON_UPGRADE[RunPhase.POST_HOOKS]),
}
# Argo CD runs no hook in a rollback.
ON_ROLLBACK: Events = {
    RunPhase.PRE_HOOKS: ("pre-rollback",),
    RunPhase.POST_HOOKS: ("post-rollback",),
}
ON_DELETE: Events = {
    RunPhase.PRE_HOOKS: ("pre-delete", argo_cd.PRE_DELETE),
    RunPhase.POST_DELETE_HOOKS: ("post-delete", argo_cd.POST_DELETE),
}


def hook_of(state: State) -> hooks.Hook:
    """Read a state's Helm or Argo CD hook annotations; with no events if it is no hook."""
    # Where it has both, an object from a chart goes by Helm's, and any other by Argo CD's.
    return hooks.read_hook(state.body, from_chart=state.chart is not None)


def is_hook(state: State) -> bool:
    """Tell whether a state is a whole object from a file, valid or not, with a hook annotation."""
    # A delete is not `present`. An `edit_base` shows that it comes from the console or an undo.
    is_from_file = state.present and not (state.is_patch or state.edit_base)
    return is_from_file and bool(hooks.hook_events(state.body))


def warrants_a_release(changes: Sequence[Change]) -> bool:
    """Tell whether some write among these changes is enough to run hooks and make a revision.

    Two sorts are not: a prune left over from an earlier release (`Origin.EARLIER_RELEASE`), and an
    update of only the labels and annotations by which tools own objects.
    """
    return any(
        change.writes
        and change.state.task.origin is not Origin.EARLIER_RELEASE
        and not _changes_only_tool_marks(change)
        for change in changes
    )


def _changes_only_tool_marks(change: Change) -> bool:
    """Tell whether an update changes only the labels and annotations by which tools own objects."""
    return change.action is Action.UPDATE and all(
        holds_only_tool_marks(each.path, each.old) and holds_only_tool_marks(each.path, each.new)
        for each in change.differences
    )


def arranged(states: Sequence[State], events: Events) -> Iterator[State]:
    """Yield each hook with its phase and wave in the run, or marked as not run.

    `events` says which hook events, such as pre-install, run in which phase; waves order the hooks
    within one. A Job or Pod that is a hook in several phases is yielded for each, as a copy that
    the release adds, and that runs it again. A hook of no such event is not written, with a note
    only if no apply would ever run it. An invalid hook gets its first turn too, so that what
    follows it is left out with it.
    """
    placed_keys: set[int] = set()
    for phase, event_names in events.items():
        in_phase = [state for state in states if set(event_names) & set(hook_of(state).events)]
        annotations = list(map(hook_of, in_phase))
        # The main phase shares its sync waves with other objects. Other phases count from 0.
        waves = (
            [hook.weight for hook in annotations]
            if phase is RunPhase.MAIN
            else hooks.in_turns(annotations)
        )
        for state, hook, wave in zip(in_phase, annotations, waves, strict=True):
            if state.key not in placed_keys:
                placed_keys.add(state.key)
                yield _as_hook(state, Turn(phase, wave))
            elif hook.runs_to_an_end and not state.error:
                rerun_copy = _as_hook(state.copied(), Turn(phase, wave))
                yield rerun_copy.with_task(rerun=Rerun.AGAIN, origin=Origin.RELEASE)
    is_apply = RunPhase.MAIN in events  # A rollback or a delete has no hooks in that phase.
    for state in (each for each in states if each.key not in placed_keys):
        is_worth_a_note = is_apply and hook_of(state).is_never_applied
        why = never_run(state) if is_worth_a_note else NOT_DUE
        # A state with a `no_write_reason` is passed over, and its error would never be shown.
        yield state.with_task(is_hook=True, no_write_reason=None if state.error else why)


def never_run(state: State) -> NoWriteReason:
    """Explain why an apply leaves out a hook, such as a test or a delete hook."""
    events = ", ".join(hook_of(state).events)
    if events == argo_cd.SKIP:
        return NoWriteReason("not run", f"left out: it is marked {argo_cd.HOOK}: {events}")
    return NoWriteReason("not run", f"left out: an apply does not run a {events} hook")


def hash_of(states: Sequence[State]) -> str:
    """Hash the manifests of the hooks among these states, to tell later whether they changed."""
    return hooks.fingerprint(state.body for state in states if is_hook(state))


def revised(hook_changes: Sequence[Change], *, due: bool) -> Iterator[State]:
    """Yield the hooks whose plan must change, now that it is known whether hooks are to run.

    If they are not `due`, each is marked as not to be written. If they are, a Job or Pod that
    exists already, and would be replaced only on a change (`ON_CHANGE`), is to be replaced `NOW`.
    """
    for change in hook_changes:
        state, would_not_rerun = change.state, change.action in (Action.NONE, Action.UPDATE)
        if not due:
            yield state.with_task(no_write_reason=NOT_DUE)
        elif would_not_rerun and state.task.rerun is Rerun.ON_CHANGE:
            yield state.with_task(rerun=Rerun.NOW)


def has_changed_in_place(hook: Change) -> bool:
    """Tell whether a hook that stays between releases, such as a Secret, differs from its file."""
    is_changed = hook.action is Action.UPDATE and not _changes_only_tool_marks(hook)
    return is_changed and not hooks.runs_to_an_end(hook.state.body)


def explained(hook: Change) -> Change:
    """Put a note first on a hook's change, saying that it runs before, with or after the rest."""
    verb = "runs" if hooks.runs_to_an_end(hook.state.body) else "is written"
    phase = hook.state.run_phase
    when = "before" if phase < RunPhase.MAIN else "with" if phase is RunPhase.MAIN else "after"
    return replace(hook, notes=(Note(f"a hook: it {verb} {when} the rest"), *hook.notes))


def clean_ups(changes: Sequence[Change]) -> Iterator[Change]:
    """Yield a delete, for the end of the run, of each hook whose delete policy asks for one.

    Only Jobs, Pods and what this run creates are deleted, and never what holds data or has a keep
    annotation.
    """
    verb_by_success = {True: "succeeds", False: "fails"}
    # A hook that runs in several phases has a change for each, but gets only one delete.
    hook_by_address = {c.state.address: c for c in changes if c.state.task.is_hook and c.writes}
    for hook in hook_by_address.values():
        state, body = hook.state, hook.state.body
        is_new = hook.action is Action.CREATE
        holds_data = GroupKind.of(body) in data_loss.HOLDS_DATA
        is_disposable = (is_new and not holds_data) or hooks.runs_to_an_end(body)
        outcomes = [each for each in verb_by_success if each in hook_of(state).deleted_after]
        if not outcomes or not is_disposable or keep_mark(body):
            continue
        # `implied_by` drops the delete from the plan if the user leaves the hook itself out.
        task = Task(Turn(RunPhase.CLEAN_UP), implied_by=state.key, is_hook=True)
        delete = replace(
            state.copied(),
            present=False,
            id=state.id.replace("Apply", "Clean up", 1),  # A default id starts with its verb.
            options=Options(app=state.options.app, wait=False, removal=Removal.BACKGROUND),
            requires=(),
            task=replace(task, cleans_up_after=frozenset(outcomes)),
        )
        condition = " or ".join(verb_by_success[each] for each in outcomes)
        yield Change(
            delete,
            Action.DELETE,
            before={"metadata": {"name": state.address.name}},
            verified=False,  # It has had no dry run.
            notes=(Note(f"deleted at the end if it {condition}"),),
            target=hook.target,
            secret_paths=hook.secret_paths,
            write=Write(hook.previewed_write.api),  # It goes to the hook's own API resource.
        )


def _as_hook(state: State, turn: Turn) -> State:
    """Mark a state as a hook that runs at `turn`, a phase of the run and a wave within it.

    A Job or Pod is awaited, and replaced when it changes. Helm's other hooks are not awaited, since
    they may need the rest. A hook that runs pods gets `keeps_turn`, so that it is not moved ahead
    even if an earlier object refers to it.
    """
    hook = hook_of(state)
    # Without --wait, Helm starts its post hooks at once, and so a chart's pods may well wait for
    # them. So these may start early, if the main phase stalls.
    is_helm_post_hook = turn.phase is RunPhase.POST_HOOKS and not hook.is_argo
    state = state.with_task(is_hook=True, turn=turn, may_start_early=is_helm_post_hook)
    if hook.runs_to_an_end:
        return state.with_task(keeps_turn=True, rerun=Rerun.ON_CHANGE)
    state = state.with_task(keeps_turn=pod_spec_path(state.body) is not None)
    return state if hook.is_argo else replace(state, options=replace(state.options, wait=False))
