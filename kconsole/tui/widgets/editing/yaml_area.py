"""Provides a text area in the console's colours, which holds a very long line in pieces."""

import re
from bisect import bisect_right
from collections.abc import Sequence

from rich.style import Style
from textual import getters
from textual.widgets.text_area import Edit, EditResult, Location, Selection, TextAreaTheme

from kconsole.language import text_edits
from kconsole.language.text_edits import Position, TextEdit
from kconsole.tui.core.host import Host
from kconsole.tui.core.text_area_internals import FoldingTextArea

_UNDO_STEPS = 1000
_MAX_HIGHLIGHTED_LINES = 2000
"""Lines. Beyond this, highlighting would make each key lag."""
_PIECE_LENGTH = 1000
_LONG_LINE = re.compile(rf"[^\r\n]{{{2 * _PIECE_LENGTH},}}")
"""Textual wraps and draws a whole line for each key, so one of these is held as many."""
_CONTINUATION_MARK = "⤶"
"""Ends each piece of such a line but the last."""
_CONTINUATION_BREAK = re.compile(rf"{_CONTINUATION_MARK}(\r?\n)?")


def _split_long_lines(text: str) -> str:
    """Break each very long line into rows that end in a continuation mark."""

    def split(found: re.Match[str]) -> str:
        """Cut one long line into pieces, joined by the continuation mark and a line break."""
        pieces = (
            found[0][at : at + _PIECE_LENGTH] for at in range(0, len(found[0]), _PIECE_LENGTH)
        )
        return (_CONTINUATION_MARK + newline).join(pieces)

    newline = "\r\n" if "\r\n" in text else "\n"
    return _LONG_LINE.sub(split, text)


