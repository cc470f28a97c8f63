"""Merges the timelines (recent changes) of several clusters, each polled in its own loop."""

import asyncio
from functools import partial

from kconsole.display.fleet import FleetConnections, failing_contexts, fleet_status
from kconsole.display.fleet_timeline import fleet_coverage, interleaved
from kconsole.display.lines import Line, TextStyle, line
from kconsole.model.errors import KconsoleError
from kconsole.model.timeline import Timeline
from kconsole.tui.screens.changes import (
    COLUMNS,
    MAX_ROWS,
    ChangesScreen,
    PacedReader,
    coverage_page,
    row_of,
)
from kconsole.workspace.listing import CONTEXT_COLUMN

_POLL_SECONDS = 2


class FleetChangesScreen(ChangesScreen):
    """The timelines of several contexts in one list, with a column for the context."""

    def __init__(self, scope: str) -> None:
        super().__init__(scope)
        self._timelines: dict[str, Timeline] = {}
        self._connections = FleetConnections(contexts=())

    def load(self) -> None:
        """Start a loop for each context that reads its timeline, and run the scan for problems."""
        self.namespace_label = self._scope or "all namespaces"
        self.app.problem_scanner.check(self._scope)
        if self.timeline is None:  # Nothing is read yet, or the namespace has been switched.
            self._timelines, self._connections = {}, FleetConnections(self.app.kube_context.fleet)
        for context in self._connections.states:
            self.spawn_watch(partial(self._poll_context, context), name=f"timeline of {context}")
        self.redraw()

    def action_coverage(self) -> None:
        """Open a page that says which kinds were recorded on each cluster, and since when."""
        self.app.push_screen(
            coverage_page("What the timelines cover", fleet_coverage(self._timelines))
        )

    def footnote(self) -> Line:
        """Name the clusters that are not live; else note any rows left out, and a help key."""
        # That key opens the page on which kinds were recorded, and since when.
        coverage_key = self.app.key_label("coverage", default="i")
        hint = f"{self._truncation_note}{coverage_key} says what is covered"
        return self._connections.caveat() or line((hint, TextStyle.MUTED))

    def redraw(self) -> None:
        """List the latest entries of all contexts together, and say which are not live."""
        entries = interleaved(self._timelines)
        self._entry_count, self.entries = len(entries), {}
        for context, entry in entries[:MAX_ROWS]:
            address = self._row_key(entry)
            # `_row_key` puts a text in `target` to tell a resource's entries apart. Here `target`
            # must hold the context, so that text moves to the unused `group`.
            self.entries[address._replace(target=context, group=address.target)] = entry
        rows = [row_of(*each) for each in self.entries.items()]
        rows = [row._replace(cells=(row.address.target, *row.cells)) for row in rows]
        nothing = line((self.empty_list_text(), TextStyle.MUTED))
        self.empty_notice = self._connections.caveat() or nothing
        self.connection_status = fleet_status(self._connections.states)
        self.table.stale_targets = failing_contexts(self._connections.states)
        self.set_rows((CONTEXT_COLUMN, *COLUMNS), rows)
        self.update_header()

    def _poll(self) -> None:
        """Switch off the inherited polling, since each cluster has a loop of its own."""

    async def _poll_context(self, context: str) -> None:
        """Read one context's timeline for ever, and redraw when it or its connection changes."""
        reader = PacedReader(self.app.workspace.on(context), self._scope)
        connections = self._connections
        while True:
            earlier, earlier_state = self._timelines.get(context), connections.states[context]
            try:
                # Any context's `timeline` tells the base class the namespace, and that it is read.
                self.timeline = self._timelines[context] = await reader.read()
                connections.mark_live(context)
            except KconsoleError as error:
                connections.mark_stale(context, error)
            has_same_entries = earlier and earlier.entries == self._timelines[context].entries
            if not has_same_entries or earlier_state is not connections.states[context]:
                self.redraw_soon()
            await asyncio.sleep(_POLL_SECONDS)
