"""Lays out what every full screen has: a header, a pane, a prompt and a footer of keys."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import takewhile

from textual import getters
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widget import Widget

from kconsole.display.lines import Line, TextStyle, line, text_of
from kconsole.model.resource import kind_at
from kconsole.model.state import Address
from kconsole.settings import Rule
from kconsole.tui.components.trail import least_width, trail
from kconsole.tui.core.host import Host, MakePlan
from kconsole.tui.core.keys import key
from kconsole.tui.core.prompting import PromptRequest
from kconsole.tui.widgets.bars import Bar, Hints
from kconsole.tui.widgets.pane import Pane
from kconsole.tui.widgets.prompt import Prompt
from kconsole.tui.widgets.text import TextView

WIDE = 110
"""From this many columns, panes stand side by side."""
_BREAKPOINTS = [(0, "narrow"), (WIDE, "wide")]
_HEADER_MARGINS = 3
_MAX_NAMED_CLUSTERS = 3
_STOPPED = line(("✖ stopped", TextStyle.BAD))


class Page(Screen[None]):
    """A full screen of the console, with a header, panes, a prompt and a footer of keys."""

    app = getters.app(Host)
    BLANK = True
    HORIZONTAL_BREAKPOINTS = _BREAKPOINTS
    BINDINGS = [
        key("back", "escape,q", "back", "back", "Go back, or clear the filter"),
        key("go_to", "colon", "go_to", "go to", "Go to a kind, namespace or context"),
        key("help", "question_mark,f1", "app.help", "help", "Show every key"),
        key(
            "problems",
            "exclamation_mark",
            "problems",
            "problems",
            "Show what is wrong now, by root cause",
            show=False,
        ),
        key("last_run", "R", "app.last_run", "last run", "Show the latest run", show=False),
        key("last_view", "minus", "last_view", "last", "Go to the list before", show=False),
    ]

    crumb = ""
    """Its name in the header's trail."""
    opened_by_action = ""
    """The row action that opens this page, and so is of no use on it."""
    needs_full_scan = False
    """Whether the full scan for problems must go on while it is open."""
    starts_breadcrumbs = False
    """Whether it is a place of its own, and no part of the page from which the user came."""
    is_editor = False
    """Whether the user prepares a change here, so that it can close once that is written."""
    leaves_changes_out = False
    """Whether it shows a plan of which the user has left some changes out."""

    def __init__(self) -> None:
        super().__init__()
        self.top_bar, self.pane, self.prompt = Bar(id="target"), Pane(id="main"), Prompt()
        self.target_labels: list[str] = []
        """The targets that this page is about; by default, the selected contexts."""
        self.namespace_label = ""
        """What the header shows after the target; empty for a page with no one namespace."""
        self.connection_status: Line = ()
        """What the header shows at its right end, such as `● live`."""
        self._watch_has_failed = False
        """Whether the work that kept the page current has ended, whatever it reported last."""
        self._redraw_scheduled = False
        self._problem_listener: Callable[[], None] | None = None

    @property
    def selected_address(self) -> Address | None:
        """Return the resource that keys such as edit, delete and logs act on here; None if none."""
        return None

    @property
    def selected_container(self) -> str:
        """Return the container that shell and logs act on here; empty if none is selected."""
        return ""

    @property
    def applied_editor(self) -> "Page | None":
        """Return the editor page under this one, if its edit has been applied; else None."""
        return None

    @property
    def unsaved_text(self) -> str:
        """Return the text that closing this page would lose; empty if there is none."""
        return ""

    @property
    def crumbs(self) -> list[str]:
        """Return this page's names in the header's breadcrumbs."""
        return [self.crumb] if self.crumb else []

    def body(self) -> Iterable[Widget]:
        """Return the panes between the header and the footer, `pane` among them."""
        return ()

    def footer_label(self, binding: Binding) -> str:
        """Return the label beside a key in the footer; empty to hide the key."""
        # A key that acts on the selected resource is worded for its kind, and hidden without the
        # right to use it in that namespace (`scope`) and cluster (`target`).
        if binding.action.startswith("row_action") and (address := self.selected_address):
            kind = kind_at(address, self.app.kube_context.kinds)
            return self.app.row_action_label(str(binding.id), kind, address.scope, address.target)
        return binding.description

    def compose(self) -> ComposeResult:
        """Lay out the header, body, prompt and footer, with the CSS class for this width."""
        # Textual would add this class only after it has drawn the page once without.
        width = self.app.size.width
        _, width_class = max((least, name) for least, name in _BREAKPOINTS if least <= width)
        self.add_class(width_class, update=False)
        yield self.top_bar
        yield from self.body()
        yield self.prompt
        yield Hints(self.footer_label)

    def on_screen_resume(self) -> None:
        self.update_header()

    def on_resize(self) -> None:
        self.update_header()

    def on_unmount(self) -> None:
        """Stop following the scan for problems, and let it end unless another page needs it."""
        if self._problem_listener:
            self.app.problem_scanner.listeners.remove(self._problem_listener)
        others = (page for page in open_pages(self.app) if page is not self)
        if self.needs_full_scan and not any(page.needs_full_scan for page in others):
            self.app.problem_scanner.release()

    def follow_problems(self, listener: Callable[[], None]) -> None:
        """Call a function whenever the scan for problems has news, until this page closes."""
        self._problem_listener = listener
        self.app.problem_scanner.listeners.append(listener)

    @property
    def is_idle(self) -> bool:
        """Tell whether this page is on top, and none of its background work is still running."""
        return self.is_current and all(w.is_finished for w in self.workers if w.node is self)

    def update_header(self) -> None:
        """Redraw the header: contexts, namespace and pages on the left, the status on the right."""
        # Name the clusters or accounts that this page is about, or else the selected contexts.
        labels = self.target_labels or list(self.app.kube_context.names)
        guard_rules = [self.app.workspace.rule(label) for label in labels]
        if len(labels) > _MAX_NAMED_CLUSTERS:
            labels = [f"{len(labels)} clusters"]
        self.top_bar.set_class(any(rule.protected for rule in guard_rules), "protected")
        flags = "".join(f"{flag}  " for flag in self._header_flags(guard_rules))
        status = _STOPPED if self._watch_has_failed else self.connection_status
        right = (*line((flags, TextStyle.BUSY)), *status)
        namespace = self.namespace_label or (
            self.selected_address.scope if self.selected_address else ""
        )
        room = self.app.size.width - len(text_of(right)) - _HEADER_MARGINS
        shortest_trail_width = least_width(labels, namespace) + len(f" › {self.crumb}")
        note = self.header_note(room - shortest_trail_width)
        left = trail(
            labels,
            namespace,
            self._breadcrumbs(),
            # Versions are kept by single label, so none is shown for several clusters.
            version=self.app.server_versions.get(", ".join(labels), ""),
            other_targets=self.app.kube_context.all_context_names,
            room=room - len(text_of(note)),
        )
        self.top_bar.show(left, (*note, *right))

    def _header_flags(self, rules: Sequence[Rule]) -> Iterator[str]:
        """Yield the header's warnings: guard rules, impersonation, runs and port forwards."""
        if any(rule.protected for rule in rules):
            yield "PROTECTED"
        if any(rule.readonly for rule in rules):
            yield "read-only" if all(rule.readonly for rule in rules) else "some read-only"
        if user := self.app.workspace.targets.selection.as_user:
            yield f"as {user}"
        if running := sum(each.running for each in self.app.background_runs):
            yield f"◐ {running} running"
        if forwards := len(self.app.forwards.open):
            yield f"⇄ {forwards}"

    def _breadcrumbs(self) -> list[str]:
        """Return the header's breadcrumbs: the names of the open pages up to this one."""
        pages = [*takewhile(lambda page: page is not self, open_pages(self.app)), self]
        first = max((n for n, page in enumerate(pages) if page.starts_breadcrumbs), default=0)
        return [crumb for page in pages[first:] for crumb in page.crumbs]

    def header_note(self, room: int) -> Line:
        """Return extra text for the header, at most `room` columns wide. Subclasses override it."""
        return ()

    def redraw(self) -> None:
        """Draw the page from the current state of what it follows. Subclasses override it."""

    def redraw_soon(self) -> None:
        """Schedule one `redraw` for a whole burst of updates."""

        def show() -> None:
            self._redraw_scheduled = False
            self.redraw()

        if not self._redraw_scheduled:
            self._redraw_scheduled = True
            self.set_timer(0.05, show)

    def spawn(
        self,
        work: Callable[[], Awaitable[object]],
        *,
        cancel_earlier: str = "",
        block_keys: bool = False,
    ) -> None:
        """Run work in the background until this page closes, and show its failure as a toast.

        `cancel_earlier` names the work, and cancels earlier work of that name. With `block_keys`,
        key presses are queued until the work has ended or has opened a dialog.
        """
        self.app.spawn(self, work, cancel_earlier=cancel_earlier, block_keys=block_keys)

    def spawn_watch(self, follow: Callable[[], Awaitable[object]], *, name: str) -> None:
        """Run the endless watch that keeps this page live, in place of any of the same `name`.

        If it fails, the header says so.
        """

        async def follow_until_failure() -> None:
            """Run the work, and have the header say "stopped" if it raises."""
            try:
                await follow()
            except Exception:
                self._watch_has_failed = True
                self.update_header()
                raise

        self._watch_has_failed = False
        self.spawn(follow_until_failure, cancel_earlier=name)

    def open_plan(self, make_plan: MakePlan) -> None:
        """Open the plan screen from a key's handler, which cannot await."""
        self.spawn(partial(self.app.open_plan, make_plan), block_keys=True)

    def go_to(self, address: Address) -> None:
        """Show a resource's row in its list, from a key's handler, which cannot await."""
        self.spawn(partial(self.app.go_to, address), block_keys=True)

    def action_back(self) -> None:
        self.app.pop_screen()

    def action_problems(self) -> None:
        self.app.run_command("problems")

    def action_last_view(self) -> None:
        """Go back to the list that was shown before."""
        self.app.open_last_view()

    def action_go_to(self) -> None:
        """Open the `:` prompt."""
        self.prompt.ask(self.app.command_prompt())


