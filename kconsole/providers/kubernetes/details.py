"""One object's facts, conditions and events, kept current."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import closing

from kconsole.model.body import Body, dig
from kconsole.model.masking import masked
from kconsole.model.resource import Resource, Section
from kconsole.model.text import since
from kconsole.providers.kubernetes import ownership
from kconsole.providers.kubernetes.cluster import Cluster
from kconsole.providers.kubernetes.diagnosis import Diagnosis, last_seen, subject_of
from kconsole.providers.kubernetes.discovery import EVENT, Api
from kconsole.providers.kubernetes.mirrors import Collection, Lookout, Mirrors
from kconsole.providers.kubernetes.objects import containers, items
from kconsole.providers.kubernetes.readiness import health_of, timestamp


async def details(
    cluster: Cluster, mirrors: Mirrors, api: Api, resource: Resource
) -> AsyncGenerator[Sequence[Section]]:
    address = resource.address
    itself = Collection.of_one(api, address)
    events = Collection(EVENT, address.scope, subject_of, f"involvedObject.uid={resource.uid}")
    with closing(Lookout(mirrors)) as lookout:
        diagnosis = Diagnosis(cluster, lookout, api)
        while True:
            await lookout.news(5)
            found = await lookout.look(itself, address.name)
            obj = found[0] if found else resource.live
            health = health_of(obj)
            if not health.well:
                health = await diagnosis.explain(obj, health)
            state = "deleted" if found == [] else f"{health.phase} {health.message}".strip()
            yield [
                Section(
                    "Summary",
                    [("Health", state), *_facts(masked(obj, resource.hidden) or obj)],
                    frozenset(() if health.well else {0}),
                ),
                *_conditions(obj),
                _events(await lookout.look(events, resource.uid)),
            ]


def _ago(when: str | None) -> str:
    return since(timestamp(when))


def _facts(obj: Body) -> Iterator[tuple[str, str]]:
    metadata = obj["metadata"]
    yield "Age", _ago(metadata.get("creationTimestamp"))
    for owner in items(metadata, "ownerReferences"):
        yield "Owned by", f"{owner['kind']} {owner['name']}"
    if writers := dict.fromkeys(owner.name for owner in ownership.owners(obj)):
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
