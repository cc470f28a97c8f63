"""Declares what a provider tells the editor about fields, and about the names that exist."""

from typing import Protocol


class FieldGuide(Protocol):
    """Answers one editor's questions about a target."""
