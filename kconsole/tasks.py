"""Starts background tasks so that no failure goes unseen, and lets keys go ahead of them."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

from kconsole.model.crash import crash_report
from kconsole.model.errors import KconsoleError

T = TypeVar("T")

_log = logging.getLogger(__name__)
_running: set[asyncio.Task[Any]] = set()
"""The event loop holds tasks only weakly."""
_KEY_SECONDS = 0.03
_key_is_drawn_at = 0.0


def start_task(work: Coroutine[Any, Any, T], name: str) -> asyncio.Task[T]:
    """Run work that nobody awaits, and log its end. Each front end shows a logged error."""
    task = asyncio.create_task(work, name=name)
    _running.add(task)
    task.add_done_callback(_report_end)
    _log.debug("started %s", name)
    return task


def _report_end(task: asyncio.Task[Any]) -> None:
    _running.discard(task)
    if task.cancelled() or (error := task.exception()) is None:
        _log.debug("%s %s", "stopped" if task.cancelled() else "finished", task.get_name())
    else:
        told = str(error) if isinstance(error, KconsoleError) else crash_report(error)
        _log.error("The background task '%s' failed. %s", task.get_name(), told)


def note_key() -> None:
    """Have `give_way` hold work back for as long as a key takes to be handled and drawn."""
    global _key_is_drawn_at
    _key_is_drawn_at = time.monotonic() + _KEY_SECONDS


async def give_way() -> None:
    """Wait briefly if a key has just been pressed.

    A key passes through many queues, and a busy watch would get a turn at each of them.
    """
    if (left := _key_is_drawn_at - time.monotonic()) > 0:
        await asyncio.sleep(left)
