"""Keeps an object's details current, by watching it, its pods and their events."""

import asyncio
import base64
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import closing, suppress
from dataclasses import replace

from kconsole.model.body import Body, FieldPath
from kconsole.model.errors import TargetError
from kconsole.model.health import Health, Readiness
from kconsole.model.masking import mask_secrets, redact, values_at
from kconsole.model.resource import Fact, Resource, Section
from kconsole.providers.kubernetes.browse.details.facts import DescribedObject, joined
from kconsole.providers.kubernetes.browse.details.pods import is_well, worst_first
from kconsole.providers.kubernetes.browse.details.sections import describe
from kconsole.providers.kubernetes.browse.row_symptom import status_shows_health
from kconsole.providers.kubernetes.browse.usage.facts import usage_section
from kconsole.providers.kubernetes.browse.usage.samples import UsagePoller
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.events import events_about
from kconsole.providers.kubernetes.client.informers import InformerPool, Subscription, WatchScope
from kconsole.providers.kubernetes.client.owners import inherited_secret_paths
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Verb
from kconsole.providers.kubernetes.graph.relations import pod_selector, refs_from
from kconsole.providers.kubernetes.kinds.certificates import certificate_in
from kconsole.providers.kubernetes.kinds.network_policy import selector_of
from kconsole.providers.kubernetes.kinds.secrets import find_secret_paths
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import template_path, uid_of
from kconsole.providers.kubernetes.objects.gvk import (
    POD_API,
    APIResource,
    GroupKind,
    is_built_in,
)
from kconsole.providers.kubernetes.status.diagnosis import Diagnosis
from kconsole.providers.kubernetes.status.judge import status_of
from kconsole.providers.kubernetes.status.symptom import Symptom

_USAGE_WAIT_SECONDS = 0.3
_PODS_WITH_EVENTS = 2
"""A workload's events include those of so many of its unready pods."""


async def watch_details(
    cluster: Cluster,
    informers: InformerPool,
    usage: UsagePoller,
    api: APIResource,
    resource: Resource,
    *,
    brief: bool,
) -> AsyncGenerator[Sequence[Section]]:
    """Yield an object's details, secrets masked, whenever they change and every 5 s.

    `brief` leaves out what is long or costly to read. A deleted object is shown as last seen.
    """
    address, obj, secret_paths = resource.address, resource.live, resource.secret_paths
    with closing(Subscription(informers)) as subscription:
        diagnosis = Diagnosis(cluster, subscription, api)
        while True:
            await subscription.wait_changed(5)
            # None if it cannot be watched, and empty once it is deleted.
            cached = await subscription.get(WatchScope.of_one(api, address), address.name)
            if cached:
                marked_now = await _new_secret_paths(cluster, cached[0], earlier=obj)
                obj, secret_paths = cached[0], tuple(dict.fromkeys((*secret_paths, *marked_now)))
            status = status_of(obj, api, cluster.ready_when)
            # The diagnosis reads related objects, such as pods, to add the cause to the health.
            health = await diagnosis.explain(obj, status.health_at(time.time()))
            pods = await _related_pods(subscription, obj, brief=brief)
            masked = mask_secrets(obj, secret_paths) or obj
            role = await _bound_role(cluster, subscription, obj)
            certificate = certificate_in(obj) if api.group_kind == gvk.SECRET else None
            subject = DescribedObject(masked, address, pods, _value_sizes(obj), certificate, role)
            is_gone = cached == []
            health_facts = (
                [Fact(("deleted",), warning=True)]
                if is_gone
                else _health_facts(obj, health, status.symptom)
            )
            events = await events_about(subscription, obj, _pods_with_events(obj, pods or []))
            sections = describe(
                subject, health_facts, events, await _usage_section(usage, subject), brief=brief
            )
            # Conditions and events may quote a secret value, so it is cut out of them too.
            yield [_redacted(each, values_at(secret_paths, obj)) for each in sections]


async def _new_secret_paths(cluster: Cluster, obj: Body, earlier: Body) -> tuple[FieldPath, ...]:
    """Find the secret fields that an object may have gained since an earlier version of it.

    Its owners are read only if it was made anew under the same name, as a StatefulSet's pods are.
    """
    is_made_anew = uid_of(obj) != uid_of(earlier)
    inherited = await inherited_secret_paths(cluster, obj) if is_made_anew else ()
    return (*find_secret_paths(GroupKind.of(obj), obj), *inherited)


