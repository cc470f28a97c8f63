"""Keeps live caches of objects, shared so that hundreds of waits need only a few watches."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Self

from kconsole.model.body import Body, dig
from kconsole.model.errors import TargetError
from kconsole.model.state import Address
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.cluster import METADATA_ONLY
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.client.watch import (
    EventBatch,
    ListChunk,
    WatchExpired,
    WatchFailed,
    WatchResumed,
    list_and_watch,
)
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.objects.selectors import name_selector
from kconsole.tasks import start_task

_LINGER_SECONDS = 3
"""How long an unused informer stays, since the next wait often wants the same one."""
_CATCH_UP_SECONDS = 0.5
"""How long a resumed watch gets to deliver what it missed; nothing marks the end of that."""
_LARGE_OBJECT_COUNT = 500
"""From this many objects in a namespace, caching them all for the sake of a few is too costly."""
_MAX_FILTERED_WATCHES = 8
"""Beyond this many on one large namespace, a single watch on all of it is cheaper after all."""


def by_name(obj: Body) -> Hashable:
    """Index objects by their name."""
    return str(obj["metadata"]["name"])


def _under_one_key(_: Body) -> Hashable:
    """Index all objects under the empty key, for a reader that wants them all."""
    return ""


@value_class()
class WatchScope:
    """What one informer watches, and how it indexes what it finds."""

    api: APIResource
    namespace: str
    index: Callable[[Body], Hashable] = by_name
    """Gives an object's index key. A change wakes only the subscribers to that key."""
    fields: str = ""
    labels: str = ""

    @classmethod
    def of_one(cls, api: APIResource, address: Address) -> Self:
        """Return the scope that holds just one object."""
        return cls(api, address.scope, fields=name_selector(address.name))

    @property
    def unfiltered(self) -> Self:
        """Return the same scope without its selectors."""
        return replace(self, fields="", labels="")


class Informer:
    """A cache of the objects in one scope, kept current by a watch.

    Objects are filed under an index key, such as their name. A listener is an event that is set
    whenever an object under its key changes.
    """

    def __init__(self, client: Client, scope: WatchScope) -> None:
        self.listeners: dict[Hashable, set[asyncio.Event]] = defaultdict(set)
        self.synced = False
        """Whether the cache is whole and current."""
        self.started = asyncio.Event()
        """Set once the first list has ended, in success or not."""
        self._scope = scope
        self._objects: dict[Hashable, dict[tuple[str, str], Body]] = defaultdict(dict)
        self._key_by_identity: dict[tuple[str, str], Hashable] = {}
        """The index key of each cached object, by its namespace and name."""
        self.deleted: dict[Hashable, Body] = {}
        """The last version of the object most recently deleted, by each key that has listeners."""
        self._catch_up_timer: asyncio.TimerHandle | None = None
        self.task = start_task(self._run(client), f"informer on {scope.api.path(scope.namespace)}")

    def objects(self, key: Hashable) -> list[Body]:
        """Return the cached objects that have this index key."""
        return list(self._objects.get(key, {}).values())

    async def _run(self, client: Client) -> None:
        """Apply a list and its watch to the cache, until cancelled."""
        scope = self._scope
        query = {"fieldSelector": scope.fields, "labelSelector": scope.labels}
        updates = list_and_watch(client, scope.api.path(scope.namespace), query)
        try:
            async with aclosing(updates):
                async for update in updates:
                    match update:
                        case ListChunk():
                            self._store_chunk(update)
                        case EventBatch(events):
                            for event in events:
                                self._store(event.body(), deleted=event.type == "DELETED")
                        case WatchFailed():
                            self._announce_synced(synced=False)
                        case WatchExpired():
                            # This is routine, so nobody is woken until the next list has ended.
                            self._set_synced(synced=False)
                        case WatchResumed():
                            # Nothing marks the end of the missed events, so allow them a moment.
                            self._catch_up_timer = asyncio.get_running_loop().call_later(
                                _CATCH_UP_SECONDS, lambda: self._announce_synced(synced=True)
                            )
        finally:
            # After a crash too, its subscribers fall back on reads.
            self._announce_synced(synced=False)

    def _store_chunk(self, chunk: ListChunk) -> None:
        """Cache one page of a list. The first empties the cache, and the last makes it synced."""
        self._set_synced(synced=False)
        if chunk.first:
            self._objects.clear()
        for obj in chunk.objects():
            self._store(obj, deleted=False)
        if chunk.last:
            self._announce_synced(synced=True)

    def _store(self, obj: Body, *, deleted: bool) -> None:
        """Put an object in the cache or take it out, and wake the listeners on its index key.

        The last version of a deleted object is kept for those listeners.
        """
        metadata, api = obj["metadata"], self._scope.api
        identity = metadata.get("namespace", ""), metadata["name"]
        if (old_key := self._key_by_identity.pop(identity, None)) is not None:
            self._objects[old_key].pop(identity, None)
            self._wake(old_key)
        obj = {**obj, "apiVersion": api.api_version, "kind": api.kind}
        if deleted and old_key in self.listeners:
            self.deleted[old_key] = obj
        if not deleted:
            key = self._key_by_identity[identity] = self._scope.index(obj)
            self._objects[key][identity] = obj
            self._wake(key)

    def _announce_synced(self, *, synced: bool) -> None:
        """Tell every subscriber that the cache has become, or has stopped being, current."""
        self._set_synced(synced=synced)
        self.started.set()  # Readers that wait for the first list go on, even if it failed.
        for key in self.listeners:
            self._wake(key)

    def _set_synced(self, *, synced: bool) -> None:
        """Set whether the cache is current, and cancel any timer that would declare it so."""
        self.synced = synced
        if self._catch_up_timer:
            self._catch_up_timer.cancel()

    def _wake(self, key: Hashable) -> None:
        for listener in self.listeners.get(key, ()):
            listener.set()


