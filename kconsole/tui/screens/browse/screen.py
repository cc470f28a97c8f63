"""Shows the list of any kind, kept current by a watch."""

import asyncio
import re
from collections.abc import Iterable
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from textual.containers import Horizontal
from textual.widget import Widget

from kconsole.display.lines import HEALTH, TextStyle, line
from kconsole.model.errors import KconsoleError
from kconsole.model.explorer import Target
from kconsole.model.resource import ConnectionState, Query, Row, TableUpdate
from kconsole.model.state import Address, TargetRef
from kconsole.tui.components.list_page import ListPage
from kconsole.tui.core.keys import key
from kconsole.tui.screens.browse.actions import ROW_ACTIONS
from kconsole.tui.screens.browse.selection import RowSelection
from kconsole.tui.widgets.rows import Rows
from kconsole.tui.widgets.sidebar import Sidebar
from kconsole.tui.widgets.text import TextView, yaml_lines
from kconsole.yamlio.writer import dump_yaml

_LABEL_SELECTOR = re.compile(r"-l\s*(.*)|(.*(?:=|\s(?:not)?in\s*\().*)")
_CONNECTION_LABELS = {
    ConnectionState.LOADING: ("◐ loading", TextStyle.BUSY),
    ConnectionState.LIVE: ("● live", TextStyle.GOOD),
    ConnectionState.STALE: ("✖ disconnected", TextStyle.BAD),
    ConnectionState.FORBIDDEN: ("✖ forbidden", TextStyle.BAD),
}
_ACTIONS_BY_ID = {action.id: action for action in ROW_ACTIONS}
RETRY_SECONDS = 3
"""How long to wait before connecting again."""


