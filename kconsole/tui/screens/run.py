"""A run as it happens: a bar and a reason for each state."""

from collections.abc import Iterable
from functools import partial

from textual.widget import Widget

from kconsole.display.lines import TextStyle, line
from kconsole.display.runs import event_line
from kconsole.model.change import Change
from kconsole.model.errors import StateError
from kconsole.model.health import Health
from kconsole.model.result import Result
from kconsole.model.text import format_clock
from kconsole.tui.components.page import Page
from kconsole.tui.core.background_run import BackgroundRun
from kconsole.tui.core.keys import key
from kconsole.tui.screens.viewers import DetailsScreen, LogsScreen
from kconsole.tui.widgets.text import TextView
from kconsole.workspace.editing import read_all


class RunScreen(Page):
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

    def __init__(self, activity: BackgroundRun, draft: Page | None = None) -> None:
        super().__init__()
        self._draft = draft
        self.activity = activity
        self.labels = list(dict.fromkeys(change.target for change in activity.run.plan.changes))
        self._view = TextView(on_move=self.refresh_bindings)
        self._changes: list[Change] = []

    def body(self) -> Iterable[Widget]:
        yield self._view

    def on_mount(self) -> None:
        self.activity.listeners.add(self.show_news_soon)
        self.set_interval(1, self._show_title)
        self.show_news()

    def on_unmount(self) -> None:
        self.activity.listeners.discard(self.show_news_soon)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "cancel":
            return self.activity.running
        if action == "undo_run":
            return any(event.written for event in self.activity.latest.values())
        if action == "unblock":
            return any(health.suggested_fix for _, health in self._troubled())
        return True

    def action_back(self) -> None:
        if self.activity.running:
            self.shell.show_toast("The run goes on in the background. Press R to see it.")
        self.app.pop_screen()
        # If the write did not land, the user is back in their text.
        if self.app.screen is self.spent_draft:
            self.app.pop_screen()

    @property
    def spent_draft(self) -> Page | None:
        return self._draft if self.activity.all_written else None

    def action_cancel(self) -> None:
        self.activity.run.cancel()

    def action_undo_run(self) -> None:
        activity = self.activity

        async def undo() -> None:
            if not activity.all_written:
                # What it would go on to write could not be part of the reverse.
                activity.run.cancel()
                await activity.task
            await self.shell.open_plan(
                partial(self.shell.workspace.plan_undo, activity.run.id), activity.run.cancel
            )

        self.spawn(undo, hold=True)

    def action_cause(self) -> None:
        self.spawn(self._open_cause, hold=True)

    def action_unblock(self) -> None:
        for change, health in self._troubled():
            if health.suggested_fix:
                self.open_plan(
                    partial(self.shell.workspace.plan_suggested_fix, change, health.suggested_fix)
                )
                break

    def _troubled(self) -> list[tuple[Change, Health]]:
        """The changes whose trouble has a known cause, the one under the cursor first."""
        if not self._changes:
            return []
        changes = [
            self._changes[min(self._view.line_number, len(self._changes) - 1)],
            *self._changes,
        ]
        events = ((change, self.activity.latest.get(change.state.key)) for change in changes)
        return [(change, e.health) for change, e in events if e and e.health and e.health.cause]

    async def _open_cause(self) -> None:
        here = self._changes[min(self._view.line_number, len(self._changes) - 1)]
        change, health = next(iter(self._troubled()), (here, None))
        address = health.cause if health and health.cause else change.state.address
        target = self.shell.workspace.targets.get(change.state.target_ref)
        kinds = [
            k for k in await target.kinds() if (k.group, k.name) == (address.group, address.kind)
        ]
        if not kinds:
            raise StateError(f"{address} does not exist")
        (resource,) = await read_all(target, kinds[0], [address])
        has_logs = "logs" in kinds[0].actions
        await self.app.push_screen(
            LogsScreen(target, resource, with_details=True)
            if has_logs
            else DetailsScreen(target, resource)
        )

    def show_news(self) -> None:
        latest = self.activity.latest

        def is_news(change: Change) -> bool:
            event = latest.get(change.state.key)
            return change.writes or bool(event and not (isinstance(event, Result) and event.ok))

        self._changes = list(filter(is_news, self.activity.run.plan.changes))
        width = min(
            max((len(str(change.state)) for change in self._changes), default=0),
            self.size.width // 2,
        )
        self._view.show(
            event_line(change, latest.get(change.state.key), width=width)
            for change in self._changes
        )
        self._show_title()
        self.refresh_bindings()

    def _show_title(self) -> None:
        activity = self.activity
        if activity.running:
            standing = (
                f"Applying: {len(activity.run.results)} of {len(activity.run.plan.changes)} done",
                TextStyle.BUSY,
            )
        else:
            standing = (
                (f"Done: {activity.summary}", TextStyle.GOOD)
                if activity.ok
                else (f"Not done: {activity.summary}", TextStyle.BAD)
            )
        self.title_bar.show(
            line(standing, (f"  {activity.run.plan.title}", TextStyle.MUTED)),
            line(format_clock(activity.seconds)),
        )
