"""Starts background tasks so that no failure goes unseen, and lets keys go ahead of them."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from kconsole.model.crash import crash_report
from kconsole.model.errors import KconsoleError

T = TypeVar("T")

_log = logging.getLogger(__name__)
_running: set[asyncio.Task[Any]] = set()
"""The event loop holds tasks only weakly."""
_DRAW_SECONDS, _NEXT_KEY_SECONDS = 0.02, 0.25
_last_key = 0.0


def start_task(work: Coroutine[Any, Any, T], name: str) -> asyncio.Task[T]:
    """Run work that nobody awaits, and log its end. Each front end shows a logged error."""
    task = asyncio.create_task(work, name=name)
    _running.add(task)
    task.add_done_callback(_report_end)
    _log.debug("started %s", name)
    return task


def _report_end(task: asyncio.Task[Any]) -> None:
    """Release a background task that has ended, and log that; as an error if it failed."""
    _running.discard(task)
    if task.cancelled() or (error := task.exception()) is None:
        _log.debug("%s %s", "stopped" if task.cancelled() else "finished", task.get_name())
    else:
        cause = str(error) if isinstance(error, KconsoleError) else crash_report(error)
        _log.error("The background task '%s' failed. %s", task.get_name(), cause)


async def wait_at_most(event: asyncio.Event, seconds: float) -> bool:
    """Wait until an event is set, or for so long, and tell whether it is set."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


def note_key() -> None:
    """Have `give_way` hold work back, since someone is at the keyboard."""
    global _last_key
    _last_key = time.monotonic()


async def give_way() -> None:
    """While keys follow each other, wait for the moment just after one has been drawn.

    A key passes through many queues, and a busy watch would otherwise get in at each of them.
    """
    asked = time.monotonic()
    while (now := time.monotonic()) < _last_key + _NEXT_KEY_SECONDS:
        if asked <= _last_key + _DRAW_SECONDS <= now:
            return
        await asyncio.sleep(_DRAW_SECONDS / 2)
