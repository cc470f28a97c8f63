"""Finds the connections that pass before a change of NetworkPolicies, and not after it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from kconsole.model.body import Body, dig
from kconsole.providers.kubernetes.graph.calls import (
    CalledAddress,
    ServiceCall,
    addresses_in,
    calls_of,
)
from kconsole.providers.kubernetes.graph.graph import Graph
from kconsole.providers.kubernetes.graph.relations import ObjectRef, Selector, Verb, pod_selector
from kconsole.providers.kubernetes.kinds.network_policy import (
    DNS_PORT,
    NODE_LOCAL_DNS,
    Direction,
    Endpoint,
    NetworkPolicies,
    Passage,
    PodPort,
    usual_dns,
)
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items, pod_spec_path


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
    """Judges the calls among some objects. A workload counts as the pods that it will make."""

    def __init__(
        self, objects: Iterable[Body], before: Iterable[Body], after: Iterable[Body]
    ) -> None:
        self._objects = {ObjectRef.of(each): each for each in objects}
        self._graph = Graph(self._objects.values())
        self._before, self._after = NetworkPolicies(before), NetworkPolicies(after)
        self._addresses: dict[ObjectRef, tuple[CalledAddress, ...]] = defaultdict(tuple)
        for ref, body in self._objects.items():
            with suppress(ValueError, TypeError):  # A file's Secret need not hold base64.
                self._addresses[ref] = addresses_in(body)

    def __iter__(self) -> Iterator[CutOff]:
        for ref, vertex in self._graph.vertices.items():
            if vertex.pod_labels is not None and vertex.active:
                for call in calls_of(vertex, self._addresses.__getitem__, self._objects):
                    yield from self._of_call(ref, call)
                yield from self._of_dns(ref)
            elif ref.kind in (gvk.INGRESS, *gvk.GATEWAY_ROUTES):
                for edge in vertex.edges:
                    if edge.verb is Verb.ROUTES_TO and isinstance(edge.target, ObjectRef):
                        yield from self._of_route(ref, edge.target, edge.detail)

    def _of_call(self, caller: ObjectRef, call: ServiceCall) -> Iterator[CutOff]:
        """Yield the call if it is lost on every port that it may mean."""
        source = self._endpoint(caller)
        ends = self._behind(call.service, str(call.address.port or ""))
        was_open = [e for e in ends if self._before.judge(source, *e).passage is not Passage.DENIED]
        verdicts = [self._after.judge(source, *each) for each in was_open]
        if verdicts and all(each.passage is Passage.DENIED for each in verdicts):
            earlier = self._before.judge_side(verdicts[0].direction, source, *was_open[0])
            policies = frozenset((*earlier.policies, *verdicts[0].policies))
            yield CutOff(caller, call.service, call, policies)

    def _of_dns(self, caller: ObjectRef) -> Iterator[CutOff]:
        source, body = self._endpoint(caller), self._objects[caller]
        if dig(body, *(pod_spec_path(body) or ()), "dnsPolicy") in ("None", "Default"):
            return
        servers = (
            usual_dns(self._labels_of("kube-system")),
            Endpoint("", {}, addresses=(NODE_LOCAL_DNS,)),
        )
        earlier, later = (
            max(
                (side.judge_side(Direction.EGRESS, source, each, DNS_PORT) for each in servers),
                key=lambda verdict: verdict.passage,
            )
            for side in (self._before, self._after)
        )
        if later.passage is Passage.DENIED and earlier.passage is not Passage.DENIED:
            yield CutOff(caller, None, None, frozenset((*earlier.policies, *later.policies)))

    def _of_route(self, route: ObjectRef, service: ObjectRef, port: str) -> Iterator[CutOff]:
        """Yield a backend that is closed to everyone, since the proxy's pods are not known."""
        for end, on in self._behind(service, port):
            if self._after.is_closed(end, on) and not self._before.is_closed(end, on):
                sides = (
                    side.isolating(end, Direction.INGRESS) for side in (self._before, self._after)
                )
                policies = frozenset(ObjectRef.of(each) for side in sides for each in side)
                yield CutOff(route, service, None, policies)

    def _behind(self, ref: ObjectRef, port: str) -> list[tuple[Endpoint, PodPort]]:
        """Return the pods and their ports behind a Service's port; with none, behind all."""
        service = self._objects.get(ref, {})
        selector = pod_selector(service) if service else ""
        selected = (
            self._graph.selected(Selector(gvk.POD, ref.namespace, selector)) if selector else []
        )
        found = []
        for end in (self._endpoint(each.ref) for each in selected if each.active):
            for each in items(service, "spec", "ports"):
                on = end.port_behind(each)
                if on and port in ("", str(each.get("port")), each.get("name")):
                    found.append((end, on))
        return found

    def _endpoint(self, ref: ObjectRef) -> Endpoint:
        return Endpoint.of(self._objects[ref], self._labels_of(ref.namespace))

    def _labels_of(self, namespace: str) -> Mapping[str, str] | None:
        found = self._objects.get(ObjectRef(gvk.NAMESPACE, "", namespace))
        return None if found is None else dig(found, "metadata", "labels", default={})
