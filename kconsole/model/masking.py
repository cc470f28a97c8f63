"""Hides secret values, while still showing which of them change."""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from difflib import SequenceMatcher
from typing import Any

from kconsole.model.body import Body, FieldPath, children, dig, leaves, position, same

HIDDEN = "(hidden)"
HIDDEN_CHANGED = "(hidden, changed)"
MIN_SECRET_LENGTH = 6
"""A shorter value, such as `true` or a port, turns up elsewhere by chance, and is left there."""
WITHHELD = "<withheld by kconsole>"
"""Stands for a secret in a snapshot or in the editor."""
_EDITED_WITHHELD = re.compile(rf"\S*{WITHHELD}\S*|<withheld[^>\n]{{0,40}}|\S*held by kconsole>")


def mask_secrets(
    body: Body | None, secret_paths: Iterable[FieldPath], earlier: Body | None = None
) -> Body | None:
    """Replace each value under these paths with a mask, which says if `earlier` had another.

    `earlier` is the same resource before a change. No body gives None.
    """

    def mask(path: FieldPath, value: Any) -> str:
        """Choose a secret's mask, by whether its value differed before the change."""
        old_value = dig(earlier, *path)
        return HIDDEN if old_value is None or same(old_value, value) else HIDDEN_CHANGED

    return body and dict(_replace_under(body, list(secret_paths), mask))


def withhold_secrets(body: Body, secret_paths: Iterable[FieldPath]) -> Body:
    """Replace each value under these paths with the placeholder that exported files use.

    A list is replaced as one value: with their names hidden, its items could not be matched to live
    ones.
    """
    return dict(_replace_under(body, list(secret_paths), lambda *_: WITHHELD, whole_lists=True))


def is_damaged_placeholder(value: object) -> bool:
    """Tell whether a value looks like the placeholder for a secret (WITHHELD), edited by mistake.

    That is its start or its end alone, the placeholder with more typed in, or a text that differs
    by a few characters. A very short piece could be chance, and a long text is not compared.
    """
    if not isinstance(value, str) or value == WITHHELD or len(value) > 500:
        return False
    text = value.strip()
    is_piece = len(text) > 4 and (WITHHELD.startswith(text) or WITHHELD.endswith(text))
    return (
        is_piece
        or bool(_EDITED_WITHHELD.fullmatch(text))
        or SequenceMatcher(None, text, WITHHELD).ratio() > 0.88
    )


def _replace_under(
    node: Any,
    roots: list[FieldPath],
    replacement: Callable[[FieldPath, Any], str],
    path: FieldPath = (),
    *,
    whole_lists: bool = False,
) -> Any:
    """Return a copy in which each scalar at or under one of the roots is replaced.

    `roots` are paths from `node`, so an empty one covers all of it. `path` leads to `node`, and is
    for `replacement`. With `whole_lists`, a covered list is replaced as one value.
    """
    # In one pass: once a list item's name is masked, no path would find the rest of that item.
    if not roots or node is None:
        return node
    is_covered = () in roots
    if not isinstance(node, dict | list):
        return replacement(path, node) if is_covered else node
    if is_covered and whole_lists and node and isinstance(node, list):
        return replacement(path, node)
    # Hand each root on to the child, by key or index, that its first step leads to.
    roots_by_child = defaultdict(list)
    for root in () if is_covered else roots:
        roots_by_child[position(node, root[0])].append(root[1:])
    copy: Any = node.copy()
    for number, (step, child) in enumerate(children(node)):
        key_or_index = step if isinstance(step, str) else number  # An item's step may be its name.
        copy[key_or_index] = _replace_under(
            child,
            [()] if is_covered else roots_by_child[key_or_index],
            replacement,
            (*path, step),
            whole_lists=whole_lists,
        )
    return copy


def values_at(secret_paths: Iterable[FieldPath], *bodies: Body | None) -> set[str]:
    """Collect, as text, the non-empty scalars that any of the bodies has under these paths."""
    return {
        str(value)
        for root in secret_paths
        for body in bodies
        for _, value in leaves(dig(body, *root))
        if value not in (None, "")
    }


def paths_containing(body: Body | None, secrets: Iterable[str]) -> tuple[FieldPath, ...]:
    """Find the fields of a body that contain any of the secrets, in any encoding."""
    forms = encodings(secrets)
    if not forms:
        return ()
    return tuple(path for path, value in leaves(body) if any(f in str(value) for f in forms))


def redact(text: str, secrets: Iterable[str]) -> str:
    """Cut each secret out of a text, whether it stands there plain, in base64 or quoted."""
    for form in sorted(encodings(secrets), key=len, reverse=True):
        # Hide a very short secret only in quotes: the gaps in ordinary words would give it away.
        text = text.replace(form, HIDDEN) if len(form) > 3 else text.replace(f'"{form}"', HIDDEN)
    return text


def decode_base64(value: Any) -> str | None:
    """Decode base64 to text; None if the value is not base64, or not UTF-8."""
    try:
        return base64.b64decode(value, validate=True).decode()
    except (ValueError, TypeError):
        return None


def encode_base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def encodings(secrets: Iterable[str]) -> set[str]:
    """Return each secret as plain text, as base64, and escaped as within JSON or YAML quotes."""
    plain = {text for secret in secrets for text in (secret, decode_base64(secret)) if text}
    quoted = {form for text in plain for form in (json.dumps(text)[1:-1], text.replace("'", "''"))}
    return plain | quoted | set(map(encode_base64, plain))
