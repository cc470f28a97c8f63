"""Shows the apps and Helm's releases with their health, and the members of one.

An app is what `kconsole apply --app NAME` installs, and its members are the objects in it.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from kconsole.display.apps import app_cells, app_type
from kconsole.display.fleet import FleetConnections, fleet_status
from kconsole.display.lines import LOADING, Line, TextStyle, line
from kconsole.display.row_health import RowHealth, row_health
from kconsole.model.errors import KconsoleError
from kconsole.model.health import Health, Readiness
from kconsole.model.problem import OwnSymptom, Severity
from kconsole.model.release import (
    AppListing,
    AppMember,
    InstalledApp,
    InstalledChart,
    ReleaseRequest,
)
from kconsole.model.resource import Column, Importance, Row
from kconsole.model.state import Address
from kconsole.model.text import join_truncated
from kconsole.tui.components.list_page import ALL_NAMESPACES, ListPage
from kconsole.tui.core.keys import key
from kconsole.tui.screens.app_revisions import AppRevisionsScreen
from kconsole.workspace.listing import CONTEXT_COLUMN
from kconsole.workspace.releases import CHARTS_AT_ONCE, list_apps, with_charts

_REFRESH_SECONDS = 5
_APP_COLUMNS = (
    Column("TYPE"),
    Column("REV", Importance.ESSENTIAL),
    Column("STATUS", Importance.ESSENTIAL),
    Column("CHART", Importance.ESSENTIAL, keeps_end=True),
    Column("APP VERSION"),
    Column("HEALTH", Importance.ESSENTIAL, main=True),
)
_MEMBER_COLUMNS = (Column("KIND", Importance.ESSENTIAL), Column("HEALTH", main=True))

_RevisionKey = tuple[str, str, str, int, float]


class _AppListPage(ListPage):
    """A page that reads the apps of a namespace again every few seconds."""

    needs_full_scan = True
    all_kinds = False

    def __init__(self, subject: str, scope: str, contexts: Sequence[str]) -> None:
        """Take a title, a namespace (empty for all), and contexts; `[""]` is the selected one."""
        super().__init__(subject)
        self._namespace = scope
        self._listings_by_context: dict[str, AppListing] = {}
        self._connections = FleetConnections(contexts)
        self._is_fleet = "" not in contexts  # A fleet is a set of contexts that are shown together.
        self._contexts_being_read: set[str] = set()

    @property
    def installed(self) -> list[InstalledApp]:
        """Return the apps of every context, as last read."""
        return [app for listing in self._listings_by_context.values() for app in listing.apps]

    def on_mount(self) -> None:
        """Follow the problem scan, and poll; a third as often when every kind must be listed."""
        self.follow_problems(self.redraw)
        self.set_interval(_REFRESH_SECONDS * (3 if self.all_kinds else 1), self._poll)

    def on_screen_resume(self) -> None:
        self.action_read_again()

    def action_read_again(self, *, only_idle: bool = False) -> None:
        """Read each context's apps; with `only_idle`, skip the contexts still being read.

        Key presses wait only for the first read of a single context.
        """
        self.namespace_label = self._namespace or "all namespaces"
        self.app.problem_scanner.check(self._namespace)  # Its findings go into the rows' health.
        skipped = self._contexts_being_read if only_idle else ()
        for context in self._connections.states.keys() - skipped:
            is_first = not (self._is_fleet or self._listings_by_context)
            self.spawn(
                partial(self._load, context), cancel_earlier=f"apps {context}", block_keys=is_first
            )

    def footnote(self) -> Line:
        """Say which clusters or kinds could not be read, or else why the row is unhealthy."""
        if self._is_fleet and (clusters_not_live := self._connections.caveat()):
            return clusters_not_live
        # A single selected context goes by the empty name.
        if self._listings_by_context and (error := self._connections.errors.get("")):
            return line((f"Stale: {error}", TextStyle.BAD))
        unread = [
            f"{kind} on {context}" if context else kind
            for context, listing in self._listings_by_context.items()
            for kind in listing.unreadable
        ]
        if unread:
            return line((f"could not read: {join_truncated(unread)}", TextStyle.BUSY))
        return super().footnote()

    def empty_list_text(self) -> str:
        """Say what it means that the list is empty."""
        raise NotImplementedError

    def health_of(self, member: AppMember) -> RowHealth:
        """Judge one of an app's objects by its status, and by the problems that were found."""
        # `tells_health` is False where being ready proves nothing, as for a Service.
        row = Row(member.address, cells=(), health=member.health, tells_health=member.tells_health)
        return row_health(row, self.app.problem_scanner.report(self._namespace), time.time())

    def _poll(self) -> None:
        """Read the apps again, if this page is on top."""
        if self.is_current:
            self.action_read_again(only_idle=True)

    async def _load(self, context: str) -> None:
        """List one context's apps and redraw. If that fails, keep its old rows, marked as stale."""
        connections = self._connections
        self._contexts_being_read.add(context)
        try:
            self._listings_by_context[context] = await list_apps(
                self.app.workspace.targets,
                self._namespace,
                all_kinds=self.all_kinds,
                context=context,
            )
            connections.mark_live(context)
            self.empty_notice = line((self.empty_list_text(), TextStyle.MUTED))
        except KconsoleError as error:
            connections.mark_stale(context, error)
            self.empty_notice = line((str(error), TextStyle.BAD))
        finally:
            self._contexts_being_read.discard(context)
        every_context_failed = connections.errors.keys() == connections.states.keys()
        self.table.stale = every_context_failed
        if self._is_fleet:  # Of several contexts, name those that failed, and mark just their rows.
            self.empty_notice = connections.caveat() or self.empty_notice
            self.table.stale_targets = frozenset(connections.errors)
            self.connection_status = fleet_status(connections.states)
        self.redraw()


