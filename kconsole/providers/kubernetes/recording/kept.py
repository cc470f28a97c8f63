"""Gathers the changes that a cluster keeps some record of, for the times that nothing recorded."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.change import Action
from kconsole.model.errors import TargetError
from kconsole.model.text import join_truncated
from kconsole.model.timeline import RecentChange, Records
from kconsole.providers.kubernetes.client.answers import UnreachableError
from kconsole.providers.kubernetes.client.cluster import STRICTLY_METADATA, Cluster
from kconsole.providers.kubernetes.client.rest import JSON, QueryParams
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb
from kconsole.providers.kubernetes.graph.relations import refs_from
from kconsole.providers.kubernetes.kinds.events import involved_uid
from kconsole.providers.kubernetes.kinds.revisions import KEPT_IN, controller_uid, kept_templates
from kconsole.providers.kubernetes.marks.app_marks import app_recorded_by, is_app_record
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import created, uid_of
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.ownership import authorship
from kconsole.providers.kubernetes.ownership.authorship import SAME_MOMENT_SECONDS
from kconsole.providers.kubernetes.recording import scalings
from kconsole.providers.kubernetes.recording.declared import is_recorded
from kconsole.providers.kubernetes.status.revisions import rollouts

MAX_OBJECTS = 500
_LISTS_AT_ONCE = 4
_MADE_BY_CONTROLLERS = (gvk.EVENT, gvk.POD, gvk.REPLICA_SET, gvk.NODE)


async def read_kept_changes(
    cluster: Cluster, namespace: str, apis: Iterable[APIResource]
) -> Records:
    """Reconstruct recent changes from revisions, scaling events, managedFields and releases.

    The cluster itself keeps these, so they cover the times when kconsole was not recording.
    `KEPT_IN` maps each workload kind to the API of its revisions: ReplicaSet or ControllerRevision.
    """
    slots, unreadable = asyncio.Semaphore(_LISTS_AT_ONCE), set()

    async def objects(api: APIResource, query: QueryParams | None = None) -> list[Body]:
        """List workloads, revisions, events or autoscalers in full; of other kinds, metadata."""
        needs_contents = api.group_kind in (*KEPT_IN, gvk.EVENT, gvk.HPA) or api in KEPT_IN.values()
        try:
            async with slots:
                accept = JSON if needs_contents else STRICTLY_METADATA
                return await cluster.objects(api, namespace, query, accept)
        except UnreachableError:
            raise
        except TargetError:
            unreadable.add(api.plural)
            return []

    apis = [
        api
        for api in apis
        if api.group_kind not in _MADE_BY_CONTROLLERS and (api.namespaced or not namespace)
    ]
    revision_objects: dict[str, list[Body]] = defaultdict(list)
    for listed in await asyncio.gather(*map(objects, set(KEPT_IN.values()))):
        for holder in listed:
            revision_objects[controller_uid(holder)].append(holder)
    # The two reasons are a Deployment's ScalingReplicaSet and an autoscaler's SuccessfulRescale.
    scaling_events, autoscaler_events, *lists = await asyncio.gather(
        *(objects(gvk.EVENT_API, {"fieldSelector": f"reason={each}"}) for each in scalings.REASONS),
        *map(objects, apis),
    )
    scalings_by_uid: dict[str, list[Body]] = defaultdict(list)
    for event in scaling_events:
        scalings_by_uid[involved_uid(event)].append(event)
    offset = await cluster.clock_offset()

    def latest_changes() -> Records:
        """Describe the releases, and the changes of the most recently written objects."""
        objects_with_api = [
            (api, obj) for api, listed in zip(apis, lists, strict=True) for obj in listed
        ]
        # Date each object by its last write or its last scaling, whichever is later.
        candidates = [
            (max(write.time, *map(scalings.last_time, scalings_by_uid[uid_of(obj)]), 0), api, obj)
            for api, obj in objects_with_api
            if is_recorded(obj) and not controller_uid(obj)  # Only what people may write.
            if (write := authorship.last_write(obj))
        ]
        # Describing revisions is the costly part, so only the latest written objects get that far.
        candidates.sort(key=lambda time_api_and_object: -time_api_and_object[0])
        changes = list(
            _releases(cluster, [obj for _, obj in objects_with_api if app_recorded_by(obj)])
        )
        targets_by_autoscaler = {
            uid_of(obj): refs_from(obj, Verb.SCALES)
            for api, obj in objects_with_api
            if api.group_kind == gvk.HPA
        }
        for _, api, obj in candidates[:MAX_OBJECTS]:
            uid = uid_of(obj)
            rescales = _rescales_of(ObjectRef.of(obj), autoscaler_events, targets_by_autoscaler)
            changes += changes_of(
                cluster, api, obj, revision_objects[uid], scalings_by_uid[uid], rescales
            )
        caveats = [f"Could not read {join_truncated(sorted(unreadable), 6)}."] if unreadable else []
        if len(candidates) > MAX_OBJECTS:
            caveats.append(f"Of what was not recorded, only {MAX_OBJECTS} objects were looked at.")
        return Records([by_our_clock(each, offset) for each in changes], caveats=caveats)

    return await asyncio.to_thread(latest_changes)


def changes_of(
    cluster: Cluster,
    api: APIResource,
    obj: Body,
    revision_objects: Sequence[Body],
    scaling_events: Sequence[Body] = (),
    autoscaler_events: Sequence[Body] = (),
) -> list[RecentChange]:
    """List an object's creation, rollouts and scalings, and its other writes in managedFields.

    `revision_objects` are its ReplicaSets or ControllerRevisions. A write is left out if a rollout
    or scaling already reports it, by coming just after it and naming no other writer.
    """
    address = cluster.address_of(api, obj)
    rollouts_and_scalings = []
    if api.group_kind in KEPT_IN:
        kept = kept_templates(obj, revision_objects)
        rollouts_and_scalings = rollouts(address, api, obj, kept)
        rollouts_and_scalings += scalings.scalings(
            address, api, obj, kept, scaling_events, autoscaler_events
        )
    creator = " or ".join(authorship.creators(obj))
    changes = [
        *rollouts_and_scalings,
        RecentChange(created(obj), address, creator, "created", action=Action.CREATE),
    ]
    for write, summary in authorship.later_writes(obj):
        if not any(
            0 <= each.time - write.time <= SAME_MOMENT_SECONDS
            and each.writer in ("", write.manager)
            and not each.earliest  # One whose time is only a range cannot be matched.
            for each in rollouts_and_scalings
        ):
            changes.append(RecentChange(write.time, address, write.manager, summary))
    return changes[::-1]  # The timeline sorts by time, and keeps this order for equal times.


def by_our_clock(change: RecentChange, offset: float) -> RecentChange:
    """Convert a change's times, given the seconds by which the server's clock is ahead.

    `earliest` is the start of the range for a change whose time is not exact, and otherwise 0.
    """
    earliest = change.earliest and change.earliest - offset
    return replace(change, time=change.time - offset, earliest=earliest)


def _rescales_of(
    workload: ObjectRef, events: Sequence[Body], targets: Mapping[str, Sequence[ObjectRef]]
) -> list[Body]:
    """Pick the autoscalers' events that may be about a workload.

    `targets` has what each autoscaler scales, by its uid. One that is gone or unreadable is not
    among them, and may have scaled any workload.
    """
    return [each for each in events if workload in targets.get(involved_uid(each), [workload])]


def _releases(cluster: Cluster, records: Sequence[Body]) -> Iterator[RecentChange]:
    """Yield a change for each revision of a Helm or kconsole release, from its Secret's labels.

    The Secrets' contents are not read, since they hold secret values. `app` is the release's name,
    and `earlier_revision` the one that a rollback would restore, if its Secret is still kept.
    """
    labelled = [(obj, dig(obj, "metadata", "labels", default={})) for obj in records]
    numbered = [
        (obj, app_recorded_by(obj), int(labels["version"]), str(labels.get("status")))
        for obj, labels in labelled
        if str(labels.get("version")).isdecimal()
    ]
    stored = {(obj["metadata"]["namespace"], app, number) for obj, app, number, _ in numbered}
    for obj, app, number, status in numbered:
        address = cluster.address_of(gvk.SECRET_API, obj)
        yield RecentChange(
            created(obj),
            address,
            "kconsole" if is_app_record(obj) else "helm",
            f"revision {number}: {status}",
            earlier_revision=number - 1 if (address.scope, app, number - 1) in stored else None,
            app=app,
        )
