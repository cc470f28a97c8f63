"""Gets a chart from where a PATH says: a folder, an archive, a repository or a registry."""

import os
import re
import shutil
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kconsole.model.chart import ChartOptions
from kconsole.model.errors import InputError
from kconsole.model.masking import redact
from kconsole.model.state import Source, State, Syntax
from kconsole.states.chart_dependencies import (
    folders_of,
    lacks_dependencies,
    packed_with_dependencies,
)
from kconsole.states.chart_files import ChartFiles
from kconsole.states.folders import ARCHIVE_SUFFIXES, CHART, SUFFIXES, all_files_in, read_bytes
from kconsole.states.helm import repositories, run_helm
from kconsole.states.programs import renaming_in_errors

_CHART_NAME = re.compile(r"\w[\w.-]*")
_IN_A_REPOSITORY = re.compile(rf"(\w[^/]*)/{_CHART_NAME.pattern}")
_PASSWORD_IN_URL = re.compile(r"://[^/:]*:([^/]+)@")


class _BuiltChart(NamedTuple):
    modification_times: dict[Path, int]
    archive: bytes


class ChartSources:
    """Fetches each chart once, so that all the plans of a command are made from the same bytes."""

    def __init__(self, options: ChartOptions = ChartOptions()) -> None:
        self._options = options
        self._fetching = threading.Lock()
        """A project loads one app for several contexts at once."""
        self._pulled_archives: dict[str, bytes] = {}
        self._built: dict[Path, _BuiltChart] = {}

    def is_remote(self, path: str) -> bool:
        """Tell whether a path names a chart to pull. One that exists here never does.

        That is an oci:// URL, a bare name with `--repo`, or REPO/NAME for a REPO that Helm knows.
        """
        if path in self._pulled_archives or path.startswith("oci://"):
            return True
        if os.path.lexists(path) or path.lower().endswith((*SUFFIXES, *ARCHIVE_SUFFIXES)):
            return False
        if self._options.repo:
            return bool(_CHART_NAME.fullmatch(path))
        found = _IN_A_REPOSITORY.fullmatch(path)
        if not (found and shutil.which("helm")):
            return False
        repository = found[1]
        return any(each.get("name") == repository for each in repositories(subject=path))

    def is_packed(self, path: str) -> bool:
        """Tell whether a path names a chart's archive, here or elsewhere."""
        is_archive = path.lower().endswith(ARCHIVE_SUFFIXES) and not os.path.isdir(path)
        return is_archive or self.is_remote(path)

    def check_options(self, paths: Sequence[str]) -> None:
        """Raise InputError if `--repo` or `--chart-version` applies to none of these paths."""
        if not (self._options.repo or self._options.chart_version):
            return
        remote = list(filter(self.is_remote, paths))
        if self._options.repo and not any(map(_CHART_NAME.fullmatch, remote)):
            raise InputError(
                "--repo is for a chart that is given by its name alone, and no path is one. "
                "A file or folder of that name here is read in its place."
            )
        if remote:
            return
        if missing := [path for path in paths if path != "-" and not os.path.lexists(path)]:
            raise InputError(
                f"{missing[0]}: no such file or folder, and no chart in a repository that "
                "'helm repo list' shows."
            )
        raise InputError(
            "--chart-version is for a chart in a repository or a registry, and no path is one."
        )

    def from_archive(self, path: str) -> State:
        """Pull or read a packed chart, and return a placeholder state, to be rendered later."""
        with self._fetching:
            if self.is_remote(path) and path not in self._pulled_archives:
                self._pulled_archives[path] = self._pull(path)
        archive = self._pulled_archives.get(path) or read_bytes(Path(path))
        if not archive or ChartFiles(path, archive).document(CHART) is None:
            raise InputError(f"{path}: not a packed chart. 'helm package' makes one.")
        return _state_for(f"{path}/{CHART}", archive)

    def from_folder(self, chart_yaml: Path) -> State:
        """Return the state that stands for a chart's folder, until its cluster is known.

        If its `charts/` lacks dependencies, they are built into an archive, which is reused until a
        file changes.
        """
        folder = chart_yaml.parent
        if not lacks_dependencies(folder):
            return _state_for(str(chart_yaml), archive=b"")
        files = (file for each in folders_of(folder) for file in all_files_in(each))
        modified = {file: file.stat().st_mtime_ns for file in files if file.is_file()}
        with self._fetching:
            if folder not in self._built or self._built[folder].modification_times != modified:
                archive = packed_with_dependencies(folder, plain_http=self._options.plain_http)
                self._built[folder] = _BuiltChart(modified, archive)
        return _state_for(str(chart_yaml), self._built[folder].archive)

    def _pull(self, reference: str) -> bytes:
        """Download a chart's archive with `helm pull`. No error quotes the password in --repo."""
        options = self._options
        command = ["pull", *(["--plain-http"] if options.plain_http else [])]
        command += [f"--version={options.chart_version}"] if options.chart_version else []
        is_bare_name = _CHART_NAME.fullmatch(reference)
        command += [f"--repo={options.repo}"] if is_bare_name else []
        # REPO/NAME may be a mistyped path if a folder REPO exists, and an error then says so.
        may_be_mistyped = not is_bare_name and os.path.isdir(os.path.dirname(reference))
        subject = (
            f"{reference}: no such file or folder. As a chart" if may_be_mistyped else reference
        )
        with (
            tempfile.TemporaryDirectory(prefix="kconsole-") as folder,
            renaming_in_errors({f"{folder}/": ""}),
        ):
            try:
                run_helm([*command, f"--destination={folder}", "--", reference], subject)
            except InputError as error:
                passwords = _PASSWORD_IN_URL.findall(options.repo)
                raise InputError(redact(str(error), passwords)) from None
            return next(map(Path.read_bytes, Path(folder).iterdir()), b"")


def files_of(chart: State) -> ChartFiles:
    """Return the files of the chart that a state stands for."""
    return ChartFiles(os.path.dirname(chart.source.file) or ".", chart.chart_archive)


def _state_for(chart_yaml: str, archive: bytes) -> State:
    """Make the placeholder state for a chart, which is rendered once its cluster is known."""
    return State(
        type="", body={}, syntax=Syntax.CHART, source=Source(chart_yaml), chart_archive=archive
    )
