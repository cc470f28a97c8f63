"""Shows a run as it happens, with each state's progress above the rollout of the selected one."""

import asyncio
import time
from collections.abc import Iterable
from functools import partial
from itertools import chain

from textual.widget import Widget

from kconsole.display import plans
from kconsole.display.lines import TextStyle, line
from kconsole.display.runs import event_line, is_idle, name_width, why_not_waited
from kconsole.model.change import Change
from kconsole.model.cluster import is_cluster
from kconsole.model.errors import StateError
from kconsole.model.health import Health
from kconsole.model.masking import redact, values_at
from kconsole.model.result import Outcome, Progress, Result, RunEvent
from kconsole.model.text import format_clock
from kconsole.tui.components.page import Page
from kconsole.tui.core.background_run import BackgroundRun
from kconsole.tui.core.keys import key
from kconsole.tui.screens.activity_panes import ActivityPanes
from kconsole.tui.widgets.text import TextView
from kconsole.workspace.editing import read_all

_MOVED_BY_USER = -1


class RunScreen(Page):
    """A run's changes with their progress, above the pods, events and log of one of them.

    A run carries out a plan. Each change's latest event, found by its `state.key`, is a `Progress`
    while the change is under way, and a `Result` once it has ended.
    """

    AUTO_FOCUS = "#main TextView"
    crumb = "Run"
    BINDINGS = [
        key("undo_run", "u", "undo_run", "undo", "Plan the reverse of this run"),
        key("cancel", "c", "cancel", "cancel", "Start no more writes, and stop waiting"),
        key(
            "cause",
            "enter,l,d",
            "cause",
            "events and logs",
            "Show the events and logs of the pod at fault",
        ),
        key(
            "unblock",
            "f",
            "unblock",
            "unblock",
            "Plan what would unblock it: a finalizer's removal, a pod's delete",
        ),
    ]

    def __init__(self, background_run: BackgroundRun, draft: Page | None = None) -> None:
        """Create the page of a run. `draft` is the editor page that its plan came from, if any."""
        super().__init__()
        self._source_editor = draft
        self.background_run = background_run
        plan = background_run.run.plan
        # The header shows these clusters or accounts, and these namespaces.
        self.target_labels = list(dict.fromkeys(change.target for change in plan.changes))
        self.namespace_label = plans.namespaces(plan)
        self._view = TextView(on_move=self._cursor_moved)
        self._changes: list[Change] = []
        secret_values = {
            value
            for change in plan.changes
            for value in values_at(change.secret_paths, change.before, change.after)
        }
        self._activity = ActivityPanes(
            lambda text: text if self.app.shows_secrets else redact(text, secret_values)
        )
        self._auto_cursor_line = 0
        """The line to which the screen itself last moved the cursor; or `_MOVED_BY_USER`."""

    def body(self) -> Iterable[Widget]:
        """Yield the framed list of changes, and below it the cursor's pods, events and log."""
        yield self.pane.around(self._view)
        yield self._activity

    def on_mount(self) -> None:
        self.background_run.listeners.add(self.redraw_soon)
        self.set_interval(1, self._show_title)
        self.redraw()

    def on_unmount(self) -> None:
        self.background_run.listeners.discard(self.redraw_soon)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer to cancel while it runs, to undo once it has written, and a fix if one is known."""
        if action == "cancel":
            return self.background_run.running
        if action == "undo_run":
            return any(event.written for event in self.background_run.latest_events.values())
        if action == "unblock":
            return any(health.suggested_fix for _, health in self._diagnosed_changes())
        return True

    def action_back(self) -> None:
        """Leave the run, and the editor below it too if all its changes were written."""
        if self.background_run.running:
            last_run = self.app.key_label("last_run", default="R")
            self.app.show_toast(f"The run goes on in the background. Press {last_run} to see it.")
        self.app.pop_screen()
        # `applied_editor` is None while anything is unwritten, so the user gets their text back.
        if self.app.screen is self.applied_editor:
            self.app.pop_screen()

    @property
    def applied_editor(self) -> Page | None:
        """Return the editor page that this run came from, if any; None until all is written."""
        return self._source_editor if self.background_run.all_written else None

    def action_cancel(self) -> None:
        self.background_run.run.cancel()

    def action_undo_run(self) -> None:
        """Plan the reverse of this run, first cancelling it if it has writes left to make."""
        background_run = self.background_run

        async def undo() -> None:
            """Stop the run if it has writes left, and open the plan that undoes it."""
            if not background_run.all_written:
                # What it would go on to write could not be part of the reverse.
                background_run.run.cancel()
                await asyncio.wait([background_run.task])
            await self.app.open_plan(
                partial(self.app.workspace.plan_undo, background_run.run.id),
                on_apply=background_run.run.cancel,  # It may still be waiting when the undo starts.
            )

        self.spawn(undo, block_keys=True)

    def action_cause(self) -> None:
        self.spawn(self._open_cause, block_keys=True)

    def action_unblock(self) -> None:
        """Plan the fix that the diagnosis suggests, such as removing a finalizer."""
        for change, health in self._diagnosed_changes():
            if health.suggested_fix:
                self.open_plan(
                    partial(self.app.workspace.plan_suggested_fix, change, health.suggested_fix)
                )
                break

    @property
    def _selected_change(self) -> Change | None:
        changes = self._changes
        return changes[min(self._view.line_number, len(changes) - 1)] if changes else None

    def _diagnosed_changes(self) -> list[tuple[Change, Health]]:
        """Return the changes whose health names a `cause`: a resource at fault, such as a pod.

        Each comes with its health. The change under the cursor is put first, and so may come twice.
        """
        changes = [self._selected_change, *self._changes] if self._selected_change else []
        events = (
            (change, self.background_run.latest_events.get(change.state.key)) for change in changes
        )
        return [
            (change, event.health)
            for change, event in events
            if event and event.health and event.health.cause
        ]

    async def _open_cause(self) -> None:
        """Show the events and logs of the resource at fault, or else of the cursor's resource."""
        from kconsole.tui.screens.details import DetailsScreen
        from kconsole.tui.screens.logs import LogsScreen

        if self._selected_change is None:
            return
        # Take the cursor's change if its cause is known, else any whose is, else the cursor's.
        change, health = next(iter(self._diagnosed_changes()), (self._selected_change, None))
        address = health.cause if health and health.cause else change.state.address
        target = await self.app.workspace.targets.open(change.state.target_ref)
        kinds = [
            k for k in await target.kinds() if (k.group, k.name) == (address.group, address.kind)
        ]
        if not kinds:
            raise StateError(f"{address} does not exist")
        (resource,) = await read_all(target, kinds[0], [address])
        if "logs" in kinds[0].actions and is_cluster(target):
            await self.app.push_screen(LogsScreen(target, [resource], with_details=True))
        else:
            await self.app.push_screen(DetailsScreen(target, resource))

    def redraw(self) -> None:
        """List each change that writes or did not end well, and move the cursor to the trouble.

        Once the user has moved the cursor, it stays where they put it.
        """
        latest, plan = self.background_run.latest_events, self.background_run.run.plan

        def is_worth_listing(change: Change) -> bool:
            """Tell whether a change writes, or has started and not ended well."""
            event = latest.get(change.state.key)
            # A success that kconsole could not wait for is listed, so that the reason shows.
            ended_well = isinstance(event, Result) and event.ok and not why_not_waited(event)
            # In a plan of several apps (`parts`), a skipped change with nothing to do is fine.
            ended_well |= bool(plan.parts) and isinstance(event, Result) and is_idle(event)
            return change.writes or (event is not None and not ended_well)

        self._changes = list(filter(is_worth_listing, plan.changes))
        with_target = plans.spans_targets(plan)
        width = min(name_width(self._changes, with_target=with_target), self.app.size.width // 2)
        self._view.show(
            event_line(change, latest.get(change.state.key), width=width, with_target=with_target)
            for change in self._changes
        )
        if self._auto_cursor_line == self._view.line_number:  # It is where this screen put it.
            self._auto_cursor_line = self._line_to_watch()
            self._view.go_to_line(self._auto_cursor_line)
        else:
            self._cursor_moved()

    def _line_to_watch(self) -> int:
        """Choose the cursor's line: the first change in trouble, else the first being awaited."""
        latest = self.background_run.latest_events
        events = list(enumerate(latest.get(change.state.key) for change in self._changes))
        troubled = (n for n, event in events if event and _is_in_trouble(event))
        awaited = (n for n, event in events if isinstance(event, Progress) and event.written)
        return next(chain(troubled, awaited), self._auto_cursor_line)  # With neither, stay put.

    def _cursor_moved(self) -> None:
        """Show the activity of the cursor's change. If the user moved it, stop steering it."""
        if self._view.line_number != self._auto_cursor_line:
            self._auto_cursor_line = _MOVED_BY_USER
        if change := self._selected_change:
            self._activity.follow(change)
        self._show_title()
        self.refresh_bindings()

    def _show_title(self) -> None:
        """Show the run's progress or outcome, its clock, and what to press next."""
        background_run = self.background_run
        if background_run.running:
            done, total = len(background_run.run.results), len(background_run.run.plan.changes)
            status = (f"Applying: {done} of {total} done", TextStyle.BUSY)
        elif background_run.ok:
            status = (f"Done: {background_run.summary}", TextStyle.GOOD)
        else:
            status = (f"Not done: {background_run.summary}", TextStyle.BAD)
        self.pane.show(
            line(status, (f"  {background_run.run.plan.title}", TextStyle.MUTED)),
            line(
                format_clock(background_run.elapsed_seconds), (self._time_left(), TextStyle.MUTED)
            ),
        )
        self.pane.show_footnote(line((self._next_steps(), TextStyle.ACCENT)))

    def _time_left(self) -> str:
        """Say how long the selected change will still be waited for."""
        change = self._selected_change
        event = self.background_run.latest_events.get(change.state.key) if change else None
        if not (self.background_run.running and isinstance(event, Progress) and event.deadline):
            return ""
        return f" · {format_clock(max(0, int(event.deadline - time.monotonic())))} left"

    def _next_steps(self) -> str:
        """Say what to press, once the run has ended or is in trouble."""
        run, label = self.background_run, self.app.key_label
        is_troubled = not run.ok or any(map(_is_in_trouble, run.latest_events.values()))
        if run.running and not is_troubled:
            return ""
        steps = []
        if is_troubled and self.check_action("unblock", ()):
            steps.append(f"{label('unblock', default='f')} plans the fix")
        if self.check_action("undo_run", ()):
            steps.append(f"{label('undo_run', default='u')} plans the undo")
        elif not run.running:
            steps.append("nothing is known to be written")
        if is_troubled:
            steps.append(f"{label('cause', default='enter')} shows the cause")
        leaving = "leaves it running" if run.running else "goes back"
        return " · ".join([*steps, f"{label('back', default='escape')} {leaving}"])


def _is_in_trouble(event: RunEvent) -> bool:
    """Tell whether a change has failed or timed out, or its rollout has a known fault."""
    if isinstance(event, Result):
        return event.outcome in (Outcome.FAILED, Outcome.TIMEOUT)
    return event.health.cause is not None
