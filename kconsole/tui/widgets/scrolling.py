"""Gives tables and texts the same keys for moving, and draws only their visible lines."""

from textual.events import Click
from textual.geometry import Region
from textual.scroll_view import ScrollView

from kconsole.tui.core.keys import key
from kconsole.tui.widgets.render import ThemedWidget


class Scrolling(ScrollView, ThemedWidget, can_focus=True, inherit_bindings=False):
    """A scrollable view of lines with the keys to move in it, and optionally a cursor."""

    ALLOW_SELECT = False
    BINDINGS = [
        key("down", "j,down", "down", "down", "Move down", show=False),
        key("up", "k,up", "up", "up", "Move up", show=False),
        key(
            "page_down", "ctrl+f,pagedown", "page_down", "page down", "Move a page down", show=False
        ),
        key("page_up", "ctrl+b,pageup", "page_up", "page up", "Move a page up", show=False),
        key("top", "g,home", "top", "top", "Go to the top", show=False),
        key("bottom", "G,end", "bottom", "bottom", "Go to the bottom", show=False),
    ]
    header_height = 0
    """How many lines at the top stay put."""
    has_cursor = True
    cursor = 0

    @property
    def length(self) -> int:
        """Return the number of lines below the header."""
        return self.virtual_size.height - self.header_height

    def move_to(self, line: int) -> None:
        """Move the cursor to a line, in view; without a cursor, scroll that line to the top."""
        line = max(0, min(line, self.length - 1))
        top, height = self.scroll_offset.y, max(1, self.size.height - self.header_height)
        for each in (self.cursor, line):  # Redraw the cursor's old line and its new one.
            self.refresh(Region(0, each - top + self.header_height, self.size.width, 1))
        self.cursor = line
        # Scroll just enough to show the line, and any below that belong with it, up to `end_of`.
        wanted = min(line, max(top, self.end_of(line) - height + 1)) if self.has_cursor else line
        if wanted != top:
            self.scroll_to(y=wanted, animate=False, immediate=True, force=True)
        self.cursor_moved()

    def end_of(self, line: int) -> int:
        """Return the last line that should be in view along with `line`; by default, itself."""
        return line

    def cursor_moved(self) -> None:
        """React to a move of the cursor. Subclasses override it."""

    def _move_by(self, lines: int) -> None:
        self.move_to((self.cursor if self.has_cursor else self.scroll_offset.y) + lines)

    def action_down(self) -> None:
        self._move_by(1)

    def action_up(self) -> None:
        self._move_by(-1)

    def action_page_down(self) -> None:
        self._move_by(self.size.height - 1)

    def action_page_up(self) -> None:
        self._move_by(1 - self.size.height)

    def action_top(self) -> None:
        self.move_to(0)

    def action_bottom(self) -> None:
        self.move_to(self.length)

    def on_click(self, event: Click) -> None:
        """Move the cursor to the line that is clicked. A double click opens it, as Enter does."""
        if (
            self.has_cursor
            and (offset := event.get_content_offset(self))
            and offset.y >= self.header_height
        ):
            self.move_to(self.scroll_offset.y + offset.y - self.header_height)
            if event.chain == 2:
                self.app.simulate_key("enter")
