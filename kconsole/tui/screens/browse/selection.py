"""Captures what a row action acts on."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Self

from kconsole.model.errors import InputError
from kconsole.model.explorer import Target
from kconsole.model.health import Health
from kconsole.model.resource import Query, Resource, Row
from kconsole.model.state import Address
from kconsole.model.text import join_truncated
from kconsole.model.value_class import value_class
from kconsole.tui.core.host import Host
from kconsole.workspace import editing
from kconsole.workspace.listing import kind_on
from kconsole.workspace.locating import read_at, target_of


@value_class()
class RowSelection:
    """The rows that an action was started on. The list itself may move while it asks."""

    app: Host
    action_id: str
    target: Target
    """That of the cursor's row. In a fleet, marked rows may have others: see `target_of`."""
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
        # The row is never drawn, so its cells and health are blank. `show_list` does nothing.
        row = Row(address, cells=(), health=Health.not_waited(), uid=resource.uid)
        query = Query(resource.kind, address.scope if resource.kind.scoped else "")
        return cls(
            app,
            action_id,
            target,
            query,
            cursor_row=row,
            rows=[row],
            shown_rows=[row],
            has_marks=False,
            show_list=lambda _: None,
        )

    @property
    def description(self) -> str:
        """Name the selected row, or count the rows, for a question or a plan's title."""
        # This gives a row's context only if several contexts are selected, and is else empty.
        context_of = self.app.kube_context.fleet_context_of
        contexts = list(dict.fromkeys(filter(None, (context_of(row.address) for row in self.rows))))
        where = f" on {join_truncated(contexts)}" if contexts else ""
        if len(self.rows) == 1:
            return f"{self.rows[0].address}{where}"
        return f"{len(self.rows)} {self.query.kind.plural}{where}"

    async def target_of(self, address: Address) -> Target:
        """Return the cluster that an address is on, which need not be that of the cursor's row."""
        return await target_of(self.app.workspace.targets, address, self.target)

    async def one_target(self, rows: Sequence[Row], what: str) -> Target:
        """Return the cluster that all these rows are on; raise InputError if they span several.

        `what` starts the error's sentence, as in "A log".
        """
        if len({row.address.target for row in rows}) > 1:
            raise InputError(f"{what} is of one cluster at a time. Mark the rows of one.")
        return await self.target_of(rows[0].address)

    async def read(self, rows: Sequence[Row]) -> list[Resource]:
        """Read these rows' resources afresh; raise a KconsoleError if one is gone."""
        resources: dict[Address, Resource] = {}

        async def read_on(target_name: str) -> None:
            """Read the rows that are on one cluster, in that cluster's version of the kind."""
            addresses = [row.address for row in rows if row.address.target == target_name]
            target, kind = await self.target_of(addresses[0]), self.query.kind
            if self.app.kube_context.fleet_context_of(addresses[0]):  # Several contexts are shown.
                kind = await kind_on(target, kind) or kind
            resources.update(
                zip(addresses, await editing.read_all(target, kind, addresses), strict=True)
            )

        await asyncio.gather(*map(read_on, {row.address.target for row in rows}))
        return [resources[row.address] for row in rows]

    async def read_cursor_row(self) -> Resource:
        """Read the resource under the cursor afresh, whatever is marked."""
        assert self.cursor_row is not None, "an action that needs no row has read one"
        (resource,) = await self.read([self.cursor_row])
        return resource
