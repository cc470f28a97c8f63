"""Renders a change's diff: a path for each difference, then its old and new value by line."""

import difflib
from collections.abc import Iterator
from typing import Any

from kconsole.display.lines import Line, TextStyle, line
from kconsole.model.body import MISSING, format_path
from kconsole.model.change import Action, Change
from kconsole.model.diff import differences
from kconsole.model.text import pluralize
from kconsole.yamlio.writer import dump_yaml

FOLD = 20
"""The most lines shown of one value. Folding never hides that a field changes."""
_CONTEXT_LINES = 2
_STYLE_BY_SIGN = {"-": TextStyle.BAD, "+": TextStyle.GOOD, " ": TextStyle.MUTED}


def diff_lines(change: Change, *, reveal: bool = False, fold: bool = True) -> list[Line]:
    """Render what a change alters; empty for a delete. Secrets are masked unless `reveal`."""
    if change.action in (Action.NONE, Action.DELETE):
        return []
    before, after = change.for_display(reveal=reveal)
    if before is None:
        return _styled_lines([("+", text) for text in _yaml_lines(after)], fold=fold)
    lines: list[Line] = []
    for difference in differences(before, after or {}):
        lines.append(line((format_path(difference.path), TextStyle.STRONG)))
        lines += _styled_lines(list(_unified_diff(difference.old, difference.new)), fold=fold)
    return lines


def _unified_diff(old: Any, new: Any) -> Iterator[tuple[str, str]]:
    """Yield the sign and text of each line in the diff of two values, as text or as YAML."""
    as_text = all(isinstance(v, str) or v is MISSING for v in (old, new)) and "\n" in f"{old}{new}"
    left, right = (
        value.split("\n") if as_text and value is not MISSING else _yaml_lines(value)
        for value in (old, new)
    )
    if as_text and all(side[-1:] in ([], [""]) for side in (left, right)):
        left, right = left[:-1], right[:-1]
    groups = difflib.SequenceMatcher(None, left, right).get_grouped_opcodes(_CONTEXT_LINES)
    for group in groups:
        if group[0][1]:
            yield " ", f"⋯ line {group[0][1] + 1}"
        for operation, left_from, left_to, right_from, right_to in group:
            sign = " " if operation == "equal" else "-"
            yield from ((sign, text) for text in left[left_from:left_to])
            if operation != "equal":
                yield from (("+", text) for text in right[right_from:right_to])


def _yaml_lines(value: Any) -> list[str]:
    return [] if value is MISSING else dump_yaml(value).removesuffix("\n").split("\n")


def _styled_lines(signed: list[tuple[str, str]], *, fold: bool) -> list[Line]:
    """Style diff lines by their sign; with `fold`, cut a long value to its first FOLD lines."""
    if fold and len(signed) > FOLD + 2:
        signed = [*signed[:FOLD], (" ", f"⋯ {pluralize(len(signed) - FOLD, 'more line')} folded")]
    return [line((f"{sign} {text}", _STYLE_BY_SIGN[sign])) for sign, text in signed]
