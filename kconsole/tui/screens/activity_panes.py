"""Shows what is happening to one change of a run: its pods, its events and a pod's log."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from functools import partial

from textual import getters
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from kconsole.display import plans
from kconsole.display.details import fact_lines
from kconsole.display.lines import Line, TextStyle, line
from kconsole.model.change import Change
from kconsole.model.cluster import ClusterTarget, is_cluster
from kconsole.model.errors import KconsoleError
from kconsole.model.explorer import Target
from kconsole.model.resource import Activity, ContainerRef, Kind, Section, kind_at
from kconsole.tui.core.host import Host
from kconsole.tui.widgets.pane import Pane
from kconsole.tui.widgets.text import TextView

_PAUSE_SECONDS = 0.15
"""So that nothing is watched for a change that the cursor only passes."""
_RETRY_SECONDS = 3
_MAX_LOG_LINES = 300
_MAX_LOG_LINE_LENGTH = 1000


class ActivityPanes(Vertical):
    app = getters.app(Host)

    def __init__(self, redact: Callable[[str], str]) -> None:
        """Create the panes. `redact` cuts the run's secrets out of what the cluster says."""
        super().__init__()
        self._redact = redact
        self._parts, self._events, self._log = TextView(wraps=False), TextView(), TextView()
        self._parts_pane = Pane(id="parts").around(self._parts)
        self._events_pane = Pane("Events", id="events").around(self._events)
        self._log_pane = Pane("Log", id="log").around(self._log)
        self._change: Change | None = None
        self._log_source: ContainerRef | None = None

    def compose(self) -> ComposeResult:
        yield Container(self._parts_pane, self._events_pane, classes="sides")
        yield self._log_pane

    def follow(self, change: Change) -> None:
        if change is not self._change:
            self._change = change
            self._show(change, Activity(Section("", []), Section("Events", [])))
            self._follow_log(None, None)
            self.app.spawn(self, partial(self._watch, change), "activity")

    async def _watch(self, change: Change) -> None:
        """Keep the panes current. A failure to read is no failure of the run, and is retried."""
        await asyncio.sleep(_PAUSE_SECONDS)
        while True:
            try:
                target = await self.app.workspace.targets.open(change.state.target_ref)
                if kind := await _kind_of(target, change):
                    async with aclosing(target.activity(kind, change.state.address)) as updates:
                        async for activity in updates:
                            self._show(change, activity)
                            self._follow_log(target, activity.log)
            except KconsoleError as error:
                self._events.show([line((self._redact(str(error)), TextStyle.BAD))])
            await asyncio.sleep(_RETRY_SECONDS)

    def _show(self, change: Change, activity: Activity) -> None:
        """Show the parts that the change waits for or, if it has none, the change itself."""
        if activity.parts.facts:
            title, parts = activity.parts.title, self._lines(activity.parts)
        else:
            title = "Change"
            parts = plans.body(change, reveal=self.app.reveal) or [line(str(change.state))]
        self._parts_pane.show(line((title, TextStyle.STRONG)))
        self._parts.show(parts)
        self._events_pane.show(line((activity.events.title, TextStyle.STRONG)))
        self._events.show(self._lines(activity.events) or [line(("None", TextStyle.MUTED))])

    def _lines(self, section: Section) -> list[Line]:
        facts = [f._replace(cells=tuple(map(self._redact, f.cells))) for f in section.facts]
        return [text for text, _ in fact_lines(Section(section.title, facts), arrows=False)]

    def _follow_log(self, target: Target | None, source: ContainerRef | None) -> None:
        self._log_pane.display = source is not None
        earlier, self._log_source = self._log_source, source
        if source is None or target is None or not is_cluster(target):
            self.workers.cancel_group(self, "log")
        elif source != earlier or source.last_run_failed != earlier.last_run_failed:
            self.app.spawn(self, partial(self._stream_log, target, source), "log")

    async def _stream_log(self, target: ClusterTarget, source: ContainerRef) -> None:
        """Follow a log, and read it afresh after its end, since the container may start again."""
        which = " · last run" if source.last_run_failed else ""
        about = f"  {source.pod.name}/{source.container}{which}"
        self._log_pane.show(line(("Log", TextStyle.STRONG), (about, TextStyle.MUTED)))
        self._log.show([line(("Nothing yet", TextStyle.MUTED))])
        while True:
            is_first = True
            try:
                async with aclosing(
                    target.logs(source, previous=source.last_run_failed)
                ) as batches:
                    async for batch in batches:
                        if is_first:
                            self._log.show([])
                        is_first = False
                        self._log.append(self._log_lines(batch), _MAX_LOG_LINES)
                        await asyncio.sleep(0.05)  # A flood must leave time for keys.
            except KconsoleError as error:
                if is_first:
                    self._log.show([line((self._redact(f"No log: {error}"), TextStyle.MUTED))])
            await asyncio.sleep(2 * _RETRY_SECONDS)

    def _log_lines(self, batch: list[str]) -> list[Line]:
        return [line(self._redact(text)[:_MAX_LOG_LINE_LENGTH]) for text in batch[-_MAX_LOG_LINES:]]


async def _kind_of(target: Target, change: Change) -> Kind | None:
    """Find a change's kind, which the same run may have just defined; None until it has."""
    address = change.state.address
    return kind_at(address, await target.kinds()) or kind_at(
        address, await target.kinds(refresh=True)
    )
