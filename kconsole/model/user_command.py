"""Defines a program of the user's own that a key runs on a row."""

import re
from collections.abc import Mapping

from kconsole.model.errors import InputError
from kconsole.model.resource import Kind
from kconsole.model.value_class import value_class

PLACEHOLDERS = ("name", "namespace", "context", "kind")
PLACEHOLDER = re.compile(r"(?<!\{)\{([a-z]+)\}(?!\})")
"""Other braces, such as those of a JSONPath or a Go template, are the program's."""


@value_class(kw_only=True)
class UserCommand:
    name: str
    args: tuple[str, ...]
    key: str = ""
    """Empty for one that only the menu and the palette offer."""
    kinds: tuple[str, ...] = ()
    """Any of their names, in lower case; empty for every kind."""
    writes: bool = True
    description: str = ""

    def applies_to(self, kind: Kind) -> bool:
        """Tell whether the command is offered for a kind. One that names no kinds always is."""
        names = (kind.name.lower(), kind.plural, *kind.aliases)
        return not self.kinds or any(name in self.kinds for name in names)

    def arguments(self, values: Mapping[str, str]) -> list[str]:
        """Fill in the placeholders. A value never becomes more than a part of one argument."""
        filled = [PLACEHOLDER.sub(lambda found: values[found[1]], each) for each in self.args]
        for written, argument in zip(self.args, filled, strict=True):
            if argument.startswith("-") and not written.startswith("-"):
                raise InputError(f"'{argument}' would be taken for an option, so nothing was run.")
        return filled
