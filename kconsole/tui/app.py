"""Wires the console together: which screen leads to which, and what outlives them all."""

import asyncio
import gc
import os
import signal
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from textual.app import SystemCommand
from textual.binding import Binding
from textual.screen import Screen

from kconsole.display.lines import text_of
from kconsole.display.runs import event_line
from kconsole.engine.rollout import AnyRun
from kconsole.model import aws_kinds
from kconsole.model.errors import InputError, KconsoleError
from kconsole.model.provider import LoginPrompt
from kconsole.model.resource import Kind, Query, kind_at
from kconsole.model.state import Address
from kconsole.model.text import escape_controls, pluralize
from kconsole.tui.commands import table as commands
from kconsole.tui.commands.navigator import Navigator
from kconsole.tui.components.dialogs import ConfirmDialog
from kconsole.tui.components.page import Page, TextPage, open_pages, unsaved_texts
from kconsole.tui.core import keys, themes
from kconsole.tui.core.background_run import BackgroundRun
from kconsole.tui.core.host import Host, MakePlan
from kconsole.tui.core.prompting import PromptRequest
from kconsole.tui.core.textual_internals import bind_first
from kconsole.tui.screens.browse.actions import ONLY_IN_LISTS, ROW_ACTIONS, row_actions
from kconsole.tui.screens.browse.screen import BrowseScreen
from kconsole.tui.screens.browse.selection import RowSelection
from kconsole.tui.screens.run import RunScreen
from kconsole.tui.widgets.scrolling import Scrolling
from kconsole.workspace.locating import read_at
from kconsole.workspace.rescue import rescue, take_reminders
from kconsole.workspace.workspace import Workspace

if TYPE_CHECKING:
    from kconsole.workspace.projects import ChosenApps

_STARTUP_SECONDS = 3
"""How long the garbage collector stays off, so that it does not slow the start."""
_STOP_SIGNALS = (signal.SIGHUP, signal.SIGTERM)
_KEYBOARD_SIGNALS = (signal.SIGINT, signal.SIGQUIT)


