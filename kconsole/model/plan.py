"""Defines a plan: changes in the order in which they can run."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import field, replace
from enum import StrEnum
from typing import NamedTuple, Self

from kconsole.model.change import Action, Change, Note, NoteKind, NoteOrConsent
from kconsole.model.consent import Consent
from kconsole.model.release import PlannedRelease
from kconsole.model.state import State
from kconsole.model.value_class import value_class

# Leaving out an object's delete must also spare its namespace, or it would go all the same.
_CREATES_OR_DELETES = (Action.CREATE, Action.REPLACE, Action.DELETE)

ImpactCheck = Callable[[Sequence[Change]], Mapping[int, Sequence[Note]]]
"""Says what some changes break if they run and no others do, by state key. It reads nothing."""


class Until(StrEnum):
    """How far a prerequisite must have come before the change that follows it may start."""

    WRITTEN = "written"
    """Accepted by the target, ready or not. Implied dependencies mostly ask no more."""
    READY = "ready"
    """As `require` asks; in a run that does not wait, that is just after its write."""
    USABLE = "usable"
    """Ready, even in a run that does not wait: the target would reject the write before then."""


@value_class()
class Prerequisite:
    """A change that another must follow."""

    key: int
    """The key of its state."""
    until: Until


class Review(NamedTuple):
    """What a person or a pipeline must know of a plan in order to approve it."""

    digest: str
    consents: Mapping[int, Sequence[str]]
    """The options that each change still needs, by the key of its state."""
    notes: Sequence[str] = ()
    """The notes and consents that concern the whole plan."""
    apps: Mapping[int, str] = {}
    """In a project's plan, the app of each change, by the key of its state."""

    @property
    def options(self) -> list[str]:
        """Return each command-line option that is still needed to accept the plan's risks, once."""
        return list(dict.fromkeys(each for options in self.consents.values() for each in options))


@value_class()
class Part:
    """An ordinary plan for one cluster, as one of several that are shown and run together."""

    plan: "Plan"
    context: str
    stage: int = 0
    """Stages run one after the other, and the parts of one stage side by side."""
    name: str = ""
    """What tells it from the others of its stage, such as its app's name."""
    needs: tuple[str, ...] = ()
    """The names of the parts of its stage that must succeed first. They stand before it."""

    def __str__(self) -> str:
        return f"{self.name} on {self.context}" if self.name else self.context


