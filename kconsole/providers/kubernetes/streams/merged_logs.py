"""Follows the logs of every pod behind some objects, as those pods come and go."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import closing
from typing import NamedTuple

from kconsole.model.body import Body
from kconsole.model.errors import ForbiddenError, TargetError
from kconsole.model.logs import MAX_FOLLOWED, LogBatch, LogLine, LogOptions
from kconsole.model.resource import ContainerRef
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.informers import InformerPool, Subscription
from kconsole.providers.kubernetes.graph.relations import pod_selector
from kconsole.providers.kubernetes.objects.fields import uid_of
from kconsole.providers.kubernetes.status.kinds.pod import failure_of
from kconsole.providers.kubernetes.streams.container_log import ContainerLog
from kconsole.providers.kubernetes.streams.pods import (
    containers_of,
    fails_with_a_log,
    is_unwell,
    pods_behind,
    refreshed,
)
from kconsole.tasks import start_task

_BATCH_SECONDS = 0.1
_MOST_QUEUED_LINES = 20_000
"""Lines that nobody has taken yet. Beyond that, reading pauses and the server waits."""
_POLL_SECONDS = 3
"""How often the pods are read where they cannot be watched."""


class _Key(NamedTuple):
    pod_uid: str
    container: str


class MergedLogs:
    """Runs one reader for each container, and gathers their lines into batches.

    Readers are keyed by pod uid and container name. Only so many run at once, so a healthy
    container's may be suspended to make room for a failing one.
    """

    def __init__(self, cluster: Cluster, informers: InformerPool, options: LogOptions) -> None:
        self._cluster = cluster
        self._informers = informers
        self._options = options
        self._readers: dict[_Key, tuple[ContainerLog, asyncio.Task[None]]] = {}
        self._suspended_logs: dict[_Key, ContainerLog] = {}
        """Each knows where it stopped, should there be room for it again."""
        self._queued_lines: list[LogLine] = []
        self._queue_has_room = asyncio.Event()
        self._over_limit_count = 0  # The containers left out, since only so many are read at once.
        self._failing_uids: set[str] = set()
        """The uids of the pods that are read alone; empty if all are read."""
        self._skipped_pod_count = 0  # The pods left out, since only the failing ones are read.
        self._problem = ""
        self._has_listed_pods = False

    async def batches(self, objects: Sequence[Body]) -> AsyncGenerator[LogBatch]:
        """Yield new lines ten times a second. Raise ForbiddenError if the pods may not be read."""
        following = asyncio.ensure_future(self._follow_pods(objects))
        last_sent_state = None
        try:
            while not following.done():
                await asyncio.sleep(_BATCH_SECONDS)
                lines, self._queued_lines = self._queued_lines, []
                self._queue_has_room.set()
                problems = (self._problem, *(log.problem for log, _ in self._readers.values()))
                problem = next(filter(None, problems), "")
                # Besides lines, a batch reports this. A change in it is sent even without lines.
                state = len(self._readers), self._over_limit_count, problem, self._skipped_pod_count
                if self._has_listed_pods and (lines or state != last_sent_state):
                    last_sent_state = state
                    yield LogBatch(lines, *state)
            following.result()  # Raises the error that ended it.
        finally:
            tasks = [following, *(task for _, task in self._readers.values())]
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _follow_pods(self, objects: Sequence[Body]) -> None:
        """Keep one log reader running for each container behind the objects, until cancelled."""
        # A Service is followed under each selector that it has had: its earlier pods may run on.
        followed: dict[tuple[str, str], Body] = {}
        with closing(Subscription(self._informers)) as subscription:
            while True:
                await subscription.wait_changed(_POLL_SECONDS)
                try:
                    for obj in objects:
                        current = await refreshed(self._cluster, obj, subscription)
                        followed[uid_of(obj), pod_selector(current)] = current
                    lists = [
                        await pods_behind(self._cluster, each, subscription)
                        for each in followed.values()
                    ]
                except ForbiddenError:
                    raise
                except TargetError as error:
                    self._problem = str(error)  # The next batch shows it, and the loop tries again.
                else:
                    self._problem = ""
                    by_uid = {uid_of(pod): pod for pods in lists for pod in pods}
                    self._update_readers(self._pods_to_read(by_uid))
                self._has_listed_pods = True  # No batch is sent before this first attempt.
                await asyncio.sleep(_BATCH_SECONDS)

    def _pods_to_read(self, pods: dict[str, Body]) -> dict[str, Body]:
        """Choose the pods to read, by uid: all, or with `failing_first` only the failing ones.

        That narrowing begins only if some fail at the first listing, and lasts until all those that
        have failed are gone.
        """
        if self._failing_uids or (self._options.failing_first and not self._has_listed_pods):
            # A pod that has failed stays chosen, since a crash loop looks well between crashes.
            self._failing_uids = {
                u for u, p in pods.items() if u in self._failing_uids or fails_with_a_log(p)
            }
        chosen = {uid: pod for uid, pod in pods.items() if uid in self._failing_uids} or pods
        self._skipped_pod_count = len(pods) - len(chosen)
        return chosen

    def _update_readers(self, pods: dict[str, Body]) -> None:
        """Give each log reader its pod's latest version, and start new ones up to the limit."""
        for key, (log, task) in list(self._readers.items()):
            log.update(pods.get(key.pod_uid))  # None tells it that its pod is gone, and so to end.
            if key.pod_uid not in pods and task.done():
                del self._readers[key]
        self._suspended_logs = {
            key: log for key, log in self._suspended_logs.items() if key.pod_uid in pods
        }
        # Unwell pods come first, since the limit may leave the last ones without a reader.
        unread = [
            (pod, source)
            for pod in sorted(pods.values(), key=lambda pod: not is_unwell(pod))
            for source in containers_of(self._cluster, pod)
            if self._options.container in ("", source.container)
            if _Key(uid_of(pod), source.container) not in self._readers
        ]
        self._over_limit_count = 0
        for pod, source in unread:
            if len(self._readers) < MAX_FOLLOWED or self._make_room_for(pod, pods):
                self._start_reader(pod, source)
            else:
                self._over_limit_count += 1

    def _make_room_for(self, pod: Body, pods: dict[str, Body]) -> bool:
        """If `pod` is failing, suspend a healthy pod's reader. Tell whether that made room."""
        healthy = (k for k in self._readers if k.pod_uid in pods and not is_unwell(pods[k.pod_uid]))
        # Being unready is not enough: a pod that is starting normally displaces no other.
        if not failure_of(pod) or (key := next(healthy, None)) is None:
            return False
        log, task = self._readers.pop(key)
        task.cancel()
        self._suspended_logs[key] = log
        self._queued_lines.append(log.notice("no longer followed, to make room for a failing one"))
        self._over_limit_count += 1
        return True

    def _start_reader(self, pod: Body, source: ContainerRef) -> None:
        """Start to read a container's log, or resume it where it was suspended."""
        key = _Key(uid_of(pod), source.container)
        new = ContainerLog(self._cluster.client, source, pod, self._options, self._queue_lines)
        log = self._suspended_logs.pop(key, new)
        task = start_task(log.read(), f"the log of {source.pod}")
        self._readers[key] = log, task

    async def _queue_lines(self, lines: Sequence[LogLine]) -> None:
        """Queue lines for the next batch. If too many wait, hold the reader until it is sent."""
        self._queued_lines += lines
        if len(self._queued_lines) > _MOST_QUEUED_LINES:
            self._queue_has_room.clear()
            await self._queue_has_room.wait()
