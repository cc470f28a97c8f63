"""Reads the structure of YAML from its indentation alone, so that half-typed text has one too.

A parser gives up, or guesses wildly, at a key that has no colon yet, and takes too long for each
key on a large object. This reads each distinct line once, and looks only into what is asked for.
"""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from kconsole.model.body import Step
from kconsole.model.errors import InputError
from kconsole.yamlio.reader import MAX_DEPTH, load_document

QUOTED = r""""(?:[^"\\]++|\\.)*+"|'(?:[^']++|'')*+'"""
_PLAIN_KEY = r"""(?:[^\s"'#\[{]|\{\{)(?:(?! #).){0,1023}?"""
_LINE = re.compile(rf"( *)((?:-(?: +|$))*)(?:({QUOTED}|{_PLAIN_KEY}):(?: +|$))?(?:&\S+(?: +|$))?")
_VALUE = re.compile(rf"(?:{QUOTED})(?=\s*$|\s+#)|(?!#)(?:[^#]++|(?<!\s)#)*+")
_NO_CONTENT = re.compile(r"\s*($|#|\{[%#])")
_SEPARATOR = re.compile(r"---(\s|$)")
_NO_RANK = 10**9
_LONGEST_CACHED = 1000


class Line(NamedTuple):
    """The parts of one line, by their columns."""

    dashes: tuple[int, ...]
    column: int
    """Where the key starts, or without one, the value."""
    key: str | None
    key_end: int
    value_start: int
    value: str
    """As it is written, without a comment."""
    ranks: tuple[int, ...]
    """How deep each list item and key is that starts here. A dash is within a key in its column."""

    @property
    def indent(self) -> int:
        return self.dashes[0] if self.dashes else self.column

    @property
    def starts_text_block(self) -> bool:
        return self.value.startswith(("|", ">"))


_DOCUMENT = Line((), 0, None, 0, 0, "", (-1,))


def parse_line(text: str) -> Line | None:
    """Split a line into its parts; None for a blank one, a comment, or a template's statement."""
    return _parse_cached(text) if len(text) < _LONGEST_CACHED else _parse_cached.__wrapped__(text)


@lru_cache(maxsize=1 << 15)
def _parse_cached(text: str) -> Line | None:
    """Split a YAML line into dashes, key and value; None if it has no content.

    Its ranks give the depth of each item and key: twice the column, plus one for a dash.
    """
    if _NO_CONTENT.match(text):
        return None
    if _SEPARATOR.match(text):
        return _DOCUMENT
    match = _LINE.match(text)
    assert match, "every part of the pattern is optional"
    dashes = tuple(n for n in range(*match.span(2)) if text[n] == "-")
    column, key = match.end(2), match[3] and unquoted(match[3].rstrip())
    value = _VALUE.match(text, match.end())
    ranks = [2 * each + 1 for each in dashes]
    if key is not None or not dashes:
        ranks.append(2 * column)
    written = value[0].rstrip() if value else ""
    return Line(dashes, column, key, max(column, match.end(3)), match.end(), written, tuple(ranks))


def unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(QUOTED, text) else text


class Outline:
    """The documents of a text. Rows and columns count from 0."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.lines = lines
        are_short = max(map(len, lines), default=0) < _LONGEST_CACHED
        self.parsed = list(map(_parse_cached if are_short else parse_line, lines))
        self.ranks = [line.ranks[0] if line else _NO_RANK for line in self.parsed]

    @cached_property
    def documents(self) -> list["Node"]:
        """Split the text at each `---`, and return a node for each YAML document."""
        starts = [-1, *(row for row, rank in enumerate(self.ranks) if rank < 0)]
        spans = enumerate(pairwise([*starts, len(self.lines)]))
        return [Node(self, _DOCUMENT, row, end, -1, number) for number, (row, end) in spans]

    def nodes_at(self, row: int) -> list["Node"]:
        """List the document that a row is in, and each item and key down to the row's own."""
        started = bisect_right(self.documents, row, key=lambda each: each.row)
        nodes = self.documents[started - 1 : started]
        while nodes and (part := nodes[-1].part_at(row)):
            nodes.append(part)
        return nodes


