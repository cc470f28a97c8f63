"""Variables are ordered so that `$(NAME)` expands, and what cannot expand is named."""

import pytest

from kconsole.model.state import State
from kconsole.providers.kubernetes.kinds.env import (
    apply_env_state,
    unexpanded_references,
    variables,
)
from tests.support.objects import deployment


def with_env(values, **container):
    env = [{"name": name, "value": value} for name, value in values.items()]
    return deployment(container={"env": env, **container})


@pytest.mark.parametrize(
    ("existing", "changes", "order"),
    [
        ({"A": "1"}, {"B": "2", "A": "$(B)"}, "BA"),
        ({"A": "$(B)"}, {"B": "2"}, "BA"),
        ({}, {"A": "$(B)", "B": "$(C)", "C": "3"}, "CBA"),
        ({"A": "1", "B": "2", "C": "$(B)"}, {"A": "$(C)"}, "BCA"),
        ({"A": "1", "B": "$(A)"}, {"A": "$(B)"}, "AB"),
        ({"A": "$(B)", "B": "2"}, {"C": "3"}, "ABC"),
        ({"A": "1"}, {"A": "$$(B)", "B": "2"}, "AB"),
    ],
    ids=["new", "awaited", "chain", "with what it needs", "cycle", "untouched", "escaped"],
)
def test_a_variable_comes_before_those_that_refer_to_it(existing, changes, order):
    state = State("", {"env_vars": changes})
    changed = apply_env_state(with_env(existing), state)
    assert "".join(variables(changed)["app"]) == order
    assert apply_env_state(changed, state) == changed


@pytest.mark.parametrize(
    ("workload", "problem"),
    [
        (with_env({"PATH": "$(PATH):/opt"}), "cannot refer to itself"),
        (with_env({"A": "$(B)", "B": "$(A)"}), "$(B) in A will not expand: it refers to a"),
        (with_env({"A": "$(B)"}, envFrom=[{"secretRef": {"name": "x"}}]), "unless envFrom sets it"),
    ],
)
def test_a_reference_that_will_stay_text_is_named(workload, problem):
    (found,) = unexpanded_references(workload)
    assert problem in found


def test_escapes_commands_and_the_kubelets_variables_are_no_problem():
    workload = with_env({"A": "$$(X) $(date +%s) $(DB_SERVICE_HOST)", "B": "$(A)"})
    assert not list(unexpanded_references(workload))
