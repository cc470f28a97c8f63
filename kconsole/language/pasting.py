"""Indents a pasted block to where it lands. Nothing but its leading spaces ever changes.

A parsed `Line` has the columns of its list `dashes`, and the `column` of its key, after those. Its
`innermost_column` is the same, except in `- word`, where it is that of the last dash.
"""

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
    line_so_far = parse_line(before)
    in_block_scalar = is_in_text_block(lines, row, indent_of(before + after))
    if not in_block_scalar:
        block = _with_first_indent(block)
    # At the start of a line: fit the block between the lines above and below.
    if not before:
        column = _column_between(lines, row, [after, *lines[end[0] + 1 :]], _least_indent(block))
        return TextEdit(start, end, "\n".join(_shifted_to(column, block)))
    yaml_so_far = None if in_block_scalar else line_so_far
    follows_dash = yaml_so_far and yaml_so_far.key is None and not yaml_so_far.value
    # In the indentation, or after a dash: start at the cursor; a pasted dash replaces that one.
    if not before.strip() or follows_dash:
        typed_dashes = line_so_far.dashes if line_so_far else ()
        pastes_item = (first := parse_line(block[0])) and first.dashes
        column = typed_dashes[-1] if typed_dashes and pastes_item else len(before)
        block = _shifted_to(column, block)
        # What followed the cursor moves to a new line, and keeps its column.
        if after.strip() and not block[-1]:
            block[-1] = before[column:].rjust(len(before))
        return TextEdit((row, column), end, "\n".join([block[0][column:], *block[1:]]))
    awaits_value = yaml_so_far and (yaml_so_far.starts_text_block or not yaml_so_far.value)
    if yaml_so_far and awaits_value and not after.strip():
        return TextEdit(start, end, _as_nested_value(block, yaml_so_far, before))
    # In the middle of a line: the first line goes on there, and the others align below it.
    column = yaml_so_far.column if yaml_so_far else indent_of(before)
    return TextEdit(start, end, "\n".join([block[0].lstrip(" "), *_shifted_to(column, block)[1:]]))


def _as_nested_value(block: Sequence[str], key_line: Line, key_text: str) -> str:
    """Write a block on the lines below `key:` or `key: |`; a block that is no YAML needs a `|`."""
    first = next(filter(None, map(parse_line, block)), None)
    is_yaml = first and (_is_key_or_item(first) or first.value.startswith(("{", "[")))
    marker = "" if key_line.value or is_yaml else "|" if key_text.endswith(" ") else " |"
    return "\n".join([marker, *_shifted_to(key_line.innermost_column + INDENT, block)])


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

    It is worked out from the outermost of the other lines; `depths[0]` is how deeply one is nested.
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
