"""Finds what a change does to other objects, and what others do to it.

These look-ups only add notes and consents: one that the user may not make adds none.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import replace

from kconsole.model.body import Body, dig, has_path
from kconsole.model.change import Action, Change, Consent, ConsentKind, Note
from kconsole.model.errors import TargetError
from kconsole.model.health import Health, Phase
from kconsole.model.state import Address
from kconsole.model.text import join_truncated, pluralize
from kconsole.providers.kubernetes.apply.requests import Write
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.cluster import METADATA_ONLY, Cluster
from kconsole.providers.kubernetes.client.reviews import SelfReviews
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.graph import Graph
from kconsole.providers.kubernetes.objects.gvk import GroupKind, apis_defined_by
from kconsole.providers.kubernetes.objects.keep_marks import keep_mark
from kconsole.providers.kubernetes.objects.kinds import kind_of
from kconsole.providers.kubernetes.objects.origin import is_generated_or_terminating
from kconsole.providers.kubernetes.objects.rbac import Right
from kconsole.providers.kubernetes.objects.relations import ObjectRef, Verb, refs_from
from kconsole.providers.kubernetes.objects.stateful_sets import deletes_its_claims
from kconsole.providers.kubernetes.plan import claim_growth
from kconsole.providers.kubernetes.plan.lookups import Lookups
from kconsole.providers.kubernetes.plan.own_access import OwnAccess
from kconsole.providers.kubernetes.plan.returning import with_pods_that_stay
from kconsole.providers.kubernetes.status.wait import Waiter

_Planned = Mapping[Address, Change]
"""Every change of the plan, by its address."""

_NOT_RESTORED_BY_UNDO = {
    gvk.NAMESPACE: "what else the namespace held",
    gvk.PROJECT: "what else the project held",
    gvk.CRD: "the other objects of this kind",
    gvk.PVC: "the data of its volume",
}
_VOLUME_FATES = {"Retain": "is kept, released", "Delete": "is deleted, with its data"}
_MAX_NAMED = 8
_SECRETS_NOT_RECORDED = "secret values are not recorded: this cannot be undone once kconsole exits"


class Impact:
    """Looks at the objects around those of one plan. It lists each kind only once."""

    def __init__(
        self, cluster: Cluster, lookups: Lookups, waiter: Waiter, deleted: Collection[Address]
    ) -> None:
        """`deleted` holds what the same plan deletes."""
        self._cluster = cluster
        self._waiter = waiter
        self._deleted = deleted
        self._cache = SingleFlightCache()
        self._lookups = lookups
        self._reviews = SelfReviews(cluster.client)

    async def autoscaler(self, change: Change, after: Body, upstream: Sequence[Change]) -> str:
        """Name the autoscaler that controls the replicas which `after` changes; empty if none."""
        replicas = dig(change.before, "spec", "replicas")
        # An autoscaler leaves a workload at zero alone.
        if not replicas or replicas == dig(after, "spec", "replicas"):
            return ""
        address = change.state.address
        planned = Graph(other.after for other in upstream if other.after)
        for graph in (planned, await self._graph((gvk.HPA,), address.scope)):
            for autoscaler in graph.sources(Verb.SCALES, ObjectRef.at(address)):
                if _address_beside(address, autoscaler) not in self._deleted:
                    return f"the autoscaler {autoscaler.name}"
        return ""

    async def review(
        self, changes: Sequence[Change[Write]], plan: Sequence[Change]
    ) -> list[Change[Write]]:
        """Add to each change what it means for objects that the plan does not hold."""
        planned = {change.state.address: change for change in plan}
        writes = {ObjectRef.at(change.state.address): change for change in changes if change.writes}
        own_access = OwnAccess(self._cluster, self._reviews, writes)

        async def review_one(change: Change[Write]) -> Change[Write]:
            change = await own_access.review(change)
            return change if change.error else await self._review(change, planned)

        return await asyncio.gather(*map(review_one, changes))

    async def _review(self, change: Change[Write], planned: _Planned) -> Change[Write]:
        """Note what a delete takes, what undo cannot restore, or why a no-op is not ready."""
        kind = GroupKind.at(change.state.address)
        if change.live is None:
            if change.state.is_undo and change.writes and kind in _NOT_RESTORED_BY_UNDO:
                return _warn(change, f"{_NOT_RESTORED_BY_UNDO[kind]} cannot come back")
            return change
        if change.action is Action.NONE:
            if change.health and change.health.phase is not Phase.READY:
                return await self._note_why_unready(change, change.live, change.health)
            return change
        if change.action in (Action.DELETE, Action.REPLACE):
            change = _note_keep_marks(change, ())
            if note_losses := _ON_DELETE.get(kind):
                change = await note_losses(self, change, planned)
        else:
            change = await with_pods_that_stay(self._cluster, change)
        if _undo_needs_secret_values(change):
            change = change.with_notes(Note(_SECRETS_NOT_RECORDED))
        return change

    async def _note_claims(self, change: Change, planned: _Planned) -> Change:
        """Say that a StatefulSet's claims go with it, or else grow them with their templates."""
        if deletes_its_claims(change.live or {}) and not change.previewed_write.orphan:
            return _warn(change, "its claims go with it, and their data cannot come back")
        if change.action is Action.DELETE or not claim_growth.changed_templates(change):
            return change
        address = change.state.address
        declared = [
            other.name
            for other in planned
            if other == _address_beside(address, ObjectRef(gvk.PVC, address.scope, other.name))
        ]
        claims = await self._lookups.objects(gvk.PVC_API, address.scope)
        denied = await self._reviews.is_denied(
            Right("patch", "", gvk.PVC_API.plural), address.scope
        )
        return claim_growth.with_claim_growth(change, claims, declared, may_patch=not denied)

    async def _note_why_unready(self, change: Change[Write], live: Body, health: Health) -> Change:
        """Diagnose an object that needs no change but is not ready, since a run waits for it."""
        health = await self._waiter.explain(change.previewed_write.api, live, health)
        verdicts = {Phase.FAILED: "unhealthy", Phase.NOT_WAITED: "not waited for"}
        text = f"no change, but {verdicts.get(health.phase, 'not ready')}: {health.message}"
        return replace(change, health=health).with_notes(Note(text, warning=not health.ok))

    async def _note_namespace_contents(self, change: Change, planned: _Planned) -> Change:
        """List what goes with a namespace, and the kinds in it that could not be read."""
        apis = [
            api
            for api in (await self._cluster.catalog()).preferred()
            if api.namespaced and "list" in api.verbs and not kind_of(api).generated
        ]
        namespace = change.state.address.name
        lists = await asyncio.gather(
            *(self._lookups.objects(api, namespace, METADATA_ONLY) for api in apis)
        )
        by_api = dict(zip(apis, lists, strict=True))
        if unreadable := [api.plural for api, objects in by_api.items() if objects is None]:
            kinds = join_truncated(unreadable)
            change = _warn(change, f"whatever it holds goes too; not readable: {kinds}")
        contents = [
            self._cluster.address_of(api, obj)
            for api, objects in by_api.items()
            for obj in objects or ()
            if api.group_kind == gvk.PVC
            or not is_generated_or_terminating(obj)  # A claim matters whoever made it.
        ]
        change = _note_keep_marks(change, [obj for objects in lists for obj in objects or ()])
        if claims := [a.name for a in contents if GroupKind.at(a) == gvk.PVC and a not in planned]:
            change = _warn(change, f"undo cannot bring back the data of {join_truncated(claims)}")
        return _note_cascade(change, contents, planned)

    async def _note_custom_resources(self, change: Change, planned: _Planned) -> Change:
        """List the objects that go with a CRD."""
        api = next(apis_defined_by(change.live or {}), None)
        if api is None:
            return change
        objects = await self._lookups.objects(api, "", METADATA_ONLY)
        if objects is None:
            return _warn(change, "every object of this kind goes with it")
        change = _note_keep_marks(change, objects)
        return _note_cascade(change, [self._cluster.address_of(api, o) for o in objects], planned)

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
            change = _warn(change, f"the volume {ref.name} {fate}")
        pods = await self._graph((gvk.POD,), address.scope)
        if users := [pod.name for pod in pods.sources(Verb.MOUNTS, ObjectRef.at(address))]:
            return change.with_notes(
                Note(f"it stays until these pods stop: {join_truncated(users)}")
            )
        return change

    async def _graph(self, kinds: tuple[GroupKind, ...], namespace: str) -> Graph:
        """Index the edges of a namespace's objects of these kinds, as far as they can be read."""

        async def build() -> Graph:
            apis = filter(None, map((await self._cluster.catalog()).find, kinds))
            lists = await asyncio.gather(*(self._lookups.objects(api, namespace) for api in apis))
            return Graph(obj for objects in lists for obj in objects or ())

        return await self._cache.get((kinds, namespace), build)


