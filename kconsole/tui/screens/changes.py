"""Shows the timeline: what anyone changed, the problems that began and ended, and the gaps.

The recording is what kconsole's watches have seen change; a gap is a time that they did not cover.
"""

from collections.abc import Sequence
from functools import partial
from time import monotonic

from kconsole.display import timeline as display
from kconsole.display.lines import LOADING, Line, TextStyle, line
from kconsole.model.coverage import Gap
from kconsole.model.errors import KconsoleError
from kconsole.model.health import Health
from kconsole.model.problem import OwnSymptom, Severity
from kconsole.model.resource import Column, Importance, Row
from kconsole.model.state import Address
from kconsole.model.timeline import Entry, Observation, RecentChange, Sign, Timeline
from kconsole.tui.components.list_page import ALL_NAMESPACES, PreviewListPage, row_key
from kconsole.tui.components.page import TextPage
from kconsole.tui.core.keys import key
from kconsole.tui.screens.handover import HAND_OVER, hand_over
from kconsole.tui.screens.reversing import reverse_change
from kconsole.workspace.timeline import TimelineReader
from kconsole.workspace.workspace import Workspace

MAX_ROWS = 1000
COLUMNS = (
    Column("TIME"),
    Column("BY", Importance.ESSENTIAL),
    Column("WHAT", Importance.ESSENTIAL, main=True),
)
_FOLLOW_SECONDS = 1
_REFRESH_SECONDS = 30
"""Between reads of what the cluster keeps."""


class PacedReader:
    """Reads a namespace's timeline: the recording each time, and the cluster now and then."""

    def __init__(self, workspace: Workspace, namespace: str) -> None:
        self._reader = TimelineReader(workspace, namespace)
        self.refresh_at = 0.0
        """The monotonic time from which a read asks the cluster again."""

    async def read(self) -> Timeline:
        """Read the timeline from the recording, and from the cluster too if that is due again."""
        is_due = monotonic() >= self.refresh_at
        timeline = await self._reader.read(refresh=is_due)
        if is_due:
            self.refresh_at = monotonic() + _REFRESH_SECONDS
        return timeline


