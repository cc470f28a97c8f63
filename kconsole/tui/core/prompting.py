"""Describes a line of input that the prompt at the bottom of a page asks for."""

from collections.abc import Callable, Sequence

from kconsole.model.value_class import value_class


@value_class()
class PromptRequest:
    prefix: str
    """What is shown before the input, such as `:` or `/`."""
    on_submit: Callable[[str], object]
    value: str = ""
    """The text that the input starts with."""
    hint: str = ""
    """Shown beside the input while there is nothing to complete."""
    on_change: Callable[[str], object] = lambda _: None
    """Called as the text changes, and with an empty text when the user cancels."""
    completions: Callable[[str], Sequence[str]] = lambda _: ()
    """Returns the whole lines that the typed text could become, the best first."""
    history: Sequence[str] = ()
    """What was entered before, the latest last, for Up to recall."""