@dataclass
class Node:
    """A document, a list's item, or a key with its value."""

    outline: Outline
    line: Line
    row: int
    end: int
    """The row at which the next node starts that is not within it."""
    nth: int
    """Which of those that start in its row it is; -1 for a document, whose row is its `---`."""
    step: str | int

    @property
    def column(self) -> int:
        """Return the column of this node's key or dash."""
        return self.line.ranks[self.nth] // 2

    @property
    def value(self) -> str:
        """Return the value that is written on this node's line; empty if a nested key is there."""
        return self.line.value if self.nth == len(self.line.ranks) - 1 else ""

    @property
    def last_row(self) -> int:
        """Return this node's last row, without the blank lines and comments before the next."""
        lines, row = self.outline.lines, self.end - 1
        while row > self.row and self.outline.ranks[row] == _NO_RANK:
            if lines[row].strip() and not lines[row][: self.column + 1].strip():
                break
            row -= 1
        return row

    @cached_property
    def parts(self) -> list["Node"]:
        """List this node's keys or items. A value in brackets or a block of text has none."""
        parts, items = [], 0
        for row, end in pairwise([*self._child_rows, self.end]):
            parts.append(part := self._part(row, end, items))
            items += isinstance(part.step, int)
        return parts

    def part_at(self, row: int) -> "Node | None":
        """Return the key or item that a row lies in, without building the thousands before it."""
        starts, parsed = self._child_rows, self.outline.parsed
        if not (count := bisect_right(starts, row)):
            return None
        # Only the first can share its row, and so have a dash there that is not its own.
        items = sum([bool((parsed[each] or _DOCUMENT).dashes) for each in starts[1 : count - 1]])
        items += count > 1 and isinstance(self._part(starts[0], starts[1], 0).step, int)
        return self._part(starts[count - 1], [*starts, self.end][count], items)

    @cached_property
    def _child_rows(self) -> list[int]:
        """List the rows in which this node's own keys or items start, by their indentation."""
        if self.value:
            return []
        starts, least = [], _NO_RANK - 1
        if 0 <= self.nth < len(self.line.ranks) - 1:
            starts, least = [self.row], self.line.ranks[self.nth + 1]
        for row, rank in enumerate(self.outline.ranks[self.row + 1 : self.end], self.row + 1):
            if rank <= least:
                starts.append(row)
                least = rank
        return starts

    def _part(self, row: int, end: int, items_before: int) -> "Node":
        """Build the child that spans these rows. A list item's index is `items_before`."""
        line, nth = self.outline.parsed[row] or _DOCUMENT, self.nth + 1 if row == self.row else 0
        step = items_before if nth < len(line.dashes) else line.key or ""
        return Node(self.outline, line, row, end, nth, step)

    @cached_property
    def children(self) -> dict[Step, "Node"]:
        """Return this node's keys or items, by key or index."""
        return {each.step: each for each in self.parts}

    @cached_property
    def scalar(self) -> Any:
        """Parse the value on this node's line as YAML; None if it has none, or a broken one."""
        with suppress(InputError):
            return load_document(self.value, "", last_key_wins=True)
        return None


def parts_of(tree: Any) -> Mapping[Step, Any]:
    """Return the keys or items of a node, or of a parsed value, with what each holds."""
    if isinstance(tree, Node):
        return tree.children or parts_of(tree.scalar)
    if isinstance(tree, list):
        return dict(enumerate(tree))
    return tree if isinstance(tree, dict) else {}


def value_of(tree: Any, depth: int = MAX_DEPTH) -> Any:
    """Read a node as plain data, as far as it can be read. Parsed data stays as it is."""
    if not isinstance(tree, Node):
        return tree
    if not (tree.children and depth):
        return tree.scalar
    values = {step: value_of(child, depth - 1) for step, child in tree.children.items()}
    return [v for step, v in values.items() if isinstance(step, int)] if 0 in values else values
