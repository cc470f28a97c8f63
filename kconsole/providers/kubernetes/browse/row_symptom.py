"""Reads what a list can say about an object's health before any scan has traced it."""

import time

from kconsole.model.body import Body
from kconsole.model.problem import OwnSymptom, Severity
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import GroupKind, is_built_in
from kconsole.providers.kubernetes.status.judge import KINDS_WITH_SYMPTOMS
from kconsole.providers.kubernetes.status.symptom import Symptom

_KINDS_WHOSE_STATUS_SHOWS_HEALTH = KINDS_WITH_SYMPTOMS - {
    *(gvk.SERVICE, gvk.CRON_JOB, gvk.INGRESS, gvk.MUTATING_WEBHOOKS, gvk.VALIDATING_WEBHOOKS)
}
"""Whether any other built-in kind works depends on other objects, as with a Service's pods."""


def status_shows_health(kind: GroupKind, obj: Body) -> bool:
    """Tell whether an object's own status is evidence that it works."""
    return kind in _KINDS_WHOSE_STATUS_SHOWS_HEALTH or (
        not is_built_in(kind.group) and bool(obj.get("status"))
    )


def own_symptom(kind: GroupKind, obj: Body, symptom: Symptom | None) -> OwnSymptom | None:
    """Reduce an object's symptom to what its row shows, now and later; None if nothing.

    A symptom holds for a span of time, after which its `replaced_by` takes over. Those that are
    normal unless a cause is found elsewhere (not `can_be_root_cause`) are skipped. A Warning event
    is its own symptom.
    """
    if kind == gvk.EVENT and obj.get("type") == "Warning":
        return OwnSymptom(Severity.WARNING, str(obj.get("message") or obj.get("reason")))
    symptom = symptom and symptom.at(time.time())
    while symptom and not symptom.can_be_root_cause:
        # Go on to its replacement, which must stay hidden until the skipped one's time is up.
        symptom = symptom.replaced_by and symptom.replaced_by.from_time(symptom.shows_until)
    if symptom is None:
        return None
    later = own_symptom(kind, obj, symptom.replaced_by)
    return OwnSymptom(
        symptom.severity, symptom.sentence, symptom.shows_from, symptom.shows_until, later
    )
