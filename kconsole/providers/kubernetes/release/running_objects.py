"""Tells from a cluster's objects whether an app is installed, where no record says so."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from kconsole.model.body import Body
from kconsole.model.errors import ForbiddenError
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.marks.hooks import hook_events
from kconsole.providers.kubernetes.objects.fields import is_terminating, template_path
from kconsole.providers.kubernetes.release.history import AppHistory

_MOST_PROBED = 24


async def is_running(cluster: Cluster, history: AppHistory, bodies: Sequence[Body]) -> bool:
    """Tell whether an app is installed already, going by which of its manifests exist live.

    One workload is enough. An app with no workloads must have all of its objects, and no trace of
    an earlier release: revision records, or an inventory ConfigMap. Only the first few are read.
    """
    members = [body for body in bodies if not hook_events(body)]
    workloads = list(filter(template_path, members))
    # A failed install, or an uninstall, may have left a ConfigMap or a claim, which prove nothing.
    was_released_before = history.records or history.inventory.version
    if not workloads and was_released_before:
        return False
    live = await asyncio.gather(
        *(_read_live(cluster, each) for each in (workloads or members)[:_MOST_PROBED])
    )
    alive = [each is not None and not is_terminating(each) for each in live]
    return any(alive) and (bool(workloads) or all(alive))


async def _read_live(cluster: Cluster, body: Body) -> Body | None:
    """Read the live form of a manifest that has its namespace; None if none can be seen."""
    kind, namespace, name = ObjectRef.of(body)
    api = (await cluster.catalog()).find(kind)
    with suppress(ForbiddenError):
        return await cluster.client.find(api.path(namespace, str(name))) if api and name else None
    return None
