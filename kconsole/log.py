"""Decides where the `kconsole` logger writes: errors always, and everything under `--debug`.

A log line may hold a request's method, path, status and time, and the names of resources and
fields. It never holds a body, a header, or a server's message, any of which may quote a secret.
The loggers of libraries stay off for the same reason.
"""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from kconsole.model.errors import InputError
from kconsole.model.text import escape_controls

_LOGGER = logging.getLogger("kconsole")


class _Formatter(logging.Formatter):
    """Prints an error as it is, and a debug line after its time and module."""

    def format(self, record: logging.LogRecord) -> str:
        text = escape_controls(record.getMessage())
        if record.levelno >= logging.ERROR:
            return text
        when = datetime.fromtimestamp(record.created).time().isoformat("milliseconds")
        return f"{when} {record.module}: {text}"


def enable_debug() -> None:
    """Log every request and decision, until the enclosing `logging_to` ends."""
    _LOGGER.setLevel(logging.DEBUG)


@contextmanager
def logging_to(*handlers: logging.Handler) -> Iterator[None]:
    """Send the log to these handlers alone, and close them afterwards."""
    earlier = _LOGGER.handlers, _LOGGER.level, _LOGGER.propagate
    for handler in handlers:
        handler.setFormatter(_Formatter())
    _LOGGER.handlers, _LOGGER.propagate = list(handlers), False
    try:
        yield
    finally:
        _LOGGER.handlers, level, _LOGGER.propagate = earlier
        _LOGGER.setLevel(level)
        for handler in handlers:
            handler.close()


def stderr_handler() -> logging.Handler:
    """Return the handler for commands, which log to standard error."""
    return logging.StreamHandler(sys.stderr)


def file_handler(folder: Path) -> logging.FileHandler:
    """Create a private log file in a folder, for the console, which owns the terminal."""
    path = folder / f"{datetime.now():%Y%m%d-%H%M%S-%f}.log"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        return logging.FileHandler(path, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
