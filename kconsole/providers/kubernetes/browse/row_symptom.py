"""Reads what a list can say about an object's health before any scan has traced it."""

from kconsole.model.body import Body, dig
from kconsole.model.health import Health, Phase
from kconsole.model.problem import OwnSymptom, Severity
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import is_terminating
from kconsole.providers.kubernetes.objects.gvk import GroupKind, is_built_in
from kconsole.providers.kubernetes.problems.symptoms import SYMPTOMS, symptom_of

_TELL_THEIR_HEALTH = SYMPTOMS.keys() - {
    *(gvk.SERVICE, gvk.CRON_JOB, gvk.INGRESS, gvk.MUTATING_WEBHOOKS, gvk.VALIDATING_WEBHOOKS)
}
"""Whether any other built-in kind works depends on other objects, as with a Service's pods."""


def tells_its_health(kind: GroupKind, obj: Body) -> bool:
    """Tell whether an object's own status is evidence that it works."""
    return kind in _TELL_THEIR_HEALTH or (not is_built_in(kind.group) and bool(obj.get("status")))


def own_symptom(kind: GroupKind, obj: Body, health: Health) -> OwnSymptom | None:
    """Return the fault that an object's body shows; None if it shows none.

    A custom resource's is its health, which already follows the user's `ready-when` rules.
    """
    if kind == gvk.EVENT and obj.get("type") == "Warning":
        return OwnSymptom(Severity.WARNING, str(obj.get("message") or obj.get("reason")))
    if not (kind in SYMPTOMS or is_terminating(obj)) or _is_untroubled_pod(kind, obj, health):
        return None
    symptom = symptom_of(obj)
    if symptom is None or not symptom.can_be_root:
        return None
    text = f"{symptom.text}: {symptom.detail}" if symptom.detail else symptom.text
    return OwnSymptom(symptom.severity, text, symptom.shows_from, symptom.shows_until)


def _is_untroubled_pod(kind: GroupKind, obj: Body, health: Health) -> bool:
    """Spot a ready pod that has never restarted, as nearly all of a long list are."""
    if kind != gvk.POD or health.phase is not Phase.READY:
        return False
    return not any(
        status.get("restartCount")
        for field in ("containerStatuses", "initContainerStatuses")
        for status in dig(obj, "status", field, default=())
    )
