"""Applies the annotations by which manifests say what comes first, and what runs again."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kconsole.model.body import dig, has_path
from kconsole.model.change import Action, Change, Note
from kconsole.model.errors import StateError, did_you_mean
from kconsole.model.state import State, Syntax
from kconsole.model.task import LeftAlone, Rerun
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.relations import ObjectRef
from kconsole.providers.kubernetes.marks import argo_cd, kapp, reruns
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.plan.lookups import Lookups
from kconsole.providers.kubernetes.plan.order.waves import in_waves
from kconsole.providers.kubernetes.plan.resolve import Resolver
from kconsole.providers.kubernetes.release import hooks

_DEPENDS_ON = ("metadata", "annotations", "config.kubernetes.io/depends-on")
_REFERENCE = re.compile(r"([^/\s]*)/(?:namespaces/([^/\s]+)/)?([^/\s]+)/([^/\s]+)")
_FORM = "GROUP/namespaces/NAMESPACE/KIND/NAME, or GROUP/KIND/NAME; the core group is empty"
_SKIPPED = LeftAlone("kept", f"not deleted: it is marked {argo_cd.HOOK}: {argo_cd.SKIP}")


class Sequencer:
    """Arranges one cluster's states from files. It leaves an edit's and an undo's as they are."""

    def __init__(self, cluster: Cluster, lookups: Lookups, resolver: Resolver) -> None:
        self._cluster = cluster
        self._lookups = lookups
        self._resolver = resolver
        self._outside: dict[int, list[ObjectRef]] = defaultdict(list)
        """By key, what a state depends on that exists, and is not among the states."""
        self._own_hooks: set[int] = set()
        """The keys of Argo CD's hooks in files that are no release, which would decide on them."""

    async def arrange(self, states: Sequence[State]) -> list[State]:
        """Give hooks and waves their turns; make a `require` of `depends-on` and change rules."""
        by_key = {state.key: state for state in states}

        def update(changed: Iterable[State]) -> None:
            by_key.update({state.key: state for state in changed})

        def arrangeable() -> list[State]:
            own = filter(self._is_here, by_key.values())
            return [state for state in own if not (state.error or state.baseline or state.is_patch)]

        def running() -> list[State]:
            return [state for state in arrangeable() if not state.task.left_alone]

        update(map(_checked, arrangeable()))
        update(await self._argo_hooks(running()))
        update(map(_with_rerun, running()))
        update(in_waves(running()))
        pairs = list(kapp.ordered_pairs(running()))
        declared: dict[ObjectRef, State] = {}
        for state in sorted(arrangeable(), key=lambda each: each.task.left_alone is not None):
            if not state.is_prune:
                declared.setdefault(_folded(ObjectRef.at(state.address)), state)
        for state in running():
            try:
                others = [await self._find(state, ref, declared) for ref in _references(state)]
            except ValueError as error:
                update([_with_error(state, _DEPENDS_ON[-1], str(error))] if state.present else [])
                continue
            for other in (each for each in others if each and each.present == state.present):
                pairs.append((other, state) if state.present else (state, other))
        for first, then in pairs:
            update([replace(by_key[then.key], requires=(*by_key[then.key].requires, first.key))])
        return list(by_key.values())

    def revise(self, changes: Sequence[Change]) -> list[State]:
        """Run its own hooks if they are due, and the Jobs marked `always` if anything changes."""
        own = [change for change in changes if change.state.key in self._own_hooks]
        others = [change for change in changes if change.state.key not in self._own_hooks]
        active = [change for change in own if not (change.state.task.left_alone or change.error)]
        if active:
            is_due = not others or hooks.is_a_release(others) or any(map(_asks_to_run, active))
            if revised := list(hooks.revised(active, due=is_due)):
                return revised
        if not hooks.is_a_release(changes):
            return []
        return [
            change.state.with_task(rerun=Rerun.NOW)
            for change in changes
            if self._is_here(change.state)
            and reruns.runs_with_each_release(change.state)
            and change.live
            and not change.state.task.left_alone
            and change.action is not Action.REPLACE
        ]

    def review(self, changes: Sequence[Change]) -> list[Change]:
        """Say when each hook runs, and what is depended on and not waited for."""
        return [self._explained(change) if change.writes else change for change in changes]

    def _explained(self, change: Change) -> Change:
        state = change.state
        notes = [
            Note(f"it depends on {ref}, which is not in the files and is not waited for")
            for ref in self._outside.get(state.key, ())
        ]
        if state.task.is_hook and state.present:
            change = hooks.explained(change)
        elif state.task.turn.wave and (wave := argo_cd.wave(state.body)):
            notes.append(Note(f"it is in sync wave {wave}"))
        return change.with_notes(*notes)

    async def _argo_hooks(self, states: Sequence[State]) -> list[State]:
        """Arrange those of Argo CD's hooks that no release has."""
        marked = [s for s in states if hooks.hook_of(s).is_argo and not s.task.is_hook]
        deleted = [s for s in marked if not s.present and s.syntax is Syntax.MANIFEST]
        revived = [await self._to_run(s) for s in deleted if hooks.hook_of(s).runs_on_delete]
        placed = [
            *hooks.arranged([state for state in marked if state.present], hooks.ON_UPGRADE),
            *hooks.arranged(revived, hooks.ON_DELETE),
        ]
        self._own_hooks.update(state.key for state in placed)
        skipped = (s for s in deleted if hooks.hook_of(s).events == (argo_cd.SKIP,))
        return [*placed, *(state.with_task(left_alone=_SKIPPED) for state in skipped)]

    async def _to_run(self, delete: State) -> State:
        """Turn the delete of a delete hook into its write."""
        write = replace(delete, present=True, id="")
        try:
            return _checked(await self._resolver.resolve(write))
        except StateError as error:
            return replace(write, id=delete.id, error=str(error))

    def _is_here(self, state: State) -> bool:
        return state.address.target == self._cluster.name

    async def _find(
        self, state: State, ref: ObjectRef, declared: dict[ObjectRef, State]
    ) -> State | None:
        """Return the state that a reference names. Raise ValueError if its object is nowhere."""
        # Files that leave the namespace to `-n` cannot name it.
        for each in (ref, ref._replace(namespace=ref.namespace or state.address.scope)):
            if found := declared.get(_folded(each)):
                return found
        if not state.present:
            return None
        api = (await self._cluster.catalog()).find(ref.kind)
        namespace = ref.namespace or state.address.scope
        if api and await self._lookups.named(api, namespace, ref.name) != []:
            self._outside[state.key].append(ref)
            return None
        near = did_you_mean(ref.name, [each.name for each in declared if each.name != ref.name])
        raise ValueError(f"{ref} is neither in the files nor in the cluster.{near}")


