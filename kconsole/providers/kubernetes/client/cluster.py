"""Reads one cluster's kinds, schemas and objects."""

import asyncio
import hashlib
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import TypeVar

from kconsole.model.body import Body, dig
from kconsole.model.errors import StateError
from kconsole.model.ready_when import ReadyWhenByKind
from kconsole.model.state import Address
from kconsole.providers.kubernetes.client.answers import ApiError, ApiForbiddenError
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.discovery import discover
from kconsole.providers.kubernetes.client.rest import (
    JSON,
    Client,
    QueryParams,
    WarningHandler,
    ignore_warnings,
)
from kconsole.providers.kubernetes.objects.fields import uid_of
from kconsole.providers.kubernetes.objects.gvk import CRD_API, APIResource, Catalog, GroupKind
from kconsole.providers.kubernetes.objects.schema import Schema

METADATA_ONLY = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"
"""The Accept header for a list without the objects' contents."""
STRICTLY_METADATA = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
"""The same, with no fallback on whole objects."""
SMALL_PAGES = {"limit": 250}
"""The query for a long list that is only looked through, so that little is held at a time."""
_MAX_RELISTS = 10
_CLOCK_TOLERANCE_SECONDS = 3

T = TypeVar("T")


def _namespaced_name(obj: Body) -> str:
    return f"{dig(obj, 'metadata', 'namespace')}/{dig(obj, 'metadata', 'name')}"


