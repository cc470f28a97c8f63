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
from kconsole.providers.kubernetes.client import Client
from kconsole.providers.kubernetes.cluster import METADATA_ONLY, Memory
from kconsole.providers.kubernetes.discovery import Api
from kconsole.providers.kubernetes.objects import name_selector
from kconsole.providers.kubernetes.watching import Page, follow

_LINGER = 3
"""Seconds that an unused mirror stays, since the next wait often wants the same one."""
_CROWD = 500
_MOST_NARROW = 8
"""In a crowd of objects, so many topics may each have a watch of their own."""


def by_name(obj: Body) -> Hashable:
    return str(obj["metadata"]["name"])


@dataclass(frozen=True)
class Collection:
    api: Api
    namespace: str
    topic_of: Callable[[Body], Hashable] = by_name
    """Sorts objects into topics, so that a change wakes only those whom it concerns."""
    fields: str = ""
    labels: str = ""

    @classmethod
    def of_one(cls, api: Api, address: Address) -> "Collection":
        return cls(api, address.scope, fields=name_selector(address.name))

    @property
    def whole(self) -> "Collection":
        return replace(self, fields="", labels="")


class _Mirror:
    def __init__(self, client: Client, collection: Collection) -> None:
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
        news = follow(client, wanted.api.path(wanted.namespace), query)
        async with aclosing(news):
            async for each in news:
                if isinstance(each, list):
                    for event in each:
                        self._keep(msgspec.json.decode(event.object), event.type == "DELETED")
                    continue
                self.current = isinstance(each, Page) and each.last
                if isinstance(each, Page):
                    if each.first:
                        self.topics.clear()
                    for obj in msgspec.json.decode(each.raw).get("items") or ():
                        self._keep(obj, False)
                if self.current or not isinstance(each, Page):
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


class Mirrors:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._open: dict[Collection, _Mirror] = {}
        self._memory = Memory()

    async def cheapest(self, part: Collection) -> Collection:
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

        if not await self._memory.recall(whole, is_crowd, since=time.monotonic() - 60):
            return whole
        parts = [each for each in self._open if each.whole == whole]
        return part if part in parts or len(parts) < _MOST_NARROW else whole

    def listen(self, collection: Collection, topic: Hashable, listener: asyncio.Event) -> _Mirror:
        if collection not in self._open:
            self._open[collection] = _Mirror(self._client, collection)
        self._open[collection].listeners[topic].add(listener)
        return self._open[collection]

    def leave(self, collection: Collection, topic: Hashable, listener: asyncio.Event) -> None:
        if mirror := self._open.get(collection):
            mirror.listeners[topic].discard(listener)
            if not mirror.listeners[topic]:
                del mirror.listeners[topic]
            if not mirror.listeners:
                asyncio.get_running_loop().call_later(_LINGER, self._drop_if_unused, collection)

    async def close(self) -> None:
        tasks = [mirror.task for mirror in self._open.values()]
        self._open.clear()
        self._memory.forget()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _drop_if_unused(self, collection: Collection) -> None:
        if collection in self._open and not self._open[collection].listeners:
            self._open.pop(collection).task.cancel()


class Lookout:
    """One listener's view of any number of mirrors."""

    def __init__(self, mirrors: Mirrors) -> None:
        self._mirrors = mirrors
        self._news = asyncio.Event()
        self._news.set()
        self._heard: set[tuple[Collection, Hashable]] = set()
        self._chosen: dict[Collection, Collection] = {}

    def close(self) -> None:
        for collection, topic in self._heard:
            self._mirrors.leave(collection, topic, self._news)

    async def look(self, collection: Collection, topic: Hashable) -> list[Body] | None:
        """The objects of a topic, from now on listened to; None while they cannot be watched."""
        self._heard.add((collection, topic))
        mirror = self._mirrors.listen(collection, topic, self._news)
        await mirror.tried.wait()
        return list(mirror.topics.get(topic, {}).values()) if mirror.current else None

    async def named(self, api: Api, address: Address) -> list[Body] | None:
        """The same for one object."""
        return await self.among(Collection.of_one(api, address), address.name)

    async def among(self, part: Collection, topic: Hashable) -> list[Body] | None:
        """The same for a topic that a selection covers, which spares a copy of a whole crowd."""
        if part not in self._chosen:
            self._chosen[part] = await self._mirrors.cheapest(part)
        return await self.look(self._chosen[part], topic)

    async def news(self, patience: float | None) -> None:
        """Return once something looked at has changed, or after so many seconds."""
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await self._news.wait()
        self._news.clear()
