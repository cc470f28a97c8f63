"""Runs background work: no failure goes unseen, a lost connection is retried, and keys go first."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import aclosing, suppress
from typing import Any, TypeVar

from kconsole.model.crash import crash_report
from kconsole.model.errors import KconsoleError

T = TypeVar("T")

RETRY_SECONDS = 3
"""How long to wait before connecting again."""
_log = logging.getLogger(__name__)
_running: set[asyncio.Task[Any]] = set()
"""The event loop holds tasks only weakly."""
_DRAW_SECONDS, _TYPING_GAP_SECONDS = 0.02, 0.25
_last_key_time = 0.0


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


async def reconnecting(
    connect: Callable[[], AsyncGenerator[T]], seconds: float = RETRY_SECONDS
) -> AsyncGenerator[T | KconsoleError]:
    """Yield a stream's items to its end. If it fails, yield the error, pause and connect again."""
    while True:
        try:
            async with aclosing(connect()) as stream:
                async for item in stream:
                    yield item
            return
        except KconsoleError as error:
            yield error
        await asyncio.sleep(seconds)


async def keep_trying(
    work: Callable[[], Awaitable[None]],
    on_error: Callable[[KconsoleError], None],
    seconds: float = RETRY_SECONDS,
) -> None:
    """Run work until it ends without an error. After each error, report it, pause and run again."""

    async def as_stream() -> AsyncGenerator[None]:
        await work()
        yield None

    async with aclosing(reconnecting(as_stream, seconds)) as outcomes:
        async for error in outcomes:
            if error is not None:
                on_error(error)


def note_key() -> None:
    """Record that a key was just pressed, so that background work pauses for the typing."""
    global _last_key_time
    _last_key_time = time.monotonic()


async def give_way() -> None:
    """Pause background work while the user is typing, so that each key is drawn first.

    A key passes through many queues, and a busy watch would delay it at each. So wait for the
    lull just after a key has been drawn, or until the typing has stopped.
    """
    called_at = time.monotonic()
    while (now := time.monotonic()) < _last_key_time + _TYPING_GAP_SECONDS:
        drawn_at = _last_key_time + _DRAW_SECONDS
        # A lull that began before this call may end at any moment, so wait for the next one.
        if called_at <= drawn_at <= now:
            return
        await asyncio.sleep(_DRAW_SECONDS / 2)
