"""Declares what each AWS type provides to the planner, provider and explorer, which name none.

A state is one resource as a file declares it, in the syntax of the tool Idem, and its body holds
its arguments. A live body, read from AWS, also holds read-only attributes, among them `created_at`,
in ISO format, and `not_carried`, which names the settings that no argument can hold. A resource's
`scope` is its parent, such as its cluster or role.
"""

import asyncio
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, NamedTuple

from kconsole.model.body import Body, dig
from kconsole.model.change import Change, ExplainedState, Note, WriteOption
from kconsole.model.health import Health, Readiness
from kconsole.model.problem import OwnSymptom
from kconsole.model.resource import Kind, QuickEdit, Resource, Section, Unreadable
from kconsole.model.state import Address, State
from kconsole.model.value_class import value_class
from kconsole.providers.aws.account import Account, AwsError
from kconsole.providers.aws.consistency import READ_LAG_SECONDS, until_accepted, until_found
from kconsole.providers.aws.findings import AccountReads, Findings, ResourceName
from kconsole.providers.aws.values import without_empty


class PendingCall(NamedTuple):
    """An AWS call that has yet to be made."""

    operation: str
    """The service and its boto method, such as eks.tag_resource."""
    parameters: Body


class WrongDespitePlaceholdersError(ValueError):
    """A value is wrong, whatever the placeholders in it turn out to be."""


@value_class()
class Argument:
    """The rules for one argument of a state."""

    type: type | tuple[type, ...] = str
    required: bool = False
    immutable: bool = False
    """Whether AWS cannot change it in place."""
    can_be_added: bool = False
    """Whether, though immutable, it may be set on a resource that was made without it."""
    empty: Any = None
    """The value that clears it; None if it cannot be cleared."""
    normalize: Callable[[Any], Any] = lambda value: value
    """Returns the one spelling in which values are compared; ValueError says what is wrong.

    It must pass nested text on as it is, so that an `Unknown` keeps its type: see `as_text`.
    """
    meaning: Callable[[Any], object] = lambda value: value
    """Reduces a normalized value to what matters. One that means the same is no change."""
    merges: bool = False
    """Whether it is a map of which a state may give just some keys."""
    help: str = ""

    @property
    def types(self) -> tuple[Any, ...]:
        """Return the Python types that a value may have."""
        return self.type if isinstance(self.type, tuple) else (self.type,)


@dataclass
class AwsWriter:
    """Makes the calls of one change, and records what they have done."""

    account: Account
    after: Body = field(default_factory=dict)
    """The resource's arguments once these calls have taken effect."""
    has_written: bool = False
    """Whether AWS has accepted any of the calls."""
    update_id: str = ""
    """The id of the last asynchronous update that a call started."""
    partial: bool = False
    """Set by a type that can make only part of its change until AWS has finished that part."""

    async def call(self, operation: str, **parameters: Any) -> Body:
        """Make a call that writes, and return its response.

        A change's first call is not retried here, since the run can safely plan it again. Once
        something is written it cannot, so later calls are repeated while AWS rejects them for a
        transient reason.
        """
        write = partial(self.account.call, operation, **parameters)
        response = await (until_accepted(write) if self.has_written else write())
        self.has_written = True
        # EKS answers an asynchronous update with an id, by which the run then waits for it.
        self.update_id = dig(response, "update", "id", default=self.update_id)
        return response


@value_class()
class AwsWrite:
    """What the provider needs, besides a change's bodies, to carry it out."""

    resource_type: "ResourceType"
    options: Body
    """The write-only arguments, the plan screen's options, and the kinds of its `consents`."""


class Order(NamedTuple):
    """A change's dependency keys: it runs after each change that provides a key that it needs."""

    provides: tuple[Hashable, ...] = ()
    needs: tuple[Hashable, ...] = ()
    referred_to_as: tuple[Hashable, ...] = ()
    """What else a state needs if it takes a value from this one."""
    after_writes: tuple[Hashable, ...] = ()

    def plus(self, provides: Iterable[Hashable] = (), needs: Iterable[Hashable] = ()) -> "Order":
        """Return a copy with more keys; a change runs after those that provide a key it needs."""
        return self._replace(provides=(*self.provides, *provides), needs=(*self.needs, *needs))


