"""Keeps the details of the row under the cursor in a pane."""

import asyncio
from collections.abc import Sequence
from functools import partial

from kconsole.display.details import LinkedLine
from kconsole.display.lines import TextStyle, line
from kconsole.model.errors import KconsoleError
from kconsole.model.explorer import Target
from kconsole.model.resource import Kind, Row
from kconsole.model.state import Address
from kconsole.tui.widgets.pane import Pane
from kconsole.tui.widgets.text import LinkedView

_MAX_LINES = 200
_PAUSE_SECONDS = 0.15
"""So that nothing is read for a row that the cursor only passes."""


class DetailPane(Pane):
    """The pane beside or below a list, with the live details of the cursor's row."""

    def __init__(self) -> None:
        super().__init__("Details", id="detail")
        self._view = LinkedView()
        self._view.can_focus = False
        self._shown_address_and_uid: tuple[Address, str] | None = None
        self.around(self._view)  # Put the text inside this pane's frame.

    def follow(self, target: Target, kind: Kind, row: Row) -> None:
        """Start to watch a row's details in place of the last row's, unless they are shown."""
        if (row.address, row.uid) != self._shown_address_and_uid:
            self.clear()
            self._shown_address_and_uid = row.address, row.uid
            self.app.spawn(
                self,
                partial(self._show_details, target, kind, row.address),
                cancel_earlier="detail",
            )

    def clear(self) -> None:
        """Stop watching the resource, and empty the pane."""
        if self._shown_address_and_uid:
            self._shown_address_and_uid = None
            self.workers.cancel_group(self, "detail")
            if self._view.lines:
                self.show(line(("Details", TextStyle.STRONG)))
                self._view.show_from_top([])

    async def _show_details(self, target: Target, kind: Kind, address: Address) -> None:
        """Read a resource once the cursor rests on it, and keep its details current."""
        from kconsole.tui.screens.details import follow_details

        await asyncio.sleep(_PAUSE_SECONDS)

        def show(lines: Sequence[LinkedLine]) -> None:
            """Draw the details under the resource's name, unless the cursor has left it."""
            # A cancelled watch may still call this, if the scan for problems reports first.
            if self._shown_address_and_uid is None or self._shown_address_and_uid[0] != address:
                return
            context = self.app.kube_context.fleet_context_of(address)  # Only if several are shown.
            where = [(f"  on {context}", TextStyle.MUTED)] if context else []
            self.show(line((address.name, TextStyle.STRONG), *where))
            self._view.show_linked(lines[:_MAX_LINES])

        try:
            if resource := await target.read(kind, address):
                await follow_details(self.app, target, resource, show, brief=True)
        except KconsoleError as error:
            show([(line((str(error), TextStyle.BAD)), None)])  # None: the line links to nothing.
