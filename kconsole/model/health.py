"""Describes whether a live resource is ready, and if not, why."""

from dataclasses import field
from enum import StrEnum
from typing import Self

from kconsole.model.body import Body
from kconsole.model.state import Address, State
from kconsole.model.value_class import value_class


class Readiness(StrEnum):
    """How far a resource is from ready. The values appear in JSON results."""

    READY = "ready"
    PROGRESSING = "progressing"
    TERMINATING = "terminating"
    FAILED = "failed"
    NOT_WAITED = "not-waited"
    """Not known to be ready, and not worth waiting for, as a paused Deployment is."""


@value_class(slots=True)
class Health:
    """A resource's readiness, with a reason for people and a count for a progress bar."""

    readiness: Readiness
    message: str = ""
    done: int = 0
    total: int = 0
    """How many parts, such as replicas, must be ready; 0 where there is nothing to count."""
    cause: Address | None = None
    """The resource to look at for the cause, such as a pod that cannot start."""
    suggested_fix: State | None = None
    """A state that would unblock the wait, for the user to plan if they choose."""
    may_yet_change: bool = False
    """Whether time may overturn it: a silence, a guess, or a failure that may pass.

    A wait does not end on it at once, but it stands if the wait's time runs out.
    """
    pending: bool = False
    """Whether it is not waited for, although it is plainly not in service yet."""
    lacks_image: bool = False
    """Whether what it is to run cannot be fetched, so that it cannot be waiting for a hook."""
    may_relapse: bool = False
    """Whether it is ready by a status that can turn again, so that a run looks once more."""
    old_serving: int | None = None
    """In a rollout, how many ready pods have an earlier template; `done` then counts new ones."""
    live: Body | None = field(default=None, repr=False, compare=False)
    """The resource that was judged, where results show some of its attributes."""

    @classmethod
    def ready(cls, message: str = "", done: int = 0, total: int = 0) -> Self:
        """Describe a ready resource, with `done` of its `total` parts, such as pods, ready."""
        return cls(Readiness.READY, message, done, total)

    @classmethod
    def progressing(cls, message: str, done: int = 0, total: int = 0) -> Self:
        """Describe work under way, with `done` of `total` parts, such as pods, ready so far."""
        return cls(Readiness.PROGRESSING, message, done, total)

    @classmethod
    def failed(cls, message: str, done: int = 0, total: int = 0) -> Self:
        """Describe a failed resource, with `done` of its `total` parts, such as pods, ready."""
        return cls(Readiness.FAILED, message, done, total)

    @classmethod
    def not_waited(cls, message: str = "", *, pending: bool = False) -> Self:
        """Describe a resource that is not worth waiting for; `pending` if not yet in service."""
        # A run does wait a while for a pending one, if it would next prune the old resources.
        return cls(Readiness.NOT_WAITED, message, pending=pending)

    @property
    def ends_wait(self) -> bool:
        """Tell whether a wait ends on this health, be it in success or in failure."""
        return self.readiness not in (Readiness.PROGRESSING, Readiness.TERMINATING)

    @property
    def ok(self) -> bool:
        """Tell whether a wait ends on this health in success."""
        return self.readiness in (Readiness.READY, Readiness.NOT_WAITED)
