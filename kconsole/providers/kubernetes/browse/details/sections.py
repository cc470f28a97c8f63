"""Puts an object's details together. DESCRIPTIONS holds what is particular to each kind."""

from collections.abc import Callable, Iterator, Sequence

from kconsole.model.body import Body, format_path, leaves
from kconsole.model.resource import HEALTH_TITLE, Fact, Section
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.browse.details import (
    data,
    extensions,
    network,
    nodes,
    pods,
    policies,
    rbac,
    workloads,
)
from kconsole.providers.kubernetes.browse.details.facts import (
    DescribedObject,
    age_and_count,
    ago,
    fact,
    joined,
    section,
)
from kconsole.providers.kubernetes.browse.details.spec import spec_section
from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.graph.relations import refs_from
from kconsole.providers.kubernetes.kinds.events import (
    involved_object,
    latest_first,
)
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import items, own_annotations
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.ownership import managed_fields
from kconsole.providers.kubernetes.status.kinds import node

_MAX_EVENTS, _MAX_BRIEF_EVENTS = 50, 3
_MAX_STATUS_FIELDS = 40
_MAX_ANNOTATION = 300
_BAD_WHEN_TRUE = (
    "ReplicaFailure",
    "Failed",
    "FailureTarget",
    "Degraded",
    "Stalled",
)
_BAD_WHEN_FALSE = (
    "Ready",
    "Available",
    "Progressing",
    "PodScheduled",
    "AbleToScale",
    "ScalingActive",
)


def _status_facts(subject: DescribedObject) -> Iterator[Fact]:
    """List the fields of a status that we know nothing about, such as a custom resource's."""
    status = subject.body.get("status")
    found = leaves(status) if isinstance(status, dict) else ()
    fields = [(path, value) for path, value in found if path and path[0] != "conditions"]
    for path, value in fields[:_MAX_STATUS_FIELDS]:
        yield from fact(format_path(path), value)


@value_class()
class Description:
    """What the details of one kind have, beside what those of every kind do."""

    facts: Callable[[DescribedObject], Iterator[Fact]] = _status_facts
    table: Callable[[DescribedObject], Section] | None = None


DESCRIPTIONS: dict[GroupKind, Description] = {
    gvk.POD: Description(pods.pod_facts),
    gvk.DEPLOYMENT: Description(workloads.workload_facts),
    gvk.DEPLOYMENT_CONFIG: Description(workloads.workload_facts),
    gvk.STATEFUL_SET: Description(workloads.workload_facts),
    gvk.DAEMON_SET: Description(workloads.workload_facts),
    gvk.REPLICA_SET: Description(workloads.workload_facts),
    gvk.JOB: Description(workloads.job_facts),
    gvk.CRON_JOB: Description(workloads.cron_job_facts),
    gvk.HPA: Description(workloads.autoscaler_facts),
    gvk.PDB: Description(workloads.budget_facts),
    gvk.SERVICE: Description(network.service_facts),
    gvk.INGRESS: Description(network.ingress_facts),
    gvk.NETWORK_POLICY: Description(policies.policy_facts),
    gvk.GATEWAY: Description(extensions.gateway_facts, spec_section),
    **dict.fromkeys(gvk.GATEWAY_ROUTES, Description(extensions.route_facts, spec_section)),
    **dict.fromkeys(gvk.ROLES, Description(rbac.role_facts, rbac.role_rules)),
    **dict.fromkeys(gvk.BINDINGS, Description(rbac.binding_facts, rbac.bound_rules)),
    gvk.SERVICE_ACCOUNT: Description(rbac.account_facts),
    gvk.CRD: Description(extensions.definition_facts),
    gvk.MUTATING_WEBHOOKS: Description(extensions.webhook_facts),
    gvk.VALIDATING_WEBHOOKS: Description(extensions.webhook_facts),
    gvk.NAMESPACE: Description(),
    gvk.NODE: Description(nodes.node_facts, nodes.allocation),
    gvk.PVC: Description(data.claim_facts),
    gvk.PV: Description(data.volume_facts),
    gvk.CONFIG_MAP: Description(table=data.config_map_data),
    gvk.SECRET: Description(data.secret_facts, data.secret_keys),
    gvk.RESOURCE_QUOTA: Description(data.quota_facts),
    gvk.LIMIT_RANGE: Description(data.limit_range_facts),
    gvk.EVENT: Description(data.event_facts),
}


