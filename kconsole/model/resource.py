"""Defines live resources as the console shows them: kinds, queries, rows and details."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field, replace
from enum import IntEnum, StrEnum
from typing import NamedTuple

from kconsole.model.body import Body, FieldPath
from kconsole.model.health import Health
from kconsole.model.masking import mask_secrets, redact
from kconsole.model.problem import OwnSymptom, ProblemReport
from kconsole.model.state import Address, State
from kconsole.model.value_class import value_class


@value_class()
class Kind:
    """A kind of resource, with what the console needs to list it and to offer keys for it."""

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
    """The sidebar's heading for it; only common kinds have one."""
    actions: frozenset[str] = frozenset()
    """The row actions that apply to just some kinds, and to this one: image, scale, logs..."""
    is_scope: bool = False
    """Whether its resources are the namespaces."""
    is_event: bool = False
    """Whether each of its resources only tells of another, to which Enter leads."""
    generated: bool = False
    """Whether the target makes these itself, so that a pattern exports only hand-made ones."""
    title: str = ""
    """The heading of its list."""
    scope_title: str = ""
    """The heading of the column that says where each resource lives."""
    is_pod: bool = False
    """Whether its resources hold containers themselves, and do not only select pods."""
    action_words: tuple[tuple[str, str], ...] = ()
    """The row actions that go by another word for this kind, each with that word."""
    is_custom: bool = False
    """Whether someone has added it to the target."""

    @property
    def provider(self) -> str:
        """Return `k8s` or `aws`."""
        return self.type.partition(".")[0]


def kind_at(address: Address, kinds: Iterable[Kind]) -> Kind | None:
    """Find the kind of the resource at an address; None if it is not among these."""
    return next((k for k in kinds if (k.group, k.name) == (address.group, address.kind)), None)


PARENT_SELECTOR = "of "
"""Starts the field selector that narrows an AWS list to one parent's resources: "of demo"."""


@value_class()
class Query:
    """A choice of resources of one kind."""

    kind: Kind
    scope: str = ""
    """A namespace; empty for all."""
    labels: str = ""
    """A label selector."""
    fields: str = ""
    """A field selector."""
    name: str = ""
    """In an export, the one resource that is wanted. Its absence is then an error."""
    from_pattern: bool = False
    """In an export, whether a pattern matched the kind, which the user did not name."""
    several_scopes: tuple[str, ...] = ()
    """In a list, the namespaces that it shows side by side. `scope` is then empty."""
    custom_columns: tuple["CustomColumn", ...] = ()
    """In a list, the columns that the settings add."""
    context: str = ""
    """In a fleet's list, the one context that it is narrowed to, as a node's pods are."""


class CustomColumn(NamedTuple):
    """A column that shows one field of each resource."""

    title: str
    path: tuple[str | int, ...]


class Importance(IntEnum):
    """How early a column gets its room, where there is too little for all."""

    ESSENTIAL = 0
    """As a status or an image is."""
    USEFUL = 1
    WIDE = 2
    """Shown only when all columns are asked for."""


class Column(NamedTuple):
    """A column of a list, after the name."""

    title: str
    importance: Importance = Importance.USEFUL
    main: bool = False
    """Whether it is running text that takes the room that is left, as an event's message does."""
    replaces_name: bool = False
    """Whether the name says nothing beside it, and so is not shown."""
    holds_images: bool = False
    keeps_end: bool = False
    """Whether its cells differ at the end, as the names of EKS contexts do."""


class AgeCell(str):
    """A cell that was an age when the server wrote it, and is shown as the age by now."""

    since: float


class LitCell(str):
    """A cell that stands out from its row, as one that differs from its neighbours does."""


class Row(NamedTuple):
    """One resource in a list. There may be 100,000, so it holds no body: that is read afresh."""

    address: Address
    cells: tuple[str, ...]
    health: Health
    created: float = 0
    """The Unix time from which its age counts: for an event, when it was last seen."""
    uid: str = ""
    version: str = ""
    """Changes whenever the resource does."""
    symptom: OwnSymptom | None = None
    tells_health: bool = True
    """False where being ready says nothing of whether it works, as for a Service."""

    def with_health_redacted(self, secrets: set[str]) -> "Row":
        """Return the row with these secrets cut out of what it says of its health."""
        if not secrets:
            return self
        return self._replace(
            health=replace(self.health, message=redact(self.health.message, secrets)),
            symptom=self.symptom and self.symptom.redacted(secrets),
        )


class ConnectionState(StrEnum):
    """Whether a list's rows can be trusted to be current."""

    LOADING = "loading"
    LIVE = "live"
    STALE = "stale"
    FORBIDDEN = "forbidden"


