"""The console's wiring: which page leads to which, and what outlives them all."""

import asyncio
import gc
import signal
import traceback
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.dom import DOMNode
from textual.events import Event, Key, Paste
from textual.screen import Screen
from textual.worker import WorkerFailed

from kconsole.display.lines import text_of
from kconsole.display.runs import event_line
from kconsole.engine.running import Run
from kconsole.model.errors import KconsoleError
from kconsole.model.plan import Plan
from kconsole.model.provider import LoginPrompt
from kconsole.model.text import escape_controls
from kconsole.tui.commands.navigator import Commands
from kconsole.tui.components.dialogs import ConfirmDialog, Dialog
from kconsole.tui.components.page import Page, TextPage
from kconsole.tui.core import keys, themes
from kconsole.tui.core.background_run import BackgroundRun
from kconsole.tui.core.typeahead import Typeahead
from kconsole.tui.screens.browse.screen import BrowseScreen
from kconsole.tui.screens.plan import PlanScreen
from kconsole.tui.screens.run import RunScreen
from kconsole.workspace.files import rescue
from kconsole.workspace.targets import UntrustedError
from kconsole.workspace.workspace import Workspace

T = TypeVar("T")
_STARTED_AFTER = 3


class Console(App[str | None]):
    """Its result is 'sandbox' if the user asks for one."""

    TITLE = "kconsole"
    CSS_PATH = "console.tcss"
    BINDINGS = [Binding("ctrl+c", "quit", show=False)]

    def __init__(
        self,
        workspace: Workspace,
        paths: tuple[str, ...] = (),
        params: tuple[str, ...] = (),
        *,
        reveal: bool = False,
    ) -> None:
        super().__init__()
        self.workspace = workspace
        self.reveal = reveal
        self.activities: list[BackgroundRun] = []
        self.exit_messages: list[str] = []
        """What to print once the terminal is the shell's again."""
        self.context_label = "no cluster"
        self.headlines: dict[str, str] = {}
        self.typeahead = Typeahead(self, super().on_event)
        self.places = Commands(self, paths, params)
        self.palettes = themes.load_palettes()
        workspace.targets.login = LoginPrompt(self.show_toast, self.terminal)
        self._take_settings()

    @property
    def palette(self) -> themes.Palette:
        return self.palettes[self.theme]

    def get_default_screen(self) -> BrowseScreen:
        self.browse = BrowseScreen()
        return self.browse

    def on_mount(self) -> None:
        self.run_worker(self.typeahead.run())
        self.theme_changed_signal.subscribe(self, lambda _: self._remember_theme())
        self._remembered = self.theme
        if not self.is_headless:
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)
            self.set_timer(_STARTED_AFTER, _collect_garbage_from_now)
        self.spawn(self, self.places.start, hold=True)

    async def on_event(self, event: Event) -> None:
        if isinstance(event, Key | Paste) and not event.is_forwarded:
            self.typeahead.add(event)
        else:
            await super().on_event(event)

    async def on_unmount(self) -> None:
        for activity in (each for each in self.activities if each.running):
            activity.run.cancel()
            await asyncio.wait([activity.task])
            self.exit_messages += [
                f"{escape_controls(activity.run.plan.title)}: {activity.summary}"
            ]
            self.exit_messages += [
                text_of(event_line(r.change, r, bar=False))
                for r in activity.run.results
                if r.change.writes
            ]
        await self.workspace.close()

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        active = {
            binding.id: (node, binding) for node, binding, _, _ in screen.active_bindings.values()
        }
        for node, binding in active.values():
            if binding.tooltip and binding.id:
                yield SystemCommand(
                    binding.tooltip,
                    keys.spelt(binding.key),
                    partial(self.run_action, binding.action, node),
                )
        for place in ("ns", "ctx", "states", "history", "addons"):
            yield SystemCommand(f"Go to {place}", f":{place}", partial(self.places.go, place))
        yield SystemCommand("Theme", ":theme", self.search_themes)
        yield SystemCommand("Quit", ":q", self.action_quit)

    def spawn(
        self,
        node: DOMNode,
        work: Callable[[], Awaitable[object]],
        group: str = "",
        *,
        hold: bool = False,
    ) -> None:
        """Work in the background while a node lives. A failure is told, and ends nothing else."""

        async def guarded() -> None:
            try:
                await work()
            except KconsoleError as error:
                self.show_toast(str(error), trouble=True)
            except Exception as error:  # noqa: BLE001 - a fault of ours must not cost the user their edit
                self.exit_messages.append(_fault(error))
                self.show_toast(
                    f"An unexpected {type(error).__name__}. The details are printed when you quit.",
                    trouble=True,
                )
            finally:
                if held:
                    held.set()

        held = self.typeahead.hold() if hold else None
        node.run_worker(guarded, group=group or "default", exclusive=bool(group))  # type: ignore[arg-type]

    def show_toast(self, text: str, trouble: bool = False) -> None:
        self.notify(
            escape_controls(text),
            severity="error" if trouble else "information",
            timeout=10 if trouble else 4,
            markup=False,
        )

    async def ask(self, dialog: Dialog[T]) -> T | None:
        answer: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()
        held: list[asyncio.Event] = []

        def answered(value: T | None) -> None:
            # What follows from the answer comes before the next key.
            held.append(self.typeahead.hold())
            if asking:
                asking.add_done_callback(lambda _: held[0].set())
            if not answer.done():
                answer.set_result(value)

        asking = asyncio.current_task()
        await self.push_screen(dialog, answered)
        self.typeahead.release()
        return await answer

    async def ask_trust(self, error: UntrustedError) -> bool:
        if agreed := await self.ask(ConfirmDialog("Load this kubeconfig?", error.question)):
            self.workspace.targets.trust(error.kubeconfig)
        return bool(agreed)

    async def trusting(self, make: Callable[[], Awaitable[Plan]]) -> Plan:
        while True:
            try:
                return await make()
            except UntrustedError as error:
                if not await self.ask_trust(error):
                    raise

    @contextmanager
    def terminal(self) -> Iterator[None]:
        """Lend the terminal to another program."""
        failure = None
        with self.suspend():
            try:
                yield
            except BaseException as error:  # noqa: BLE001 - Textual resumes only after a clean exit
                failure = error
        if failure:
            raise failure

    async def open_plan(
        self, make: Callable[[], Awaitable[Plan]], on_apply: Callable[[], None] = lambda: None
    ) -> None:
        await self.push_screen(PlanScreen(make, on_apply))

    async def start(self, run: Run) -> None:
        """Put a run in the place of its plan."""
        activity = BackgroundRun(run, self._ended)
        self.activities = [*(each for each in self.activities if each.running), activity]
        self.spawn(self, partial(self._show_run, activity), hold=True)

    async def home(self) -> bool:
        """Close every page above the list, unless the user would rather keep their text."""
        if self._unsaved() and not await self.ask(ConfirmDialog("Discard your changes?")):
            return False
        while len(self.screen_stack) > 1:
            await self.pop_screen()
        return True

    def show_target(self) -> None:
        for page in self.screen_stack:
            if isinstance(page, Page):
                page.show_target()

    def action_help(self) -> None:
        from kconsole.tui.help import help_lines  # It imports every screen.

        self.push_screen(TextPage("Keys", help_lines(self.workspace.settings.keys)))

    def action_undo(self) -> None:
        page = self.screen
        provider = (
            page.query_shown.kind.provider
            if isinstance(page, BrowseScreen) and page.query_shown
            else ""
        )
        self.spawn(
            self,
            partial(self.open_plan, partial(self.workspace.plan_undo, provider=provider)),
            hold=True,
        )

    def action_last_run(self) -> None:
        if not self.activities:
            self.show_toast("Nothing has run yet. Earlier runs are under :history.")
        elif not isinstance(self.screen, RunScreen):
            running = (each for each in reversed(self.activities) if each.running)
            self.push_screen(RunScreen(next(running, self.activities[-1])))

    async def action_quit(self) -> None:
        async def leave() -> None:
            if not self._unsaved() or await self.ask(
                ConfirmDialog("Discard your changes, and quit?")
            ):
                self.exit()

        self.spawn(self, leave, "quit", hold=True)

    async def _show_run(self, activity: BackgroundRun) -> None:
        await self.pop_screen()
        if isinstance(undone := self.screen, RunScreen) and undone.activity.run.cancelled:
            await self.pop_screen()
            if self.screen is undone.spent_draft:
                await self.pop_screen()
        below = self.screen
        await self.push_screen(
            RunScreen(activity, below if isinstance(below, Page) and below.is_draft else None)
        )

    def _unsaved(self) -> list[str]:
        pages = [page for page in self.screen_stack if isinstance(page, Page)]
        spent = [page.spent_draft for page in pages if isinstance(page, RunScreen)]
        return [page.unsaved for page in pages if page.unsaved and page not in spent]

    def _ended(self, activity: BackgroundRun) -> None:
        if not self.is_running or self._exit:
            return
        self.show_target()
        if not any(
            isinstance(page, RunScreen) and page.activity is activity for page in self.screen_stack
        ):
            self.show_toast(
                f"{activity.run.plan.title}: {activity.summary}", trouble=not activity.ok
            )

    def _take_settings(self) -> None:
        chosen = self.workspace.settings
        for palette in self.palettes.values():
            self.register_theme(palette.theme())
        self.theme = themes.chosen(chosen.theme, self.palettes)
        for name in self.available_themes.keys() - self.palettes.keys():
            self.unregister_theme(name)
        if chosen.keys:
            from kconsole.tui.help import bindings

            keys.check(chosen.keys, {binding.id or "" for binding in bindings()})
            self.set_keymap(chosen.keys)

    def _remember_theme(self) -> None:
        if self.theme != self._remembered:
            self._remembered = self.theme
            with suppress(KconsoleError):
                themes.remember(self.theme, self.workspace.settings.theme)

    def _handle_exception(self, error: Exception) -> None:
        """Textual is about to exit. Its own report would print locals, secrets among them."""
        if self._exception is None:
            self._exception = error
            self._exception_event.set()
            self.exit_messages.append(
                _fault(error.error if isinstance(error, WorkerFailed) else error)
            )
            self.exit_messages += map(rescue, self._unsaved())
        self._return_code = 1
        self.panic()


def _collect_garbage_from_now() -> None:
    # Often, and over little, so that no key waits for a collection.
    gc.freeze()
    gc.set_threshold(10_000, 10, 10)
    gc.enable()


def _fault(error: BaseException) -> str:
    # An exception's text may quote a body, so only its kind and its place are told.
    return (
        f"Unexpected {type(error).__name__}:\n{''.join(traceback.format_tb(error.__traceback__))}"
    )
