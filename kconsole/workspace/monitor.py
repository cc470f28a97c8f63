"""Keeps the plan of some state files current, as the files or their live objects change."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path

from kconsole.model.body import Body, same, without
from kconsole.model.change import Action, Change
from kconsole.model.errors import KconsoleError, StateError, TargetError
from kconsole.model.explorer import Target
from kconsole.model.health import Health
from kconsole.model.plan import Plan
from kconsole.model.resource import ResourceEvent
from kconsole.model.state import Address, EditBase, State, Syntax, TargetRef
from kconsole.states import loading
from kconsole.states.chart_values import set_files
from kconsole.tasks import keep_trying, start_task
from kconsole.workspace.file_watch import FileWatch
from kconsole.workspace.workspace import Workspace

_POLL_SECONDS = 0.25
"""How often the files are polled, and so also how long watch events gather before a dry run."""
_RETRY_SECONDS = 5
_INVENTORY_KEY = -1
"""Stands for the key of a state, for the watch of an app's inventory."""


class Monitor:
    """Drift detection for the console: polls the files, watches their objects, and plans again.

    A state is one resource's declaration, and its key is its number. `changes` has each state's
    planned change by that key. An app's inventory is the object that lists the app's members.
    """

    def __init__(self, workspace: Workspace, paths: Sequence[str], params: Sequence[str]) -> None:
        """Take the `paths` of the state files to follow, and the files given with --params."""
        self.changes: dict[int, Change] = {}
        """The planned change of each state, by the state's key."""
        self.problem: KconsoleError | None = None
        """Why the last load or plan failed, in which case `changes` is out of date."""
        self.loaded = False  # Whether the files have been loaded and planned at least once.
        self._workspace = workspace
        self._paths = paths
        self._params = params
        self._plan = Plan(changes=())
        self._watched_health: dict[int, Health | None] = {}
        self._keys_to_replan: set[int] = set()
        """The states whose live object has changed since they were planned."""
        self._watches: list[asyncio.Task[None]] = []
        self._is_watched: dict[Address, bool] = {}
        """For each resource that is to be watched, whether a change to it would be seen now."""

    @property
    def unwatched(self) -> list[Address]:
        """Return the resources whose watch is down, so that their changes may be out of date."""
        return [address for address, is_watched in self._is_watched.items() if not is_watched]

    @property
    def is_disconnected(self) -> bool:
        """Tell whether every watch is down."""
        return bool(self._is_watched) and not any(self._is_watched.values())

    async def follow(self, on_change: Callable[[], None]) -> None:
        """Plan again as files or live objects change, and call back each time, until cancelled."""
        files, must_retry = FileWatch(self._paths, self._input_files), False
        try:
            while True:
                try:
                    has_changed = await asyncio.to_thread(files.has_changed)
                    if has_changed or must_retry or self._needs_reload:
                        must_retry = False
                        await self._reload(on_change)
                        files.add(self._source_files)  # Included files are known only by now.
                        on_change()
                    elif self._keys_to_replan:  # Their live objects have changed.
                        keys, self._keys_to_replan = self._keys_to_replan, set()
                        await self._replan(keys)
                        on_change()
                except KconsoleError as error:
                    self.problem = error
                    on_change()
                    if isinstance(error, TargetError):  # It may pass without any change to a file.
                        must_retry = True
                        await asyncio.sleep(_RETRY_SECONDS)
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            self._stop_watching()

    async def plan(self, keys: Collection[int] = ()) -> Plan:
        """Plan these states and their prerequisites; with no keys, load the files and plan all.

        Raise StateError if `keys` include a prune, the delete of an object that the files no longer
        declare: only a plan of all the files can find those.
        """
        states = (
            self._states_to_plan(keys)
            if keys
            else await self._workspace.load(self._paths, self._params)
        )
        title = " ".join(("apply", *self._paths))
        if keys and any(self._plan.declared[key].is_prune for key in keys if key in self.changes):
            raise StateError(
                "A prune follows all of the app. Take the marks off, and plan it whole."
            )
        return await self._workspace.plan_files(states, title, whole=not keys)

    @property
    def namespace(self) -> str:
        """Return the namespace that was selected for objects which name none; empty if none was."""
        return self._workspace.targets.selection.namespace

    async def target_for(self, path: Path, provider: str) -> Target:
        """Return the target of a file's states for a provider; without any, the selected one."""
        states = (each.state for each in self.changes.values())
        refs = (state.target_ref for state in states if Path(state.source.file) == path)
        chosen = next((each for each in refs if each.provider == provider), TargetRef(provider))
        return await self._workspace.targets.open(chosen)

    async def load_with(self, path: Path, text: str) -> Sequence[State]:
        """Load every state, as if one of the files held this text."""
        return await self._workspace.load(self._paths, self._params, {path: text})

    async def plan_file(self, path: Path, text: str) -> Plan:
        """Plan one file's states and their prerequisites, as if the file held this text."""
        states = await self.load_with(path, text)
        # As only a part is wanted (not `whole`), nothing is pruned and no hook runs.
        plan = await self._workspace.plan_files(states, f"apply {path}", whole=False)
        in_file = {s.key for s in states if Path(s.source.file) == path}
        # A change counts too if the file only patches its resource, which another file declares.
        change_keys = {
            c.state.key
            for c in plan.changes
            if in_file & {s.key for s in (c.state, *c.state.patches)}
        }
        needed = _with_prerequisites(change_keys, plan, {c.state.key: c for c in plan.changes})
        return plan.without({change.state.key for change in plan.changes} - needed)

    async def plan_removal(self, change: Change) -> Plan:
        """Plan removing the fields that a live object has and its file does not."""
        body = change.before
        if not change.unmanaged_paths or body is None:
            raise StateError(f"{change.state} has nothing that was added by hand.")
        for path in reversed(change.unmanaged_paths):  # Backwards, as a removal shifts indexes.
            body = without(body, path)
        edit_base = EditBase(change.before, change.uid)  # What the edit is a difference from.
        edit = State(
            type="",  # Planning fills it in from the manifest.
            body=body,
            syntax=Syntax.MANIFEST,
            target_ref=change.state.target_ref,
            edit_base=edit_base,
            address=change.state.address,
        )
        return await self._workspace.plan([edit], f"tidy {change.state}")

    @property
    def _needs_reload(self) -> bool:
        """Tell whether a live change calls for a whole new plan, and not only that of its state.

        It does if the app's inventory, the ConfigMap that lists its members, has changed. It also
        does if the plan has hooks or prunes, since only a whole plan can tell if those are due.
        """
        if not self._keys_to_replan:
            return False
        states = (change.state for change in self.changes.values())
        return _INVENTORY_KEY in self._keys_to_replan or any(
            s.task.is_hook or s.is_prune for s in states
        )

    def _input_files(self) -> list[Path]:
        """List the files that states come from, and those of --params, --values and --set-file."""
        options = self._workspace.chart_options
        set_from = (name for _, name in set_files(options))
        given = (*self._params, *options.values, *set_from, *self._source_files)
        return [*loading.inputs(self._paths), *map(Path, given)]

    @property
    def _source_files(self) -> set[str]:
        """Return the files that the loaded states came from."""
        return {state.source.file for state in self._plan.declared.values()} - {""}

    async def _reload(self, on_change: Callable[[], None]) -> None:
        """Load and plan everything again, and restart the watches.

        Changes that others only imply, such as the growth of a StatefulSet's claims, are left out.
        """
        self._keys_to_replan.clear()
        self._plan = (await self.plan()).without_implied()
        self._stop_watching()
        self.changes = {change.state.key: change for change in self._plan.changes}
        self._keys_to_replan.clear()  # Again, since the old watches ran on during the planning.
        self._watched_health.clear()
        self.problem, self.loaded = None, True
        self._start_watching(on_change)

    def _start_watching(self, on_change: Callable[[], None]) -> None:
        """Start a watch on each cluster or account, of the named resources that may be written."""
        by_target: dict[TargetRef, dict[Address, int]] = {}
        for key, change in self.changes.items():
            if change.state.address.name and not change.state.task.no_write_reason:
                by_target.setdefault(change.state.target_ref, {})[change.state.address] = key
        # Watch too the ConfigMap that lists an app's members. It is no state, so its key is a fake.
        if (release := self._plan.release) and release.inventory_address:
            by_target.setdefault(release.target_ref, {})[release.inventory_address] = _INVENTORY_KEY
        self._is_watched = {address: True for keys in by_target.values() for address in keys}
        self._watches = [
            start_task(self._watch(target_ref, keys, on_change), "watch the states' resources")
            for target_ref, keys in by_target.items()
        ]

    async def _replan(self, keys: set[int]) -> None:
        """Plan these states again, and those that require them, without reading the files."""
        keys |= {
            key
            for key, change in self.changes.items()
            if not keys.isdisjoint(change.state.requires)
        }
        # Leave out the changes that no file declares, such as the growth of a StatefulSet's claims.
        plan = (await self.plan(keys)).without_implied()
        for change in plan.changes:
            self.changes[change.state.key] = change
            self._merge_health(change.state.key)

    def _merge_health(self, key: int) -> None:
        """Give a change the health that its watch last saw.

        The health that is shown stays if its readiness still holds and it names a `cause`, such as
        a pod that cannot start, so that this diagnosis is not lost.
        """
        shown = self.changes[key].health
        watched = self._watched_health.get(key, shown)
        diagnosis_still_holds = (
            shown and watched and shown.readiness is watched.readiness and shown.cause
        )
        if not diagnosis_still_holds:
            self.changes[key] = replace(self.changes[key], health=watched)

    def _states_to_plan(self, keys: Collection[int]) -> list[State]:
        """Return the states with these keys, and their prerequisites, as they were loaded."""
        needed = _with_prerequisites(keys, self._plan, self.changes)
        declared = (state for key, state in self._plan.declared.items() if key in needed)
        # A patch is a state that changes part of another's resource. Planning has folded each patch
        # into that other state, and expects to be given them apart again.
        return [each for state in declared for each in state.with_patches_apart()]

    async def _watch(
        self, target_ref: TargetRef, keys: dict[Address, int], on_change: Callable[[], None]
    ) -> None:
        """Watch one target's objects for ever: mark changed ones to replan, and follow health.

        `keys` maps each address to its state's key. A TargetError, such as an outage, is retried.
        """
        planned = (self.changes[key] for key in keys.values() if key != _INVENTORY_KEY)
        # Events are compared with the live body that the plan saw. That of a replace lacks some
        # fields, so its first event takes its place.
        bodies = {c.state.key: c.before for c in planned if c.action is not Action.REPLACE}

        async def follow_events() -> None:
            try:
                target = self._workspace.targets.get(target_ref)
                async with aclosing(target.resource_events(list(keys))) as events:
                    async for event in events:
                        if self._note_event(event, keys[event.address], bodies):
                            on_change()
            except Exception:
                self._is_watched |= dict.fromkeys(keys, False)
                on_change()
                raise

        def raise_if_lasting(error: KconsoleError) -> None:
            if not isinstance(error, TargetError):
                raise error

        await keep_trying(follow_events, raise_if_lasting, _RETRY_SECONDS)

    def _note_event(self, event: ResourceEvent, key: int, bodies: dict[int, Body | None]) -> bool:
        """Note a watch event, and tell whether it changes what is shown.

        An event without `is_watched` says that the watch is down. `bodies` has each state's last
        seen body; a state whose body differs is marked to be planned again.
        """
        was_watched = self._is_watched[event.address]
        self._is_watched[event.address] = event.is_watched
        if not event.is_watched:
            return was_watched
        if not same(event.body, bodies.setdefault(key, event.body)):
            bodies[key] = event.body
            self._keys_to_replan.add(key)
        if key == _INVENTORY_KEY:  # The list of an app's members is no state, and has no health.
            return not was_watched
        shown = self.changes[key].health
        self._watched_health[key] = event.health
        self._merge_health(key)
        return not was_watched or self.changes[key].health != shown

    def _stop_watching(self) -> None:
        while self._watches:
            self._watches.pop().cancel()


def _with_prerequisites(
    keys: Collection[int], plan: Plan, changes: Mapping[int, Change]
) -> set[int]:
    """Return these state keys, with those that they `require` or that must be created first."""
    needed = set(keys) & changes.keys()
    # Prerequisites come earlier in a plan, so one pass backwards finds indirect ones too.
    for key in reversed([change.state.key for change in plan.changes]):
        if key not in needed:
            continue
        for edge in plan.prerequisites[key]:
            other = changes[edge.key]
            is_yet_to_be_created = other.writes and other.before is None
            if edge.key in changes[key].state.requires or is_yet_to_be_created:
                needed.add(edge.key)
    return needed
