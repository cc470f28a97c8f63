"""Indents a pasted block to where it lands. Nothing but its leading spaces ever changes."""

import re
from collections.abc import Sequence

from kconsole.language.outline import Line, parse_line
from kconsole.language.text_edits import (
    INDENT,
    Selection,
    TextEdit,
    indent_of,
    is_in_text_block,
)


def paste(lines: Sequence[str], selection: Selection, text: str) -> TextEdit:
    """Make the edit that pastes text over a selection, indented to fit the YAML around it."""
    start, end = sorted(selection)
    block = re.split(r"\r\n?|\n", text)
    # One line, white space and whole documents go in as they are.
    if len(block) == 1 or not text.strip() or any(each.rstrip() == "---" for each in block):
        return TextEdit(start, end, "\n".join(block))
    row, before, after = start[0], lines[start[0]][: start[1]], lines[end[0]][end[1] :]
    # A parsed line has the columns of its list `dashes`, and the `column` of its key. Its
    # `innermost_column` is the same, except in `- word`, where it is that of the last dash.
    line_so_far = parse_line(before)
    in_block_scalar = is_in_text_block(lines, row, indent_of(before + after))
    if not in_block_scalar:
        block = _with_first_indent(block)
    # At the start of a line: fit the block between the lines above and below.
    if not before:
        column = _column_between(
            lines, start[0], [after, *lines[end[0] + 1 :]], _least_indent(block)
        )
        return TextEdit(start, end, "\n".join(_shifted_to(column, block)))
    if not before.strip() or (
        line_so_far and line_so_far.key is None and not line_so_far.value and not in_block_scalar
    ):
        # In the indentation, or after a dash: start at the cursor; a pasted dash replaces that one.
        starts_item = line_so_far and (first := parse_line(block[0])) and first.dashes
        column = (
            line_so_far.dashes[-1]
            if line_so_far and line_so_far.dashes and starts_item
            else len(before)
        )
        block = _shifted_to(column, block)
        # What followed the cursor moves to a new line, and keeps its column.
        if after.strip() and not block[-1]:
            block[-1] = before[column:].rjust(len(before))
        return TextEdit((row, column), end, "\n".join([block[0][column:], *block[1:]]))
    if (
        line_so_far
        and not in_block_scalar
        and not after.strip()
        and (line_so_far.starts_text_block or not line_so_far.value)
    ):
        # After `key:` or `key: |`: it is the value, and starts on the next line.
        first = next(filter(None, map(parse_line, block)), None)
        is_yaml = first and (_is_key_or_item(first) or first.value.startswith(("{", "[")))
        block_marker = "" if line_so_far.value or is_yaml else "|" if before.endswith(" ") else " |"
        return TextEdit(
            start,
            end,
            "\n".join([block_marker, *_shifted_to(line_so_far.innermost_column + INDENT, block)]),
        )
    # In the middle of a line: the first line goes on there, and the others align below it.
    column = line_so_far.column if line_so_far and not in_block_scalar else indent_of(before)
    return TextEdit(start, end, "\n".join([block[0].lstrip(" "), *_shifted_to(column, block)[1:]]))


def _shifted_to(column: int, block: Sequence[str]) -> list[str]:
    """Shift all lines alike, so that the leftmost starts in this column."""
    least = _least_indent(block)
    cut = (each[min(least, indent_of(each)) :] for each in block)
    return [each and " " * column + each for each in cut]


def _least_indent(block: Sequence[str]) -> int:
    return min(indent_of(each) for each in block if each.strip())


def _is_key_or_item(line: Line) -> bool:
    return bool(line.dashes) or line.key is not None


def _with_first_indent(block: list[str]) -> list[str]:
    """Restore the indent of a block's first line, where the copy began at its first letter.

    It is worked out from the outermost of the other lines. A parsed line's `depths[0]` is how
    deeply its start is nested, and its `column` is where its key starts, after any list `dashes`.
    """
    first, rest = parse_line(block[0]), list(filter(None, map(parse_line, block[1:])))
    if not (first and rest and _is_key_or_item(first)) or first.indent:
        return block
    outermost = min(rest, key=lambda each: each.depths[0])
    if not _is_key_or_item(outermost):
        return block
    opens_block = not first.value or first.starts_text_block
    if opens_block and outermost.depths[0] == rest[0].depths[0]:
        return block  # All other lines are the first one's children, at whatever indent.
    # Align the first line with that one: dash under dash, or key under key.
    lost_indent = outermost.indent - (0 if outermost.dashes else first.column)
    if outermost.dashes and not first.dashes:
        lost_indent += INDENT  # The first line was a key within the list's previous item.
    return [" " * max(0, lost_indent) + block[0], *block[1:]]


def _column_between(
    lines: Sequence[str], row: int, following: Sequence[str], pasted_indent: int
) -> int:
    """Choose the indent for pasted lines: their own if valid at `row`, else the next line's.

    Valid is from the next line's indent up to the previous key's column, or one level deeper if
    that key awaits its value.
    """
    above = next(filter(None, map(parse_line, reversed(lines[:row]))), None)
    below = next(filter(None, map(parse_line, following)), None)
    least = below.indent if below else 0
    opens = above and (above.starts_text_block or not above.value)
    most = above.column + (INDENT if opens else 0) if above else 0
    return pasted_indent if least <= pasted_indent <= most else least
