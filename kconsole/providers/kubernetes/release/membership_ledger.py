"""Updates apps' inventories in runs that release no app: an undo, or the replace of a member.

An inventory is the ConfigMap that lists an app's objects (members) and their uids. A ledger is what
a run calls before its first write and after its last, to keep such a record up to date.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus

from kconsole.model.change import Action, Change
from kconsole.model.errors import KconsoleError, RefusedError, TargetError
from kconsole.model.result import Result
from kconsole.model.state import AppRef
from kconsole.providers.kubernetes.apply.undo import undo_data_of
from kconsole.providers.kubernetes.client.answers import ApiError
from kconsole.providers.kubernetes.client.cluster import Cluster
from kconsole.providers.kubernetes.graph.edges import ObjectRef, ref_of
from kconsole.providers.kubernetes.marks.app_marks import app_id, owner_id
from kconsole.providers.kubernetes.marks.hooks import hook_events
from kconsole.providers.kubernetes.release.inventory import Inventory, LastRun, Member
from kconsole.providers.kubernetes.release.inventory_store import (
    find_app,
    read_inventory,
    update_inventory,
)
from kconsole.providers.kubernetes.release.lease import Lease
from kconsole.providers.kubernetes.release.outcomes import is_seen_gone, uid_after


def membership_ledgers(cluster: Cluster, changes: Sequence[Change]) -> list["MembershipLedger"]:
    """Return, for each app whose inventory these changes outdate, an object that updates it.

    An undo may add or remove members, and a replace or a hook changes a member's uid.
    """
    by_app: dict[str, list[Change]] = defaultdict(list)
    for change in (each for each in changes if each.writes):
        old_app_id, new_app_id = owner_id(change.before), owner_id(change.after)
        changes_app = old_app_id != new_app_id
        undoes_membership = change.state.is_undo and (changes_app or _undone_app(change))
        if undoes_membership or change.action is Action.REPLACE or change.state.task.is_hook:
            for each in {old_app_id, new_app_id} - {""}:
                by_app[each].append(change)
    return [MembershipLedger(cluster, each, its_changes) for each, its_changes in by_app.items()]


class MembershipLedger:
    """Keeps one app's inventory up to date through an undo, or the replace of a member."""

    namespace_change: int | None = None

    def __init__(self, cluster: Cluster, app_id: str, changes: Sequence[Change]) -> None:
        self._cluster = cluster
        self._app_id = app_id
        self._changes = changes
        self._app: AppRef | None = None
        self._lease: Lease | None = None

    async def open(self) -> None:
        """Find the app, take its Lease for an undo, and record the members that may be written.

        An automatic (`unattended`) undo needs no Lease: the run that failed still holds it.
        """
        undone_apps = filter(None, map(_undone_app, self._changes))
        self._app = next((app for app in undone_apps if app_id(*app) == self._app_id), None)
        if self._app and not any(undo_data_of(c.state).get("unattended") for c in self._changes):
            await self._take_lease_if_possible(self._app)
        # `max` only serves to pick a namespace that is not empty, as the first place to search.
        any_namespace = max(change.state.address.scope for change in self._changes)
        self._app = self._app or await find_app(self._cluster, self._app_id, near=any_namespace)
        with suppress(KconsoleError):  # `record_results` tries again, and reports it.
            joining = filter(self._is_member, self._changes)
            await self._update_members({ref_of(c): _entry(c, _uid_known_ahead(c)) for c in joining})

    async def _take_lease_if_possible(self, app: AppRef) -> None:
        """Take an app's Lease; go on without it if that is forbidden, or its namespace is gone."""
        lease = Lease(self._cluster.client, *app)
        try:
            await lease.acquire()
            self._lease = lease
        except ApiError as error:
            if error.code not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
                raise RefusedError(
                    "Nothing was written: it is not known whether another run of the app "
                    f"'{app.name}' is under way. {error}"
                ) from error

    async def confirm(self, change: Change) -> None:
        """Do nothing before a write. Only an app's release has deletes to check again here."""

    async def check_locked(self) -> None:
        """Raise WriteStoppedError if this run took the app's Lease, and may have lost it."""
        if self._lease:
            await self._lease.check_held()

    async def record_results(self, results: Sequence[Result]) -> None:
        """Record each member's new uid, and forget those that are gone or have left the app."""
        keys = {change.state.key for change in self._changes}
        entries: dict[ObjectRef, Member | None] = {}
        for result in (each for each in results if each.change.state.key in keys):
            if self._is_member(result.change):
                entries[ref_of(result.change)] = _entry(result.change, uid_after(result))
            # It was deleted, or else it was written without this app's marks.
            elif is_seen_gone(result) or (result.written and result.change.after):
                entries[ref_of(result.change)] = None
        try:
            await self._update_members(entries)
        except KconsoleError as error:
            raise TargetError(
                f"An app's inventory could not be brought up to date: {error}"
            ) from error

    async def close(self) -> None:
        """Release the app's Lease, if this run took it."""
        if self._lease:
            await self._lease.release()

    async def _update_members(self, entries: dict[ObjectRef, Member | None]) -> None:
        """Store these members' uids in the app's inventory, and forget those given as None.

        An inventory with no members left is deleted. If only hooks (such as a migration Job) are
        left, the app no longer counts as installed.
        """

        def updated(stored: Inventory) -> Inventory | None:
            """Apply the entries to the stored inventory; None if that leaves it empty."""
            members = dict(stored.members)
            for ref, member in entries.items():
                known = members.pop(ref, None)
                if member:
                    members[ref] = replace(known, uid=member.uid) if known else member
            if not members:
                return None
            # Without a resourceVersion it does not exist: the app's delete is being undone.
            if not stored.version:
                stored = replace(stored, installed=True, last_run=LastRun.OK)
            is_installed = stored.installed and not all(each.hook for each in members.values())
            return replace(stored, members=members, installed=is_installed)

        if self._app and entries:
            stored = await read_inventory(self._cluster, *self._app)
            await update_inventory(self._cluster, stored, updated)

    def _is_member(self, change: Change) -> bool:
        """Tell whether a change leaves its object marked as this app's."""
        return owner_id(change.after) == self._app_id


def _undone_app(change: Change) -> AppRef | None:
    """Return the app whose release a change undoes; None if it undoes none."""
    recorded = undo_data_of(change.state).get("app")
    return AppRef(*recorded) if isinstance(recorded, list) else None


def _uid_known_ahead(change: Change) -> str:
    """Return the uid that an object will have after a change; empty if it is made anew."""
    return change.uid if change.action is Action.UPDATE else ""


def _entry(change: Change, uid: str) -> Member:
    """Build an object's inventory entry: its uid, and whether it is a Helm or Argo CD hook."""
    return Member(uid, hook=bool(hook_events(change.after or {})))
