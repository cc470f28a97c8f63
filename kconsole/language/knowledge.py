"""Caches the schemas and names that the editor has fetched, and notes those that it lacks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from kconsole.language.declarations import Declaration, declarations
from kconsole.language.outline import Outline
from kconsole.model.field_guide import (
    Choices,
    DocumentType,
    Field,
    FieldOwner,
    FieldPlace,
    NameQuery,
)


@dataclass
class Knowledge:
    """A cache that answers at once, so that no key waits. It notes each miss in `wanted`."""

    roots: dict[DocumentType, Field] = field(default_factory=dict)
    names: dict[NameQuery, Choices] = field(default_factory=dict)
    owners: Mapping[str, Callable[[FieldPlace], FieldOwner]] = field(default_factory=dict)
    """For each live resource in the text, by `Declaration.identity`."""
    wanted: set[DocumentType | NameQuery] = field(default_factory=set)

    def ask_about(self, lines: Sequence[str]) -> None:
        """Note that the schema of every kind in a text should be fetched."""
        for document in Outline(lines).documents:
            for each in declarations(document):
                self.root_of(each.subject)

    def root_of(self, subject: DocumentType) -> Field:
        """Return a kind's schema; if it is not cached, an empty one, and note it for fetching."""
        if subject not in self.roots:
            self.wanted.add(subject)
        return self.roots.get(subject, Field())

    def names_for(self, query: NameQuery) -> Choices:
        """Return the live names for a query; if not cached, none, and note it for fetching."""
        if query not in self.names:
            self.wanted.add(query)
        return self.names.get(query, {})

    def owners_in(self, declaration: Declaration) -> Callable[[FieldPlace], FieldOwner]:
        """Return the function that tells the field managers of a live object's fields."""
        return self.owners.get(declaration.identity, lambda _: FieldOwner())
