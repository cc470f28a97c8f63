"""Defines what a run reports: progress while a change is under way, and then its result."""

from collections.abc import Awaitable, Callable
from dataclasses import field
from enum import StrEnum
from typing import TypeAlias

from kconsole.model.body import Body
from kconsole.model.change import Change
from kconsole.model.health import Health
from kconsole.model.value_class import value_class


class Outcome(StrEnum):
    """How a change ended. The values appear in JSON results and in the history."""

    PLANNED = "planned"
    OK = "ok"
    FAILED = "failed"
    TIMEOUT = "timeout"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"


@value_class()
class Applied:
    """The target's answer to a write that it accepted."""

    after: Body | None = field(repr=False)
    """The resource as written, in the form of `Change.after`; None after a delete."""
    live: Body | None = field(default=None, repr=False)
    """The resource as the target returned it, with status and all metadata."""
    comments: tuple[str, ...] = ()
    operation_id: str = ""
    """The target's own name for the operation, by which to follow it."""
    partial: bool = False
    """Whether the rest of the change can be written only once this part is ready."""
    was_ready: bool = False
    """Whether a wait has seen it ready since, so that another must go by a fresh look."""
    wait_until_usable: Callable[[], Awaitable[Body]] | None = field(default=None, repr=False)
    """If other writes cannot rely on this one yet: waits until they can, and returns `live` anew.

    It has no time limit of its own.
    """


@value_class()
class Progress:
    """A change that is under way, with its resource's latest health."""

    change: Change
    health: Health
    written: bool = False
    deadline: float | None = None
    """The monotonic time at which its wait times out; None until it is waited for."""


@value_class()
class Result:
    """A change that has ended. One that turns unwell before its run ends gets another."""

    change: Change
    outcome: Outcome
    reason: str = ""
    """Why the outcome is not success."""
    comments: tuple[str, ...] = ()
    health: Health | None = None
    written: bool = False
    """Whether the target accepted a write, whatever the outcome. An unconfirmed one is False."""
    live: Body | None = field(default=None, repr=False)
    """The resource as the target's answer to the last write had it."""
    log: tuple[str, ...] = ()
    """For a hook that has failed, the end of its log, or why that cannot be read."""

    @classmethod
    def planned(cls, change: Change) -> "Result":
        """Report a change that was only planned, as `kconsole plan` does.

        It counts as failed if it has an error or can be made only in part; but as skipped if the
        error is only that a change which it requires has one.
        """
        failure = Outcome.SKIPPED if change.skipped else Outcome.FAILED
        reason = change.error or change.incomplete_reason
        return cls(change, failure if reason else Outcome.PLANNED, reason, health=change.health)

    @property
    def ok(self) -> bool:
        """Tell whether the change succeeded, or was planned without an error."""
        return self.outcome in (Outcome.PLANNED, Outcome.OK)


RunEvent: TypeAlias = Progress | Result
