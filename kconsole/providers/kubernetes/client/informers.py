"""Live copies of collections, shared so that hundreds of waits need only a few watches."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace

import msgspec

from kconsole.model.body import Body, dig
from kconsole.model.errors import TargetError
from kconsole.model.state import Address
from kconsole.providers.kubernetes.client.cluster import METADATA_ONLY, SingleFlightCache
from kconsole.providers.kubernetes.client.discovery import APIResource
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.client.watch import ListChunk, list_and_watch
from kconsole.providers.kubernetes.objects.fields import name_selector

_LINGER = 3
"""Seconds that an unused mirror stays, since the next wait often wants the same one."""
_CROWD = 500
_MOST_NARROW = 8
"""In a crowd of objects, so many topics may each have a watch of their own."""


def by_name(obj: Body) -> Hashable:
    return str(obj["metadata"]["name"])


@dataclass(frozen=True)
class WatchScope:
    api: APIResource
    namespace: str
    topic_of: Callable[[Body], Hashable] = by_name
    """Sorts objects into topics, so that a change wakes only those whom it concerns."""
    fields: str = ""
    labels: str = ""

    @classmethod
    def of_one(cls, api: APIResource, address: Address) -> "WatchScope":
        return cls(api, address.scope, fields=name_selector(address.name))

    @property
    def whole(self) -> "WatchScope":
        return replace(self, fields="", labels="")


class Informer:
    def __init__(self, client: Client, collection: WatchScope) -> None:
        self.listeners: dict[Hashable, set[asyncio.Event]] = defaultdict(set)
        self.topics: dict[Hashable, dict[str, Body]] = defaultdict(dict)
        self.current = False
        self.tried = asyncio.Event()
        self._collection = collection
        self._topic_by_name: dict[str, Hashable] = {}
        self.task = asyncio.create_task(self._follow(client))

    async def _follow(self, client: Client) -> None:
        wanted = self._collection
        query = {"fieldSelector": wanted.fields, "labelSelector": wanted.labels}
        news = list_and_watch(client, wanted.api.path(wanted.namespace), query)
        async with aclosing(news):
            async for each in news:
                if isinstance(each, list):
                    for event in each:
                        self._keep(msgspec.json.decode(event.object), event.type == "DELETED")
                    continue
                self.current = isinstance(each, ListChunk) and each.last
                if isinstance(each, ListChunk):
                    if each.first:
                        self.topics.clear()
                    for obj in msgspec.json.decode(each.raw).get("items") or ():
                        self._keep(obj, False)
                if self.current or not isinstance(each, ListChunk):
                    self.tried.set()
                    for topic in self.listeners:
                        self._wake(topic)

    def _keep(self, obj: Body, deleted: bool) -> None:
        name, api = dig(obj, "metadata", "name"), self._collection.api
        if (earlier := self._topic_by_name.pop(name, None)) is not None:
            self.topics[earlier].pop(name, None)
            self._wake(earlier)
        if not deleted:
            topic = self._topic_by_name[name] = self._collection.topic_of(obj)
            self.topics[topic][name] = {**obj, "apiVersion": api.api_version, "kind": api.kind}
            self._wake(topic)

    def _wake(self, topic: Hashable) -> None:
        for listener in self.listeners.get(topic, ()):
            listener.set()


class InformerPool:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._open: dict[WatchScope, Informer] = {}
        self._cache = SingleFlightCache()

    async def choose_scope(self, part: WatchScope) -> WatchScope:
        """The whole, which others can share, unless it is a crowd of which few are wanted."""
        whole = part.whole
        if part == whole or whole in self._open:
            return whole

        async def is_crowd() -> bool:
            with suppress(TargetError):
                path = whole.api.path(whole.namespace)
                page = await self._client.get(path, {"limit": 1}, METADATA_ONLY)
                return bool(dig(page, "metadata", "remainingItemCount", default=0) >= _CROWD)
            return False

        if not await self._cache.get(whole, is_crowd, since=time.monotonic() - 60):
            return whole
        parts = [each for each in self._open if each.whole == whole]
        return part if part in parts or len(parts) < _MOST_NARROW else whole

    def listen(self, collection: WatchScope, topic: Hashable, listener: asyncio.Event) -> Informer:
        if collection not in self._open:
            self._open[collection] = Informer(self._client, collection)
        self._open[collection].listeners[topic].add(listener)
        return self._open[collection]

    def leave(self, collection: WatchScope, topic: Hashable, listener: asyncio.Event) -> None:
        if informer := self._open.get(collection):
            informer.listeners[topic].discard(listener)
            if not informer.listeners[topic]:
                del informer.listeners[topic]
            if not informer.listeners:
                asyncio.get_running_loop().call_later(_LINGER, self._drop_if_unused, collection)

    async def close(self) -> None:
        tasks = [informer.task for informer in self._open.values()]
        self._open.clear()
        self._cache.forget()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _drop_if_unused(self, collection: WatchScope) -> None:
        if collection in self._open and not self._open[collection].listeners:
            self._open.pop(collection).task.cancel()


class Subscription:
    """One listener's view of any number of mirrors."""

    def __init__(self, informers: InformerPool) -> None:
        self._informers = informers
        self._news = asyncio.Event()
        self._news.set()
        self._heard: set[tuple[WatchScope, Hashable]] = set()
        self._chosen: dict[WatchScope, WatchScope] = {}

    def close(self) -> None:
        for collection, topic in self._heard:
            self._informers.leave(collection, topic, self._news)

    async def get(self, collection: WatchScope, topic: Hashable) -> list[Body] | None:
        """The objects of a topic, from now on listened to; None while they cannot be watched."""
        self._heard.add((collection, topic))
        informer = self._informers.listen(collection, topic, self._news)
        await informer.tried.wait()
        return list(informer.topics.get(topic, {}).values()) if informer.current else None

    async def named(self, api: APIResource, address: Address) -> list[Body] | None:
        """The same for one object."""
        return await self.select(WatchScope.of_one(api, address), address.name)

    async def select(self, part: WatchScope, topic: Hashable) -> list[Body] | None:
        """The same for a topic that a selection covers, which spares a copy of a whole crowd."""
        if part not in self._chosen:
            self._chosen[part] = await self._informers.choose_scope(part)
        return await self.get(self._chosen[part], topic)

    async def wait_changed(self, patience: float | None) -> None:
        """Return once something looked at has changed, or after so many seconds."""
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await self._news.wait()
        self._news.clear()
