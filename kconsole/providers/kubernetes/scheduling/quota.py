"""Works out how much of a ResourceQuota's resource an object takes."""

from decimal import Decimal

from kconsole.model.body import Body, dig
from kconsole.model.quantity import parse_quantity
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.objects.gvk import GroupKind


def quota_usage(obj: Body | None, resource: str) -> Decimal:
    """Return what an object counts for, under a quota's resource that concerns its kind.

    A Pod's init containers and overhead are left out, so its usage may be higher.
    """
    if obj is None:
        return Decimal(0)
    service_type = dig(obj, "spec", "type")
    if resource == "services.loadbalancers":
        return Decimal(1 if service_type == "LoadBalancer" else 0)
    if resource == "services.nodeports":
        has_node_ports = service_type in ("NodePort", "LoadBalancer")
        return Decimal(len(items(obj, "spec", "ports")) if has_node_ports else 0)
    if resource.endswith("requests.storage"):
        return parse_quantity(dig(obj, "spec", "resources", "requests", "storage")) or Decimal(0)
    if GroupKind.of(obj) == gvk.POD and resource not in ("pods", "count/pods"):
        side = "limits" if resource.startswith("limits.") else "requests"
        name = resource.removeprefix(f"{side}.")
        amounts = (dig(each, "resources", side, name) for each in items(obj, "spec", "containers"))
        return sum(filter(None, map(parse_quantity, amounts)), Decimal(0))
    return Decimal(1)
