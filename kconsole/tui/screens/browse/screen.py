"""Shows the list of any kind, kept current by a watch."""

import asyncio
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial

from textual.binding import Binding
from textual.widget import Widget

from kconsole.display.fleet import fleet_caveat, fleet_status, silent
from kconsole.display.lines import Line, TextStyle, line
from kconsole.display.problems import count_by_kind
from kconsole.model import aws_kinds
from kconsole.model.cluster import ClusterTarget, is_cluster
from kconsole.model.errors import KconsoleError
from kconsole.model.explorer import Target
from kconsole.model.resource import PARENT_SELECTOR, ConnectionState, Kind, Query, Row, TableUpdate
from kconsole.model.state import Address, TargetRef
from kconsole.model.text import join_truncated
from kconsole.tui.components.dialogs import choose_context
from kconsole.tui.components.list_page import ListPage
from kconsole.tui.core.keys import hotkey_bindings, key
from kconsole.tui.core.textual_internals import bind_first
from kconsole.tui.screens.browse import side_panes
from kconsole.tui.screens.browse.actions import ROW_ACTIONS, row_actions
from kconsole.tui.screens.browse.detail_pane import DetailPane
from kconsole.tui.screens.browse.going_back import undo_or_roll_back
from kconsole.tui.screens.browse.kinds_pane import KindsPane
from kconsole.tui.screens.browse.problem_count import problem_count
from kconsole.tui.screens.browse.selection import RowSelection
from kconsole.tui.widgets.pane import Group
from kconsole.tui.widgets.sidebar import Choice
from kconsole.workspace.listing import RETRY_SECONDS, watch_fleet, watch_list
from kconsole.workspace.places import NUMBER_KEYS

_LABEL_SELECTOR = re.compile(r"-l\s*(.*)|(?!.*(?:\(\?|[<>]))(.*(?:=|\s(?:not)?in\s*\().*)")
_CONNECTION_LABELS = {
    ConnectionState.LOADING: ("◐ loading", TextStyle.BUSY),
    ConnectionState.LIVE: ("● live", TextStyle.GOOD),
    ConnectionState.STALE: ("✖ disconnected", TextStyle.BAD),
    ConnectionState.FORBIDDEN: ("✖ forbidden", TextStyle.BAD),
}
_NUMBERED = "Go to the first favourite or recent namespace; 2 to 9 likewise"


