"""The states in the user's files, and how each stands with its target."""

from functools import partial
from pathlib import Path

from kconsole.display import plans
from kconsole.display.lines import TextStyle, indented, line
from kconsole.model.body import format_paths
from kconsole.model.change import Action, Change
from kconsole.model.health import Health
from kconsole.model.resource import Row
from kconsole.model.state import Address
from kconsole.tui.components.list_page import ListPage
from kconsole.tui.components.page import TextPage
from kconsole.tui.core.keys import key
from kconsole.workspace.files import FileText
from kconsole.workspace.monitor import Monitor
from kconsole.workspace.targets import UntrustedError
from kconsole.yamlio.reader import ParseError


def standing(change: Change) -> tuple[str, Health]:
    """A word for how a state stands, and what there is to say of that."""
    if change.error:
        return "invalid", Health.failed(change.error)
    if change.action is Action.CREATE:
        return "missing", Health.progressing("")
    if change.action is Action.DELETE:
        return "drifted", Health.progressing("it should be absent")
    if change.writes:
        return "drifted", Health.progressing(format_paths(d.path for d in change.differences))
    if change.health and not change.health.ok:
        return "unhealthy", Health.failed(change.health.message)
    kept = format_paths(path[-2:] for path in change.unmanaged_paths)
    return "in sync", Health.ready(f"not in the file, kept: {kept}" if kept else "")


class StatesScreen(ListPage):
    BINDINGS = [
        key("plan", "p", "plan", "plan", "Plan the marked states, or all"),
        key("drift", "enter", "drift", "drift", "Show how it differs from its file"),
        key("edit_file", "e", "edit_file", "edit", "Edit its file, at this state"),
        key(
            "remove_kept",
            "x",
            "remove_kept",
            "remove kept",
            "Plan the removal of what is not in the file",
        ),
        key("undo", "u", "app.undo", "undo", "Plan the reverse of the last run"),
    ]

    def __init__(self, monitor: Monitor, paths: tuple[str, ...]) -> None:
        super().__init__(f"States in {', '.join(paths)}")
        self._monitor = monitor
        self._keys: dict[Address, int] = {}
        self._told = ""
        self.table.name_title, self.table.has_age = "STATE", False

    def on_mount(self) -> None:
        self._follow()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "remove_kept" or bool(self._change and self._change.unmanaged_paths)

    def cursor_moved(self) -> None:
        super().cursor_moved()
        self.refresh_bindings()
        if self._monitor.problem and self._keys:
            self.title_bar.show(line((f"Stale: {self._monitor.problem}", TextStyle.BAD)))

    def action_plan(self) -> None:
        keys = (
            [self._keys[row.address] for row in self.table.chosen] if self.table.rows.marked else []
        )
        self.open_plan(partial(self._monitor.plan, keys))

    def action_drift(self) -> None:
        if change := self._change:
            body = plans.body(change, reveal=self.shell.reveal, fold=False)
            word, health = standing(change)
            extra = [line((f"! {health.message}", TextStyle.BAD))] if word == "unhealthy" else []
            legend = line(("- as it is now   + as the file has it", TextStyle.MUTED))
            lines = [
                plans.heading(change),
                *indented([*body, *extra]),
                *([(), legend] * change.writes),
            ]
            self.app.push_screen(TextPage(f"{change.state.source.at()}{word}", lines))

    def action_edit_file(self) -> None:
        async def edit(file: str, number: int) -> None:
            from kconsole.tui.screens.edit import FileEditScreen  # The text area is slow to import.

            await self.app.push_screen(FileEditScreen(self._monitor, FileText(Path(file)), number))

        if isinstance(broken := self._monitor.problem, ParseError):
            self.spawn(partial(edit, broken.name, broken.line), hold=True)
        elif change := self._change:
            source = change.state.source
            self.spawn(partial(edit, source.file, source.line_of(())), hold=True)

    def action_remove_kept(self) -> None:
        if change := self._change:
            self.open_plan(partial(self._monitor.plan_removal, change))

    @property
    def _change(self) -> Change | None:
        row = self.table.current
        return self._monitor.changes.get(self._keys[row.address]) if row else None

    def _follow(self) -> None:
        self.spawn(partial(self._monitor.follow, self.show_news_soon), "monitor")

    def show_news(self) -> None:
        changes, problem = self._monitor.changes, self._monitor.problem
        self.labels = list(dict.fromkeys(change.target for change in changes.values()))
        self.table.scope_title = "TARGET" if len(self.labels) > 1 else ""
        self.table.stale = bool(problem)
        self.empty = line(
            (str(problem), TextStyle.BAD)
            if problem
            else ("These files hold no states.", TextStyle.MUTED)
        )
        self.standing = line(("✖ stale", TextStyle.BAD) if problem else ("● live", TextStyle.GOOD))
        rows, self._keys = [], {}
        for number, change in changes.items():
            word, health = standing(change)
            name = str(change.state) or change.state.source.at().removesuffix(": ")
            address = Address("", "", "", change.target, name)
            if address in self._keys:
                address = address._replace(kind=str(number))
            self._keys[address] = number
            rows.append(
                Row(address, (word, Path(change.state.source.file).name, health.message), health)
            )
        self.fill(("STANDING", "FILE", "WHY"), rows)
        self.show_target()
        if problem and changes and str(problem) != self._told:
            self.shell.show_toast(str(problem), trouble=True)
        self._told = str(problem)
        if isinstance(problem, UntrustedError):
            self.spawn(partial(self._trust, problem), "trust")

    async def _trust(self, error: UntrustedError) -> None:
        if await self.shell.ask_trust(error):
            self._follow()
