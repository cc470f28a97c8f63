"""Turns states into a plan: resolves, orders and previews them, and writes nothing.

A state is the wish that one resource be present or absent; a patch sets only a part of one. To
resolve a state is to fill in its address, and convert its body to what the target's API takes.
A target is a cluster or account, and its planner makes the previews. A state's `task` says when it
runs, or with a `no_write_reason` that it is only listed. A `release` is a new revision of an app.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from kconsole.engine.copied_secrets import with_copies_masked
from kconsole.engine.implied import with_implied
from kconsole.engine.obstacles import follow_what_lifts
from kconsole.engine.ordering import implied_edges, order, refuse_cycle, sort_again
from kconsole.engine.outputs import Outputs
from kconsole.engine.phases import in_phases
from kconsole.model.change import Change, Note
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.errors import ForbiddenError, KconsoleError, StateError
from kconsole.model.masking import WITHHELD, decode_base64, paths_containing, redact, values_at
from kconsole.model.plan import ImpactCheck, Plan, Prerequisite, Until
from kconsole.model.provider import BlockedError, Dependencies, Planner, Provider
from kconsole.model.release import Arranger, Release, RunsHooks
from kconsole.model.sensitive import sensitive_paths, unknown_name_notes
from kconsole.model.state import Address, State, TargetRef
from kconsole.model.unknown import has_unknown

_log = logging.getLogger(__name__)

Providers = Callable[[TargetRef], Provider]
"""Returns the provider for a state's target."""

CONCURRENCY = 24
"""Requests in flight: enough to hide a slow link, few enough to stay fair to the server."""


async def plan(
    states: Sequence[State],
    providers: Providers,
    title: str = "",
    release: Release | None = None,
    earlier: Sequence[Change] = (),
) -> Plan:
    """Preview what the states would do. A mistake in one state becomes its change's error.

    `earlier` are the writes of other plans, which will have been made before this one runs.
    Raise InputError for a duplicate or a cycle, and TargetError if a target cannot be reached.
    """
    # Keep the user's own states. What an earlier plan added, such as prunes, is worked out afresh.
    states = [state for state in states if state.task.is_given]
    planning = Planning(states, providers, earlier=earlier)
    try:
        resolved = await planning.resolve_all()
        # An arranger orders and adds states: a `release` does for its app, a planner for hooks.
        arrangers = [*([release] if release else []), *planning.arrangers]
        for arranger in arrangers:
            resolved = await planning.resolve_added(await arranger.arrange(resolved))
        declared, merged = _merge_patches(planning.states, resolved)
        previews = _Previews(planning, declared, merged, await planning.dependencies(merged))
        await previews.make(merged)
        # Given the previews, an arranger may change whether and when states run, such as hooks.
        for arranger in arrangers:
            while revised := previews.with_changed_task(await arranger.revise(previews.changes)):
                await previews.make(revised)
    except* KconsoleError as failures:
        raise failures.exceptions[0] from None
    planned, edges = in_phases(previews.changes, previews.edges)
    whole = Plan(await planning.review(planned, planned), edges, declared, title)
    whole = _finished_by_release(whole, release) if release else whole
    whole = _with_added(whole, planning.clean_ups(whole.changes))
    whole = replace(whole, impact_check=await planning.impact_check(whole.changes))
    whole = whole.with_foreseen_notes(whole.changes).with_general_notes_on_top()
    whole = with_implied(whole, await _plan_implied(whole, providers))
    # A state's `warnings` say what loading could not read, which the user must accept as a risk.
    risks = (Consent(ConsentKind.PARTIAL_INPUT, text) for s in states for text in s.warnings)
    masked = with_copies_masked(whole.changes, planning.secrets_without_preview(whole.changes))
    return replace(whole, changes=masked).with_notes(*risks)


def _finished_by_release(plan: Plan, release: Release) -> Plan:
    """Replace a plan's changes with an app's final ones, and add the app's notes and revision."""
    final_changes, notes, planned_release = release.conclude(plan.changes)
    emptied = replace(plan.with_notes(*notes), changes=(), release=planned_release)
    return _with_added(emptied, final_changes)