class TimelinePage(PreviewListPage):
    """A timeline's entries, which it reads again every second, above one of them in full."""

    BINDINGS = [
        key("reverse_change", "u", "reverse", "reverse", "Plan the reverse of this change"),
        key("coverage", "i", "coverage", "covered", "Say what was recorded, and what was not"),
    ]

    def __init__(self, subject: str) -> None:
        super().__init__(subject)
        self.timeline: Timeline | None = None
        self.entries: dict[Address, Entry] = {}
        """By the key of each row."""
        # The age is the first column, and the rows are sorted by it.
        self.table.name_title, self.table.leads_with_age = "RESOURCE", True
        self.table.rows.order = "age"
        self._entry_count = 0  # It includes the entries that are too many to list.
        self._next_read_at = 0.0

    async def read(self) -> Timeline:
        """Read the timeline that this page shows. Subclasses implement it."""
        raise NotImplementedError

    def empty_list_text(self) -> str:
        """Say what it means that there is no entry."""
        raise NotImplementedError

    @property
    def entry(self) -> Entry | None:
        return self.under_cursor(self.entries)

    @property
    def _truncation_note(self) -> str:
        """Say that only the latest entries are listed; empty if all are."""
        return (
            f"the latest {MAX_ROWS} of {self._entry_count}; "
            if self._entry_count > MAX_ROWS
            else ""
        )

    def on_mount(self) -> None:
        self.set_interval(_FOLLOW_SECONDS, self._poll)

    def on_screen_resume(self) -> None:
        self.load()

    def load(self) -> None:
        """Read the timeline in the background. Keys wait only for the first read."""
        self.spawn(self._load, cancel_earlier="timeline", block_keys=self.timeline is None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Enable "reverse" only on a change, and "coverage" only once the timeline is read."""
        if action == "reverse":
            return isinstance(self.entry, RecentChange)
        return action != "coverage" or self.timeline is not None

    def action_reverse(self) -> None:
        if isinstance(change := self.entry, RecentChange):
            self.spawn(
                partial(reverse_change, self.app, change), cancel_earlier="action", block_keys=True
            )

    def action_coverage(self) -> None:
        """Open a page that says which kinds were recorded, and since when."""
        if self.timeline:
            page = coverage_page(
                "What the timeline covers", display.coverage_sentences(self.timeline)
            )
            page.namespace_label = self.namespace_label
            self.app.push_screen(page)

    def preview(self, row: Row) -> tuple[str, list[Line]]:
        """Return the title and the details of a row's entry, for the pane below the list."""
        entry = self.entries[row.address]
        undo_key = self.app.key_label("reverse_change", default="u")
        return display.subject_of(entry), display.detail_lines(entry, undo_key)

    def footnote(self) -> Line:
        """Say whether changes are being recorded, and whether some entries are not shown."""
        if self.timeline is None:
            return ()
        unread = "; partly unreadable" if self.timeline.caveats else ""
        hint = f"{unread} ({self.app.key_label('coverage', default='i')})"
        brief = display.coverage_in_brief(self.timeline)
        return (
            *line((self._truncation_note, TextStyle.BUSY)),
            *brief,
            *line((hint, TextStyle.MUTED)),
        )

    def show(self, entries: Sequence[Entry]) -> None:
        """List the first MAX_ROWS entries, which are the latest, unless they are listed already."""
        self._entry_count = len(entries)
        keyed = {self._row_key(each): each for each in entries[:MAX_ROWS]}
        if keyed != self.entries or not keyed:  # An empty list needs its columns too.
            self.entries = keyed
            self.set_rows(COLUMNS, [row_of(*each) for each in keyed.items()])
        self.update_title()

    def _row_key(self, entry: Entry) -> Address:
        """Make a unique key for an entry's row, since one resource may have many entries.

        Its name is the entry's subject, without the namespace that the page is about.
        """
        scope = self.timeline.scope if self.timeline else ""
        name = display.subject_of(entry).replace(f" {scope}/", " ").removesuffix(f" in {scope}")
        sort_key = f"{entry.time}{display.what_happened(entry)}"
        if isinstance(entry, RecentChange) and entry.is_recorded:
            # Rows of one time sort by key, so subtract the resourceVersion (`sequence`) to put the
            # latest first. A change that sums up a gap in the recording (`is_net`) adds its time.
            sort_key = f"{2**63 - entry.sequence}{entry.time if entry.is_net else ''}"
        return row_key(name, sort_key)

    def _poll(self) -> None:
        """Read the timeline again, if the page is idle and the last read's pause is over."""
        if self.is_idle and monotonic() >= self._next_read_at:
            self.spawn(self._load, cancel_earlier="timeline")

    async def _load(self) -> None:
        """Read the timeline and list it, or show why it cannot be read."""
        began = monotonic()
        try:
            self.timeline = await self.read()
            self.empty_notice = line((self.empty_list_text(), TextStyle.MUTED))
        except KconsoleError as error:
            self.timeline, self.empty_notice = None, line((str(error), TextStyle.BAD))
        self.show(self.timeline.entries if self.timeline else [])
        # Spend at most a tenth of the time on reading, but read at least every 5 seconds.
        self._next_read_at = began + min(10 * (monotonic() - began), 5)


class ChangesScreen(TimelinePage):
    """The timeline of a namespace, or of all: changes, problems and gaps in the recording."""

    crumb = "Changes"
    needs_full_scan = True
    BINDINGS = [
        key("open_change", "enter", "open", "go there", "Go to the resource in its list"),
        HAND_OVER,
        ALL_NAMESPACES,
        key("read_again", "ctrl+r", "read_again", "refresh", "Read the changes again"),
    ]

    def __init__(self, scope: str) -> None:
        """Show the changes in the namespace `scope`, or in all if that is empty."""
        super().__init__("Changes")
        self._scope = self._initial_namespace = scope
        self._reader: PacedReader | None = None

    def load(self) -> None:
        """Read the timeline, asking the cluster afresh, and run the full scan for problems."""
        self.namespace_label = self._scope or "all namespaces"
        if self._reader:
            self._reader.refresh_at = 0  # A read of the cluster is due at once.
        self.app.problem_scanner.check(self._scope)
        self.update_header()
        super().load()

    async def read(self) -> Timeline:
        self._reader = self._reader or PacedReader(self.app.workspace, self._scope)
        return await self._reader.read()

    def empty_list_text(self) -> str:
        """Say that no change is known, and which key shows what has been recorded."""
        where = self._scope or "any namespace"
        key_name = self.app.key_label("coverage", default="i")
        return f"No change is known in {where}. {key_name} says what is covered."

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer Enter only on a resource, and the namespace toggle only if opened on one."""
        if action == "open":
            return isinstance(self.entry, RecentChange | Observation)
        if action == "all_namespaces":
            return bool(self._initial_namespace)
        return super().check_action(action, parameters)

    def action_read_again(self) -> None:
        self.load()

    def action_all_namespaces(self) -> None:
        """Switch between all namespaces (an empty scope) and the one that the page opened on."""
        self._scope = "" if self._scope else self._initial_namespace
        self.timeline, self._reader = None, None  # The next read makes a reader for the new scope.
        self.empty_notice = LOADING
        self.show([])
        self.load()

    def action_open(self) -> None:
        """Go to the resource of the cursor's entry; a gap in the recording has none."""
        if isinstance(entry := self.entry, RecentChange | Observation):
            self.go_to(entry.address)

    def action_hand_over(self) -> None:
        """Write the namespace's problems and recent changes to a Markdown file, for a colleague."""
        self.spawn(partial(hand_over, self.app, self._scope), cancel_earlier="hand_over")


def row_of(address: Address, entry: Entry) -> Row:
    """Build a timeline entry's row: a problem as an error, a gap in the recording as a warning.

    A change known only to lie between `earliest` and `time` gets "≤" before its time. The health
    and symptom only choose the row's mark: neutral for a change, and ready for a problem's end.
    """
    what = display.what_happened(entry)
    by = display.writer_of(entry) if isinstance(entry, RecentChange) else ""
    is_vague = isinstance(entry, RecentChange) and entry.earliest
    cells = (f"{'≤' if is_vague else ''}{display.short_clock(entry.time)}", by, what)
    if isinstance(entry, RecentChange):
        return Row(address, cells, Health.ready(), entry.time, tells_health=False)
    if isinstance(entry, Observation) and entry.sign is Sign.PROBLEM_ENDED:
        return Row(address, cells, Health.ready(), entry.time)
    symptom = OwnSymptom(Severity.WARNING if isinstance(entry, Gap) else Severity.ERROR, what)
    return Row(address, cells, Health.not_waited(), entry.time, symptom=symptom)


def coverage_page(title: str, sentences: Sequence[str]) -> TextPage:
    """Build the page that says what was recorded, with a blank line, `()`, after each sentence."""
    return TextPage("Covered", title, [each for text in sentences for each in (line(text), ())])
