"""Reads a cluster into a survey: once, or again as it changes. It never lists Secrets' contents."""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from kconsole.model.body import Body, dig
from kconsole.model.errors import ForbiddenError, TargetError
from kconsole.model.problem import ProblemReport
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.rest import JSON, QueryParams, UnreachableError
from kconsole.providers.kubernetes.client.watch import (
    EventBatch,
    ListChunk,
    WatchFailed,
    list_and_watch,
)
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import APIResource, GroupKind, is_built_in
from kconsole.providers.kubernetes.objects.kinds import kind_of
from kconsole.providers.kubernetes.objects.relations import ObjectRef, Verb
from kconsole.providers.kubernetes.problems.report import report_on
from kconsole.providers.kubernetes.problems.survey import Summary, Survey, WarningEvent
from kconsole.providers.kubernetes.problems.symptoms import SYMPTOMS

_STRICTLY_METADATA = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
"""With no fallback on whole objects."""
_READ_WHOLE = {
    *SYMPTOMS.keys() - {gvk.CRD},
    *(gvk.SERVICE, gvk.CONFIG_MAP, gvk.ROLE_BINDING, gvk.CLUSTER_ROLE_BINDING),
    *(gvk.NAMESPACE, gvk.EVENT),
}
_ONLY_TARGETS = {
    *(gvk.SECRET, gvk.SERVICE_ACCOUNT, gvk.ROLE, gvk.CLUSTER_ROLE),
    *(gvk.STORAGE_CLASS, gvk.PRIORITY_CLASS, gvk.RUNTIME_CLASS),
}
"""Kinds of which it is enough to know which objects exist."""
_FILTERS: dict[GroupKind, QueryParams] = {
    gvk.EVENT: {"fieldSelector": "type=Warning"},
    # A Deployment answers for its ReplicaSets, of which it keeps ten.
    gvk.REPLICA_SET: {"labelSelector": "!pod-template-hash"},
}
_LISTS_AT_ONCE = 4
_RELIST_SECONDS = 30
"""Between lists of the kinds that are not watched."""
_REPORT_SECONDS = 2
LIGHT_SCAN_LIMIT = 2000
"""The most objects that are watched without the user asking for problems."""

_Reduced = Summary | tuple[ObjectRef, WarningEvent]


@dataclass(frozen=True)
class _Source:
    """One list that feeds a survey."""

    api: APIResource
    namespace: str

    @property
    def key(self) -> tuple[GroupKind, str]:
        return self.api.group_kind, self.namespace

    @property
    def is_core(self) -> bool:
        """Tell whether problems mostly lie in this kind, so that it is worth a watch."""
        kind = self.api.group_kind
        return is_built_in(kind.group) and (kind in _READ_WHOLE or kind in _ONLY_TARGETS)

    @property
    def metadata_only(self) -> bool:
        """Tell whether names and finalizers are all that is needed of it."""
        return is_built_in(self.api.group) and self.api.group_kind not in _READ_WHOLE

    @property
    def accept(self) -> str:
        return _STRICTLY_METADATA if self.metadata_only else JSON

    @property
    def query(self) -> QueryParams:
        return _FILTERS.get(self.api.group_kind, {})

    @property
    def name(self) -> str:
        return self.api.plural + ("" if is_built_in(self.api.group) else f".{self.api.group}")