class YamlArea(FoldingTextArea):
    """A text area that holds each very long line as several rows, to stay quick.

    A `Position` is a place in the text's real lines, and Textual's `Location` one in the rows.
    """

    app = getters.app(Host)

    def __init__(self, text: str) -> None:
        """Show a text with its very long lines split, unless it has the mark of a split itself.

        Syntax highlighting is off for a text that is split or has very many lines.
        """
        shown = text if _CONTINUATION_MARK in text else _split_long_lines(text)
        self._has_split_lines = shown != text
        is_plain = self._has_split_lines or text.count("\n") > _MAX_HIGHLIGHTED_LINES
        super().__init__(
            shown,
            language=None if is_plain else "yaml",
            show_line_numbers=True,
            max_checkpoints=_UNDO_STEPS,
            compact=True,
        )
        self.indent_width = text_edits.INDENT
        self.cursor_blink = False

    @property
    def whole_text(self) -> str:
        """Return the real text, joining the very long lines that were split for display."""
        return _CONTINUATION_BREAK.sub("", self.text) if self._has_split_lines else self.text

    @property
    def lines(self) -> Sequence[str]:
        """Return the real lines, joining the very long ones that were split for display."""
        return (
            self.whole_text.split(self.document.newline)
            if self._has_split_lines
            else self.document.lines
        )

    @property
    def cursor_position(self) -> Position:
        return self.text_position_of(self.cursor_location)

    @property
    def selected_positions(self) -> text_edits.Selection:
        """Return the selection's anchor and the cursor, each as (line, column) in the real text."""
        return self.text_position_of(self.selection.start), self.cursor_position

    def text_position_of(self, location: Location) -> Position:
        """Convert (row, column) here, where long lines are split, to (line, column) in the text."""
        if not self._has_split_lines:
            return location
        (row, column), first_rows, rows = location, self._first_rows(), self.document.lines
        line = bisect_right(first_rows, row) - 1
        column = min(column, len(rows[row].removesuffix(_CONTINUATION_MARK)))
        earlier_pieces = rows[first_rows[line] : row]
        return line, column + sum(len(each) - len(_CONTINUATION_MARK) for each in earlier_pieces)

    def widget_location_of(self, position: Position) -> Location:
        """Convert the real text's (line, column) to (row, column) here, with long lines split."""
        if not self._has_split_lines:
            return self.clamp_visitable(position)
        (line, column), first_rows, rows = position, self._first_rows(), self.document.lines
        if line >= len(first_rows):
            return self.document.end
        row = first_rows[line]
        while rows[row].endswith(_CONTINUATION_MARK) and column >= len(rows[row]):
            row, column = row + 1, column - len(rows[row]) + len(_CONTINUATION_MARK)
        return row, column

    def go_to_line(self, number: int) -> None:
        """Go to the start of a line, counted from 1."""
        self.move_cursor(self.widget_location_of((max(number, 1) - 1, 0)), center=True)

    def apply_edit(self, edit: TextEdit) -> None:
        """Make an edit, as one step that can be undone."""
        start, end = self.widget_location_of(edit.start), self.widget_location_of(edit.end)
        self.history.checkpoint()
        if edit.text != self.get_text_range(start, end):
            self.replace(edit.text, start, end, maintain_selection_offset=False)
        self.history.checkpoint()
        if edit.selection:
            self.selection = Selection(*map(self.widget_location_of, edit.selection))
            self.record_cursor_width()

    def replace(
        self, insert: str, start: Location, end: Location, *, maintain_selection_offset: bool = True
    ) -> EditResult:
        """Replace a range, splitting any very long line of the new text into rows.

        Nothing is split if the user's own text has the continuation mark, which joining would lose.
        """
        is_splittable = _LONG_LINE.search(insert) and _CONTINUATION_MARK not in insert
        if is_splittable and (self._has_split_lines or _CONTINUATION_MARK not in self.text):
            insert, self._has_split_lines = _split_long_lines(insert), True
            self.language = None  # A split text gets no syntax highlighting.
        return super().replace(
            insert, start, end, maintain_selection_offset=maintain_selection_offset
        )

    def edit(self, edit: Edit) -> EditResult:
        """Make any edit, treating a continuation mark and the break after it as one character.

        Parted from its mark, that break would become a real one in the user's text.
        """
        start, end = edit.top, edit.bottom
        if self._is_after_mark(start):
            start = start[0], start[1] - len(_CONTINUATION_MARK)
        if self._is_after_mark(end):
            is_insertion = edit.top == edit.bottom
            end = start if is_insertion else (end[0] + 1, 0)
        edit.from_location, edit.to_location = start, end
        return super().edit(edit)

    def on_mount(self) -> None:
        self.watch(self.app, "theme", self._apply_palette)

    def on_resize(self) -> None:
        self.call_after_refresh(self.scroll_cursor_visible)

    def set_text(self, text: str) -> None:
        """Replace the text in one step that can be undone."""
        row, _ = self.cursor_location
        self.history.checkpoint()
        self.replace(text, (0, 0), self.document.end)
        self.move_cursor((min(row, self.document.line_count - 1), 0), center=True)

    def _is_after_mark(self, location: Location) -> bool:
        """Tell whether a location lies between a continuation mark and the break after it."""
        (row, column), rows = location, self.document.lines
        has_break = self._has_split_lines and row < len(rows) - 1
        return has_break and column == len(rows[row]) and rows[row].endswith(_CONTINUATION_MARK)

    def _first_rows(self) -> list[int]:
        """List the row in which each line of `whole_text` starts."""
        rows = self.document.lines[:-1]  # No line starts after the last row.
        goes_on = (self._has_split_lines and each.endswith(_CONTINUATION_MARK) for each in rows)
        return [0, *(row + 1 for row, is_continued in enumerate(goes_on) if not is_continued)]

    def _apply_palette(self) -> None:
        """Give the text area and its syntax highlighting the colours of the console's theme."""
        palette = self.app.palette
        base_style = Style(color=palette.text, bgcolor=palette.background)
        values = Style(color=palette.busy)
        self.register_theme(
            TextAreaTheme(
                palette.name,
                base_style=base_style,
                gutter_style=base_style + Style(color=palette.muted),
                cursor_style=Style(color=palette.background, bgcolor=palette.text),
                cursor_line_style=Style(bgcolor=palette.panel),
                cursor_line_gutter_style=Style(color=palette.text, bgcolor=palette.panel),
                selection_style=Style(bgcolor=palette.cursor),
                syntax_styles={
                    "yaml.field": Style(color=palette.accent),
                    "comment": Style(color=palette.muted, italic=True),
                    **dict.fromkeys(("number", "boolean", "constant.builtin"), values),
                },
            )
        )
        self.theme = palette.name
