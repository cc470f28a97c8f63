"""Writes an address as the commands' JSON names a resource."""

from kconsole.model.body import Body
from kconsole.model.state import Address


def address_json(address: Address) -> Body:
    return {"kind": address.kind, "namespace": address.scope, "name": address.name}
