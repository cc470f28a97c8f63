"""Lists the common kinds, for those who would rather pick than type."""

from collections.abc import Callable, Mapping, Sequence

from textual.binding import Binding
from textual.events import Click

from kconsole.display.lines import Line, TextStyle, line, text_of
from kconsole.model.resource import Kind
from kconsole.tui.widgets.render import fit_to_width
from kconsole.tui.widgets.text import TextView

_LINE_WIDTH = 18


class Sidebar(TextView):
    BINDINGS = [Binding("enter", "pick", show=False)]

    def __init__(self, on_pick: Callable[[Kind], None]) -> None:
        super().__init__(on_move=lambda: None, wraps=False)
        self._on_pick = on_pick
        self._kinds: list[Kind | None] = []
        """The kind on each line; None for a section's heading."""
        self._plain_lines: list[Line] = []
        self._counts: Mapping[tuple[str, str], Line] = {}

    def show_counts(self, counts: Mapping[tuple[str, str], Line]) -> None:
        """Put a count at the end of the line of each of these groups and kinds."""
        self._counts = counts
        self.show(map(self._with_count, self._kinds, self._plain_lines))

    def _with_count(self, kind: Kind | None, plain: Line) -> Line:
        count = self._counts.get((kind.group, kind.name)) if kind else None
        if not count:
            return plain
        title, style = plain[0]
        return ((fit_to_width(title, _LINE_WIDTH - len(text_of(count))), style), *count)

    def list_kinds(self, kinds: Sequence[Kind], current: Kind) -> None:
        """Show the kinds that have a section, with the cursor on the current one."""
        lines: list[Line] = []
        self._kinds = []
        for section in dict.fromkeys(kind.section for kind in kinds if kind.section):
            members = [kind for kind in kinds if kind.section == section]
            lines += [line((section, TextStyle.MUTED))]
            lines += [
                line((f" {k.title}", TextStyle.ACCENT if k == current else TextStyle.PLAIN))
                for k in members
            ]
            self._kinds += [None, *members]
        self._plain_lines = lines
        self.show_counts(self._counts)
        self.go_to_line(self._kinds.index(current) if current in self._kinds else 0)

    def action_pick(self) -> None:
        if self._kinds and (kind := self._kinds[self.line_number]):
            self._on_pick(kind)

    def on_click(self, event: Click) -> None:
        event.prevent_default()
        if offset := event.get_content_offset(self):
            self.move_to(self.scroll_offset.y + offset.y)
            self.action_pick()
