"""Captures what a row action acts on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kconsole.model.explorer import Target
from kconsole.model.resource import Query, Resource, Row
from kconsole.tui.core.host import Host
from kconsole.workspace import editing


@dataclass(frozen=True)
class RowSelection:
    """The list as it was at the key press, since it may move while a dialog is open."""

    app: Host
    action_id: str
    target: Target
    query: Query
    cursor_row: Row | None
    """None only in an empty list, where just the actions that need no row are run."""
    rows: Sequence[Row]
    """The marked rows, or else the one under the cursor."""
    shown_rows: Sequence[Row]
    """Every row that passes the filter."""
    has_marks: bool
    show_list: Callable[[Query], None]
    """Replaces the list with another, from which Esc comes back."""

    @property
    def description(self) -> str:
        """Name the selected row, or count the rows, for a question or a plan's title."""
        if len(self.rows) == 1:
            return str(self.rows[0].address)
        return f"{len(self.rows)} {self.query.kind.plural}"

    async def read(self, rows: Sequence[Row]) -> list[Resource]:
        """Read these rows' resources afresh; raise a KconsoleError if one is gone."""
        return await editing.read_all(self.target, self.query.kind, [row.address for row in rows])

    async def read_cursor_row(self) -> Resource:
        """Read the resource under the cursor afresh, whatever is marked."""
        assert self.cursor_row is not None, "an action that needs no row has read one"
        (resource,) = await self.read([self.cursor_row])
        return resource
