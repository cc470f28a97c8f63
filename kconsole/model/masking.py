"""Hiding secret values while still showing that they change."""

import base64
import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from kconsole.model.body import Body, Path, children, dig, leaves, position, same

HIDDEN = "(hidden)"
HIDDEN_CHANGED = "(hidden, changed)"
WITHHELD = "<withheld by kconsole>"
"""Stands for a secret in a snapshot. It is not base64, so kubectl refuses it too."""


def masked(body: Body | None, hidden: Iterable[Path], earlier: Body | None = None) -> Body | None:
    """The body with every value under the paths hidden, marked where an earlier one differs."""

    def mask(path: Path, value: Any) -> str:
        was = dig(earlier, *path)
        return HIDDEN if was is None or same(was, value) else HIDDEN_CHANGED

    return body and dict(_covered(body, list(hidden), mask))


def withheld(body: Body, hidden: Iterable[Path]) -> Body:
    return dict(_covered(body, list(hidden), lambda *_: WITHHELD))


def _covered(
    node: Any, roots: list[Path], cover: Callable[[Path, Any], str], path: Path = ()
) -> Any:
    # In one pass: once a list item's name is covered, no path would find the rest of that item.
    if not roots or node is None:
        return node
    whole = () in roots
    if not isinstance(node, dict | list):
        return cover(path, node) if whole else node
    below = defaultdict(list)
    for root in () if whole else roots:
        below[position(node, root[0])].append(root[1:])
    copy: Any = node.copy()
    for number, (step, child) in enumerate(children(node)):
        at = step if isinstance(step, str) else number
        copy[at] = _covered(child, [()] if whole else below[at], cover, (*path, step))
    return copy


def values_at(hidden: Iterable[Path], *bodies: Body | None) -> set[str]:
    return {
        str(value)
        for root in hidden
        for body in bodies
        for _, value in leaves(dig(body, *root))
        if value not in (None, "")
    }


def paths_holding(body: Body | None, secrets: Iterable[str]) -> tuple[Path, ...]:
    """Where any of the secrets has landed in a body."""
    forms = _forms(secrets)
    if not forms:
        return ()
    return tuple(path for path, value in leaves(body) if any(f in str(value) for f in forms))


def redact(text: str, secrets: Iterable[str]) -> str:
    """The text less each secret, whether plain, in base64 or quoted."""
    for form in sorted(_forms(secrets), key=len, reverse=True):
        # Cutting a two-letter secret out of every word would spell it out.
        text = text.replace(form, HIDDEN) if len(form) > 3 else text.replace(f'"{form}"', HIDDEN)
    return text


def decoded(value: Any) -> str | None:
    """The text that a base64 value stands for, if it is base64 and text."""
    try:
        return base64.b64decode(value, validate=True).decode()
    except (ValueError, TypeError):
        return None


def encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _forms(secrets: Iterable[str]) -> set[str]:
    plain = {text for secret in secrets for text in (secret, decoded(secret)) if text}
    return {form for text in plain for form in (text, encoded(text), json.dumps(text)[1:-1])}
