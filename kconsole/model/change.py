"""Defines a change: what one state would do to its resource."""

from collections.abc import Callable, Hashable
from dataclasses import KW_ONLY, field, replace
from enum import Enum, StrEnum, auto
from functools import cached_property
from typing import Any, Generic, NamedTuple, Self, TypeAlias

from typing_extensions import TypeVar

from kconsole.model.body import Body, FieldPath, dig, has_path, put
from kconsole.model.consent import Consent
from kconsole.model.diff import Difference, differences
from kconsole.model.health import Health
from kconsole.model.masking import HIDDEN, HIDDEN_CHANGED, mask_secrets, redact, values_at
from kconsole.model.state import Removal, State
from kconsole.model.task import NoWriteReason
from kconsole.model.value_class import value_class

WriteT = TypeVar("WriteT", default=Any)
"""A provider's own description of the requests that carry out a change."""


class Action(StrEnum):
    """What a change does. The values appear in JSON results and in the history."""

    CREATE = "create"
    UPDATE = "update"
    REPLACE = "replace"
    """Delete the resource, wait until it is gone, and create it again."""
    DELETE = "delete"
    NONE = "none"


class NoteKind(Enum):
    """What a note is about, where code acts on that."""

    EFFECT = auto()
    FORESEEN = auto()
    """It comes from the plan's impact check, and so depends on which other changes run."""
    GENERAL = auto()
    """It holds for many changes alike, so the plan says it once, at its top."""
    RESTARTS = auto()
    """How many pods a new template replaces."""
    CONTROLLED = auto()
    """The resource has a controller, which may undo the change."""
    MANAGED = auto()
    """A tool such as Helm or Argo CD keeps the resource, and may undo the change."""
    INEFFECTIVE = auto()
    """The state asks for something which the target will not keep."""
    NOT_RECORDED = auto()
    """The history will lack the secret values that an undo needs."""
    INCOMPLETE = auto()
    """Part of the change cannot be made. The rest can, and the change then counts as failed."""


@value_class()
class Note:
    """Something worth knowing about a change, by which nothing is lost. It stops no run."""

    text: str
    kind: NoteKind = field(default=NoteKind.EFFECT, compare=False)
    _: KW_ONLY
    warning: bool = False
    """Whether it is shown among what must not be overlooked."""
    restarts: tuple[State, ...] = field(default=(), compare=False, repr=False)
    """The edits that would restart what it says goes on with old values."""


NoteOrConsent: TypeAlias = Note | Consent


def not_undone(why: str) -> Note:
    """Build the note on what an undo cannot restore."""
    return Note(f"not undone: {why}", NoteKind.INCOMPLETE, warning=True)


class ExplainedState(NamedTuple):
    """A state that an action has built, with what only that action knows of its effects."""

    state: State
    notes: tuple[NoteOrConsent, ...] = ()


@value_class()
class WriteOption:
    """A setting of the write that the user can switch on the plan screen, such as `preserve`."""

    name: str
    value: Any
    choices: tuple[Any, ...]

    @property
    def next_value(self) -> Any:
        """Return the choice after the current one, starting over after the last."""
        return self.choices[(self.choices.index(self.value) + 1) % len(self.choices)]


@value_class()
class Obstacle:
    """The cause of a target's refusal, which a change of another resource may lift."""

    is_lifted_by: "Callable[[Change], bool]"
    settle_seconds: float
    """How long the refusal may outlast such a change; infinite while something is starting up."""


