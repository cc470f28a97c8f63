"""What each AWS type provides. Its bodies are the arguments of its Idem state."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

from kconsole.model.body import Body, dig
from kconsole.model.change import Change, Note, WriteOption
from kconsole.model.health import Health
from kconsole.model.resource import Kind
from kconsole.model.state import Address, State
from kconsole.providers.aws.account import Account, AwsError

Call: TypeAlias = tuple[str, Body]
"""An action, such as eks.tag_resource, and its parameters."""


@dataclass(frozen=True)
class Argument:
    type: type | tuple[type, ...] = str
    required: bool = False
    immutable: bool = False
    """Whether AWS cannot change it in place."""
    can_be_added: bool = False
    """Whether a fixed one may still be set on a resource that was made without it."""
    empty: Any = None
    """The value that clears it; None if it cannot be cleared."""
    normalize: Callable[[Any], Any] = lambda value: value
    """Gives the one spelling in which values are compared. ValueError says what is wrong."""
    merges: bool = False
    """Whether it is a map of which a state may give just some keys."""
    help: str = ""


@dataclass
class AwsWriter:
    """Makes one change's calls, and knows whether any has landed."""

    account: Account
    landed: bool = False
    update_id: str = ""
    rest_follows: bool = False
    """Set by a type that can make only part of its change until AWS has finished that."""
    after: Body = field(default_factory=dict)

    async def __call__(self, action: str, **parameters: Any) -> Body:
        answer = await self.account.call(action, **parameters)
        self.landed = True
        self.update_id = dig(answer, "update", "id", default=self.update_id)
        return answer


class ResourceType(ABC):
    kind: ClassVar[Kind]
    arguments: ClassVar[Mapping[str, Argument]]
    write_only: ClassVar[Mapping[str, Argument]] = {}
    """Arguments that steer a write, and so are never a difference."""
    read_only: ClassVar[tuple[str, ...]] = ()
    """What Idem's describe prints besides, which a state may hold and which is ignored."""
    needs: ClassVar[tuple[Kind, ...]] = ()
    columns: ClassVar[tuple[str, ...]] = ()
    example: ClassVar[Body] = {}
    deadlines: ClassVar[Mapping[str, float]] = {}
    destructive: ClassVar[bool] = False
    list_every: ClassVar[float] = 30

    def __init__(self, account: Account) -> None:
        self.account = account

    def place(self, body: Body) -> tuple[str, str]:
        """The scope and name that a body gives."""
        return "", body["resource_id"]

    async def identify(self, state: State) -> Body:
        """The arguments that say which resource a state means."""
        return {"resource_id": state.body.get("resource_id") or state.name}

    def state_id(self, body: Body) -> str:
        return "-".join(filter(None, self.place(body)))

    @abstractmethod
    async def read(self, address: Address) -> Body | None:
        """The live resource: its arguments, and its read-only facts."""

    @abstractmethod
    async def everything(self) -> Sequence[Body | str]:
        """Every live resource, and a sentence for each part that cannot be read."""

    @abstractmethod
    def creation(self, after: Body, options: Body) -> Call: ...

    @abstractmethod
    async def update(self, write: AwsWriter, live: Body, changed: Body, options: Body) -> None:
        """`changed` holds the new value of each argument that differs."""

    @abstractmethod
    async def delete(self, write: AwsWriter, live: Body, options: Body) -> None: ...

    async def create(self, write: AwsWriter, after: Body, options: Body) -> None:
        action, parameters = self.creation(after, options)
        await write(action, **parameters)

    async def check(self, change: Change, upstream: Sequence[Change]) -> Change:
        """The change with what can be found out beforehand. StateError if AWS would refuse it."""
        return change

    def write_options(self, change: Change) -> Iterable[tuple[WriteOption, Note]]:
        return ()

    def health(self, live: Body) -> Health:
        return Health.ready()

    async def update_health(self, live: Body, update_id: str) -> Health | None:
        """How an update stands, while it has not succeeded."""
        return None

    async def cells(self, live: Body) -> tuple[str, ...]:
        return tuple(str(live.get(column, "")) for column in self.columns)

    async def versions(self, live: Body) -> Sequence[str]:
        return ()

    def is_generated(self, live: Body) -> bool:
        return False

    def content(self, live: Body) -> Body:
        """What can be desired of a live resource, each value in its one spelling."""
        cleaned = {
            n: a.normalize(live[n]) for n, a in self.arguments.items() if live.get(n) is not None
        }
        return given(**cleaned)


def given(**parameters: Any) -> Body:
    """The parameters that have a value."""
    return {name: value for name, value in parameters.items() if value not in (None, "", [], {})}


async def each_of(
    names: Sequence[str], what: str, read: Callable[[str], Awaitable[Sequence[Body | None]]]
) -> list[Body | str]:
    """Read many at once. One that cannot be read is reported, and hides none of the others."""

    async def one(name: str) -> Sequence[Body | str | None]:
        try:
            return await read(name)
        except AwsError as error:
            return [f"{what} {name}: {error}"]

    groups = await asyncio.gather(*map(one, sorted(names)))
    return [found for group in groups for found in group if found]
