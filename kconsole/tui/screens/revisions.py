"""Lists a workload's revisions, whoever made them. Enter plans the return to one."""

from functools import partial

from kconsole.display.lines import Line, TextStyle, line
from kconsole.display.timeline import revision_lines
from kconsole.model.errors import KconsoleError
from kconsole.model.explorer import Target
from kconsole.model.health import Health
from kconsole.model.resource import Column, Importance, Resource, Row
from kconsole.model.state import Address
from kconsole.model.timeline import Revision
from kconsole.tui.components.list_page import PreviewListPage, row_key
from kconsole.tui.core.keys import key
from kconsole.workspace.editing import read_all
from kconsole.workspace.rollback import default_revision, plan_rollback, revisions_of

_COLUMNS = (
    Column("REV", Importance.ESSENTIAL),
    Column("NOW", Importance.ESSENTIAL),
    Column("READY", Importance.ESSENTIAL),
    Column("WRITER", Importance.ESSENTIAL),
    Column("IMAGES", Importance.ESSENTIAL, holds_images=True),
    Column("CAUSE", main=True),
)
_REFRESH_SECONDS = 5


class RevisionsScreen(PreviewListPage):
    """A workload's rollout history, above what a rollback to the cursor's revision changes."""

    crumb = "Revisions"
    BINDINGS = [
        key("roll_back", "enter", "roll_back", "roll back", "Plan the return to this revision")
    ]

    def __init__(self, target: Target, resource: Resource) -> None:
        super().__init__(f"Revisions of {resource.address}")
        # The page's header shows this cluster and namespace.
        self.target_labels, self.namespace_label = [target.label], resource.address.scope
        self._target = target
        self._resource = resource
        self._revisions: dict[Address, Revision] = {}
        self.table.name_title = ""  # Hides the name column.
        self.table.rows.order, self.table.rows.descending = "REV", True

    def on_mount(self) -> None:
        self.spawn(self._load, cancel_earlier="revisions", block_keys=True)
        self.set_interval(_REFRESH_SECONDS, self._poll)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "roll_back" or self.table.current is not None

    def action_roll_back(self) -> None:
        if row := self.table.current:
            number = self._revisions[row.address].number
            self.open_plan(
                partial(plan_rollback, self.app.workspace, self._resource.address, number)
            )

    def preview(self, row: Row) -> tuple[str, list[Line]]:
        revision, revisions = self._revisions[row.address], list(self._revisions.values())
        lines = revision_lines(revision, revisions, reveal=self.app.shows_secrets)
        return f"Revision {revision.number}", lines

    def _poll(self) -> None:
        """Read the revisions again, if the page is on top and no read is under way."""
        if self.is_idle:
            self.spawn(self._load, cancel_earlier="revisions")

    async def _load(self) -> None:
        """Read the revisions. The cursor starts on the one that a plain rollback would take."""
        try:
            (resource,) = await read_all(
                self._target, self._resource.kind, [self._resource.address]
            )
            revisions = await revisions_of(self._target, resource)
            nothing = "It has no revisions yet: its controller has not seen it."
            self.empty_notice = line((nothing, TextStyle.MUTED))
        except KconsoleError as error:
            revisions, self.empty_notice = (), line((str(error), TextStyle.BAD))
        if not self._revisions and (likeliest := default_revision(revisions)):
            self.table.tracked_address = row_key(str(likeliest.number))
        self._revisions = {row_key(str(each.number)): each for each in revisions}
        self.set_rows(_COLUMNS, list(map(_row, revisions)))


def _row(revision: Revision) -> Row:
    """Build a revision's row. It has a health only while it has pods."""
    pods, ready = revision.pods, revision.ready_pods
    health = Health.not_waited()  # Drawn as a muted mark: neither ready nor failing.
    if pods:
        health = Health.ready() if ready >= pods else Health.progressing("")
    cells = (
        str(revision.number),
        "current" if revision.is_current else "",
        f"{ready}/{pods}" if pods else "",
        revision.writer or "unknown",
        ",".join(revision.images),
        revision.cause or revision.summary,  # Its change-cause, or else what it changed.
    )
    return Row(row_key(str(revision.number)), cells, health, revision.time)