class BrowseScreen(ListPage):
    BINDINGS = [
        *(action.binding for action in ROW_ACTIONS if action.in_footer),
        key("undo", "u", "app.undo", "undo", "Plan the reverse of the last run"),
        key(
            "all_namespaces", "0", "all_namespaces", "all", "Show all namespaces, or go back to one"
        ),
        *(action.binding for action in ROW_ACTIONS if not action.in_footer),
    ]

    def __init__(self, *, namespace_below: str | None = None) -> None:
        """Create the first list or, given the namespace to return to, one above another page."""
        super().__init__()
        self._namespace_below = namespace_below
        self.current_query: Query | None = None
        self.target: Target | None = None
        self._back_stack: list[tuple[Query, Address | None]] = []
        self._sidebar = Sidebar(lambda kind: self.show(self.app.kube_context.query_for(kind)))
        self._detail = TextView(id="detail")
        self._detail.can_focus = False
        self._detail_key: tuple[Address, str] | None = None
        """The address and version of the resource in the side pane."""
        self._connection, self._problem = ConnectionState.LOADING, ""
        self._last_namespace = ""

    def body(self) -> Iterable[Widget]:
        yield Horizontal(self._sidebar, self.table, self._detail)

    def show(
        self, query: Query, *, cursor_on: Address | None = None, keep_for_back: bool = True
    ) -> None:
        """Watch and list a query. With `keep_for_back`, Esc returns to the present list."""
        if keep_for_back and self.current_query and (self.current_query != query or cursor_on):
            row = self.table.current
            self._back_stack = [
                *self._back_stack[-20:],
                (self.current_query, row.address if row else None),
            ]
        self.current_query, self.target = query, None
        self._last_namespace = query.scope or self._last_namespace
        if query.kind.scoped and not query.fields:
            self.app.kube_context.namespace = query.scope
        self.table.rows, self.table.tracked_address, self.table.cursor = Rows(), cursor_on, 0
        self.table.scope_title = "" if query.kind.scoped and query.scope else query.kind.scope_title
        self.subject = " ".join(filter(None, [query.kind.title, query.labels, query.fields]))
        self.namespace_label = ""
        if query.kind.scoped:
            self.namespace_label = query.scope or "all namespaces"
        self.target_labels = []
        self._sidebar.list_kinds(self.app.kube_context.kinds, query.kind)
        self.set_focus(self.table)
        self.show_connection(ConnectionState.LOADING)
        self.spawn(partial(self._watch_rows, query, self.app.typeahead.block()), "rows")

    def reset(self) -> None:
        """Forget what was shown: it belongs to another context."""
        self.workers.cancel_group(self, "rows")
        self.current_query, self.target, self._back_stack, self.target_labels = None, None, [], []
        self.table.rows = Rows()
        self.show_connection(ConnectionState.LOADING)

    def show_connection(self, connection: ConnectionState, problem: str = "") -> None:
        """Show whether the rows are current, in the header and in place of an empty list."""
        self._connection, self._problem = connection, problem
        self.connection_status = line(_CONNECTION_LABELS[connection])
        self.table.stale = connection in (ConnectionState.STALE, ConnectionState.FORBIDDEN)
        what = f"{self.subject} in {self.namespace_label}" if self.namespace_label else self.subject
        namespace = self.current_query.scope if self.current_query else ""
        advice = (
            self.app.kube_context.unknown_namespace_hint(namespace)
            or "Press n to make one, or : to go elsewhere."
        )
        self.empty_notice = line(
            {
                ConnectionState.LOADING: ("Loading…", TextStyle.MUTED),
                ConnectionState.LIVE: (f"No {what}. {advice}", TextStyle.MUTED),
                ConnectionState.STALE: (
                    f"Disconnected, and trying again. {problem}",
                    TextStyle.BAD,
                ),
                ConnectionState.FORBIDDEN: (f"Forbidden: {problem}", TextStyle.BAD),
            }[connection]
        )
        self.table.redraw()
        self.update_header()
        self.refresh_bindings()

    def update_title(self) -> None:
        """Also say why the list is stale or incomplete, and update the side pane."""
        super().update_title()
        if self._problem and (self.table.rows.all or not self.table.stale):
            caveat = "stale" if self.table.stale else "incomplete"
            self.title_bar.show(
                line(
                    (self.subject, TextStyle.STRONG),
                    (f"  {caveat}: {self._problem}", TextStyle.BAD),
                )
            )
        row = self.table.current
        detail_key = (row.address, row.version) if row and self._detail.size else None
        if detail_key != self._detail_key:
            self._detail_key = detail_key
            self.spawn(partial(self._show_detail, row if detail_key else None), "detail")

    def filter_by(self, text: str) -> None:
        """Filter by text. A label selector is left for the server, when it is entered."""
        super().filter_by("" if _LABEL_SELECTOR.fullmatch(text) else text)

    def filter_entered(self, text: str) -> None:
        """Narrow the watch, if the filter is a label selector."""
        if (selector := _LABEL_SELECTOR.fullmatch(text)) and (query := self.current_query):
            labels = ",".join(filter(None, [query.labels, selector[1] or selector[2]]))
            self.show(replace(query, labels=labels))

    def leave(self) -> None:
        if self._back_stack:
            query, address = self._back_stack.pop()
            self.show(query, cursor_on=address, keep_for_back=False)
        elif self._namespace_below is not None:
            self.app.kube_context.namespace = self._namespace_below
            super().leave()
        else:
            self.app.show_toast("To quit, type :q or press ctrl+c.")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        kind = self.current_query.kind if self.current_query and self.target else None
        if action == "row_action":
            return kind is not None and _ACTIONS_BY_ID[str(parameters[0])].applies_to(kind)
        if action == "all_namespaces":
            return kind is not None and kind.scoped
        return True

    def action_all_namespaces(self) -> None:
        if query := self.current_query:
            self.show(
                replace(query, scope="" if query.scope else self._last_namespace),
                keep_for_back=False,
            )

    def action_row_action(self, action_id: str) -> None:
        """Run one of `ROW_ACTIONS` on the rows that are selected now."""
        action, table = _ACTIONS_BY_ID[action_id], self.table
        if not self.target or not self.current_query or (action.needs_row and not table.current):
            return
        selection = RowSelection(
            self.app,
            action_id,
            self.target,
            self.current_query,
            cursor_row=table.current,
            rows=table.selected_rows,
            shown_rows=list(table.rows.shown),
            has_marks=bool(table.rows.marked),
            show_list=self.show,
        )
        self.spawn(partial(action.run, selection), "action", block_keys=True)

    async def _watch_rows(self, query: Query, rows_shown: asyncio.Event) -> None:
        """Feed the table from a watch, reconnecting for ever. Set the event at the first answer."""
        try:
            while True:
                try:
                    target = await self.app.workspace.targets.open(TargetRef(query.kind.provider))
                    self.target, self.target_labels = target, [target.label]
                    async with aclosing(target.watch(query)) as updates:
                        async for update in updates:
                            self._apply_update(update)
                            rows_shown.set()
                except KconsoleError as error:
                    self.show_connection(ConnectionState.STALE, str(error))
                    rows_shown.set()
                await asyncio.sleep(RETRY_SECONDS)
        finally:
            rows_shown.set()

    def _apply_update(self, update: TableUpdate) -> None:
        if update.columns is not None:
            self.table.rows.set_columns(update.columns)
        self.table.update(update.rows, update.gone)
        connection_changed = (update.connection, update.problem) != (
            self._connection,
            self._problem,
        )
        if connection_changed or update.columns is not None:
            self.show_connection(update.connection, update.problem)
        if update.connection is ConnectionState.LIVE and self.table.current:
            self.table.tracked_address = self.table.current.address

    async def _show_detail(self, row: Row | None) -> None:
        """Show a row's YAML in the side pane; None clears it."""
        if not (row and self.target and self.current_query):
            return self._detail.show([])
        await asyncio.sleep(0.15)  # Not for every row that the cursor passes.
        glyph, health_style = HEALTH[row.health.phase]
        lines = [line((f"{glyph} {row.address.name}  {row.health.phase}", health_style)), ()]
        try:
            resource = await self.target.read(self.current_query.kind, row.address)
            if resource:
                body = resource.for_display(resource.body, reveal=self.app.reveal)
                lines += yaml_lines(dump_yaml(body)[:20_000])
        except KconsoleError as error:
            lines.append(line((str(error), TextStyle.BAD)))
        return self._detail.show(lines)