class InformerPool:
    """Starts one informer for each scope that someone listens to, and stops it when unused."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._informers: dict[WatchScope, Informer] = {}
        self._is_large_cache = SingleFlightCache()

    async def choose_scope(self, wanted: WatchScope) -> WatchScope:
        """Choose between the wanted filtered watch, and a shared one on the whole namespace.

        The shared one caches every object. It is chosen if it runs already, if the namespace is
        small, or if there are too many filtered watches on it.
        """
        whole = wanted.unfiltered
        if wanted == whole or whole in self._informers:
            return whole
        # The namespace's size is asked for again once the cached answer is a minute old.
        if not await self._is_large_cache.get(
            whole, lambda: self._is_large(whole), since=time.monotonic() - 60
        ):
            return whole
        filtered = [scope for scope in self._informers if scope.unfiltered == whole]
        return wanted if wanted in filtered or len(filtered) < _MAX_FILTERED_WATCHES else whole

    def add_listener(self, scope: WatchScope, key: Hashable, listener: asyncio.Event) -> Informer:
        """Have an event set whenever an object with this index key changes in a scope."""
        if scope not in self._informers:
            self._informers[scope] = Informer(self._client, scope)  # This starts its watch.
        self._informers[scope].listeners[key].add(listener)
        return self._informers[scope]

    def remove_listener(self, scope: WatchScope, key: Hashable, listener: asyncio.Event) -> None:
        """Undo `add_listener`. An informer with no listener left stops a little later."""
        if informer := self._informers.get(scope):
            informer.listeners[key].discard(listener)
            if not informer.listeners[key]:
                del informer.listeners[key]
                informer.deleted.pop(key, None)
            if not informer.listeners:
                asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._stop_if_unused, scope)

    async def close(self) -> None:
        tasks = [informer.task for informer in self._informers.values()]
        self._informers.clear()
        self._is_large_cache.clear()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _is_large(self, scope: WatchScope) -> bool:
        """Tell whether a scope has many objects, by a list of one; False if that fails."""
        with suppress(TargetError):
            path = scope.api.path(scope.namespace)
            page = await self._client.get(path, {"limit": 1}, METADATA_ONLY)
            return bool(
                dig(page, "metadata", "remainingItemCount", default=0) >= _LARGE_OBJECT_COUNT
            )
        return False

    def _stop_if_unused(self, scope: WatchScope) -> None:
        if scope in self._informers and not self._informers[scope].listeners:
            self._informers.pop(scope).task.cancel()


class Subscription:
    """One reader of the shared informers. It is woken by changes to whatever it has read.

    A scope says what an informer watches, and how it indexes objects: by name, unless it says
    otherwise. A reader asks for the objects under one index key.
    """

    def __init__(self, pool: InformerPool) -> None:
        self._pool = pool
        self._changed = asyncio.Event()
        self._changed.set()  # So that the first wait returns at once.
        self._subscribed: set[tuple[WatchScope, Hashable]] = set()
        self._chosen_scopes: dict[WatchScope, WatchScope] = {}

    def close(self) -> None:
        for scope, key in self._subscribed:
            self._pool.remove_listener(scope, key, self._changed)

    async def get(self, scope: WatchScope, key: Hashable) -> list[Body] | None:
        """Return the objects with an index key in a scope; None while they cannot be watched."""
        self._subscribed.add((scope, key))
        informer = self._pool.add_listener(scope, key, self._changed)
        await informer.started.wait()
        return informer.objects(key) if informer.synced else None

    async def matching(
        self, api: APIResource, namespace: str, *, fields: str = "", labels: str = ""
    ) -> list[Body] | None:
        """Return all the objects that match some selectors; None while they cannot be watched."""
        return await self.get(WatchScope(api, namespace, _under_one_key, fields, labels), key="")

    async def select(self, wanted: WatchScope, key: Hashable) -> list[Body] | None:
        """Return the objects with an index key; None while they cannot be watched.

        The scope's selectors are dropped where one watch on the whole namespace can be shared.
        """
        if wanted not in self._chosen_scopes:
            self._chosen_scopes[wanted] = await self._pool.choose_scope(wanted)
        return await self.get(self._chosen_scopes[wanted], key)

    async def select_one(self, api: APIResource, address: Address) -> list[Body] | None:
        """Return one object in a list, empty if it does not exist; None if it is not watchable."""
        return await self.select(WatchScope.of_one(api, address), address.name)

    def last_seen(self, api: APIResource, address: Address) -> Body | None:
        """Return a deleted object's last version; None unless `select_one` watched it go."""
        scope = self._chosen_scopes.get(WatchScope.of_one(api, address))
        if scope is None:
            return None
        # `select_one` has added this listener already, so the call only fetches its informer.
        return self._pool.add_listener(scope, address.name, self._changed).deleted.get(address.name)

    async def wait_changed(self, seconds: float) -> None:
        """Return once something that was read has changed, or at the latest after so long."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()
        self._changed.clear()
