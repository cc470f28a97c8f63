"""An AWS account and region as the engine sees it."""

import asyncio
from collections.abc import AsyncGenerator, Sequence

from kconsole.model.body import Body, same
from kconsole.model.change import Action, Change
from kconsole.model.errors import (
    BusyError,
    ForbiddenError,
    KconsoleError,
    StalePlanError,
    StateError,
    TargetError,
    WriteUnconfirmedError,
)
from kconsole.model.health import Health, Phase
from kconsole.model.provider import Planner, RecordedChange
from kconsole.model.result import Applied
from kconsole.model.state import Baseline, State, Syntax, TargetRef
from kconsole.model.unknown import UNKNOWN
from kconsole.providers.aws.account import Account, AwsError, UnansweredError
from kconsole.providers.aws.explorer import AwsExplorer
from kconsole.providers.aws.planner import AwsPlanner, instance_of
from kconsole.providers.aws.resource_type import AwsWriter, ResourceType

_SLOWEST_POLL = 10
_NEW_ROLE_SECONDS = 120
"""How long other services may take to learn of a new IAM role."""


class Aws(AwsExplorer):
    def __init__(self, profile: str, region: str, timeout: float) -> None:
        super().__init__(Account(profile, region, timeout))
        self.target_ref = TargetRef("aws", f"{profile}/{self._account.region}")

    async def close(self) -> None:
        await self._account.close()

    async def identity(self) -> str:
        caller = await self._account.call("sts.get_caller_identity")
        return f"{caller['Account']}/{self._account.region}"

    def planner(self, states: Sequence[State]) -> Planner:
        return AwsPlanner(self.label, self._types)

    async def apply(self, change: Change) -> Applied:
        rules: ResourceType = change.previewed_write.type
        live = await rules.read(change.state.address)
        if instance_of(live) != change.uid or not same(
            rules.content(live) if live else None, change.before
        ):
            raise StalePlanError("it has changed since the plan")
        if (
            live
            and change.action is Action.UPDATE
            and live.get("status") in ("CREATING", "UPDATING")
        ):
            raise BusyError(f"it is {live['status']}; waiting for that to end")
        write = AwsWriter(
            self._account, after={k: v for k, v in (change.after or {}).items() if v != UNKNOWN}
        )
        try:
            await self._send(change, write, live or {})
            if change.action is Action.CREATE and (live := await rules.read(change.state.address)):
                write.after = rules.content(live) | write.after
        except KconsoleError as error:
            raise _as_outcome(error, write) from error
        finally:
            self._written.set()
            self._written.clear()
        after = None if change.action is Action.DELETE else write.after
        return Applied(after, live, operation_id=write.update_id, partial=write.rest_follows)

    async def wait(self, change: Change, applied: Applied) -> AsyncGenerator[Health]:
        interval = change.state.options.intervals.get(change.action)
        pause = 0.25
        while True:
            try:
                yield await self._health(change, applied)
            except TargetError as error:
                if isinstance(error, ForbiddenError) or (
                    isinstance(error, AwsError) and error.status < 429
                ):
                    raise
                yield Health.progressing(str(error))
            await asyncio.sleep(pause if interval is None else max(interval, 0.1))
            pause = min(pause * 1.3, _SLOWEST_POLL)

    async def current(self, change: Change) -> Body | None:
        return await self._types[change.state.type].read(change.state.address)

    def undo_data(self, change: Change, applied: Applied | None) -> Body:
        return {"uid": instance_of(applied.live) if applied else change.uid}

    def reverse(self, record: RecordedChange) -> State:
        baseline = Baseline(record.after, record.undo_data["uid"], record.undo_data)
        body = record.before or record.after or {}
        return State(record.type, body, Syntax.IDEM, record.before is not None, baseline=baseline)

    async def _send(self, change: Change, write: AwsWriter, live: Body) -> None:
        rules, options = change.previewed_write.type, change.previewed_write.options
        if change.action is Action.CREATE:
            await rules.create(write, write.after, options)
        elif change.action is Action.DELETE:
            if rules.health(live).phase is not Phase.TERMINATING:
                await rules.delete(write, live, options)
        else:
            names = {str(difference.path[0]) for difference in change.differences}
            changed = {name: write.after.get(name, rules.arguments[name].empty) for name in names}
            await rules.update(write, live, changed, options)
            if not write.landed:
                raise StateError(
                    f"there is no call that changes {', '.join(sorted(names))} in this way"
                )

    async def _health(self, change: Change, applied: Applied) -> Health:
        rules: ResourceType = change.previewed_write.type
        live = await rules.read(change.state.address)
        gone = live is None or instance_of(live) != (instance_of(applied.live) or instance_of(live))
        if not change.state.present:
            if gone or live is None:
                return Health.ready("gone")
            failed = live.get("status") == "DELETE_FAILED"
            return (
                rules.health(live)
                if failed
                else Health(Phase.TERMINATING, live.get("status", "deleting"))
            )
        if gone or live is None:
            # IAM and EC2 take a moment to show what they have just made.
            unseen = change.action is Action.CREATE and applied.live is None
            return (
                Health.progressing("waiting for AWS to show it")
                if unseen
                else Health.failed("someone else has deleted it")
            )
        if applied.operation_id and (
            updating := await rules.update_health(live, applied.operation_id)
        ):
            return updating
        health, now = rules.health(live), rules.content(live)
        touched = (
            {str(d.path[0]) for d in change.differences} if change.action is Action.UPDATE else ()
        )
        if health.ok and (
            unseen_names := [
                n for n in touched if not _shows(now.get(n), (applied.after or {}).get(n))
            ]
        ):
            return Health.progressing(f"waiting for AWS to show the new {unseen_names[0]}")
        return health


def _shows(live: object, written: object) -> bool:
    return same(live or None, written or None)


def _as_outcome(error: KconsoleError, write: AwsWriter) -> KconsoleError:
    """What a failed call means for the change as a whole."""
    if write.landed:
        return WriteUnconfirmedError(f"part of it was written; plan again to see. {error}")
    if isinstance(error, UnansweredError) or (isinstance(error, AwsError) and error.status >= 500):
        return WriteUnconfirmedError(
            f"it may or may not have been written; plan again to see. {error}"
        )
    if isinstance(error, AwsError):
        said = str(error).lower()
        if error.code == "ResourceInUseException" and not (
            "nodegroup" in said or "fargate" in said
        ):
            return BusyError(str(error))
        if (
            error.code == "InvalidParameterException"
            and "role" in said
            and ("does not exist" in said or "assumed" in said)
        ):
            return BusyError(str(error), _NEW_ROLE_SECONDS)
    return error
