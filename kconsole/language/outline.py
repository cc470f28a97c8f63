"""Reads the structure of YAML from its indentation alone, so that half-typed text has one too.

A parser gives up, or guesses wildly, at a key that has no colon yet, and takes too long for each
key on a large object. This reads each distinct line once, and looks only into what is asked for.
The depth of a key is twice its column, and that of a list item's dash one more, since a dash in a
key's column is within that key. A `---` has depth -1.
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
_DEPTH_OF_BLANK = 10**9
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
    depths: tuple[int, ...]
    """The depth of each list item and key that starts here, the outermost first."""

    @property
    def indent(self) -> int:
        """Return the column at which the line's content starts, be that a dash or a key."""
        return self.dashes[0] if self.dashes else self.column

    @property
    def innermost_column(self) -> int:
        """Return the column of the key; in a line such as `- word`, that of the last dash."""
        return self.depths[-1] // 2  # A depth is twice a column, and one more for a dash.

    @property
    def starts_text_block(self) -> bool:
        return self.value.startswith(("|", ">"))


_SEPARATOR_LINE = Line((), 0, None, 0, 0, "", (-1,))


def parse_line(text: str) -> Line | None:
    """Split a line into its parts; None for a blank one, a comment, or a template's statement.

    A long line bypasses the cache, which would otherwise hold on to it.
    """
    return _parse_cached(text) if len(text) < _LONGEST_CACHED else _parse_cached.__wrapped__(text)


@lru_cache(maxsize=1 << 15)
def _parse_cached(text: str) -> Line | None:
    """Split a YAML line into dashes, key and value; None if it has no content."""
    if _NO_CONTENT.match(text):
        return None
    if _SEPARATOR.match(text):
        return _SEPARATOR_LINE
    match = _LINE.match(text)
    assert match, "every part of the pattern is optional"
    # Group 2 holds the dashes of list items, and group 3 the key.
    dashes = tuple(n for n in range(*match.span(2)) if text[n] == "-")
    column, key = match.end(2), match[3] and unquoted(match[3].rstrip())
    value = _VALUE.match(text, match.end())
    depths = [2 * each + 1 for each in dashes]
    if key is not None or not dashes:
        depths.append(2 * column)
    written = value[0].rstrip() if value else ""
    key_end, value_start = max(column, match.end(3)), match.end()
    return Line(dashes, column, key, key_end, value_start, written, tuple(depths))


def unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(QUOTED, text) else text


class Outline:
    """The documents of a text. Rows and columns count from 0."""

    def __init__(self, lines: Sequence[str]) -> None:
        """Parse each line, and note how deeply it is nested. Long lines are not cached."""
        self.lines = lines
        are_short = max(map(len, lines), default=0) < _LONGEST_CACHED
        self.parsed = list(map(_parse_cached if are_short else parse_line, lines))
        self.depths = [line.depths[0] if line else _DEPTH_OF_BLANK for line in self.parsed]

    @cached_property
    def documents(self) -> list["Node"]:
        """Split the text at each `---`, and return a node for each YAML document."""
        # Only a `---` has a depth below 0. The first document is taken to have one in row -1.
        starts = [-1, *(row for row, depth in enumerate(self.depths) if depth < 0)]
        spans = enumerate(pairwise([*starts, len(self.lines)]))
        # `index_in_row=-1` marks a node as a document, and `step` is its number in the text.
        return [
            Node(self, _SEPARATOR_LINE, row, end, index_in_row=-1, step=number)
            for number, (row, end) in spans
        ]

    def nodes_at(self, row: int) -> list["Node"]:
        """List the document that a row is in, and each item and key down to the row's own."""
        started = bisect_right(self.documents, row, key=lambda each: each.row)
        nodes = self.documents[started - 1 : started]
        while nodes and (child := nodes[-1].child_at(row)):
            nodes.append(child)
        return nodes


