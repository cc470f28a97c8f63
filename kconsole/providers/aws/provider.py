"""Writes previewed changes to one AWS account and region, and waits until they are ready."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace
from http import HTTPStatus

from kconsole.model.answers import Answer
from kconsole.model.body import Body, dig, format_path, same
from kconsole.model.change import Action, Change
from kconsole.model.eks import EksClusterRef
from kconsole.model.errors import (
    BusyError,
    ForbiddenError,
    KconsoleError,
    StalePlanError,
    StateError,
    TargetError,
    WriteUnconfirmedError,
)
from kconsole.model.health import Health, Readiness
from kconsole.model.identity import RoleUse, ServiceAccount
from kconsole.model.provider import LoginPrompt, Planner, RecordedChange
from kconsole.model.release import Ledger, PlannedRelease
from kconsole.model.result import Applied
from kconsole.model.state import EditBase, State, Syntax, TargetRef
from kconsole.model.unknown import Unknown, has_unknown
from kconsole.providers.aws import secrets, uncarried
from kconsole.providers.aws.account import THROTTLING_CODES, Account, AwsError, NoResponseError
from kconsole.providers.aws.consistency import retry_seconds
from kconsole.providers.aws.explorer import AwsExplorer
from kconsole.providers.aws.findings import ClusterApis, ExpectedAccount, changed_arguments
from kconsole.providers.aws.iam.identities import Identities
from kconsole.providers.aws.planner import AwsPlanner
from kconsole.providers.aws.preflight import Preflight
from kconsole.providers.aws.resource_type import AwsWrite, AwsWriter, ResourceType
from kconsole.providers.aws.values import same_ignoring_empty

_FIRST_POLL_SECONDS = 0.25
_MAX_POLL_SECONDS = 10


class Aws(AwsExplorer):
    """Applies, waits for and undoes changes in one AWS account and region.

    A change's `state` is the resource as the user declared it, which is `present` unless it is to
    be deleted. Its `before` and `after` are the resource's arguments at the plan, and as planned.
    `Unknown` is a placeholder for a value that is not known yet.
    """

    server = ""

    def __init__(
        self, profile: str, region: str, timeout: float, login: LoginPrompt, apis: ClusterApis
    ) -> None:
        super().__init__(Account(profile, region, timeout, login), apis)
        self.target_ref = TargetRef("aws", f"{profile}/{self._account.region}")

    async def close(self) -> None:
        await self._account.close()

    async def identity(self) -> str:
        """Return the account's number, from STS, with the region."""
        caller = await self._account.call("sts.get_caller_identity")
        return f"{caller['Account']}/{self._account.region}"

    async def role_uses(
        self,
        accounts: Sequence[ServiceAccount],
        cluster: EksClusterRef | None,
        changes: Sequence[Change] = (),
        *,
        with_policies: bool = False,
        with_others: bool = False,
    ) -> Answer[RoleUse]:
        """Judge whether each ServiceAccount can assume its IAM role, after these changes.

        `with_policies` adds each role's policies. `with_others` adds every other EKS Pod Identity
        association in the AWS account, whichever its ServiceAccount or cluster.
        """
        identities = Identities(
            ExpectedAccount(self._new_reads(), changes), with_policies=with_policies
        )
        return await identities.uses(accounts, cluster, with_others=with_others)

    def planner(self, states: Sequence[State]) -> Planner[AwsWrite]:
        """Make a planner with a fresh cache of the account's lists. It has no use for `states`."""
        return AwsPlanner(self._types, self._new_reads())

    def ledgers(
        self, changes: Sequence[Change], release: PlannedRelease | None
    ) -> Sequence[Ledger]:
        """Return what a run calls before it writes: a last check of rollbacks and risky deletes."""
        own_changes = [each for each in changes if each.state.target_ref == self.target_ref]
        return [Preflight(self.planner(()), own_changes)]  # This planner needs no states.

    async def apply(self, change: Change[AwsWrite]) -> Applied:
        """Make a change's calls. AWS has no conditional writes, so first read and compare."""
        resource_type = change.previewed_write.resource_type
        address = change.state.address
        live = await resource_type.read_consistently(address)
        if live and change.action is Action.CREATE and resource_type.is_failed_create(live):
            live = None  # What a failed create left counts as absent: a new one replaces it.
        current = resource_type.arguments_of(live) if live else None
        if resource_type.uid(live) != change.uid or not same(current, change.before):
            raise StalePlanError("it has changed since the plan")
        if live and change.action is Action.UPDATE and (status := resource_type.busy_status(live)):
            raise BusyError(f"it is {status}; waiting for that to end")
        # What is still unknown by now is left to AWS, such as a new resource's id.
        known = {k: v for k, v in (change.after or {}).items() if not isinstance(v, Unknown)}
        if has_unknown(known):  # A placeholder nested within an argument cannot be left out.
            raise StateError("it holds a value that is still not known")
        writer = AwsWriter(self._account, after=known)
        try:
            await _send(change, writer, live or {})
            if change.action is not Action.UPDATE:  # AWS's reads lag behind a create or delete.
                resource_type.remember_write(address, exists=change.action is Action.CREATE)
            if change.action is Action.CREATE:
                live = await resource_type.read_consistently(address)
                if live:
                    writer.after = _with_aws_defaults(writer.after, live, resource_type)
        except KconsoleError as error:
            raise _classify_write_error(error, writer) from error
        finally:
            self._wake_pollers()  # Have every open list read its resources again.
        after = None if change.action is Action.DELETE else writer.after
        # An update is `partial` if the rest of it must wait until AWS has finished this part.
        if change.action is Action.UPDATE and not writer.partial:
            after = change.after  # With the placeholders for values that AWS has yet to pick.
        return Applied(after, live, operation_id=writer.update_id, partial=writer.partial)

    async def wait(self, change: Change[AwsWrite], applied: Applied) -> AsyncGenerator[Health]:
        """Poll a written change's health until the caller stops.

        Poll at the interval that the user's file sets, or else ever more slowly.
        """
        interval = change.state.options.intervals.get(change.action)
        backoff = _FIRST_POLL_SECONDS
        while True:
            try:
                yield await _read_health(change, applied)
            except TargetError as error:
                if _is_permanent(error):
                    raise
                yield Health.progressing(str(error))
            await asyncio.sleep(backoff if interval is None else max(interval, 0.1))
            backoff = min(backoff * 1.3, _MAX_POLL_SECONDS)

    async def hook_log(self, hook: Body, plan: Sequence[Change]) -> Sequence[str]:
        """Return no log lines: only Kubernetes objects can be hooks, such as a migration Job."""
        return ()

    async def current(self, change: Change[AwsWrite]) -> Body | None:
        """Read a change's resource afresh; None if it is gone."""
        return await self._types[change.state.type].read_consistently(change.state.address)

    def undo_data(self, change: Change[AwsWrite], applied: Applied | None) -> Body:
        """Return what the history must keep for an undo of this change.

        `uid` tells the resource from a later one of the same name. `has_all_settings` says that
        the record lists every setting, unlike those that kconsole's first version wrote. The last
        entry names the limits on access that an undo could not restore.
        """
        resource_type = self._types[change.state.type]
        uid = resource_type.uid(applied.live) if applied else change.uid
        limits = uncarried.unsupported_access_limits(resource_type, change.live)
        return {"uid": uid, "has_all_settings": True, uncarried.LOST_LIMITS: limits}

    def reverse(self, record: RecordedChange, *, unattended: bool = False) -> State:
        """Build the state that undoes a recorded change: restore `before`, or delete what it made.

        Its `edit_base` is the resource as the change left it, so that later changes by others are
        noticed. Like every AWS state, it is in the Idem tool's syntax. `unattended` is not used.
        """
        edit_base = EditBase(record.after, record.undo_data["uid"], record.undo_data)
        body = record.before or record.after or {}
        existed = record.before is not None
        return State(record.type, body, Syntax.IDEM, present=existed, edit_base=edit_base)