class ResourceType(ABC):
    """One AWS type, bound to an account. The methods that are not abstract are optional hooks."""

    kind: ClassVar[Kind]
    arguments: ClassVar[Mapping[str, Argument]]
    create_operation: ClassVar[str]
    """The call whose model explains the arguments in the editor, such as eks.CreateAddon."""
    write_only: ClassVar[Mapping[str, Argument]] = {}
    """Arguments that say how to write, and so are never a difference."""
    read_only: ClassVar[tuple[str, ...]] = ()
    """Attributes that Idem's describe prints too. A state may hold them, and they are ignored."""
    uid_attribute: ClassVar[str] = "resource_id"
    """The live attribute that tells a resource from an earlier one of the same name."""
    name_may_be_unknown: ClassVar[bool] = False
    """Whether a state may leave its name to a reference that is known only during the run."""
    has_name: ClassVar[bool] = True
    """Whether AWS knows it by a name. If not, a reference to `name` gets the state's own."""
    stage: ClassVar[int] = 0
    """Higher than that of each type that it can name."""
    timeouts: ClassVar[Mapping[str, float]] = {}
    """Seconds to wait for readiness, by action, where the usual time is too short."""
    destructive: ClassVar[bool] = False
    """Whether deleting one deletes other resources too."""
    columns: ClassVar[tuple[str, ...]] = ()
    shown_in_details: ClassVar[Mapping[str, str]] = {}
    """The title of each map or list among its arguments that its details show whole."""
    exported_attributes: ClassVar[tuple[str, ...]] = ()
    """The live attributes that an export holds besides the arguments."""
    child_kind: ClassVar[Kind | None] = None
    """The kind that Enter lists, of those whose scope is this resource's name."""
    template: ClassVar[Body] = {}
    """The first draft of a new resource."""
    editor_defaults: ClassVar[Body] = {}
    """Write-only arguments that the editor starts with."""
    list_interval: ClassVar[float] = 30
    """Seconds between polls of a list in which nothing is changing."""
    grants_access: ClassVar[bool] = False
    """Whether its job is to say who may do what, so that any setting of it may be a limit."""
    update_resets_the_rest: ClassVar[bool] = False
    """Whether an update may reset the settings that it leaves out."""
    is_checked_for_problems: ClassVar[bool] = False
    """Whether its symptoms are in the list of problems. Its live bodies then need a `status`."""

    def __init__(self, account: Account) -> None:
        self.account = account
        # AWS's reads lag behind its writes, so reads must know which writes are recent.
        self._created_by_us_at: dict[Address, float] = {}
        self._deleted_by_us_at: dict[Address, float] = {}
        self.address_by_deleted_id: dict[str, Address] = {}
        """For each id whose resource is gone, the address at which a state creates it again."""

    # Which resource is meant

    def scope_and_name(self, body: Body) -> tuple[str, str]:
        """Return the scope, such as a cluster or nothing, and the name of a body's resource."""
        return "", body["resource_id"]

    def address(self, target: str, body: Body) -> Address:
        """Return the address of a body's resource. `target` names its account and region."""
        return Address(target, self.kind.group, self.kind.name, *self.scope_and_name(body))

    async def identifying_arguments(self, state: State) -> Body:
        """Return the arguments that say which resource a state means; None for any it lacks."""
        return {"resource_id": state.body.get("resource_id") or state.name}

    async def attributes_known_before_plan(
        self, state: State, read: Callable[[], Awaitable[Body | None]]
    ) -> Body:
        """Return the attributes, such as an ARN, that other states can refer to before a plan.

        `read` fetches the live resource, or None, for a type that cannot work them out without it.
        """
        return {}

    def default_state_id(self, body: Body) -> str:
        """Make up the id by which a file, such as an export, labels this resource's state."""
        return "-".join(filter(None, self.scope_and_name(body)))

    def uid(self, live: Body | None) -> str:
        """Return what tells a resource from an earlier one of the same name; empty for None."""
        return str(dig(live, self.uid_attribute, default=""))

    # Reading

    @abstractmethod
    async def read(self, address: Address) -> Body | None:
        """Read a resource's arguments and attributes; None if it does not exist."""

    @abstractmethod
    async def read_all(self, scope: str = "") -> Sequence[Body | Unreadable]:
        """Read a scope's resources, or else all, in a stable order; name what is unreadable."""

    async def read_by_names(self, names: Iterable[str], noun: str) -> list[Body | Unreadable]:
        """Read the named resources of a type that has no scope, leaving out any that are gone."""

        async def read_one(name: str) -> list[Body]:
            """Return the resource as a list of one; empty if it does not exist."""
            live = await self.read(Address("", self.kind.group, self.kind.name, "", name))
            return [live] if live else []

        return await read_each(list(names), noun=noun, read=read_one)

    async def read_consistently(self, address: Address) -> Body | None:
        """Read a resource; None if absent. One that we have only just created is waited for."""
        created_at = self._created_by_us_at.get(address, -math.inf)
        live = await until_found(partial(self.read, address), created_at)
        if live and self.health(live).readiness is Readiness.TERMINATING:
            # It is being deleted, so later reads must not wait for it to appear.
            self._created_by_us_at.pop(address, None)
        return live

    def remember_write(self, address: Address, *, exists: bool) -> None:
        """Note when we created or deleted a resource, since AWS's reads lag behind its writes."""
        self._created_by_us_at.pop(address, None)
        self._deleted_by_us_at.pop(address, None)
        times = self._created_by_us_at if exists else self._deleted_by_us_at
        times[address] = time.monotonic()

    def was_just_deleted(self, address: Address) -> bool:
        """Tell whether we deleted a resource so recently that AWS may still list it."""
        return time.monotonic() - self._deleted_by_us_at.get(address, -math.inf) < READ_LAG_SECONDS

    def arguments_of(self, live: Body) -> Body:
        """Return the part of a live resource that a state can set, normalized."""
        normalized = {name: live[name] for name in self.arguments if live.get(name) is not None}
        for name in normalized:
            with suppress(ValueError):  # AWS may hold what no state may say. It then just differs.
                normalized[name] = self.arguments[name].normalize(live[name])
        return without_empty(**normalized)

    # Planning

    def replace_aliases(self, body: Body) -> Body:
        """Rewrite the arguments of a state that are only another way to set some other one."""
        return body

    def referenced_resources(self, body: Body) -> Iterable[ResourceName]:
        """Return the other resources that a body refers to, such as its role and subnets."""
        return ()

    def order(self, state: State, live: Body | None) -> Order:
        """Order a change after the resources that it refers to; a delete goes by the live ones."""
        body = state.body if state.present else live or state.body
        return Order(needs=tuple(self.referenced_resources(body)))

    def is_failed_create(self, live: Body) -> bool:
        """Tell whether a resource is only what a failed create left, which a new one replaces."""
        return False

    async def adjust_planned_update(self, findings: Findings) -> None:
        """Correct the planned result of an update, where AWS does more than merge the arguments."""
        return

    async def check(self, findings: Findings) -> None:
        """Refuse a write that AWS would reject, given the changes before it, and add notes."""
        return

    def timeout(self, change: Change[AwsWrite]) -> float:
        """Return the seconds to wait for a write's readiness."""
        return self.timeouts.get(change.action, change.timeout)

    def write_options(self, change: Change[AwsWrite]) -> Iterable[tuple[WriteOption, Note]]:
        """Yield each switch that the plan screen offers, such as `preserve`, and a note on it."""
        return ()

    async def review(self, findings: Findings, refused: Sequence[Address]) -> None:
        """Check a change once the whole plan is made, and add warnings or consents to `findings`.

        `refused` are the resources whose planned change has an error. By default, check nothing.
        """
        return

    # Writing

    @abstractmethod
    def create_call(self, after: Body, options: Body) -> PendingCall:
        """Build the call that creates a resource with the arguments in `after`.

        A plan validates it without sending it. `options` add the write-only arguments.
        """

    async def create(self, writer: AwsWriter, after: Body, options: Body) -> None:
        """Create a resource with the arguments in `after`; `options` say only how to write it.

        A type that needs more than one call overrides this.
        """
        call = self.create_call(after, options)
        await writer.call(call.operation, **call.parameters)

    @abstractmethod
    async def update(self, writer: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        """Update a resource; `changed` holds the new value of each argument that differs.

        `options` say only how to write it, as an add-on's `resolve_conflicts` does.
        """

    @abstractmethod
    async def delete(self, writer: AwsWriter, live: Body, options: Body) -> None:
        """Start deleting a resource. `options` say how, as an add-on's `preserve` does."""

    def busy_status(self, live: Body) -> str | None:
        """Return the status that must end before an update can start; None if there is none."""
        return None

    # Waiting

    def health(self, live: Body) -> Health:
        """Judge whether a resource is ready."""
        return Health.ready()

    def symptom(self, live: Body) -> OwnSymptom | None:
        """Return the fault that AWS reports with a resource; None if it reports none."""
        return None

    def health_issues(self, live: Body) -> Sequence[str]:
        """Return the problems that AWS reports with a resource."""
        return ()

    def is_no_worse_than(self, live: Body, earlier: Body) -> bool:
        """Tell whether a resource is idle, with no fault that it did not have `earlier`."""
        return False

    async def update_health(self, live: Body, update_id: str) -> Health | None:
        """Judge an asynchronous update, as ready once it has succeeded; None if unreadable."""
        return None

    def deletion_health(self, live: Body) -> Health:
        """Judge a resource that still exists after it was deleted."""
        return Health(Readiness.TERMINATING, "deleting")

    # The console and exports

    async def table_cells(self, live: Body) -> tuple[str, ...]:
        """Return a resource's text for each of `columns`, as its row in the console's table."""
        return tuple(str(live.get(column, "")) for column in self.columns)

    async def detail_sections(self, live: Body, reads: AccountReads) -> Sequence[Section]:
        """Read the extra sections of a resource's details view, such as a role's policies."""
        return ()

    async def quick_edits(self, resource: Resource, action: str) -> Sequence[QuickEdit]:
        """Return the fields that the user can set straight from a list, such as a version."""
        return ()

    async def operation(self, resource: Resource, reads: AccountReads) -> Sequence[ExplainedState]:
        """Build the edits of the type's guided action, such as a cluster's upgrade."""
        return ()

    async def is_auto_created(self, live: Body, reads: AccountReads) -> bool:
        """Tell whether AWS made the resource for itself, so that an export leaves it out."""
        return False

    async def settings_lost_in_export(self, live: Body) -> Sequence[str]:
        """Name the live settings that no argument can hold, which a read lists as `not_carried`."""
        return list(live.get("not_carried", ()))

    async def exported_separately(self, live: Body) -> Sequence[str]:
        """Name the related resources that need exports of their own, such as inline policies."""
        return ()


async def read_each(
    names: Sequence[str], noun: str, read: Callable[[str], Awaitable[Sequence[Body]]]
) -> list[Body | Unreadable]:
    """Call `read` for all names at once, and join the results in the order of the names.

    A name that AWS rejects gives an `Unreadable`, which calls it a `noun`, and hides no other.
    """

    async def read_or_report(name: str) -> Sequence[Body | Unreadable]:
        """Read the resources under one name, or say why AWS has refused that."""
        try:
            return await read(name)
        except AwsError as error:
            return [Unreadable(f"{noun} {name}: {error}")]

    groups = await asyncio.gather(*map(read_or_report, sorted(names)))
    return [found for group in groups for found in group]