def _references(state: State) -> Iterator[ObjectRef]:
    """Parse a state's `depends-on`. Raise ValueError for a reference that is ill-formed."""
    for text in filter(
        None, map(str.strip, str(dig(state.body, *_DEPENDS_ON, default="")).split(","))
    ):
        if not (found := _REFERENCE.fullmatch(text)):
            raise ValueError(f"'{text}' is not {_FORM}")
        group, namespace, kind, name = found.groups("")
        if (move := state.options.move) and namespace and namespace == move.old:
            namespace = move.new
        yield ObjectRef(GroupKind(group, kind), namespace, name)


def _folded(ref: ObjectRef) -> ObjectRef:
    return ref._replace(kind=GroupKind(ref.kind.group.lower(), ref.kind.kind.lower()))


def _checked(state: State) -> State:
    """Fail a write whose annotations cannot be read. That must not keep an object from going."""
    hook = hooks.hook_of(state)
    is_helm_hook = bool(hook.events) and not hook.is_argo
    mistakes = [*(() if is_helm_hook else argo_cd.mistakes(state.body)), *kapp.mistakes(state)]
    return _with_error(state, *mistakes[0]) if mistakes and state.present else state


def _with_error(state: State, annotation: str, why: str) -> State:
    error = f"{state.source.at('metadata', 'annotations', annotation)}{annotation}: {why}"
    return replace(state, error=error).with_task(left_alone=None)


def _with_rerun(state: State) -> State:
    if state.present and not state.task.is_hook and hooks.hook_of(state).is_never_applied:
        return state.with_task(left_alone=hooks.never_run(state))
    if (value := reruns.rerun_value(state)) is None:
        return state
    if why := reruns.why_invalid(state, value):
        return _with_error(state, reruns.RERUN[-1], why)
    if state.task.rerun is not Rerun.NEVER:
        return state
    return state.with_task(rerun=Rerun.ON_CHANGE)


def _asks_to_run(change: Change) -> bool:
    """Tell, with no record of earlier runs, whether a hook has changed, failed or never run."""
    if change.action is not Action.CREATE:
        return change.state.task.rerun is not Rerun.AGAIN and hooks.is_a_release([change])
    hook = hooks.hook_of(change.state)
    has_ttl = has_path(change.state.body, ("spec", "ttlSecondsAfterFinished"))
    return not (True in hook.deleted_after or has_ttl or hook.runs_on_delete)
