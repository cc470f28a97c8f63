"""Runs a program on a real pseudo-terminal, and reads what that terminal shows."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import time

import pyte


class Terminal:
    """A running program and its screen. Without `emulate`, only the bytes in `raw` are kept."""

    def __init__(self, *command, size=(120, 40), env=None, emulate=True):
        self.screen = pyte.Screen(*size)
        self.raw = b""
        self._feed = pyte.ByteStream(self.screen).feed if emulate else len
        self._controller, device = pty.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdin=device,
            stdout=device,
            stderr=device,
            env={
                **os.environ,
                "TERM": "xterm-256color",
                "COLUMNS": str(size[0]),
                "LINES": str(size[1]),
                **(env or {}),
            },
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(device)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._controller)

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        fcntl.ioctl(self._controller, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))

    def hang_up(self):
        """Take the terminal away, as closing its window does."""
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), self._controller)

    @property
    def text(self):
        return "\n".join(self.screen.display)

    def type(self, keys):
        os.write(self._controller, keys.encode())

    def read(self, seconds):
        """Take in what arrives within so many seconds; return False once the program has gone."""
        try:
            if select.select([self._controller], [], [], seconds)[0]:
                self.raw += (data := os.read(self._controller, 2**16))
                self._feed(data)
                return bool(data)
        except OSError:
            return False
        return True

    def until(self, wanted, seconds=120):
        """Wait until the screen shows a text; fail if the program ends or time runs out first."""
        deadline = time.monotonic() + seconds
        while wanted not in self.text:
            alive = self.read(1)
            assert alive and time.monotonic() < deadline, f"no {wanted!r} in:\n{self.text}"

    def exit_code(self):
        """Wait for the program to end, reading its output meanwhile."""
        while self.process.poll() is None and self.read(1):
            pass
        code, seen = self.process.wait(timeout=120), -1
        while seen != len(self.raw):  # What it printed last may still be on its way.
            seen = len(self.raw)
            self.read(0.1)
        return code


def on_terminal(*arguments, **options):
    """Start kconsole with these arguments on a terminal."""
    return Terminal(sys.executable, "-m", "kconsole", *arguments, **options)
