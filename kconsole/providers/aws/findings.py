"""Gathers what the checks of one change find, and shows them the account as it will be by then."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, NoReturn, Protocol

from kconsole.model.body import Body, Step, dig, same
from kconsole.model.change import Change, Note
from kconsole.model.cluster import ClusterTarget
from kconsole.model.consent import Consent, ConsentKind, consent_to_delete
from kconsole.model.eks import EksClusterRef
from kconsole.model.errors import StateError
from kconsole.model.resource import Kind, Unreadable
from kconsole.model.state import Address
from kconsole.model.unknown import known_text
from kconsole.providers.aws.account import Account, AwsError, UnavailableError

ClusterApis = Callable[[EksClusterRef], Awaitable[ClusterTarget | None]]
"""Returns the selected Kubernetes context if it is this cluster, and otherwise None."""


class ResourceName(NamedTuple):
    """What one resource calls another: a role's or cluster's name, or a subnet's id."""

    kind: Kind
    name: str


class Readable(Protocol):
    """As much of `ResourceType` as reading needs."""

    async def read_consistently(self, address: Address) -> Body | None: ...
    async def read_all(self, scope: str = "") -> Sequence[Body | Unreadable]: ...
    def address(self, target: str, body: Body) -> Address: ...
    def arguments_of(self, live: Body) -> Body: ...
    def was_just_deleted(self, address: Address) -> bool: ...
    def uid(self, live: Body | None) -> str: ...
    def named_resources(self, body: Body) -> Iterable[ResourceName]: ...


class ExpectedResource(NamedTuple):
    """A resource that exists once some changes have run."""

    address: Address
    body: Body
    """Its live attributes, with the arguments that it will have on top."""
    live: Body | None
    change: Change | None
    """None if no state is about it."""


def changed_arguments(change: Change) -> set[str]:
    """Name the arguments in which a change has a difference."""
    return {str(difference.path[0]) for difference in change.differences}


class OneWayError(StateError):
    """An argument cannot go back to an earlier value, so an undo leaves it as it is."""

    def __init__(self, at: str, why: str, argument: str) -> None:
        super().__init__(at + why)
        self.why = why
        self.argument = argument


class AccountReads:
    """The account that one plan reads, with a cache so that each list is read once."""

    def __init__(
        self, label: str, account: Account, types: Mapping[str, Readable], apis: ClusterApis
    ) -> None:
        self.label = label
        self.account = account
        self.types = types
        self.cluster_api = apis
        self._lists: dict[tuple[Kind, str], Sequence[Body | Unreadable]] = {}
        self._lock = asyncio.Lock()

    def address(self, kind: Kind, name: str, scope: str = "") -> Address:
        """Build the address of a resource in this account."""
        return Address(self.label, kind.group, kind.name, scope, name)

    async def list_once(self, kind: Kind, scope: str) -> list[Body]:
        """List a kind in a scope, or everywhere. Raise AwsError if any of it cannot be read."""
        async with self._lock:
            if (kind, scope) not in self._lists:
                self._lists[kind, scope] = await self.types[kind.type].read_all(scope)
        bodies = []
        for each in self._lists[kind, scope]:
            if isinstance(each, Unreadable):
                raise UnavailableError(each.reason)
            bodies.append(each)
        return bodies


class ExpectedAccount:
    """The AWS account as it will be once some planned changes have run; with none, as it is."""

    def __init__(self, reads: AccountReads, others: Iterable[Change] = ()) -> None:
        """Take the planned changes to count on, leaving out those that will not run."""
        self.reads = reads
        self.other_changes = {
            c.state.address: c for c in others if not (c.error or c.state.task.no_write_reason)
        }

    def planned_change(self, kind: Kind, name: str, scope: str = "") -> Change | None:
        """Return the plan's change to a resource; None if it has none."""
        return self.other_changes.get(self.reads.address(kind, name, scope))

    async def expected(self, kind: Kind, name: str, scope: str = "") -> Body | None:
        """Return a resource as the other changes leave it; None if it will not exist."""
        if change := self.planned_change(kind, name, scope):
            return change.after and (change.live or {}) | change.after
        address = self.reads.address(kind, name, scope)
        return await self.reads.types[kind.type].read_consistently(address)

    async def all_expected(self, kind: Kind, scope: str = "") -> list[ExpectedResource]:
        """List a kind's resources, in one scope or in all, as the planned changes leave them."""
        by_address = {}
        resource_type = self.reads.types[kind.type]
        for live in await self.reads.list_once(kind, scope):
            if not resource_type.was_just_deleted(
                address := resource_type.address(self.reads.label, live)
            ):
                by_address[address] = ExpectedResource(address, live, live, None)
        for address, change in self.other_changes.items():
            if change.state.type == kind.type and scope in ("", address.scope):
                by_address.pop(address, None)
                if change.after:
                    body = (change.live or {}) | change.after
                    by_address[address] = ExpectedResource(address, body, change.live, change)
        return list(by_address.values())


