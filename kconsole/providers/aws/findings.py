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


class Name(NamedTuple):
    """What one resource calls another: a role's or cluster's name, or a subnet's id."""

    kind: Kind
    name: str


class Readable(Protocol):
    """As much of `ResourceType` as a look-up needs."""

    async def read_consistently(self, address: Address) -> Body | None: ...
    async def read_all(self, scope: str = "") -> Sequence[Body | Unreadable]: ...
    def address(self, target: str, body: Body) -> Address: ...
    def arguments_of(self, live: Body) -> Body: ...
    def was_just_deleted(self, address: Address) -> bool: ...
    def uid(self, live: Body | None) -> str: ...
    def names(self, body: Body) -> Iterable[Name]: ...


class ExpectedResource(NamedTuple):
    """A resource that exists once some changes have run."""

    address: Address
    body: Body
    """Its live attributes, with the arguments that it will have on top."""
    live: Body | None
    change: Change | None
    """None if no state is about it."""


class OneWayError(StateError):
    """An argument cannot go back to an earlier value, so an undo leaves it as it is."""

    def __init__(self, at: str, why: str, argument: str) -> None:
        super().__init__(at + why)
        self.why = why
        self.argument = argument


class AccountReads:
    """What the checks of one plan read of an account. Each list is read once."""

    def __init__(
        self, label: str, account: Account, types: Mapping[str, Readable], apis: ClusterApis
    ) -> None:
        self.label = label
        self.account = account
        self.types = types
        self.cluster_api = apis
        self._lists: dict[tuple[Kind, str], Sequence[Body | Unreadable]] = {}
        self._lock = asyncio.Lock()

    async def listed(self, kind: Kind, scope: str) -> list[Body]:
        """List a kind in a scope, or everywhere. Raise AwsError if any of it cannot be read."""
        async with self._lock:
            if (kind, scope) not in self._lists:
                self._lists[kind, scope] = await self.types[kind.type].read_all(scope)
        found = self._lists[kind, scope]
        for unreadable in (each for each in found if isinstance(each, Unreadable)):
            raise UnavailableError(unreadable.reason)
        return [each for each in found if not isinstance(each, Unreadable)]


class Outlook:
    """The account as it will be once some changes have run; with none, as it is."""

    def __init__(self, lookups: AccountReads, others: Iterable[Change] = ()) -> None:
        self.lookups = lookups
        self.others = {
            c.state.address: c for c in others if not (c.error or c.state.task.left_alone)
        }

    def change_of(self, kind: Kind, name: str, scope: str = "") -> Change | None:
        return self.others.get(Address(self.lookups.label, kind.group, kind.name, scope, name))

    async def one(self, kind: Kind, name: str, scope: str = "") -> Body | None:
        """Return a resource as the other changes leave it; None if it will not exist."""
        if change := self.change_of(kind, name, scope):
            return change.after and (change.live or {}) | change.after
        address = Address(self.lookups.label, kind.group, kind.name, scope, name)
        return await self.lookups.types[kind.type].read_consistently(address)

    async def all_of(self, kind: Kind, scope: str = "") -> list[ExpectedResource]:
        """List a kind's resources, in one scope or in all, as the other changes leave them."""
        found = {}
        readable = self.lookups.types[kind.type]
        for live in await self.lookups.listed(kind, scope):
            if not readable.was_just_deleted(address := readable.address(self.lookups.label, live)):
                found[address] = ExpectedResource(address, live, live, None)
        for address, change in self.others.items():
            if change.state.type == kind.type and scope in ("", address.scope):
                found.pop(address, None)
                if change.after:
                    body = (change.live or {}) | change.after
                    found[address] = ExpectedResource(address, body, change.live, change)
        return list(found.values())


class Findings(Outlook):
    """One change, as its checks add to it. `others` are the changes that they may count on."""

    def __init__(self, change: Change, lookups: AccountReads, others: Iterable[Change]) -> None:
        super().__init__(lookups, others)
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

    def amend(self, after: Body) -> None:
        self.change = replace(self.change, after=after)

    def note(self, text: str) -> None:
        self.change = self.change.with_notes(Note(text))

    def warn(self, text: str) -> None:
        self.change = self.change.with_notes(Note(text, warning=True))

    def ask(self, kind: ConsentKind, reason: str, *names: str) -> None:
        self.change = self.change.with_notes(Consent(kind, reason, names))

    def ask_to_delete(self, reason: str) -> None:
        self.change = self.change.with_notes(consent_to_delete(self.change.state.address, reason))

    def ask_if_it_is_a_successor(self) -> None:
        """Ask before deleting a resource that was found by other means than the state's own id."""
        given, found = self.change.state.body.get("resource_id"), self.before["resource_id"]
        if known_text(given) and given != found:
            self.ask_to_delete(f"the file says {given}, which is gone; {found} is in its place")

    def refuse(self, why: str, *path: Step, one_way: bool = False) -> NoReturn:
        at = self.change.state.source.at(*path)
        raise OneWayError(at, why, str(path[0])) if one_way else StateError(at + why)

    def remember(self, **choices: object) -> None:
        """Keep choices in the state for its run, which plans it again without the other changes."""
        state = self.change.state
        options = replace(state.options, write_options={**state.options.write_options, **choices})
        self.change = replace(self.change, state=replace(state, options=options))

    def skip(self, why: str) -> None:
        """Leave the change out because of another's error."""
        self.change = replace(self.change, error=why, skipped=True)

    @contextmanager
    def checking(self, what: str) -> Iterator[None]:
        """End a check whose look-up is denied or unavailable, and say that it was not made."""
        try:
            yield
        except AwsError as error:
            self.warn(f"not checked: {what}: {error}")

    async def users_of(self, name: Name, kinds: Iterable[Kind]) -> list[str]:
        """Name the resources of some kinds that will still name another, where readable."""
        users = []
        for kind in kinds:
            with self.checking(f"which {kind.plural} use {name.name}"):
                users += [
                    str(each.address)
                    for each in await self.all_of(kind)
                    # A node's access entry comes and goes with its node group.
                    if name in self.lookups.types[kind.type].names(each.body)
                    and each.body.get("type", "STANDARD") == "STANDARD"
                ]
        return users
