"""Notices when the files behind some states change, at a small share of the processor."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

_SHARE_OF_A_CORE = 0.005

_Version = tuple[int, int] | None
"""A file's or folder's time of change and its size; None if it is not there."""


class FileWatch:
    """Polls the times and sizes of files and folders, and walks them again only on a change."""

    def __init__(self, paths: Sequence[str], find_files: Callable[[], Iterable[Path]]) -> None:
        """Watch what `find_files` finds under `paths`. `_files` is None until it is called."""
        self._paths = paths
        self._find_files = find_files
        self._files: dict[str, _Version] | None = None
        self._folders: dict[str, _Version] = {}
        self._next_poll = 0.0

    def has_changed(self) -> bool:
        """Tell whether a file has come, gone or changed since the last call; True on the first."""
        if self._files is not None and not self._any_differs(self._files | self._folders):
            return False
        earlier, self._files = self._files, None  # If the walk raises, the next call walks again.
        # A folder's time changes as files come or go, so watching the folders reveals new files.
        self._folders = _versions(folder for path in self._paths for folder in _folders_in(path))
        self._files = _versions(map(str, self._find_files()))
        parent_folders = {os.path.dirname(file) or "." for file in self._files}
        self._folders = _versions(parent_folders) | self._folders
        return self._files != earlier

    def add(self, files: Iterable[str]) -> None:
        """Watch these files too, such as includes that were found only while loading."""
        if self._files is not None:
            self._files |= _versions(set(files) - self._files.keys())

    def _any_differs(self, known: dict[str, _Version]) -> bool:
        """Tell whether any of these paths has changed; False while it is too soon to poll again.

        The pause grows with the cost of a poll, which keeps polling to a small share of a core.
        """
        if time.monotonic() < self._next_poll:
            return False
        began = time.thread_time()
        differs = _versions(known) != known
        self._next_poll = time.monotonic() + (time.thread_time() - began) / _SHARE_OF_A_CORE
        return differs


def _folders_in(path: str) -> Iterable[str]:
    """Yield a folder and all under it that are not hidden."""
    for folder, subfolders, _ in os.walk(path):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        yield folder


def _versions(paths: Iterable[str]) -> dict[str, _Version]:
    return {path: _version(path) for path in paths}


def _version(path: str) -> _Version:
    """Return a file's modification time and size; None if it is not there."""
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_mtime_ns, found.st_size
