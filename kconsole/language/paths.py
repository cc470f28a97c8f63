"""Finds where a field's path is written in a text, and which fields a typed path may mean."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from kconsole.language.outline import QUOTED, Node, Outline, unquoted
from kconsole.model.body import FieldPath, fold_key
from kconsole.yamlio.reader import MAX_DEPTH

_VALUE_IN_BRACKETS = rf"{QUOTED}|[^\s,\[\]{{}}]*(?: +[^\s,\[\]{{}}#]+)*"


class TextSpan(NamedTuple):
    row: int
    start: int
    end: int
    is_exact: bool
    """False if it is only the nearest place that can be told."""


class Destination(NamedTuple):
    """A field that the user can go to."""

    path: str
    """As people read it: spec.containers[web].image."""
    row: int
    words: tuple[frozenset[str], ...]
    """For each word of the path, the ways to write it. An item has a name and an index."""


def span_of(document: Node, path: FieldPath, *, of_key: bool = False) -> TextSpan:
    """Find where a field's value is written; with `of_key`, or if that is no scalar, its key.

    The span is not exact if it is only the nearest place that was found.
    """
    node, remaining = _follow(document, path)
    line, row, lines = node.line, max(0, node.row), document.outline.lines
    # `line.column` is where the key starts. For a list item without one, its dash stands in.
    key_span = (line.column, line.key_end) if line.key is not None else (line.indent, line.column)
    value_span, is_exact = (line.value_start, line.value_start + len(node.value)), not remaining
    # Steps with no line of their own lie in brackets, as in `{a: {b: 1}}`: seek their keys in turn.
    column = line.value_start
    for step in (step for step in remaining if isinstance(step, str)):
        key_and_value = re.compile(
            rf"""(?<![\w./-])["']?({re.escape(step)})["']?: *({_VALUE_IN_BRACKETS})"""
        )
        matches = [
            (each, match)
            for each in range(row, node.end)
            for match in key_and_value.finditer(lines[each], column if each == row else 0)
        ]
        # A search of the text cannot tell equal keys apart, nor find a list item by its index.
        is_exact = len(matches) == 1 and step == remaining[-1]
        if not matches:
            break
        row, match = matches[0]
        key_span, value_span, column = match.span(1), match.span(2), match.end(1)
    has_value = value_span[0] < value_span[1]
    start, end = value_span if has_value and not of_key else key_span
    return TextSpan(row, start, end, is_exact and (of_key or has_value))


def rows_of_field(document: Node, path: FieldPath) -> Sequence[int]:
    """Return the rows that hold only this field; none if it is in brackets or follows a dash."""
    node, steps_in_brackets = _follow(document, path)
    follows_a_dash = bool(node.index_in_row)  # It is not the first node that starts in its row.
    return () if steps_in_brackets or follows_a_dash else range(node.row, node.last_row + 1)


def foldable_rows(lines: Sequence[str], row: int) -> range:
    """Return the rows of the innermost block at a row, bar its first; empty if there is none.

    Of the blocks that start in this very row, the outermost is taken instead.
    """
    nodes = Outline(lines).nodes_at(row)[1:]  # Without the document itself.
    blocks = [each for each in nodes if each.last_row > each.row]
    node = next((each for each in blocks if each.row == row), blocks[-1] if blocks else None)
    return range(node.row + 1, node.last_row + 1) if node else range(0)


def destinations(lines: Sequence[str]) -> list[Destination]:
    """List every field and item of a text, in order, for the editor's "go to field"."""

    def within(node: Node, path: str, words: tuple[frozenset[str], ...]) -> Iterator[Destination]:
        """Yield every field and item under a node, with its path and the words that find it.

        Each entry of `words` is the set of spellings for one word: an item has an index and a name.
        """
        for step, child in node.children.items() if len(words) < MAX_DEPTH else ():
            if isinstance(step, str):
                shown, step_words = f"{path}.{step}", [frozenset({each}) for each in _words(step)]
            else:
                name = unquoted(child.children["name"].value) if "name" in child.children else ""
                shown = f"{path}[{name or step}]"
                # An item without a name still gets one word, so that its index finds it.
                step_words = [frozenset({str(step), each}) for each in _words(name) or [""]]
            yield Destination(shown.removeprefix("."), child.row, (*words, *step_words))
            yield from within(child, shown, (*words, *step_words))

    return [each for document in Outline(lines).documents for each in within(document, "", ())]


def matching(typed: str, known: Sequence[Destination]) -> list[Destination]:
    """Keep the fields whose paths have the typed words in order, and end with the last one.

    The last word may be only begun. Each of a field's `words` is a set of accepted spellings. A
    path that was typed exactly comes first, then those whose last word was typed in full.
    """
    *leading, last = _words(typed) or [""]
    found = []
    for each in known:
        if each.words and any(word.startswith(last) for word in each.words[-1]):
            # One iterator serves all typed words, so that they must match in order.
            rest = iter(each.words[:-1])
            if all(any(word in spellings for spellings in rest) for word in leading):
                found.append(each)
    return sorted(found, key=lambda each: (each.path != typed, last not in each.words[-1]))


@lru_cache(maxsize=1024)
def _words(path: str) -> list[str]:
    """Split a path at dots, brackets and spaces, into words that compare in any spelling."""
    return [fold_key(each) for each in re.findall(r"[^\s.\[\]]+", path)]


def _follow(document: Node, path: FieldPath) -> tuple[Node, FieldPath]:
    """Return the deepest node on a path, and the remaining steps, which have no node."""
    node = document
    while path and path[0] in node.children:
        node, path = node.children[path[0]], path[1:]
    return node, path
