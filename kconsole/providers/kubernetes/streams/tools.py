"""Presents a pod's containers to the console: their list, attach, copy, and a node's shell."""

from collections.abc import AsyncGenerator
from pathlib import Path

from kconsole.model.pod_tools import Attachment, Copied, CopyProgress
from kconsole.model.resource import ContainerRef, Resource, TableUpdate
from kconsole.model.streams import Terminal
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.informers import InformerPool
from kconsole.providers.kubernetes.streams import attaching, container_rows
from kconsole.providers.kubernetes.streams.shell import execute

_ENTER_THE_NODE = """
for shell in /bin/bash /bin/sh; do
  chroot /host $shell -c : 2>/dev/null && exec chroot /host $shell -l
done
echo "This node has no shell of its own. Its files are under /host."
exec sh
"""


class PodTools:
    """Attaches to containers, and copies files. A resource's `live` is its object as last read."""

    _cluster: Cluster
    _informers: InformerPool

    def watch_containers(self, pod: Resource) -> AsyncGenerator[TableUpdate]:
        return container_rows.watch_containers(self._cluster, self._informers, pod.live)

    def attachment(self, pod: Resource, container: str) -> Attachment:
        """Read a container's stdin, tty and stdinOnce, which decide how to attach to it."""
        return attaching.attachment(pod.live, container)

    async def attach(self, container: ContainerRef, how: Attachment, terminal: Terminal) -> None:
        """Join the terminal to a container's process. `how` has its stdin and tty settings."""
        await attaching.attach(self._cluster.client, container, how, terminal)

    async def download(
        self, container: ContainerRef, path: str, folder: Path, progress: CopyProgress
    ) -> Copied:
        from kconsole.providers.kubernetes.streams.copying import download

        return await download(self._cluster.client, container, path, folder, progress)

    async def may_exist(self, container: ContainerRef, path: str) -> bool:
        """Tell whether a path may exist in a container: False only if it is known not to."""
        from kconsole.providers.kubernetes.streams.copying import may_exist

        return await may_exist(self._cluster.client, container, path)

    async def upload(
        self, container: ContainerRef, path: Path, folder: str, progress: CopyProgress
    ) -> Copied:
        from kconsole.providers.kubernetes.streams.copying import upload

        return await upload(self._cluster.client, container, path, folder, progress)

    async def run_node_shell(self, container: ContainerRef, terminal: Terminal) -> int:
        """Run the node's shell by chroot, in a container that has the node's root at /host."""
        command = ["sh", "-c", _ENTER_THE_NODE]
        return await execute(self._cluster.client, container, command, terminal)
