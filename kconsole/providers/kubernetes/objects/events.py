"""Reads Event objects: what each is about, and when it last happened."""

from kconsole.model.body import Body, dig


def involved_uid(event: Body) -> str:
    """Return the uid of the object that an Event is about."""
    return str(dig(event, "involvedObject", "uid"))


def last_seen(event: Body) -> str:
    """Return when an Event last happened, as RFC 3339 text, whichever API recorded it."""
    return str(
        dig(event, "series", "lastObservedTime")
        or event.get("lastTimestamp")
        or event.get("eventTime")
        or event["metadata"]["creationTimestamp"]
    )
