"""Updates an app's inventory in a release's run: before the first write, and after the last.

The inventory is the ConfigMap that lists the app's objects (members), so that they can be pruned.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from kconsole.model.body import has_path
from kconsole.model.change import Action, Change
from kconsole.model.errors import (
    ForbiddenError,
    KconsoleError,
    RefusedError,
    StateError,
    TargetError,
)
from kconsole.model.health import Readiness
from kconsole.model.result import Result
from kconsole.model.task import RunPhase
from kconsole.model.write_gate import WriteStoppedError, gating_writes
from kconsole.providers.kubernetes.graph.edges import ObjectRef, ref_of
from kconsole.providers.kubernetes.marks.app_marks import owner_id
from kconsole.providers.kubernetes.marks.hooks import fingerprint, has_delete_hook
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.release import prune_rules
from kconsole.providers.kubernetes.release.inventory import Inventory, LastRun, Member
from kconsole.providers.kubernetes.release.inventory_store import read_inventory, update_inventory
from kconsole.providers.kubernetes.release.lease import Lease
from kconsole.providers.kubernetes.release.outcomes import MAKES_ANEW, is_seen_gone, uid_after
from kconsole.providers.kubernetes.release.planned import PlannedKubernetesRelease
from kconsole.providers.kubernetes.release.prune_candidates import Judge
from kconsole.providers.kubernetes.release.record_store import RecordStore
from kconsole.providers.kubernetes.release.revision_ledger import RevisionLedger


class ReleaseLedger:
    """Records a release's run in the app's inventory and revisions, and holds the app's Lease."""

    def __init__(
        self, store: RecordStore, release: PlannedKubernetesRelease, changes: Sequence[Change]
    ) -> None:
        """Prepare to record a run of these `changes`, which may be on any cluster or account.

        `namespace_change` is the key of the change that creates the app's namespace. That runs in
        a phase of its own, since nothing can be recorded before it. The prune judge tells whether
        an object that has left the app is still needed by one that is not pruned.
        """
        namespaces = (c for c in changes if c.state.run_phase is RunPhase.APP_NAMESPACE)
        self.namespace_change = next(
            (c.state.key for c in namespaces if c.action is Action.CREATE), None
        )
        self._cluster = cluster = store.cluster
        self._release = release
        self._changes = changes
        self._inventory = release.history.inventory
        self._lease = Lease(cluster.client, self._inventory.name, self._inventory.namespace)
        self._revision_ledger = RevisionLedger(store, release)
        self._has_writes = release.request.delete or any(change.writes for change in changes)
        self._has_writes |= release.record is not None  # A new revision is a write too.
        self._prune_judge = Judge(
            cluster, release.inventory, release.declared, deleting=release.request.delete
        )
        self._pruned_refs = {
            ref_of(each) for each in changes if each.state.is_prune and each.writes
        }

    async def open(self) -> None:
        """Lock other runs out, then record a pending revision and the members to be written."""
        try:
            await self._exclude_other_runs(take_lease=self._has_writes)
            if self._has_writes:
                await self._revision_ledger.open()
                await self._record_intent()
        except ForbiddenError as error:
            raise RefusedError(
                f"Nothing was written: an app needs a Lease and a ConfigMap of its own. {error}"
            ) from error

    async def _record_intent(self) -> None:
        """Store the members that the run may write. If that fails, end the pending revision too."""
        try:
            self._inventory = await update_inventory(
                self._cluster, self._inventory, self._with_intended_members
            )
        except KconsoleError:
            # Even after an interrupt, mark the revision failed: a pending one locks Helm out.
            with gating_writes(None), suppress(KconsoleError):
                await self._revision_ledger.record_results(results=())
            raise

    async def confirm(self, change: Change) -> None:
        """Check a prune again just before its delete; raise StateError if it should now stay.

        The object may have left the app since the plan, or be held: needed by one that stays.
        """
        if change.state.is_prune and change.live:
            entry = self._release.candidates[ref_of(change)].member  # Its entry in the inventory.
            why = prune_rules.why_no_longer_a_member(change.live, entry, self._inventory.id)
            if why := why or await self._prune_judge.why_held(change.live, self._pruned_refs):
                raise StateError(f"not deleted, because the plan is stale: {why}. Plan again.")

    async def check_locked(self) -> None:
        """Raise WriteStoppedError if the run may have lost the app's Lease."""
        await self._lease.check_held()

    async def record_results(self, results: Sequence[Result]) -> None:
        """Record the run's results in its revision and the inventory, or drop a deleted app's.

        A run that wrote nothing takes the Lease only if it has something new to record. The
        inventory's `version` is its ConfigMap's resourceVersion; empty if that does not exist.
        """
        ended_well = self._release.has_ended_well(results)
        pruned = (each.change for each in results if each.written and each.change.state.is_prune)
        if any(map(self._is_inventory_namespace, pruned)):
            return  # The inventory and the Lease go with their namespace.

        await self._revision_ledger.record_results(results)

        def with_results(stored: Inventory) -> Inventory | None:
            """Apply the run's results to a stored inventory; None if the app is now deleted."""
            return self._with_results(stored, results, ended_well=ended_well)

        try:
            if not self._has_writes:
                is_missing = not self._inventory.version
                is_outdated = is_missing or with_results(self._inventory) != self._inventory
                if not (ended_well and is_outdated):
                    return
                await self._exclude_other_runs(take_lease=True)
            self._inventory = await update_inventory(self._cluster, self._inventory, with_results)
            if not self._inventory.version:  # The inventory has just been deleted, with its app.
                await self._revision_ledger.forget_all()
        except (TargetError, WriteStoppedError) as error:
            raise TargetError(
                f"The end of the run could not be recorded in the app's inventory: {error}"
            ) from error

    async def close(self) -> None:
        """Release the app's Lease, if this run took it."""
        await self._lease.release()

    async def _exclude_other_runs(self, *, take_lease: bool) -> None:
        """Raise RefusedError if another run is under way, or has been since the plan was made.

        The Lease tells the first. The inventory ConfigMap's resourceVersion (`version`, empty if it
        does not exist) tells the second.
        """
        await (self._lease.acquire() if take_lease else self._lease.check_free())
        now = await read_inventory(self._cluster, self._inventory.name, self._inventory.namespace)
        if self._inventory.helm_record and not now.version:
            self._inventory = now  # It was garbage-collected with its owner, Helm's Secret.
        if now.version != self._inventory.version:
            raise RefusedError(
                f"Nothing was written: another run has changed the app '{now.name}' since this "
                "plan was made. Plan again."
            )

    def _with_intended_members(self, stored: Inventory) -> Inventory:
        """Return the inventory to store before the first write, so that a crash loses no member.

        It has every object that the run may write, with no uid for those that are created anew. The
        run counts as unfinished, and an install as `installing`, until it ends well.
        """
        members = {**stored.members, **self._release.inventory.members}
        for change in filter(self._is_member, self._changes):
            known = members.get(ref_of(change), Member())
            known = Member() if change.action in MAKES_ANEW else replace(known, uid=change.uid)
            members[ref_of(change)] = _with_hook_and_crd_flags(known, change)
        return replace(
            stored,
            members=members,
            last_run=LastRun.UNFINISHED,
            installed=stored.installed and not self._release.is_install,
            installing=stored.installing or self._release.is_install,
            helm_record=self._latest_helm_secret,  # It becomes the ConfigMap's owner.
            environment=self._release.request.environment or stored.environment,
            # The paths of the chart's values that have ever come from an encrypted file.
            secret_values=stored.secret_values | self._release.secret_values,
        )

    def _with_results(
        self, stored: Inventory, results: Sequence[Result], *, ended_well: bool
    ) -> Inventory | None:
        """Return the inventory as the run's results leave it; None if the app is now deleted.

        Only a run that `ended_well` marks the app installed, and records its hooks, its
        environment, its Helm Secret, and which chart values came from encrypted files. A delete
        that did not cover every member counts as failed.
        """
        if self._release.request.delete and ended_well and self._has_deleted_all(results):
            return None
        members = self._members_after(stored, results, ended_well=ended_well)
        if not ended_well or self._release.request.delete:
            return replace(stored, members=members, last_run=LastRun.FAILED)
        return replace(
            stored,
            members=members,
            installed=True,
            installing=False,
            helm_record=stored.helm_record or self._latest_helm_secret,
            secret_values=stored.secret_values | self._release.secret_values,
            last_run=LastRun.OK,
            environment=self._release.request.environment or stored.environment,
            hooks=self._release.hooks_hash,
            has_delete_hooks=any(has_delete_hook(result.change.state.body) for result in results),
        )

    def _members_after(
        self, stored: Inventory, results: Sequence[Result], *, ended_well: bool
    ) -> dict[ObjectRef, Member]:
        """Return the app's members after the run: those written are updated, those deleted dropped.

        A candidate is a member that the files no longer have. It is dropped once it is gone or
        disowned (marked to be kept, or another app's). If a run that `ended_well` spared it, its
        prune is `deferred` to a later release.
        """
        members = {**self._release.inventory.members, **stored.members}
        spared = {ref_of(each.change) for each in results if each.change.state.task.no_write_reason}
        for candidate in self._release.candidates.values():
            if candidate.is_gone or candidate.why_disowned:
                members.pop(candidate.ref, None)
            elif candidate.ref in spared and ended_well and candidate.ref in members:
                members[candidate.ref] = replace(members[candidate.ref], deferred=True)
        for result in results:
            ref = ref_of(result.change)
            if is_seen_gone(result) and result.change.state.target_ref == self._release.target_ref:
                members.pop(ref, None)
            elif self._is_member(result.change):
                members[ref] = _member_after(result, members.get(ref, Member()))
        return members

    @property
    def _latest_helm_secret(self) -> tuple[str, str] | None:
        """Return the name and uid of the latest Helm record; None if the app is no Helm release."""
        latest = self._revision_ledger.latest if self._release.history.is_helm else None
        return (latest.name, latest.metadata["uid"]) if latest else None

    def _has_deleted_all(self, results: Sequence[Result]) -> bool:
        """Tell whether the run included a delete for every member that the plan meant to delete."""
        # Candidates are the members that the files no longer have. One that could not be read may
        # still exist, so it counts as wanted.
        candidates = self._release.candidates.values()
        wanted = {each.ref for each in candidates if each.is_pruned or each.unreadable}
        return wanted <= {ref_of(result.change) for result in results if result.change.writes}

    def _is_member(self, change: Change) -> bool:
        """Tell whether a change sets its object's app, and leaves it labelled as this app's."""
        # Without `options.app`, a change only keeps whatever label the object has.
        return bool(change.state.options.app) and owner_id(change.after) == self._inventory.id

    def _is_inventory_namespace(self, change: Change) -> bool:
        """Tell whether a change is to the namespace that holds the app's inventory."""
        return self._inventory.is_its_namespace(ref_of(change))


def _member_after(result: Result, known: Member) -> Member:
    """Build a member's inventory entry from its result; `known` is its entry so far.

    A Job with a TTL that has completed gets its manifest's hash, so that it is not run again once
    it is gone.
    """
    change, health = result.change, result.health
    has_ttl = has_path(change.after, ("spec", "ttlSecondsAfterFinished"))
    # A suspended Job is ready too, but `done`, its count of succeeded pods, is then 0.
    is_complete = result.ok and health and health.readiness is Readiness.READY and health.done
    is_remembered = GroupKind.at(change.state.address) == gvk.JOB and has_ttl and is_complete
    finished = fingerprint([change.state.body]) if is_remembered else known.finished
    return _with_hook_and_crd_flags(Member(uid_after(result), finished=finished), change)


def _with_hook_and_crd_flags(member: Member, change: Change) -> Member:
    """Flag a member that is a hook, and as `shared` (never deleted) a CRD from a chart's crds/."""
    chart = change.state.chart
    return replace(member, hook=change.state.task.is_hook, shared=bool(chart and chart.is_crd))
