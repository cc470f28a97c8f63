"""Draws the one-line bars: the header, the title, and the footer of keys."""

from rich.cells import cell_len
from rich.segment import Segment
from textual.strip import Strip

from kconsole.display.lines import Line, TextStyle, line, text_of
from kconsole.tui.core.keys import format_keys
from kconsole.tui.widgets.render import ThemedWidget, fit_to_width, render_strip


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
        gap = 1 if self._right else 0
        room = self.size.width - cell_len(text_of(self._right)) - gap
        spans = []
        for text, style in self._left:
            if room > 0:
                spans.append((text if cell_len(text) <= room else fit_to_width(text, room), style))
                room -= cell_len(spans[-1][0])
        spans += [(" " * (room + 1), TextStyle.PLAIN), *self._right]
        if self.has_class("protected"):
            return Strip([Segment(text_of(tuple(spans)), self.rich_style)]).crop(0, self.size.width)
        return render_strip(self, tuple(spans))


class Hints(Bar):
    """The footer: as many of the active keys as fit, and always back, `:` and help."""

    _ALWAYS_SHOWN = ("back", "go_to", "help")

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self._update())

    def on_resize(self) -> None:
        self._update()

    def _update(self) -> None:
        hints: dict[str, Line] = {}
        for _, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and enabled and binding.id:
                hint = line(
                    (format_keys(binding.key), TextStyle.ACCENT),
                    (f" {binding.description}  ", TextStyle.MUTED),
                )
                hints.setdefault(binding.id, hint)
        right = tuple(span for name in self._ALWAYS_SHOWN for span in hints.pop(name, ()))
        room, left = self.size.width - cell_len(text_of(right)), list[tuple[str, TextStyle]]()
        for hint in hints.values():
            if (room := room - cell_len(text_of(hint))) > 0:
                left += hint
        if right:
            last_text, style = right[-1]
            right = (*right[:-1], (last_text.rstrip(), style))
        self.show(tuple(left), right)
