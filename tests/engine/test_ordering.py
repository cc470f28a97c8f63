from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole.engine.ordering import as_absent, order
from kconsole.model.errors import InputError
from kconsole.model.plan import Until
from kconsole.model.provider import Dependencies
from kconsole.model.state import Address, Source
from tests.support.memory_provider import patch, thing


def declare(names, requires=(), **fields):
    """Declare a state for each letter. In `requires`, "ab" means that a requires b."""
    states = {name: thing(name, **fields) for name in names}
    return [
        replace(state, requires=tuple(states[other].key for own, other in requires if own == name))
        for name, state in states.items()
    ]


def ordered(states, needs=(), stages=None, until=Until.WRITTEN):
    """Return the names in order, and each edge. In `needs`, "ab" means that a needs b."""
    dependencies = {
        state.key: Dependencies(
            frozenset({state.name}),
            frozenset(other for own, other in needs if own == state.name),
            (stages or {}).get(state.name, 0),
            until,
        )
        for state in states
    }
    in_order, prerequisites = order(states, dependencies)
    names = {state.key: state.name for state in states}
    edges = {names[key] + names[p.key]: p.until for key, own in prerequisites.items() for p in own}
    return "".join(state.name for state in in_order), edges


@pytest.mark.parametrize(
    ("requires", "needs", "stages", "expected"),
    [
        pytest.param([], [], {}, "abc", id="as declared"),
        pytest.param(["ac"], [], {}, "bca", id="after what it requires"),
        pytest.param(["ab", "bc"], [], {}, "cba", id="a chain"),
        pytest.param([], ["ab"], {}, "bac", id="after what it needs"),
        pytest.param([], ["az"], {}, "abc", id="a need that nobody provides"),
        pytest.param([], ["aa"], {}, "abc", id="a need that it provides itself"),
        pytest.param([], [], {"a": 2, "b": 1}, "cba", id="lower stages first"),
        pytest.param(["ca"], [], {"a": 2, "b": 1}, "bac", id="require outranks a stage"),
        pytest.param(["ab"], ["ba"], {}, "bac", id="require outranks a need"),
        pytest.param(["ab", "bc"], ["ca"], {}, "cba", id="a chain outranks a need"),
    ],
)
def test_writes_are_ordered(requires, needs, stages, expected):
    assert ordered(declare("abc", requires), needs, stages)[0] == expected


@pytest.mark.parametrize(
    ("requires", "needs", "stages", "expected"),
    [
        pytest.param([], [], {}, "cba", id="the last declared first"),
        pytest.param(["ac"], [], {}, "bac", id="before what it required"),
        pytest.param([], ["ab"], {}, "cab", id="before what it needs"),
        pytest.param([], [], {"a": 2, "b": 1}, "abc", id="higher stages first"),
    ],
)
def test_deletes_go_in_reverse(requires, needs, stages, expected):
    assert ordered(as_absent(declare("abc", requires)), needs, stages)[0] == expected


@pytest.mark.parametrize(
    ("requires", "needs", "until", "expected"),
    [
        (["ab"], [], Until.WRITTEN, Until.READY),
        ([], ["ab"], Until.WRITTEN, Until.WRITTEN),
        ([], ["ab"], Until.USABLE, Until.USABLE),
        (["ab"], ["ab"], Until.WRITTEN, Until.READY),
        (["ab"], ["ab"], Until.USABLE, Until.USABLE),
    ],
)
def test_the_stricter_of_require_and_a_need_is_waited_for(requires, needs, until, expected):
    assert ordered(declare("ab", requires), needs, until=until)[1] == {"ab": expected}


def test_a_write_does_not_wait_for_the_delete_of_what_it_needs():
    assert ordered([thing("b", present=False), thing("a")], ["ab"]) == ("ab", {})


def test_a_patch_that_removes_fields_is_ordered_as_a_write():
    assert ordered([patch("a", {}, present=False), thing("b")], ["ab"])[1] == {"ab": Until.WRITTEN}


def test_a_need_is_not_met_from_another_target():
    elsewhere = thing("b", address=Address("other", "", "Thing", "", "b"))
    assert ordered([thing("a"), elsewhere], ["ab"]) == ("ab", {})


def test_a_cycle_of_needs_loses_just_one_edge():
    names, edges = ordered(declare("abc"), ["ab", "bc", "ca"])
    assert (sorted(names), len(edges)) == (["a", "b", "c"], 2)


def test_a_cycle_of_requires_is_refused_with_its_file_and_members():
    states = declare("abcd", ["ab", "bc", "ca"], source=Source("app.sls", lambda _: 7))
    with pytest.raises(InputError) as refused:
        ordered(states)
    assert str(refused.value) == "app.sls:7: a cycle: 'a' requires 'b' requires 'c' requires 'a'"


pairs = st.lists(st.text("abcde", min_size=2, max_size=2), max_size=8)


@settings(max_examples=40)
@given(st.permutations("abcde"), pairs, pairs)
def test_no_need_ever_costs_a_require_and_every_edge_is_kept_to(declared, requires, needs):
    acyclic = {pair for pair in requires if pair[0] > pair[1]}
    names, edges = ordered(declare(declared, acyclic), needs)
    assert sorted(names) == list("abcde")
    assert acyclic <= set(edges)
    assert all(names.index(first) < names.index(then) for then, first in edges)
