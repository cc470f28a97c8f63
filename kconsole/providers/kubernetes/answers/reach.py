"""Walks a connection hop by hop, from objects alone. It sends no traffic."""

import asyncio
import re
from collections.abc import AsyncIterator
from typing import NamedTuple

from kconsole.model.answers import Answer, Hop, HopOutcome
from kconsole.model.body import Body, dig
from kconsole.model.errors import InputError
from kconsole.model.text import join_truncated, pluralize
from kconsole.providers.kubernetes.answers import policy_hops
from kconsole.providers.kubernetes.answers.ends import End, end_behind, namespace_labels
from kconsole.providers.kubernetes.answers.reading import Reader
from kconsole.providers.kubernetes.answers.routes import ENTRANCES, Backend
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


class _Dialled(NamedTuple):
    """A port as someone names it."""

    port: int | str
    protocol: str = ""
    """Empty for TCP, or for whichever protocol the port is declared with."""

    @classmethod
    def parse(cls, text: str) -> "_Dialled":
        found = _PORT.fullmatch(text)
        if not found or (found[1].isdecimal() and not 0 < int(found[1]) < 2**16):
            raise InputError(f"'{text}' is no port. Ports look like 5432, http or 53/UDP.")
        return cls(int(found[1]) if found[1].isdecimal() else found[1], (found[2] or "").upper())

    def on(self, pod: Endpoint) -> PodPort | None:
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
    """List each hop between two objects, in the order in which a fault is looked for."""
    reader, dialled = Reader(cluster), _Dialled.parse(port)
    start, end = (reader.address(ObjectRef.of(each)) for each in (source, destination))
    for obj, address in ((source, start), (destination, end)):
        if not (pod_spec_path(obj) or GroupKind.of(obj) in (gvk.SERVICE, *ENTRANCES)):
            raise InputError(
                f"{address} has no pods. Name a pod, a workload, a Service, an Ingress or a route."
            )
    # Nearly every walk needs these, so they are fetched side by side.
    own_namespaces = {start.scope, end.scope}
    await asyncio.gather(
        *(
            reader.objects(gvk.NETWORK_POLICY, each_namespace, needed=False)
            for each_namespace in own_namespaces
        ),
        *(namespace_labels(reader, each_namespace) for each_namespace in own_namespaces),
        *(end_behind(reader, each) for each in (source, destination)),
    )
    hops = list(dict.fromkeys([hop async for hop in _walk(reader, source, destination, dialled)]))
    notes = [_FROM_OBJECTS, *policy_hops.unchecked_policies(await cluster.catalog())]
    if any(hop.about and GroupKind.at(hop.about) == gvk.NETWORK_POLICY for hop in hops):
        notes.append(_IF_ENFORCED)
    return Answer(f"From {start} to {end} on port {dialled}", hops, notes, reader.unread)


async def _walk(
    reader: Reader, source: Body, destination: Body, dialled: _Dialled
) -> AsyncIterator[Hop]:
    """Yield the hops from a source to a destination, by the way that suits their kinds."""
    if GroupKind.of(source) in ENTRANCES:
        hops = _from_entrance(reader, source, destination, dialled)
    else:
        client = await end_behind(reader, source)
        if not client.endpoints:
            why = "selects no pods" if client.pods == [] else "has pods that may not be listed"
            yield Hop("source", HopOutcome.UNKNOWN, f"{client.name} {why}")
            return
        if not client.pods:
            text = f"no running pod of {client.name} was found, so its template stands for them"
            yield Hop("source", HopOutcome.CAVEAT, text)
        if GroupKind.of(destination) in ENTRANCES:
            hops = _to_entrance(reader, client, destination, dialled)
        elif GroupKind.of(destination) == gvk.SERVICE:
            hops = _to_service(reader, client, destination, dialled, by_name=True)
        else:
            hops = _to_workload(reader, client, destination, dialled)
    async for hop in hops:
        yield hop


async def _to_entrance(
    reader: Reader, client: End, router: Body, dialled: _Dialled
) -> AsyncIterator[Hop]:
    """Yield the hops from some pods through an Ingress or a route to each Service behind it."""
    port = dialled.port if isinstance(dialled.port, int) else _WEB_PORTS.get(dialled.port)
    if port is None:
        raise InputError(f"Give the port of an Ingress or a route as a number, not '{dialled}'.")
    entrance = await ENTRANCES[GroupKind.of(router)](reader, router, port)
    for hop in entrance.hops:
        yield hop
    if not entrance.backends:
        yield Hop("Service", HopOutcome.UNKNOWN, "it leads to no Service")
    for backend in entrance.backends:
        async for hop in _to_backend(reader, entrance.proxy, backend):
            yield hop
    # The client dials a load balancer, whose way to the proxy no object tells.
    outside = End(str(reader.address(ObjectRef.of(router))), (), (), [Endpoint("", {})])
    on_port = _Dialled(port, dialled.protocol).on
    hop = await policy_hops.side_hop(reader, Direction.EGRESS, client, outside, on_port)
    if (
        hop.outcome is HopOutcome.STOPS
        and entrance.proxy
        and await _may_dial(reader, client, entrance.proxy)
    ):
        text = f"{client.name} may dial the pods of {entrance.proxy.name}, but no outside address"
        hop = hop._replace(outcome=HopOutcome.UNKNOWN, text=text)
    yield hop
    yield await policy_hops.dns_hop(reader, client)


