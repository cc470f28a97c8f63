"""Judges the kinds that keep pods running, by their counts. Their pods have the causes.

A `Status` has a health, which says when a wait may end, and a symptom for the report of problems.
"""

from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.health import Readiness
from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.objects.fields import condition
from kconsole.providers.kubernetes.status.fields import (
    condition_if,
    count,
    reason_of,
    status_is_stale,
)
from kconsole.providers.kubernetes.status.symptom import Symptom
from kconsole.providers.kubernetes.status.verdicts import (
    READY_FOR_NOW,
    Status,
    failed,
    not_waited,
    probably_progressing,
    progressing,
)

_WHAT_ADMISSION_NEEDS = (Verb.RUNS_AS, Verb.HAS_CLASS)
_OLD_PODS_STAY_UNTIL_DELETED = not_waited(
    "OnDelete: pods keep the old template until they are deleted"
)
_FINISHING_ROLLOUT = progressing("finishing the rollout")
_ROLLING_BACK_CANARY = probably_progressing("waiting for its canary pods to be rolled back")


def deployment(obj: Body) -> Status:
    """Judge a Deployment by its pod counts, and by whether its rollout is paused or has stalled."""
    wanted, progress = _wanted_replicas(obj), condition(obj, "Progressing")
    status = _judge_pod_counts(
        obj, wanted, total=count(obj, "replicas"), updated=count(obj, "updatedReplicas")
    )
    if dig(obj, "spec", "paused"):
        # A wait does not hold for it, but reports it as pending if it has no pod in service.
        is_down = not count(obj, "availableReplicas") and wanted != 0
        paused = not_waited("paused: it does not roll out until it is resumed", pending=is_down)
        return paused.with_symptom(status.symptom)
    if progress.get("reason") in ("ProgressDeadlineExceeded", "RolloutCancelled") and wanted:
        text = f"has {count(obj, 'readyReplicas')}/{wanted} ready, and its rollout has stalled"
        symptom = Symptom.from_condition(progress, text, explained_by=(Verb.CONTROLLED_BY,))
        message = "the rollout has stalled"
        if condition_if(obj, "ReplicaFailure") and status.symptom:  # That says why it has stalled.
            symptom, message = status.symptom, status.health.message
        stalled = _with_counts_of(failed(symptom, f"{message} ({progress['reason']})"), status)
        # A stall from before the latest spec is no failure of this rollout.
        return status.with_symptom(symptom) if status_is_stale(obj) else stalled
    # Even with the right counts, wait for the reason NewReplicaSetAvailable, if a reason is given.
    finished = str(progress.get("reason", "Available")).endswith("Available")
    if status.health.ok and wanted and (not finished or condition_if(obj, "Available", "False")):
        return _with_counts_of(_FINISHING_ROLLOUT.with_symptom(status.symptom), status)
    return status


def stateful_set(obj: Body) -> Status:
    """Judge a StatefulSet. Pods below its partition count as updated: a rollout skips them."""
    wanted, total = _wanted_replicas(obj), count(obj, "replicas")
    partition = dig(obj, "spec", "updateStrategy", "rollingUpdate", "partition", default=0)
    updated = min(total, count(obj, "updatedReplicas") + partition)
    status = _judge_pod_counts(obj, wanted, total, updated)
    current, update = (dig(obj, "status", f"{which}Revision") for which in ("current", "update"))
    is_ready = status.health.readiness is Readiness.READY
    # Even with the right counts, a full rollout is in progress until its revision is the current.
    if is_ready and current != update and not partition and not _updates_on_delete(obj):
        return _with_counts_of(_FINISHING_ROLLOUT.with_symptom(status.symptom), status)
    # Back at the current revision, updatedReplicas has the pods below the partition already. It is
    # a guess that the others lie above it: one below may be left from an earlier canary.
    has_canary = current == update and count(obj, "updatedReplicas") < total
    if is_ready and has_canary and partition < wanted:
        return _with_counts_of(_ROLLING_BACK_CANARY.with_symptom(status.symptom), status)
    return status


