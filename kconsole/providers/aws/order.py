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
    """Say what each state provides and needs. `lives` has their resources, by state key."""
    orders = {s.key: types[s.type].order(s, lives[s.key]) for s in states}
    referred = _referred_to(states, types, orders)

    def of(state: State) -> Dependencies:
        own = orders[state.key]
        return Dependencies(
            frozenset({*own.provides, state.key, *_released(state, types[state.type], lives)}),
            frozenset({*own.needs, *referred[state.key]}),
            stage=types[state.type].stage,
            until=Until.USABLE,
            after_writes=frozenset(
                {*own.after_writes, *(("released", each) for each in own.provides)}
            ),
        )

    return list(map(of, states))


def _referred_to(
    states: Sequence[State], types: Mapping[str, ResourceType], orders: Mapping[int, Order]
) -> dict[int, set[Hashable]]:
    """Count a reference as naming its resource, since an ARN or id may not be known yet."""
    by_key = {state.key: state for state in states}
    needs: dict[int, set[Hashable]] = defaultdict(set)
    for state in states:
        for other in (by_key[key] for key in state.requires if key in by_key):
            # Deletes require each other the other way round.
            user, used = (state, other) if state.present else (other, state)
            if used.present == user.present and types[used.type].stage < types[user.type].stage:
                needs[user.key] |= {used.key, *orders[used.key].referred_to_as}
    return needs


def _released(
    state: State, resource_type: ResourceType, lives: Mapping[int, Body | None]
) -> set[Hashable]:
    """Return what an update stops naming, which can be deleted only afterwards."""
    if not (state.present and (live := lives[state.key])):
        return set()
    still_named = set(resource_type.names(live | state.body))
    return {("released", name) for name in resource_type.names(live) if name not in still_named}
