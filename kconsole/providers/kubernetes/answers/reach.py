"""Walks a connection hop by hop, from objects alone. It sends no traffic.

Each check gives a Hop: its name, an outcome, a sentence, and the object that it is about. A router
is an Ingress or a Gateway API route, and its proxy is the pods that serve it. A PodGroup's `pods`
is None if they may not be listed. Its `endpoints` has one entry for each pod, or for the template
if none runs; one with no namespace is an address that is no pod's.
"""

import asyncio
import re
from collections.abc import AsyncIterator
from typing import NamedTuple

from kconsole.model.answers import Answer, Hop, HopOutcome
from kconsole.model.body import Body, dig
from kconsole.model.errors import InputError
from kconsole.model.text import join_truncated, pluralize
from kconsole.providers.kubernetes.answers import policy_hops
from kconsole.providers.kubernetes.answers.ends import PodGroup, namespace_labels, pod_group_behind
from kconsole.providers.kubernetes.answers.reading import Reader
from kconsole.providers.kubernetes.answers.routes import ROUTER_CHECKS, Backend
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.graph.graph import may_have_undeclared_ports
from kconsole.providers.kubernetes.graph.relations import pod_selector
from kconsole.providers.kubernetes.kinds.network_policy import Direction, Endpoint, PodPort
from kconsole.providers.kubernetes.kinds.revisions import is_serving
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import containers, items, pod_spec_path
from kconsole.providers.kubernetes.objects.gvk import GroupKind

_ENDPOINT_SLICE = GroupKind("discovery.k8s.io", "EndpointSlice")
_PORT = re.compile(r"(\d{1,5}|(?=.*[a-z])[a-z\d-]{1,63})(?:/(tcp|udp|sctp))?", re.IGNORECASE)
_WEB_PORTS = {"http": 80, "https": 443}
_FROM_OBJECTS = "This is read from objects, and no traffic was sent."
_IF_ENFORCED = "NetworkPolicies hold only where the cluster's network plugin enforces them."


class _DialledPort(NamedTuple):
    """A port as someone names it."""

    port: int | str
    protocol: str = ""
    """Empty for TCP, or for whichever protocol the port is declared with."""

    @classmethod
    def parse(cls, text: str) -> "_DialledPort":
        """Parse a port's number or name, with an optional protocol: 5432, http, 53/UDP."""
        found = _PORT.fullmatch(text)
        port, protocol = found.groups("") if found else ("", "")
        if not found or (port.isdecimal() and not 0 < int(port) < 2**16):
            raise InputError(f"'{text}' is no port. Ports look like 5432, http or 53/UDP.")
        return cls(int(port) if port.isdecimal() else port, protocol.upper())

    def resolve_on(self, pod: Endpoint) -> PodPort | None:
        """Return the port that this means on a pod; None if the pod has no port of that name."""
        if isinstance(self.port, int):
            return PodPort(self.port, self.protocol or "TCP")
        named = pod.named_ports.get(self.port)
        return named if named and self.protocol in ("", named.protocol) else None

    def __str__(self) -> str:
        return (
            f"{self.port}/{self.protocol}" if self.protocol not in ("", "TCP") else str(self.port)
        )


