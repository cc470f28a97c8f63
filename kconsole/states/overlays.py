"""Builds a kustomization with the user's kustomize, and finds the files that it is built from."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kconsole.model.body import leaves
from kconsole.model.errors import InputError
from kconsole.model.state import State
from kconsole.states.folders import build_file_in, read_text
from kconsole.states.manifests import Warn
from kconsole.states.programs import rendered_states, run_program
from kconsole.yamlio.reader import load_document


def build(kustomization: Path, warn: Warn) -> list[State]:
    """Return a kustomization's states. No plugin, exec function or Helm generator is enabled."""
    if kustomize := shutil.which("kustomize"):
        command = [kustomize, "build"]
    elif kubectl := shutil.which("kubectl"):
        command = [kubectl, "kustomize"]
    else:
        raise InputError(
            f"{kustomization}: it needs kustomize or kubectl, and neither is on the PATH."
        )
    folder = os.path.abspath(kustomization.parent)
    text = run_program(
        [*command, folder], str(kustomization), {**os.environ, "KUBECONFIG": os.devnull}
    )
    return list(rendered_states(text, str(kustomization), warn))


def inputs(kustomization: Path) -> Iterator[Path]:
    """Yield a kustomization, each local file that it names, and the same for its bases."""
    waiting, seen = [kustomization], set()
    while waiting:
        file = waiting.pop()
        if file.resolve() in seen:
            continue
        seen.add(file.resolve())
        yield file
        with suppress(InputError):  # The build says what is wrong.
            for _, value in leaves(load_document(read_text(file), str(file))):
                path = file.parent / str(value).rpartition("=")[2]  # A generator has KEY=FILE.
                if os.path.isfile(path):
                    yield path
                elif os.path.isdir(path) and (base := build_file_in(path)):
                    waiting.append(base)
