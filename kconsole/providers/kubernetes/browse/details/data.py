"""Describes what holds data: claims, volumes, ConfigMaps and Secrets. And Events."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime

from kconsole.model.body import dig
from kconsole.model.quantity import parse_quantity
from kconsole.model.resource import Fact, Section
from kconsole.model.text import format_age, pluralize
from kconsole.providers.kubernetes.browse.details.facts import (
    DescribedObject,
    ago,
    fact,
    inline_map,
    joined,
    section,
)
from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.graph.relations import refs_from
from kconsole.providers.kubernetes.kinds.certificates import Certificate
from kconsole.providers.kubernetes.kinds.events import involved_object, last_seen, times_seen
from kconsole.providers.kubernetes.objects import gvk

_MAX_VALUE_LINES = 200
_WEEK = 7 * 86400


def claim_facts(claim: DescribedObject) -> Iterator[Fact]:
    volume, phase = claim.spec("volumeName"), claim.status("phase")
    asked = claim.spec("resources", "requests", "storage")
    yield from fact("Phase", phase, warning=phase != "Bound")
    yield from fact("Volume", volume, link=claim.cluster_scoped_address(gvk.PV, volume))
    yield from fact("Size", joined(claim.status("capacity", "storage"), f"{asked} asked for"))
    yield from _storage_facts(claim)
    source = claim.spec("dataSource")
    yield from fact("Data source", joined(dig(source, "kind"), dig(source, "name"), by=" "))


def volume_facts(volume: DescribedObject) -> Iterator[Fact]:
    yield from fact("Phase", volume.status("phase"))
    for ref in refs_from(volume.body, Verb.RESERVED_FOR):
        yield from fact("Claim", f"{ref.namespace}/{ref.name}", link=volume.address_of(ref))
    yield from fact("Size", volume.spec("capacity", "storage"))
    yield from fact("Reclaim policy", volume.spec("persistentVolumeReclaimPolicy"))
    yield from _storage_facts(volume)
    yield from fact(
        "Source", joined(volume.spec("csi", "driver"), volume.spec("csi", "volumeHandle"))
    )


def config_map_data(config_map: DescribedObject) -> Section:
    """List each key with its value, line by line."""
    rows = []
    for key, value in (config_map.body.get("data") or {}).items():
        lines = str(value).splitlines() or [""]
        if (more := len(lines) - _MAX_VALUE_LINES) > 0:
            lines[_MAX_VALUE_LINES:] = [f"… and {pluralize(more, 'more line')}"]
        rows += [Fact(("" if number else key, text)) for number, text in enumerate(lines)]
    rows += [Fact((key, "binary")) for key in config_map.body.get("binaryData") or ()]
    return section("Data", rows or [Fact(("none",))])


def secret_facts(secret: DescribedObject) -> Iterator[Fact]:
    """Describe a Secret's type and certificate. `value_sizes` has an entry for each key."""
    yield from fact("Type", secret.body.get("type"))
    yield from fact("Immutable", secret.body.get("immutable"))
    if certificate := secret.certificate:
        yield from _certificate_facts(certificate)
    elif "tls.crt" in (secret.value_sizes or ()):
        yield from fact("Certificate", "tls.crt holds none that can be read", warning=True)


def _certificate_facts(certificate: Certificate) -> Iterator[Fact]:
    now, is_self_signed = time.time(), certificate.issuer == certificate.subject
    first, last = (
        datetime.fromtimestamp(each, UTC).strftime("%Y-%m-%d %H:%M UTC")
        for each in (certificate.not_before, certificate.not_after)
    )
    left, lifetime = certificate.not_after - now, certificate.not_after - certificate.not_before
    when = f"in {format_age(left)}" if left > 0 else f"expired {format_age(-left)} ago"
    yield from fact("Names", list(certificate.names) or "none", warning=not certificate.names)
    yield from fact("Subject", certificate.subject)
    yield from fact("Issuer", "itself" if is_self_signed else certificate.issuer)
    yield from fact("Valid from", first, warning=certificate.not_before > now)
    expires_soon = left < min(_WEEK, lifetime / 5)  # A short-lived one never has a week left.
    yield from fact("Valid until", f"{last}, {when}", warning=expires_soon)


def secret_keys(secret: DescribedObject) -> Section:
    """List each key with its size, and never its value."""
    rows = [
        Fact((key, pluralize(size, "byte"))) for key, size in (secret.value_sizes or {}).items()
    ]
    return section("Keys", rows or [Fact(("none",))])


def quota_facts(quota: DescribedObject) -> Iterator[Fact]:
    for name, hard in dig(quota.body, "status", "hard", default={}).items():
        used = quota.status("used", name)
        # A quota that was set or lowered later can be exceeded.
        is_full = (parse_quantity(used) or 0) >= (parse_quantity(hard) or 0)
        yield from fact(name, f"{used} of {hard}", warning=is_full)


def limit_range_facts(limit_range: DescribedObject) -> Iterator[Fact]:
    for limit in dig(limit_range.body, "spec", "limits", default=()):
        rules = [
            f"{name}: {inline_map(amounts)}" for name, amounts in limit.items() if name != "type"
        ]
        yield from fact(limit["type"], rules)


def event_facts(event: DescribedObject) -> Iterator[Fact]:
    body, about = event.body, involved_object(event.body)
    is_warning = body.get("type") == "Warning"
    yield from fact("Object", str(about), link=event.address_of(about))
    yield from fact("Part", dig(body, "involvedObject", "fieldPath"))
    yield from fact("Reason", joined(body.get("type"), body.get("reason")), warning=is_warning)
    yield from fact("Message", str(body.get("message", "")).splitlines(), warning=is_warning)
    first = ago(body, "firstTimestamp") or ago(body, "eventTime")
    last = ago({"time": last_seen(body)}, "time")
    seen = joined(pluralize(times_seen(body), "time"), f"last {last}")
    yield from fact("Seen", joined(seen, first and f"first {first}"))
    yield from fact("From", body.get("reportingComponent") or inline_map(body.get("source")))


def _storage_facts(subject: DescribedObject) -> Iterator[Fact]:
    name = subject.spec("storageClassName")
    yield from fact("Class", name, link=subject.cluster_scoped_address(gvk.STORAGE_CLASS, name))
    yield from fact("Access", joined(*dig(subject.body, "spec", "accessModes", default=())))
    yield from fact("Mode", subject.spec("volumeMode"))
