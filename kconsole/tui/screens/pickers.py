"""Shows the short lists to pick from: contexts, and past runs."""

import asyncio
from functools import partial

from kconsole.display import history
from kconsole.display.lines import TextStyle, line
from kconsole.engine.records import PastRun
from kconsole.model.health import Health
from kconsole.model.resource import Row
from kconsole.model.state import Address
from kconsole.tui.components.list_page import ListPage
from kconsole.tui.components.page import TextPage
from kconsole.tui.core.keys import key


class ContextsScreen(ListPage):
    BINDINGS = [
        key(
            "switch",
            "enter",
            "switch",
            "switch",
            "Switch to this context; the kubeconfig stays as it is",
        )
    ]

    def on_mount(self) -> None:
        self.subject, self.table.has_age = "Contexts", False
        rows = []
        for name in self.app.workspace.targets.contexts():
            rule, selected = self.app.workspace.rule(name), name == self.app.kube_context.name
            notes = {"selected": selected, "protected": rule.protected, "read-only": rule.readonly}
            cell = ", ".join(note for note, applies in notes.items() if applies)
            health = Health.ready() if selected else Health.not_waited()
            rows.append(Row(Address("", "", "", "", name), (cell,), health))
        self.set_rows(("NOTES",), rows)

    def action_switch(self) -> None:
        if row := self.table.current:
            self.app.run_command(f"ctx {row.address.name}")


class HistoryScreen(ListPage):
    BINDINGS = [
        key("undo_run", "u", "undo_run", "undo", "Plan the reverse of this run"),
        key("show_run", "enter", "show_run", "changes", "Show what this run changed"),
    ]

    def __init__(self) -> None:
        super().__init__("History")
        self._runs: dict[Address, PastRun] = {}
        self.table.name_title, self.table.rows.order = "WHAT", "age"

    def on_screen_resume(self) -> None:
        self.spawn(self._load, "history", block_keys=True)

    def action_undo_run(self) -> None:
        if row := self.table.current:
            self.open_plan(partial(self.app.workspace.plan_undo, self._runs[row.address].id))

    def action_show_run(self) -> None:
        if row := self.table.current:
            run = self._runs[row.address]
            self.app.push_screen(TextPage(f"Run {run.id}: {run.title}", history.run_lines(run)))

    async def _load(self) -> None:
        runs = await asyncio.to_thread(list[PastRun], self.app.workspace.history.runs())
        self._runs = {Address("", "", run.id, "", run.title): run for run in runs}
        self.empty_notice = line(
            ("No runs yet. Every run is recorded here, so that it can be undone.", TextStyle.MUTED)
        )
        self.set_rows(
            history.COLUMNS[2:5],
            [
                Row(
                    address,
                    history.cells(run)[2:5],
                    Health.ready() if run.outcome == "ok" else Health.failed(""),
                    run.time.timestamp(),
                )
                for address, run in self._runs.items()
            ],
        )
