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
                self.schema_of(each.document_type)  # A miss is noted in `wanted`.

    def schema_of(self, document_type: DocumentType) -> Field:
        """Return a kind's schema; if it is not cached, an empty one, and note it for fetching."""
        if document_type not in self.roots:
            self.wanted.add(document_type)
        return self.roots.get(document_type, Field())

    def names_for(self, query: NameQuery) -> Choices:
        """Return the live names for a query; if not cached, none, and note it for fetching."""
        if query not in self.names:
            self.wanted.add(query)
        return self.names.get(query, {})

    def owners_in(self, declaration: Declaration) -> Callable[[FieldPlace], FieldOwner]:
        """Return a lookup of each field's managers; it finds none if the object is not live."""
        return self.owners.get(declaration.identity, lambda _: FieldOwner())
