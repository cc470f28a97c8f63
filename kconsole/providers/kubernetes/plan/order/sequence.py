"""Applies the annotations by which manifests say what comes first, and what runs again.

A state is one object as the files ask for it: `present` for a write, and else a delete. Its `key`
identifies it in the plan. Its `task` says when it runs, or why it is left out (`no_write_reason`).
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kconsole.model.body import dig, has_path
from kconsole.model.change import Action, Change, Note
from kconsole.model.errors import StateError, did_you_mean
from kconsole.model.state import State, Syntax
from kconsole.model.task import NoWriteReason, Rerun, RunPhase, Turn
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.marks import argo_cd, kapp, reruns
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.plan.lookups import Lookups
from kconsole.providers.kubernetes.plan.order.dependencies import dependencies
from kconsole.providers.kubernetes.plan.order.waves import in_waves
from kconsole.providers.kubernetes.plan.resolve import Resolver
from kconsole.providers.kubernetes.release import hooks
from kconsole.providers.kubernetes.release.order_marks import DEPENDS_ON

_DEPENDS_ON = ("metadata", "annotations", DEPENDS_ON)
_REFERENCE = re.compile(r"([^/\s]*)/(?:namespaces/([^/\s]+)/)?([^/\s]+)/([^/\s]+)")
_FORM = "GROUP/namespaces/NAMESPACE/KIND/NAME, or GROUP/KIND/NAME; the core group is empty"
_MAX_HINTS = 10
"""Each search for a near name reads every name, so a plan gets only so many."""
_SKIPPED = NoWriteReason("kept", f"not deleted: it is marked {argo_cd.HOOK}: {argo_cd.SKIP}")
_BEFORE_ALL_HOOKS = Turn(RunPhase.PRE_HOOKS, wave=-1)


class Sequencer:
    """Orders one cluster's states by their annotations: hooks, sync waves, kapp and depends-on.

    It leaves the states of an edit and of an undo as they are.
    """

    def __init__(self, cluster: Cluster, lookups: Lookups, resolver: Resolver) -> None:
        self._cluster = cluster
        self._lookups = lookups
        self._resolver = resolver
        self._dependencies_outside_files: dict[int, list[ObjectRef]] = defaultdict(list)
        """By key, what a state depends on that exists, and is not among the states."""
        self._missing_dependency_count = 0
        self._argo_hook_keys: set[int] = set()
        """The keys of the Argo CD hooks placed here, since no app's release handles them."""

    async def arrange(self, states: Sequence[State]) -> list[State]:
        """Give hooks and sync waves their place in the run, and add the annotated requirements.

        `depends-on` and kapp's change rules become entries in `requires`, reversed for deletes. A
        write and a delete are not ordered by `depends-on`. An invalid state keeps its place, so
        that what follows it is left out with it.
        """
        located = await self._resolver.locate_unresolved(states)
        by_key = {state.key: state for state in (*states, *located)}

        def update(changed: Iterable[State]) -> None:
            """Put changed states in place of those with the same keys."""
            by_key.update({state.key: state for state in changed})

        def from_files() -> list[State]:
            """List this cluster's states, bar edits, undos and patches."""
            here = filter(self._is_on_this_cluster, by_key.values())
            return [state for state in here if not (state.edit_base or state.is_patch)]

        def running() -> list[State]:
            """List the valid states that are not left out of the run."""
            return [s for s in from_files() if not (s.error or s.task.no_write_reason)]

        def invalid() -> list[State]:
            return [state for state in from_files() if state.error]

        update(_with_annotation_error(state) for state in from_files() if not state.error)
        update(await self._arrange_argo_hooks([*running(), *invalid()]))
        update(map(_with_rerun, running()))
        update(in_waves([*running(), *invalid()]))
        # A hook whose phase is misspelt may be meant to come before anything else.
        update(s.with_task(turn=_BEFORE_ALL_HOOKS) for s in invalid() if _has_unknown_phase(s))
        first_then_pairs = list(kapp.ordered_pairs([*running(), *invalid()]))
        # A prune deletes an object that has left the files, so only another prune can name it.
        declared = _index_for_depends_on(s for s in from_files() if not s.is_prune)
        pruned = _index_for_depends_on(s for s in running() if s.is_prune)
        # What an invalid delete depends on must outlast it, and so stays.
        for state in (*running(), *(each for each in invalid() if not each.present)):
            try:
                named = [
                    await self._find_dependency(state, ref, pruned if state.is_prune else declared)
                    for ref in _parse_depends_on(state)
                ]
            except ValueError as error:  # A bad reference fails a write; a delete goes on.
                update([_with_error(state, _DEPENDS_ON[-1], str(error))] if state.present else [])
                continue
            for other in (each for each in named if each and each.present == state.present):
                first_then_pairs.append((other, state) if state.present else (state, other))
        first_then_pairs += _needs_of_invalid(invalid(), running())
        for first, then in first_then_pairs:
            if by_key[then.key].error:  # It never runs, and its edge could only close a cycle.
                continue
            update([replace(by_key[then.key], requires=(*by_key[then.key].requires, first.key))])
        # A located state's address is only a guess, so the plan keeps the state without it.
        guessed = {state.key for state in located}
        update(replace(by_key[s.key], address=s.address) for s in states if s.key in guessed)
        return list(by_key.values())

    def revise(self, changes: Sequence[Change]) -> list[State]:
        """Return the states to plan again, now that it is known whether anything changes.

        The engine calls this repeatedly. First come Argo CD's hooks, which are due if the plan has
        only hooks, another object really changes (`warrants_a_release`), or a hook needs to run.
        `hooks.revised` yields those whose plan must change to match. Once there are none, any real
        change makes the existing Jobs marked `kconsole/rerun: always` run again.
        """
        argo_hooks = [change for change in changes if change.state.key in self._argo_hook_keys]
        others = [change for change in changes if change.state.key not in self._argo_hook_keys]
        runnable = [
            change
            for change in argo_hooks
            if not (change.state.task.no_write_reason or change.error)
        ]
        if runnable:
            is_due = (
                not others or hooks.warrants_a_release(others) or any(map(_asks_to_run, runnable))
            )
            if revised := list(hooks.revised(runnable, due=is_due)):
                return revised
        if not hooks.warrants_a_release(changes):
            return []
        return [
            change.state.with_task(rerun=Rerun.NOW)
            for change in changes
            if self._is_on_this_cluster(change.state)
            and reruns.runs_with_each_release(change.state)
            and change.live
            and not change.state.task.no_write_reason
            and change.action is not Action.REPLACE  # A replace runs it again already.
        ]

    def review(self, changes: Sequence[Change]) -> list[Change]:
        """Add to each change that writes the notes that explain its place in the run."""
        return [self._with_order_notes(change) if change.writes else change for change in changes]

    def _with_order_notes(self, change: Change) -> Change:
        """Note a change's hook phase or wave, and any `depends-on` target outside the files."""
        state = change.state
        notes = [
            Note(f"it depends on {ref}, which is not in the files and is not waited for")
            for ref in self._dependencies_outside_files.get(state.key, ())
        ]
        if state.task.is_hook and state.present:  # Say if it runs before, with or after the rest.
            change = hooks.explained(change)
        elif state.task.turn.wave and (wave := argo_cd.wave(state.body)):
            # `turn.wave` is what the run orders by, negated for deletes; give the file's number.
            notes.append(Note(f"it is in sync wave {wave}"))
        return change.with_notes(*notes)

    async def _arrange_argo_hooks(self, states: Sequence[State]) -> list[State]:
        """Give Argo CD's hooks in plain files their place in the run, unless a release has done so.

        When the files are deleted, their delete hooks are written instead, and `Skip` objects stay.
        The hooks placed here are remembered, to decide later whether they run.
        """
        # `task.is_hook` is set once a hook has been given its place.
        unplaced_hooks = [s for s in states if hooks.hook_of(s).is_argo and not s.task.is_hook]
        deleted = [s for s in unplaced_hooks if not s.present and s.syntax is Syntax.MANIFEST]
        delete_hooks = [await self._as_write(s) for s in deleted if hooks.hook_of(s).runs_on_delete]
        # ON_UPGRADE maps PreSync, Sync and PostSync to the run's phases; ON_DELETE, delete hooks.
        placed = [
            *hooks.arranged([state for state in unplaced_hooks if state.present], hooks.ON_UPGRADE),
            *hooks.arranged(delete_hooks, hooks.ON_DELETE),
        ]
        self._argo_hook_keys.update(state.key for state in placed)
        skipped = (s for s in deleted if hooks.hook_of(s).events == (argo_cd.SKIP,) and not s.error)
        return [*placed, *(state.with_task(no_write_reason=_SKIPPED) for state in skipped)]

    async def _as_write(self, delete: State) -> State:
        """Turn the state that deletes a delete hook into one that creates it, so that it runs."""
        # Clear the id, "Remove ...", so that resolving gives it that of a write, "Apply ...".
        write = replace(delete, present=True, id="")
        try:
            return _with_annotation_error(await self._resolver.resolve(write))
        except StateError as error:
            return replace(write, id=delete.id, error=str(error))

    def _is_on_this_cluster(self, state: State) -> bool:
        return state.address.target == self._cluster.name

    async def _find_dependency(
        self, state: State, ref: ObjectRef, declared: dict[ObjectRef, State]
    ) -> State | None:
        """Return the state that a `depends-on` reference names; None if it is not in the files.

        One that is only in the cluster, or cannot be read there, is remembered for a note. Raise
        ValueError if a write depends on an object that is in neither.
        """
        # Files that leave the namespace to `-n` cannot name it.
        for each in (ref, ref._replace(namespace=ref.namespace or state.address.scope)):
            if found := declared.get(_lower_cased(each)):
                return found
        if not state.present:
            return None
        api = (await self._cluster.catalog()).find(ref.kind)
        namespace = ref.namespace or state.address.scope
        # The lookup gives [] for an object that does not exist, and None if it cannot be read.
        if api and await self._lookups.named(api, namespace, ref.name) != []:
            self._dependencies_outside_files[state.key].append(ref)
            return None
        # Finding a near name is slow, so only the first few missing objects get a hint.
        self._missing_dependency_count += 1
        names = (each.name for each in declared if each.name != ref.name)
        near = did_you_mean(ref.name, names) if self._missing_dependency_count <= _MAX_HINTS else ""
        raise ValueError(f"{ref} is neither in the files nor in the cluster.{near}")


