"""Describes what makes, scales and protects pods."""

from collections.abc import Iterator

from kconsole.model.body import Body, dig
from kconsole.model.resource import Fact
from kconsole.providers.kubernetes.browse.details.facts import (
    DescribedObject,
    ago,
    fact,
    inline_map,
    joined,
    under_label,
)
from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.graph.relations import pod_selector, refs_from
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items

_REPLICA_COUNTS = {
    "ready": ("readyReplicas", "numberReady"),
    "up to date": ("updatedReplicas", "updatedNumberScheduled"),
    "available": ("availableReplicas", "numberAvailable"),
    "existing": ("replicas", "currentNumberScheduled"),
}
"""Each count's field in a status, and then its name in a DaemonSet's."""


def workload_facts(workload: DescribedObject) -> Iterator[Fact]:
    """Describe a workload's replicas, strategy and selector.

    A DaemonSet's status has other names for the counts. Only a kind with an update strategy has
    pods that are "up to date".
    """
    wanted = workload.spec("replicas") or workload.status("desiredNumberScheduled") or 0
    counts = (
        f"{workload.status(field) or workload.status(daemon_field) or 0} {word}"
        for word, (field, daemon_field) in _REPLICA_COUNTS.items()
        if word != "up to date" or workload.spec("strategy") or workload.spec("updateStrategy")
    )
    yield from fact("Replicas", joined(f"{wanted} wanted", *counts))
    yield from fact("Paused", workload.spec("paused"), warning=True)
    strategy = workload.spec("strategy") or workload.spec("updateStrategy")
    yield from fact(
        "Strategy", joined(dig(strategy, "type"), inline_map(dig(strategy, "rollingUpdate")))
    )
    yield from fact("Selector", pod_selector(workload.body))
    service = workload.spec("serviceName")
    yield from fact("Service", service, link=workload.address_in_namespace(gvk.SERVICE, service))
    claims = items(workload.body, "spec", "volumeClaimTemplates")
    yield from fact("Claim templates", [_claim_template(each) for each in claims])


def job_facts(job: DescribedObject) -> Iterator[Fact]:
    counts = (f"{job.status(field) or 0} {field}" for field in ("active", "succeeded", "failed"))
    yield from fact("Pods", joined(*counts), warning=bool(job.status("failed")))
    yield from fact("Suspended", job.spec("suspend") or None)
    yield from fact("Completions", job.spec("completions"))
    yield from fact("Parallelism", job.spec("parallelism"))
    yield from fact("Backoff limit", job.spec("backoffLimit"))
    yield from fact("Deadline", _seconds(job.spec("activeDeadlineSeconds")))
    yield from fact("Started", ago(job.body.get("status"), "startTime"))
    yield from fact("Completed", ago(job.body.get("status"), "completionTime"))


def cron_job_facts(cron_job: DescribedObject) -> Iterator[Fact]:
    status = cron_job.body.get("status")
    yield from fact("Schedule", joined(cron_job.spec("schedule"), cron_job.spec("timeZone")))
    yield from fact("Suspended", cron_job.spec("suspend") or None, warning=True)
    yield from fact("Concurrency", cron_job.spec("concurrencyPolicy"))
    yield from fact("Last run", ago(status, "lastScheduleTime") or "never")
    yield from fact("Last success", ago(status, "lastSuccessfulTime") or "never")
    names = (each.get("name") for each in items(status, "active"))
    jobs = (
        fact(label="", value=name, link=cron_job.address_in_namespace(gvk.JOB, name))
        for name in names
    )
    yield from under_label("Running", jobs)


def autoscaler_facts(autoscaler: DescribedObject) -> Iterator[Fact]:
    for ref in refs_from(autoscaler.body, Verb.SCALES):
        yield from fact("Scales", f"{ref.kind.kind} {ref.name}", link=autoscaler.address_of(ref))
    now, wanted = (autoscaler.status(key) or 0 for key in ("currentReplicas", "desiredReplicas"))
    bounds = f"from {autoscaler.spec('minReplicas')} to {autoscaler.spec('maxReplicas')}"
    yield from fact("Replicas", f"{now} now, {wanted} wanted, {bounds}")
    current = dict(map(_metric, items(autoscaler.body, "status", "currentMetrics")))
    targets = map(_metric, items(autoscaler.body, "spec", "metrics"))
    metrics = [f"{name}: {current.get(name) or 'unknown'}, target {goal}" for name, goal in targets]
    yield from fact("Metrics", metrics)
    yield from fact("Last scaled", ago(autoscaler.body.get("status"), "lastScaleTime"))


def budget_facts(budget: DescribedObject) -> Iterator[Fact]:
    allowed = budget.status("disruptionsAllowed")
    yield from fact("Disruptions", f"{allowed or 0} allowed", warning=not allowed)
    yield from fact("Min available", budget.spec("minAvailable"))
    yield from fact("Max unavailable", budget.spec("maxUnavailable"))
    healthy, wanted = (budget.status(key) or 0 for key in ("currentHealthy", "desiredHealthy"))
    yield from fact("Healthy pods", f"{healthy}, of which it needs {wanted}")
    yield from fact("Selector", pod_selector(budget.body))


def _claim_template(claim: Body) -> str:
    size = dig(claim, "spec", "resources", "requests", "storage")
    facts = joined(size, dig(claim, "spec", "storageClassName"))
    return f"{dig(claim, 'metadata', 'name')}: {facts}"


def _metric(metric: Body) -> tuple[str, str]:
    """Return an autoscaler metric's name, and its target (in a spec) or value (in a status)."""
    source = next((each for each in metric.values() if isinstance(each, dict)), {})
    name = joined(
        source.get("container"), source.get("name"), dig(source, "metric", "name"), by=" "
    )
    amount = source.get("target") or source.get("current") or {}
    if (percent := amount.get("averageUtilization")) is not None:
        return name, f"{percent}%"
    return name, str(amount.get("averageValue") or amount.get("value") or "")


def _seconds(number: object) -> str:
    return f"{number}s" if number else ""