async def _may_dial(reader: Reader, client: End, proxy: End) -> bool:
    """Tell whether a client's egress is open to any port that a proxy declares."""
    for port in _declared_ports(proxy):
        hop = await policy_hops.side_hop(
            reader, Direction.EGRESS, client, proxy, _Dialled(*port).on
        )
        if hop.outcome is not HopOutcome.STOPS:
            return True
    return False


async def _from_entrance(
    reader: Reader, router: Body, service: Body, dialled: _Dialled
) -> AsyncIterator[Hop]:
    """Yield the hops from an Ingress or a route to one Service, which must be a backend of it."""
    ref, address = ObjectRef.of(service), reader.address(ObjectRef.of(router))
    if ref.kind != gvk.SERVICE:
        raise InputError(f"{address} leads only to Services. Name one, as in svc/web:80.")
    entrance = await ENTRANCES[GroupKind.of(router)](reader, router, None)
    for hop in entrance.hops:
        yield hop
    port = _service_port(service, dialled) or {"port": dialled.port}
    wanted = {Backend(ref, str(port.get(key))) for key in ("port", "name")}
    if wanted.isdisjoint(entrance.backends):
        others = join_truncated([f"{b.service.name}:{b.port}" for b in entrance.backends])
        text = f"it leads to {others or 'no Service'}, and not to {ref.name}:{dialled}"
        yield Hop("route", HopOutcome.STOPS, text, address)
    async for hop in _to_service(reader, entrance.proxy, service, dialled, by_name=False):
        yield hop


async def _to_backend(reader: Reader, proxy: End | None, backend: Backend) -> AsyncIterator[Hop]:
    """Yield the hops from a proxy to a backend's pods, or why its Service cannot be followed."""
    address, found = reader.address(backend.service), await reader.named(backend.service)
    if found is None:
        yield Hop("Service", HopOutcome.UNKNOWN, f"{address} may not be read")
    elif not found:
        yield Hop("Service", HopOutcome.STOPS, f"{address} does not exist")
    elif not backend.port:
        yield Hop("port", HopOutcome.STOPS, f"no port of {address} is named", address)
    else:
        dialled = _Dialled.parse(backend.port)
        async for hop in _to_service(reader, proxy, found[0], dialled, by_name=False):
            yield hop


async def _to_service(
    reader: Reader, client: End | None, service: Body, dialled: _Dialled, *, by_name: bool
) -> AsyncIterator[Hop]:
    """Yield the hops through a Service: its selector, port, policies, DNS and pods' readiness.

    `client` is None for a proxy whose pods were not found. `by_name` means that it asks DNS.
    """
    address, spec = reader.address(ObjectRef.of(service)), service["spec"]
    if spec.get("type") == "ExternalName":
        text = f"{address} is another name for {spec.get('externalName')}, which is not followed"
        yield Hop("Service", HopOutcome.UNKNOWN, text, address)
        return
    port, selector = _service_port(service, dialled), pod_selector(service)
    target = _Dialled(port.get("targetPort") or port["port"], port["protocol"]) if port else None
    servers = await end_behind(reader, service)
    if not selector:
        servers, target = await _listed_endpoints(reader, service, port)
        count = pluralize(len(servers.endpoints), "ready endpoint")
        text = f"{address} has no selector, and {count} for that port"
    else:
        text = f"{address} selects {pluralize(len(servers.pods or ()), 'pod')} ({selector})"
    if servers.pods is None:
        yield Hop(
            "Service", HopOutcome.UNKNOWN, f"what is behind {address} may not be listed", address
        )
    elif selector or port:
        yield Hop(
            "Service", HopOutcome.PASSES if servers.endpoints else HopOutcome.STOPS, text, address
        )
    # The name of a headless Service stands for its pods, so no port is translated.
    if by_name and spec.get("clusterIP") == "None" and isinstance(dialled.port, int) and selector:
        target = dialled._replace(protocol=port["protocol"] if port else dialled.protocol)
        yield _port_hop(servers, target, f"it is headless, so {dialled} is dialled on the pods")
    elif port is None:
        ports = [str(_Dialled(each["port"], each["protocol"])) for each in items(spec, "ports")]
        text = f"{address} has no port {dialled}, only {join_truncated(ports, 6) or 'none'}"
        yield Hop("port", HopOutcome.STOPS, text, address)
    elif target and selector:
        must_declare = len(spec["ports"]) == 1
        hop = _port_hop(servers, target, f"{dialled} leads to {target}", must_declare=must_declare)
        yield hop._replace(about=address)
    if target and any(map(target.on, servers.endpoints)):
        async for hop in _policy_hops(reader, client, servers, target):
            yield hop
    if by_name and client:
        yield await policy_hops.dns_hop(reader, client)
    if spec.get("internalTrafficPolicy") == "Local" and by_name:
        yield Hop(
            "Service", HopOutcome.CAVEAT, "it leads only to pods on the client's node", address
        )
    if servers.pods:
        yield _readiness(reader, servers, counts=not spec.get("publishNotReadyAddresses"))


