"""State files in the editor: their own text, saved as it was stored and never over a newer one."""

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
    pass


class FileText:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._stored = self._read()
        self.text = decode_text(self._stored, str(path))
        if escape_controls(bare := self.text.replace("\r\n", "\n")) != bare:
            raise InputError(f"{path} holds control characters, which the editor would alter.")

    def changed_on_disk(self) -> bool:
        return self._read() != self._stored

    def save(self, text: str, *, over_changes: bool = False) -> None:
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
    """The text after a turn in the user's own editor, which needs the terminal."""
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
    """Keep an edit that a crash would lose, and say where it is."""
    path = state_folder() / "rescued" / f"{datetime.now():%Y%m%d-%H%M%S-%f}.yaml"
    try:
        with atomic(path) as file:
            file.write(text)
    except InputError:
        return f"Your edit was:\n{escape_controls(text)}"
    return f"Your edit is saved in {path}"
