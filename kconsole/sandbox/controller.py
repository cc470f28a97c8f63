"""Runs the sandbox's own small controllers: a watch, and a handler for each step of an object."""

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
    """Watch a collection, and handle each object once for each step of its life, in a task."""
    start_task(_watch(client, path, handle, field_selector), f"sandbox watch of {path}")


async def _watch(client: Client, path: str, handle: Handler, field_selector: str) -> None:
    """Start the handler once for each new `_step` of each object. Deletions are ignored."""
    steps: dict[str, tuple[object, ...]] = {}
    async for update in list_and_watch(client, path, {"fieldSelector": field_selector}):
        if isinstance(update, ListChunk):
            found = msgspec.json.decode(update.raw)["items"]
        elif isinstance(update, EventBatch):
            found = [msgspec.json.decode(e.object) for e in update.events if e.type != "DELETED"]
        else:
            continue
        for obj in found:
            uid, name = obj["metadata"]["uid"], obj["metadata"]["name"]
            if steps.get(uid) != _step(obj):
                steps[uid] = _step(obj)
                start_task(with_retries(handle, obj), f"sandbox update of {path}/{name}")


def _step(obj: Body) -> tuple[object, ...]:
    """Return what the handlers act on. Their own writes to an object's status leave it as it is."""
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
