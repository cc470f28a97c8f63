"""Hands the terminal's keys and size to a shell in a pod, while the console has lent it."""

import asyncio
import os
import termios
import tty
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress

from kconsole.model.streams import TerminalSize

_STDIN, _STDOUT = 0, 1
_SIZE_CHECK_SECONDS = 0.1
_RESET_SCREEN_CURSOR_AND_COLOURS = b"\x1b[?1047l\x1b[?25h\x1b[0m"
"""Undoes what a full-screen program leaves behind if its connection breaks."""


class RawTerminal:
    """The user's terminal in raw mode, as a remote shell reads and writes it."""

    def __init__(self) -> None:
        self.typed: asyncio.Queue[bytes] = asyncio.Queue()

    async def input(self) -> AsyncIterator[bytes | TerminalSize]:
        """Yield the typed bytes, and the terminal's size at first and whenever it changes."""
        last_size = None
        while True:
            if (size := TerminalSize(*os.get_terminal_size(_STDIN))) != last_size:
                yield (last_size := size)
            with suppress(TimeoutError):
                async with asyncio.timeout(_SIZE_CHECK_SECONDS):
                    typed = await self.typed.get()
                yield typed

    async def write(self, data: bytes) -> None:
        await asyncio.to_thread(_write_all, data)


@contextmanager
def raw_terminal() -> Iterator[RawTerminal]:
    """Pass every key on as it is typed, ctrl+c too, for the length of the block."""
    loop, terminal, before = asyncio.get_running_loop(), RawTerminal(), termios.tcgetattr(_STDIN)

    def read() -> None:
        """Queue what was typed, or stop listening if the terminal has gone."""
        try:
            terminal.typed.put_nowait(os.read(_STDIN, 4096))
        except OSError:
            loop.remove_reader(_STDIN)

    tty.setraw(_STDIN, termios.TCSADRAIN)
    loop.add_reader(_STDIN, read)
    try:
        yield terminal
    finally:
        loop.remove_reader(_STDIN)
        _write_all(_RESET_SCREEN_CURSOR_AND_COLOURS)  # A full-screen program may have been cut off.
        with suppress(termios.error):  # The terminal may have gone.
            termios.tcsetattr(_STDIN, termios.TCSADRAIN, before)


def _write_all(data: bytes) -> None:
    """Write all of the bytes to the terminal, unless it has gone."""
    with suppress(OSError):
        while data:
            data = data[os.write(_STDOUT, data) :]
