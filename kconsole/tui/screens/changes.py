"""Shows what anyone has changed lately, and the problems that began soon after."""

from collections.abc import Iterator
from functools import partial

from kconsole.display.lines import Line, TextStyle, line
from kconsole.display.problems import entry_lines
from kconsole.display.timeline import change_lines
from kconsole.model.errors import KconsoleError
from kconsole.model.health import Health
from kconsole.model.problem import OwnSymptom, Problem
from kconsole.model.resource import Column, Importance, Row
from kconsole.model.state import Address
from kconsole.model.text import join_truncated
from kconsole.model.timeline import RecentChange, Timeline
from kconsole.tui.components.list_page import PreviewListPage
from kconsole.tui.core.keys import key
from kconsole.tui.screens.problems import release_scan
from kconsole.workspace.timeline import plan_reverse, read_timeline

_COLUMNS = (Column("BY", Importance.ESSENTIAL), Column("WHAT", Importance.ESSENTIAL, main=True))
_REFRESH_SECONDS = 30


class ChangesScreen(PreviewListPage):
    crumb = "Changes"
    needs_full_scan = True
    BINDINGS = [
        key("reverse_change", "u", "reverse", "reverse", "Plan the reverse of this change"),
        key("open_change", "enter", "open", "go there", "Go to the resource in its list"),
        key("all_namespaces", "0", "all_namespaces", "all", "Show all namespaces, or one again"),
        key("read_again", "ctrl+r", "read_again", "refresh", "Read the changes again"),
    ]

    def __init__(self, scope: str) -> None:
        super().__init__("Changes")
        self._scope = self._narrow_scope = scope
        self._timeline: Timeline | None = None
        self._entries: dict[Address, RecentChange | Problem] = {}
        self.table.name_title, self.table.leads_with_age = "RESOURCE", True
        self.table.rows.order = "age"

    def on_mount(self) -> None:
        self.app.problems.listeners.append(self.redraw)
        self.set_interval(_REFRESH_SECONDS, self._refresh)

    def on_unmount(self) -> None:
        self.app.problems.listeners.remove(self.redraw)
        release_scan(self)

    def on_screen_resume(self) -> None:
        self.action_read_again()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("reverse", "open"):
            return self.table.current is not None
        return action != "all_namespaces" or bool(self._narrow_scope)

    def action_read_again(self) -> None:
        self.namespace_label = self._scope or "all namespaces"
        self.app.problems.check(self._scope)
        self.spawn(self._load, "timeline", block_keys=self._timeline is None)

    def action_all_namespaces(self) -> None:
        self._scope, self._timeline = "" if self._scope else self._narrow_scope, None
        self.empty_notice = line(("Loading…", TextStyle.MUTED))
        self.action_read_again()
        self.redraw()

    def action_reverse(self) -> None:
        if row := self.table.current:
            change = self._change_of(self._entries[row.address])
            if change.can_be_reversed:
                self.open_plan(partial(plan_reverse, self.app.workspace, change))
            else:
                self.app.show_toast(f"The change of {change.subject} cannot be reversed here.")

    def action_open(self) -> None:
        if row := self.table.current:
            self.go_to(self._change_of(self._entries[row.address]).address)

    def preview(self, row: Row) -> tuple[str, list[Line]]:
        change = self._change_of(self._entries[row.address])
        problems = [
            text
            for each in self._entries.values()
            if isinstance(each, Problem) and self._change_of(each) == change
            for text in entry_lines(each)[:1]
        ]
        lines = change_lines(change, self.app.key_label("reverse_change", "u"))
        if problems:
            lines += [(), line(("Began soon after", TextStyle.ACCENT)), *problems]
        return change.subject, lines

    def footnote(self) -> Line:
        unreadable = self._timeline.unreadable if self._timeline else ()
        missing = f"could not read: {join_truncated(unreadable, 6)}" if unreadable else ""
        return line((missing, TextStyle.BUSY))

    def redraw(self) -> None:
        rows = list(self._rows())
        self._entries = {row.address: entry for row, entry in rows}
        self.set_rows(_COLUMNS, [row for row, _ in rows])
        self.update_header()

    def _rows(self) -> Iterator[tuple[Row, RecentChange | Problem]]:
        if self._timeline is None:
            return
        for change in self._timeline.changes:
            address = self._row_key(change.address, change.name, f"{change.time}{change.summary}")
            cells = (change.writer.replace("-client-side", "") or "unknown", change.summary)
            yield Row(address, cells, Health.ready(), change.time, tells_health=False), change
        for problem in self.app.problems.report(self._scope).found:
            if problem.change:
                began = max(problem.since, problem.change.time + 1)
                symptom = OwnSymptom(problem.severity, problem.message)
                address = self._row_key(problem.subject, "", problem.reason)
                what = problem.message.partition(f"{problem.subject.name}: ")[2] or problem.message
                cells = ("", f"problem began: {what}")
                yield Row(address, cells, Health.not_waited(), began, symptom=symptom), problem

    def _row_key(self, about: Address, name: str, distinction: str) -> Address:
        """Make the address under which the table shows one of a resource's several entries."""
        shown = (name or str(about)).replace(f" {self._scope}/", " ")
        return Address(distinction, about.group, "", "", shown)

    def _change_of(self, entry: RecentChange | Problem) -> RecentChange:
        """Return the change itself, or the timeline's account of the one before a problem."""
        if isinstance(entry, RecentChange):
            return entry
        before = entry.change
        assert before is not None and self._timeline is not None
        same = (each for each in self._timeline.changes if each.address == before.address)
        return min(same, key=lambda each: abs(each.time - before.time), default=before)

    def _refresh(self) -> None:
        if self.is_current:
            self.action_read_again()

    async def _load(self) -> None:
        try:
            self._timeline = await read_timeline(self.app.workspace, self._scope)
            where = self._scope or "any namespace"
            nothing = f"No change is on record in {where}. Deletes by others leave none."
            self.empty_notice = line((nothing, TextStyle.MUTED))
        except KconsoleError as error:
            self._timeline, self.empty_notice = None, line((str(error), TextStyle.BAD))
        self.redraw()