@value_class()
class Plan:
    """Everything that a run will do. A run takes nothing else.

    A change is known by its state's `key`. A consent is a risk that the user must accept. A plan of
    several apps or clusters is joined from `parts`, each with a plan of its own.
    """

    changes: tuple[Change, ...]
    prerequisites: Mapping[int, tuple[Prerequisite, ...]] = field(default_factory=dict, repr=False)
    """What each change follows, by the key of its state."""
    declared: Mapping[int, State] = field(default_factory=dict, repr=False)
    """The states as they were loaded, with their references unexpanded, by key."""
    title: str = ""
    impact_check: ImpactCheck | None = field(default=None, repr=False, compare=False)
    release: PlannedRelease | None = field(default=None, repr=False, compare=False)
    """None unless the states are an app's or a chart's."""
    notes: tuple[Note, ...] = ()
    consents: tuple[Consent, ...] = ()
    """Those that concern the plan as a whole, whichever of its changes run."""
    errors_left_out: int = 0
    is_automatic: bool = False
    """Whether it is the undo that a failed run starts by itself."""
    parts: tuple[Part, ...] = field(default=(), repr=False, compare=False)
    """The plans that it is joined from, as they were then. `split` gives them as they are now."""
    rollout: str = ""
    """For a part that runs, the id that its record shares with those of the other parts."""

    @classmethod
    def joined(cls, parts: Sequence[Part], title: str) -> Self:
        """Make one plan of several parts. A part's notes and consents get its name in front."""
        plans = [part.plan for part in parts]
        return cls(
            tuple(change for plan in plans for change in plan.changes),
            prerequisites={
                key: edges for plan in plans for key, edges in plan.prerequisites.items()
            },
            declared={key: state for plan in plans for key, state in plan.declared.items()},
            title=title,
            notes=tuple(replace(n, text=f"{p}: {n.text}") for p in parts for n in p.plan.notes),
            consents=tuple(
                replace(c, reason=f"{p}: {c.reason}") for p in parts for c in p.plan.consents
            ),
            parts=tuple(parts),
        )

    def split(self) -> list[Part]:
        """Return the parts that this plan was joined from, with its present changes in them.

        Changes may have been left out or marked since the parts were joined.
        """
        present = {change.state.key: change for change in self.changes}

        def updated(plan: Plan) -> Plan:
            keys = (change.state.key for change in plan.changes)
            return replace(plan, changes=tuple(present[key] for key in keys if key in present))

        return [replace(part, plan=updated(part.plan)) for part in self.parts]

    @property
    def targets(self) -> list[str]:
        """Return the labels of its targets, each once.

        An app's cluster counts even if the plan has no change on it.
        """
        labels = [change.target for change in self.changes]
        return list(dict.fromkeys([*labels, *([self.release.label] if self.release else [])]))

    @property
    def errors(self) -> list[Change]:
        """Return the changes that could not be planned."""
        return [change for change in self.changes if change.error]

    @property
    def repeated_errors(self) -> set[int]:
        """Return the keys of the changes whose error repeats an earlier change's word for word.

        Only states from files count. In a joined plan, an error is repeated only on the same
        cluster.
        """
        from_files = [c for c in self.errors if c.state.source.file and not c.skipped]
        first_key_by_error: dict[tuple[str, str], int] = {}
        for change in from_files:
            cluster = change.target if self.parts else ""
            first_key_by_error.setdefault((change.error, cluster), change.state.key)
        return {change.state.key for change in from_files} - set(first_key_by_error.values())

    @property
    def pending(self) -> list[Change]:
        """Return the changes that would write."""
        return [change for change in self.changes if change.writes]

    @property
    def tally(self) -> Counter[Action]:
        """Count the changes by action, less those with an error or deliberately not written."""
        return Counter(
            c.action for c in self.changes if not (c.error or c.state.task.no_write_reason)
        )

    @property
    def note_texts(self) -> list[str]:
        """Return the text of each note and consent that concerns the whole plan."""
        return [*(note.text for note in self.notes), *map(str, self.consents)]

    @property
    def falls_short(self) -> bool:
        """Tell whether even a run in which every write succeeds will not do all that was asked.

        That is so if a change has an error, was left out for one, or can be made only in part.
        """
        return bool(self.errors_left_out) or any(
            c.error or c.incomplete_reason for c in self.changes
        )

    def with_notes(self, *added: NoteOrConsent) -> Self:
        """Add notes and consents that concern the whole plan, each only once."""
        notes = dict.fromkeys((*self.notes, *(each for each in added if isinstance(each, Note))))
        consents = dict.fromkeys(
            (*self.consents, *(each for each in added if isinstance(each, Consent)))
        )
        return replace(self, notes=tuple(notes), consents=tuple(consents))

    def with_general_notes_on_top(self) -> Self:
        """Move from the changes to the plan the notes that concern no change in particular."""
        general = [n for c in self.changes for n in c.notes if n.kind is NoteKind.GENERAL]
        if not general:
            return self
        changes = (
            replace(change, notes=tuple(n for n in change.notes if n.kind is not NoteKind.GENERAL))
            for change in self.changes
        )
        return replace(self, changes=tuple(changes)).with_notes(*general)

    def with_foreseen_notes(self, running: Sequence[Change]) -> Self:
        """Renew the FORESEEN notes, which say what each change would break in the cluster.

        `impact_check` computes them, for the case that only the changes in `running` are made.
        """
        if self.impact_check is None:
            return self
        foreseen = self.impact_check(running)

        def renewed(change: Change) -> Change:
            """Replace a change's notes from the impact check with the fresh ones."""
            kept = tuple(note for note in change.notes if note.kind is not NoteKind.FORESEEN)
            fresh = [replace(n, kind=NoteKind.FORESEEN) for n in foreseen.get(change.state.key, ())]
            if not fresh and kept == change.notes:
                return change
            return replace(change, notes=kept).with_notes(*fresh)

        return replace(self, changes=tuple(map(renewed, self.changes)))

    def skipping_errors(self) -> tuple[Self, Self]:
        """Split the plan for `--skip-errors`.

        Return the plan that can run, and for display the whole plan, in which each change that is
        left out because of another's error says so.
        """
        runnable = self.without([change.state.key for change in self.errors])
        runnable_keys = {change.state.key for change in runnable.changes}
        by_key = {change.state.key: change for change in self.changes}

        def marked(change: Change) -> Change:
            """Give a change that is left out because of another's error an error that says so."""
            if change.error or change.state.key in runnable_keys:
                return change
            needed = (by_key[each.key] for each in self.prerequisites.get(change.state.key, ()))
            lacking = next((c.state for c in needed if c.state.key not in runnable_keys), None)
            if lacking:
                why = f"needs {lacking.name_or_location}, which is left out"
            elif change.state.task.implied_by is not None:  # Another change added it to the plan.
                why = "what implies it is left out"
            else:  # It is a prune or in a later phase, held back by any error: name the first.
                why = f"follows {self.errors[0].state.name_or_location}, which is left out"
            return replace(change, error=why, skipped=True)

        # What the changes would break depends on which of them run, so renew those notes.
        whole = self.with_foreseen_notes(runnable.changes)
        return runnable, replace(whole, changes=tuple(map(marked, whole.changes)))

    def without_implied(self) -> Self:
        """Leave out the changes that are here only because another change implies them."""
        return self.without(
            [c.state.key for c in self.changes if c.state.task.implied_by is not None]
        )

    def without(self, keys: Collection[int]) -> Self:
        """Leave out the changes with these keys, and those that cannot go ahead without them.

        The notes on what the remaining changes would break are then renewed.
        """
        if self.parts:  # It is joined from the plans of several apps or clusters.
            return self._parts_without(set(keys))
        by_key = {change.state.key: change for change in self.changes}
        excluded = [by_key[key] for key in by_key.keys() & keys]
        left_out, held_back = set(keys), set(self._keys_held_back_by(excluded))
        # The changes are in run order, so one pass finds the indirect dependents too.
        for key, change in by_key.items():
            missing_prerequisites = [
                by_key[p.key] for p in self.prerequisites.get(key, ()) if p.key in left_out
            ]
            # Unless it is required outright, a missing update is no obstacle: its resource exists.
            is_blocked = not left_out.isdisjoint(change.state.requires) or any(
                each.error or each.action in _CREATES_OR_DELETES for each in missing_prerequisites
            )
            if is_blocked or key in held_back:
                left_out.add(key)
        # A change that is in the plan only on behalf of another goes with that one.
        left_out |= {key for key, c in by_key.items() if c.state.task.implied_by in left_out}
        rest = replace(
            self,
            changes=tuple(change for key, change in by_key.items() if key not in left_out),
            prerequisites={
                key: tuple(each for each in prerequisites if each.key not in left_out)
                for key, prerequisites in self.prerequisites.items()
                if key not in left_out
            },
            errors_left_out=self.errors_left_out + sum(bool(change.error) for change in excluded),
        )
        return rest.with_foreseen_notes(rest.changes) if left_out else rest

    def _keys_held_back_by(self, excluded: Sequence[Change]) -> Iterator[int]:
        """Yield the keys of the changes that are unsafe to run once the `excluded` are left out.

        Nothing runs in a later `turn` (phase and wave) than an error, except a hook's clean-up.
        Nothing is pruned once a resource that the user has declared is left out.
        """
        error_turn = min((c.state.task.turn for c in excluded if c.error), default=None)
        omits_declared_state = any(
            c.state.task.implied_by is None and not c.state.is_prune for c in excluded
        )
        # A change that is deliberately not written does no harm, so neither rule removes it.
        for state in (c.state for c in self.changes if not c.state.task.no_write_reason):
            follows_error = error_turn and state.task.turn > error_turn
            if (follows_error and not state.task.is_clean_up) or (
                omits_declared_state and state.is_prune
            ):
                yield state.key

    def _parts_without(self, keys: set[int]) -> Self:
        """Leave the changes with these keys out of each part of a joined plan.

        A part is the plan of one app or cluster, and `needs` names others in the same stage of the
        rollout. If it loses a create or a change with an error, the parts that need it go too. One
        that is left with nothing to do is dropped.
        """
        kept: list[Part] = []
        incomplete: set[tuple[int, str]] = set()
        for part in self.split():
            changes = {change.state.key: change for change in part.plan.changes}
            if any((part.stage, name) in incomplete for name in part.needs):
                incomplete.add((part.stage, part.name))
                continue
            rest = part.plan.without(keys & changes.keys())
            removed = changes.keys() - {change.state.key for change in rest.changes}
            if any(changes[key].error or changes[key].action is Action.CREATE for key in removed):
                incomplete.add((part.stage, part.name))
            if not removed or rest.pending or rest.errors:
                kept.append(replace(part, plan=rest))
        whole = self.joined(kept, self.title)
        error_count = self.errors_left_out + len(self.errors) - len(whole.errors)
        return replace(whole, notes=self.notes, consents=self.consents, errors_left_out=error_count)
