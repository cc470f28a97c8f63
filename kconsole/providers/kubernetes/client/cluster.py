"""Reading one cluster: its kinds, schemas and objects."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Hashable
from typing import Any, TypeVar

from kconsole.model.body import Body, dig
from kconsole.model.state import Address
from kconsole.providers.kubernetes.client.discovery import CRD, APIResource, Catalog, discover
from kconsole.providers.kubernetes.client.rest import JSON, ApiError, Client, QueryParams
from kconsole.providers.kubernetes.objects.schema import Schema

METADATA_ONLY = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"

T = TypeVar("T")


class SingleFlightCache:
    """Remembers answers, and lets those who ask at the same time share one request."""

    def __init__(self) -> None:
        self._tasks: dict[Hashable, tuple[float, asyncio.Future[Any]]] = {}

    async def get(self, key: Hashable, ask: Callable[[], Awaitable[T]], since: float = 0) -> T:
        """The answer to a question that was asked no earlier than a monotonic time."""
        asked, task = self._tasks.get(key, (0, None))
        failed = task is not None and task.done() and (task.cancelled() or task.exception())
        if task is None or failed or asked < since:
            task = asyncio.ensure_future(ask())
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
            self._tasks[key] = (time.monotonic(), task)
        answer: T = await asyncio.shield(task)
        return answer

    def forget(self) -> None:
        for _, task in self._tasks.values():
            task.cancel()
        self._tasks.clear()


class Cluster:
    def __init__(self, client: Client) -> None:
        self.client = client
        self._cache = SingleFlightCache()

    async def close(self) -> None:
        self._cache.forget()
        await self.client.close()

    def address(self, api: APIResource, namespace: str, name: str) -> Address:
        scope = namespace if api.namespaced else ""
        return Address(self.client.context.server, api.group, api.kind, scope, name)

    def address_of(self, api: APIResource, obj: Body) -> Address:
        return self.address(api, obj["metadata"].get("namespace", ""), obj["metadata"]["name"])

    async def catalog(self, since: float = 0) -> Catalog:
        return await self._cache.get("catalog", lambda: discover(self.client), since)

    async def api(
        self, group: str, kind: str, version: str = "", since: float = 0
    ) -> APIResource | None:
        """A served kind. One that is not known is looked for again, once since a given time."""
        known = (await self.catalog()).find(group, kind, version)
        return known or (await self.catalog(since)).find(group, kind, version)

    async def schema(self, api: APIResource, since: float = 0) -> Schema:
        """A kind's schema; the empty one where the server publishes none."""
        components = await self._components(api.root, since)
        return Schema.of_kind(components, api.group, api.version, api.kind)

    async def defined_schema(self, definition: Body, version: str) -> Schema:
        components = await self._components(f"/apis/{CRD[0]}/v1", 0)
        return Schema.of_definition(definition, version, components)

    async def _components(self, root: str, since: float) -> Body:
        try:
            index = await self._cache.get("openapi", lambda: self.client.get("/openapi/v3"), since)
            url = dig(index, "paths", root[1:], "serverRelativeURL")
            if url is None:
                return {}
            document = await self._cache.get(url, lambda: self.client.get(f"/openapi/v3{root}"))
        except ApiError as error:
            if error.code not in (403, 404):
                raise
            return {}
        return dict(dig(document, "components", "schemas", default={}))

    async def read(self, api: APIResource, address: Address) -> Body | None:
        return await self.client.find(api.path(address.scope, address.name))

    async def pages(
        self, api: APIResource, namespace: str, query: QueryParams | None = None, accept: str = JSON
    ) -> AsyncGenerator[tuple[list[Body], bool]]:
        """A consistent list, a page at a time, each with whether more follow."""
        asked = {"limit": 500, **(query or {})}
        named = {"apiVersion": api.api_version, "kind": api.kind}
        while True:
            page = await self.client.get(api.path(namespace), asked, accept)
            asked["continue"] = dig(page, "metadata", "continue", default="")
            # Items of built-in kinds do not say what they are.
            yield (
                [named | item | named for item in page.get("items") or ()],
                bool(asked["continue"]),
            )
            if not asked["continue"]:
                return

    async def objects(
        self, api: APIResource, namespace: str, query: QueryParams | None = None, accept: str = JSON
    ) -> list[Body]:
        return [obj async for page, _ in self.pages(api, namespace, query, accept) for obj in page]
