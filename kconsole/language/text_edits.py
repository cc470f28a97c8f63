"""Works out the edits that keys make to lines of YAML: a new line, a shift, a comment, a move."""

import re
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from kconsole.language.outline import Outline, parse_line

Position: TypeAlias = tuple[int, int]
"""A row and a column, each counted from 0."""
Selection: TypeAlias = tuple[Position, Position]
"""Where it started, and where the cursor is."""
INDENT = 2
_COMMENT = re.compile(r"^(\s*)# ?")


class TextEdit(NamedTuple):
    """Replaces one stretch of the text, and so is one step for undo."""

    start: Position
    end: Position
    text: str
    selection: Selection | None = None
    """What is selected afterwards; by default, the cursor is at the end of the new text."""

    def applied_to(self, lines: Sequence[str]) -> list[str]:
        """Return the lines as they are after this edit."""
        (first, left), (last, right) = self.start, self.end
        middle = lines[first][:left] + self.text + lines[last][right:]
        return [*lines[:first], *middle.split("\n"), *lines[last + 1 :]]


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def rows_of(selection: Selection) -> range:
    """Return the rows of a selection, without a last one of which nothing is selected."""
    (first, _), (last, column) = sorted(selection)
    return range(first, last + (column > 0 or first == last))


def is_in_text_block(lines: Sequence[str], row: int, column: int) -> bool:
    """Tell whether text at this place would be part of a value that starts with `|` or `>`."""
    # Put a dummy letter at that place, and see which YAML node it falls into.
    node = Outline([*lines[:row], " " * column + "x"]).nodes_at(row)[-1]
    return node.row < row and node.value.startswith(("|", ">"))


def new_line(lines: Sequence[str], selection: Selection) -> TextEdit:
    """Break a line, and indent the next as its sibling, or as its child if it opens a block."""
    start, end = sorted(selection)
    row, before = start[0], lines[start[0]][: start[1]]
    line = parse_line(before)
    if not line or is_in_text_block(lines, row, indent_of(before)):
        column = indent_of(before)
    elif line.starts_text_block or (line.key is not None and not line.value):
        below = next(filter(None, map(parse_line, lines[end[0] + 1 :])), None)
        # `depths` says how deeply each dash and key of a line is nested, the outermost first.
        has_children = below and below.depths[0] > line.depths[-1]
        column = below.indent if below and has_children else line.innermost_column + INDENT
    else:
        # After `- key: value` comes another key, at the key's `column`. After `- word` comes
        # another item, at the last dash, which is that line's `innermost_column`.
        column = line.column if line.key is not None or not line.value else line.innermost_column
    return TextEdit(start, end, "\n" + " " * column)


def shift(lines: Sequence[str], rows: range, selection: Selection, levels: int) -> TextEdit:
    """Indent rows by so many levels; if negative, outdent as far as the leftmost row allows."""
    old = lines[rows.start : rows.stop]
    if levels > 0:
        # An empty row stays empty, unless it is the only one.
        new = [" " * INDENT * levels + each if each or len(old) == 1 else each for each in old]
    else:
        filled = [each for each in old if each.strip()] or old
        cut = min(-INDENT * levels, *map(indent_of, filled))
        new = [each[min(cut, indent_of(each)) :] for each in old]
    return _rewritten(lines, rows, new, selection)


def toggle_comment(lines: Sequence[str], rows: range, selection: Selection) -> TextEdit:
    """Turn rows into comments, or back if all of them are comments."""
    old = lines[rows.start : rows.stop]
    filled = [each for each in old if each.strip()]
    if all(map(_COMMENT.match, filled)):
        new = [_COMMENT.sub(r"\1", each) for each in old]
    else:
        column = min(map(indent_of, filled))
        new = [f"{each[:column]}# {each[column:]}" if each.strip() else each for each in old]
    return _rewritten(lines, rows, new, selection)


def move(lines: Sequence[str], rows: range, selection: Selection, past: range) -> TextEdit:
    """Swap the selected rows with `past`, the rows just above or below them."""
    ours, theirs = lines[rows.start : rows.stop], lines[past.start : past.stop]
    is_up = past.start < rows.start
    first, last = min(rows.start, past.start), max(rows.stop, past.stop) - 1
    text = "\n".join([*ours, *theirs] if is_up else [*theirs, *ours])
    moved = _moved_by(selection, -len(past) if is_up else len(past))
    return TextEdit((first, 0), (last, len(lines[last])), text, moved)


def duplicate(lines: Sequence[str], rows: range, selection: Selection) -> TextEdit:
    """Copy rows to below themselves, and go to the copy."""
    end = rows[-1], len(lines[rows[-1]])
    copy = "".join(f"\n{lines[row]}" for row in rows)
    return TextEdit(end, end, copy, selection=_moved_by(selection, len(rows)))


def occurrences(lines: Sequence[str], text: str, rows: range) -> list[Position]:
    """Find where a text starts, letter for letter, in some rows."""
    pattern = re.compile(re.escape(text))
    return [(row, each.start()) for row in rows for each in pattern.finditer(lines[row])]


def replace_at(lines: Sequence[str], places: Sequence[Position], old: str, new: str) -> TextEdit:
    """Make one edit that replaces `old` by `new` at each of these sorted (row, column) places."""
    first, last = places[0][0], places[-1][0]
    changed = list(lines[first : last + 1])
    for row, column in reversed(places):
        line = changed[row - first]
        changed[row - first] = line[:column] + new + line[column + len(old) :]
    cursor = first, places[0][1] + len(new)
    return TextEdit((first, 0), (last, len(lines[last])), "\n".join(changed), (cursor, cursor))


def _rewritten(
    lines: Sequence[str], rows: range, new: Sequence[str], selection: Selection
) -> TextEdit:
    """Replace rows whose starts have changed, and keep the selection on the same characters."""

    def shifted(position: Position) -> Position:
        """Move a position by as much as its row has grown or shrunk at its start."""
        row, column = position
        # A selection of whole lines goes on starting in column 0.
        if row not in rows or (column == 0 and selection[0] != selection[1]):
            return position
        return row, max(0, column + len(new[row - rows.start]) - len(lines[row]))

    end = rows[-1], len(lines[rows[-1]])
    return TextEdit(
        (rows.start, 0), end, "\n".join(new), (shifted(selection[0]), shifted(selection[1]))
    )


def _moved_by(selection: Selection, rows: int) -> Selection:
    """Move a selection down by so many rows."""
    (first, left), (last, right) = selection
    return (first + rows, left), (last + rows, right)
