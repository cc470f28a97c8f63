"""Builds a kustomization with the user's kustomize, and finds the files that it is built from."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from kconsole.model.body import FieldPath, Step, dig, leaves
from kconsole.model.errors import InputError
from kconsole.model.state import State
from kconsole.states import sops
from kconsole.states.ciphertext import refuse_ciphertext
from kconsole.states.folders import (
    all_files_in,
    build_file_in,
    is_build_file,
    read_bytes,
    read_text,
    refuse_blank_or_lossy_yaml,
)
from kconsole.states.helm import find_helm, helm_environment
from kconsole.states.manifests import Warn
from kconsole.states.mirror import temporary_mirror
from kconsole.states.programs import rendered_states, run_program
from kconsole.yamlio.reader import load_document
from kconsole.yamlio.rendered import documents

_FIELDS_OF_MANIFESTS = ("resources", "patches", "patchesStrategicMerge", "patchesJson6902")
"""Where a kustomization names files of YAML. Those of a generator may hold anything."""
_FIELDS_OF_FOLDERS = (
    "resources",
    "bases",
    "components",
    "generators",
    "transformers",
    "validators",
)
_HELM_IS_TOO_NEW = "unknown shorthand flag: 'c'"
"""Helm 4's answer to `helm version -c`."""


def build(kustomization: Path, warn: Warn) -> list[State]:
    """Return a kustomization's states, built with no plugin, exec function or kubeconfig."""
    name = str(kustomization)
    if kustomize := shutil.which("kustomize"):
        command = [kustomize, "build"]
    elif kubectl := shutil.which("kubectl"):
        command = [kubectl, "kustomize"]
    else:
        raise InputError(f"{name}: it needs kustomize or kubectl, and neither is on the PATH.")
    for field, path in _fields_and_files_named(kustomization):
        _check_input(field, path)
    if any(map(_helm_chart_home, _kustomizations(kustomization))):
        text = _build_with_charts(command, kustomization)
    else:
        folder = os.path.abspath(kustomization.parent)
        text = run_program([*command, folder], name, {**os.environ, "KUBECONFIG": os.devnull})
    states = list(rendered_states(documents(text, name), name, warn))
    # Refuse SOPS ciphertext in the output. The input files serve to say where it came from.
    refuse_ciphertext(states, ((str(path), _text_or_empty(path)) for path in inputs(kustomization)))
    return states


def inputs(kustomization: Path) -> Iterator[Path]:
    """Yield a kustomization and its bases, with the local files and charts that they name."""
    yield from (path for _, path in _fields_and_files_named(kustomization))
    for home in filter(None, map(_helm_chart_home, _kustomizations(kustomization))):
        yield from filter(os.path.isfile, all_files_in(home))


def _check_input(field: Step, path: Path) -> None:
    """Refuse a file that kustomize would misread: blank or lossy YAML, or SOPS ciphertext.

    `field` is the kustomization's field that names the file.
    """
    if field in _FIELDS_OF_MANIFESTS:
        refuse_blank_or_lossy_yaml(read_text(path), str(path))
    if sops.needs_decrypting(_text_or_empty(path), str(path)):
        raise InputError(
            f"{path}: it is encrypted with SOPS, and kustomize would read the ciphertext. "
            "Take it out of the kustomization. A manifest is decrypted as a PATH of its own."
        )


def _build_with_charts(command: list[str], kustomization: Path) -> str:
    """Build a kustomization that has `helmCharts`, and return the output.

    It builds a temporary copy, since kustomize pulls each chart into the folder that names it.
    """
    name = str(kustomization)
    command = [*command, "--enable-helm", f"--helm-command={find_helm(name)}"]
    with temporary_mirror() as mirror, helm_environment() as environment:
        for file in _kustomizations(kustomization):
            folder = file.parent.resolve()
            mirror.add(folder)
            for field_path, value in _fields_of(file):
                if field_path[0] in _FIELDS_OF_FOLDERS and _is_base(folder, value):
                    mirror.add(folder / value)
                elif _is_chart_or_release_name(field_path):
                    _check_is_no_option(value, file)
            if home := _helm_chart_home(folder / file.name):
                mirror.add(home)
        # Point Helm at our temporary cache folder, which has no plugins. Otherwise
        # `helmGlobals.configHome` would let the files choose them.
        environment["HELM_PLUGINS"] = environment["KUBECACHEDIR"]
        copy = mirror.add(kustomization.parent.resolve())
        try:
            return run_program([*command, str(copy)], name, environment)
        except InputError as error:
            if _HELM_IS_TOO_NEW not in str(error):
                raise
            raise InputError(
                f"{name}: this kustomize renders helmCharts with Helm 3 only. "
                "For Helm 4, put kustomize 5.8.1 or later on the PATH."
            ) from error


def _is_base(folder: Path, value: str) -> bool:
    """Tell whether a kustomization's entry names a local folder with a kustomization or a chart."""
    return os.path.isdir(folder / value) and build_file_in(folder / value) is not None


def _is_chart_or_release_name(path: FieldPath) -> bool:
    """Tell whether a field is helmCharts[N].name or helmCharts[N].releaseName."""
    return len(path) == 3 and path[0] == "helmCharts" and path[-1] in ("name", "releaseName")


def _check_is_no_option(word: str, file: Path) -> None:
    """Refuse a chart's or a release's name that Helm would take for an option."""
    if word.startswith("-"):
        raise InputError(f"{file}: '{word}' in helmCharts is no name: it starts with a dash.")


def _helm_chart_home(kustomization: Path) -> Path | None:
    """Return the folder in which a kustomization keeps its `helmCharts`; None if it has none."""
    document = _document(kustomization)
    home = dig(document, "helmGlobals", "chartHome", default="charts")
    return kustomization.parent / str(home) if dig(document, "helmCharts") else None


def _kustomizations(kustomization: Path) -> list[Path]:
    """List a kustomization and its local bases."""
    return [path for _, path in _fields_and_files_named(kustomization) if is_build_file(path)]


def _fields_and_files_named(kustomization: Path) -> Iterator[tuple[Step, Path]]:
    """Yield each local file that a kustomization or its bases name, with the field that does.

    The kustomizations themselves come under `resources`.
    """
    waiting, seen = [kustomization], set()
    while waiting:
        file = waiting.pop()
        if file.resolve() in seen:
            continue
        seen.add(file.resolve())
        yield "resources", file
        for field_path, value in _fields_of(file):
            path = file.parent / value.rpartition("=")[2]  # A generator has KEY=FILE.
            if os.path.isfile(path):
                yield field_path[0], path
            elif os.path.isdir(path):
                with suppress(InputError):
                    waiting += filter(None, [build_file_in(path)])


def _fields_of(kustomization: Path) -> Iterator[tuple[FieldPath, str]]:
    """Yield every scalar in a kustomization, as text, with its path."""
    return ((at, str(value)) for at, value in leaves(_document(kustomization)) if at)


def _document(kustomization: Path) -> Any:
    """Parse a kustomization; None if that fails."""
    with suppress(InputError):  # The build says what is wrong.
        return load_document(read_text(kustomization), str(kustomization), last_key_wins=True)
    return None


def _text_or_empty(path: Path) -> str:
    """Read a file that need not be text. The build says if it cannot be read."""
    with suppress(InputError):
        return read_bytes(path).decode(errors="replace")
    return ""