class Cluster:
    """A client, with discovery and OpenAPI cached.

    A `since` is a monotonic time: a cached answer from before it is fetched again.
    """

    def __init__(
        self, client: Client, ready_when: ReadyWhenByKind | None = None, name: str = ""
    ) -> None:
        self.client = client
        self.name = name or client.context.name
        """What addresses on this cluster have as their `target`."""
        self.ready_when = ready_when or {}
        """The settings' rules for when this cluster's objects are ready."""
        self._cache = SingleFlightCache()
        self._clock_offset = 0.0  # The seconds by which the server's clock is ahead of ours.

    async def close(self) -> None:
        self._cache.clear()
        await self.client.close()

    async def identity(self) -> str:
        """Return the uid of kube-system; if that is forbidden, a hash of the server and its CA."""
        try:
            return uid_of(await self.client.find("/api/v1/namespaces/kube-system"))
        except ApiForbiddenError:
            context = self.client.context
            file = context.cluster.get("certificate-authority")
            authority = (
                await asyncio.to_thread(Path(file).read_text)
                if file
                else context.cluster.get("certificate-authority-data")
            )
            return hashlib.sha256(f"{context.server} {authority}".encode()).hexdigest()

    async def clock_offset(self) -> float:
        """Return the seconds by which the server's clock is ahead; small changes are ignored."""
        with suppress(ApiError, ValueError):
            date = (await self.client.request("GET", "/version")).date
            offset = parsedate_to_datetime(date).timestamp() - time.time()
            if abs(offset - self._clock_offset) > _CLOCK_TOLERANCE_SECONDS:
                self._clock_offset = offset
        return self._clock_offset

    def address(self, api: APIResource, namespace: str, name: str) -> Address:
        """Build an address on this cluster. A cluster-scoped kind ignores the namespace."""
        scope = namespace if api.namespaced else ""
        return Address(self.name, api.group, api.kind, scope, name)

    def check_is_here(self, address: Address) -> None:
        """Raise StateError for an address on another cluster, lest it reach a namesake here."""
        if address.target not in ("", self.name):
            raise StateError(f"{address} is on '{address.target}', and not on '{self.name}'")

    def address_of(self, api: APIResource, obj: Body) -> Address:
        """Return the address of an object that was read from this cluster."""
        return self.address(api, obj["metadata"].get("namespace", ""), obj["metadata"]["name"])

    async def catalog(self, since: float = 0) -> Catalog:
        """Return the served kinds, discovered again if the last time was before `since`."""
        return await self._cache.get("catalog", lambda: discover(self.client), since)

    async def cached(self, key: str, fetch: Callable[[], Awaitable[T]], since: float) -> T:
        """Return what `fetch` gives, fetched again if the last time was before `since`."""
        return await self._cache.get(key, fetch, since)

    async def api(self, kind: GroupKind, version: str = "", since: float = 0) -> APIResource | None:
        """Find a served kind; if it is unknown, redo any discovery that is older than `since`."""
        known = (await self.catalog()).find(kind, version)
        return known or (await self.catalog(since)).find(kind, version)

    async def schema(self, api: APIResource, since: float = 0) -> Schema:
        """Fetch a kind's OpenAPI schema; the empty one where the server publishes none."""
        components = await self._openapi_schemas(api, since)
        return Schema.of_kind(components, api.group, api.version, api.kind)

    async def schema_from_crd(self, crd: Body, version: str) -> Schema:
        """Build the schema that a CRD gives its objects, with this server's for their metadata."""
        # Any built-in group's document defines ObjectMeta, and a cached one of any age will do.
        return Schema.of_crd(crd, version, await self._openapi_schemas(CRD_API, since=0))

    async def read(
        self, api: APIResource, address: Address, warn: WarningHandler = ignore_warnings
    ) -> Body | None:
        """Get one object; None if it does not exist."""
        self.check_is_here(address)
        return await self.client.find(api.path(address.scope, address.name), warn)

    async def pages(
        self,
        api: APIResource,
        namespace: str,
        query: QueryParams | None = None,
        accept: str = JSON,
        warn: WarningHandler = ignore_warnings,
    ) -> AsyncGenerator[tuple[list[Body], bool]]:
        """List objects a page at a time, yielding each page with whether more follow.

        Where the server has let `continue` expire, list again and skip what was yielded.
        """
        params = {"limit": 500, **(query or {})}
        # Items of built-in kinds do not say what they are.
        type_meta = {"apiVersion": api.api_version, "kind": api.kind}
        seen: set[str] = set()
        restarts = 0
        while True:
            try:
                response = await self.client.request(
                    "GET", api.path(namespace), params, accept=accept
                )
            except ApiError as error:
                if error.code != 410 or not params.pop("continue", "") or restarts == _MAX_RELISTS:
                    raise
                restarts += 1
                continue
            warn(response.warnings)
            page = response.list_page()
            params["continue"] = dig(page, "metadata", "continue", default="")
            # The first `type_meta` puts those keys first, and the second overrides the item's.
            objects = [type_meta | item | type_meta for item in page.get("items") or ()]
            if restarts:
                objects = [obj for obj in objects if _namespaced_name(obj) not in seen]
            if params["continue"]:
                seen.update(map(_namespaced_name, objects))
            yield objects, bool(params["continue"])
            if not params["continue"]:
                return

    async def objects(
        self, api: APIResource, namespace: str, query: QueryParams | None = None, accept: str = JSON
    ) -> list[Body]:
        """List all objects of a kind in a namespace, or with an empty one, in the cluster."""
        return [obj async for page, _ in self.pages(api, namespace, query, accept) for obj in page]

    async def _openapi_schemas(self, api: APIResource, since: float) -> Body:
        """Fetch the schemas of a kind's group version, by name; empty if they may not be read."""
        try:
            index = await self._cache.get("openapi", lambda: self.client.get("/openapi/v3"), since)
            # The index lists paths without their first slash. The URL that it gives holds a hash
            # of the document, and so serves as a cache key that never goes stale.
            url = dig(index, "paths", api.root[1:], "serverRelativeURL")
            if url is None:
                return {}
            document = await self._cache.get(url, lambda: self.client.get(f"/openapi/v3{api.root}"))
        except ApiError as error:
            if error.code not in (403, 404):
                raise
            return {}
        return dict(dig(document, "components", "schemas", default={}))
