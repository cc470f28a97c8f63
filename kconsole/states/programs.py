"""Runs the user's Helm or kustomize, and turns what it prints into states."""

import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from kconsole.model.body import dig
from kconsole.model.errors import InputError
from kconsole.model.state import Source, State
from kconsole.states import manifests
from kconsole.yamlio.reader import ParseError, decode_text, load_documents

_TIMEOUT_SECONDS = 300


def run_program(
    command: Sequence[str],
    subject: str,
    environment: Mapping[str, str],
    open_files: Sequence[int] = (),
) -> str:
    """Run a program with no shell, and return its output. Raise InputError with its own words."""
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
        said = ended.stderr.decode(errors="replace").strip() or f"exit code {ended.returncode}"
        raise InputError(f"{subject}: '{name}' failed:\n{said}")
    return decode_text(ended.stdout, subject)


def rendered_states(text: str, file: str, warn: manifests.Warn) -> Iterator[State]:
    """Yield the states in a program's output. Its lines are no file's, so errors name objects."""
    try:
        documents = load_documents(text, file, last_key_wins=True)
    except ParseError as error:
        raise InputError(
            f"{file}: in line {error.line} of what it renders: {error.cause}"
        ) from None
    for number, document in enumerate(documents, 1):
        source = Source(file, rendered=_name_of(document) or f"document {number}")
        for state in manifests.from_document(document, source, warn):
            yield replace(state, source=Source(file, rendered=_name_of(state.body)))


def _name_of(document: object) -> str:
    parts = (dig(document, "kind"), dig(document, "metadata", "name"))
    return " ".join(str(part) for part in parts if part)
