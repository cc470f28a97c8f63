"""What a change does to other objects, and what others do to it. A denied look-up adds no note."""

import asyncio
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.change import Action, Change, Consent, ConsentKind, Note
from kconsole.model.errors import TargetError
from kconsole.model.health import Phase
from kconsole.model.state import Address
from kconsole.model.text import join_truncated, pluralize
from kconsole.providers.kubernetes.client.cluster import METADATA_ONLY, Cluster, SingleFlightCache
from kconsole.providers.kubernetes.client.discovery import (
    CRD,
    NAMESPACE,
    POD,
    PVC,
    APIResource,
    defined_by,
)
from kconsole.providers.kubernetes.objects.export import is_generated
from kconsole.providers.kubernetes.objects.fields import template_path, uses
from kconsole.providers.kubernetes.objects.kinds import kind_of
from kconsole.providers.kubernetes.objects.secrets import SECRET
from kconsole.providers.kubernetes.status.wait import Waiter

_AUTOSCALER = ("autoscaling", "HorizontalPodAutoscaler")
_READERS = ("Deployment", "StatefulSet", "DaemonSet")
_VOLUME = APIResource("", "v1", "PersistentVolume", "persistentvolumes", namespaced=False)


class Impact:
    def __init__(self, cluster: Cluster, waiter: Waiter, leaving: Collection[Address]) -> None:
        """`leaving` holds what the same plan deletes."""
        self._cluster = cluster
        self._waiter = waiter
        self._leaving = leaving
        self._cache = SingleFlightCache()
        self._slots = asyncio.Semaphore(16)

    async def autoscaler(self, change: Change, after: Body, upstream: Sequence[Change]) -> str:
        """The autoscaler that holds the replicas which a change would move, if there is one."""
        replicas = dig(change.before, "spec", "replicas")
        # An autoscaler leaves a workload at zero alone.
        if not replicas or replicas == dig(after, "spec", "replicas"):
            return ""
        address = change.state.address
        planned = [c.after for c in upstream if c.after and c.state.address.kind == _AUTOSCALER[1]]
        for scaler in (*planned, *await self._all(*_AUTOSCALER, address.scope)):
            target = dig(scaler, "spec", "scaleTargetRef", default={})
            own = Address(address.target, *_AUTOSCALER, address.scope, scaler["metadata"]["name"])
            scales_it = (target.get("kind"), target.get("name")) == (address.kind, address.name)
            if scales_it and own not in self._leaving:
                return f"the autoscaler {own.name}"
        return ""

    async def review(self, changes: Sequence[Change], plan: Sequence[Change]) -> list[Change]:
        by_address = {change.state.address: change for change in plan}
        return await asyncio.gather(*(self._review(change, by_address) for change in changes))

    async def _review(self, change: Change, plan: dict[Address, Change]) -> Change:
        address, live = change.state.address, change.live
        key = (address.group, address.kind)
        if live is None:
            undone = change.state.baseline and change.state.baseline.undo_data
            lost = _CANNOT_COME_BACK.get(key) if undone and change.writes else None
            return (
                change.with_notes(Note(f"{lost} cannot come back", warning=True))
                if lost
                else change
            )
        if change.action is Action.NONE and change.health and not change.health.ok:
            health = await self._waiter.explain(change.previewed_write.api, live, change.health)
            verdict = {Phase.FAILED: "unhealthy", Phase.NOT_WAITED: "not waited for"}.get(
                health.phase, "not ready"
            )
            note = Note(f"no change, but {verdict}: {health.message}", warning=not health.ok)
            return replace(change, health=health).with_notes(note)
        if change.writes and key in (("", "ConfigMap"), SECRET):
            return await self._readers(change, plan)
        if change.action in (Action.DELETE, Action.REPLACE):
            if takes_claims(live):
                return change.with_notes(
                    Note("its claims go with it, and their data cannot come back", warning=True)
                )
            if key == NAMESPACE:
                return await self._contents(change, plan)
            if key == CRD:
                return await self._instances(change, live, plan)
            if key == PVC:
                return await self._volume(change, live)
        return change

    async def _readers(self, change: Change, plan: dict[Address, Change]) -> Change:
        address = change.state.address
        if all(d.path[0] == "metadata" for d in change.differences):
            return change
        readers = []
        for kind in _READERS:
            for workload in await self._all("apps", kind, address.scope):
                name = workload["metadata"]["name"]
                planned = plan.get(Address(address.target, "apps", kind, address.scope, name))
                if (address.kind, address.name) in uses(workload) and not _restarts(planned):
                    readers.append(f"{kind.lower()} {name}")
        effect = (
            "new pods may fail to start" if change.action is Action.DELETE else "will not restart"
        )
        return (
            change.with_notes(Note(f"read by {join_truncated(readers)}: {effect}", warning=True))
            if readers
            else change
        )

    async def _contents(self, change: Change, plan: dict[Address, Change]) -> Change:
        apis = [a for a in (await self._cluster.catalog()).preferred() if a.namespaced]
        apis = [api for api in apis if "list" in api.verbs and not kind_of(api).generated]
        lists = await asyncio.gather(
            *(self._list(a, change.state.address.name, METADATA_ONLY) for a in apis)
        )
        found = [(api, obj) for api, objs in zip(apis, lists, strict=True) for obj in objs or ()]
        # A claim matters whoever made it.
        own = [(api, obj) for api, obj in found if api.key == PVC or not is_generated(obj)]
        unreadable = [api.plural for api, objs in zip(apis, lists, strict=True) if objs is None]
        if unreadable:
            change = change.with_notes(
                Note(
                    f"whatever it holds goes too; not readable: {join_truncated(unreadable)}",
                    warning=True,
                )
            )
        return self._taking(change, own, plan)

    async def _instances(self, change: Change, live: Body, plan: dict[Address, Change]) -> Change:
        api = next(defined_by(live), None)
        found = await self._list(api, "", METADATA_ONLY) if api else []
        if found is None:
            return change.with_notes(Note("every object of this kind goes with it", warning=True))
        return self._taking(change, [(api, obj) for obj in found if api], plan)

    def _taking(
        self, change: Change, found: list[tuple[APIResource, Body]], plan: dict[Address, Change]
    ) -> Change:
        others = [
            (api, obj) for api, obj in found if self._cluster.address_of(api, obj) not in plan
        ]
        if not others:
            return change
        named = join_truncated([f"{api.kind} {obj['metadata']['name']}" for api, obj in others], 8)
        if len(others) > 8:
            named = ", ".join(
                f"{n} {kind}" for kind, n in Counter(a.kind for a, _ in others).most_common()
            )
        text = f"{pluralize(len(others), 'object')} will go with it: {named}"
        if change.state.baseline and change.state.baseline.undo_data:
            return replace(change, consents=(*change.consents, Consent(ConsentKind.FORCE, text)))
        return change.with_notes(Note(text, warning=True))

    async def _volume(self, change: Change, claim: Body) -> Change:
        address = change.state.address
        if name := dig(claim, "spec", "volumeName"):
            try:
                volume = await self._cluster.client.find(_VOLUME.path(name=name))
            except TargetError:
                volume = None
            fate = {"Retain": "is kept, released", "Delete": "is deleted, with its data"}.get(
                dig(volume, "spec", "persistentVolumeReclaimPolicy"),
                "may be deleted, with its data",
            )
            change = change.with_notes(Note(f"the volume {name} {fate}", warning=True))
        pods = await self._list(POD, address.scope) or ()
        if users := [
            pod["metadata"]["name"] for pod in pods if (PVC[1], address.name) in uses(pod)
        ]:
            change = change.with_notes(
                Note(f"it stays until these pods stop: {join_truncated(users)}")
            )
        return change

    async def _all(self, group: str, kind: str, namespace: str) -> list[Body]:
        api = (await self._cluster.catalog()).find(group, kind)
        return (await self._list(api, namespace) if api else None) or []

    async def _list(
        self, api: APIResource, namespace: str, accept: str = "application/json"
    ) -> list[Body] | None:
        async def ask() -> list[Body] | None:
            try:
                async with self._slots:
                    return await self._cluster.objects(api, namespace, accept=accept)
            except TargetError:
                return None

        return await self._cache.get((api, namespace, accept), ask)


_CANNOT_COME_BACK = {
    NAMESPACE: "what else the namespace held",
    CRD: "the other objects of this kind",
    PVC: "the data of its volume",
}


def takes_claims(obj: Body) -> bool:
    return bool(dig(obj, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete")


def _restarts(change: Change | None) -> bool:
    if change is None or not change.writes:
        return False
    template = template_path(change.before or {}) or ()
    return bool(dig(change.before, *template) != dig(change.after, *template))
