"""Shows whether each app of a project's environment is in sync, on each of its clusters."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from kconsole.display import plans
from kconsole.display.fleet import CONNECTION_LABELS
from kconsole.display.grid import worst_health
from kconsole.display.lines import Line, TextStyle, indented, line
from kconsole.model.change import Change
from kconsole.model.errors import KconsoleError
from kconsole.model.health import Health
from kconsole.model.plan import Plan
from kconsole.model.resource import Column, ConnectionState, Importance, LitCell, Row
from kconsole.tui.components.dialogs import choose_one
from kconsole.tui.components.list_page import PreviewListPage, row_key
from kconsole.tui.core.keys import key
from kconsole.tui.screens.states import IN_SYNC, StatesScreen, sync_status
from kconsole.tui.widgets.rows import SORT_BY_ROW_KEY
from kconsole.workspace.file_watch import FileWatch
from kconsole.workspace.monitor import Monitor
from kconsole.workspace.parts import lasting_writes
from kconsole.workspace.projects import ChosenApps, Placed

_POLL_SECONDS = 1


class EnvironmentScreen(PreviewListPage):
    """A grid of a project's apps and clusters. A monitor keeps each cell's plan current.

    A `Placed` is one app on one cluster. The project calls its clusters `stages`, and a placed
    app's `part.stage` is the number of its cluster among them.
    """

    crumb = "Environment"
    starts_breadcrumbs = True
    BINDINGS = [
        key("plan", "p", "plan", "plan", "Plan the marked apps, or all"),
        key("open_states", "enter", "open", "states", "Show the app's states on one cluster"),
        key("undo", "u", "app.undo", "undo", "Plan the reverse of the last run"),
        key("read_again", "ctrl+r", "read_again", "refresh", "Read everything again", show=False),
    ]

    def __init__(self, project: ChosenApps) -> None:
        super().__init__(f"Apps in {project.environments}")
        self.table.name_title, self.table.has_age = "APP", False
        self.table.rows.order = SORT_BY_ROW_KEY  # This keeps the apps in the project's order.
        self._project = project
        self._placements: list[Placed] = []
        self._monitors: dict[tuple[int, str], Monitor] = {}
        """What keeps each app's plan current on each cluster, by cluster number and app name."""
        self._project_file_error = ""
        self._unlisted_app_warnings: Sequence[str] = ()

    def on_mount(self) -> None:
        self.action_read_again()
        self.spawn(self._watch_project_file)

    def on_screen_resume(self) -> None:
        """Start over if some app could not be planned: a run may have made what it lacked."""
        if any(monitor.problem for monitor in self._monitors.values()):
            self.action_read_again()

    def action_read_again(self) -> None:
        """Read kconsole.toml again, and start a new monitor for each app on each cluster."""
        try:
            self._project, self._project_file_error = self._project.read_again(), ""
        except KconsoleError as error:
            self._project_file_error = str(error)
        self._placements = self._project.placed()
        self._monitors = {
            (p.part.stage, p.app.name): self._new_monitor(p) for p in self._placements
        }
        self.target_labels = list(dict.fromkeys(stage.context for stage in self._project.stages))
        self.spawn_watch(self._run_monitors, name="monitors")
        self.redraw()

    def action_plan(self) -> None:
        """Plan the marked apps, or all, from the project's file as it is now."""
        marked = self.table.selected_rows if self.table.rows.marked else ()
        names = [row.address.name for row in marked]

        async def make_plan() -> Plan:
            return await self._project.read_again().plan(command="apply", only=names)

        self.open_plan(make_plan)

    def action_open(self) -> None:
        """Show the states of the cursor's app, after asking on which cluster if it has several."""

        async def open_states(name: str) -> None:
            question, places = "On which cluster?", self._placements_of(name)
            if placed := await choose_one(self.app, question, places, lambda p: p.part.context):
                paths = (placed.app.path,)
                await self.app.push_screen(StatesScreen(self._new_monitor(placed), paths))

        if row := self.table.current:
            # Keys that are typed meanwhile wait for the question or the new page.
            self.spawn(partial(open_states, row.address.name), block_keys=True)

    def footnote(self) -> Line:
        """Say why the project's file cannot be read, or name the installed apps that it lacks."""
        if self._project_file_error:
            return line((f"Stale: {self._project_file_error}", TextStyle.BAD))
        return line((" ".join(self._unlisted_app_warnings), TextStyle.BUSY))

    def preview(self, row: Row) -> tuple[str, list[Line]]:
        """Return the app's name, and lines on its drift and health on each cluster."""
        lines: list[Line] = []
        for placed in self._placements_of(row.address.name):
            monitor = self._monitors[placed.part.stage, placed.app.name]
            summary, _ = _sync_summary(monitor)
            heading = line((f"{placed.part.context}: ", TextStyle.ACCENT), summary)
            lines += [heading, *indented(list(self._drift_lines(monitor)), 2)]
        warnings = [line((f"! {text}", TextStyle.BUSY)) for text in self._unlisted_app_warnings]
        return row.address.name, [*lines, *([(), *warnings] if warnings else [])]

    def redraw(self) -> None:
        """List each app with its sync status on each cluster, highlighting what is not in sync."""
        columns = [Column(stage.context, Importance.ESSENTIAL) for stage in self._project.stages]
        rows = []
        for number, name in enumerate(self._project.app_names):
            monitors = (self._monitors[each.part.stage, name] for each in self._placements_of(name))
            texts, healths = zip(*map(_sync_summary, monitors), strict=True)
            cells = tuple(text if text == IN_SYNC else LitCell(text) for text in texts)
            rows.append(Row(row_key(name, sort_key=f"{number:05}"), cells, worst_health(healths)))
        self.table.stale = bool(self._project_file_error)
        self.connection_status = self._connection_status()
        self.set_rows(columns, rows)
        self.update_header()

    def _connection_status(self) -> Line:
        """Say for the header whether every app is loaded and watched."""
        monitors = self._monitors.values()
        if self._project_file_error or any(each.problem or each.unwatched for each in monitors):
            return line(("? partly known", TextStyle.BUSY))
        if all(each.loaded for each in monitors):
            return CONNECTION_LABELS[ConnectionState.LIVE]
        return CONNECTION_LABELS[ConnectionState.LOADING]

    def _drift_lines(self, monitor: Monitor) -> Iterator[Line]:
        """Render how one app differs from its files on a cluster, and its unhealthy objects."""
        if monitor.problem:
            yield line((str(monitor.problem), TextStyle.BAD))
            return
        changes = tuple(c for c in monitor.changes.values() if c.writes or c.error)
        yield from plans.plan_lines(Plan(changes), reveal=self.app.shows_secrets)
        for change in monitor.changes.values():
            if change.health and not (change.health.ok or change.writes):
                yield line((f"! {change.state}: {change.health.message}", TextStyle.BAD))

    def _placements_of(self, name: str) -> list[Placed]:
        """Return an app once for each cluster that the environment puts it on."""
        return [each for each in self._placements if each.app.name == name]

    def _monitors_of_dependencies(self, placed: Placed) -> list[Monitor]:
        """Return the monitors of the apps that this one needs on the same cluster."""
        cluster_number, needed_apps = placed.part.stage, placed.part.needs
        keys = ((cluster_number, name) for name in needed_apps)
        return [self._monitors[each] for each in keys if each in self._monitors]

    def _new_monitor(self, placed: Placed) -> Monitor:
        """Make the monitor that keeps one app's plan current on one cluster.

        It plans as if the pending writes of the apps that this one depends on had been applied.
        """

        def writes_of_dependencies() -> list[Change]:
            return lasting_writes(
                c for m in self._monitors_of_dependencies(placed) for c in m.changes.values()
            )

        return Monitor(
            placed.workspace_after(writes_of_dependencies), [placed.app.path], self._project.params
        )

    async def _run_monitors(self) -> None:
        """Run every monitor, and look for installed apps that the project's file lacks."""
        has_answered = {monitor: asyncio.Event() for monitor in self._monitors.values()}

        async def follow(placed: Placed) -> None:
            """Run one app's monitor, once those of the apps that it needs have first answered."""

            def on_change() -> None:
                has_answered[monitor].set()
                self.redraw_soon()

            monitor = self._monitors[placed.part.stage, placed.app.name]
            for needed in self._monitors_of_dependencies(placed):
                await has_answered[needed].wait()
            await monitor.follow(on_change)

        async with asyncio.TaskGroup() as group:
            for each in self._placements:
                group.create_task(follow(each))
            self._unlisted_app_warnings = [
                note.text for note in await self._project.notes_on_strays()
            ]
            self.redraw_soon()

    async def _watch_project_file(self) -> None:
        """Start over whenever kconsole.toml changes on disk."""
        watch = FileWatch([str(self._project.path)], lambda: [self._project.path])
        # The first call only notes the file as it is.
        await asyncio.to_thread(watch.has_changed)
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if await asyncio.to_thread(watch.has_changed):
                self.action_read_again()


def _sync_summary(monitor: Monitor) -> tuple[str, Health]:
    """Sum up an app's drift on one cluster, as in "2 drifted", with its worst health.

    Objects that the plan would never write (`no_write_reason`) are left out. With a watch down, it
    is never "in sync". A health of `not_waited` is neither good nor bad.
    """
    if monitor.problem:
        return "cannot be planned", Health.failed(str(monitor.problem))
    if not monitor.loaded:
        return "loading", Health.not_waited()
    judged = [sync_status(c) for c in monitor.changes.values() if not c.state.task.no_write_reason]
    counts = Counter(word for word, _ in judged if word != IN_SYNC)
    words = [f"{number} {word}" for word, number in counts.items()]
    healths = [Health.ready(), *(health for _, health in judged)]
    if monitor.unwatched:
        words, healths = [*words, "not watched"], [*healths, Health.not_waited()]
    return ", ".join(words) or IN_SYNC, worst_health(healths)
