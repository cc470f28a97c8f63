"""Knows where pods send their DNS queries, so that NetworkPolicies can be judged for those."""

from collections.abc import Iterable, Mapping

from kconsole.model.body import Body, dig
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.kinds.network_policy import Endpoint, PodPort
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items, pod_spec_path

DNS_SERVICES = (
    ObjectRef(gvk.SERVICE, "kube-system", "kube-dns"),
    ObjectRef(gvk.SERVICE, "openshift-dns", "dns-default"),
)
DNS_PORT = PodPort(53, "UDP")
_NODE_CACHE_ADDRESS = "169.254.20.10"


def uses_cluster_dns(workload: Body) -> bool:
    """Tell whether a pod, or a workload's pods, ask the cluster's DNS and not another."""
    return dig(workload, *(pod_spec_path(workload) or ()), "dnsPolicy") not in ("None", "Default")


def dns_port(service: Body, server: Endpoint) -> PodPort:
    """Return the UDP port to which the DNS's Service leads on one of its pods."""
    udp = (port for port in items(service, "spec", "ports") if port.get("protocol") == "UDP")
    return server.port_behind(next(udp, {})) or DNS_PORT


def usual_dns(kube_system_labels: Mapping[str, str] | None) -> Endpoint:
    """Return the DNS's pods as nearly every cluster has them, for when they cannot be read."""
    return Endpoint(
        "kube-system",
        labels={"k8s-app": "kube-dns"},
        namespace_labels=kube_system_labels,
        named_ports={"dns": DNS_PORT},
    )


def node_dns_cache(services: Iterable[Body]) -> Endpoint:
    """Return a NodeLocal DNSCache as a peer: its usual address, and the DNS Services' IPs."""
    cluster_ips = (ip for each in services for ip in dig(each, "spec", "clusterIPs", default=()))
    return Endpoint(namespace="", labels={}, addresses=(_NODE_CACHE_ADDRESS, *cluster_ips))