def _with_aws_defaults(sent: Body, live: Body, resource_type: ResourceType) -> Body:
    """Add AWS's defaults to a create's arguments, also within maps that may be given in part."""
    created = resource_type.arguments_of(live)
    whole_maps = {name: created[name] for name in created if resource_type.arguments[name].merges}
    return created | sent | whole_maps


async def _send(change: Change[AwsWrite], writer: AwsWriter, live: Body) -> None:
    """Make the calls that create, delete or update a change's resource."""
    resource_type, options = change.previewed_write.resource_type, change.previewed_write.options
    if change.action is Action.CREATE:
        await resource_type.create(writer, writer.after, options)
    elif change.action is Action.DELETE:
        if resource_type.health(live).readiness is not Readiness.TERMINATING:
            await resource_type.delete(writer, live, options)
    else:
        # An argument that is no longer set gets the `empty` value, which clears it. One that AWS
        # has yet to pick is left out.
        changed = {
            name: writer.after.get(name, resource_type.arguments[name].empty)
            for name in sorted(changed_arguments(change))
            if not isinstance(dig(change.after, name), Unknown)
        }
        secret_names = secrets.secret_arguments  # As listed in kconsole's tag on the resource.
        if "tags" in changed and secret_names(changed) != secret_names(live):
            # Write the tag that marks arguments as secret first, so no secret is ever unmarked.
            new_tags = {"tags": changed.pop("tags")}
            await resource_type.update(writer, live, new_tags, options)
            live = live | new_tags
        if changed:
            await resource_type.update(writer, live, changed, options)
        if not writer.has_written:
            raise StateError(f"there is no call that changes {', '.join(changed)} in this way")