def _with_added(plan: Plan, changes: Sequence[Change]) -> Plan:
    """Add changes to a plan. Those whose states are new to it get no prerequisites."""
    # A `turn` is a place in the run: a phase, such as the pre-hooks, and a sync wave within it.
    added = {c.state.key: c.state for c in changes if c.state.key not in plan.declared}
    return replace(
        plan,
        changes=tuple(sorted((*plan.changes, *changes), key=lambda each: each.state.task.turn)),
        prerequisites={**plan.prerequisites, **dict.fromkeys(added, ())},
        declared={**plan.declared, **added},
    )


class _Previews:
    """The changes of one plan, each previewed after those that it follows."""

    def __init__(
        self,
        planning: "Planning",
        declared: dict[int, State],
        states: Sequence[State],
        dependencies: dict[int, Dependencies],
    ) -> None:
        """Order the resolved `states`. `declared` has the same states as loaded, by key."""
        self._ordered, self.edges = order(states, dependencies)
        # `edges` are each state's prerequisites. These are the inferred ones, like its namespace.
        self._inferred = implied_edges(states, dependencies)
        self._planning = planning
        self._declared = declared
        self._previewing: dict[int, asyncio.Task[Change]] = {}

    @property
    def changes(self) -> list[Change]:
        """Return each state's finished preview, prerequisites first."""
        return [self._previewing[state.key].result() for state in self._ordered]

    def with_changed_task(self, states: Sequence[State]) -> list[State]:
        """Pick the states whose `task` (whether and when each runs) changed since their preview."""
        tasks = {state.key: state.task for state in self._ordered}
        return [state for state in states if state.task != tasks[state.key]]

    async def make(self, states: Sequence[State]) -> None:
        """Preview these states, replacing any earlier previews of them.

        Where the target refuses one for a reason that another change removes, such as a quota,
        the refused one is made to follow that change, and is previewed again.
        """
        latest = {state.key: state for state in states}
        self._ordered = [latest.get(state.key, state) for state in self._ordered]
        unplanned = set(latest)
        while unplanned:
            async with asyncio.TaskGroup() as group:
                for state in self._ordered:
                    if state.key in unplanned:
                        self._previewing[state.key] = group.create_task(self._make_one(state))
            # This adds to `edges`, and returns the keys of the moved changes and their followers.
            if unplanned := follow_what_lifts(self.changes, self.edges):
                self._ordered = sort_again(self._ordered, self.edges)

    async def _make_one(self, state: State) -> Change:
        """Preview a state, given the previews of its prerequisites.

        The preview starts without the prerequisites that only order the run, or else a chain of
        `depends-on` would take a round trip for each link. If the preview or any prerequisite then
        has an error, the preview is repeated with all of them.
        """
        declared, edges = self._declared[state.key], self.edges[state.key]
        needed_edges = (edge for edge in edges if not self._is_order_only(state, edge.key))
        needed = {edge: await self._previewing[edge.key] for edge in needed_edges}
        change = await self._planning.plan(declared, state, needed)
        if len(needed) < len(edges):
            all_prerequisites = {edge: await self._previewing[edge.key] for edge in edges}
            if any(each.error for each in (change, *all_prerequisites.values())):
                change = await self._planning.plan(declared, state, all_prerequisites)
        _log.debug("planned %s: %s", change.state, "error" if change.error else change.action)
        self._planning.outputs.learn_planned(change)  # For the states that refer to its values.
        return change

    def _is_order_only(self, state: State, prerequisite: int) -> bool:
        """Tell whether a state follows another only for an annotation such as `depends-on`."""
        # Annotations add to `requires` after loading. A state that has a `require` of its own, a
        # patch or a `${...}` reference may truly need its prerequisites, so for it say no.
        declared = self._declared[state.key]
        if declared.requires or state.patches or self._planning.outputs.referents(declared):
            return False
        return prerequisite in state.requires and prerequisite not in self._inferred[state.key]


async def _plan_implied(whole: Plan, providers: Providers) -> dict[int, Change]:
    """Preview the further states that changes imply, such as a claim's growth, by state key."""
    by_key = {change.state.key: change for change in whole.changes}
    previews = {}
    for change in (change for change in whole.changes if change.implied):
        upstream = {edge: by_key[edge.key] for edge in whole.prerequisites[change.state.key]}
        planning = Planning(change.implied, providers)
        for state in await planning.resolve_all():
            # It comes from no file, so it also serves as its own declared form.
            previews[state.key] = await planning.plan(state, state, upstream)
    return previews


