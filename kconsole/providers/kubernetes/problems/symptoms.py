"""Reads an object's symptom from its body alone. Each kind is a row of SYMPTOMS."""

from collections.abc import Callable
from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.health import Phase
from kconsole.model.problem import Severity
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import (
    condition,
    is_terminating,
    items,
    parse_time,
)
from kconsole.providers.kubernetes.objects.gvk import GroupKind, is_built_in
from kconsole.providers.kubernetes.objects.relations import Verb
from kconsole.providers.kubernetes.problems.pod_symptoms import pod_symptom
from kconsole.providers.kubernetes.problems.symptom import GRACE_SECONDS, Symptom
from kconsole.providers.kubernetes.status.readiness import health_of

_ITS_PODS = (Verb.CONTROLLED_BY,)
_WHAT_ADMISSION_NEEDS = (Verb.RUNS_AS, Verb.HAS_CLASS)
_NODE_PRESSURES = ("DiskPressure", "MemoryPressure", "PIDPressure", "NetworkUnavailable")


def symptom_of(obj: Body) -> Symptom | None:
    """Return what an object's own status shows to be wrong, or would with a cause; else None."""
    if is_terminating(obj):
        return _stuck_delete(obj)
    kind = GroupKind.of(obj)
    if rule := SYMPTOMS.get(kind):
        return rule(obj)
    return None if is_built_in(kind.group) else _custom_resource(obj)


def _from_condition(found: Body, text: str, *explained_by: Verb) -> Symptom:
    """Make a symptom of a condition, with its own reason, message and time."""
    return Symptom(
        str(found.get("reason") or found.get("type")),
        text,
        detail=str(found.get("message", "")),
        since=parse_time(found.get("lastTransitionTime")),
        explained_by=explained_by,
    )


def _after_grace(symptom: Symptom) -> Symptom:
    return replace(symptom, shows_from=symptom.since + GRACE_SECONDS)


def _true(obj: Body, type: str) -> Body | None:
    found = condition(obj, type)
    return found if found.get("status") == "True" else None


def _stuck_delete(obj: Body) -> Symptom:
    """Read an object that is still there after its delete. A pod's time includes its grace."""
    since = parse_time(obj["metadata"]["deletionTimestamp"])
    finalizers = obj["metadata"].get("finalizers") or ()
    conditions = items(obj, "status", "conditions") if GroupKind.of(obj) == gvk.NAMESPACE else ()
    held = f": the finalizer {', '.join(finalizers)} holds it" if finalizers else ""
    return Symptom(
        "Terminating",
        f"is not deleted yet{held}",
        detail=" ".join(c.get("message", "") for c in conditions if c.get("status") == "True"),
        since=since,
        shows_from=since + GRACE_SECONDS,
        explained_by=(Verb.RUNS_ON, Verb.CONTAINS, Verb.DEFINES, Verb.CONTROLLED_BY),
        # A foreground delete lasts as long as its pods take to stop.
        can_be_root=list(finalizers) != ["foregroundDeletion"],
    )


def _workload(workload: Body, *, ready: int, existing: int, wanted: int) -> Symptom:
    """Read a workload. Pods that are missing or unready are a rollout, until one says otherwise."""
    count = f"has {ready}/{wanted} ready"
    if rejected := _true(workload, "ReplicaFailure"):
        return _from_condition(rejected, "cannot create pods", *_WHAT_ADMISSION_NEEDS)
    progress = condition(workload, "Progressing")
    if progress.get("reason") == "ProgressDeadlineExceeded" and wanted:
        return _from_condition(progress, f"{count}, and its rollout has stalled", *_ITS_PODS)
    if existing < wanted:
        return Symptom(
            "FailedCreate",
            count,
            explained_by=(*_ITS_PODS, *_WHAT_ADMISSION_NEEDS),
            can_be_root=False,
            event_reasons=("FailedCreate",),
        )
    return Symptom("Unavailable", count, explained_by=_ITS_PODS, can_be_root=False)


def _replicated(workload: Body) -> Symptom:
    return _workload(
        workload,
        ready=dig(workload, "status", "readyReplicas", default=0),
        existing=dig(workload, "status", "replicas", default=0),
        wanted=dig(workload, "spec", "replicas", default=1),
    )


def _daemon_set(daemon_set: Body) -> Symptom:
    return _workload(
        daemon_set,
        ready=dig(daemon_set, "status", "numberReady", default=0),
        existing=dig(daemon_set, "status", "currentNumberScheduled", default=0),
        wanted=dig(daemon_set, "status", "desiredNumberScheduled", default=0),
    )


def _job(job: Body) -> Symptom | None:
    if failed := _true(job, "Failed"):
        return _from_condition(failed, "has failed")
    if _true(job, "Complete") or dig(job, "spec", "suspend"):
        return None
    has_pods = bool(dig(job, "status", "active"))
    symptom = _workload(job, ready=0, existing=int(has_pods), wanted=1)
    return replace(symptom, text="cannot finish")


def _cron_job(_: Body) -> Symptom:
    return Symptom(
        "FailedCreate",
        "cannot do its work",
        explained_by=(Verb.CONTROLLED_BY,),
        can_be_root=False,
        event_reasons=("FailedCreate", "UnparseableSchedule", "UnknownTimeZone"),
    )


def _autoscaler(autoscaler: Body) -> Symptom | None:
    for type in ("AbleToScale", "ScalingActive"):
        found = condition(autoscaler, type)
        # ScalingDisabled means that its workload is at zero.
        if found.get("status") == "False" and found.get("reason") != "ScalingDisabled":
            return _after_grace(_from_condition(found, "cannot scale", Verb.SCALES))
    return None


