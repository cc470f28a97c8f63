"""Marks the fields of a state that hold decrypted values, so that they are masked."""

from collections.abc import Set
from dataclasses import replace

from kconsole.model.body import leaves
from kconsole.model.masking import MIN_SECRET_LENGTH, paths_containing, values_at
from kconsole.model.state import State, Syntax

_IDENTITY = (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace"))
"""What a plan cannot do without, and what sops encrypts too unless it is told otherwise."""


def with_secrets_marked(state: State, decrypted: Set[str]) -> State:
    """Mark for masking each field of a state that is a decrypted value, or contains a long one.

    Its apiVersion, kind, name and namespace are never masked: a plan cannot do without them. The
    values are kept in `secrets`, to be masked wherever else they appear.
    """
    secrets = frozenset(decrypted - values_at(_IDENTITY, state.body) - {state.name})
    if not secrets:
        return state
    found = [path for path, value in leaves(state.body) if str(value) in secrets]
    found += paths_containing(state.body, (s for s in secrets if len(s) >= MIN_SECRET_LENGTH))
    paths = tuple(path for path in dict.fromkeys(found) if path not in _IDENTITY)
    if state.syntax is Syntax.MANIFEST:
        # The plan masks `secret_paths`; `marked_paths` go in an annotation, to stay masked later.
        options = replace(state.options, marked_paths=paths, secret_paths=paths)
    else:  # SLS arguments are renamed for the API later, and only `sensitive` is renamed with them.
        arguments = (*state.options.sensitive, *(str(path[0]) for path in paths))
        options = replace(state.options, sensitive=tuple(dict.fromkeys(arguments)))
    return replace(state, options=options, secrets=secrets)
