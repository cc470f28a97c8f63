"""Shows the workloads, or the apps, of a fleet in a grid, with a column for each cluster."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from kconsole.display.fleet import fleet_caveat, fleet_status
from kconsole.display.grid import Deployed, grid_cells, worst_health
from kconsole.display.lines import Line, TextStyle, line
from kconsole.model.errors import InputError, KconsoleError
from kconsole.model.health import Health
from kconsole.model.problem import OwnSymptom, Severity
from kconsole.model.release import InstalledApp, InstalledChart
from kconsole.model.resource import (
    Column,
    ConnectionState,
    Importance,
    Kind,
    Query,
    Row,
    TableUpdate,
    kind_at,
)
from kconsole.model.state import Address
from kconsole.tasks import keep_trying
from kconsole.tui.components.list_page import ALL_NAMESPACES, ListPage
from kconsole.tui.core.keys import key
from kconsole.tui.screens.differences import DifferencesScreen
from kconsole.workspace.kind_names import kinds_of
from kconsole.workspace.listing import merged, watch_fleet
from kconsole.workspace.releases import list_apps, with_charts
from kconsole.workspace.targets import Targets

_APP_POLL_SECONDS = 10
_DISCOVERY = None
"""Stands for API discovery among the sources of the grid, beside the watched kinds."""
_WORST_FIRST = (ConnectionState.STALE, ConnectionState.FORBIDDEN, ConnectionState.LOADING)


class GridScreen(ListPage):
    """A row for each workload, and a column for each cluster with what it runs there.

    Its data has several sources: API discovery, and then a watch of each kind of workload. Each
    source has its own error, and its own connection state on each cluster.
    """

    crumb = "Compare"
    subject_title = "Workloads, by image"
    BINDINGS = [
        key(
            "open_differences",
            "enter,equals_sign",
            "open",
            "differences",
            "Show how it differs between the clusters",
        ),
        ALL_NAMESPACES,
    ]

    def __init__(self, scope: str, only: Collection[Address] | None = None) -> None:
        """Compare the namespace `scope` (all if empty), or in it `only` these workloads."""
        super().__init__(self.subject_title)
        self._scope = self._initial_namespace = scope
        self._only = only
        self._fleet = self.app.kube_context.fleet  # The names of the selected contexts.
        self.table.has_age = False
        self._kinds: list[Kind] = []
        self._deployed_by_workload: dict[Address, dict[str, Deployed]] = defaultdict(dict)
        self._connections_by_source: dict[object, dict[str, ConnectionState]] = {}
        self._errors_by_source: dict[object, str] = {}

    def on_mount(self) -> None:
        self.start()

    def start(self) -> None:
        """Clear the grid, and start to watch the workloads in the namespace on every cluster."""
        self.namespace_label = self._scope or "all namespaces"
        self.table.scope_title = "" if self._scope else "NAMESPACE"  # "" hides that column.
        self._deployed_by_workload.clear()
        self._connections_by_source = {
            _DISCOVERY: dict.fromkeys(self._fleet, ConnectionState.LOADING)
        }
        self._errors_by_source = {}
        self.spawn_watch(self._watch, name="workloads")
        self.redraw()

    @property
    def contexts(self) -> dict[str, ConnectionState]:
        """Return each cluster's connection state: the worst among its watches."""
        by_context = {
            name: [states[name] for states in self._connections_by_source.values()]
            for name in self._fleet
        }
        return {
            name: next((s for s in _WORST_FIRST if s in states), ConnectionState.LIVE)
            for name, states in by_context.items()
        }

    def deployed(self) -> dict[Address, dict[str, Deployed]]:
        """Return the images and health of each workload to be shown, by kubeconfig context."""
        wanted = self._deployed_by_workload if self._only is None else self._only
        return {
            address: by_context
            for address in wanted
            if (by_context := self._deployed_by_workload.get(address))
        }

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer the namespace toggle only if the page was opened on one namespace."""
        return action != "all_namespaces" or bool(self._initial_namespace)

    def action_all_namespaces(self) -> None:
        """Switch between all namespaces (an empty scope) and the one that the page opened on."""
        self._scope = "" if self._scope else self._initial_namespace
        self.start()

    def action_open(self) -> None:
        """Show the fields in which the cursor's workload differs between the clusters."""

        async def open_differences(address: Address) -> None:
            """Compare a workload across its clusters; raise InputError if it has only one."""
            by_context, kind = self._deployed_by_workload[address], kind_at(address, self._kinds)
            if len(by_context) < 2 or kind is None:
                raise InputError(f"No other cluster is known to have {address}.")
            addresses = [
                address._replace(target=name) for name in self._fleet if name in by_context
            ]
            await self.app.push_screen(DifferencesScreen(kind, addresses))

        if row := self.table.current:
            self.spawn(partial(open_differences, row.address), block_keys=True)

    def footnote(self) -> Line:
        """Name the clusters that are not live and why, or else why the row is unhealthy."""
        problem = " ".join(dict.fromkeys(filter(None, self._errors_by_source.values())))
        return fleet_caveat(self.contexts, problem) or super().footnote()

    def redraw(self) -> None:
        """List each workload with a cell for each cluster, and whether they differ."""
        contexts = self.contexts
        clusters = (Column(name, Importance.ESSENTIAL) for name in self._fleet)
        columns = (*clusters, Column("VERDICT", Importance.ESSENTIAL), Column("KIND"))
        rows = [_row(address, own, contexts) for address, own in self.deployed().items()]
        nothing = line((f"There is nothing to compare in {self.namespace_label}.", TextStyle.MUTED))
        self.empty_notice = fleet_caveat(contexts) or nothing
        self.connection_status = fleet_status(contexts)
        self.set_rows(columns, rows)
        self.update_header()

    async def _watch(self) -> None:
        """Discover the kinds of workload, retrying, and then watch each on every cluster."""
        targets = self.app.workspace.targets

        async def find_workload_kinds() -> None:
            # A workload is a kind that the sidebar lists (`section`) and that has env variables.
            self._kinds = [k for k in await kinds_of(targets) if k.section and "env" in k.actions]

        def show_error(error: KconsoleError) -> None:
            self._connections_by_source[_DISCOVERY] = dict.fromkeys(
                self._fleet, ConnectionState.STALE
            )
            self._errors_by_source[_DISCOVERY] = str(error)
            self.redraw()

        if not self._kinds:
            await keep_trying(find_workload_kinds, show_error)
        # Discovery is over, so from here on the connection states are those of the watches.
        self._errors_by_source.pop(_DISCOVERY, None)
        del self._connections_by_source[_DISCOVERY]
        self._connections_by_source |= {
            k: dict.fromkeys(self._fleet, ConnectionState.LOADING) for k in self._kinds
        }
        await self._watch_workloads(targets)

    async def _watch_workloads(self, targets: Targets) -> None:
        """Watch each kind of workload on every cluster, and record and redraw each update."""
        image_columns: dict[Kind, list[int]] = {}
        watches = {kind: watch_fleet(targets, Query(kind, self._scope)) for kind in self._kinds}
        async with aclosing(merged(watches)) as updates:
            async for kind, update in updates:
                if update.columns is not None:
                    image_columns[kind] = [
                        n for n, c in enumerate(update.columns) if c.holds_images
                    ]
                self._apply_update(update, image_columns.get(kind, []))
                self._connections_by_source[kind] = dict(update.contexts)
                self._errors_by_source[kind] = update.problem
                self.redraw_soon()

    def _apply_update(self, update: TableUpdate, image_columns: Iterable[int]) -> None:
        """Record the images and health of a watch's rows, by workload and by cluster.

        An address's `target` is its cluster, so without that it is one workload's key on them all.
        """
        for address in update.gone:
            self._deployed_by_workload[address._replace(target="")].pop(address.target, None)
        for row in update.rows:
            images = ",".join(row.cells[n] for n in image_columns)
            self._deployed_by_workload[row.address._replace(target="")][row.address.target] = (
                Deployed(images, row.health)
            )


