"""Shows the list of any kind, kept current by a watch."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial

from textual.containers import Horizontal
from textual.widget import Widget

from kconsole.display.details import LinkedLine
from kconsole.display.lines import Line, TextStyle, line
from kconsole.display.problems import count_by_kind
from kconsole.model.errors import KconsoleError
from kconsole.model.explorer import HasScopes, Target
from kconsole.model.resource import ConnectionState, Query, TableUpdate
from kconsole.model.state import Address, TargetRef
from kconsole.model.text import join_truncated
from kconsole.tui.components.list_page import ListPage
from kconsole.tui.core.keys import key
from kconsole.tui.screens.browse.actions import ACTIONS_BY_ID, ROW_ACTIONS
from kconsole.tui.screens.browse.problem_count import problem_count
from kconsole.tui.screens.browse.selection import RowSelection
from kconsole.tui.screens.details import follow_details
from kconsole.tui.widgets.rows import Rows
from kconsole.tui.widgets.sidebar import Sidebar
from kconsole.tui.widgets.text import LinkedView

_LABEL_SELECTOR = re.compile(r"-l\s*(.*)|(.*(?:=|\s(?:not)?in\s*\().*)")
_CONNECTION_LABELS = {
    ConnectionState.LOADING: ("◐ loading", TextStyle.BUSY),
    ConnectionState.LIVE: ("● live", TextStyle.GOOD),
    ConnectionState.STALE: ("✖ disconnected", TextStyle.BAD),
    ConnectionState.FORBIDDEN: ("✖ forbidden", TextStyle.BAD),
}
_MAX_PANE_LINES = 200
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
        self._detail = LinkedView(id="detail")
        self._detail.can_focus = False
        self._detail_key: tuple[Address, str] | None = None
        """The address and uid of the resource in the side pane."""
        self._connection, self._problem = ConnectionState.LOADING, ""
        self._last_namespace = ""
        self._problem_scope = ""
        """The namespace whose problems are counted; empty for all."""
        self._other_scopes: Sequence[str] | None = None
        """The namespaces that have what an empty list lacks; None until that has been asked."""

    def on_mount(self) -> None:
        self.app.problems.listeners.append(self._show_problems)

    def on_unmount(self) -> None:
        self.app.problems.listeners.remove(self._show_problems)

    def on_resize(self) -> None:
        self.update_header()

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
        self._other_scopes = None
        self.workers.cancel_group(self, "other_scopes")
        is_on_cluster = query.kind.provider == "k8s"
        self._problem_scope = query.scope if is_on_cluster else self.app.kube_context.namespace
        self.app.problems.leave_scope(self._problem_scope)
        self._show_problems()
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
        advice = self.app.kube_context.unknown_namespace_hint(namespace) or self._advice()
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

    def header_note(self, room: int) -> Line:
        """Count the problems of the list's scope, unless the list is not the cluster's."""
        if self.current_query is None or self.current_query.kind.provider != "k8s":
            return ()
        key_label = self.app.key_label("problems", "!")
        return problem_count(
            self.app.problems, self.table.rows.report, self._problem_scope, key_label, room
        )

    def all_healthy_notice(self) -> str:
        """Call the rows healthy only if a scan has covered every one, and they are current."""
        rows = self.table.rows
        is_covered = all(map(rows.report.covers, rows.all))
        if is_covered and self._connection is ConnectionState.LIVE:
            return super().all_healthy_notice()
        key_label = self.app.key_label("problems", "!")
        return f"No row shows a fault by itself, but not all were checked: {key_label} does that."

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
        detail_key = (row.address, row.uid) if row and self._detail.size else None
        if detail_key != self._detail_key:
            self._detail_key = detail_key
            self.spawn(partial(self._show_detail, detail_key and detail_key[0]), "detail")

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
            return kind is not None and ACTIONS_BY_ID[str(parameters[0])].applies_to(kind)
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
        action, table = ACTIONS_BY_ID[action_id], self.table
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

    def _show_problems(self) -> None:
        """Mark the rows, the sidebar and the header by the latest report."""
        report = self.app.problems.report(self._problem_scope)
        self._sidebar.show_counts(count_by_kind(report, self._problem_scope))
        self.table.judge_by(report)
        self.update_header()

    def _count_problems(self, query: Query | None) -> None:
        if query is self.current_query:
            self.app.problems.count(self._problem_scope)

    def _advice(self) -> str:
        """Say where to go from an empty list."""
        label = self.app.key_label
        problems = f"{label('problems', '!')} for problems in any namespace"
        if not self._other_scopes:
            return f"Press {label('new', 'n')} to make one, : to go elsewhere, or {problems}."
        return (
            f"There are some in {join_truncated(self._other_scopes)}. "
            f"Press {label('all_namespaces', '0')} for all namespaces, or {problems}."
        )

    async def _find_other_scopes(self, target: HasScopes, query: Query) -> None:
        with suppress(KconsoleError):  # Not everyone may look beyond their namespace.
            scopes = await target.scopes_with(query.kind)
            self._other_scopes = [scope for scope in scopes if scope != query.scope]
            self.show_connection(self._connection, self._problem)

    def _look_elsewhere_if_empty(self) -> None:
        """Ask once which namespaces have this kind, if the whole list of one namespace is empty."""
        query, target = self.current_query, self.target
        if self.table.rows.all or self._other_scopes is not None:
            return
        if query and query.scope and not query.labels and isinstance(target, HasScopes):
            self._other_scopes = []
            self.spawn(partial(self._find_other_scopes, target, query), "other_scopes")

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
            if update.connection in (ConnectionState.LIVE, ConnectionState.FORBIDDEN):
                self.call_after_refresh(self._count_problems, self.current_query)
        if update.connection is ConnectionState.LIVE:
            self._look_elsewhere_if_empty()
        if update.connection is ConnectionState.LIVE and self.table.current:
            self.table.tracked_address = self.table.current.address

    async def _show_detail(self, address: Address | None) -> None:
        """Keep a row's details in the side pane; None clears it."""
        self._detail.show([])
        target, query = self.target, self.current_query
        if not (address and target and query):
            return
        await asyncio.sleep(0.15)  # Not for every row that the cursor passes.
        heading: LinkedLine = (line((address.name, TextStyle.STRONG)), None)

        def show(lines: Sequence[LinkedLine]) -> None:
            self._detail.show_linked([heading, *lines[:_MAX_PANE_LINES]])

        try:
            if resource := await target.read(query.kind, address):
                await follow_details(self.app, target, resource, show, brief=True)
        except KconsoleError as error:
            show([(line((str(error), TextStyle.BAD)), None)])
