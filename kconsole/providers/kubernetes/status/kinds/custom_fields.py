"""Finds the conditions, phases and observed generations in a custom resource's status."""

import re
from collections.abc import Iterator
from functools import lru_cache

from kconsole.model.body import Body
from kconsole.providers.kubernetes.status.kinds.custom_words import (
    Meaning,
    meaning_of,
    words_in,
)

_SUMMARY_TYPES = ("ready", "available", "healthy", "succeeded")
"""Conditions that sum up the others. The first of these that an object has speaks for it."""
_HISTORY_KEY = re.compile(r"^(last|previous|deprecated)|history", re.I)
PHASE_KEYS = frozenset({"phase", "state", "status", "health", "result"})
_MAX_DEPTH = 3
_COLLECTIONS = (dict, list)
_MAX_PHASE_LENGTH = 80


def conditions_named(obj: Body, name: str) -> list[Body]:
    """Find the status's own condition of a type, in any letter case; else those nested in it."""
    status = obj.get("status")
    own, *nested = maps_in(status if isinstance(status, dict) else {})
    for parts in ([own], nested):
        if found := [
            each for part in parts if (each := conditions_by_type(part).get(name.lower()))
        ]:
            return found
    return []


def names_its_generation(obj: Body) -> bool:
    """Tell whether a status says which generation of the spec it is about."""
    status = obj.get("status")
    return isinstance(status, dict) and bool(list(observed_generations(list(maps_in(status)))))


def says_it_has_ended(obj: Body) -> bool:
    """Tell whether a status says that its object ran to its end, as a Job's does."""
    status = obj.get("status")
    if not isinstance(status, dict):
        return False
    true_types = (name for name, found in conditions_by_type(status).items() if truth_of(found))
    # Only a field named just `phase`, `state` or the like counts, and not `backupState`.
    phases = (phase for key, phase in phases_in(status) if key in PHASE_KEYS)
    return any(meaning_of(word) is Meaning.FINISHED for word in (*true_types, *phases))


def maps_in(node: Body, depth: int = 0) -> Iterator[Body]:
    """Yield a status and the maps in it, to a few levels, except conditions and past states."""
    yield node
    if depth == _MAX_DEPTH:
        return
    for key, value in node.items():
        if isinstance(value, _COLLECTIONS) and key != "conditions" and not _HISTORY_KEY.search(key):
            for child in value if isinstance(value, list) else (value,):
                if isinstance(child, dict):
                    yield from maps_in(child, depth + 1)


def conditions_by_type(part: Body) -> dict[str, Body]:
    """Index conditions by type in lower case. Of a type that repeats, take the newest."""
    listed = part.get("conditions")
    if isinstance(listed, dict):
        listed = [{"type": key, **each} for key, each in listed.items() if isinstance(each, dict)]
    if not isinstance(listed, list):
        return {}
    typed = (each for each in listed if isinstance(each, dict) and each.get("type"))
    oldest_first = sorted(typed, key=lambda each: str(each.get("lastTransitionTime") or ""))
    return {str(each["type"]).lower(): each for each in oldest_first}


def truth_of(condition: Body) -> bool | None:
    """Read a condition's status; None if it is Unknown. One without a status counts as True."""
    return {"true": True, "false": False}.get(str(condition.get("status", True)).lower())


def summary_condition(conditions: dict[str, Body]) -> Body | None:
    """Return the condition that sums up the rest, such as Ready or Available; None if none does."""
    return next((conditions[name] for name in _SUMMARY_TYPES if name in conditions), None)


def observed_generations(parts: list[Body]) -> Iterator[int]:
    """Yield the observedGeneration of a status, and that of each of its lists of conditions.

    `parts` is the status and then the maps within it. Of those, only one with a controllerName
    counts, as a Gateway API route has for each parent.
    """

    def generations_in(*nodes: Body) -> list[int]:
        """Read the observedGeneration of each map that has a real one."""
        texts = [str(node["observedGeneration"]) for node in nodes if "observedGeneration" in node]
        # Zero is what a controller leaves in a field that it never sets.
        return [int(text) for text in texts if text.removeprefix("-").isdecimal() and text != "0"]

    yield from generations_in(parts[0])
    for part in parts:
        # Other nested parts may be copies of the statuses of other objects.
        if part is parts[0] or "controllerName" in part:
            conditions = conditions_by_type(part)
            of_summary = generations_in(summary_condition(conditions) or {})
            # Some controllers stamp a condition only when it changes, so take the newest stamp.
            if found := of_summary or generations_in(*conditions.values()):
                yield max(found)


def phases_in(part: Body) -> Iterator[tuple[str, str]]:
    """Yield the key and text of each field that is named like `phase` or `clusterState`."""
    for key, value in part.items():
        # A map under `health`, as in Argo CD's health.status, counts as one field of that name.
        if key == "health" and isinstance(value, dict):
            yield from ((key, text) for _, text in phases_in(value))
        elif isinstance(value, str) and 0 < len(value) < _MAX_PHASE_LENGTH and _is_phase_key(key):
            yield key, value  # A longer text would be a message, and no phase.


@lru_cache(maxsize=4096)
def _is_phase_key(key: str) -> bool:
    """Tell whether a field's name is like `phase`, and not like `desiredState` or `lastResult`."""
    words = words_in(key)
    is_wish = words[:1] in (("desired",), ("target",))
    return bool(words) and words[-1] in PHASE_KEYS and not (is_wish or _HISTORY_KEY.search(key))