class Console(Host):
    """The terminal console. Its result is 'sandbox' if the user asks for one."""

    TITLE = "kconsole"
    CSS_PATH = "console.tcss"
    BINDINGS = [
        Binding("ctrl+c", "quit", show=False),
        # A page's own keys win over these.
        *(action.binding for action in ROW_ACTIONS if action.id not in ONLY_IN_LISTS),
    ]

    def __init__(
        self,
        workspace: Workspace,
        paths: tuple[str, ...] = (),
        params: tuple[str, ...] = (),
        *,
        view: str = "",
        project: "ChosenApps | None" = None,
        reveal: bool = False,
        debug_log: bool = False,
    ) -> None:
        """Create the console.

        It opens on the manifest files in `paths` (with the template parameters `params`), on a
        `project`'s apps, or with the `:` command `view`. `reveal` shows secret values unmasked.
        """
        super().__init__(workspace, reveal=reveal, debug_log=debug_log)
        self._paths = paths
        self._params = params
        self._first_command = view
        self._project = project
        self._row_actions = row_actions(workspace.settings)
        self._typed_commands: list[str] = []
        workspace.targets.lists_follow_context = True  # AWS lists use an EKS context's region.
        workspace.targets.login = LoginPrompt(self.show_toast, self.terminal.lend)
        self._apply_settings()

    def get_default_screen(self) -> BrowseScreen:
        """Create the list of resources that lies under all other pages."""
        self.browse = BrowseScreen()
        self._navigator = Navigator(self, self.browse, self._paths, self._params, self._project)
        return self.browse

    def on_mount(self) -> None:
        """Start the key queue and the signal handlers, show reminders, and open the first page."""
        self.run_worker(self.typeahead.run())
        self.theme_changed_signal.subscribe(self, lambda _: self._save_theme())
        self._saved_theme = self.theme
        if not self.is_headless:
            for number in (*_STOP_SIGNALS, *_KEYBOARD_SIGNALS):
                asyncio.get_running_loop().add_signal_handler(number, self._handle_signal, number)
            self.set_interval(0.5, self._stop_without_terminal)
            self.set_timer(_STARTUP_SECONDS, _enable_garbage_collection)
        for reminder in take_reminders():  # Each names the file of an edit rescued at an exit.
            self.notify(escape_controls(reminder), severity="warning", timeout=30, markup=False)
            self.exit_messages.append(reminder)
        if self.places.problem:  # The file of last lists and sort orders could not be read.
            self.show_toast(self.places.problem, error=True)
        self.spawn(
            self, partial(self._navigator.open_first_page, self._first_command), block_keys=True
        )

    async def on_unmount(self) -> None:
        """Cancel the unfinished runs, report how far each got, and close every connection."""
        await self.terminal.recall()  # End any program, such as $EDITOR, that has the terminal.
        for background_run in (each for each in self.background_runs if each.running):
            await self._cancel_and_report(background_run)
        for clean_up in self.clean_ups:
            await clean_up()
        self.save_view_state()
        await self.forwards.stop(*self.forwards.open)
        await self.problem_scanner.close()
        await self.workspace.close()

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        """Fill the palette with the screen's active keys, then with the `:` commands."""
        active = {
            binding.id: (node, binding) for node, binding, _, _ in screen.active_bindings.values()
        }
        for node, binding in active.values():
            # A page gives no label to a key that is of no use now, as for lack of a right.
            is_offered = not isinstance(screen, Page) or screen.footer_label(binding)
            if binding.tooltip and binding.id and is_offered:
                yield SystemCommand(
                    binding.tooltip,
                    keys.format_keys(binding.key),
                    partial(self.run_action, binding.action, node),
                )
        yield from commands.palette_entries(self)

    def report_crash(self, error: BaseException) -> None:
        """Report the crash on exit, and save to files the edits that it would lose."""
        self.report_crash_on_exit(error)
        self._rescue_edits()

    async def open_plan(
        self, make_plan: MakePlan, on_apply: Callable[[], None] = lambda: None
    ) -> None:
        """Open the plan screen, which calls `on_apply` just before the plan's run starts."""
        from kconsole.tui.screens.plan import PlanScreen

        await self.push_screen(PlanScreen(make_plan, on_apply))

    def start_run(self, run: AnyRun) -> None:
        """Start a run in the background, and show it in place of the plan screen."""
        started = BackgroundRun(run, self._announce_end)
        self.background_runs = [*(each for each in self.background_runs if each.running), started]
        self.spawn(self, partial(self._replace_plan_with_run, started), block_keys=True)

    async def go_to(self, address: Address) -> None:
        """Show a resource's row in its list; raise InputError if it is on another context."""
        _, resource = await read_at(self.workspace.targets, address)
        kind = resource.kind
        if kind.provider == "k8s" and address.target not in self.kube_context.names:
            raise InputError(f"{address} is on {address.target}. Switch to that with :ctx.")
        if isinstance(self.screen, BrowseScreen):
            page = self.screen
        else:
            # Open a list above this page. Closing it restores the namespace.
            page = BrowseScreen(is_above_page=True)
            page.starts_breadcrumbs = True  # The header's trail omits the pages below.
            await self.push_screen(page)
        page.show(Query(kind, address.scope if kind.scoped else ""), cursor_on=address)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer a row action's key on any page that is about one resource, if its kind has it.

        The action that opened the page, such as "logs" on the logs, is not offered again.
        """
        if action != "row_action":
            return True
        page, action_id = self.screen, str(parameters[0])
        if (
            not isinstance(page, Page)
            or not page.selected_address
            or page.opened_by_action == action_id
        ):
            return False
        kind = kind_at(page.selected_address, (*self.kube_context.kinds, *aws_kinds.KINDS))
        row_action = self._row_actions[action_id]
        # If the kind is unknown, offer only the actions that are not limited to certain kinds.
        return row_action.applies_to(kind) if kind else not row_action.kind_specific

    def action_row_action(self, action_id: str) -> None:
        """Run a row action, such as edit or logs, on the resource that the page is about."""
        # It cancels the page's earlier action, and keys typed meanwhile wait for it.
        page = self.screen
        if isinstance(page, Page) and (address := page.selected_address):
            container = page.selected_container

            async def run() -> None:
                selection = await RowSelection.at(self, action_id, address)
                await self._row_actions[action_id].run(replace(selection, container=container))

            page.spawn(run, cancel_earlier="action", block_keys=True)

    def row_action_label(self, action_id: str, kind: Kind | None, scope: str, target: str) -> str:
        """Return a row action's label in the footer; empty if the user has no right to use it."""
        return self._row_actions[action_id].footer_label(self, kind, scope, target)

    def run_command(self, text: str, *, is_typed: bool = False) -> None:
        """Run a `:` command in place of any still running, while further keys wait."""
        # Only one that the user typed may be an alias.
        execute = partial(commands.execute, self._navigator, text, is_typed=is_typed)
        self.spawn(self, execute, cancel_earlier="command", block_keys=True)

    def open_last_view(self) -> None:
        """Go back to the list that was shown before this page or list."""
        self.spawn(self, self._navigator.open_last_view, cancel_earlier="command", block_keys=True)

    def command_prompt(self) -> PromptRequest:
        """Describe the `:` prompt, and start anew to list the namespaces that it completes."""
        self.spawn(self.screen, self._navigator.refresh_namespaces, cancel_earlier="namespaces")
        return PromptRequest(
            ":",
            self._run_typed_command,
            hint=commands.prompt_hint(),
            completions=partial(commands.completions, self._navigator),
            history=self._typed_commands,
        )

    def update_headers(self) -> None:
        for page in open_pages(self):
            page.update_header()

    def action_help(self) -> None:
        from kconsole.tui.help import help_lines  # It imports the editor, which is slow.

        lines = help_lines(self.workspace.settings, commands.usages(), type(self.screen))
        self.push_screen(TextPage("Keys", "Keys", lines))  # Its breadcrumb, and its title.

    def action_command(self, text: str) -> None:
        """Run the `:` command of one of the user's hotkeys, as if typed, so aliases work."""
        self.run_command(text, is_typed=True)

    def action_undo(self) -> None:
        """Open the plan that undoes the last run."""
        self.spawn(self, partial(self.open_plan, self.workspace.plan_undo), block_keys=True)

    def action_last_run(self) -> None:
        """Show the latest run that is unfinished, or else the latest of all."""
        if not self.background_runs:
            self.show_toast("Nothing has run yet. Earlier runs are under :history.")
        elif not isinstance(self.screen, RunScreen):
            running = (each for each in reversed(self.background_runs) if each.running)
            self.push_screen(RunScreen(next(running, self.background_runs[-1])))

    async def action_quit(self) -> None:
        """Quit, after asking if that would lose an edit or cut a run short."""

        async def confirm_and_exit() -> None:
            unsent = sum(each.run.unsent for each in self.background_runs if each.running)
            questions = (
                "Discard your changes, and quit?" if unsaved_texts(self) else "",
                f"Quit, and leave {pluralize(unsent, 'change')} of a run unmade?" if unsent else "",
            )
            for question in filter(None, questions):
                if not await self.ask(ConfirmDialog(question)):
                    return
            self.exit()

        self.spawn(self, confirm_and_exit, cancel_earlier="quit", block_keys=True)

    def _run_typed_command(self, text: str) -> None:
        """Run what was entered at `:`, and make it the latest in the prompt's history."""
        if text:
            self._typed_commands = [*(each for each in self._typed_commands if each != text), text]
            self.run_command(text, is_typed=True)

    def _handle_signal(self, number: int) -> None:
        """Stop, unless the signal is a ctrl+c that is meant for the program with the terminal."""
        if number in _STOP_SIGNALS or not self.terminal.is_lent:
            self._stop()

    def _stop_without_terminal(self) -> None:
        """Stop if the terminal has gone: not every shell passes SIGHUP on."""
        if not os.isatty(0):
            self._stop()

    def _stop(self) -> None:
        """Exit without asking, and save to files the edits that this would lose."""
        if not self.is_exiting:
            self._rescue_edits()
            self.exit()

    async def _cancel_and_report(self, background_run: BackgroundRun) -> None:
        """Cancel a run, and add its summary and each write's result to what is printed on exit."""
        run = background_run.run
        run.cancel()
        await asyncio.wait([background_run.task])
        self.exit_messages.append(f"{escape_controls(run.plan.title)}: {background_run.summary}")
        names_target = bool(run.plan.parts)  # A plan joined from parts may span several targets.
        self.exit_messages += [
            text_of(event_line(result.change, result, bar=False, with_target=names_target))
            for result in run.results
            if result.change.writes
        ]

    def _rescue_edits(self) -> None:
        """Save each unsaved edit to a file, and name those files on exit."""
        self.exit_messages += [
            rescue(text.encode(errors="replace")) for text in unsaved_texts(self)
        ]

    async def _replace_plan_with_run(self, background_run: BackgroundRun) -> None:
        """Close the plan screen, and show its run.

        A plan that lies above a cancelled run's screen undoes that run. So close that screen too,
        and the editor below it whose text the cancelled run has applied.
        """
        plan_page = self.screen
        is_whole_plan = isinstance(plan_page, Page) and not plan_page.leaves_changes_out
        await self.pop_screen()
        below_plan = self.screen
        editor = below_plan if isinstance(below_plan, Page) and below_plan.is_editor else None
        if isinstance(below_plan, RunScreen) and below_plan.background_run.run.cancelled:
            await self.pop_screen()
            if self.screen is below_plan.applied_editor:
                await self.pop_screen()
        # The editor closes with the run, which would lose any edit that was left out of the plan.
        await self.push_screen(RunScreen(background_run, editor if is_whole_plan else None))

    def _announce_end(self, ended: BackgroundRun) -> None:
        """Show a run's summary as a toast, unless a screen of its own is open."""
        if self.is_exiting:
            return
        self.update_headers()
        shown = [page.background_run for page in self.screen_stack if isinstance(page, RunScreen)]
        if ended not in shown:
            self.show_toast(f"{ended.run.plan.title}: {ended.summary}", error=not ended.ok)

    def _apply_settings(self) -> None:
        """Install the themes and the user's keys; raise InputError for a mistake in either."""
        settings = self.workspace.settings
        for palette in self.palettes.values():
            self.register_theme(palette.theme())
        self.theme = themes.starting_theme(settings.theme, self.palettes)
        for textual_theme in self.available_themes.keys() - self.palettes.keys():
            self.unregister_theme(textual_theme)
        # The user's commands and hotkeys may not take a key that every page needs.
        always_bound = (each for owner in (Page, Scrolling) for each in vars(owner)["BINDINGS"])
        reserved = {str(b.id): settings.keys.get(str(b.id), b.key) for b in always_bound}
        keys.validate_commands(settings.commands, reserved)
        keys.validate_hotkeys(settings.hotkeys, reserved)
        bind_first(self, keys.hotkey_bindings(settings.hotkeys))
        # The user's own commands, like hotkeys, win over a built-in action on the same key.
        bind_first(self, [each.binding for each in self._row_actions.values() if each.command])
        if settings.keys:
            from kconsole.tui.help import key_ids  # It imports the editor, which is slow.

            keys.validate_keymap(settings.keys, key_ids())
            self.set_keymap(keys.sparing_shared_keys(settings.keys, self._default_keys()))

    def _default_keys(self) -> dict[str, str]:
        """Return the keys that each row action has unless the settings move it, by its id."""
        return {each.id: each.keys for each in self._row_actions.values() if each.keys}

    def _save_theme(self) -> None:
        """Remember the current theme for the next start, if it has changed."""
        if self.theme != self._saved_theme:
            self._saved_theme = self.theme
            with suppress(KconsoleError):
                # The configured theme is stored too: once that changes, it wins again.
                themes.save_choice(self.theme, self.workspace.settings.theme)


def _enable_garbage_collection() -> None:
    """Switch the collector back on after the start, and exempt all objects made by now."""
    # Frequent collections of few objects are each too short to delay a key.
    gc.freeze()
    gc.set_threshold(10_000, 10, 10)
    gc.enable()
