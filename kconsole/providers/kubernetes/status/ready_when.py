"""Finds the user's own rule for when an object is ready, and judges the object by it."""

from kconsole.model.body import MISSING, Body, dig
from kconsole.model.errors import StateError
from kconsole.model.health import Health
from kconsole.model.ready_when import ANNOTATION, ReadyWhen, ReadyWhenByKind
from kconsole.model.references import look_up
from kconsole.model.state import State
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.status.fields import reason_of, status_is_stale
from kconsole.providers.kubernetes.status.kinds.custom_fields import conditions_named
from kconsole.providers.kubernetes.status.verdicts import READY_FOR_NOW

ANNOTATION_PATH = ("metadata", "annotations", ANNOTATION)


def rule_for(obj: Body, by_kind: ReadyWhenByKind) -> ReadyWhen | None:
    """Return the rule in an object's annotation, else that for its kind; None if it has neither.

    Raise ValueError for an annotation that is no rule.
    """
    if (text := dig(obj, *ANNOTATION_PATH)) is not None:
        return ReadyWhen.parse(text)
    if not by_kind:
        return None
    group, kind = GroupKind.of(obj)
    return by_kind.get(f"{kind}.{group}".lower()) or by_kind.get(kind.lower())


def has_rule(obj: Body, by_kind: ReadyWhenByKind) -> bool:
    """Tell whether the user has given an object a rule, even one that cannot be parsed."""
    return dig(obj, *ANNOTATION_PATH) is not None or rule_for(obj, by_kind) is not None


def check_annotation(state: State, live: Body | None) -> None:
    """Raise StateError if a manifest's ready-when annotation cannot be parsed.

    A delete and an undo are not checked, nor is an edit of a live object (`edit_base`) that leaves
    the annotation as it is.
    """
    text = dig(state.body, *ANNOTATION_PATH)
    is_left_alone = state.edit_base is not None and text == dig(live, *ANNOTATION_PATH)
    if text is None or not state.present or is_left_alone or state.is_undo:
        return
    try:
        ReadyWhen.parse(text)
    except ValueError as error:
        raise StateError(f"{state.source.at(*ANNOTATION_PATH)}{ANNOTATION} {error}") from error


def by_rule(obj: Body, rule: ReadyWhen) -> Health:
    """Judge an object by the user's readiness rule, which is about a condition or a field.

    A rule that reads no status is met at once. No other is met by a status of an older generation.
    """
    if not rule.reads_status:
        return Health.ready()
    conditions = conditions_named(obj, rule.condition) if rule.condition else []
    # The status and each condition may have an observedGeneration; one without it is believed.
    statuses = [obj.get("status"), *conditions]
    if any(status_is_stale({**obj, "status": each}, must_report=False) for each in statuses):
        return Health.progressing("waiting for the controller")
    if rule.condition:
        unmet = [each for each in conditions if not _equals(each.get("status"), rule.value.title())]
        is_met = bool(conditions) and not unmet
        reason = reason_of(unmet[0]) if unmet else ""
    else:
        is_met, reason = _equals(look_up(obj, rule.path), rule.value), ""
    if is_met:
        return READY_FOR_NOW.health  # The status may turn again, so a run looks once more.
    return Health.progressing(": ".join(filter(None, (f"waiting for {rule.text}", reason))))


def _equals(found: object, wanted: str) -> bool:
    """Compare a field with a rule's text. Every item of a list must match, and it needs one."""
    if isinstance(found, list):
        return bool(found) and all(_equals(item, wanted) for item in found)
    if isinstance(found, bool):
        return str(found).lower() == wanted.lower()
    return found is not MISSING and str(found) == wanted
