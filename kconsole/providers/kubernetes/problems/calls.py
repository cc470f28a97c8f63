"""Finds the calls that cannot work, and decides which of them explain a caller's trouble.

A call is a Service's address found in a workload's variables, arguments or configuration, and so is
a guess. It makes an error only where its caller is unwell or logs errors about it, and a warning
only where the address is plainly of this cluster.
"""

from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from functools import cached_property

from kconsole.model.body import dig
from kconsole.model.problem import Severity
from kconsole.providers.kubernetes.graph.calls import ServiceCall
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.graph.graph import Break, EdgeFault
from kconsole.providers.kubernetes.kinds.network_policy import Endpoint, NetworkPolicies, Passage
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.problems.index import ScanIndex
from kconsole.providers.kubernetes.problems.misspelling import Speller
from kconsole.providers.kubernetes.problems.roots import (
    Effect,
    MisspeltAddress,
    Root,
    Roots,
    Urgency,
)
from kconsole.providers.kubernetes.problems.scanned import Summary
from kconsole.providers.kubernetes.problems.traffic import Traffic
from kconsole.providers.kubernetes.status.causes.log import (
    CONNECTION_FAMILIES,
    DATABASE_FAMILIES,
    Family,
    Finding,
)
from kconsole.providers.kubernetes.status.symptom import Symptom, Trouble

_DATABASE_PORTS = ("3306", "5432", "6379", "27017", "1433", "1521", "26257")
_DATABASE_TROUBLES = {
    Family.OUT_OF_CONNECTIONS: ("TooManyConnections", "has too many connections"),
    Family.READ_ONLY_DATABASE: ("ReadOnly", "is read-only"),
}
_ALIKE = 0.65
"""How alike a host must be to the name of a Service that has its port, to be taken for a slip."""


