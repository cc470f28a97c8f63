"""Reads the objects around a plan, sending each request only once."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from kconsole.model.body import Body
from kconsole.model.errors import TargetError
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.cluster import SMALL_PAGES, Cluster
from kconsole.providers.kubernetes.client.rest import JSON
from kconsole.providers.kubernetes.objects.gvk import NODE_API, APIResource
from kconsole.providers.kubernetes.scheduling.demand import Offer

_NODES_MAX_AGE_SECONDS = 30


class Lookups:
    """The lists and reads of one plan. They only add notes, so one that fails is no error."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._cache = SingleFlightCache()
        self._request_slots = asyncio.Semaphore(16)  # Limits the requests in flight.

    async def objects(
        self, api: APIResource, namespace: str, accept: str = JSON, **query: str
    ) -> list[Body] | None:
        """List a kind's objects; None if that fails or is forbidden."""

        async def fetch() -> list[Body] | None:
            """Send the list request; None if it fails."""
            try:
                async with self._request_slots:
                    return await self._cluster.objects(api, namespace, query, accept)
            except TargetError:
                return None

        return await self._cache.get((api.path(namespace), accept, *query.items()), fetch)

    async def visit_pages(
        self, api: APIResource, namespace: str, visit: Callable[[list[Body]], None]
    ) -> None:
        """Pass each page of a list to `visit`, and keep none. A list that fails just ends."""
        with suppress(TargetError):
            async with self._request_slots:
                async for page, _ in self._cluster.pages(api, namespace, SMALL_PAGES):
                    visit(page)

    async def nodes(self) -> list[Offer]:
        """Return what the nodes offer; none if they cannot be listed.

        The answer is cached across plans, since the editor plans again on every keystroke.
        """

        async def fetch() -> list[Offer]:
            """List the nodes, and reduce each to what it offers to pods."""
            return list(map(Offer.of, await self.objects(NODE_API, "") or ()))

        oldest_usable = time.monotonic() - _NODES_MAX_AGE_SECONDS
        return await self._cluster.cached("nodes", fetch, oldest_usable)

    async def named(self, api: APIResource, namespace: str, name: str) -> list[Body] | None:
        """Get one object, as a list that is empty if it does not exist; None if that fails."""
        path = api.path(namespace, name)

        async def fetch() -> list[Body] | None:
            """Send the request: [object] if it exists, [] if not, and None if the request fails."""
            try:
                async with self._request_slots:
                    found = await self._cluster.client.find(path)
            except TargetError:
                return None
            return [found] if found else []

        return await self._cache.get(path, fetch)