class TextPage(Page):
    """A page around one text that can be searched and copied."""

    BINDINGS = [
        key("search", "slash", "search", "search", "Search the text"),
        key("next_match", "n", "next_match", "next", "Go to the next match", show=False),
        key(
            "previous_match",
            "N",
            "previous_match",
            "previous",
            "Go to the match before",
            show=False,
        ),
        key("copy", "c", "copy", "copy", "Copy the text", show=False),
    ]

    def __init__(
        self, crumb: str, title: str, lines: Iterable[Line] = (), view: TextView | None = None
    ) -> None:
        """Take the page's name in the header's breadcrumbs, its pane's title, and its text."""
        super().__init__()
        self.crumb = crumb
        self.view = view or TextView()
        self.view.lines = list(lines)
        self.pane.show(line((title, TextStyle.STRONG)))

    def body(self) -> Iterable[Widget]:
        """Yield the page's one pane, as a frame around the widget that shows the text."""
        yield self.pane.around(self.view)

    def action_search(self) -> None:
        def search(text: str) -> None:
            self.view.search_text = text
            self.action_next_match()

        self.prompt.ask(
            PromptRequest(
                "/", on_submit=search, hint="n and N go to the next and the previous match"
            )
        )

    def action_next_match(self, step: int = 1) -> None:
        """Go to the next match of the search, or with step -1 to the previous one."""
        self.view.refresh()
        if self.view.search_text and not self.view.find(step):
            self.app.show_toast(f"'{self.view.search_text}' is not in the text.")

    def action_previous_match(self) -> None:
        self.action_next_match(-1)

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.view.text)
        self.app.show_toast("Copied, if the terminal lets programs set the clipboard.")


def open_pages(app: Host) -> list[Page]:
    """Return the pages on the screen stack, the lowest first, without the dialogs."""
    return [screen for screen in app.screen_stack if isinstance(screen, Page)]


def unsaved_texts(app: Host) -> list[str]:
    """Return the edits that closing every page would lose: neither saved nor applied."""
    pages = open_pages(app)
    # A run's page names the editor page that it came from, once it has written that edit.
    applied = [page.applied_editor for page in pages]
    return [page.unsaved_text for page in pages if page.unsaved_text and page not in applied]
