"""Renders a change's diff: a path for each difference, then its old and new value by line."""

import difflib
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from kconsole.display.lines import Line, TextStyle, line
from kconsole.model.body import MISSING, Body, format_path, same
from kconsole.model.change import Action, Change
from kconsole.model.diff import differences
from kconsole.model.list_diff import match_items
from kconsole.model.sequence_diff import Matcher
from kconsole.model.text import pluralize
from kconsole.yamlio.writer import dump_yaml

FOLD = 20
"""The most lines shown of one value. Folding never hides that a field changes."""
_LONG_LINE = 500
"""The most characters shown of one line, when folded."""
_CONTEXT_LINES = 2
_CONTEXT_CHARACTERS = 40
_STYLE_BY_SIGN = {"-": TextStyle.BAD, "+": TextStyle.GOOD, " ": TextStyle.MUTED}
_WORD_STYLE_BY_SIGN = {"-": TextStyle.REMOVED, "+": TextStyle.ADDED}
_WORD = re.compile(r"[^\W_]+|.")
_MAX_WORDS = 400

_Signed = tuple[str, str]
"""A line of a diff: its sign, and its text."""


def diff_lines(change: Change, *, reveal: bool = False, fold: bool = True) -> list[Line]:
    """Render what a change alters, but no delete. `reveal` shows secrets; `fold` cuts long text."""
    if change.action in (Action.NONE, Action.DELETE):
        return []
    return body_diff_lines(*change.for_display(reveal=reveal), fold=fold)


def body_diff_lines(before: Body | None, after: Body | None, *, fold: bool = True) -> list[Line]:
    """Render how one body differs from another. With one missing, the other is shown whole."""
    if before is None or after is None:
        sign, body = ("+", after) if before is None else ("-", before)
        return _styled_lines([(sign, text) for text in _yaml_lines(body)], fold=fold)
    lines: list[Line] = []
    for difference in differences(before, after):
        old, new = difference.old, difference.new
        are_lists = isinstance(old, list) and isinstance(new, list) and old and new
        lines.append(line((format_path(difference.path), TextStyle.STRONG)))
        signed = _item_diff(old, new) if are_lists else _unified_diff(old, new)
        lines += _styled_lines(list(signed), fold=fold)
    return lines


def _item_diff(old: list[Any], new: list[Any]) -> Iterator[_Signed]:
    """Diff two lists item by item. A changed item is shown whole, unchanged ones are counted."""
    pairs = match_items(old, new)
    changed = {number for number, pair in enumerate(pairs) if not same(*pair)}

    def is_shown(number: int) -> bool:
        """Tell whether a list item has changed, or is a scalar next to one that has."""
        # An argument means little without its neighbours, as a value without its option.
        is_scalar = not isinstance(pairs[number][0], dict | list)
        return number in changed or (is_scalar and not changed.isdisjoint((number - 1, number + 1)))

    for shown, numbers in groupby(range(len(pairs)), is_shown):
        if not shown:
            yield " ", f"⋯ {pluralize(len(list(numbers)), 'unchanged item')}"
            continue
        for number in numbers:
            left, right = ([] if v is MISSING else _yaml_lines([v]) for v in pairs[number])
            opcodes = Matcher(left, right).get_opcodes()
            yield from _signed_lines(left, right, opcodes)


def _unified_diff(old: Any, new: Any) -> Iterator[_Signed]:
    """Yield the changed lines of two values, as text or as YAML, with a little context."""
    as_text = all(isinstance(v, str) or v is MISSING for v in (old, new)) and "\n" in f"{old}{new}"
    left, right = (
        value.split("\n") if as_text and value is not MISSING else _yaml_lines(value)
        for value in (old, new)
    )
    # Drop the empty piece after a final line break, unless only one side has it.
    if as_text and all(side[-1:] in ([], [""]) for side in (left, right)):
        left, right = left[:-1], right[:-1]
    for group in Matcher(left, right).get_grouped_opcodes(_CONTEXT_LINES):
        _, lines_before, *_ = group[0]
        if lines_before:
            yield " ", f"⋯ line {lines_before + 1}"
        yield from _signed_lines(left, right, group)


def _signed_lines(left: list[str], right: list[str], opcodes: list[Any]) -> Iterator[_Signed]:
    """Turn difflib's opcodes into lines with a sign: removed, added or unchanged."""
    for operation, left_from, left_to, right_from, right_to in opcodes:
        sign = " " if operation == "equal" else "-"
        yield from ((sign, text) for text in left[left_from:left_to])
        if operation != "equal":
            yield from (("+", text) for text in right[right_from:right_to])


