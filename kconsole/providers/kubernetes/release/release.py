"""Plans the release of an app: marks its members, runs its hooks, prunes, and makes a revision.

A state declares one object, and a change is its preview. An app's objects are its members, which
its inventory ConfigMap lists. A revision is a Secret that records one release, as in Helm.
"""

from collections.abc import Sequence
from dataclasses import replace

from kconsole.model.body import dig
from kconsole.model.change import Action, Change
from kconsole.model.chart import Rendering
from kconsole.model.errors import RefusedError
from kconsole.model.masking import MIN_SECRET_LENGTH, redact
from kconsole.model.release import Conclusion, ReleaseKind, ReleaseRequest
from kconsole.model.state import State, TargetRef
from kconsole.model.task import NoWriteReason, RunPhase, Turn
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef, ref_of
from kconsole.providers.kubernetes.marks.hooks import fingerprint
from kconsole.providers.kubernetes.marks.reruns import runs_with_each_release
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.release import checks, hooks, notes, release_record, revision
from kconsole.providers.kubernetes.release.history import AppHistory
from kconsole.providers.kubernetes.release.inventory import Inventory, LastRun
from kconsole.providers.kubernetes.release.planned import PlannedKubernetesRelease
from kconsole.providers.kubernetes.release.pruning import Pruning
from kconsole.providers.kubernetes.release.release_record import ReleaseRecord, RevisionStatus
from kconsole.providers.kubernetes.release.running_objects import is_running

_ALREADY_RAN = NoWriteReason("not run", "it has run to its end, and its TTL has removed it")