class AppGridScreen(GridScreen):
    """A row for each app, and a column for each cluster with its chart and images there."""

    subject_title = "Apps, by chart and image"

    def __init__(self, scope: str) -> None:
        super().__init__(scope)
        self._apps: dict[str, list[InstalledApp]] = {}

    def start(self) -> None:
        """Watch the workloads anew, and poll each cluster for its apps."""
        self._apps = {}
        super().start()
        self._connections_by_source["apps"] = dict.fromkeys(self._fleet, ConnectionState.LOADING)
        for context in self._fleet:
            self.spawn_watch(partial(self._poll_apps, context), name=f"apps {context}")

    def deployed(self) -> dict[Address, dict[str, Deployed]]:
        """Return each app's images, health and chart version, by context."""
        deployed: dict[Address, dict[str, Deployed]] = defaultdict(dict)
        for app in (each for apps in self._apps.values() for each in apps):
            workloads = (
                self._deployed_by_workload.get(each, {}).get(app.context)
                for each in _member_addresses(app)
            )
            images = sorted({each.images for each in workloads if each})
            healths = [
                app.verdict,  # What the app's own release record says of its health.
                *(m.health for m in app.members if not m.is_hook and not m.health.ok),
            ]
            chart = app.chart or InstalledChart()
            # If the chart could not be read, show why in place of its version.
            version = f"({chart.problem})" if chart.problem else chart.version
            deployed[_app_row_key(app)][app.context] = Deployed(
                ",".join(images), worst_health(healths), version
            )
        return deployed

    def action_open(self) -> None:
        """Open the grid of the workloads that belong to the cursor's app."""
        if row := self.table.current:
            apps = (
                a
                for on_context in self._apps.values()
                for a in on_context
                if _app_row_key(a) == row.address
            )
            self.app.push_screen(
                GridScreen(self._scope, {m for a in apps for m in _member_addresses(a)})
            )

    async def _poll_apps(self, context: str) -> None:
        """List one cluster's apps with their charts for ever, noting its connection state."""
        targets = self.app.workspace.targets
        while True:
            try:
                # Look for a Helm release's objects only among workloads and claims, not all kinds.
                listing = await list_apps(targets, self._scope, all_kinds=False, context=context)
                self._apps[context] = await self._add_charts(targets, listing.apps, context)
                # Releases are stored in ConfigMaps and Secrets, so both must be readable.
                sees_all_apps = {"ConfigMap", "Secret"}.isdisjoint(listing.unreadable)
                state = ConnectionState.LIVE if sees_all_apps else ConnectionState.FORBIDDEN
                self._connections_by_source["apps"][context] = state
                self._errors_by_source[context] = ""
            except KconsoleError as error:
                self._connections_by_source["apps"][context] = ConnectionState.STALE
                self._errors_by_source[context] = f"{context}: {error}"
            self.redraw_soon()
            await asyncio.sleep(_APP_POLL_SECONDS)

    async def _add_charts(
        self, targets: Targets, listed: Iterable[InstalledApp], context: str
    ) -> list[InstalledApp]:
        """Give each app its chart, reusing those that the last poll read for the same revision."""
        known = {(a.namespace, a.name, a.revision): a.chart for a in self._apps.get(context, ())}
        apps = [replace(a, chart=known.get((a.namespace, a.name, a.revision))) for a in listed]
        # `may_pass` marks a chart whose read failed, and which another try may find.
        to_read = [a for a in apps if a.chart is None or a.chart.may_pass]
        return [*(a for a in apps if a not in to_read), *await with_charts(targets, to_read)]


