"""Finds the state files under the given paths, through symbolic links too."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from kconsole.model.errors import InputError

SUFFIXES = (".yaml", ".yml", ".json", ".sls")


def files_in(
    paths: Sequence[str], warn: Callable[[str], None] = lambda _: None
) -> Iterator[tuple[Path, Path]]:
    """Yield each state file under the paths, with the given folder that it was found through."""
    for path in (Path(each) for each in paths if each != "-"):
        if os.path.isdir(path):
            yield from ((file, path) for file in _walk(path, warn))
        else:
            yield path, path.parent


def _walk(root: Path, warn: Callable[[str], None]) -> Iterator[Path]:
    """Yield the state files that are not hidden, reading each folder once.

    Linked folders come last, so that one which is also here under its own name keeps that name.
    """

    def raise_input_error(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}") from error

    tops, seen = [root], set()
    for top in tops:
        for folder, subfolders, names in os.walk(top, onerror=raise_input_error):
            real = Path(folder).resolve()
            if real in seen:
                subfolders.clear()
                continue
            seen.add(real)
            subfolders[:] = _visible(subfolders)
            for link in filter(os.path.islink, (Path(folder, name) for name in subfolders)):
                if not any(each.is_relative_to(link.resolve()) for each in (real, root.resolve())):
                    tops.append(link)
                elif link.resolve() not in seen:
                    warn(f"{link} is not read: it links to a folder that it is in")
            for path in (Path(folder, name) for name in _visible(names)):
                if path.name.lower().endswith(SUFFIXES):
                    yield path
                elif os.path.islink(path) and not os.path.exists(path):
                    warn(f"{path} is not read: it is a broken link to {os.readlink(path)}")


def _visible(names: Sequence[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))
