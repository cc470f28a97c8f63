"""Reads a chart's own files, for its name and for the template functions that it calls."""

import re
import tarfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from io import BytesIO
from pathlib import Path, PurePosixPath

from kconsole.model.body import dig
from kconsole.model.errors import InputError
from kconsole.states.folders import all_files_in, read_text
from kconsole.yamlio.reader import load_document

_ACTION = re.compile(
    r"""\{\{-?\s*/\*.*?\*/\s*-?\}\}|\{\{((?:"(?:\\.|[^"\\])*"|`[^`]*`|[^"`])*?)\}\}""", re.DOTALL
)
"""A template's comment, or else an action, whose strings may hold anything."""
_STRING = re.compile(r""""(?:\\.|[^"\\])*"|`[^`]*`""")
_WORD = re.compile(
    r"(?<![\w.$])[A-Za-z]\w*|(?<=\.)(?:APIVersions|IsInstall|IsUpgrade)\b|(?<=\.Release\.)Revision"
)
"""A function's name, or one of the fields that make a render depend on its cluster."""


def chart_name(chart_yaml: Path) -> str:
    name = dig(load_document(read_text(chart_yaml), str(chart_yaml)), "name")
    if not isinstance(name, str):
        raise InputError(f"{chart_yaml}:1: the chart has no name")
    return name


def functions_called(folder: Path, values: Mapping[str, str]) -> dict[str, str]:
    """Map each function that a chart may call to the first place that does, as FILE:LINE.

    Subcharts count, packed or not, and so do the texts of values, which `tpl` makes into templates.
    """
    found: dict[str, str] = {}
    for name, text in (*_texts_in(folder), *values.items()):
        for action in _ACTION.finditer(text):
            for word in _words(action[1] or ""):
                if word not in found:
                    found[word] = f"{name}:{text.count(chr(10), 0, action.start()) + 1}"
    return found


def _words(action: str) -> Iterator[str]:
    yield from _WORD.findall(_STRING.sub(" ", action))
    for string in _STRING.findall(action):  # It may be given to `tpl`.
        for inner in re.findall(r"\{\{(.*?)\}\}", string, re.DOTALL):
            yield from _WORD.findall(inner)


def _texts_in(folder: Path) -> Iterator[tuple[str, str]]:
    for path in all_files_in(folder):
        with suppress(OSError):
            if _may_be_rendered(PurePosixPath(path.relative_to(folder))):
                yield from _unpacked(str(path), path.read_bytes())


def _unpacked(name: str, data: bytes) -> Iterator[tuple[str, str]]:
    """Yield a file's text, or for a packed subchart, those of its files."""
    if not name.endswith(".tgz"):
        yield name, data.decode(errors="replace")
        return
    with suppress(tarfile.TarError, EOFError), tarfile.open(fileobj=BytesIO(data)) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            file = archive.extractfile(member)
            if file and _may_be_rendered(PurePosixPath(member.name)):
                yield from _unpacked(f"{name}/{member.name}", file.read())


def _may_be_rendered(path: PurePosixPath) -> bool:
    """Leave out what only tells people something. Any other file may be given to `tpl`."""
    is_for_people = path.suffix.lower() in (".md", ".gotmpl") or path.name == "NOTES.txt"
    return not is_for_people and not any(part.startswith(".") for part in path.parts)
