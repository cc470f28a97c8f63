"""Shows who may do a thing, what a subject may do, what stops a connection, and what is full."""

import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from kconsole.display.answers import AnswerRow, Sheet, capacity_sheet, caveat_lines, reach_lines
from kconsole.display.details import fact_lines
from kconsole.display.lines import Line, TextStyle, line
from kconsole.model.answers import Answer, Footprint, Grouping, Hop
from kconsole.model.errors import KconsoleError
from kconsole.model.health import Health
from kconsole.model.resource import Fact, Row, Section
from kconsole.model.state import Address
from kconsole.tui.components.list_page import PreviewListPage, row_key
from kconsole.tui.core.keys import key
from kconsole.tui.screens.details import LinkedPage
from kconsole.tui.widgets.rows import SORT_BY_ROW_KEY

_NEVER_CUT_LENGTH = 14
_ASK_AGAIN = key("ask_again", "ctrl+r", "ask_again", "again", "Read everything afresh", show=False)


class AnswerScreen(PreviewListPage):
    """A table that answers who-can, rights or capacity, above its current row in full."""

    BINDINGS = [
        key("open_entry", "enter", "open_entry", "go there", "Go to the resource behind this row"),
        _ASK_AGAIN,
    ]

    def __init__(
        self,
        crumb: str,
        ask: Callable[[], Awaitable[Answer[Any]]],
        to_sheet: Callable[[Sequence[Any]], Sheet],
    ) -> None:
        """Create a page that runs the query `ask`, and makes its result a table with `to_sheet`.

        `crumb` names it in the header. The table has no AGE column, and keeps the result's order.
        """
        super().__init__(crumb)
        self.crumb = crumb
        self.table.has_age, self.table.rows.order = False, SORT_BY_ROW_KEY
        self._run_query, self._to_sheet = ask, to_sheet
        self._answer: Answer[Any] = Answer(crumb, ())
        self._sheet = Sheet(columns=(), entries=())
        self._entries: dict[Address, AnswerRow] = {}

    @property
    def selected_address(self) -> Address | None:
        """Return the resource that the cursor's row refers to; None if it refers to none."""
        entry = self.under_cursor(self._entries)
        return entry.link if entry else None

    def on_mount(self) -> None:
        self.pane.add_class("tall")
        self.action_ask_again()

    def action_ask_again(self) -> None:
        self.spawn(self._load, cancel_earlier="answer", block_keys=True)

    def action_open_entry(self) -> None:
        if address := self.selected_address:
            self.go_to(address)

    def preview(self, row: Row) -> tuple[str, list[Line]]:
        """Show in full the cells that the row may have cut, and what the answer leaves out."""
        cells = zip(self._sheet.columns[1:], row.cells, strict=True)  # Column 0 is the name.
        # A short cell is whole in its row, unless its column has no room at all.
        shown_titles = self.table.orders
        facts = [
            Fact((column.title, text))
            for column, text in cells
            if text and (len(text) > _NEVER_CUT_LENGTH or column.title not in shown_titles)
        ]
        lines = [text for text, _ in fact_lines(Section(title="", facts=facts), arrows=False)]
        return row.address.name, [*lines, *caveat_lines(self._answer)]

    def footnote(self) -> Line:
        """Say what could not be read for the answer, or else why the cursor's row is flagged."""
        if unread := self._answer.unread:
            return line((f"incomplete: {' '.join(unread)}", TextStyle.BAD))
        return super().footnote()

    async def _load(self) -> None:
        """Ask the question and show the answer, or the error in place of the rows."""
        try:
            self._answer = await self._run_query()
        except KconsoleError as error:
            self.empty_notice = line((str(error), TextStyle.BAD))
            self.set_rows(columns=(), rows=())
        else:
            self.connection_status = _as_of_now()  # This shows at the right end of the header.
            self._show()

    def _show(self) -> None:
        """Fill the table from the query's result, whose first column names each row.

        A row with a warning shows as failed, and the others show no health. Each row's key has its
        position, so that they keep the result's order unless the user has chosen another.
        """
        answer = self._answer
        self._sheet = sheet = self._to_sheet(answer.entries)
        self.subject, self.table.name_title = answer.question, sheet.columns[0].title
        self.empty_notice = line(" ".join(("Nothing was found.", *answer.unread, *answer.notes)))
        self._entries = {
            row_key(e.cells[0], sort_key=f"{n:07}"): e for n, e in enumerate(sheet.entries)
        }
        rows = [
            Row(
                address,
                entry.cells[1:],
                Health.failed(entry.warning) if entry.warning else Health.ready(),
                tells_health=bool(entry.warning),
            )
            for address, entry in self._entries.items()
        ]
        self.restore_saved_sort()
        self.set_rows(sheet.columns[1:], rows)
        self.update_header()


class CapacityScreen(AnswerScreen):
    """Requests beside use, grouped by workload, namespace or node."""

    BINDINGS = [
        key("next_level", "v", "next_level", "next level", "Show workloads, namespaces or nodes")
    ]

    def __init__(self, ask: Callable[[], Awaitable[Answer[Footprint]]], scope: str) -> None:
        """Create the page, grouped by workload at first. Only all namespaces can group by node."""
        super().__init__("Capacity", ask, lambda found: capacity_sheet(found, self._groupings[0]))
        self.namespace_label = scope or "all namespaces"
        self._groupings = [  # The first is the one that is shown.
            Grouping.WORKLOAD,
            Grouping.NAMESPACE,
            *([] if scope else [Grouping.NODE]),
        ]

    def action_next_level(self) -> None:
        """Regroup the same answer by the next of workload, namespace and node."""
        self._groupings.append(self._groupings.pop(0))  # The first is the one that is shown.
        self.table.clear()
        self.table.rows.order = SORT_BY_ROW_KEY  # Go back to the answer's own order.
        self._show()
        self.table.show_from_top()


class ReachScreen(LinkedPage):
    """Whether one workload can reach another, hop by hop."""

    crumb = "Reach"
    BINDINGS = [_ASK_AGAIN]

    def __init__(self, ask: Callable[[], Awaitable[Answer[Hop]]]) -> None:
        super().__init__("Reach")
        self._run_query = ask

    @property
    def selected_address(self) -> Address | None:
        return self.linked.link

    def on_mount(self) -> None:
        self.action_ask_again()

    def action_ask_again(self) -> None:
        self.spawn(self._load, cancel_earlier="answer", block_keys=True)

    async def _load(self) -> None:
        """Check whether traffic gets through, and show each hop on its way, or the error."""
        try:
            answer = await self._run_query()
        except KconsoleError as error:  # Each line is paired with its link; this one has none.
            return self.linked.show_linked([(line((str(error), TextStyle.BAD)), None)])
        self.pane.show(line((answer.question, TextStyle.STRONG)))
        self.connection_status = _as_of_now()
        self.update_header()
        return self.linked.show_linked(reach_lines(answer))


def _as_of_now() -> Line:
    """Say in the header when an answer was read, since it is not kept current."""
    return line((time.strftime("as of %H:%M:%S"), TextStyle.MUTED))
