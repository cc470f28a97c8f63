"""The one place that joins states, engine and providers: what both front ends call."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kconsole import settings
from kconsole.engine import guard, planning, undo
from kconsole.engine.guard import Permit
from kconsole.engine.history import History, Stage
from kconsole.engine.running import Run
from kconsole.model.change import Change, Plan, Switch
from kconsole.model.errors import InputError, NoTargetError, RefusedError
from kconsole.model.provider import Login
from kconsole.model.selection import Selection
from kconsole.model.state import Route, State
from kconsole.settings import Rule, Settings
from kconsole.states import loading
from kconsole.workspace.targets import Targets


class Workspace:
    def __init__(
        self, selection: Selection, login: Login = Login(), *, history: History | None = None
    ) -> None:
        self.settings: Settings = settings.load_settings()
        self.targets = Targets(selection, login)
        self.history = history or History(settings.state_folder() / "history")

    async def close(self) -> None:
        await self.targets.close()

    def rule(self, label: str) -> Rule:
        rule = self.settings.rule(label)
        return replace(rule, readonly=True) if self.targets.selection.readonly else rule

    async def load(
        self,
        paths: Sequence[str],
        params: Sequence[str] = (),
        drafts: Mapping[Path, str] | None = None,
    ) -> list[State]:
        return await asyncio.to_thread(loading.load, paths, params, drafts)

    async def plan(self, states: Sequence[State], title: str = "") -> Plan:
        """Test mode. The plan keeps its targets, whatever is selected later."""
        routes: dict[Route, Route] = {}
        for state in states:
            if state.route not in routes:
                routes[state.route] = (await self.targets.open(state.route, state.source.at)).route
        pinned = [replace(state, route=routes[state.route]) for state in states]
        return await planning.plan(pinned, self.targets.get, title)

    def protected(self, plan: Plan) -> list[str]:
        return guard.protected(plan, self.rule)

    def check(self, plan: Plan, permit: Permit) -> None:
        guard.check(plan, permit, self.rule)

    def run(
        self,
        plan: Plan,
        permit: Permit = Permit(),
        *,
        wait: bool = True,
        timeout: float | None = None,
    ) -> Run:
        return Run(
            plan,
            self.targets.get,
            self.history,
            permit=permit,
            rules=self.rule,
            wait=wait,
            timeout=timeout,
        )

    async def plan_undo(self, run_id: str = "", provider: str = "") -> Plan:
        """The reverse of a past run; by default, of the last one on the selected target."""
        run = self.history.run(run_id or await self._last_run(provider))
        for route in {entry.route for entry in run.entries}:
            await self.targets.open(route, lambda: f"Run {run.id}: ")
        return await self.plan(await undo.reverse(run, self.targets.get), f"undo {run.title}")

    async def plan_switched(self, plan: Plan, switch: Switch) -> Plan:
        """The same plan, with a switch at its next value for every change that has it."""
        states = [
            replace(each, patches=()) for s in plan.written.values() for each in (s, *s.patches)
        ]
        chosen = {switch.name: switch.next_value}
        return await self.plan(
            [
                replace(s, options=replace(s.options, switches={**s.options.switches, **chosen}))
                for s in states
            ],
            plan.title,
        )

    async def plan_remedy(self, change: Change, remedy: State) -> Plan:
        """The plan of a state that a wait has suggested, on that wait's target."""
        return await self.plan(
            [replace(remedy, route=change.state.route)], f"unblock {change.state}"
        )

    async def _last_run(self, only: str) -> str:
        namesake = ""
        for run in self.history.runs():
            written = (entry for entry in run.entries if entry.stage is not Stage.PLANNED)
            went_to = {
                (e.route.provider, e.target, e.identity)
                for e in written
                if only in ("", e.route.provider)
            }
            for provider, label, identity in sorted(went_to, reverse=True):
                with suppress(NoTargetError):
                    target = await self.targets.open(Route(provider))
                    if target.label == label:
                        if await target.identity() == identity:
                            return run.id
                        namesake = label
        if namesake:
            raise RefusedError(
                "The recorded runs were made on another cluster or account that was also "
                f"called '{namesake}'."
            )
        raise InputError("There is no run on this target to undo.")
