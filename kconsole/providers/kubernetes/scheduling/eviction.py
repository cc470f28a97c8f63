"""Knows which pods a drain takes, and what a disruption budget says of them."""

from kconsole.model.body import Body, dig
from kconsole.providers.kubernetes.graph.relations import controller_of
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import has_finished
from kconsole.providers.kubernetes.objects.selectors import label_selector, matches


def stays_in_a_drain(pod: Body) -> bool:
    """Tell whether a pod belongs to its node: it is static, or a DaemonSet's and still runs."""
    if dig(pod, "metadata", "annotations", "kubernetes.io/config.mirror"):
        return True
    owner = controller_of(pod)
    return owner is not None and owner.kind == gvk.DAEMON_SET and not has_finished(pod)


def budget_covers(budget: Body, pod: Body) -> bool:
    """Tell whether a budget selects a pod. An empty selector takes all, and a missing one none."""
    selector = dig(budget, "spec", "selector")
    return (
        selector is not None
        and budget["metadata"]["namespace"] == pod["metadata"]["namespace"]
        and matches(label_selector(selector), pod["metadata"].get("labels", {}))
    )


def can_never_allow(budget: Body) -> bool:
    """Tell whether a disruption budget wants all of its pods healthy, and so blocks every drain."""
    status = budget.get("status", {})
    return bool(0 < status.get("expectedPods", 0) <= status.get("desiredHealthy", 0))


def lets_unready_go(budget: Body) -> bool:
    """Tell whether a pod that is not ready can be evicted, even with no disruption left."""
    if dig(budget, "spec", "unhealthyPodEvictionPolicy") == "AlwaysAllow":
        return True
    healthy, wanted = (
        dig(budget, "status", f"{n}Healthy", default=0) for n in ("current", "desired")
    )
    return bool(0 < wanted <= healthy)
