"""Reads an object's symptom from its body alone. Each kind is a row of SYMPTOMS."""

from collections.abc import Callable
from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.problem import Severity
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import (
    condition,
    is_terminating,
    items,
)
from kconsole.providers.kubernetes.objects.gvk import GroupKind, is_built_in
from kconsole.providers.kubernetes.objects.relations import Verb
from kconsole.providers.kubernetes.problems.custom_symptoms import custom_symptom
from kconsole.providers.kubernetes.problems.placement import Offer
from kconsole.providers.kubernetes.problems.pod_symptoms import pod_symptom
from kconsole.providers.kubernetes.problems.symptom import (
    GRACE_SECONDS,
    TERMINATING,
    Symptom,
    created,
    time_in,
)

_ITS_PODS = (Verb.CONTROLLED_BY,)
_WHAT_ADMISSION_NEEDS = (Verb.RUNS_AS, Verb.HAS_CLASS)
NODE_PRESSURES = ("DiskPressure", "MemoryPressure", "PIDPressure", "NetworkUnavailable")
_LOAD_BALANCER_WARNINGS = ("SyncLoadBalancerFailed", "FailedBuildModel", "FailedDeployModel")


def symptom_of(obj: Body) -> Symptom | None:
    """Return what an object's own status shows to be wrong, or would with a cause; else None."""
    if is_terminating(obj):
        return _stuck_delete(obj)
    kind = GroupKind.of(obj)
    if rule := SYMPTOMS.get(kind):
        return rule(obj)
    return None if is_built_in(kind.group) else custom_symptom(obj)


def _true(obj: Body, type: str) -> Body | None:
    found = condition(obj, type)
    return found if found.get("status") == "True" else None


def _stuck_delete(obj: Body) -> Symptom:
    """Read an object that is still there after its delete. A pod's time includes its grace."""
    since = time_in(obj["metadata"], "deletionTimestamp")
    finalizers = obj["metadata"].get("finalizers") or ()
    conditions = items(obj, "status", "conditions") if GroupKind.of(obj) == gvk.NAMESPACE else ()
    held = f": the finalizer {', '.join(finalizers)} holds it" if finalizers else ""
    return Symptom(
        TERMINATING,
        f"is not deleted yet{held}",
        detail=" ".join(c.get("message", "") for c in conditions if c.get("status") == "True"),
        since=since,
        explained_by=(Verb.RUNS_ON,),
    ).after_grace()


def _workload(workload: Body, *, ready: int, existing: int, wanted: int) -> Symptom:
    """Read a workload. Pods that are missing or unready are a rollout, until one says otherwise."""
    count = f"has {ready}/{wanted} ready"
    if rejected := _true(workload, "ReplicaFailure"):
        return Symptom.from_condition(rejected, "cannot create pods", *_WHAT_ADMISSION_NEEDS)
    progress = condition(workload, "Progressing")
    if progress.get("reason") == "ProgressDeadlineExceeded" and wanted:
        return Symptom.from_condition(progress, f"{count}, and its rollout has stalled", *_ITS_PODS)
    if existing < wanted:
        return Symptom(
            "FailedCreate",
            count,
            explained_by=(*_ITS_PODS, *_WHAT_ADMISSION_NEEDS),
            can_be_root=False,
            event_reasons=("FailedCreate",),
            is_under_way=True,
        )
    unavailable = Symptom("Unavailable", count, explained_by=_ITS_PODS, can_be_root=False)
    return replace(unavailable, is_under_way=ready < wanted)


def _count(workload: Body, *path: str) -> int:
    """Read a number of pods; 0 where there is none, as a custom kind's status may have it."""
    number = dig(workload, *path)
    return number if isinstance(number, int) else 0


def _replicated(workload: Body) -> Symptom:
    return _workload(
        workload,
        ready=_count(workload, "status", "readyReplicas"),
        existing=_count(workload, "status", "replicas"),
        wanted=_count(workload, "spec", "replicas"),
    )


def _daemon_set(daemon_set: Body) -> Symptom:
    return _workload(
        daemon_set,
        ready=_count(daemon_set, "status", "numberReady"),
        existing=_count(daemon_set, "status", "currentNumberScheduled"),
        wanted=_count(daemon_set, "status", "desiredNumberScheduled"),
    )


def _job(job: Body) -> Symptom | None:
    if failed := _true(job, "Failed"):
        return Symptom.from_condition(failed, "has failed")
    if _true(job, "Complete") or dig(job, "spec", "suspend"):
        return None
    has_pods = bool(dig(job, "status", "active"))
    symptom = _workload(job, ready=0, existing=int(has_pods), wanted=1)
    return replace(symptom, text="has not finished" if has_pods else "has no pod")


