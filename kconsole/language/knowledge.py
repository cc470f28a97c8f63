"""Holds what the editor has learnt of its targets so far, and what it would like to know."""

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
    """Answers at once, so that no key waits for a server. What it lacks, it notes in `wanted`."""

    roots: dict[DocumentType, Field] = field(default_factory=dict)
    names: dict[NameQuery, Choices] = field(default_factory=dict)
    owners: Mapping[str, Callable[[FieldPlace], FieldOwner]] = field(default_factory=dict)
    """For each live resource in the text, by `Declaration.identity`."""
    wanted: set[DocumentType | NameQuery] = field(default_factory=set)

    def ask_about(self, lines: Sequence[str]) -> None:
        """Want the fields of every kind that a text declares."""
        for document in Outline(lines).documents:
            for each in declarations(document):
                self.root_of(each.subject)

    def root_of(self, subject: DocumentType) -> Field:
        if subject not in self.roots:
            self.wanted.add(subject)
        return self.roots.get(subject, Field())

    def names_for(self, query: NameQuery) -> Choices:
        if query not in self.names:
            self.wanted.add(query)
        return self.names.get(query, {})

    def owners_in(self, declaration: Declaration) -> Callable[[FieldPlace], FieldOwner]:
        return self.owners.get(declaration.identity, lambda _: FieldOwner())
