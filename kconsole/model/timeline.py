"""Defines a resource's past: its revisions, and the changes that anyone has made lately."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kconsole.model.body import Body, FieldPath
from kconsole.model.state import Address, State


@dataclass(frozen=True)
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


class Diff(NamedTuple):
    """A resource before and after a change, with its secrets masked."""

    before: Body | None
    after: Body | None


@dataclass(frozen=True)
class RecentChange:
    """Something that someone did to a resource."""

    time: float
    address: Address
    writer: str
    """Empty if that is not known."""
    summary: str
    diff: Diff | None = field(default=None, repr=False, compare=False)
    """None where no record of the earlier values is kept."""
    earlier_revision: int | None = None
    """The revision that a rollback takes to reverse it."""
    run_id: str = ""
    """The run of kconsole's whose undo reverses it."""
    name: str = ""
    """What to call it, where its address is only that of a record, as for a Helm release."""
    advice: str = ""
    """How to reverse it where kconsole cannot."""
    is_creation: bool = False

    @property
    def subject(self) -> str:
        return self.name or str(self.address)

    @property
    def can_be_reversed(self) -> bool:
        return bool(self.run_id) or self.earlier_revision is not None


class Timeline(NamedTuple):
    """The changes in one scope, the latest first."""

    changes: Sequence[RecentChange]
    unreadable: Sequence[str] = ()
    """The resources, by their plurals, whose changes may be missing."""
