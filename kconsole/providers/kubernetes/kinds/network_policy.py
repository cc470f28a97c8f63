"""Judges a connection between two pods by NetworkPolicies, as their specification says.

A body may come from a file and be ill-formed: what cannot be read lets nothing through. A Passage
rises from DENIED, by UNKNOWN and BY_ADDRESS (only an ipBlock admits it), to ALLOWED. An Endpoint
with no namespace is an address that is no pod's.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import field
from enum import IntEnum, StrEnum
from functools import cached_property
from ipaddress import ip_address, ip_network
from typing import NamedTuple, Self

from kconsole.model.body import Body, dig
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.objects.fields import containers, items, pod_spec_path
from kconsole.providers.kubernetes.objects.selectors import label_selector, matches

NAMESPACE_LABEL = "kubernetes.io/metadata.name"
"""The server gives it to every namespace."""


class PodPort(NamedTuple):
    """A port of a pod, and not of the Service before it: policies see only the former."""

    number: int
    protocol: str = "TCP"

    def __str__(self) -> str:
        return f"{self.number}/{self.protocol}"


@value_class()
class Endpoint:
    """One end of a connection: a pod, or any of the pods that a template makes."""

    namespace: str
    """Empty for an address that is no pod's."""
    labels: Mapping[str, str]
    namespace_labels: Mapping[str, str] | None = None
    """None if the namespace could not be read."""
    named_ports: Mapping[str, PodPort] = field(default_factory=dict)
    addresses: tuple[str, ...] = ()
    """Empty if it has none yet."""
    on_host_network: bool = False

    @classmethod
    def of(cls, obj: Body, namespace_labels: Mapping[str, str] | None = None) -> Self:
        """Read what policies can match of a pod, or of a workload's pod template."""
        spec = pod_spec_path(obj) or ("spec",)
        labels = dig(obj, *spec[:-1], "metadata", "labels")
        named_ports = {
            str(port["name"]): PodPort(port.get("containerPort", 0), port.get("protocol", "TCP"))
            for _, container in containers(obj)
            for port in items(container, "ports")
            if port.get("name")
        }
        return cls(
            ObjectRef.of(obj).namespace,
            labels if isinstance(labels, dict) else {},
            namespace_labels,
            named_ports,
            tuple(str(each.get("ip")) for each in items(obj, "status", "podIPs")),
            bool(dig(obj, *spec, "hostNetwork")),
        )

    def port_behind(self, service_port: Body) -> PodPort | None:
        """Return the pod's port that a Service's port targets; None if it has none of that name."""
        target = service_port.get("targetPort") or service_port.get("port")
        if isinstance(target, int):
            return PodPort(target, service_port.get("protocol", "TCP"))
        return self.named_ports.get(str(target))


class Direction(StrEnum):
    """A side of a connection. The values are those of `policyTypes`."""

    EGRESS = "Egress"
    INGRESS = "Ingress"

    @property
    def peers_field(self) -> str:
        """Name the field in which a rule for this direction lists its peers."""
        return "to" if self is Direction.EGRESS else "from"


class Passage(IntEnum):
    """Whether traffic passes. Of several rules the highest counts, and of two sides the lowest."""

    DENIED = 0
    UNKNOWN = 1
    """It depends on a namespace's labels, on an address or on the host's network."""
    BY_ADDRESS = 2
    """Only an `ipBlock` admits the pod, which some network plugins never match with pods."""
    ALLOWED = 3


class PolicyVerdict(NamedTuple):
    """What the policies on one side say of a connection."""

    direction: Direction
    passage: Passage
    policies: tuple[ObjectRef, ...] = ()
    """If it is denied, all that isolate the pod; else those that admit it, if any apply."""


def directions_of(policy: Body) -> list[Direction]:
    """Return the sides on which a policy isolates its pods, with the server's default."""
    default = ["Ingress", *(["Egress"] if dig(policy, "spec", "egress") else [])]
    types = dig(policy, "spec", "policyTypes") or default
    return [each for each in Direction if isinstance(types, list) and each in types]


def rules_of(policy: Body, direction: Direction) -> list[Body]:
    """Return a policy's ingress rules, or its egress rules."""
    return items(policy, "spec", direction.lower())


def selector_of(policy: Body) -> str:
    """Return the selector of the pods that a policy isolates; empty for all in its namespace."""
    return label_selector(dig(policy, "spec", "podSelector"))


