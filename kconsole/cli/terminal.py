"""Shares a command's terminal between its live display and a program that must ask something."""

import asyncio
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Protocol

from kconsole.cli.printing import print_message
from kconsole.model.provider import LoginPrompt


class LiveDisplay(Protocol):
    """Something that keeps redrawing the terminal's last lines."""

    def start(self) -> None: ...

    def stop(self) -> None: ...


class Terminal:
    """Lends the terminal to one program at a time, and keeps the live display off it meanwhile."""

    def __init__(self) -> None:
        self._lending_lock = asyncio.Lock()  # Held while another program has the terminal.
        self._display: LiveDisplay | None = None

    def login_prompt(self) -> LoginPrompt:
        """Let a credential plugin print messages, and ask questions if there is a terminal."""
        return LoginPrompt(print_message, self.lend if sys.stdin.isatty() else None)

    @contextmanager
    def showing(self, display: LiveDisplay) -> Iterator[None]:
        """Run a live display for the length of the block, except while the terminal is lent."""
        self._display = display
        if not self._lending_lock.locked():
            display.start()
        try:
            yield
        finally:
            self._display = None
            display.stop()

    @asynccontextmanager
    async def lend(self) -> AsyncIterator[None]:
        """Leave the terminal to another program for the length of the block."""
        async with self._lending_lock:
            if self._display:
                self._display.stop()
            try:
                yield
            finally:
                if self._display:
                    self._display.start()
