"""Joins states, engine and providers behind the one class that every front end calls."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import starmap
from pathlib import Path
from typing import Self

from kconsole import settings
from kconsole.engine import guard, planning, undo
from kconsole.engine.digest import digest_of, targets_of
from kconsole.engine.guard import Confirmation
from kconsole.engine.history import ROLLOUT_PREFIX, History
from kconsole.engine.ordering import as_absent
from kconsole.engine.records import PastRun
from kconsole.engine.rollout import AnyRun, Rollout
from kconsole.engine.running import PrepareUndo, Run
from kconsole.engine.settling import SETTLE_SECONDS
from kconsole.model.change import Change, Note, NoteOrConsent, WriteOption
from kconsole.model.chart import ChartOptions
from kconsole.model.consent import Approval, Approvals, ConsentKind
from kconsole.model.errors import InputError
from kconsole.model.plan import Part, Plan, Review
from kconsole.model.problem import Fix
from kconsole.model.provider import LoginPrompt
from kconsole.model.release import ReleaseKind, ReleaseRequest
from kconsole.model.selection import Selection
from kconsole.model.state import State, TargetRef
from kconsole.model.task import NoWriteReason
from kconsole.settings import Rule, Settings
from kconsole.states import loading
from kconsole.states.chart_sources import ChartSources
from kconsole.workspace import app_revisions, identity, releases, undo_choice
from kconsole.workspace.attempts import open_history
from kconsole.workspace.namespaces import check_namespace, into_namespace
from kconsole.workspace.parts import UNPLANNED, UnplannedPart, plan_parts
from kconsole.workspace.targets import Targets

_CHARTS_AT_ONCE = 2
"""Each render blocks up to two of the event loop's few threads, and may need one more to go on."""


