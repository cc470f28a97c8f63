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
    from kconsole.providers.kubernetes.release.history import AppHistory
    from kconsole.providers.kubernetes.release.record_store import RecordStore


class ReleaseAccess:
    """Reads a cluster's apps and prepares their releases, as `model/release.py` specifies.

    An app is a named set of objects, from files or a Helm chart. A release deploys it. Its history
    in the cluster is an inventory of its objects, and a record (a Secret) for each revision.
    """

    _cluster: Cluster
    _namespace: str
    target_ref: TargetRef

    async def release(self, request: ReleaseRequest) -> Release:
        """Read an app's inventory and revisions, and return the object that plans its release.

        The inventory lists the app's objects, and gains here any that Helm itself has released.
        `request.back_to` is the revision number of a rollback, or 0. If the user may not write
        Secrets, plain files keep no revisions, and `why_no_records` says so.
        """
        from kconsole.providers.kubernetes.release.release import KubernetesRelease

        history, catalog, may_not_write_secrets = await asyncio.gather(
            self._read_history(request),
            self._cluster.catalog(),
            self._may_not_keep_revisions(request),
        )
        if request.delete and not history.exists:
            raise InputError(
                f"There is no app '{request.name}' in the namespace '{history.app.namespace}'."
            )
        if may_not_write_secrets and not (history.is_helm or history.why_no_records):
            history = replace(history, why_no_records="you may not write Secrets")
        wanted = [record for record in history.records if record.number == request.back_to]
        if request.back_to and not wanted:
            raise RefusedError(f"The app '{request.name}' has lost revision {request.back_to}.")
        back_to = await self._record_store.load(wanted[0]) if request.back_to else None
        inventory = replace(history.inventory, members=history.members(catalog))
        return KubernetesRelease(
            self._cluster, self.target_ref, request, history, inventory, back_to
        )

    async def render(
        self, request: ReleaseRequest, helm: Helm
    ) -> tuple[Rendering, Sequence[ReleasedObject]]:
        """Render a chart for its release, and return the render with the objects that it holds.

        The chart sees the CRDs that the apps released before it (`request.earlier`) will write.
        """
        from kconsole.providers.kubernetes.release.rendering import render

        history, version, _ = await asyncio.gather(
            self._read_history(request),
            self._cluster.client.get("/version"),
            self._cluster.catalog(),  # Discovery is cached, so the render need not wait for it.
        )
        written_first = [change.after for change in request.earlier if change.after]
        return await render(self._cluster, history, helm, version, written_first)

    async def app_revisions(self, request: ReleaseRequest) -> Sequence[AppRevision] | None:
        """List an app's revisions, the newest first; None if there is no such app."""
        from kconsole.providers.kubernetes.release.revision import described

        history, catalog = await asyncio.gather(
            self._read_history(request), self._cluster.catalog()
        )
        if history.why_no_records:
            raise ForbiddenError(
                f"The revisions of '{request.name}' cannot be read: {history.why_no_records}."
            )
        has_inventory = history.inventory.version  # It is a ConfigMap's resourceVersion, or empty.
        if not (history.records or has_inventory):
            return None
        records = await asyncio.gather(*map(self._record_store.load, reversed(history.records)))
        return [described(record, history, catalog) for record in records]

    async def missing_namespace(self, name: str) -> State | None:
        """Build the state for `--create-namespace`, which runs before all others.

        Return None if the namespace exists, or cannot be read.
        """
        name = name or self._default_namespace
        with suppress(ForbiddenError):
            if not await self._cluster.client.find(gvk.NAMESPACE_API.path(name=name)):
                metadata = {"name": name, "labels": {"name": name}}  # Helm gives it that label.
                body = {"apiVersion": "v1", "kind": gvk.NAMESPACE.kind, "metadata": metadata}
                return State(
                    type="",  # A manifest's type is filled in later, from its body.
                    body=body,
                    target_ref=self.target_ref,
                    task=Task(Turn(RunPhase.APP_NAMESPACE)),  # This is a run's first phase.
                )
        return None

    async def apps(self, scope: str, *, all_kinds: bool) -> AppListing:
        """List the apps and Helm releases in a namespace, or in all if `scope` is empty.

        Without `all_kinds`, only the kinds that show a Helm release's health are searched for
        members.
        """
        from kconsole.providers.kubernetes.release.listing import AppLister

        return await AppLister(self._cluster, scope).listing(all_kinds=all_kinds)

    async def apps_of(self, environment: str, namespaces: Collection[str]) -> Sequence[AppRef]:
        """List the apps that a project's environment has released."""
        from kconsole.providers.kubernetes.release.listing import apps_of

        return await apps_of(self._cluster, environment, namespaces)

    async def chart_of(self, app: InstalledApp) -> InstalledChart:
        """Read the name and the versions of the chart that an app was released from."""
        from kconsole.providers.kubernetes.release.listing import chart_of

        return await chart_of(self._cluster, app)

    def ledgers(
        self, changes: Sequence[Change], release: PlannedRelease | None
    ) -> Sequence[Ledger]:
        """Return the recorders (ledgers) that update what the cluster keeps on apps during a run.

        An app has an inventory, which lists its objects, and revisions. A release on this cluster
        records both. Any other run only corrects the inventories that list what it touches
        (`membership_ledgers`), and the undo of a release also records a revision.
        """
        from kconsole.providers.kubernetes.release.membership_ledger import membership_ledgers
        from kconsole.providers.kubernetes.release.planned import PlannedKubernetesRelease
        from kconsole.providers.kubernetes.release.release_ledger import ReleaseLedger
        from kconsole.providers.kubernetes.release.revision_ledger import RevisionLedger

        here = [change for change in changes if change.state.target_ref == self.target_ref]
        if (
            not isinstance(release, PlannedKubernetesRelease)
            or release.target_ref != self.target_ref
        ):
            return membership_ledgers(self._cluster, here)
        if release.request.kind is ReleaseKind.UNDO:
            return [
                *membership_ledgers(self._cluster, here),
                RevisionLedger(self._record_store, release),
            ]
        return [ReleaseLedger(self._record_store, release, changes)]

    @property
    def _default_namespace(self) -> str:
        return self._namespace or self._cluster.client.context.namespace

    @cached_property
    def _record_store(self) -> "RecordStore":
        from kconsole.providers.kubernetes.release.record_store import RecordStore

        return RecordStore(self._cluster)

    async def _read_history(self, request: ReleaseRequest) -> "AppHistory":
        """Read the inventory and the revisions of the app that a request names."""
        from kconsole.providers.kubernetes.release.history import read_history

        app = AppRef(request.name, request.namespace or self._default_namespace)
        return await read_history(self._record_store, app, request.is_helm)

    async def _may_not_keep_revisions(self, request: ReleaseRequest) -> bool:
        """Tell whether the user may not write the Secrets that would hold plain files' revisions.

        For a chart it is always False: a chart must keep revisions, so its run just tries.
        """
        reviews = SelfReviews(self._cluster.client)
        namespace = request.namespace or self._default_namespace
        verbs = () if request.is_helm else ("create", "update")
        asked = (
            reviews.is_denied(Right(verb, group="", resource="secrets"), namespace)
            for verb in verbs
        )
        return any(await asyncio.gather(*asked))