class AppsScreen(_AppListPage):
    """The apps and Helm releases of a namespace, each with the health of its worst object."""

    crumb = "Apps"
    BINDINGS = [
        key("open_app", "enter", "open", "members", "List the members of the app"),
        key("app_revisions", "h", "revisions", "revisions", "List the app's revisions"),
        key("delete_app", "ctrl+d", "delete", "delete", "Plan the removal of the app"),
        ALL_NAMESPACES,
        key("read_again", "ctrl+r", "read_again", "refresh", "Read the apps again"),
    ]

    def __init__(self, scope: str, fleet: Sequence[str] = ()) -> None:
        """Take a namespace (empty for all), and the contexts to read; none for the selected one."""
        super().__init__("Apps", scope, fleet or [""])
        self._initial_namespace = scope
        self._apps: dict[Address, InstalledApp] = {}
        self._charts: dict[_RevisionKey, InstalledChart | None] = {}

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer an app's keys only on a row, and the namespace toggle only if opened on one."""
        if action in ("open", "revisions", "delete"):
            return self._current_app is not None
        return action != "all_namespaces" or bool(self._initial_namespace)

    def update_title(self) -> None:
        super().update_title()
        self.refresh_bindings()  # The row under the cursor decides which keys are offered.

    def action_open(self) -> None:
        if self._current_app:
            self.app.push_screen(MembersScreen(self._current_app))

    def action_revisions(self) -> None:
        if self._current_app:
            self.app.push_screen(AppRevisionsScreen(self._current_app))

    def action_delete(self) -> None:
        """Open the plan that uninstalls the app under the cursor."""
        if app := self._current_app:
            request = ReleaseRequest(app.name, app.namespace, is_helm=app.is_helm)
            title = f"delete --app {app.name}"
            self.open_plan(
                partial(self.app.workspace.on(app.context).plan_uninstall, request, title)
            )

    def action_all_namespaces(self) -> None:
        """Switch between all namespaces and the one that the page opened on."""
        self._namespace = "" if self._namespace else self._initial_namespace  # Empty means all.
        self._listings_by_context = {}
        self._connections = FleetConnections(self._connections.states)  # Each is loading again.
        self.empty_notice = LOADING
        self.action_read_again()
        self.redraw()

    def empty_list_text(self) -> str:
        where = self._namespace or "any namespace"
        return f"No app or Helm release is in {where}. 'kconsole apply PATH --app NAME' makes one."

    def redraw(self) -> None:
        """List the apps as last read, with a column for the context if several are read."""
        # An app is no API object, so its row gets a made-up address as its key.
        self._apps = {
            Address(a.context, group="", kind=app_type(a), scope=a.namespace, name=a.name): a
            for a in self.installed
        }
        columns = (CONTEXT_COLUMN, *_APP_COLUMNS) if self._is_fleet else _APP_COLUMNS
        # The namespace column shows only if it has a title: here, in a list of all namespaces.
        self.table.scope_title = "" if self._namespace else "NAMESPACE"
        self.set_rows(columns, [self._row(*each) for each in self._apps.items()])
        self.update_header()

    @property
    def _current_app(self) -> InstalledApp | None:
        return self.under_cursor(self._apps)

    def _row(self, address: Address, app: InstalledApp) -> Row:
        """Build an app's row, with the health of its worst object, or else of its last run.

        `app.verdict` is the last run's outcome. If that is bad, only an object's error outranks it.
        """
        members = [each for each in app.members if not each.is_hook]
        judged = [(self.health_of(each), each) for each in members]
        worst, member = min(judged, key=lambda each: each[0].rank, default=(None, None))
        if worst and member and worst.is_unhealthy:
            text = f"{member.address.kind.lower()} {member.address.name}: {worst.message}"
            # The symptom marks the row as an error or a warning. Without one, it is just not ready.
            symptom = OwnSymptom(worst.severity, text) if worst.severity else None
            member_decides = app.verdict.ok or worst.severity is Severity.ERROR
            health = Health.progressing(text) if member_decides else app.verdict
            row = Row(address, cells=(), health=health, symptom=symptom)
        else:
            text = app.verdict.message or _readiness_summary(members)
            # A row shows as healthy only with `tells_health`. A ready Service, say, proves nothing.
            has_proof = any(each.tells_health for each in members)
            all_ready = all(each.health.readiness is Readiness.READY for each in members)
            row = Row(address, cells=(), health=app.verdict, tells_health=has_proof and all_ready)
        cells = app_cells(replace(app, chart=self._charts.get(_revision_key(app))))
        context = [app.context] if app.context else []
        return row._replace(cells=(*context, *cells, text), created=app.created)

    async def _load(self, context: str) -> None:
        """List one context's apps, and then read their charts in the background."""
        await super()._load(context)
        if self._apps and context not in self._connections.errors:
            self.spawn(partial(self._load_charts, context), cancel_earlier=f"charts {context}")

    async def _load_charts(self, context: str) -> None:
        """Read the chart of each Helm release that lacks one, in batches from the top row down."""
        in_order = dict.fromkeys([*(row.address for row in self.table.rows.shown), *self._apps])
        apps = [self._apps[address] for address in in_order if address.target == context]
        to_read = [app for app in apps if app.is_helm and _revision_key(app) not in self._charts]
        # `may_pass` marks a failed read that is worth a retry. It goes last, to delay no other.
        cached = ((app, self._charts.get(_revision_key(app))) for app in apps)
        to_read += [app for app, chart in cached if chart and chart.may_pass]
        for start in range(0, len(to_read), CHARTS_AT_ONCE):
            batch = to_read[start : start + CHARTS_AT_ONCE]
            found = await with_charts(self.app.workspace.targets, batch)
            self._charts |= {_revision_key(app): app.chart for app in found}
            self.redraw_soon()