class BrowseScreen(ListPage):
    BINDINGS = [
        *(action.binding for action in ROW_ACTIONS if action.in_footer),
        key(
            "undo", "u", "undo", "undo", "Undo the last run, roll this row back, or uncordon a node"
        ),
        key(
            "all_namespaces", "0", "all_namespaces", "all", "Show all namespaces, or go back to one"
        ),
        *(
            key(f"namespace_{n}", str(n), f"namespace({n})", "", _NUMBERED * (n == 1), show=False)
            for n in range(1, NUMBER_KEYS + 1)
        ),
        *(action.binding for action in ROW_ACTIONS if not action.in_footer),
        key(
            "sort_cpu", "C", "sort_usage('CPU')", "sort", "Sort by CPU, the most first", show=False
        ),
        key(
            "sort_memory", "M", "sort_usage('MEM')", "sort", "Sort by memory, likewise", show=False
        ),
        key("side_panes", "z", "side_panes", "panes", "Hide or show the side panes", show=False),
    ]

    def __init__(self, *, namespace_below: str | None = None) -> None:
        """Create the first list or, given the namespace to return to, one above another page."""
        super().__init__()
        self._namespace_below = namespace_below
        self._actions = row_actions(self.app.workspace.settings)
        bind_first(self, hotkey_bindings(self.app.workspace.settings.hotkeys))
        bind_first(self, [each.binding for each in self._actions.values() if each.command])
        self.current_query: Query | None = None
        self.target: Target | None = None
        """That of all the rows; None while it connects, and in a fleet's list."""
        self._contexts: Mapping[str, ConnectionState] = {}
        """In a fleet's list, how each cluster stands; else empty."""
        self.is_stand_in = False
        """Whether the list is shown only until the starting view opens, and so is no way back."""
        self._back_stack: list[tuple[Query, Address | None]] = []
        self._holders: dict[Query, tuple[str, str]] = {}
        """For each list of what one resource holds, the title of its kind and its name."""
        self._kinds = KindsPane(self._pick)
        self._detail = DetailPane()
        self._list_and_detail = Group(self.pane, self._detail, id="list-and-detail")
        self._side_panes: side_panes.SidePanes | None = None
        self._side_panes_wanted: bool | None = None
        self._last_view: tuple[Query, Address | None] | None = None
        self._hints_are_for: tuple[str, str] | None = None
        """The target and namespace of the row for which the footer was drawn; None for no row."""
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

    def on_screen_suspend(self) -> None:
        self.is_stand_in = False

    def on_resize(self) -> None:
        self._arrange_panes()

    @property
    def crumbs(self) -> list[str]:
        query = self.current_query
        return [*self._holders.get(_plain(query), ()), self.crumb] if query else []

    @property
    def view_name(self) -> str:
        return self.current_query.kind.type if self.current_query else ""

    def body(self) -> Iterable[Widget]:
        self.pane.around(self.table)
        self._arrange_panes()
        yield Group(self._kinds, self._list_and_detail, id="beside-kinds")

    def show(
        self, query: Query, *, cursor_on: Address | None = None, keep_for_back: bool = True
    ) -> None:
        """Watch and list a query. With `keep_for_back`, Esc returns to the present list."""
        query = replace(query, custom_columns=self.app.workspace.settings.columns_of(query.kind))
        if self.current_query and (self.current_query != query or cursor_on):
            row = self.table.current
            self._last_view = self.current_query, row.address if row else None
            if keep_for_back and not self.is_stand_in:
                self._back_stack = [*self._back_stack[-20:], self._last_view]
        self.current_query, self.target, self.is_stand_in = query, None, False
        self._last_namespace = query.scope or self._last_namespace
        if query.kind.scoped and not query.fields:
            context = self.app.kube_context
            context.namespace, context.several_scopes = query.scope, query.several_scopes
        self.table.clear(cursor_on)
        self._detail.clear()
        self.recall_sort()
        self.table.scope_title = "" if query.kind.scoped and query.scope else query.kind.scope_title
        self.crumb = query.kind.title
        self.subject = " ".join(filter(None, [query.kind.title, query.labels, query.fields]))
        self.namespace_label = ""
        if query.kind.scoped:
            self.namespace_label = ",".join(query.several_scopes) or query.scope or "all namespaces"
        self.target_labels, self._contexts = [], {}
        self.list_kinds()
        self._other_scopes = None
        self.workers.cancel_group(self, "other_scopes")
        is_on_cluster = query.kind.provider == "k8s"
        self._problem_scope = query.scope if is_on_cluster else self.app.kube_context.namespace
        self.app.problems.leave_scope(self._problem_scope)
        self._show_problems()
        self.set_focus(self.table)
        self.keep_current(partial(self._watch_rows, query, self.app.typeahead.block()), "rows")
        self.show_connection(ConnectionState.LOADING)

    def query_for(self, kind: Kind) -> Query:
        """Build the query for a kind in the current namespaces, or in the context's EKS cluster."""
        cluster = (
            kind in aws_kinds.CLUSTER_PARTS and self.app.workspace.targets.browsed_eks_cluster()
        )
        query = self.app.kube_context.query_for(kind)
        return replace(query, fields=PARENT_SELECTOR + cluster.name) if cluster else query

    def show_last_view(self) -> None:
        """Swap this list with the one that was shown before it."""
        if self._last_view:
            query, address = self._last_view
            self.show(query, cursor_on=address, keep_for_back=False)

    def list_kinds(self) -> None:
        """Fill the sidebar with the context's kinds and numbered namespaces."""
        if self.current_query:
            self._kinds.show_kinds(self.current_query.kind)

    def reset(self) -> None:
        """Forget what was shown: it belongs to another context."""
        self.workers.cancel_group(self, "rows")
        self.current_query, self.target, self._back_stack, self.target_labels = None, None, [], []
        self._last_view, self.crumb, self.namespace_label, self._holders = None, "", "", {}
        self._contexts = {}
        self.table.clear()
        self.show_connection(ConnectionState.LOADING)

    def show_connection(self, connection: ConnectionState, problem: str = "") -> None:
        """Show whether the rows are current, in the header and in place of an empty list."""
        self._connection, self._problem = connection, problem
        self.connection_status = line(_CONNECTION_LABELS[connection])
        self.table.stale = connection in (ConnectionState.STALE, ConnectionState.FORBIDDEN)
        self.table.stale_targets = silent(self._contexts)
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
        if self._contexts:
            self.connection_status = fleet_status(self._contexts)
        if caveat := self._contexts and fleet_caveat(self._contexts, problem):
            live = [name for name, state in self._contexts.items() if state is ConnectionState.LIVE]
            none = f"No {what} on {join_truncated(live)}. " if live else ""
            self.empty_notice = (*line((none, TextStyle.MUTED)), *caveat)
        self.table.redraw()
        self.update_header()
        self.refresh_bindings()

    def header_note(self, room: int) -> Line:
        """Count the problems of the list's scope, unless the list is not the cluster's."""
        if self.current_query is None or self.current_query.kind.provider != "k8s":
            return ()
        key_label = self.app.key_label("problems", "!")
        report, scope = self.table.rows.report, self._problem_scope
        count = problem_count(self.app.problems, report, scope, key_label, room)
        hint = f"{key_label} checks for problems  "
        needs_hint = self._contexts and not count and len(hint) <= room
        return line((hint, TextStyle.MUTED)) if needs_hint else count

    def all_healthy_notice(self) -> str:
        """Call the rows healthy only if a scan has covered every one, and they are current."""
        rows = self.table.rows
        is_covered = all(map(rows.report.covers, rows.all))
        if is_covered and {self._connection, *self._contexts.values()} == {ConnectionState.LIVE}:
            return super().all_healthy_notice()
        key_label = self.app.key_label("problems", "!")
        return f"No row shows a fault by itself, but not all were checked: {key_label} does that."

    def footnote(self) -> Line:
        """Say first of all why the list is stale or incomplete."""
        if self._contexts:
            return fleet_caveat(self._contexts, self._problem) or super().footnote()
        if self._problem and (self.table.rows.all or not self.table.stale):
            caveat = "stale" if self.table.stale else "incomplete"
            return line((f"{caveat}: {self._problem}", TextStyle.BAD))
        return super().footnote()

    def update_title(self) -> None:
        """Also bring the side panes and the footer into line with the rows."""
        super().update_title()
        row = self.table.current
        if self.table.rows.all or self._connection is not ConnectionState.LOADING:
            self._arrange_panes()
        if row and self.current_query and self._detail.display and (target := self._row_target):
            self._detail.follow(target, self.current_query.kind, row)
        else:
            self._detail.clear()
        if (
            place := (row.address.target, row.address.scope) if row else None
        ) != self._hints_are_for:
            self._hints_are_for = place
            self.refresh_bindings()

    def word_for(self, binding: Binding) -> str:
        query, row = self.current_query, self.table.current
        if query is None:
            return binding.description
        scope = (row.address.scope if row else query.scope) if query.kind.scoped else ""
        target = row.address.target if row else ""
        if action := self._actions.get(str(binding.id)):
            has_subject = row is not None or not action.needs_row
            return (
                self.app.word_for_row_action(action.id, query.kind, scope, target)
                if has_subject
                else ""
            )
        if binding.id == "undo":
            verbs = ("create", "patch", "delete")
            word = "uncordon/undo" if "uncordon" in query.kind.actions else "undo"
            return (
                word if any(self.app.may(verb, query.kind, scope, target) for verb in verbs) else ""
            )
        return binding.description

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
        kind = (
            self.current_query.kind
            if self.current_query and (self.target or self._contexts)
            else None
        )
        if action == "row_action":
            return kind is not None and self._actions[str(parameters[0])].applies_to(kind)
        if action == "all_namespaces":
            return kind is not None and (kind.scoped or kind in aws_kinds.CLUSTER_PARTS)
        return True

    def action_all_namespaces(self) -> None:
        query = self.current_query
        if query and query.kind in aws_kinds.CLUSTER_PARTS:
            narrow = "" if query.fields else self.query_for(query.kind).fields
            self.show(replace(query, fields=narrow), keep_for_back=False)
        elif query:
            scope = "" if query.scope or query.several_scopes else self._last_namespace
            self.show(replace(query, scope=scope, several_scopes=()), keep_for_back=False)

    def action_namespace(self, number: int) -> None:
        names = self.app.kube_context.numbered_namespaces
        if number <= len(names):
            return self._pick(names[number - 1])
        known = "".join(f"{n} is {name}. " for n, name in enumerate(names, 1))
        return self.app.show_toast(f"{known}A namespace gets a number once you visit it, with :ns.")

    def action_sort_usage(self, title: str) -> None:
        if title not in (column.title for column in self.table.rows.columns):
            return self.app.show_toast("There are no usage figures for this list.")
        if self.table.rows.order != title:
            self.table.sort_by(title)
        return self.table.sort_by(title)

    def action_side_panes(self) -> None:
        self._side_panes_wanted = self._side_panes == side_panes.SidePanes()
        self._arrange_panes()
        self.update_title()

    def action_undo(self) -> None:
        if self.current_query and (self.target or self._contexts):
            row = self.table.current
            choose = partial(
                undo_or_roll_back,
                self.app,
                self._row_target,
                self.current_query,
                row.address if row else None,
                run_row_action=self.action_row_action,
                is_unhealthy=row is not None and self.table.rows.health_of(row).is_unhealthy,
            )
            self.spawn(choose, "action", block_keys=True)

    def action_row_action(self, action_id: str) -> None:
        """Run one of `ROW_ACTIONS` on the rows that are selected now."""
        action, table, target = self._actions[action_id], self.table, self._row_target
        if not self.current_query or (action.needs_row and not table.current):
            return
        select = partial(
            RowSelection,
            self.app,
            action_id,
            query=self.current_query,
            cursor_row=table.current,
            rows=table.selected_rows,
            shown_rows=list(table.rows.shown),
            has_marks=bool(table.rows.marked),
            show_list=partial(self._show_within, self.current_query.kind, table.current),
        )

        async def run_where_chosen() -> None:
            question = f"{action.hint.capitalize()}: on which cluster?"
            if name := await choose_context(self.app, question, target.label if target else ""):
                await action.run(select(await self.app.workspace.targets.on(name).open()))

        if self._contexts and not action.needs_row:
            self.spawn(run_where_chosen, "action", block_keys=True)
        elif target:
            self.spawn(partial(action.run, select(target)), "action", block_keys=True)

    @property
    def _row_target(self) -> Target | None:
        """Return the target of the cursor's row, or of the whole list; None if there is neither."""
        if self._contexts and (row := self.table.current):
            return self.app.workspace.targets.get(TargetRef("k8s", row.address.target))
        return self.target

    def _pick(self, choice: Choice) -> None:
        if isinstance(choice, Kind):
            self.show(self.query_for(choice))
        elif (query := self.current_query) and query.kind.scoped:
            self.show(Query(query.kind, choice), keep_for_back=False)
        else:
            self.app.run_command(f"ns {choice}")

    def _show_within(self, kind: Kind, holder: Row | None, query: Query) -> None:
        if holder and (query.labels or query.fields):
            query = replace(query, context=self.app.kube_context.within(holder.address))
            self._holders[_plain(query)] = kind.title, holder.address.name
        self.show(query)

    def _remember(self, query: Query) -> None:
        """Keep a list that has loaded as the context's place, and bring the sidebar up to date."""
        context = self.app.kube_context
        if query.kind.provider != "k8s":
            return
        if self._namespace_below is None and not (query.labels or query.fields):
            context.remember(query)
        if self.table.rows.all or query.scope in context.namespaces:
            context.number(query.scope)
        self.app.save_places_soon()
        self.list_kinds()

    def _arrange_panes(self) -> None:
        wanted = False if self.table.shows_all_columns else self._side_panes_wanted
        panes = side_panes.arrange(self.app.size, self.table.full_width, wanted=wanted)
        if not self.table.rows.all:
            panes = side_panes.SidePanes(panes.has_sidebar)
        if panes.has_sidebar and self._connection is ConnectionState.LIVE:
            self._kinds.find_kinds_in_use()
        if panes != self._side_panes:
            self._side_panes = panes
            if self._kinds.sidebar.has_focus and not panes.has_sidebar:
                self.set_focus(self.table)
            self._kinds.display, self._detail.display = panes.has_sidebar, panes.has_detail
            self._detail.styles.width = panes.detail_width or None
            self._list_and_detail.set_class(panes.detail_is_below, "stacked")

    def _show_problems(self) -> None:
        """Mark the rows, the sidebar and the header by the latest report."""
        several = self.current_query.several_scopes if self.current_query else ()
        scopes = several or (self._problem_scope,)
        report = self.app.problems.report("").within(*scopes)
        self._kinds.sidebar.show_counts(count_by_kind(report, *scopes))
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

    async def _find_other_scopes(self, target: ClusterTarget, query: Query) -> None:
        with suppress(KconsoleError):  # Not everyone may look beyond their namespace.
            scopes = await target.scopes_with(query.kind)
            self._other_scopes = [scope for scope in scopes if scope != query.scope]
            self.show_connection(self._connection, self._problem)

    def _look_elsewhere_if_empty(self) -> None:
        """Ask once which namespaces have this kind, if the whole list of one namespace is empty."""
        query, target = self.current_query, self.target
        if self.table.rows.all or self._other_scopes is not None:
            return
        if query and query.scope and not query.labels and target and is_cluster(target):
            self._other_scopes = []
            self.spawn(partial(self._find_other_scopes, target, query), "other_scopes")

    async def _watch_rows(self, query: Query, rows_shown: asyncio.Event) -> None:
        """Feed the table from a watch, reconnecting for ever. Set the event at the first answer."""
        try:
            while True:
                try:
                    targets = self.app.workspace.targets
                    if targets.fleet and query.kind.provider == "k8s":
                        self.target_labels = [query.context] if query.context else []
                        watch = watch_fleet(targets, query)
                    else:
                        target = await targets.open(targets.browsed(query.kind.provider))
                        self.target, self.target_labels = target, [target.label]
                        watch = watch_list(target, query)
                    async with aclosing(watch) as updates:
                        async for update in updates:
                            self._apply_update(update)
                            if update.rows or update.connection is not ConnectionState.LOADING:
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
        before, self._contexts = (self._connection, self._problem, self._contexts), update.contexts
        self.table.update(update.rows, update.gone)
        if (
            before != (update.connection, update.problem, update.contexts)
            or update.columns is not None
        ):
            self.show_connection(update.connection, update.problem)
            if update.connection in (ConnectionState.LIVE, ConnectionState.FORBIDDEN):
                self.call_after_refresh(self._count_problems, self.current_query)
            if update.connection is ConnectionState.LIVE and self.current_query:
                self._remember(self.current_query)
        if update.connection is ConnectionState.LIVE:
            self._look_elsewhere_if_empty()
        if update.connection is ConnectionState.LIVE and self.table.current:
            self.table.tracked_address = self.table.current.address


def _plain(query: Query) -> Query:
    return replace(query, custom_columns=())