class Workspace:
    """The settings, targets and history of one process, and the operations on them.

    A state declares one resource. A release is one apply of an app, such as a Helm chart. A fleet
    is several selected contexts; a plan for several clusters or apps has a part for each. A
    target is a cluster or an AWS account, and the selection holds the options of the command line.
    """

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
        self._chart_render_slots = asyncio.Semaphore(_CHARTS_AT_ONCE)
        self.environment = ""
        """Empty, except in a copy made to plan one app of a kconsole.toml: PROJECT/ENVIRONMENT."""
        self.earlier: Callable[[], Sequence[Change]] = tuple
        """In such a copy, returns the changes of the apps that must be applied before its own."""

    def on(self, context: str, namespace: str | None = None) -> Self:
        """Return a copy that can reach only this context, with `namespace` in place of `-n`."""
        narrowed = copy(self)
        narrowed.targets = self.targets.on(context, namespace)
        return narrowed

    async def close(self) -> None:
        await self.targets.close()

    def rule(self, label: str) -> Rule:
        """Return whether the settings make a context or account read-only, or protect it."""
        # `label` is its name. `--readonly` makes every one read-only.
        rule = self.settings.rule(label)
        return replace(rule, readonly=True) if self.targets.selection.readonly else rule

    async def load(
        self,
        paths: Sequence[str],
        params: Sequence[str] = (),
        drafts: Mapping[Path, str] | None = None,
    ) -> list[State]:
        """Load the states in files, render any chart, and apply options such as --strict."""
        # `params` are template parameters. `drafts` are unsaved texts, used in place of files.
        values = self.chart_options.values
        states = await asyncio.to_thread(
            loading.load, paths, params, drafts, values=values, charts=self.charts
        )
        return await self.as_selected(states)

    async def as_selected(self, states: Sequence[State]) -> list[State]:
        """Render any chart among the states, and apply --into-namespace, --strict and --adopt."""
        selection = self.targets.selection
        # A project's apps load side by side, so fail on a dead cluster before taking a render slot.
        if self.environment:  # It is set only for an app of a project.
            await (await self.targets.open()).kinds()
        async with self._chart_render_slots:
            # `earlier` gives what the apps that this one needs will have written by then.
            rendered = await releases.with_chart_rendered(
                states, self.targets, self.chart_options, self.earlier()
            )
        return [
            replace(s, options=replace(s.options, strict=selection.strict, adopt=selection.adopt))
            for s in into_namespace(rendered, selection)
        ]

    async def plan_files(self, states: Sequence[State], title: str, *, whole: bool = True) -> Plan:
        """Plan states from files, as a release if they are an app's or a chart's.

        Unless they are the `whole` of the files, nothing is pruned and no hook runs.
        """
        earlier = tuple(self.earlier())  # What the apps that this one needs will have written.
        if request := releases.request_for(states, self.targets.selection):
            request = replace(request, environment=self.environment, earlier=earlier)
            request = await releases.with_commit(replace(request, is_whole=whole), states)
            if not whole and not request.is_helm:
                # The chart may be among the files left out. None lets the cluster's record decide.
                request = replace(request, is_helm=None)
        plan = await self.plan(
            await releases.with_namespace_created(states, self.targets, earlier), title, request
        )
        # Refuse plain files that name another namespace than -n.
        check_namespace(plan, self.targets.selection)
        return plan

    async def plan_delete(self, states: Sequence[State], title: str) -> Plan:
        """Plan the uninstall of an app or an installed chart, or else the delete of the states.

        A chart that has no release in the cluster is deleted as plain objects, bar its `crds/`.
        """
        selection = self.targets.selection
        if request := releases.request_for(states, selection):
            request = ReleaseRequest(request.name, request.namespace, ReleaseKind.DELETE)
            if not states:  # Only --app NAME was given, and no files.
                return await self.plan_uninstall(request, title)
            # `last_states` gives None if the cluster has no such release.
            if selection.app or await app_revisions.last_states(self.targets, request) is not None:
                return await self.plan(states, title, request)
        shared_crd = NoWriteReason("kept", "not deleted: other releases may use a CRD from crds/")
        states = [
            s.with_task(no_write_reason=shared_crd) if s.chart and s.chart.is_crd else s
            for s in states
        ]
        plan = await self.plan(as_absent(states), title)
        check_namespace(plan, selection)
        return plan

    async def plan_uninstall(self, app: ReleaseRequest, title: str) -> Plan:
        """Plan an app's removal without its files: its last revision, if any, gives the hooks."""
        request = replace(app, kind=ReleaseKind.DELETE, has_files=False)
        return await self.plan(
            await app_revisions.last_states(self.targets, request) or [], title, request
        )

    async def plan_app_rollback(
        self, name: str, namespace: str = "", number: int = 0, *, is_helm: bool | None = None
    ) -> Plan:
        """Plan the release of an app's revision `number`; for 0, of the last good earlier one."""
        # `is_helm` says whether the app is a Helm release; None goes by what the cluster has.
        revisions = await app_revisions.revisions_of(self.targets, name, namespace, is_helm=is_helm)
        revision = app_revisions.chosen(name, revisions, number)
        request = ReleaseRequest(
            name,
            namespace,
            kind=ReleaseKind.ROLLBACK,
            is_helm=is_helm,
            why_no_prune="--no-prune" if self.targets.selection.no_prune else "",
            back_to=revision.number,
            commit=revision.commit,
        )
        title = f"roll back app {name} to revision {revision.number}"
        plan = await self.plan(app_revisions.states_of(revision), title, request)
        warning = Note(f"revision {revision.number} did not end well", warning=True)
        return plan if revision.outcome == "ok" else plan.with_notes(warning)

    async def plan(
        self, states: Sequence[State], title: str = "", request: ReleaseRequest | None = None
    ) -> Plan:
        """Plan states, writing nothing. The plan keeps its targets, whatever is selected later.

        With a `request`, they are a release of that app. Otherwise, states for several clusters of
        a fleet give a plan with a part for each, in the fleet's order.
        """
        # Pin each state to its actual target: opening one resolves "the selected cluster" to a
        # context. `source.at` gives the file and line for an error.
        resolved_refs: dict[TargetRef, TargetRef] = {}
        for state in states:
            if state.target_ref not in resolved_refs:
                resolved_refs[state.target_ref] = (
                    await self.targets.open(state.target_ref, state.source.at)
                ).target_ref
        pinned = [replace(state, target_ref=resolved_refs[state.target_ref]) for state in states]
        contexts = [c for c in self.targets.fleet if TargetRef("k8s", c) in resolved_refs.values()]
        is_for_several_of_fleet = 1 < len(contexts) == len(set(resolved_refs.values()))
        if is_for_several_of_fleet and not request:
            return await self._plan_in_turn(pinned, contexts, title)
        release = await releases.open_release(request, pinned, self.targets) if request else None
        earlier = request.earlier if request else ()  # What the apps that it needs write first.
        plan = await planning.plan(pinned, self.targets.get, title, release, earlier)
        return await identity.with_identity_notes(plan, self.targets)

    async def _plan_in_turn(
        self, states: Sequence[State], contexts: Sequence[str], title: str
    ) -> Plan:
        """Plan each context's states as a part of one plan, whose parts run one after the other."""
        # A part's stage is its turn. It holds UNPLANNED until `plan_parts` calls the lambda.

        def planner(stage: int, context: str) -> UnplannedPart:
            its_states = [state for state in states if state.target_ref.context == context]
            return UnplannedPart(
                Part(UNPLANNED, context, stage), lambda _: self.on(context).plan(its_states, title)
            )

        return Plan.joined(await plan_parts(list(starmap(planner, enumerate(contexts)))), title)

    async def review(self, plan: Plan, approvals: Approvals = frozenset()) -> Review:
        """Gather what approving a plan takes: a hash of it, the options it lacks, and its notes."""
        refs = list(targets_of(plan))
        identities = await asyncio.gather(*(self.targets.get(ref).identity() for ref in refs))
        # A part is named after its app, if it has one.
        app_parts = [part for part in plan.parts if part.name]
        return Review(
            digest_of(plan, dict(zip(refs, identities, strict=True))),
            guard.missing_options(plan, approvals, self.rule),
            guard.with_approvals(plan, approvals).note_texts,
            {change.state.key: part.name for part in app_parts for change in part.plan.changes},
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
    ) -> AnyRun:
        """Prepare the run of a plan. Nothing is written until its events are iterated.

        `settle` is the seconds for which what is ready must stay well. `undo_on_failure` reverses a
        failed run, as far as that needs no review. A plan with parts, one for each cluster or app,
        gives a `Rollout`, which runs them in stages.
        """
        if settle and not wait:
            raise InputError("A run that does not wait cannot settle.")
        providers = self.targets.pinned()

        def make_run(
            part_plan: Plan, later_stage_writes: bool, on_failure: PrepareUndo | None = None
        ) -> Run:
            """Build the run of one plan or part.

            Unless `settle` is given, it settles only if a failure would start an undo, or would
            keep a later stage from writing.
            """
            # An undo is urgent, so it does not settle between clusters.
            gates_next_stage = later_stage_writes and not any(
                change.state.is_undo for change in part_plan.changes
            )
            default_settle = SETTLE_SECONDS if wait and (undo_on_failure or gates_next_stage) else 0
            return Run(
                part_plan,
                providers,
                self.history,
                approvals=approvals,
                rules=self.rule,
                wait=wait,
                timeout=timeout,
                settle=default_settle if settle is None else settle,
                on_failure=on_failure,
            )

        async def prepare_undo(failed: Run) -> tuple[Plan, Run]:
            """Plan a failed run's undo. Return that, and a run of the part that needs no review."""
            whole_undo = await self._plan_reverse(self.history.run(failed.id), unattended=True)
            # The undo may recreate objects, as it does so only where the failed run did, and may be
            # partial. Of the user's own approvals, only that of a protected context carries over.
            granted = frozenset(
                {Approval(ConsentKind.REPLACE), Approval(ConsentKind.PARTIAL_UNDO)}
                | {each for each in approvals if each.option == ConsentKind.CONTEXT}
            )
            safe_part = replace(undo.without_what_needs_asking(whole_undo), is_automatic=True)
            undoing = self.run(safe_part, granted, timeout=timeout)
            assert isinstance(undoing, Run)
            return whole_undo, undoing

        on_failure = prepare_undo if undo_on_failure else None
        if not plan.parts:
            return make_run(plan, later_stage_writes=False, on_failure=on_failure)
        guard.check(plan, approvals, self.rule)  # Refuse it whole, before any part writes.
        return Rollout(guard.with_approvals(plan, approvals), make_run, on_failure)

    async def plan_undo(
        self, run_id: str = "", provider: str = "", namespace: str = "", context: str = ""
    ) -> Plan:
        """Plan the reverse of a past run; by default, of the last one on the selected targets.

        `provider`, `namespace` and `context` narrow that default to the runs that touched them. A
        rollout is the runs of one plan across apps or clusters. Its id undoes them all, and the
        default brings along those on the selected targets.
        """
        doubts: list[NoteOrConsent] = []
        if run_id.startswith(ROLLOUT_PREFIX):
            runs = self.history.runs_of(run_id)
        elif run_id:
            runs = [self.history.run(run_id)]
        else:
            runs, doubts = await undo_choice.default_runs(
                self.history, self.targets, provider, namespace, context
            )
        if (rollout := runs[0].rollout) and len(self.history.runs_of(rollout)) > len(runs):
            text = f"other runs of the same plan stay. To undo them all: kconsole undo {rollout}"
            doubts.append(Note(text, warning=True))
        if len(runs) == 1:
            return (await self._plan_undo_of(runs[0], namespace)).with_notes(*doubts)

        def planner(stage: int, run: PastRun) -> UnplannedPart:
            """Describe a run's undo as a part that `plan_parts` plans; `stage` is its turn."""
            app = run.mark.app.name if run.mark else ""  # `mark` names the app that it released.
            part = Part(UNPLANNED, ", ".join(run.targets), stage, app)
            return UnplannedPart(part, lambda _: self._plan_undo_of(run, namespace))

        planners = list(starmap(planner, enumerate(runs)))
        released_an_app = bool(runs[0].mark)
        title = f"undo {rollout if released_an_app else runs[0].title}"
        return Plan.joined(await plan_parts(planners), title).with_notes(*doubts)

    async def _plan_undo_of(self, run: PastRun, namespace: str) -> Plan:
        """Connect to a run's targets and plan its undo, with a note of its age."""
        # It needs consent if the run's record is damaged, or if the run wrote outside `namespace`.
        for target_ref in {entry.target_ref for entry in run.entries}:
            # The lambda gives the prefix of any error.
            await self.targets.open(target_ref, lambda: f"Run {run.id}: ")
        plan = await self._plan_reverse(run, unattended=False)
        return plan.with_notes(*undo_choice.notes_on(run, namespace))

    async def _plan_reverse(self, run: PastRun, *, unattended: bool) -> Plan:
        """Plan the states that reverse a run, with its app's rollback hooks.

        An `unattended` undo has nobody to review it: it runs no hooks, and risks no data.
        """
        await undo.check_targets(run, self.targets.get)
        # For an app's release, its revisions also fill in the secrets that the run's record masks.
        run, request, hooks = await app_revisions.undo_inputs(
            run, self.targets, with_hooks=not unattended
        )
        states = await undo.reverse(run, self.targets.get, unattended=unattended)
        return await self.plan([*states, *hooks], f"undo {run.title}", request)

    async def plan_with_next_option(self, plan: Plan, option: WriteOption) -> Plan:
        """Plan the same states again, with a write option switched to its next value in each.

        A write option is a choice of how to write, whose values the user steps through with a key.
        """

        def with_next_value(state: State) -> State:
            write_options = {**state.options.write_options, option.name: option.next_value}
            options = replace(state.options, write_options=write_options)
            return replace(state, options=options)

        # Planning has folded each patch into its resource's state, so take them apart again.
        states = [each for state in plan.declared.values() for each in state.with_patches_apart()]
        return await self._replan(plan, [with_next_value(state) for state in states])

    async def plan_with_restarts(self, plan: Plan, left_out: Collection[int] = ()) -> Plan:
        """Plan again, adding the restart of each workload that would keep a change's old config.

        Planning has put those restarts, as states, in the notes of the changes that cause them.
        Each is made to run after its causes. `left_out` has the state keys of the changes that the
        user has excluded, which cause no restart.
        """
        restarts: dict[int, State] = {}
        causes: dict[int, list[int]] = defaultdict(list)
        for change in plan.without(left_out).changes:
            for restart in (each for note in change.notes for each in note.restarts):
                restarts[restart.key] = restart
                causes[restart.key].append(change.state.key)
        as_loaded = filter(None, (plan.declared.get(change.state.key) for change in plan.changes))
        # Planning has folded each patch into its resource's state, so take them apart again.
        states = [each for state in as_loaded for each in state.with_patches_apart()]
        states += [replace(state, requires=tuple(causes[key])) for key, state in restarts.items()]
        return await self._replan(plan, states)

    async def _replan(self, original: Plan, states: Sequence[State]) -> Plan:
        """Plan these states with the original plan's title, app and parts, and its overall notes.

        Each part is planned again with the states that it declared, and those that require one of
        them, such as restarts. A part that gets no states is left as it is.
        """
        if original.parts:
            parts = []
            for part in original.parts:
                declared_keys = part.plan.declared.keys()
                if its_states := [s for s in states if declared_keys & {s.key, *s.requires}]:
                    part = replace(part, plan=await self._replan(part.plan, its_states))
                parts.append(part)
            plan = Plan.joined(parts, original.title)
        else:
            request = original.release.request if original.release else None
            plan = await self.plan(states, original.title, request)
        return plan.with_notes(*original.notes, *original.consents)

    async def plan_fix(self, fix: Fix) -> Plan:
        """Plan a problem's fix on the problem's cluster, from its resources as they are now."""
        target = await self.targets.on(fix.target).cluster()
        states = await target.fix_states(fix)
        return await self.plan(
            [replace(each, target_ref=target.target_ref) for each in states], fix.description
        )

    async def plan_suggested_fix(self, change: Change, suggested_fix: State) -> Plan:
        """Plan the state that a stuck change's diagnosis suggests, on that change's target."""
        return await self.plan(
            [replace(suggested_fix, target_ref=change.state.target_ref)], f"unblock {change.state}"
        )
