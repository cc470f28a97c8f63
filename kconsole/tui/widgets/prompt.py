"""The line at the bottom into which commands, filters and searches are typed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Label

from kconsole.display.lines import TextStyle, line
from kconsole.tui.widgets.bars import Bar
from kconsole.tui.widgets.render import console_of


@dataclass(frozen=True)
class Question:
    sign: str
    answered: Callable[[str], object]
    value: str = ""
    hint: str = ""
    typed: Callable[[str], object] = lambda _: None
    """Called as the text changes, and with none when the user gives up."""
    completions: Callable[[str], Sequence[str]] = lambda _: ()


class Field(Input):
    def __init__(self, value: str = "", placeholder: str = "") -> None:
        super().__init__(value, placeholder, compact=True)
        self.cursor_blink = False  # Blinking would keep an idle console drawing.


class Prompt(Horizontal):
    BINDINGS = [Binding("escape", "give_up", show=False), Binding("tab", "complete", show=False)]

    _question: Question | None = None
    _earlier_focus: Widget | None = None

    def compose(self) -> ComposeResult:
        yield Label(markup=False)
        yield Field()
        yield Bar()

    def on_mount(self) -> None:
        self.query_one(Field).can_focus = False

    def ask(self, question: Question) -> None:
        self._question, self._earlier_focus = question, self.screen.focused
        self.query_one(Label).update(question.sign)
        field = self.query_one(Field)
        field.value, field.can_focus = question.value, True
        self.screen.add_class("asking")
        self.screen.set_focus(field, scroll_visible=False)
        self.offer()

    def offer(self) -> None:
        if self._question:
            options = self._question.completions(self.query_one(Field).value)[:12]
            text = "  ".join(option.split()[-1] for option in options)
            self.query_one(Bar).show(
                line((f"tab: {text}" if text else self._question.hint, TextStyle.MUTED))
            )

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self.offer()
        console_of(self).spawn(self, self._tell_typed, "typed")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if question := self._close():
            question.typed(event.value)
            question.answered(event.value.strip())

    def action_give_up(self) -> None:
        if question := self._close():
            question.typed("")

    def action_complete(self) -> None:
        field = self.query_one(Field)
        if self._question and (options := self._question.completions(field.value)):
            field.value = options[0]
            field.action_end()

    async def _tell_typed(self) -> None:
        await console_of(self).typeahead.drained()  # Once for a burst of keys.
        if self._question:
            self._question.typed(self.query_one(Field).value)

    def _close(self) -> Question | None:
        question, self._question = self._question, None
        self.screen.set_focus(self._earlier_focus, scroll_visible=False)
        self.screen.remove_class("asking")
        self.query_one(Field).can_focus = False
        return question
