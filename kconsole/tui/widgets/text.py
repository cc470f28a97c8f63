"""Lines of any number, wrapped, with search and an optional cursor."""

import re
from collections.abc import Callable, Iterable, Sequence

from rich.cells import cell_len
from rich.style import Style
from textual.geometry import Size
from textual.strip import Strip

from kconsole.display.lines import Line, TextStyle, line, text_of
from kconsole.tui.widgets.render import paint, wrapped
from kconsole.tui.widgets.scrolling import Scrolling

_YAML_KEY = re.compile(r"(\s*(?:- )*)([\w./\"'-]+:)(\s.*|)")
_FOUND = Style(reverse=True)


def yaml_lines(text: str) -> list[Line]:
    found = ((each, _YAML_KEY.fullmatch(each)) for each in text.removesuffix("\n").split("\n"))
    return [
        line(key[1], (key[2], TextStyle.ACCENT), key[3]) if key else line(each)
        for each, key in found
    ]


class TextView(Scrolling):
    def __init__(self, *, on_move: Callable[[], None] | None = None, id: str | None = None) -> None:
        """With something to call when it moves, it has a cursor."""
        super().__init__(id=id)
        self.has_cursor = on_move is not None
        self.lines: list[Line] = []
        self.sought = ""
        self._on_move = on_move
        self._rows: list[tuple[int, Line]] = []
        """Each row on screen, with the number of its line."""
        self._width = 0
        self._found = -1

    @property
    def text(self) -> str:
        return "".join(f"{text_of(each)}\n" for each in self.lines)

    @property
    def line_number(self) -> int:
        """Of the line under the cursor."""
        return self._rows[min(self.cursor, len(self._rows) - 1)][0] if self._rows else 0

    def show(self, lines: Iterable[Line]) -> None:
        number = self.line_number
        self.lines, self._rows = [], []
        self._add(list(lines))
        if self.has_cursor and self.line_number != number:
            self.go_to_line(number)

    def append(self, lines: Sequence[Line], most: int) -> None:
        """Add to the end, keep the last so many, and follow unless the user has scrolled up."""
        following = self.scroll_offset.y >= self.max_scroll_y
        if len(self.lines) + len(lines) > most:
            self.show([*self.lines, *lines][-most * 9 // 10 :])
        else:
            self._add(lines)
        if following:
            self.scroll_end(animate=False)

    def go_to_line(self, number: int) -> None:
        self.move_to(
            next((at for at, (each, _) in enumerate(self._rows) if each >= number), self.length)
        )

    def find(self, step: int = 1) -> bool:
        """Go to the next line, or the one before, that holds what is sought."""
        order = ((self._found + step * n) % len(self.lines) for n in range(1, len(self.lines) + 1))
        found = next(
            (n for n in order if self.sought.lower() in text_of(self.lines[n]).lower()), None
        )
        self.refresh()
        if found is not None:
            self._found = found
            self.go_to_line(found if self.has_cursor else max(0, found - 2))
        return found is not None

    def moved(self) -> None:
        if self._on_move:
            self._on_move()

    def on_resize(self) -> None:
        if self._width != self._room:
            following = 0 < self.max_scroll_y <= self.scroll_offset.y
            self.show(self.lines)
            if following:
                self.scroll_end(animate=False)

    def render_line(self, y: int) -> Strip:
        at = self.scroll_offset.y + y
        if at >= len(self._rows):
            return paint(self, ())
        row, here = self._rows[at][1], self.has_cursor and at == self.cursor
        if self.has_cursor:
            row = (("▸" if here else " ", TextStyle.ACCENT), *row)
        strip, text = paint(self, row, cursor=here), text_of(row)
        for found in (
            re.finditer(re.escape(self.sought), text, re.IGNORECASE) if self.sought else ()
        ):
            start, end = (cell_len(text[:edge]) for edge in found.span())
            strip = Strip.join(
                [strip.crop(0, start), strip.crop(start, end).apply_style(_FOUND), strip.crop(end)]
            )
        return strip

    @property
    def _room(self) -> int:
        return self.size.width - 1 - self.has_cursor

    def _add(self, lines: Sequence[Line]) -> None:
        self._width = self._room
        numbered = enumerate(lines, len(self.lines))
        self._rows += [
            (number, row) for number, each in numbered for row in wrapped(each, self._width)
        ]
        self.lines += lines
        self.virtual_size = Size(self._width, len(self._rows))
        self.refresh()
