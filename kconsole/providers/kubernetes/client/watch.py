"""Lists and then watches a resource, and lists again when the watch may have missed something."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

import msgspec

from kconsole.model.errors import ForbiddenError, KconsoleError, TargetError
from kconsole.providers.kubernetes.client.rest import (
    JSON,
    ApiError,
    Client,
    QueryParams,
    api_error,
)

_log = logging.getLogger(__name__)

_FIRST_CHUNK = 100
"""Enough objects to fill a screen at once."""
_CHUNK = 1000
_WATCH_SECONDS = 45
"""The server ends each watch after this long, so a longer silence is a dead connection."""
_POLL_SECONDS = 5
"""Between lists of a resource that cannot be watched."""


class WatchEvent(msgspec.Struct, gc=False):
    """One line of a watch, with its object still as JSON text."""

    type: str
    object: msgspec.Raw


@dataclass(frozen=True)
class ListChunk:
    """One page of a list, still as JSON text. A first chunk replaces all that was known."""

    raw: bytes
    first: bool
    last: bool
    resource_version: str


@dataclass(frozen=True)
class EventBatch:
    """The events of a watch that arrived together. It is empty when the watch has just opened."""

    events: list[WatchEvent]


@dataclass(frozen=True)
class WatchFailed:
    """The list or the watch broke off. What was known is stale until the next list's last chunk."""

    error: KconsoleError


WatchUpdate = ListChunk | EventBatch | WatchFailed


class _Metadata(msgspec.Struct, gc=False):
    resource_version: str = msgspec.field(name="resourceVersion", default="")
    continue_token: str = msgspec.field(name="continue", default="")


class _Envelope(msgspec.Struct, gc=False):
    """As much of a list, an object or a Status as this module reads."""

    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    code: object = None


_decode_event = msgspec.json.Decoder(WatchEvent).decode
_decode_envelope = msgspec.json.Decoder(_Envelope).decode


async def list_and_watch(
    client: Client, path: str, query: QueryParams, accept: str = JSON, *, watchable: bool = True
) -> AsyncGenerator[WatchUpdate]:
    """Yield a list's chunks and then its changes, for ever. After a failure, it starts over."""
    failures = 0
    while True:
        try:
            async with aclosing(_list(client, path, query, accept)) as chunks:
                async for chunk in chunks:
                    yield chunk
            if not watchable:
                await asyncio.sleep(_POLL_SECONDS)
                continue
            # A watch sends single objects, and refuses to send them as a list of metadata.
            single = accept.replace("PartialObjectMetadataList", "PartialObjectMetadata")
            batches = _watch(client, path, query, single, chunk.resource_version)
            async with aclosing(batches):
                async for batch in batches:
                    failures = 0
                    yield batch
        except (KconsoleError, msgspec.DecodeError) as error:
            failures += 1
            pause = 10 if isinstance(error, ForbiddenError) else min(0.1 * 2**failures, 3)
            _log.debug("watch of %s broke (%s); listing again in %.1f s", path, _why(error), pause)
            if not isinstance(error, KconsoleError):
                yield WatchFailed(TargetError("The stream was cut short."))
            elif not (isinstance(error, ApiError) and error.code == 410):  # 410 is routine.
                yield WatchFailed(error)
            await asyncio.sleep(pause)


def _why(error: Exception) -> object:
    return error.code if isinstance(error, ApiError) else type(error).__name__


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
            metadata = _decode_envelope(raw).metadata
            if token := metadata.continue_token:
                fetching = asyncio.create_task(fetch({"limit": _CHUNK, "continue": token}))
                await asyncio.sleep(0.002)  # Lets that request go out first.
            yield ListChunk(raw, first, not token, metadata.resource_version)
            if not token:
                return
            first = False
    finally:
        fetching.cancel()
        await asyncio.gather(fetching, return_exceptions=True)


async def _watch(
    client: Client, path: str, query: QueryParams, accept: str, version: str
) -> AsyncGenerator[EventBatch]:
    """Yield the events after a resourceVersion, resuming each time the server ends the watch."""
    watch = {**query, "watch": 1, "allowWatchBookmarks": "true", "timeoutSeconds": _WATCH_SECONDS}
    while True:
        began = time.monotonic()
        params = {**watch, "resourceVersion": version}
        async with aclosing(client.lines(path, params, accept, _WATCH_SECONDS + 10)) as stream:
            async for lines in stream:
                events = [_decode_event(line) for line in lines if line.strip()]
                if events and events[-1].type == "ERROR":
                    status = bytes(events[-1].object)
                    raise api_error(410 if _decode_envelope(status).code == 410 else 500, status)
                if events:
                    latest = _decode_envelope(events[-1].object).metadata
                    version = latest.resource_version or version
                yield EventBatch([event for event in events if event.type != "BOOKMARK"])
        _log.debug("watch of %s ended; resuming from %s", path, version)
        await asyncio.sleep(max(0, began + 1 - time.monotonic()))
