"""Walks a connection through an Ingress or a route, as far as the Services behind it.

Each check gives a Hop: its name, an outcome, a sentence, and the object that it is about. A
CheckedRouter has the hops, the backend Services, and the pods of the proxy that dials those. A
`port` of None means any. The reader returns None for what the user may not read.
"""

import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kconsole.model.answers import Hop, HopOutcome
from kconsole.model.body import Body, dig
from kconsole.model.errors import did_you_mean
from kconsole.model.text import format_age, join_truncated
from kconsole.providers.kubernetes.answers.ends import (
    PodGroup,
    namespace_labels,
    pod_group_behind,
    pod_group_of,
)
from kconsole.providers.kubernetes.answers.reading import Reader
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb
from kconsole.providers.kubernetes.graph.relations import edges_from
from kconsole.providers.kubernetes.kinds.certificates import certificate_in
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import condition, items
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.objects.selectors import label_selector, matches
from kconsole.providers.kubernetes.status.fields import load_balancer_addresses

_HTTP, _HTTPS = 80, 443
_REFERENCE_GRANT = GroupKind(gvk.GATEWAY.group, "ReferenceGrant")
_INSTALLATION_LABELS = ("app.kubernetes.io/name", "app.kubernetes.io/instance")


class Backend(NamedTuple):
    service: ObjectRef
    port: str


@dataclass
class CheckedRouter:
    """What was found of an Ingress or a route."""

    hops: list[Hop]
    backends: list[Backend] = field(default_factory=list)
    proxy: PodGroup | None = None
    """The pods from which the backends are dialled; None if they were not found."""


async def _ingress(reader: Reader, ingress: Body, port: int | None) -> CheckedRouter:
    """Check an Ingress's class, address and certificates, and find its backends and its proxy."""
    ref, name = ObjectRef.of(ingress), dig(ingress, "spec", "ingressClassName")
    classes = await reader.objects(gvk.INGRESS_CLASS, report_forbidden=False) or []
    by_name = {ObjectRef.of(each).name: each for each in classes}
    addresses, backends = load_balancer_addresses(ingress), _backends(ingress)
    outcome, text = HopOutcome.PASSES, f"it is served at {join_truncated(sorted(addresses))}"
    if not addresses and name and classes and name not in by_name:
        outcome, text = HopOutcome.STOPS, f"there is no IngressClass {name}."
        text = (text + did_you_mean(name, by_name)).removesuffix(".")
    elif port not in (None, _HTTP, _HTTPS):
        outcome = HopOutcome.UNKNOWN
        text = f"an Ingress serves {_HTTP} and {_HTTPS}; only its controller can add port {port}"
    elif not addresses:
        outcome, text = HopOutcome.CAVEAT, "it has no address, so no controller may be serving it"
    hops = [Hop("Ingress", outcome, text, reader.address(ref))]
    if port != _HTTP:
        tls_with_secret = [each for each in items(ingress, "spec", "tls") if each.get("secretName")]
        for tls in tls_with_secret:
            secret = ObjectRef(gvk.SECRET, ref.namespace, tls["secretName"])
            hops.append(await _check_certificate(reader, secret, tls.get("hosts") or ()))
        if port == _HTTPS and not tls_with_secret:
            text = "it names no Secret, so its controller chooses the certificate"
            hops.append(Hop("certificate", HopOutcome.CAVEAT, text))
    proxy = await _controller_pods(reader, addresses, by_name.get(name))
    return CheckedRouter(hops, backends, proxy)


async def _controller_pods(
    reader: Reader, addresses: set[str], ingress_class: Body | None
) -> PodGroup | None:
    """Find the pods that proxy an Ingress; None if they are not found.

    They are behind a Service with the same load balancer address, or else have the name and
    instance labels of the IngressClass.
    """
    # Few users may read the controller's pods. A separate Reader keeps that out of the answer.
    unreported = Reader(reader.cluster)
    for service in (addresses and await unreported.objects(gvk.SERVICE)) or ():
        if (
            addresses & load_balancer_addresses(service)
            and (found := await pod_group_behind(unreported, service)).pods
        ):
            return found
    labels = {key: dig(ingress_class, "metadata", "labels", key) for key in _INSTALLATION_LABELS}
    # AWS's load balancer controller carries no traffic itself.
    if all(labels.values()) and "aws" not in dig(ingress_class, "spec", "controller", default=""):
        pods = await unreported.objects(gvk.POD, labelSelector=label_selector(labels))
        if (found := await pod_group_of(unreported, "the ingress controller", pods)).pods:
            return found
    return None


