"""From toned lines to what Textual draws. No text is ever parsed as markup."""

from typing import TYPE_CHECKING, cast

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style
from textual.dom import DOMNode
from textual.strip import Strip
from textual.widget import Widget

from kconsole.display.lines import Line, TextStyle, text_of

if TYPE_CHECKING:
    from kconsole.tui.app import Console


def console_of(node: DOMNode) -> "Console":
    return cast("Console", node.app)


def paint(widget: Widget, line: Line, *, cursor: bool = False) -> Strip:
    palette = console_of(widget).palette
    ground = widget.visual_style.rich_style  # Unlike widget.rich_style, it is cached.
    if cursor:
        ground += Style(bgcolor=palette.cursor)
    strip = Strip([Segment(text, ground + palette.tones[tone]) for text, tone in line])
    return strip.crop_extend(0, widget.size.width, ground)


def fitted(text: str, width: int) -> str:
    """The text in exactly so many cells."""
    if cell_len(text) > width:
        text = (chop_cells(text, width - 1)[0] if width > 2 else "") + "…"
    return text + " " * (width - cell_len(text))


def wrapped(line: Line, width: int) -> list[Line]:
    """A line as rows that break between words, each hanging under the first."""
    if any("\t" in text for text, _ in line):
        line = tuple((text.replace("\t", "    "), tone) for text, tone in line)
    whole = text_of(line)
    if width < 10 or cell_len(whole) <= width:
        return [line]
    hang = min(len(whole) - len(whole.lstrip()) + 2, width // 2)
    rows: list[Line] = []
    start = 0
    while start < len(whole):
        room = width - hang if rows else width
        end = start + len(chop_cells(whole[start : start + room], room)[0])
        if end < len(whole) and (space := whole.rfind(" ", start + room // 2, end + 1)) > 0:
            end = min(space + 1, end)
        rows.append((*([(" " * hang, TextStyle.PLAIN)] if rows else []), *_part(line, start, end)))
        start = end
    return rows


def _part(line: Line, start: int, end: int) -> Line:
    spans, at = [], 0
    for text, tone in line:
        if piece := text[max(0, start - at) : max(0, end - at)]:
            spans.append((piece, tone))
        at += len(text)
    return tuple(spans)
