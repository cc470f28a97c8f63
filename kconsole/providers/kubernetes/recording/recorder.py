"""Gives one cluster's scans their feeds, and joins what they record with what is on the disk."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Sequence
from pathlib import Path

from kconsole import settings
from kconsole.model.coverage import Span
from kconsole.model.errors import TargetError
from kconsole.model.timeline import Recordable, Records
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.recording.feed import Feed, FeedSource, KindState
from kconsole.providers.kubernetes.recording.files import (
    ALIVE_SECONDS,
    RecordingReader,
    RecordingWriter,
    delete_expired,
)
from kconsole.providers.kubernetes.recording.memory import Recording
from kconsole.providers.kubernetes.recording.observer import Observer
from kconsole.tasks import wait_at_most

_BATCH_SECONDS = 0.1
"""How long a write waits for more entries, so that one fsync covers them all."""


class Recorder:
    """Holds the record of one cluster's changes and problems, while scans come and go.

    Its entries are those events, and its spans are the periods in which none was missed. They are
    kept in memory, and `kconsole record` also stores them on disk.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._recording = Recording()
        self.observer = Observer(cluster, self._recording)  # Records problems and crashes.
        self._state_by_kind_and_version: dict[tuple[GroupKind, str], KindState] = defaultdict(
            KindState
        )
        """Each kind's objects as they were last seen, for the next watch to compare with."""
        self._reader: RecordingReader | None = None  # Reads the disk; made at the first use.
        self._reader_lock = asyncio.Lock()
        self._is_storing = False  # Whether this process itself writes the recording to disk.

    def feed(self, source: FeedSource, clock_offset: Callable[[], float]) -> Feed:
        """Make what records one kind's list and watch, going on from the objects last seen."""
        # An object looks different in another API version, though nobody has changed it.
        last_seen = self._state_by_kind_and_version[source.api.group_kind, source.api.version]
        # `clock_offset` gives the seconds by which the server's clock is ahead of ours.
        return Feed(self._recording, last_seen, source, clock_offset)

    async def records(self) -> Records:
        """Return what this process has recorded, and what `kconsole record` has stored on disk."""
        # A process that is storing would read its own entries twice.
        stored = Records() if self._is_storing else await self._read_stored()
        own = self._recording.records()
        return Records(
            [*own.entries, *stored.entries], [*own.spans, *stored.spans], caveats=stored.caveats
        )

    async def stored(self, scan: AsyncGenerator[object]) -> AsyncGenerator[Sequence[Recordable]]:
        """Run a scan, store what it records, and yield each batch once it is safe on the disk.

        Empty batches are yielded too, once the scan has listed everything. An entry is a change
        or a problem. A span is a period in which a kind was watched, with a number to update it by.
        """
        writer = RecordingWriter(_recordings_folder() / await self._cluster.identity())
        entries: list[Recordable] = []
        spans: list[tuple[int, Span]] = []
        wake_writer, has_listed = asyncio.Event(), asyncio.Event()

        def note_entry(entry: Recordable) -> None:
            entries.append(entry)
            wake_writer.set()

        def note_span(number: int, span: Span) -> None:
            spans.append((number, span))
            wake_writer.set()

        def take_unwritten() -> tuple[list[Recordable], list[tuple[int, Span]], float]:
            """Hand over the entries and spans that are not yet written, with the present time."""
            taken = list(entries), list(spans), time.time()
            entries.clear()
            spans.clear()
            wake_writer.clear()
            return taken

        async def run_scan() -> None:
            """Drive the scan, and wake the writer at each report and at the end."""
            try:
                async for _ in scan:
                    has_listed.set()
                    wake_writer.set()
            finally:
                wake_writer.set()

        self._recording.on_entry, self._recording.on_span = note_entry, note_span
        self._is_storing = True
        scanning = asyncio.create_task(run_scan())
        writing: asyncio.Future[None] | None = None
        try:
            while not scanning.done():
                (batch, new_spans, now), is_fully_listed = take_unwritten(), has_listed.is_set()
                write = asyncio.to_thread(writer.append, batch, new_spans, now)
                # A thread cannot be cancelled, so `finally` waits for it before the last write.
                await asyncio.shield(writing := asyncio.ensure_future(write))
                if batch or is_fully_listed:
                    yield batch
                # Write even with no news, so that readers can tell that the recording goes on.
                await wait_at_most(wake_writer, ALIVE_SECONDS)
                await asyncio.sleep(_BATCH_SECONDS)
            scanning.result()  # Raises the error, if any, that ended the scan.
        finally:
            scanning.cancel()
            await asyncio.gather(scanning, *filter(None, [writing]), return_exceptions=True)
            try:
                writer.append(*take_unwritten())
            finally:
                writer.close()

    async def _read_stored(self) -> Records:
        """Read what `kconsole record` has stored of this cluster; empty if there is nothing."""
        async with self._reader_lock:
            if self._reader is None:
                if not await asyncio.to_thread(os.path.isdir, _recordings_folder()):
                    return Records()
                try:
                    folder = _recordings_folder() / await self._cluster.identity()
                except TargetError as error:
                    return Records(caveats=[f"The recording on the disk was not read: {error}"])
                await asyncio.to_thread(delete_expired, _recordings_folder())
                self._reader = RecordingReader(folder, self._cluster.name)
            return await asyncio.to_thread(self._reader.read)


def _recordings_folder() -> Path:
    return settings.state_folder() / "recordings"