class KubernetesRelease:
    """Plans one release of an app: an apply, a rollback, an undo or a delete."""

    def __init__(
        self,
        cluster: Cluster,
        target_ref: TargetRef,
        request: ReleaseRequest,
        history: AppHistory,
        inventory: Inventory,
        back_to: ReleaseRecord | None,
    ) -> None:
        """Start planning a release from what the cluster keeps of the app.

        `inventory` includes the members that only Helm's record has. `back_to` is the revision that
        a rollback returns to.
        """
        self._cluster = cluster
        self._target_ref = target_ref
        self._request = request
        self._history = history
        self._inventory = inventory
        self._rollback_record = back_to
        self._pruning = Pruning(cluster, target_ref, request, inventory)
        self._chart_render: Rendering | None = None  # None for plain files.
        self._is_install = False
        self._hooks_hash = ""  # It tells whether the hooks' manifests have changed.

    async def arrange(self, states: Sequence[State]) -> Sequence[State]:
        """Check the states, mark them as the app's members, order its hooks, and add its prunes.

        For a delete of the app, only its delete hooks and the deletes of its members are returned.
        An undo prunes nothing.
        """
        on_cluster = [state for state in states if state.target_ref == self._target_ref]
        hook_states, kind = list(filter(hooks.is_hook, on_cluster)), self._request.kind
        if kind is ReleaseKind.DELETE:
            if self._request.has_files:
                checks.check_files_are_the_apps(on_cluster, self._inventory)
            arranged = hooks.arranged(hook_states, hooks.ON_DELETE)
            delete_hooks = [state for state in arranged if state.run_phase in hooks.ON_DELETE]
            return [*delete_hooks, *await self._pruning.states_for(delete_hooks)]
        self._chart_render = next(
            (state.chart.rendering for state in on_cluster if state.chart), None
        )
        self._hooks_hash = hooks.hash_of(on_cluster)
        lacks_namespace = False
        if kind is ReleaseKind.APPLY:
            checks.check_app_namespace(on_cluster, self._request, self._history)
            checks.check_render_is_current(self._chart_render, self._history)
            # `earlier` is what the apps that this one needs will write, which may be the namespace.
            lacks_namespace = await checks.must_create_namespace(
                self._cluster, on_cluster, self._inventory, self._request.earlier
            )
            self._is_install = await self._is_first_install(on_cluster, has_hooks=bool(hook_states))
        placed = {state.key: state for state in hooks.arranged(hook_states, self._hook_events)}
        # Swap each hook for its ordered form. Copies, which run it in a second phase, come last.
        states = [*(placed.pop(state.key, state) for state in states), *placed.values()]
        states = [self._as_member(state, lacks_namespace=lacks_namespace) for state in states]
        prunes = [] if kind is ReleaseKind.UNDO else await self._pruning.states_for(states)
        return [*states, *prunes]

    async def revise(self, changes: Sequence[Change]) -> Sequence[State]:
        """Return the states to plan again, now that all changes are known.

        Those are prunes that must run early or not at all, finished Jobs that their TTL has
        removed, and hooks, which run only if something changes.
        """
        if early_prunes := self._pruning.brought_forward(changes):
            return early_prunes  # The engine plans these again, and then asks for the rest.
        cancelled_prunes = self._pruning.withheld(changes)
        finished_jobs = [c.state for c in changes if self._recreates_finished_job(c)]
        not_written = {state.key for state in (*cancelled_prunes, *finished_jobs)}
        hook_changes = [
            change
            for change in changes
            if change.state.task.is_hook and not (change.state.task.no_write_reason or change.error)
        ]
        others = [c for c in changes if not c.state.task.is_hook and c.state.key not in not_written]
        are_hooks_due = hooks.warrants_a_release(others) or (
            bool(hook_changes) and self._are_hooks_due(hook_changes)
        )
        # When hooks run, so does a finished Job that is marked to run with each release.
        skipped_jobs = [
            job.with_task(no_write_reason=_ALREADY_RAN)
            for job in finished_jobs
            if not (are_hooks_due and runs_with_each_release(job))
        ]
        # An apply of only some of the app's files (not `is_whole`) runs no hooks.
        revised_hooks = hooks.revised(hook_changes, due=are_hooks_due and self._request.is_whole)
        return [*cancelled_prunes, *skipped_jobs, *revised_hooks]

    def conclude(self, changes: Sequence[Change]) -> Conclusion:
        """Finish the plan: add its consents and notes, and gather what its run must record.

        The app `is_restorable` if an undo could take its Secrets' values from an earlier good
        revision.
        """
        # These identify the planned states, so that a run which skips one is known to be partial.
        keys = frozenset(change.state.key for change in changes if not change.state.is_prune)
        record, why_no_revision = self._next_revision(changes)
        is_restorable = record is not None and any(each.is_good for each in self._history.records)
        changes = [
            notes.on_change(change, is_restorable=is_restorable)
            for change in self._pruning.with_consents(changes)
        ]
        where = self._inventory.namespace, self._inventory.object_name
        # This is what the run needs in order to store the app's inventory and its new revision.
        planned = PlannedKubernetesRelease(
            request=self._request,
            target_ref=self._target_ref,
            label=self._cluster.client.context.name,
            inventory_address=self._cluster.address(gvk.CONFIG_MAP_API, *where),
            history=self._history,
            inventory=self._inventory,
            candidates=dict(self._pruning.candidates),
            declared=self._pruning.declared,
            keys=keys,
            hooks_hash=self._hooks_hash,
            is_install=self._is_install,
            record=record,
            chart_notes=self._chart_notes(changes) if record else "",
            secret_values=self._chart_render.secret_values if self._chart_render else frozenset(),
        )
        release_notes = notes.on_release(
            planned, changes, self._chart_render, self._pruning.incomplete_reason, why_no_revision
        )
        return Conclusion(changes, list(release_notes), planned)

    @property
    def _hook_events(self) -> hooks.Events:
        """Choose the hooks to run: those of an install, an upgrade, or a rollback or undo."""
        if self._request.kind is not ReleaseKind.APPLY:
            return hooks.ON_ROLLBACK
        if self._is_install:
            return hooks.ON_INSTALL
        # After an install that never ended well, an upgrade runs the post-install hooks too.
        is_unfinished = self._inventory.installing
        return hooks.ON_UPGRADE_OF_UNFINISHED_INSTALL if is_unfinished else hooks.ON_UPGRADE

    async def _is_first_install(self, states: Sequence[State], *, has_hooks: bool) -> bool:
        """Tell whether this release installs the app, and does not upgrade it.

        A chart's render has decided that already. For plain files with no record, running workloads
        make it an upgrade; that is checked only if there are hooks, for which alone it matters.
        """
        if self._chart_render:
            return not self._chart_render.is_upgrade
        if self._history.is_installed:
            return False
        bodies = [s.body for s in states if s.present and not (s.is_patch or s.error)]
        return not (has_hooks and await is_running(self._cluster, self._history, bodies))

    def _as_member(self, state: State, *, lacks_namespace: bool) -> State:
        """Make a state a member of the app, by its `app` option, if it is a file's whole object.

        The namespace for the app's inventory, if the cluster `lacks_namespace`, and a chart's CRDs
        get an early `turn`, which is a state's place in the order of the run.
        """
        # A delete is not `present`. An `edit_base` shows that it comes from the console or an undo.
        is_whole_object = state.present and not (state.error or state.is_patch or state.edit_base)
        # A namespace that `--create-namespace` makes is no member.
        is_only_namespace = state.run_phase is RunPhase.APP_NAMESPACE
        if not is_whole_object or is_only_namespace or state.target_ref != self._target_ref:
            return state
        if lacks_namespace and self._inventory.is_its_namespace(ObjectRef.at(state.address)):
            state = state.with_task(turn=Turn(RunPhase.APP_NAMESPACE))
        elif state.chart and state.chart.is_crd:
            state = state.with_task(turn=Turn(RunPhase.CRDS))
        return replace(state, options=replace(state.options, app=self._history.app))

    def _recreates_finished_job(self, change: Change) -> bool:
        """Tell whether a change would only bring back a finished Job that its TTL has removed.

        `member.finished` is the inventory's hash of the manifest that ran. A hook runs again
        regardless.
        """
        member = self._inventory.members.get(ref_of(change))
        if not (member and member.finished and change.action is Action.CREATE):
            return False
        return not change.state.task.is_hook and member.finished == fingerprint([change.state.body])

    def _are_hooks_due(self, hook_changes: Sequence[Change]) -> bool:
        """Tell whether the hooks run although no other object changes.

        They do unless this is an upgrade whose last run succeeded with the same hooks, and for a
        chart, with the same templates and values.
        """
        is_upgrade = self._request.kind is ReleaseKind.APPLY and not self._is_install
        if not is_upgrade or any(map(hooks.has_changed_in_place, hook_changes)):
            return True
        if self._chart_render and (latest := self._history.latest):
            new = replace(latest, document=self._chart_render.record)
            is_same = new.has_the_inputs_of(latest) and not revision.has_other_hooks(new, latest)
            return latest.status != RevisionStatus.DEPLOYED or not is_same
        return (self._inventory.last_run, self._inventory.hooks) != (LastRun.OK, self._hooks_hash)

    def _next_revision(self, changes: Sequence[Change]) -> tuple[ReleaseRecord | None, str]:
        """Build the revision that the plan makes, and say why none can be stored, if that is so.

        It is None if none is needed or can be stored. Its content is the revision rolled back to,
        the chart's render, or the plain files' objects. A delete, or an apply of only some files,
        makes none. Raise RefusedError if a chart's cannot be stored.
        """
        request, history = self._request, self._history
        if self._rollback_record:
            # Helm 4 reuses the last `apply_method`, which must match how the objects are owned now.
            method = dig(history.latest and history.latest.document, "apply_method")
            restored = self._rollback_record.document | {"apply_method": method}
            document = {key: value for key, value in restored.items() if value is not None}
        elif request.kind is not ReleaseKind.APPLY or not request.is_whole:
            return None, ""
        elif self._chart_render:
            document = self._chart_render.record
        else:
            document = release_record.plain_document(revision.objects_of(changes))
        record = release_record.following(
            history.latest, history.app, document, is_helm=history.is_helm
        )
        is_needed = (
            self._rollback_record
            or hooks.warrants_a_release(changes)
            or _latest_failed_or_differs(record, history.latest)
        )
        if not is_needed:
            return None, ""
        # Revisions are kept in Secrets, which have a size limit and may be forbidden to the user.
        problem = history.why_no_records or checks.why_too_large(record)
        if problem and history.is_helm:
            raise RefusedError(f"Helm's record of '{history.app.name}' cannot be kept: {problem}.")
        return (None if problem else record), problem

    def _chart_notes(self, changes: Sequence[Change]) -> str:
        """Return the chart's NOTES.txt with secrets cut out; empty for files or a rollback."""
        if self._chart_render is None or self._rollback_record:
            return ""
        secrets = self._chart_render.secrets.union(*(change.secrets for change in changes))
        text = str(dig(self._chart_render.record, "info", "notes", default=""))
        return redact(text, [each for each in secrets if len(each) >= MIN_SECRET_LENGTH])


def _latest_failed_or_differs(record: ReleaseRecord, latest: ReleaseRecord | None) -> bool:
    """Tell whether the latest revision is missing, not deployed, or unlike the new `record`."""
    if latest is None or latest.status != RevisionStatus.DEPLOYED:
        return True
    is_same = record.has_the_inputs_of(latest) and record.has_the_objects_of(latest)
    return not is_same or revision.has_other_hooks(record, latest)