async def _to_workload(
    reader: Reader, client: End, workload: Body, dialled: _Dialled
) -> AsyncIterator[Hop]:
    """Yield the hops straight to a workload's pods: the port, the policies and their readiness."""
    servers = await end_behind(reader, workload)
    yield _port_hop(servers, dialled, f"{dialled} is dialled on the pods")
    if any(map(dialled.on, servers.endpoints)):
        async for hop in _policy_hops(reader, client, servers, dialled):
            yield hop
    yield _readiness(reader, servers, counts=True)


async def _policy_hops(
    reader: Reader, client: End | None, servers: End, target: _Dialled
) -> AsyncIterator[Hop]:
    """Yield what egress and ingress policies do to a connection. None is an unknown proxy."""
    are_pods = all(each.namespace for each in servers.endpoints)
    if client is None:
        if are_pods:
            yield await policy_hops.from_unknown_proxy(reader, servers, target.on)
    elif (
        len(client.pods or ()) == 1 and client.pods == servers.pods and client.name == servers.name
    ):
        yield Hop("ingress policy", HopOutcome.PASSES, "no policy keeps a pod from itself")
    else:
        for direction in Direction if are_pods else [Direction.EGRESS]:
            yield await policy_hops.side_hop(reader, direction, client, servers, target.on)


def _service_port(service: Body, dialled: _Dialled) -> Body | None:
    """Find the port of a Service that a number or a name means, TCP before any other."""
    found = [
        each
        for each in items(service, "spec", "ports")
        if dialled.port in (each.get("port"), each.get("name"))
        and dialled.protocol in ("", each.get("protocol"))
    ]
    return min(found, key=lambda each: each.get("protocol") != "TCP", default=None)


def _port_hop(servers: End, target: _Dialled, how: str, *, must_declare: bool = False) -> Hop:
    """Check a port against those that pods declare. A pod may listen on a number undeclared."""
    declared = _declared_ports(servers)
    ports = {target.on(each) for each in servers.endpoints} - {None}
    if not servers.endpoints or ports & declared:
        return Hop("port", HopOutcome.PASSES, how)
    listed = [str(_Dialled(*each)) for each in sorted(declared)]
    names = sorted({name for each in servers.endpoints for name in each.named_ports})
    listed = listed if ports else names
    only = f"only {join_truncated(listed, 6)}" if listed else "nor any other"
    is_wrong = not ports or (must_declare and not may_have_undeclared_ports(declared, names))
    outcome = HopOutcome.STOPS if is_wrong else HopOutcome.CAVEAT
    return Hop("port", outcome, f"{how}, but the pods declare no port {target}, {only}")


def _declared_ports(end: End) -> set[PodPort]:
    return {
        PodPort(port["containerPort"], port.get("protocol", "TCP"))
        for spec in end.specs
        for _, container in containers(spec)
        for port in items(container, "ports")
    }


def _readiness(reader: Reader, servers: End, *, counts: bool) -> Hop:
    """Say how many pods are ready. `counts` is False where unready pods get traffic too."""
    if servers.pods is None:
        return Hop("readiness", HopOutcome.UNKNOWN, f"the pods of {servers.name} may not be listed")
    if not servers.pods:
        return Hop("readiness", HopOutcome.STOPS, f"{servers.name} has no running pod")
    unready = [ObjectRef.of(pod) for pod in servers.pods if not is_serving(pod)]
    ready = len(servers.pods) - len(unready)
    outcome = HopOutcome.PASSES if ready else HopOutcome.STOPS if counts else HopOutcome.CAVEAT
    text = f"{ready} of {pluralize(len(servers.pods), 'pod')} ready behind {servers.name}"
    return Hop("readiness", outcome, text, reader.address(unready[0]) if unready else None)


async def _listed_endpoints(
    reader: Reader, service: Body, port: Body | None
) -> tuple[End, _Dialled | None]:
    """Read the ready addresses, and their port, that someone has listed for a Service."""
    ref = ObjectRef.of(service)
    own = f"kubernetes.io/service-name={ref.name}"
    slices = await reader.objects(_ENDPOINT_SLICE, ref.namespace, labelSelector=own)
    endpoints, target = [], None
    for each in slices or ():
        for served in items(each, "ports") if port else ():
            if served.get("name", "") == dig(port, "name", default="") and served.get("port"):
                target = _Dialled(served["port"], served.get("protocol", "TCP"))
                endpoints += [
                    Endpoint("", {}, addresses=tuple(endpoint["addresses"]))
                    for endpoint in items(each, "endpoints")
                    if dig(endpoint, "conditions", "ready", default=True)
                ]
    return End(str(reader.address(ref)), None if slices is None else (), (), endpoints), target
