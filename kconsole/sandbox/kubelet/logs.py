"""Makes up a container's log. Each line follows from its time, so all readers see the same."""

import asyncio
import json
import math
import time
import zlib
from contextlib import suppress
from datetime import UTC, datetime

from aiohttp import web

from kconsole.model.body import dig
from kconsole.providers.kubernetes.objects.fields import parse_time, uid_of
from kconsole.sandbox.failures import Failure, seconds_until_failure, simulated_failure
from kconsole.sandbox.kubelet.containers import Pods, SimulatedContainer
from kconsole.tasks import start_task

_INITIAL_LINES = 6
"""The lines that a log has from the start."""
_LINES_PER_SECOND_BY_TAG = {"chatty": 250}
_MAX_TAIL_LINES = 100_000
_WRITE_SECONDS = 0.05
_FINAL_LINE_COUNT_BY_FAILURE = {
    Failure.NO_EXECUTABLE: 0,
    Failure.POST_START_HOOK: 1,
    Failure.OUT_OF_MEMORY: 1,
    Failure.STARTUP_PROBE: 1,
    Failure.LIVENESS_PROBE: 1,
}
_REQUEST_PATHS = ("/", "/cart", "/healthz", "/products/42")


class Log:
    """The lines of one run of a container, numbered from 0."""

    def __init__(self, container: SimulatedContainer, *, previous: bool) -> None:
        """Take the container's present run, or with `previous` the one before it."""
        self._container = container
        self._failure = simulated_failure(container.image)
        state = container.status["state"]
        run = state.get("running") or state.get("terminated")
        if previous or run is None:
            run = dig(container.status, "lastState", "terminated")
        # startedAt has whole seconds. Begin in the second before, so that the first lines exist
        # as soon as it runs, at an offset from a hash, so that containers do not log in step.
        offset = zlib.crc32(f"{uid_of(container.pod)}{container.name}".encode()) % 900 / 1000
        self._began_at = parse_time(run["startedAt"]) - 1 + offset
        self._lines_per_second = _LINES_PER_SECOND_BY_TAG.get(container.tag, 1)
        self._crashes_at = self._began_at + seconds_until_failure(container.image)
        self.is_growing = "finishedAt" not in run

    def count_at(self, when: float) -> int:
        """Count the lines written by a Unix time. A crash logs its start, then its error."""
        if when < self._began_at:
            return 0
        if self._failure is Failure.CRASH:
            return 2 if when >= self._crashes_at else 1
        if self._failure in _FINAL_LINE_COUNT_BY_FAILURE:
            return _FINAL_LINE_COUNT_BY_FAILURE[self._failure]
        return _INITIAL_LINES + (
            int((when - self._began_at) * self._lines_per_second) if self.is_growing else 0
        )

    def text(self, numbers: range, *, timestamps: bool) -> bytes:
        """Return the lines with these numbers, as the kubelet sends them."""
        stamp = self._timestamp if timestamps else lambda _: ""
        return "".join(f"{stamp(n)}{self._line(n)}\n" for n in numbers).encode()

    def _timestamp(self, number: int) -> str:
        """Return the prefix that tells when a line was written, in the kubelet's format."""
        # The initial lines all have the start time, and a crash's error has the time of the crash.
        when = self._began_at + max(0, number + 1 - _INITIAL_LINES) / self._lines_per_second
        if number and self._failure is Failure.CRASH:
            when = self._crashes_at
        return f"{datetime.fromtimestamp(when, UTC):%Y-%m-%dT%H:%M:%S.%f}000Z "

    def _line(self, number: int) -> str:
        """Make up the line with this number, in the style that the image's tag asks for."""
        container, path = self._container, _REQUEST_PATHS[number % len(_REQUEST_PATHS)]
        if number == 0:
            return f"starting {container.name} from {container.image} (simulated)"
        if self._failure is Failure.CRASH:
            return "fatal: cannot open /etc/app/config: no such file"
        if container.tag == "json":
            level, status = ("error", 502) if number % 5 == 0 else ("info", 200)
            fields = {"level": level, "msg": f"request {number}", "path": path, "status": status}
            return json.dumps(fields)
        if container.tag == "colour":
            return f"\x1b[32mINFO\x1b[0m request {number}: GET \x1b[36m{path}\x1b[0m 200"
        return f"request {number}: GET {path} 200"


def _check_has_container_id(container: SimulatedContainer) -> None:
    """Answer 400, as a kubelet does, if the runtime has no container whose log could be read."""
    if "containerID" in container.status:
        return
    if dig(container.status, "state", "terminated"):
        raise web.HTTPBadRequest(text=f'container "{container.name}" is terminated')
    reason = dig(container.status, "state", "waiting", "reason", default="ContainerCreating")
    raise web.HTTPBadRequest(text=f'container "{container.name}" is waiting to start: {reason}')


async def serve_log(pods: Pods, request: web.Request) -> web.StreamResponse:
    """Answer with a container's log, heeding the options that kubectl and stern send."""
    container, query = await pods.requested_container(request), request.query
    previous = query.get("previous") == "true"
    previous_id = dig(container.status, "lastState", "terminated", "containerID")
    if previous and not previous_id:
        raise web.HTTPBadRequest(text=f'previous terminated container "{container.name}" not found')
    if previous and dig(container.status, "state", "terminated"):
        # The kubelet keeps one dead container, which is now the latest. It still answers 200.
        return web.Response(text=f"unable to retrieve container logs for {previous_id}")
    _check_has_container_id(container)
    log, response = Log(container, previous=previous), web.StreamResponse()

    def lines_so_far() -> int:
        """Return how many lines the log has by now. It stops growing when the pod stops."""
        return log.count_at(min(time.time(), pods.stop_time(container.pod)))

    since = parse_time(query.get("sinceTime"))
    if "sinceSeconds" in query:
        since = time.time() - int(query["sinceSeconds"])
    tail = min(int(query.get("tailLines", _MAX_TAIL_LINES)), _MAX_TAIL_LINES)
    # Skip the lines from strictly before `since`, and all but the tail.
    next_line = max(log.count_at(math.nextafter(since, 0)), lines_so_far() - tail)
    follows = query.get("follow") == "true" and log.is_growing
    container_ended = start_task(pods.until_ended(container), "sandbox log") if follows else None
    await response.prepare(request)
    try:
        with suppress(ConnectionError):
            while True:
                is_last_write = (
                    not container_ended
                    or container_ended.done()
                    or time.time() > pods.stop_time(container.pod)
                )
                numbers = range(next_line, max(next_line, lines_so_far()))
                next_line = numbers.stop
                await response.write(
                    log.text(numbers, timestamps=query.get("timestamps") == "true")
                )
                if is_last_write:
                    break
                await asyncio.sleep(_WRITE_SECONDS)
    finally:
        if container_ended:
            container_ended.cancel()
    return response
