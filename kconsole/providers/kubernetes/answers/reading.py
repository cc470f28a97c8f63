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
        self._unread: set[str] = set()

    @property
    def unread(self) -> list[str]:
        """Say what was needed, and was forbidden."""
        return sorted(self._unread)

    def address(self, ref: ObjectRef) -> Address:
        return Address(self.cluster.name, *ref.kind, ref.namespace, ref.name)

    async def objects(
        self, kind: GroupKind, namespace: str = "", *, needed: bool = True, **query: str
    ) -> list[Body] | None:
        """List a kind; None if that is forbidden, which the answer reports if it is `needed`."""
        if (api := await self._api(kind)) is None:
            return []
        namespace = namespace if api.namespaced else ""
        key = api.path(namespace), *query.items()
        found = await self._once(key, lambda: self.cluster.objects(api, namespace, query))
        if found is None and needed:
            where = f" in {namespace or 'all namespaces'}" if api.namespaced else ""
            self._unread.add(f"You may not list {api.plural}{where}.")
        return found

    async def named(self, ref: ObjectRef, *, needed: bool = True) -> list[Body] | None:
        """Get one object, as a list that is empty if it does not exist; None if it is forbidden."""
        if (api := await self._api(ref.kind)) is None:
            return []

        async def fetch() -> list[Body]:
            found = await self.cluster.client.find(api.path(ref.namespace, ref.name))
            return [found] if found else []

        found = await self._once(ref, fetch)
        if found is None and needed:
            self._unread.add(f"You may not read {self.address(ref)}.")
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

    async def _once(self, key: Hashable, fetch: Callable[[], Awaitable[T]]) -> T | None:
        """Fetch something only once for each key; None if it is forbidden."""

        async def unless_forbidden() -> T | None:
            try:
                return await fetch()
            except ForbiddenError:
                return None

        return await self._cache.get(key, unless_forbidden)
