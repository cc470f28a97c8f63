"""Orders states (AWS resources as the user declares them) by their references to each other.

A state runs after every state that `provides` a key that it `needs`; deletes go the other way
round. A type's `stage` is higher than that of each type that it can refer to.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from kconsole.model.body import Body
from kconsole.model.plan import Until
from kconsole.model.provider import Dependencies
from kconsole.model.state import State
from kconsole.providers.aws.resource_type import Order, ResourceType


def dependencies(
    states: Sequence[State], types: Mapping[str, ResourceType], lives: Mapping[int, Body | None]
) -> list[Dependencies]:
    """Say what each state provides and needs. `lives` has their live resources, by state key."""
    order_by_key = {s.key: types[s.type].order(s, lives[s.key]) for s in states}
    reference_needs = _needs_from_references(states, types, order_by_key)

    def dependencies_of(state: State) -> Dependencies:
        """Join the keys that a state's type declares to those that its references imply.

        A delete waits for the writes that provide a key in its `after_writes`. So a resource is
        deleted only after the updates that stop referring to it.
        """
        order = order_by_key[state.key]
        dropped_references = _dropped_references(state, types[state.type], lives)
        return Dependencies(
            frozenset({*order.provides, state.key, *dropped_references}),
            frozenset({*order.needs, *reference_needs[state.key]}),
            stage=types[state.type].stage,  # Of independent states, the lower stages start first.
            until=Until.USABLE,  # What it needs must be ready, even in a run that does not wait.
            after_writes=frozenset(
                {*order.after_writes, *(("reference dropped", each) for each in order.provides)}
            ),
        )

    return list(map(dependencies_of, states))


def _needs_from_references(
    states: Sequence[State], types: Mapping[str, ResourceType], orders: Mapping[int, Order]
) -> dict[int, set[Hashable]]:
    """Return, by state key, the keys that each state needs because it `requires` another.

    `requires` has the keys of the states that must run first. Each counts as a reference to that
    state's resource, whose ARN or id may not be known yet. A delete is not `present`.
    """
    by_key = {state.key: state for state in states}
    needs: dict[int, set[Hashable]] = defaultdict(set)
    for state in states:
        for other in (by_key[key] for key in state.requires if key in by_key):
            # Between deletes, `requires` points from the used resource to its user.
            user, used = (state, other) if state.present else (other, state)
            # A type can refer only to those of a lower `stage`, as a node group to its cluster.
            if used.present == user.present and types[used.type].stage < types[user.type].stage:
                # `referred_to_as` lists what else a state must wait for if it refers to this one.
                needs[user.key] |= {used.key, *orders[used.key].referred_to_as}
    return needs


def _dropped_references(
    state: State, resource_type: ResourceType, lives: Mapping[int, Body | None]
) -> set[Hashable]:
    """Return a dependency key for each resource that a state's update stops referring to.

    The delete of that resource waits for the key. `lives` has the live resources, by state key.
    """
    if not (state.present and (live := lives[state.key])):
        return set()
    still_named = set(resource_type.referenced_resources(live | state.body))
    return {
        ("reference dropped", name)
        for name in resource_type.referenced_resources(live)
        if name not in still_named
    }
