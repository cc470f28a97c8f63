"""Reads, for one editor, the schemas and the names that it asks for."""

from kconsole.providers.kubernetes.client.cluster import Cluster


class KubernetesGuide:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
