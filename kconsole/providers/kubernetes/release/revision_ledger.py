"""Stores and updates an app's revision Secrets during a run, as Helm does for its releases."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import replace

from kconsole.model.change import Change
from kconsole.model.errors import ForbiddenError, RefusedError, TargetError
from kconsole.model.release import ReleaseKind
from kconsole.model.result import Result
from kconsole.model.unknown import has_unknown
from kconsole.model.write_gate import WriteStoppedError
from kconsole.providers.kubernetes.client.reviews import SelfReviews
from kconsole.providers.kubernetes.release.planned import PlannedKubernetesRelease
from kconsole.providers.kubernetes.release.record_store import RecordStore
from kconsole.providers.kubernetes.release.release_record import (
    ReleaseRecord,
    RevisionStatus,
    plain_document,
)
from kconsole.providers.kubernetes.release.revision import objects_of

_MAX_REVISIONS = 10


class RevisionLedger:
    """Records a run as a revision of its app. Whoever uses it holds the app's Lease."""

    namespace_change: int | None = None

    def __init__(self, store: RecordStore, release: PlannedKubernetesRelease) -> None:
        """Start from the revisions that the plan read. `open` adds the run's, and its author."""
        self.latest = release.history.latest
        """The app's latest revision, as it is stored now."""
        self._store = store
        self._release = release
        self._request = release.request
        self._earlier_revisions = list(release.history.records)
        self._pending_revision: ReleaseRecord | None = None
        self._author = ""

    async def open(self) -> None:
        """Store the run's revision as pending, or mark the latest one as being uninstalled.

        Raise RefusedError if another run has made a revision since the plan. An earlier one that is
        still pending is taken for a killed run's, and marked failed.
        """
        new_revision, history = self._release.record, self._release.history
        if history.why_no_records:  # Without the rights to Secrets, no revisions are kept.
            return
        listed, user = await asyncio.gather(
            self._store.of_app(history.app), SelfReviews(self._store.cluster.client).user()
        )
        stored = [(each.number, each.status) for each in listed if each.is_helm == history.is_helm]
        seen_by_plan = [(each.number, each.status) for each in history.records]
        if stored[-1:] != seen_by_plan[-1:]:
            raise RefusedError(
                f"Nothing was written: another run has released '{history.app.name}' since this "
                "plan was made. Plan again."
            )
        self._author = user.name if user else os.environ.get("USER", "unknown")
        try:
            if self.latest and self._request.delete:
                await self._set_latest_status(RevisionStatus.UNINSTALLING)
            elif self.latest and self.latest.is_pending and new_revision:
                await self._set_latest_status(RevisionStatus.FAILED, "Its run was killed")
            if new_revision:
                pending = self._signed(new_revision, self._pending_status, "under way")
                self.latest = self._pending_revision = await self._store.create(pending)
        except ForbiddenError as error:
            raise RefusedError(
                f"Nothing was written: the revision cannot be kept. {error}"
            ) from error

    async def confirm(self, change: Change) -> None:
        """Do nothing: revisions give no reason to stop a change just before it is written."""

    async def check_locked(self) -> None:
        """Do nothing: the caller holds the app's Lease, and checks that itself."""

    async def record_results(self, results: Sequence[Result]) -> None:
        """Mark the revision that this run made as deployed or failed.

        The undo of an install makes none, and deletes the install's revision instead.
        """
        try:
            if self._pending_revision:
                await self._finish_revision(self._pending_revision, results)
            elif self._is_undo_of_install(results) and self.latest:
                await self._store.delete(self.latest)
        except (TargetError, WriteStoppedError) as error:
            raise TargetError(
                f"The end of the run could not be recorded in its revision: {error}"
            ) from error

    async def close(self) -> None:
        """Do nothing: the caller holds and releases the app's Lease."""

    async def forget_all(self) -> None:
        """Delete every revision, as the app is gone."""
        await asyncio.gather(*map(self._store.delete, self._earlier_revisions))

    async def _finish_revision(self, pending: ReleaseRecord, results: Sequence[Result]) -> None:
        """Mark the run's revision deployed or failed, and delete revisions beyond the limit.

        After a success, earlier deployed revisions become superseded, as with Helm.
        """
        # Outside Helm, the manifests in a revision's content (`document`) may have placeholders for
        # values that only the writes decided. Fill those in from the results.
        if not pending.is_helm and has_unknown(pending.document):
            known = plain_document(objects_of([result.change for result in results]))
            pending = replace(pending, document=pending.document | known)
        ended_well = self._release.has_ended_well(results)
        status = RevisionStatus.DEPLOYED if ended_well else RevisionStatus.FAILED
        ended = self._signed(pending, status, "complete" if ended_well else "failed")
        self.latest = await self._store.update(ended)
        for record in self._earlier_revisions if ended_well else ():
            is_deployed = record.status == RevisionStatus.DEPLOYED
            # A record that is damaged loads with no document, and is left alone.
            if is_deployed and (loaded := await self._store.load(record)).document:
                await self._store.update(loaded.with_status(RevisionStatus.SUPERSEDED))
        await asyncio.gather(*map(self._store.delete, self._revisions_beyond_limit()))

    def _revisions_beyond_limit(self) -> list[ReleaseRecord]:
        """Pick the oldest revisions beyond the limit, but never the last one that succeeded."""
        setting, is_helm = os.environ.get("HELM_MAX_HISTORY", ""), self._release.history.is_helm
        limit = int(setting) if setting.isdecimal() and is_helm else _MAX_REVISIONS
        good = [each for each in (*self._earlier_revisions, self.latest) if each and each.is_good]
        deletable = [each for each in self._earlier_revisions if each not in good[-1:]]
        total = len(self._earlier_revisions) + 1  # With this run's own revision.
        return deletable[: max(0, total - limit)] if limit else []  # 0 keeps all, as in Helm.

    async def _set_latest_status(self, status: RevisionStatus, description: str = "") -> None:
        """Store the latest revision with a new status, unless its `document` is damaged."""
        if self.latest and self.latest.document:
            latest = self.latest.with_status(status)
            # Only a revision that kconsole made has a signature: its author and commit.
            if description and latest.signature:
                latest = latest.signed(status, description, *latest.signature)
            self.latest = self._earlier_revisions[-1] = await self._store.update(latest)

    def _is_undo_of_install(self, results: Sequence[Result]) -> bool:
        """Tell whether the run has successfully undone an install that had succeeded.

        An undo with no revision to go `back_to` is that of an install. A failed revision stays.
        """
        is_undo_of_first = self._request.kind is ReleaseKind.UNDO and not self._request.back_to
        is_good = self.latest is not None and self.latest.is_good
        return is_undo_of_first and is_good and all(result.ok for result in results)

    @property
    def _pending_status(self) -> RevisionStatus:
        """Return Helm's status for this run while it is under way."""
        if self._request.back_to:
            return RevisionStatus.ROLLING_BACK
        return RevisionStatus.INSTALLING if self._release.is_install else RevisionStatus.UPGRADING

    def _signed(
        self, record: ReleaseRecord, status: RevisionStatus, progress: str
    ) -> ReleaseRecord:
        """Give a revision its status, its author, and a description such as "Upgrade complete"."""
        what = "Install" if self._release.is_install else "Upgrade"
        what = f"Rollback to {self._request.back_to}" if self._request.back_to else what
        return record.signed(status, f"{what} {progress}", self._author, self._request.commit)
