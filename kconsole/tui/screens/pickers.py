"""Shows the short lists to pick from: contexts, and past runs."""

import asyncio
from functools import partial

from kconsole.display import history
from kconsole.display.cells import cut_apart
from kconsole.display.lines import Line, TextStyle, line
from kconsole.engine.records import PastRun
from kconsole.model.health import Health, Readiness
from kconsole.model.resource import Column, Importance, Row
from kconsole.model.state import Address
from kconsole.tui.components.list_page import ListPage, PreviewListPage, row_key
from kconsole.tui.components.page import TextPage
from kconsole.tui.core.keys import key

_CONTEXT_COLUMNS = (
    Column("NOTES", Importance.ESSENTIAL),
    Column("NAMESPACE"),
    Column("USER", keeps_end=True),
    Column("CLUSTER", keeps_end=True),
)
_HISTORY_COLUMNS = (
    Column("OUTCOME", Importance.ESSENTIAL),
    Column("CHANGES"),
    Column("TARGET", keeps_end=True),
)


class ContextsScreen(ListPage):
    """The kubeconfig's contexts, to switch to one or to several."""

    crumb = "Contexts"
    BINDINGS = [
        key(
            "switch",
            "enter",
            "switch",
            "switch",
            "Switch to this context, or to the marked ones; the kubeconfig stays as it is",
        )
    ]

    def __init__(self, filter_text: str = "") -> None:
        super().__init__("Contexts")
        self.table.has_age = False
        self.table.rows.filter(filter_text)

    def on_mount(self) -> None:
        """List the contexts, noting which are selected, protected or read-only."""
        names, rows = self.app.workspace.targets.context_cells(), []
        # A name that is too long keeps the words that tell it from the other contexts.
        self.table.cut_name = partial(cut_apart, others=names)
        for name in names:
            rule, selected = self.app.workspace.rule(name), name in self.app.kube_context.names
            notes = {"selected": selected, "protected": rule.protected, "read-only": rule.readonly}
            cell = ", ".join(note for note, applies in notes.items() if applies)
            # Health only picks the row's mark here: ready if it is selected, and else neutral.
            health = Health.ready() if selected else Health.not_waited()
            rows.append(Row(row_key(name), (cell, *names[name]), health))
        self.set_rows(_CONTEXT_COLUMNS, rows)

    def action_switch(self) -> None:
        if rows := self.table.selected_rows:
            self.app.run_command(f"ctx {','.join(row.address.name for row in rows)}")


class HistoryScreen(PreviewListPage):
    """The past runs, above the changes of the one under the cursor."""

    crumb = "History"
    BINDINGS = [
        key("undo_run", "u", "undo_run", "undo", "Plan the reverse of this run"),
        key("show_run", "enter", "show_run", "changes", "Show what this run changed"),
    ]

    def __init__(self) -> None:
        super().__init__("History")
        self._runs: dict[Address, PastRun] = {}
        # Head the column of names "WHAT", and list the newest run first.
        self.table.name_title, self.table.rows.order = "WHAT", "age"

    def on_mount(self) -> None:
        self.set_interval(2, self._reload_if_running)

    def on_screen_resume(self) -> None:
        """Reload the history, cancelling any earlier load. Key presses wait until it is listed."""
        self.spawn(self._load, cancel_earlier="history", block_keys=True)

    def action_undo_run(self) -> None:
        """Open the plan that undoes the run under the cursor."""
        if row := self.table.current:
            self.open_plan(partial(self.app.workspace.plan_undo, self._runs[row.address].id))

    def action_show_run(self) -> None:
        if row := self.table.current:
            self.app.push_screen(TextPage("Run", *self.preview(row)))

    def preview(self, row: Row) -> tuple[str, list[Line]]:
        run = self._runs[row.address]
        return f"Run {run.id}: {run.title}", history.run_lines(run)

    def _reload_if_running(self) -> None:
        """Read the history again while any run in it is still going on."""
        if any(
            row.health.readiness is Readiness.PROGRESSING for row in self.table.rows.all.values()
        ):
            self.spawn(self._load, cancel_earlier="history")

    async def _load(self) -> None:
        """Read the past runs from disk, and list them."""
        running = {each.run.id for each in self.app.background_runs if each.running}
        runs = await asyncio.to_thread(list[PastRun], self.app.workspace.history.runs())
        # A row is named by its title, and the hidden id tells runs of the same title apart.
        self._runs = {row_key(run.title, sort_key=run.id): run for run in runs}
        self.empty_notice = line(
            ("No runs yet. Every run is recorded here, so that it can be undone.", TextStyle.MUTED)
        )
        rows = [_run_row(key, run, is_running=run.id in running) for key, run in self._runs.items()]
        self.set_rows(_HISTORY_COLUMNS, rows)


def _run_row(address: Address, run: PastRun, *, is_running: bool) -> Row:
    """Build a past run's row. Its health only picks the mark that shows the outcome."""
    _id, _time, target, outcome, changes, _title = history.cells(run)
    health = Health.ready() if outcome == "ok" else Health.failed("")
    if is_running:
        outcome, health = "running", Health.progressing("")
    elif outcome in ("unfinished", "refused", "unchanged"):
        # These get the neutral mark: another kconsole may be at work, or nothing was written.
        health = Health.not_waited()
    return Row(address, (outcome, changes, target), health, run.time.timestamp())
