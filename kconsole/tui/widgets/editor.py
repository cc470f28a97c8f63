"""Provides the text area for YAML, which marks the lines that have errors."""

import re
from bisect import bisect_right

from rich.style import Style
from rich.text import Text
from textual import getters
from textual.events import Key
from textual.widgets import TextArea
from textual.widgets.text_area import EditResult, Location, TextAreaTheme

from kconsole.tui.core.host import Host

_MAX_HIGHLIGHTED_LINES = 2000
"""Lines. Beyond this, highlighting would make each key lag."""
_PIECE = 1000
_LONG_LINE = re.compile(rf"[^\r\n]{{{2 * _PIECE},}}")
"""Textual wraps and draws a whole line for each key, so one of these is held as many."""
_CONTINUED = "⤶"
"""Ends each piece of such a line but the last."""
_JOINT = re.compile(rf"{_CONTINUED}(\r?\n)?")


def _in_pieces(text: str) -> str:
    def split(found: re.Match[str]) -> str:
        pieces = (found[0][at : at + _PIECE] for at in range(0, len(found[0]), _PIECE))
        return (_CONTINUED + newline).join(pieces)

    newline = "\r\n" if "\r\n" in text else "\n"
    return _LONG_LINE.sub(split, text)


class Editor(TextArea):
    BINDINGS = []
    app = getters.app(Host)

    def __init__(self, text: str) -> None:
        shown = text if _CONTINUED in text else _in_pieces(text)
        self._has_pieces = shown != text
        is_plain = self._has_pieces or text.count("\n") > _MAX_HIGHLIGHTED_LINES
        language = None if is_plain else "yaml"
        super().__init__(
            shown, language=language, tab_behavior="indent", show_line_numbers=True, compact=True
        )
        self.indent_width = 2
        self.cursor_blink = False
        self._error_lines: set[int] = set()

    @property
    def whole_text(self) -> str:
        """Return the text, with each long line in one piece again."""
        return _JOINT.sub("", self.text) if self._has_pieces else self.text

    @property
    def cursor_line(self) -> int:
        """Return the line of `whole_text` that the cursor is in, counted from 1."""
        return bisect_right(self._first_rows(), self.cursor_location[0])

    def go_to_line(self, number: int) -> None:
        rows = self._first_rows()
        self.move_cursor((rows[min(max(number, 1), len(rows)) - 1], 0), center=True)

    def replace(
        self, insert: str, start: Location, end: Location, *, maintain_selection_offset: bool = True
    ) -> EditResult:
        """Split a long line that is pasted, too."""
        is_long = _LONG_LINE.search(insert) and _CONTINUED not in insert
        if is_long and (self._has_pieces or _CONTINUED not in self.text):
            insert, self._has_pieces, self.language = _in_pieces(insert), True, None
        return super().replace(
            insert, start, end, maintain_selection_offset=maintain_selection_offset
        )

    def on_mount(self) -> None:
        self.watch(self.app, "theme", self._apply_palette)

    def on_resize(self) -> None:
        self.call_after_refresh(self.scroll_cursor_visible)

    def mark_errors(self, lines: set[int]) -> None:
        """Highlight these lines, counted from 1, in place of those highlighted before."""
        rows = self._first_rows()
        lines = {rows[number - 1] + 1 for number in lines if 0 < number <= len(rows)}
        if lines != self._error_lines:
            self._error_lines = lines
            self.notify_style_update()
            self.refresh()

    def set_text(self, text: str) -> None:
        """Replace the text in one step that can be undone."""
        row, _ = self.cursor_location
        self.history.checkpoint()
        self.replace(text, (0, 0), self.document.end)
        self.move_cursor((min(row, self.document.line_count - 1), 0), center=True)

    def find(self, search_text: str) -> bool:
        """Move to the end of the next line that contains the text; return False if none does."""
        lines, (row, _) = self.document.lines, self.cursor_location
        order = ((row + n) % len(lines) for n in range(1, len(lines) + 1))
        found = next((n for n in order if search_text.lower() in lines[n].lower()), None)
        if found is not None:
            self.move_cursor((found, len(lines[found])), center=True)
        return found is not None

    def get_line(self, line_index: int) -> Text:
        text = super().get_line(line_index)
        if line_index + 1 in self._error_lines:
            text.stylize(
                Style(underline=True, reverse=True), len(text.plain) - len(text.plain.lstrip())
            )
        return text

    def on_key(self, event: Key) -> None:
        """Make Enter keep the indentation, counting a list item's dash as part of it."""
        if event.key == "enter":
            event.prevent_default()
            event.stop()
            row, column = min(self.selection)
            before = self.document.lines[row][:column]
            self.replace(
                "\n" + " " * (len(before) - len(before.lstrip(" -"))),
                *self.selection,
                maintain_selection_offset=False,
            )

    def _first_rows(self) -> list[int]:
        """List the row in which each line of `whole_text` starts."""
        above = enumerate(self.document.lines[:-1], 1)
        return [
            0,
            *(row for row, text in above if not (self._has_pieces and text.endswith(_CONTINUED))),
        ]

    def _apply_palette(self) -> None:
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
