"""Declares a release: the plan and run of a whole app, and the revisions that it leaves.

An app is a named set of resources, from plain files or a Helm chart, that is applied and pruned as
one. Its inventory lists them. A hook is a resource, often a Job, that runs before or after.
"""

import re
from collections.abc import Sequence
from dataclasses import field
from enum import StrEnum
from typing import NamedTuple, Protocol, runtime_checkable

from kconsole.model.body import Body, dig
from kconsole.model.change import Change, NoteOrConsent
from kconsole.model.chart import ReleasedObject, Rendering
from kconsole.model.health import Health
from kconsole.model.result import Result
from kconsole.model.state import Address, AppRef, State, TargetRef
from kconsole.model.value_class import value_class

APP_NAME = re.compile(
    r"(?=.{1,63}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*"
)


class ReleaseKind(StrEnum):
    APPLY = "apply"
    ROLLBACK = "rollback"
    """The states are those of an earlier revision."""
    UNDO = "undo"
    """The states reverse the app's last run, and so lead back to an earlier revision."""
    DELETE = "delete"
    """The app is removed. Of the states, only the delete hooks count."""


@value_class()
class ReleaseRequest:
    """What the user asks of a release."""

    name: str
    namespace: str = ""
    """Empty for that of `-n`, or else the context's."""
    kind: ReleaseKind = ReleaseKind.APPLY
    is_helm: bool | None = None
    """Whether it is a Helm release; None to go by what the cluster has."""
    is_whole: bool = True
    """Whether the states are all that the files hold."""
    has_files: bool = True
    """False for a delete whose states are those of the app's last revision."""
    why_no_prune: str = ""
    back_to: int = 0
    """For a rollback or an undo, the revision that it returns to; 0 if there is none."""
    commit: str = ""
    """That of the git repository which holds the files."""
    environment: str = ""
    """Names the project and environment that release it; empty for a command on its own."""
    earlier: tuple[Change, ...] = field(default=(), repr=False, compare=False)
    """What the apps that it needs will have written by the time that it runs."""

    @property
    def delete(self) -> bool:
        """Tell whether the request removes the app."""
        return self.kind is ReleaseKind.DELETE


class RevisionMark(NamedTuple):
    """Where a run leaves its app, by which an undo can tell whether the app has moved on."""

    app: AppRef
    number: int = 0
    """The latest revision once it has run; 0 if there is none."""
    is_own: bool = False
    """Whether the run has made that revision."""


class RevisionPart(StrEnum):
    """What can be shown of a revision."""

    VALUES = "values"
    NOTES = "notes"
    OBJECTS = "objects"
    DIFF = "diff"


@value_class()
class AppRevision:
    """One release of an app, as the cluster keeps it. It holds secrets."""

    number: int
    outcome: str
    """`ok`, `failed`, `unfinished`, `uninstalled`, or `damaged` if it cannot be read."""
    status: str
    """Helm's word, such as `deployed` or `superseded`."""
    time: float
    description: str = ""
    author: str = ""
    commit: str = ""
    chart: str = ""
    chart_version: str = ""
    app_version: str = ""
    values: Body = field(default_factory=dict, repr=False)
    objects: Sequence[ReleasedObject] = field(default=(), repr=False)
    """With their namespaces, and a Secret's values under `data`."""
    rendering: Rendering | None = field(default=None, repr=False)
    """None unless it is a Helm release's."""
    notes: str = field(default="", repr=False)
    masked_parts: frozenset[RevisionPart] = frozenset()
    """In a copy for display, the parts in which a secret has been masked."""

    @property
    def bodies(self) -> dict[Address, Body]:
        """Return its objects by their addresses, which name no target."""
        return {
            Address(
                target="",
                group=str(each.body.get("apiVersion", "")).rpartition("/")[0],
                kind=str(each.body.get("kind", "")),
                scope=str(dig(each.body, "metadata", "namespace", default="")),
                name=str(dig(each.body, "metadata", "name", default=f"(unnamed, number {number})")),
            ): each.body
            for number, each in enumerate(self.objects, 1)
        }


