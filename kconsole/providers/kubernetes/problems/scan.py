"""Scans a cluster: once, or again as it changes. It never lists Secrets' contents."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import AsyncExitStack, aclosing, suppress
from typing import Any, TypeVar

from kconsole.model.body import Body, dig
from kconsole.model.errors import ForbiddenError, TargetError
from kconsole.model.problem import ProblemReport
from kconsole.providers.kubernetes.client.answers import ApiError, UnreachableError
from kconsole.providers.kubernetes.client.cluster import STRICTLY_METADATA, Cluster
from kconsole.providers.kubernetes.client.watch import (
    EventBatch,
    ListChunk,
    WatchFailed,
    WatchUpdate,
    list_and_watch,
)
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import is_built_in
from kconsole.providers.kubernetes.problems.preceding import PrecedingChanges
from kconsole.providers.kubernetes.problems.report import report_on
from kconsole.providers.kubernetes.problems.scanned import ScannedObjects, Summary, Unread
from kconsole.providers.kubernetes.problems.scanned_lists import ScannedList, sources_in
from kconsole.providers.kubernetes.problems.whole_objects import WholeObjects
from kconsole.providers.kubernetes.recording.declared import resource_version_of, version_number
from kconsole.providers.kubernetes.recording.feed import Feed, FeedSource
from kconsole.providers.kubernetes.recording.recorder import Recorder
from kconsole.providers.kubernetes.status.causes.events import Event
from kconsole.providers.kubernetes.status.judge import KINDS_WITH_SYMPTOMS
from kconsole.tasks import wait_at_most

_LISTS_AT_ONCE = 4
_RELIST_SECONDS = 30
"""Between lists of the kinds that are not watched."""
_MIN_REPORT_SECONDS = 2
_IDLE_REPORT_SECONDS = 4
"""Between reports while nothing changes: a symptom may still come of age."""
_MAY_NOT_LIST = "you may not list them"
LIGHT_SCAN_LIMIT = 2000
"""The most objects that are watched without the user asking for problems."""

T = TypeVar("T")
View = Callable[[ScannedObjects, str, float], T]
"""Makes something of a scan, given the server's URL and the Unix time."""
_SummaryOrEvent = Summary | tuple[ObjectRef, Event]