_ON_DELETE: dict[GroupKind, Callable[[Impact, Change, _Planned], Awaitable[Change]]] = {
    gvk.NAMESPACE: Impact._note_namespace_contents,
    gvk.PROJECT: Impact._note_namespace_contents,
    gvk.STATEFUL_SET: Impact._note_claims,
    gvk.CRD: Impact._note_custom_resources,
    gvk.PVC: Impact._note_volume,
}
"""What else is lost when an object of each kind is deleted or replaced."""


def _note_keep_marks(change: Change, contents: Sequence[Body]) -> Change:
    """Ask before deleting an object, or one that goes with it, that is marked to be kept."""
    texts = []
    if mark := keep_mark(change.live or {}):
        texts.append(f"{change.state} is marked to be kept ({mark}), and is deleted all the same")
    if marked := [f"{o['kind']} {o['metadata']['name']}" for o in contents if keep_mark(o)]:
        texts.append(
            f"marked to be kept, but deleted with {change.state}: {join_truncated(marked)}"
        )
    return change.with_notes(*(Note(text, warning=True, confirm="") for text in texts))


def _note_cascade(change: Change, contents: Sequence[Address], planned: _Planned) -> Change:
    """Warn of the objects that go with a delete and are not in the plan. An undo needs consent."""
    others = [address for address in contents if address not in planned]
    if not others:
        return change
    if len(others) <= _MAX_NAMED:
        scope = change.state.address.name
        named = ", ".join(f"{a.kind} {a.scoped_name.removeprefix(f'{scope}/')}" for a in others)
    else:
        counts = Counter(address.kind for address in others).most_common()
        named = ", ".join(f"{number} {kind}" for kind, number in counts)
    text = f"{pluralize(len(others), 'object')} will go with it: {named}"
    if change.state.is_undo:
        return replace(change, consents=(*change.consents, Consent(ConsentKind.FORCE, text)))
    return _warn(change, text)


def _undo_needs_secret_values(change: Change) -> bool:
    """Tell whether undoing a change would take values that the history masks."""
    if change.action is not Action.UPDATE:
        return any(has_path(change.before, path) for path in change.secret_paths)
    return any(
        dig(change.before, *path) != dig(change.after, *path) for path in change.secret_paths
    )


def _warn(change: Change, text: str) -> Change:
    return change.with_notes(Note(text, warning=True))


def _address_beside(address: Address, ref: ObjectRef) -> Address:
    """Return the address of an object on the same cluster as another."""
    return Address(address.target, *ref.kind, ref.namespace, ref.name)
