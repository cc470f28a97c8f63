"""Declares what can be done with a pod's containers beside logs and shells, such as a copy."""

from collections.abc import AsyncGenerator, Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, runtime_checkable

from kconsole.model.resource import ContainerRef, Resource, TableUpdate
from kconsole.model.streams import Terminal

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


@runtime_checkable
class HasPodTools(Protocol):
    """A target whose containers can be listed, attached to, and copied from and to."""

    def watch_containers(self, pod: Resource) -> AsyncGenerator[TableUpdate]:
        """Yield a row for each of a pod's containers, all again whenever one changes."""

    def attachment(self, pod: Resource, container: str) -> Attachment:
        """Say how a container can be attached to."""

    async def attach(self, container: ContainerRef, how: Attachment, terminal: Terminal) -> None:
        """Join a terminal to a container's own process, until that or the terminal's input ends."""

    async def download(
        self, container: ContainerRef, path: str, folder: Path, progress: CopyProgress
    ) -> Copied:
        """Copy a file or a folder into a local folder, and overwrite nothing there."""

    async def may_exist(self, container: ContainerRef, path: str) -> bool:
        """Tell whether a container has a path; True if that cannot be found out."""

    async def upload(
        self, container: ContainerRef, path: Path, folder: str, progress: CopyProgress
    ) -> Copied:
        """Copy a local file or folder into a container's folder, over what has its name."""

    async def run_node_shell(self, container: ContainerRef, terminal: Terminal) -> int:
        """Run a shell on the node of a pod that the operation `node_shell` has made."""