class Planning:
    """Plans a set of states on their targets, with one planner for each target."""

    def __init__(
        self,
        states: Sequence[State],
        providers: Providers,
        outputs: Outputs | None = None,
        earlier: Sequence[Change] = (),
    ) -> None:
        """Take in `earlier` the writes that other plans will have made before this one runs."""
        self._earlier_writes = earlier
        self.outputs = outputs or Outputs(states)  # The values for `${type:id:path}` references.
        self.states = list(states)
        self._providers = providers
        self._planners: dict[Provider, Planner] = {}
        self._request_slots = asyncio.Semaphore(CONCURRENCY)

    async def resolve_all(self) -> list[State]:
        """Fill in each state's address and references. A failure becomes its `error`."""
        by_key = {state.key: state for state in self.states}
        referents = {key: self.outputs.referents(state) for key, state in by_key.items()}
        refuse_cycle(by_key, {k: dict.fromkeys(keys, Until.READY) for k, keys in referents.items()})
        tasks: dict[int, asyncio.Task[State]] = {}

        async def resolve_one(state: State) -> State:
            for key in referents[state.key]:  # The states that its `${...}` references name.
                await tasks[key]
            try:
                resolved, _ = await self._resolve(state)
                if has_unknown(list(resolved.address)):
                    raise StateError(f"{state.source.at()}its name is only known after apply")
            except (StateError, ForbiddenError) as error:
                return replace(state, error=str(error))
            # If others refer to it, give them its values, and say which of those are secret.
            if state.key in self.outputs.referenced:
                planner = self._planner(state)
                secret_paths = [*planner.secret_paths(resolved), *resolved.options.marked_paths]
                self.outputs.learn_declared(state, planner.outputs(resolved), secret_paths)
            return resolved

        async with asyncio.TaskGroup() as group:
            tasks.update({key: group.create_task(resolve_one(s)) for key, s in by_key.items()})
        return [task.result() for task in tasks.values()]

    @property
    def arrangers(self) -> list[Arranger]:
        """Return the planners in use that can reorder states, by hooks and sync waves."""
        return [planner for planner in self._planners.values() if isinstance(planner, Arranger)]

    def clean_ups(self, changes: Sequence[Change]) -> list[Change]:
        """Ask each planner for the deletes of its hooks, such as Helm's Jobs, at the run's end."""
        hooks = [change for change in changes if change.state.task.is_hook]
        return [
            clean_up
            for planner in self._planners.values()
            if isinstance(planner, RunsHooks)
            for clean_up in planner.clean_ups(
                [c for c in hooks if self._planner(c.state) is planner]
            )
        ]

    async def resolve_added(self, states: Sequence[State]) -> list[State]:
        """Resolve the states that are new to this plan, such as prunes; return all, in order."""
        known = {state.key for state in self.states}
        added = [state for state in states if state.key not in known]
        self.states += added
        unresolved = [state for state in added if not state.type]  # Resolving fills in the type.
        resolved = {state.key: await self._planner(state).resolve(state) for state in unresolved}
        return [resolved.get(state.key, state) for state in states]

    async def dependencies(self, states: Sequence[State]) -> dict[int, Dependencies]:
        """Ask the planners what each resolved state provides and needs, by its key."""
        # One that is invalid, is left alone or only cleans up a hook keeps this empty default.
        by_key = {state.key: Dependencies() for state in states}
        for planner in self._planners.values():
            if own := [s for s in states if _affects_others(s) and self._planner(s) is planner]:
                keys = (state.key for state in own)
                by_key.update(zip(keys, await planner.dependencies(own), strict=True))
        return by_key

    async def plan(
        self, declared: State, state: State, upstream: dict[Prerequisite, Change]
    ) -> Change:
        """Preview one state, given the previews of its prerequisites in `upstream`.

        `state` is resolved. `declared` is the same state as loaded, whose references are expanded
        again here, since more of their values may be known by now.
        """
        # This is the result if the target gives no preview, so no dry run has `verified` it.
        unplanned = Change(state, verified=False, target=self._providers(state.target_ref).label)
        if state.task.no_write_reason:
            return unplanned.without_write(state.task.no_write_reason)
        if problem := next((each.error for each in (state, *state.patches) if each.error), ""):
            return replace(unplanned, error=problem)
        for edge, other in upstream.items():
            if other.error and edge.key in state.requires:
                name = other.state.name_or_location
                return replace(unplanned, error=f"requires {name}, which failed", skipped=True)
        secrets: set[str] = set()
        try:
            async with self._request_slots:
                if self.outputs.referents(declared) and (state.present or state.is_patch):
                    state, secrets = await self._resolve_again(declared, state)
                change = await self._planner(state).plan(
                    state, [*self._earlier_writes_for(state), *upstream.values()]
                )
        except (StateError, ForbiddenError) as error:
            for each in (state, *state.patches):
                secrets |= values_at(each.options.marked_paths, each.body)
            # By the refusal's cause, such as a quota, the caller finds a change that removes it.
            obstacle = error.obstacle if isinstance(error, BlockedError) else None
            return replace(unplanned, error=redact(str(error), secrets), obstacle=obstacle)
        return replace(
            _with_secrets_marked(change, declared, state, secrets), target=unplanned.target
        )

    async def review(
        self, changes: Sequence[Change], whole: Sequence[Change]
    ) -> tuple[Change, ...]:
        """Let each planner add notes to its valid `changes`, given all of the plan's (`whole`)."""
        reviewed = {change.state.key: change for change in changes}
        for planner in self._planners.values():
            planned = (c for c in changes if not c.error and _affects_others(c.state))
            own = [c for c in planned if self._planner(c.state) is planner]
            reviewed.update(
                (change.state.key, change) for change in await planner.review(own, whole)
            )
        return tuple(reviewed.values())

    async def impact_check(self, changes: Sequence[Change]) -> ImpactCheck | None:
        """Build the function that says what these changes would break; None if they cannot.

        That function takes the changes that are to run, since some may be left out, and returns
        notes by state key. Each planner checks its own target's changes, after earlier plans' ones.
        """
        impact_checks: list[tuple[ImpactCheck, list[Change], set[int]]] = []
        for planner in self._planners.values():
            resolved = (change for change in changes if _affects_others(change.state))
            own = [change for change in resolved if self._planner(change.state) is planner]
            earlier = self._earlier_writes_for(own[0].state) if any(c.writes for c in own) else []
            if check := await planner.impact_check([*earlier, *own]):
                impact_checks.append((check, earlier, {change.state.key for change in own}))

        def foresee(running: Sequence[Change]) -> dict[int, Sequence[Note]]:
            notes: dict[int, Sequence[Note]] = {}
            for impact_check, earlier, keys in impact_checks:
                notes.update(impact_check([*earlier, *(c for c in running if c.state.key in keys)]))
            return notes

        return foresee if impact_checks else None

    def secrets_without_preview(self, changes: Sequence[Change]) -> set[str]:
        """Collect the secret values that the failed and the left-alone states declare.

        Other changes may hold copies of them, and only a preview reports its own secrets.
        """
        states = (c.state for c in changes if c.error or c.state.task.no_write_reason)
        values = (v for s in states for v in values_at(self._planner(s).secret_paths(s), s.body))
        # A value that came from a file often ends with a line break, which its copies lack.
        return {(decode_base64(value) or value).strip() for value in values} - {WITHHELD}

    def _planner(self, state: State) -> Planner:
        """Return the planner for a state's target, starting it on first use."""
        provider = self._providers(state.target_ref)
        if provider not in self._planners:
            own = [each for each in self.states if self._providers(each.target_ref) is provider]
            # It must also know what earlier plans will have made by then, such as CRDs.
            earlier = [change.state for change in self._earlier_writes_for(state)]
            self._planners[provider] = provider.planner([*earlier, *own])
        return self._planners[provider]

    def _earlier_writes_for(self, state: State) -> list[Change]:
        """Return the writes to a state's target by the plans that are to run before this one."""
        label = self._providers(state.target_ref).label
        return [change for change in self._earlier_writes if change.target == label]

    async def _resolve(self, declared: State) -> tuple[State, set[str]]:
        """Expand a state's references and resolve it. Also return the secrets that they gave."""
        if declared.error:
            raise StateError(declared.error)
        expanded, secrets = self.outputs.expand(declared)
        try:
            state = await self._planner(declared).resolve(expanded)
        except StateError as error:
            own_secrets = values_at(sensitive_paths(expanded, expanded.body), expanded.body)
            raise StateError(redact(str(error), secrets | own_secrets)) from None
        # Mark for masking the fields that hold those secrets, and those that the state calls
        # `sensitive`, if the resolved body still has their top-level field.
        sensitive = dict.fromkeys(sensitive_paths(state, expanded.body, state.body))
        still_sensitive = (path for path in sensitive if path[0] in state.body)
        if marked := (*still_sensitive, *paths_containing(state.body, secrets)):
            state = replace(state, options=replace(state.options, marked_paths=marked))
        return state, secrets

    async def _resolve_again(self, declared: State, state: State) -> tuple[State, set[str]]:
        """Expand a state's and its patches' references anew; also return the secrets they gave."""
        parts = [await self._resolve(each) for each in (declared, *declared.patches)]
        main, *patches = (resolved for resolved, _ in parts)
        secrets = {secret for _, taken in parts for secret in taken}
        # Only the content is renewed, with the fields to mask. The rest stays as it was planned.
        options = replace(state.options, marked_paths=main.options.marked_paths)
        renewed = replace(state, body=main.body, patches=tuple(patches), options=options)
        return renewed, secrets


