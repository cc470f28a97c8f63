"""Turns a kind's OpenAPI schema into the fields that the editor offers, explains and checks."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

from kconsole.model.body import Step
from kconsole.model.field_guide import Choices, Field, FieldPlace, Shape
from kconsole.model.value_class import value_class
from kconsole.providers.kubernetes.browse.guide import checks, defaults, mutability, names
from kconsole.providers.kubernetes.objects.gvk import APIResource, is_built_in
from kconsole.providers.kubernetes.objects.schema import Schema

_SHAPES = {
    "string": Shape.TEXT,
    "integer": Shape.INTEGER,
    "number": Shape.NUMBER,
    "boolean": Shape.BOOLEAN,
    "object": Shape.MAP,
    "array": Shape.LIST,
}
_OPTIONAL_BUT_NEEDED = {
    "Container": ("image",),
    "PodTemplateSpec": ("spec",),
    "JobTemplateSpec": ("spec",),
    **dict.fromkeys(
        (
            *("SecretKeySelector", "SecretEnvSource", "SecretProjection", "LocalObjectReference"),
            *("ConfigMapKeySelector", "ConfigMapEnvSource", "ConfigMapProjection"),
            "ConfigMapVolumeSource",
        ),
        ("name",),
    ),
    "SecretVolumeSource": ("secretName",),
    "HTTPGetAction": ("path",),
}
"""By type, the fields that the schema leaves optional, and that are of no use left out."""
_OFTEN_USED = {
    "Container": ("env", "ports", "resources", "volumeMounts", "readinessProbe", "livenessProbe"),
    "EnvVarSource": ("secretKeyRef", "configMapKeyRef", "fieldRef"),
    "PodSpec": ("volumes", "serviceAccountName", "nodeSelector", "tolerations", "initContainers"),
    "Probe": ("httpGet", "tcpSocket", "exec"),
    "ResourceRequirements": ("requests", "limits"),
    "Volume": ("configMap", "secret", "emptyDir", "persistentVolumeClaim"),
}
"""By type, the fields to offer ahead of the rest, which the schema has in alphabetical order."""
_SET_BY_THE_SERVER = (
    *("creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "generation"),
    *("managedFields", "resourceVersion", "selfLink", "uid"),
)
_RESOURCES = {
    "cpu": "Processor time, in cores. 500m is half a core.",
    "memory": "Memory, in bytes with a unit, such as 512Mi or 2Gi.",
    "ephemeral-storage": "Local disk for logs, emptyDir volumes and the container's own files.",
}
_COMMON_RESOURCE_NAMES = {
    "ResourceRequirements": _RESOURCES,
    "VolumeResourceRequirements": {"storage": "The volume's size, such as 10Gi."},
}
"""By type, the keys that its `limits` and `requests` usually have. The schema names none."""
_ENUM_HEADING = "\n\nPossible enum values:"
_ENUM_MEANING = re.compile(r'^ - `"(.*?)"`:? ?(.*)', re.MULTILINE)

ENV_STATE = Field(
    shape=Shape.MAP,
    description="Sets or removes variables in a workload's containers, and leaves the rest alone.",
    is_closed=True,
    load_fields=lambda: {
        name: Field(name, description=description, is_required=name in ("kind", "env_vars"))
        for name, description in {
            "kind": "The workload's kind, such as deployment.",
            "env_vars": "The variables by name; for absent, a list of names will do.",
            "namespace": "The workload's namespace.",
            "container": "The container's name.",
        }.items()
    },
)


def of_kind(api: APIResource, schema: Schema, *, is_sls: bool) -> Field:
    """Describe a kind's top-level fields for the editor.

    `is_sls` means an Idem state: built-in kinds have snake_case keys, `resource_id` is added, and
    apiVersion and kind are allowed but not suggested.
    """
    in_snake_case = is_sls and is_built_in(api.group)
    root = _SchemaNode(api, in_snake_case, schema, parent=Schema()).field()  # It has no parent.
    if not (is_sls and root.fields):
        return root
    fields = {name: each for name, each in root.fields.items() if each.api_name != "apiVersion"}
    fields |= {name: Field(name, name, is_offered=False) for name in ("apiVersion", "kind")}
    fields["resource_id"] = Field("resource_id", type="string", description="The object's name.")
    return replace(root, load_fields=lambda: fields)


def of_any_manifest(apis: Sequence[APIResource]) -> Field:
    """Describe a document that does not yet say what it is."""

    def versions(place: FieldPlace) -> Choices:
        """Offer the API versions that have the document's kind, or else all."""
        fitting = [api for api in apis if api.kind == place.read(("kind",))] or apis
        return {api.api_version: "" for api in fitting}

    def kinds(place: FieldPlace) -> Choices:
        """Offer the kinds in the document's API version, or else all."""
        fitting = [api for api in apis if api.api_version == place.read(("apiVersion",))] or apis
        return {api.kind: api.api_version for api in fitting}

    text = partial(Field, type="string", is_required=True)
    fields = {
        "apiVersion": text("apiVersion", description="Its API group and version.", names=versions),
        "kind": text("kind", description="What sort of object this is.", names=kinds),
    }
    return Field(shape=Shape.MAP, load_fields=lambda: fields)