def _app_row_key(app: InstalledApp) -> Address:
    """Return the key that an app's row has, whichever cluster the app is on."""
    return Address(target="", group="", kind="App", scope=app.namespace, name=app.name)


def _member_addresses(app: InstalledApp) -> list[Address]:
    """Return the addresses of an app's objects without their cluster, hooks left out."""
    return [each.address._replace(target="") for each in app.members if not each.is_hook]


def _row(
    address: Address, deployed: dict[str, Deployed], contexts: dict[str, ConnectionState]
) -> Row:
    """Build a grid row, with the health of its worst cluster, and a warning if clusters differ.

    It never shows as healthy while some cluster's watch is not live.
    """
    cells = grid_cells(deployed, contexts)
    health = worst_health([each.health for each in deployed.values()])
    worst_context = next(name for name, each in deployed.items() if each.health is health)
    health = health if health.ok else replace(health, message=f"{worst_context}: {health.message}")
    if health.ok and any(state is not ConnectionState.LIVE for state in contexts.values()):
        health = Health.not_waited()  # It shows as neither healthy nor failing.
    clusters_differ = bool(cells[-1])  # The last cell is the verdict: empty if all agree.
    symptom = OwnSymptom(Severity.WARNING, health.message) if clusters_differ else None
    return Row(address, (*cells, address.kind), health, symptom=symptom)