def daemon_set(obj: Body) -> Status:
    fields = ("desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled")
    wanted, total, updated = (count(obj, field) for field in fields)
    return _judge_pod_counts(obj, wanted, total, updated, fields=("numberAvailable", "numberReady"))


def replica_set(obj: Body) -> Status:
    """Judge a ReplicaSet. It has no rollout, so pods with its template's labels count as new."""
    return _judge_pod_counts(
        obj,
        _wanted_replicas(obj),
        total=count(obj, "replicas"),
        updated=count(obj, "fullyLabeledReplicas"),
    )


def short_of_pods(obj: Body, text: str, *, lacks_some: bool) -> Symptom:
    """Describe a workload whose pods are unready, or with `lacks_some`, not all created.

    The cause is sought in its pods, and for missing ones also in FailedCreate events and in what
    admission needs, such as a ServiceAccount. Only a ReplicaFailure is a root cause by itself.
    """
    if rejected := condition_if(obj, "ReplicaFailure"):
        return Symptom.from_condition(
            rejected, "cannot create pods", explained_by=_WHAT_ADMISSION_NEEDS
        )
    symptom = Symptom(
        "Unavailable", text, explained_by=(Verb.CONTROLLED_BY,), can_be_root_cause=False
    )
    if not lacks_some:
        return symptom
    causes = (Verb.CONTROLLED_BY, *_WHAT_ADMISSION_NEEDS)
    return replace(symptom, explained_by=causes, event_reasons=("FailedCreate",))


def _judge_pod_counts(
    obj: Body,
    wanted: int,
    total: int,
    updated: int,
    fields: tuple[str, str] = ("availableReplicas", "readyReplicas"),
) -> Status:
    """Judge a workload by its pod counts: ready once all are new and available, and no more.

    `fields` names the status fields that count its available and its ready pods. Every result, even
    a ready one, has a symptom, through which the faults of its pods are traced to it.
    """
    available, ready = (count(obj, field) for field in fields)
    symptom = short_of_pods(obj, f"has {ready}/{wanted} ready", lacks_some=total < wanted)
    if status_is_stale(obj):
        return (
            progressing("waiting for the controller").with_symptom(symptom).with_counts(0, wanted)
        )
    new_pods = total if _updates_on_delete(obj) else updated  # OnDelete replaces none by itself.
    old_pods = total - new_pods
    # `available` includes old pods, so only the available ones beyond those are known to be new.
    done = max(0, min(wanted, new_pods, available - old_pods))
    if blocked := condition_if(obj, "ReplicaFailure"):
        status = progressing(reason_of(blocked))
    elif done < wanted:
        status = progressing("waiting for pods")
    elif total > wanted:
        status = progressing("waiting for old pods to stop")
    elif count(obj, "terminatingReplicas"):
        # A pod on a dead node never stops, so this must not hold a wait for ever.
        status = probably_progressing("waiting for old pods to stop")
    elif updated < wanted:  # Only with OnDelete, where waiting would not bring new pods.
        return _OLD_PODS_STAY_UNTIL_DELETED.with_symptom(symptom)
    else:
        status = READY_FOR_NOW  # Pods can turn unready again, so a run looks once more.
    return status.with_symptom(symptom).with_counts(done, wanted)


def _wanted_replicas(obj: Body) -> int:
    replicas = dig(obj, "spec", "replicas")
    return replicas if isinstance(replicas, int) else 1


def _updates_on_delete(obj: Body) -> bool:
    return bool(dig(obj, "spec", "updateStrategy", "type") == "OnDelete")


def _with_counts_of(status: Status, other: Status) -> Status:
    """Return a status with the done and total counts of another."""
    return status.with_counts(other.health.done, other.health.total)
