"""Builds the dependencies that a chart's folder lacks, in a copy of that folder."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kconsole.model.body import Body, dig
from kconsole.states.chart_files import ChartFiles
from kconsole.states.folders import CHART
from kconsole.states.helm import repositories, run_helm
from kconsole.states.mirror import temporary_mirror
from kconsole.states.programs import renaming_in_errors

_FILE_SCHEME = "file://"


class _Dependency(NamedTuple):
    name: str
    repository: str


def lacks_dependencies(folder: Path) -> bool:
    """Tell whether a chart has a dependency that is not in its `charts/`, in any version."""
    wanted = {each.name for each in _dependencies_of(folder)}
    return bool(wanted and wanted - ChartFiles(str(folder)).subchart_names())


def folders_of(chart: Path) -> list[Path]:
    """List a chart's folder and the file:// charts to build for it, dependencies first."""
    seen: set[str] = set()

    def visit(folder: Path) -> Iterator[Path]:
        """Yield the local charts that a folder needs built, and then the folder; each only once."""
        if os.path.realpath(folder) in seen:
            return
        seen.add(os.path.realpath(folder))
        for each in _dependencies_of(folder) if lacks_dependencies(folder) else ():
            local = Path(os.path.normpath(folder / each.repository.removeprefix(_FILE_SCHEME)))
            if each.repository.startswith(_FILE_SCHEME) and os.path.isfile(local / CHART):
                yield from visit(local)
        yield folder

    return list(visit(chart))


def packed_with_dependencies(chart: Path, *, plain_http: bool) -> bytes:
    """Return a chart's archive, with the versions in its Chart.lock if it has one."""
    with temporary_mirror() as mirror, tempfile.TemporaryDirectory(prefix="kconsole-") as packed:
        copies = {folder: mirror.add(folder) for folder in folders_of(chart)}
        for folder in filter(lacks_dependencies, copies):
            _build(folder, copies[folder], plain_http=plain_http)
        run_helm(["package", str(copies[chart]), f"--destination={packed}"], str(chart))
        return next(Path(packed).iterdir()).read_bytes()


def _build(folder: Path, copy: Path, *, plain_http: bool) -> None:
    """Run `helm dependency build` in the copy of a chart's folder.

    Helm refreshes every repository that it knows, so it is told of only those that the chart needs.
    """
    needed = _repositories_for(_dependencies_of(folder), repositories(str(folder)))
    with (
        tempfile.TemporaryDirectory(prefix="kconsole-") as cache,
        renaming_in_errors({f"{cache}/": ""}),
    ):
        config = Path(cache, "repositories.yaml")
        config.touch(mode=0o600)
        config.write_text(json.dumps({"repositories": needed}))
        command = ["dependency", "build", str(copy), *(["--plain-http"] if plain_http else [])]
        command += [f"--repository-config={config}", f"--repository-cache={cache}"]
        run_helm(command, str(folder))


def _repositories_for(dependencies: Sequence[_Dependency], known: Sequence[Body]) -> list[Body]:
    """Pick the user's repositories that are needed, and add those that are given only by URL."""
    needed: list[Body] = []
    for wanted in dict.fromkeys(each.repository.rstrip("/") for each in dependencies):
        if matching := [each for each in known if wanted in _spellings_of(each)]:
            needed += [each for each in matching if each not in needed]
        elif "://" in wanted and not wanted.startswith((_FILE_SCHEME, "oci://")):
            needed.append({"name": f"dependency-{len(needed) + 1}", "url": wanted})
    return needed


def _spellings_of(repository: Body) -> tuple[str, ...]:
    """Return the ways in which a dependency may name a Helm repository: by name, or by URL."""
    name = repository.get("name")
    return f"@{name}", f"alias:{name}", str(repository.get("url")).rstrip("/")


def _dependencies_of(folder: Path) -> list[_Dependency]:
    """Read what a chart depends on. Helm says what is wrong with a list that is ill-formed."""
    files = ChartFiles(str(folder))
    lists = (dig(files.document(name), "dependencies") for name in (CHART, "requirements.yaml"))
    return [
        _Dependency(str(each["name"]), str(each.get("repository") or ""))
        for listed in lists
        if isinstance(listed, list)
        for each in listed
        if dig(each, "name")
    ]
