"""Finds the files that a state file names, and never one outside the paths that the user gave."""

import os
from collections.abc import Sequence
from pathlib import Path


class SearchPath:
    """The folders that the user gave, in which includes and named manifests are looked up.

    In each method, `origin` is the file that gives the name; None for a text that is no file.
    """

    def __init__(self, roots: Sequence[Path]) -> None:
        self.given_files: set[str] = set()
        """The real paths of the files being loaded, which a link may put outside the folders."""
        self._given_folders = roots

    def folders(self, origin: Path | None) -> list[Path]:
        """List where a name in the file `origin` is looked up: its folder, then the user's."""
        return [*([origin.parent] if origin else []), *self._given_folders]

    def find_file(self, name: str, origin: Path | None) -> Path | None:
        """Find a file by its relative name; None if the given folders do not hold it."""
        candidates = (folder / name for folder in self.folders(origin))
        return next(filter(self._is_allowed_file, candidates), None)

    def find_module(self, module: str, origin: Path | None) -> tuple[Path, Path] | None:
        """Resolve a dotted `include` to its file and the folder it starts from; None if absent.

        Leading dots make it relative to the including file, as in Python.
        """
        dots = len(module) - len(module.lstrip("."))
        stem = module[dots:].removesuffix(".sls").replace(".", "/")
        if dots and origin:
            bases = [origin.parent.joinpath(*[".."] * (dots - 1))]
        else:
            # Reversed, so that the user's folders are tried before the including file's own.
            bases = self.folders(origin)[::-1]
        for base in bases:
            for name in (f"{stem}.sls", f"{stem}/init.sls"):
                if self._is_allowed_file(base / name):
                    return base / name, base
        return None

    def _is_allowed_file(self, path: Path) -> bool:
        """Tell whether a path is a file that was given, or that really lies in a given folder."""
        if not os.path.isfile(path):
            return False
        return os.path.realpath(path) in self.given_files or any(
            path.resolve().is_relative_to(root.resolve()) for root in self._given_folders
        )