class NetworkPolicies:
    """The policies of some namespaces. Those of both ends are needed to judge a connection."""

    def __init__(self, policies: Iterable[Body]) -> None:
        """Index the policies, each with its pod selector, by namespace and direction."""
        self._isolating: dict[tuple[str, Direction], list[tuple[str, Body]]] = defaultdict(list)
        for policy in policies:
            namespace, selector = ObjectRef.of(policy).namespace, selector_of(policy)
            for direction in directions_of(policy):
                self._isolating[namespace, direction].append((selector, policy))

    def isolating(self, pod: Endpoint, direction: Direction) -> list[Body]:
        """Return the policies that select a pod. With none, all its traffic passes on that side."""
        candidates = self._isolating.get((pod.namespace, direction), ())
        return [policy for selector, policy in candidates if matches(selector, pod.labels)]

    def equivalence_key(self, pod: Endpoint) -> Hashable:
        """Return a key that is the same for pods which no policy can tell apart."""
        keys, blocks = self._label_keys_and_ip_blocks
        in_blocks = (any(_is_in_block(each, block) for each in pod.addresses) for block in blocks)
        labels = frozenset((key, str(value)) for key, value in pod.labels.items() if key in keys)
        ports = frozenset(pod.named_ports.items())
        return pod.namespace, labels, ports, pod.on_host_network, bool(pod.addresses), *in_blocks

    @cached_property
    def _label_keys_and_ip_blocks(self) -> tuple[set[str], list[Body]]:
        """Gather the keys of every label, and every block of addresses, that a policy names."""
        keys, blocks = set[str](), list[Body]()
        for (_, direction), policies in self._isolating.items():
            for _, policy in policies:
                keys |= _keys_in(dig(policy, "spec", "podSelector"))
                for rule in rules_of(policy, direction):
                    for peer in items(rule, direction.peers_field):
                        keys |= _keys_in(peer.get("podSelector"))
                        blocks += filter(None, [peer.get("ipBlock")])
        return keys, blocks

    def is_closed(self, destination: Endpoint, port: PodPort) -> bool:
        """Tell whether policies shut a pod's port to everyone; never so for a hostNetwork pod."""
        policies = self.isolating(destination, Direction.INGRESS)
        rules = (rule for policy in policies for rule in rules_of(policy, Direction.INGRESS))
        is_open = any(_ports_include(items(rule, "ports"), destination, port) for rule in rules)
        return bool(policies) and not is_open and not destination.on_host_network

    def judge(self, source: Endpoint, destination: Endpoint, port: PodPort) -> PolicyVerdict:
        """Judge the source's egress and the destination's ingress, and return the stricter verdict.

        A lower `passage` is stricter, with DENIED lowest. In a tie, that on egress is returned.
        """
        sides = (self.judge_side(each, source, destination, port) for each in Direction)
        return min(sides, key=lambda verdict: verdict.passage)

    def judge_side(
        self, direction: Direction, source: Endpoint, destination: Endpoint, port: PodPort
    ) -> PolicyVerdict:
        """Judge the source's egress, or the destination's ingress, by the most permissive rule."""
        is_egress = direction is Direction.EGRESS
        pod, peer = (source, destination) if is_egress else (destination, source)
        passages = {
            ObjectRef.of(policy): max(
                (
                    _best_peer_match(items(rule, direction.peers_field), pod.namespace, peer)
                    for rule in rules_of(policy, direction)
                    if _ports_include(items(rule, "ports"), destination, port)
                ),
                default=Passage.DENIED,
            )
            for policy in self.isolating(pod, direction)
        }
        best = max(passages.values(), default=Passage.ALLOWED)  # Allowed if no policy applies.
        policies = tuple(ref for ref, passage in passages.items() if passage is best)
        # The specification leaves open whether a hostNetwork pod counts as itself or as its node.
        if best is Passage.DENIED and (source.on_host_network or destination.on_host_network):
            best = Passage.UNKNOWN
        return PolicyVerdict(direction, best, policies)


def _ports_include(ports: list[Body], destination: Endpoint, port: PodPort) -> bool:
    """Tell whether a rule's ports include this one. A name means the destination's port."""

    def includes(entry: Body) -> bool:
        """Tell whether one entry of `ports` matches the port, by number, range or name."""
        first, last = entry.get("port"), entry.get("endPort")
        if (entry.get("protocol") or "TCP") != port.protocol:
            return False
        if isinstance(first, int):
            return first <= port.number <= (last if isinstance(last, int) else first)
        return first is None or destination.named_ports.get(str(first)) == port

    return not ports or any(map(includes, ports))


def _best_peer_match(peers: list[Body], own_namespace: str, pod: Endpoint) -> Passage:
    """Judge a pod by a rule's `from` or `to` list: its best match, or ALLOWED if it is empty."""
    return max((_match_peer(each, own_namespace, pod) for each in peers), default=Passage.ALLOWED)


def _match_peer(peer: Body, own_namespace: str, pod: Endpoint) -> Passage:
    """Match one item of `from` or `to`, in a policy of the namespace `own_namespace`."""
    if block := peer.get("ipBlock"):
        if not pod.addresses:
            return Passage.UNKNOWN
        is_inside = any(_is_in_block(address, block) for address in pod.addresses)
        # BY_ADDRESS is short of ALLOWED, since some network plugins never match pods by ipBlock.
        return Passage.BY_ADDRESS if is_inside else Passage.DENIED
    # An endpoint with no namespace is an address that is no pod's, which no selector matches.
    if not (pod.namespace and matches(label_selector(peer.get("podSelector")), pod.labels)):
        return Passage.DENIED
    if (namespaces := peer.get("namespaceSelector")) is None:
        return Passage.ALLOWED if pod.namespace == own_namespace else Passage.DENIED
    # Of a namespace that could not be read, only the label with its name is known.
    if pod.namespace_labels is None and _keys_in(namespaces) - {NAMESPACE_LABEL}:
        return Passage.UNKNOWN
    labels = {**(pod.namespace_labels or {}), NAMESPACE_LABEL: pod.namespace}
    return Passage.ALLOWED if matches(label_selector(namespaces), labels) else Passage.DENIED


def _keys_in(selector: object) -> set[str]:
    """Collect the label keys that a LabelSelector tests."""
    expressions = items(selector, "matchExpressions")
    return {*dig(selector, "matchLabels", default=()), *(str(e.get("key")) for e in expressions)}


def _is_in_block(address: str, block: object) -> bool:
    """Tell whether an address is in an `ipBlock`'s cidr, and in none of its exceptions."""
    with suppress(ValueError, TypeError):
        inside, *excepted = (
            ip_address(address) in ip_network(each, strict=False)
            for each in (dig(block, "cidr"), *dig(block, "except", default=()))
        )
        return inside and not any(excepted)
    return False