@value_class()
class Change(Generic[WriteT]):
    """The preview of one state: its resource before and after, and the write between them."""

    state: State
    action: Action = Action.NONE
    before: Body | None = field(default=None, repr=False)
    """The resource now, without status or server-set metadata; None if it does not exist."""
    after: Body | None = field(default=None, repr=False)
    """The resource as the write will leave it, in the same form; None if it will not exist."""
    verified: bool = True
    """Whether the target itself predicted `after`, by a dry run."""
    notes: tuple[Note, ...] = ()
    consents: tuple[Consent, ...] = ()
    implied: tuple[State, ...] = ()
    """States of other resources that must change with this one. Each joins the plan."""
    write_options: tuple[WriteOption, ...] = ()
    destructive: bool = False
    """Whether it can destroy other resources, which a run then looks at again before it writes."""
    may_find_it_made: bool = False
    """For a create, whether the target may make the resource first, after an earlier change."""
    takes_over: bool = False
    """Whether it moves the resource from another tool or app, which no diff need show."""
    health: Health | None = None
    """How the resource is doing now."""
    error: str = ""
    skipped: bool = False
    """Whether the error is only that a state it requires has one."""
    obstacle: Obstacle | None = field(default=None, repr=False, compare=False)
    """Why the target refused the dry run, unless a change that this one follows explains that."""
    target: str = ""
    """The label of the cluster or account."""
    uid: str = ""
    """Which instance of the resource was previewed."""
    secret_paths: tuple[FieldPath, ...] = ()
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    """Secret values that it holds, and that are masked wherever else in the plan they appear."""
    partly_secret_paths: tuple[FieldPath, ...] = ()
    """Those of `secret_paths` in which people may see all but those values."""
    unmanaged_paths: tuple[FieldPath, ...] = ()
    """Fields that people added to the resource, that its file lacks, and that stay."""
    timeout: float = 600
    """Seconds to wait for readiness, unless the state or the user says otherwise."""
    live: Body | None = field(default=None, repr=False)
    """The resource as it was read, with status and all metadata."""
    attributes: tuple[str, ...] = ()
    """The keys of `live` that no state sets, and that results show all the same."""
    to_source_syntax: Callable[[Body], Body] = field(default=dict, repr=False)
    """Converts a body to the syntax that the state was written in."""
    write: WriteT | None = field(default=None, repr=False)
    """The requests that were previewed; None where no provider could plan the state."""

    @property
    def writes(self) -> bool:
        """Tell whether running it sends a write."""
        return self.action is not Action.NONE and not self.error

    @property
    def identity(self) -> Hashable:
        """Return a key by which to find this change in a later plan, from files read anew.

        That is its address, or for a state that failed before it got one, its file, line and id.
        """
        state = self.state
        if not state.address.name:
            return state.source.at(), state.id, self.target
        # A hook may run both before and after the rest, so its phase is a part of its key.
        return state.address, state.task.is_hook and state.run_phase

    @property
    def incomplete_reason(self) -> str:
        """Say what part of the change cannot be made, secrets masked; empty if all of it can."""
        text = "; ".join(note.text for note in self.notes if note.kind is NoteKind.INCOMPLETE)
        return text and self.redact(text)

    @property
    def is_eviction(self) -> bool:
        return self.action is Action.DELETE and self.state.options.removal is Removal.EVICT

    @property
    def previewed_write(self) -> WriteT:
        """Return the requests that the dry run previewed, asserting that there are some."""
        assert self.write is not None
        return self.write

    @cached_property
    def differences(self) -> list[Difference]:
        """Return the fields that change, secrets included: for decisions, never for display."""
        return differences(self.before or {}, self.after or {})

    def for_display(self, *, reveal: bool = False) -> tuple[Body | None, Body | None]:
        """Return `before` and `after` with their secrets masked, unless they are to be revealed.

        In a field that only contains a secret, such as a config file, just the secret is masked.
        """
        if reveal:
            return self.before, self.after
        before = mask_secrets(self.before, self.secret_paths)
        # Given `before` too, it masks a secret that has changed as HIDDEN_CHANGED.
        after = mask_secrets(self.after, self.secret_paths, self.before)
        for path in self.partly_secret_paths:
            old, new = dig(self.before, *path), dig(self.after, *path)
            masked_old, masked_new = (
                redact(t, self.secrets) if isinstance(t, str) else t for t in (old, new)
            )
            if masked_old == masked_new and old != new:  # Only the secret itself has changed.
                masked_new = str(masked_new).replace(HIDDEN, HIDDEN_CHANGED)
            # An old text with no known secret in it stays fully masked: it may hold an earlier one.
            if masked_old != old and has_path(before, path):
                before = put(before, path, masked_old)
            if has_path(after, path):
                after = put(after, path, masked_new)
        return before, after

    def with_notes(self, *added: NoteOrConsent) -> Self:
        """Return a copy with these notes, and risks that need consent, added, each only once."""
        if not added:
            return self
        notes = dict.fromkeys((*self.notes, *(each for each in added if isinstance(each, Note))))
        consents = dict.fromkeys(
            (*self.consents, *(each for each in added if isinstance(each, Consent)))
        )
        return replace(self, notes=tuple(notes), consents=tuple(consents))

    def without_write(self, why: NoWriteReason) -> Self:
        """Return a copy that writes nothing, with a note that says why.

        With `why.fails`, the note says "not undone", and makes the change count as failed.
        """
        note = not_undone(why.reason) if why.fails else Note(why.reason, warning=why.warning)
        return replace(
            self,
            state=self.state.with_task(no_write_reason=why),
            action=Action.NONE,
            after=self.before,
            notes=(note,) if why.reason else (),
            consents=(),
            implied=(),
            destructive=False,
        )

    def redact(self, text: str) -> str:
        """Cut this change's secret values out of a message."""
        return redact(text, values_at(self.secret_paths, self.before, self.after) | self.secrets)
