"""Reading, setting and removing a container's variables."""

import pytest

from kconsole.model.body import ItemKey
from kconsole.model.errors import StateError
from kconsole.model.state import Options, State
from kconsole.providers.kubernetes.kinds.env import apply_env_state, variables
from kconsole.providers.kubernetes.kinds.secrets import find_secret_paths
from kconsole.providers.kubernetes.objects.gvk import DEPLOYMENT
from tests.support.objects import config_map, deployment
from tests.support.tables import table

A = {"name": "A", "valueFrom": {"secretKeyRef": {"name": "login", "key": "password"}}}
B = {"name": "B", "value": "2"}
WEB = deployment(container={"env": [A, B]})


def test_a_variable_from_elsewhere_names_its_source():
    assert variables(WEB) == {"app": {"A": "<from secretKeyRef login/password>", "B": "2"}}


@table(
    "values, present, container",
    {
        "a new one goes last, as text": (
            {"C": True},
            True,
            {"env": [A, B, {"name": "C", "value": "true"}]},
        ),
        "a value replaces a source in place": (
            {"A": "1"},
            True,
            {"env": [{"name": "A", "value": "1"}, B]},
        ),
        "empty is stored as no value": ({"B": None}, True, {"env": [A, {"name": "B"}]}),
        "one is removed": ({"A": None}, False, {"env": [B]}),
        "all are removed": ({"A": None, "B": None}, False, {}),
    },
)
def test_only_the_named_variables_change(values, present, container):
    state = State("k8s.env", {"env_vars": values}, present=present)
    assert apply_env_state(WEB, state) == deployment(container=container)


@table(
    "body, message",
    {
        "no such container": (WEB, "no container 'db'.*app"),
        "no pods": (config_map(), "no pod template"),
    },
)
def test_a_missing_container_is_an_error(body, message):
    with pytest.raises(StateError, match=message):
        apply_env_state(body, State("k8s.env", {"container": "db", "env_vars": {}}))


def test_a_variable_copied_from_a_secret_stays_secret():
    options = Options(marked_paths=(("env_vars", "B"),))
    changed = apply_env_state(WEB, State("k8s.env", {"env_vars": {"B": "x"}}, options=options))
    (path,) = find_secret_paths(DEPLOYMENT, changed)
    assert path[-4:] == (ItemKey.named("app"), "env", ItemKey.named("B"), "value")
