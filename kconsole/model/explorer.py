"""Declares what the console and `describe` need from a provider. Nothing here writes.

Every target can browse, edit and export. The smaller capabilities are optional: callers test for
one with `isinstance`.
"""

from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import Protocol, runtime_checkable

from kconsole.model.body import Body
from kconsole.model.change import ExplainedState
from kconsole.model.field_guide import FieldGuide
from kconsole.model.logs import LogBatch, LogOptions
from kconsole.model.problem import Fix, ProblemReport
from kconsole.model.provider import Provider
from kconsole.model.resource import (
    Activity,
    Caveat,
    ContainerRef,
    Exported,
    Kind,
    Query,
    QuickEdit,
    Relatives,
    Resource,
    ResourceEvent,
    Section,
    TableUpdate,
    TargetWarning,
    Unreadable,
    Variables,
)
from kconsole.model.state import Address, State, Syntax
from kconsole.model.streams import Connection, Port, Terminal
from kconsole.model.timeline import Keeper, RecentChange, Recordable, Records, Revision


class Browser(Protocol):
    """Lists, watches and reads live resources."""

    async def kinds(self, *, refresh: bool = False) -> Sequence[Kind]:
        """Return the kinds that can be listed, the common ones first."""

    def watch(self, query: Query) -> AsyncGenerator[TableUpdate]:
        """Yield a list's rows, then every change to them. A lost connection is yielded too."""

    def resource_events(self, addresses: Sequence[Address]) -> AsyncGenerator[ResourceEvent]:
        """Yield each of these resources as it is now, and again whenever it changes."""

    async def read(self, kind: Kind, address: Address) -> Resource | None:
        """Read one resource afresh; None if it does not exist."""

    async def children(self, resource: Resource) -> Query | None:
        """Return the list that Enter opens, such as a workload's pods; None if there is none."""

    def details(
        self, resource: Resource, *, brief: bool = False
    ) -> AsyncGenerator[Sequence[Section]]:
        """Yield what is wrong with a resource, its facts and its events, whenever they change.

        `brief` is for a pane that follows a cursor: events come early, and nothing costly is read.
        """

    def activity(self, kind: Kind, address: Address) -> AsyncGenerator[Activity]:
        """Yield what is happening to a resource, which may not exist, whenever that changes."""


class EditPreparer(Protocol):
    """Prepares resources for people to change."""

    syntaxes: tuple[Syntax, ...]
    """The syntaxes that this target's states can have, the one for editing first."""

    async def editable(
        self, resource: Resource, syntax: Syntax, *, reveal: bool, typed: bool = False
    ) -> State:
        """Turn a resource into a state for the editor, its secrets withheld unless revealed.

        With `typed`, the body is what the user typed, so nothing in it is withheld from them.
        """

    async def template(self, kind: Kind, scope: str) -> State:
        """Return a first draft of a new resource."""

    def field_guide(self) -> FieldGuide:
        """Make what tells one editor which fields and names there are. It keeps what it reads."""

    async def quick_edits(self, resource: Resource, action: str) -> Sequence[QuickEdit]:
        """Return the values that a row action, such as `image` or `scale`, lets the user set."""


class Exporter(Protocol):
    """Turns live resources into states for a snapshot."""

    def list_for_export(
        self, query: Query
    ) -> AsyncGenerator[Resource | Caveat | Unreadable | TargetWarning]:
        """Yield the resources that people made, in a stable order, and what is left out."""

    async def export(self, resource: Resource, syntax: Syntax, *, reveal: bool) -> Exported:
        """Build a state that creates the resource again, on this target or on another."""


class Target(Provider, Browser, EditPreparer, Exporter, Protocol):
    """One cluster or AWS account and region, with all that every provider offers."""

    async def close(self) -> None:
        """Close every connection. Using the target again opens new ones."""


@runtime_checkable
class HasDiscovery(Protocol):
    """A target that is asked which version it runs and which kinds it has."""

    async def version(self) -> str:
        """Return the server's version, for the header."""

    def discovery_warnings(self) -> Mapping[str, str]:
        """Map each reason why the last list of kinds is incomplete to the types that it hides."""

    async def check_scope(self, scope: str) -> None:
        """Raise TargetError if a namespace is known not to exist."""


@runtime_checkable
class HasProblems(Protocol):
    """A target that can say what is wrong on it. An empty scope means all namespaces."""

    async def find_problems(self, scope: str) -> ProblemReport:
        """Check everything once. Raise TargetError if nothing can be read."""

    def watch_problems(self, scope: str, *, light: bool) -> AsyncGenerator[ProblemReport]:
        """Yield the report, and again whenever it changes.

        A `light` watch is one that the user has not asked for: it leaves custom kinds out, and
        ends where there are too many objects.
        """


