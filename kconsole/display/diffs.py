"""A change's diff: a path for each difference, then its old and new value by line."""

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
_CONTEXT = 2
_TONES = {"-": TextStyle.BAD, "+": TextStyle.GOOD, " ": TextStyle.MUTED}


def diff_lines(change: Change, *, reveal: bool = False, fold: bool = True) -> list[Line]:
    if change.action in (Action.NONE, Action.DELETE):
        return []
    before, after = change.for_display(reveal=reveal)
    if before is None:
        return _folded([("+", text) for text in _spelt(after)], fold)
    lines: list[Line] = []
    for difference in differences(before, after or {}):
        lines.append(line((format_path(difference.path), TextStyle.STRONG)))
        lines += _folded(list(_by_line(difference.old, difference.new)), fold)
    return lines


def _by_line(old: Any, new: Any) -> Iterator[tuple[str, str]]:
    """Each line's sign and text."""
    as_text = all(isinstance(v, str) or v is MISSING for v in (old, new)) and "\n" in f"{old}{new}"
    left, right = (
        value.split("\n") if as_text and value is not MISSING else _spelt(value)
        for value in (old, new)
    )
    if as_text and all(side[-1:] in ([], [""]) for side in (left, right)):
        left, right = left[:-1], right[:-1]
    groups = difflib.SequenceMatcher(None, left, right).get_grouped_opcodes(_CONTEXT)
    for group in groups:
        if group[0][1]:
            yield " ", f"⋯ line {group[0][1] + 1}"
        for verb, left_from, left_to, right_from, right_to in group:
            sign = " " if verb == "equal" else "-"
            yield from ((sign, text) for text in left[left_from:left_to])
            if verb != "equal":
                yield from (("+", text) for text in right[right_from:right_to])


def _spelt(value: Any) -> list[str]:
    return [] if value is MISSING else dump_yaml(value).removesuffix("\n").split("\n")


def _folded(signed: list[tuple[str, str]], fold: bool) -> list[Line]:
    if fold and len(signed) > FOLD + 2:
        signed = [*signed[:FOLD], (" ", f"⋯ {pluralize(len(signed) - FOLD, 'more line')} folded")]
    return [line((f"{sign} {text}", _TONES[sign])) for sign, text in signed]
