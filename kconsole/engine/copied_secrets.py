"""Masks a plan's secret values wherever else they appear, as in a ConfigMap's URL."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kconsole.model.body import Body, FieldPath, has_leaf, leaves, overlap
from kconsole.model.change import Change
from kconsole.model.masking import HIDDEN, MIN_SECRET_LENGTH, encodings, redact

_NAME_FIELDS = ("apiVersion", "kind", "name", "namespace", "key", "image")
"""Fields that hold names. A value that is part of one, such as a user's name, is no secret."""


def with_copies_masked(changes: Sequence[Change], unpreviewed: set[str]) -> tuple[Change, ...]:
    """Mask in every change the secret values that any change or chart of the plan holds.

    `unpreviewed` are the secret values of the states that have an error or are left alone.
    """
    changes = [_with_error_redacted(change) for change in changes]
    renderings = {change.state.chart.rendering for change in changes if change.state.chart}
    known = {value for rendering in renderings for value in rendering.secrets}
    known.update(unpreviewed, *(change.secrets | change.state.secrets for change in changes))
    # Seek each value in its encodings too, such as base64. A short one would match by chance.
    forms = {form for form in encodings(known - {HIDDEN}) if len(form) >= MIN_SECRET_LENGTH}
    if not forms:
        return tuple(changes)
    pattern = re.compile("|".join(map(re.escape, forms)))
    copies = [list(_fields_with_copies(change, pattern)) for change in changes]
    # A value that is part of some name, such as an image's, is no secret, and is left unmasked.
    names = {text for fields in copies for path, text in fields if holds_a_name(path)}
    secrets = {form for form in forms if not any(form in name for name in names)}
    return tuple(_masked(*each, secrets) for each in zip(changes, copies, strict=True))


def holds_a_name(path: FieldPath) -> bool:
    """Tell whether a field holds a name, such as an image's, and so no secret."""
    # Under `data`, a key such as `name` is the user's own, and may hold anything.
    if path[-1] not in _NAME_FIELDS or path[0] == "data":
        return False
    if path[-1] != "key":
        return True
    # A `key` is a name in a list's item or in a reference. Elsewhere it may be a private key.
    parent = path[-2] if len(path) > 1 else ""
    return not isinstance(parent, str) or parent.endswith("Ref")


def _with_error_redacted(change: Change) -> Change:
    if not (change.error and change.state.secrets):
        return change
    return replace(change, error=redact(change.error, change.state.secrets))


def _fields_with_copies(
    change: Change, pattern: re.Pattern[str]
) -> Iterator[tuple[FieldPath, str]]:
    """Yield the path and text of each field that holds a secret, unless it is masked already."""
    bodies: list[Body | None] = [change.after]
    bodies += [change.before] if change.before is not change.after else []

    def holds_a_secret(value: object) -> bool:
        return isinstance(value, str) and pattern.search(value) is not None

    for body in (each for each in bodies if has_leaf(each, holds_a_secret)):
        for path, value in leaves(body):
            if holds_a_secret(value) and not any(overlap(path, p) for p in change.secret_paths):
                yield path, value


def _masked(change: Change, copies: list[tuple[FieldPath, str]], secrets: set[str]) -> Change:
    """Mark a change's fields that contain any of `secrets`; `copies` are paths with their texts."""
    # Being in `partly_secret_paths`, such a field is shown with only the secret itself hidden.
    found = {each for _, text in copies for each in secrets if each in text}
    paths = tuple(dict.fromkeys(path for path, text in copies if any(s in text for s in found)))
    if not paths:
        return change
    return replace(
        change,
        secrets=change.secrets | found,
        secret_paths=(*change.secret_paths, *paths),
        partly_secret_paths=paths,
    )
