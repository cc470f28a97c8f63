"""Joins states, engine and providers behind the one class that every front end calls."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kconsole import settings
from kconsole.engine import guard, planning, undo
from kconsole.engine.digest import digest_of
from kconsole.engine.guard import Confirmation
from kconsole.engine.history import History
from kconsole.engine.ordering import as_absent
from kconsole.engine.records import PastRun
from kconsole.engine.running import Run
from kconsole.engine.settling import UNDO_SETTLE_SECONDS
from kconsole.model.change import Change, Note, WriteOption
from kconsole.model.chart import ChartOptions
from kconsole.model.consent import Approval, Approvals, ConsentKind
from kconsole.model.errors import InputError
from kconsole.model.explorer import HasFixes
from kconsole.model.plan import Plan, Review
from kconsole.model.problem import Fix
from kconsole.model.provider import LoginPrompt
from kconsole.model.release import ReleaseKind, ReleaseRequest
from kconsole.model.selection import Selection
from kconsole.model.state import State, TargetRef
from kconsole.model.task import LeftAlone
from kconsole.settings import Rule, Settings
from kconsole.states import loading
from kconsole.states.chart_sources import ChartSources
from kconsole.workspace import app_revisions, identity, releases, undo_choice
from kconsole.workspace.attempts import open_history
from kconsole.workspace.namespaces import check_namespace, into_namespace
from kconsole.workspace.targets import Targets


class Workspace:
    """The settings, targets and history of one process, and the operations on them."""

    def __init__(
        self,
        selection: Selection,
        login: LoginPrompt = LoginPrompt(),
        *,
        chart_options: ChartOptions = ChartOptions(),
        history: History | None = None,
    ) -> None:
        self.chart_options = chart_options
        self.charts = ChartSources(chart_options)
        self.settings: Settings = settings.load_settings()
        self.targets = Targets(selection, login, self.settings.ready_when)
        self.history = history or open_history(selection.namespace)

    async def close(self) -> None:
        await self.targets.close()

    def rule(self, label: str) -> Rule:
        """Return the settings' rule for a target; `--readonly` makes every target read-only."""
        rule = self.settings.rule(label)
        return replace(rule, readonly=True) if self.targets.selection.readonly else rule

    async def load(
        self,
        paths: Sequence[str],
        params: Sequence[str] = (),
        drafts: Mapping[Path, str] | None = None,
    ) -> list[State]:
        """Load states off the event loop. A draft stands in for the text of its file."""
        values = self.chart_options.values
        states = await asyncio.to_thread(
            loading.load, paths, params, drafts, values=values, charts=self.charts
        )
        return await self.as_selected(states)

    async def as_selected(self, states: Sequence[State]) -> list[State]:
        """Render a chart among states from files, and apply the options that concern them all."""
        selection = self.targets.selection
        rendered = await releases.with_chart_rendered(states, self.targets, self.chart_options)
        return [
            replace(s, options=replace(s.options, strict=selection.strict, adopt=selection.adopt))
            for s in into_namespace(rendered, selection)
        ]

    async def plan_files(self, states: Sequence[State], title: str, *, whole: bool = True) -> Plan:
        """Plan states from files, as a release if they are an app's or a chart's.

        Unless they are the `whole` of the files, nothing is pruned and no hook runs.
        """
        if request := releases.request_for(states, self.targets.selection):
            request = await releases.with_commit(replace(request, is_whole=whole), states)
            # A part of an app's files may lack its chart.
            request = request if whole or request.is_helm else replace(request, is_helm=None)
        plan = await self.plan(
            await releases.with_namespace_created(states, self.targets), title, request
        )
        check_namespace(plan, self.targets.selection)
        return plan

    async def plan_delete(self, states: Sequence[State], title: str) -> Plan:
        """Plan the removal of the selected app or chart; else of what the states declare."""
        selection = self.targets.selection
        if request := releases.request_for(states, selection):
            request = ReleaseRequest(request.name, request.namespace, ReleaseKind.DELETE)
            if not states:
                return await self.plan_uninstall(request, title)
            if selection.app or await app_revisions.last_states(self.targets, request) is not None:
                return await self.plan(states, title, request)
        shared = LeftAlone("kept", "not deleted: other releases may use a CRD from crds/")
        states = [
            s.with_task(left_alone=shared) if s.chart and s.chart.is_crd else s for s in states
        ]
        plan = await self.plan(as_absent(states), title)
        check_namespace(plan, selection)
        return plan

    async def plan_uninstall(self, app: ReleaseRequest, title: str) -> Plan:
        """Plan the removal of an app without its files, with the hooks of its last revision."""
        request = replace(app, kind=ReleaseKind.DELETE, has_files=False)
        return await self.plan(
            await app_revisions.last_states(self.targets, request) or [], title, request
        )

    async def plan_app_rollback(
        self, name: str, namespace: str = "", number: int = 0, *, is_helm: bool | None = None
    ) -> Plan:
        """Plan the release of an app's earlier revision; by default, of the last good one."""
        revisions = await app_revisions.revisions_of(self.targets, name, namespace, is_helm=is_helm)
        revision = app_revisions.chosen(name, revisions, number)
        request = ReleaseRequest(
            name,
            namespace,
            ReleaseKind.ROLLBACK,
            is_helm,
            why_no_prune="--no-prune" if self.targets.selection.no_prune else "",
            back_to=revision.number,
            commit=revision.commit,
        )
        title = f"roll back app {name} to revision {revision.number}"
        plan = await self.plan(app_revisions.states_of(revision), title, request)
        warning = Note(f"revision {revision.number} did not end well", warning=True)
        return plan if revision.outcome == "ok" else plan.with_remarks(warning)

    async def plan(
        self, states: Sequence[State], title: str = "", request: ReleaseRequest | None = None
    ) -> Plan:
        """Plan states, writing nothing. The plan keeps its targets, whatever is selected later."""
        target_refs: dict[TargetRef, TargetRef] = {}
        for state in states:
            if state.target_ref not in target_refs:
                target_refs[state.target_ref] = (
                    await self.targets.open(state.target_ref, state.source.at)
                ).target_ref
        pinned = [replace(state, target_ref=target_refs[state.target_ref]) for state in states]
        release = await releases.open_release(request, pinned, self.targets) if request else None
        plan = await planning.plan(pinned, self.targets.get, title, release)
        return await identity.with_identity_remarks(plan, self.targets)

    async def review(self, plan: Plan, approvals: Approvals = frozenset()) -> Review:
        """Work out a plan's digest, and the options that it needs beyond these approvals."""
        target_refs = {change.state.target_ref for change in plan.changes}
        target_refs.update([plan.release.target_ref] if plan.release else [])
        identities = {ref: await self.targets.get(ref).identity() for ref in target_refs}
        return Review(
            digest_of(plan, identities),
            guard.missing_options(plan, approvals, self.rule),
            guard.with_approvals(plan, approvals).remarks,
        )

    def confirmations(self, plan: Plan, approvals: Approvals = frozenset()) -> list[Confirmation]:
        """List what the user must confirm before a plan runs; raise if no answer would do."""
        return guard.confirmations(plan, approvals, self.rule)

    def run(
        self,
        plan: Plan,
        approvals: Approvals = frozenset(),
        *,
        wait: bool = True,
        timeout: float | None = None,
        settle: float | None = None,
        undo_on_failure: bool = False,
    ) -> Run:
        """Prepare the run of a plan. Nothing is written until its events are iterated."""
        if settle and not wait:
            raise InputError("A run that does not wait cannot settle.")
        if settle is None:
            settle = UNDO_SETTLE_SECONDS if undo_on_failure and wait else 0

        async def prepare_undo(failed: Run) -> tuple[Plan, Run]:
            whole = await self._plan_reverse(self.history.run(failed.id), unattended=True)
            # It replaces only what the failed run has replaced.
            granted = frozenset(
                {Approval(ConsentKind.REPLACE), Approval(ConsentKind.PARTIAL_UNDO)}
                | {each for each in approvals if each.kind is ConsentKind.CONTEXT}
            )
            part = replace(undo.without_what_needs_asking(whole), is_automatic=True)
            return whole, self.run(part, granted, timeout=timeout)

        return Run(
            plan,
            self.targets.pinned(),
            self.history,
            approvals=approvals,
            rules=self.rule,
            wait=wait,
            timeout=timeout,
            settle=settle,
            on_failure=prepare_undo if undo_on_failure else None,
        )

    async def plan_undo(self, run_id: str = "", provider: str = "", namespace: str = "") -> Plan:
        """Plan the reverse of a past run; by default, of the last one on the selected target.

        `provider` and `namespace` narrow that default to the runs that touched them.
        """
        doubts = []
        if not run_id:
            last = await undo_choice.last_run(
                self.history.runs(), self.targets, provider, namespace
            )
            doubts = undo_choice.on_passed_over(
                last, self.history.runs(), namespace, self.targets.selection.context
            )
            run_id = last.id
        run = self.history.run(run_id)
        for target_ref in {entry.target_ref for entry in run.entries}:
            await self.targets.open(target_ref, lambda: f"Run {run.id}: ")
        plan = await self._plan_reverse(run, unattended=False)
        return plan.with_remarks(*undo_choice.remarks_on(run, namespace), *doubts)

    async def _plan_reverse(self, run: PastRun, *, unattended: bool) -> Plan:
        await undo.check_targets(run, self.targets.get)
        run, request, hooks = await app_revisions.return_from(
            run, self.targets, with_hooks=not unattended
        )
        states = await undo.reverse(run, self.targets.get, unattended=unattended)
        return await self.plan([*states, *hooks], f"undo {run.title}", request)

    async def plan_with_next_option(self, plan: Plan, option: WriteOption) -> Plan:
        """Plan the same states again, with a write option at its next value for all of them."""

        def with_next_value(state: State) -> State:
            write_options = {**state.options.write_options, option.name: option.next_value}
            options = replace(state.options, write_options=write_options)
            return replace(state, patches=(), options=options)

        states = [each for state in plan.declared.values() for each in (state, *state.patches)]
        return await self._plan_like(plan, [with_next_value(state) for state in states])

    async def plan_with_restarts(self, plan: Plan, left_out: Collection[int] = ()) -> Plan:
        """Plan the same states again, with the restarts that the notes offer after their causes.

        A change that is left out causes none.
        """
        restarts: dict[int, State] = {}
        causes: dict[int, list[int]] = defaultdict(list)
        for change in plan.without(left_out).changes:
            for restart in (each for note in change.notes for each in note.restarts):
                restarts[restart.key] = restart
                causes[restart.key].append(change.state.key)
        given = (plan.declared[change.state.key] for change in plan.changes)
        states = [replace(each, patches=()) for state in given for each in (state, *state.patches)]
        states += [replace(state, requires=tuple(causes[key])) for key, state in restarts.items()]
        return await self._plan_like(plan, states)

    async def _plan_like(self, earlier: Plan, states: Sequence[State]) -> Plan:
        """Plan other states as a plan's own were, and keep what was said of it as a whole."""
        request = earlier.release.request if earlier.release else None
        plan = await self.plan(states, earlier.title, request)
        return plan.with_remarks(*earlier.notes, *earlier.consents)

    async def plan_fix(self, fix: Fix) -> Plan:
        """Plan a problem's fix on the selected cluster, from its resources as they are now."""
        target = await self.targets.open()
        if not isinstance(target, HasFixes):
            raise InputError(f"{target.label} has no fixes.")
        states = await target.fix_states(fix)
        return await self.plan(
            [replace(each, target_ref=target.target_ref) for each in states], fix.description
        )

    async def plan_suggested_fix(self, change: Change, suggested_fix: State) -> Plan:
        """Plan the state that a stuck change's diagnosis suggests, on that change's target."""
        return await self.plan(
            [replace(suggested_fix, target_ref=change.state.target_ref)], f"unblock {change.state}"
        )
