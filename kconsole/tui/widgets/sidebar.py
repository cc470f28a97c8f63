"""Lists kinds and the numbered namespaces, for those who would rather pick than type."""

from collections.abc import Callable, Mapping, Sequence

from textual.binding import Binding
from textual.events import Click

from kconsole.display.lines import Line, TextStyle, line, text_of
from kconsole.model.resource import Kind
from kconsole.tui.widgets.render import fit_to_width
from kconsole.tui.widgets.text import TextView

_LINE_WIDTH = 18

Choice = Kind | str
"""A kind, or a namespace."""


class Sidebar(TextView):
    """The namespaces and kinds left of a list, picked with Enter or a click."""

    BINDINGS = [Binding("enter", "pick", show=False)]

    def __init__(self, on_pick: Callable[[Choice], None]) -> None:
        super().__init__(on_move=lambda: None, wraps=False)
        self._on_pick = on_pick
        self._choices: list[Choice | None] = []
        """What is on each line; None for a section's heading."""
        self._plain_lines: list[Line] = []
        self._counts: Mapping[tuple[str, str], Line] = {}

    def show_counts(self, counts: Mapping[tuple[str, str], Line]) -> None:
        """Show each kind's count of problems, given by API group and kind, at its line's end."""
        self._counts = counts
        self.show(map(self._with_count, self._choices, self._plain_lines))

    def _with_count(self, kind: Choice | None, plain: Line) -> Line:
        """Add a kind's count of problems to the end of its line; other lines stay as they are."""
        count = self._counts.get((kind.group, kind.name)) if isinstance(kind, Kind) else None
        if not count:
            return plain
        title, style = plain[0]  # A kind's line is a single piece of styled text.
        return ((fit_to_width(title, _LINE_WIDTH - len(text_of(count))), style), *count)

    def list_choices(
        self, kinds: Sequence[Kind], current: Kind, namespaces: Sequence[str], scope: str
    ) -> None:
        """Show the namespaces, with `scope` as the current one, and then the kinds by section."""

        def style(is_current: bool) -> TextStyle:
            return TextStyle.ACCENT if is_current else TextStyle.PLAIN

        entries: list[tuple[Choice | None, Line]] = []
        if namespaces:
            entries.append((None, line(("Namespaces", TextStyle.MUTED))))
        for number, name in enumerate(namespaces, 1):
            entries.append(
                (name, line((f" {number} ", TextStyle.MUTED), (name, style(name == scope))))
            )
        for section in dict.fromkeys(kind.section for kind in kinds):
            members = (kind for kind in kinds if kind.section == section)
            entries.append((None, line((section, TextStyle.MUTED))))
            entries += [(k, line((f" {k.title}", style(k.type == current.type)))) for k in members]
        self._choices = [choice for choice, _ in entries]
        self._plain_lines = [text for _, text in entries]
        self.show_counts(self._counts)  # This draws the lines, with their counts of problems.
        types = [each.type if isinstance(each, Kind) else "" for each in self._choices]
        if not self.has_focus:  # Unless the user is in the sidebar, go to the current kind.
            self.go_to_line(types.index(current.type) if current.type in types else 0)

    def action_pick(self) -> None:
        if self._choices and (choice := self._choices[self.line_number]):
            self._on_pick(choice)

    def on_click(self, event: Click) -> None:
        """Pick a line with a single click, in place of the base class's double click."""
        event.prevent_default()
        if offset := event.get_content_offset(self):
            self.move_to(self.scroll_offset.y + offset.y)
            self.action_pick()
