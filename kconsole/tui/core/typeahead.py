"""Delivers a burst of keys one at a time, each to the screen that the one before it left."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from textual.app import App
from textual.events import Event, Key
from textual.message_pump import MessagePump

from kconsole.tasks import note_key, wait_at_most

_LEAVE_KEYS = ("escape", "colon", "ctrl+c")
_WAIT_SECONDS = 3
"""How long keys wait on a slow answer once a way out is among them. Others wait longer."""
_MAX_TIMEOUTS = 5
_MAX_KEYS_PER_REDRAW = 16


class Typeahead:
    """Queues keys, and delivers each only once the one before has had its effect.

    Left alone, Textual would send all of `/web` to the list, whose `e` opens the editor.
    """

    def __init__(self, app: App[Any], deliver: Callable[[Event], Awaitable[None]]) -> None:
        self._app = app
        self._deliver = deliver
        self._keys: asyncio.Queue[Event] = asyncio.Queue()
        self._unblock_events: set[asyncio.Event] = set()
        self._queued_leave_keys = 0

    def add(self, event: Event) -> None:
        """Queue a key or a paste."""
        note_key()  # Holds background work back while someone is typing.
        # While a key such as Esc is queued, the queue gives up sooner on a page that is slow.
        self._queued_leave_keys += _is_leave_key(event)
        self._keys.put_nowait(event)

    async def drained(self) -> None:
        """Wait until every queued key has been handled."""
        await self._keys.join()

    def block(self) -> asyncio.Event:
        """Keep keys queued until the caller sets the returned event, as when a page has opened."""
        self._unblock_events.add(unblock := asyncio.Event())
        return unblock

    def unblock_all(self) -> None:
        """Let the queued keys through, whatever is blocking them."""
        for unblock in self._unblock_events:
            unblock.set()

    async def run(self) -> None:
        """Deliver the queued keys in order, for as long as the app runs."""
        while True:
            event = await self._keys.get()
            if self._unblock_events:  # Something holds keys back, such as a page that is opening.
                await self._wait_for_blocks()
                await self._wait_until_handled()
            if self._keys.empty():
                await self._handle(event)
                continue
            # Keys that come at once are drawn once.
            with self._app.batch_update():
                await self._handle(event)
                for _ in range(_MAX_KEYS_PER_REDRAW):
                    if self._keys.empty() or self._unblock_events:
                        break
                    await self._handle(self._keys.get_nowait())
            self._app.screen.check_idle()  # Has Textual paint what the batch held back.

    async def _handle(self, event: Event) -> None:
        """Deliver one queued key, and wait for its effects."""
        self._queued_leave_keys -= _is_leave_key(event)
        await self._deliver(event)
        await self._wait_until_handled()
        self._keys.task_done()

    async def _wait_for_blocks(self) -> None:
        """Wait until each piece of work that holds keys back has ended, or time out a few times.

        Give up at the first timeout if a key that leaves the page, such as Esc, is queued.
        """
        for _ in range(_MAX_TIMEOUTS):
            with suppress(TimeoutError):
                async with asyncio.timeout(_WAIT_SECONDS):
                    while unset := next((e for e in self._unblock_events if not e.is_set()), None):
                        await unset.wait()
                    break
            if self._queued_leave_keys:
                break
        self._unblock_events.clear()

    async def _wait_until_handled(self) -> None:
        """Wait, for at most a second, until the focused widget and its ancestors are idle.

        It takes two passes: one for the key to bubble up to the app, and one for its effects.
        """
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                for _ in range(2):
                    start = self._app.focused or self._app.screen
                    for node in start.ancestors_with_self:
                        await _wait_for_queued_messages(node)


def _is_leave_key(event: Event) -> bool:
    """Tell whether an event is a key that leaves a page: Esc, `:` or ctrl+c."""
    return isinstance(event, Key) and event.key in _LEAVE_KEYS


async def _wait_for_queued_messages(node: MessagePump) -> None:
    """Wait until a node has handled the messages that it has now, or has stopped."""
    reached = asyncio.Event()
    if node.call_later(reached.set):
        # A screen that is being closed never gets to it.
        while node.is_running and not reached.is_set():
            await wait_at_most(reached, 0.02)
