"""Defines a symptom: what one object's own status shows to be wrong with it."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

from kconsole.model.body import Body
from kconsole.model.problem import Severity
from kconsole.providers.kubernetes.objects.fields import parse_time
from kconsole.providers.kubernetes.objects.relations import Verb
from kconsole.providers.kubernetes.problems.placement import Demand, Offer

GRACE_SECONDS = 25
"""How long a state that every rollout or delete passes through may last before it is a symptom."""
OVERDUE_SECONDS = 600
"""How long work that says it is under way may last; a Deployment's default deadline."""
TERMINATING = "Terminating"
"""The reason of an object that is still there after its delete."""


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
    """A warning leaves its object working, and so never explains the symptom of another."""
    since: float = 0
    shows_from: float = 0
    """The Unix time before which it is still normal."""
    shows_until: float = math.inf
    """The Unix time after which it is only history."""
    then: "Symptom | None" = None
    """What takes its place after `shows_until`."""
    explained_by: tuple[Verb, ...] = ()
    """The edges whose failure would cause it. CONTROLLED_BY stands for what the object controls."""
    can_be_root: bool = True
    """False for a state that is normal unless a cause, or one of `event_reasons`, is found."""
    event_reasons: tuple[str, ...] = ()
    """The reasons of the Warning events that say more about it."""
    is_under_way: bool = False
    """Whether a workload has fewer ready pods than it wants, as in any rollout."""
    family: str = ""
    """Pods of one workload with the same family share an entry, as two phases of a crash do."""
    placement: Demand | Offer | None = None
    """What a pod that fits on no node asks for, or what an unwell node has."""

    @classmethod
    def from_condition(cls, found: Body, text: str, *explained_by: Verb) -> Self:
        """Make a symptom of a condition, with its own reason, message and time."""
        return cls(
            str(found.get("reason") or found.get("type")),
            text,
            detail=str(found.get("message") or ""),
            since=time_in(found, "lastTransitionTime"),
            explained_by=explained_by,
        )

    def after_grace(self, more_seconds: float = 0) -> Self:
        """Return it as a state that is normal for its first moments."""
        return replace(self, shows_from=self.since + GRACE_SECONDS + more_seconds)

    def root_once_overdue(self) -> Self:
        """Return it as work under way, which needs a cause to be listed until it is overdue."""
        until = self.since + OVERDUE_SECONDS
        return replace(self, can_be_root=False, shows_until=until, then=self)

    def shows_at(self, now: float) -> bool:
        """Tell whether it, or what has taken its place, shows at a Unix time."""
        current = self.at(now)
        return current is not None and current.shows_from <= now

    def at(self, now: float) -> "Symptom | None":
        """Return what it has become by a Unix time; None if it has passed."""
        if now < self.shows_until:
            return self
        return self.then.at(now) if self.then else None


def time_in(fields: Body, key: str) -> float:
    """Read a field as a Unix time; 0 if it is absent or, as a custom status may be, no time."""
    try:
        return parse_time(fields.get(key))
    except (TypeError, ValueError, OverflowError):
        return 0


def created(obj: Body) -> float:
    """Return an object's creation as a Unix time."""
    return time_in(obj["metadata"], "creationTimestamp")
