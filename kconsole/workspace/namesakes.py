"""Compares a live resource with its namesakes, and copies chosen fields to them.

A namesake is the object of the same kind and name in another cluster or namespace.
"""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from kconsole.model.body import MISSING, Body, FieldPath, children, dig, overlap, put, without
from kconsole.model.diff import ORDER, Difference, differences
from kconsole.model.errors import InputError, KconsoleError
from kconsole.model.explorer import Target
from kconsole.model.rebase import rebase
from kconsole.model.resource import Kind, Resource
from kconsole.model.state import Address, State
from kconsole.workspace.editing import edit_of
from kconsole.workspace.listing import kind_on
from kconsole.workspace.targets import Targets

_PATIENCE_SECONDS = 5
"""How long one cluster is waited for, if there are enough others to compare."""


class Namesake(NamedTuple):
    target: Target
    resource: Resource
    body: Body
    """Without its place, and without what was allocated to it there."""


async def read_namesakes(
    targets: Targets, kind: Kind, addresses: Sequence[Address]
) -> tuple[list[Namesake], list[str]]:
    """Read each address on its own cluster. Return those found, and why each other is not.

    With more than two, a slow cluster is given up on, since the others can still be compared.
    """

    async def read(address: Address) -> Namesake | str:
        """Read one address, or else return a sentence on why it is left out."""
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS if len(addresses) > 2 else None):
                target = await targets.on(address.target).cluster()
                served_kind = await kind_on(target, kind)
                resource = await target.read(served_kind, address) if served_kind else None
        except (KconsoleError, TimeoutError) as error:
            return f"{address.target} could not be read: {str(error) or 'it does not answer.'}"
        if resource is None:
            return f"{address.target} has no {address}."
        return Namesake(target, resource, target.comparable(resource))

    if kind.provider != "k8s":
        raise InputError("Only Kubernetes objects can be compared.")
    found = await asyncio.gather(*map(read, addresses))
    return [f for f in found if isinstance(f, Namesake)], [f for f in found if isinstance(f, str)]


def differing_fields(source: Body, others: Sequence[Body]) -> list[FieldPath]:
    """Return each field in which any of the others differs from the source."""
    return list(dict.fromkeys(d.path for other in others for d in differences(other, source)))


def with_fields_from(source: Body, onto: Body, paths: Collection[FieldPath]) -> Body:
    """Return `onto` with the source's values at these fields."""
    chosen = [part for d in differences(onto, source) for p in paths if (part := _part_at(d, p))]
    # A path that ends in ORDER reorders a list. Do those last, once the list has all its items.
    for each in sorted(chosen, key=lambda each: each.path[-1] == ORDER):
        onto = _with_difference(onto, each)
    return onto


def promotions(
    source: Namesake, others: Sequence[Namesake], paths: Collection[FieldPath]
) -> list[State]:
    """Make an edit that copies these fields from the source, for each other object that differs."""
    states = []
    for target, resource, body in others:
        if (wanted := with_fields_from(source.body, body, paths)) is not body:
            # `body` is stripped for comparing, so merge its changes into the whole object.
            merged, _conflicts = rebase(base=body, mine=wanted, theirs=resource.body)
            edit = edit_of(target, resource, merged)
            # What is secret in the source must be masked in this edit's plan too.
            options = replace(edit.options, secret_paths=source.resource.secret_paths)
            states.append(replace(edit, options=options))
    return states


def _part_at(difference: Difference, path: FieldPath) -> Difference | None:
    """Return as much of a difference as lies at or under a path; None if nothing does."""
    if not overlap(difference.path, path):
        return None
    if len(difference.path) >= len(path):
        return difference
    # The difference is in a parent of the field. Where that is lacking, add the field alone.
    new = dig(difference.new, *path[len(difference.path) :])
    lacks_parent = difference.old in (MISSING, None)
    return Difference(path, MISSING, new) if lacks_parent and new is not None else None


def _with_difference(body: Body, difference: Difference) -> Body:
    """Return a body with one difference applied: a value set or removed, or a list reordered."""
    path, new = difference.path, difference.new
    if path[-1] == ORDER:  # Then `new` has the keys of the list's items, in their new order.
        rank_by_key = {key: rank for rank, key in enumerate(new)}
        list_path, last_rank = path[:-1], len(new)  # An item that `new` does not name goes last.
        keyed_items = children(dig(body, *list_path))
        ordered = sorted(keyed_items, key=lambda pair: rank_by_key.get(str(pair[0]), last_rank))
        path, new = list_path, [item for _key, item in ordered]
    changed: Body = without(body, path) if new is MISSING else put(body, path, new)
    return changed
