"""Carries out a run in the background, and keeps its progress for whichever screen shows it."""

import time
from collections.abc import Callable
from contextlib import aclosing

from kconsole.display import runs
from kconsole.engine.rollout import AnyRun
from kconsole.model.errors import KconsoleError
from kconsole.model.result import Result, RunEvent
from kconsole.tasks import start_task


class BackgroundRun:
    """A plan that is being carried out, or has been, with the latest event of each change."""

    def __init__(self, run: AnyRun, on_end: Callable[["BackgroundRun"], None]) -> None:
        self.run = run
        self.latest_events: dict[int, RunEvent] = {}
        """By the key of each change's state."""
        self.error = ""
        """Why the run as a whole broke off; empty if it has not."""
        self.listeners: set[Callable[[], None]] = set()
        """Called after each event, and at the end."""
        self._started_at = time.monotonic()
        self._ended_at: float | None = None
        self.task = start_task(self._consume_events(on_end), f"run: {run.plan.title}")

    @property
    def running(self) -> bool:
        return self._ended_at is None

    @property
    def elapsed_seconds(self) -> int:
        return int((self._ended_at or time.monotonic()) - self._started_at)

    @property
    def ok(self) -> bool:
        """Return whether nothing has gone wrong so far."""
        return not self.error and all(result.ok for result in self.run.results)

    @property
    def all_written(self) -> bool:
        """Return whether every planned write has been made, though it may not be ready yet."""
        events = (self.latest_events.get(change.state.key) for change in self.run.plan.pending)
        return all(event is not None and _is_written(event) for event in events)

    @property
    def summary(self) -> str:
        """Count the results by outcome, or say why the run broke off."""
        return self.error or runs.summary(self.run.results)

    async def _consume_events(self, on_end: Callable[["BackgroundRun"], None]) -> None:
        """Drive the run to its end, telling the listeners of each event, and note any error."""
        # A crash leaves this in place, so results that all look good cannot pass for a whole run.
        failure = "stopped by an unexpected error"
        try:
            async with aclosing(self.run.events()) as events:
                async for event in events:
                    self.latest_events[event.change.state.key] = event
                    self._notify_listeners()
            failure = ""
        except KconsoleError as error:
            failure = str(error)
        finally:
            self.error, self._ended_at = failure, time.monotonic()
            self._notify_listeners()
            on_end(self)

    def _notify_listeners(self) -> None:
        for listener in list(self.listeners):
            listener()


def _is_written(event: RunEvent) -> bool:
    """Tell whether a change has nothing left to write: it was written, or ended well anyway."""
    return event.written or (isinstance(event, Result) and event.ok)
