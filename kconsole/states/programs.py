"""Runs the user's Helm, kustomize or sops, and turns what it prints into states."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from kconsole.model.body import dig
from kconsole.model.errors import InputError, rewording_input_errors
from kconsole.model.state import Source, State
from kconsole.states import manifests
from kconsole.yamlio.reader import decode_text

_TIMEOUT_SECONDS = 300


def run_program(
    command: Sequence[str],
    subject: str,
    environment: Mapping[str, str],
    open_files: Sequence[int] = (),
) -> str:
    """Run a program with no shell, and return its output. Raise InputError with its own words."""
    return decode_text(output_of(command, subject, environment, open_files), subject)


def output_of(
    command: Sequence[str],
    subject: str,
    environment: Mapping[str, str],
    open_files: Sequence[int] = (),
) -> bytes:
    """Run a program with no shell, and return its output as bytes.

    If it fails or times out, raise InputError with `subject` and the program's own words.
    """
    name = " ".join((os.path.basename(command[0]), command[1]))
    try:
        ended = subprocess.run(
            command,
            env=environment,
            pass_fds=open_files,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise InputError(f"{subject}: '{name}' did not end in {_TIMEOUT_SECONDS} s") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{subject}: '{name}' could not be started: {error}") from error
    if ended.returncode:
        stderr = ended.stderr.decode(errors="replace").strip() or f"exit code {ended.returncode}"
        raise InputError(f"{subject}: '{name}' failed:\n{stderr}")
    return ended.stdout


@contextmanager
def unnamed_file(data: bytes) -> Iterator[int]:
    """Yield the descriptor of a file that holds these bytes, and that no path leads to."""
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        yield file.fileno()


def renaming_in_errors(names: Mapping[str, str]) -> AbstractContextManager[None]:
    """Make errors show the user's own name in place of each temporary path in `names`."""

    def reword(message: str) -> str:
        for path in sorted(names, key=len, reverse=True):
            message = message.replace(path, names[path])
        return message

    return rewording_input_errors(reword)


def commit_of(file: Path) -> str:
    """Return the commit that is checked out where a file is; empty outside a git repository."""
    git = shutil.which("git")
    if git is None or not os.path.isfile(file):
        return ""
    with suppress(InputError):
        command = [git, "-C", str(file.parent.resolve()), "rev-parse", "--verify", "HEAD"]
        return run_program(command, str(file), os.environ).strip()
    return ""


def rendered_states(documents: Sequence[Any], file: str, warn: manifests.Warn) -> Iterator[State]:
    """Yield the states in a program's output. Its lines are no file's, so errors name objects."""
    for number, document in enumerate(documents, 1):
        source = Source(file, rendered=_name_of(document) or f"document {number}")
        for state in manifests.from_document(document, source, warn):
            yield replace(state, source=Source(file, rendered=_name_of(state.body)))


def _name_of(document: object) -> str:
    """Return "Kind name" for a document, as far as it has them."""
    parts = (dig(document, "kind"), dig(document, "metadata", "name"))
    return " ".join(str(part) for part in parts if part)
