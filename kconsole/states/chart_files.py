"""Reads a chart's own files, for its name, its CRDs and the template functions that it calls."""

import os
import re
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import field
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from kconsole.model.body import dig
from kconsole.model.errors import InputError
from kconsole.model.text import line_at
from kconsole.model.value_class import value_class
from kconsole.states.folders import CHART, all_files_in, read_text
from kconsole.states.programs import renaming_in_errors
from kconsole.yamlio.reader import decode_text, load_document

_ACTION = re.compile(
    r"""\{\{-?\s*/\*.*?\*/\s*-?\}\}|\{\{((?:"(?:\\.|[^"\\])*"|`[^`]*`|[^"`])*?)\}\}""", re.DOTALL
)
"""A template's comment, or else an action, whose strings may hold anything."""
_STRING = re.compile(r""""(?:\\.|[^"\\])*"|`[^`]*`""")
_WORD = re.compile(r"(?<![\w.$])[A-Za-z]\w*|(?<=\.)APIVersions\b|(?<=\.Release\.)Revision")
"""A function's name, or one of the fields that make a render depend on its cluster."""
_Filter = Callable[[PurePosixPath], bool]


class _File(NamedTuple):
    name: str  # What messages call it.
    path: PurePosixPath  # Its path in the chart, as if every archive were unpacked.
    data: bytes


@value_class()
class ChartFiles:
    """A chart's files: those of a folder, or of an archive that is held in memory."""

    location: str
    """The folder, archive or reference, as the user gave it."""
    archive: bytes = field(default=b"", repr=False)

    @property
    def chart_name(self) -> str:
        name = dig(self.document(CHART), "name")
        if not isinstance(name, str):
            raise InputError(f"{self.name_of(CHART)}:1: the chart has no name")
        return name

    def name_of(self, path: str) -> str:
        """Name a chart's file for messages, without `Path`, which drops a slash of `oci://`."""
        return path if self.location == "." else f"{self.location}/{path}"

    def text(self, path: str) -> str:
        """Return a file's text; empty if there is no such file."""
        if not self.archive:
            file = Path(self.location, path)
            return read_text(file) if os.path.isfile(file) else ""
        found = self.files(is_wanted=lambda each: each == PurePosixPath(path))
        return next((decode_text(data, name) for name, _, data in found), "")

    def document(self, path: str) -> Any:
        """Parse a file; return None if there is no such file."""
        return load_document(self.text(path), self.name_of(path), last_key_wins=True)

    def subchart_names(self) -> set[str]:
        """Return the names of the charts under `charts/`, packed or not."""
        # Every second part of charts/NAME/Chart.yaml.
        return {
            str(dig(load_document(decode_text(data, name), name, last_key_wins=True), "name"))
            for name, _, data in self.files(lambda path: path.parts[::2] == ("charts", CHART))
        }

    def files(self, is_wanted: _Filter) -> Iterator[_File]:
        """Yield the wanted files, those of packed subcharts too."""
        if self.archive:
            for _, path, data in _files_in_archive(self.archive, PurePosixPath(), is_wanted):
                yield from _unpacked(self.name_of(str(path)), path, data, is_wanted)
            return
        for file in all_files_in(Path(self.location)):
            path = PurePosixPath(file.relative_to(self.location))
            with suppress(OSError):
                if path.suffix == ".tgz" or is_wanted(path):
                    yield from _unpacked(str(file), path, file.read_bytes(), is_wanted)

    @contextmanager
    def on_disk(self) -> Iterator[str]:
        """Yield a path at which Helm can read the chart."""
        if not self.archive:
            yield os.path.abspath(self.location)
            return
        with tempfile.NamedTemporaryFile(prefix="kconsole-", suffix=".tgz") as file:
            file.write(self.archive)
            file.flush()
            with renaming_in_errors({file.name: self.location}):
                yield file.name


def functions_called(chart: ChartFiles, values: Mapping[str, str]) -> dict[str, str]:
    """Map each function that a chart may call to the first place that does, as FILE:LINE.

    Subcharts count, packed or not, and so do the texts of values, which `tpl` makes into templates.
    """
    found: dict[str, str] = {}
    for name, text in (*texts_in(chart), *values.items()):
        for action in _ACTION.finditer(text):
            for word in _function_names_in(action[1] or ""):  # A comment has no group 1.
                if word not in found:
                    found[word] = f"{name}:{line_at(text, action.start())}"
    return found


def _function_names_in(action: str) -> Iterator[str]:
    """Yield the function names in a Go template action, and in templates within its strings."""
    yield from _WORD.findall(_STRING.sub(" ", action))
    for string in _STRING.findall(action):  # It may be given to `tpl`.
        for inner in re.findall(r"\{\{(.*?)\}\}", string, re.DOTALL):
            yield from _WORD.findall(inner)


def copy_without_templates(chart: ChartFiles, folder: Path) -> bool:
    """Copy what decides a chart's CRDs, with packed subcharts unpacked. Tell whether it has any."""
    files = [(path, data) for _, path, data in chart.files(_decides_crds)]
    if not any("crds" in path.parts for path, _ in files):
        return False
    # An archive has been through its .helmignore already.
    if not chart.archive and (ignored := chart.text(".helmignore")):
        files.append((PurePosixPath(".helmignore"), ignored.encode()))
    for path, data in files:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return True


def texts_in(chart: ChartFiles) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each file that may go into what the chart renders."""
    files = chart.files(_may_be_rendered)
    return ((name, data.decode(errors="replace")) for name, _, data in files)


def _unpacked(name: str, path: PurePosixPath, data: bytes, is_wanted: _Filter) -> Iterator[_File]:
    """Yield a file as it is or, if it is a packed subchart, the wanted files in it."""
    if path.suffix != ".tgz":
        yield _File(name, path, data)
        return
    for member in _files_in_archive(data, path.with_suffix(""), is_wanted):
        yield from _unpacked(f"{name}/{member.name}", member.path, member.data, is_wanted)


def _files_in_archive(data: bytes, folder: PurePosixPath, is_wanted: _Filter) -> Iterator[_File]:
    """Yield the wanted files, and all packed subcharts, of a chart's archive.

    The archive's top folder is replaced by `folder`. Damage is ignored here, since Helm reports it.
    """
    damaged = (tarfile.TarError, EOFError, OSError, zlib.error)
    with suppress(*damaged), tarfile.open(fileobj=BytesIO(data)) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            parts = PurePosixPath(member.name).parts[1:]
            path, file = folder.joinpath(*parts), archive.extractfile(member)
            is_inside = parts and ".." not in parts
            if file and is_inside and (path.suffix == ".tgz" or is_wanted(path)):
                yield _File(member.name, path, file.read())


def _decides_crds(path: PurePosixPath) -> bool:
    """Tell whether a file is a CRD, or says which subcharts are enabled, at any depth."""
    parts = path.parts
    while parts[0] == "charts" and len(parts) > 2:  # Strip each leading charts/SUBCHART/.
        parts = parts[2:]
    is_crd = parts[0] == "crds" and len(parts) > 1
    return is_crd or parts in (("Chart.yaml",), ("requirements.yaml",), ("values.yaml",))


def _may_be_rendered(path: PurePosixPath) -> bool:
    """Tell whether a chart's file could reach its output: any but docs and hidden files."""
    # helm-docs makes README.md from README.md.gotmpl. Any other .gotmpl may be Helm's to render.
    is_for_people = path.name.lower().endswith((".md", ".md.gotmpl")) or path.name == "NOTES.txt"
    return not is_for_people and not any(part.startswith(".") for part in path.parts)