class Calls:
    """Follows the calls of one scan. `trace` gives the roots that keep an object from work."""

    def __init__(
        self,
        index: ScanIndex,
        traffic: Traffic,
        roots: Roots,
        trace: Callable[[ObjectRef], list[Root]],
    ) -> None:
        self._index, self._graph = index, index.graph
        self._traffic, self._roots, self._trace = traffic, roots, trace
        self._explained: set[tuple[ObjectRef, ServiceCall]] = set()

    def causes(self, pod: Summary, symptom: Symptom) -> Iterator[tuple[Root, int]]:
        """Yield each root that explains an unwell pod by what it calls, with its distance."""
        caller = self._index.controller_of(pod.ref) or pod.ref
        calls = self._traffic.calls.get(caller, [])
        log = self._index.log_of(pod, symptom) if calls else None
        if log and log.family in DATABASE_FAMILIES:
            yield from self._database_behind(calls, log)
            return
        # Without a word in the log, a probe that is wrong or an error of its own explains it.
        has_own_error = log and log.errors and log.family not in CONNECTION_FAMILIES
        is_suspect = symptom.can_be_root and not (has_own_error or symptom.is_misconfigured)
        named = [call for call in calls if log and _log_mentions(log, call)]
        for call in named or filter(self._may_be_to_blame, calls if is_suspect else ()):
            if root := self._fault(caller, call, is_confirmed=True, is_named=bool(named)):
                self._explained.add((caller, call))
                yield root, 0
            else:
                for root in self._trace(call.service):
                    yield root, root.distance_of(call.service)

    def _may_be_to_blame(self, call: ServiceCall) -> bool:
        """Rule out an example in a file, and a dead address with which other pods do well."""
        if call.address.is_in_a_file:
            return False
        if call.service in self._index.summaries:
            return True
        callers = (caller for caller, _ in self._traffic.callers[call.service])
        pods = (pod for caller in callers for pod in self._index.controlled_by(caller))
        return not any(pod.is_ready_pod and not pod.symptom for pod in pods)

    def check_all(self) -> None:
        """Check each doubtful call that has not yet been blamed for an unwell pod."""
        for caller, calls in self._traffic.calls.items():
            for call in calls:
                if (caller, call) not in self._explained and self._is_in_doubt(caller, call):
                    self._check(caller, call)

    def _check(self, caller: ObjectRef, call: ServiceCall) -> None:
        """List a caller that seems well as affected by what breaks its call, quoting its log."""
        log = self._log_of(caller)
        is_named = bool(log and _log_mentions(log, call))
        own_fault = self._fault(caller, call, is_confirmed=is_named, is_named=is_named)
        # What is wrong behind the Service concerns this caller only if it logs errors about it.
        roots = [own_fault] if own_fault else self._trace(call.service) if is_named else []
        for root in roots:
            if is_named and log:
                if _log_mentions(log._replace(errors=log.line.lower()), call):
                    root.quote(caller, log.line, is_first_hand=root is own_fault)
                root.urgency = max(root.urgency, Urgency.FLAPPING)
            if caller != root.subject:
                text = "logs errors about it" if is_named else f"calls it ({call.where})"
                root.affected.setdefault(caller, Effect(text, root.distance_of(call.service) + 1))

    def _is_in_doubt(self, caller: ObjectRef, call: ServiceCall) -> bool:
        """Tell whether a call may fail: its Service is missing, broken, stopped or cut off."""
        if call.service not in self._index.summaries:
            return self._graph.has_listed(gvk.SERVICE, call.service.namespace)
        return bool(
            self._lacks_port(call)
            or self._traffic.stopped_behind(call.service)
            or self._trace(call.service)
            or any(self._graph.broken_edges(self._graph.vertices[call.service]))
            or self._denying_policy(caller, call)
        )

    def _fault(
        self, caller: ObjectRef, call: ServiceCall, *, is_confirmed: bool, is_named: bool
    ) -> Root | None:
        """Return the root cause in a call itself, such as a wrong port; None if none is sure.

        `is_confirmed` means that the caller is seen to suffer, and `is_named` that its log names
        the call.
        """
        severity = Severity.ERROR if is_confirmed else Severity.WARNING
        if not is_named and call.address.is_in_a_file:
            return None
        if call.service not in self._index.summaries:
            return self._no_service(caller, call, severity, is_named=is_named)
        if self._lacks_port(call):
            return self._no_port(caller, call.by_its_port(), severity)
        for _, missing in self._graph.broken_edges(self._graph.vertices[call.service]):
            if (
                is_named and missing.lack is EdgeFault.PORT
            ):  # Until now, its pods might listen there.
                return self._roots.of_break(missing, severity)
        for workload in self._traffic.stopped_behind(call.service) if is_confirmed else ():
            stopped = Symptom("ScaledToZero", "is scaled to zero", cause="it is still called")
            return self._roots.of_symptom(workload, stopped)
        if is_confirmed and (policy := self._denying_policy(caller, call)):
            message = f"{policy} cuts {caller.name} off from Service {call.service.name}"
            return self._roots.shared(policy, Root(policy, "Denied", message, severity))
        return None

    def _no_service(
        self, caller: ObjectRef, call: ServiceCall, severity: Severity, *, is_named: bool
    ) -> Root | None:
        """Return the root cause for a call to an unknown host; None if that may be external.

        If a workload has that name, the Service is missing. Otherwise the address is wrong.
        """
        service = call.service
        if not self._graph.has_listed(gvk.SERVICE, service.namespace):
            return None
        has_namesake = any(
            ObjectRef(kind, service.namespace, service.name) in self._index.summaries
            for kind in (gvk.DEPLOYMENT, gvk.STATEFUL_SET)
        )
        is_own_name = service.name == caller.name and not call.is_qualified
        if has_namesake and not is_own_name:
            missing = Break(EdgeFault.OBJECT, service, f"{service} does not exist")
            root = self._roots.of_break(missing, severity)
            root.evidence.append(f"{caller} has its address in {call.where}")
            root.named_by = root.named_by or caller
            return root
        meant = None if is_own_name else self._service_meant(call)
        if not (is_named or meant or call.is_qualified):
            return None
        root = self._wrong_address(caller, call, "no Service has that name", severity)
        if meant and not call.is_secret:
            is_elsewhere = meant.namespace != service.namespace
            right = f"{meant.name}.{meant.namespace}" if is_elsewhere else meant.name
            wrong = call.address.host if is_elsewhere else service.name
            root.misspelt = MisspeltAddress(call.holder, call.address.setting, wrong, right)
        return root

    def _no_port(self, caller: ObjectRef, call: ServiceCall, severity: Severity) -> Root:
        """Blame the Service if all its callers ask for a port that its pods have; else the call."""
        service, port = call.service, str(call.address.port)
        offered = [
            str(each["port"]) for each in items(self._index.body_of(service), "spec", "ports")
        ]
        has_it_behind = any(port in (v.parts or ()) for v in self._index.behind(service) or ())
        others = (each.address.port for _, each in self._traffic.callers[service])
        lack = f"has only port {', '.join(offered)}"
        if has_it_behind and not any(str(each) in offered for each in others):
            message = f"{service} {lack}, and {caller.name} calls port {port} ({call.where})"
            return self._roots.shared(
                (service, port), Root(service, EdgeFault.PORT, message, severity)
            )
        root = self._wrong_address(caller, call, f"Service {service.name} {lack}", severity)
        if len(offered) == 1 and not call.is_secret:
            root.misspelt = MisspeltAddress(call.holder, call.address.setting, port, offered[0])
        return root

    def _wrong_address(
        self, caller: ObjectRef, call: ServiceCall, why: str, severity: Severity
    ) -> Root:
        """Make a root of an address. All who read it from one ConfigMap or Secret share that."""
        subject = self._index.maker_of(call.holder)
        setting = call.address.setting or "an argument"
        if call.holder == caller:
            what = f"calls {call.address} ({setting})"
        else:
            what = f"has {'an address' if call.is_secret else call.address} in {setting}"
        new = Root(subject, "WrongAddress", f"{subject} {what}, but {why}", severity)
        return self._roots.shared((subject, call.address), new)

    def _service_meant(self, call: ServiceCall) -> ObjectRef | None:
        """Find the one Service that is a slip away, or is named much alike and has the port."""
        service, port = call.service, str(call.address.port)
        if near := self._speller.near_names(service):
            return service._replace(name=near[0]) if len(near) == 1 else None
        alike = [
            other
            for other in self._services_with_port.get(port, ())
            if other.name == service.name
            or (other.namespace == service.namespace and _are_alike(other.name, service.name))
            if other not in self._traffic.callers or other.name in service.name
        ]
        return alike[0] if len(alike) == 1 else None

    def _lacks_port(self, call: ServiceCall) -> bool:
        """Tell whether a Service does not pass a port on. A headless one passes all."""
        spec = self._index.body_of(call.service).get("spec") or {}
        if spec.get("type") == "ExternalName" or spec.get("clusterIP") == "None":
            return False
        ports = [each["port"] for each in items(spec, "ports")]
        return bool(ports and call.address.port and call.address.port not in ports)

    def _denying_policy(self, caller: ObjectRef, call: ServiceCall) -> ObjectRef | None:
        """Return a NetworkPolicy that keeps a caller from all that is behind a Service."""
        if not self._index.of_kind(gvk.NETWORK_POLICY):
            return None
        ports = items(self._index.body_of(call.service), "spec", "ports")
        called = [each for each in ports if call.address.port in (None, each["port"])]
        target = called[0].get("targetPort") if len(called) == 1 else None
        behind = self._index.workloads_behind(call.service)
        if not (target and behind and behind[0] in self._index.summaries):
            return None
        server = self._endpoint(behind[0])
        port = server.port_behind(called[0])
        if port is None:
            return None
        verdict = self._policies.judge(self._endpoint(caller), server, port)
        return verdict.policies[0] if verdict.passage is Passage.DENIED else None

    def _database_behind(
        self, calls: list[ServiceCall], log: Finding
    ) -> Iterator[tuple[Root, int]]:
        """Blame the database itself for an error that only it can cause, if it is clear which."""
        existing = [call for call in calls if call.service in self._index.summaries]
        named = {call.service for call in existing if _log_mentions(log, call)} or {
            call.service
            for call in existing
            if not (self._graph.vertices[call.service].parts or set()).isdisjoint(_DATABASE_PORTS)
        }
        servers = {each for service in named for each in self._index.workloads_behind(service)}
        if len(servers) == 1 and log.family:
            reason, text = _DATABASE_TROUBLES[log.family]
            symptom = Symptom(reason, f"{text}, as its clients log", trouble=Trouble.OTHER)
            yield self._roots.of_symptom(servers.pop(), symptom), 0

    def _log_of(self, caller: ObjectRef) -> Finding | None:
        """Return the finding in the log of a caller's first ready pod; None if it is unread."""
        pods = self._index.controlled_by(caller) or [self._index.summaries[caller]]
        ready = next((pod for pod in pods if pod.is_ready_pod), None)
        return self._index.log_of(ready) if ready else None

    def _endpoint(self, ref: ObjectRef) -> Endpoint:
        """Describe a workload or a pod as NetworkPolicies see it: namespace, labels and ports."""
        namespace = self._index.body_of(ObjectRef(gvk.NAMESPACE, "", ref.namespace))
        labels = dig(namespace, "metadata", "labels")
        end = self._index.summaries[ref]
        return Endpoint(ref.namespace, end.vertex.pod_labels or {}, labels, dict(end.named_ports))

    @cached_property
    def _policies(self) -> NetworkPolicies:
        return NetworkPolicies(self._index.bodies(gvk.NETWORK_POLICY))

    @cached_property
    def _speller(self) -> Speller:
        return Speller(self._graph)

    @cached_property
    def _services_with_port(self) -> dict[str, list[ObjectRef]]:
        services: dict[str, list[ObjectRef]] = {}
        for service in self._index.of_kind(gvk.SERVICE):
            for port in service.vertex.parts or ():
                services.setdefault(port, []).append(service.ref)
        return services


def _log_mentions(log: Finding, call: ServiceCall) -> bool:
    """Tell whether a log's errors are about a call. Many name only the port, after an IP."""
    port = call.address.port
    is_telling = port not in (None, 80, 443, 8080) and log.family in CONNECTION_FAMILIES
    return log.mentions(call.address.host) or (is_telling and log.mentions(f":{port}"))


def _are_alike(one: str, other: str) -> bool:
    return one in other or SequenceMatcher(None, one, other).ratio() >= _ALIKE