@value_class()
class TableUpdate:
    """A batch of changes to a list: rows to add or replace, and rows that are gone."""

    connection: ConnectionState
    rows: Sequence[Row] = ()
    gone: Sequence[Address] = ()
    columns: tuple[Column, ...] | None = None
    """None where they stay as they were."""
    problem: str = ""
    """Why the list is stale or incomplete."""
    contexts: Mapping[str, ConnectionState] = field(default_factory=dict)
    """In a fleet's list, how each cluster's own rows stand."""


@value_class()
class Resource:
    """One resource, read just now."""

    kind: Kind
    address: Address
    body: Body = field(repr=False)
    """What a state can set: no status, and no server-set metadata."""
    live: Body = field(repr=False)
    """The resource exactly as the target returned it."""
    with_status: Body = field(repr=False)
    """What the YAML view shows: the body, with its status."""
    uid: str = ""
    secret_paths: tuple[FieldPath, ...] = ()
    decode: Callable[[Body], Body] = field(default=dict, repr=False)
    """Makes the encoded secrets of a body readable."""
    idle_actions: frozenset[str] = frozenset()
    """The row actions that would do nothing to it as it is, such as a resume."""

    def for_display(self, body: Body, *, reveal: bool) -> Body | None:
        """Mask the secrets in one of this resource's bodies; with `reveal`, decode them instead."""
        return self.decode(body) if reveal else mask_secrets(body, self.secret_paths)


@value_class()
class Unreadable:
    """Stands, among resources that were read, for one or more that could not be."""

    reason: str
    minor: bool = False
    """Whether controllers make nearly all of them, so that an export does not fail for it."""


class Caveat(NamedTuple):
    """Something that a snapshot lacks, or cannot bring back as it was."""

    text: str
    """The same for all its subjects, so that they can be named together."""
    subject: str


@value_class()
class Exported:
    """A resource's state for a snapshot, with what people should know about restoring it."""

    state: State
    subject: str = ""
    """What the `needs` of other resources call this one."""
    needs: Sequence[Caveat] = ()
    """Each holds only if its subject is not in the snapshot."""
    caveats: Sequence[Caveat] = ()


@value_class()
class TargetWarning:
    """Stands, among resources that were read, for what the target said about reading them."""

    text: str


@value_class()
class ResourceEvent:
    """A watched resource, as it is after a change."""

    address: Address
    body: Body | None = field(repr=False)
    """As `Resource.body`, so a change of status leaves it alone; None if it does not exist."""
    health: Health | None
    is_watched: bool = True
    """False if its watch is down. Nothing is then known of it until its next event."""


@value_class()
class QuickEdit:
    """One value that a row action sets without the editor, such as a container's image."""

    label: str
    """What the dialog calls it; empty for a value that the user is not asked about."""
    value: str
    """What the dialog starts with."""
    apply: Callable[[Body, str], Body]
    """Returns the body with the typed value in place; raises InputError for an invalid one."""
    choices: tuple[str, ...] = ()
    hint: str = ""
    """How to write the value, where that is not plain."""


class Fact(NamedTuple):
    """One row in a resource's details."""

    cells: tuple[str, ...]
    warning: bool = False
    """Whether it tells of trouble."""
    link: Address | None = None
    """The other resource that it names."""


HEALTH_TITLE = "Health"
"""The title of the first section, with the verdict of a resource's own status."""


@value_class()
class Section:
    """A titled table in a resource's details."""

    title: str
    facts: Sequence[Fact]


@value_class()
class Related:
    """A resource in the tree of what one uses, or of what uses it."""

    relation: str
    """How it is joined to its parent in the tree: "reads", "selected by"."""
    row: Row
    """Its address and its health. It has no cells."""
    exists: bool = True
    children: Sequence["Related"] = ()
    left_out: int = 0
    """How many more of its kind are joined in the same way, and not shown."""


@value_class()
class Relatives:
    """What one resource uses and what uses it, with the problems among them."""

    itself: Related
    uses: Sequence[Related]
    used_by: Sequence[Related]
    report: ProblemReport


@value_class()
class ContainerRef:
    """One container of a pod."""

    pod: Address
    container: str
    last_run_failed: bool = field(default=False, compare=False)
    """Whether it has been restarted after a recent crash, which the log of that run tells of."""
    is_running: bool = field(default=False, compare=False)
    is_debugger: bool = field(default=False, compare=False)


@value_class()
class Activity:
    """What is happening to a resource while a run waits for it."""

    parts: Section
    """Its pods, or what else it waits for. It has no rows if there is nothing of the sort."""
    events: Section
    log: ContainerRef | None = None
    """The container that is failing, or else the newest."""


Variables = Mapping[str, Mapping[str, str]]
"""Each container's environment variables as text, by container."""
