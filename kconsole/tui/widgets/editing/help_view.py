"""Shows what is known of the field under the cursor, and what is wrong on its line."""

from collections.abc import Iterator, Sequence

from textual.strip import Strip

from kconsole.display.lines import Line, TextStyle, line, text_of
from kconsole.language.field_help import FieldHelp
from kconsole.language.review import Mistake
from kconsole.tui.widgets.editing.marked_area import sign_of
from kconsole.tui.widgets.render import ThemedWidget, cut_line, render_strip, wrap_line


def help_lines(help: FieldHelp | None, mistakes: Sequence[Mistake], fix_key: str) -> Iterator[Line]:
    """Render a line's mistakes with their fixes, then its field's facts, meaning and choices."""
    for each in mistakes:
        sign, style = sign_of(each)
        fix = f"  {fix_key} writes {each.fix.text.strip()}" if each.fix else ""
        yield line((f"{sign} {each.message}", style), (fix, TextStyle.STRONG))
    if help:
        yield line((f"{help.name}  ", TextStyle.ACCENT), " · ".join(filter(None, help.facts)))
        paragraphs = filter(None, help.description.splitlines())
        yield from (line((each, TextStyle.MUTED)) for each in paragraphs)
        for value, meaning in help.choices.items():
            yield line(f"  {value}  ", (meaning, TextStyle.MUTED))


class HelpView(ThemedWidget):
    """The pane beside the editor that explains the field under the cursor."""

    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self.lines: Sequence[Line] = ()
        self._more_key_hint: Line = ()  # "KEY more", which ends help that does not fit.
        self._rows: list[Line] = []  # `lines`, wrapped to the pane's width.

    def show(self, lines: Sequence[Line], more_key: str) -> None:
        """Show as much as fits, and name the key that shows the rest."""
        if lines != self.lines:
            self.lines, self._more_key_hint = lines, line((f" {more_key} more", TextStyle.ACCENT))
            self.on_resize()  # This wraps the new lines, and redraws.

    def on_resize(self) -> None:
        """Wrap the help to the pane. If it is too long, end on the key that shows the rest."""
        width, height = self.size
        rows = [row for each in self.lines[: height + 1] for row in wrap_line(each, width)]
        if 0 < height < len(rows):
            last = cut_line(
                (*rows[height - 1], *line("…")), width - len(text_of(self._more_key_hint))
            )
            rows[height - 1] = (*last, *self._more_key_hint)
        self._rows = rows
        self.refresh()

    def render_line(self, y: int) -> Strip:
        return render_strip(self, self._rows[y] if y < len(self._rows) else ())