@runtime_checkable
class HasFixes(Protocol):
    """A target whose problems may come with a fix."""

    async def fix_states(self, fix: Fix) -> Sequence[State]:
        """Build a fix's states from the live resources; raise StateError if it is not needed."""


@runtime_checkable
class HasRelations(Protocol):
    """A target whose resources refer to each other."""

    async def owner(self, resource: Resource) -> Address | None:
        """Return what owns a resource, or what an event is about; None if nothing does."""

    def watch_relatives(self, resource: Resource) -> AsyncGenerator[Relatives]:
        """Yield what a resource uses and what uses it, again whenever that changes."""


@runtime_checkable
class HasComparisons(Protocol):
    """A target whose resources can be held against their namesakes elsewhere."""

    def comparable(self, resource: Resource) -> Body:
        """Return a resource's body, less its place and whatever was allocated to it there."""


@runtime_checkable
class HasPast(Protocol):
    """A target that keeps some record of what anyone has changed."""

    async def revisions(self, resource: Resource) -> Sequence[Revision]:
        """Return a workload's revisions, the newest first; InputError for a kind that has none."""

    async def kept_changes(self, scope: str) -> Records:
        """Gather what the target itself keeps of changes in a namespace, or if empty, in all."""

    async def recorded(self) -> Records:
        """Return what `watch_problems` has seen in this process, and what `record` has stored."""

    def record(self, scope: str) -> AsyncGenerator[Sequence[Recordable]]:
        """Record to the disk for ever, and yield the entries once they are safe there.

        The first batch, which may be empty, comes when the recording has begun.
        """

    async def reverse_states(self, change: RecentChange) -> Sequence[ExplainedState]:
        """Build the states that take one change back, its own first; InputError if none can."""

    async def keepers_of(self, change: RecentChange) -> Sequence[Keeper]:
        """Find the tools that would undo the reverse of a change."""


@runtime_checkable
class HasAccessReviews(Protocol):
    """A target that can be asked what the user may do."""

    async def denied_verbs(self, kind: Kind, scope: str) -> frozenset[str]:
        """Return the verbs, and the actions such as `logs`, that are certain to be refused."""


@runtime_checkable
class HasScopes(Protocol):
    """A target whose resources live in namespaces."""

    async def scopes_with(self, kind: Kind) -> Sequence[str]:
        """Name some namespaces that have resources of a kind, from one small request."""


@runtime_checkable
class HasVariables(Protocol):
    """A target whose resources have containers with environment variables."""

    def variables(self, resource: Resource, *, reveal: bool) -> Variables:
        """Return each container's variables; empty if the resource has no containers."""


@runtime_checkable
class HasLogs(Protocol):
    """A target whose resources have logs."""

    async def containers(self, resource: Resource) -> Sequence[ContainerRef]:
        """Return the containers of a pod, or of the pods behind a resource, the likeliest first."""

    def logs(self, source: ContainerRef, *, previous: bool) -> AsyncGenerator[list[str]]:
        """Yield a container's log in batches of lines; with `previous`, that of its last run."""

    def merged_logs(
        self, resources: Sequence[Resource], options: LogOptions
    ) -> AsyncGenerator[LogBatch]:
        """Follow the logs of all pods behind some resources, with no gap or repeat."""


@runtime_checkable
class HasStreams(Protocol):
    """A target into whose pods a shell or a port can be opened."""

    async def find_shell(self, container: ContainerRef) -> str:
        """Name the best shell that a container has; raise NoShellError if it has none."""

    async def run_shell(self, container: ContainerRef, shell: str, terminal: Terminal) -> int:
        """Run a shell on a terminal until it exits, and return its exit code."""

    def ports(self, resource: Resource) -> Sequence[Port]:
        """Return the ports that a resource declares."""

    def port_forwarder(self, resource: Resource, port: int) -> "PortForwarder":
        """Prepare to forward connections to a port of a pod, a workload or a Service."""


class PortForwarder(Protocol):
    """Carries connections to whichever pod is behind a resource at the time."""

    async def check_rights(self) -> None:
        """Raise ForbiddenError if connections are certain to be refused."""

    async def choose_pod(self) -> str:
        """Name the pod that would get the next connection; raise TargetError if there is none."""

    async def carry(self, connection: Connection) -> None:
        """Join one connection to the pod until either side ends; raise TargetError if it fails."""

    def close(self) -> None:
        """Stop following the pods."""


@runtime_checkable
class HasOperations(Protocol):
    """A target with day-two actions, such as a drain, that are each a few states."""

    async def operation(
        self, name: str, resource: Resource, answer: str
    ) -> Sequence[ExplainedState]:
        """Build the states of a row action. `answer` is whatever the user was asked for."""
