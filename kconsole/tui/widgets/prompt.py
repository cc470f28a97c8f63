"""Provides the line at the bottom into which commands, filters and searches are typed."""

from textual import getters
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Label

from kconsole.display.lines import TextStyle, line
from kconsole.tui.core.host import Host
from kconsole.tui.core.prompting import PromptRequest
from kconsole.tui.widgets.bars import Bar, Hints


class LineInput(Input):
    """A one-line input."""

    def __init__(self, value: str = "", placeholder: str = "") -> None:
        super().__init__(value, placeholder, compact=True)
        self.cursor_blink = False  # Blinking would keep an idle console drawing.


class Prompt(Horizontal):
    """The input line that replaces the footer while a command, filter or search is typed."""

    app = getters.app(Host)
    BINDINGS = [
        Binding("escape", "cancel", show=False),
        Binding("tab", "complete", show=False),
        Binding("up", "recall(1)", show=False),
        Binding("down", "recall(-1)", show=False),
    ]

    _request: PromptRequest | None = None
    _previous_focus: Widget | None = None
    _steps_back_in_history = 0

    def compose(self) -> ComposeResult:
        yield Label(markup=False)
        yield LineInput()
        yield Bar()

    def on_mount(self) -> None:
        """Keep the hidden input from taking the focus until the prompt opens."""
        self.query_one(LineInput).can_focus = False

    def ask(self, request: PromptRequest) -> None:
        """Show the prompt in place of the footer, and give it the focus."""
        self._request, self._previous_focus = request, self.screen.focused
        self._steps_back_in_history = 0
        self.query_one(Label).update(request.prefix)
        field = self.query_one(LineInput)
        field.value, field.can_focus = request.value, True
        self._set_open(is_open=True)
        self.screen.set_focus(field, scroll_visible=False)
        self.show_completions()

    def show_completions(self) -> None:
        """Show up to 12 completions of the typed text, or else the hint; nothing if closed."""
        if self._request:
            options = self._request.completions(self.query_one(LineInput).value)[:12]
            # Each option is a whole line, such as "ctx prod", of which only the last word is new.
            text = "  ".join(option.split()[-1] for option in options)
            self.query_one(Bar).show(
                line((f"tab: {text}" if text else self._request.hint, TextStyle.MUTED))
            )

    def on_input_changed(self, event: Input.Changed) -> None:
        """Renew the completions, and pass the text to `on_change` once the typed keys are in."""
        event.stop()
        self.show_completions()
        self.app.spawn(self, self._report_change, cancel_earlier="change")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if request := self._close():
            request.on_change(event.value)
            request.on_submit(event.value.strip())

    def action_cancel(self) -> None:
        """Close the prompt, and report an empty text, so that a live filter is cleared."""
        if request := self._close():
            request.on_change("")

    def action_complete(self) -> None:
        """Replace the typed text by its best completion."""
        field = self.query_one(LineInput)
        if self._request and (options := self._request.completions(field.value)):
            field.value = options[0]
            field.action_end()

    def action_recall(self, step: int) -> None:
        """Show an earlier entry of the history for 1, or a later one for -1."""
        if self._request and (history := self._request.history):
            steps = max(0, min(self._steps_back_in_history + step, len(history)))
            self._steps_back_in_history = steps
            field = self.query_one(LineInput)
            field.value = history[-steps] if steps else ""
            field.action_end()

    async def _report_change(self) -> None:
        """Tell whoever asked that the text has changed, once for a burst of keys."""
        await self.app.typeahead.drained()
        if self._request:
            self._request.on_change(self.query_one(LineInput).value)

    def _set_open(self, *, is_open: bool) -> None:
        """Show the prompt in place of the footer, or the footer again."""
        # A class on the screen would have Textual match every widget against every style again.
        self.display = is_open
        self.screen.query_one(Hints).display = not is_open

    def _close(self) -> PromptRequest | None:
        """Hide the prompt, give the focus back, and return its request; None if it was closed."""
        request, self._request = self._request, None
        self.screen.set_focus(self._previous_focus, scroll_visible=False)
        self._set_open(is_open=False)
        self.query_one(LineInput).can_focus = False
        return request
