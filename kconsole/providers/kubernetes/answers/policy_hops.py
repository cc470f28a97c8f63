"""Puts into words what NetworkPolicies do to a connection, and to the look-up of its name.

Each check gives a Hop: its name, an outcome, a sentence, and the object that it is about. A
PodGroup has one Endpoint for each pod; an Endpoint with no namespace is an address that is no
pod's. `port_of` gives the dialled port on a pod, or None if the pod has none of that name.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from kconsole.model.answers import Hop, HopOutcome
from kconsole.model.body import Body
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.answers.ends import PodGroup, namespace_labels, pod_group_behind
from kconsole.providers.kubernetes.answers.reading import Reader
from kconsole.providers.kubernetes.kinds.cluster_dns import (
    DNS_PORT,
    DNS_SERVICES,
    dns_port,
    node_dns_cache,
    uses_cluster_dns,
    usual_dns,
)
from kconsole.providers.kubernetes.kinds.network_policy import (
    Direction,
    Endpoint,
    NetworkPolicies,
    Passage,
    PodPort,
    PolicyVerdict,
)
from kconsole.providers.kubernetes.objects.gvk import Catalog, is_built_in

PortOf = Callable[[Endpoint], PodPort | None]
"""Gives the port that is dialled on one pod; None if it lacks a port of that name."""

_OTHER_POLICIES = {
    "security.istio.io": ("AuthorizationPolicy", "PeerAuthentication"),
    "networking.istio.io": ("Sidecar",),
    "policy.linkerd.io": ("Server", "AuthorizationPolicy"),
    "consul.hashicorp.com": ("ServiceIntentions",),
    "kuma.io": ("MeshTrafficPermission",),
    "vpcresources.k8s.aws": ("SecurityGroupPolicy",),
    "k8s.ovn.org": ("EgressFirewall",),
}
"""The kinds that can stop traffic, beside those whose names end in NetworkPolicy."""


class _JudgedPair(NamedTuple):
    verdict: PolicyVerdict
    start: Endpoint
    end: Endpoint
    port: PodPort


def unchecked_policies(catalog: Catalog) -> list[str]:
    """Warn of kinds besides NetworkPolicy that can stop traffic, such as a mesh's; [] if none."""
    kinds = [
        f"{api.kind} ({api.group})"
        for api in catalog.preferred()
        if api.kind in _OTHER_POLICIES.get(api.group, ())
        or (api.kind.endswith("NetworkPolicy") and not is_built_in(api.group))
    ]
    text = f"This cluster has other policies, which were not checked: {', '.join(sorted(kinds))}."
    return [text] if kinds else []


async def policy_hop(
    reader: Reader, direction: Direction, source: PodGroup, destination: PodGroup, port_of: PortOf
) -> Hop:
    """Judge the egress or ingress policies for every pair of pods, and report the worst pair."""
    name = f"{direction.lower()} policy"
    own_side, peer = (
        (source, destination) if direction is Direction.EGRESS else (destination, source)
    )
    policies = await _policies(reader, own_side)
    if policies is None:
        return Hop(name, HopOutcome.UNKNOWN, f"the policies of {own_side.name} may not be read")
    if own_side.endpoints and not any(
        policies.isolating(each, direction) for each in own_side.endpoints
    ):
        return Hop(name, HopOutcome.PASSES, f"none isolates {own_side.name}")
    judged = [
        _JudgedPair(policies.judge_side(direction, start, end, port), start, end, port)
        for start in _distinct_endpoints(policies, source)
        for end in _distinct_endpoints(policies, destination)
        if (port := port_of(end))
    ]
    if not judged:
        return Hop(name, HopOutcome.UNKNOWN, "there are no pods to judge")
    # Passages rank from DENIED up to ALLOWED, so the least is the worst.
    verdict, start, end, port = min(judged, key=lambda each: each.verdict.passage)
    some_may_pass = any(each.verdict.passage > Passage.DENIED for each in judged)
    # This reads "to web on 80/TCP" for egress, and "from ..." for ingress.
    traffic = f"{direction.peers_field} {peer.name} on {port}"
    outcome, text = _outcome_and_text(verdict, own_side.name, traffic, start, end)
    if outcome is HopOutcome.STOPS and some_may_pass:
        text = f"for some of the pods, {text}"
    return Hop(
        name, outcome, text, reader.address(verdict.policies[0]) if verdict.policies else None
    )


async def from_unknown_proxy(reader: Reader, destination: PodGroup, port_of: PortOf) -> Hop:
    """Judge a backend's ingress policies where the proxy that dials it was not found.

    Only a port that is open to anyone, or closed to everyone, gives a certain outcome.
    """
    name, policies = "ingress policy", await _policies(reader, destination)
    if policies is None:
        return Hop(name, HopOutcome.UNKNOWN, f"the policies of {destination.name} may not be read")
    anyone = Endpoint(namespace="", labels={})  # A source that is no pod, and has no known address.
    judged = [
        _JudgedPair(policies.judge_side(Direction.INGRESS, anyone, end, port), anyone, end, port)
        for end in destination.endpoints
        if (port := port_of(end))
    ]
    limited = [each for each in judged if each.verdict.passage is not Passage.ALLOWED]
    if not limited:
        return Hop(name, HopOutcome.PASSES, f"{destination.name} admits anyone on that port")
    # Report a pod whose port is closed to everyone, if there is one.
    verdict, _, end, port = max(limited, key=lambda each: policies.is_closed(each.end, each.port))
    which, about = _policy_names(verdict), reader.address(verdict.policies[0])
    if policies.is_closed(end, port):
        text = f"{destination.name} is isolated by {which}, and no rule opens {port} to anyone"
        return Hop(name, HopOutcome.STOPS, text, about)
    text = f"{which} opens {port} only to some, and the proxy's pods were not found"
    return Hop(name, HopOutcome.UNKNOWN, f"{text}: ask again from them, to the Service", about)


