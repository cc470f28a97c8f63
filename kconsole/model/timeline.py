"""Defines a resource's past: its revisions, the changes that anyone has made, and what followed."""

import json
from collections.abc import Sequence
from dataclasses import KW_ONLY, field
from enum import StrEnum
from typing import NamedTuple, TypeAlias

from kconsole.model.body import Body, FieldPath
from kconsole.model.change import Action, ExplainedState, Note
from kconsole.model.coverage import Coverage, Gap, Span
from kconsole.model.diff import Difference, differences
from kconsole.model.state import Address, State
from kconsole.model.value_class import value_class


@value_class()
class Revision:
    """One version of a workload's pod template that the cluster has kept."""

    number: int
    time: float
    """When the workload took it on, as a Unix time; 0 if that is not known."""
    writer: str
    """The field manager that wrote it, such as helm; empty if that is not known."""
    images: tuple[str, ...]
    cause: str
    """What its writer gave as the reason."""
    summary: str
    """How it differs from the revision before, in a few words."""
    is_current: bool
    pods: int | None
    """None if they could not be counted."""
    ready_pods: int
    body: Body = field(repr=False)
    """The workload as it would be with this template."""
    secret_paths: tuple[FieldPath, ...] = ()
    unblocking: tuple[State, ...] = field(default=(), repr=False)
    """What else a rollback to it takes: the deletes of pods that would hold up the rollout."""
    changed_config: tuple["RecentChange", ...] = ()
    """The later writes to the ConfigMaps and Secrets that its pods read."""
    previous: int | None = None
    """The present number of the revision that it replaced; None if that is not kept."""


class Diff(NamedTuple):
    """A resource before and after a change, with its secrets masked."""

    before: Body | None
    after: Body | None

    def differences(self) -> list[Difference]:
        """List the fields that differ. A resource that does not exist counts as empty."""
        return differences(self.before or {}, self.after or {})


class Version(NamedTuple):
    """A resource at one moment, as JSON text: thousands are kept, and few are ever looked at."""

    content: bytes
    """What was declared of it, with its secrets masked."""
    undo_data: bytes
    """What else its provider needs in order to go back to it."""

    @property
    def body(self) -> Body:
        """Parse the stored JSON."""
        body: Body = json.loads(self.content)
        return body


class Versions(NamedTuple):
    """A resource before and after a change; None where it did not exist."""

    before: Version | None
    after: Version | None

    @property
    def diff(self) -> Diff:
        """Parse the stored JSON of both versions into the bodies before and after."""
        return Diff(*(each.body if each else None for each in self))


@value_class(slots=True)
class RecentChange:
    """Something that someone did to a resource."""

    time: float
    address: Address
    writer: str
    """Empty if that is not known."""
    summary: str
    _: KW_ONLY
    action: Action = Action.UPDATE
    values: Versions | Diff | None = field(default=None, repr=False, compare=False)
    """None where the earlier values are not known. Only `Versions` are enough to reverse it."""
    earliest: float = 0
    """Where its time is not known, it lies between this and `time`; else 0."""
    sequence: int = 0
    """The resourceVersion of a recorded write, which later ones exceed; else 0."""
    is_net: bool = False
    """Whether it is only the difference across a gap, which several writes may have made."""
    earlier_revision: int | None = None
    """The revision of the workload, or of `app`, that a rollback takes to reverse it."""
    app: str = ""
    """For a release, the app's name. The address is then only that of the release's record."""
    run_id: str = ""
    """The run of kconsole's that made it."""
    title: str = ""
    """That run's."""
    why_irreversible: str = ""
    """What stands in the way of reversing it by its `Versions`."""

    @property
    def subject(self) -> str:
        """Name what was changed: an app's release, or else the resource."""
        return f"release {self.address.scope}/{self.app}" if self.app else str(self.address)

    @property
    def diff(self) -> Diff | None:
        """Return the bodies before and after; None if they are not known.

        `values` holds either the two recorded versions, as JSON, or a ready-made diff.
        """
        return self.values.diff if isinstance(self.values, Versions) else self.values

    def differences(self) -> list[Difference]:
        """List the fields that were changed; empty where the values are not known."""
        diff = self.diff
        return diff.differences() if diff else []

    @property
    def is_recorded(self) -> bool:
        """Tell whether a watch saw the write, in which case `sequence` is its resourceVersion."""
        return bool(self.sequence)

    @property
    def has_own_reverse(self) -> bool:
        """Tell whether the resource was recorded before and after, and nothing bars going back."""
        return isinstance(self.values, Versions) and not self.why_irreversible

    @property
    def can_be_reversed(self) -> bool:
        """Tell whether its recorded versions, an undo of its run, or a rollback can reverse it."""
        return self.has_own_reverse or bool(self.run_id) or self.earlier_revision is not None


class Sign(StrEnum):
    """What was observed. The values appear in recordings, and in `changes -o json`."""

    PROBLEM_BEGAN = "problem-began"
    PROBLEM_SEEN = "problem-first-seen"
    """The cluster does not say when it began."""
    PROBLEM_ENDED = "problem-ended"
    CONTAINER_DIED = "container-died"


@value_class(slots=True)
class Observation:
    """Something that happened to a resource, and that nobody declared."""

    time: float
    address: Address
    sign: Sign
    summary: str
    scopes: tuple[str, ...] = ()
    """The namespaces that it touches."""
    details: tuple[str, ...] = ()
    """What a problem breaks."""
    quoted: tuple[str, ...] = ()
    """A problem's evidence, or a container's last lines."""
    preceded_by: tuple[float, str] | None = None
    """The time of the change that came before a problem, and that change in words."""
    may_be_stored: bool = True
    """False where `quoted` was not checked against every Secret that it could hold."""


Recordable: TypeAlias = RecentChange | Observation
Entry: TypeAlias = Recordable | Gap


class Records(NamedTuple):
    """What one source knows of a target's past, in no order."""

    entries: Sequence[Recordable] = ()
    spans: Sequence[Span] = ()
    kinds: Sequence[str] = ()
    """The plurals of the kinds that could have been recorded."""
    caveats: Sequence[str] = ()
    """What could not be read, each as a sentence."""


class Reconciler(NamedTuple):
    """A tool that will put a resource back as it wants it, such as Argo CD."""

    tool: str
    note: Note
    suspension: ExplainedState | None = None
    """The edit that stops it; None if there is nothing to stop."""


@value_class()
class Timeline:
    """All that is known to have happened in one scope of one target, the latest first."""

    target: str
    scope: str
    time: float
    """When it was read."""
    changes: Sequence[RecentChange] = ()
    observations: Sequence[Observation] = ()
    coverage: Sequence[Coverage] = ()
    """Empty if nothing was recorded."""
    caveats: Sequence[str] = ()
    since: float = 0
    """The time before which entries were left out; 0 if none were."""

    @property
    def entries(self) -> list[Entry]:
        """Return the changes, the observations and the gaps in one order, the latest first.

        A gap is a time in which nothing was recording. Those that ended before `since` are left
        out.
        """
        gaps = (gap for each in self.coverage for gap in each.gaps if gap.end >= self.since)
        every: list[Entry] = [*self.observations, *self.changes, *gaps]
        return sorted(every, key=lambda each: -each.time)
