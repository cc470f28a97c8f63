"""Describes each type's arguments to the editor, with what botocore's models say of them."""

import asyncio
import html
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from botocore.session import Session

from kconsole.model.body import Body, fold_key
from kconsole.model.errors import nearest
from kconsole.model.field_guide import (
    Choices,
    DocumentType,
    Doubt,
    Field,
    FieldOwner,
    FieldPlace,
    NameQuery,
    Shape,
)
from kconsole.providers.aws.account import Account
from kconsole.providers.aws.newer_fields import extend_models
from kconsole.providers.aws.resource_type import Argument, ResourceType

_SHAPES = {
    str: (Shape.TEXT, "string"),
    int: (Shape.INTEGER, "integer"),
    bool: (Shape.BOOLEAN, "boolean"),
    dict: (Shape.MAP, "object"),
    list: (Shape.LIST, "list"),
}
_PYTHON_TYPES = {
    "string": str,
    "integer": int,
    "boolean": bool,
    "structure": dict,
    "map": dict,
    "list": list,
}
"""By botocore's name for each."""
_LIST_CALLS = {
    "cluster": ("eks.list_clusters", "clusters", ""),
    "role": ("iam.list_roles", "Roles", "RoleName"),
    "role ARN": ("iam.list_roles", "Roles", "Arn"),
    "subnet": ("ec2.describe_subnets", "Subnets", "SubnetId"),
    "VPC": ("ec2.describe_vpcs", "Vpcs", "VpcId"),
    "security group": ("ec2.describe_security_groups", "SecurityGroups", "GroupId"),
}
"""For each sort of name: the call, the key of its list, and the key of the name in each item."""
_RESOURCE_KIND_BY_FIELD = {
    "clustername": "cluster",
    "rolename": "role",
    **dict.fromkeys(
        ("rolearn", "noderole", "principalarn", "serviceaccountrolearn", "podexecutionrolearn"),
        "role ARN",
    ),
    **dict.fromkeys(("subnets", "subnetids"), "subnet"),
    "vpcid": "VPC",
    "securitygroupids": "security group",
}
"""What the fields with these folded names refer to."""


class AwsGuide:
    """Implements `FieldGuide`, for the editor's help and completion. Only `names` calls AWS."""

    def __init__(self, account: Account, types: Mapping[str, ResourceType]) -> None:
        self._account = account
        self._types = types

    async def root(self, subject: DocumentType) -> Field:
        """Describe a resource type's arguments as the fields of a map; none for an unknown type.

        Read-only attributes are accepted, but not offered for completion. Any other key is an
        error.
        """
        if (resource_type := self._types.get(subject.type)) is None:
            return Field()
        operation = await asyncio.to_thread(_operation_model, resource_type.create_operation)
        members = {fold_key(name): each for name, each in operation.input_shape.members.items()}
        arguments = {**resource_type.arguments, **resource_type.write_only}
        fields = {name: Field(name, is_offered=False) for name in resource_type.read_only} | {
            name: _argument_field(name, argument, members.get(fold_key(name)))
            for name, argument in arguments.items()
        }
        return Field(shape=Shape.MAP, is_closed=True, load_fields=lambda: fields)

    async def names(self, query: NameQuery) -> Choices:
        """List the account's clusters, roles, subnets or the like, for the editor to complete."""
        operation, list_key, name_key = _LIST_CALLS[query.kind]
        found = await self._account.list_all(operation, list_key)
        return {each[name_key] if name_key else each: query.kind for each in found}

    async def ownership(self, live: Body) -> Callable[[FieldPlace], FieldOwner]:
        """Return a lookup that finds no owner for any field: AWS has nothing like managedFields."""
        return lambda _: FieldOwner()


def _operation_model(operation: str) -> Any:
    """Read the model of a call such as eks.CreateAddon from botocore's files."""
    service, _, name = operation.partition(".")
    return extend_models(Session()).get_service_model(service).operation_model(name)


def _argument_field(name: str, argument: Argument, model: Any) -> Field:
    """Describe an argument to the editor, with botocore's `model` of it if there is one."""
    types = argument.types
    mutability = "can change in place"
    if argument.immutable:
        mutability = (
            "can be added, and not changed" if argument.can_be_added else "cannot change in place"
        )
    # An argument may take other types than the API does, such as a map for a policy's JSON text.
    model_fits = model is not None and types == (_PYTHON_TYPES.get(model.type_name),)
    field = (
        _modelled_field(name, mutability, model)
        if model_fits
        else _plain_field(name, mutability, *types)
    )
    from_aws = _as_text(model.documentation) if model else ""
    return replace(
        field,
        description=f"{argument.help}\n{from_aws}".strip(),
        is_required=argument.required,
        check=partial(_check_value, argument, field.choices),
    )


def _plain_field(name: str, mutability: str, *types: type) -> Field:
    """Describe a field to the editor by its Python types alone.

    `change` gives the help text on whether it can change in place. If the field refers to a
    resource, such as a role, `names` has its value completed from the account's live names.
    """
    refers_to = _RESOURCE_KIND_BY_FIELD.get(fold_key(name))
    shapes, type_names = zip(*(_SHAPES[each] for each in types), strict=True)
    return Field(
        name,
        shape=shapes[0] if len(types) == 1 else Shape.ANY,
        type=" or ".join(type_names),
        change=lambda _: mutability,
        names=lambda _: NameQuery(provider="aws", group="", kind=refers_to) if refers_to else {},
    )


def _modelled_field(name: str, mutability: str, model: Any) -> Field:
    """Describe a parameter to the editor, with its nested fields, by botocore's model.

    `mutability` is the help text on whether it can change in place. A structure is left open to
    unknown keys, since AWS may be newer than the model.
    """
    if model.type_name not in _PYTHON_TYPES:
        return Field(name, description=_as_text(model.documentation))
    field = _plain_field(name, mutability, _PYTHON_TYPES[model.type_name])
    field = replace(field, description=_as_text(model.documentation))
    # That a map can change says nothing of each field in it; that it cannot holds for all.
    nested_field = partial(
        _modelled_field, mutability="" if mutability.startswith("can change") else mutability
    )
    if model.type_name == "list":
        # The editor calls `other` for the description of a list's item.
        return replace(field, other=lambda _: nested_field(name, model=model.member))
    if model.type_name != "structure":
        return replace(field, choices=dict.fromkeys(getattr(model, "enum", ()), ""))
    return replace(
        field,
        load_fields=lambda: {
            key: replace(
                nested_field(key, model=each),
                api_name=key,
                is_required=key in model.required_members,
            )
            for key, each in model.members.items()
        },
    )


def _check_value(argument: Argument, choices: Choices, value: Any, _: FieldPlace) -> Doubt | None:
    """Return the editor's warning for a value that an argument rejects, with the nearest choice.

    Return None for a valid value, and for one of the wrong type, which is not judged here.
    """
    if type(value) not in argument.types:
        return None
    try:
        argument.normalize(value)
    except ValueError as error:
        return Doubt(str(error), nearest(str(value), choices))
    return None


def _as_text(documentation: str) -> str:
    """Turn botocore's HTML documentation into plain text, with a line for each paragraph."""
    lines = re.sub(r"</(p|li)>", "\n", documentation).splitlines()
    texts = (" ".join(html.unescape(re.sub(r"<[^>]*>", "", each)).split()) for each in lines)
    return "\n".join(filter(None, texts))
