"""Remembers the lists that the user has come from, for Esc, for `-` and for the header."""

from dataclasses import replace
from typing import NamedTuple

from kconsole.model.resource import Query
from kconsole.model.state import Address

_MOST_STEPS_BACK = 21


class Visit(NamedTuple):
    query: Query
    cursor_on: Address | None


class ListHistory:
    """The lists that one browse screen has shown in the current context."""

    def __init__(self) -> None:
        self.last: Visit | None = None  # The list that was shown before this one.
        self.back_stack: list[Visit] = []  # The lists that Esc returns to, the latest last.
        # For a list of one resource's children, such as its pods, that resource's kind and name.
        self._parents: dict[Query, tuple[str, str]] = {}

    def record(self, visit: Visit, *, keep_for_back: bool) -> None:
        """Note the list that the user is leaving. With `keep_for_back`, Esc returns to it."""
        self.last = visit
        if keep_for_back:
            self.back_stack = [*self.back_stack, visit][-_MOST_STEPS_BACK:]

    def set_parent(self, query: Query, kind_title: str, name: str) -> None:
        """Note that a query, whatever its columns, lists one resource's children, such as pods."""
        self._parents[replace(query, custom_columns=())] = kind_title, name

    def parent_of(self, query: Query) -> tuple[str, ...]:
        """Return the kind and name of the resource whose children a query lists; empty if none.

        Custom columns are ignored, since they do not change what is listed.
        """
        return self._parents.get(replace(query, custom_columns=()), ())
