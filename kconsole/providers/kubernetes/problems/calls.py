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
    Cause,
    Effect,
    MisspeltAddress,
    Root,
    Roots,
    Urgency,
)
from kconsole.providers.kubernetes.problems.scanned import Summary
from kconsole.providers.kubernetes.problems.traffic import Traffic
from kconsole.providers.kubernetes.status.causes.log import (
    CONNECTION_ERRORS,
    DATABASE_ERRORS,
    KnownError,
    LogFinding,
)
from kconsole.providers.kubernetes.status.symptom import Symptom, Trouble

_DATABASE_PORTS = ("3306", "5432", "6379", "27017", "1433", "1521", "26257")
_DATABASE_TROUBLES = {
    KnownError.OUT_OF_CONNECTIONS: ("TooManyConnections", "has too many connections"),
    KnownError.READ_ONLY_DATABASE: ("ReadOnly", "is read-only"),
}
_MIN_SIMILARITY = 0.65
"""How alike a host must be to the name of a Service that has its port, to be taken for a slip."""
_COMMON_PORTS = (80, 443, 8080)


class Calls:
    """Checks the calls from workloads to Services, for one scan of a cluster.

    A `Root` is a root cause; its distance from an object is the number of links between them.
    `_index.summaries` has every object that the scan found, and `_roots` the root causes so far.
    """

    def __init__(
        self,
        index: ScanIndex,
        traffic: Traffic,
        roots: Roots,
        trace: Callable[[ObjectRef], list[Root]],
    ) -> None:
        """Keep a scan's objects, their calls (`traffic`), and the root causes found so far.

        `trace` returns the root causes that keep an object from working.
        """
        self._index, self._graph = index, index.graph
        self._traffic, self._roots, self._root_causes_of = traffic, roots, trace
        self._calls_blamed_for_pods: set[tuple[ObjectRef, ServiceCall]] = set()

    def causes(self, pod: Summary, symptom: Symptom) -> Iterator[Cause]:
        """Yield each root cause that explains a failing pod by a Service that it calls.

        The calls that its log complains of are examined; else all are, unless the pod has a fault
        of its own. A wrong call is a direct cause, at distance 0 links. For a sound one, whatever
        keeps its Service from working is the cause, as many links away as it is from the Service.
        """
        caller = self._index.controller_of(pod.ref) or pod.ref
        calls = self._traffic.calls.get(caller, [])
        log = self._index.request_log_finding(pod, symptom) if calls else None
        if log and log.known_error in DATABASE_ERRORS:
            yield from self._blame_database(calls, log)
            return

        has_own_error = log and log.errors and log.known_error not in CONNECTION_ERRORS
        has_own_fault = has_own_error or symptom.is_misconfigured
        # A state that is still normal, such as starting up, is no reason to suspect a call.
        may_suspect_any_call = symptom.can_be_root_cause and not has_own_fault
        logged_calls = [call for call in calls if log and _log_mentions(log, call)]
        plausible_calls = filter(self._may_be_to_blame, calls if may_suspect_any_call else ())
        for call in logged_calls or plausible_calls:
            if root := self._root_cause_in_call(
                caller, call, caller_suffers=True, is_logged=bool(logged_calls)
            ):
                self._calls_blamed_for_pods.add((caller, call))
                yield Cause(root, distance=0)
            else:
                for root in self._root_causes_of(call.service):
                    yield Cause(root, root.distance_of(call.service))

    def _may_be_to_blame(self, call: ServiceCall) -> bool:
        """Tell whether a call that no log mentions may still be why its caller fails.

        An address in a config file may be a mere example. A Service that does not exist is harmless
        if some pod with the same address is healthy.
        """
        if call.address.is_in_config_file:
            return False
        if call.service in self._index.summaries:
            return True
        callers = (caller for caller, _ in self._traffic.callers[call.service])
        pods = (pod for caller in callers for pod in self._index.controlled_by(caller))
        return not any(pod.is_ready_pod and not pod.symptom for pod in pods)

    def check_all(self) -> None:
        """Check each call that may fail, except those already found to explain a failing pod."""
        for caller, calls in self._traffic.calls.items():
            for call in calls:
                is_already_blamed = (caller, call) in self._calls_blamed_for_pods
                if not is_already_blamed and self._is_in_doubt(caller, call):
                    self._check_call_of_healthy(caller, call)

    def _check_call_of_healthy(self, caller: ObjectRef, call: ServiceCall) -> None:
        """List a caller that seems healthy as affected by the root causes that break its call.

        If its log has errors about the call, the fault is felt now: its urgency rises to at least
        FLAPPING, between latent and down. The log is quoted as evidence, and may be shown with the
        problem if the call itself is wrong. The caller is one link further off than the Service.
        """
        log = self._log_of(caller)
        is_logged = bool(log and _log_mentions(log, call))
        fault_in_call = self._root_cause_in_call(
            caller, call, caller_suffers=is_logged, is_logged=is_logged
        )
        roots = [fault_in_call] if fault_in_call else []
        # What is wrong behind the Service concerns this caller only if it logs errors about it.
        if is_logged and not fault_in_call:
            roots = self._root_causes_of(call.service)
        for root in roots:
            if is_logged and log:
                # Only the log's one chosen line can be quoted, so that line must be about the call.
                if _log_mentions(log._replace(errors=log.line.lower()), call):
                    root.quote(caller, log.line, is_first_hand=root is fault_in_call)
                root.urgency = max(root.urgency, Urgency.FLAPPING)
            if caller != root.subject:
                text = "logs errors about it" if is_logged else f"calls it ({call.where})"
                root.affected.setdefault(caller, Effect(text, root.distance_of(call.service) + 1))

    def _is_in_doubt(self, caller: ObjectRef, call: ServiceCall) -> bool:
        """Tell whether a call may fail: its Service is missing, broken, stopped or cut off."""
        if call.service not in self._index.summaries:
            return self._graph.has_listed(gvk.SERVICE, call.service.namespace)  # Else it may exist.
        return bool(
            self._lacks_port(call)
            or self._traffic.scaled_to_zero_behind(call.service)
            or self._root_causes_of(call.service)
            or any(self._graph.broken_edges(self._graph.vertices[call.service]))
            or self._denying_policy(caller, call)
        )

    def _root_cause_in_call(
        self, caller: ObjectRef, call: ServiceCall, *, caller_suffers: bool, is_logged: bool
    ) -> Root | None:
        """Return the root cause in a call itself, such as a wrong port; None if none is sure.

        `caller_suffers` means that the caller fails or logs errors; `is_logged`, that its log has
        errors about this call. An address in a config file needs the latter: it may be an example.
        """
        severity = Severity.ERROR if caller_suffers else Severity.WARNING
        if not is_logged and call.address.is_in_config_file:
            return None
        if call.service not in self._index.summaries:
            return self._blame_unknown_host(caller, call, severity, is_logged=is_logged)
        if self._lacks_port(call):
            # The port may have a variable of its own, such as DB_PORT, which is then to blame.
            return self._blame_missing_port(caller, call.at_port_setting(), severity)
        for _, broken in self._graph.broken_edges(self._graph.vertices[call.service]):
            # Pods may listen on a targetPort that they do not declare, so that needs the log.
            if is_logged and broken.fault is EdgeFault.PORT:
                return self._roots.add_for_break(broken, severity)
        for workload in self._traffic.scaled_to_zero_behind(call.service) if caller_suffers else ():
            stopped = Symptom("ScaledToZero", "is scaled to zero", cause="it is still called")
            return self._roots.add_for_symptom(workload, stopped)
        if caller_suffers and (policy := self._denying_policy(caller, call)):
            message = f"{policy} cuts {caller.name} off from Service {call.service.name}"
            return self._roots.get_or_add(policy, Root(policy, "Denied", message, severity))
        return None

    def _blame_unknown_host(
        self, caller: ObjectRef, call: ServiceCall, severity: Severity, *, is_logged: bool
    ) -> Root | None:
        """Return the root cause for a call to an unknown host; None if that may be external.

        If a workload other than the caller has that name, its Service is missing. Otherwise the
        address is wrong, provided that the log complains of it (`is_logged`), a Service has a
        similar name, or the host has `.svc` (`is_qualified`). That similar name is noted as the fix
        to offer, unless the address is in a Secret.
        """
        service = call.service
        if not self._graph.has_listed(gvk.SERVICE, service.namespace):
            return None
        has_namesake = any(
            ObjectRef(kind, service.namespace, service.name) in self._index.summaries
            for kind in (gvk.DEPLOYMENT, gvk.STATEFUL_SET)
        )
        # A bare host with the caller's own name need not be a Service at all.
        is_own_name = service.name == caller.name and not call.is_qualified
        if has_namesake and not is_own_name:
            missing = Break(EdgeFault.OBJECT, service, f"{service} does not exist")
            root = self._roots.add_for_break(missing, severity)
            root.evidence.append(f"{caller} has its address in {call.where}")
            root.named_by = root.named_by or caller  # The object to edit, to change the reference.
            return root
        meant = None if is_own_name else self._service_meant(call)
        if not (is_logged or meant or call.is_qualified):
            return None
        root = self._blame_address(caller, call, "no Service has that name", severity)
        if meant and not call.is_secret:
            is_elsewhere = meant.namespace != service.namespace
            right = f"{meant.name}.{meant.namespace}" if is_elsewhere else meant.name
            wrong = call.address.host if is_elsewhere else service.name
            root.misspelt_address = MisspeltAddress(
                call.holder, call.address.setting, call.address.host, wrong, right
            )
        return root

    def _blame_missing_port(self, caller: ObjectRef, call: ServiceCall, severity: Severity) -> Root:
        """Return the root cause for a call to a port that its Service does not have.

        The Service is at fault if its pods declare that port and no caller uses a port that it
        offers. Otherwise the address is. If the Service has just one port, that is noted as the fix
        to offer (`misspelt_address`), unless the address is in a Secret.
        """
        service, port = call.service, str(call.address.port)
        offered = [
            str(each["port"]) for each in items(self._index.body_of(service), "spec", "ports")
        ]
        # For a pod, `keys_and_ports` has the numbers and names of its containers' ports.
        pods_have_port = any(
            port in (v.keys_and_ports or ()) for v in self._index.selected_by(service) or ()
        )
        called_ports = (each.address.port for _, each in self._traffic.callers[service])
        only_ports = f"has only port {', '.join(offered)}"
        is_offered_port_called = any(str(each) in offered for each in called_ports)
        if pods_have_port and not is_offered_port_called:
            message = f"{service} {only_ports}, and {caller.name} calls port {port} ({call.where})"
            return self._roots.get_or_add(
                (service, port), Root(service, EdgeFault.PORT, message, severity)
            )
        root = self._blame_address(caller, call, f"Service {service.name} {only_ports}", severity)
        is_wrong_scheme = {port, *offered} == {"80", "443"}  # Another port would not mend that.
        if len(offered) == 1 and not call.is_secret and not is_wrong_scheme:
            root.misspelt_address = MisspeltAddress(
                call.holder, call.address.setting, call.address.host, port, offered[0]
            )
        return root

    def _blame_address(
        self, caller: ObjectRef, call: ServiceCall, why: str, severity: Severity
    ) -> Root:
        """Return the root cause for a wrong address, as a fault of where it is written.

        That place, `call.holder`, is the caller or a ConfigMap or Secret, whose readers all get the
        same root cause. The setting is the variable or key. A Secret's address is never quoted.
        """
        subject = self._index.workload_or_self(call.holder)
        setting = call.address.setting or "an argument"
        if call.holder == caller:
            what = f"calls {call.address} ({setting})"
        else:
            what = f"has {'an address' if call.is_secret else call.address} in {setting}"
        new = Root(subject, "WrongAddress", f"{subject} {what}, but {why}", severity)
        return self._roots.get_or_add((subject, call.address), new)

    def _service_meant(self, call: ServiceCall) -> ObjectRef | None:
        """Guess which Service a call to an unknown host was meant for; None unless just one fits.

        One whose name is a typo away comes first. Else it must have the port, and either the same
        name in another namespace or a similar name in the same.
        """
        service, port = call.service, str(call.address.port)
        if near := self._speller.near_names(service):
            return service._replace(name=near[0]) if len(near) == 1 else None
        alike = [
            other
            for other in self._services_with_port.get(port, ())
            if other.name == service.name
            or (other.namespace == service.namespace and _are_alike(other.name, service.name))
            # One that already has callers is another Service, unless the host contains its name.
            if other not in self._traffic.callers or other.name in service.name
        ]
        return alike[0] if len(alike) == 1 else None

    def _lacks_port(self, call: ServiceCall) -> bool:
        """Tell whether a Service lacks the called port. Headless and ExternalName ones take any."""
        spec = self._index.body_of(call.service).get("spec") or {}
        if spec.get("type") == "ExternalName" or spec.get("clusterIP") == "None":
            return False
        ports = [each["port"] for each in items(spec, "ports")]
        return bool(ports and call.address.port and call.address.port not in ports)

    def _denying_policy(self, caller: ObjectRef, call: ServiceCall) -> ObjectRef | None:
        """Return a NetworkPolicy that keeps a caller from a Service's pods.

        Return None unless every workload behind the Service is known to be cut off from the caller.
        """
        if not self._index.of_kind(gvk.NETWORK_POLICY):
            return None
        ports = items(self._index.body_of(call.service), "spec", "ports")
        called = [each for each in ports if call.address.port in (None, each["port"])]
        if len(called) != 1 or not called[0].get("targetPort"):  # The pods' port is not known.
            return None
        policies: list[ObjectRef] = []
        for workload in self._index.workloads_behind(call.service):
            if workload not in self._index.summaries:
                return None
            server = self._endpoint(workload)
            if (port := server.port_behind(called[0])) is None:
                return None
            verdict = self._policies.judge(self._endpoint(caller), server, port)
            if verdict.passage is not Passage.DENIED:
                return None
            policies += verdict.policies
        return next(iter(policies), None)

    def _blame_database(self, calls: list[ServiceCall], log: LogFinding) -> Iterator[Cause]:
        """Blame the database for a logged error that only it can cause, such as being read-only.

        It is the one workload behind the Services that the log names, or else behind those with a
        well-known database port (in `keys_and_ports`). Nothing is yielded if there are several.
        """
        existing = [call for call in calls if call.service in self._index.summaries]
        named = {call.service for call in existing if _log_mentions(log, call)} or {
            call.service
            for call in existing
            if not (self._graph.vertices[call.service].keys_and_ports or set()).isdisjoint(
                _DATABASE_PORTS
            )
        }
        servers = {each for service in named for each in self._index.workloads_behind(service)}
        if len(servers) == 1 and log.known_error:
            reason, text = _DATABASE_TROUBLES[log.known_error]
            # OTHER keeps it a problem apart from any crash of the database. It hits its clients
            # directly, so its distance from them is 0 links.
            symptom = Symptom(reason, f"{text}, as its clients log", trouble=Trouble.OTHER)
            yield Cause(self._roots.add_for_symptom(servers.pop(), symptom), distance=0)

    def _log_of(self, caller: ObjectRef) -> LogFinding | None:
        """Return the errors found in the log of a caller's first ready pod."""
        # A log that has not been read yet gives None, and is requested for the next report.
        pods = self._index.controlled_by(caller) or [self._index.summaries[caller]]
        ready = next((pod for pod in pods if pod.is_ready_pod), None)
        return self._index.request_log_finding(ready) if ready else None

    def _endpoint(self, ref: ObjectRef) -> Endpoint:
        """Describe a workload or a pod as NetworkPolicies see it: namespace, labels and ports."""
        namespace = self._index.body_of(ObjectRef(gvk.NAMESPACE, namespace="", name=ref.namespace))
        labels = dig(namespace, "metadata", "labels")
        summary = self._index.summaries[ref]
        return Endpoint(
            ref.namespace, summary.vertex.pod_labels or {}, labels, dict(summary.named_ports)
        )

    @cached_property
    def _policies(self) -> NetworkPolicies:
        return NetworkPolicies(self._index.bodies(gvk.NETWORK_POLICY))

    @cached_property
    def _speller(self) -> Speller:
        return Speller(self._graph)

    @cached_property
    def _services_with_port(self) -> dict[str, list[ObjectRef]]:
        """Index the Services by each of their ports' numbers and names."""
        services: dict[str, list[ObjectRef]] = {}
        for service in self._index.of_kind(gvk.SERVICE):
            # `keys_and_ports` has keys only for other kinds, such as a ConfigMap.
            for port in service.vertex.keys_and_ports or ():
                services.setdefault(port, []).append(service.ref)
        return services


def _log_mentions(log: LogFinding, call: ServiceCall) -> bool:
    """Tell whether a log's errors are about a call. Many name only the port, after an IP."""
    port = call.address.port
    port_identifies_call = (
        port not in (None, *_COMMON_PORTS) and log.known_error in CONNECTION_ERRORS
    )
    return log.mentions(call.address.host) or (port_identifies_call and log.mentions(f":{port}"))


def _are_alike(one: str, other: str) -> bool:
    """Tell whether the first name is part of the second, or is spelt much like it."""
    return one in other or SequenceMatcher(None, one, other).ratio() >= _MIN_SIMILARITY
