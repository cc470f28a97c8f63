"""Turns what has left an app into the deletes of its plan, with the consents that they need."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.change import Change, Note, Remark
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.release import ReleaseRequest
from kconsole.model.state import Address, AppRef, Options, State, TargetRef
from kconsole.model.task import LeftAlone, Origin, RunPhase, Task, Turn
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.objects import gvk, prune_rules
from kconsole.providers.kubernetes.objects.app_marks import app_id_of
from kconsole.providers.kubernetes.objects.inventory import Inventory
from kconsole.providers.kubernetes.objects.order_marks import with_order_of
from kconsole.providers.kubernetes.objects.relations import ObjectRef
from kconsole.providers.kubernetes.release.leavers import Judge, Leaver


class Pruning:
    """The leavers of one plan."""

    def __init__(
        self, cluster: Cluster, target_ref: TargetRef, request: ReleaseRequest, inventory: Inventory
    ) -> None:
        self.leavers: dict[ObjectRef, Leaver] = {}
        self.shortfall = ""
        """Why no one has looked for leavers, where the user would expect that."""
        self._cluster = cluster
        self._target_ref = target_ref
        self._request = request
        self._inventory = inventory
        self.declared: list[Body] = []

    async def states_for(self, states: Sequence[State]) -> list[State]:
        """Build a state for each member that these resolved states lack, and that still exists."""
        if not (self._request.is_whole and self._inventory.members):
            return []
        if not self._request.delete and (why := prune_rules.is_partial(states)):
            self.shortfall = why
            return []
        own = [state for state in states if state.target_ref == self._target_ref]
        self.declared = [s.body for s in own if s.present and not (s.is_patch or s.task.left_alone)]
        named = {ObjectRef.at(state.address) for state in own}
        left = {ref: each for ref, each in self._inventory.members.items() if ref not in named}
        judge = Judge(self._cluster, self._inventory, self.declared, deleting=self._request.delete)
        is_chart_rollback = self._request.back_to and self._inventory.helm_record
        for leaver in await judge.judge_all(left):
            # Helm's revisions lack the members that have our label: CRDs, and files beside a chart.
            if not (is_chart_rollback and app_id_of(leaver.live)):
                held = self._request.why_no_prune if leaver.is_pruned or leaver.unreadable else ""
                self.leavers[leaver.ref] = replace(leaver, held=held) if held else leaver
        return [self._state_of(each) for each in self.leavers.values() if not each.is_gone]

    def withheld(self, changes: Sequence[Change]) -> list[State]:
        """Apply the rules that need the other changes; return the prunes that those stop."""
        prunes = [each for each in changes if each.state.is_prune and each.writes]
        held = _why_all_are_held(changes, prunes)
        applied = {change.uid for change in changes if not change.state.is_prune}
        stopped = []
        for change in prunes:
            released = prune_rules.is_applied_under_another_name(change.live or {}, applied)
            if released or held:
                ref = ObjectRef.at(change.state.address)
                self.leavers[ref] = replace(self.leavers[ref], released=released, held=held)
                stopped.append(change.state.with_task(left_alone=self._why_kept(self.leavers[ref])))
        return stopped

    def brought_forward(self, changes: Sequence[Change]) -> list[State]:
        """Return the prunes that hold what a refused change needs, to run before that change."""
        blocked = [each for each in changes if each.error and each.obstacle]
        return [
            prune.state.with_task(turn=other.state.task.turn)
            for prune in changes
            if prune.state.is_prune
            and prune.writes
            and prune.state.task.turn.phase is RunPhase.PRUNE
            for other in blocked
            if other.obstacle and other.obstacle.is_lifted_by(prune)
        ]

    def with_consents(self, changes: Sequence[Change]) -> list[Change]:
        """Ask for the app by name if most of it is pruned, and for each prune that comes early."""
        if self._request.delete:
            return list(changes)
        pruned = sum(each.state.is_prune and each.writes for each in changes)
        members = sum(not each.hook for each in self._inventory.members.values())
        members -= sum(each.is_gone and not each.member.hook for each in self.leavers.values())
        most = prune_rules.is_most_of_the_app(pruned, members)

        def remarks(change: Change) -> Iterator[Remark]:
            yield Note("pruned: it has left the files")
            if most:
                yield Consent(ConsentKind.DELETE_BY_NAME, most, (f"app/{self._request.name}",))
            if change.state.task.turn.phase < RunPhase.PRUNE:
                reason = "it holds what its successor needs, such as a port, so it must go first"
                yield Consent(ConsentKind.REPLACE, reason)

        return [
            c.with_remarks(*remarks(c)) if c.state.is_prune and c.writes else c for c in changes
        ]

    def _state_of(self, leaver: Leaver) -> State:
        ref, inventory = leaver.ref, self._inventory
        api_version = dig(leaver.live, "apiVersion", default=f"{ref.kind.group}/v1".lstrip("/"))
        metadata = {"name": ref.name, "namespace": ref.namespace}
        is_put_off = leaver.member.deferred and not self._request.delete
        body = {"apiVersion": api_version, "kind": ref.kind.kind, "metadata": metadata}
        state = State(
            "",
            with_order_of(leaver.live or {}, body),
            present=False,
            target_ref=self._target_ref,
            options=Options(app=AppRef(inventory.name, inventory.namespace)),
            task=Task(
                Turn(RunPhase.HOME_DELETE if inventory.is_kept_in(ref) else RunPhase.PRUNE),
                Origin.EARLIER_RELEASE if is_put_off else Origin.RELEASE,
            ),
        )
        if leaver.is_pruned:
            return state
        address = Address(self._cluster.name, *ref.kind, ref.namespace, ref.name)
        state = replace(
            state,
            type=gvk.state_type(ref.kind.group, api_version.rpartition("/")[2], ref.kind.kind),
            id=f"Remove {api_version}/{ref.kind.kind} '{address.scoped_name}'",
            name=ref.name,
            address=address,
        )
        if leaver.released or leaver.held:
            return state.with_task(left_alone=self._why_kept(leaver))
        way_on = "" if self._request.delete else " --no-prune applies the files without it."
        error = f"it has left the app, and cannot be read: {leaver.unreadable}.{way_on}"
        return replace(state, error=error)

    def _why_kept(self, leaver: Leaver) -> LeftAlone:
        if self._request.delete:
            # The app is not gone until that can be checked, so its inventory stays.
            fails = leaver.is_unchecked
            text = f"not deleted: {leaver.released or leaver.held}"
            return LeftAlone("kept", text, warning=fails, fails=fails)
        if leaver.member.hook:
            return LeftAlone("not run")
        if leaver.released:
            return LeftAlone(
                "kept", f"has left the files, and is no longer a member: {leaver.released}"
            )
        text = f"has left the files, and is kept for now: {leaver.held}"
        return LeftAlone("kept", text, warning=leaver.is_unchecked)


def _why_all_are_held(changes: Sequence[Change], prunes: Sequence[Change]) -> str:
    """Find a reason to prune nothing. For what the run writes, the run itself has the last word."""
    if any(change.error for change in changes):
        return "nothing is pruned while the plan has an error"
    for change in changes:
        if change.state.present and not change.writes and change.health and change.health.pending:
            successor = ObjectRef.at(change.state.address)
            if any(prune_rules.serves_in_place_of(each.live or {}, successor) for each in prunes):
                return f"{change.state} is not in service: {change.health.message}"
    return ""
