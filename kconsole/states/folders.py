"""Finds the state files under the given paths, through symbolic links too."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from kconsole.model.errors import InputError
from kconsole.model.text import join_truncated
from kconsole.yamlio.reader import MAX_BYTES, check_no_text_is_lost, decode_text, is_blank

SUFFIXES = (".yaml", ".yml", ".json", ".sls")
ARCHIVE_SUFFIXES = (".tgz", ".tar.gz")
CHART = "Chart.yaml"
STDIN = "<stdin>"
"""What messages call standard input."""
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_API_VERSION = re.compile(r"""^["']?apiVersion["']?:\s*["']?([^\s"']+)""", re.MULTILINE)
_KIND = re.compile(r"""^["']?kind["']?:""", re.MULTILINE)
_MOST_NAMED = 12


def read_text(path: Path) -> str:
    """Read a file in any Unicode encoding; raise InputError if it is unreadable or too large."""
    return decode_text(read_bytes(path), str(path))


def read_bytes(path: Path) -> bytes:
    """Read a file; raise InputError if it is unreadable or too large."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        if os.path.islink(path) and not os.path.exists(path):
            raise InputError(f"{path}: a broken link to {os.readlink(path)}") from error
        raise InputError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path}: not a possible file name") from error
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB")
    return data


def empty_input_error(name: str) -> InputError:
    """Refuse a blank file or pipe: what it should have held would look removed, and be pruned."""
    return InputError(
        f"{name} is empty, as if the command that should fill it had failed. "
        "If it is meant to be empty, put a comment in it."
    )


def refuse_blank_or_lossy_yaml(text: str, name: str) -> None:
    """Refuse YAML that Helm or kustomize would misread in silence: blank, or with dropped text."""
    if is_blank(text):
        raise empty_input_error(name)
    check_no_text_is_lost(text, name)


def files_in(
    paths: Sequence[str], warn: Callable[[str], None] = lambda _: None
) -> Iterator[tuple[Path, Path]]:
    """Yield each state file under the paths, with the given folder that it was found through.

    Of a chart or a kustomization, yield only its Chart.yaml or kustomization file. Raise InputError
    for a folder that holds several: they are alternatives more often than parts of one whole.
    """
    for path in (Path(each) for each in paths if each != "-"):
        if not os.path.isdir(path):
            yield path, path.parent
            continue
        files = list(_walk(path, warn))
        if len(built := [str(file.parent) for file in files if is_build_file(file)]) > 1:
            raise InputError(
                f"{path} holds {len(built)} overlays or charts, which are never applied together. "
                f"Name one: {join_truncated(built, _MOST_NAMED)}"
            )
        yield from ((file, path) for file in files)


def is_build_file(path: Path) -> bool:
    """Tell whether a file is a Chart.yaml or a kustomization, by its name and its content."""
    if path.name not in (CHART, *_KUSTOMIZATIONS) or not os.path.isfile(path):
        return False
    text = read_text(path)
    # A manifest may have such a name too. Its `kind` or `apiVersion` gives it away.
    if path.name == CHART:
        return not _KIND.search(text)
    found = _API_VERSION.search(text)
    return found is None or found[1].startswith("kustomize.config.")


def build_file_in(folder: Path) -> Path | None:
    """Return a folder's Chart.yaml or kustomization; None if it has neither."""
    found = list(filter(is_build_file, (folder / name for name in (CHART, *_KUSTOMIZATIONS))))
    if len(found) > 1 and found[0].name == CHART:
        raise InputError(
            f"{folder} is both a chart and a kustomization. Name {found[0]} or {found[1]}."
        )
    return next(iter(found), None)


def all_files_in(folder: Path) -> Iterator[Path]:
    """Yield every file under a folder that is not hidden, through links too, each folder once."""
    seen = set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        is_new = os.path.realpath(parent) not in seen
        seen.add(os.path.realpath(parent))
        subfolders[:] = _visible(subfolders) if is_new else []
        yield from (Path(parent, name) for name in _visible(names) if is_new)


def _walk(root: Path, warn: Callable[[str], None]) -> Iterator[Path]:
    """Yield the state files that are not hidden, reading each folder once.

    Of a chart or a kustomization, yield only the file that makes it one. Linked folders come last,
    so that one which is also here under its own name keeps that name.
    """

    def raise_input_error(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}") from error

    folders_to_walk, seen = [root], set()
    for top in folders_to_walk:
        for folder, subfolders, names in os.walk(top, onerror=raise_input_error):
            real = Path(folder).resolve()
            if real in seen:
                subfolders.clear()
                continue
            seen.add(real)
            if build_file := build_file_in(Path(folder)):
                subfolders.clear()
                yield build_file
                continue
            subfolders[:] = _visible(subfolders)
            for link in filter(os.path.islink, (Path(folder, name) for name in subfolders)):
                is_to_ancestor = any(
                    each.is_relative_to(link.resolve()) for each in (real, root.resolve())
                )
                if not is_to_ancestor:
                    folders_to_walk.append(link)
                elif link.resolve() not in seen:
                    warn(f"{link} is not read: it links to a folder that it is in")
            for path in (Path(folder, name) for name in _visible(names)):
                if path.name.lower().endswith(SUFFIXES):
                    yield path
                elif os.path.islink(path) and not os.path.exists(path):
                    warn(f"{path} is not read: it is a broken link to {os.readlink(path)}")


def _visible(names: Sequence[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))