def describe(
    subject: DescribedObject,
    health: list[Fact],
    events: Sequence[Body] | None,
    usage: Section,
    *,
    brief: bool,
) -> list[Section]:
    """Build the sections of an object's details, those that may explain trouble first.

    `events` is None if they cannot be read. A kind with no description of its own shows its spec.
    """
    kind = GroupKind.at(subject.address)
    description = DESCRIPTIONS.get(kind, Description(table=spec_section))
    summary = section("Summary", description.facts(subject), _owners(subject))
    if kind == gvk.EVENT:
        return [summary]
    recent = _events(subject, events, brief=brief)
    has_warning_events = any(each.warning for each in recent.facts)
    conditions = items(subject.body, "status", "conditions")
    sections = [
        section(HEALTH_TITLE, health),
        summary,
        *([recent] if has_warning_events else []),
        usage,
        *([description.table(subject)] if description.table else []),
        pods.pod_table(subject),
        *pods.pod_spec_sections(subject),
        section("Conditions", (_condition(kind, each, brief=brief) for each in conditions)),
        section("Metadata", _metadata(subject.body)),
        *([] if has_warning_events else [recent]),
    ]
    return [each for each in sections if each.facts]


def _owners(subject: DescribedObject) -> Iterator[Fact]:
    for ref in refs_from(subject.body, Verb.CONTROLLED_BY, Verb.OWNED_BY):
        yield from fact("Owner", f"{ref.kind.kind} {ref.name}", link=subject.address_of(ref))


def _metadata(obj: Body) -> Iterator[Fact]:
    metadata = obj["metadata"]
    annotations = {key: str(each)[:_MAX_ANNOTATION] for key, each in own_annotations(obj).items()}
    writers = dict.fromkeys(each.name for each in managed_fields.field_managers(obj))
    yield from fact("Created", ago(metadata, "creationTimestamp"))
    yield from fact("Deleted", ago(metadata, "deletionTimestamp"), warning=True)
    yield from fact("Finalizers", metadata.get("finalizers"))
    yield from fact("Written by", joined(*writers))
    yield from fact("Labels", metadata.get("labels"))
    yield from fact("Annotations", annotations)


def _condition(kind: GroupKind, condition: Body, *, brief: bool) -> Fact:
    """Make a condition's row, a warning if it is bad. If `brief`, only a bad one says why."""
    type, status = str(condition.get("type", "")), str(condition.get("status", ""))
    if type in _BAD_WHEN_TRUE:
        is_bad = status != "False"  # Unknown counts as bad, here and below.
    else:
        is_bad = type in _BAD_WHEN_FALSE and status != "True"
    # A finished pod is rightly not ready. A node has further conditions, such as DiskPressure.
    is_bad = is_bad and condition.get("reason") != "PodCompleted"
    is_bad = is_bad or (kind == gvk.NODE and node.is_bad(condition))
    why = joined(condition.get("reason"), condition.get("message"), by=": ")
    since = ago(condition, "lastTransitionTime").removesuffix(" ago")
    if brief:
        return Fact((type, joined(status, is_bad and why, by=": ")), warning=is_bad)
    return Fact((type, status, since, why), warning=is_bad)


def _events(subject: DescribedObject, events: Sequence[Body] | None, *, brief: bool) -> Section:
    """List the latest events, each with its count and message. None means unreadable.

    The `brief` form has only the latest warning of each reason, if there are any warnings.
    """
    if not events:
        return section("Events", [Fact(("cannot be read" if events is None else "none",))])
    latest = latest_first(events)
    if not brief:
        return section("Events", (_event(subject, each) for each in latest[:_MAX_EVENTS]))
    warnings = {e.get("reason"): e for e in reversed(latest) if e.get("type") == "Warning"}
    chosen = [event for event in latest if not warnings or event in warnings.values()]
    return section("Events", (_event(subject, each) for each in chosen[:_MAX_BRIEF_EVENTS]))


def _event(subject: DescribedObject, event: Body) -> Fact:
    """Make an event's row. One about another object, such as a pod, names it and links to it."""
    about = involved_object(event)
    is_own = (about.kind.kind, about.name) == (subject.address.kind, subject.address.name)
    other = "" if is_own else f"{about.kind.kind.lower()} {about.name}"
    what = joined(event.get("reason"), other, event.get("message"), by=": ")
    link = None if is_own else subject.address_of(about)
    return Fact((age_and_count(event), what), warning=event.get("type") == "Warning", link=link)
