"""Defines a symptom: what one object's own status shows to be wrong with it."""

import math
from dataclasses import KW_ONLY, replace
from enum import Enum, auto
from typing import Self

from kconsole.model.body import Body
from kconsole.model.problem import Severity
from kconsole.model.text import one_line, shortened
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.graph.edges import Verb
from kconsole.providers.kubernetes.objects.fields import time_in
from kconsole.providers.kubernetes.scheduling.demand import Demand
from kconsole.providers.kubernetes.status.container import Container

GRACE_SECONDS = 25
"""How long a state that every rollout or delete passes through may last before it is a symptom."""
OVERDUE_SECONDS = 600
"""How long work that says it is under way may last; a Deployment's default deadline."""
_MAX_QUOTED = 240


class Trouble(Enum):
    """The sort of a symptom. A workload's pods with the same sort share one problem."""

    OTHER = auto()
    UNSCHEDULED = auto()
    """No scheduler has looked at the pod."""
    UNSCHEDULABLE = auto()
    PULL = auto()
    START = auto()
    CRASH = auto()
    """The container ends, by itself as far as is known."""
    KILLED = auto()
    """The kubelet ends the container, for a probe or a hook."""
    MEMORY = auto()
    UNREADY = auto()
    EVICTED = auto()
    ENDED = auto()
    """It has failed for good, and is not tried again."""
    NODE_DOWN = auto()
    NODE_PRESSURE = auto()
    NODE_FAULT = auto()
    TERMINATING = auto()


RESTART_TROUBLES = (Trouble.CRASH, Trouble.KILLED, Trouble.MEMORY)


@value_class(slots=True)
class Symptom:
    """Trouble with one object. It is a root cause only if nothing else explains it.

    It is shown between the Unix times `shows_from` and `shows_until`, and then `replaced_by` takes
    its place. `explained_by` lists the sorts of reference whose failure would cause it.
    """

    reason: str
    text: str
    """Words that follow the object's name: "is pending"."""
    _: KW_ONLY
    trouble: Trouble = Trouble.OTHER
    detail: str = ""
    """The message of the condition, container state or event that shows it, as it is."""
    cause: str = ""
    """Why, in plain words, where that is known. It is then said in place of `detail`."""
    facts: str = ""
    """Which part it concerns, and how often: "container app, 4 restarts"."""
    log: str = ""
    """The line of a container's log that says why, masked."""
    severity: Severity = Severity.ERROR
    """A warning leaves its object working, and so never explains the symptom of another."""
    since: float = 0
    shows_from: float = 0
    """The Unix time before which it is still normal."""
    shows_until: float = math.inf
    """The Unix time after which it is only history."""
    replaced_by: "Symptom | None" = None
    """What takes its place after `shows_until`."""
    unsteady_until: float = 0
    """The Unix time until which its pod does not count as ready, whatever the kubelet says."""
    explained_by: tuple[Verb, ...] = ()
    """The edges whose failure would cause it. CONTROLLED_BY stands for what the object controls."""
    can_be_root_cause: bool = True
    """False for a state that is normal unless a cause, or one of `event_reasons`, is found."""
    event_reasons: tuple[str, ...] = ()
    """The reasons of the events that say more about it."""
    is_misconfigured: bool = False
    """Whether its own spec is seen to be wrong, as with a probe on another port."""
    container: Container | None = None
    demand: Demand | None = None
    """What a pod that fits on no node asks for."""
    registry: str = ""
    """The registry, where a pull fails as any other from there would."""

    @classmethod
    def from_condition(
        cls, condition: Body, text: str, *, explained_by: tuple[Verb, ...] = ()
    ) -> Self:
        """Make a symptom of a condition, with its own reason, message and time."""
        return cls(
            str(condition.get("reason") or condition.get("type")),
            text,  # Words that follow the object's name, such as "cannot scale".
            detail=str(condition.get("message") or ""),
            since=time_in(condition, "lastTransitionTime"),
            explained_by=explained_by,  # The sorts of reference whose failure would cause it.
        )

    @property
    def sentence(self) -> str:
        """Write what follows the object's name: "is pending: WHY (container app, 4 restarts)"."""
        # Prefer the cause in our own plain words to `detail`, which is Kubernetes' message.
        why = self.cause or shortened(one_line(self.detail), _MAX_QUOTED)
        return self.text + (f": {why}" if why else "") + (f" ({self.facts})" if self.facts else "")

    def as_warning(self) -> Self:
        return replace(self, severity=Severity.WARNING)

    def shown_after_grace(self, more_seconds: float = 0) -> Self:
        """Return a copy that shows only once it has lasted a while, as it may pass by itself."""
        return replace(self, shows_from=self.since + GRACE_SECONDS + more_seconds)

    def from_time(self, time: float) -> Self:
        """Return the symptom hidden until a Unix time, at the earliest."""
        return replace(self, shows_from=max(time, self.shows_from))

    def root_cause_once_overdue(self, overdue: "Symptom | None" = None) -> Self:
        """Return the symptom as work under way, which is no root cause until it is overdue.

        From then on `overdue`, or else the symptom as it was, takes its place.
        """
        until = self.since + OVERDUE_SECONDS
        return replace(
            self, can_be_root_cause=False, shows_until=until, replaced_by=overdue or self
        )

    def shows_at(self, now: float) -> bool:
        """Tell whether the symptom, or the one that replaces it, is shown at a Unix time."""
        current = self.at(now)
        return current is not None and current.shows_from <= now

    def at(self, now: float) -> "Symptom | None":
        """Return the symptom if it has not expired by `now`, or else its successor, if any."""
        if now < self.shows_until:
            return self
        return self.replaced_by.at(now) if self.replaced_by else None
