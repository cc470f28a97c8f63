"""Holds every use of Textual's private members, so that an upgrade can break only this file."""

from typing import TypeVar

from textual.app import App
from textual.worker import WorkerFailed

ResultT = TypeVar("ResultT")


class QuietCrashApp(App[ResultT]):
    """An app that reports its own crashes. Textual's report prints locals, secrets among them."""

    @property
    def is_exiting(self) -> bool:
        """Return whether the app has stopped, or has been asked to."""
        return self._exit or not self.is_running

    def report_crash(self, error: BaseException) -> None:
        """Record the first unhandled exception, while the screens still exist."""
        raise NotImplementedError

    def _handle_exception(self, error: Exception) -> None:
        if self._exception is None:
            self._exception = error
            self._exception_event.set()
            self.report_crash(error.error if isinstance(error, WorkerFailed) else error)
        self._return_code = 1
        self.panic()
