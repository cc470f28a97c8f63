"""Judges the kinds that keep pods running, by their counts. Their pods have the causes."""

from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.health import Readiness
from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.objects.fields import condition
from kconsole.providers.kubernetes.status.fields import condition_if, count, is_stale, reason_of
from kconsole.providers.kubernetes.status.symptom import Symptom
from kconsole.providers.kubernetes.status.verdicts import (
    RUNNING,
    Status,
    failed,
    not_waited,
    probably_progressing,
    progressing,
)

_WHAT_ADMISSION_NEEDS = (Verb.RUNS_AS, Verb.HAS_CLASS)
_ON_DELETE = not_waited("OnDelete: pods keep the old template until they are deleted")
_FINISHING = progressing("finishing the rollout")


def deployment(obj: Body) -> Status:
    """Judge a Deployment by its pod counts, and by whether its rollout is paused or has stalled."""
    wanted, progress = _wanted_replicas(obj), condition(obj, "Progressing")
    status = _rollout(obj, wanted, count(obj, "replicas"), count(obj, "updatedReplicas"))
    if dig(obj, "spec", "paused"):
        is_down = not count(obj, "availableReplicas") and wanted != 0
        paused = not_waited("paused: it does not roll out until it is resumed", pending=is_down)
        return paused.showing(status.symptom)
    if progress.get("reason") in ("ProgressDeadlineExceeded", "RolloutCancelled") and wanted:
        text = f"has {count(obj, 'readyReplicas')}/{wanted} ready, and its rollout has stalled"
        symptom = Symptom.from_condition(progress, text, Verb.CONTROLLED_BY)
        message = "the rollout has stalled"
        if condition_if(obj, "ReplicaFailure") and status.symptom:
            symptom, message = status.symptom, status.health.message
        stalled = _with_counts_of(failed(symptom, f"{message} ({progress['reason']})"), status)
        return status.showing(symptom) if is_stale(obj) else stalled
    finished = str(progress.get("reason", "Available")).endswith("Available")
    if status.health.ok and wanted and (not finished or condition_if(obj, "Available", "False")):
        return _with_counts_of(_FINISHING.showing(status.symptom), status)
    return status


def stateful_set(obj: Body) -> Status:
    """Judge a StatefulSet. Pods below its partition count as updated, since they are not to be."""
    wanted, total = _wanted_replicas(obj), count(obj, "replicas")
    partition = dig(obj, "spec", "updateStrategy", "rollingUpdate", "partition", default=0)
    updated = min(total, count(obj, "updatedReplicas") + partition)
    status = _rollout(obj, wanted, total, updated)
    current, update = (dig(obj, "status", f"{which}Revision") for which in ("current", "update"))
    is_ready = status.health.readiness is Readiness.READY
    if is_ready and current != update and not partition and not _updates_on_delete(obj):
        return _with_counts_of(_FINISHING.showing(status.symptom), status)
    return status


def daemon_set(obj: Body) -> Status:
    fields = ("desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled")
    wanted, total, updated = (count(obj, field) for field in fields)
    return _rollout(obj, wanted, total, updated, ("numberAvailable", "numberReady"))


def replica_set(obj: Body) -> Status:
    return _rollout(
        obj, _wanted_replicas(obj), count(obj, "replicas"), count(obj, "fullyLabeledReplicas")
    )


def short_of_pods(obj: Body, text: str, *, lacks_some: bool) -> Symptom:
    """Describe a workload whose pods are missing or unready. `lacks_some` means missing.

    That is no root cause by itself, unless the workload says that it cannot create pods.
    """
    if rejected := condition_if(obj, "ReplicaFailure"):
        return Symptom.from_condition(rejected, "cannot create pods", *_WHAT_ADMISSION_NEEDS)
    symptom = Symptom("Unavailable", text, explained_by=(Verb.CONTROLLED_BY,), can_be_root=False)
    if not lacks_some:
        return symptom
    causes = (Verb.CONTROLLED_BY, *_WHAT_ADMISSION_NEEDS)
    return replace(symptom, explained_by=causes, event_reasons=("FailedCreate",))


def _rollout(
    obj: Body,
    wanted: int,
    total: int,
    updated: int,
    fields: tuple[str, str] = ("availableReplicas", "readyReplicas"),
) -> Status:
    """Judge a workload by its pod counts: ready once all are new and available, and no more."""
    available, ready = (count(obj, field) for field in fields)
    symptom = short_of_pods(obj, f"has {ready}/{wanted} ready", lacks_some=total < wanted)
    if is_stale(obj):
        return progressing("waiting for the controller").showing(symptom).counting(0, wanted)
    counted_as_new = total if _updates_on_delete(obj) else updated
    # Old pods count as ready too, so only the ready ones beyond them are known to be new.
    done = max(0, min(wanted, counted_as_new, available - (total - counted_as_new)))
    if blocked := condition_if(obj, "ReplicaFailure"):
        status = progressing(reason_of(blocked))
    elif done < wanted:
        status = progressing("waiting for pods")
    elif total > wanted:
        status = progressing("waiting for old pods to stop")
    elif count(obj, "terminatingReplicas"):
        # A pod on a dead node never stops, so this must not hold a wait for ever.
        status = probably_progressing("waiting for old pods to stop")
    elif updated < wanted:
        return _ON_DELETE.showing(symptom)
    else:
        status = RUNNING
    return status.showing(symptom).counting(done, wanted)


def _wanted_replicas(obj: Body) -> int:
    replicas = dig(obj, "spec", "replicas")
    return replicas if isinstance(replicas, int) else 1


def _updates_on_delete(obj: Body) -> bool:
    return bool(dig(obj, "spec", "updateStrategy", "type") == "OnDelete")


def _with_counts_of(status: Status, other: Status) -> Status:
    """Return a status with the done and total counts of another."""
    return status.counting(other.health.done, other.health.total)
