"""One object's facts, conditions and events, kept current."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import closing

from kconsole.model.body import Body, dig
from kconsole.model.masking import mask_secrets
from kconsole.model.resource import Resource, Section
from kconsole.model.text import age_since
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.discovery import EVENT, APIResource
from kconsole.providers.kubernetes.client.informers import InformerPool, Subscription, WatchScope
from kconsole.providers.kubernetes.objects import managed_fields
from kconsole.providers.kubernetes.objects.fields import containers, items
from kconsole.providers.kubernetes.status.diagnosis import Diagnosis, last_seen, subject_of
from kconsole.providers.kubernetes.status.readiness import health_of, timestamp


async def details(
    cluster: Cluster, informers: InformerPool, api: APIResource, resource: Resource
) -> AsyncGenerator[Sequence[Section]]:
    address = resource.address
    itself = WatchScope.of_one(api, address)
    events = WatchScope(EVENT, address.scope, subject_of, f"involvedObject.uid={resource.uid}")
    with closing(Subscription(informers)) as subscription:
        diagnosis = Diagnosis(cluster, subscription, api)
        while True:
            await subscription.wait_changed(5)
            found = await subscription.get(itself, address.name)
            obj = found[0] if found else resource.live
            health = health_of(obj)
            if not health.ok:
                health = await diagnosis.explain(obj, health)
            state = "deleted" if found == [] else f"{health.phase} {health.message}".strip()
            yield [
                Section(
                    "Summary",
                    [("Health", state), *_facts(mask_secrets(obj, resource.secret_paths) or obj)],
                    frozenset(() if health.ok else {0}),
                ),
                *_conditions(obj),
                _events(await subscription.get(events, resource.uid)),
            ]


def _ago(when: str | None) -> str:
    return age_since(timestamp(when))


def _facts(obj: Body) -> Iterator[tuple[str, str]]:
    metadata = obj["metadata"]
    yield "Age", _ago(metadata.get("creationTimestamp"))
    for owner in items(metadata, "ownerReferences"):
        yield "Owned by", f"{owner['kind']} {owner['name']}"
    if writers := dict.fromkeys(owner.name for owner in managed_fields.field_managers(obj)):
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
    if not events:
        return Section("Events", [("none" if events == [] else "cannot be read",)])
    latest = sorted(events, key=last_seen, reverse=True)[:50]
    return Section(
        "Events",
        [(_ago(last_seen(e)), e.get("reason", ""), e.get("message", "")) for e in latest],
        frozenset(n for n, event in enumerate(latest) if event.get("type") == "Warning"),
    )
