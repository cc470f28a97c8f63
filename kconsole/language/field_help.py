"""Gathers what there is to say of one field: its meaning, its default, and who owns it."""

import json
from collections.abc import Sequence
from dataclasses import field, replace

from kconsole.language.declarations import declaration_at
from kconsole.language.knowledge import Knowledge
from kconsole.language.outline import Outline
from kconsole.model.field_guide import Choices, Field, FieldPlace
from kconsole.model.text import join_truncated
from kconsole.model.value_class import value_class


@value_class()
class FieldHelp:
    name: str
    facts: tuple[str, ...]
    """Its type, default and the like, the most pressing first. An empty one is not known."""
    description: str
    choices: Choices = field(default_factory=dict)


def describe(field: Field, place: FieldPlace, owners: Sequence[str] = ()) -> FieldHelp:
    """Gather a field's help: its type, field managers, default and whether it may change."""
    name = next((step for step in reversed(place.path) if isinstance(step, str)), "")
    default = field.default(place)
    shown = default if isinstance(default, str) else json.dumps(default)
    facts = (
        field.type,
        f"owned by {join_truncated(owners)}" if owners else "",
        "required" if field.is_required else "",
        "" if default in (None, {}) else f"default {shown}",
        field.change(place),  # A few words, such as "cannot change in place".
    )
    return FieldHelp(field.name or name, facts, field.description, field.choices)


def help_at(lines: Sequence[str], row: int, knowledge: Knowledge) -> FieldHelp | None:
    """Describe the field that a row starts or lies in; None if nothing is known of it."""
    document, *nodes = Outline(lines).nodes_at(row)
    # Each step is a key or a list index. A line with neither, as in a long value, adds none.
    path = tuple(each.step for each in nodes if each.step != "")
    # This is the manifest or state that the row is in. Its `prefix` is its path in the document.
    declaration = declaration_at(document, path)
    if declaration is None:
        return None
    root = knowledge.schema_of(declaration.document_type)
    field, place = declaration.follow(root, path)
    help = describe(field, place, knowledge.owners_in(declaration)(place).owners)
    description = field.description
    # A list item, or a key such as a label's, borrows the nearest description of a parent.
    while not description and len(path) > len(declaration.prefix):
        step, path = path[-1], path[:-1]
        parent, _ = declaration.follow(root, path)
        # This map allows only known keys, so the key is a mistake, and has no description.
        if parent.is_closed and isinstance(step, str):
            break
        description = parent.description
    name = help.name or declaration.document_type.kind or declaration.document_type.type
    is_known = description or any(help.facts)
    return replace(help, name=name, description=description) if is_known else None
