"""Reads a resource of which only the address is known, as from a problem or an event."""

from kconsole.model import aws_kinds
from kconsole.model.errors import InputError
from kconsole.model.explorer import Target
from kconsole.model.resource import Resource, kind_at
from kconsole.model.state import Address, TargetRef
from kconsole.workspace.editing import read_all
from kconsole.workspace.kind_names import find_kind
from kconsole.workspace.targets import Targets


async def locate(targets: Targets, kind_and_name: str) -> Address:
    """Find the resource that `deploy/web` names in the selected namespace; raise if absent."""
    kind_name, _, name = kind_and_name.partition("/")
    if not kind_name or not name:
        raise InputError(f"'{kind_and_name}' is not KIND/NAME, as in deploy/web.")
    kind = await find_kind(targets, kind_name)
    target = await targets.open(TargetRef(kind.provider))
    scope = (targets.selection.namespace or targets.context().namespace) if kind.scoped else ""
    # The address leaves its cluster or account empty. The resource that is read has it filled in.
    (resource,) = await read_all(target, kind, [Address("", kind.group, kind.name, scope, name)])
    return resource.address


async def read_at(targets: Targets, address: Address) -> tuple[Target, Resource]:
    """Read a resource of any kind, with its target; raise InputError if it is not there."""
    target = await _target_for(targets, address)
    for refresh in (False, True):
        if kind := kind_at(address, await target.kinds(refresh=refresh)):
            resource = await target.read(kind, address)
            if resource is None:
                raise InputError(f"{address} is gone, or never existed.")
            if resource.address.target != address.target:
                raise InputError(f"{address} is on {address.target}, which is not selected.")
            return target, resource
    raise InputError(f"{address} cannot be shown: the server does not list that kind.")


async def target_of(targets: Targets, address: Address, usual: Target) -> Target:
    """Return the cluster that an address names if `usual` is another cluster; else `usual`."""
    is_elsewhere = usual.target_ref.provider == "k8s" and address.target != usual.target_ref.name
    return await targets.of(address) if is_elsewhere else usual


async def _target_for(targets: Targets, address: Address) -> Target:
    """Return the cluster or the AWS account that an address names."""
    if not kind_at(address, aws_kinds.KINDS):
        return await targets.of(address)
    accounts = [await targets.open(each) for each in targets.aws_in_use()]
    found = next((each for each in accounts if each.label == address.target), None)
    # If no open account has that label, fall back on the one whose lists the user is browsing.
    return found or await targets.open(targets.browsed("aws"))