async def reach(cluster: Cluster, source: Body, destination: Body, port: str) -> Answer[Hop]:
    """List each hop between two objects, in the order in which a fault is looked for.

    Notes give the answer's limits: no traffic was sent, some kinds of policy are not checked, and a
    NetworkPolicy holds only if the network plugin enforces it.
    """
    reader, dialled = Reader(cluster), _DialledPort.parse(port)
    start, end = (reader.address(ObjectRef.of(each)) for each in (source, destination))
    for obj, address in ((source, start), (destination, end)):
        if not (pod_spec_path(obj) or GroupKind.of(obj) in (gvk.SERVICE, *ROUTER_CHECKS)):
            raise InputError(
                f"{address} has no pods. Name a pod, a workload, a Service, an Ingress or a route."
            )
    # Nearly every walk needs these, so fill the reader's cache with them side by side.
    own_namespaces = {start.scope, end.scope}
    await asyncio.gather(
        *(
            reader.objects(gvk.NETWORK_POLICY, each_namespace, report_forbidden=False)
            for each_namespace in own_namespaces
        ),
        *(namespace_labels(reader, each_namespace) for each_namespace in own_namespaces),
        *(pod_group_behind(reader, each) for each in (source, destination)),
    )
    hops = list(dict.fromkeys([hop async for hop in _walk(reader, source, destination, dialled)]))
    notes = [_FROM_OBJECTS, *policy_hops.unchecked_policies(await cluster.catalog())]
    if any(hop.about and GroupKind.at(hop.about) == gvk.NETWORK_POLICY for hop in hops):
        notes.append(_IF_ENFORCED)
    return Answer(
        f"From {start} to {end} on port {dialled}", hops, notes, unread=reader.forbidden_reads
    )


async def _walk(
    reader: Reader, source: Body, destination: Body, dialled: _DialledPort
) -> AsyncIterator[Hop]:
    """Yield the hops from a source to a destination, by the way that suits their kinds."""
    if GroupKind.of(source) in ROUTER_CHECKS:
        hops = _from_router(reader, source, destination, dialled)
    else:
        client = await pod_group_behind(reader, source)
        if not client.endpoints:
            why = "selects no pods" if client.pods == [] else "has pods that may not be listed"
            yield Hop("source", HopOutcome.UNKNOWN, f"{client.name} {why}")
            return
        if not client.pods:
            text = f"no running pod of {client.name} was found, so its template stands for them"
            yield Hop("source", HopOutcome.CAVEAT, text)
        if GroupKind.of(destination) in ROUTER_CHECKS:
            hops = _to_router(reader, client, destination, dialled)
        elif GroupKind.of(destination) == gvk.SERVICE:
            hops = _to_service(reader, client, destination, dialled, via_dns=True)
        else:
            hops = _to_workload(reader, client, destination, dialled)
    async for hop in hops:
        yield hop


async def _to_router(
    reader: Reader, client: PodGroup, router: Body, dialled: _DialledPort
) -> AsyncIterator[Hop]:
    """Yield the hops from some pods through an Ingress or a route to each Service behind it."""
    port = dialled.port if isinstance(dialled.port, int) else _WEB_PORTS.get(dialled.port)
    if port is None:
        raise InputError(f"Give the port of an Ingress or a route as a number, not '{dialled}'.")
    # Checking the router also finds its backends, and the proxy pods that dial them.
    checked = await ROUTER_CHECKS[GroupKind.of(router)](reader, router, port)
    for hop in checked.hops:
        yield hop
    if not checked.backends:
        yield Hop("Service", HopOutcome.UNKNOWN, "it leads to no Service")
    for backend in checked.backends:
        async for hop in _to_backend(reader, checked.proxy, backend):
            yield hop
    # The client dials a load balancer, so its egress is judged against an address outside the
    # cluster (no pod, no namespace). No object tells how traffic gets from there to the proxy.
    outside = PodGroup(
        str(reader.address(ObjectRef.of(router))),
        pods=(),
        endpoints=[Endpoint(namespace="", labels={})],
    )
    on_port = _DialledPort(port, dialled.protocol).resolve_on
    hop = await policy_hops.policy_hop(reader, Direction.EGRESS, client, outside, on_port)
    if (
        hop.outcome is HopOutcome.STOPS
        and checked.proxy
        and await _may_dial(reader, client, checked.proxy)
    ):  # A cluster may route a load balancer's address straight to the proxy's pods.
        text = f"{client.name} may dial the pods of {checked.proxy.name}, but no outside address"
        hop = hop._replace(outcome=HopOutcome.UNKNOWN, text=text)
    yield hop
    yield await policy_hops.dns_hop(reader, client)


