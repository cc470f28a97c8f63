"""Tells from a cluster's objects whether an app is installed, where no record says so."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from kconsole.model.body import Body
from kconsole.model.errors import ForbiddenError
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.relations import ObjectRef
from kconsole.providers.kubernetes.marks.hooks import hook_events
from kconsole.providers.kubernetes.objects.fields import is_terminating, template_path
from kconsole.providers.kubernetes.release.past import Past

_MOST_PROBED = 24


async def is_running(cluster: Cluster, past: Past, bodies: Sequence[Body]) -> bool:
    """Look for an app's workloads, or if it has none, for all of its objects."""
    own = [body for body in bodies if not hook_events(body)]
    workloads = list(filter(template_path, own))
    # A failed install, or an uninstall, may have left a ConfigMap or a claim, which prove nothing.
    if not workloads and (past.records or past.inventory.version):
        return False
    found = await asyncio.gather(
        *(find(cluster, each) for each in (workloads or own)[:_MOST_PROBED])
    )
    alive = [each is not None and not is_terminating(each) for each in found]
    return any(alive) and (bool(workloads) or all(alive))


async def find(cluster: Cluster, body: Body) -> Body | None:
    """Read the live form of a manifest that has its namespace; None if none can be seen."""
    kind, namespace, name = ObjectRef.of(body)
    api = (await cluster.catalog()).find(kind)
    with suppress(ForbiddenError):
        return await cluster.client.find(api.path(namespace, str(name))) if api and name else None
    return None
