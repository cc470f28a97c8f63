"""Saves the edits that a crash or a signal would lose, and tells of them at the next start."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from kconsole.model.errors import InputError
from kconsole.model.text import escape_controls
from kconsole.settings import atomic, state_folder


def rescue(content: bytes, suffix: str = ".yaml") -> str:
    """Save an edit in a private file; return a message with its path, or else with its text."""
    path = _rescued_folder() / f"{datetime.now():%Y%m%d-%H%M%S-%f}{suffix}"
    try:
        with atomic(path) as file:
            file.buffer.write(content)
    except InputError:
        return f"Your edit was:\n{escape_controls(content.decode(errors='replace'))}"
    # Nobody may be left to read the message, so an empty file reminds the next start.
    with suppress(InputError), atomic(_reminder_folder() / path.name):
        pass
    return f"Your edit is saved in {path}"


def take_reminders() -> list[str]:
    """Return a message for each edit that was rescued since the last call, and still exists."""
    messages = []
    with suppress(OSError):
        for reminder in sorted(filter(Path.is_file, _reminder_folder().iterdir())):
            if (path := _rescued_folder() / reminder.name).exists():
                messages.append(f"An unsaved edit from an earlier session is in {path}")
            reminder.unlink()
    return messages


def _rescued_folder() -> Path:
    return state_folder() / "rescued"


def _reminder_folder() -> Path:
    return state_folder() / "rescue-reminders"
