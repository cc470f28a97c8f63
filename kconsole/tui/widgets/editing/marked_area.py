"""Draws over the text what is known of it: mistakes, defaults, folds and what was searched for."""

from collections.abc import Iterable, Sequence, Set

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.message import Message
from textual.strip import Strip
from textual.widgets.text_area import Location

from kconsole.display.lines import Line, TextStyle, line
from kconsole.language import paths
from kconsole.language.folds import Folds, RowChange
from kconsole.language.outline import parse_line
from kconsole.language.review import Mistake
from kconsole.model.text import pluralize
from kconsole.tui.widgets.editing.yaml_area import YamlArea
from kconsole.tui.widgets.render import cut_line

_MIN_ROOM_FOR_NOTE = 12


def sign_of(mistake: Mistake) -> tuple[str, TextStyle]:
    """Return a mistake's glyph and style: an error's if it is certain, or else a warning's."""
    return ("✖", TextStyle.BAD) if mistake.is_certain else ("▲", TextStyle.BUSY)


def overlaid(strip: Strip, x: int, over: Strip) -> Strip:
    """Draw one strip of cells over another, from column `x` on."""
    return Strip.join([strip.crop(0, x), over, strip.crop(x + over.cell_length, strip.cell_length)])


class MarkedArea(YamlArea):
    """A YAML text area that underlines mistakes, dims server defaults and folds rows away.

    A very long line is split into several rows. A position counts the text's lines, and a location
    the widget's rows. Marks and folds are kept by row.
    """

    class FoldsChanged(Message):
        """Rows have been folded or unfolded."""

    def __init__(self, text: str) -> None:
        self._folds = Folds()
        self._default_rows: set[int] = set()
        """The rows that hold only values which the server filled in by default."""
        self._mistakes: dict[int, list[Mistake]] = {}
        """By row, with the columns of that row."""
        self._lines_at_last_marking: Sequence[str] = ()
        """The rows as they were when the marks were last right."""
        self._search_text = ""
        super().__init__(text)

    @property
    def folded_default_count(self) -> int:
        """Count the rows that are hidden because they hold only server defaults."""
        return len(self._folds.defaults)

    @property
    def has_defaults(self) -> bool:
        return bool(self._default_rows)

    def hidden_rows(self) -> Set[int]:
        """Return the folded rows, first moving folds, mistakes and defaults along with any edit."""
        lines = self.document.lines
        if lines != self._lines_at_last_marking:
            if self._default_rows or self._mistakes or self._folds.blocks:
                change = RowChange.between(self._lines_at_last_marking, lines)
                self._folds.follow(change)
                self._default_rows = change.all_moved(self._default_rows)
                moved = ((change.moved(row), each) for row, each in self._mistakes.items())
                self._mistakes = {row: each for row, each in moved if row is not None}
            self._lines_at_last_marking = list(lines)
        return self._folds.hidden

    def mark(self, mistakes: Iterable[Mistake], default_lines: Iterable[int]) -> None:
        """Set which lines have mistakes and which hold server defaults, and redraw.

        A folded default that has a mistake, or is no default any more, is unfolded.
        """
        self._mistakes = {}
        self._default_rows = {self.widget_location_of((each, 0))[0] for each in default_lines}
        self._folds.defaults &= self._default_rows
        for each in mistakes:
            row, column = self.widget_location_of((each.row, each.start))
            in_row = each._replace(start=column, end=column + each.end - each.start)
            self._mistakes.setdefault(row, []).append(in_row)
            if row in self._folds.defaults:
                self._folds.reveal(row)
        self._redraw_folds()

    def mark_matches(self, search_text: str) -> None:
        """Highlight every occurrence of a text; none if it is empty."""
        if search_text != self._search_text:
            self._search_text = search_text
            self.redraw()

    def fold_defaults(self, *, is_folded: bool) -> None:
        """Hide the rows that hold only server defaults, except the cursor's; or show them."""
        self._folds.defaults = (
            self._default_rows - {self.cursor_location[0]} if is_folded else set()
        )
        self._redraw_folds()
        self.scroll_cursor_visible()

    def toggle_fold(self) -> None:
        """Unfold what is under the cursor's row, or else fold the block that the row is in."""
        if under := self._folds.block_under(self.cursor_location[0]):
            self._folds.blocks.remove(under)
        elif lines := paths.foldable_rows(self.lines, self.cursor_position[0]):
            first = self.widget_location_of((lines.start, 0))[0]
            last = self._end_of_line(lines[-1])[0]
            if self.cursor_location[0] >= first:
                # The cursor would be hidden, so it goes to the row that heads the block.
                self.move_cursor((first - 1, len(self.document[first - 1])))
            self._folds.blocks.append(range(first, last + 1))
        self._redraw_folds()

    def with_folded_blocks(self, lines: range) -> range:
        """Extend a range of lines, so that it holds whole each folded block that it touches."""
        first, last = self.widget_location_of((lines.start, 0)), self._end_of_line(lines[-1])
        for block in self._folds.blocks:
            whole = range(block.start - 1, block.stop)  # With the visible row that heads it.
            first = (whole.start, 0) if first[0] in whole else first
            last = (whole[-1], 0) if last[0] in whole else last
        return range(self.text_position_of(first)[0], self.text_position_of(last)[0] + 1)

    def watch_selection(self) -> None:
        """Unfold a row that the cursor has got into, so that nothing is ever typed unseen."""
        if (row := self.cursor_location[0]) in self._folds.hidden:
            self._folds.reveal(row)
            self._redraw_folds()
            self.scroll_cursor_visible()

    def get_cursor_up_location(self) -> Location:
        return self._skip_hidden_rows(super().get_cursor_up_location(), -1)

    def get_cursor_down_location(self) -> Location:
        return self._skip_hidden_rows(super().get_cursor_down_location(), 1)

    def get_line(self, line_index: int) -> Text:
        """Style a row: its key, a server default dimmed, mistakes underlined, matches marked."""
        text, palette = super().get_line(line_index), self.app.palette
        if not self.is_syntax_aware and (parts := parse_line(text.plain)):
            text.stylize(Style(color=palette.accent), parts.column, parts.key_end)
        if line_index in self._default_rows:
            text.stylize(Style(dim=True))
        for each in self._mistakes.get(line_index, ()):
            _glyph, severity = sign_of(each)
            style = palette.styles[severity] + Style(underline=True, bold=True)
            text.stylize(style, each.start, each.end)
        if self._search_text:
            text.highlight_words([self._search_text], Style(reverse=True), case_sensitive=False)
        return text

    def render_line(self, y: int) -> Strip:
        """Draw a screen line, with a sign in the gutter and a note after a mistake or a fold."""
        strip = super().render_line(y)
        if (drawn := self.row_drawn_at(y)) is None:
            return strip
        row, part = drawn  # A row wraps into parts: the sign goes on the first, a note the last.
        sign, note = self._annotation(row)
        is_current = row == self.cursor_location[0]
        background = self.app.palette.panel if is_current else self.app.palette.background
        if sign and part == 0:
            after_number = self.gutter_width - 2
            strip = overlaid(strip, after_number, self.strip_of(sign, background))
        parts = self.wrapped_document.get_sections(row) if note else ()
        if note and part == len(parts) - 1:
            x = self.gutter_width + cell_len(parts[part].expandtabs(self.indent_width)) + 2
            if (room := strip.cell_length - x) >= _MIN_ROOM_FOR_NOTE:
                strip = overlaid(strip, x, self.strip_of(cut_line(note, room), background))
        return strip

    def strip_of(self, spans: Line, background: str) -> Strip:
        """Turn styled text into cells on a background colour."""
        styles, base = self.app.palette.styles, Style(bgcolor=background)
        return Strip([Segment(text, base + styles[style]) for text, style in spans])

    def _annotation(self, row: int) -> tuple[Line, Line]:
        """Return what to draw in a row's gutter, and after its text.

        That is its worst mistake, or else the size of the block folded under it, or else an arrow
        if server defaults are folded under it.
        """
        if mistakes := self._mistakes.get(row):
            worst = max(mistakes, key=lambda each: each.is_certain)
            sign, style = sign_of(worst)
            return line((sign, style)), line((worst.message, style))
        if under := self._folds.block_under(row):
            within = (each for r, found in self._mistakes.items() if r in under for each in found)
            sign, style = next(map(sign_of, within), ("▸", TextStyle.MUTED))
            return line((sign, style)), line(
                (f"⋯ {pluralize(len(under), 'line')}", TextStyle.MUTED)
            )
        return line(("▸", TextStyle.MUTED)) if row + 1 in self._folds.defaults else (), ()

    def _end_of_line(self, line_index: int) -> Location:
        return self.widget_location_of((line_index, len(self.lines[line_index])))

    def _skip_hidden_rows(self, location: Location, step: int) -> Location:
        """Move a location out of hidden rows, up for -1 or down for 1; at an end, stay put."""
        row, hidden = location[0], self._folds.hidden
        if row not in hidden:
            return location
        while row in hidden:
            row += step
        if not 0 <= row < self.document.line_count:
            return self.cursor_location
        # Keep the cursor's column, in the nearest of the row's wrapped parts.
        x, part = self.navigator.last_x_offset, 0 if step > 0 else -1
        return row, self.wrapped_document.get_target_document_column(row, x, part)

    def _redraw_folds(self) -> None:
        self.redraw()
        self.post_message(self.FoldsChanged())
