"""Reads and writes apps' inventories: the ConfigMaps that list their objects.

An inventory's `version` is its ConfigMap's resourceVersion, and is empty if that does not exist.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from kconsole.model.errors import ForbiddenError, TargetError
from kconsole.model.state import AppRef
from kconsole.providers.kubernetes.client.answers import ApiError, may_have_been_applied
from kconsole.providers.kubernetes.client.cluster import METADATA_ONLY, Cluster
from kconsole.providers.kubernetes.marks.app_marks import (
    ID,
    RECORD_PREFIX,
    app_of_inventory,
    is_app_record,
)
from kconsole.providers.kubernetes.objects.gvk import CONFIG_MAP_API
from kconsole.providers.kubernetes.ownership.managed_fields import APPLY_MANAGER
from kconsole.providers.kubernetes.release.inventory import (
    Inventory,
    from_config_map,
    to_config_map,
)

_ATTEMPTS = 5


async def read_inventory(cluster: Cluster, name: str, namespace: str) -> Inventory:
    """Read an app's inventory; an empty one, with no version, if the app does not exist."""
    try:
        found = await cluster.client.find(CONFIG_MAP_API.path(namespace, RECORD_PREFIX + name))
    except ForbiddenError as error:
        raise ForbiddenError(
            f"The inventory of the app '{name}' cannot be read: {error}"
        ) from error
    return from_config_map(found) if found else Inventory(name, namespace)


async def update_inventory(
    cluster: Cluster, known: Inventory, change: Callable[[Inventory], Inventory | None]
) -> Inventory:
    """Store what a function makes of an inventory, or for None delete it, and return the result.

    If someone else has written it meanwhile, or an answer is lost, start again from what is stored.
    """
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            return await _store(cluster, known, change(known))
        except TargetError as error:
            has_lost_race = isinstance(error, ApiError) and error.code in (404, 409)
            if not (attempts_left and (has_lost_race or may_have_been_applied(error))):
                raise
        known = await read_inventory(cluster, known.name, known.namespace)
    raise AssertionError


async def find_app(cluster: Cluster, app_id: str, near: str) -> AppRef | None:
    """Find the app whose inventory has this id, trying the namespace `near` before all others."""
    for namespace in dict.fromkeys((near, "")):
        with suppress(ForbiddenError):
            query = {"labelSelector": f"{ID}={app_id}"}
            found = await cluster.objects(CONFIG_MAP_API, namespace, query, METADATA_ONLY)
            if records := list(filter(is_app_record, found)):
                return app_of_inventory(records[0])
    return None


async def _store(cluster: Cluster, old: Inventory, new: Inventory | None) -> Inventory:
    """Create, update or (for None) delete an inventory, only if it is still at `old`'s version."""
    path = CONFIG_MAP_API.path(old.namespace, old.object_name)
    if new is None:
        if old.version:
            options = {"preconditions": {"resourceVersion": old.version}}
            await cluster.client.request("DELETE", path, body=options)
        return Inventory(old.name, old.namespace)
    if new == old and old.version:
        return old
    method, path = ("PUT", path) if old.version else ("POST", CONFIG_MAP_API.path(old.namespace))
    body = to_config_map(replace(new, version=old.version))
    response = await cluster.client.request(method, path, {"fieldManager": APPLY_MANAGER}, body)
    written = response.object_named(old.object_name)
    return replace(new, version=written["metadata"]["resourceVersion"])