class Findings(ExpectedAccount):
    """One planned change, to which checks add notes, warnings and needs for consent.

    A check can also read the account as the plan's other changes will leave it.
    """

    def __init__(self, change: Change, reads: AccountReads, others: Iterable[Change]) -> None:
        super().__init__(reads, others)
        self.change = change

    @property
    def before(self) -> Body:
        """Return the arguments that the resource has; empty if it does not exist."""
        return self.change.before or {}

    @property
    def after(self) -> Body:
        """Return the arguments that it will have; empty for a delete."""
        return self.change.after or {}

    def changes(self, *path: Step) -> bool:
        """Tell whether the change sets or alters this field, or something within it."""
        return not same(dig(self.before, *path), dig(self.after, *path))

    def changes_any(self, names: Iterable[str]) -> bool:
        """Tell whether the change sets or alters any of these arguments."""
        return any(map(self.changes, names))

    def set_after(self, after: Body) -> None:
        """Replace the arguments that the resource will have after the change."""
        self.change = replace(self.change, after=after)

    def note(self, text: str) -> None:
        self.change = self.change.with_notes(Note(text))

    def warn(self, text: str) -> None:
        self.change = self.change.with_notes(Note(text, warning=True))

    def require_consent(self, kind: ConsentKind, reason: str, *names: str) -> None:
        """Let the change run only with the user's consent, given by naming `names` if any."""
        self.change = self.change.with_notes(Consent(kind, reason, names))

    def require_consent_to_delete(self, reason: str) -> None:
        """Let a delete run only once the user has confirmed it by the resource's name."""
        self.change = self.change.with_notes(consent_to_delete(self.change.state.address, reason))

    def require_consent_if_id_differs(self) -> None:
        """Ask before a delete whose state gives an id that is gone, and so hits a replacement."""
        given, live_id = self.change.state.body.get("resource_id"), self.before["resource_id"]
        if known_text(given) and given != live_id:
            self.require_consent_to_delete(
                f"the file says {given}, which is gone; {live_id} is in its place"
            )

    def refuse(self, why: str, *path: Step, one_way: bool = False) -> NoReturn:
        """Fail the change with an error at this path in its file.

        `one_way` says that the argument can never go back, so that an undo skips it and does not
        fail.
        """
        at = self.change.state.source.at(*path)
        raise OneWayError(at, why, str(path[0])) if one_way else StateError(at + why)

    def save_write_options(self, **choices: object) -> None:
        """Store choices in the state, since the run plans it again without the other changes."""
        state = self.change.state
        options = replace(state.options, write_options={**state.options.write_options, **choices})
        self.change = replace(self.change, state=replace(state, options=options))

    def skip(self, why: str) -> None:
        """Leave the change out because of another's error."""
        self.change = replace(self.change, error=why, skipped=True)

    @contextmanager
    def checking(self, what: str) -> Iterator[None]:
        """Turn an AWS error within the block into a warning that `what` was not checked."""
        try:
            yield
        except AwsError as error:
            self.warn(f"not checked: {what}: {error}")

    async def users_of(self, name: ResourceName, kinds: Iterable[Kind]) -> list[str]:
        """Name the resources of some kinds that will still refer to `name`, where readable."""
        users = []
        for kind in kinds:
            with self.checking(f"which {kind.plural} use {name.name}"):
                users += [
                    str(each.address)
                    for each in await self.all_expected(kind)
                    # A node's access entry comes and goes with its node group.
                    if name in self.reads.types[kind.type].named_resources(each.body)
                    and each.body.get("type", "STANDARD") == "STANDARD"
                ]
        return users