@dataclass
class Node:
    """A document, a list's item, or a key with its value.

    It spans the rows from `row` up to `end`, and `step` is its key or index in its parent. Several
    nodes may start in one row, as the item and the key of `- name: web` do: `index_in_row` says
    which this is, and is -1 for a document.
    """

    outline: Outline
    line: Line
    row: int
    """For a document, the row of its `---`."""
    end: int
    """The row at which the next node starts that is not within it."""
    index_in_row: int
    step: str | int

    @property
    def column(self) -> int:
        """Return the column of this node's key or dash."""
        return self.line.depths[self.index_in_row] // 2

    @property
    def value(self) -> str:
        """Return the value that is written on this node's line; empty if a nested key is there."""
        # `- name: web` starts two nodes, each with a depth. Only the last one owns the value.
        return self.line.value if self.index_in_row == len(self.line.depths) - 1 else ""

    @property
    def last_row(self) -> int:
        """Return this node's last row, without the blank lines and comments before the next."""
        lines, row = self.outline.lines, self.end - 1
        while row > self.row and self.outline.depths[row] == _DEPTH_OF_BLANK:
            # A comment that is indented further than this node is still a part of it.
            if lines[row].strip() and not lines[row][: self.column + 1].strip():
                break
            row -= 1
        return row

    @cached_property
    def _child_nodes(self) -> list["Node"]:
        """List this node's keys or items. A value in brackets or a block of text has none."""
        children, items_before = [], 0
        for row, end in pairwise([*self._child_rows, self.end]):
            children.append(child := self._build_child(row, end, items_before))
            items_before += isinstance(child.step, int)
        return children

    def child_at(self, row: int) -> "Node | None":
        """Return the key or item that a row lies in, without building the thousands before it."""
        starts, parsed = self._child_rows, self.outline.parsed
        index = bisect_right(starts, row) - 1
        if index < 0:
            return None
        # A list item needs its number, so count the earlier children that start with a dash.
        items_before = sum([bool((line := parsed[n]) and line.dashes) for n in starts[1:index]])
        if index > 0:  # The first child may share this node's row, and so this node's dash.
            first = self._build_child(starts[0], starts[1], items_before=0)
            items_before += isinstance(first.step, int)  # An item's step is an index, not a key.
        end = [*starts, self.end][index + 1]
        return self._build_child(starts[index], end, items_before)

    @cached_property
    def _child_rows(self) -> list[int]:
        """List the rows in which this node's own keys or items start, by their indentation.

        A row starts a child if it is no deeper than any child before it. Blank rows never do.
        """
        if self.value:
            return []
        starts, shallowest = [], _DEPTH_OF_BLANK - 1
        # The first child may start in this node's own row, as `name` does in `- name: web`. A line
        # has a depth for each node that starts in it, and this node's is at `index_in_row`.
        if 0 <= self.index_in_row < len(self.line.depths) - 1:
            starts, shallowest = [self.row], self.line.depths[self.index_in_row + 1]
        for row, depth in enumerate(self.outline.depths[self.row + 1 : self.end], self.row + 1):
            if depth <= shallowest:
                starts.append(row)
                shallowest = depth
        return starts

    def _build_child(self, row: int, end: int, items_before: int) -> "Node":
        """Build the child that spans the rows from `row` up to `end`.

        Its `step` from this node is its key, or for a list item the index `items_before`.
        """
        line = self.outline.parsed[row] or _SEPARATOR_LINE  # A stand-in with no dash or key.
        # `index_in_row` counts the nodes that start in one row, dashes first: in `- name: web`, the
        # item is 0, and its child `name` is 1.
        index_in_row = self.index_in_row + 1 if row == self.row else 0
        step = items_before if index_in_row < len(line.dashes) else line.key or ""
        return Node(self.outline, line, row, end, index_in_row, step)

    @cached_property
    def children(self) -> dict[Step, "Node"]:
        """Return this node's keys or items, by key or index."""
        return {each.step: each for each in self._child_nodes}

    @cached_property
    def scalar(self) -> Any:
        """Parse the value on this node's line as YAML; None if it has none, or a broken one."""
        with suppress(InputError):
            # Errors are dropped, so they need no file name. A repeated key in `{...}` is allowed.
            return load_document(self.value, name="", last_key_wins=True)
        return None


def children_of(tree: Any) -> Mapping[Step, Any]:
    """Map each key or index of a node, or of a parsed value, to its child.

    A node without child nodes may have them in brackets on its own line, as in `{a: 1}`.
    """
    if isinstance(tree, Node):
        return tree.children or children_of(tree.scalar)
    if isinstance(tree, list):
        return dict(enumerate(tree))
    return tree if isinstance(tree, dict) else {}


def value_of(tree: Any, depth: int = MAX_DEPTH) -> Any:
    """Read a node as plain data, at most `depth` levels down. Parsed data stays as it is."""
    if not isinstance(tree, Node):
        return tree
    if not (tree.children and depth):
        return tree.scalar
    values = {step: value_of(child, depth - 1) for step, child in tree.children.items()}
    # A node with an item 0 is a list, in which any stray key is dropped.
    return [v for step, v in values.items() if isinstance(step, int)] if 0 in values else values
