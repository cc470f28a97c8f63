"""Copies the user's folders for a program that would write into them."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kconsole.model.errors import InputError
from kconsole.states.programs import renaming_in_errors


class Mirror:
    """Holds each copy under its whole path, so that relative paths and links between them work."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._added: set[Path] = set()

    def add(self, given: Path) -> Path:
        """Copy a file or folder once, and what its links lead to. Return where the copy is."""
        path = Path(os.path.abspath(given))
        if path not in self._added and not path.is_relative_to(self._root):
            self._added.add(path)
            try:
                self._copy(path)
            except OSError as error:
                raise InputError(f"{path}: {error.strerror}") from error
        return self._path_of_copy(path)

    def _copy(self, path: Path) -> None:
        """Copy a file or a folder. A link on its path is made again, and its target is copied."""
        link = next(filter(os.path.islink, [*reversed(path.parents), path]), None)
        copy = self._path_of_copy(link or path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if link:
            target = Path(os.path.realpath(link))
            if not copy.is_symlink():
                copy.symlink_to(self._path_of_copy(target))
            self.add(target / path.relative_to(link))
        elif path.is_dir():
            copy.mkdir(exist_ok=True)
            for child in filter(_belongs_to_its_folder, path.iterdir()):
                self.add(child)
        elif path.is_file():
            shutil.copyfile(path, copy)

    def _path_of_copy(self, path: Path) -> Path:
        """Return where the copy of an absolute path lies."""
        return self._root / path.relative_to(path.anchor)


@contextmanager
def temporary_mirror() -> Iterator[Mirror]:
    """Yield an empty mirror. An error that names one of its copies names the original instead."""
    with tempfile.TemporaryDirectory(prefix="kconsole-") as folder:
        root = os.path.realpath(folder)
        with renaming_in_errors({root: ""}):
            yield Mirror(Path(root))


def _belongs_to_its_folder(path: Path) -> bool:
    """Tell whether to copy an entry: not a hidden folder, nor a link to a folder that it is in."""
    is_hidden = path.name.startswith(".") and os.path.isdir(path)
    return not is_hidden and not path.parent.is_relative_to(os.path.realpath(path))
