"""Plans prunes: the deletes of an app's objects (members) that its files no longer have.

A candidate is such a member, with any reason to spare it: kept, it stays a member, and disowned, it
leaves the app. A consent is a risk that the user must accept before the plan may run.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.change import Change, Note, NoteOrConsent
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.release import ReleaseRequest
from kconsole.model.state import Address, AppRef, Options, State, TargetRef
from kconsole.model.task import NoWriteReason, Origin, RunPhase, Task, Turn
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef, ref_of
from kconsole.providers.kubernetes.marks.app_marks import app_id_of
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.release import prune_rules
from kconsole.providers.kubernetes.release.inventory import Inventory
from kconsole.providers.kubernetes.release.order_marks import with_order_of
from kconsole.providers.kubernetes.release.prune_candidates import Judge, PruneCandidate


class Pruning:
    """Plans the deletes of the members that are no longer in an app's files."""

    def __init__(
        self, cluster: Cluster, target_ref: TargetRef, request: ReleaseRequest, inventory: Inventory
    ) -> None:
        self.candidates: dict[ObjectRef, PruneCandidate] = {}  # The members that the files lack.
        self.incomplete_reason = ""
        """Why no one has looked for prune candidates, where the user would expect that."""
        self._cluster = cluster
        self._target_ref = target_ref
        self._request = request
        self._inventory = inventory
        self.declared: list[Body] = []  # The manifests that the files do have.

    async def states_for(self, states: Sequence[State]) -> list[State]:
        """Build a delete for each member of the app that these states lack, and that still exists.

        A member that must stay gets a state too, which says why it is left alone. Nothing is pruned
        unless the states are all of the files (`is_whole`). The declared manifests, and the verdict
        on each candidate, are kept for the rest of the release.
        """
        if not (self._request.is_whole and self._inventory.members):
            return []
        if not self._request.delete and (why := prune_rules.is_partial(states)):
            self.incomplete_reason = why  # Such as a file that was not read. The plan warns of it.
            return []
        on_this_cluster = [state for state in states if state.target_ref == self._target_ref]
        whole_objects = (s for s in on_this_cluster if s.present and not s.is_patch)
        self.declared = [state.body for state in whole_objects if not state.task.no_write_reason]
        in_files = {ObjectRef.at(state.address) for state in on_this_cluster}
        leaving = {ref: m for ref, m in self._inventory.members.items() if ref not in in_files}
        judge = Judge(self._cluster, self._inventory, self.declared, deleting=self._request.delete)
        is_chart_rollback = self._request.back_to and self._inventory.helm_record
        why_no_prune = self._request.why_no_prune  # Such as "--no-prune"; empty if it may prune.
        for candidate in await judge.judge_all(leaving):
            # Helm's revisions lack the members with kconsole's app label (CRDs, and files beside a
            # chart), so in a rollback their absence does not mean that they have left.
            if is_chart_rollback and app_id_of(candidate.live):
                continue
            if why_no_prune and (candidate.is_pruned or candidate.unreadable):
                candidate = replace(candidate, why_kept=why_no_prune)
            self.candidates[candidate.ref] = candidate
        return [self._prune_state(each) for each in self.candidates.values() if not each.is_gone]

    def withheld(self, changes: Sequence[Change]) -> list[State]:
        """Return the prunes that must not run after all, each marked with the reason.

        The files may still have the object under another API group, or the plan's other changes may
        rule out all pruning.
        """
        prunes = [each for each in changes if each.state.is_prune and each.writes]
        why_kept = _why_nothing_is_pruned(changes, prunes)
        applied_uids = {change.uid for change in changes if not change.state.is_prune}
        cancelled = []
        for change in prunes:
            live = change.live or {}
            why_disowned = prune_rules.is_applied_under_another_name(live, applied_uids)
            if why_disowned or why_kept:
                ref = ref_of(change)
                self.candidates[ref] = replace(
                    self.candidates[ref], why_disowned=why_disowned, why_kept=why_kept
                )
                reason = self._no_write_reason(self.candidates[ref])
                cancelled.append(change.state.with_task(no_write_reason=reason))
        return cancelled

    def brought_forward(self, changes: Sequence[Change]) -> list[State]:
        """Return the prunes that would cure another change's refusal, each moved to run with that.

        An old Service may hold the node port that a new one asks for.
        """
        # An `obstacle` is why the server refused a dry run. A `turn` is a place in the order.
        blocked = [each for each in changes if each.error and each.obstacle]
        return [
            prune.state.with_task(turn=other.state.task.turn)
            for prune in changes
            if prune.state.is_prune and prune.writes and prune.state.run_phase is RunPhase.PRUNE
            for other in blocked
            if other.obstacle and other.obstacle.is_lifted_by(prune)
        ]

    def with_consents(self, changes: Sequence[Change]) -> list[Change]:
        """Add to each prune its note, and the consents that it needs; none if the app is deleted.

        The app's name must be typed if most of it is pruned. A prune that was moved before the
        prune phase needs the consent of a replace.
        """
        if self._request.delete:
            return list(changes)
        prune_count = sum(each.state.is_prune and each.writes for each in changes)
        # Hooks, and members that are gone already, do not count towards the app's size.
        listed = sum(not each.hook for each in self._inventory.members.values())
        gone = sum(each.is_gone and not each.member.hook for each in self.candidates.values())
        mass_prune_reason = prune_rules.is_most_of_the_app(prune_count, members=listed - gone)

        def notes(change: Change) -> Iterator[NoteOrConsent]:
            """Yield the note and the consents for one prune."""
            yield Note("pruned: it has left the files")
            if mass_prune_reason:
                name_to_type = f"app/{self._request.name}"
                yield Consent(ConsentKind.DELETE_BY_NAME, mass_prune_reason, (name_to_type,))
            if change.state.run_phase < RunPhase.PRUNE:
                reason = "it holds what its successor needs, such as a port, so it must go first"
                yield Consent(ConsentKind.REPLACE, reason)

        return [c.with_notes(*notes(c)) if c.state.is_prune and c.writes else c for c in changes]

    def _prune_state(self, candidate: PruneCandidate) -> State:
        """Build the state that deletes an object which has left the app's files.

        If the object must stay, the state says why and writes nothing; if it is unreadable, the
        state has an error. The inventory's own namespace goes last. A prune that an earlier release
        had put off (`deferred`) gets that `Origin`, so that it makes no new revision.
        """
        ref, inventory = candidate.ref, self._inventory
        api_version = dig(candidate.live, "apiVersion", default=f"{ref.kind.group}/v1".lstrip("/"))
        metadata = {"name": ref.name, "namespace": ref.namespace}
        is_put_off = candidate.member.deferred and not self._request.delete
        phase = RunPhase.APP_NAMESPACE_DELETE if inventory.is_its_namespace(ref) else RunPhase.PRUNE
        body = {"apiVersion": api_version, "kind": ref.kind.kind, "metadata": metadata}
        state = State(
            type="",  # It is resolved from the manifest later.
            body=with_order_of(candidate.live or {}, body),  # Copies sync waves and the like.
            present=False,
            target_ref=self._target_ref,
            options=Options(app=AppRef(inventory.name, inventory.namespace)),
            task=Task(Turn(phase), Origin.EARLIER_RELEASE if is_put_off else Origin.RELEASE),
        )
        if candidate.is_pruned:
            return state
        address = Address(self._cluster.name, *ref.kind, ref.namespace, ref.name)
        state = replace(
            state,
            type=gvk.state_type(ref.kind.group, api_version.rpartition("/")[2], ref.kind.kind),
            id=f"Remove {api_version}/{ref.kind.kind} '{address.scoped_name}'",
            name=ref.name,
            address=address,
        )
        if candidate.why_disowned or candidate.why_kept:
            return state.with_task(no_write_reason=self._no_write_reason(candidate))
        hint = "" if self._request.delete else " --no-prune applies the files without it."
        error = f"it has left the app, and cannot be read: {candidate.unreadable}.{hint}"
        return replace(state, error=error)

    def _no_write_reason(self, candidate: PruneCandidate) -> NoWriteReason:
        """Give the plan's verdict, and its reason, for a former member that is not deleted.

        It `is_unchecked` if the objects that may need it could not be read. With `fails`, the run
        does not count as a success.
        """
        if self._request.delete:
            # The app is not gone until that can be checked, so its inventory stays.
            fails = candidate.is_unchecked
            text = f"not deleted: {candidate.why_disowned or candidate.why_kept}"
            return NoWriteReason("kept", text, warning=fails, fails=fails)
        if candidate.member.hook:
            return NoWriteReason("not run")  # An old hook stays, which is too usual to explain.
        if candidate.why_disowned:
            return NoWriteReason(
                "kept", f"has left the files, and is no longer a member: {candidate.why_disowned}"
            )
        text = f"has left the files, and is kept for now: {candidate.why_kept}"
        return NoWriteReason("kept", text, warning=candidate.is_unchecked)


def _why_nothing_is_pruned(changes: Sequence[Change], prunes: Sequence[Change]) -> str:
    """Say why nothing may be pruned; empty if pruning may go on.

    That is an error in the plan, or an unchanged object that is `pending` (not in service, yet not
    waited for) while a pruned one may be serving in its place.
    """
    if any(change.error for change in changes):
        return "nothing is pruned while the plan has an error"
    for change in changes:
        if change.state.present and not change.writes and change.health and change.health.pending:
            successor = ref_of(change)
            if any(prune_rules.serves_in_place_of(each.live or {}, successor) for each in prunes):
                return f"{change.state} is not in service: {change.health.message}"
    return ""
