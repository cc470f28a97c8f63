"""Judges what passes traffic on. Whether anything is behind it, only the graph can say."""

from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.problem import Severity
from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.objects.fields import condition, created, items
from kconsole.providers.kubernetes.status.fields import (
    condition_if,
    load_balancer_addresses,
    reason_of,
)
from kconsole.providers.kubernetes.status.kinds.custom import by_conventions
from kconsole.providers.kubernetes.status.symptom import Symptom
from kconsole.providers.kubernetes.status.verdicts import (
    READY,
    RUNNING,
    UNSEEN,
    Status,
    failing,
    not_waited,
    probably_progressing,
    progressing,
)

_LOAD_BALANCER_WARNINGS = ("SyncLoadBalancerFailed", "FailedBuildModel", "FailedDeployModel")
_NO_BACKEND = Symptom(
    "NoBackend", "cannot serve", explained_by=(Verb.ROUTES_TO, Verb.ATTACHES_TO), can_be_root=False
)
_NO_PORT = replace(_NO_BACKEND, explained_by=(Verb.TARGETS_PORT,))
_NO_PODS = READY.showing(_NO_PORT)


def service(obj: Body) -> Status:
    """Judge a Service. Its pods may come later in the same run, so they do not count."""
    if dig(obj, "spec", "type") != "LoadBalancer":
        return _NO_PODS
    status = _load_balancer(obj, _NO_PORT)
    if status.symptom and not dig(obj, "status", "loadBalancer", "ingress"):
        waiting = replace(status.symptom, since=created(obj))
        overdue = replace(waiting, reason="NoAddress", text="has no load balancer yet")
        overdue = replace(overdue.as_warning(), can_be_root=True)
        return status.showing(waiting.root_once_overdue(overdue))
    return status


def ingress(obj: Body) -> Status:
    """Judge an Ingress. Many controllers never give one an address, so that is no symptom."""
    return _load_balancer(obj, _NO_BACKEND)


def gateway_route(obj: Body) -> Status:
    """Judge a Gateway API route by its conditions. Its backends may explain why it cannot serve."""
    status = by_conventions(obj)
    return status.showing(status.symptom or _NO_BACKEND)


def webhooks(obj: Body) -> Status:
    """Judge a webhook configuration: ready, with the symptom to show if its Service is down."""
    blocks = any(hook.get("failurePolicy", "Fail") == "Fail" for hook in items(obj, "webhooks"))
    text = "rejects every request that it matches" if blocks else "is skipped"
    severity = Severity.ERROR if blocks else Severity.WARNING
    return READY.showing(replace(_NO_BACKEND, text=text, severity=severity))


def api_service(obj: Body) -> Status:
    """Judge an APIService by its Available condition."""
    available = condition(obj, "Available")
    if available.get("status") == "True":
        return RUNNING
    status = progressing(reason_of(available) or "not available yet")
    silent = Symptom.from_condition(available, "does not answer", Verb.ROUTES_TO).after_grace()
    return status.showing(silent if available.get("status") == "False" else None)


def service_cidr(obj: Body) -> Status:
    """Judge a ServiceCIDR by its Ready condition."""
    if condition_if(obj, "Ready"):
        return READY
    return probably_progressing(why) if (why := reason_of(condition(obj, "Ready"))) else UNSEEN


def _load_balancer(obj: Body, backend: Symptom) -> Status:
    """Judge an Ingress or a LoadBalancer Service by its address, which may never come."""
    points = items(obj, "status", "loadBalancer", "ingress")
    for port in (port for point in points for port in items(point, "ports") if port.get("error")):
        text = f"fails on port {port.get('port')} of its load balancer"
        error = Symptom("LoadBalancerPortError", text, detail=str(port["error"]))
        return failing(error, f"port {port.get('port')}: {port['error']}")
    addresses = load_balancer_addresses(obj)
    if not addresses:
        symptom = replace(backend, event_reasons=_LOAD_BALANCER_WARNINGS)
        return not_waited("it has no address yet", pending=True).showing(symptom)
    wanted = dig(obj, "spec", "loadBalancerIP")
    if wanted and wanted not in addresses:
        status = not_waited(f"it does not have the address {wanted} yet", pending=True)
        return status.showing(backend)
    return READY.showing(backend)
