"""Lists an app's revisions, with what each holds and changed. Enter plans the return to one."""

import asyncio
from functools import partial

from kconsole.display.apps import (
    NO_REVISIONS,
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
from kconsole.tui.components.list_page import PreviewListPage, row_key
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
    """The revisions of an app or Helm release, above the diff of the one under the cursor."""

    crumb = "Revisions"
    marks_one_row = True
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
        self.namespace_label = app.namespace
        self.target_labels = [app.context] if app.context else []
        self._workspace = self.app.workspace.on(app.context)
        self._installed_app = app
        self._revisions: dict[Address, AppRevision] = {}
        self._secret_mask = RevisionMask(revisions=())
        self.table.name_title = ""  # A revision has no name, so that column is hidden.
        # Sort by the column of revision numbers, the newest first.
        self.table.rows.order, self.table.rows.descending = "REV", True

    def on_screen_resume(self) -> None:
        self.action_read_again()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer a revision's keys only on a row, and values and notes only for Helm."""
        if action == "show" and parameters[0] in (RevisionPart.VALUES, RevisionPart.NOTES):
            return self._installed_app.is_helm and self._current_revision is not None
        if action in ("show", "roll_back", "mark"):
            return self._current_revision is not None
        return action != "mark_all"  # Only one revision is marked, to compare the others with.

    def action_read_again(self) -> None:
        """Load the revisions, in place of any load under way. Keys wait if none is listed yet."""
        self.spawn(self._load, cancel_earlier="revisions", block_keys=not self._revisions)

    def action_roll_back(self) -> None:
        """Open the plan that returns the app to the revision under the cursor."""
        if revision := self._current_revision:
            app, plan = self._installed_app, self._workspace.plan_app_rollback
            self.open_plan(
                partial(plan, app.name, app.namespace, revision.number, is_helm=app.is_helm)
            )

    def action_show(self, part: str) -> None:
        """Open a page with the current revision's values, notes, objects or diff."""
        if revision := self._current_revision:
            title = f"{self._installed_app.name}, revision {revision.number}"
            lines = partial(self._part_lines, revision, RevisionPart(part), fold=False)
            page = MaskedPage(part.title(), title, lines)
            page.namespace_label, page.target_labels = self.namespace_label, self.target_labels
            self.app.push_screen(page)

    def preview(self, row: Row) -> tuple[str, list[Line]]:
        revision = self._revisions[row.address]
        lines = self._part_lines(revision, RevisionPart.DIFF, self.app.shows_secrets, fold=True)
        return f"Revision {revision.number}", lines

    @property
    def _current_revision(self) -> AppRevision | None:
        return self.under_cursor(self._revisions)

    def _part_lines(
        self, revision: AppRevision, part: RevisionPart, reveal: bool, *, fold: bool
    ) -> list[Line]:
        """Render a revision's values, notes, objects or diff, with secrets masked unless `reveal`.

        The diff is against the revision that the user has marked, or else the one before.
        """
        if part is not RevisionPart.DIFF:
            return content_lines(self._secret_mask.shown(revision, reveal=reveal), part)
        marked = (self._revisions.get(address) for address in self.table.rows.marked)
        other = next((each for each in marked if each is not revision), None)
        other = other or one_before(list(self._revisions.values()), revision)
        return revision_diff_lines(
            *self._secret_mask.compared(other, revision, reveal=reveal), fold=fold
        )

    async def _load(self) -> None:
        """Read the app's revisions, work out which of their values to mask, and list them."""
        app = self._installed_app
        try:
            targets = self._workspace.targets
            revisions = await revisions_of(targets, app.name, app.namespace, is_helm=app.is_helm)
            self.empty_notice = line((NO_REVISIONS, TextStyle.MUTED))
        except KconsoleError as error:
            revisions, self.empty_notice = (), line((str(error), TextStyle.BAD))
        self._secret_mask = await asyncio.to_thread(RevisionMask, revisions)
        # A row stands for no resource, so its key is made from the revision's number.
        self._revisions = {row_key(str(each.number)): each for each in revisions}
        rows = [self._row(*each) for each in self._revisions.items()]
        self.set_rows(list(_COLUMNS.values()), rows)

    def _row(self, address: Address, revision: AppRevision) -> Row:
        """Build a revision's row, with secrets masked and its outcome as its health."""
        summary = self._secret_mask.summary(revision, reveal=self.app.shows_secrets)
        cells = dict(zip(REVISION_COLUMNS, revision_cells(summary), strict=True))
        neutral = Health.not_waited()  # Neither good nor bad, as for an uninstalled revision.
        health = _HEALTH.get(revision.outcome, neutral)
        return Row(address, tuple(cells[title] for title in _COLUMNS), health, revision.time)
