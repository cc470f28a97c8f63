"""One-line bars: the target on top, a title, and the keys that apply at the bottom."""

from rich.cells import cell_len
from rich.segment import Segment
from textual.strip import Strip
from textual.widget import Widget

from kconsole.display.lines import Line, TextStyle, line, text_of
from kconsole.tui.core.keys import spelt
from kconsole.tui.widgets.render import fitted, paint


class Bar(Widget):
    """A line with a left and a right end. Where they would meet, the left gives way."""

    ALLOW_SELECT = False
    _left: Line = ()
    _right: Line = ()

    def show(self, left: Line, right: Line = ()) -> None:
        if (left, right) != (self._left, self._right):
            self._left, self._right = left, right
            self.refresh()

    def render_line(self, y: int) -> Strip:
        room = self.size.width - cell_len(text_of(self._right)) - bool(self._right)
        spans = []
        for text, tone in self._left:
            if room > 0:
                spans.append((text if cell_len(text) <= room else fitted(text, room), tone))
                room -= cell_len(spans[-1][0])
        spans += [(" " * (room + 1), TextStyle.PLAIN), *self._right]
        if self.has_class("alarm"):
            return Strip([Segment(text_of(tuple(spans)), self.rich_style)]).crop(0, self.size.width)
        return paint(self, tuple(spans))


class Hints(Bar):
    """As many of the active keys as fit, and always the way to the rest."""

    _ALWAYS = ("back", "go_to", "help")

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self._update())

    def on_resize(self) -> None:
        self._update()

    def _update(self) -> None:
        hints: dict[str, Line] = {}
        for _, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and enabled and binding.id:
                hint = line(
                    (spelt(binding.key), TextStyle.ACCENT),
                    (f" {binding.description}  ", TextStyle.MUTED),
                )
                hints.setdefault(binding.id, hint)
        right = tuple(span for name in self._ALWAYS for span in hints.pop(name, ()))
        room, left = self.size.width - cell_len(text_of(right)), list[tuple[str, TextStyle]]()
        for hint in hints.values():
            if (room := room - cell_len(text_of(hint))) > 0:
                left += hint
        self.show(
            tuple(left), (*right[:-1], (right[-1][0].rstrip(), TextStyle.MUTED)) if right else ()
        )
