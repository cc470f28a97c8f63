"""A program on a real pseudo-terminal, and what that terminal shows."""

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
    def __init__(self, *command, size=(120, 40), env=None, emulate=True):
        self.screen = pyte.Screen(*size)
        self.raw = b""
        self._feed = pyte.ByteStream(self.screen).feed if emulate else len
        self._master, own = pty.openpty()
        fcntl.ioctl(own, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdin=own,
            stdout=own,
            stderr=own,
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
        os.close(own)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    @property
    def text(self):
        return "\n".join(self.screen.display)

    def type(self, keys):
        os.write(self._master, keys.encode())

    def read(self, patience):
        """Take in what arrives within so many seconds. False once the program has gone."""
        try:
            if select.select([self._master], [], [], patience)[0]:
                self.raw += (data := os.read(self._master, 2**16))
                self._feed(data)
                return bool(data)
        except OSError:
            return False
        return True

    def until(self, wanted, patience=120):
        deadline = time.monotonic() + patience
        while wanted not in self.text:
            alive = self.read(1)
            assert alive and time.monotonic() < deadline, f"no {wanted!r} in:\n{self.text}"

    def exit_code(self):
        while self.process.poll() is None and self.read(1):
            pass
        return self.process.wait()


def on_terminal(*arguments, **how):
    """kconsole with these arguments."""
    return Terminal(sys.executable, "-m", "kconsole", *arguments, **how)
