"""Reads a workload's revisions, and describes each for people and for a rollback.

A `KeptTemplate` is one revision: a pod template, and as `holder` its ReplicaSet or
ControllerRevision. A use is one rollout of a revision, with the `write` that began it and the
revision that it `replaced`; its `earliest` is set only where its time is not exact.
"""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from kconsole.model.body import Body, FieldPath, dig, put
from kconsole.model.errors import ForbiddenError, InputError
from kconsole.model.masking import mask_secrets, redact, values_at
from kconsole.model.state import Address, State
from kconsole.model.timeline import Diff, RecentChange, Revision
from kconsole.providers.kubernetes.client.cluster import STRICTLY_METADATA, Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb
from kconsole.providers.kubernetes.graph.relations import pod_selector, refs_from, workload_of
from kconsole.providers.kubernetes.kinds.revisions import (
    KEPT_IN,
    TEMPLATE,
    KeptTemplate,
    is_serving,
    kept_templates,
)
from kconsole.providers.kubernetes.kinds.secrets import annotate_secret_paths, find_secret_paths
from kconsole.providers.kubernetes.kinds.stateful_sets import is_rolled
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.change_summary import summarize
from kconsole.providers.kubernetes.objects.fields import (
    containers,
    is_terminating,
    strip_server_fields,
)
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.objects.selectors import name_selector
from kconsole.providers.kubernetes.ownership import authorship
from kconsole.providers.kubernetes.status.fix_states import pod_deletion


async def read_kept(cluster: Cluster, workload: Body) -> list[KeptTemplate]:
    """List a workload's revisions, the oldest first; raise InputError for a kind that has none."""
    ref = ObjectRef.of(workload)
    if ref.kind not in KEPT_IN:
        kinds = ", ".join(kind.kind for kind in KEPT_IN)
        raise InputError(f"{ref} has no revisions. These kinds have: {kinds}.")
    query = {"labelSelector": pod_selector(workload)}
    return kept_templates(workload, await cluster.objects(KEPT_IN[ref.kind], ref.namespace, query))


async def read_pods(cluster: Cluster, workload: Body) -> list[Body] | None:
    """List the pods that a workload made; None if that is forbidden."""
    ref, query = ObjectRef.of(workload), {"labelSelector": pod_selector(workload)}
    with suppress(ForbiddenError):
        pods = await cluster.objects(gvk.POD_API, ref.namespace, query)
        return [pod for pod in pods if workload_of(pod) == ref and not is_terminating(pod)]
    return None


def describe_revisions(
    api: APIResource, workload: Body, kept: Sequence[KeptTemplate], pods: list[Body] | None
) -> list[Revision]:
    """Describe a workload's revisions, the newest first; `kept` has them the oldest first.

    Each has the workload's body as a rollback would leave it. `pods` is None if not readable.
    """
    content = strip_server_fields(workload, api)
    # A holder, the ReplicaSet or ControllerRevision, notes which fields were secret at its time.
    secret_paths = find_secret_paths(
        api.group_kind, workload, *(revision.holder for revision in kept)
    )
    current = next(
        (revision for revision in reversed(kept) if revision.is_template_of(workload)), None
    )
    described = []
    latest_use = {use.revision.number: use for use in authorship.uses(workload, kept)}
    for revision in kept:
        own_secret_paths = find_secret_paths(api.group_kind, revision.holder)
        body = annotate_secret_paths(revision.restored_in(content), own_secret_paths)
        own_pods = [pod for pod in pods or () if revision.made(pod)]
        use = latest_use.get(revision.number)
        unknown_write = authorship.ManagerWrite(time=0, manager="")
        write = use.write if use and not use.earliest else unknown_write
        replaced = use.replaced if use else None
        summary = (
            _summary(replaced, revision, secret_paths)
            if replaced
            else _without_predecessor(revision, kept)
        )
        masked = mask_secrets(body, secret_paths) or {}
        described.append(
            Revision(
                revision.number,
                write.time,
                write.manager,
                tuple(str(container.get("image")) for _, container in containers(masked)),
                redact(revision.cause, values_at(secret_paths, body)),
                summary,
                is_current=revision is current,
                pods=None if pods is None else len(own_pods),
                ready_pods=sum(map(is_serving, own_pods)),
                body=body,
                secret_paths=secret_paths,
                unblocking=tuple(deletes_of_stuck_pods(workload, revision, pods or [])),
                previous=replaced.number if replaced else None,
            )
        )
    return described[::-1]