def _with_secrets_marked(
    change: Change, declared: State, state: State, secrets: set[str]
) -> Change:
    """Mark for masking the fields that a state calls sensitive, or that hold any of `secrets`.

    `declared` is the state as loaded, and `secrets` are those that its references brought in.
    A name under `sensitive` that matches no field gets a note.
    """
    # Start with what is marked already: by the provider, by resolving, and by the state's maker.
    paths = [*change.secret_paths, *state.options.marked_paths, *state.options.secret_paths]
    for loaded, resolved in zip(
        (declared, *declared.patches), (state, *state.patches), strict=True
    ):
        bodies = (loaded.body, resolved.body, change.before, change.after)
        paths += sensitive_paths(resolved, *bodies)
        change = change.with_notes(*unknown_name_notes(resolved, *bodies))
    paths += (*paths_containing(change.before, secrets), *paths_containing(change.after, secrets))
    return replace(change, secret_paths=tuple(dict.fromkeys(paths))) if paths else change


def _affects_others(state: State) -> bool:
    """Tell whether a state is valid, is not left alone, and is no delete of a finished hook."""
    return not (state.error or state.task.no_write_reason or state.task.is_clean_up)


def _merge_patches(
    declared: Sequence[State], resolved: Sequence[State]
) -> tuple[dict[int, State], list[State]]:
    """Merge the states of each address into one, which carries the others as its patches.

    A patch sets only a part of a resource, so the state for all of it, if any, is the `head`.
    Return the merged states as they were declared, by key, and as they were resolved.
    """
    groups: dict[Address | int, list[State]] = defaultdict(list)
    for state in resolved:
        # Never merged: a state with no address, one that is left alone, or one that kconsole added.
        stands_alone = (
            not state.address.name or state.task.no_write_reason or not state.task.is_given
        )
        groups[state.key if stands_alone else state.address].append(state)
    head_key_of: dict[int, int] = {}
    for group in groups.values():
        group.sort(key=lambda state: state.is_patch)
        head_key_of.update((state.key, group[0].key) for state in group)
        _refuse_duplicates(*group)
    as_declared = {state.key: state for state in declared}
    merged_as_declared, merged = {}, []
    for head, *patches in groups.values():
        # Requiring a patch now means requiring the state into which it is merged.
        required_keys = (key for state in (head, *patches) for key in state.requires)
        requires = {head_key_of[key] for key in required_keys if key in head_key_of}
        merged.append(replace(head, patches=tuple(patches), requires=tuple(requires - {head.key})))
        merged_as_declared[head.key] = replace(
            as_declared[head.key], patches=tuple(as_declared[patch.key] for patch in patches)
        )
    return merged_as_declared, merged


def _refuse_duplicates(head: State, *others: State) -> None:
    """Raise InputError unless a resource's other states are patches: each changes only a part."""
    for other in others:
        # A patch that sets something cannot go with a state that deletes the whole object.
        if not other.is_patch or (other.present and not head.present and not head.is_patch):
            raise other.duplicate_error(head)
