"""Starts background tasks in the one way that lets no failure go unseen."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any, TypeVar

from kconsole.model.crash import crash_report
from kconsole.model.errors import KconsoleError

T = TypeVar("T")

_log = logging.getLogger(__name__)
_running: set[asyncio.Task[Any]] = set()
"""The event loop holds tasks only weakly."""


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
