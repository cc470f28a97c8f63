"""Judges what passes traffic on. Whether anything is behind it, only the graph can say.

So even a ready object gets a placeholder symptom, such as "cannot serve". That is shown only if a
scan finds a cause for it, such as a missing backend.
"""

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
    AWAITS_CONTROLLER,
    READY,
    READY_FOR_NOW,
    Status,
    failed_for_now,
    not_waited,
    probably_progressing,
    progressing,
)

_LOAD_BALANCER_WARNINGS = ("SyncLoadBalancerFailed", "FailedBuildModel", "FailedDeployModel")
_BACKEND_PLACEHOLDER = Symptom(
    "NoBackend",
    "cannot serve",
    explained_by=(Verb.ROUTES_TO, Verb.ATTACHES_TO),
    can_be_root_cause=False,
)
_PORT_PLACEHOLDER = replace(_BACKEND_PLACEHOLDER, explained_by=(Verb.TARGETS_PORT,))
_READY_SERVICE = READY.with_symptom(_PORT_PLACEHOLDER)


def service(obj: Body) -> Status:
    """Judge a Service. Its pods may come later in the same apply, so they do not count.

    It carries a placeholder symptom, shown only if a scan finds its pods to lack a target port. A
    LoadBalancer that has no address after a while gets a warning, which is a problem in itself.
    """
    if dig(obj, "spec", "type") != "LoadBalancer":
        return _READY_SERVICE
    status = _judge_load_balancer(obj, _PORT_PLACEHOLDER)
    if status.symptom and not dig(obj, "status", "loadBalancer", "ingress"):
        waiting = replace(status.symptom, since=created(obj))
        overdue = replace(waiting, reason="NoAddress", text="has no load balancer yet")
        overdue = replace(overdue.as_warning(), can_be_root_cause=True)
        return status.with_symptom(waiting.root_cause_once_overdue(overdue))
    return status


def ingress(obj: Body) -> Status:
    """Judge an Ingress by its address. Many controllers never give one, so none is no fault."""
    # The placeholder, "cannot serve", is shown only if a scan finds that a backend is broken.
    return _judge_load_balancer(obj, _BACKEND_PLACEHOLDER)


def gateway_route(obj: Body) -> Status:
    """Judge a Gateway API route by its conditions."""
    status = by_conventions(obj)
    # The placeholder, "cannot serve", is shown only if a scan finds a backend or parent broken.
    return status.with_symptom(status.symptom or _BACKEND_PLACEHOLDER)


def webhooks(obj: Body) -> Status:
    """Judge a webhook configuration: ready, with the symptom to show if its Service is down."""
    blocks = any(hook.get("failurePolicy", "Fail") == "Fail" for hook in items(obj, "webhooks"))
    text = "rejects every request that it matches" if blocks else "is skipped"
    severity = Severity.ERROR if blocks else Severity.WARNING
    # A placeholder symptom stays hidden unless a scan finds a cause for it: here, the Service.
    return READY.with_symptom(replace(_BACKEND_PLACEHOLDER, text=text, severity=severity))


def api_service(obj: Body) -> Status:
    """Judge an APIService by its Available condition."""
    available = condition(obj, "Available")
    if available.get("status") == "True":
        return READY_FOR_NOW  # It may fail again, so a run looks once more.
    status = progressing(reason_of(available) or "not available yet")
    # If the Service that it routes to is broken too, that is reported as the cause.
    silent = Symptom.from_condition(
        available, "does not answer", explained_by=(Verb.ROUTES_TO,)
    ).shown_after_grace()
    return status.with_symptom(silent if available.get("status") == "False" else None)


def service_cidr(obj: Body) -> Status:
    """Judge a ServiceCIDR by its Ready condition."""
    if condition_if(obj, "Ready"):
        return READY
    why_not_ready = reason_of(condition(obj, "Ready"))
    # Both results mean "under way", and a wait gives up on them if nothing changes.
    return probably_progressing(why_not_ready) if why_not_ready else AWAITS_CONTROLLER


def _judge_load_balancer(obj: Body, placeholder: Symptom) -> Status:
    """Judge an Ingress or a LoadBalancer Service by its address, which may never come."""
    # `placeholder` is a symptom that stays hidden unless a scan finds a cause for it.
    points = items(obj, "status", "loadBalancer", "ingress")
    for port in (port for point in points for port in items(point, "ports") if port.get("error")):
        text = f"fails on port {port.get('port')} of its load balancer"
        error = Symptom("LoadBalancerPortError", text, detail=str(port["error"]))
        return failed_for_now(error, f"port {port.get('port')}: {port['error']}")
    addresses = load_balancer_addresses(obj)
    if not addresses:
        # An event with one of these reasons is such a cause. `pending` means not in service yet.
        symptom = replace(placeholder, event_reasons=_LOAD_BALANCER_WARNINGS)
        return not_waited("it has no address yet", pending=True).with_symptom(symptom)
    wanted = dig(obj, "spec", "loadBalancerIP")
    if wanted and wanted not in addresses:
        status = not_waited(f"it does not have the address {wanted} yet", pending=True)
        return status.with_symptom(placeholder)
    return READY.with_symptom(placeholder)
