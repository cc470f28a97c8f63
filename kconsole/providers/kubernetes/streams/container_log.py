"""Reads one container's log across broken connections and restarts, each line exactly once."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from datetime import datetime

from kconsole.model.body import Body, dig
from kconsole.model.errors import ForbiddenError, TargetError
from kconsole.model.logs import TAIL_LINES, LogLine, LogOptions
from kconsole.model.resource import ContainerRef
from kconsole.providers.kubernetes.client.answers import ApiError
from kconsole.providers.kubernetes.client.logs import LOST_LOG, request_log
from kconsole.providers.kubernetes.client.rest import Client, QueryParams
from kconsole.providers.kubernetes.objects.fields import (
    container_status,
    format_time,
    is_terminating,
)
from kconsole.providers.kubernetes.streams.refusals import raise_if_kubelet_is_unreachable
from kconsole.tasks import wait_at_most

_LONGEST_LINE = 16 * 1024
_LEAST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 8

Emit = Callable[[Sequence[LogLine]], Awaitable[None]]


class Position:
    """Knows which lines have been read, since the server can only resume at a whole second."""

    def __init__(self) -> None:
        self.time = 0.0
        """The timestamp of the latest line; 0 before any."""
        self._first_line_time = 0.0
        self._lines_of_last_second: Counter[bytes] = Counter()
        self._expected_repeats: Counter[bytes] = Counter()  # What a resumed read will send again.
        self._drop_lines_before = 0.0  # A Unix time, which each resume sets.

    def resume(self) -> QueryParams:
        """Return the query that goes on from the last line read, and prepare to skip repeats.

        The server starts at the whole second, so that second's lines come again.
        """
        self._expected_repeats = self._lines_of_last_second.copy()
        # Older lines were read already, or lie before the tail that was first asked for.
        self._drop_lines_before = max(int(self.time), self._first_line_time)
        return {"sinceTime": format_time(self.time)}

    def record_if_new(self, when: float, line: bytes) -> bool:
        """Record a line, with its timestamp, as read; return False if it is a repeat.

        A resumed read starts at a whole second, so the latest second's lines are kept to compare.
        """
        if when < self._drop_lines_before:
            return False
        if self._expected_repeats.get(line):
            self._expected_repeats[line] -= 1
            return False
        if int(when) > int(self.time):
            self._lines_of_last_second.clear()
        self._lines_of_last_second[line] += 1
        self.time = max(self.time, when)
        self._first_line_time = self._first_line_time or when
        return True


class ContainerLog:
    """Follows one container's log for as long as its pod lasts.

    A run is one life of the container, between restarts. A notice is a line of kconsole's own.
    `problem` says why the log cannot be read just now. `from_start` asks for only its first lines.
    """

    def __init__(
        self, client: Client, source: ContainerRef, pod: Body, options: LogOptions, emit: Emit
    ) -> None:
        self.source = source
        self.problem = ""
        """Why it cannot be read just now."""
        self._client = client
        self._pod: Body | None = pod
        self._pod_changed = asyncio.Event()
        self._options = options
        self._emit = emit
        self._position = Position()
        self._last_notice = ""
        self._request_was_answered = False  # Whether the latest request has opened its stream.
        self._run_last_read: object = None
        """A run is one start of the container: its (containerID, restartCount); None before any."""
        self._run_read_to_end: object = None  # An ended run whose whole log has been read.

    def update(self, pod: Body | None) -> None:
        """Note the pod's latest version, or with None that it is gone, and wake the reader."""
        if pod is not self._pod:
            self._pod = pod
            self._pod_changed.set()

    def notice(self, text: str) -> LogLine:
        """Make a line of kconsole's own, which sorts just after the container's last."""
        return LogLine(self._position.time or time.time(), self.source, text, is_notice=True)

    async def read(self) -> None:
        """Emit the log until nothing more can come, and then say why."""
        try:
            if self._options.previous or self._options.from_start:
                await self._read_once(self._first_query())
                await self._emit_notice("the log ends here" if self._options.previous else "")
            else:
                await self._follow()
        except TargetError as error:
            await self._emit_notice(f"no log: {error}")

    async def _follow(self) -> None:
        """Follow the log across restarts and broken connections, until the pod is gone.

        The pause between two tries doubles for as long as they end quickly and bring no line.
        """
        pause = _LEAST_PAUSE_SECONDS
        while (pod := self._pod) is not None:
            self._pod_changed.clear()
            status, began = container_status(pod, self.source.container), time.monotonic()
            last_line_time = self._position.time
            try:
                await self._read_run(status)
            except ForbiddenError:
                raise
            except TargetError as error:
                # Quiet connections break all the time, so the user is shown a `problem` only if
                # the request got no answer, and the pod is not being deleted.
                is_routine = self._request_was_answered or is_terminating(pod)
                self.problem = "" if is_routine else str(error)
            if not self._pod_changed.is_set():  # Otherwise `status` is out of date.
                await self._emit_notice(_why_not_running(status))
            stayed_open = time.monotonic() - began > _LONGEST_PAUSE_SECONDS
            got_nothing = self._position.time == last_line_time and not stayed_open
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS) if got_nothing else _LEAST_PAUSE_SECONDS
            await wait_at_most(self._pod_changed, pause)
        self.problem = ""
        await self._emit_notice("its pod is gone")

    async def _read_run(self, status: Body) -> None:
        """Follow the log since the container's last start (a run), unless all of it was read."""
        run = status.get("containerID"), status.get("restartCount")
        is_running = dig(status, "state", "running") is not None
        if not _has_run(status) or (run == self._run_read_to_end and not is_running):
            return
        if self._run_last_read not in (None, run):  # It has restarted since the last read.
            await self._finish_earlier_run()
        self._run_last_read = run
        await self._read_once({**self._next_query(), "follow": "true"})
        # If it was running, the stream may have broken before the end, so it is read again.
        self._run_read_to_end = None if is_running else run

    async def _finish_earlier_run(self) -> None:
        """Read what the container wrote between our last line and its restart."""
        with suppress(ApiError):  # The node may no longer have it.
            await self._read_once({**self._next_query(), "previous": "true"})
        await self._emit_notice("started again")

    def _first_query(self) -> QueryParams:
        """Build the query for the first request: the tail, a span of time, or from the start."""
        options = self._options
        query: dict[str, str | int] = {"previous": "true"} if options.previous else {}
        if options.since_seconds:
            return query | {"sinceSeconds": options.since_seconds}
        return query if options.from_start else query | {"tailLines": TAIL_LINES}

    def _next_query(self) -> QueryParams:
        """Build the query that resumes after the last line read; if none was, the first query."""
        return self._position.resume() if self._position.time else self._first_query()

    async def _read_once(self, query: QueryParams) -> None:
        """Request the log once, and emit the lines that have not been read before."""
        # The server cannot limit a log to its first lines, so they are counted here.
        lines_left = TAIL_LINES if self._options.from_start else None
        self._request_was_answered = False
        pod = self.source.pod
        query = {"container": self.source.container, **query, "timestamps": "true"}
        batches = request_log(self._client, pod.scope, pod.name, query, longest_line=_LONGEST_LINE)
        try:
            async with aclosing(batches):
                async for batch in batches:
                    # The stream is open, so the user need no longer be shown an earlier problem.
                    self.problem, self._request_was_answered = "", True
                    if lines := list(filter(None, map(self._parse_if_new, batch[:lines_left]))):
                        self._last_notice = ""  # After new lines, a notice may repeat.
                        await self._emit(lines)
                    if lines_left is not None and (lines_left := lines_left - len(batch)) <= 0:
                        await self._emit_notice(f"only its first {TAIL_LINES} lines are shown")
                        return
        except ApiError as error:
            await raise_if_kubelet_is_unreachable(self._client, pod, error)
            raise

    def _parse_if_new(self, line: bytes) -> LogLine | None:
        """Split a line from its timestamp; None for a repeat, or for the kubelet's own error."""
        stamp, _, text = line.partition(b" ")
        try:
            when = datetime.fromisoformat(stamp.decode()).timestamp()
        except ValueError:
            # A line without a timestamp is the kubelet's. `problem` shows it to the user.
            is_lost = line.startswith(LOST_LOG)
            self.problem = "The node no longer has that run's log." if is_lost else _decode(line)
            return None
        is_new = self._position.record_if_new(when, line)
        return LogLine(when, self.source, _decode(text)) if is_new else None

    async def _emit_notice(self, notice: str) -> None:
        """Emit a notice of kconsole's own, unless it is empty or repeats the last one."""
        if notice and notice != self._last_notice:
            self._last_notice = notice
            await self._emit([self.notice(notice)])


def _decode(line: bytes) -> str:
    """Decode a log line, and mark one that was cut for its length."""
    # The limit applied to the line with its timestamp, since taken off: allow 64 bytes for that.
    cut = " … (cut)" if len(line) >= _LONGEST_LINE - 64 else ""
    return line[:_LONGEST_LINE].decode(errors="replace").removesuffix("\r") + cut


def _has_run(status: Body) -> bool:
    """Tell by a container's status whether it has ever started, and so has a log."""
    return bool(status.get("containerID") or status.get("state", {}).keys() - {"waiting"})


def _why_not_running(status: Body) -> str:
    """Say why a container does not run; empty if it does, or is starting normally."""
    if ended := dig(status, "state", "terminated"):
        return f"ended with exit code {ended.get('exitCode')} ({ended.get('reason', 'no reason')})"
    reason = dig(status, "state", "waiting", "reason", default="")
    return "" if reason in ("", "ContainerCreating", "PodInitializing") else f"waiting: {reason}"
