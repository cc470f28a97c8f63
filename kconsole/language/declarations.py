"""Finds the objects that a document declares, as a manifest or as states in Idem's SLS format.

An SLS state is `ID: {TYPE.present: [{argument: value}, ...]}`, or the same with `.absent`.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from kconsole.language.outline import children_of, value_of
from kconsole.model.body import FieldPath, Step, fold_key
from kconsole.model.field_guide import DocumentType, Field, FieldPlace, Shape
from kconsole.model.state import MERGE_TYPES
from kconsole.model.value_class import value_class

_TYPE_AND_FUNCTION = re.compile(r"((?:k8s|aws)\.[\w.-]+?)(?:\.(present|absent))?")
_ENGINE_ARGUMENTS = {
    each.name: each
    for each in (
        Field("name", type="string", description="The resource's name; by default, the id."),
        Field("require", type="[]state", description="The states that must be ready first."),
        Field("require_in", type="[]state", description="The states that wait for this one."),
        Field(
            "timeout",
            type="object",
            description="How long to wait until it is ready: for each of create, update and "
            "delete, a delay in seconds and max_attempts.",
        ),
        Field(
            "ignore_changes",
            type="[]path",
            description="The fields that keep their live value once the resource exists.",
        ),
        Field("sensitive", type="[]string", description="The arguments whose values are masked."),
        Field(
            "merge_type",
            type="string",
            description="The patch types to try in turn, in place of server-side apply.",
            choices=dict.fromkeys(MERGE_TYPES, ""),
        ),
    )
}


@value_class()
class Declaration:
    """One object in a document: a manifest, or an SLS state.

    Its `tree` is a node of the text's outline, or else parsed data. `prefix` is the path from the
    document to the object; in SLS, to the list of its arguments.
    """

    document_type: DocumentType
    prefix: FieldPath
    """Leads from the document to the object, or in SLS to the list of its arguments."""
    tree: Any
    is_absent: bool = False

    @property
    def is_sls(self) -> bool:
        """Tell whether this is an SLS state. A manifest has a kind in place of a state type."""
        return bool(self.document_type.type)

    @cached_property
    def fields(self) -> Mapping[Step, Any]:
        """Return the object's top-level fields, which SLS lists as maps of one key each."""
        children = children_of(self.tree)
        if not self.is_sls:
            return children
        return {
            key: child for item in children.values() for key, child in children_of(item).items()
        }

    @property
    def identity(self) -> str:
        """Return what tells this object from the text's others: its SLS id, or namespace/name."""
        names = (self.read(("metadata", key)) for key in ("namespace", "name"))
        # In SLS, `prefix` is the object's path in the document, which starts with its id.
        return str(self.prefix[0]) if self.is_sls else "/".join(str(n) for n in names if n)

    def read(self, path: FieldPath) -> Any:
        """Return the value at a path, given in the API's spelling; None if the text has none.

        In SLS, a key may be spelt in snake case too.
        """
        tree, children = None, self.fields
        for step in path:
            if self.is_sls and isinstance(step, str) and step not in children:
                step = next((key for key in children if fold_key(str(key)) == fold_key(step)), step)
            children = children_of(tree := children.get(step))
        return value_of(tree)

    def with_engine_arguments(self, root: Field) -> Field:
        """Add to a kind's schema the arguments that any SLS state takes, such as `require`."""
        if not (self.is_sls and root.fields):
            return root
        return replace(
            root, shape=Shape.MAP, load_fields=lambda: _ENGINE_ARGUMENTS | {**root.fields}
        )

    def follow(self, schema: Field, written: FieldPath) -> tuple[Field, FieldPlace]:
        """Return the schema of the field at a document's path, and its place in the API object.

        The place is its path in the API's spelling, and a function to read the other fields.
        """
        field, path = self.with_engine_arguments(schema), list[Step]()
        # Skip `prefix`, the path to the object, and in SLS also the argument's index in its list.
        for step in written[len(self.prefix) + self.is_sls :]:
            field = field.child(step, any_spelling=self.is_sls)
            path.append(field.api_name or step if isinstance(step, str) else step)
        return field, FieldPlace(tuple(path), self.read)


def declarations(document: Any) -> Iterator[Declaration]:
    """Yield the objects of a document: itself, the items of a List, or its SLS states.

    Each has its path in the document (`prefix`). An SLS state is `ID: {TYPE.FUNCTION: [...]}`.
    """
    children = children_of(document)
    if document_type := _manifest_type(children):
        items = children_of(children.get("items")) if document_type.kind.endswith("List") else {}
        if not items:
            yield Declaration(document_type, prefix=(), tree=document)
        for index, item in items.items():
            if item_type := _manifest_type(children_of(item)):
                yield Declaration(item_type, ("items", index), item)
        return
    for state_id, block in children.items():
        for key, arguments in children_of(block).items():
            if found := _TYPE_AND_FUNCTION.fullmatch(str(key)):
                yield Declaration(
                    DocumentType(type=found[1]),
                    (state_id, key),
                    arguments,
                    is_absent=found[2] == "absent",
                )


def declaration_at(document: Any, path: FieldPath) -> Declaration | None:
    """Find the object whose own path (`prefix`) starts this path; None if there is none."""
    return next((d for d in declarations(document) if path[: len(d.prefix)] == d.prefix), None)


def _manifest_type(children: Mapping[Step, Any]) -> DocumentType | None:
    """Read a manifest's apiVersion and kind; None if these keys are not a manifest's."""
    api_version, kind = (value_of(children.get(key)) for key in ("apiVersion", "kind"))
    is_manifest = isinstance(api_version, str) and isinstance(kind, str)
    return DocumentType(api_version=api_version, kind=kind) if is_manifest else None
