"""Lists and then watches a resource, and lists again when the watch may have missed something."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass

import msgspec

from kconsole.model.body import Body, dig
from kconsole.model.errors import ForbiddenError, KconsoleError, TargetError
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.client.answers import (
    MAX_RETRY_SECONDS,
    ApiError,
    UnexpectedAnswerError,
    UnreachableError,
    api_error,
    is_throttled,
)
from kconsole.providers.kubernetes.client.cluster import STRICTLY_METADATA
from kconsole.providers.kubernetes.client.rest import JSON, Client, QueryParams
from kconsole.tasks import give_way

_log = logging.getLogger(__name__)

_FIRST_CHUNK = 100
"""Enough objects to fill a screen at once."""
_CHUNK = 1000
_WATCH_SECONDS = 45
"""The server ends each watch after this long, so a longer silence is a dead connection."""
_MAX_QUIET_SECONDS = 120
"""A server without a watch cache sends no bookmarks, and forgets a position after five minutes."""
_REPLAY_SECONDS = 3
_POLL_SECONDS = 5
"""Between lists of a resource that cannot be watched."""
_MAX_RESUMES = 10
"""After this many failures in a row, only a watch that is being throttled is still resumed."""


class WatchEvent(msgspec.Struct, gc=False):
    """One line of a watch, with its object still as JSON text."""

    type: str
    object: msgspec.Raw

    def body(self) -> Body:
        body: Body = msgspec.json.decode(self.object)
        return body


@value_class()
class ListChunk:
    """One page of a list, still as JSON text. A first chunk replaces all that was known."""

    raw: bytes
    first: bool
    last: bool
    resource_version: str

    def objects(self) -> list[Body]:
        return msgspec.json.decode(self.raw).get("items") or []


@value_class()
class EventBatch:
    """The events of a watch that arrived together. It is empty as a watch opens or ends."""

    events: list[WatchEvent]
    resource_version: str = ""
    """How far the watch has come; empty when it has just opened, and may yet get a 410."""


@value_class()
class WatchFailed:
    """The list or the watch broke off. What is known is stale until a list ends or it resumes."""

    error: KconsoleError


@value_class()
class WatchResumed:
    """A failed watch is open again where it broke off. The events that it missed come next."""


@value_class()
class WatchExpired:
    """The server has forgotten where the watch was. That is routine, and a list comes next."""


WatchUpdate = ListChunk | EventBatch | WatchFailed | WatchResumed | WatchExpired


class _Metadata(msgspec.Struct, gc=False):
    resource_version: str = msgspec.field(name="resourceVersion", default="")
    continue_token: str = msgspec.field(name="continue", default="")


class _Envelope(msgspec.Struct, gc=False):
    """As much of a list or an object as this module reads."""

    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    kind: str = ""


_decode_event = msgspec.json.Decoder(WatchEvent).decode
_decode_envelope = msgspec.json.Decoder(_Envelope).decode


@dataclass
class _Position:
    """How far a watch has come, and how it has fared."""

    version: str = ""
    """The resourceVersion to watch from; empty while a list is needed."""
    failures: int = 0
    """In a row."""
    must_announce_resume: bool = False


async def list_and_watch(
    client: Client,
    path: str,
    query: QueryParams,
    accept: str = JSON,
    *,
    watchable: bool = True,
    resume_from: Callable[[], str] = str,
) -> AsyncGenerator[WatchUpdate]:
    """Yield a list's chunks and then its changes, for ever, resuming or listing after a failure.

    After each list, `resume_from` may give an older resourceVersion, whose events then come too;
    the default gives "". A resource that is not `watchable` is listed again and again instead.
    """
    position = _Position()
    while True:
        try:
            if not position.version:
                async with aclosing(_list(client, path, query, accept)) as chunks:
                    async for chunk in chunks:
                        yield chunk
                position.must_announce_resume = False  # The new list has shown the recovery.
                if not watchable:
                    position.failures = 0
                    await asyncio.sleep(_POLL_SECONDS)
                    continue
                position.version = resume_from() or chunk.resource_version
            # A watch sends single objects, and refuses to send them as a list of metadata.
            accept_one = accept.replace("PartialObjectMetadataList", "PartialObjectMetadata")
            async with aclosing(_watch(client, path, query, accept_one, position)) as updates:
                async for update in updates:
                    yield update
        except (KconsoleError, msgspec.DecodeError) as error:
            position.failures += 1
            position.must_announce_resume = True
            if not _can_resume(error, position.failures):
                position.version = ""
            pause = _retry_seconds(error, position.failures)
            step = "resuming" if position.version else "listing again"
            why = error.code if isinstance(error, ApiError) else type(error).__name__
            _log.debug("watch of %s broke (%s); %s in %.1f s", path, why, step, pause)
            if not isinstance(error, KconsoleError):
                yield WatchFailed(TargetError("The stream was cut short."))
            elif isinstance(error, ApiError) and error.code == 410:
                yield WatchExpired()
            else:
                yield WatchFailed(error)
            await asyncio.sleep(pause)


async def replay(client: Client, path: str, query: QueryParams, version: str) -> list[WatchEvent]:
    """Return the events since a resourceVersion, up to a delete; none if they are forgotten."""
    events: list[WatchEvent] = []
    with suppress(TargetError, TimeoutError, msgspec.DecodeError):
        batches = _watch(client, path, query, JSON, _Position(version))
        async with aclosing(batches), asyncio.timeout(_REPLAY_SECONDS):
            async for batch in batches:
                for event in batch.events if isinstance(batch, EventBatch) else ():
                    events.append(event)
                    if event.type == "DELETED":
                        return events
    return events


def _can_resume(error: Exception, failures: int) -> bool:
    """Tell whether a watch may go on from its last resourceVersion, or must list again.

    A server that was down may be back with older data, as from a backup, and a watch from a version
    that it has not reached would stay silent. So resume only if the server seems to have stayed up:
    it was busy, or the connection broke after the request was `sent`.
    """
    if isinstance(error, ApiError) and error.code == 429:
        return True
    if failures >= _MAX_RESUMES:  # These are failures in a row.
        return False
    if isinstance(error, UnreachableError):
        return error.sent
    if isinstance(error, ApiError):
        is_ahead = any(cause.get("reason") == "ResourceVersionTooLarge" for cause in error.causes)
        return is_throttled(error) and not is_ahead
    return isinstance(error, msgspec.DecodeError)


def _retry_seconds(error: Exception, failures: int) -> float:
    """Return the seconds until the next try: few after an outage, and more for a busy server."""
    if isinstance(error, ForbiddenError):
        return 10
    growth = 2.0 ** min(failures, 10)
    if isinstance(error, ApiError) and is_throttled(error):
        return max(error.retry_after or 0, min(0.4 * growth, MAX_RETRY_SECONDS))
    return min(0.1 * growth, 3)


async def _list(
    client: Client, path: str, query: QueryParams, accept: str
) -> AsyncGenerator[ListChunk]:
    """Yield one consistent list, asking for each chunk while the one before is being read."""

    async def fetch(paging: QueryParams) -> bytes:
        return (await client.request("GET", path, {**query, **paging}, accept=accept)).raw

    fetching, first = asyncio.create_task(fetch({"limit": _FIRST_CHUNK})), True
    try:
        while True:
            raw = await fetching
            envelope = _decode_envelope(raw)
            if not envelope.kind:
                raise UnexpectedAnswerError("a list of objects")
            metadata = envelope.metadata
            if token := metadata.continue_token:
                fetching = asyncio.create_task(fetch({"limit": _CHUNK, "continue": token}))
                await asyncio.sleep(0.002)  # Lets that request go out first.
            yield ListChunk(raw, first, last=not token, resource_version=metadata.resource_version)
            if not token:
                return
            first = False
    finally:
        fetching.cancel()
        await asyncio.gather(fetching, return_exceptions=True)


async def _watch(
    client: Client, path: str, query: QueryParams, accept: str, position: _Position
) -> AsyncGenerator[EventBatch | WatchResumed]:
    """Yield the events after `position.version`, advancing it, and reopen each watch that ends.

    WatchResumed is yielded when a watch opens after a failure. An empty batch tells how far the
    watch has come, or with no version, that it has just opened.
    """
    watch = {**query, "watch": 1, "allowWatchBookmarks": "true", "timeoutSeconds": _WATCH_SECONDS}
    advanced_at = time.monotonic()
    while True:
        began, version_to_adopt = time.monotonic(), ""
        if began - advanced_at > _MAX_QUIET_SECONDS:
            # Without bookmarks, a quiet watch's version would expire. Fetch the current one, which
            # is safe to skip to if the next watch runs its full time with no event.
            version_to_adopt = await _current_resource_version(client, path, query)
            advanced_at = began
        params = {**watch, "resourceVersion": position.version}
        stream = client.lines(path, params, accept, silence=_WATCH_SECONDS + 10, retry=False)
        async with aclosing(stream):
            async for lines in stream:
                await give_way()  # Lets the console handle keystrokes first.
                events = [_decode_event(line) for line in lines if line.strip()]
                if events and events[-1].type == "ERROR":
                    raise _event_error(events[-1])
                if position.must_announce_resume:
                    position.must_announce_resume = False
                    yield WatchResumed()
                if events:
                    latest = _decode_envelope(events[-1].object).metadata
                    position.version = latest.resource_version or position.version
                    position.failures, version_to_adopt, advanced_at = 0, "", time.monotonic()
                changes = [event for event in events if event.type != "BOOKMARK"]
                yield EventBatch(changes, position.version if events else "")
        position.failures = 0
        if time.monotonic() - began >= _WATCH_SECONDS - 1:  # So it had nothing more to send.
            position.version = version_to_adopt or position.version
            yield EventBatch(events=[], resource_version=position.version)
        _log.debug("watch of %s ended; resuming from %s", path, position.version)
        # Open at most one watch a second.
        await asyncio.sleep(max(0, began + 1 - time.monotonic()))


async def _current_resource_version(client: Client, path: str, query: QueryParams) -> str:
    """Read a collection's latest resourceVersion from a one-item list; empty if that fails."""
    with suppress(TargetError):
        page = await client.get(path, {**query, "limit": 1}, STRICTLY_METADATA)
        return str(dig(page, "metadata", "resourceVersion", default=""))
    return ""


def _event_error(event: WatchEvent) -> ApiError:
    """Build the exception for an ERROR event, whose Status stands in for the HTTP headers."""
    status = msgspec.json.decode(event.object)
    code = dig(status, "code")
    retry_after = str(dig(status, "details", "retryAfterSeconds", default=""))
    return api_error(code if isinstance(code, int) else 500, bytes(event.object), retry_after)
