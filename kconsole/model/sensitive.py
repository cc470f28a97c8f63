"""Matches the names that a state calls `sensitive` to its fields.

`sensitive` is an option of a state: it lists the top-level fields whose values are to be masked.
"""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from kconsole.model.body import Body, FieldPath, fold_key, leaves
from kconsole.model.change import Note, NoteOrConsent
from kconsole.model.consent import Consent, ConsentKind
from kconsole.model.state import State


def sensitive_paths(state: State, *bodies: Body | None) -> list[FieldPath]:
    """Return the top-level fields that a state's `sensitive` names, or probably means."""
    return [
        (key,)
        for name in state.options.sensitive
        for key in _named_fields(name, bodies) or _likely_fields(name, bodies)
    ]


def unknown_name_notes(state: State, *bodies: Body | None) -> Iterator[NoteOrConsent]:
    """Point out each field that a state asks to mask (`sensitive`) and none of these bodies has.

    If another top-level field is likely meant, warn that it is masked instead. If none is, a secret
    may show, which needs the user's consent unless the state is a delete (not `present`).
    """
    for name in state.options.sensitive:
        if _named_fields(name, bodies):
            continue
        text = f"{state.source.at('sensitive')}sensitive names '{name}', which this state lacks"
        if likely := _likely_fields(name, bodies):
            yield Note(f"{text}; '{likely[0]}' is masked for it", warning=True)
        elif state.present:
            yield Consent(ConsentKind.UNMASKED, f"{text}, so it masks nothing")


def _named_fields(name: str, bodies: tuple[Body | None, ...]) -> list[str]:
    """Return the top-level keys that equal a name, but for case and punctuation."""
    return [key for body in bodies for key in body or () if fold_key(key) == fold_key(name)]


def _likely_fields(name: str, bodies: tuple[Body | None, ...]) -> list[str]:
    """Guess which top-level fields a state asks to mask, if the name that it gives matches none.

    First those spelt nearly like its first part, ignoring case and punctuation; else those that
    contain that part or lie within it; else those that hold the name as a key deeper down.
    """
    fields = [field for body in bodies for field in (body or {}).items()]
    first_part = fold_key(re.split(r"[:.\[]", name)[0])  # The name may be a path, as in a.b[0].
    keys = {fold_key(key) for key, _ in fields}
    # "metadata" is left out of the second test, since it contains "data".
    similar_keys = get_close_matches(first_part, keys, n=1, cutoff=0.7) or [
        key
        for key in keys - {"metadata"}
        if first_part and (first_part in key or key in first_part)
    ]
    return [key for key, _ in fields if fold_key(key) in similar_keys] or [
        key
        for key, value in fields
        if any(fold_key(str(step)) == fold_key(name) for path, _ in leaves(value) for step in path)
    ]
