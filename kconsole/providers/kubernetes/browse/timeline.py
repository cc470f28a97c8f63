"""Gathers what anyone has changed lately, from the records that a cluster keeps anyway."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator

from kconsole.model.body import Body, dig
from kconsole.model.errors import TargetError
from kconsole.model.timeline import RecentChange, Timeline
from kconsole.providers.kubernetes.client.answers import UnreachableError
from kconsole.providers.kubernetes.client.cluster import STRICTLY_METADATA, Cluster
from kconsole.providers.kubernetes.client.rest import JSON
from kconsole.providers.kubernetes.objects import authorship, gvk
from kconsole.providers.kubernetes.objects.fields import created, parse_time, uid_of
from kconsole.providers.kubernetes.objects.gvk import APIResource, GroupKind
from kconsole.providers.kubernetes.objects.revisions import KEPT_IN, controller_uid, kept_templates
from kconsole.providers.kubernetes.problems.sources import sources_in
from kconsole.providers.kubernetes.status.revisions import as_changes, describe_revisions

MAX_CHANGES = 500
_LISTS_AT_ONCE = 4
_MADE_BY_CONTROLLERS = (gvk.EVENT, gvk.POD, gvk.REPLICA_SET)


async def read_timeline(cluster: Cluster, namespace: str) -> Timeline:
    """List workloads and their revisions whole, and of every other kind only the metadata."""
    slots, unreadable = asyncio.Semaphore(_LISTS_AT_ONCE), []

    async def objects(api: APIResource) -> list[Body]:
        is_whole = api.group_kind in KEPT_IN or api in KEPT_IN.values()
        try:
            async with slots:
                accept = JSON if is_whole else STRICTLY_METADATA
                return await cluster.objects(api, namespace, accept=accept)
        except UnreachableError:
            raise
        except TargetError:
            unreadable.append(api.plural)
            return []

    apis = [
        source.api
        for source in sources_in(await cluster.catalog(), namespace)
        if source.api.group_kind not in _MADE_BY_CONTROLLERS
        if source.api.namespaced or not namespace
    ]
    holders: dict[str, list[Body]] = defaultdict(list)
    for listed in await asyncio.gather(*map(objects, set(KEPT_IN.values()))):
        for holder in listed:
            holders[controller_uid(holder)].append(holder)
    lists = await asyncio.gather(*map(objects, apis))

    def latest_changes() -> list[RecentChange]:
        # Describing revisions is the costly part, so only the latest written objects get that far.
        written = [
            (write.time, api, obj)
            for api, listed in zip(apis, lists, strict=True)
            for obj in listed
            if not controller_uid(obj) and (write := authorship.last_write(obj))
        ]
        written.sort(key=lambda each: -each[0])
        changes = (
            change
            for _, api, obj in written[:MAX_CHANGES]
            for change in _changes_of(cluster, api, obj, holders[uid_of(obj)])
        )
        return sorted(changes, key=lambda each: -each.time)[:MAX_CHANGES]

    return Timeline(await asyncio.to_thread(latest_changes), sorted(unreadable))


def _changes_of(
    cluster: Cluster, api: APIResource, obj: Body, holders: list[Body]
) -> Iterator[RecentChange]:
    """Yield an object's revisions, and the writes that no revision accounts for."""
    address = cluster.address_of(api, obj)
    if _is_helm_record(obj):
        labels = obj["metadata"]["labels"]
        release, number = labels.get("name"), labels.get("version")
        yield RecentChange(
            parse_time(obj["metadata"]["creationTimestamp"]),
            address,
            "helm",
            f"revision {number}: {labels.get('status')}",
            name=f"release {address.scope}/{release}",
            advice=f"'helm history {release}' and 'helm rollback' cover the whole release.",
        )
        return
    rollouts = []
    if api.group_kind in KEPT_IN:
        revisions = describe_revisions(api, obj, kept_templates(obj, holders), None)
        rollouts = list(as_changes(address, revisions))
    yield from rollouts
    for write, summary in authorship.writes(obj):
        is_creation = write.time <= created(obj)
        if is_creation or not any(
            0 <= each.time - write.time <= authorship.SAME_MOMENT_SECONDS
            and each.writer in ("", write.manager)
            for each in rollouts
        ):
            yield RecentChange(write.time, address, write.manager, summary, is_creation=is_creation)


def _is_helm_record(obj: Body) -> bool:
    """Tell whether an object is where Helm keeps a release. Its contents hold secrets."""
    is_helms = dig(obj, "metadata", "labels", "owner") == "helm"
    return is_helms and GroupKind.of(obj) in (gvk.SECRET, gvk.CONFIG_MAP)
