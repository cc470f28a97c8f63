"""Only the values of the file and of the live object are sent, never those of a dry run."""

import pytest

from kconsole.providers.kubernetes.objects.schema import Schema
from kconsole.providers.kubernetes.plan.dry_run.requested import as_requested

SCHEMA = Schema(
    {
        "properties": {
            "ports": {"x-kubernetes-list-map-keys": ["port"]},
            "names": {"x-kubernetes-list-type": "set"},
            "args": {"type": "array"},
        }
    }
)
CASES = {  # The answer, the live object, the file, and what is sent.
    "an allocated port": (
        {"ports": [{"port": 80, "nodePort": 1}, {"port": 81, "nodePort": 2}]},
        {"ports": [{"port": 80, "nodePort": 1}]},
        {"ports": [{"port": 81}]},
        {"ports": [{"port": 80, "nodePort": 1}, {"port": 81}]},
    ),
    "a rewritten value": ({"a": "mirror/2"}, {"a": "mirror/1"}, {"a": "2"}, {"a": "2"}),
    "a stamp": ({"at": 2}, {"at": 1}, {}, {"at": 1}),
    "a default for what left the file": ({"mine": 1}, {"mine": 3}, {}, {}),
    "a removed field": ({}, {"a": 1}, {}, {}),
    "a dropped field": ({}, {}, {"a": 1}, {"a": 1}),
    "a whole list": ({"args": ["a", "added"]}, {"args": ["b"]}, {"args": ["a"]}, {"args": ["a"]}),
    "a set": (
        {"names": ["a", "b", "c"]},
        {"names": ["a"]},
        {"names": ["b"]},
        {"names": ["a", "b"]},
    ),
    "a list with no schema": (
        {"other": [{"name": "theirs"}, {"name": "a", "id": 7}, {"name": "injected"}]},
        {"other": [{"name": "theirs"}]},
        {"other": [{"name": "a"}]},
        {"other": [{"name": "theirs"}, {"name": "a"}]},
    ),
}


@pytest.mark.parametrize(("answer", "live", "desired", "sent"), CASES.values(), ids=CASES)
def test_what_the_server_chose_for_a_dry_run_is_left_out(answer, live, desired, sent):
    assert as_requested(answer, live, desired, SCHEMA, {("mine",)}) == sent