async def _usage_section(poller: UsagePoller, subject: DescribedObject) -> Section:
    """Describe an object's CPU and memory use; an empty section if the figures fail or are slow.

    A request that is slow goes on in the background, so a later call may have its figures.
    """
    address = subject.address
    with suppress(TimeoutError, TargetError):
        async with asyncio.timeout(_USAGE_WAIT_SECONDS):
            if samples := await poller.samples(GroupKind.at(address), address.scope):
                return usage_section(subject.body, address, samples)
    return Section(title="", facts=[])


def _health_facts(obj: Body, health: Health, symptom: Symptom | None) -> list[Fact]:
    """Make the row that says how an object is; none if being ready proves nothing for its kind.

    `health.cause` is the object to which a fault was traced, and is linked. Without one, the
    object's own symptom is shown, if that is a fault in itself (`can_be_root_cause`) and has
    outlasted its grace period (`shows_at`).
    """
    kind = ObjectRef.of(obj).kind
    symptom = symptom and symptom.at(time.time())  # By now it may have passed, or been replaced.
    if symptom and symptom.can_be_root_cause and symptom.shows_at(time.time()) and not health.cause:
        return [Fact((symptom.sentence,), warning=True)]
    if health.readiness is Readiness.READY and not status_shows_health(kind, obj):
        return []
    text = health.message if health.cause else joined(health.readiness, health.message, by=": ")
    is_itself = health.cause and ObjectRef.at(health.cause) == ObjectRef.of(obj)
    return [Fact((text,), warning=not health.ok, link=None if is_itself else health.cause)]


async def _related_pods(subscription: Subscription, obj: Body, *, brief: bool) -> list[Body] | None:
    """Return the pods that an object selects, that run on a node, or that mount a claim.

    None for any other object, or if they cannot be watched. A claim's pods take a watch on the
    whole namespace, which the `brief` form goes without.
    """
    ref = ObjectRef.of(obj)
    # What a custom kind calls its selector may mean anything.
    if is_built_in(ref.kind.group) and (labels := pod_selector(obj)):
        return await subscription.matching(POD_API, ref.namespace, labels=labels)
    if ref.kind == gvk.NETWORK_POLICY and (labels := selector_of(obj)):
        return await subscription.matching(POD_API, ref.namespace, labels=labels)
    if ref.kind == gvk.NODE:
        return await subscription.matching(POD_API, "", fields=f"spec.nodeName={ref.name}")
    if ref.kind == gvk.PVC and not brief:
        pods = await subscription.matching(POD_API, ref.namespace)
        return pods and [pod for pod in pods if ref in refs_from(pod, Verb.MOUNTS)]
    return None


def _pods_with_events(obj: Body, pods: list[Body]) -> list[Body]:
    """Choose the newest unready pods, to show their events; none unless `obj` is a workload."""
    unready = [pod for pod in worst_first(pods) if not is_well(pod)] if template_path(obj) else []
    return unready[:_PODS_WITH_EVENTS]


async def _bound_role(cluster: Cluster, subscription: Subscription, obj: Body) -> list[Body] | None:
    """Return a binding's role in a list, empty if missing; None if unreadable or no binding."""
    for ref in refs_from(obj, Verb.GRANTS):
        if api := await cluster.api(ref.kind):
            address = cluster.address(api, ref.namespace, ref.name)
            return await subscription.get(WatchScope.of_one(api, address), ref.name)
    return None


def _value_sizes(obj: Body) -> dict[str, int] | None:
    """Return the decoded size of each of a Secret's values; None for any other kind."""
    if ObjectRef.of(obj).kind != gvk.SECRET:
        return None
    return {key: len(base64.b64decode(each)) for key, each in (obj.get("data") or {}).items()}


def _redacted(section: Section, secrets: set[str]) -> Section:
    facts = (
        each._replace(cells=tuple(redact(cell, secrets) for cell in each.cells))
        for each in section.facts
    )
    return replace(section, facts=list(facts))
