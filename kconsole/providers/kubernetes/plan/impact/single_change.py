"""Finds what a change does to other objects, and what others do to it.

A note informs the user, and a consent is a risk that they must accept before the change may run.
The look-ups here only add notes, so one that is forbidden is no error.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import replace

from kconsole.model.body import Body, dig, has_path
from kconsole.model.change import Action, Change, Note, NoteKind, not_undone
from kconsole.model.errors import TargetError
from kconsole.model.health import Health, Readiness
from kconsole.model.state import Address
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.apply.requests import Write
from kconsole.providers.kubernetes.apply.undo import undo_data_of
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.reviews import SelfReviews
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb, ref_of
from kconsole.providers.kubernetes.graph.graph import Graph
from kconsole.providers.kubernetes.graph.relations import refs_from
from kconsole.providers.kubernetes.kinds.rbac import Right
from kconsole.providers.kubernetes.kinds.stateful_sets import deletes_its_claims
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.plan.impact import claim_growth
from kconsole.providers.kubernetes.plan.impact.losses import Losses
from kconsole.providers.kubernetes.plan.impact.own_access import OwnAccess
from kconsole.providers.kubernetes.plan.impact.rollback_pods import with_pods_that_stay
from kconsole.providers.kubernetes.plan.lookups import Lookups
from kconsole.providers.kubernetes.status.wait import Waiter

_Planned = Mapping[ObjectRef, Change]
"""Every change of the plan on this cluster."""

_NOT_RESTORED_BY_UNDO = {
    gvk.NAMESPACE: "what else the namespace held",
    gvk.PROJECT: "what else the project held",
    gvk.CRD: "the other objects of this kind",
}
_VOLUME_FATES = {"Retain": "is kept, released", "Delete": "is deleted, with its data"}
_SECRETS_NOT_RECORDED = "secret values are not recorded: this cannot be undone once kconsole exits"


class Impact:
    """Adds to each change of a plan the notes and consents for what it does to other objects."""

    def __init__(
        self, cluster: Cluster, lookups: Lookups, waiter: Waiter, deleted: Collection[Address]
    ) -> None:
        """Prepare to review one plan, which deletes the objects in `deleted`."""
        self._cluster = cluster
        self._waiter = waiter
        self._deleted_by_plan = deleted
        self._cache = SingleFlightCache()
        self._lookups = lookups
        self._reviews = SelfReviews(cluster.client)

    async def autoscaler(self, change: Change, after: Body, upstream: Sequence[Change]) -> str:
        """Name the HPA that controls a workload whose replicas would change in `after`.

        Empty if there is none. An HPA that an earlier change of the plan (`upstream`) makes counts,
        and one that the plan deletes does not.
        """
        replicas = dig(change.before, "spec", "replicas")
        # An autoscaler leaves a workload at zero alone.
        if not replicas or replicas == dig(after, "spec", "replicas"):
            return ""
        address = change.state.address
        planned = Graph(other.after for other in upstream if other.after)
        for graph in (planned, await self._live_graph((gvk.HPA,), address.scope)):
            for autoscaler in graph.sources(Verb.SCALES, ObjectRef.at(address)):
                if _address_on_same_cluster(address, autoscaler) not in self._deleted_by_plan:
                    return f"the autoscaler {autoscaler.name}"
        return ""

    async def review(
        self, changes: Sequence[Change[Write]], plan: Sequence[Change]
    ) -> list[Change[Write]]:
        """Add notes and consents to `changes`: for lost data, the user's own access, and so on.

        `plan` is all of the plan's changes, on any cluster.
        """
        here = self._cluster.name
        planned = {ref_of(c): c for c in plan if c.state.address.target == here}
        writes = {ref: change for ref, change in planned.items() if change.writes}
        own_access = OwnAccess(self._cluster, self._reviews, writes)
        losses = Losses(self._cluster, self._lookups, planned)

        async def review_one(change: Change[Write]) -> Change[Write]:
            """Check a change for lost data and lost access, and add notes if it still runs."""
            change = await own_access.review(await losses.review(change))
            is_stopped = change.error or change.state.task.no_write_reason
            return change if is_stopped else await self._with_notes(change, planned)

        return await asyncio.gather(*map(review_one, changes))

    async def _with_notes(self, change: Change[Write], planned: _Planned) -> Change[Write]:
        """Add the notes that fit what a change does.

        An undo that recreates a namespace or a CRD says that its contents cannot come back. An
        unchanged object says why it is not ready, an update which pods stay, and a delete or
        replace what becomes of claims and volumes. These writes also say if their undo would need
        secret values, which the history does not record.
        """
        kind = GroupKind.at(change.state.address)
        if change.live is None:
            if change.state.is_undo and change.writes and kind in _NOT_RESTORED_BY_UNDO:
                text = f"{_NOT_RESTORED_BY_UNDO[kind]} cannot come back"
                # History says whether the delete destroyed other objects. If so, the undo makes
                # this one again, but `not_undone` has it count as failed.
                took_others = undo_data_of(change.state).get("lost")
                note = not_undone(text) if took_others else Note(text, warning=True)
                return change.with_notes(note)
            return change
        if change.action is Action.NONE:
            if change.health and change.health.readiness is not Readiness.READY:
                return await self._note_why_unready(change, change.live, change.health)
            return change
        if change.action not in (Action.DELETE, Action.REPLACE):
            change = await with_pods_that_stay(self._cluster, change)
        elif add_notes := _NOTE_ADDERS_ON_DELETE.get(kind):
            change = await add_notes(self, change, planned)
        if _undo_needs_secret_values(change):
            change = change.with_notes(Note(_SECRETS_NOT_RECORDED, NoteKind.NOT_RECORDED))
        return change

    async def _grow_claims(self, change: Change, planned: _Planned) -> Change:
        """Add to a StatefulSet's replace the edits that grow its claims to their new templates.

        Nothing is added for a plain delete, or if the claims are deleted with it.
        """
        # A replace whose delete orphans the dependents keeps the claims, despite their policy.
        loses_claims = deletes_its_claims(change.live or {}) and not change.previewed_write.orphan
        if (
            change.action is Action.DELETE
            or loses_claims
            or not claim_growth.changed_templates(change)
        ):
            return change
        address = change.state.address
        declared = [
            ref.name for ref in planned if (ref.kind, ref.namespace) == (gvk.PVC, address.scope)
        ]
        claims = await self._lookups.objects(gvk.PVC_API, address.scope)
        denied = await self._reviews.is_denied(
            Right("patch", group="", resource=gvk.PVC_API.plural), address.scope
        )
        return claim_growth.with_claim_growth(change, claims, declared, may_patch=not denied)

    async def _note_why_unready(self, change: Change[Write], live: Body, health: Health) -> Change:
        """Diagnose an object that needs no change but is not ready, since a run waits for it."""
        health = await self._waiter.explain(change.previewed_write.api, live, health)
        verdicts = {Readiness.FAILED: "unhealthy", Readiness.NOT_WAITED: "not waited for"}
        text = f"no change, but {verdicts.get(health.readiness, 'not ready')}: {health.message}"
        return replace(change, health=health).with_notes(Note(text, warning=not health.ok))

    async def _note_volume(self, change: Change, _: _Planned) -> Change:
        """Say what becomes of a claim's volume, and which pods hold up the claim's delete."""
        address = change.state.address
        for ref in refs_from(change.live or {}, Verb.BINDS):
            try:
                volume = await self._cluster.client.find(gvk.PV_API.path(name=ref.name))
            except TargetError:
                volume = None
            policy = dig(volume, "spec", "persistentVolumeReclaimPolicy")
            fate = _VOLUME_FATES.get(policy, "may be deleted, with its data")
            change = change.with_notes(Note(f"the volume {ref.name} {fate}", warning=True))
        pods = await self._live_graph((gvk.POD,), address.scope)
        if users := [pod.name for pod in pods.sources(Verb.MOUNTS, ObjectRef.at(address))]:
            return change.with_notes(
                Note(f"it stays until these pods stop: {join_truncated(users)}")
            )
        return change

    async def _live_graph(self, kinds: tuple[GroupKind, ...], namespace: str) -> Graph:
        """Index the edges of a namespace's objects of these kinds, as far as they can be read."""

        async def build() -> Graph:
            """List the objects of each kind, and index their references."""
            apis = filter(None, map((await self._cluster.catalog()).find, kinds))
            lists = await asyncio.gather(*(self._lookups.objects(api, namespace) for api in apis))
            return Graph(obj for objects in lists for obj in objects or ())

        return await self._cache.get((kinds, namespace), build)


_NOTE_ADDERS_ON_DELETE: dict[GroupKind, Callable[[Impact, Change, _Planned], Awaitable[Change]]] = {
    gvk.STATEFUL_SET: Impact._grow_claims,
    gvk.PVC: Impact._note_volume,
}
"""What else to say when an object of each kind is deleted or replaced."""


def _undo_needs_secret_values(change: Change) -> bool:
    """Tell whether undoing a change would take values that the history masks."""
    if change.action is not Action.UPDATE:
        return any(has_path(change.before, path) for path in change.secret_paths)
    return any(
        dig(change.before, *path) != dig(change.after, *path) for path in change.secret_paths
    )


def _address_on_same_cluster(address: Address, ref: ObjectRef) -> Address:
    """Return the address of an object on the same cluster as another."""
    return Address(address.target, *ref.kind, ref.namespace, ref.name)
