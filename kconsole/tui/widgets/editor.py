"""Provides the editor's text area: it completes what is typed, and knows how YAML is indented."""

from collections.abc import Sequence

from rich.cells import cell_len
from textual.events import Key, MouseDown, Paste
from textual.geometry import Offset, Region
from textual.message import Message
from textual.strip import Strip

from kconsole.language import completion, pasting, text_edits
from kconsole.language.knowledge import Knowledge
from kconsole.language.text_edits import TextEdit
from kconsole.tui.core.keys import key
from kconsole.tui.core.text_area_internals import SPARE_ROWS
from kconsole.tui.widgets.editing.completion_list import CompletionList
from kconsole.tui.widgets.editing.marked_area import MarkedArea, overlaid


class Editor(MarkedArea):
    """The YAML editor, with a list of suggestions and keys that respect indentation.

    A `position` is in the text's real `lines`. A `location` is in the widget's `document`, which
    splits a very long line into several rows.
    """

    BINDINGS = [
        key(id, keys, action, hint="", help=help, show=False)
        for id, keys, action, help in (
            ("indent", "tab", "tab", "Accept a suggestion, go to the next blank, or indent"),
            ("outdent", "shift+tab", "shift(-1)", "Shift the selected lines to the left"),
            (
                "comment_lines",
                "ctrl+underscore,ctrl+slash",
                "comment",
                "Comment lines out, or back in",
            ),
            ("move_lines_up", "alt+up", "move(-1)", "Move the selected lines up"),
            ("move_lines_down", "alt+down", "move(1)", "Move the selected lines down"),
            ("duplicate_lines", "alt+shift+down", "duplicate", "Duplicate the selected lines"),
            ("fold_block", "f5", "fold", "Fold the block at the cursor, or unfold it"),
        )
    ]

    class ListChanged(Message):
        """The list of suggestions has opened or closed, or has another one selected."""

    def __init__(self, text: str, knowledge: Knowledge) -> None:
        self.completions: CompletionList | None = None
        self.wants_suggestions = False
        """Whether suggestions are wanted at the cursor, though there may be none yet."""
        self._knowledge = knowledge
        self._suggestions_drawn_in = Region()
        super().__init__(text)

    def suggest(self) -> None:
        """List what may be written at the cursor, from what is known by now."""
        suggestions: Sequence[completion.Suggestion] = ()
        if self.selection.is_empty:
            suggestions = completion.complete(self.lines, self.cursor_position, self._knowledge)
        self.completions = CompletionList(suggestions) if suggestions else None
        self.wants_suggestions = True  # The screen calls this again when more data has arrived.
        self._make_room_for_suggestions()
        self._redraw_suggestions()

    def close_suggestions(self) -> None:
        """Close the list of suggestions, and keep it from opening when more data arrives."""
        self.wants_suggestions = False
        if self.completions:
            self.completions = None
            self._redraw_suggestions()

    def watch_selection(self) -> None:
        super().watch_selection()
        self.close_suggestions()

    def on_resize(self) -> None:
        self.call_after_refresh(self._make_room_for_suggestions)

    def on_blur(self) -> None:
        self.close_suggestions()

    def on_key(self, event: Key) -> None:
        """Accept a picked suggestion or indent on Enter, and suggest as the user types."""
        if event.key == "enter" and self.completions and self.completions.user_has_picked:
            self._accept_suggestion(self.completions)
        elif event.key == "enter":
            self.apply_edit(text_edits.new_line(self.lines, self.selected_positions))
        elif event.is_printable and event.character:
            self.replace(event.character, *self.selection, maintain_selection_offset=False)
            row, column = self.cursor_location
            if self.document[row][:column].strip():  # More than indentation is before the cursor.
                self.suggest()
        else:
            return
        event.prevent_default()
        event.stop()

    def on_paste(self, event: Paste) -> None:
        event.prevent_default()
        event.stop()
        self.apply_edit(pasting.paste(self.lines, self.selected_positions, event.text))

    def on_mouse_down(self, event: MouseDown) -> None:
        """Accept the suggestion that is clicked."""
        if self.completions and (region := self._suggestions_region(self.completions)).contains(
            *event.offset
        ):
            event.prevent_default()
            self.completions.index = self.completions.index_at(event.y - region.y)
            self._accept_suggestion(self.completions)

    def action_paste(self) -> None:
        self.apply_edit(pasting.paste(self.lines, self.selected_positions, self.app.clipboard))

    def action_delete_left(self) -> None:
        """Delete a character, and update the suggestions if they were open."""
        was_listing = self.completions is not None
        super().action_delete_left()
        row, column = self.cursor_location
        if was_listing and self.document[row][:column].strip():
            self.suggest()

    def action_cursor_up(self, select: bool = False) -> None:
        if select or not self._move_in_suggestions(-1):
            super().action_cursor_up(select)

    def action_cursor_down(self, select: bool = False) -> None:
        if select or not self._move_in_suggestions(1):
            super().action_cursor_down(select)

    def action_tab(self) -> None:
        """Handle Tab: accept a suggestion, go to the next empty field, or else indent the line.

        Within the text of a block scalar, insert spaces.
        """
        (row, column), lines = self.cursor_position, self.lines
        is_within_text = self.selection.is_empty and bool(lines[row][:column].strip())
        if self.completions:
            self._accept_suggestion(self.completions)
        elif is_within_text and text_edits.is_in_text_block(
            lines, row, text_edits.indent_of(lines[row])
        ):
            self.apply_edit(TextEdit((row, column), (row, column), " " * text_edits.INDENT))
        elif not (is_within_text and self._go_to_next_empty_field()):
            self.action_shift(levels=1)

    def action_shift(self, levels: int) -> None:
        """Indent the selected lines by so many levels; a negative number unindents."""
        self.apply_edit(
            text_edits.shift(self.lines, self._selected_rows(), self.selected_positions, levels)
        )

    def action_comment(self) -> None:
        self.apply_edit(
            text_edits.toggle_comment(self.lines, self._selected_rows(), self.selected_positions)
        )

    def action_duplicate(self) -> None:
        self.apply_edit(
            text_edits.duplicate(self.lines, self._selected_rows(), self.selected_positions)
        )

    def action_move(self, step: int) -> None:
        """Move the selected lines up for -1 or down for 1, past one line or folded block."""
        rows, lines = self._selected_rows(), self.lines
        neighbour = rows.start - 1 if step < 0 else rows.stop
        # The empty row after the last line break stays last.
        movable = range(len(lines) if lines[-1] else len(lines) - 1)
        if neighbour in movable and rows.start in movable:
            past = self.with_folded_blocks(range(neighbour, neighbour + 1))
            self.apply_edit(text_edits.move(lines, rows, self.selected_positions, past))

    def action_fold(self) -> None:
        self.toggle_fold()

    def render_lines(self, crop: Region) -> list[Strip]:
        """Work out where the suggestions go, once for all the lines that are then drawn."""
        self._suggestions_drawn_in = (
            self._suggestions_region(self.completions) if self.completions else Region()
        )
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        """Draw a screen line, with a suggestion over it where the list covers it."""
        strip = super().render_line(y)
        completions, region = self.completions, self._suggestions_drawn_in
        if not completions or y not in region.line_range:
            return strip
        index, palette = completions.index_at(y - region.y), self.app.palette
        background = palette.cursor if index == completions.index else palette.panel
        return overlaid(
            strip, region.x, self.strip_of(completions.row(index, region.width), background)
        )

    def _selected_rows(self) -> range:
        """Return the selected lines, with any folded blocks that they touch."""
        return self.with_folded_blocks(text_edits.rows_of(self.selected_positions))

    def _make_room_for_suggestions(self) -> None:
        """Scroll until the suggestions fit below the cursor, where they hide no parent field."""
        if self.completions:
            y = self.wrapped_document.location_to_offset(self.cursor_location).y
            rows = min(len(self.completions.suggestions), SPARE_ROWS, self.size.height // 2)
            self.scroll_to_region(Region(0, y, 1, 1 + rows), animate=False, immediate=True)

    def _suggestions_region(self, completions: CompletionList) -> Region:
        """Return where the suggestions are drawn: at the start of the word being typed."""
        view = self.scrollable_content_region
        x, y = self.cursor_screen_offset - view.offset
        row, column = self.cursor_location
        # `word_start` is the column of the word that a suggestion completes; go by the first.
        typed = self.document[row][completions.suggestions[0].word_start : column]
        return completions.region(Offset(x - cell_len(typed), y), view.size)

    def _move_in_suggestions(self, step: int) -> bool:
        """Select another suggestion; return False if no list is open."""
        if self.completions:
            self.completions.move(step)
            self._redraw_suggestions()
        return self.completions is not None

    def _accept_suggestion(self, completions: CompletionList) -> None:
        """Insert the selected suggestion, and suggest for where it leaves the cursor.

        If it does not place the cursor itself (`edit.selection`), go to the next empty field.
        """
        edit = completions.selected.edit
        self.close_suggestions()
        self.apply_edit(edit)
        if edit.selection:
            self.suggest()
        else:
            self._go_to_next_empty_field()

    def _go_to_next_empty_field(self) -> bool:
        """From a line's end, go to the empty field below and suggest; False if there is none."""
        (row, column), lines = self.cursor_position, self.lines
        blank = completion.next_blank(lines, row) if column == len(lines[row]) else None
        if blank:
            self.move_cursor(self.widget_location_of(blank))
            self.suggest()
        return blank is not None

    def _redraw_suggestions(self) -> None:
        self.refresh()
        self.post_message(self.ListChanged())
