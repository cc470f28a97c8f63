"""Shows the list of any kind, kept current by a watch."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial

from textual.binding import Binding
from textual.widget import Widget

from kconsole.display.fleet import CONNECTION_LABELS, failing_contexts, fleet_caveat, fleet_status
from kconsole.display.lines import Line, TextStyle, line
from kconsole.display.problems import count_by_kind
from kconsole.model import aws_kinds
from kconsole.model.cluster import ClusterTarget, is_cluster
from kconsole.model.errors import KconsoleError
from kconsole.model.explorer import Target
from kconsole.model.resource import PARENT_SELECTOR, ConnectionState, Kind, Query, Row, TableUpdate
from kconsole.model.state import Address, TargetRef
from kconsole.tasks import keep_trying
from kconsole.tui.components.dialogs import choose_context
from kconsole.tui.components.list_page import ListPage
from kconsole.tui.core.keys import hotkey_bindings, key
from kconsole.tui.core.textual_internals import bind_first
from kconsole.tui.screens.browse.actions import ROW_ACTIONS, row_actions
from kconsole.tui.screens.browse.going_back import undo_or_roll_back
from kconsole.tui.screens.browse.history import ListHistory, Visit
from kconsole.tui.screens.browse.notices import empty_list_advice, empty_list_notice, problem_count
from kconsole.tui.screens.browse.selection import RowSelection
from kconsole.tui.screens.browse.side_panes import ListLayout
from kconsole.tui.widgets.row_filter import label_selector_of
from kconsole.tui.widgets.sidebar import Choice
from kconsole.workspace.listing import watch_fleet, watch_list
from kconsole.workspace.places import NUMBER_KEYS

_NUMBERED = "Go to the first favourite or recent namespace; 2 to 9 likewise"


class BrowseScreen(ListPage):
    """The console's main page: a live list of one kind, with side panes and row actions.

    A query's `scope` is its namespace, and empty for all. A fleet is several contexts in one list.
    """

    BINDINGS = [
        *(action.binding for action in ROW_ACTIONS if action.in_footer),
        key(
            "undo", "u", "undo", "undo", "Undo the last run, roll this row back, or uncordon a node"
        ),
        key(
            "all_namespaces", "0", "all_namespaces", "all", "Show all namespaces, or go back to one"
        ),
        *(
            key(
                f"namespace_{n}",
                str(n),
                f"namespace({n})",
                hint="",
                help=_NUMBERED * (n == 1),
                show=False,
            )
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

    def __init__(self, *, is_above_page: bool = False) -> None:
        """Create the main list; with `is_above_page`, one that is opened above another page.

        Closing such a list brings back the namespaces that were current when it was opened.
        """
        super().__init__()
        context = self.app.kube_context
        self._scopes_below = (context.namespace, context.several_scopes) if is_above_page else None
        self._actions = row_actions(self.app.workspace.settings)
        # The user's own hotkeys and commands, from the settings, win over the built-in keys.
        bind_first(self, hotkey_bindings(self.app.workspace.settings.hotkeys))
        bind_first(self, [each.binding for each in self._actions.values() if each.command])
        self.current_query: Query | None = None
        self.target: Target | None = None
        """The rows' cluster or AWS account; None while it connects, or if there are several."""
        self._fleet_connections: Mapping[str, ConnectionState] = {}
        """Each context's connection, if the list spans several clusters (a fleet); else empty."""
        self.is_placeholder = False
        """Whether it only fills in until the start-up command opens a list, so Esc skips it."""
        self._list_history = ListHistory()
        self._panes = ListLayout(self.pane, self.table, self._open_sidebar_choice)
        self._footer_drawn_for: tuple[str, str] | None = None
        """The target and namespace of the row for which the footer was drawn; None for no row."""
        self._connection, self._connection_error = ConnectionState.LOADING, ""
        self._last_single_namespace = ""  # Where the all-namespaces key goes back to.
        self._scanned_namespace = ""
        """The namespace whose problems are counted; empty for all."""
        self._other_namespaces_with_kind: Sequence[str] | None = None
        """The namespaces that have what an empty list lacks; None until that has been asked."""

    def on_mount(self) -> None:
        self.follow_problems(self._show_problems)

    def on_screen_suspend(self) -> None:
        """Let Esc return to this list once a page covers it, even if it was a start-up stand-in."""
        self.is_placeholder = False

    def on_resize(self) -> None:
        self._arrange_panes()

    @property
    def crumbs(self) -> list[str]:
        """Return the list's kind for the header, after the resource whose children it lists."""
        query = self.current_query
        return [*self._list_history.parent_of(query), self.crumb] if query else []

    @property
    def saved_sort_name(self) -> str:
        """Return the listed kind's type, under which its sort order is remembered."""
        return self.current_query.kind.type if self.current_query else ""

    def body(self) -> Iterable[Widget]:
        self._arrange_panes()
        yield self._panes.root

    def show(
        self, query: Query, *, cursor_on: Address | None = None, keep_for_back: bool = True
    ) -> None:
        """Watch and list a query, in place of the present list.

        With `keep_for_back`, Esc returns to the present list, unless that is a start-up stand-in.
        A namespaced query with no field selector also sets the namespace of later lists. Problem
        scans of other namespaces stop, and typed keys are queued until the watch first answers.
        """
        query = replace(query, custom_columns=self.app.workspace.settings.columns_of(query.kind))
        if self.current_query and (self.current_query != query or cursor_on):
            row = self.table.current
            visit = Visit(self.current_query, row.address if row else None)
            self._list_history.record(
                visit, keep_for_back=keep_for_back and not self.is_placeholder
            )
        self.current_query, self.target, self.is_placeholder = query, None, False
        self._last_single_namespace = query.scope or self._last_single_namespace
        if query.kind.scoped and not query.fields:
            context = self.app.kube_context
            context.namespace, context.several_scopes = query.scope, query.several_scopes
        self.table.clear(cursor_on)
        self._panes.detail.clear()
        self.restore_saved_sort()
        self._set_titles(query)
        self.target_labels, self._fleet_connections = [], {}  # The new watch fills these in.
        self.update_sidebar()
        self._other_namespaces_with_kind = None
        self.workers.cancel_group(self, "other_scopes")  # The search behind an empty list's hint.
        is_on_cluster = query.kind.provider == "k8s"
        self._scanned_namespace = query.scope if is_on_cluster else self.app.kube_context.namespace
        self.app.problem_scanner.leave_scope(self._scanned_namespace)
        self._show_problems()
        self.set_focus(self.table)
        self.spawn_watch(
            partial(self._watch_rows, query, rows_shown=self.app.typeahead.block()), name="rows"
        )
        self.show_connection(ConnectionState.LOADING)

    def query_for(self, kind: Kind) -> Query:
        """Build the query for a kind in the current namespaces.

        Node groups, add-ons and the like are narrowed to the context's EKS cluster, if it has one.
        """
        cluster = (
            kind in aws_kinds.CLUSTER_PARTS and self.app.workspace.targets.browsed_eks_cluster()
        )
        query = self.app.kube_context.query_for(kind)
        return replace(query, fields=PARENT_SELECTOR + cluster.name) if cluster else query

    def show_last_view(self) -> None:
        """Swap this list with the one shown before it, without adding a step for Esc to go back."""
        if visit := self._list_history.last:
            self.show(visit.query, cursor_on=visit.cursor_on, keep_for_back=False)

    def update_sidebar(self) -> None:
        """Fill the sidebar with the context's kinds and numbered namespaces."""
        if self.current_query:
            self._panes.kinds.show_kinds(self.current_query.kind)

    def reset(self) -> None:
        """Stop the watch, and clear the rows, header and history, since the context has changed."""
        self.workers.cancel_group(self, "rows")
        self.current_query, self.target, self._list_history = None, None, ListHistory()
        self.crumb, self.namespace_label = "", ""
        self.target_labels, self._fleet_connections = [], {}
        self.table.clear()
        self.show_connection(ConnectionState.LOADING)

    def show_connection(self, connection: ConnectionState, problem: str = "") -> None:
        """Show whether the rows are current, in the header and in place of an empty list."""
        self._connection, self._connection_error = connection, problem
        fleet = self._fleet_connections
        self.connection_status = fleet_status(fleet) if fleet else CONNECTION_LABELS[connection]
        self.table.stale = connection in (ConnectionState.STALE, ConnectionState.FORBIDDEN)
        self.table.stale_targets = failing_contexts(fleet)
        what = f"{self.subject} in {self.namespace_label}" if self.namespace_label else self.subject
        namespace = self.current_query.scope if self.current_query else ""
        advice = self.app.kube_context.unknown_namespace_hint(namespace)
        advice = advice or empty_list_advice(self.app, self._other_namespaces_with_kind or ())
        self.empty_notice = empty_list_notice(what, advice, connection, problem, fleet)
        self.table.redraw()
        self.update_header()
        self.refresh_bindings()

    def header_note(self, room: int) -> Line:
        """Write the header's count of problems in the list's namespace; nothing for AWS kinds.

        With several contexts and no count yet, name the key that starts a scan.
        """
        if self.current_query is None or self.current_query.kind.provider != "k8s":
            return ()
        key_label = self.app.key_label("problems", default="!")
        report, scope = self.table.rows.report, self._scanned_namespace
        count = problem_count(self.app.problem_scanner, report, scope, key_label, room)
        hint = f"{key_label} checks for problems  "
        needs_hint = self._fleet_connections and not count and len(hint) <= room
        return line((hint, TextStyle.MUTED)) if needs_hint else count

    def all_healthy_notice(self) -> str:
        """Say that nothing is unhealthy only if the rows are live, and a scan covered them all."""
        rows = self.table.rows
        is_covered = all(map(rows.report.covers, rows.all))
        connections = {self._connection, *self._fleet_connections.values()}
        if is_covered and connections == {ConnectionState.LIVE}:
            return super().all_healthy_notice()
        key_label = self.app.key_label("problems", default="!")
        return f"No row shows a fault by itself, but not all were checked: {key_label} does that."

    def footnote(self) -> Line:
        """Say why the list is stale or incomplete, or else why the cursor's row is unhealthy."""
        if self._fleet_connections:
            return (
                fleet_caveat(self._fleet_connections, self._connection_error) or super().footnote()
            )
        # A list that is both stale and empty already shows the error in place of its rows.
        if self._connection_error and (self.table.rows.all or not self.table.stale):
            caveat = "stale" if self.table.stale else "incomplete"
            return line((f"{caveat}: {self._connection_error}", TextStyle.BAD))
        return super().footnote()

    def update_title(self) -> None:
        """Update the title, the side panes and the footer for the rows and the cursor."""
        super().update_title()
        row = self.table.current
        # A list with no rows loses its detail pane, so wait until it is known to be empty.
        if self.table.rows.all or self._connection is not ConnectionState.LOADING:
            self._arrange_panes()
        if (
            row
            and self.current_query
            and self._panes.detail.display
            and (target := self._row_target)
        ):
            self._panes.detail.follow(target, self.current_query.kind, row)
        else:
            self._panes.detail.clear()
        # The footer's keys depend on the user's rights, which differ by cluster and namespace.
        place = (row.address.target, row.address.scope) if row else None
        if place != self._footer_drawn_for:
            self._footer_drawn_for = place
            self.refresh_bindings()

    def footer_label(self, binding: Binding) -> str:
        """Return a key's footer label; empty if it needs a row, or a right that the user lacks."""
        query, row = self.current_query, self.table.current
        if query is None:
            return binding.description
        scope = (row.address.scope if row else query.scope) if query.kind.scoped else ""
        target = row.address.target if row else ""
        if action := self._actions.get(str(binding.id)):
            lacks_row = action.needs_row and row is None
            return "" if lacks_row else action.footer_label(self.app, query.kind, scope, target)
        if binding.id == "undo":
            verbs = ("create", "patch", "delete")  # An undo may need any one of these.
            if not any(self.app.may_use_verb(verb, query.kind, scope, target) for verb in verbs):
                return ""
            return "uncordon/undo" if "uncordon" in query.kind.actions else "undo"
        return binding.description

    def filter_by(self, text: str) -> None:
        """Filter by text. A label selector is left for the server, when it is entered."""
        super().filter_by(text if label_selector_of(text) is None else "")

    def filter_entered(self, text: str) -> None:
        """Add the filter to the watch's label selector, if it is one: `-l app` or `app=web`."""
        if (selector := label_selector_of(text)) is not None and (query := self.current_query):
            labels = ",".join(filter(None, [query.labels, selector]))
            self.show(replace(query, labels=labels))

    def leave(self) -> None:
        """Go back to the list before, or to the page below; on the first list, say how to quit."""
        if self._list_history.back_stack:
            visit = self._list_history.back_stack.pop()
            self.show(visit.query, cursor_on=visit.cursor_on, keep_for_back=False)
        elif self._scopes_below is not None:  # This list was opened above another page.
            context = self.app.kube_context
            context.namespace, context.several_scopes = self._scopes_below
            super().leave()
        else:
            self.app.show_toast("To quit, type :q or press ctrl+c.")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer row actions and "all namespaces" only once connected, and if they fit the kind.

        "All namespaces" also applies to parts of an EKS cluster, where it means all clusters.
        """
        is_connected = self.target or self._fleet_connections  # To one cluster, or to several.
        kind = self.current_query.kind if self.current_query and is_connected else None
        if action == "row_action":
            return kind is not None and self._actions[str(parameters[0])].applies_to(kind)
        if action == "all_namespaces":
            return kind is not None and (kind.scoped or kind in aws_kinds.CLUSTER_PARTS)
        return True

    def action_all_namespaces(self) -> None:
        """Switch between all namespaces and the last one.

        For node groups, add-ons and the like, switch between all EKS clusters and the context's.
        """
        query = self.current_query
        if query and query.kind in aws_kinds.CLUSTER_PARTS:
            narrow = "" if query.fields else self.query_for(query.kind).fields
            self.show(replace(query, fields=narrow), keep_for_back=False)
        elif query:
            scope = "" if query.scope or query.several_scopes else self._last_single_namespace
            self.show(replace(query, scope=scope, several_scopes=()), keep_for_back=False)

    def action_namespace(self, number: int) -> None:
        """Go to the namespace on a number key, or say which keys have one."""
        names = self.app.kube_context.numbered_namespaces
        if number <= len(names):
            return self._open_sidebar_choice(names[number - 1])
        known = "".join(f"{n} is {name}. " for n, name in enumerate(names, 1))
        return self.app.show_toast(f"{known}A namespace gets a number once you visit it, with :ns.")

    def action_sort_usage(self, title: str) -> None:
        """Sort by the CPU or MEM column, the highest first; if sorted so already, reverse."""
        if title not in (column.title for column in self.table.rows.columns):
            return self.app.show_toast("There are no usage figures for this list.")
        # A first sort ascends, and a second one reverses it.
        if self.table.rows.order != title:
            self.table.sort_by(title)
        return self.table.sort_by(title)

    def action_side_panes(self) -> None:
        self._panes.toggle()
        self._arrange_panes()
        self.update_title()

    def action_undo(self) -> None:
        """Uncordon the cursor's node, or plan to undo the last run or to roll a workload back."""
        if self.current_query and (self.target or self._fleet_connections):
            row = self.table.current
            choose = partial(
                undo_or_roll_back,
                self.app,
                self._row_target,
                self.current_query,
                row.address if row else None,
                run_row_action=self.action_row_action,
                # If the user is asked which is meant, an unhealthy row's rollback is offered first.
                is_unhealthy=row is not None and self.table.rows.health_of(row).is_unhealthy,
            )
            self.spawn(choose, cancel_earlier="action", block_keys=True)

    def action_row_action(self, action_id: str) -> None:
        """Run a row action, such as edit, scale or logs, on the rows that are selected now."""
        action, table, target = self._actions[action_id], self.table, self._row_target
        if not self.current_query or (action.needs_row and not table.current):
            return
        selection_on = partial(  # It still takes the cluster or account to act on.
            RowSelection,
            self.app,
            action_id,
            query=self.current_query,
            cursor_row=table.current,
            rows=table.selected_rows,
            shown_rows=list(table.rows.shown),
            has_marks=bool(table.rows.marked),
            show_list=partial(self._show_children, self.current_query.kind, table.current),
        )

        async def run_where_chosen() -> None:
            """Ask on which of the list's several clusters to run an action that needs no row."""
            question = f"{action.hint.capitalize()}: on which cluster?"
            if name := await choose_context(self.app, question, target.label if target else ""):
                await action.run(selection_on(await self.app.workspace.targets.on(name).open()))

        if self._fleet_connections and not action.needs_row:
            self.spawn(run_where_chosen, cancel_earlier="action", block_keys=True)
        elif target:
            self.spawn(
                partial(action.run, selection_on(target)), cancel_earlier="action", block_keys=True
            )

    @property
    def _row_target(self) -> Target | None:
        """Return the list's cluster or account; if it spans several, that of the cursor's row."""
        if self._fleet_connections and (row := self.table.current):
            return self.app.workspace.targets.get(TargetRef("k8s", row.address.target))
        return self.target

    def _set_titles(self, query: Query) -> None:
        """Name a query's kind, selectors and namespaces in the table, its pane and the header."""
        # An empty title hides the namespace column, which a list of one namespace does not need.
        self.table.scope_title = "" if query.kind.scoped and query.scope else query.kind.scope_title
        self.crumb = query.kind.title
        self.subject = " ".join(filter(None, [query.kind.title, query.labels, query.fields]))
        self.namespace_label = ""
        if query.kind.scoped:
            self.namespace_label = ",".join(query.several_scopes) or query.scope or "all namespaces"

    def _open_sidebar_choice(self, choice: Choice) -> None:
        """List the kind, or switch to the namespace, that was picked in the sidebar."""
        if isinstance(choice, Kind):
            self.show(self.query_for(choice))
        elif (query := self.current_query) and query.kind.scoped:
            self.show(Query(query.kind, choice), keep_for_back=False)
        else:
            self.app.run_command(f"ns {choice}")

    def _show_children(self, kind: Kind, parent: Row | None, query: Query) -> None:
        """List a resource's children, such as a Deployment's pods, on the resource's cluster.

        If the query selects by labels or fields, the header names the parent, whose kind is `kind`.
        """
        if parent and (query.labels or query.fields):
            query = replace(query, context=self.app.kube_context.fleet_context_of(parent.address))
            self._list_history.set_parent(query, kind.title, parent.address.name)
        self.show(query)

    def _remember_list(self, query: Query) -> None:
        """Note a loaded list as the one to reopen next time, and give its namespace a number key.

        Only the main list is noted, and only without selectors. A namespace gets a key only if it
        is known to exist.
        """
        context = self.app.kube_context
        if query.kind.provider != "k8s":
            return
        is_main_list = self._scopes_below is None  # Any other lies above another page.
        if is_main_list and not (query.labels or query.fields):
            context.remember_list(query)
        if self.table.rows.all or query.scope in context.namespaces:
            context.assign_number_key(query.scope)
        self.app.save_view_state_soon()
        self.update_sidebar()

    def _arrange_panes(self) -> None:
        """Show the side panes that fit. Once the watch is live, the sidebar may load its kinds."""
        self._panes.update(is_live=self._connection is ConnectionState.LIVE)

    def _show_problems(self) -> None:
        """Mark the rows, the sidebar and the header with the problems that the scan has found."""
        several = self.current_query.several_scopes if self.current_query else ()
        scopes = several or (self._scanned_namespace,)
        report = self.app.problem_scanner.report(scope="").within(*scopes)
        self._panes.kinds.sidebar.show_counts(count_by_kind(report, *scopes))
        self.table.update_health(report)
        self.update_header()

    def _count_problems(self, query: Query | None) -> None:
        """Start the scan behind the header's count, unless another list is shown by now."""
        if query is self.current_query:
            self.app.problem_scanner.count(self._scanned_namespace)

    async def _find_other_scopes(self, target: ClusterTarget, query: Query) -> None:
        """Find the other namespaces that have this kind, and name them in the empty list."""
        with suppress(KconsoleError):  # Not everyone may look beyond their namespace.
            scopes = await target.scopes_with(query.kind)
            self._other_namespaces_with_kind = [scope for scope in scopes if scope != query.scope]
            # The connection is unchanged; this rewrites the empty list's notice with those names.
            self.show_connection(self._connection, self._connection_error)

    def _look_elsewhere_if_empty(self) -> None:
        """Ask once which namespaces have this kind, if the whole list of one namespace is empty."""
        query, target = self.current_query, self.target
        if self.table.rows.all or self._other_namespaces_with_kind is not None:
            return
        if query and query.scope and not query.labels and target and is_cluster(target):
            self._other_namespaces_with_kind = []  # No longer None, so it is not asked again.
            self.spawn(
                partial(self._find_other_scopes, target, query), cancel_earlier="other_scopes"
            )

    async def _watch_rows(self, query: Query, rows_shown: asyncio.Event) -> None:
        """Feed the table from a watch, reconnecting for ever. Set the event at the first answer."""

        async def feed_table() -> None:
            targets = self.app.workspace.targets
            if targets.fleet and query.kind.provider == "k8s":  # Several contexts are selected.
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

        def show_error(error: KconsoleError) -> None:
            self.show_connection(ConnectionState.STALE, str(error))
            rows_shown.set()

        try:
            await keep_trying(feed_table, show_error)
        finally:
            rows_shown.set()

    def _apply_update(self, update: TableUpdate) -> None:
        """Apply a watch's changed rows to the table, and follow any change of its connection.

        Once the list is live, remember it as the one to reopen, and tie the cursor to its row as
        others come and go. Its namespace's problems are counted even if the list is forbidden.
        """
        if update.columns is not None:
            self.table.rows.set_columns(update.columns)
        old_connection = self._connection, self._connection_error, self._fleet_connections
        new_connection = update.connection, update.problem, update.contexts
        self._fleet_connections = update.contexts
        self.table.update(update.rows, update.gone)
        if old_connection != new_connection or update.columns is not None:
            self.show_connection(update.connection, update.problem)
            if update.connection in (ConnectionState.LIVE, ConnectionState.FORBIDDEN):
                self.call_after_refresh(self._count_problems, self.current_query)
            if update.connection is ConnectionState.LIVE and self.current_query:
                self._remember_list(self.current_query)
        if update.connection is ConnectionState.LIVE:
            self._look_elsewhere_if_empty()
        if update.connection is ConnectionState.LIVE and self.table.current:
            self.table.tracked_address = self.table.current.address