async def _may_dial(reader: Reader, client: PodGroup, proxy: PodGroup) -> bool:
    """Tell whether a client's egress is open to any port that a proxy declares."""
    for port in _declared_ports(proxy):
        hop = await policy_hops.policy_hop(
            reader, Direction.EGRESS, client, proxy, _DialledPort(*port).resolve_on
        )
        if hop.outcome is not HopOutcome.STOPS:
            return True
    return False


async def _from_router(
    reader: Reader, router: Body, service: Body, dialled: _DialledPort
) -> AsyncIterator[Hop]:
    """Yield the hops from an Ingress or a route to one Service, which must be a backend of it."""
    ref, address = ObjectRef.of(service), reader.address(ObjectRef.of(router))
    if ref.kind != gvk.SERVICE:
        raise InputError(f"{address} leads only to Services. Name one, as in svc/web:80.")
    # Check the router on any port (None). That also finds its backends and its proxy's pods.
    checked = await ROUTER_CHECKS[GroupKind.of(router)](reader, router, None)
    for hop in checked.hops:
        yield hop
    port = _service_port(service, dialled) or {"port": dialled.port}
    by_number_or_name = {Backend(ref, str(port.get(key))) for key in ("port", "name")}
    if by_number_or_name.isdisjoint(checked.backends):
        others = join_truncated([f"{b.service.name}:{b.port}" for b in checked.backends])
        text = f"it leads to {others or 'no Service'}, and not to {ref.name}:{dialled}"
        yield Hop("route", HopOutcome.STOPS, text, address)
    async for hop in _to_service(reader, checked.proxy, service, dialled, via_dns=False):
        yield hop


async def _to_backend(
    reader: Reader, proxy: PodGroup | None, backend: Backend
) -> AsyncIterator[Hop]:
    """Yield the hops from a proxy to a backend's pods, or why its Service cannot be followed."""
    address, found = reader.address(backend.service), await reader.get_as_list(backend.service)
    if found is None:
        yield Hop("Service", HopOutcome.UNKNOWN, f"{address} may not be read")
    elif not found:
        yield Hop("Service", HopOutcome.STOPS, f"{address} does not exist")
    elif not backend.port:
        yield Hop("port", HopOutcome.STOPS, f"no port of {address} is named", address)
    else:
        dialled = _DialledPort.parse(backend.port)
        async for hop in _to_service(reader, proxy, found[0], dialled, via_dns=False):
            yield hop


