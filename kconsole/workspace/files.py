"""Handles the editor's files: state files, the user's own editor, and edits saved from a crash."""

import json
import os
import shlex
import subprocess
import tempfile
from datetime import datetime
from pathlib import Path

from kconsole.model.errors import InputError
from kconsole.model.text import escape_controls
from kconsole.settings import atomic, state_folder
from kconsole.states.loading import read_text
from kconsole.yamlio.reader import decode_text


class ChangedOnDiskError(InputError):
    """Another program has written a file since the editor read it."""


class FileText:
    """A state file that is open in the editor, and the bytes that it had when last read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stored = self._read()
        self.text = decode_text(self._stored, str(path))
        if escape_controls(unix_text := self.text.replace("\r\n", "\n")) != unix_text:
            raise InputError(f"{path} holds control characters, which the editor would alter.")

    def changed_on_disk(self) -> bool:
        return self._read() != self._stored

    def save(self, text: str, *, over_changes: bool = False) -> None:
        """Write the text in the file's own encoding.

        Raise ChangedOnDiskError if the file has changed since it was read, unless `over_changes`.
        """
        with atomic(self.path, encoding=json.detect_encoding(self._stored)) as file:
            file.write(text)
            if self.changed_on_disk() and not over_changes:
                raise ChangedOnDiskError(f"{self.path} has changed on disk since you opened it.")
        self._stored, self.text = self._read(), text

    def _read(self) -> bytes:
        try:
            return self.path.read_bytes()
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from error


def edit_outside(text: str) -> str:
    """Open a text in $KUBE_EDITOR or $EDITOR, and return the result. It takes the terminal."""
    editor = os.environ.get("KUBE_EDITOR") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="kconsole-") as folder:
        path = Path(folder, "edit.yaml")
        with atomic(path) as file:
            file.write(text)
        try:
            subprocess.run([*shlex.split(editor), str(path)], check=True)
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            raise InputError(f"The editor '{editor}' failed; your text is as it was.") from error
        return read_text(path)


def rescue(text: str) -> str:
    """Save an edit that a crash would lose; return a message with its path, or else its text."""
    path = state_folder() / "rescued" / f"{datetime.now():%Y%m%d-%H%M%S-%f}.yaml"
    try:
        with atomic(path) as file:
            file.write(text)
    except InputError:
        return f"Your edit was:\n{escape_controls(text)}"
    return f"Your edit is saved in {path}"
