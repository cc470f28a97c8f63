"""How the states in some files stand with their targets, kept current as either side changes."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path

from kconsole.model.body import Body, same, without
from kconsole.model.change import Change
from kconsole.model.errors import KconsoleError, StateError, TargetError
from kconsole.model.health import Health
from kconsole.model.plan import Plan
from kconsole.model.state import Address, Baseline, State, Syntax, TargetRef
from kconsole.states import loading
from kconsole.workspace.workspace import Workspace

_TICK = 0.25
"""Seconds between looks at the files, and so also how long changes gather before a dry run."""
_RETRY = 5


class Monitor:
    def __init__(self, workspace: Workspace, paths: Sequence[str], params: Sequence[str]) -> None:
        self.changes: dict[int, Change] = {}
        self.problem: KconsoleError | None = None
        self.loaded = False
        self._workspace = workspace
        self._paths = paths
        self._params = params
        self._plan = Plan(())
        self._healths: dict[int, Health | None] = {}
        self._moved: set[int] = set()
        self._watches: list[asyncio.Task[None]] = []

    async def follow(self, changed: Callable[[], None]) -> None:
        """Call back whenever `changes` or `problem` is new. One plan is made at a time."""
        seen = None
        try:
            while True:
                try:
                    stamps = await asyncio.to_thread(self._stamps)
                    if stamps != seen:
                        seen = stamps
                        await self._reload(changed)
                        changed()
                    elif self._moved:
                        moved, self._moved = self._moved, set()
                        await self._plan_again(moved)
                        changed()
                except KconsoleError as error:
                    self.problem = error
                    changed()
                    if isinstance(error, TargetError):
                        seen = None
                        await asyncio.sleep(_RETRY)
                await asyncio.sleep(_TICK)
        finally:
            self._stop_watching()

    async def plan(self, keys: Collection[int] = ()) -> Plan:
        """A fresh plan of these states and what they cannot do without; by default, of all."""
        states = (
            self._needed(keys) if keys else await self._workspace.load(self._paths, self._params)
        )
        return await self._workspace.plan(states, " ".join(("apply", *self._paths)))

    async def plan_file(self, path: Path, text: str) -> Plan:
        """What a file's states would do if it held this text."""
        states = await self._workspace.load(self._paths, self._params, {path: text})
        plan = await self._workspace.plan(states, f"apply {path}")
        own = {s.key for s in states if Path(s.source.file) == path}
        heads = {
            c.state.key for c in plan.changes if own & {s.key for s in (c.state, *c.state.patches)}
        }
        needed = _with_prerequisites(heads, plan, {c.state.key: c for c in plan.changes})
        return plan.without({change.state.key for change in plan.changes} - needed)

    async def plan_removal(self, change: Change) -> Plan:
        """Removing what an object has and its file does not."""
        body = change.before
        if not change.unmanaged_paths or body is None:
            raise StateError(f"{change.state} has nothing that was added by hand.")
        for path in reversed(change.unmanaged_paths):
            body = without(body, path)
        baseline = Baseline(change.before, change.uid)
        edit = State(
            "",
            body,
            Syntax.MANIFEST,
            target_ref=change.state.target_ref,
            baseline=baseline,
            address=change.state.address,
        )
        return await self._workspace.plan([edit], f"tidy {change.state}")

    def _stamps(self) -> list[tuple[Path, int, int]]:
        files = [*(path for path, _ in loading.files_in(self._paths)), *map(Path, self._params)]
        files += sorted(
            {Path(state.source.file) for state in self._plan.declared.values()} - {*files}
        )
        stamps = []
        for path in files:
            with suppress(OSError):
                stamps.append((path, path.stat().st_mtime_ns, path.stat().st_size))
        return stamps

    async def _reload(self, changed: Callable[[], None]) -> None:
        self._plan = await self.plan()
        self._stop_watching()
        self.changes = {change.state.key: change for change in self._plan.changes}
        self._moved.clear()
        self._healths.clear()
        self.problem, self.loaded = None, True
        by_target: dict[TargetRef, dict[Address, int]] = {}
        for key, change in self.changes.items():
            if change.state.address.name:
                by_target.setdefault(change.state.target_ref, {})[change.state.address] = key
        self._watches = [
            asyncio.create_task(self._watch(*each, changed)) for each in by_target.items()
        ]

    async def _plan_again(self, keys: set[int]) -> None:
        keys |= {
            key
            for key, edges in self._plan.prerequisites.items()
            if any(e.key in keys and e.key in self.changes[key].state.requires for e in edges)
        }
        plan = await self.plan(keys)
        for change in plan.changes:
            self.changes[change.state.key] = change
            self._take_health(change.state.key)

    def _take_health(self, key: int) -> None:
        """The watch has the last word, though a plan's health may know the pod at fault."""
        known = self.changes[key].health
        watched = self._healths.get(key, known)
        if not (known and watched and known.phase is watched.phase and known.cause):
            self.changes[key] = replace(self.changes[key], health=watched)

    def _needed(self, keys: Collection[int]) -> list[State]:
        needed = _with_prerequisites(keys, self._plan, self.changes)
        written = (state for key, state in self._plan.declared.items() if key in needed)
        return [replace(each, patches=()) for state in written for each in (state, *state.patches)]

    async def _watch(
        self, target_ref: TargetRef, keys: dict[Address, int], changed: Callable[[], None]
    ) -> None:
        target = self._workspace.targets.get(target_ref)
        bodies: dict[int, Body | None] = {key: self.changes[key].before for key in keys.values()}
        while True:
            with suppress(TargetError):
                async with aclosing(target.resource_events(list(keys))) as revisions:
                    async for revision in revisions:
                        key = keys[revision.address]
                        if not same(revision.body, bodies[key]):
                            bodies[key] = revision.body
                            self._moved.add(key)
                        known, self._healths[key] = self.changes[key].health, revision.health
                        self._take_health(key)
                        if self.changes[key].health != known:
                            changed()
            await asyncio.sleep(_RETRY)

    def _stop_watching(self) -> None:
        while self._watches:
            self._watches.pop().cancel()


def _with_prerequisites(
    keys: Collection[int], plan: Plan, changes: Mapping[int, Change]
) -> set[int]:
    """These states, those that they require, and those that must be created before them."""
    needed = set(keys) & changes.keys()
    for key in reversed([change.state.key for change in plan.changes]):
        for edge in plan.prerequisites[key] if key in needed else ():
            other = changes[edge.key]
            if edge.key in changes[key].state.requires or (other.writes and other.before is None):
                needed.add(edge.key)
    return needed
