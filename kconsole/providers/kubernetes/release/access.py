"""Offers a cluster's apps and charts to the engine and the workspace.

Most commands use none, so the rest of this package is imported where it is used.
"""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from kconsole.model.change import Change
from kconsole.model.chart import Helm, ReleasedObject, Rendering
from kconsole.model.errors import ForbiddenError, InputError, RefusedError
from kconsole.model.release import (
    AppListing,
    AppRevision,
    InstalledApp,
    InstalledChart,
    Ledger,
    PlannedRelease,
    Release,
    ReleaseKind,
    ReleaseRequest,
)
from kconsole.model.state import AppRef, State, TargetRef
from kconsole.model.task import RunPhase, Task, Turn
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.client.reviews import SelfReviews
from kconsole.providers.kubernetes.kinds.rbac import Right
from kconsole.providers.kubernetes.objects import gvk

if TYPE_CHECKING:
    from kconsole.providers.kubernetes.release.past import Past
    from kconsole.providers.kubernetes.release.record_store import RecordStore


class ReleaseAccess:
    """Implements a target's capabilities in `model/release.py`, which describes each method."""

    _cluster: Cluster
    _namespace: str
    target_ref: TargetRef

    async def release(self, request: ReleaseRequest) -> Release:
        from kconsole.providers.kubernetes.release.release import KubernetesRelease

        past, catalog, is_denied = await asyncio.gather(
            self._past(request), self._cluster.catalog(), self._may_not_keep_revisions(request)
        )
        if request.delete and not past.exists:
            raise InputError(
                f"There is no app '{request.name}' in the namespace '{past.app.namespace}'."
            )
        if is_denied and not (past.is_helm or past.why_no_records):
            past = replace(past, why_no_records="you may not write Secrets")
        wanted = [record for record in past.records if record.number == request.back_to]
        if request.back_to and not wanted:
            raise RefusedError(f"The app '{request.name}' has lost revision {request.back_to}.")
        back_to = await self._records.load(wanted[0]) if request.back_to else None
        inventory = replace(past.inventory, members=past.members(catalog))
        return KubernetesRelease(self._cluster, self.target_ref, request, past, inventory, back_to)

    async def render(
        self, request: ReleaseRequest, helm: Helm
    ) -> tuple[Rendering, Sequence[ReleasedObject]]:
        from kconsole.providers.kubernetes.release.rendering import render

        past, version, _ = await asyncio.gather(
            self._past(request), self._cluster.client.get("/version"), self._cluster.catalog()
        )
        first = [change.after for change in request.earlier if change.after]
        return await render(self._cluster, past, helm, version, first)

    async def app_revisions(self, request: ReleaseRequest) -> Sequence[AppRevision] | None:
        from kconsole.providers.kubernetes.release.revision import described

        past, catalog = await asyncio.gather(self._past(request), self._cluster.catalog())
        if past.why_no_records:
            raise ForbiddenError(
                f"The revisions of '{request.name}' cannot be read: {past.why_no_records}."
            )
        if not (past.records or past.inventory.version):
            return None
        records = await asyncio.gather(*map(self._records.load, reversed(past.records)))
        return [described(record, past, catalog) for record in records]

    async def missing_namespace(self, name: str) -> State | None:
        name = name or self._home
        with suppress(ForbiddenError):
            if not await self._cluster.client.find(gvk.NAMESPACE_API.path(name=name)):
                metadata = {"name": name, "labels": {"name": name}}  # Helm gives it that label.
                body = {"apiVersion": "v1", "kind": gvk.NAMESPACE.kind, "metadata": metadata}
                return State(
                    "", body, target_ref=self.target_ref, task=Task(Turn(RunPhase.APP_NAMESPACE))
                )
        return None

    async def apps(self, scope: str, *, all_kinds: bool) -> AppListing:
        from kconsole.providers.kubernetes.release.listing import AppLister

        return await AppLister(self._cluster, scope).listing(all_kinds=all_kinds)

    async def apps_of(self, environment: str, namespaces: Collection[str]) -> Sequence[AppRef]:
        from kconsole.providers.kubernetes.release.listing import apps_of

        return await apps_of(self._cluster, environment, namespaces)

    async def chart_of(self, app: InstalledApp) -> InstalledChart:
        from kconsole.providers.kubernetes.release.listing import chart_of

        return await chart_of(self._cluster, app)

    def ledgers(
        self, changes: Sequence[Change], release: PlannedRelease | None
    ) -> Sequence[Ledger]:
        from kconsole.providers.kubernetes.release.ledger import ReleaseLedger
        from kconsole.providers.kubernetes.release.membership import membership_ledgers
        from kconsole.providers.kubernetes.release.planned import PlannedKubernetesRelease
        from kconsole.providers.kubernetes.release.revision_ledger import RevisionLedger

        own = [change for change in changes if change.state.target_ref == self.target_ref]
        if (
            not isinstance(release, PlannedKubernetesRelease)
            or release.target_ref != self.target_ref
        ):
            return membership_ledgers(self._cluster, own)
        if release.request.kind is ReleaseKind.UNDO:
            return [*membership_ledgers(self._cluster, own), RevisionLedger(self._records, release)]
        return [ReleaseLedger(self._records, release, changes)]

    @property
    def _home(self) -> str:
        return self._namespace or self._cluster.client.context.namespace

    @cached_property
    def _records(self) -> "RecordStore":
        from kconsole.providers.kubernetes.release.record_store import RecordStore

        return RecordStore(self._cluster)

    async def _past(self, request: ReleaseRequest) -> "Past":
        from kconsole.providers.kubernetes.release.past import read_past

        app = AppRef(request.name, request.namespace or self._home)
        return await read_past(self._records, app, request.is_helm)

    async def _may_not_keep_revisions(self, request: ReleaseRequest) -> bool:
        """Ask about plain files only, which can do without. A chart's run finds out by trying."""
        reviews, namespace = SelfReviews(self._cluster.client), request.namespace or self._home
        rights = () if request.is_helm else ("create", "update")
        asked = (reviews.is_denied(Right(verb, "", "secrets"), namespace) for verb in rights)
        return any(await asyncio.gather(*asked))
