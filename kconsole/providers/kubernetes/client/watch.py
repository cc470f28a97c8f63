"""List, then watch, and list again whenever the watch cannot be trusted to have seen it all."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

import msgspec

from kconsole.model.errors import ForbiddenError, KconsoleError, TargetError
from kconsole.providers.kubernetes.client.rest import JSON, ApiError, Client, QueryParams, api_error

_FIRST_PAGE = 100
"""Enough to fill a screen at once."""
_PAGE = 1000
_WATCH_SECONDS = 45
"""The server ends each watch after this long, so a longer silence is a dead connection."""


@dataclass(frozen=True)
class ListChunk:
    raw: bytes
    first: bool
    last: bool


class WatchEvent(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


class _Metadata(msgspec.Struct, gc=False):
    version: str = msgspec.field(name="resourceVersion", default="")
    more: str = msgspec.field(name="continue", default="")


class _Versioned(msgspec.Struct, gc=False):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    code: object = None


_event = msgspec.json.Decoder(WatchEvent).decode
_versioned = msgspec.json.Decoder(_Versioned).decode

WatchUpdate = ListChunk | list[WatchEvent] | KconsoleError
"""After an error, what was known is stale until the last page of the next list."""


async def list_and_watch(
    client: Client, path: str, query: QueryParams, accept: str = JSON, *, watchable: bool = True
) -> AsyncGenerator[WatchUpdate]:
    failures = 0
    while True:
        try:
            async with aclosing(_pages(client, path, query, accept)) as pages:
                async for page, version in pages:  # noqa: B007 - the last version starts the watch
                    yield page
            if not watchable:
                await asyncio.sleep(5)
                continue
            async with aclosing(_events(client, path, query, accept, version)) as batches:
                async for batch in batches:
                    failures = 0
                    yield batch
        except (KconsoleError, msgspec.DecodeError) as error:
            failures += 1
            if not (isinstance(error, ApiError) and error.code == 410):
                yield (
                    error
                    if isinstance(error, KconsoleError)
                    else TargetError("The stream was cut short.")
                )
            denied = isinstance(error, ForbiddenError)
            await asyncio.sleep(10 if denied else min(0.1 * 2**failures, 3))


async def _pages(
    client: Client, path: str, query: QueryParams, accept: str
) -> AsyncGenerator[tuple[ListChunk, str]]:
    def fetch(more: QueryParams) -> asyncio.Task[bytes]:
        async def get() -> bytes:
            return (await client.request("GET", path, {**query, **more}, accept=accept)).raw

        return asyncio.create_task(get())

    fetching, first = fetch({"limit": _FIRST_PAGE}), True
    try:
        while True:
            raw = await fetching
            metadata = _versioned(raw).metadata
            if metadata.more:
                # The server works on the next page while this one is read.
                fetching = fetch({"limit": _PAGE, "continue": metadata.more})
                await asyncio.sleep(0.002)
            yield ListChunk(raw, first, last=not metadata.more), metadata.version
            if not metadata.more:
                return
            first = False
    finally:
        fetching.cancel()
        await asyncio.gather(fetching, return_exceptions=True)


async def _events(
    client: Client, path: str, query: QueryParams, accept: str, version: str
) -> AsyncGenerator[list[WatchEvent]]:
    watch = {**query, "watch": 1, "allowWatchBookmarks": "true", "timeoutSeconds": _WATCH_SECONDS}
    while True:
        began = time.monotonic()
        stream = client.lines(
            path, {**watch, "resourceVersion": version}, accept, _WATCH_SECONDS + 10
        )
        async with aclosing(stream):
            async for lines in stream:
                events = [_event(line) for line in lines if line.strip()]
                if events and events[-1].type == "ERROR":
                    status = bytes(events[-1].object)
                    raise api_error(410 if _versioned(status).code == 410 else 500, status)
                if events:
                    version = _versioned(events[-1].object).metadata.version or version
                yield [event for event in events if event.type != "BOOKMARK"]
        await asyncio.sleep(max(0, began + 1 - time.monotonic()))
