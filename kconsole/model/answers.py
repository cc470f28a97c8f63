"""Defines the questions that span many resources: who may, what can reach, and what is full."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Generic, NamedTuple, TypeVar

from kconsole.model.state import Address
from kconsole.model.value_class import value_class

EntryT = TypeVar("EntryT")


@value_class()
class Answer(Generic[EntryT]):
    """What was found, with its limits."""

    question: str
    """As it was understood."""
    entries: Sequence[EntryT]
    notes: Sequence[str] = ()
    """What it leaves out by its nature."""
    unread: Sequence[str] = ()
    """Why it is incomplete: each tells of something that could not be read."""


class SubjectKind(StrEnum):
    GROUP = "Group"
    SERVICE_ACCOUNT = "ServiceAccount"
    USER = "User"


class Subject(NamedTuple):
    """Whom a binding names. Only a ServiceAccount has a namespace."""

    kind: SubjectKind
    namespace: str
    name: str

    @property
    def scoped_name(self) -> str:
        """Return `namespace/name` for a ServiceAccount, and else the bare name."""
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    def __str__(self) -> str:
        return f"{self.kind.lower()} {self.scoped_name}"


@value_class()
class Grant:
    """A role that a binding gives to a subject, in the binding's namespace or else everywhere."""

    subject: Subject
    binding: Address | None = None
    """None for the group that the server allows everything without one."""
    role: Address | None = None
    aggregated_from: tuple[str, ...] = ()
    """The ClusterRoles from which the role has the rule in question."""

    @property
    def scope(self) -> str:
        """Return the namespace in which the grant holds; empty if it holds everywhere."""
        return self.binding.scope if self.binding else ""


@value_class()
class Permission:
    """The verbs that one grant allows on one resource, or on one URL."""

    resource: str
    """With its group and subresource, as in deployments.apps/scale."""
    names: tuple[str, ...]
    """Empty for every object."""
    verbs: tuple[str, ...]
    grant: Grant
    is_by_group: bool = False
    """Whether the grant names one of the subject's groups, and not the subject."""


class HopOutcome(StrEnum):
    """What one hop does to a connection. The values appear in JSON."""

    PASSES = "passes"
    CAVEAT = "caveat"
    """Nothing shows that it stops the connection, but it rests on what objects do not tell."""
    UNKNOWN = "unknown"
    STOPS = "stops"


class Hop(NamedTuple):
    """One thing that a connection must get past."""

    name: str
    outcome: HopOutcome
    text: str
    about: Address | None = None


def deciding_hop(hops: Sequence[Hop]) -> Hop | None:
    """Return the first hop that stops a connection, else the first in doubt; None if neither."""
    worst_first = (HopOutcome.STOPS, HopOutcome.UNKNOWN)
    return next((hop for outcome in worst_first for hop in hops if hop.outcome is outcome), None)


class Load(NamedTuple):
    """An amount of CPU, in cores, or of memory, in bytes."""

    requested: float = 0
    used: float | None = None
    """None if it has not been measured."""
    unused: float = 0
    """What the measured pods request and do not use, summed pod by pod."""
    unrequested: float = 0
    """What they use beyond their requests, likewise."""
    limit: float | None = None
    """What a node can give; None for anything else."""


class QuotaRoom(NamedTuple):
    """How much of one resource a quota still admits."""

    quota: str
    resource: str
    used: float
    hard: float

    @property
    def left(self) -> float:
        return max(0, self.hard - self.used)

    @property
    def share(self) -> float:
        """Return the used fraction of the quota; a quota of zero counts as full."""
        return self.used / self.hard if self.hard else 1


class Grouping(StrEnum):
    NODE = "node"
    NAMESPACE = "namespace"
    WORKLOAD = "workload"


@value_class()
class Footprint:
    """What the pods of one workload, namespace or node take."""

    address: Address
    grouping: Grouping
    pods: int
    cpu: Load
    memory: Load
    quotas: Sequence[QuotaRoom] = ()
    """Of a namespace, the fullest first."""
    taints: Sequence[str] = ()
    max_pods: int | None = None

    @property
    def fullness(self) -> float:
        """Return the largest share of a node's CPU, memory or places for pods that is taken.

        On a node, `limit` is the allocatable amount.
        """
        shares = [load.requested / load.limit for load in (self.cpu, self.memory) if load.limit]
        return max([*shares, self.pods / self.max_pods if self.max_pods else 0])
