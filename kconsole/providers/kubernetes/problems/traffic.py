"""Judges Services, Ingresses and webhooks by what is behind them, and by each other."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from kconsole.model.body import Body, dig
from kconsole.model.text import join_truncated
from kconsole.providers.kubernetes.graph.calls import CalledAddress, ServiceCall, calls_of
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.problems.index import ScanIndex
from kconsole.providers.kubernetes.problems.scanned import Summary
from kconsole.providers.kubernetes.status.symptom import Symptom

_NO_READY_POD = Symptom(
    "NoReadyPods", "has no ready pod", explained_by=(Verb.SELECTS,), can_be_root_cause=False
)
_ROUTES = (gvk.INGRESS, *gvk.GATEWAY_ROUTES)
_TCP_PORT_NAME = re.compile(r"(tcp|grpc|http|mysql|postgres(ql)?|redis|mongo(db)?|amqp)(-|$)")
"""Matches a port name that implies TCP. A container's `protocol: TCP` is only the default."""
_JUST_STOPPED_SECONDS = 15 * 60


class Traffic:
    """Who sends traffic to whom, in one scan of a cluster.

    A call is a Service's address found in a workload's settings. Each Service, Ingress, webhook and
    workload comes with a symptom; unless `can_be_root_cause` is set, that is only a placeholder,
    which is shown if a cause is found.
    """

    def __init__(self, index: ScanIndex) -> None:
        self._index, self._graph = index, index.graph

    @cached_property
    def calls(self) -> dict[ObjectRef, list[ServiceCall]]:
        """Map each running workload and bare pod to the Services whose addresses it is given."""
        summaries = self._index.summaries

        def addresses_of(ref: ObjectRef) -> tuple[CalledAddress, ...]:
            return summaries[ref].addresses if ref in summaries else ()

        # Only pods and workloads have `pod_labels`. One in use is neither stopped nor finished.
        callers = (
            each.vertex
            for each in summaries.values()
            if each.vertex.pod_labels is not None and each.vertex.is_in_use
            if not (each.controller and each.ref.kind == gvk.POD)
        )
        found = {caller.ref: calls_of(caller, addresses_of, summaries) for caller in callers}
        return {caller: calls for caller, calls in found.items() if calls}

    @cached_property
    def callers(self) -> dict[ObjectRef, list[tuple[ObjectRef, ServiceCall]]]:
        """Map each Service to the workloads and bare pods that have its address, with each call."""
        callers = defaultdict(list)
        for caller, calls in self.calls.items():
            for call in calls:
                callers[call.service].append((caller, call))
        return dict(callers)

    def scaled_to_zero_behind(self, service: ObjectRef) -> list[ObjectRef]:
        """Return the workloads behind a Service, if a person has scaled all of them to zero.

        Those that an operator or an autoscaler manages are left out, as are those being deleted.
        """
        selected = self._index.selected_by(service)
        if not selected or any(each.is_in_use for each in selected):
            return []
        return [
            each.ref
            for each in selected
            if each.ref.kind in (gvk.DEPLOYMENT, gvk.STATEFUL_SET)
            if not (self._index.controller_of(each.ref) or self._index.is_terminating(each.ref))
            if not self._graph.sources(Verb.SCALES, each.ref)
        ]

    def service(self, service: Summary, symptom: Symptom) -> Symptom:
        """Refine a Service's symptom: it has no ready pod, or a port has the wrong protocol."""
        selected = self._index.selected_by(service.ref)
        # Keep the symptom if the pods are not known, or if it is a real fault and no placeholder.
        if selected is None or symptom.can_be_root_cause:
            return symptom
        behind = [self._index.summaries[each.ref] for each in selected]
        if not any(each.is_ready_pod for each in behind):
            return _NO_READY_POD
        return _wrong_protocol(service.body or {}, behind) or symptom

    def workload(self, workload: Summary, symptom: Symptom) -> Symptom:
        """Refine the symptom of a workload that is scaled to zero, and whose Service has no pods.

        That is an error if a route leads there, and a warning if a workload may call it or if it
        has only just been scaled. Otherwise it is normal, and the symptom is returned as it is.
        """
        if workload.vertex.is_in_use:
            return symptom
        services = self._services_by_stopped_workload.get(workload.ref)
        if not services:
            return symptom
        since = self._last_scaled_at(workload)
        stopped = Symptom("ScaledToZero", "is scaled to zero", since=since)  # An error by default.
        routes = (r for each in services for r in self._graph.sources(Verb.ROUTES_TO, each))
        if names := [f"{r.kind.kind} {r.name}" for r in routes if r.kind in _ROUTES]:
            return replace(stopped, cause=f"{join_truncated(names)} still routes to it")
        calls = (pair for each in services for pair in self.callers.get(each, ()))
        # An address in a config file does not count: it may be just an example or a comment.
        if names := sorted({ref.name for ref, call in calls if not call.address.is_in_config_file}):
            return replace(stopped.as_warning(), cause=f"{join_truncated(names)} may still call it")
        if self._index.now - since < _JUST_STOPPED_SECONDS:
            return replace(stopped.as_warning(), cause=f"Service {services[0].name} has no pods")
        return symptom

    def ingress(self, ingress: Summary, symptom: Symptom) -> Symptom:
        """Refine an Ingress's symptom: a missing class, a route conflict, a wrong certificate."""
        if symptom.can_be_root_cause:  # Its own status shows a fault already, which comes first.
            return symptom
        body, classes = ingress.body or {}, self._index.of_kind(gvk.INGRESS_CLASS)
        wanted, defined = dig(body, "spec", "ingressClassName"), [each.ref.name for each in classes]
        lacks_class = wanted and defined and wanted not in defined
        # Some controllers serve a class that no object defines, and then give an address.
        if lacks_class and not dig(body, "status", "loadBalancer"):
            cause = f"its class {wanted} does not exist, only {join_truncated(defined)}"
            return Symptom("MissingClass", "has no controller", cause=cause)
        for route in _routes_of(body):
            if (first := self._oldest_ingress_by_route[route]) != ingress.ref:
                text = f"has the same host and path as the older {first}"
                _, host, path, _ = route  # They are shown after the text, in brackets, as `facts`.
                return Symptom("RouteConflict", text, facts=host + path).as_warning()
        # With READS, trouble with its TLS Secret, such as expiry, is traced to the Ingress too.
        return self._wrong_certificate(ingress) or replace(
            symptom, explained_by=(*symptom.explained_by, Verb.READS)
        )

    def _wrong_certificate(self, ingress: Summary) -> Symptom | None:
        """Find a TLS host of an Ingress that the unexpired certificate in its Secret omits.

        That is only a warning, since a proxy in front may not check the name.
        """
        for tls in items(ingress.body or {}, "spec", "tls"):
            ref = ObjectRef(gvk.SECRET, ingress.ref.namespace, tls.get("secretName", ""))
            secret = self._index.summaries.get(ref)
            certificate = secret.certificate if secret else None
            if certificate and certificate.not_after > self._index.now:
                hosts = [host for host in tls.get("hosts") or () if not certificate.covers(host)]
                if hosts:
                    names = join_truncated(certificate.names) or "no host"
                    text = f"has no certificate for {join_truncated(hosts)}"
                    cause = f"that in Secret {ref.name} is for {names}"
                    return Symptom("WrongCertificate", text, cause=cause).as_warning()
        return None

    def webhooks(self, configuration: Summary, symptom: Symptom) -> Symptom:
        """Make a webhook configuration a root cause if its Service's workloads are all stopped."""
        for service in self._graph.targets(configuration.ref, Verb.ROUTES_TO):
            selected = self._index.selected_by(service)
            # What is not in use is scaled to zero, suspended, finished or being deleted.
            if selected and not any(each.is_in_use for each in selected):
                return replace(symptom, detail=f"{service} has no pods", can_be_root_cause=True)
        return symptom

    def _last_scaled_at(self, workload: Summary) -> float:
        """Return when a workload was last scaled, as a Unix time; 0 if that is not known."""
        events = self._index.events_about(workload)
        return max((e.last_seen for e in events if e.reason == "ScalingReplicaSet"), default=0)

    @cached_property
    def _services_by_stopped_workload(self) -> dict[ObjectRef, list[ObjectRef]]:
        """Map each workload that is scaled to zero to the Services that are left without pods."""
        services = defaultdict(list)
        for service in self._index.of_kind(gvk.SERVICE):
            for workload in self.scaled_to_zero_behind(service.ref):
                services[workload].append(service.ref)
        return services

    @cached_property
    def _oldest_ingress_by_route(self) -> dict[tuple[str, ...], ObjectRef]:
        """Map each class, host and path to the oldest Ingress that has it."""
        # A later entry overwrites an earlier one, so the oldest must come last.
        newest_first = sorted(self._index.of_kind(gvk.INGRESS), key=lambda i: (-i.created, i.ref))
        return {route: each.ref for each in newest_first for route in _routes_of(each.body or {})}


