"""Finds the list in which a resource is a row."""

from collections.abc import Sequence

from kconsole.model.errors import InputError
from kconsole.model.resource import Kind, Query
from kconsole.model.state import Address, TargetRef
from kconsole.workspace.targets import Targets


async def list_containing(targets: Targets, kinds: Sequence[Kind], address: Address) -> Query:
    """Return the query that lists a resource; raise InputError if there is no such resource.

    A kind that is not among the known `kinds` is looked for by discovery.
    """
    kind = _kind_at(address, kinds) or _kind_at(
        address, await (await targets.open()).kinds(refresh=True)
    )
    if kind is None:
        raise InputError(f"{address} cannot be shown: the server does not list that kind.")
    resource = await (await targets.open(TargetRef(kind.provider))).read(kind, address)
    if resource is None:
        raise InputError(f"{address} is gone, or never existed.")
    if resource.address.target != address.target:
        raise InputError(f"{address} is on {address.target}. Switch to that with :ctx.")
    return Query(kind, address.scope if kind.scoped else "")


def _kind_at(address: Address, kinds: Sequence[Kind]) -> Kind | None:
    return next((k for k in kinds if (k.group, k.name) == (address.group, address.kind)), None)
