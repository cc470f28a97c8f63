"""Tracks how far one change of a run has come, and puts that into words."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from kconsole.model.body import Body
from kconsole.model.change import Action, Change
from kconsole.model.health import Health
from kconsole.model.plan import Until
from kconsole.model.result import Outcome, Result


class StepEndedError(Exception):
    """Ends a step with an outcome other than success."""

    def __init__(self, outcome: Outcome, reason: str) -> None:
        self.outcome = outcome
        self.reason = reason


@dataclass
class RunStep:
    """The progress of one change through a run."""

    change: Change
    write_ended: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once it is written, or never will be."""
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    interruptible: bool = False
    """Whether its task has begun, and so can report a cancel, and has no write in flight."""
    first_written_at: float | None = None
    """The event loop's time at which the target accepted its first write."""
    deadline: float | None = None
    """The event loop's time at which its present wait times out."""
    refused_since: float | None = None
    """Since when it is refused, although the changes that lift the refusal have ended."""
    old_is_gone: bool = False
    """Whether a replace has seen its old resource go."""
    unconfirmed: bool = False
    """Whether its last write got no answer, and may have been made."""
    all_sent: bool = False
    """Whether the target has accepted the last of its writes."""
    write_succeeded: bool = False
    """Whether other writes can rely on it: all of its own are done, or none was needed."""
    succeeded: bool = False
    """Whether it has done all that its plan showed, so that what follows it may go on."""
    needs_new_result: bool = False
    """Whether anything has been reported of it since its last result."""
    live: Body | None = None
    """The resource as the answer to its last write had it."""
    result: Result | None = None
    health: Health | None = None
    comments: list[str] = field(default_factory=list)
    log: Sequence[str] = ()

    @property
    def written(self) -> bool:
        """Tell whether the target has accepted any of its writes, be it only a replace's delete."""
        return self.first_written_at is not None

    @property
    def not_written(self) -> str:
        """Return the words for giving up on the write, of which a part may have been made."""
        return "the rest was not written" if self.written else "not written"

    @property
    def reason_if_cancelled(self) -> str:
        """Say where a cancel leaves the change: before its last write was accepted, or after."""
        if not self.all_sent:
            return self.not_written  # "not written", or "the rest was not written".
        goal = "gone" if self.change.action is Action.DELETE else "ready"
        return f"written, but not seen to be {goal}"

    async def reached(self, until: Until) -> bool:
        """Wait until the change is written or ready, as asked; return False if it never will be."""
        if until is Until.WRITTEN:
            await self.write_ended.wait()
            return self.write_succeeded
        await self.ended.wait()  # A step ends after its write and any wait for readiness.
        return self.succeeded

    def end(self, outcome: Outcome, reason: str) -> Result:
        """Wake the steps that wait for this one's write or end, and build its masked result."""
        self.write_ended.set()
        self.ended.set()
        self.needs_new_result = False  # The result below has all that was reported so far.
        redact = self.change.redact
        self.result = Result(
            self.change,
            outcome,
            redact(reason),
            comments=tuple(map(redact, (*self.comments, *self._where_replace_stopped()))),
            health=self.health and replace(self.health, message=redact(self.health.message)),
            written=self.written,
            live=self.live,
            log=() if self.succeeded else tuple(self.log),
        )
        return self.result

    def _where_replace_stopped(self) -> list[str]:
        """Describe a replace that ends between its two writes; empty for any other step."""
        # A replace is `written` once its delete is accepted, and `all_sent` once its create is too.
        if self.change.action is not Action.REPLACE or not self.written or self.all_sent:
            return []
        if not self.old_is_gone:
            return [
                "The old object's delete was accepted, but it was not seen to go; "
                "no new one was made."
            ]
        create_got_no_answer = self.unconfirmed
        fate = "may have been created" if create_got_no_answer else "was not created"
        return [f"The old object was deleted; the new one {fate}."]
