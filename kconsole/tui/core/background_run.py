"""A run as the console follows it, on screen or in the background."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing

from kconsole.display import runs
from kconsole.engine.running import Run
from kconsole.model.errors import KconsoleError
from kconsole.model.result import Result, RunEvent


class BackgroundRun:
    def __init__(self, run: Run, on_end: Callable[["BackgroundRun"], None]) -> None:
        self.run = run
        self.latest: dict[int, RunEvent] = {}
        self.problem = ""
        self.listeners: set[Callable[[], None]] = set()
        self._began = time.monotonic()
        self._ended: float | None = None
        self.task = asyncio.create_task(self._follow(on_end))

    @property
    def running(self) -> bool:
        return self._ended is None

    @property
    def seconds(self) -> int:
        return int((self._ended or time.monotonic()) - self._began)

    @property
    def ok(self) -> bool:
        return not self.problem and all(result.ok for result in self.run.results)

    @property
    def all_written(self) -> bool:
        events = (self.latest.get(change.state.key) for change in self.run.plan.pending)
        return all(e and (e.written or (isinstance(e, Result) and e.ok)) for e in events)

    @property
    def summary(self) -> str:
        return self.problem or runs.summary(self.run.results)

    async def _follow(self, on_end: Callable[["BackgroundRun"], None]) -> None:
        try:
            async with aclosing(self.run.events()) as events:
                async for event in events:
                    self.latest[event.change.state.key] = event
                    self._tell()
        except KconsoleError as error:
            self.problem = str(error)
        finally:
            self._ended = time.monotonic()
            self._tell()
            on_end(self)

    def _tell(self) -> None:
        for listener in list(self.listeners):
            listener()
