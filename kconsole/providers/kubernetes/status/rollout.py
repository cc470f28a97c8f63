"""Tells a workload's new pods from its old ones, for as long as a wait or a view lasts."""

from typing import NamedTuple

from kconsole.model.body import Body
from kconsole.providers.kubernetes.client.informers import Subscription, WatchScope
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.graph.relations import pod_selector, workload_of
from kconsole.providers.kubernetes.kinds import revisions
from kconsole.providers.kubernetes.objects.fields import uid_of
from kconsole.providers.kubernetes.objects.gvk import POD_API, GroupKind, is_built_in


class Generations(NamedTuple):
    """A workload's pods: those that have its present template, and the others."""

    new: list[Body]
    old: list[Body]


async def pods_of(subscription: Subscription, workload: Body) -> list[Body]:
    """Return the pods that a workload made; empty while they cannot be watched."""
    ref = ObjectRef.of(workload)
    # Narrow the watch by the selector, but not by a custom kind's, which may mean anything.
    labels = pod_selector(workload) if is_built_in(ref.kind.group) else ""
    # The informer indexes pods by `workload_of`, and `select` returns those under the key `ref`.
    scope = WatchScope(POD_API, ref.namespace, workload_of, labels=labels)
    return await subscription.select(scope, ref) or []


async def generations(
    subscription: Subscription, workload: Body, pods: list[Body]
) -> Generations | None:
    """Split a workload's pods into those with its present template and the older ones.

    Return None if it has only had one template, or if its revisions cannot be watched.
    """
    revision_api = revisions.KEPT_IN.get(GroupKind.of(workload))  # ReplicaSets, or the like.
    if revision_api is None or not pods or workload["metadata"].get("generation") == 1:
        return None
    namespace, labels = workload["metadata"]["namespace"], pod_selector(workload)
    # The informer indexes revisions by their controller's uid, by which `select` picks them.
    scope = WatchScope(revision_api, namespace, revisions.controller_uid, labels=labels)
    revision_objects = await subscription.select(scope, uid_of(workload))
    if not revision_objects:
        return None
    kept = revisions.kept_templates(workload, revision_objects)
    return Generations(*revisions.split_pods(workload, kept, pods))