def _cron_job(cron_job: Body) -> Symptom | None:
    """Read a CronJob. Its own status tells of a failed run whose Job has been cleaned away."""
    if dig(cron_job, "spec", "suspend"):
        return None
    status = cron_job.get("status") or {}
    began = time_in(status, "lastScheduleTime")
    if not status.get("active") and time_in(status, "lastSuccessfulTime") < began:
        text = "did not succeed in its last run"
        return Symptom("LastRunFailed", text, since=began, explained_by=_ITS_PODS).after_grace()
    return Symptom(
        "FailedCreate",
        "cannot do its work",
        explained_by=_ITS_PODS,
        can_be_root=False,
        event_reasons=("FailedCreate", "UnparseableSchedule", "UnknownTimeZone"),
    )


def _autoscaler(autoscaler: Body) -> Symptom | None:
    for type in ("AbleToScale", "ScalingActive"):
        found = condition(autoscaler, type)
        # ScalingDisabled means that its workload is at zero.
        if found.get("status") == "False" and found.get("reason") != "ScalingDisabled":
            return Symptom.from_condition(found, "cannot scale", Verb.SCALES).after_grace()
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
    provisioner = annotations.get("volume.kubernetes.io/storage-provisioner")
    storage_class, volume = (dig(claim, "spec", key) for key in ("storageClassName", "volumeName"))
    # With a class that binds on first use, nobody is asked for a volume until a pod comes.
    may_wait_for_a_pod = storage_class and not (provisioner or volume)
    detail = f"the provisioner {provisioner} has made no volume" if provisioner else ""
    if not (storage_class or volume):
        # Kubernetes says so only in a Normal event, and those are not read.
        detail = "it has no StorageClass, and no free volume fits it"
    return Symptom(
        "Pending",
        "is pending",
        detail=detail,
        since=created(claim),
        explained_by=(Verb.HAS_CLASS, Verb.BINDS),
        can_be_root=not may_wait_for_a_pod,
        event_reasons=("ProvisioningFailed", "FailedBinding", "VolumeMismatch"),
    ).after_grace()


def _volume(volume: Body) -> Symptom | None:
    if dig(volume, "status", "phase") != "Failed":
        return None
    reason = dig(volume, "status", "reason") or "Failed"
    return Symptom(reason, "has failed", detail=dig(volume, "status", "message", default=""))


def _node(node: Body) -> Symptom | None:
    ready = condition(node, "Ready")
    if ready and ready.get("status") != "True":
        down = Symptom.from_condition(ready, "is not ready")
        return replace(down, shows_from=created(node) + GRACE_SECONDS, placement=Offer.of(node))
    for pressure in NODE_PRESSURES:
        if found := _true(node, pressure):
            symptom = Symptom.from_condition(found, f"has {pressure}")
            return replace(symptom, reason=pressure, placement=Offer.of(node))
    return None


def _api_service(api_service: Body) -> Symptom | None:
    available = condition(api_service, "Available")
    if available.get("status") != "False":
        return None
    return Symptom.from_condition(available, "does not answer", Verb.ROUTES_TO).after_grace()


def _crd(crd: Body) -> Symptom | None:
    accepted = condition(crd, "NamesAccepted")
    return (
        Symptom.from_condition(accepted, "is not served")
        if accepted.get("status") == "False"
        else None
    )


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


def _service(service: Body) -> Symptom:
    """Say what it means if a Service's pods or ports are not there; the graph says if they are."""
    return replace(_router(service), explained_by=(Verb.TARGETS_PORT,))


def _router(obj: Body) -> Symptom:
    """Read what passes traffic on. One with no load balancer yet may have an event on why."""
    wants_address = dig(obj, "spec", "type", default="LoadBalancer") == "LoadBalancer"
    lacks_address = wants_address and not dig(obj, "status", "loadBalancer", "ingress")
    return Symptom(
        "NoBackend",
        "cannot serve",
        explained_by=(Verb.ROUTES_TO, Verb.ATTACHES_TO),
        can_be_root=False,
        event_reasons=_LOAD_BALANCER_WARNINGS if lacks_address else (),
    )


def _gateway_route(route: Body) -> Symptom:
    return custom_symptom(route) or _router(route)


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
    gvk.SERVICE: _service,
    gvk.INGRESS: _router,
    **dict.fromkeys(gvk.GATEWAY_ROUTES, _gateway_route),
    gvk.API_SERVICE: _api_service,
    gvk.CRD: _crd,
    gvk.MUTATING_WEBHOOKS: _webhooks,
    gvk.VALIDATING_WEBHOOKS: _webhooks,
}
