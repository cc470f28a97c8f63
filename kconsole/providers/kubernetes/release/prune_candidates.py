"""Reads the objects that have left an app's files, and decides which of them may be pruned.

An app's objects are its members. `going` names the objects that the same prune deletes.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from kconsole.model.body import Body, dig
from kconsole.model.errors import TargetError
from kconsole.model.text import join_truncated
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.apply.cascade import NAMESPACES_AND_CRDS, Cascades
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.cluster import SMALL_PAGES, Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb
from kconsole.providers.kubernetes.graph.relations import controller_of, refs_from, workload_of
from kconsole.providers.kubernetes.marks.app_marks import app_recorded_by
from kconsole.providers.kubernetes.marks.keep_marks import keep_mark
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import has_finished, pod_spec_path
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.ownership import data_loss
from kconsole.providers.kubernetes.release import prune_rules
from kconsole.providers.kubernetes.release.inventory import Inventory, Member
from kconsole.providers.kubernetes.release.prune_rules import Reader

NOT_CHECKED = "what else needs it cannot be read"


@value_class()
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
        """Tell whether the object stays only because its possible users could not be listed."""
        return self.why_kept.startswith(NOT_CHECKED)

    @property
    def is_pruned(self) -> bool:
        """Tell whether the object exists, and nothing speaks against deleting it."""
        return self.live is not None and not (self.why_disowned or self.why_kept)


class Judge:
    """Applies the prune rules to an app's former members. It reads each list only once."""

    def __init__(
        self, cluster: Cluster, inventory: Inventory, declared: Sequence[Body], *, deleting: bool
    ) -> None:
        """Take the files' manifests, which when `deleting` the app are only its delete hooks."""
        self._cluster = cluster
        self._inventory = inventory
        self._declared = declared
        self._is_deleting_app = deleting
        self._began_at = time.monotonic()  # An older discovery is redone if it lacks a kind.
        self._cascades = Cascades(cluster)  # Lists what goes with a namespace or a CRD.
        self._cache = SingleFlightCache()
        self._read_slots = asyncio.Semaphore(16)  # Limits the reads that are under way at once.

    async def judge_all(self, members: Mapping[ObjectRef, Member]) -> list[PruneCandidate]:
        """Read these members, and give each the reason, if any, for which it must not be deleted.

        A ConfigMap that stays keeps its namespace too, so namespaces and CRDs are judged last.
        """
        candidates = await asyncio.gather(*(self._read(*each) for each in members.items()))
        # The owner of an object that is marked to be kept stays, as its delete would cascade.
        marked_keep = [each.live for each in candidates if each.live and keep_mark(each.live)]
        candidates = [
            replace(each, why_kept=prune_rules.owns_any(each.live, marked_keep))
            if each.live and each.is_pruned
            else each
            for each in candidates
        ]
        # Each round needs the verdicts of the earlier ones: ConfigMaps and Secrets come first.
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
        """Say which other objects still need this one, bar those `going` too; empty if none do.

        If those objects cannot be read, that is the reason.
        """
        ref = ObjectRef.of(live)
        try:
            if ref.kind in prune_rules.CONFIGURATION and not self._is_deleting_app:
                readers = await self._cache.get(ref.namespace, lambda: self._readers(ref.namespace))
                return prune_rules.is_still_read(readers.get(ref, ()), going)
            if ref.kind in NAMESPACES_AND_CRDS:
                return await self._why_namespace_or_crd_stays(live, going)
        except TargetError as error:
            return f"{NOT_CHECKED}: {error}"
        return ""

    async def _read(self, ref: ObjectRef, member: Member) -> PruneCandidate:
        """Fetch a member's live object, and apply the rules that need no other object."""
        candidate = PruneCandidate(ref, member)
        try:
            # An unserved kind counts as gone, so redo an older discovery that lacks the kind.
            api = await self._cluster.api(ref.kind, since=self._began_at)
            unreadable_apis = (await self._cluster.catalog()).unreadable
            if any(version.partition("/")[0] == ref.kind.group for version in unreadable_apis):
                return replace(candidate, unreadable=f"the API {ref.kind.group} does not answer")
            async with self._read_slots:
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
        """Return a reason to keep a hook, as Helm does; empty for other objects.

        Deleting the app deletes its hooks too, bar Secrets and those that hold data.
        """
        is_precious = candidate.ref.kind in (*data_loss.HOLDS_DATA, gvk.SECRET)
        stays = candidate.member.hook and (is_precious or not self._is_deleting_app)
        return "it is a hook" if stays else ""

    async def _readers(self, namespace: str) -> dict[ObjectRef, list[Reader]]:
        """Map each ConfigMap and Secret to its readers: pods and workloads, live or in files."""

        async def list_reads(api: APIResource) -> list[tuple[ObjectRef, Reader]]:
            """List one kind, and pair each ConfigMap or Secret that it uses with its reader."""
            reads: list[tuple[ObjectRef, Reader]] = []
            async with self._read_slots:
                async for page, _ in self._cluster.pages(api, namespace, SMALL_PAGES):
                    is_revisions = api is gvk.CONTROLLER_REVISION_API
                    reads += _config_reads(_revisions_as_workloads(page) if is_revisions else page)
            return reads

        # ReplicaSets and ControllerRevisions hold the workloads' pod templates, old ones too.
        apis = (gvk.REPLICA_SET_API, gvk.CONTROLLER_REVISION_API, gvk.POD_API)
        declared = _config_reads(filter(pod_spec_path, self._declared))
        readers: dict[ObjectRef, list[Reader]] = defaultdict(list)
        for config, reader in chain(declared, *await asyncio.gather(*map(list_reads, apis))):
            readers[config].append(reader)
        return readers

    async def _why_namespace_or_crd_stays(self, live: Body, going: Collection[ObjectRef]) -> str:
        """Say what a namespace or CRD holds that must not be deleted with it; empty if nothing."""
        inventory = self._inventory
        # The app's declared objects and its inventory keep it, unless the app is being deleted.
        ours = [ObjectRef.of(body) for body in self._declared]
        ours.append(ObjectRef(gvk.CONFIG_MAP, inventory.namespace, inventory.object_name))
        if not self._is_deleting_app and (reason := prune_rules.holds_a_member(live, ours)):
            return reason
        contents, unreadable = await self._cascades.of(live)
        if unreadable:
            raise TargetError(join_truncated(unreadable))
        # Anything that people made keeps it, bar what is `going` too and the app's own records.
        records = (obj for obj in contents if app_recorded_by(obj) == inventory.name)
        ours += [ref for ref in map(ObjectRef.of, records) if ref.namespace == inventory.namespace]
        return prune_rules.holds_what_people_made(contents, {*going, *ours})


def _config_reads(objects: Iterable[Body]) -> Iterator[tuple[ObjectRef, Reader]]:
    """Yield each ConfigMap or Secret that an unfinished pod or workload names, with that reader."""
    for obj in objects:
        configs = set(refs_from(obj, Verb.READS, Verb.PULLS_WITH))
        if configs and not has_finished(obj):
            reader = Reader(ObjectRef.of(obj), workload_of(obj))
            yield from ((config, reader) for config in configs)


def _revisions_as_workloads(revisions: Sequence[Body]) -> Iterator[Body]:
    """Rebuild from each ControllerRevision the StatefulSet or DaemonSet that it records."""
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