def _needs_of_invalid(
    invalid: Sequence[State], valid: Sequence[State]
) -> Iterator[tuple[State, State]]:
    """Pair each invalid write with each valid write that needs it, as a pod does its Secret."""
    # One with a `require` of its own may be meant to come later, and would then close a cycle.
    provided = [(s, dependencies(s).provides) for s in invalid if s.present and not s.requires]
    for then in (state for state in valid if state.present and provided):
        needs = dependencies(then).needs
        yield from ((first, then) for first, provides in provided if provides & needs)


def _index_for_depends_on(states: Iterable[State]) -> dict[ObjectRef, State]:
    """Index the states that a `depends-on` annotation can name, by their lower-cased references.

    Of two states for one object, the one that runs is preferred.
    """
    declared: dict[ObjectRef, State] = {}
    for state in sorted(states, key=lambda each: each.task.no_write_reason is not None):
        declared.setdefault(_lower_cased(ObjectRef.at(state.address)), state)
    return declared


def _parse_depends_on(state: State) -> Iterator[ObjectRef]:
    """Parse a state's `depends-on`. Raise ValueError for a reference that is ill-formed.

    With `--into-namespace`, a reference to the old namespace moves along.
    """
    for text in filter(
        None, map(str.strip, str(dig(state.body, *_DEPENDS_ON, default="")).split(","))
    ):
        if not (match := _REFERENCE.fullmatch(text)):
            raise ValueError(f"'{text}' is not {_FORM}")
        group, namespace, kind, name = match.groups("")
        if (move := state.options.move) and namespace and namespace == move.old:
            namespace = move.new
        yield ObjectRef(GroupKind(group, kind), namespace, name)