async def _route(reader: Reader, route: Body, port: int | None) -> CheckedRouter:
    """Check a Gateway API route on a port, and find its backends, less those of weight 0.

    The hops are those of the first parent that does not stop traffic, or else of the first parent.
    """
    ref = ObjectRef.of(route)
    tried = [
        await _check_parent(reader, route, p, port) for p in items(route, "spec", "parentRefs")
    ]
    orphan = CheckedRouter(
        [Hop("route", HopOutcome.STOPS, "it names no parent", reader.address(ref))]
    )
    working = (e for e in tried if all(hop.outcome is not HopOutcome.STOPS for hop in e.hops))
    checked = next(working, tried[0] if tried else orphan)
    rules = [
        rule | {"backendRefs": [b for b in items(rule, "backendRefs") if b.get("weight") != 0]}
        for rule in items(route, "spec", "rules")
    ]
    checked.backends = _backends(route | {"spec": {"rules": rules}})
    for service in dict.fromkeys(each.service for each in checked.backends):
        checked.hops += await _check_reference_grant(reader, ref, service)
    return checked


async def _check_parent(
    reader: Reader, route: Body, parent: Body, port: int | None
) -> CheckedRouter:
    """Check that a route attaches to a listener of one parent Gateway, and find that one's pods."""
    route_ref = ObjectRef.of(route)
    kind = GroupKind(parent.get("group", gvk.GATEWAY.group), parent.get("kind", gvk.GATEWAY.kind))
    ref = ObjectRef(kind, parent.get("namespace") or route_ref.namespace, parent.get("name", ""))
    address = reader.address(ref)

    def only(outcome: HopOutcome, text: str) -> CheckedRouter:
        """Build a result that has just this one hop, about the parent."""
        return CheckedRouter([Hop("route", outcome, text, address)])

    if kind != gvk.GATEWAY:
        return only(HopOutcome.UNKNOWN, f"its parent is {address}, and only Gateways are followed")
    if not (found := await reader.get_as_list(ref)):
        if found is None:
            return only(HopOutcome.UNKNOWN, f"{address} may not be read")
        return only(HopOutcome.STOPS, f"{address} does not exist")
    gateway = found[0]
    listeners = [
        each
        for each in items(gateway, "spec", "listeners")
        if parent.get("sectionName") in (None, each.get("name"))
        and all(wanted in (None, each.get("port")) for wanted in (parent.get("port"), port))
    ]
    if not listeners:
        return only(HopOutcome.STOPS, f"{address} has no listener for it on port {port or 'any'}")
    labels = await namespace_labels(reader, route_ref.namespace)
    refusals = [next(_listener_refusals(each, ref, route, labels), "") for each in listeners]
    if all(refusals):
        return only(HopOutcome.STOPS, f"{address}: {refusals[0]}")
    statuses_for_parent = (
        {"status": each}  # `condition` looks under an object's `status`.
        for each in items(route, "status", "parents")
        if all(dig(each, "parentRef", key) == parent.get(key) for key in ("name", "sectionName"))
    )
    accepted = condition(next(statuses_for_parent, {}), "Accepted")
    for verdict in (accepted, condition(gateway, "Programmed")):
        if verdict.get("status") == "False":
            why = verdict.get("message") or verdict.get("reason")
            return only(
                HopOutcome.STOPS, f"its controller says that {verdict['type']} is False: {why}"
            )
    listener = listeners[refusals.index("")]  # The first that takes the route.
    checked = only(HopOutcome.PASSES, f"it is attached to listener {listener['name']} of {address}")
    if accepted.get("status") != "True":
        checked = only(HopOutcome.CAVEAT, f"it fits {address}, but no controller has accepted it")
    checked.hops += await _check_listener_certificates(reader, ref, listener, route)
    # A separate Reader keeps a refusal to list the Gateway's pods out of the answer.
    unreported, selector = Reader(reader.cluster), f"{gvk.GATEWAY.group}/gateway-name={ref.name}"
    pods = await unreported.objects(gvk.POD, ref.namespace, labelSelector=selector)
    checked.proxy = await pod_group_of(unreported, str(address), pods) if pods else None
    return checked


async def _check_listener_certificates(
    reader: Reader, gateway: ObjectRef, listener: Body, route: Body
) -> list[Hop]:
    """Check that a Gateway may use each Secret of a listener, and that it suits a route's hosts."""
    hosts = dig(route, "spec", "hostnames") or [listener.get("hostname")]
    served = [each for each in hosts if each and _share_a_host(listener.get("hostname"), each)]
    gateway_with_one_listener = {"spec": {"listeners": [listener]}}
    secrets = [e.target for e in edges_from(gateway_with_one_listener, Verb.READS, source=gateway)]
    # Of several certificates, no single one has to cover every host.
    must_cover = served if len(secrets) == 1 else ()
    hops: list[Hop] = []
    for secret in (s for s in secrets if isinstance(s, ObjectRef) and s.kind == gvk.SECRET):
        hops += await _check_reference_grant(reader, gateway, secret)
        hops.append(await _check_certificate(reader, secret, must_cover))
    return hops


