"""Defines a symptom: what one object's own status shows to be wrong with it."""

import math
from dataclasses import KW_ONLY, dataclass

from kconsole.model.problem import Severity
from kconsole.providers.kubernetes.objects.relations import Verb

GRACE_SECONDS = 25
"""How long a state that every rollout or delete passes through may last before it is a symptom."""


@dataclass(frozen=True, slots=True)
class Symptom:
    """Trouble with one object. It is a root cause only if nothing else explains it."""

    reason: str
    text: str
    """Words that follow the object's name: "is pending"."""
    _: KW_ONLY
    detail: str = ""
    """The message of the condition or container state that shows it."""
    severity: Severity = Severity.ERROR
    since: float = 0
    shows_from: float = 0
    """The Unix time before which it is still normal."""
    shows_until: float = math.inf
    """The Unix time after which it is only history."""
    explained_by: tuple[Verb, ...] = ()
    """The edges whose failure would cause it. CONTROLLED_BY stands for what the object controls."""
    can_be_root: bool = True
    """False for a state that is normal unless a cause, or one of `event_reasons`, is found."""
    event_reasons: tuple[str, ...] = ()
    """The reasons of the Warning events that say more about it."""
    family: str = ""
    """Pods of one workload with the same family share an entry, as two phases of a crash do."""

    def shows_at(self, now: float) -> bool:
        return self.shows_from <= now < self.shows_until
