"""Offers a cluster's apps and charts to the engine and the workspace.

Most commands use none, so the rest of this package is imported where it is used.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from kconsole.model.body import dig
from kconsole.model.change import Change
from kconsole.model.errors import ForbiddenError, InputError
from kconsole.model.release import AppListing, ChartTarget, Ledger, Release, ReleaseRequest
from kconsole.model.state import State, TargetRef
from kconsole.providers.kubernetes.client.cluster import STRICTLY_METADATA, Cluster
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import template_path
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.objects.hooks import hook_events
from kconsole.providers.kubernetes.objects.inventory import Inventory
from kconsole.providers.kubernetes.release.store import read_inventory

_MOST_PROBED = 10


class ReleaseAccess:
    """Implements a target's capabilities in `model/release.py`, which describes each method."""

    _cluster: Cluster
    _namespace: str
    target_ref: TargetRef

    async def release(self, request: ReleaseRequest) -> Release:
        from kconsole.providers.kubernetes.release.release import KubernetesRelease

        inventory, is_upgrade = await self._installation(request)
        if request.delete and not inventory.version:
            raise InputError(
                f"There is no app '{request.name}' in the namespace '{inventory.namespace}'."
            )
        return KubernetesRelease(
            self._cluster, self.target_ref, request, inventory, is_upgrade=is_upgrade
        )

    async def chart_target(self, request: ReleaseRequest) -> ChartTarget:
        (inventory, is_upgrade), version, catalog = await asyncio.gather(
            self._installation(request),
            self._cluster.client.get("/version"),
            self._cluster.catalog(),
        )
        served = {
            name for a in catalog.apis for name in (a.api_version, f"{a.api_version}/{a.kind}")
        }
        return ChartTarget(
            inventory.namespace,
            is_upgrade,
            str(version.get("gitVersion", "")),
            tuple(sorted(served)),
            tuple(catalog.unreadable),
        )

    async def runs_any_of(self, states: Sequence[State]) -> bool:
        bodies = [
            s.body for s in states if not (hook_events(s.body) or (s.chart and s.chart.is_crd))
        ]
        catalog = await self._cluster.catalog()
        # A workload is the chart's own, where a ConfigMap or a role may be shared.
        for body in (list(filter(template_path, bodies)) or bodies)[:_MOST_PROBED]:
            if api := catalog.find(GroupKind.of(body)):
                namespace = dig(body, "metadata", "namespace") or self._home
                with suppress(ForbiddenError):
                    path = api.path(str(namespace), str(body["metadata"]["name"]))
                    if await self._cluster.client.find(path):
                        return True
        return False

    async def apps(self, scope: str, *, all_kinds: bool) -> AppListing:
        from kconsole.providers.kubernetes.release.listing import AppLister

        return await AppLister(self._cluster, scope).listing(all_kinds=all_kinds)

    def ledgers(self, changes: Sequence[Change], release: Release | None) -> Sequence[Ledger]:
        from kconsole.providers.kubernetes.release.clean_up import HookCleanUp
        from kconsole.providers.kubernetes.release.ledger import ReleaseLedger
        from kconsole.providers.kubernetes.release.membership import membership_ledgers
        from kconsole.providers.kubernetes.release.release import KubernetesRelease

        own = [change for change in changes if change.state.target_ref == self.target_ref]
        if not isinstance(release, KubernetesRelease) or release.target_ref != self.target_ref:
            return membership_ledgers(self._cluster, own)
        clean_up = HookCleanUp(self._cluster.client)
        if not release.request.is_app:
            return [*membership_ledgers(self._cluster, own), clean_up]
        return [ReleaseLedger(self._cluster, release, changes), clean_up]

    @property
    def _home(self) -> str:
        return self._namespace or self._cluster.client.context.namespace

    async def _installation(self, request: ReleaseRequest) -> tuple[Inventory, bool]:
        """Read an app's inventory, and tell whether it, or Helm, has seen the release installed."""
        namespace = request.namespace or self._home
        inventory = Inventory(request.name, namespace)
        if request.is_app:
            inventory = await read_inventory(self._cluster, request.name, namespace)
        if not inventory.installed:
            with suppress(ForbiddenError):
                query = {"labelSelector": f"owner=helm,name={request.name},status!=uninstalled"}
                found = await self._cluster.objects(
                    gvk.SECRET_API, namespace, query, STRICTLY_METADATA
                )
                return inventory, bool(found)
        return inventory, inventory.installed
