"""Presents a cluster's logs, shells and ports to the console."""

from collections.abc import AsyncGenerator, Sequence

from kconsole.model.logs import LogBatch, LogOptions
from kconsole.model.resource import ContainerRef, Resource
from kconsole.model.streams import Port, Terminal
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.informers import InformerPool
from kconsole.providers.kubernetes.streams import shell as shells
from kconsole.providers.kubernetes.streams.forward import Forwarder, declared_ports
from kconsole.providers.kubernetes.streams.merged_logs import MergedLogs
from kconsole.providers.kubernetes.streams.pods import containers_of, is_unwell, pods_behind


class PodAccess:
    """Opens pods' logs, shells and ports. A resource's `live` is its object as last read."""

    _cluster: Cluster
    _informers: InformerPool

    async def containers(self, resource: Resource) -> Sequence[ContainerRef]:
        """List the containers of a pod, or of an object's pods, those of unready pods first."""
        pods = await pods_behind(self._cluster, resource.live)
        pods.sort(key=lambda pod: not is_unwell(pod))
        return [each for pod in pods for each in containers_of(self._cluster, pod)]

    def merged_logs(
        self, resources: Sequence[Resource], options: LogOptions
    ) -> AsyncGenerator[LogBatch]:
        merged = MergedLogs(self._cluster, self._informers, options)
        return merged.batches([each.live for each in resources])

    async def find_shell(self, container: ContainerRef) -> str:
        return await shells.find_shell(self._cluster.client, container)

    async def run_shell(self, container: ContainerRef, shell: str, terminal: Terminal) -> int:
        return await shells.execute(self._cluster.client, container, [shell], terminal)

    def ports(self, resource: Resource) -> Sequence[Port]:
        return declared_ports(resource.live)

    def port_forwarder(self, resource: Resource, port: int) -> Forwarder:
        return Forwarder(self._cluster, self._informers, resource.live, port)
