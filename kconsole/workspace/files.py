"""Handles the editor's files: state files, and the text that the user's own editor is given."""

import asyncio
import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from kconsole.model.errors import InputError
from kconsole.model.text import escape_controls
from kconsole.settings import atomic
from kconsole.states import sops
from kconsole.states.folders import read_text
from kconsole.workspace.rescue import rescue
from kconsole.yamlio.reader import decode_text

_EDITOR_EXIT_SECONDS = 2


class ChangedOnDiskError(InputError):
    """Another program has written a file since the editor read it."""


class FileText:
    """A state file that is open in the editor, and the bytes that it had when last read."""

    def __init__(self, path: Path) -> None:
        """Read the file; raise InputError if it is one that the editor would damage."""
        self.path = path
        self._bytes_last_read = self._read()
        self.text = decode_text(self._bytes_last_read, str(path))
        self._check_is_not_encrypted(self._bytes_last_read)
        if escape_controls(unix_text := self.text.replace("\r\n", "\n")) != unix_text:
            raise InputError(f"{path} holds control characters, which the editor would alter.")

    def changed_on_disk(self) -> bool:
        return self._read() != self._bytes_last_read

    def save(self, text: str, *, over_changes: bool = False) -> None:
        """Write the text in the file's own encoding.

        Raise ChangedOnDiskError if the file has changed since it was read, unless `over_changes`.
        """
        with atomic(self.path, encoding=json.detect_encoding(self._bytes_last_read)) as file:
            file.write(text)
            # Check last, just before the temporary file takes the place of the real one.
            self._check_is_not_encrypted(self._read())
            if self.changed_on_disk() and not over_changes:
                raise ChangedOnDiskError(f"{self.path} has changed on disk since you opened it.")
        self._bytes_last_read, self.text = self._read(), text

    def _check_is_not_encrypted(self, stored: bytes) -> None:
        """Raise InputError if these bytes are a file that sops has encrypted."""
        if sops.is_encrypted(
            stored.decode(json.detect_encoding(stored), "replace"), str(self.path)
        ):
            raise InputError(f"{self.path} is encrypted with SOPS. Edit it with 'sops edit'.")

    def _read(self) -> bytes:
        try:
            return self.path.read_bytes()
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from error


async def edit_outside(text: str, report: Callable[[str], None]) -> str:
    """Open a text in $KUBE_EDITOR or $EDITOR, and return the result. It needs the terminal.

    If the editor fails or this is cancelled, what the editor has written is kept elsewhere, its own
    recovery files too, and `report` is told where.
    """
    editor = os.environ.get("KUBE_EDITOR") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="kconsole-") as folder:
        path, edited = Path(folder, "edit.yaml"), None
        with atomic(path) as file:
            file.write(text)
        try:
            await _run_editor([*shlex.split(editor), str(path)])
            edited = read_text(path)
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            raise InputError(f"The editor '{editor}' failed; your text is as it was.") from error
        finally:
            if edited is None:
                _rescue_changes(Path(folder), text, report)
        return edited


def _rescue_changes(folder: Path, original: str, report: Callable[[str], None]) -> None:
    """Keep a copy of each file that the editor has changed or added, and report where it is."""
    for written in sorted(filter(Path.is_file, folder.iterdir())):
        if (content := written.read_bytes()) != original.encode():
            report(rescue(content, written.suffix))


async def _run_editor(command: list[str]) -> None:
    """Run an editor to its end. If cancelled, ask it to stop, and give it a moment to save."""
    process = await asyncio.create_subprocess_exec(*command)
    try:
        if code := await process.wait():
            raise subprocess.CalledProcessError(code, command)
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError, TimeoutError):
                process.terminate()
                async with asyncio.timeout(_EDITOR_EXIT_SECONDS):
                    await process.wait()
