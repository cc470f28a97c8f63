"""Works out what a pod asks of its node, as the scheduler and quotas count it."""

from collections import Counter

from kconsole.model.body import Body, dig
from kconsole.model.quantity import amounts
from kconsole.providers.kubernetes.objects.fields import items


def requests_of(spec: Body) -> dict[str, float]:
    """Return a pod spec's requests by resource, in cores and bytes.

    A pod needs the most that it uses at any time: with all its containers running, or during
    one init container. Requests for the pod as a whole take the place of that.
    """
    needed: Counter[str] = Counter()
    for container in items(spec, "containers"):
        needed.update(_requests(container))
    sidecars: Counter[str] = Counter()
    during_init: Counter[str] = Counter()
    for container in items(spec, "initContainers"):
        if container.get("restartPolicy") == "Always":
            sidecars.update(_requests(container))
        else:
            # It runs beside the sidecars before it. On Counters, `|` keeps the larger amounts.
            during_init |= sidecars + Counter(_requests(container))
    if sidecars or during_init:
        needed = (needed + sidecars) | during_init
    if pod_level := spec.get("resources"):
        # A pod-level limit counts only for a resource that neither pod nor container requests.
        needed = Counter(
            {**amounts(dig(pod_level, "limits")), **needed, **amounts(dig(pod_level, "requests"))}
        )
    needed.update(amounts(spec.get("overhead")))
    return {resource: amount for resource, amount in needed.items() if amount}


def _requests(container: Body) -> dict[str, float]:
    """Read a container's requests. Where it has only a limit, Kubernetes requests that much."""
    resources = container.get("resources")
    return amounts(dig(resources, "limits")) | amounts(dig(resources, "requests"))