def _listener_refusals(
    listener: Body, gateway: ObjectRef, route: Body, labels: object
) -> Iterator[str]:
    """Yield each reason why a listener does not take a route, given its namespace's labels."""
    own, name = ObjectRef.of(route), f"listener {listener.get('name')}"
    allowed = dig(listener, "allowedRoutes", "namespaces", default={})
    origin = allowed.get("from", "Same")
    if (origin == "Same" and own.namespace != gateway.namespace) or (
        origin == "Selector"
        and isinstance(labels, dict)
        and not matches(label_selector(allowed.get("selector")), labels)
    ):
        yield f"{name} takes no routes from the namespace {own.namespace}"
    kinds = [each.get("kind") for each in items(listener, "allowedRoutes", "kinds")]
    if kinds and own.kind.kind not in kinds:
        yield f"{name} takes no {own.kind.kind}"
    hosts = dig(route, "spec", "hostnames", default=())
    if hosts and not any(_share_a_host(listener.get("hostname"), each) for each in hosts):
        yield f"{name} serves {listener['hostname']}, and not {join_truncated(hosts)}"


def _share_a_host(listened: str | None, host: str) -> bool:
    """Tell whether a listener's and a route's names, which may be wildcards, share a host."""
    if not listened or listened == host:
        return True
    pairs = (listened, host), (host, listened)
    return any(wide.startswith("*.") and narrow.endswith(wide[1:]) for wide, narrow in pairs)


async def _check_reference_grant(reader: Reader, source: ObjectRef, target: ObjectRef) -> list[Hop]:
    """Return a hop if no ReferenceGrant is seen to allow a reference into another namespace."""
    if source.namespace == target.namespace:
        return []
    grants = await reader.objects(_REFERENCE_GRANT, target.namespace)
    what = f"{reader.address(source)} refer to {reader.address(target)}"
    if grants is None:
        return [
            Hop("route", HopOutcome.UNKNOWN, f"the ReferenceGrants that let {what} may not be read")
        ]

    def names(entry: Body, ref: ObjectRef) -> bool:
        """Tell whether an entry of a ReferenceGrant's `from` or `to` matches an object."""
        return (
            (entry.get("group", ""), entry.get("kind")) == ref.kind
            and entry.get("namespace") in (None, ref.namespace)
            and entry.get("name") in (None, ref.name)
        )

    for grant in grants:
        sides = (("from", source), ("to", target))
        if all(any(names(e, ref) for e in items(grant, "spec", side)) for side, ref in sides):
            return []
    return [
        Hop("route", HopOutcome.STOPS, f"no ReferenceGrant lets {what}", reader.address(source))
    ]


async def _check_certificate(reader: Reader, ref: ObjectRef, hosts: Sequence[str]) -> Hop:
    """Check that a TLS Secret exists, and has a certificate that is valid now for these hosts."""
    address, found = reader.address(ref), await reader.get_as_list(ref)

    def hop(outcome: HopOutcome, text: str) -> Hop:
        return Hop("certificate", outcome, text, address)

    if found is None:
        return hop(HopOutcome.UNKNOWN, f"{address} may not be read")
    if not found:
        return hop(HopOutcome.STOPS, f"{address} does not exist")
    certificate, now = certificate_in(found[0]), time.time()
    if certificate is None:
        return hop(HopOutcome.STOPS, f"{address} holds no certificate that can be read")
    if certificate.not_after < now:
        age = format_age(now - certificate.not_after)
        return hop(HopOutcome.STOPS, f"the certificate in {address} expired {age} ago")
    if certificate.not_before > now:
        return hop(HopOutcome.STOPS, f"the certificate in {address} is not valid yet")
    names = join_truncated(certificate.names) or "no name"
    if missing := [host for host in hosts if not certificate.covers(host)]:
        text = f"the certificate in {address} is for {names}, and not {join_truncated(missing)}"
        return hop(HopOutcome.STOPS, text)
    left = format_age(certificate.not_after - now)
    return hop(HopOutcome.PASSES, f"{address} is for {names}, and is valid for another {left}")


def _backends(router: Body) -> list[Backend]:
    """List the Services and ports that an Ingress or a route leads to, each once."""
    edges = edges_from(router, Verb.ROUTES_TO)
    return list(
        dict.fromkeys(
            Backend(service=edge.target, port=edge.key_or_port)
            for edge in edges
            if isinstance(edge.target, ObjectRef) and edge.target.kind == gvk.SERVICE
        )
    )


ROUTER_CHECKS: dict[GroupKind, Callable[[Reader, Body, int | None], Awaitable[CheckedRouter]]] = {
    gvk.INGRESS: _ingress,
    **dict.fromkeys(gvk.GATEWAY_ROUTES, _route),
}
"""How each kind is walked, on a port or, with None, on whichever it has."""
