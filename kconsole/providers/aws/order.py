"""Orders AWS states by the resources that name each other."""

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

    def of(state: State) -> Dependencies:
        """Join what a state's type declares to what its references and its update imply.

        A resource's delete follows the writes that stop naming it, which provide ("released",
        name).
        """
        order = order_by_key[state.key]
        return Dependencies(
            frozenset(
                {*order.provides, state.key, *_no_longer_named(state, types[state.type], lives)}
            ),
            frozenset({*order.needs, *reference_needs[state.key]}),
            stage=types[state.type].stage,
            until=Until.USABLE,
            after_writes=frozenset(
                {*order.after_writes, *(("released", each) for each in order.provides)}
            ),
        )

    return list(map(of, states))


def _needs_from_references(
    states: Sequence[State], types: Mapping[str, ResourceType], orders: Mapping[int, Order]
) -> dict[int, set[Hashable]]:
    """Return, by state key, what each state needs because it takes a value from another.

    Such a reference counts as naming the other's resource, whose ARN or id may not be known yet.
    """
    by_key = {state.key: state for state in states}
    needs: dict[int, set[Hashable]] = defaultdict(set)
    for state in states:
        for other in (by_key[key] for key in state.requires if key in by_key):
            # Deletes require each other the other way round.
            user, used = (state, other) if state.present else (other, state)
            if used.present == user.present and types[used.type].stage < types[user.type].stage:
                needs[user.key] |= {used.key, *orders[used.key].referred_to_as}
    return needs


def _no_longer_named(
    state: State, resource_type: ResourceType, lives: Mapping[int, Body | None]
) -> set[Hashable]:
    """Return ("released", name) for each resource that a state's update stops naming."""
    if not (state.present and (live := lives[state.key])):
        return set()
    still_named = set(resource_type.named_resources(live | state.body))
    return {
        ("released", name)
        for name in resource_type.named_resources(live)
        if name not in still_named
    }
