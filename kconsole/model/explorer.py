"""Declares what the console and `describe` need from every provider. Nothing here writes.

`cluster.py` adds what only Kubernetes offers.
"""

from collections.abc import AsyncGenerator, Sequence
from typing import Protocol

from kconsole.model.change import ExplainedState
from kconsole.model.field_guide import FieldGuide
from kconsole.model.problem import ProblemReport
from kconsole.model.provider import Provider
from kconsole.model.resource import (
    Activity,
    Caveat,
    Exported,
    Kind,
    Query,
    QuickEdit,
    Resource,
    ResourceEvent,
    Section,
    TableUpdate,
    TargetWarning,
    Unreadable,
)
from kconsole.model.state import Address, State, Syntax


class Target(Provider, Protocol):
    """One cluster or AWS account and region, with all that every provider offers."""

    async def close(self) -> None:
        """Close every connection. Using the target again opens new ones."""

    # Listing, watching and reading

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

    # Preparing edits

    syntaxes: tuple[Syntax, ...]
    """The syntaxes that this target's states can have."""
    default_syntax: Syntax
    """The one in which the editor opens a resource."""

    async def editable(
        self, resource: Resource, syntax: Syntax, *, reveal: bool, typed: bool = False
    ) -> State:
        """Turn a resource into a state for the editor, with placeholders for secrets.

        With `reveal` the secrets stay, as they do with `typed`, where the user has typed the body.
        """

    async def template(self, kind: Kind, scope: str) -> State:
        """Return a first draft of a new resource."""

    def field_guide(self) -> FieldGuide:
        """Make a source of schemas and resource names for one editor, which caches its reads."""

    async def quick_edits(self, resource: Resource, action: str) -> Sequence[QuickEdit]:
        """Return the fields that an action, such as `image` or `scale`, prompts the user for."""

    async def operation(
        self, name: str, resource: Resource, answer: str
    ) -> Sequence[ExplainedState]:
        """Build the states for an action on a resource, such as drain, each with its notes.

        `answer` is what the user typed at the action's prompt.
        """

    # Exporting

    def list_for_export(
        self, query: Query
    ) -> AsyncGenerator[Resource | Caveat | Unreadable | TargetWarning]:
        """Yield the resources that people made, not controllers, in a stable order.

        Among them come notices of what the export lacks or could not read, and the server's
        warnings.
        """

    async def export(self, resource: Resource, syntax: Syntax, *, reveal: bool) -> Exported:
        """Build a state that creates the resource again, on this target or on another."""

    # Finding problems. An empty scope means all namespaces

    async def find_problems(self, scope: str) -> ProblemReport:
        """Scan a namespace, or all, for problems once. Raise TargetError if nothing can be read."""

    def watch_problems(self, scope: str, *, light: bool) -> AsyncGenerator[ProblemReport]:
        """Yield a report of what is wrong in a namespace, and again whenever that changes.

        A `light` watch is one that the user has not asked for: it leaves custom kinds out, and ends
        where there are too many objects.
        """
