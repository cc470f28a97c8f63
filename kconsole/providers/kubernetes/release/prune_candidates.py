"""Reads the objects that have left an app's files, and puts each before the rules of a prune."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from kconsole.model.body import Body, dig
from kconsole.model.errors import TargetError
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.apply.cascade import NAMESPACES_AND_CRDS, Cascades
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb
from kconsole.providers.kubernetes.graph.relations import controller_of, refs_from
from kconsole.providers.kubernetes.marks.app_marks import app_recorded_by
from kconsole.providers.kubernetes.marks.keep_marks import keep_mark
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import pod_spec_path
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.ownership import data_loss
from kconsole.providers.kubernetes.release import prune_rules
from kconsole.providers.kubernetes.release.inventory import Inventory, Member

NOT_CHECKED = "what else needs it cannot be read"


@dataclass(frozen=True)
class PruneCandidate:
    """A member that the files no longer have. With no reason against it, it is pruned."""

    ref: ObjectRef
    member: Member
    live: Body | None = None
    """None if it is gone, or cannot be read."""
    unreadable: str = ""
    why_disowned: str = ""
    """Why it stays, and is no longer the app's."""
    why_kept: str = ""
    """Why it stays for now, as a member."""

    @property
    def is_gone(self) -> bool:
        return self.live is None and not self.unreadable

    @property
    def is_unchecked(self) -> bool:
        """Tell whether it stays only because what else needs it could not be read."""
        return self.why_kept.startswith(NOT_CHECKED)

    @property
    def is_pruned(self) -> bool:
        """Tell whether the object exists, and nothing speaks against deleting it."""
        return self.live is not None and not (self.why_disowned or self.why_kept)


class Judge:
    """Applies the rules to an app's candidates. It lists each kind once, so a run has its own."""

    def __init__(
        self, cluster: Cluster, inventory: Inventory, declared: Sequence[Body], *, deleting: bool
    ) -> None:
        """`declared` is what the files have. In `deleting` the app, that is only its last hooks."""
        self._cluster = cluster
        self._inventory = inventory
        self._declared = declared
        self._deleting = deleting
        self._began = time.monotonic()
        self._cascades = Cascades(cluster)
        self._cache = SingleFlightCache()
        self._slots = asyncio.Semaphore(16)

    async def judge_all(self, members: Mapping[ObjectRef, Member]) -> list[PruneCandidate]:
        """Read and judge these members. What is held may in turn hold others, so those wait."""
        candidates = await asyncio.gather(*(self._read(*each) for each in members.items()))
        marked = [each.live for each in candidates if each.live and keep_mark(each.live)]
        candidates = [
            replace(each, why_kept=prune_rules.owns_any(each.live, marked))
            if each.live and each.is_pruned
            else each
            for each in candidates
        ]
        for kinds in (prune_rules.CONFIGURATION, (gvk.CRD,), (gvk.NAMESPACE, gvk.PROJECT)):
            going = {each.ref for each in candidates if each.is_pruned}
            candidates = [
                replace(each, why_kept=await self.why_held(each.live, going))
                if each.live and each.is_pruned and each.ref.kind in kinds
                else each
                for each in candidates
            ]
        return candidates

    async def why_held(self, live: Body, going: Collection[ObjectRef]) -> str:
        """Apply the rules that look at other objects. One that cannot be read stops the delete."""
        ref = ObjectRef.of(live)
        try:
            if ref.kind in prune_rules.CONFIGURATION and not self._deleting:
                readers = await self._cache.get(ref.namespace, lambda: self._readers(ref.namespace))
                return prune_rules.is_still_read(ref, readers.get(ref, ()), going)
            if ref.kind in NAMESPACES_AND_CRDS:
                return await self._why_container_stays(live, going)
        except TargetError as error:
            return f"{NOT_CHECKED}: {error}"
        return ""

    async def _read(self, ref: ObjectRef, member: Member) -> PruneCandidate:
        candidate = PruneCandidate(ref, member)
        try:
            api = await self._cluster.api(ref.kind, since=self._began)
            silent = (await self._cluster.catalog()).unreadable
            if any(version.partition("/")[0] == ref.kind.group for version in silent):
                return replace(candidate, unreadable=f"the API {ref.kind.group} does not answer")
            async with self._slots:
                live = api and await self._cluster.client.find(api.path(ref.namespace, ref.name))
        except TargetError as error:
            return replace(candidate, unreadable=str(error))
        if not live:
            return candidate
        why_disowned = prune_rules.why_no_longer_a_member(live, member, self._inventory.id)
        return replace(
            candidate,
            live=live,
            why_disowned=why_disowned,
            why_kept=self._why_hook_stays(candidate),
        )

    def _why_hook_stays(self, candidate: PruneCandidate) -> str:
        """Keep a hook, as Helm does. It goes with its app, unless it may be irreplaceable."""
        is_precious = candidate.ref.kind in (*data_loss.HOLDS_DATA, gvk.SECRET)
        stays = candidate.member.hook and (is_precious or not self._deleting)
        return "it is a hook" if stays else ""

    async def _readers(self, namespace: str) -> dict[ObjectRef, list[Body]]:
        """Index a namespace's pods and revisions, and the files' workloads, by what they read."""
        apis = (gvk.POD_API, gvk.REPLICA_SET_API, gvk.CONTROLLER_REVISION_API)
        pods, replica_sets, revisions = await asyncio.gather(
            *(self._list(api, namespace) for api in apis)
        )
        readers: dict[ObjectRef, list[Body]] = defaultdict(list)
        for reader in (
            *filter(pod_spec_path, self._declared),
            *replica_sets,
            *_as_workloads(revisions),
            *pods,
        ):
            for ref in set(refs_from(reader, Verb.READS, Verb.PULLS_WITH)):
                readers[ref].append(reader)
        return readers

    async def _why_container_stays(self, live: Body, going: Collection[ObjectRef]) -> str:
        inventory = self._inventory
        own = [ObjectRef.of(body) for body in self._declared]
        own.append(ObjectRef(gvk.CONFIG_MAP, inventory.namespace, inventory.object_name))
        if not self._deleting and (reason := prune_rules.holds_a_member(live, own)):
            return reason
        contents, unreadable = await self._cascades.of(live)
        if unreadable:
            raise TargetError(join_truncated(unreadable))
        records = (obj for obj in contents if app_recorded_by(obj) == inventory.name)
        own += [ref for ref in map(ObjectRef.of, records) if ref.namespace == inventory.namespace]
        return prune_rules.holds_what_people_made(contents, {*going, *own})

    async def _list(self, api: APIResource, namespace: str) -> list[Body]:
        async with self._slots:
            return await self._cluster.objects(api, namespace)


def _as_workloads(revisions: Sequence[Body]) -> Iterator[Body]:
    """Turn each revision of a StatefulSet or DaemonSet into its owner, as that then was."""
    for revision in revisions:
        owner = controller_of(revision)
        if owner and owner.kind in (gvk.STATEFUL_SET, gvk.DAEMON_SET):
            metadata = {"name": owner.name, "namespace": owner.namespace}
            spec = dig(revision, "data", "spec")
            yield {
                "apiVersion": "apps/v1",
                "kind": owner.kind.kind,
                "metadata": metadata,
                "spec": spec,
            }
