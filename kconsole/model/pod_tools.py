"""Defines what copying from and to a container, and attaching to one, give back."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

CopyProgress = Callable[[int, int], None]
"""Takes the bytes that have been copied, and about how many there are in all; 0 if unknown."""


class Copied(NamedTuple):
    """What a copy has made."""

    path: str
    files: int
    size: int
    left_out: Sequence[str] = ()
    """Each says what was not copied, or not whole, and why."""


class Attachment(NamedTuple):
    """What a container's own process offers to whoever attaches to it."""

    takes_input: bool
    has_terminal: bool
    ends_with_input: bool
    """Whether its input is closed for good once the first client leaves."""
