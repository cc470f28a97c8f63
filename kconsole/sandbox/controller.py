"""Runs the sandbox's own small controllers: a watch, and a handler for each relevant change."""

import asyncio
from collections.abc import Awaitable, Callable

import msgspec

from kconsole.model.body import Body, dig
from kconsole.model.errors import KconsoleError
from kconsole.providers.kubernetes.client.answers import ApiError
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.client.watch import EventBatch, ListChunk, list_and_watch
from kconsole.tasks import start_task

STRATEGIC_MERGE = "application/strategic-merge-patch+json"
_ATTEMPTS = 60
_GONE_OR_REPLACED = (404, 409, 422)

Handler = Callable[[Body], Awaitable[None]]


def start_controller(client: Client, path: str, handle: Handler, field_selector: str = "") -> None:
    """Watch a collection in a task, and call `handle` for each new or changed object.

    A change to the status alone, such as a handler's own write, does not count, unless it releases
    a volume.
    """
    start_task(_watch(client, path, handle, field_selector), f"sandbox watch of {path}")


async def _watch(client: Client, path: str, handle: Handler, field_selector: str) -> None:
    """Start the handler for each new object, and when its watched fields change. Ignore deletes."""
    last_seen: dict[str, tuple[object, ...]] = {}
    async for update in list_and_watch(client, path, {"fieldSelector": field_selector}):
        if isinstance(update, ListChunk):
            found = msgspec.json.decode(update.raw)["items"]
        elif isinstance(update, EventBatch):
            found = [msgspec.json.decode(e.object) for e in update.events if e.type != "DELETED"]
        else:
            continue
        for obj in found:
            uid, name = obj["metadata"]["uid"], obj["metadata"]["name"]
            if last_seen.get(uid) != _watched_fields(obj):
                last_seen[uid] = _watched_fields(obj)
                start_task(with_retries(handle, obj), f"sandbox update of {path}/{name}")


def _watched_fields(obj: Body) -> tuple[object, ...]:
    """Return the fields whose change calls for a pod's, node's, claim's or volume's handler.

    They show a new spec, a delete, a debug container, a volume to reclaim, a claim to provision,
    and a node failure to simulate. The handlers' own status writes alter none of them.
    """
    metadata = obj["metadata"]
    return (
        metadata.get("generation"),
        "deletionTimestamp" in metadata,
        len(dig(obj, "spec", "ephemeralContainers", default=())),
        dig(obj, "status", "phase") == "Released",
        dig(metadata, "annotations", "volume.kubernetes.io/storage-provisioner"),
        dig(metadata, "annotations", "sandbox"),
    )


async def with_retries(handle: Handler, obj: Body) -> None:
    """Handle an object, trying again while the API server restarts."""
    for _ in range(_ATTEMPTS):
        try:
            await handle(obj)
            return
        except KconsoleError as error:
            if isinstance(error, ApiError) and error.code in _GONE_OR_REPLACED:
                return
        await asyncio.sleep(1)
