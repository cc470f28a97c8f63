"""Shows what is happening to one change of a run: its pods, its events and a pod's log."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial
from itertools import groupby

from textual import getters
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from kconsole.display import plans
from kconsole.display.details import fact_lines
from kconsole.display.lines import Line, TextStyle, line
from kconsole.model.change import Change
from kconsole.model.cluster import ClusterTarget, is_cluster
from kconsole.model.errors import KconsoleError, TargetError
from kconsole.model.explorer import Target
from kconsole.model.logs import LogBatch, LogOptions
from kconsole.model.resource import Activity, ContainerRef, Kind, Section, kind_at
from kconsole.model.state import Address
from kconsole.tasks import RETRY_SECONDS, keep_trying
from kconsole.tui.core.host import Host
from kconsole.tui.widgets.pane import Pane
from kconsole.tui.widgets.text import TextView

_PAUSE_SECONDS = 0.15
"""So that nothing is watched for a change that the cursor only passes."""
_MAX_LOG_LINES = 300
_MAX_LOG_LINE_LENGTH = 1000


class ActivityPanes(Vertical):
    """The panes under a run, with the pods, events and log of the change under the cursor."""

    app = getters.app(Host)

    def __init__(self, redact: Callable[[str], str]) -> None:
        """Create the panes. `redact` cuts the run's secrets out of what the cluster says."""
        super().__init__()
        self._redact = redact
        self._pods_view, self._events, self._log = TextView(wraps=False), TextView(), TextView()
        self._pods_pane = Pane(id="parts").around(self._pods_view)
        self._events_pane = Pane("Events", id="events").around(self._events)
        self._log_pane = Pane("Log", id="log").around(self._log)
        self._change: Change | None = None
        self._log_source: ContainerRef | None = None
        self._has_log_lines = False

    def compose(self) -> ComposeResult:
        yield Container(self._pods_pane, self._events_pane, classes="sides")
        yield self._log_pane

    def follow(self, change: Change) -> None:
        """Empty the panes for another change, hide the log, and watch its pods and events."""
        if change is not self._change:
            self._change = change
            self._show(
                change,
                Activity(parts=Section(title="", facts=[]), events=Section("Events", facts=[])),
            )
            self._follow_log(target=None, source=None)
            self.app.spawn(self, partial(self._watch, change), cancel_earlier="activity")

    async def _watch(self, change: Change) -> None:
        """Keep the panes current. A failure to read is no failure of the run, and is retried."""
        address = change.state.address

        async def show_activity() -> None:
            target = await self.app.workspace.targets.open(change.state.target_ref)
            kind = await _kind_at(target, address)
            async with aclosing(target.activity(kind, address)) as updates:
                async for activity in updates:
                    self._show(change, activity)
                    self._follow_log(target, activity.log)

        def show_error(error: KconsoleError) -> None:
            self._events.show([line((self._redact(str(error)), TextStyle.BAD))])

        await asyncio.sleep(_PAUSE_SECONDS)  # A cursor that only passes by starts no watch.
        await keep_trying(show_activity, show_error)

    def _show(self, change: Change, activity: Activity) -> None:
        """Show a change's events, and the pods or other parts that it waits for; else its diff."""
        if activity.parts.facts:  # Each fact is a row, such as for one pod.
            title, parts = activity.parts.title, self._redacted_lines(activity.parts)
        else:
            title = "Change"
            parts = plans.change_lines(change, reveal=self.app.shows_secrets) or [
                line(str(change.state))
            ]
        self._pods_pane.show(line((title, TextStyle.STRONG)))
        self._pods_view.show(parts)
        self._events_pane.show(line((activity.events.title, TextStyle.STRONG)))
        self._events.show(
            self._redacted_lines(activity.events) or [line(("None", TextStyle.MUTED))]
        )

    def _redacted_lines(self, section: Section) -> list[Line]:
        """Render a section's rows (`facts`) in columns, with secrets cut out and no link arrows."""
        facts = [f._replace(cells=tuple(map(self._redact, f.cells))) for f in section.facts]
        return [text for text, _ in fact_lines(Section(section.title, facts), arrows=False)]

    def _follow_log(self, target: Target | None, source: ContainerRef | None) -> None:
        """Show the log pane for a container, or hide it for None. A new one restarts the stream."""
        self._log_pane.display = source is not None
        earlier, self._log_source = self._log_source, source
        if source is None or target is None or not is_cluster(target):
            self.workers.cancel_group(self, "log")
        # Equality ignores `last_run_failed`, which decides whether the crashed run's log is shown.
        elif source != earlier or source.last_run_failed != earlier.last_run_failed:
            self.app.spawn(self, partial(self._stream_log, target, source), cancel_earlier="log")

    async def _stream_log(self, target: ClusterTarget, source: ContainerRef) -> None:
        """Follow a container's log or, if it has just crashed, show that of the run that did."""
        which = " · last run" if source.last_run_failed else ""
        about = f"  {source.pod.name}/{source.container}{which}"
        self._log_pane.show(line(("Log", TextStyle.STRONG), (about, TextStyle.MUTED)))
        self._has_log_lines = False
        self._show_instead_of_log("Nothing yet")
        options = LogOptions(container=source.container, previous=source.last_run_failed)

        async def show_log() -> None:
            pod = await target.read(await _kind_at(target, source.pod), source.pod)
            if pod is None:
                raise TargetError("its pod is gone")
            await self._show_latest_run(target.merged_logs([pod], options))

        await keep_trying(show_log, lambda error: self._show_instead_of_log(f"No log: {error}"))

    async def _show_latest_run(self, batches: AsyncGenerator[LogBatch]) -> None:
        """Stream a container's log into the pane, clearing it when the container restarts.

        A notice, such as that the container has ended or restarted, is shown only while there is
        no log line. The first log line after a notice replaces those of the earlier run.
        """
        clears_on_next_line = True
        async with aclosing(batches):
            async for batch in batches:
                if batch.problem:
                    self._show_instead_of_log(f"No log: {batch.problem}")
                for is_notice, group in groupby(batch.lines, lambda each: each.is_notice):
                    texts = [each.text for each in group][-_MAX_LOG_LINES:]
                    if is_notice:
                        self._show_instead_of_log(texts[-1][:1].upper() + texts[-1][1:])
                    else:
                        if clears_on_next_line:
                            self._log.show([])
                        self._has_log_lines = True
                        self._log.append(self._log_lines(texts), _MAX_LOG_LINES)
                    clears_on_next_line = is_notice

    def _show_instead_of_log(self, text: str) -> None:
        """Say why the log pane is empty. Lines that it already shows are worth more, and stay."""
        if not self._has_log_lines:
            self._log.show([line((self._redact(text), TextStyle.MUTED))])

    def _log_lines(self, texts: list[str]) -> list[Line]:
        return [line(self._redact(text)[:_MAX_LOG_LINE_LENGTH]) for text in texts]


async def _kind_at(target: Target, address: Address) -> Kind:
    """Find an address's kind, waiting for it if the same run has yet to define it."""
    kind = kind_at(address, await target.kinds())
    while kind is None:
        if (kind := kind_at(address, await target.kinds(refresh=True))) is None:
            await asyncio.sleep(RETRY_SECONDS)
    return kind
