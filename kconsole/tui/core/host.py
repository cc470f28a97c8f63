"""Declares what screens and widgets may use of the app, so that none has to import `Console`."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import TypeVar

from textual.dom import DOMNode
from textual.events import Event, Key, Paste
from textual.screen import ModalScreen

from kconsole import log, settings
from kconsole.engine.rollout import AnyRun
from kconsole.model.cluster import is_cluster
from kconsole.model.crash import crash_report
from kconsole.model.errors import KconsoleError
from kconsole.model.plan import Plan
from kconsole.model.resource import Kind
from kconsole.model.state import Address
from kconsole.model.text import escape_controls
from kconsole.tui.core import themes
from kconsole.tui.core.background_run import BackgroundRun
from kconsole.tui.core.context import KubeContext
from kconsole.tui.core.keys import format_keys
from kconsole.tui.core.lending import TerminalLender
from kconsole.tui.core.prompting import PromptRequest
from kconsole.tui.core.textual_internals import QuietCrashApp
from kconsole.tui.core.typeahead import Typeahead
from kconsole.workspace.forwards import Forwards
from kconsole.workspace.places import Places
from kconsole.workspace.problems import ProblemTracker
from kconsole.workspace.workspace import Workspace

T = TypeVar("T")
MakePlan = Callable[[], Awaitable[Plan]]

_log = logging.getLogger(__name__)
_DETAILS_ON_EXIT = "The details are printed when you quit."
_SAVE_PAUSE_SECONDS = 2
_READ_ONLY_ACTIONS = ("logs", "forward")
"""What a read-only context still offers."""
_REVIEW_PAUSE_SECONDS = 0.3
"""Lets the first rows come first, and the cursor pass a namespace without a review of it."""


class Host(QuietCrashApp[str | None]):
    """The app as its screens see it. Each reaches it with `app = getters.app(Host)`.

    These are calls, not posted messages, since type-ahead needs them awaited in order.
    """

    def __init__(self, workspace: Workspace, *, reveal: bool, debug_log: bool) -> None:
        """Hold what all pages share. `reveal` unmasks secrets, and `debug_log` logs to a file."""
        super().__init__()
        self.workspace = workspace
        self.shows_secrets = reveal
        """Whether secret values are shown without being asked for."""
        self.kube_context = KubeContext("no cluster", workspace.targets.selection.namespace)
        self.problem_scanner = ProblemTracker(
            workspace.targets, counts=workspace.settings.count_problems
        )
        self.forwards = Forwards(partial(self.show_toast, error=True))
        self.server_versions: dict[str, str] = {}
        """Each cluster's Kubernetes version, by the name of its context."""
        self.background_runs: list[BackgroundRun] = []
        """The latest run, after any earlier ones that were unfinished when it began."""
        self.exit_messages: list[str] = []
        """What to print once the console has given the terminal back."""
        self.places = Places()
        """The last lists, namespaces and sort orders, which are kept between starts."""
        self.clean_ups: list[Callable[[], Awaitable[None]]] = []
        """What is still to be done if the console quits now."""
        self.terminal = TerminalLender(self)
        self.typeahead = Typeahead(self, self._deliver_key)
        self.palettes = themes.load_palettes()
        self._debug_log = debug_log
        self._pending_access_review: tuple[KubeContext, str, Kind, str] | None = None
        self._installed_log_handlers = ExitStack()

    @property
    def palette(self) -> themes.Palette:
        """Return the colours of the current theme."""
        return self.palettes[self.theme]

    def save_view_state_soon(self) -> None:
        """Save the last lists and sort orders, once the user has stayed put for a moment."""

        async def save() -> None:
            await asyncio.sleep(_SAVE_PAUSE_SECONDS)
            self.save_view_state()

        self.spawn(self, save, cancel_earlier="places")

    def save_view_state(self) -> None:
        """Save the last lists, namespaces and sort orders for the next start."""
        with suppress(KconsoleError):  # A home folder that is read-only is no reason to complain.
            self.places.save()

    def key_label(self, key_id: str, default: str) -> str:
        """Return an action's key as messages write it: the user's binding, or else `default`."""
        return format_keys(self.workspace.settings.keys.get(key_id, default).split(",")[0])

    def may_use_verb(self, verb: str, kind: Kind, scope: str, target: str = "") -> bool:
        """Tell whether to offer a key that needs an RBAC verb: yes, until the server has said no.

        `target` is the row's context, and `scope` its namespace. The server is asked in the
        background, once for each kind and namespace. A read-only context offers no writing verb.
        """
        context = self.kube_context
        row_context = target if kind.provider == "k8s" else ""
        # With no row's context, a write is ruled out only if all the selected ones are read-only.
        rules = map(self.workspace.rule, [row_context] if row_context else context.names)
        writes_to_cluster = kind.provider == "k8s" and verb not in _READ_ONLY_ACTIONS
        if writes_to_cluster and all(rule.readonly for rule in rules):
            return False
        # The cache keeps a context that is selected alone under the empty name.
        cache_name = "" if row_context == context.name else row_context
        denied = context.denied_verbs.get((cache_name, kind.type, scope))  # None until answered.
        review = context, cache_name, kind, scope
        if denied is None and self._pending_access_review != review:
            self._pending_access_review = review
            self.spawn(self, partial(self._review_access, *review), cancel_earlier="access")
        return verb not in (denied or ())

    async def _review_access(
        self, context: KubeContext, target_name: str, kind: Kind, scope: str
    ) -> None:
        """Ask a server which verbs it denies on a kind, cache that, and redraw the footer."""
        # Ask nothing for a row that the cursor only passes.
        await asyncio.sleep(_REVIEW_PAUSE_SECONDS)
        denied = frozenset[str]()
        with suppress(KconsoleError):
            targets = self.workspace.targets.on(target_name)
            # Open the cluster or account from which this kind is listed.
            target = await targets.open(targets.browsed(kind.provider))
            if is_cluster(target):
                denied = await target.denied_verbs(kind, scope)
        context.denied_verbs[target_name, kind.type, scope] = denied
        if denied:
            self.screen.refresh_bindings()

    def on_load(self) -> None:
        """Keep the log off the terminal: errors become toasts, and a debug log goes to a file."""
        handlers: list[logging.Handler] = [_ErrorHandler(self._show_logged_error)]
        if self._debug_log:
            try:
                file = log.file_handler(settings.state_folder() / "logs")
            except KconsoleError as error:
                self._show_logged_error(f"No debug log is kept. {error}")
            else:
                handlers.append(file)
                self.exit_messages.append(f"The debug log is in {file.baseFilename}")
        self._installed_log_handlers.enter_context(log.logging_to(*handlers))
        if self._debug_log:
            log.enable_debug()

    async def on_unmount(self) -> None:
        self._installed_log_handlers.close()

    async def on_event(self, event: Event) -> None:
        """Queue keys and pastes, which the type-ahead then delivers one at a time."""
        if isinstance(event, Key | Paste) and not event.is_forwarded:
            self.typeahead.add(event)
        else:
            await super().on_event(event)

    def spawn(
        self,
        node: DOMNode,
        work: Callable[[], Awaitable[object]],
        *,
        cancel_earlier: str = "",
        block_keys: bool = False,
    ) -> None:
        """Run work in a worker that ends with the node, and show its failure as a toast.

        `cancel_earlier` names the work, and cancels the node's earlier work of that name. With
        `block_keys`, keys that are typed ahead wait until it has ended or has opened a dialog.
        """
        unblock = self.typeahead.block() if block_keys else None

        async def guarded() -> None:
            """Run the work, show any failure as a toast, and then let waiting keys through."""
            try:
                await work()
            except KconsoleError as error:
                self.show_toast(str(error), error=True)
            except Exception as error:  # noqa: BLE001 - a bug of ours must not cost the user their edit
                self.report_crash_on_exit(error)
                self.show_toast(
                    f"An unexpected {type(error).__name__}. {_DETAILS_ON_EXIT}", error=True
                )
            finally:
                if unblock:
                    unblock.set()

        node.run_worker(guarded, group=cancel_earlier or "default", exclusive=bool(cancel_earlier))  # type: ignore[arg-type]

    def report_crash_on_exit(self, error: BaseException) -> None:
        """Add an unexpected exception's frames to the exit messages and to the debug log."""
        report = crash_report(error)
        self.exit_messages.append(report)
        _log.debug("%s", report)

    def show_toast(self, text: str, *, error: bool = False) -> None:
        """Show plain text for a few seconds; an error is red, and stays longer."""
        self.notify(
            escape_controls(text),
            severity="error" if error else "information",
            timeout=10 if error else 4,
            markup=False,
        )

    async def ask(self, dialog: ModalScreen[T | None]) -> T | None:
        """Show a dialog and await its answer; None if it is cancelled. Call it within `spawn`."""
        answer: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()
        asking_task = asyncio.current_task()

        def on_dismiss(value: T | None) -> None:
            """Hand the dialog's answer over, and hold further keys until the asker has finished."""
            unblock = self.typeahead.block()
            if asking_task:
                asking_task.add_done_callback(lambda _: unblock.set())
            if not answer.done():
                answer.set_result(value)

        await self.push_screen(dialog, on_dismiss)
        self.typeahead.unblock_all()  # Keys that the asker was holding back now go to the dialog.
        return await answer

    async def open_plan(
        self, make_plan: MakePlan, on_apply: Callable[[], None] = lambda: None
    ) -> None:
        """Open the plan screen, which calls `on_apply` just before the plan's run starts."""
        raise NotImplementedError

    def start_run(self, run: AnyRun) -> None:
        """Start a run in the background, and show it in place of the plan screen."""
        raise NotImplementedError

    async def go_to(self, address: Address) -> None:
        """Show a resource's row in its list, from which Esc leads back to the present page.

        Raise a KconsoleError if it does not exist or cannot be read. Call it within `spawn`.
        """
        raise NotImplementedError

    def run_command(self, text: str, *, is_typed: bool = False) -> None:
        """Run a `:` command, such as `ctx prod`, in the background. Typed, it may be an alias."""
        raise NotImplementedError

    def open_last_view(self) -> None:
        """Go back to the list that was shown before this page or list."""
        raise NotImplementedError

    def row_action_label(self, action_id: str, kind: Kind | None, scope: str, target: str) -> str:
        """Return a row action's label in the footer; empty if the user has no right to use it."""
        raise NotImplementedError

    def command_prompt(self) -> PromptRequest:
        """Describe the `:` prompt, and start to refresh the namespaces that it completes."""
        raise NotImplementedError

    def update_headers(self) -> None:
        """Redraw the header of every open page."""
        raise NotImplementedError

    async def _deliver_key(self, event: Event) -> None:
        """Pass a key on to Textual, unless it was typed for a program that had the terminal."""
        # A key that was typed ahead must not close the page whose $EDITOR is open.
        await self.terminal.wait_until_returned()
        if event.time >= self.terminal.drops_keys_before:  # Earlier ones were meant for a shell.
            await super().on_event(event)

    def _show_logged_error(self, text: str) -> None:
        """Show a logged error's first line as a toast, and keep all of it to print on exit."""
        self.exit_messages.append(text)
        summary, _, frames = text.partition("\n")
        if frames:
            summary = f"{summary.rstrip(':.')}. {_DETAILS_ON_EXIT}"
        self.show_toast(summary, error=True)


class _ErrorHandler(logging.Handler):
    """Passes the text of each logged error to a function."""

    def __init__(self, show: Callable[[str], None]) -> None:
        super().__init__(logging.ERROR)
        self._show = show

    def emit(self, record: logging.LogRecord) -> None:
        self._show(self.format(record))