def _routes_of(ingress: Body) -> Iterator[tuple[str, ...]]:
    """Yield the class, host, path and path type of each of an Ingress's rules that has a host.

    Yield none for a canary or a conditional route, which shares them with another on purpose.
    """
    annotations = dig(ingress, "metadata", "annotations", default={})
    if any(re.search(r"canary|/conditions\.|/set-identifier", key) for key in annotations):
        return
    served_by = dig(ingress, "spec", "ingressClassName")
    served_by = served_by or annotations.get("kubernetes.io/ingress.class", "")
    for rule in items(ingress, "spec", "rules"):
        for path in items(rule, "http", "paths") if rule.get("host") else ():
            yield served_by, rule["host"], path.get("path", "/"), path.get("pathType", "")


def _wrong_protocol(service: Body, behind: list[Summary]) -> Symptom | None:
    """Find a port that a Service offers only by UDP or SCTP, while its pods plainly serve TCP."""
    ports = items(service, "spec", "ports")
    tcp_port_numbers = {each["port"] for each in ports if each.get("protocol", "TCP") == "TCP"}
    for port in (each for each in ports if each["port"] not in tcp_port_numbers):
        target = port.get("targetPort", port["port"])
        # The pods serve TCP if a probe connects to the port, or if it is named like "http".
        # Those that declare it for UDP too, as a DNS server does, may have a Service for each.
        is_probed = any(target in each.tcp_only_ports for each in behind)
        names = (port.get("name"), port.get("appProtocol"), target)
        if is_probed or any(_TCP_PORT_NAME.match(str(name)) for name in names):
            text = f"offers port {port['port']} by {port['protocol']} alone, and its pods serve TCP"
            return Symptom("WrongProtocol", text)
    return None
