"""Caches the answers to requests, and sends each request only once at a time."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class SingleFlightCache:
    """Callers that ask for the same key at the same time share one fetch. Failures are not kept."""

    def __init__(self) -> None:
        self._fetches: dict[Hashable, tuple[float, asyncio.Future[Any]]] = {}

    async def get(self, key: Hashable, fetch: Callable[[], Awaitable[T]], since: float = 0) -> T:
        """Return a key's value, sharing any fetch that is done or under way."""
        started, task = self._fetches.get(key, (0, None))
        failed = task is not None and task.done() and (task.cancelled() or task.exception())
        # Fetch anew if the last fetch failed, or began before the monotonic time `since`.
        if task is None or failed or started < since:
            task = asyncio.ensure_future(fetch())
            # If every caller has been cancelled, asyncio would print the failure as unretrieved.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
            self._fetches[key] = (time.monotonic(), task)
        # The shield keeps one cancelled caller from cancelling the fetch for the others.
        value: T = task.result() if task.done() else await asyncio.shield(task)
        return value

    def clear(self) -> None:
        """Forget every value, and cancel the fetches in flight."""
        for _, task in self._fetches.values():
            task.cancel()
        self._fetches.clear()
