"""Holds the uses of TextArea's private members, which it takes to leave rows out of the view.

They are apart from `textual_internals`, since the text area is slow to import.
"""

from bisect import bisect_left
from collections.abc import Callable, Set
from itertools import chain, pairwise

from textual.geometry import Offset
from textual.widgets import TextArea
from textual.widgets.text_area import DocumentBase, DocumentNavigator, Location, WrappedDocument

SPARE_ROWS = 5
"""How far the view can scroll past the end, to make room under the last line."""


class _FoldedDocument(WrappedDocument):
    """Lays a document out without its hidden rows, which it asks for after each change."""

    def __init__(self, document: DocumentBase, hidden_rows: Callable[[], Set[int]]) -> None:
        self._hidden_rows = hidden_rows
        self._unfolded_line_info: list[tuple[int, int]] = []
        """For each screen line, as if nothing were hidden: its row, and which wrapped part."""
        self._hidden_screen_lines: list[int] = []
        """Where the hidden rows would be drawn, in order."""
        super().__init__(document)

    @property
    def height(self) -> int:
        """Count the screen lines of the rows that are not hidden, plus room to scroll past them."""
        return len(self._offset_to_line_info) + SPARE_ROWS

    def wrap(self, width: int, tab_width: int | None = None) -> None:
        """Wrap the whole document as Textual does, and then take the hidden rows out."""
        super().wrap(width, tab_width)
        # Keep Textual's whole table of screen lines, since `refold` swaps in a shorter one.
        self._unfolded_line_info = self._offset_to_line_info
        self.refold()

    def wrap_range(self, start: Location, old_end: Location, new_end: Location) -> None:
        """Wrap an edited range as Textual does, and then take the hidden rows out again."""
        # Textual updates its table of screen lines in place, so give it back the whole one.
        self._offset_to_line_info = self._unfolded_line_info
        super().wrap_range(start, old_end, new_end)
        self.refold()

    def refold(self) -> None:
        """Rebuild Textual's table of screen lines without those of the hidden rows."""
        hidden, all_lines = self._hidden_rows(), self._unfolded_line_info
        offsets = self._line_index_to_offsets  # For each row of text, the screen lines it wraps to.
        self._hidden_screen_lines = sorted(
            y for row in hidden if row < len(offsets) for y in offsets[row]
        )
        self._offset_to_line_info = all_lines
        if self._hidden_screen_lines:
            # Copy the stretches between one hidden line and the next.
            between = pairwise([-1, *self._hidden_screen_lines, len(all_lines)])
            self._offset_to_line_info = list(chain(*(all_lines[a + 1 : b] for a, b in between)))

    def location_to_offset(self, location: Location) -> Offset:
        """Return where a location is drawn, allowing for the hidden rows above it."""
        # After an undo that removes the scrollbar, Textual asks with a cursor still past the end.
        x, y = super().location_to_offset(min(location, self.document.end))
        return Offset(x, y - bisect_left(self._hidden_screen_lines, y))


class FoldingTextArea(TextArea):
    """A text area that keeps all of its text, and draws only the rows that are not hidden."""

    wrapped_document: _FoldedDocument

    def hidden_rows(self) -> Set[int]:
        """Return the rows to leave out. It is called right after each change of the text."""
        raise NotImplementedError

    def redraw(self) -> None:
        """Draw every row again, after a change of what is hidden or of what `get_line` returns."""
        self.wrapped_document.refold()
        self._line_cache.clear()  # Textual caches the drawn lines, the size and the cursor's place.
        self._refresh_size()
        self._cursor_offset = self.wrapped_document.location_to_offset(self.cursor_location)
        self.refresh()

    def row_drawn_at(self, y: int) -> tuple[int, int] | None:
        """Return the row on a screen line, and which of its wrapped parts; None past the end."""
        drawn, offset = self.wrapped_document._offset_to_line_info, y + self.scroll_offset.y
        return drawn[offset] if offset < len(drawn) else None

    def _set_document(self, text: str, language: str | None) -> None:
        """Load a text as Textual does, but with a layout that can hide rows."""
        super()._set_document(text, language)
        self.wrapped_document = _FoldedDocument(self.document, self.hidden_rows)
        self.navigator = DocumentNavigator(self.wrapped_document)
        if self.wrap_width:
            self._rewrap_and_refresh_virtual_size()