def _lower_cased(ref: ObjectRef) -> ObjectRef:
    """Put a reference's group and kind in lower case, so that their spelling does not matter."""
    return ref._replace(kind=GroupKind(ref.kind.group.lower(), ref.kind.kind.lower()))


def _with_annotation_error(state: State) -> State:
    """Fail a write with its first ill-formed Argo CD or kapp annotation. A delete goes on.

    Argo CD's annotations are not checked on an object that runs as a Helm hook.
    """
    hook = hooks.hook_of(state)
    is_helm_hook = bool(hook.events) and not hook.is_argo
    mistakes = [*(() if is_helm_hook else argo_cd.mistakes(state.body)), *kapp.mistakes(state)]
    return _with_error(state, *mistakes[0]) if mistakes and state.present else state


def _has_unknown_phase(state: State) -> bool:
    """Tell whether a write is an Argo CD hook that names a phase which Argo CD does not have."""
    is_argo_hook = state.present and hooks.hook_of(state).is_argo
    return is_argo_hook and argo_cd.HOOK in dict(argo_cd.mistakes(state.body))


def _with_error(state: State, annotation: str, why: str) -> State:
    """Fail a state with a message that points at one of its annotations."""
    error = f"{state.source.at('metadata', 'annotations', annotation)}{annotation}: {why}"
    # A state with a `no_write_reason` is passed over, and its error would never be shown.
    return replace(state, error=error).with_task(no_write_reason=None)


def _with_rerun(state: State) -> State:
    """Let a Job or Pod marked `kconsole/rerun` be replaced when it changes; fail a bad value.

    Also leave out a hook that an apply never runs, such as a test, unless it has been placed in the
    run already (`task.is_hook`).
    """
    if state.present and not state.task.is_hook and hooks.hook_of(state).is_never_applied:
        return state.with_task(no_write_reason=hooks.never_run(state))
    if (value := reruns.rerun_value(state)) is None:
        return state
    if why := reruns.why_invalid(state, value):
        return _with_error(state, annotation=reruns.RERUN[-1], why=why)
    if state.task.rerun is not Rerun.NEVER:  # NEVER is the default; keep any earlier choice.
        return state
    return state.with_task(rerun=Rerun.ON_CHANGE)


def _asks_to_run(change: Change) -> bool:
    """Tell whether a hook should run, going only by its own change.

    An existing hook should if the plan rewrites it, because it changed or failed. A hook's second
    run in one plan (`Rerun.AGAIN`) is always a rewrite, and does not count. A missing hook should,
    unless it is expected to be missing: it is deleted on success or by a TTL, or is a delete hook.
    """
    if change.action is not Action.CREATE:
        return change.state.task.rerun is not Rerun.AGAIN and hooks.warrants_a_release([change])
    hook = hooks.hook_of(change.state)
    has_ttl = has_path(change.state.body, ("spec", "ttlSecondsAfterFinished"))
    is_deleted_on_success = True in hook.deleted_after
    return not (is_deleted_on_success or has_ttl or hook.runs_on_delete)
