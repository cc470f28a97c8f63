"""Says how a ResourceQuota is full, and who holds it."""

import re
from collections import Counter

from kconsole.model.body import Body, dig
from kconsole.model.quantity import amounts, format_amount
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.problems.index import ScanIndex

_REFUSAL = re.compile(r"(?:exceeded|failed) quota: ([a-z0-9.-]+)[,:] *(.*)")
_FIGURES = re.compile(r"requested: ([^=]+)=([^,]+).* used: \1=([^,]+).* limited: \1=([^,]+)")
_COUNTED_AS = {
    gvk.SERVICE: ("services", "count/services"),
    gvk.PVC: ("persistentvolumeclaims", "count/persistentvolumeclaims", "requests.storage"),
    gvk.CONFIG_MAP: ("configmaps", "count/configmaps"),
    gvk.SECRET: ("secrets", "count/secrets"),
}


def refusing_quota(message: str, namespace: str, index: ScanIndex) -> tuple[ObjectRef, str] | None:
    """Return the quota that a controller's message blames, and what it lacks; else None."""
    refusal = _REFUSAL.search(message)
    if refusal is None:
        return None
    quota_name, why = refusal.groups()
    quota = ObjectRef(gvk.RESOURCE_QUOTA, namespace, quota_name)
    figures = _FIGURES.search(why)
    if figures is None:
        return quota, f"{quota} refused the last try: {why}"
    resource, asked, used, limit = figures.groups()
    full = f"{quota} is full: {used} of {limit} {resource} are used, and {asked} more is asked for"
    return quota, full + _largest_consumers(resource, namespace, index)


def full_quota_behind(missing: ObjectRef, index: ScanIndex) -> tuple[ObjectRef, str] | None:
    """Return a quota that has no room for an object which does not exist, and say so; or None."""
    for quota, resource in _limits_on(missing, index):
        used, limit = (amounts(dig(quota, "status", f)).get(resource, 0) for f in ("used", "hard"))
        if used >= limit:
            ref, what = ObjectRef.of(quota), f"{missing.kind.kind} {missing.name}"
            return (
                ref,
                f"{ref} is full, so the missing {what} cannot be made: {_usage(quota, resource)}",
            )
    return None


def hint_at_quota(missing: ObjectRef, index: ScanIndex) -> str:
    """Return a sentence to append if a storage quota may have refused a missing claim.

    The claim's size is not known, so it is only a hint. It is empty without such a quota.
    """
    for quota, resource in _limits_on(missing, index):
        if resource == "requests.storage":
            name = quota["metadata"]["name"]
            return f". The quota {name} may refuse it: {_usage(quota, resource)}"
    return ""


def _limits_on(ref: ObjectRef, index: ScanIndex) -> list[tuple[Body, str]]:
    """List each quota of an object's namespace that counts its kind, with the resource counted."""
    return [
        (quota, resource)
        for quota in index.bodies(gvk.RESOURCE_QUOTA)
        if ObjectRef.of(quota).namespace == ref.namespace
        for resource in _COUNTED_AS.get(ref.kind, ())
        if resource in dig(quota, "status", "hard", default={})
    ]


def _usage(quota: Body, resource: str) -> str:
    """Say how much of one of a quota's resources is used."""
    used, limit = (dig(quota, "status", field, resource, default=0) for field in ("used", "hard"))
    return f"{used} of {limit} {resource} are used"


def _largest_consumers(quota_resource: str, namespace: str, index: ScanIndex) -> str:
    """Name the workloads that request most of a resource; empty where pods do not request it."""
    resource = quota_resource.removeprefix("requests.").removeprefix("count/")
    requested: Counter[str] = Counter()
    for pod in index.of_kind(gvk.POD):
        # Only an unfinished pod that is on a node has a `placed_demand`.
        if pod.placed_demand and pod.ref.namespace == namespace:
            requests = {**pod.placed_demand.requests, "pods": 1}
            requested.update({index.workload_or_self(pod.ref).name: requests.get(resource, 0)})
    most = [f"{name} {format_amount(resource, n)}" for name, n in requested.most_common() if n]
    return f" (held by {join_truncated(most)})" if most else ""
