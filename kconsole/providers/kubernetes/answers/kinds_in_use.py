"""Finds out which kinds have objects, with one very small request for each."""

import asyncio
from collections.abc import Sequence

from kconsole.model.errors import ForbiddenError, TargetError
from kconsole.model.resource import Kind
from kconsole.providers.kubernetes.client.cluster import STRICTLY_METADATA, Cluster
from kconsole.providers.kubernetes.objects.gvk import GroupKind

_MAX_CONCURRENT_REQUESTS = 4


async def kinds_in_use(cluster: Cluster, kinds: Sequence[Kind], scope: str) -> list[Kind]:
    """Return the kinds that have an object anywhere, or if that is forbidden, in one namespace."""
    catalog, slots = await cluster.catalog(), asyncio.Semaphore(_MAX_CONCURRENT_REQUESTS)

    async def is_in_use(kind: Kind) -> bool:
        """Ask for one object of a kind: in all namespaces, and if that is forbidden, in the one."""
        api = catalog.find(GroupKind(kind.group, kind.name))
        for path in dict.fromkeys([api.path(""), api.path(scope)] if api else []):
            try:
                async with slots:
                    page = await cluster.client.get(path, {"limit": 1}, STRICTLY_METADATA)
            except ForbiddenError:
                continue
            except TargetError:
                # A failure is no reason to hide a common kind: one with a sidebar section.
                return bool(kind.section)
            return bool(page.get("items"))
        return False

    answers = await asyncio.gather(*map(is_in_use, kinds))
    return [kind for kind, is_used in zip(kinds, answers, strict=True) if is_used]
