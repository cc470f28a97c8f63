"""Reads a kind's OpenAPI schema: to validate a body, convert its keys, and merge its lists."""

import keyword
from collections.abc import Iterator
from dataclasses import field
from typing import Any

from kconsole.model.body import Body, FieldPath, ItemKey, Step, dig, fold_key, format_path
from kconsole.model.errors import did_you_mean
from kconsole.model.unknown import Unknown
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.objects.field_errors import FieldError
from kconsole.providers.kubernetes.objects.gvk import snake_case

_PYTHON_TYPES_AND_WORDING: dict[str, tuple[tuple[type, ...], str]] = {
    "string": ((str,), "text"),
    "integer": ((int,), "a whole number"),
    "number": ((int, float), "a number"),
    "boolean": ((bool,), "true or false"),
    "object": ((dict,), "a map"),
    "array": ((list,), "a list"),
}
_METADATA = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"


def _reference(node: Body) -> str:
    """Name the component that a node refers to; empty if it refers to none."""
    return str(node.get("$ref") or dig(node, "allOf", 0, "$ref", default="")).rpartition("/")[2]


@value_class()
class Schema:
    """One node of an OpenAPI schema. The empty one allows anything, and converts nothing.

    Idem is a tool whose state files spell the API's keys in snake case.
    """

    node: Body = field(default_factory=dict, repr=False)
    components: Body = field(default_factory=dict, repr=False)

    @classmethod
    def of_kind(cls, components: Body, group: str, version: str, kind: str) -> "Schema":
        """Pick a kind's schema from those of its group version; the empty one if it is missing."""
        wanted = {"group": group, "version": version, "kind": kind}
        nodes = (
            n for n in components.values() if wanted in n.get("x-kubernetes-group-version-kind", ())
        )
        return cls(next(nodes, {}), components)

    @classmethod
    def of_crd(cls, definition: Body, version: str, components: Body) -> "Schema":
        """Build the schema that a CRD gives the objects of one of its versions."""
        root = dig(
            definition, "spec", "versions", ItemKey.named(version), "schema", "openAPIV3Schema"
        )
        if not isinstance(root, dict) or not isinstance(root.get("properties", {}), dict):
            return cls()
        common = {"apiVersion": {}, "kind": {}, "metadata": {"$ref": _METADATA}}
        return cls({**root, "properties": {**root.get("properties", {}), **common}}, components)

    @property
    def properties(self) -> Body:
        properties = self.node.get("properties")
        return properties if isinstance(properties, dict) else {}

    @property
    def description(self) -> str:
        return str(self.node.get("description", ""))

    @property
    def type(self) -> str:
        return str(self.node.get("type", ""))

    @property
    def type_name(self) -> str:
        """Return the name of a built-in type, such as Container; empty for any other."""
        return _reference(self.node).rpartition(".")[2]

    @property
    def is_int_or_string(self) -> bool:
        """Tell whether a field takes a number or a text, as a port or maxSurge does."""
        is_marked = self.node.get("x-kubernetes-int-or-string")
        return bool(is_marked or self.node.get("format") == "int-or-string")

    @property
    def list_keys(self) -> list[str]:
        """Return the fields by which a list's items merge; none if it is replaced whole."""
        # Older servers name only the patch's key for many built-in lists, and apply merges by that.
        patch_key = self.node.get("x-kubernetes-patch-merge-key")
        merges = patch_key and "x-kubernetes-list-type" not in self.node
        return list(self.node.get("x-kubernetes-list-map-keys", [patch_key] if merges else []))

    @property
    def is_set(self) -> bool:
        """Tell whether it is a list of scalars that merges as a set."""
        return self.node.get("x-kubernetes-list-type") == "set"

    @property
    def is_atomic_map(self) -> bool:
        """Tell whether it is a map that apply replaces whole."""
        return self.node.get("x-kubernetes-map-type") == "atomic"

    @property
    def allows_other_keys(self) -> bool:
        """Tell whether a map may have keys beyond its properties."""
        keeps = ("x-kubernetes-preserve-unknown-fields", "x-kubernetes-embedded-resource")
        return not self.properties or any(self.node.get(flag) for flag in keeps)

    def child(self, step: Step) -> "Schema":
        """Return the schema of a field or of a list's items, with `$ref` followed."""
        if isinstance(step, str):
            node = self.properties.get(step) or self.node.get("additionalProperties")
        else:
            node = self.node.get("items")
        if not isinstance(node, dict):
            return Schema()
        if reference := _reference(node):
            node = {**self.components.get(reference, {}), **node}
        return Schema(node, self.components)

    def name_of(self, key: str) -> str:
        """Return the property that a key means in camel or snake case, or else the key."""
        if key in self.properties:
            return key
        return next((name for name in self.properties if fold_key(name) == fold_key(key)), key)

    def from_idem(self, value: Any, errors: list[FieldError], path: FieldPath = ()) -> Any:
        """Convert an Idem file's snake_case keys to the API's; one given twice goes in `errors`."""
        if isinstance(value, list):
            items = self.child(0)  # Any index gives the schema of all items.
            return [items.from_idem(item, errors, (*path, n)) for n, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        converted: Body = {}
        for key, inner in value.items():
            name = self.name_of(key)
            if name in converted:
                errors.append(
                    FieldError((*path, key), f"'{name}' is given twice, in two spellings")
                )
            converted[name] = self.child(name).from_idem(inner, errors, (*path, name))
        return converted

    def to_idem(self, value: Any) -> Any:
        """Convert the API's keys to the snake_case of Idem's state files, bar free-form keys."""
        if isinstance(value, list):
            return list(map(self.child(0).to_idem, value))  # Any index gives the item schema.
        if not isinstance(value, dict):
            return value
        return {self.idem_key(key): self.child(key).to_idem(inner) for key, inner in value.items()}

    def idem_key(self, key: str) -> str:
        """Spell a declared property in snake case, with `_` before a Python keyword or `exec`.

        Any other key, such as a label's, stays as it is.
        """
        if key not in self.properties:
            return key
        name = snake_case(key).lstrip("$")
        return f"_{name}" if keyword.iskeyword(name) or name == "exec" else name

    def without_nulls(self, value: Any) -> Any:
        """Remove the nulls in a value, except in fields that are nullable or have no schema."""
        if isinstance(value, list):
            return list(map(self.child(0).without_nulls, value))  # All items share a schema.
        if not isinstance(value, dict):
            return value
        inner = {key: self.child(key) for key in value}
        return {
            key: schema.without_nulls(value[key])
            for key, schema in inner.items()
            if value[key] is not None or not schema.node or schema.node.get("nullable")
        }

    def validate(self, value: Any, kind: str, path: FieldPath = ()) -> Iterator[FieldError]:
        """Yield unknown fields, wrong types and duplicate list keys. No error quotes a value."""
        if value is None or isinstance(value, Unknown):  # Only the write decides an Unknown.
            return
        types, wording = _PYTHON_TYPES_AND_WORDING.get(str(self.node.get("type")), ((), ""))
        if types and type(value) not in types and self.node.get("format") != "int-or-string":
            lacks_quotes = wording == "text" and isinstance(value, int | float)
            advice = " Put it in quotes." if lacks_quotes else ""
            yield FieldError(path, f"{format_path(path)} must be {wording}.{advice}")
        elif isinstance(value, dict):
            for key, inner in value.items():
                if key in self.properties or self.allows_other_keys:
                    yield from self.child(key).validate(inner, kind, (*path, key))
                else:
                    place = f"{kind} {format_path(path)}".strip()
                    hint = did_you_mean(fold_key(key), self.properties)
                    yield FieldError((*path, key), f"unknown field '{key}' in {place}.{hint}")
        elif isinstance(value, list):
            yield from self._duplicate_keys(value, path)
            for number, item in enumerate(value):
                yield from self.child(number).validate(item, kind, (*path, number))

    def _duplicate_keys(self, items: list[Any], path: FieldPath) -> Iterator[FieldError]:
        """Yield an error for each item of a list that repeats an earlier one's merge key."""
        seen = set()
        for number, item in enumerate(items if self.list_keys else ()):
            if isinstance(item, dict):
                key = str(ItemKey.of(item, self.list_keys))
                if key in seen:
                    yield FieldError((*path, number), f"duplicate '{key}' in {format_path(path)}")
                seen.add(key)
