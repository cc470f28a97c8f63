"""Judges an object by its own status. Waits, plans, rows, details and problems all ask here."""

import time
from collections.abc import Callable

from kconsole.model.body import Body, dig
from kconsole.model.health import Health, Readiness
from kconsole.model.ready_when import ANNOTATION, ReadyWhenByKind
from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import is_terminating, time_in
from kconsole.providers.kubernetes.objects.gvk import APIResource, GroupKind, is_built_in
from kconsole.providers.kubernetes.status.fields import true_condition_messages
from kconsole.providers.kubernetes.status.kinds import cluster, jobs, network, storage, workloads
from kconsole.providers.kubernetes.status.kinds.custom import by_conventions
from kconsole.providers.kubernetes.status.kinds.node import node
from kconsole.providers.kubernetes.status.kinds.pod import pod
from kconsole.providers.kubernetes.status.ready_when import by_rule, rule_for
from kconsole.providers.kubernetes.status.symptom import Symptom, Trouble
from kconsole.providers.kubernetes.status.verdicts import READY, Status, not_waited

RULES_BY_KIND: dict[GroupKind, Callable[[Body], Status]] = {
    gvk.POD: pod,
    gvk.DEPLOYMENT: workloads.deployment,
    gvk.DEPLOYMENT_CONFIG: workloads.deployment,
    gvk.STATEFUL_SET: workloads.stateful_set,
    gvk.DAEMON_SET: workloads.daemon_set,
    gvk.REPLICA_SET: workloads.replica_set,
    gvk.REPLICATION_CONTROLLER: workloads.replica_set,
    gvk.JOB: jobs.job,
    gvk.CRON_JOB: jobs.cron_job,
    gvk.PVC: storage.claim,
    gvk.PV: storage.volume,
    gvk.VOLUME_ATTACHMENT: storage.attachment,
    gvk.SERVICE: network.service,
    gvk.INGRESS: network.ingress,
    **dict.fromkeys(gvk.GATEWAY_ROUTES, network.gateway_route),
    gvk.MUTATING_WEBHOOKS: network.webhooks,
    gvk.VALIDATING_WEBHOOKS: network.webhooks,
    gvk.API_SERVICE: network.api_service,
    gvk.SERVICE_CIDR: network.service_cidr,
    gvk.NODE: node,
    gvk.HPA: cluster.autoscaler,
    gvk.PDB: cluster.disruption_budget,
    gvk.RESOURCE_QUOTA: cluster.quota,
    gvk.RESOURCE_CLAIM: cluster.resource_claim,
    gvk.NAMESPACE: cluster.once_written,
    gvk.CSR: cluster.signing_request,
    gvk.CRD: cluster.definition,
    gvk.ADMISSION_POLICY: cluster.admission_policy,
    gvk.FLOW_SCHEMA: cluster.flow_schema,
    gvk.PRIORITY_LEVEL: cluster.once_written,
}
KINDS_WITH_SYMPTOMS = RULES_BY_KIND.keys() - {
    *(gvk.SERVICE_CIDR, gvk.RESOURCE_QUOTA, gvk.RESOURCE_CLAIM, gvk.NAMESPACE),
    *(gvk.ADMISSION_POLICY, gvk.FLOW_SCHEMA, gvk.PRIORITY_LEVEL),
}
"""The kinds whose rule may give a symptom."""


def status_of(
    obj: Body, api: APIResource | None = None, by_kind: ReadyWhenByKind | None = None
) -> Status:
    """Judge an object by the user's rule, else by its kind's built-in one, else by conventions.

    A status is a health, which says when a wait may end, and any symptom, which says what is wrong.
    The user's rule is in an annotation, or in `by_kind` from the settings. With no `api`, a custom
    kind is taken to have a status.
    """
    if is_terminating(obj):
        return _being_deleted(obj)
    try:
        rule = rule_for(obj, by_kind or {})
    except ValueError as error:  # With an unusable rule, do not wait, but still show any symptom.
        unusable = not_waited(f"its annotation {ANNOTATION} {error}")
        return unusable.with_symptom(_status_by_kind(obj, api).symptom)
    if rule is None:
        return _status_by_kind(obj, api)
    health = by_rule(obj, rule)
    if health.ok:
        return Status(health)
    # The user's rule says only what success is, so a built-in failure, as of a Job, still counts.
    usual = _status_by_kind(obj, api)
    has_failed = usual.health.readiness is Readiness.FAILED and has_built_in_rule(GroupKind.of(obj))
    return usual if has_failed else Status(health, usual.symptom)


def health_of(
    obj: Body, api: APIResource | None = None, by_kind: ReadyWhenByKind | None = None
) -> Health:
    """Return whether an object is ready now, by the user's rule, its kind's, or conventions."""
    return status_of(obj, api, by_kind).health_at(time.time())


def has_built_in_rule(kind: GroupKind) -> bool:
    """Tell whether a kind's health is known for certain, and not read by conventions.

    Gateway API routes have an entry, but that too goes by conventions.
    """
    return kind in RULES_BY_KIND and kind not in gvk.GATEWAY_ROUTES


def _status_by_kind(obj: Body, api: APIResource | None) -> Status:
    """Judge an object by its kind's rule, or by conventions. A kind with no status is ready."""
    kind = GroupKind.of(obj)
    if judge := RULES_BY_KIND.get(kind):
        return judge(obj)
    expects_status = (api is None or api.has_status) and not is_built_in(kind.group)
    return by_conventions(obj) if obj.get("status") or expects_status else READY


def _being_deleted(obj: Body) -> Status:
    """Judge an object that is still there after its delete; that is a symptom if it lasts.

    It counts as stuck a short while after its deletionTimestamp, which for a pod already includes
    the termination grace period.
    """
    finalizers = ", ".join(dig(obj, "metadata", "finalizers", default=()))
    remaining = true_condition_messages(obj) if GroupKind.of(obj) == gvk.NAMESPACE else ()
    stuck = Symptom(
        "Terminating",
        f"is not deleted yet: the finalizer {finalizers} holds it"
        if finalizers
        else "is not deleted yet",
        trouble=Trouble.TERMINATING,
        detail=" ".join(remaining),
        since=time_in(obj["metadata"], "deletionTimestamp"),
        explained_by=(Verb.RUNS_ON,),  # Trouble with the node that it runs on may be the cause.
    )
    health = Health(Readiness.TERMINATING, f"held by {finalizers}" if finalizers else "terminating")
    return Status(health, stuck.shown_after_grace())
