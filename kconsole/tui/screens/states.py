"""Shows the states in the user's files, and whether each is in sync with its target."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from kconsole.display import plans
from kconsole.display.fleet import CONNECTION_LABELS
from kconsole.display.lines import Line, TextStyle, indented, line
from kconsole.model.body import format_paths
from kconsole.model.change import Action, Change
from kconsole.model.errors import StateError
from kconsole.model.health import Health
from kconsole.model.plan import Plan
from kconsole.model.resource import Column, ConnectionState, Importance, Row
from kconsole.model.state import Address
from kconsole.model.text import join_truncated
from kconsole.tui.components.dialogs import ask_to_trust
from kconsole.tui.components.list_page import PreviewListPage
from kconsole.tui.components.page import TextPage
from kconsole.tui.core.keys import key
from kconsole.workspace.files import FileText
from kconsole.workspace.monitor import Monitor
from kconsole.workspace.targets import UntrustedError
from kconsole.yamlio.reader import ParseError

IN_SYNC, _UNHEALTHY = "in sync", "unhealthy"
_COLUMNS = (Column("STATUS", Importance.ESSENTIAL), Column("FILE"), Column("WHY", main=True))


def sync_status(change: Change) -> tuple[str, Health]:
    """Say how a declared object compares with the live one, such as "drifted" or "missing".

    `change` is its planned change. The health that comes with the word carries the reason, and
    rates the row: `not_waited` is neither good nor bad.
    """
    if change.error:
        return "invalid", Health.failed(change.error)
    # The plan may hold a state that it neither reads nor writes, with a verdict such as "kept".
    if no_write_reason := change.state.task.no_write_reason:
        return no_write_reason.verdict, Health.not_waited(
            no_write_reason.reason or "a hook that is not due"
        )
    if change.state.is_prune:
        return "left", Health.progressing("it has left the files, and is to be pruned")
    if change.state.task.is_hook and change.writes:
        return "due", Health.progressing("a hook of the next apply")
    if change.action is Action.CREATE:
        return "missing", Health.progressing("")
    if change.action is Action.DELETE:
        return "drifted", Health.progressing("it should be absent")
    if change.writes:
        return "drifted", Health.progressing(format_paths(d.path for d in change.differences))
    if change.health and not change.health.ok:
        return _UNHEALTHY, Health.failed(change.health.message)
    # These are the live fields that the file lacks, each shortened to its last two steps.
    unmanaged = format_paths(path[-2:] for path in change.unmanaged_paths)
    return IN_SYNC, Health.ready(f"not in the file, kept: {unmanaged}" if unmanaged else "")


class StatesScreen(PreviewListPage):
    """The objects that the user's files declare, each with its drift from the cluster.

    A state is one declared object. The monitor keeps a planned change current for each, in its
    `changes`, by the state's key. Its `problem` is the error that keeps it from planning, if any.
    """

    crumb = "States"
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
        self._state_key_by_row: dict[Address, int] = {}
        self._last_problem = ""
        self._typed_keys_released = asyncio.Event()
        self.table.name_title, self.table.has_age = "STATE", False

    def on_mount(self) -> None:
        self._start_monitor()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer `remove_kept` only on an object that has live fields which its file lacks."""
        return action != "remove_kept" or bool(
            self._current_change and self._current_change.unmanaged_paths
        )

    def update_title(self) -> None:
        super().update_title()
        self.refresh_bindings()  # The object under the cursor decides which keys are offered.

    def footnote(self) -> Line:
        """Say why the rows are stale, or which objects are not being watched."""
        # If there are no rows, the empty table shows the problem itself.
        if self._state_key_by_row and (problem := self._monitor.problem):
            return line((f"Stale: {problem}", TextStyle.BAD))
        unwatched = join_truncated([str(each) for each in self._monitor.unwatched])
        return line((f"Not watched: {unwatched}" if unwatched else "", TextStyle.BUSY))

    def preview(self, row: Row) -> tuple[str, list[Line]]:
        """Return a title, and the lines that show how the row's resource differs from its file."""
        change = self._monitor.changes.get(self._state_key_by_row[row.address])
        if change is None:
            return "", []
        body = plans.change_lines(change, reveal=self.app.shows_secrets, fold=False)
        status, health = sync_status(change)
        extra = [line((f"! {health.message}", TextStyle.BAD))] if status == _UNHEALTHY else []
        lines = [plans.heading(change), *indented([*body, *extra])]
        if change.writes and change.after:  # Explain the diff's signs, except for a delete.
            lines += [(), line(("- as it is now   + as the file has it", TextStyle.MUTED))]
        return f"{change.state.source.at()}{status}", lines

    def action_plan(self) -> None:
        """Plan the marked states, or all if none is marked."""
        marked = self.table.selected_rows if self.table.rows.marked else ()
        self.open_plan(partial(self._plan_rows, [row.address for row in marked]))

    async def _plan_rows(self, rows: Sequence[Address]) -> Plan:
        """Plan these rows' states as the files have them now; with no rows, plan all the files."""
        if rows and self._monitor.problem:  # The monitor still holds what the files said before.
            raise StateError(str(self._monitor.problem))
        # Each load of the files gives the states new keys, so look them up for every plan.
        keys = _state_keys_by_row(self._monitor.changes)
        if gone := [row.name for row in rows if row not in keys]:
            raise StateError(f"This is no longer in the files: {join_truncated(gone)}")
        return await self._monitor.plan([keys[row] for row in rows])

    def action_drift(self) -> None:
        """Open the diff between the cursor's object and its file on a page of its own."""
        if row := self.table.current:
            self.app.push_screen(TextPage("Drift", *self.preview(row)))

    def action_edit_file(self) -> None:
        """Edit the file that cannot be parsed, if any, or else the one of the cursor's object."""

        async def edit(file: str, line_number: int) -> None:
            from kconsole.tui.screens.edit_file import FileEditScreen  # It is slow to import.

            await self.app.push_screen(
                FileEditScreen(self._monitor, FileText(Path(file)), line_number)
            )

        # `block_keys` saves typed keys for the editor. `line_of(())` is the object's first line.
        if isinstance(error := self._monitor.problem, ParseError):
            self.spawn(partial(edit, error.name, error.line), block_keys=True)
        elif change := self._current_change:
            source = change.state.source
            if source.file and not source.rendered:
                self.spawn(partial(edit, source.file, source.line_of(())), block_keys=True)
            else:
                where = f"It is rendered from {source.file}" if source.file else "No file has it"
                self.app.show_toast(f"{where}, so it cannot be edited here.")

    def action_remove_kept(self) -> None:
        """Plan the removal of the live fields that the state's file does not mention."""
        if change := self._current_change:
            self.open_plan(partial(self._monitor.plan_removal, change))

    @property
    def _current_change(self) -> Change | None:
        """Return the planned change of the object under the cursor; None without a row."""
        row = self.table.current
        return self._monitor.changes.get(self._state_key_by_row[row.address]) if row else None

    def _start_monitor(self) -> None:
        """Start to watch the files and the cluster. Typed keys wait for rows or an error."""
        self._typed_keys_released = self.app.typeahead.block()
        self.spawn_watch(partial(self._monitor.follow, self.redraw_soon), name="monitor")

    def redraw(self) -> None:
        """List each state with its sync status, and report what keeps the files from loading."""
        changes, problem = self._monitor.changes, self._monitor.problem
        self.target_labels = list(dict.fromkeys(change.target for change in changes.values()))
        self.table.scope_title = "TARGET" if len(self.target_labels) > 1 else ""
        self.table.stale = bool(problem)
        self.empty_notice = line(
            (str(problem), TextStyle.BAD)
            if problem
            else ("These files hold no states.", TextStyle.MUTED)
        )
        self.connection_status = self._connection_status()
        rows = self._build_rows()
        self.set_rows(_COLUMNS, rows)
        self.update_header()
        if rows or problem:
            self._typed_keys_released.set()
        # While the old rows stay on screen, announce each new problem once.
        if problem and changes and str(problem) != self._last_problem:
            self.app.show_toast(str(problem), error=True)
        self._last_problem = str(problem)
        if isinstance(problem, UntrustedError):
            self.spawn(partial(self._trust, problem), cancel_earlier="trust")

    def _build_rows(self) -> list[Row]:
        """Build a row for each state, and note which state's key each row stands for."""
        rows, self._state_key_by_row = [], _state_keys_by_row(self._monitor.changes)
        for address, state_key in self._state_key_by_row.items():
            change = self._monitor.changes[state_key]
            status, health = sync_status(change)
            rows.append(
                Row(address, (status, Path(change.state.source.file).name, health.message), health)
            )
        return rows

    def _connection_status(self) -> Line:
        """Say how far the rows can be trusted to be current."""
        if self._monitor.problem:
            return line(("✖ stale", TextStyle.BAD))
        if not self._monitor.unwatched:
            return CONNECTION_LABELS[ConnectionState.LIVE]
        if self._monitor.is_disconnected:
            return CONNECTION_LABELS[ConnectionState.STALE]
        return line(("? partly watched", TextStyle.BUSY))

    async def _trust(self, error: UntrustedError) -> None:
        """Ask whether to trust a kubeconfig that a manifest file names; if so, load again."""
        if await ask_to_trust(self.app, error):
            self._start_monitor()


def _state_keys_by_row(changes: Mapping[int, Change]) -> dict[Address, int]:
    """Map the address of each state's row to the state's key, by which `changes` holds it."""
    keys: dict[Address, int] = {}
    for state_key, change in changes.items():
        name = change.state.name_or_location
        address = Address(target="", group="", kind="", scope=change.target, name=name)
        if address in keys:  # Two states of one name still need a row each.
            address = address._replace(kind=str(state_key))
        keys[address] = state_key
    return keys
