"""Declares a dataclass whose instances never change, at a third of the cost of a frozen one.

`dataclass(frozen=True)` compiles six methods for each class as it is imported, a fifth of the time
of a short command, and makes each instance slow to build. Here only `__init__` is compiled, and it
is mypy that refuses an assignment to a field.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def value_class(*, slots: bool = False, kw_only: bool = False) -> Callable[[type[T]], type[T]]:
    """Make a dataclass that is compared, hashed and shown by its fields, as a frozen one is."""

    def declare(cls: type[T]) -> type[T]:
        """Make the dataclass, and add equality, hash and repr unless the class defines them."""
        made: Any = dataclass(cls, repr=False, eq=False, slots=slots, kw_only=kw_only)
        values = attrgetter("__class__", *(each.name for each in fields(made) if each.compare))

        def equals(self: object, other: object) -> Any:
            return values(self) == values(other) if type(other) is type(self) else NotImplemented

        methods = {"__eq__": equals, "__hash__": lambda self: hash(values(self)), "__repr__": _repr}
        for name in methods.keys() - vars(cls).keys():
            setattr(made, name, methods[name])
        return made  # type: ignore[no-any-return]

    return declare


def _repr(self: Any) -> str:
    """Show an instance as a dataclass does, without the fields that have `repr=False`."""
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