async def _to_service(
    reader: Reader, client: PodGroup | None, service: Body, dialled: _DialledPort, *, via_dns: bool
) -> AsyncIterator[Hop]:
    """Yield the hops through a Service: its selector, port, policies, DNS and pods' readiness.

    `client` is None for a proxy whose pods were not found. `via_dns` means that the client
    looks the Service up by name, as a pod does and a router's proxy does not.
    """
    address, spec = reader.address(ObjectRef.of(service)), service["spec"]
    if spec.get("type") == "ExternalName":
        text = f"{address} is another name for {spec.get('externalName')}, which is not followed"
        yield Hop("Service", HopOutcome.UNKNOWN, text, address)
        return
    service_port, selector = _service_port(service, dialled), pod_selector(service)
    pod_port: _DialledPort | None = None
    protocol = dialled.protocol
    if service_port:
        protocol = service_port["protocol"]
        pod_port = _DialledPort(service_port.get("targetPort") or service_port["port"], protocol)
    servers = await pod_group_behind(reader, service)
    if not selector:
        servers, pod_port = await _listed_endpoints(reader, service, service_port)
        count = pluralize(len(servers.endpoints), "ready endpoint")
        text = f"{address} has no selector, and {count} for that port"
    else:
        text = f"{address} selects {pluralize(len(servers.pods or ()), 'pod')} ({selector})"
    if servers.pods is None:
        text = f"what is behind {address} may not be listed"
        yield Hop("Service", HopOutcome.UNKNOWN, text, address)
    elif selector or service_port:  # With neither, the missing port is reported below.
        outcome = HopOutcome.PASSES if servers.endpoints else HopOutcome.STOPS
        yield Hop("Service", outcome, text, address)
    # The name of a headless Service resolves to its pods, so no port is translated.
    resolves_to_pods = via_dns and spec.get("clusterIP") == "None" and selector
    if resolves_to_pods and isinstance(dialled.port, int):
        pod_port = dialled._replace(protocol=protocol)
        yield _port_hop(servers, pod_port, f"it is headless, so {dialled} is dialled on the pods")
    elif service_port is None:
        ports = [str(_DialledPort(each["port"], each["protocol"])) for each in items(spec, "ports")]
        text = f"{address} has no port {dialled}, only {join_truncated(ports, 6) or 'none'}"
        yield Hop("port", HopOutcome.STOPS, text, address)
    elif pod_port and selector:
        # A targetPort that no pod declares is a sure mistake only if the Service has no other.
        how, is_sole_port = f"{dialled} leads to {pod_port}", len(spec["ports"]) == 1
        yield _port_hop(servers, pod_port, how, must_declare=is_sole_port)._replace(about=address)
    # Policies are judged on the pods' own port, so only if some pod has that port.
    if pod_port and any(map(pod_port.resolve_on, servers.endpoints)):
        async for hop in _policy_hops(reader, client, servers, pod_port):
            yield hop
    if via_dns and client:
        yield await policy_hops.dns_hop(reader, client)
    if spec.get("internalTrafficPolicy") == "Local" and via_dns:
        yield Hop(
            "Service", HopOutcome.CAVEAT, "it leads only to pods on the client's node", address
        )
    if servers.pods:
        yield _readiness(reader, servers, is_required=not spec.get("publishNotReadyAddresses"))


async def _to_workload(
    reader: Reader, client: PodGroup, workload: Body, dialled: _DialledPort
) -> AsyncIterator[Hop]:
    """Yield the hops straight to a workload's pods: the port, the policies and their readiness."""
    servers = await pod_group_behind(reader, workload)
    yield _port_hop(servers, dialled, f"{dialled} is dialled on the pods")
    if any(map(dialled.resolve_on, servers.endpoints)):
        async for hop in _policy_hops(reader, client, servers, dialled):
            yield hop
    yield _readiness(reader, servers, is_required=True)


async def _policy_hops(
    reader: Reader, client: PodGroup | None, servers: PodGroup, target: _DialledPort
) -> AsyncIterator[Hop]:
    """Yield what egress and ingress policies do to a connection.

    `client` is None for a proxy whose pods were not found. Only pods have ingress policies.
    """
    has_pods = any(each.namespace for each in servers.endpoints)  # A bare address has none.
    if client is None:
        if has_pods:
            yield await policy_hops.from_unknown_proxy(reader, servers, target.resolve_on)
    elif (
        len(client.pods or ()) == 1 and client.pods == servers.pods and client.name == servers.name
    ):
        yield Hop("ingress policy", HopOutcome.PASSES, "no policy keeps a pod from itself")
    else:
        for direction in Direction if has_pods else [Direction.EGRESS]:
            yield await policy_hops.policy_hop(
                reader, direction, client, servers, target.resolve_on
            )


def _service_port(service: Body, dialled: _DialledPort) -> Body | None:
    """Find the port of a Service that a number or a name means, TCP before any other."""
    found = [
        each
        for each in items(service, "spec", "ports")
        if dialled.port in (each.get("port"), each.get("name"))
        and dialled.protocol in ("", each.get("protocol"))
    ]
    return min(found, key=lambda each: each.get("protocol") != "TCP", default=None)


