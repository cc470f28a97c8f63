"""Reads Event objects: what each is about, and when it last happened."""

from collections.abc import Iterable

from kconsole.model.body import Body, dig
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.objects.fields import parse_time, uid_of
from kconsole.providers.kubernetes.objects.gvk import GroupKind


def involved_uid(event: Body) -> str:
    """Return the uid of the object that an Event is about."""
    return str(dig(event, "involvedObject", "uid"))


def uids_in_events(obj: Body) -> tuple[str, ...]:
    """List the uids by which Events name an object. The kubelet has its own for a static pod."""
    of_kubelet = dig(obj, "metadata", "annotations", "kubernetes.io/config.mirror")
    return tuple(dict.fromkeys((uid_of(obj), of_kubelet))) if of_kubelet else (uid_of(obj),)


def last_seen(event: Body) -> str:
    """Return when an Event last happened, as RFC 3339 text, whichever API recorded it."""
    return str(
        dig(event, "series", "lastObservedTime")
        or event.get("lastTimestamp")
        or event.get("eventTime")
        or event["metadata"]["creationTimestamp"]
    )


def latest_first(events: Iterable[Body]) -> list[Body]:
    """Order Events by when they last happened. Within a second, their names tell the order."""
    return sorted(
        events, key=lambda e: (parse_time(last_seen(e)), e["metadata"]["name"]), reverse=True
    )


def times_seen(event: Body) -> int:
    """Return how often an Event has happened, whichever API recorded it."""
    return int(dig(event, "series", "count") or event.get("count") or 1)


def involved_object(event: Body) -> ObjectRef:
    """Return the object that an Event is about."""
    about = event.get("involvedObject") or event.get("regarding") or {}
    return ObjectRef(GroupKind.of(about), about.get("namespace", ""), about.get("name", ""))
