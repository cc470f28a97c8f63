"""Dry-runs the create of a replace, while the old object still holds its name, ports and quota."""

from contextlib import suppress
from secrets import token_hex

from kconsole.model.body import Body, FieldPath, dig, leaves, map_text, put, without
from kconsole.providers.kubernetes.apply import rejections, requests
from kconsole.providers.kubernetes.apply.obstacles import quota_excesses
from kconsole.providers.kubernetes.client.answers import ApiError
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.export.allocated import allocated_paths
from kconsole.providers.kubernetes.objects.gvk import SERVICE, APIResource, GroupKind
from kconsole.providers.kubernetes.scheduling.quota import quota_usage


async def dry_run_replacement(
    client: Client, api: APIResource, live: Body, desired: Body
) -> tuple[Body | None, tuple[str, ...]]:
    """Preview the object that would replace `live`, and return it with the server's warnings.

    A dry-run create under the real name raises ApiError if it would be refused even once the old
    object is gone. A second one, under a random name, gives the object; None if that fails.
    """
    # The server allocates before it asks admission, so a taken port would hide any denial.
    without_taken_ports = _without_allocations_of(live, desired)
    try:
        await requests.post(client, api, without_taken_ports, dry_run=True)
    except ApiError as error:
        # A taken name, or a quota that the old object fills, ends with the old object's delete.
        if not rejections.is_conflict(error) and not _fits_quota_after_delete(error, live):
            raise
    name = live["metadata"]["name"]
    # Random, so that no object has this name, and no text of the user's holds it.
    alias = f"{name[:40].rstrip('-.')}-{token_hex(4)}"
    with suppress(ApiError):
        renamed = put(desired, ("metadata", "name"), alias)
        response = await requests.post(client, api, renamed, dry_run=True)
        return map_text(response.body(), lambda text: text.replace(alias, name)), response.warnings
    return None, ()


def _without_allocations_of(live: Body, desired: Body) -> Body:
    """Remove from a new Service the node ports and cluster IPs that the live one still holds."""
    if GroupKind.of(desired) != SERVICE:
        return desired

    def values(service: Body, path: FieldPath) -> set[object]:
        return {value for _, value in leaves(dig(service, *path)) if value}

    held = {value for path in allocated_paths(live) for value in values(live, path)}
    for path in allocated_paths(desired):
        if not held.isdisjoint(values(desired, path)):
            desired = without(desired, path)
    return desired


def _fits_quota_after_delete(error: ApiError, live: Body) -> bool:
    """Tell whether a quota refuses the new object only because the old one still counts."""
    excesses = quota_excesses(error)
    return bool(excesses) and all(
        excess.used - quota_usage(live, excess.resource) + excess.requested <= excess.limit
        for excess in excesses
    )
