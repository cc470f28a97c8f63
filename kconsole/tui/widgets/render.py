"""Turns lines of styled text into what Textual draws. No text is ever parsed as markup."""

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style
from textual import getters
from textual.strip import Strip
from textual.widget import Widget

from kconsole.display.cells import cut_end
from kconsole.display.lines import HangingLine, Line, TextStyle, text_of
from kconsole.tui.core.host import Host


class ThemedWidget(Widget):
    """A widget that draws its own lines, in the colours of the app's palette."""

    app = getters.app(Host)


def render_strip(widget: ThemedWidget, line: Line, *, cursor: bool = False) -> Strip:
    """Style a line as one full-width row of a widget; with `cursor`, highlight it."""
    palette = widget.app.palette
    base_style = widget.visual_style.rich_style  # Unlike widget.rich_style, it is cached.
    if cursor:
        base_style += Style(bgcolor=palette.cursor)
    strip = Strip([Segment(text, base_style + palette.styles[style]) for text, style in line])
    return strip.crop_extend(0, widget.size.width, base_style)


def fit_to_width(text: str, width: int) -> str:
    """Pad text to exactly this many cells, or cut it with an ellipsis."""
    text = cut_end(text, width)
    return text + " " * (width - cell_len(text))


def cut_line(line: Line, width: int) -> Line:
    """Cut a line to so many cells, with an ellipsis at its end."""
    text = text_of(line)
    if cell_len(text) <= width:
        return line
    kept = slice_line(line, start=0, end=len(cut_end(text, width)) - 1)
    return (*kept, ("…", kept[-1][1] if kept else TextStyle.MUTED))


def wrap_line(line: Line, width: int) -> list[Line]:
    """Break a line between words into rows of this width, indenting all but the first."""
    # A HangingLine gives that indent itself. Any other line gets its own leading space, plus two.
    hang = line.indent if isinstance(line, HangingLine) else 0
    if any("\t" in text for text, _ in line):
        line = tuple((text.replace("\t", "    "), style) for text, style in line)
    text = text_of(line)
    # A view this narrow has no room to wrap in.
    if width < 10 or cell_len(text) <= width:
        return [line]
    indent = min(hang or len(text) - len(text.lstrip()) + 2, width // 2)
    rows: list[Line] = []
    start = 0
    while start < len(text):
        room = width - indent if rows else width
        end = start + len(chop_cells(text[start : start + room], room)[0])
        if end < len(text):
            end = _last_break(text, start + room // 2, end)  # The row stays at least half full.
        row = slice_line(line, start, end)
        rows.append(((" " * indent, TextStyle.PLAIN), *row) if rows else row)
        start = end + 1 if text[end : end + 1] == " " else end  # Skip the space at the break.
    return rows


def _last_break(text: str, earliest: int, end: int) -> int:
    """Find where to wrap, between `earliest` and `end`: after a space, or else a / : or comma."""
    if (space := text.rfind(" ", earliest, end + 1)) > 0:
        return min(space + 1, end)
    return max(text.rfind(sign, earliest, end) for sign in "/:,") + 1 or end


def slice_line(line: Line, start: int, end: int) -> Line:
    """Return the characters from start to end, with their styles."""
    spans, offset = [], 0
    for text, style in line:
        if piece := text[max(0, start - offset) : max(0, end - offset)]:
            spans.append((piece, style))
        offset += len(text)
    return tuple(spans)
