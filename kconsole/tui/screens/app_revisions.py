"""Lists an app's revisions, with what each holds and changed. Enter plans the return to one."""

import asyncio
from functools import partial

from kconsole.display.apps import (
    REVISION_COLUMNS,
    content_lines,
    revision_cells,
    revision_diff_lines,
)
from kconsole.display.lines import Line, TextStyle, line
from kconsole.model.errors import KconsoleError
from kconsole.model.health import Health
from kconsole.model.release import AppRevision, InstalledApp, RevisionPart
from kconsole.model.resource import Column, Importance, Row
from kconsole.model.state import Address
from kconsole.tui.components.list_page import PreviewListPage
from kconsole.tui.core.keys import key
from kconsole.tui.screens.viewers import MaskedPage
from kconsole.workspace.app_revisions import one_before, revisions_of
from kconsole.workspace.revision_mask import RevisionMask

_COLUMNS = {
    "REVISION": Column("REV", Importance.ESSENTIAL),
    "OUTCOME": Column("OUTCOME", Importance.ESSENTIAL),
    "BY": Column("BY", Importance.ESSENTIAL),
    "COMMIT": Column("COMMIT", Importance.ESSENTIAL),
    "CHART": Column("CHART", Importance.ESSENTIAL, keeps_end=True),
    "WHEN": Column("WHEN"),
    "WHAT": Column("WHAT", main=True),
}
"""By their titles on the command line."""
_HEALTH = {
    "ok": Health.ready(),
    "failed": Health.failed("its run did not end well"),
    "unfinished": Health.progressing("its run is under way, or was killed"),
    "damaged": Health.failed("its record cannot be read"),
}


class AppRevisionsScreen(PreviewListPage):
    crumb = "Revisions"
    BINDINGS = [
        key("roll_back_app", "enter", "roll_back", "roll back", "Plan the return to this revision"),
        key("revision_values", "v", "show('values')", "values", "Show the revision's values"),
        key("revision_diff", "d", "show('diff')", "diff", "Show the revision's diff in full"),
        key("revision_objects", "y", "show('objects')", "objects", "Show the revision's objects"),
        key("revision_notes", "n", "show('notes')", "notes", "Show the chart's notes"),
        key("mark", "space", "mark", "mark", "Compare the other revisions with this one"),
        key("read_again", "ctrl+r", "read_again", "refresh", "Read them again", show=False),
    ]

    def __init__(self, app: InstalledApp) -> None:
        super().__init__(f"Revisions of {app.name}")
        self.namespace_label, self.target_labels = app.namespace, [app.context] * bool(app.context)
        self._workspace = self.app.workspace.on(app.context)
        self._installed = app
        self._revisions: dict[Address, AppRevision] = {}
        self._mask = RevisionMask(())
        self.table.name_title = ""
        self.table.rows.order, self.table.rows.descending = "REV", True

    def on_screen_resume(self) -> None:
        self.action_read_again()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "show" and parameters[0] in (RevisionPart.VALUES, RevisionPart.NOTES):
            return self._installed.is_helm and self._current is not None
        if action in ("show", "roll_back", "mark"):
            return self._current is not None
        return action != "mark_all"

    def action_read_again(self) -> None:
        self.spawn(self._load, "revisions", block_keys=not self._revisions)

    def action_mark(self) -> None:
        """Mark one revision at most."""
        if row := self.table.current:
            self.table.rows.marked &= {row.address}
        super().action_mark()

    def action_roll_back(self) -> None:
        if revision := self._current:
            app, plan = self._installed, self._workspace.plan_app_rollback
            self.open_plan(
                partial(plan, app.name, app.namespace, revision.number, is_helm=app.is_helm)
            )

    def action_show(self, part: str) -> None:
        if revision := self._current:
            title = f"{self._installed.name}, revision {revision.number}"
            lines = partial(self._lines, revision, RevisionPart(part), fold=False)
            page = MaskedPage(part.title(), title, lines)
            page.namespace_label, page.target_labels = self.namespace_label, self.target_labels
            self.app.push_screen(page)

    def preview(self, row: Row) -> tuple[str, list[Line]]:
        revision = self._revisions[row.address]
        lines = self._lines(revision, RevisionPart.DIFF, self.app.reveal, fold=True)
        return f"Revision {revision.number}", lines

    @property
    def _current(self) -> AppRevision | None:
        return self._revisions.get(self.table.current.address) if self.table.current else None

    def _lines(
        self, revision: AppRevision, part: RevisionPart, reveal: bool, *, fold: bool
    ) -> list[Line]:
        if part is not RevisionPart.DIFF:
            return content_lines(self._mask.shown(revision, reveal=reveal), part)
        marked = (self._revisions.get(address) for address in self.table.rows.marked)
        other = next((each for each in marked if each is not revision), None)
        other = other or one_before(list(self._revisions.values()), revision)
        return revision_diff_lines(*self._mask.compared(other, revision, reveal=reveal), fold=fold)

    async def _load(self) -> None:
        app = self._installed
        try:
            targets = self._workspace.targets
            revisions = await revisions_of(targets, app.name, app.namespace, is_helm=app.is_helm)
            nothing = "The app has no revisions yet. Its next release makes one."
            self.empty_notice = line((nothing, TextStyle.MUTED))
        except KconsoleError as error:
            revisions, self.empty_notice = (), line((str(error), TextStyle.BAD))
        self._mask = await asyncio.to_thread(RevisionMask, revisions)
        self._revisions = {Address("", "", "", "", str(each.number)): each for each in revisions}
        rows = [self._row(*each) for each in self._revisions.items()]
        self.set_rows(list(_COLUMNS.values()), rows)

    def _row(self, address: Address, revision: AppRevision) -> Row:
        summary = self._mask.summary(revision, reveal=self.app.reveal)
        cells = dict(zip(REVISION_COLUMNS, revision_cells(summary), strict=True))
        health = _HEALTH.get(revision.outcome, Health.not_waited())
        return Row(address, tuple(cells[title] for title in _COLUMNS), health, revision.time)
