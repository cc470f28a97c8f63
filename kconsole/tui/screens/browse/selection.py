"""Captures what a row action acts on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from kconsole.model.explorer import Target
from kconsole.model.health import Health
from kconsole.model.resource import Query, Resource, Row
from kconsole.model.state import Address
from kconsole.tui.core.host import Host
from kconsole.workspace import editing
from kconsole.workspace.locating import read_at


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
    container: str = ""
    """The one of a pod that is meant; empty if the page does not say."""

    @classmethod
    async def at(cls, app: Host, action_id: str, address: Address) -> Self:
        """Select one resource from a page that is no list; raise InputError if it is gone."""
        target, resource = await read_at(app.workspace.targets, address)
        row = Row(address, (), Health.not_waited(), uid=resource.uid)
        query = Query(resource.kind, address.scope if resource.kind.scoped else "")
        return cls(
            app,
            action_id,
            target,
            query,
            row,
            [row],
            [row],
            has_marks=False,
            show_list=lambda _: None,
        )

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
