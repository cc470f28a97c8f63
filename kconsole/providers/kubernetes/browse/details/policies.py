"""Describes a NetworkPolicy: which pods it isolates, and what it lets through."""

from collections.abc import Iterator

from kconsole.model.body import Body
from kconsole.model.resource import Fact
from kconsole.providers.kubernetes.browse.details.facts import DescribedObject, fact, joined
from kconsole.providers.kubernetes.kinds.network_policy import (
    NAMESPACE_LABEL,
    Direction,
    directions_of,
    rules_of,
    selector_of,
)
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.objects.selectors import label_selector


def policy_facts(policy: DescribedObject) -> Iterator[Fact]:
    """Yield the rows of a NetworkPolicy's details: which pods it isolates, and what it admits."""
    selector = selector_of(policy.body)
    pods = f"pods with {selector}" if selector else f"every pod in {policy.address.scope}"
    selects_no_pod = bool(selector) and policy.pods == []  # It is None if pods were not read.
    yield from fact(
        "Isolates", pods + selects_no_pod * ", and there are none", warning=selects_no_pod
    )
    for direction in reversed(Direction):  # Ingress, and then Egress.
        rules = [_rule(each, direction) for each in rules_of(policy.body, direction)]
        if direction not in directions_of(policy.body):
            unused = ": its rules do not count, since policyTypes lacks it" if rules else ""
            yield from fact(direction, f"not limited by this policy{unused}", warning=bool(rules))
        else:
            yield from fact(
                direction, [text for rule in rules for text in rule] or "admits nothing"
            )


def _rule(rule: Body, direction: Direction) -> list[str]:
    """Write a line for each peer of a rule, with its ports: matching any one peer is enough."""
    ports = joined(*map(_port, items(rule, "ports"))) or "any port"
    peers = [_peer(each) for each in items(rule, direction.peers_field)] or ["anywhere"]
    return [f"{direction.peers_field} {peer}, on {ports}" for peer in peers]


def _peer(peer: Body) -> str:
    """Put a policy's peer into words: an address block, or some pods in some namespaces."""
    if block := peer.get("ipBlock"):
        return joined(block.get("cidr"), joined(*block.get("except") or ()), by=" except ")
    labels = label_selector(peer.get("podSelector"))
    pods = f"pods with {labels}" if labels else "every pod"
    if peer.get("namespaceSelector") is None:
        return f"{pods} in this namespace"
    namespaces = label_selector(peer["namespaceSelector"])
    names_one_namespace = namespaces.startswith(f"{NAMESPACE_LABEL}=") and "," not in namespaces
    if names_one_namespace:
        return f"{pods} in {namespaces.partition('=')[2]}"
    return f"{pods} in namespaces with {namespaces}" if namespaces else f"{pods} in any namespace"


def _port(port: Body) -> str:
    numbers = joined(port.get("port"), port.get("endPort"), by="-")
    protocol = port.get("protocol", "TCP")
    return f"{numbers}/{protocol}" if numbers else f"any {protocol} port"