@value_class()
class _SchemaNode:
    """One node of a kind's OpenAPI schema. `keys` is its path, without the indexes of lists."""

    api: APIResource
    in_snake_case: bool
    schema: Schema
    parent: Schema
    keys: tuple[str, ...] = ()
    is_item: bool = False
    is_fixed: bool = False
    """Whether a rule in the schema keeps it, or something around it, from changing."""
    description_override: str = ""
    """A description to use in place of the schema's."""

    def field(self) -> Field:
        """Describe this node for the editor: its type, help, default, checks and children.

        `is_offered` is whether completion suggests it, `is_usual` whether a new object has it
        though it is optional, and `is_closed` whether only the listed values or keys are valid.
        `change` says whether it is mutable, and nothing if there is no schema. `names` gives the
        names that it may refer to, and `other` describes a list item or a free-form key.
        """
        schema, parent = self.schema, self.parent
        key = self.keys[-1] if self.keys and not self.is_item else ""
        is_declared_property = key in parent.properties
        # A list item or a map's value has only its type's description, too general to show.
        described = schema.description if is_declared_property or not self.keys else ""
        description, _, meanings = (self.description_override or described).partition(_ENUM_HEADING)
        if "template" in self.keys:  # A pod's field cannot be updated, but a template's can.
            description = description.replace(" Cannot be updated.", "")
        meaning_by_value = dict(_ENUM_MEANING.findall(meanings))
        values = (v for v in schema.node.get("enum") or () if isinstance(v, str | int))
        choices = {value: meaning_by_value.get(value, "") for value in values}
        default = defaults.default_of(self.api, parent, key, schema)
        change = partial(mutability.change_of, self.api, self.keys, is_fixed=self.is_fixed)
        is_listed_as_required = key in parent.node.get("required", ())
        is_server_metadata = parent.type_name == "ObjectMeta" and key in _SET_BY_THE_SERVER
        return Field(
            parent.idem_key(key) if self.in_snake_case else key,
            api_name=key,
            shape=Shape.ANY if schema.is_int_or_string else _SHAPES.get(schema.type, Shape.ANY),
            type=_type_in_words(schema),
            description=description,
            is_required=is_listed_as_required and not defaults.names_a_default(schema),
            is_usual=key in _OPTIONAL_BUT_NEEDED.get(parent.type_name, ()),
            is_offered=self.keys != ("status",) and not is_server_metadata,
            is_deprecated=bool(re.search(r"\b(Deprecated|DEPRECATED)\b", description)),
            choices=choices,
            is_closed=bool(choices) or not schema.allows_other_keys,
            default=default,
            change=change if schema.node else Field.change,
            names=names.names_for(self.keys),
            check=checks.check_for(self.api.group_kind, self.keys, schema),
            load_fields=self._fields,
            other=partial(_by_key_or_as_item, cache(lambda step: self._child(step).field())),
        )

    def _fields(self) -> dict[str, Field]:
        """Describe the fields within this node, by name, the often used ones first."""
        first = [
            k for k in _OFTEN_USED.get(self.schema.type_name, ()) if k in self.schema.properties
        ]
        fields = [
            self._child(key).field() for key in dict.fromkeys([*first, *self.schema.properties])
        ]
        # The schema names no resources, so add the usual ones, such as cpu.
        if self.keys[-1:] in (("limits",), ("requests",)):
            common = _COMMON_RESOURCE_NAMES.get(self.parent.type_name, {})
            fields += [
                replace(self._child(k), description_override=w).field() for k, w in common.items()
            ]
        return {each.name: each for each in fields}

    def _child(self, step: Step) -> "_SchemaNode":
        """Step into a key of this map, or with an index, into the items of this list."""
        schema = self.schema.child(step)
        keys = (*self.keys, step) if isinstance(step, str) else self.keys
        # A field is immutable if the schema says so of it, or of anything around it.
        is_fixed = self.is_fixed or mutability.is_fixed(self.api, keys, schema)
        is_item = not isinstance(step, str)
        return _SchemaNode(
            self.api, self.in_snake_case, schema, self.schema, keys, is_item, is_fixed
        )


def _by_key_or_as_item(field_at: Callable[[Step], Field], step: Step) -> Field:
    """Look up a child field by its key. All items of a list share the first item's field."""
    return field_at(step if isinstance(step, str) else 0)


def _type_in_words(schema: Schema) -> str:
    """Write a schema's type for people, such as "[]string" or "quantity"."""
    if schema.type_name == "Quantity":
        return "quantity"
    if schema.is_int_or_string:
        return "integer or string"
    if schema.type == "array":
        return f"[]{_type_in_words(schema.child(0)) or 'any'}"
    if schema.type == "object" and not schema.properties:
        return "map"
    return schema.type
