"""Finds the class of each AWS type that `model/aws_kinds.py` lists."""

from importlib import import_module

from kconsole.model import aws_kinds
from kconsole.providers.aws import resources
from kconsole.providers.aws.account import Account
from kconsole.providers.aws.resource_type import ResourceType


def load_resource_types(account: Account) -> dict[str, ResourceType]:
    """Bind each type's class to an account, and return them by state type.

    The class of `aws.eks.addon` is the `RESOURCE_TYPE` of the module `resources/eks_addon.py`.
    """
    types = {}
    for kind in aws_kinds.KINDS:
        name = kind.type.removeprefix("aws.").replace(".", "_")
        types[kind.type] = import_module(f"{resources.__name__}.{name}").RESOURCE_TYPE(account)
    return types
