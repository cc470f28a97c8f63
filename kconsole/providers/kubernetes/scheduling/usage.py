"""Adds up what pods use, ask for and are limited to, and knows which pods an object stands for."""

from collections.abc import Iterable
from typing import NamedTuple

from kconsole.model.body import Body, dig
from kconsole.model.quantity import amounts
from kconsole.providers.kubernetes.graph.relations import pod_selector
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items, pod_spec_path
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.scheduling.pod_resources import requests_of

MEASURED_KINDS = {
    *(gvk.POD, gvk.NODE, gvk.JOB),
    *(gvk.DEPLOYMENT, gvk.STATEFUL_SET, gvk.DAEMON_SET, gvk.REPLICA_SET),
}
UNFINISHED_PODS = "status.phase!=Succeeded,status.phase!=Failed"
"""The field selector of the pods that hold what they have requested."""


class Amounts(NamedTuple):
    """Cores and bytes. As a request or a limit, 0 means that there is none."""

    cpu: float = 0
    memory: float = 0


class Allowance(NamedTuple):
    """What an object's use is held against: that of each of its pods, or a node's allocatable."""

    requests: Amounts
    limits: Amounts
    selector: str = ""
    """Of a workload's pods."""


def total(parts: Iterable[Amounts]) -> Amounts:
    return Amounts(*map(sum, zip(*parts, strict=True)))


def used(metrics: Body) -> Amounts:
    """Read a PodMetrics or a NodeMetrics."""
    return total(
        _cpu_and_memory(each.get("usage")) for each in items(metrics, "containers") or [metrics]
    )


def requested(pod: Body) -> Amounts:
    return _cpu_and_memory(requests_of(pod["spec"]))


def allowance(obj: Body) -> Allowance:
    """Read what usage is compared with: a node's allocatable, or one pod's requests and limits."""
    if GroupKind.of(obj) == gvk.NODE:
        return Allowance(
            requests=Amounts(), limits=_cpu_and_memory(dig(obj, "status", "allocatable"))
        )
    spec = dig(obj, *(pod_spec_path(obj) or ()))
    sidecars = [each for each in items(spec, "initContainers") if each.get("restartPolicy")]
    running = [*items(spec, "containers"), *sidecars]
    limits = [_cpu_and_memory(dig(each, "resources", "limits")) for each in running]
    # One container without a limit leaves its pod without one, which is written as 0.
    summed = Amounts(*(sum(each) if all(each) else 0 for each in zip(*limits, strict=True)))
    pod_level = _cpu_and_memory(dig(spec, "resources", "limits"))
    limit = Amounts(pod_level.cpu or summed.cpu, pod_level.memory or summed.memory)
    # For a workload, the selector finds the pods whose usage is added up.
    return Allowance(_cpu_and_memory(requests_of(spec or {})), limit, pod_selector(obj))


def _cpu_and_memory(quantities: object) -> Amounts:
    """Read CPU and memory from a map of quantities; 0 for one that is missing."""
    found = amounts(quantities)
    return Amounts(found.get("cpu", 0), found.get("memory", 0))
