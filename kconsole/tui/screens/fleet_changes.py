"""Shows the timelines of a fleet as one. Each is read by itself, and holds up no other."""

import asyncio
from functools import partial
from time import monotonic

from kconsole.display.fleet import fleet_caveat, fleet_status, silent
from kconsole.display.fleet_timeline import fleet_coverage, interleaved
from kconsole.display.lines import Line, TextStyle, line
from kconsole.model.errors import KconsoleError
from kconsole.model.resource import ConnectionState
from kconsole.model.timeline import Timeline
from kconsole.tui.components.page import TextPage
from kconsole.tui.screens.changes import COLUMNS, MAX_ROWS, ChangesScreen, row_of
from kconsole.workspace.listing import CONTEXT_COLUMN
from kconsole.workspace.timeline import TimelineReader

_FOLLOW_SECONDS, _REFRESH_SECONDS = 2, 30


class FleetChangesScreen(ChangesScreen):
    def __init__(self, scope: str) -> None:
        super().__init__(scope)
        self._timelines: dict[str, Timeline] = {}
        self._states: dict[str, ConnectionState] = {}
        self._problems: dict[str, str] = {}

    def load(self) -> None:
        self.namespace_label = self._scope or "all namespaces"
        self.app.problems.check(self._scope)
        if self.timeline is None:
            self._timelines, self._problems = {}, {}
            self._states = dict.fromkeys(self.app.kube_context.fleet, ConnectionState.LOADING)
        for context in self._states:
            self.keep_current(partial(self._follow_one, context), f"timeline of {context}")
        self.redraw()

    def action_coverage(self) -> None:
        lines = [each for text in fleet_coverage(self._timelines) for each in (line(text), ())]
        self.app.push_screen(TextPage("Covered", "What the timelines cover", lines))

    def footnote(self) -> Line:
        some = f"the latest {MAX_ROWS} of {self._total}; " if self._total > MAX_ROWS else ""
        hint = f"{some}{self.app.key_label('coverage', 'i')} says what is covered"
        return self._caveat() or line((hint, TextStyle.MUTED))

    def redraw(self) -> None:
        entries = interleaved(self._timelines)
        self._total, self.entries = len(entries), {}
        for context, entry in entries[:MAX_ROWS]:
            own = self._row_key(entry)
            self.entries[own._replace(target=context, group=own.target)] = entry
        rows = [row_of(*each) for each in self.entries.items()]
        rows = [row._replace(cells=(row.address.target, *row.cells)) for row in rows]
        self.empty_notice = self._caveat() or line((self.nothing_found(), TextStyle.MUTED))
        self.connection_status, self.table.stale_targets = (
            fleet_status(self._states),
            silent(self._states),
        )
        self.set_rows((CONTEXT_COLUMN, *COLUMNS), rows)
        self.update_header()

    def _caveat(self) -> Line:
        return fleet_caveat(
            self._states, " ".join(f"{c}: {why}" for c, why in self._problems.items())
        )

    def _follow(self) -> None:
        """Do nothing, since each cluster has a loop of its own."""

    async def _follow_one(self, context: str) -> None:
        reader, refresh_at = TimelineReader(self.app.workspace.on(context), self._scope), 0.0
        while True:
            earlier, before = self._timelines.get(context), self._states[context]
            try:
                is_due = monotonic() >= refresh_at
                self.timeline = self._timelines[context] = await reader.read(refresh=is_due)
                refresh_at = monotonic() + _REFRESH_SECONDS if is_due else refresh_at
                self._states[context] = ConnectionState.LIVE
                self._problems.pop(context, None)
            except KconsoleError as error:
                self._states[context], self._problems[context] = ConnectionState.STALE, str(error)
            is_same = earlier and earlier.entries == self._timelines[context].entries
            if not is_same or before is not self._states[context]:
                self.redraw_soon()
            await asyncio.sleep(_FOLLOW_SECONDS)
