"""Defines a state: what someone wants of one resource, and where they said so."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import field, replace
from enum import StrEnum
from typing import Any, NamedTuple

from kconsole.model.body import Body, FieldPath, Step
from kconsole.model.chart import FromChart
from kconsole.model.errors import InputError
from kconsole.model.task import Origin, RunPhase, Task
from kconsole.model.value_class import value_class

MERGE_TYPES = ("strategic-merge", "merge", "json")
_new_key = itertools.count().__next__


class Address(NamedTuple):
    """The identity of one resource, on any provider."""

    target: str
    """The `TargetRef.name` of its context, or the AWS profile and region; empty if not known.

    Two contexts on one server are two targets: they may differ in user, and in rules.
    """
    group: str
    kind: str
    scope: str
    """The namespace, or an AWS resource's parent; empty if it has none."""
    name: str

    @property
    def scoped_name(self) -> str:
        """Return `namespace/name`, or the bare name of a resource that has no scope."""
        return f"{self.scope}/{self.name}" if self.scope else self.name

    def __str__(self) -> str:
        return f"{self.kind.lower()} {self.scoped_name}"


@value_class()
class Source:
    """The file that a state came from. Lines are looked up only when a message needs one."""

    file: str = ""
    line_of: Callable[[FieldPath], int] = lambda _: 0

    rendered: str = ""
    """For what Helm or kustomize made of the file, which object it is: no line leads to it."""

    def at(self, *path: Step) -> str:
        """Return the prefix `file:line: ` for a field of the state; empty if it has no file.

        What Helm or kustomize rendered has no line, so the object is named in its place.
        """
        if self.rendered:
            return f"{self.file} ({self.rendered}): "
        return f"{self.file}:{self.line_of(path)}: " if self.file else ""

    @property
    def location(self) -> str:
        """Return `file:line` of the state itself; empty if it has no file."""
        return self.at().removesuffix(": ")


class Syntax(StrEnum):
    """The way in which a state's body is written."""

    MANIFEST = "manifest"
    """The object as the Kubernetes API has it."""
    IDEM = "idem"
    """The arguments of an Idem state, with keys in snake case."""
    ENV = "env"
    """Variables to set on, or remove from, a container."""
    CHART = "chart"
    """None yet: the state stands for a Helm chart, which is rendered once its cluster is known."""


@value_class()
class TargetRef:
    """The cluster or account that a state is for. An empty field means the selected one."""

    provider: str = "k8s"
    context: str = ""
    """A kubeconfig's context, or `PROFILE/REGION` for AWS."""
    kubeconfig: str = ""
    literal_context: str = ""
    """A shebang's context with its `+` not read as a space; it wins if the kubeconfig has it."""
    namespace: str = ""
    """Where objects that name no namespace go, if that is not where `-n` says."""

    @property
    def name(self) -> str:
        """Name the cluster by its context, with the kubeconfig if given: many have a `default`."""
        return f"{self.context} of {self.kubeconfig}" if self.kubeconfig else self.context


@value_class()
class EditBase:
    """The resource as the author of an edit or undo saw it, for a three-way merge."""

    body: Body | None = field(repr=False)
    """None if the resource did not exist, or if only its uid was seen."""
    uid: str = ""
    undo_data: Body | None = field(default=None, repr=False)
    """For an undo, what the provider recorded about the change that is reversed."""
    is_rollback: bool = False
    """Whether the edit brings an earlier revision back, which a file may then change again."""


class NamespaceMove(NamedTuple):
    """What `--into-namespace` does to the states from files."""

    old: str
    """Empty if neither the files nor `-n` name a namespace."""
    new: str


class Removal(StrEnum):
    """How an absent state's resource is taken away."""

    DELETE = "delete"
    BACKGROUND = "background"
    """With its pods left to the garbage collector."""
    EVICT = "evict"
    """As disruption budgets allow."""
    FORCE = "force"
    """At once, without word from its node that it has stopped."""


class AppRef(NamedTuple):
    """An app, and the namespace of its inventory."""

    name: str
    namespace: str


