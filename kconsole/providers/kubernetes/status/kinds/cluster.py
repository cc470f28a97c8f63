"""Judges the built-in kinds that govern a cluster and its workloads.

A `Status` says whether a wait after an apply may end; its symptom goes into the report of problems.
`not_waited` ends a wait at once, and `undetermined` after a few seconds with no news.
"""

from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.objects.fields import condition, items
from kconsole.providers.kubernetes.scheduling.eviction import can_never_allow
from kconsole.providers.kubernetes.status.fields import (
    condition_if,
    count,
    reason_of,
    status_is_stale,
)
from kconsole.providers.kubernetes.status.symptom import OVERDUE_SECONDS, Symptom
from kconsole.providers.kubernetes.status.verdicts import (
    AWAITS_CONTROLLER,
    READY,
    Status,
    failed,
    not_waited,
    probably_progressing,
    progressing,
    undetermined,
)

_AT_MAXIMUM_GRACE_SECONDS = OVERDUE_SECONDS / 5


def once_written(_: Body) -> Status:
    """Judge a kind, such as Namespace, that is ready as soon as it is written."""
    return READY


def autoscaler(obj: Body) -> Status:
    """Judge a HorizontalPodAutoscaler. No run waits for its metrics: they come late, or never."""
    for name in ("AbleToScale", "ScalingActive"):
        if unable := condition_if(obj, name, "False"):
            status = not_waited(f"it is not scaling: {reason_of(unable)}")
            is_scaled_to_zero = unable.get("reason") == "ScalingDisabled"  # That is on purpose.
            # Report the condition only if it lasts. The cause may lie in the scaled workload.
            symptom = Symptom.from_condition(
                unable, "cannot scale", explained_by=(Verb.SCALES,)
            ).shown_after_grace()
            return status.with_symptom(None if is_scaled_to_zero else symptom)
    # autoscaling/v1 has no conditions.
    has_cpu_metric = dig(obj, "status", "currentCPUUtilizationPercentage") is not None
    if not (condition_if(obj, "ScalingActive") or has_cpu_metric):
        return not_waited("it has no metrics yet")
    if status_is_stale(obj, must_report=False):  # It may have no observedGeneration.
        return AWAITS_CONTROLLER
    minimum, maximum = dig(obj, "spec", "minReplicas", default=1), dig(obj, "spec", "maxReplicas")
    if not minimum <= count(obj, "desiredReplicas") <= maximum:
        return probably_progressing(
            f"waiting for it to scale to between {minimum} and {maximum} replicas"
        )
    limited = condition_if(obj, "ScalingLimited") or {}
    if limited.get("reason") == "TooManyReplicas" and minimum < maximum:
        text = f"is held at its maximum of {maximum} replicas"
        at_maximum = Symptom.from_condition(limited, text)
        at_maximum = replace(at_maximum.as_warning(), cause="its metrics ask for more")
        return READY.with_symptom(
            at_maximum.shown_after_grace(more_seconds=_AT_MAXIMUM_GRACE_SECONDS)
        )
    return READY


def disruption_budget(obj: Body) -> Status:
    """Judge a PodDisruptionBudget: until its status is current, it refuses every eviction.

    One that allows no disruption gets a warning. That is a root cause if it wants all its pods
    healthy, and otherwise a consequence of the unhealthy pods that it selects.
    """
    allowed, expected = condition(obj, "DisruptionAllowed"), count(obj, "expectedPods")
    if allowed.get("reason") == "SyncFailed":
        return undetermined(reason_of(allowed))
    status = AWAITS_CONTROLLER if status_is_stale(obj) else READY
    never_allows = can_never_allow(obj)
    if count(obj, "disruptionsAllowed") or not expected:
        return status
    blocking = Symptom(
        allowed.get("reason") or "InsufficientPods",
        "allows no disruption",
        cause=f"it wants {count(obj, 'desiredHealthy')} of its {expected} pods healthy",
        explained_by=() if never_allows else (Verb.SELECTS,),  # By the pods that it selects.
        can_be_root_cause=never_allows,
    )
    return status.with_symptom(blocking.as_warning())


def quota(obj: Body) -> Status:
    """Judge a ResourceQuota: admission enforces the limits in its status, not those in its spec."""
    limits = dig(obj, "spec", "hard", default={})
    if limits != dig(obj, "status", "hard", default={}):
        return AWAITS_CONTROLLER
    if uncounted := sorted(limits.keys() - dig(obj, "status", "used", default={}).keys()):
        return undetermined(f"its use of {', '.join(uncounted)} has not been counted")
    return READY


def signing_request(obj: Body) -> Status:
    """Judge a CertificateSigningRequest: ready once it holds its certificate."""
    if refused := condition_if(obj, "Denied") or condition_if(obj, "Failed"):
        symptom = Symptom.from_condition(refused, "gets no certificate").as_warning()
        return failed(symptom, reason_of(refused) or str(refused["type"]))
    if dig(obj, "status", "certificate"):
        return READY
    if condition_if(obj, "Approved"):
        return undetermined("approved, but its signer has issued no certificate")
    return undetermined("nobody has approved it")


def definition(obj: Body) -> Status:
    """Judge a CustomResourceDefinition: served, and under the names that it asks for."""
    for name in ("NamesAccepted", "Established"):
        refused = condition_if(obj, name, "False")
        if refused and refused.get("reason") != "Installing":
            return failed(Symptom.from_condition(refused, "is not served"), reason_of(refused))
    if not condition_if(obj, "Established"):
        return progressing("not served yet")
    names = dig(obj, "spec", "names")
    if dig(obj, "status", "acceptedNames", default=names) != names:
        return progressing("its new names are not accepted yet")
    return READY


def flow_schema(obj: Body) -> Status:
    """Judge a FlowSchema. Dangling is no failure: the same apply may yet add its priority level."""
    if condition_if(obj, "Dangling", "False"):
        return READY
    return undetermined(reason_of(condition(obj, "Dangling")) or "the server has not checked it")


def admission_policy(obj: Body) -> Status:
    """Judge a ValidatingAdmissionPolicy by its type check, whose warnings do not disable it."""
    if status_is_stale(obj):
        return undetermined("its expressions have not been type-checked")
    for found in items(obj, "status", "typeChecking", "expressionWarnings"):
        warning = str(found.get("warning", "")).partition("\n")[0]
        return not_waited(f"{found.get('fieldRef')} fails its type check: {warning}")
    return READY


def resource_claim(obj: Body) -> Status:
    """Judge a ResourceClaim, to which the scheduler gives devices only for a pod."""
    if not dig(obj, "status", "allocation"):
        return not_waited("it is allocated once a pod uses it")
    for device in items(obj, "status", "devices"):
        if unready := condition_if({"status": device}, "Ready", "False"):
            return probably_progressing(
                f"device {device.get('device')} is not ready: {reason_of(unready)}"
            )
    return READY
