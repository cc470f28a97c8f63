"""Gathers what the checks of one change find, and shows them the account as it will be by then."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, NoReturn, Protocol

from kconsole.model import aws_kinds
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
    """The methods of `ResourceType`, the handler of one AWS type, that the checks read with."""

    async def read_consistently(self, address: Address) -> Body | None:
        """Read a resource, waiting for one that we have just created; None if it is absent."""

    async def read_all(self, scope: str = "") -> Sequence[Body | Unreadable]:
        """Read the resources of one parent, such as a cluster, or else all of them."""

    def address(self, target: str, body: Body) -> Address:
        """Return the address of a body's resource, in the account labelled `target`."""

    def arguments_of(self, live: Body) -> Body:
        """Return the fields of a live resource that a user can set, normalized."""

    def was_just_deleted(self, address: Address) -> bool:
        """Tell whether we deleted a resource so recently that AWS may still list it."""

    def uid(self, live: Body | None) -> str:
        """Return what tells a live resource from an earlier one of the same name."""

    def referenced_resources(self, body: Body) -> Iterable[ResourceName]:
        """Return the other resources that a body refers to, such as its role and subnets."""

    async def is_auto_created(self, live: Body, reads: "AccountReads") -> bool:
        """Tell whether AWS made the resource for itself."""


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

    def __init__(self, location: str, why: str, argument: str) -> None:
        """Keep the `argument` that an undo must leave as it is, and `why`, for its note."""
        super().__init__(location + why)
        self.why = why
        self.argument = argument


class AccountReads:
    """The account that one plan reads, with a cache so that each list is read once."""

    def __init__(
        self, label: str, account: Account, types: Mapping[str, Readable], apis: ClusterApis
    ) -> None:
        """Keep the account, each type's handler, and `apis`, which finds a cluster's context."""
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
        """List a kind under one parent, such as a cluster, or for an empty `scope` everywhere.

        The list is cached. Raise AwsError if any of it cannot be read.
        """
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
        """Index the planned changes by address, except those that have failed or will not write."""
        self.reads = reads
        self.other_changes = {
            c.state.address: c for c in others if not (c.error or c.state.task.no_write_reason)
        }

    def planned_change(self, kind: Kind, name: str, scope: str = "") -> Change | None:
        """Return the plan's change to a resource; None if it has none."""
        return self.other_changes.get(self.reads.address(kind, name, scope))

    async def read_as_planned(self, kind: Kind, name: str, scope: str = "") -> Body | None:
        """Return a resource as the other changes leave it; None if it will not exist."""
        if change := self.planned_change(kind, name, scope):
            return change.after and (change.live or {}) | change.after
        address = self.reads.address(kind, name, scope)
        return await self.reads.types[kind.type].read_consistently(address)

    async def list_as_planned(self, kind: Kind, scope: str = "") -> list[ExpectedResource]:
        """List a kind's resources, in one scope or in all, as the planned changes leave them."""
        by_address = {}
        resource_type = self.reads.types[kind.type]
        for live in await self.reads.list_once(kind, scope):
            address = resource_type.address(self.reads.label, live)
            if not resource_type.was_just_deleted(address):  # AWS may still list such a one.
                by_address[address] = ExpectedResource(address, body=live, live=live, change=None)
        for address, change in self.other_changes.items():
            if change.state.type == kind.type and scope in ("", address.scope):
                by_address.pop(address, None)
                if change.after:  # A delete has none, and so stays out of the list.
                    body = (change.live or {}) | change.after
                    by_address[address] = ExpectedResource(address, body, change.live, change)
        return list(by_address.values())

    async def list_referring_to(self, name: ResourceName, kind: Kind) -> list[ExpectedResource]:
        """List a kind's resources that will refer to `name`, as the planned changes leave them.

        An access entry that EKS made for the nodes that it manages is left out, since it goes with
        them. That of any other nodes, such as Karpenter's, is the only sign that they use a role.
        """
        resource_type, found = self.reads.types[kind.type], []
        for each in await self.list_as_planned(kind):
            if name not in resource_type.referenced_resources(each.body):
                continue
            live_entry = each.live if kind is aws_kinds.ACCESS_ENTRY else None
            if not (live_entry and await resource_type.is_auto_created(live_entry, self.reads)):
                found.append(each)
        return found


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
        """Return the arguments that the resource will have; empty for a delete."""
        return self.change.after or {}

    @property
    def is_create(self) -> bool:
        return not self.before

    @property
    def is_delete(self) -> bool:
        return not self.after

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

    def require_consent(
        self, kind: ConsentKind, reason: str, *, by_naming: str | None = None
    ) -> None:
        """Let the change run only once the user confirms it, if need be by giving a name."""
        names = () if by_naming is None else (by_naming,)
        self.change = self.change.with_notes(Consent(kind, reason, names))

    def require_consent_to_delete(self, reason: str) -> None:
        """Let a delete run only once the user has confirmed it by the resource's name."""
        self.change = self.change.with_notes(consent_to_delete(self.change.state.address, reason))

    def require_consent_if_id_differs(self) -> None:
        """Ask before deleting a resource whose live id is not the one in the user's file.

        The file's resource is gone, and the delete would hit another with the same name or CIDR
        block.
        """
        given, live_id = self.change.state.body.get("resource_id"), self.before["resource_id"]
        if known_text(given) and given != live_id:
            self.require_consent_to_delete(
                f"the file says {given}, which is gone; {live_id} is in its place"
            )

    def refuse(
        self, why: str, *, field: str | Sequence[Step] = (), skip_in_undo: bool = False
    ) -> NoReturn:
        """Fail the change, with an error that points to a field (a name or path) in its file.

        `skip_in_undo` is for a field that can never go back: an undo then leaves it as it is, and
        does not fail.
        """
        path = (field,) if isinstance(field, str) else field
        location = self.change.state.source.at(*path)
        raise (
            OneWayError(location, why, str(path[0])) if skip_in_undo else StateError(location + why)
        )

    def save_write_options(self, **choices: object) -> None:
        """Store decisions with the change's `state`, which is the resource as the user declared it.

        The state is planned again, alone, just before its write, when they could not be made anew.
        """
        state = self.change.state
        options = replace(state.options, write_options={**state.options.write_options, **choices})
        self.change = replace(self.change, state=replace(state, options=options))

    def skip(self, why: str) -> None:
        """Leave this change out of the run, because another change in the plan has an error."""
        self.change = replace(self.change, error=why, skipped=True)

    @contextmanager
    def warn_if_cannot_check(self, what: str) -> Iterator[None]:
        """Turn an AWS error within the block into a warning that `what` was not checked."""
        try:
            yield
        except AwsError as error:
            self.warn(f"not checked: {what}: {error}")

    async def users_of(self, name: ResourceName, kinds: Iterable[Kind]) -> list[str]:
        """Name the resources of these kinds that will still refer to `name` after the plan."""
        users = []
        for kind in kinds:
            with self.warn_if_cannot_check(f"which {kind.plural} use {name.name}"):
                users += [str(each.address) for each in await self.list_referring_to(name, kind)]
        return users