def _budget(budget: Body) -> Symptom | None:
    """Read a budget: one that can never allow a drain is a cause, any other a consequence."""
    status = budget.get("status") or {}
    expected = status.get("expectedPods", 0)
    if status.get("disruptionsAllowed") or not expected:
        return None
    never = status.get("desiredHealthy", 0) >= expected
    return Symptom(
        condition(budget, "DisruptionAllowed").get("reason") or "InsufficientPods",
        "allows no disruption",
        detail=f"it wants {status.get('desiredHealthy', 0)} of its {expected} pods healthy",
        severity=Severity.WARNING,
        explained_by=() if never else (Verb.SELECTS,),
        can_be_root=never,
    )


def _claim(claim: Body) -> Symptom | None:
    phase = dig(claim, "status", "phase", default="Pending")
    if phase == "Lost":
        return Symptom("ClaimLost", "has lost its volume", explained_by=(Verb.BINDS,))
    if phase != "Pending":
        return None
    annotations = dig(claim, "metadata", "annotations", default={})
    being_provisioned = "volume.kubernetes.io/storage-provisioner" in annotations
    # With a class that binds on first use, nobody is asked for a volume until a pod comes.
    may_wait_for_a_pod = dig(claim, "spec", "storageClassName") and not (
        being_provisioned or dig(claim, "spec", "volumeName")
    )
    since = parse_time(claim["metadata"].get("creationTimestamp"))
    return Symptom(
        "Pending",
        "is pending",
        since=since,
        shows_from=since + GRACE_SECONDS,
        explained_by=(Verb.HAS_CLASS, Verb.BINDS),
        can_be_root=not may_wait_for_a_pod,
        event_reasons=("ProvisioningFailed", "FailedBinding", "VolumeMismatch"),
    )


def _volume(volume: Body) -> Symptom | None:
    if dig(volume, "status", "phase") != "Failed":
        return None
    reason = dig(volume, "status", "reason") or "Failed"
    return Symptom(reason, "has failed", detail=dig(volume, "status", "message", default=""))


def _node(node: Body) -> Symptom | None:
    ready = condition(node, "Ready")
    if ready and ready.get("status") != "True":
        symptom = _from_condition(ready, "is not ready")
        joined = parse_time(node["metadata"].get("creationTimestamp"))
        return replace(symptom, shows_from=joined + GRACE_SECONDS)
    for pressure in _NODE_PRESSURES:
        if found := _true(node, pressure):
            return replace(_from_condition(found, f"has {pressure}"), reason=pressure)
    return None


def _api_service(api_service: Body) -> Symptom | None:
    available = condition(api_service, "Available")
    if available.get("status") != "False":
        return None
    return _after_grace(_from_condition(available, "does not answer", Verb.ROUTES_TO))


def _crd(crd: Body) -> Symptom | None:
    accepted = condition(crd, "NamesAccepted")
    return _from_condition(accepted, "is not served") if accepted.get("status") == "False" else None


def _webhooks(configuration: Body) -> Symptom:
    """Say what it means if a webhook's Service has nothing behind it; the graph says if it has."""
    policies = {hook.get("failurePolicy", "Fail") for hook in items(configuration, "webhooks")}
    blocks = "Fail" in policies
    return Symptom(
        "NoBackend",
        "rejects every request that it matches" if blocks else "is skipped",
        severity=Severity.ERROR if blocks else Severity.WARNING,
        explained_by=(Verb.ROUTES_TO,),
        can_be_root=False,
    )


def _ingress(_: Body) -> Symptom:
    return Symptom("NoBackend", "cannot serve", explained_by=(Verb.ROUTES_TO,), can_be_root=False)


def _custom_resource(obj: Body) -> Symptom | None:
    """Read a custom resource that says it is unwell, by the conventions of readiness."""
    health = health_of(obj)
    if health.phase is not Phase.FAILED:
        return None
    told = (c for c in items(obj, "status", "conditions") if str(c.get("reason")) in health.message)
    found = next(told, {})
    return Symptom(
        str(found.get("reason") or "Unhealthy"),
        "says that it is unwell",
        detail=health.message,
        since=parse_time(found.get("lastTransitionTime")),
        explained_by=(Verb.CONTROLLED_BY, Verb.ROUTES_TO, Verb.ATTACHES_TO, Verb.READS),
    )


SYMPTOMS: dict[GroupKind, Callable[[Body], Symptom | None]] = {
    gvk.POD: pod_symptom,
    gvk.DEPLOYMENT: _replicated,
    gvk.DEPLOYMENT_CONFIG: _replicated,
    gvk.STATEFUL_SET: _replicated,
    gvk.REPLICA_SET: _replicated,
    gvk.REPLICATION_CONTROLLER: _replicated,
    gvk.DAEMON_SET: _daemon_set,
    gvk.JOB: _job,
    gvk.CRON_JOB: _cron_job,
    gvk.HPA: _autoscaler,
    gvk.PDB: _budget,
    gvk.PVC: _claim,
    gvk.PV: _volume,
    gvk.NODE: _node,
    gvk.INGRESS: _ingress,
    gvk.API_SERVICE: _api_service,
    gvk.CRD: _crd,
    gvk.MUTATING_WEBHOOKS: _webhooks,
    gvk.VALIDATING_WEBHOOKS: _webhooks,
}
"""A Service has no row: whether it has ready pods is a question for the graph."""