async def with_changed_config(cluster: Cluster, revisions: Sequence[Revision]) -> list[Revision]:
    """Add to each revision the ConfigMaps and Secrets that it reads, if written since."""

    async def last_change(ref: ObjectRef) -> RecentChange | None:
        """Return the last write to an object, by its metadata; None if that cannot be read."""
        query = {"fieldSelector": name_selector(ref.name)}
        with suppress(ForbiddenError):
            if api := await cluster.api(ref.kind):
                for obj in await cluster.objects(api, ref.namespace, query, STRICTLY_METADATA):
                    if write := authorship.last_write(obj):
                        address = cluster.address_of(api, obj)
                        return RecentChange(write.time, address, write.manager, "changed")
        return None

    read_by = [dict.fromkeys(refs_from(each.body, Verb.READS)) for each in revisions]
    refs = list({ref for each in read_by for ref in each})
    changes = dict(zip(refs, await asyncio.gather(*map(last_change, refs)), strict=True))

    def extended(revision: Revision, read: Iterable[ObjectRef]) -> Revision:
        """Add to a revision the writes, to the objects that it reads, that came after it."""
        since = revision.time + authorship.SAME_MOMENT_SECONDS
        later = (each for each in map(changes.get, read) if each and each.time > since)
        return replace(revision, changed_config=tuple(later)) if revision.time else revision

    return list(map(extended, revisions, read_by))


def rollouts(
    address: Address, api: APIResource, workload: Body, kept: Sequence[KeptTemplate]
) -> list[RecentChange]:
    """List each time (`use`) that a workload took on another template, by its `kept` revisions.

    A revision's `holder` is its ReplicaSet or ControllerRevision. Where only a range is known for
    the time, that starts at `earliest`.
    """
    content = strip_server_fields(workload, api)
    paths = find_secret_paths(api.group_kind, workload, *(each.holder for each in kept))
    changes = []
    for use in authorship.uses(workload, kept):
        old = put(content, TEMPLATE, use.replaced.template) if use.replaced else None
        new = put(content, TEMPLATE, use.revision.template)
        after = mask_secrets(new, paths, old)  # A mask says whether it differs from `old`.
        if use.replaced:
            summary = _summary(use.replaced, use.revision, paths)
        else:
            images = ", ".join(str(each.get("image")) for _, each in containers(after or {}))
            summary = f"rolled out {images}; the revision before it is not kept"
        if use.number > 1:  # The first is the workload's creation.
            change = RecentChange(
                use.write.time,
                address,
                use.write.manager,
                summary,
                values=Diff(mask_secrets(old, paths), after) if use.replaced else None,
                earliest=use.earliest,
                earlier_revision=use.replaced.number if use.replaced else None,
            )
            changes.append(change)
    return changes


def _summary(old: KeptTemplate, new: KeptTemplate, secret_paths: Sequence[FieldPath]) -> str:
    """Say in a few words how one pod template differs from the one before, with secrets masked."""
    return summarize(authorship.template_changes(old.template, new.template, secret_paths))


def _without_predecessor(revision: KeptTemplate, kept: Sequence[KeptTemplate]) -> str:
    """Describe a revision whose predecessor is not kept."""
    if revision is kept[0]:
        return "created" if revision.number == 1 else "the oldest that is kept"
    return "the one before it is not kept"


def deletes_of_stuck_pods(
    workload: Body, wanted: KeptTemplate, pods: list[Body]
) -> Iterator[State]:
    """Yield the deletes of the pods that would block a StatefulSet's rollback to `wanted`.

    An OrderedReady StatefulSet waits for an unready pod of another revision, and never replaces it.
    Pods below its partition are not rolled, so they are left alone.
    """
    strategy = dig(workload, "spec", "updateStrategy", default={})
    if (
        dig(workload, "spec", "podManagementPolicy") != "OrderedReady"
        or strategy.get("type") != "RollingUpdate"
    ):
        return
    for pod in pods:
        if is_rolled(pod, workload) and not (is_serving(pod) or wanted.made(pod)):
            yield pod_deletion(pod)
