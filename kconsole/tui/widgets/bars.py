"""Draws the one-line bars: the header, and the footer of keys."""

from collections.abc import Callable

from rich.cells import cell_len
from rich.segment import Segment
from textual.binding import Binding
from textual.strip import Strip

from kconsole.display.lines import Line, TextStyle, line, text_of
from kconsole.tui.core.keys import format_keys
from kconsole.tui.widgets.render import ThemedWidget, cut_line, render_strip


class Bar(ThemedWidget):
    """A line with a left and a right end. Where they would meet, the left is cut short."""

    ALLOW_SELECT = False
    _left: Line = ()
    _right: Line = ()

    def show(self, left: Line, right: Line = ()) -> None:
        if (left, right) != (self._left, self._right):
            self._left, self._right = left, right
            self.refresh()

    def render_line(self, y: int) -> Strip:
        """Draw both ends with padding between. A protected context's bar is all in one style."""
        gap = 1 if self._right else 0
        room = self.size.width - cell_len(text_of(self._right)) - gap
        left = cut_line(self._left, room)
        spans = (
            *left,
            (" " * (room + gap - cell_len(text_of(left))), TextStyle.PLAIN),
            *self._right,
        )
        if self.has_class("protected"):
            return Strip([Segment(text_of(spans), self.rich_style)]).crop(0, self.size.width)
        return render_strip(self, spans)


class Hints(Bar):
    """The footer: as many of the active keys as fit, and always the ways to find the others."""

    _ALWAYS_SHOWN = ("menu", "back", "go_to", "help")

    def __init__(self, footer_label: Callable[[Binding], str]) -> None:
        """Create a footer that labels each key by a function; an empty label hides the key."""
        super().__init__()
        self._footer_label = footer_label

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self._update())

    def on_resize(self) -> None:
        self._update()

    def _update(self) -> None:
        """Fill the footer with the active keys that fit, and the fixed ones at its right end."""
        hints: dict[str, Line] = {}
        for _, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and enabled and binding.id and (word := self._footer_label(binding)):
                hint = line(
                    (format_keys(binding.key), TextStyle.ACCENT),
                    (f" {word}  ", TextStyle.MUTED),
                )
                hints.setdefault(binding.id, hint)
        right = tuple(span for name in self._ALWAYS_SHOWN for span in hints.pop(name, ()))
        room = self.size.width - cell_len(text_of(right))
        left: list[tuple[str, TextStyle]] = []
        for hint in hints.values():
            if (room := room - cell_len(text_of(hint))) > 0:
                left += hint
        if right:  # The last hint needs no gap after it.
            last_text, style = right[-1]
            right = (*right[:-1], (last_text.rstrip(), style))
        self.show(tuple(left), right)
