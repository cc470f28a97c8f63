"""Places the sidebar and the details around a list, in the room that the list has no use for."""

from collections.abc import Callable
from typing import NamedTuple

from textual.geometry import Size

from kconsole.tui.screens.browse.detail_pane import DetailPane
from kconsole.tui.screens.browse.kinds_pane import KindsPane
from kconsole.tui.widgets.pane import BORDERS, Group, Pane
from kconsole.tui.widgets.sidebar import Choice
from kconsole.tui.widgets.table import Table

_SIDEBAR_WIDTH = 22
_MIN_WIDTH_FOR_PANES = 110
"""Below this, the list stands alone unless the user asks otherwise."""
_MIN_DETAIL_WIDTH, _MAX_DETAIL_WIDTH = 44, 90
_MIN_HEIGHT_FOR_DETAIL_BELOW = 40
_WIDTH_STEP = 8


class SidePanes(NamedTuple):
    """Which panes stand around a list, and where."""

    has_sidebar: bool = False
    detail_width: int = 0
    """0 unless the details stand beside the list."""
    detail_is_below: bool = False

    @property
    def has_detail(self) -> bool:
        """Tell whether the details are shown: they have a width only if beside the list."""
        return bool(self.detail_width or self.detail_is_below)


def arrange(terminal: Size, table_width: int, *, wanted: bool | None) -> SidePanes:
    """Decide where the sidebar and the details go, in the room that the table does not need.

    The details take up to two fifths of the width if they fit beside the table, and else may go
    below. `wanted` is whether the user has switched side panes on or off; None if neither.
    """
    if wanted is False or (wanted is None and terminal.width < _MIN_WIDTH_FOR_PANES):
        return SidePanes()
    spare = terminal.width - BORDERS - table_width - _SIDEBAR_WIDTH
    # Round the width to steps, so that the pane stays put when a cell grows by a letter.
    detail_room = min(spare - spare % _WIDTH_STEP + _WIDTH_STEP // 2, spare)
    if detail_room >= _MIN_DETAIL_WIDTH:
        widest = min(_MAX_DETAIL_WIDTH, terminal.width * 2 // 5)
        return SidePanes(has_sidebar=True, detail_width=min(detail_room, widest))
    is_below = bool(wanted) or terminal.height >= _MIN_HEIGHT_FOR_DETAIL_BELOW
    return SidePanes(has_sidebar=bool(wanted) or spare >= 0, detail_is_below=is_below)


class ListLayout:
    """A list's pane, with the sidebar of kinds on its left and the details beside or below it."""

    def __init__(self, list_pane: Pane, table: Table, on_pick: Callable[[Choice], None]) -> None:
        self.kinds, self.detail = KindsPane(on_pick), DetailPane()
        self._table = table
        self._list_and_detail = Group(list_pane.around(table), self.detail, id="list-and-detail")
        self.root = Group(self.kinds, self._list_and_detail, id="beside-kinds")
        self._shown_panes: SidePanes | None = None
        self._user_wants_panes: bool | None = None
        """Whether the user has asked for side panes or for none; None if for neither."""

    def toggle(self) -> None:
        """Ask for side panes if none is shown, and otherwise hide them. `update` draws that."""
        no_panes = SidePanes()
        self._user_wants_panes = self._shown_panes == no_panes

    def update(self, *, is_live: bool) -> None:
        """Show the side panes that fit: none while all columns are shown, no details without rows.

        Once the list's watch `is_live`, the sidebar asks the cluster which kinds have objects.
        """
        table = self._table
        wanted = False if table.shows_all_columns else self._user_wants_panes
        panes = arrange(table.app.size, table.full_width, wanted=wanted)
        if not table.rows.all:
            panes = SidePanes(panes.has_sidebar)
        if panes.has_sidebar and is_live:
            self.kinds.find_kinds_in_use()
        if panes != self._shown_panes:
            self._shown_panes = panes
            if self.kinds.sidebar.has_focus and not panes.has_sidebar:
                table.screen.set_focus(table)
            self.kinds.display, self.detail.display = panes.has_sidebar, panes.has_detail
            self.detail.styles.width = panes.detail_width or None
            self._list_and_detail.set_class(panes.detail_is_below, "stacked")
