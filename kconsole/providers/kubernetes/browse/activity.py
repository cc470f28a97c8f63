"""Follows what happens around an object while a run waits for it: its pods, and their events."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import closing

from kconsole.model.body import Body, dig
from kconsole.model.masking import redact, values_at
from kconsole.model.resource import Activity, ContainerRef, Fact, Section
from kconsole.model.state import Address
from kconsole.model.text import pluralize
from kconsole.providers.kubernetes.browse.details.facts import age_and_count, joined
from kconsole.providers.kubernetes.browse.details.pods import is_well, pod_state, worst_first
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.events import events_about
from kconsole.providers.kubernetes.client.informers import InformerPool, Subscription
from kconsole.providers.kubernetes.kinds.events import involved_object, latest_first
from kconsole.providers.kubernetes.kinds.secrets import find_secret_paths
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import is_terminating, items, template_path
from kconsole.providers.kubernetes.objects.gvk import APIResource, GroupKind
from kconsole.providers.kubernetes.status import rollout
from kconsole.providers.kubernetes.status.fields import true_condition_messages
from kconsole.providers.kubernetes.status.kinds.pod import failure_of
from kconsole.providers.kubernetes.streams.pods import containers_of

_MAX_PODS = 50
_PODS_WITH_EVENTS = 3
_MAX_EVENTS = 30


async def watch_activity(
    cluster: Cluster, informers: InformerPool, api: APIResource, address: Address
) -> AsyncGenerator[Activity]:
    """Yield an object's activity whenever it changes, and every 2 s, since ages grow."""
    with closing(Subscription(informers)) as subscription:
        while True:
            await subscription.wait_changed(2)
            found = await subscription.select_one(api, address)
            # None means that it cannot be watched, and an empty list that it does not exist.
            obj = await cluster.read(api, address) if found is None else next(iter(found), None)
            if obj is None:
                yield Activity(Section(title="", facts=[]), Section("Events", facts=[]))
            else:
                yield await _activity(cluster, subscription, obj)


async def _activity(cluster: Cluster, subscription: Subscription, obj: Body) -> Activity:
    """Describe what a run waits for in an object, with recent events and the log to show.

    That is its pods, split into new and old during a rollout, and whatever holds up its deletion.
    """
    pods = [obj] if GroupKind.of(obj) == gvk.POD else []
    if template_path(obj):  # It has a pod template, and so is a workload.
        pods = await rollout.pods_of(subscription, obj)
    # Split them into those with the current template and the older; None if that is not possible.
    by_template = await rollout.generations(subscription, obj, pods)
    groups = (
        {"new": by_template.new, "old": by_template.old}
        if by_template and by_template.old
        else {"": pods}
    )
    ranked = [
        (generation, pod) for generation, group in groups.items() for pod in worst_first(group)
    ]
    rows = [_pod_row(cluster, generation, pod) for generation, pod in ranked[:_MAX_PODS]]
    if is_terminating(obj):
        waiting_for = Section("Held by", [*_deletion_blockers(obj), *rows])
    else:
        waiting_for = Section(f"Pods {len(pods)}", rows)
    staying = [pod for _, pod in ranked if not is_terminating(pod)]
    new = [pod for generation, pod in ranked if generation != "old" and not is_terminating(pod)]
    events = await events_about(subscription, obj, new[:_PODS_WITH_EVENTS])
    return Activity(waiting_for, _events_section(obj, events), _container_to_show(cluster, staying))


def _pod_row(cluster: Cluster, generation: str, pod: Body) -> Fact:
    """Make a pod's row: "new" or "old" during a rollout, a glyph, its name, state and restarts."""
    restarts = sum(
        each.get("restartCount", 0) for each in items(pod, "status", "containerStatuses")
    )
    is_failing = bool(failure_of(pod)) and not is_terminating(pod)
    glyph = "◌" if is_terminating(pod) else "✖" if is_failing else "●" if is_well(pod) else "◐"
    state = joined(pod_state(pod), restarts and pluralize(restarts, "restart"))
    cells = (joined(generation, glyph, pod["metadata"]["name"], by=" "), state)
    return Fact(cells, warning=is_failing, link=cluster.address_of(gvk.POD_API, pod))


def _deletion_blockers(obj: Body) -> Iterator[Fact]:
    """Name what keeps a deleted object: its finalizers, and what a namespace says is left in it."""
    for finalizer in dig(obj, "metadata", "finalizers", default=()):
        yield Fact((f"the finalizer {finalizer}",))
    if GroupKind.of(obj) == gvk.NAMESPACE:
        yield from (Fact((message,)) for message in true_condition_messages(obj))


def _container_to_show(cluster: Cluster, pods: list[Body]) -> ContainerRef | None:
    """Choose whose log to show: the first failing pod's, else the first started one's; or None."""
    failing = (pod for pod in pods if failure_of(pod))
    started = (pod for pod in pods if dig(pod, "status", "phase", default="Pending") != "Pending")
    pod = next(failing, None) or next(started, None)
    return next(iter(containers_of(cluster, pod)), None) if pod else None


def _events_section(obj: Body, events: list[Body] | None) -> Section:
    """List the latest events first, with the object's secrets masked. None means unreadable."""
    if events is None:
        return Section("Events", [Fact(("cannot be read",))])
    secrets = values_at(find_secret_paths(GroupKind.of(obj), obj), obj)
    latest = latest_first(events)[:_MAX_EVENTS]
    return Section("Events", [_event(obj, event, secrets) for event in latest])


def _event(obj: Body, event: Body, secrets: set[str]) -> Fact:
    """Make an event's row. One about a pod or a ReplicaSet shows the suffix of its name."""
    suffix = involved_object(event).name.removeprefix(obj["metadata"]["name"]).removeprefix("-")
    what = joined(joined(event.get("reason"), suffix, by=" "), event.get("message"), by=": ")
    return Fact(
        (age_and_count(event), redact(what, secrets)), warning=event.get("type") == "Warning"
    )
