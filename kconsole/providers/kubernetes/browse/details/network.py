"""Describes Services and Ingresses."""

from collections.abc import Iterator

from kconsole.model.body import Body, dig
from kconsole.model.resource import Fact
from kconsole.providers.kubernetes.browse.details.facts import (
    DescribedObject,
    fact,
    joined,
    under_label,
)
from kconsole.providers.kubernetes.graph.relations import pod_selector
from kconsole.providers.kubernetes.kinds.revisions import is_serving
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items


def service_facts(service: DescribedObject) -> Iterator[Fact]:
    """Yield the rows of a Service's details. A field that is unset gives no row."""
    if service.pods is not None:  # These are the pods that it selects; None if not read.
        serving = [pod for pod in service.pods if is_serving(pod)]
        text = f"{len(serving)} ready, of {len(service.pods)} selected pods"
        yield from fact("Endpoints", text, warning=not serving)
    yield from fact("Type", service.spec("type"))
    yield from fact("Selector", pod_selector(service.body) or "none")
    yield from fact("Ports", [_service_port(each) for each in items(service.body, "spec", "ports")])
    yield from fact("Cluster IP", service.spec("clusterIPs"))
    yield from fact("External name", service.spec("externalName"))
    yield from fact("External IPs", service.spec("externalIPs"))
    if service.spec("type") == "LoadBalancer":
        yield from fact("Load balancer", _addresses(service) or "no address yet")
    yield from fact("Source ranges", service.spec("loadBalancerSourceRanges"))
    yield from fact("External traffic", service.spec("externalTrafficPolicy"))
    if service.spec("sessionAffinity") == "ClientIP":
        yield from fact("Session affinity", "ClientIP")


def ingress_facts(ingress: DescribedObject) -> Iterator[Fact]:
    name = ingress.spec("ingressClassName")
    yield from fact("Address", _addresses(ingress) or "none yet")
    yield from fact("Class", name, link=ingress.cluster_scoped_address(gvk.INGRESS_CLASS, name))
    routes = [
        _route(ingress, f"{rule.get('host', '*')}{path.get('path', '')}", path.get("backend"))
        for rule in items(ingress.body, "spec", "rules")
        for path in items(rule, "http", "paths")
    ]
    if default := ingress.spec("defaultBackend"):
        routes.append(_route(ingress, "all else", default))
    yield from under_label("Routes", routes)
    yield from under_label(
        "TLS", (_tls(ingress, each) for each in items(ingress.body, "spec", "tls"))
    )


def _service_port(port: Body) -> str:
    route = f"{port.get('port')}/{port.get('protocol')} → {port.get('targetPort')}"
    node_port = port.get("nodePort") and f"node port {port['nodePort']}"
    return joined(joined(port.get("name"), route, by=" "), node_port)


def _addresses(subject: DescribedObject) -> list[object]:
    found = items(subject.body, "status", "loadBalancer", "ingress")
    return [each.get("hostname") or each.get("ip") for each in found]


def _route(ingress: DescribedObject, request: str, backend: object) -> list[Fact]:
    """Write an Ingress's route as `host/path → backend`, in a row with an empty label."""
    if name := dig(backend, "service", "name"):
        port = dig(backend, "service", "port", "number") or dig(backend, "service", "port", "name")
        return fact(
            label="",
            value=f"{request} → {name}:{port}",
            link=ingress.address_in_namespace(gvk.SERVICE, name),
        )
    resource = joined(dig(backend, "resource", "kind"), dig(backend, "resource", "name"), by=" ")
    return fact(label="", value=f"{request} → {resource}")


def _tls(ingress: DescribedObject, tls: Body) -> list[Fact]:
    """Write one TLS entry as its hosts and its certificate, in a row with an empty label."""
    hosts, name = joined(*tls.get("hosts", ())) or "*", tls.get("secretName")
    if not name:
        return fact(label="", value=f"{hosts}, with the controller's certificate")
    return fact(
        label="",
        value=f"{hosts}, with secret {name}",
        link=ingress.address_in_namespace(gvk.SECRET, name),
    )
