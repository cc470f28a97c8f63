"""Lists the recorded versions of one resource, and shows the diff between any two."""

from collections.abc import Sequence

from kconsole.display.diffs import body_diff_lines
from kconsole.display.lines import Line, TextStyle, line, yaml_lines
from kconsole.display.timeline import short_clock
from kconsole.model.change import Action
from kconsole.model.explorer import Target
from kconsole.model.resource import Row
from kconsole.model.state import Address
from kconsole.model.timeline import Diff, Entry, RecentChange, Timeline
from kconsole.tui.components.page import TextPage
from kconsole.tui.core.keys import key
from kconsole.tui.screens.changes import TimelinePage
from kconsole.workspace.timeline import read_versions
from kconsole.yamlio.writer import dump_yaml


class VersionsScreen(TimelinePage):
    """The recorded changes of one resource. Any two versions can be compared."""

    crumb = "Versions"
    marks_one_row = True
    BINDINGS = [
        key("mark", "space", "mark", "compare", "Compare the other versions with this one"),
        key("version_yaml", "y", "yaml", "yaml", "Show this version's YAML"),
    ]

    def __init__(self, target: Target, address: Address) -> None:
        super().__init__(f"Versions of {address}")
        self.target_labels, self.namespace_label = [target.label], address.scope
        self._target, self._address = target, address
        self._before_first_change: RecentChange | None = None
        """A made-up change, whose row shows the resource before its first recorded change."""

    async def read(self) -> Timeline:
        return await read_versions(self._target, self._address)

    def empty_list_text(self) -> str:
        return (
            "No change of it has been recorded. What a controller makes, such as a Deployment's "
            f"pod, never is. {self.app.key_label('coverage', default='i')} says what is covered."
        )

    def show(self, entries: Sequence[Entry]) -> None:
        """List the changes, and after them a row for the resource as it was before the first."""
        changes = self.timeline.changes if self.timeline else ()
        self._before_first_change = None
        if changes and (diff := changes[-1].diff) and diff.before:
            # The oldest change is last. Date the extra row just before it, so that it sorts there.
            # A change whose time is not known exactly has the `earliest` that it can have been.
            time = (changes[-1].earliest or changes[-1].time) - 0.001
            was = Diff(before=None, after=diff.before)
            self._before_first_change = RecentChange(
                time,
                self._address,
                writer="-",
                summary="as it was before",
                action=Action.NONE,
                values=was,
            )
        super().show([*entries, *filter(None, [self._before_first_change])])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Allow `mark` and `yaml` only on a version, and no `reverse` on the made-up oldest row."""
        if action == "reverse" and self.entry == self._before_first_change:
            return False
        if action in ("mark", "yaml"):
            return isinstance(self.entry, RecentChange)
        # Only one version can be marked, as the one to compare with.
        return action != "mark_all" and super().check_action(action, parameters)

    def action_yaml(self) -> None:
        """Show the YAML of the cursor's version; for a delete, as it was just before."""
        if isinstance(change := self.entry, RecentChange) and (diff := change.diff):
            when = "before its delete" if diff.after is None else "as of"
            title = f"{self._address} {when} {short_clock(change.time)}"
            lines = yaml_lines(dump_yaml(diff.after or diff.before))
            self.app.push_screen(TextPage("YAML", title, lines))

    def preview(self, row: Row) -> tuple[str, list[Line]]:
        """Show the diff between the marked version and this one, or else this one's change."""
        chosen = (self.entries.get(each) for each in {row.address, *self.table.rows.marked})
        changes = [each for each in chosen if isinstance(each, RecentChange)]
        if len(changes) == 2:
            old, new = sorted(changes, key=lambda each: (each.time, each.sequence))
            before, after = (each.diff.after if each.diff else None for each in (old, new))
            lines = body_diff_lines(before, after) if before or after else []
            same = line(("What is recorded of the two is the same.", TextStyle.MUTED))
            return f"From {short_clock(old.time)} to {short_clock(new.time)}", lines or [same]
        # The row for the time before all changes is a made-up change, whose `after` is the body.
        oldest = self._before_first_change
        if oldest and self.entries[row.address] == oldest and oldest.diff:
            return "Before its first recorded change", yaml_lines(dump_yaml(oldest.diff.after))
        return super().preview(row)