async def _read_health(change: Change[AwsWrite], applied: Applied) -> Health:
    """Read a written resource and its asynchronous update, and judge the change's progress."""
    resource_type, update = change.previewed_write.resource_type, None
    live = await resource_type.read_consistently(change.state.address)
    if live and applied.operation_id and resource_type.uid(live) == resource_type.uid(applied.live):
        update = await resource_type.update_health(live, applied.operation_id)
        if update and update.ok:  # The update may have ended after the first read.
            live = await resource_type.read_consistently(change.state.address)
    return replace(_judge_progress(change, applied, live, update), live=live)


def _judge_progress(
    change: Change[AwsWrite], applied: Applied, live: Body | None, update: Health | None
) -> Health:
    """Judge how far a written change has got, from its resource as it is now.

    `live` is None if it does not exist. `applied.live` is the resource as read at the write, and
    `applied.after` what was written. `update` is the health of AWS's asynchronous update; None if
    there is none, or it cannot be read. A result of `not_waited` ends the wait without a failure.
    """
    resource_type = change.previewed_write.resource_type
    written_uid = resource_type.uid(applied.live)
    is_replaced = written_uid and resource_type.uid(live) != written_uid
    if live is None or is_replaced:
        if not change.state.present:
            return Health.ready("gone")
        # IAM and EC2 take a moment to show what they have just made.
        if change.action is Action.CREATE and applied.live is None:
            return Health.progressing("waiting for AWS to show it")
        return Health.failed("someone else has deleted it")
    if not change.state.present:
        return resource_type.deletion_health(live)
    if update and not update.ok:
        return update
    health = resource_type.health(live)
    if change.action is not Action.UPDATE:
        return health
    if not health.ok and resource_type.is_no_worse_than(live, change.live or {}):
        health = Health.not_waited(f"as before this change, it is {health.message}")
    if not health.ok:
        return health
    current = resource_type.arguments_of(live)
    # AWS is eventually consistent, so check that each changed field no longer reads as before.
    for path in (each.path for each in change.differences):
        old, written, shown = (dig(each, *path) for each in (change.before, applied.after, current))
        is_written = has_unknown(written) or same_ignoring_empty(shown, written)
        # Any third value is someone else's since, such as an autoscaler's.
        if not is_written and same_ignoring_empty(shown, old):
            if update:
                return Health.not_waited(f"AWS has ended it, yet shows the old {format_path(path)}")
            return Health.progressing(f"waiting for AWS to show the new {path[0]}")
    return health


def _is_permanent(error: TargetError) -> bool:
    """Tell whether a failed read would fail again, unlike throttling or an outage."""
    if isinstance(error, ForbiddenError):
        return True
    if not isinstance(error, AwsError) or error.code in THROTTLING_CODES:
        return False
    return error.status < HTTPStatus.TOO_MANY_REQUESTS


def _classify_write_error(error: KconsoleError, writer: AwsWriter) -> KconsoleError:
    """Turn a failed call into the change's error: unconfirmed, worth a retry, or just failed."""
    if writer.has_written:
        return WriteUnconfirmedError(f"part of it was written; plan again to see. {error}")
    server_failed = isinstance(error, AwsError) and error.status >= HTTPStatus.INTERNAL_SERVER_ERROR
    was_turned_away = isinstance(error, AwsError) and error.code in THROTTLING_CODES
    if (server_failed and not was_turned_away) or isinstance(error, NoResponseError):
        return WriteUnconfirmedError(
            f"it may or may not have been written; plan again to see. {error}"
        )
    if isinstance(error, AwsError) and (seconds := retry_seconds(error)):
        return BusyError(str(error), seconds)
    return error