class Scanner:
    """Surveys one namespace, or with an empty one, all."""

    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._cluster = cluster
        self._slots = asyncio.Semaphore(_LISTS_AT_ONCE)
        self._secrets_read: dict[ObjectRef, float] = {}
        self.survey = Survey(namespace)

    async def scan(self) -> ProblemReport:
        """List every kind once, and report. Raise TargetError if nothing at all can be read."""
        await self.read()
        return await self._report()

    async def read(self) -> Survey:
        """List every kind once, a few at a time."""
        sources = await self._sources()
        # What refers comes first, so that an object made in between is not called missing.
        referring = [s for s in sources if s.api.group_kind in SYMPTOMS]
        await asyncio.gather(*map(self._list, referring))
        await asyncio.gather(*(self._list(s) for s in sources if s not in referring))
        self._check_something_was_read()
        return self.survey

    async def watch(self, *, light: bool) -> AsyncGenerator[ProblemReport]:
        """Yield a report whenever it changes: the core kinds are watched, the others listed.

        A `light` scan reads only the core kinds, and yields nothing if there are too many objects.
        """
        sources = await self._sources()
        core = [source for source in sources if source.is_core]
        if light and await self._count(core) > LIGHT_SCAN_LIMIT:
            return
        first_lists = [asyncio.Event() for _ in core]
        feeds = [self._follow(*pair) for pair in zip(core, first_lists, strict=True)]
        if not light:
            first_lists.append(asyncio.Event())
            feeds.append(self._relist([s for s in sources if not s.is_core], first_lists[-1]))
        tasks = [asyncio.create_task(feed) for feed in feeds]
        feeding = asyncio.gather(*tasks)
        listed = asyncio.gather(*(each.wait() for each in first_lists))
        either: list[asyncio.Future[Any]] = [feeding, listed]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            last = None
            while not feeding.done():
                if light and sum(map(len, self.survey.lists.values())) > 2 * LIGHT_SCAN_LIMIT:
                    return
                began = time.monotonic()
                if (report := await self._report()) != last:
                    yield (last := report)
                # On a large cluster, a report may use a tenth of the time.
                await asyncio.sleep(max(_REPORT_SECONDS, 10 * (time.monotonic() - began)))
            feeding.result()
        finally:
            listed.cancel()
            for task in tasks:
                task.cancel()
            await asyncio.gather(feeding, listed, *tasks, return_exceptions=True)

    async def _sources(self) -> list[_Source]:
        catalog = await self._cluster.catalog(time.monotonic() - _RELIST_SECONDS)
        self.survey.unreadable.update(dict.fromkeys(catalog.unreadable, "the API does not answer"))
        return [
            _Source(api, self.survey.namespace if api.namespaced else "")
            for api in catalog.preferred()
            if "list" in api.verbs and (api.group_kind in _READ_WHOLE or not kind_of(api).generated)
        ]

    async def _report(self) -> ProblemReport:
        await self._read_keys_of_needed_secrets()
        server = self._cluster.client.context.server
        return await asyncio.to_thread(report_on, self.survey.copy(), server, time.time())

    async def _list(self, source: _Source) -> None:
        """Read one list into the survey, or record why that cannot be done."""
        found: list[_Reduced] = []
        try:
            async with self._slots:
                pages = self._cluster.pages(
                    source.api, source.namespace, source.query, source.accept
                )
                async for page, _ in pages:
                    found += (_reduce(source, obj) for obj in page)
        except UnreachableError:
            raise
        except TargetError as error:
            if narrower := self._record_failure(source, error):
                await self._list(narrower)
        else:
            self._replace(source, found)

    async def _relist(self, sources: list[_Source], first_list: asyncio.Event) -> None:
        while True:
            with suppress(UnreachableError):  # The watches report that.
                await asyncio.gather(*map(self._list, sources))
            first_list.set()
            await asyncio.sleep(_RELIST_SECONDS)
            with suppress(TargetError):
                sources = [source for source in await self._sources() if not source.is_core]

    async def _follow(self, source: _Source, first_list: asyncio.Event) -> None:
        """Keep one list current by a watch, until cancelled. A forbidden one is given up."""
        found: list[_Reduced] = []
        path = source.api.path(source.namespace)
        updates = list_and_watch(self._cluster.client, path, source.query, source.accept)
        async with aclosing(updates):
            async for update in updates:
                match update:
                    case ListChunk():
                        objects = msgspec.json.decode(update.raw).get("items") or ()
                        found = [] if update.first else found
                        found += [_reduce(source, obj) for obj in objects]
                        if update.last:
                            self._replace(source, found)
                            first_list.set()
                    case EventBatch(events):
                        self._clear_failure(source)
                        for event in events:
                            reduced = _reduce(source, msgspec.json.decode(event.object))
                            self._store(source, reduced, deleted=event.type == "DELETED")
                    case WatchFailed(ForbiddenError() as error) if not first_list.is_set():
                        if narrower := self._record_failure(source, error):
                            await self._follow(narrower, first_list)
                        first_list.set()
                        await asyncio.Future()
                    case WatchFailed(ForbiddenError()):
                        pass  # It may be listed but not watched, and so is listed again and again.
                    case WatchFailed():
                        self.survey.unreadable[source.name] = "the connection to it is lost"
                        first_list.set()

    def _record_failure(self, source: _Source, error: TargetError) -> _Source | None:
        """Note an unreadable list. If all namespaces are forbidden, return the context's own."""
        self.survey.lists.pop(source.key, None)
        if not isinstance(error, ForbiddenError):
            self.survey.unreadable[source.name] = f"the list failed ({error})"
        elif source.api.namespaced and not source.namespace:
            own = self._cluster.client.context.namespace
            self.survey.unreadable[source.name] = f"you may list them only in '{own}'"
            return _Source(source.api, own)
        else:
            self.survey.unreadable[source.name] = "you may not list them"
        return None

    def _clear_failure(self, source: _Source) -> None:
        """Forget an earlier failure, unless this list only stands in for one of all namespaces."""
        if not source.namespace or source.namespace == self.survey.namespace:
            self.survey.unreadable.pop(source.name, None)

    def _replace(self, source: _Source, found: Iterable[_Reduced]) -> None:
        """Make these the only objects of a list."""
        self._clear_failure(source)
        if source.api.group_kind == gvk.EVENT:
            self.survey.warnings.clear()
        else:
            self.survey.lists[source.key] = {}
        for each in found:
            self._store(source, each, deleted=False)

    def _store(self, source: _Source, reduced: _Reduced, *, deleted: bool) -> None:
        if isinstance(reduced, Summary):
            ref, objects = reduced.vertex.ref, self.survey.lists[source.key]
            objects.pop(ref, None)
            objects.update({} if deleted else {ref: reduced})
        else:
            self.survey.warnings.pop(reduced[0], None)
            self.survey.warnings.update([] if deleted else [reduced])

    async def _count(self, sources: Iterable[_Source]) -> int:
        """Count the objects of these lists with one small request each, as far as they are read."""

        async def count(source: _Source) -> int:
            with suppress(ForbiddenError):
                async with self._slots:
                    path = source.api.path(source.namespace)
                    page = await self._cluster.client.get(path, {"limit": 1}, _STRICTLY_METADATA)
                more: int = dig(page, "metadata", "remainingItemCount", default=0)
                return more + len(page.get("items") or ())
            return 0

        # The server counts only whole lists, and a small part of these two is read.
        counted = (source for source in sources if source.api.group_kind not in _FILTERS)
        return sum(await asyncio.gather(*map(count, counted)))

    async def _read_keys_of_needed_secrets(self) -> None:
        """Get each Secret from which a pod that cannot start takes a key, to see if it has that."""
        needed = {
            edge.target
            for pod in self.survey.summaries()
            if pod.symptom and Verb.READS in pod.symptom.explained_by
            if pod.symptom.shows_at(time.time()) and pod.vertex.ref.kind == gvk.POD
            for edge in pod.vertex.edges
            if edge.detail and isinstance(edge.target, ObjectRef) and edge.target.kind == gvk.SECRET
        }
        for (kind, _), secrets in list(self.survey.lists.items()):
            for ref in needed & secrets.keys() if kind == gvk.SECRET else ():
                # A change to the Secret replaces its summary with one that has no keys again.
                is_due = time.monotonic() - self._secrets_read.get(ref, -_RELIST_SECONDS) > 5
                if ref in secrets and secrets[ref].vertex.parts is None and is_due:
                    self._secrets_read[ref] = time.monotonic()
                    with suppress(TargetError):
                        path = gvk.SECRET_API.path(ref.namespace, ref.name)
                        if secret := await self._cluster.client.find(path):
                            secrets[ref] = Summary.of(secret)

    def _check_something_was_read(self) -> None:
        if not self.survey.lists:
            where = self.survey.namespace or self._cluster.client.context.namespace
            raise ForbiddenError(f"Nothing could be checked: you may list nothing in '{where}'.")


def _reduce(source: _Source, obj: Body) -> _Reduced:
    """Keep what a survey needs of an object, so that its body can be freed."""
    obj["apiVersion"], obj["kind"] = source.api.api_version, source.api.kind
    if source.api.group_kind == gvk.EVENT:
        return ObjectRef.of(obj), WarningEvent.of(obj)
    return Summary.of(obj, metadata_only=source.metadata_only)
