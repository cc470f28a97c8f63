"""Finds the field that a kind's scale subresource stands for."""

from contextlib import suppress

from kconsole.model.body import FieldPath, ItemKey, dig, leaves, same
from kconsole.model.errors import ForbiddenError, InputError
from kconsole.model.resource import Resource
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.operations.quick_edits import REPLICAS


async def replicas_path(cluster: Cluster, api: APIResource, resource: Resource) -> FieldPath:
    """Return where an object keeps its count; raise InputError if that cannot be told."""
    if gvk.is_built_in(api.group) or api.group_kind == gvk.DEPLOYMENT_CONFIG:
        return REPLICAS
    with suppress(ForbiddenError):
        if crd := await cluster.client.find(gvk.CRD_API.path("", f"{api.plural}.{api.group}")):
            version = dig(crd, "spec", "versions", ItemKey.named(api.version))
            if named := dig(version, "subresources", "scale", "specReplicasPath"):
                return tuple(named.removeprefix(".").split("."))
    # The subresource gives the count, but not its path. Look for the one field with that value.
    address = resource.address
    scale = await cluster.client.get(f"{api.path(address.scope, address.name)}/scale")
    count = dig(scale, "spec", "replicas", default=0)
    candidates = [
        path
        for path, value in leaves(resource.body.get("spec"), ("spec",))
        if same(value, count) and all(isinstance(step, str) for step in path)
    ]
    if len(candidates) == 1:
        return candidates[0]
    raise InputError(
        f"Only its CRD says which field of {address} is the count, and that cannot be read. "
        "Edit the object instead."
    )
