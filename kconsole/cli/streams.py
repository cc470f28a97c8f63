"""Sets up the standard streams so that losing one never stops a command half-way."""

import io
import os
import select
import sys
from contextlib import suppress
from typing import Any, TextIO


class Output(io.FileIO):
    """Standard output or error. From its first failure on, it drops what is written to it."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        """Write some of the bytes, and return how many. A failure is kept in `error`."""
        while self.error is None:
            try:
                return os.write(self.fileno(), data)
            except BlockingIOError:  # Whoever shares the pipe has made it non-blocking.
                select.select([], [self], [])
            except OSError as error:
                self.error = error
        return len(data)


def open_standard_streams() -> Output:
    """Replace standard output and error with UTF-8 streams that never raise; return the first."""
    for descriptor, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if stream is None:
            # The process began with it closed. Fill the descriptor, or a socket would get it. Being
            # read-only, it still fails a write.
            os.dup2(os.open(os.devnull, os.O_RDONLY), descriptor)
    sys.stdin = sys.stdin or open(0, closefd=False)  # noqa: SIM115 - open until exit
    output = Output(1, "w", closefd=False)
    sys.stdout = _as_text(output, line_buffering=output.isatty())
    sys.stderr = _as_text(Output(2, "w", closefd=False), line_buffering=True)
    return output


def _as_text(output: Output, *, line_buffering: bool) -> TextIO:
    """Wrap a stream of bytes as one of UTF-8 text, which escapes what cannot be encoded."""
    return io.TextIOWrapper(
        io.BufferedWriter(output), "utf-8", "backslashreplace", line_buffering=line_buffering
    )


def read_answers_from_terminal() -> None:
    """Point standard input, once it is used up, at the terminal that shows standard error.

    Without such a terminal nobody would see a question, so standard input stays as it is.
    """
    if sys.stderr.isatty():
        with suppress(OSError):
            sys.stdin = open("/dev/tty")  # noqa: SIM115 - open until exit
