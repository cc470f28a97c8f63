"""Reads what Helm prints: documents, each under a comment that names its template."""

import re
from collections.abc import Iterator
from typing import Any

from kconsole.model.errors import InputError
from kconsole.yamlio.reader import ParseError, load_documents

_SOURCE = re.compile(r"^---\r?\n# Source: (.*?)\r?\n", re.MULTILINE)


def pieces(text: str) -> Iterator[tuple[str, str]]:
    """Yield each template's name with its output. What comes before any has an empty name."""
    # Splitting at Helm's `# Source: NAME` lines keeps each NAME, so names and texts alternate.
    parts = ["", *_SOURCE.split(text)]
    return zip(parts[::2], parts[1::2], strict=True)


def joined(source: str, text: str) -> str:
    """Put a template's output under the comment by which Helm names it, if it has a name."""
    return f"---\n# Source: {source}\n{text}" if source else text


def documents(text: str, file: str) -> list[Any]:
    """Parse what Helm or kustomize has rendered from `file`.

    An error says that its line is one of the rendered text, since the file has no such line.
    """
    try:
        return load_documents(text, file, last_key_wins=True)
    except ParseError as error:
        raise InputError(
            f"{file}: in line {error.line} of what it renders: {error.cause}"
        ) from None