@value_class()
class Options:
    """Settings of a state that steer how it is applied, and are no part of its resource."""

    timeouts: Mapping[str, float] = field(default_factory=dict)
    """Seconds to wait for readiness, by action."""
    intervals: Mapping[str, float] = field(default_factory=dict)
    """Seconds between polls, by action, for targets that cannot be watched."""
    ignore_changes: tuple[FieldPath, ...] = ()
    """Fields that keep their live value once the resource exists."""
    sensitive: tuple[str, ...] = ()
    """Top-level arguments whose values are masked."""
    secret_paths: tuple[FieldPath, ...] = ()
    """What else to mask: for an undo, whatever the undone change masked."""
    marked_paths: tuple[FieldPath, ...] = ()
    """Where the resolved body is `sensitive`, or holds another state's secrets by reference."""
    merge_types: tuple[str, ...] = ()
    """Patch types to try in turn, in place of server-side apply."""
    write_options: Mapping[str, object] = field(default_factory=dict)
    """What the user chose on the plan screen, which outranks the body."""
    strict: bool = False
    """Whether what people added to the resource, and its file lacks, is removed."""
    adopt: bool = False
    """Whether the resource is taken over from the tool or app that has managed it."""
    app: AppRef | None = None
    """The app that it is a member of; None leaves any membership as it is."""
    move: NamespaceMove | None = None
    """How its references were moved to another namespace; None if they were not."""
    wait: bool = True
    removal: Removal = Removal.DELETE
    drained_uids: frozenset[str] | None = None
    """For the cordon of a drain, the pods that the plan knows of. Any other fails its wait."""
    references: bool = False
    """Whether ${type:id:path} in the body is a reference, and not just text."""


@value_class()
class State:
    """The wish that one resource be present with some content, or absent.

    Loaders yield it as it was written. Its provider then *resolves* it: fills in the address, and
    converts the body to what the target's API takes.
    """

    type: str
    """Such as k8s.apps.v1.deployment; empty for a manifest until it is resolved."""
    body: Body = field(repr=False)
    syntax: Syntax = Syntax.MANIFEST
    present: bool = True
    id: str = ""
    """What `require` and references call it."""
    name: str = ""
    target_ref: TargetRef = TargetRef()
    source: Source = Source()
    options: Options = Options()
    edit_base: EditBase | None = None
    """None for a state from a file."""
    requires: tuple[int, ...] = ()
    """The keys of the states that must be ready first."""
    address: Address = Address("", "", "", "", "")
    patches: tuple["State", ...] = ()
    """Patch states on the same address, which are part of this state's change."""
    error: str = ""
    """Why it cannot be planned, where that is known beforehand."""
    warnings: tuple[str, ...] = ()
    """What loading could not read, for the plan to say."""
    task: Task = Task()
    chart: FromChart | None = None
    chart_archive: bytes = field(default=b"", repr=False)
    """For a state that stands for a chart, its archive; empty if its folder has all of it."""
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    """The values that were decrypted to make it, which are masked wherever they appear."""
    key: int = field(default_factory=_new_key)
    """Tells this state from all others, and stays the same in its copies."""

    @property
    def is_edit(self) -> bool:
        """Tell whether it asks only for what differs from the body its author saw: `edit_base`."""
        return self.present and self.edit_base is not None and self.edit_base.body is not None

    @property
    def is_patch(self) -> bool:
        """Tell whether it changes part of a resource, and so never creates or deletes one.

        That is an edit of a live resource, or a change of its environment variables.
        """
        return self.is_edit or self.syntax is Syntax.ENV

    @property
    def is_undo(self) -> bool:
        """Tell whether it reverses a change of an earlier run, and so has that one's undo data."""
        return self.edit_base is not None and self.edit_base.undo_data is not None

    @property
    def run_phase(self) -> RunPhase:
        """Return the stage of a run in which it is written, such as the hooks or the prune."""
        return self.task.turn.phase

    @property
    def is_prune(self) -> bool:
        """Tell whether it is a delete that kconsole added, for a resource that left its app."""
        return self.task.origin is not Origin.GIVEN and not self.present

    @property
    def function(self) -> str:
        """Return Idem's name for what it asks: `present` or `absent`."""
        return "present" if self.present else "absent"

    def with_task(self, **changes: Any) -> "State":
        """Return a copy with these fields changed in `task`, which says when and how it runs."""
        return replace(self, task=replace(self.task, **changes))

    def with_patches_apart(self) -> list["State"]:
        """Return this state, then the patches to its resource that planning has folded into it."""
        return [replace(state, patches=()) for state in (self, *self.patches)]

    def copied(self) -> "State":
        """Return a copy with a new unique key, so that a plan treats it as a separate state."""
        return replace(self, key=_new_key())

    def duplicate_error(self, first: "State") -> InputError:
        """Build the error for this state, whose resource `first` declares already."""
        place = first.source.location or f"'{first.id}'"
        return InputError(f"{self.source.at()}duplicate: {self} is also declared at {place}")

    def __str__(self) -> str:
        """Name it by its resource, or while that has no name, by its id in its file or its type."""
        return str(self.address) if self.address.name else self.id or self.type

    @property
    def name_or_location(self) -> str:
        """Return its name for a message; an invalid manifest has only its file and line."""
        return str(self) or self.source.location
