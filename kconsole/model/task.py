"""Defines a task: where a state stands in a run, as opposed to what it asks for."""

from enum import IntEnum, StrEnum, auto
from typing import NamedTuple

from kconsole.model.value_class import value_class


class RunPhase(IntEnum):
    """The stages of a run. Each starts once all before it have succeeded."""

    APP_NAMESPACE = auto()
    """The namespace that holds an app's records, where the run has to make it."""
    CRDS = auto()
    """Those from a chart's `crds/`, which even a hook may use."""
    PRE_HOOKS = auto()
    MAIN = auto()
    POST_HOOKS = auto()
    PRUNE = auto()
    POST_DELETE_HOOKS = auto()
    CLEAN_UP = auto()
    """The deletes of hooks that have served. It starts even after a failure."""
    APP_NAMESPACE_DELETE = auto()


class Turn(NamedTuple):
    """A place in a run's order."""

    phase: RunPhase = RunPhase.MAIN
    wave: int = 0
    """Orders the tasks of one phase, as a hook's weight or a sync wave does."""


class Rerun(StrEnum):
    """Whether a resource that runs to an end, such as a Job, may be replaced unasked."""

    NEVER = "never"
    ON_CHANGE = "on-change"
    """Where it cannot change in place, or has failed."""
    NOW = "now"
    AGAIN = "again"
    """Now, although an earlier change of the same plan runs it too."""


class NoWriteReason(NamedTuple):
    """Why a plan holds a state, and neither looks at its resource nor writes it."""

    verdict: str
    """Such as "kept" or "not run"."""
    reason: str = ""
    """Empty where that is too usual to mention."""
    warning: bool = False
    fails: bool = False
    """Whether that falls short of what was asked, so that the run does not count as a success."""


class Origin(StrEnum):
    """How a state has come into its plan. A new plan keeps only the given ones."""

    GIVEN = "given"
    RELEASE = "release"
    """Its release has added it, as it does a prune."""
    EARLIER_RELEASE = "earlier release"
    """It is a prune that an earlier release has put off, and makes no new release."""


@value_class()
class Task:
    turn: Turn = Turn()
    origin: Origin = Origin.GIVEN
    implied_by: int | None = None
    """The key of the state whose change has brought this one into the plan."""
    is_hook: bool = False
    keeps_turn: bool = False
    """Whether it stays in its turn, even if it is new and an earlier task refers to it."""
    may_start_early: bool = False
    """Whether it starts once the main phase is stalled, since that may be waiting for it."""
    rerun: Rerun = Rerun.NEVER
    no_write_reason: NoWriteReason | None = None
    cleans_up_after: frozenset[bool] = frozenset()
    """For the delete of a hook: whether it follows that hook's success, its failure, or both."""

    @property
    def is_given(self) -> bool:
        """Tell whether the state is the user's own, not added as a prune or by another change."""
        return self.origin is Origin.GIVEN and self.implied_by is None

    @property
    def is_clean_up(self) -> bool:
        """Tell whether the state deletes a hook, such as a Helm hook's Job, after that has run."""
        return self.turn.phase is RunPhase.CLEAN_UP
