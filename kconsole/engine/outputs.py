"""Fills in a state's `${type:id:path}` references from what is known of the states they name."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from kconsole.model import references
from kconsole.model.body import MISSING, Body, FieldPath, leaves
from kconsole.model.change import Action, Change
from kconsole.model.errors import StateError
from kconsole.model.masking import values_at
from kconsole.model.references import Reference
from kconsole.model.state import State
from kconsole.model.unknown import UNKNOWN
from kconsole.model.value_class import value_class


@value_class()
class _Known:
    """What is known of one referenced state's resource."""

    bodies: tuple[Body, ...]
    """Where to look, the most trusted first."""
    final: bool = False
    """Whether no more will become known, so that a missing value is an error."""
    secrets: frozenset[str] = frozenset()


class Outputs:
    """The values that references can take. Each is learnt as declared, as planned, then live."""

    def __init__(self, states: Iterable[State], *, final: bool = False) -> None:
        """Index the references between states. With `final`, an unknown value is an error."""
        self._final = final
        # A patch is a further state on the same resource, with an id and references of its own.
        with_patches = [each for state in states for each in (state, *state.patches)]
        self._key_by_type_and_id = {(state.type, state.id): state.key for state in with_patches}
        self._keys_to_expand = {
            state.key
            for state in with_patches
            if state.options.references and references.may_occur_in(state.body)
        }
        self._referents = {state.key: self._referred_to(state) for state in with_patches}
        self.referenced = {key for keys in self._referents.values() for key in keys}
        """The keys of the states that some reference names."""
        self._declared: dict[int, Body] = {}  # Each state's values as its file has them.
        self._known: dict[int, _Known] = {}  # All that is known of each state's values so far.

    def referents(self, state: State) -> set[int]:
        """Return the keys of the states named by `${...}` in a state, or in the patches to it."""
        with_patches = (state, *state.patches)
        return {key for each in with_patches for key in self._referents.get(each.key, ())}

    def learn_declared(
        self, state: State, outputs: Body, secret_paths: Iterable[FieldPath] = ()
    ) -> None:
        """Let references take values from a state as its file has it."""
        self._declared[state.key] = outputs
        self._known[state.key] = _Known(
            (outputs,), secrets=frozenset(values_at(secret_paths, outputs))
        )

    def learn_planned(self, change: Change) -> None:
        """Let references take values from a preview, and from what stays of the live resource."""
        live = change.live or {}
        # An update may change the status. After any other write, nothing of the old resource stays.
        if change.action is Action.UPDATE:
            live = {key: value for key, value in live.items() if key != "status"}
        elif change.writes:
            live = {}
        # With nothing to write, no more will become known: the values are `final`.
        self._learn(change, (change.after or {}, live), final=not change.writes)

    def learn_live(self, change: Change, live: Body | None) -> None:
        """Let references take values from the resource as it is once written and ready."""
        self._learn(change, (live or {},), final=True)

    def expand(self, state: State) -> tuple[State, set[str]]:
        """Fill in a state's `${type:id:path}` references. Also return the secrets filled in."""
        if state.key not in self._keys_to_expand:
            return state, set()
        secrets_used: set[str] = set()

        def value_of(reference: Reference) -> Any:
            """Look a value up. A missing one is UNKNOWN, or an error if no more can be learnt."""
            key, path = self._key_and_path(reference)
            nothing = _Known(bodies=(), final=self._final)  # It has no `bodies` in which to look.
            known = nothing if key is None else self._known.get(key, nothing)
            values = (references.look_up(b, references.parse_path(path)) for b in known.bodies)
            value = next((value for value in values if value is not MISSING), MISSING)
            if value is MISSING and known.final:
                raise StateError(f"{state.source.at()}{reference}: that state has no '{path}'")
            secrets_used.update(known.secrets & {str(leaf) for _, leaf in leaves(value)})
            return UNKNOWN if value is MISSING else value

        body = references.expand(state.body, state.target_ref.provider, value_of)
        return replace(state, body=body), secrets_used

    def _learn(self, change: Change, bodies: tuple[Body, ...], *, final: bool) -> None:
        """Store where references to a change's state or patches look for values, the best first.

        With `final`, no more will become known, so that a missing value is an error.
        """
        # Its patches are other states on the same resource. Each one's own file is tried last.
        for state in (change.state, *change.state.patches):
            if state.key in self.referenced:
                known = (*bodies, self._declared.get(state.key, {}))
                secrets = frozenset(values_at(change.secret_paths, *known))
                self._known[state.key] = _Known(known, final, secrets)

    def _referred_to(self, state: State) -> set[int]:
        """Find the keys of the states that this state's own body refers to."""
        found = references.find(state.body) if state.key in self._keys_to_expand else ()
        named = (self._key_and_path(reference) for _, reference in found)
        return {key for key, _ in named if key is not None}

    def _key_and_path(self, reference: Reference) -> tuple[int | None, str]:
        """Split a reference into the key of the state that it names, if any, and a path."""
        # Ids and paths may both hold colons, so try each way to part them, the longest id first.
        for state_id, path in reference.readings():
            if (key := self._key_by_type_and_id.get((reference.type, state_id))) is not None:
                return key, path
        return None, ""