class Scanner:
    """Lists or watches the objects of one namespace (empty for all), and reports their problems.

    A source is the list of one kind. The essential kinds are the built-in ones in which most
    problems lie. A `light` scan runs unasked, and so reads only those, and no logs. With a
    recorder, a `Feed` records each change that a list or a watch shows.
    """

    def __init__(self, cluster: Cluster, namespace: str, recorder: Recorder | None = None) -> None:
        """Prepare a scan. A recorder stores the changes seen, to name what preceded a problem."""
        self._cluster = cluster
        self._list_slots = asyncio.Semaphore(_LISTS_AT_ONCE)
        self._whole_objects = WholeObjects(cluster)
        self._served_resources: set[str] = set()
        self._objects_changed = asyncio.Event()  # Cleared as each report begins.
        self._recorder = recorder
        self._preceding_changes = PrecedingChanges(cluster, recorder) if recorder else None
        self._is_recording = False
        self._watches_all_kinds = False
        self._lost_watches: set[ScannedList] = set()

        self.scanned = ScannedObjects(namespace)

    async def scan(self) -> ProblemReport:
        """List every kind once, and report. Raise TargetError if nothing at all can be read."""
        await self._list_once(await self._discover_sources())
        return await self._with_preceding_changes(await self._run_view(report_on))

    async def scan_if_small(self) -> ProblemReport:
        """Report once on the kinds in which most problems lie; empty if they have many objects."""
        essential = [source for source in await self._discover_sources() if source.is_essential]
        if await self._count_objects(essential) > LIGHT_SCAN_LIMIT:
            return ProblemReport()
        await self._list_once(essential)
        return await self._run_view(report_on)  # Compute the report from what was listed.

    async def _list_once(self, sources: list[ScannedList]) -> None:
        """List some kinds once, a few at a time."""
        # Objects are listed before those they refer to, or one made in between would seem missing.
        referring = [s for s in sources if s.api.group_kind in KINDS_WITH_SYMPTOMS]
        await asyncio.gather(*map(self._list, referring))
        await asyncio.gather(*(self._list(s) for s in sources if s not in referring))
        self._check_something_was_read(sources)

    async def watch(self, *, light: bool, all_kinds: bool = False) -> AsyncGenerator[ProblemReport]:
        """Yield a report whenever it changes, and record the changes and problems that are seen.

        The kinds in which most problems lie are watched, and the others listed now and then, or
        with `all_kinds` watched too. A `light` scan, which runs unasked, skips those others, and
        yields nothing if there are too many objects.
        """
        assert self._recorder is not None
        self._is_recording, self._watches_all_kinds = True, all_kinds
        async with aclosing(
            self.follow(report_on, also_list=lambda _: not light, light=light)
        ) as reports:
            async for found in reports:
                report = await self._with_preceding_changes(found)
                # This records when each problem begins and ends; none ends while a watch is down.
                self._recorder.observer.note_report(
                    report, self.scanned.namespace, light=light, is_current=not self._lost_watches
                )
                yield report

    async def follow(
        self, view: View[T], also_list: Callable[[ScannedList], bool], *, light: bool = False
    ) -> AsyncGenerator[T]:
        """Yield what the function `view` computes from the scanned objects, whenever that changes.

        The essential kinds, in which most problems lie, are watched, and `also_list` picks others
        to list now and then. A `light` scan, which runs unasked, lists no others, and ends if there
        are too many objects at its start, or twice as many later.
        """
        sources = await self._discover_sources()
        essential = [source for source in sources if source.is_essential]
        if light and await self._count_objects(essential) > LIGHT_SCAN_LIMIT:
            return
        first_lists = [asyncio.Event() for _ in essential]
        readers = [self._watch_list(s, e) for s, e in zip(essential, first_lists, strict=True)]
        if not light:
            first_lists.append(asyncio.Event())
            readers.append(self._keep_other_kinds_current(sources, also_list, first_lists[-1]))
        tasks = [asyncio.create_task(reader) for reader in readers]
        reading = asyncio.gather(*tasks)
        listed = asyncio.gather(*(each.wait() for each in first_lists))
        failed_or_all_listed: list[asyncio.Future[Any]] = [reading, listed]
        try:
            await asyncio.wait(failed_or_all_listed, return_when=asyncio.FIRST_COMPLETED)
            last = None
            while not reading.done():
                if light and sum(map(len, self.scanned.lists.values())) > 2 * LIGHT_SCAN_LIMIT:
                    return
                began = time.monotonic()
                if (current := await self._run_view(view, light=light)) != last:
                    yield (last := current)
                # On a large cluster, a report may use a tenth of the time.
                await asyncio.sleep(max(_MIN_REPORT_SECONDS, 10 * (time.monotonic() - began)))
                await wait_at_most(self._objects_changed, _IDLE_REPORT_SECONDS)
            reading.result()  # A reader ends only by an error, which this raises.
        finally:
            listed.cancel()
            for task in tasks:
                task.cancel()
            await asyncio.gather(reading, listed, *tasks, return_exceptions=True)

    async def _discover_sources(self) -> list[ScannedList]:
        """Discover what to list, and forget the lists and failures of kinds that have gone."""
        catalog = await self._cluster.catalog(since=time.monotonic() - _RELIST_SECONDS)
        sources, scanned = sources_in(catalog, self.scanned.namespace), self.scanned
        kinds, names = {s.api.group_kind for s in sources}, {s.name for s in sources}
        scanned.lists = {(k, ns): found for (k, ns), found in scanned.lists.items() if k in kinds}
        scanned.unreadable = {
            name: why for name, why in scanned.unreadable.items() if name in names
        }
        for version in catalog.unreadable:  # Each is a "group/version" whose discovery has failed.
            holds_objects = not version.partition("/")[0].endswith(gvk.METRICS_GROUP)
            scanned.unreadable[version] = Unread(
                "the API does not answer", may_hide_errors=holds_objects
            )
        # These are in the form of CRD names, so that a CRD which is not served can be spotted.
        self._served_resources = {f"{api.plural}.{api.group}" for api in catalog.preferred()}
        scanned.clock_offset = await self._cluster.clock_offset()
        return sources

    async def _with_preceding_changes(self, report: ProblemReport) -> ProblemReport:
        """Name in each problem the recorded change to the cluster that came before it."""
        if self._preceding_changes is None:  # There is no recorder, and so no history of changes.
            return report
        return await self._preceding_changes.add_to(report, self.scanned, time.time())

    async def _run_view(self, view: View[T], *, light: bool = False) -> T:
        """Call the function `view` on a copy of the scanned objects, in a thread, for its result.

        The few Secrets and CRDs that it needs whole are fetched first. It runs a second time if it
        has asked for pod logs, and those say something new. A `light` scan, which runs unasked,
        fetches fewer Secrets and no logs.
        """
        self._objects_changed.clear()  # Any change from now on calls for another run.
        await self._whole_objects.read(self.scanned, self._served_resources, light=light)
        target = self._cluster.name
        made = await asyncio.to_thread(view, self.scanned.copy(), target, time.time())
        if not light and await self.scanned.logs.read_requested(self._cluster):
            return await asyncio.to_thread(view, self.scanned.copy(), target, time.time())
        return made

    async def _list(self, source: ScannedList) -> None:
        """List one kind into the scanned objects, or note why that cannot be done."""
        summaries: list[_SummaryOrEvent] = []
        # The feed, if there is one, records how the objects differ from those last listed.
        feed, accept = self._feed_and_accept_header(source, is_watched=False)
        try:
            async with self._list_slots:
                pages = self._cluster.pages(source.api, source.namespace, source.query, accept)
                async for page, _ in pages:
                    if feed:
                        feed.add_to_list(page, first=not summaries)
                    summaries += (self._reduce(source, obj) for obj in page)
        except UnreachableError:
            raise
        except TargetError as error:
            if in_own_namespace := self._record_failure(source, error):
                await self._list(in_own_namespace)
        else:
            self._replace_list(source, summaries)
            if feed:
                feed.end_list(version="")  # No watch follows, so it needs no resourceVersion.

    async def _keep_other_kinds_current(
        self,
        sources: list[ScannedList],
        is_wanted: Callable[[ScannedList], bool],
        first_list: asyncio.Event,
    ) -> None:
        """Relist the wanted non-essential kinds in rounds, or watch them if all kinds are watched.

        Set `first_list` after the first round. Redo discovery between rounds, as CRDs come and go.
        """
        watches: dict[ScannedList, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                wanted = [
                    source for source in sources if not source.is_essential and is_wanted(source)
                ]
                watched = {s for s in wanted if self._watches_all_kinds and "watch" in s.api.verbs}
                for source in watches.keys() - watched:
                    watches.pop(source).cancel()
                newly_watched = {source: asyncio.Event() for source in watched - watches.keys()}
                for source, is_listed in newly_watched.items():
                    watches[source] = group.create_task(self._watch_list(source, is_listed))
                with suppress(UnreachableError):  # The watches report that.
                    await asyncio.gather(*(self._list(s) for s in wanted if s not in watched))
                await asyncio.gather(*(is_listed.wait() for is_listed in newly_watched.values()))
                first_list.set()
                await asyncio.sleep(_RELIST_SECONDS)
                with suppress(TargetError):
                    sources = await self._discover_sources()

    async def _watch_list(self, source: ScannedList, first_list: asyncio.Event) -> None:
        """Keep one kind current by a watch; set `first_list` once it is listed, or has failed."""
        summaries: list[_SummaryOrEvent] = []
        listed_version = 0
        # A feed records the changes. It may have the watch resume where an earlier scan's stopped.
        feed, accept = self._feed_and_accept_header(source, is_watched=True)
        updates = list_and_watch(
            self._cluster.client,
            source.api.path(source.namespace),
            source.query,
            accept,
            resume_from=feed.resume_from if feed else lambda: "",
        )
        async with aclosing(updates), AsyncExitStack() as stack:
            stack.callback(self._lost_watches.discard, source)
            if feed:
                stack.callback(feed.stop)
            async for update in updates:
                objects = _objects_in(update, source)
                if feed:
                    feed.tell(update, objects)
                match update:
                    case ListChunk():
                        summaries = [] if update.first else summaries
                        summaries += [self._reduce(source, obj) for obj in objects]
                        if update.last:
                            listed_version = version_number(update.resource_version)
                            self._replace_list(source, summaries)
                            first_list.set()
                    case EventBatch(events):
                        self._clear_failure(source)
                        for event, obj in zip(events, objects, strict=True):
                            # A resumed watch replays events from before the list, for the feed.
                            is_already_listed = 0 < resource_version_of(obj) <= listed_version
                            if not is_already_listed:
                                reduced = self._reduce(source, obj)
                                self._store(source, reduced, deleted=event.type == "DELETED")
                    case WatchFailed(ForbiddenError() as error) if not first_list.is_set():
                        if in_own_namespace := self._record_failure(source, error):
                            await self._watch_list(in_own_namespace, first_list)
                        first_list.set()
                        await asyncio.Future()  # Idle, since a task that ends would end the scan.
                    case WatchFailed(ForbiddenError()):
                        pass  # Only the watch is forbidden, so `list_and_watch` keeps relisting.
                    case WatchFailed():
                        self.scanned.unreadable[source.name] = Unread(
                            "the connection to it is lost"
                        )
                        self._lost_watches.add(source)
                        first_list.set()

    def _feed_and_accept_header(
        self, source: ScannedList, *, is_watched: bool
    ) -> tuple[Feed | None, str]:
        """Return the feed that records a kind's changes, or None, and the Accept header to send."""
        if not (self._recorder and self._is_recording and source.is_recorded):
            return None, source.accept
        # `scope` is the namespace that the recording covers, even for a kind without namespaces.
        target, scanned_namespace = self._cluster.name, self.scanned.namespace
        about = FeedSource(
            target,
            source.api,
            source.name,
            source.namespace,
            scope=source.namespace or scanned_namespace,
            is_watched=is_watched,
        )
        feed = self._recorder.feed(about, lambda: self.scanned.clock_offset)
        return feed, source.accept_to_record

    def _record_failure(self, source: ScannedList, error: TargetError) -> ScannedList | None:
        """Note that a list could not be read, and why.

        If it is forbidden across all namespaces, return the list to try instead: that of the
        kubeconfig context's namespace. Otherwise return None.
        """
        self.scanned.lists.pop(source.key, None)
        # `can_have_errors` marks the main kinds whose status can show a fault. `may_hide_errors`
        # keeps the report from saying that all is well.
        unreadable = self.scanned.unreadable
        if not isinstance(error, ForbiddenError):
            kind_is_gone = (
                isinstance(error, ApiError) and error.code == 404 and not source.can_have_errors
            )
            unreadable[source.name] = Unread(
                f"the list failed ({error})", may_hide_errors=not kind_is_gone
            )
        elif source.api.namespaced and not source.namespace:
            in_own_namespace = ScannedList(source.api, self._cluster.client.context.namespace)
            unreadable[source.name] = _other_namespaces_unread(in_own_namespace)
            return in_own_namespace
        else:
            # A scan of one namespace is still complete without cluster-scoped kinds, such as nodes.
            is_asked_about = source.api.namespaced or not self.scanned.namespace
            unreadable[source.name] = Unread(
                _MAY_NOT_LIST, may_hide_errors=is_asked_about and source.can_have_errors
            )
        return None

    def _clear_failure(self, source: ScannedList) -> None:
        """Forget that a list has failed, now that it has been read."""
        self._lost_watches.discard(source)
        # When a list of all namespaces is forbidden, the user's own namespace is listed instead.
        # The report must then still say that the other namespaces could not be read.
        is_fallback = source.namespace not in ("", self.scanned.namespace)
        if is_fallback:
            self.scanned.unreadable[source.name] = _other_namespaces_unread(source)
        else:
            self.scanned.unreadable.pop(source.name, None)

    def _replace_list(self, source: ScannedList, summaries: Iterable[_SummaryOrEvent]) -> None:
        """Replace all that the scan holds of one source with the result of a complete new list."""
        self._clear_failure(source)
        if source.api.group_kind == gvk.EVENT:
            self.scanned.events.clear()
        else:
            self.scanned.lists[source.key] = {}
        for each in summaries:
            self._store(source, each, deleted=False)

    def _store(self, source: ScannedList, reduced: _SummaryOrEvent, *, deleted: bool) -> None:
        """Store an object's summary or an Event in the scan, or take a deleted one out."""
        self._objects_changed.set()  # Wake the loop that makes the next report.
        if isinstance(reduced, Summary):
            objects = self.scanned.lists.setdefault(source.key, {})
            objects[reduced.vertex.ref] = reduced
            if deleted:
                del objects[reduced.vertex.ref]
        else:
            ref, event = reduced
            self.scanned.events[ref] = event
            if deleted:
                del self.scanned.events[ref]

    async def _count_objects(self, sources: Iterable[ScannedList]) -> int:
        """Count the objects of these lists with one small request each; skip filtered lists."""

        async def count(source: ScannedList) -> int:
            """Count one list's objects by asking for the first; 0 if that is forbidden."""
            with suppress(ForbiddenError):
                async with self._list_slots:
                    path = source.api.path(source.namespace)
                    page = await self._cluster.client.get(path, {"limit": 1}, STRICTLY_METADATA)
                more: int = dig(page, "metadata", "remainingItemCount", default=0)
                return more + len(page.get("items") or ())
            return 0

        # The server gives no remainingItemCount for a list with a selector.
        counted = (source for source in sources if not source.query)
        return sum(await asyncio.gather(*map(count, counted)))

    def _check_something_was_read(self, sources: list[ScannedList]) -> None:
        """Raise TargetError unless a custom kind or an essential built-in one was read."""
        essential = {source.api.group_kind for source in sources if source.is_essential}
        if not any(
            kind in essential or not is_built_in(kind.group) for kind, _ in self.scanned.lists
        ):
            # The reason why pods could not be listed stands for all.
            why = self.scanned.unreadable.get("pods", Unread(why="")).why
            where = self.scanned.namespace or self._cluster.client.context.namespace
            if why == _MAY_NOT_LIST:
                raise ForbiddenError(
                    f"Nothing could be checked: you may list nothing in '{where}'."
                )
            raise TargetError(f"Nothing could be checked: {why}.")

    def _reduce(self, source: ScannedList, obj: Body) -> _SummaryOrEvent:
        """Keep what a scan needs of an object, so that its body can be freed.

        While recording, a pod is also shown to the observer, which notes containers that have died.
        """
        if source.api.group_kind == gvk.EVENT:
            return ObjectRef.of(obj), Event.of(obj)
        if source.api.group_kind == gvk.POD and self._recorder and self._is_recording:
            self._recorder.observer.note_pod(obj, self.scanned.clock_offset)
        if source.metadata_only:  # It may have been read whole for the recording.
            obj = {key: obj[key] for key in ("apiVersion", "kind", "metadata")}
        return Summary.of(obj, self._cluster.ready_when, metadata_only=source.metadata_only)


def _objects_in(update: WatchUpdate, source: ScannedList) -> list[Body]:
    """Parse the objects of a list's chunk or of a batch of events, and set their kind on each."""
    objects: list[Body] = []
    if isinstance(update, ListChunk):
        objects = update.objects()
    elif isinstance(update, EventBatch):
        objects = [event.body() for event in update.events]
    for obj in objects:  # A list's items may lack a kind, or be PartialObjectMetadata.
        obj["apiVersion"], obj["kind"] = source.api.api_version, source.api.kind
    return objects


def _other_namespaces_unread(in_own_namespace: ScannedList) -> Unread:
    """Say that a kind is read in the user's own namespace alone, the rest being forbidden."""
    why = f"you may list them only in '{in_own_namespace.namespace}'"
    return Unread(why, may_hide_errors=in_own_namespace.can_have_errors)
