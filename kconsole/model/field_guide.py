"""Declares what a provider tells the editor: a kind's fields, and the names that exist."""

from collections.abc import Callable, Mapping
from dataclasses import field
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeAlias

from kconsole.model.body import Body, FieldPath, Step, fold_key
from kconsole.model.value_class import value_class

Choices: TypeAlias = Mapping[Any, str]
"""Values to pick from, each with a few words about it, which may be empty."""


class DocumentType(NamedTuple):
    """What a document says that it is: a state's type in SLS, or else an apiVersion and a kind."""

    type: str = ""
    api_version: str = ""
    kind: str = ""

    @property
    def provider(self) -> str:
        """Return `k8s` or `aws`. A manifest has no type, and is `k8s`."""
        return self.type.partition(".")[0] or "k8s"


class FieldPlace(NamedTuple):
    """A field of one object in the editor's text. Paths here are spelt as the API spells them."""

    path: FieldPath
    read: Callable[[FieldPath], Any]
    """Returns what the text has at a path of the same object; None if it has nothing."""

    def near(self, levels_up: int, *steps: Step) -> Any:
        """Read the value so many levels up, then down `steps`: `near(1, "name")` is a sibling."""
        return self.read((*self.path[: max(0, len(self.path) - levels_up)], *steps))


class NameQuery(NamedTuple):
    """Asks a target for the names of a kind's resources, or for those within one resource."""

    provider: str
    group: str
    kind: str
    scope: str = ""
    """A namespace; empty for the selected one."""
    within: str = ""
    """The resource whose keys or ports are wanted."""


class Doubt(NamedTuple):
    """What is wrong with a value. It quotes the value only where that cannot be a secret."""

    message: str
    replacement: str = ""
    """What to write in its place, as YAML; empty if there is no one suggestion."""
    is_certain: bool = True
    """False for what the target would accept, though it is hardly meant."""
    line: int = 0
    """For a value of several lines, the one at fault, counted from 1."""


class Shape(Enum):
    """What a field holds."""

    ANY = auto()
    TEXT = auto()
    INTEGER = auto()
    NUMBER = auto()
    BOOLEAN = auto()
    MAP = auto()
    LIST = auto()


@value_class()
class Field:
    """All that is known of one field, and the way to those within it. A bare one knows nothing."""

    name: str = ""
    """As the text spells it, which in SLS may be in snake case."""
    api_name: str = ""
    """Its name in the API, of which SLS takes any spelling; empty if only `name` will do."""
    shape: Shape = Shape.ANY
    type: str = ""
    """Its type as the user reads it, such as `[]string`."""
    description: str = ""
    is_required: bool = False
    is_usual: bool = False
    """Whether a new object comes with it, as a container does with an image, though it need not."""
    is_offered: bool = True
    """False for a field that only the server sets."""
    is_deprecated: bool = False
    choices: Choices = field(default_factory=dict)
    is_closed: bool = False
    """Whether it allows nothing but its `choices`, or for a map, its `fields`."""
    default: Callable[[FieldPlace], Any] = lambda _: None
    """Returns what the server sets if the field is left out; None if it sets nothing."""
    change: Callable[[FieldPlace], str] = lambda _: ""
    """Says whether it can change in place; empty if that is not known."""
    names: Callable[[FieldPlace], NameQuery | Choices] = lambda _: {}
    """Returns the names that it may refer to, or else what to ask the target for."""
    check: Callable[[Any, FieldPlace], Doubt | None] = lambda *_: None
    """Judges a scalar by rules beyond its type and its choices."""
    load_fields: Callable[[], Mapping[str, "Field"]] = dict
    other: Callable[[Step], "Field"] = lambda _: Field()
    """Returns the field for a list's item, or for a key that `fields` lacks."""

    @cached_property
    def fields(self) -> Mapping[str, "Field"]:
        """Return a map's known fields by name. They are loaded late, as schemas have cycles."""
        return self.load_fields()

    def subfield(self, key: str, *, any_spelling: bool) -> "Field | None":
        """Find a field within this one by its key; None if there is none.

        With `any_spelling`, snake case matches the API's camel case, as it does in SLS.
        """
        if key in self.fields or not any_spelling:
            return self.fields.get(key)
        fields = (each for each in self.fields.values() if each.api_name)
        return next((each for each in fields if fold_key(each.api_name) == fold_key(key)), None)

    def child(self, step: Step, *, any_spelling: bool = False) -> "Field":
        """Return the schema of a named subfield, or else of a list's items or a map's values."""
        # With `any_spelling`, a key in snake case also finds the API's camel case field.
        known = self.subfield(step, any_spelling=any_spelling) if isinstance(step, str) else None
        return known or self.other(step)


class FieldOwner(NamedTuple):
    """Who has set a field of a live resource."""

    owners: tuple[str, ...] = ()
    is_chosen: bool = False
    """Whether someone's file is known to hold it, so that it is no mere default."""


class FieldGuide(Protocol):
    """Answers one editor's questions about a target. Each may raise a KconsoleError."""

    async def root(self, subject: DocumentType) -> Field:
        """Return a kind's schema, as the field that holds all others; an empty one if unknown."""

    async def names(self, query: NameQuery) -> Choices:
        """List the names of a kind's resources, or of the keys or ports in one; never a secret."""

    async def ownership(self, live: Body) -> Callable[[FieldPlace], FieldOwner]:
        """Return a function that says which field managers own a field of a live resource."""
