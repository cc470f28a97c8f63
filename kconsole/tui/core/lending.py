"""Lends the terminal to another program, while the console's runs and watches go on."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from kconsole.tui.core.textual_internals import QuietCrashApp


class TerminalLender:
    """Suspends the console for one borrower at a time, such as $EDITOR or a credential plugin."""

    def __init__(self, app: QuietCrashApp[Any]) -> None:
        self._app = app
        self.drops_keys_before = 0.0
        """The monotonic time before which queued key presses are discarded."""
        self._lock = asyncio.Lock()
        self._borrower: asyncio.Task[Any] | None = None

    @property
    def is_lent(self) -> bool:
        return self._borrower is not None

    @asynccontextmanager
    async def lend(self, *, drops_keys: bool = False) -> AsyncIterator[None]:
        """Suspend the console while the block's program uses the terminal, and then redraw.

        With `drops_keys`, keys that were typed before the suspension are discarded afterwards,
        since they were meant for that program.
        """
        failure, lent_at = None, 0.0
        async with self._lock:
            self._borrower = asyncio.current_task()
            try:
                with self._app.batch_update(), self._app.suspend():
                    lent_at = time.monotonic()
                    try:
                        yield
                    except BaseException as error:  # noqa: BLE001 - raised below
                        failure = error
                    # Textual takes the terminal back only if its block raises nothing. So a failure
                    # is held until then, and an exiting console raises here, to stay suspended.
                    if self._app.is_exiting:
                        raise failure or asyncio.CancelledError
            finally:
                self._borrower = None
                if drops_keys:
                    self.drops_keys_before = lent_at
        if failure:
            raise failure

    async def wait_until_returned(self) -> None:
        """Wait until no program has the terminal."""
        async with self._lock:
            pass

    async def recall(self) -> None:
        """Cancel the task that has borrowed the terminal, if any, and wait for it to clean up."""
        if borrower := self._borrower:
            if not borrower.cancelling():
                borrower.cancel()
            await asyncio.wait([borrower])
