"""Builds the details view of one object: its summary, conditions and events."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.masking import mask_secrets, redact, values_at
from kconsole.model.resource import Resource, Section
from kconsole.model.text import age_since
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.informers import InformerPool, Subscription, WatchScope
from kconsole.providers.kubernetes.objects import managed_fields
from kconsole.providers.kubernetes.objects.events import involved_uid, last_seen
from kconsole.providers.kubernetes.objects.fields import containers, items, parse_time
from kconsole.providers.kubernetes.objects.gvk import EVENT_API, APIResource
from kconsole.providers.kubernetes.status.diagnosis import Diagnosis
from kconsole.providers.kubernetes.status.readiness import health_of


async def watch_details(
    cluster: Cluster, informers: InformerPool, api: APIResource, resource: Resource
) -> AsyncGenerator[Sequence[Section]]:
    """Yield the view's sections whenever the object or its events change, and every 5 s."""
    address = resource.address
    itself = WatchScope.of_one(api, address)
    events = WatchScope(
        EVENT_API, address.scope, involved_uid, f"involvedObject.uid={resource.uid}"
    )
    with closing(Subscription(informers)) as subscription:
        diagnosis = Diagnosis(cluster, subscription, api)
        while True:
            await subscription.wait_changed(5)
            found = await subscription.get(itself, address.name)
            obj = found[0] if found else resource.live
            health = health_of(obj, api, cluster.ready_when)
            if not health.ok:
                health = await diagnosis.explain(obj, health)
            state = "deleted" if found == [] else f"{health.phase} {health.message}".strip()
            sections = [
                Section(
                    "Summary",
                    [
                        ("Health", state),
                        *_summary_rows(mask_secrets(obj, resource.secret_paths) or obj),
                    ],
                    frozenset(() if health.ok else {0}),
                ),
                *_conditions(obj),
                _events(await subscription.get(events, resource.uid)),
            ]
            # Conditions and events quote what they complain of.
            secrets = values_at(resource.secret_paths, obj)
            yield [
                replace(each, rows=[tuple(redact(c, secrets) for c in row) for row in each.rows])
                for each in sections
            ]


def _ago(when: str | None) -> str:
    return age_since(parse_time(when))


def _summary_rows(obj: Body) -> Iterator[tuple[str, str]]:
    """Yield the label and value of each fact that any kind may have."""
    metadata = obj["metadata"]
    yield "Age", _ago(metadata.get("creationTimestamp"))
    for owner in items(metadata, "ownerReferences"):
        yield "Owned by", f"{owner['kind']} {owner['name']}"
    if writers := dict.fromkeys(each.name for each in managed_fields.field_managers(obj)):
        yield "Written by", ", ".join(writers)
    for _, container in containers(obj):
        yield "Container", f"{container.get('name')}  {container.get('image', '')}"
    if node := dig(obj, "spec", "nodeName"):
        yield "Node", str(node)
    for number, (key, value) in enumerate(dig(metadata, "labels", default={}).items()):
        yield "" if number else "Labels", f"{key}={value}"
    for number, finalizer in enumerate(metadata.get("finalizers") or ()):
        yield "" if number else "Finalizers", finalizer


def _conditions(obj: Body) -> Iterator[Section]:
    fields = ("type", "status", "reason", "message")
    if rows := [
        tuple(str(c.get(f, "")) for f in fields) for c in items(obj, "status", "conditions")
    ]:
        yield Section("Conditions", rows)


def _events(events: list[Body] | None) -> Section:
    """Build the section with the latest 50 events. None means that they cannot be read."""
    if not events:
        return Section("Events", [("none" if events == [] else "cannot be read",)])
    latest = sorted(events, key=last_seen, reverse=True)[:50]
    return Section(
        "Events",
        [(_ago(last_seen(e)), e.get("reason", ""), e.get("message", "")) for e in latest],
        frozenset(n for n, event in enumerate(latest) if event.get("type") == "Warning"),
    )
