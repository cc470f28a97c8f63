"""Keys that arrive in a burst act one after another, each on what the one before it left."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from textual.app import App
from textual.events import Event
from textual.message_pump import MessagePump

_PATIENCE = 3
"""Seconds for which keys wait on a slow answer; after that, Esc must work again."""


class Typeahead:
    """Left alone, Textual would send all of `/web` to the list, whose `e` opens the editor."""

    def __init__(self, app: App[Any], deliver: Callable[[Event], Awaitable[None]]) -> None:
        self._app = app
        self._deliver = deliver
        self._keys: asyncio.Queue[Event] = asyncio.Queue()
        self._holds: set[asyncio.Event] = set()

    def add(self, event: Event) -> None:
        self._keys.put_nowait(event)

    async def drained(self) -> None:
        await self._keys.join()

    def hold(self) -> asyncio.Event:
        """Keys wait until this is set, since what they are meant for is not on screen yet."""
        self._holds.add(released := asyncio.Event())
        return released

    def release(self) -> None:
        for held in self._holds:
            held.set()

    async def run(self) -> None:
        while True:
            event = await self._keys.get()
            if self._holds:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_PATIENCE):
                        while held := next((h for h in self._holds if not h.is_set()), None):
                            await held.wait()
                self._holds.clear()
                await self._settle()
            await self._deliver(event)
            await self._settle()
            self._keys.task_done()

    async def _settle(self) -> None:
        """Wait until the key has bubbled up to the app, and its effects have too."""
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                for _ in range(2):
                    start = self._app.focused or self._app.screen
                    for node in start.ancestors_with_self:
                        await _caught_up(node)


async def _caught_up(node: MessagePump) -> None:
    reached = asyncio.Event()
    if node.call_later(reached.set):
        # A screen that is being closed never gets to it.
        while node.is_running and not reached.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(reached.wait(), 0.02)
