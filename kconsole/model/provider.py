"""Declares what the engine needs from a provider, such as Kubernetes or AWS."""

from collections.abc import AsyncGenerator, Callable, Hashable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from kconsole.model.body import Body, FieldPath
from kconsole.model.change import Action, Change, Obstacle, WriteT
from kconsole.model.errors import StateError
from kconsole.model.health import Health
from kconsole.model.plan import ImpactCheck, Until
from kconsole.model.release import Ledger, PlannedRelease
from kconsole.model.result import Applied
from kconsole.model.state import Address, State, TargetRef
from kconsole.model.value_class import value_class


class BlockedError(StateError):
    """The target refuses a dry run or a write, and another change in the plan may alter that."""

    def __init__(self, message: str, obstacle: Obstacle) -> None:
        """Keep the refusal's cause, which can tell whether another change would remove it."""
        super().__init__(message)
        self.obstacle = obstacle


@value_class()
class Dependencies:
    """A state's implied order: it follows every state that provides something that it needs.

    The things provided and needed are the provider's own; the engine only compares them.
    Deletes go the other way round.
    """

    provides: frozenset[Hashable] = frozenset()
    needs: frozenset[Hashable] = frozenset()
    stage: int = 0
    """Among states that need not wait for each other, lower stages start first."""
    until: Until = Until.WRITTEN
    """How far the states that provide its needs must have come before it starts."""
    outlasts: frozenset[Hashable] = frozenset()
    """For a delete: it starts once the deleted states that provide any of these are gone, even in
    a run that does not wait."""
    after_writes: frozenset[Hashable] = frozenset()
    """For a delete: it starts once the states that stay, and provide any of these, have come
    as far as `until` says."""


@value_class()
class RecordedChange:
    """A change as the history keeps it."""

    type: str
    address: Address
    before: Body | None
    after: Body | None
    undo_data: Body
    """What else the provider needs to reverse it. Never a secret."""
    action: Action


@value_class()
class LoginPrompt:
    """The ways in which a credential plugin may reach the user."""

    say: Callable[[str], None] = lambda _: None
    terminal: Callable[[], AbstractAsyncContextManager[object]] | None = None
    """Lends the terminal for as long as the plugin asks questions; None if there is none."""


class Planner(Protocol[WriteT]):
    """Plans one set of states on one target. It never writes, and may cache what it reads."""

    async def resolve(self, state: State) -> State:
        """Fill in a state's address, and convert its body to what the target's API takes."""

    async def dependencies(self, states: Sequence[State]) -> Sequence[Dependencies]:
        """Say what each state provides and needs, such as a namespace, for ordering them."""

    def outputs(self, state: State) -> Body:
        """Return the values that other states can refer to before this one has been planned."""

    def secret_paths(self, state: State) -> Sequence[FieldPath]:
        """Return the fields of a resolved state's body that hold secrets."""

    async def plan(self, state: State, upstream: Sequence[Change]) -> Change[WriteT]:
        """Preview a state and the patches to its resource, given the `upstream` changes before it.

        `upstream` is empty when a run plans it again, since those have been made by then. A
        StateError or ForbiddenError fails this state alone; any other error fails the whole plan.
        After a BlockedError, the engine tries again behind the changes that remove the refusal's
        cause.
        """

    async def review(
        self, changes: Sequence[Change[WriteT]], plan: Sequence[Change]
    ) -> Sequence[Change[WriteT]]:
        """Add to this planner's `changes` the notes that depend on the rest of the `plan`."""

    async def impact_check(self, changes: Sequence[Change[WriteT]]) -> ImpactCheck | None:
        """Read the cluster, and return a function that says what these changes would break.

        Return None if they can break nothing.
        """


class Provider(Protocol[WriteT]):
    """One target, that is a cluster or an AWS account and region, as the engine sees it."""

    server: str
    """The URL of a cluster's API server; empty for AWS."""

    @property
    def label(self) -> str:
        """Return what people call the target: a context's name, or a profile and region."""

    @property
    def target_ref(self) -> TargetRef:
        """Return a reference that finds this target again, whatever is selected by then."""

    async def identity(self) -> str:
        """Return an id that tells this target from another with the same label."""

    def planner(self, states: Sequence[State]) -> Planner[WriteT]:
        """Make the planner for one plan. It gets all the `states`, to know the CRDs among them."""

    def ledgers(
        self, changes: Sequence[Change], release: PlannedRelease | None
    ) -> Sequence[Ledger]:
        """Return the guards that a run opens before it writes, and tells of its results."""
        # On a cluster they lock an app, and update its record. On AWS they recheck risky changes.

    async def apply(self, change: Change[WriteT]) -> Applied:
        """Send a change's write. A replace comes as two calls: a delete, then a create.

        Raise StalePlanError if the resource is not as previewed, BusyError to be called again
        later, and WriteUnconfirmedError if the write may have been made. Any other KconsoleError
        tells the history that nothing was written.
        """

    def wait(self, change: Change[WriteT], applied: Applied) -> AsyncGenerator[Health]:
        """Yield the resource's health at once, then on each change, until the caller stops.

        After a delete, ready means gone. A change that wrote nothing is waited for too.
        """

    async def hook_log(self, hook: Body, plan: Sequence[Change]) -> Sequence[str]:
        """Return a failed hook's last log lines, less the `plan`'s secrets; or why that fails."""

    async def current(self, change: Change[WriteT]) -> Body | None:
        """Read a change's resource afresh, for other states' references to it; None if gone."""

    def undo_data(self, change: Change[WriteT], applied: Applied | None) -> Body:
        """Return what the history needs, besides the bodies, to reverse a change. Never a secret.

        `applied` is None until the target has answered the write.
        """

    def reverse(self, record: RecordedChange, *, unattended: bool = False) -> State:
        """Build the state that undoes a recorded change.

        If nobody reviews the undo (`unattended`), and it could lose data or repeat work, the state
        writes nothing.
        """
