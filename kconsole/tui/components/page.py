"""What every full screen has: the target on top, a title, a prompt, and its keys."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.screen import Screen
from textual.widget import Widget

from kconsole.display.lines import Line, TextStyle, line
from kconsole.model.plan import Plan
from kconsole.tui.core.keys import key
from kconsole.tui.widgets.bars import Bar, Hints
from kconsole.tui.widgets.prompt import Prompt, Question
from kconsole.tui.widgets.render import console_of
from kconsole.tui.widgets.text import TextView

if TYPE_CHECKING:
    from kconsole.tui.app import Console


_WIDTHS = [(0, "narrow"), (110, "wide"), (140, "widest")]


class Page(Screen[None]):
    HORIZONTAL_BREAKPOINTS = _WIDTHS
    BINDINGS = [
        key("back", "escape,q", "back", "back", "Go back, or clear the filter"),
        key("go_to", "colon", "go_to", "go to", "Go to a kind, namespace or context"),
        key("help", "question_mark,f1", "app.help", "help", "Show every key"),
        key("last_run", "R", "app.last_run", "last run", "Show the latest run", show=False),
    ]

    is_draft = False
    """Whether it holds a change in the making, and so has done its job once that is written."""

    def __init__(self) -> None:
        super().__init__()
        self.top_bar, self.title_bar, self.prompt = Bar(id="target"), Bar(id="title"), Prompt()
        self.labels: list[str] = []
        """The targets that this page is about; by default, the selected context."""
        self.where = ""
        self.standing: Line = ()
        self._is_due = False

    @property
    def shell(self) -> "Console":
        return console_of(self)

    @property
    def unsaved(self) -> str:
        """Text that would be lost with this page."""
        return ""

    def body(self) -> Iterable[Widget]:
        return ()

    def compose(self) -> ComposeResult:
        # Textual would add this class only after it has drawn the page once without.
        width = self.app.size.width
        self.add_class(max(each for each in _WIDTHS if each[0] <= width)[1], update=False)
        yield self.top_bar
        yield self.title_bar
        yield from self.body()
        yield self.prompt
        yield Hints()

    def on_screen_resume(self) -> None:
        self.show_target()

    def show_target(self) -> None:
        labels = self.labels or [self.shell.context_label]
        rules = [self.shell.workspace.rule(label) for label in labels]
        protected = any(rule.protected for rule in rules)
        facts = [self.where, self.shell.headlines.get(labels[0], "")]
        running = sum(activity.running for activity in self.shell.activities)
        flags = [
            "PROTECTED" * protected,
            "read-only" * any(r.readonly for r in rules),
            f"◐ {running} running" * bool(running),
        ]
        self.top_bar.set_class(protected, "alarm")
        self.top_bar.show(
            line(
                ("kconsole  ", TextStyle.ACCENT),
                (", ".join(labels), TextStyle.STRONG),
                "".join(f" · {f}" for f in facts if f),
            ),
            (
                *line(("".join(f"{flag}  " for flag in flags if flag), TextStyle.BUSY)),
                *self.standing,
            ),
        )

    def show_news(self) -> None:
        """Draw what the page follows, as it is now."""

    def show_news_soon(self) -> None:
        """The same, once for a whole burst of news."""

        def show() -> None:
            self._is_due = False
            self.show_news()

        if not self._is_due:
            self._is_due = True
            self.set_timer(0.05, show)

    def spawn(
        self, work: Callable[[], Awaitable[object]], group: str = "", *, hold: bool = False
    ) -> None:
        self.shell.spawn(self, work, group, hold=hold)

    def open_plan(self, make: Callable[[], Awaitable[Plan]]) -> None:
        self.spawn(partial(self.shell.open_plan, make), hold=True)

    def action_back(self) -> None:
        self.app.pop_screen()

    def action_go_to(self) -> None:
        places = self.shell.places
        self.spawn(places.refresh, "places")
        self.prompt.ask(
            Question(
                ":",
                places.go,
                hint="deploy shop, ns, ctx, states, history, q",
                completions=places.completions,
            )
        )


class TextPage(Page):
    """A page around one text that can be searched and copied."""

    BINDINGS = [
        key("search", "slash", "search", "search", "Search the text"),
        key("next_match", "n", "next_match", "next", "Go to the next match"),
        key(
            "previous_match",
            "N",
            "previous_match",
            "previous",
            "Go to the match before",
            show=False,
        ),
        key("copy", "c", "copy", "copy", "Copy the text"),
    ]

    def __init__(self, title: str = "", lines: Iterable[Line] = ()) -> None:
        super().__init__()
        self.view = TextView()
        self.view.lines = list(lines)
        self.title_bar.show(line((title, TextStyle.STRONG)))

    def body(self) -> Iterable[Widget]:
        yield self.view

    def action_search(self) -> None:
        def seek(text: str) -> None:
            self.view.sought = text
            self.action_next_match()

        self.prompt.ask(Question("/", seek))

    def action_next_match(self, step: int = 1) -> None:
        self.view.refresh()
        if self.view.sought and not self.view.find(step):
            self.shell.show_toast(f"'{self.view.sought}' is not in the text.")

    def action_previous_match(self) -> None:
        self.action_next_match(-1)

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.view.text)
        self.shell.show_toast("Copied, if the terminal lets programs set the clipboard.")
