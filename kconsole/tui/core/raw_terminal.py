"""Hands the terminal's keys and size to a shell in a pod, while the console has lent it."""

import asyncio
import os
import termios
import tty
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress

from kconsole.model.streams import TerminalSize

_INPUT, _OUTPUT = 0, 1
_SIZE_CHECK_SECONDS = 0.1
_RESET = b"\x1b[?1047l\x1b[?25h\x1b[0m"
"""Undoes what a full-screen program leaves behind if its connection breaks."""


class RawTerminal:
    """The user's terminal in raw mode, as a remote shell reads and writes it."""

    def __init__(self) -> None:
        self.typed: asyncio.Queue[bytes] = asyncio.Queue()

    async def input(self) -> AsyncIterator[bytes | TerminalSize]:
        """Yield the typed bytes, and the terminal's size at first and whenever it changes."""
        last_size = None
        while True:
            if (size := TerminalSize(*os.get_terminal_size(_INPUT))) != last_size:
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
    loop, terminal, before = asyncio.get_running_loop(), RawTerminal(), termios.tcgetattr(_INPUT)

    def read() -> None:
        """Queue what was typed, or stop listening if the terminal has gone."""
        try:
            terminal.typed.put_nowait(os.read(_INPUT, 4096))
        except OSError:
            loop.remove_reader(_INPUT)

    tty.setraw(_INPUT, termios.TCSADRAIN)
    loop.add_reader(_INPUT, read)
    try:
        yield terminal
    finally:
        loop.remove_reader(_INPUT)
        _write_all(_RESET)  # Undo a full-screen program's screen, hidden cursor and colours.
        with suppress(termios.error):  # The terminal may have gone.
            termios.tcsetattr(_INPUT, termios.TCSADRAIN, before)


def _write_all(data: bytes) -> None:
    """Write all of the bytes to the terminal, unless it has gone."""
    with suppress(OSError):
        while data:
            data = data[os.write(_OUTPUT, data) :]
