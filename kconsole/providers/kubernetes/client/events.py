"""Finds the Events about an object, from informers. Waits, details and a run's panes ask here."""

from collections.abc import Iterable

from kconsole.model.body import Body
from kconsole.providers.kubernetes.client.informers import Subscription, WatchScope
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.kinds.events import involved_uid, uids_in_events
from kconsole.providers.kubernetes.objects.fields import items
from kconsole.providers.kubernetes.objects.gvk import EVENT, EVENT_API, NODE


async def events_about(
    subscription: Subscription, obj: Body, pods: Iterable[Body] = (), *, field_selector: str = ""
) -> list[Body] | None:
    """Return the Events of an object, of some pods and of their owners; None if unwatchable.

    With a field selector, only matching Events count. An Event has no Events of its own.
    """
    ref = ObjectRef.of(obj)
    if ref.kind == EVENT:
        return []
    if ref.kind == NODE:  # The kubelet gives the node's name in place of its uid.
        terms = ("involvedObject.kind=Node", f"involvedObject.name={ref.name}", field_selector)
        return await subscription.matching(EVENT_API, "", fields=",".join(filter(None, terms)))
    uids = [*uids_in_events(obj)]
    for pod in pods:
        uids += [
            *uids_in_events(pod),
            *(owner["uid"] for owner in items(pod, "metadata", "ownerReferences")),
        ]
    # Both read a watch's Events by uid. `get` keeps to the selector; `select` may drop it, to share
    # one watch of the whole namespace.
    read = subscription.get if field_selector else subscription.select
    events = []
    for uid in dict.fromkeys(uids):
        fields = field_selector or f"involvedObject.uid={uid}"
        about_uid = await read(
            WatchScope(EVENT_API, ref.namespace, index=involved_uid, fields=fields), key=uid
        )
        if about_uid is None:
            return None
        events += about_uid
    return events
