"""Small questions over a page. Esc always answers no."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, Label, OptionList

from kconsole.model.errors import InputError
from kconsole.model.text import escape_controls
from kconsole.tui.widgets.prompt import Field

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    BINDINGS = [
        Binding("escape", "dismiss", show=False),
        Binding("ctrl+c", "dismiss", priority=True, show=False),
    ]
    keys = ""

    def __init__(self, question: str, detail: str = "") -> None:
        super().__init__()
        self._question = question
        self._detail = detail

    def fields(self) -> ComposeResult:
        return ()

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Label(escape_controls(self._question), classes="question", markup=False)
            if self._detail:
                yield Label(escape_controls(self._detail), markup=False)
            yield from self.fields()
            yield Label(self.keys, classes="keys", markup=False)


class ConfirmDialog(Dialog[bool]):
    BINDINGS = [Binding("y", "dismiss(True)", show=False), Binding("n", "dismiss", show=False)]
    keys = "y yes   n no"


class InputDialog(Dialog[list[str]]):
    """One or more values. `check` raises InputError to keep the dialog open."""

    BINDINGS = [
        Binding("down", "app.focus_next", show=False),
        Binding("up", "app.focus_previous", show=False),
    ]

    def __init__(
        self,
        question: str,
        values: Mapping[str, str],
        check: Callable[[list[str]], object] = len,
        detail: str = "",
    ) -> None:
        super().__init__(question, detail)
        self.keys = "enter go on   " + "tab next field   " * (len(values) > 1) + "esc cancel"
        self._values = values
        self._check = check

    def fields(self) -> ComposeResult:
        for label, value in self._values.items():
            if label:
                yield Label(escape_controls(label), classes="field", markup=False)
            yield Field(escape_controls(value))
        yield Label(classes="problem", markup=False)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        typed = [field.value for field in self.query(Field)]
        answers = [
            was if now == escape_controls(was) else now
            for was, now in zip(self._values.values(), typed, strict=True)
        ]
        try:
            self._check(answers)
        except InputError as error:
            problem = self.query_one(".problem", Label)
            problem.update(escape_controls(str(error)))
            problem.display = True
        else:
            self.dismiss(answers)


def ask_for_name(question: str, name: str, detail: str = "") -> InputDialog:
    def check(answers: list[str]) -> None:
        if answers[0].strip() != name:
            raise InputError(f"That is not '{name}'.")

    return InputDialog(question, {f"Type '{name}' to go on": ""}, check, detail)


class ChoiceDialog(Dialog[int]):
    BINDINGS = [Binding("j", "move('down')", show=False), Binding("k", "move('up')", show=False)]
    keys = "enter choose   esc cancel"

    def __init__(self, question: str, options: Sequence[str]) -> None:
        super().__init__(question)
        self._options = OptionList(
            *(Content(escape_controls(option)) for option in options), compact=True
        )

    def fields(self) -> ComposeResult:
        yield self._options

    async def action_move(self, direction: str) -> None:
        await self._options.run_action(f"cursor_{direction}")

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        self.dismiss(event.option_index)