def _yaml_lines(value: Any) -> list[str]:
    return [] if value is MISSING else dump_yaml(value).removesuffix("\n").split("\n")


def _styled_lines(signed: list[_Signed], *, fold: bool) -> list[Line]:
    """Style diff lines by their sign, marking edited words. `fold` cuts long values and lines."""
    # Keep the first FOLD lines, unless so few are left that a note would save next to nothing.
    if fold and len(signed) > FOLD + 2:
        signed = [*signed[:FOLD], (" ", f"⋯ {pluralize(len(signed) - FOLD, 'more line')} folded")]
    edited_pairs = _edited_line_pairs(signed)
    texts = [text for _, text in signed]
    if fold:
        for old, new in edited_pairs:
            texts[old], texts[new] = _without_common_ends(texts[old], texts[new])
        texts = [_elided(text, _LONG_LINE // 2, _LONG_LINE // 2) for text in texts]
    lines = [
        line((f"{sign} {text}", _STYLE_BY_SIGN[sign]))
        for (sign, _), text in zip(signed, texts, strict=True)
    ]
    for old, new in edited_pairs:
        if marked := _with_words_marked(texts[old], texts[new]):
            lines[old], lines[new] = marked
    return lines


def _edited_line_pairs(signed: list[_Signed]) -> list[tuple[int, int]]:
    """Pair the indexes of removed lines with those of the added lines that replace them.

    A run of removed lines counts as edited only if just as many added lines follow it.
    """
    return [
        pair
        for run in re.finditer(r"(?P<old>-+)(?P<new>\++)", "".join(sign for sign, _ in signed))
        if len(run["old"]) == len(run["new"])
        for pair in zip(range(*run.span("old")), range(*run.span("new")), strict=True)
    ]


def _without_common_ends(old: str, new: str) -> tuple[str, str]:
    """Shorten a long line's old and new text by folding the start and end that they share."""
    if max(len(old), len(new)) <= _LONG_LINE:
        return old, new
    start = _common_prefix_length(old, new)
    end = _common_prefix_length(old[start:][::-1], new[start:][::-1])
    before = _elided(old[:start], _CONTEXT_CHARACTERS, _CONTEXT_CHARACTERS)
    after = _elided(old[len(old) - end :], _CONTEXT_CHARACTERS, tail=0)
    old_middle, new_middle = (text[start : len(text) - end] for text in (old, new))
    return before + old_middle + after, before + new_middle + after


def _common_prefix_length(left: str, right: str) -> int:
    differing = (at for at, (a, b) in enumerate(zip(left, right, strict=False)) if a != b)
    return next(differing, min(len(left), len(right)))


def _elided(text: str, head: int, tail: int) -> str:
    """Keep so many characters at each end of a text, if that makes it much shorter."""
    hidden = len(text) - head - tail
    if hidden < _CONTEXT_CHARACTERS:
        return text
    return f"{text[:head]} ⋯ {hidden:,} characters folded ⋯ {text[len(text) - tail :]}"


def _with_words_marked(old: str, new: str) -> tuple[Line, Line] | None:
    """Render a line before and after, with the words that differ marked; None if all of them do."""
    left, right = _WORD.findall(old), _WORD.findall(new)
    if max(len(left), len(right)) > _MAX_WORDS:
        return None  # Matching words takes quadratic time, so a long line is not marked either.
    opcodes = difflib.SequenceMatcher(None, left, right, autojunk=False).get_opcodes()
    unchanged = "".join(
        "".join(left[a:b]) for operation, a, b, _, _ in opcodes if operation == "equal"
    )
    if not any(map(str.isalnum, unchanged)):
        return None

    removed = [(left[start:end], tag != "equal") for tag, start, end, _, _ in opcodes]
    added = [(right[start:end], tag != "equal") for tag, _, _, start, end in opcodes]
    return _marked_line("-", removed), _marked_line("+", added)


def _marked_line(sign: str, runs: list[tuple[list[str], bool]]) -> Line:
    """Render a removed or added line from its runs of words, highlighting those that differ."""
    plain, marked = _STYLE_BY_SIGN[sign], _WORD_STYLE_BY_SIGN[sign]
    spans = (("".join(words), marked if differs else plain) for words, differs in runs if words)
    return line((f"{sign} ", plain), *spans)
