"""Live resources as lists show them: kinds, queries and rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from kconsole.model.body import Body, Path
from kconsole.model.health import Health
from kconsole.model.state import Address


@dataclass(frozen=True)
class Kind:
    type: str
    """The state type, such as k8s.apps.v1.deployment."""
    group: str
    name: str
    plural: str
    aliases: tuple[str, ...] = ()
    """Every other name that it goes by, in lower case."""
    scoped: bool = False
    """Whether its resources live in namespaces."""
    section: str = ""
    """The heading under which the console lists it; only common kinds have one."""
    verbs: frozenset[str] = frozenset()
    """The quick changes and views that apply: image, scale, restart, env, logs."""
    is_scope: bool = False
    """Whether its resources are the namespaces."""
    generated: bool = False
    """Whether the target makes these itself, so that a wildcard export leaves them out."""

    title: str = ""
    """The heading of its list."""
    scope_title: str = ""
    """The heading of the column that says where each resource lives."""

    @property
    def provider(self) -> str:
        return self.type.partition(".")[0]


@dataclass(frozen=True)
class Query:
    kind: Kind
    scope: str = ""
    """A namespace; empty for all."""
    labels: str = ""
    fields: str = ""
    name: str = ""
    """In an export, the one resource that is wanted. Its absence is then a problem."""


class Column(NamedTuple):
    title: str
    wide: bool = False
    """Whether it is shown only where there is room to spare."""
    main: bool = False
    """Whether it says more than the name does, as an event's message."""


class Row(NamedTuple):
    """One resource in a list. There may be 100,000, so it holds no body: that is read afresh."""

    address: Address
    cells: tuple[str, ...]
    health: Health
    created: float = 0
    uid: str = ""
    version: str = ""
    """Changes whenever the resource does."""


class Link(StrEnum):
    """How a list stands with its target."""

    LOADING = "loading"
    LIVE = "live"
    STALE = "stale"
    FORBIDDEN = "forbidden"


@dataclass(frozen=True)
class Listing:
    """News for a list: rows to add or update, and rows that are gone."""

    link: Link
    rows: Sequence[Row] = ()
    gone: Sequence[Address] = ()
    columns: tuple[Column, ...] | None = None
    problem: str = ""


@dataclass(frozen=True)
class Resource:
    """One resource, read just now."""

    kind: Kind
    address: Address
    body: Body = field(repr=False)
    """What can be desired of it: no status and no bookkeeping."""
    live: Body = field(repr=False)
    whole: Body = field(repr=False)
    """The body with its status, for reading."""
    uid: str = ""
    hidden: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Revision:
    """News of one resource."""

    address: Address
    body: Body | None = field(repr=False)
    """What can be desired of it, which status churn leaves alone; None if it does not exist."""
    health: Health | None


@dataclass(frozen=True)
class Knob:
    """One value that a quick change sets."""

    label: str
    value: str
    turn: Callable[[Body, str], Body]
    """Gives the body with the typed value in place; InputError if that is no such value."""
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Section:
    """A titled table in a resource's details."""

    title: str
    rows: Sequence[tuple[str, ...]]
    alarming: frozenset[int] = frozenset()
    """The numbers of the rows that tell of trouble."""


@dataclass(frozen=True)
class LogSource:
    pod: Address
    container: str


Variables = Mapping[str, Mapping[str, str]]
"""Each container's variables as text, by container."""