def _port_hop(
    servers: PodGroup, target: _DialledPort, how: str, *, must_declare: bool = False
) -> Hop:
    """Check a port against those that pods declare. `how` says how traffic comes to that port.

    An unknown port name stops traffic. An undeclared number is only a caveat, as a pod may listen
    on it anyway, unless `must_declare` is set and the pods seem to declare all their ports.
    """
    declared = _declared_ports(servers)
    resolved = {target.resolve_on(each) for each in servers.endpoints} - {None}
    # With no pods there is no port to check; another hop reports that they are missing.
    if not servers.endpoints or resolved & declared:
        return Hop("port", HopOutcome.PASSES, how)
    numbers = [str(_DialledPort(*each)) for each in sorted(declared)]
    names = sorted({name for each in servers.endpoints for name in each.named_ports})
    is_unknown_name = not resolved  # A number resolves on every pod.
    alternatives = names if is_unknown_name else numbers
    only = f"only {join_truncated(alternatives, 6)}" if alternatives else "nor any other"
    is_wrong = is_unknown_name or (must_declare and not may_have_undeclared_ports(declared, names))
    outcome = HopOutcome.STOPS if is_wrong else HopOutcome.CAVEAT
    return Hop("port", outcome, f"{how}, but the pods declare no port {target}, {only}")


def _declared_ports(end: PodGroup) -> set[PodPort]:
    return {
        PodPort(port["containerPort"], port.get("protocol", "TCP"))
        for spec in end.pods_or_template
        for _, container in containers(spec)
        for port in items(container, "ports")
    }


def _readiness(reader: Reader, servers: PodGroup, *, is_required: bool) -> Hop:
    """Say how many pods are ready. `is_required` is False where unready pods get traffic too."""
    if servers.pods is None:
        return Hop("readiness", HopOutcome.UNKNOWN, f"the pods of {servers.name} may not be listed")
    if not servers.pods:
        return Hop("readiness", HopOutcome.STOPS, f"{servers.name} has no running pod")
    unready = [ObjectRef.of(pod) for pod in servers.pods if not is_serving(pod)]
    ready = len(servers.pods) - len(unready)
    outcome = HopOutcome.PASSES if ready else HopOutcome.STOPS if is_required else HopOutcome.CAVEAT
    text = f"{ready} of {pluralize(len(servers.pods), 'pod')} ready behind {servers.name}"
    return Hop("readiness", outcome, text, reader.address(unready[0]) if unready else None)


async def _listed_endpoints(
    reader: Reader, service: Body, port: Body | None
) -> tuple[PodGroup, _DialledPort | None]:
    """Read the ready addresses, and their port, from a selectorless Service's EndpointSlices.

    The group's `pods` is empty, or None if the slices or a pod that they name may not be read.
    """
    ref = ObjectRef.of(service)
    own = f"kubernetes.io/service-name={ref.name}"
    slices = await reader.objects(_ENDPOINT_SLICE, ref.namespace, labelSelector=own)
    endpoints, target = [], None
    for each in slices or ():
        for served in items(each, "ports") if port else ():
            if served.get("name", "") == dig(port, "name", default="") and served.get("port"):
                target = _DialledPort(served["port"], served.get("protocol", "TCP"))
                endpoints += [
                    await _listed_endpoint(reader, endpoint, ref.namespace)
                    for endpoint in items(each, "endpoints")
                    if dig(endpoint, "conditions", "ready", default=True)
                ]
    pods = None if slices is None or None in endpoints else ()
    known = [each for each in endpoints if each]
    return PodGroup(str(reader.address(ref)), pods, endpoints=known), target


async def _listed_endpoint(reader: Reader, listed: Body, namespace: str) -> Endpoint | None:
    """Read an EndpointSlice's entry as the pod that it names, or else as a bare address.

    `namespace` is the slice's. None means that the pod may not be read.
    """
    named = listed.get("targetRef", {})
    if named.get("kind") == gvk.POD.kind and named.get("name"):
        ref = ObjectRef(gvk.POD, named.get("namespace") or namespace, named["name"])
        if (found := await reader.get_as_list(ref)) is None:
            return None
        if found:
            return Endpoint.of(found[0], await namespace_labels(reader, ref.namespace))
    return Endpoint(namespace="", labels={}, addresses=tuple(listed["addresses"]))