@runtime_checkable
class Arranger(Protocol):
    """Decides what one state cannot decide alone, such as whether a hook is due."""

    async def arrange(self, states: Sequence[State]) -> Sequence[State]:
        """Give each state its place in the run and its options, and add any, such as prunes."""

    async def revise(self, changes: Sequence[Change]) -> Sequence[State]:
        """Return the states that must be planned again, now that all previews are known.

        A hook, for one, runs only if something else changes. Each comes with its new `task`:
        whether and when it runs. The engine asks again, until none is returned.
        """


@runtime_checkable
class RunsHooks(Protocol):
    """Is a planner whose plans may have hooks."""

    def clean_ups(self, changes: Sequence[Change]) -> Sequence[Change]:
        """Return the deletes that remove a plan's hooks at the run's end, as their policies ask."""


class PlannedRelease(Protocol):
    """What a finished plan knows of its app. It no longer changes."""

    @property
    def request(self) -> ReleaseRequest:
        """Return what the user asked for: the app's name, and to apply, roll back or delete it."""

    @property
    def target_ref(self) -> TargetRef:
        """Return the reference to the cluster that the app is on."""

    @property
    def label(self) -> str:
        """Return what people call its cluster."""

    @property
    def inventory_address(self) -> Address:
        """Return the address of the ConfigMap that lists the app's resources."""

    @property
    def mark(self) -> RevisionMark:
        """Return the revision that the app is at after the run, and whether the run makes it."""

    @property
    def chart_notes(self) -> str:
        """Return what a chart tells its user after a release; empty if no release is made."""


class Conclusion(NamedTuple):
    changes: Sequence[Change]
    """With the app's notes and consents."""
    notes: Sequence[NoteOrConsent]
    release: PlannedRelease


class Release(Arranger, Protocol):
    """Plans one release of an app."""

    def conclude(self, changes: Sequence[Change]) -> Conclusion:
        """Finish the plan: add the app's notes and risks, and the revision that it will record."""


class Ledger(Protocol):
    """Keeps a target's own record of an app true while a run writes, and keeps other runs out."""

    namespace_change: int | None
    """The key of the change that makes the place for the record, and so must be written first."""

    async def open(self) -> None:
        """Lock, and record what the run may write; RefusedError if another run is in the way."""

    async def confirm(self, change: Change) -> None:
        """Raise StateError if a write, such as a prune, is no longer due. Call it just before."""

    async def check_locked(self) -> None:
        """Raise WriteStoppedError if this run may have lost its lock on the app."""

    async def record_results(self, results: Sequence[Result]) -> None:
        """Record what the run has done."""

    async def close(self) -> None:
        """Release the lock, if `open` took it. This never raises."""


class AppMember(NamedTuple):
    address: Address
    health: Health
    created: float = 0
    is_hook: bool = False
    tells_health: bool = True
    """False where being ready says nothing of whether it works, as for a Service."""


class InstalledChart(NamedTuple):
    name: str = ""
    version: str = ""
    app_version: str = ""
    problem: str = ""
    """Why it is not known."""
    may_pass: bool = False
    """Whether another try may find it."""


@value_class()
class InstalledApp:
    """An app of kconsole's, or a release of Helm's."""

    name: str
    namespace: str
    status: str
    """What its own record says of its last run."""
    verdict: Health
    """What that record alone says of its health."""
    created: float = 0
    members: tuple[AppMember, ...] = ()
    is_helm: bool = False
    revision: int = 0
    """The latest; 0 if there is none, or it cannot be listed."""
    chart: InstalledChart | None = None
    """None for plain files, and until a Helm release's record has been opened."""
    context: str = ""
    """The context that it is on, where several are listed side by side; else empty."""


class AppListing(NamedTuple):
    apps: Sequence[InstalledApp]
    unreadable: Sequence[str] = ()
    """The kinds that could not be listed."""
