"""Asks small questions over a page. Esc always cancels, which answers None."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.events import Key
from textual.screen import ModalScreen
from textual.widgets import Input, Label, OptionList

from kconsole.engine import guard
from kconsole.model.errors import InputError
from kconsole.model.text import escape_controls
from kconsole.tui.core.host import Host
from kconsole.tui.widgets.prompt import LineInput
from kconsole.workspace.targets import UntrustedError

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    """A question in a box over the page. Cancelled, it answers None."""

    BINDINGS = [
        Binding("escape", "dismiss", show=False),
        Binding("ctrl+c", "dismiss", priority=True, show=False),
    ]
    key_hints = ""

    def __init__(self, question: str, detail: str = "") -> None:
        super().__init__()
        self._question = question
        self._detail = detail

    def fields(self) -> ComposeResult:
        """Yield the widgets between the question and the key hints."""
        return ()

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Label(escape_controls(self._question), classes="question", markup=False)
            if self._detail:
                yield Label(escape_controls(self._detail), markup=False)
            yield from self.fields()
            yield Label(self.key_hints, classes="keys", markup=False)


class ConfirmDialog(Dialog[bool]):
    BINDINGS = [Binding("y", "dismiss(True)", show=False), Binding("n", "dismiss", show=False)]
    key_hints = "y yes   n no"


class InputDialog(Dialog[list[str]]):
    """Asks for one or more values, by label. `check` raises InputError to keep it open."""

    BINDINGS = [
        Binding("down", "app.focus_next", show=False),
        Binding("up", "app.focus_previous", show=False),
    ]

    def __init__(
        self,
        question: str,
        values: Mapping[str, str],
        check: Callable[[list[str]], object] = lambda _: None,
        detail: str = "",
    ) -> None:
        super().__init__(question, detail)
        tab_hint = "tab next field   " if len(values) > 1 else ""
        self.key_hints = f"enter go on   {tab_hint}esc cancel"
        self._values = values
        self._check = check

    def fields(self) -> ComposeResult:
        for label, value in self._values.items():
            if label:
                yield Label(escape_controls(label), classes="field", markup=False)
            yield LineInput(escape_controls(value))
        yield Label(classes="problem", markup=False)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        """Close with the fields' values, or stay open and show why `check` refuses them."""
        event.stop()
        typed = [field.value for field in self.query(LineInput)]
        # A field shows control characters escaped, so an untouched one keeps its original value.
        answers = [
            original if text == escape_controls(original) else text
            for original, text in zip(self._values.values(), typed, strict=True)
        ]
        try:
            self._check(answers)
        except InputError as error:
            problem = self.query_one(".problem", Label)
            problem.update(escape_controls(str(error)))
            problem.display = True
        else:
            self.dismiss(answers)


def type_name_dialog(question: str, name: str, detail: str = "") -> InputDialog:
    """Build a dialog that accepts only this exact name, to confirm something dangerous."""

    def check(answers: list[str]) -> None:
        if answers[0].strip() != name:
            raise InputError(f"That is not '{name}'.")

    return InputDialog(question, {f"Type '{name}' to go on": ""}, check, detail)


class ChoiceDialog(Dialog[int]):
    """Asks for one of several options, and answers with its index."""

    BINDINGS = [Binding("j", "move('down')", show=False), Binding("k", "move('up')", show=False)]
    key_hints = "enter choose   esc cancel"

    def __init__(self, question: str, options: Sequence[str], keys: Sequence[str] = ()) -> None:
        """`keys` gives each option the keys that choose it at once."""
        super().__init__(question)
        self._keys = keys
        self._options = OptionList(
            *(Content(escape_controls(option)) for option in options), compact=True
        )

    def fields(self) -> ComposeResult:
        yield self._options

    def on_key(self, event: Key) -> None:
        """Choose an option at once, if the key is one of its shortcuts."""
        for index, keys in enumerate(self._keys):
            if event.key in keys.split(","):
                event.stop()
                self.dismiss(index)
                return

    async def action_move(self, direction: str) -> None:
        await self._options.run_action(f"cursor_{direction}")

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        self.dismiss(event.option_index)


async def confirm_discard(app: Host) -> bool:
    """Ask whether unsaved changes may be thrown away."""
    return bool(await app.ask(ConfirmDialog("Discard your changes?")))


async def choose_one(
    app: Host, question: str, items: Sequence[T], label: Callable[[T], str] = str
) -> T | None:
    """Ask which item is meant, if there are several. None if there is none, or on Esc."""
    if len(items) < 2:
        return next(iter(items), None)
    picked = await app.ask(ChoiceDialog(question, list(map(label, items))))
    return None if picked is None else items[picked]


async def choose_context(app: Host, question: str, likeliest: str = "") -> str | None:
    """Ask which selected context is meant, listing `likeliest` first; None on Esc."""
    # `fleet` is empty unless several are selected, and "" then stands for the only one.
    names = sorted(app.kube_context.fleet, key=lambda name: name != likeliest)
    return await choose_one(app, question, names) if names else ""


async def ask_to_trust(app: Host, error: UntrustedError) -> bool:
    """Ask whether to load a kubeconfig that a state names, and trust it if the user agrees."""
    agreed = bool(await app.ask(ConfirmDialog("Load this kubeconfig?", error.question)))
    if agreed:
        app.workspace.targets.trust(error.kubeconfig)
    return agreed


async def may_act_on(app: Host, target_label: str, what: str) -> bool:
    """Guard an action that bypasses the plan, such as a shell, which `what` names.

    On a protected context the user must type its name. Return whether to go on; raise if the
    context is read-only.
    """
    asked = guard.confirmation_to_act(target_label, what, app.workspace.rule)
    return asked is None or bool(await app.ask(type_name_dialog(asked.question, asked.name)))