class MembersScreen(_AppListPage):
    """The objects that belong to one app or Helm release, with their health."""

    BINDINGS = [
        key("open_member", "enter", "open", "go there", "Go to the member in its list"),
        key("read_again", "ctrl+r", "read_again", "refresh", "Read the members again", show=False),
    ]

    def __init__(self, app: InstalledApp) -> None:
        """Create the page. A Helm release's objects are looked for among all kinds."""
        super().__init__(f"Members of {app.name}", app.namespace, [app.context])
        # The header names the app's context, if it has its own, and the app as a breadcrumb.
        self.target_labels = [app.context] if app.context else []
        self.crumb, self.all_kinds = app.name, app.is_helm
        self._name_and_is_helm = app.name, app.is_helm

    def action_open(self) -> None:
        if row := self.table.current:
            self.go_to(row.address)

    def empty_list_text(self) -> str:
        """Say that no object is labelled or annotated as a part of this app."""
        return "No object carries its marks."

    def redraw(self) -> None:
        """List this app's objects, with a namespace column if some are outside its namespace."""
        members = [
            m
            for app in self.installed
            if (app.name, app.is_helm) == self._name_and_is_helm
            for m in app.members
        ]
        is_spread = any(each.address.scope not in ("", self._namespace) for each in members)
        self.table.scope_title = "NAMESPACE" if is_spread else ""  # Without a title, it is hidden.
        # The table marks each row with the problems that the scan has found in it.
        self.table.rows.update_health(self.app.problem_scanner.report(self._namespace))
        self.set_rows(_MEMBER_COLUMNS, list(map(self._row, members)))
        self.update_header()

    def _row(self, member: AppMember) -> Row:
        """Build the row of one of the app's objects: its kind, and its fault or ready count."""
        health = member.health
        count = f"{health.done}/{health.total} ready" if health.total else ""
        kind = member.address.kind + (" (hook)" if member.is_hook else "")
        fault = self.health_of(member).message  # It includes what the scan for problems has found.
        cells = (kind, fault or health.message or count)
        # `tells_health` is False where being ready proves nothing, as for a Service.
        return Row(member.address, cells, health, member.created, tells_health=member.tells_health)


def _readiness_summary(members: Sequence[AppMember]) -> str:
    """Count an app's objects that are ready, and those not known to be.

    An object whose readiness says nothing, such as a Service, is not counted as ready.
    """
    ready = sum(each.tells_health and each.health.readiness is Readiness.READY for each in members)
    unknown = sum(each.health.readiness is not Readiness.READY for each in members)
    counts = ((ready, "ready"), (unknown, "not known to be ready"))
    return ", ".join(f"{number} {words}" for number, words in counts if number)


def _revision_key(app: InstalledApp) -> _RevisionKey:
    """Identify an app's latest revision, under which its chart is cached."""
    return app.context, app.namespace, app.name, app.revision, app.created
