"""Finds the connections that pass before a change of NetworkPolicies, and not after it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from kconsole.model.body import Body, dig
from kconsole.providers.kubernetes.graph.calls import (
    CalledAddress,
    ServiceCall,
    addresses_in,
    calls_of,
)
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Selector, Verb
from kconsole.providers.kubernetes.graph.graph import Graph
from kconsole.providers.kubernetes.graph.relations import pod_selector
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
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items


class CutOff(NamedTuple):
    """One connection that is lost."""

    caller: ObjectRef
    service: ObjectRef | None
    """None for the cluster's DNS."""
    call: ServiceCall | None
    """None where the caller routes to the Service, or needs DNS."""
    policies: frozenset[ObjectRef]
    """Those that admitted it before, and those that isolate its pods after."""


class CutOffs:
    """Finds the connections among some objects that the `before` policies admit and `after` deny.

    A workload counts as the pods that it will make.
    """

    def __init__(
        self, objects: Iterable[Body], before: Iterable[Body], after: Iterable[Body]
    ) -> None:
        """Index the objects, and the network addresses that their settings mention.

        `before` and `after` are the NetworkPolicies on each side of the plan.
        """
        self._objects = {ObjectRef.of(each): each for each in objects}
        self._graph = Graph(self._objects.values())
        self._policies_before = NetworkPolicies(before)
        self._policies_after = NetworkPolicies(after)
        self._addresses: dict[ObjectRef, tuple[CalledAddress, ...]] = defaultdict(tuple)
        for ref, body in self._objects.items():
            with suppress(ValueError, TypeError):  # A file's Secret need not hold base64.
                self._addresses[ref] = addresses_in(body)

    def __iter__(self) -> Iterator[CutOff]:
        """Yield each connection that the new policies cut.

        Those are a running pod's or workload's calls to the Services that its settings name, its
        DNS, and an Ingress's or route's way to a backend's port.
        """
        for ref, vertex in self._graph.vertices.items():
            # Only pods and workloads have `pod_labels`. One in use is neither stopped nor finished.
            if vertex.pod_labels is not None and vertex.is_in_use:
                for call in calls_of(vertex, self._addresses.__getitem__, self._objects):
                    yield from self._lost_call(ref, call)
                yield from self._lost_dns(ref)
            elif ref.kind in (gvk.INGRESS, *gvk.GATEWAY_ROUTES):
                for edge in vertex.edges:
                    if edge.verb is Verb.ROUTES_TO and isinstance(edge.target, ObjectRef):
                        yield from self._lost_route(ref, edge.target, edge.key_or_port)

    def _lost_call(self, caller: ObjectRef, call: ServiceCall) -> Iterator[CutOff]:
        """Yield a cut-off if a call to a Service was admitted, and now no pod and port admits it.

        It names the policies that admitted the call before, and those that deny it now.
        """
        source = self._endpoint(caller)
        backends = self._backends(call.service, str(call.address.port or ""))
        open_before = [
            backend
            for backend in backends
            if self._policies_before.judge(source, *backend).passage is not Passage.DENIED
        ]
        verdicts = [self._policies_after.judge(source, *backend) for backend in open_before]
        if verdicts and all(each.passage is Passage.DENIED for each in verdicts):
            # All are denied, so the first backend stands for the rest.
            denying_side = verdicts[0].direction  # Egress or ingress.
            earlier = self._policies_before.judge_side(denying_side, source, *open_before[0])
            policies = frozenset((*earlier.policies, *verdicts[0].policies))
            yield CutOff(caller, call.service, call, policies)

    def _lost_dns(self, caller: ObjectRef) -> Iterator[CutOff]:
        """Yield a cut-off if a workload could reach a DNS server before, and none afterwards."""
        if not uses_cluster_dns(self._objects[caller]):
            return
        source, servers = self._endpoint(caller), self._dns_servers

        def best_verdict(policies: NetworkPolicies) -> PolicyVerdict:
            """Judge the caller's egress to each DNS server, and return the most lenient verdict."""
            verdicts = (policies.judge_side(Direction.EGRESS, source, *to) for to in servers)
            # Passages are ordered from denied up to allowed.
            return max(verdicts, key=lambda verdict: verdict.passage)

        earlier, later = best_verdict(self._policies_before), best_verdict(self._policies_after)
        if later.passage is Passage.DENIED and earlier.passage is not Passage.DENIED:
            yield CutOff(
                caller,
                service=None,  # A cut-off with no Service stands for DNS.
                call=None,
                policies=frozenset((*earlier.policies, *later.policies)),
            )

    @cached_property
    def _dns_servers(self) -> list[tuple[Endpoint, PodPort]]:
        """List the pods and ports that may answer DNS queries, and the node-local cache.

        They are the pods behind the cluster's DNS Service, or if none is known, a typical CoreDNS
        pod.
        """
        services = {ref: self._objects[ref] for ref in DNS_SERVICES if ref in self._objects}
        pods = [
            (pod, dns_port(service, pod))
            for ref, service in services.items()
            for pod in self._pods_behind(ref)
        ]
        usual = usual_dns(self._labels_of("kube-system")), DNS_PORT
        return [*(pods or [usual]), (node_dns_cache(services.values()), DNS_PORT)]

    def _lost_route(self, route: ObjectRef, service: ObjectRef, port: str) -> Iterator[CutOff]:
        """Yield a cut-off if the backend of an Ingress or route is newly closed to everyone.

        Anything less cannot be judged, since the proxy's pods are not known.
        """
        for pod, pod_port in self._backends(service, port):
            is_closed = self._policies_after.is_closed(pod, pod_port)
            if is_closed and not self._policies_before.is_closed(pod, pod_port):
                # Name the policies that select the pod for ingress, before the plan and after it.
                sides = (
                    side.isolating(pod, Direction.INGRESS)
                    for side in (self._policies_before, self._policies_after)
                )
                policies = frozenset(ObjectRef.of(each) for side in sides for each in side)
                # A `call` is an address in a workload's settings, and a route has none.
                yield CutOff(route, service, call=None, policies=policies)

    def _backends(self, service: ObjectRef, port: str) -> list[tuple[Endpoint, PodPort]]:
        """Return each pod and pod port behind a Service's port, or all if `port` is empty."""
        return [
            (pod, pod_port)
            for pod in self._pods_behind(service)
            for entry in items(self._objects[service], "spec", "ports")
            if port in ("", str(entry.get("port")), entry.get("name"))
            and (pod_port := pod.port_behind(entry))
        ]

    def _pods_behind(self, service: ObjectRef) -> list[Endpoint]:
        """Return the running pods and workloads that a Service selects; none if it is unknown."""
        if not (labels := pod_selector(self._objects.get(service, {}))):
            return []
        selected = self._graph.selected(Selector(gvk.POD, service.namespace, labels))
        return [self._endpoint(vertex.ref) for vertex in selected if vertex.is_in_use]

    def _endpoint(self, ref: ObjectRef) -> Endpoint:
        """Describe a pod or a workload as NetworkPolicies see it."""
        return Endpoint.of(self._objects[ref], self._labels_of(ref.namespace))

    def _labels_of(self, namespace: str) -> Mapping[str, str] | None:
        """Return a namespace's labels; None if it was not read."""
        body = self._objects.get(ObjectRef(gvk.NAMESPACE, namespace="", name=namespace))
        return None if body is None else dig(body, "metadata", "labels", default={})
