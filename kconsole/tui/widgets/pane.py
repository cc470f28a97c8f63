"""Frames widgets with a titled border, which lights up while one of them has the focus."""

from typing import Self

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from kconsole.display.lines import Line, TextStyle, line, text_of
from kconsole.tui.widgets.render import ThemedWidget, cut_line

BORDERS = 2
"""The rows, or the columns, that a pane's frame takes."""
_TITLE_MARGINS = 6
_MIN_BORDER_BETWEEN = 3


class Group(Container):
    """Arranges panes, and draws nothing of its own, which spares time on every key."""

    BLANK = True


class Pane(ThemedWidget):
    """A frame around widgets, with texts in its top and bottom border."""

    ALLOW_SELECT = False
    _cached_looks: object = None  # All that the frame depended on when it was last drawn.

    def __init__(self, title: str = "", *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._widgets: tuple[Widget, ...] = ()
        self._title: Line = line((title, TextStyle.STRONG))
        self._right: Line = ()
        self._footnote: Line = ()
        self._cached_frame: list[Strip] = []

    def around(self, *widgets: Widget) -> Self:
        """Take the widgets to frame, before it is mounted."""
        self._widgets = widgets
        return self

    def compose(self) -> ComposeResult:
        return self._widgets

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._draw_labels())
        self._draw_labels()

    def on_resize(self) -> None:
        self._draw_labels()

    def show(self, title: Line, right: Line = ()) -> None:
        """Put texts at both ends of the top border. Where they would meet, the title is cut."""
        if (title, right) != (self._title, self._right):
            self._title, self._right = title, right
            self._draw_labels()

    def show_footnote(self, text: Line) -> None:
        """Put a text into the bottom border."""
        if text != self._footnote:
            self._footnote = text
            self._draw_labels()

    def render_lines(self, crop: Region) -> list[Strip]:
        """Draw the frame only when it changes: Textual asks for all of it with each key."""
        labels = self.border_title, self.border_subtitle
        looks = crop, self.app.theme, self.styles.border_top, labels
        if looks != self._cached_looks:
            self._cached_looks, self._cached_frame = looks, super().render_lines(crop)
        return self._cached_frame

    def _draw_labels(self) -> None:
        """Cut the title, its right-hand text and the footnote to the width, and set them."""
        if not self.is_attached:
            return
        room = (self.outer_size.width or self.app.size.width) - _TITLE_MARGINS
        right = cut_line(self._right, room * 2 // 3)
        label = self._content(cut_line(self._title, room))
        if right_width := cell_len(text_of(right)):
            label = self._content(cut_line(self._title, room - right_width - _MIN_BORDER_BETWEEN))
            rule = "─" * (room - label.cell_length - right_width - 2)
            label = Content.assemble(label, f" {rule} ", self._content(right))
        self.border_title = label
        self.border_subtitle = self._content(cut_line(self._footnote, room))

    def _content(self, text: Line) -> Content:
        styles = self.app.palette.styles
        return Content.assemble(*((part, str(styles[style])) for part, style in text))
