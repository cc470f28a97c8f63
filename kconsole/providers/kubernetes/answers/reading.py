"""Reads the objects behind one answer, and keeps count of those that the user may not read."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import TypeVar

from kconsole.model.body import Body
from kconsole.model.errors import ForbiddenError
from kconsole.model.state import Address
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.kinds.network_policy import NetworkPolicies
from kconsole.providers.kubernetes.objects.gvk import NETWORK_POLICY, APIResource, GroupKind

T = TypeVar("T")


class Reader:
    """Sends each request once. A kind that is not served has no objects."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._cache = SingleFlightCache()
        self._forbidden_reads: set[str] = set()

    @property
    def forbidden_reads(self) -> list[str]:
        """Return a sentence for each forbidden read that leaves the answer incomplete."""
        return sorted(self._forbidden_reads)

    def address(self, ref: ObjectRef) -> Address:
        return Address(self.cluster.name, *ref.kind, ref.namespace, ref.name)

    async def objects(
        self, kind: GroupKind, namespace: str = "", *, report_forbidden: bool = True, **query: str
    ) -> list[Body] | None:
        """List a kind; None if that is forbidden, which `report_forbidden` notes for the user."""
        if (api := await self._api(kind)) is None:
            return []
        namespace = namespace if api.namespaced else ""
        key = api.path(namespace), *query.items()
        found = await self._fetch_once(key, lambda: self.cluster.objects(api, namespace, query))
        if found is None and report_forbidden:
            where = f" in {namespace or 'all namespaces'}" if api.namespaced else ""
            self._forbidden_reads.add(f"You may not list {api.plural}{where}.")
        return found

    async def get_as_list(
        self, ref: ObjectRef, *, report_forbidden: bool = True
    ) -> list[Body] | None:
        """Get one object, as a list that is empty if it does not exist; None if it is forbidden."""
        if (api := await self._api(ref.kind)) is None:
            return []

        async def fetch() -> list[Body]:
            found = await self.cluster.client.find(api.path(ref.namespace, ref.name))
            return [found] if found else []

        found = await self._fetch_once(ref, fetch)
        if found is None and report_forbidden:
            self._forbidden_reads.add(f"You may not read {self.address(ref)}.")
        return found

    async def policies(self, namespaces: frozenset[str]) -> NetworkPolicies | None:
        """Index the NetworkPolicies of some namespaces; None if any may not be listed."""

        async def index() -> NetworkPolicies | None:
            lists = await asyncio.gather(*(self.objects(NETWORK_POLICY, ns) for ns in namespaces))
            return (
                None if None in lists else NetworkPolicies(p for each in lists for p in each or ())
            )

        return await self._cache.get(namespaces, index)

    async def _api(self, kind: GroupKind) -> APIResource | None:
        return (await self.cluster.catalog()).find(kind)

    async def _fetch_once(self, key: Hashable, fetch: Callable[[], Awaitable[T]]) -> T | None:
        """Fetch something only once for each key; None if it is forbidden."""

        async def unless_forbidden() -> T | None:
            try:
                return await fetch()
            except ForbiddenError:
                return None

        return await self._cache.get(key, unless_forbidden)
