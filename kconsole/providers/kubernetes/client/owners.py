"""Finds the secrets that an object has from the pod templates of its owners."""

from contextlib import suppress
from functools import partial

from kconsole.model.body import Body, FieldPath, dig
from kconsole.model.errors import ForbiddenError
from kconsole.providers.kubernetes.client.cache import SingleFlightCache
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.relations import controller_of
from kconsole.providers.kubernetes.kinds.secrets import copied_template_path, inherited_paths

_MAX_OWNERS = 3
"""A pod has a ReplicaSet and a Deployment above it. References could also form a circle."""


async def inherited_secret_paths(
    cluster: Cluster, obj: Body | None, cache: SingleFlightCache | None = None
) -> tuple[FieldPath, ...]:
    """Find the fields of a pod or a ReplicaSet that its owning workloads mark as secret.

    The owners are read as far as the user may. A mark in the pod template itself would need no
    reads, but adding it would restart the pods.
    """
    if obj is None or copied_template_path(obj) is None:
        return ()
    cache = cache or SingleFlightCache()
    namespace = dig(obj, "metadata", "namespace", default="")
    paths: list[FieldPath] = []
    owner: Body | None = obj
    with suppress(ForbiddenError):
        for _ in range(_MAX_OWNERS):
            ref = controller_of(owner) if owner else None
            if not ref or not (api := await cluster.api(ref.kind)):
                break
            address = cluster.address(api, namespace, ref.name)
            owner = await cache.get(address, partial(cluster.read, api, address))
            paths += inherited_paths(owner or {}, obj)
    return tuple(dict.fromkeys(paths))
