"""Places the sidebar and the details around a list, in the room that the list has no use for."""

from typing import NamedTuple

from textual.geometry import Size

from kconsole.tui.widgets.pane import BORDERS

_SIDEBAR_WIDTH = 22
_LEAST_WIDTH = 110
"""Below this, the list stands alone unless the user asks otherwise."""
_DETAIL_WIDTHS = range(44, 90)
_LEAST_HEIGHT_TO_STACK = 40
_WIDTH_STEP = 8
"""So that the details do not move whenever a cell grows by a letter."""


class SidePanes(NamedTuple):
    has_sidebar: bool = False
    detail_width: int = 0
    """0 unless the details stand beside the list."""
    detail_is_below: bool = False

    @property
    def has_detail(self) -> bool:
        return bool(self.detail_width or self.detail_is_below)


def arrange(terminal: Size, table_width: int, *, wanted: bool | None) -> SidePanes:
    """Choose the panes around a table that could use so much width.

    `wanted` is what the user has asked for; None if they have not.
    """
    if wanted is False or (wanted is None and terminal.width < _LEAST_WIDTH):
        return SidePanes()
    spare = terminal.width - BORDERS - table_width - _SIDEBAR_WIDTH
    beside = min(spare - spare % _WIDTH_STEP + _WIDTH_STEP // 2, spare)
    if beside >= _DETAIL_WIDTHS.start:
        most = min(_DETAIL_WIDTHS.stop, terminal.width * 2 // 5)
        return SidePanes(has_sidebar=True, detail_width=min(beside, most))
    is_below = bool(wanted) or terminal.height >= _LEAST_HEIGHT_TO_STACK
    return SidePanes(has_sidebar=bool(wanted) or spare >= 0, detail_is_below=is_below)
