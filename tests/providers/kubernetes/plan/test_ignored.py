"""The paths in `kconsole/ignore-changes`."""

import pytest

from kconsole.model.errors import StateError
from kconsole.providers.kubernetes.objects.schema import Schema
from kconsole.providers.kubernetes.plan.ignored import ignored_paths
from tests.support.changes import state_of
from tests.support.objects import obj
from tests.support.tables import table

PORTS = {"type": "array", "items": {"type": "object", "properties": {"port": {"type": "integer"}}}}
SPEC = {"type": "object", "properties": {"replicas": {"type": "integer"}, "ports": PORTS}}


def parsed(value):
    body = obj("example.com/v1", "Kiln", "big", {"annotations": {"kconsole/ignore-changes": value}})
    return ignored_paths(state_of(body), Schema({"properties": {"spec": SPEC}}))


def test_paths_are_separated_by_commas():
    assert parsed("spec:replicas, spec:ports[*]:port") == (
        ("spec", "replicas"),
        ("spec", "ports", "*", "port"),
    )


@table(
    "value, cause",
    {
        "no text": (5, "it must be text that names a field"),
        "dots": ("spec.replicas", "is no path"),
        "a misspelt field": ("spec:replcas", "Did you mean 'replicas'"),
        "an item of no list": ("spec:replicas[0]", "takes an item of what is no list"),
        "a field of a list": ("spec:ports:port", "passes through a list"),
    },
)
def test_a_path_that_can_match_nothing_is_an_error(value, cause):
    with pytest.raises(StateError, match=cause):
        parsed(value)
