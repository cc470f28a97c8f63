"""Defines the two-way streams into a pod: a terminal's, and a forwarded port's."""

from collections.abc import AsyncIterator
from typing import NamedTuple, Protocol

from kconsole.model.errors import TargetError


class TerminalSize(NamedTuple):
    columns: int
    lines: int


class Terminal(Protocol):
    """The user's side of a shell."""

    def input(self) -> AsyncIterator[bytes | TerminalSize]:
        """Yield its size, and then what is typed and each new size."""

    async def write(self, data: bytes) -> None:
        """Show what the shell has printed."""


class Connection(Protocol):
    """The user's side of a forwarded port: one TCP connection."""

    async def read(self) -> bytes:
        """Return the next bytes; none once the other end has sent its last."""

    async def write(self, data: bytes) -> None:
        """Send bytes, and wait while the other end is slow to take them."""


class NoShellError(TargetError):
    """A container's image has no shell."""


class Port(NamedTuple):
    """A TCP port that a pod, a workload or a Service declares."""

    number: int
    name: str = ""


class PortForwarder(Protocol):
    """Carries connections to whichever pod is behind a resource at the time."""

    async def check_rights(self) -> None:
        """Raise ForbiddenError if connections are certain to be refused."""

    async def choose_pod(self) -> str:
        """Name the pod that would get the next connection; raise TargetError if there is none."""

    async def carry(self, connection: Connection) -> None:
        """Join one connection to the pod until either side ends; raise TargetError if it fails."""

    def close(self) -> None:
        """Stop following the pods."""
