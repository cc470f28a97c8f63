"""Shows any number of lines, wrapped, with search and an optional cursor."""

import re
from collections.abc import Callable, Iterable, Sequence

from rich.cells import cell_len
from rich.style import Style
from textual.geometry import Size
from textual.strip import Strip

from kconsole.display.lines import Line, TextStyle, text_of
from kconsole.model.state import Address
from kconsole.tui.widgets.render import cut_line, render_strip, wrap_line
from kconsole.tui.widgets.scrolling import Scrolling

_MATCH_STYLE = Style(reverse=True)


class TextView(Scrolling):
    """Lines of styled text, wrapped into rows, with search and optionally a cursor.

    `_rows` pairs each wrapped row with the number of its line. The `cursor` counts these rows.
    """

    def __init__(
        self,
        *,
        on_move: Callable[[], None] | None = None,
        wraps: bool = True,
        id: str | None = None,
    ) -> None:
        """Create a view, which has a cursor only if `on_move` is given."""
        super().__init__(id=id)
        self._wraps = wraps
        self.has_cursor = on_move is not None
        self.set_class(self.has_cursor, "with-cursor", update=False)
        self.lines: list[Line] = []
        self.search_text = ""
        self._on_move = on_move
        self._rows: list[tuple[int, Line]] = []
        self._width = 0
        self._match_line = -1
        """The line of the last match that was found; -1 makes the first search start at the top."""

    @property
    def text(self) -> str:
        return "".join(f"{text_of(each)}\n" for each in self.lines)

    @property
    def line_number(self) -> int:
        """Return the number, from 0, of the unwrapped line under the cursor."""
        return self._rows[min(self.cursor, len(self._rows) - 1)][0] if self._rows else 0

    def show(self, lines: Iterable[Line]) -> None:
        """Replace the text, and keep the cursor on the same line."""
        number = self.line_number
        last_row = self.end_of(self.cursor)
        self.lines, self._rows = [], []
        self._add(list(lines))
        # The cursor counts wrapped rows, so move it only if its line now ends on another row.
        if self.has_cursor and (self.line_number, self.end_of(self.cursor)) != (number, last_row):
            self.go_to_line(number)

    def show_from_top(self, lines: Iterable[Line]) -> None:
        """Replace the text, and scroll to its top."""
        self.show(lines)
        self.scroll_to(y=0, animate=False, immediate=True, force=True)

    def append(self, lines: Sequence[Line], max_lines: int) -> None:
        """Add lines, and follow them unless scrolled up. Past the limit, keep 90% of it."""
        following = self.scroll_offset.y >= self.max_scroll_y
        if len(self.lines) + len(lines) > max_lines:
            self.show([*self.lines, *lines][-max_lines * 9 // 10 :])
        else:
            self._add(lines)
        if following:
            self.scroll_end(animate=False)

    def go_to_line(self, number: int) -> None:
        """Move the cursor, or without one the view, to the first row of an unwrapped line."""
        self.move_to(
            next((n for n, (each, _) in enumerate(self._rows) if each >= number), self.length)
        )

    def find(self, step: int = 1) -> bool:
        """Go to the next match, or with step -1 the previous one; False if there is none."""
        order = (
            (self._match_line + step * n) % len(self.lines) for n in range(1, len(self.lines) + 1)
        )
        found = next(
            (n for n in order if self.search_text.lower() in text_of(self.lines[n]).lower()), None
        )
        self.refresh()
        if found is not None:
            self._match_line = found
            # Without a cursor the line goes to the top, so keep two lines above the match.
            self.go_to_line(found if self.has_cursor else max(0, found - 2))
        return found is not None

    def end_of(self, line: int) -> int:
        """Return the last screen row of the wrapped line that the row `line` belongs to."""
        while line + 1 < len(self._rows) and self._rows[line + 1][0] == self._rows[line][0]:
            line += 1
        return line

    def cursor_moved(self) -> None:
        if self._on_move:
            self._on_move()

    def on_resize(self) -> None:
        """Wrap again if the width has changed, and stay at the end if the view was there."""
        if self._width != self._wrap_width:
            was_at_end = 0 < self.max_scroll_y <= self.scroll_offset.y
            self.show(self.lines)
            if was_at_end:
                self.scroll_end(animate=False)

    def render_line(self, y: int) -> Strip:
        """Draw a row, with the cursor's pointer and the search's matches highlighted."""
        index = self.scroll_offset.y + y
        if index >= len(self._rows):
            return render_strip(self, line=())
        _line_number, row = self._rows[index]
        under_cursor = self.has_cursor and index == self.cursor
        if self.has_cursor:
            row = (("▸" if under_cursor else " ", TextStyle.ACCENT), *row)
        strip = render_strip(self, row, cursor=under_cursor)
        if not self.search_text:
            return strip
        text = text_of(row)
        for match in re.finditer(re.escape(self.search_text), text, re.IGNORECASE):
            start, end = (cell_len(text[:edge]) for edge in match.span())
            marked = strip.crop(start, end).apply_style(_MATCH_STYLE)
            strip = Strip.join([strip.crop(0, start), marked, strip.crop(end)])
        return strip

    @property
    def _wrap_width(self) -> int:
        """Return the width for text, less a column for the scroll bar and one for any cursor."""
        return self.size.width - (2 if self.has_cursor else 1)

    def _rows_of(self, text: Line) -> list[Line]:
        return wrap_line(text, self._width) if self._wraps else [cut_line(text, self._width)]

    def _add(self, lines: Sequence[Line]) -> None:
        """Wrap lines to the current width, and add them at the end."""
        self._width = self._wrap_width
        numbered = enumerate(lines, len(self.lines))
        self._rows += [(number, row) for number, each in numbered for row in self._rows_of(each)]
        self.lines += lines
        self.virtual_size = Size(self._width, len(self._rows))
        self.refresh()


class LinkedView(TextView):
    """A text whose lines may each name a resource."""

    def __init__(self, *, on_move: Callable[[], None] | None = None, id: str | None = None) -> None:
        super().__init__(on_move=on_move, id=id)
        self._links: list[Address | None] = []

    @property
    def link(self) -> Address | None:
        """Return the resource that the cursor's line names; None if it names none."""
        return self._links[self.line_number] if self.line_number < len(self._links) else None

    def show_linked(self, lines: Sequence[tuple[Line, Address | None]]) -> None:
        """Replace the text, and keep the cursor on the resource that it was on."""
        was_on, self._links = self.link, [link for _, link in lines]
        self.show(text for text, _ in lines)
        if was_on and self.link != was_on and was_on in self._links:
            self.go_to_line(self._links.index(was_on))
        self.cursor_moved()

    def go_to_next_link(self) -> None:
        """Move the cursor to the next line that names a resource, from the top after the last."""
        numbers = [number for number, link in enumerate(self._links) if link]
        later = (number for number in numbers if number > self.line_number)
        if numbers:
            self.go_to_line(next(later, numbers[0]))
