"""Checks a run's destructive deletes and its rollbacks once more before its first write."""

from collections.abc import Sequence

from kconsole.model.change import Change
from kconsole.model.consent import ConsentKind
from kconsole.model.errors import RefusedError, StateError
from kconsole.model.provider import Planner
from kconsole.model.result import Result


class Preflight:
    """The hooks that a run calls around its writes (`Ledger`). For AWS, only `open` does anything.

    A cluster's add-ons are deleted before it is, so a node group made since the plan must stop
    their deletes too. Its nodes are rolled back before it is, so the time for a rollback must not
    have run out.
    """

    namespace_change: int | None = None

    def __init__(self, planner: Planner, changes: Sequence[Change]) -> None:
        self._planner = planner
        self._changes = changes

    async def open(self) -> None:
        """Plan each destructive delete and rollback again, and refuse the run if one now fails."""
        for change in (
            each for each in self._changes if each.writes and _is_destructive_or_rollback(each)
        ):
            try:
                await self._planner.plan(change.state, self._changes)
            except StateError as error:
                raise RefusedError(f"Nothing was written: {change.state}: {error}") from error

    async def confirm(self, change: Change) -> None:
        """Allow every write: AWS changes are checked only in `open`."""

    async def check_locked(self) -> None:
        """Do nothing: a run holds no lock on AWS."""

    async def record_results(self, results: Sequence[Result]) -> None:
        """Do nothing: no record of a run is kept in AWS."""

    async def close(self) -> None:
        """Do nothing: there is no lock to release."""


def _is_destructive_or_rollback(change: Change) -> bool:
    """Tell whether a change deletes other resources with its own, or lowers a version."""
    return change.destructive or any(c.kind is ConsentKind.ROLLBACK for c in change.consents)
