"""Holds every use of Textual's private members, so that an upgrade can break only this file."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, Literal, TypeVar, cast

from textual.app import App
from textual.binding import Binding
from textual.dom import DOMNode
from textual.driver import Driver
from textual.drivers.linux_driver import LinuxDriver
from textual.widgets import OptionList
from textual.worker import WorkerFailed

ResultT = TypeVar("ResultT")

_HANDOVER_SECONDS = 0.0001
"""Lets the writing thread have the GIL at once, and not when the event loop next has no work."""


class _TerminalOutput:
    """The terminal as a file whose writes go nowhere once the terminal has gone."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file

    def write(self, text: str) -> None:
        """Write to the terminal; do nothing if it has gone."""
        with suppress(OSError):
            self._file.write(text)

    def flush(self) -> None:
        """Flush the terminal; do nothing if it has gone."""
        with suppress(OSError):
            self._file.flush()


class _TolerantDriver(LinuxDriver):
    """A driver that outlasts a terminal that is lent or has gone.

    In both cases the thread that writes the output has ended. Textual's own driver would go on
    filling that thread's short queue, and then block the event loop for good.
    """

    def __init__(self, app: App[Any], **options: Any) -> None:
        super().__init__(app, **options)
        # Wrap the output, so that a write to a terminal that has gone does not raise.
        self._file = cast(Any, _TerminalOutput(cast(IO[str], self._file)))

    def write(self, data: str) -> None:
        """Queue output for the writer thread, unless it has ended: a full queue would block."""
        if self._writer_thread and self._writer_thread.is_alive():
            super().write(data)
            # Sleeping releases the GIL, which the thread would else get only once the loop is idle.
            time.sleep(_HANDOVER_SECONDS)

    def resume_application_mode(self) -> None:
        """Take the terminal back after a suspend, unless the app has it already or has quit."""
        # SIGCONT, which comes with every hang-up, also leads here. Resuming a running or ended app
        # would start an input thread that nothing stops, and that keeps the process alive.
        has_quit = self._app._exit or self._app._closing
        if not (has_quit or (self._key_thread and self._key_thread.is_alive())):
            super().resume_application_mode()

    def run_input_thread(self) -> None:
        """Read the keyboard, and end quietly if the terminal has gone."""
        with suppress(OSError):
            super().run_input_thread()


class QuietCrashApp(App[ResultT]):
    """An app that reports its own crashes. Textual's report prints locals, secrets among them."""

    @property
    def is_exiting(self) -> bool:
        """Return whether the app has stopped, or has been asked to."""
        return self._exit or not self.is_running

    def get_driver_class(self) -> type[Driver]:
        """Give Textual a driver that does not hang when the terminal is lent out or has gone."""
        return _TolerantDriver

    def report_crash(self, error: BaseException) -> None:
        """Record the first unhandled exception, while the screens still exist."""
        raise NotImplementedError

    def _handle_exception(self, error: Exception) -> None:
        """Report the first unhandled exception ourselves, and exit without Textual's traceback."""
        if self._exception is None:
            self._exception = error
            self._exception_event.set()
            self.report_crash(error.error if isinstance(error, WorkerFailed) else error)
        self._return_code = 1
        self.panic()


def bind_first(node: DOMNode, bindings: Sequence[Binding]) -> None:
    """Add bindings to one node, each ahead of those that its class has on the same key."""
    by_key = node._bindings.key_to_bindings
    for binding in Binding.make_bindings(reversed(bindings)):
        by_key[binding.key] = [binding, *by_key.get(binding.key, ())]


def _move_page_once_laid_out(self: OptionList, direction: Literal[-1, 1]) -> None:
    """Ignore a page key that is typed ahead of a list's layout, on which Textual would crash."""
    if self.scrollable_content_region:
        _move_page(self, direction)


# A subclass would not do, since Textual's palette makes its own list.
_move_page = OptionList._move_page
OptionList._move_page = _move_page_once_laid_out  # type: ignore[method-assign]
