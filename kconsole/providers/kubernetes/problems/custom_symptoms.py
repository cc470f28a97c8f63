"""Reads the symptom of a custom resource, whose status may have any shape."""

from collections.abc import Iterator
from dataclasses import replace

from kconsole.model.body import Body, dig
from kconsole.model.health import Phase
from kconsole.providers.kubernetes.objects.relations import Verb
from kconsole.providers.kubernetes.problems.symptom import Symptom, created
from kconsole.providers.kubernetes.status.readiness import health_of

_WHAT_IT_NEEDS = (Verb.CONTROLLED_BY, Verb.ROUTES_TO, Verb.ATTACHES_TO, Verb.READS)
_SUMMARY_TYPES = ("Ready", "Available", "Healthy")
_MAX_DEPTH = 4


def custom_symptom(obj: Body) -> Symptom | None:
    """Read a stated failure, or a Ready that stays false; None if it says neither."""
    if not obj.get("status"):
        return None
    health = health_of(obj)
    if health.ok:
        return None
    conditions = list(_conditions_in(obj["status"]))
    if health.phase is Phase.FAILED:
        quoted = (each for each in conditions if _is_quoted(each, health.message))
        found = next(quoted, None) or _as_condition(obj["status"], health.message)
        return _symptom(obj, found, "reports a failure")
    for type in _SUMMARY_TYPES:
        for found in conditions:
            if found.get("type") == type and str(found.get("status")).lower() == "false":
                return _symptom(obj, found, f"is not {type.lower()}").after_grace()
    return None


def _symptom(obj: Body, found: Body, text: str) -> Symptom:
    symptom = Symptom.from_condition(found, text, *_WHAT_IT_NEEDS)
    since = symptom.since or created(obj)
    return replace(symptom, text=f"{text} ({symptom.reason})", since=since)


def _is_quoted(found: Body, message: str) -> bool:
    """Tell whether a condition is the one from which a verdict of readiness took its message."""
    said = found.get("message") or found.get("reason") or f"{found.get('type')} is"
    return str(said).strip()[:60] in message


def _as_condition(status: object, message: str) -> Body:
    """Stand in for a condition, where a status states its failure in a field such as `phase`."""
    words = (dig(status, key) for key in ("reason", "failureReason", "phase", "state"))
    reason = next((word for word in words if isinstance(word, str) and word.isalnum()), "Failed")
    return {"reason": reason, "message": message}


def _conditions_in(node: object, depth: int = 0) -> Iterator[Body]:
    """Yield a status's own conditions, and then those nested in it, as a route's are."""
    if depth > _MAX_DEPTH or not isinstance(node, dict | list):
        return
    if isinstance(node, dict) and isinstance(own := node.get("conditions"), list):
        yield from (each for each in own if isinstance(each, dict))
    for child in node.values() if isinstance(node, dict) else node:
        yield from _conditions_in(child, depth + 1)