async def dns_hop(reader: Reader, source: PodGroup) -> Hop:
    """Judge whether some pods may ask the cluster's DNS for a name."""
    if source.pods_or_template and not any(map(uses_cluster_dns, source.pods_or_template)):
        return Hop("DNS", HopOutcome.CAVEAT, f"{source.name} does not use the cluster's DNS")
    policies = await _policies(reader, source)
    if policies and not any(policies.isolating(e, Direction.EGRESS) for e in source.endpoints):
        return Hop("DNS", HopOutcome.PASSES, f"no policy limits the egress of {source.name}")
    servers, port, services = await _dns_servers(reader)
    hop = await policy_hop(reader, Direction.EGRESS, source, servers, lambda _: port)
    if hop.outcome in (HopOutcome.STOPS, HopOutcome.UNKNOWN):
        # Try a NodeLocal DNSCache too. It has addresses but no pods, so no selector matches it.
        cache = PodGroup("a DNS cache on the node", pods=(), endpoints=[node_dns_cache(services)])
        other = await policy_hop(reader, Direction.EGRESS, source, cache, lambda _: DNS_PORT)
        if other.outcome is HopOutcome.PASSES:
            text = f"port 53 is open only by address, which suits {cache.name}"
            hop = other._replace(outcome=HopOutcome.CAVEAT, text=text)
    return hop._replace(name="DNS")


async def _dns_servers(reader: Reader) -> tuple[PodGroup, PodPort, list[Body]]:
    """Find the cluster DNS's pods, their port and its Services.

    If no pod is found, assume the usual kube-dns labels; `pods=None` says that none was read.
    """
    name, services = "the cluster's DNS", []
    for ref in DNS_SERVICES:
        for service in await reader.get_as_list(ref, report_forbidden=False) or ():
            services.append(service)
            # Few users may list these pods. A separate Reader keeps that out of the answer.
            pods = await pod_group_behind(Reader(reader.cluster), service)
            if pods.endpoints:
                return replace(pods, name=name), dns_port(service, pods.endpoints[0]), services
    usual = usual_dns(await namespace_labels(reader, "kube-system"))
    return PodGroup(name, pods=None, endpoints=[usual]), DNS_PORT, services


async def _policies(reader: Reader, end: PodGroup) -> NetworkPolicies | None:
    """Read the policies of some pods' namespaces ("" is no pod's); None if that is forbidden."""
    return await reader.policies(frozenset(each.namespace for each in end.endpoints) - {""})


def _distinct_endpoints(policies: NetworkPolicies, end: PodGroup) -> Sequence[Endpoint]:
    """Keep one of each set of pods that the policies cannot tell apart."""
    if len(end.endpoints) < 2:
        return end.endpoints
    return list({policies.equivalence_key(each): each for each in end.endpoints}.values())


def _outcome_and_text(
    verdict: PolicyVerdict, isolated: str, traffic: str, start: Endpoint, end: Endpoint
) -> tuple[HopOutcome, str]:
    """Turn the policies' verdict on some traffic into a hop's outcome and its sentence.

    `isolated` names the pods whose policies were judged, and `traffic` reads "to web on 80/TCP".
    `start` and `end` are the source and destination; one with no namespace is an address, not a
    pod. BY_ADDRESS means that only an ipBlock admits it, which is reliable only for such an end.
    """
    policies = _policy_names(verdict)
    if verdict.passage is Passage.DENIED:
        return (
            HopOutcome.STOPS,
            f"{isolated} is isolated by {policies}, and no rule admits traffic {traffic}",
        )
    if not verdict.policies:
        return HopOutcome.PASSES, f"none isolates {isolated}"
    if verdict.passage is Passage.ALLOWED or (
        verdict.passage is Passage.BY_ADDRESS and not end.namespace
    ):
        return HopOutcome.PASSES, f"traffic {traffic} is admitted by {policies}"
    if verdict.passage is Passage.BY_ADDRESS:
        why = "an ipBlock, which some network plugins, such as Cilium, never match with pods"
        return HopOutcome.CAVEAT, f"traffic {traffic} is admitted by {policies} only through {why}"
    peer = end if verdict.direction is Direction.EGRESS else start
    why = "an ipBlock, and no address is known"
    if start.on_host_network or end.on_host_network:
        why = "the network plugin, since a pod is on its host's network"
    elif peer.namespace and peer.namespace_labels is None:
        why = f"the labels of the namespace {peer.namespace}, which may not be read"
    return HopOutcome.UNKNOWN, f"whether {policies} admits traffic {traffic} depends on {why}"


def _policy_names(verdict: PolicyVerdict) -> str:
    noun = "policy" if len(verdict.policies) == 1 else "policies"
    return f"{noun} {join_truncated([ref.name for ref in verdict.policies])}"
