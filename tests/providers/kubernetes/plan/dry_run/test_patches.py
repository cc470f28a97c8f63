"""Patches, built and applied locally."""

from kconsole.providers.kubernetes.objects.schema import Schema
from kconsole.providers.kubernetes.plan.dry_run import patches
from tests.support.objects import config_map, deployment
from tests.support.tables import table

KEYED = {"x-kubernetes-list-map-keys": ["name"]}
A, B, C = ({"name": name} for name in "abc")


@table(
    "old, new, patch",
    {
        "no change": ({"a": 1}, {"a": 1}, {}),
        "a removal is null": ({"a": 1, "b": 2}, {"a": 1}, {"b": None}),
        "maps merge": ({"a": {"b": 1, "c": 1}}, {"a": {"b": 1, "c": 2}}, {"a": {"c": 2}}),
        "lists go whole": ({"a": [1, 2]}, {"a": [1, 3]}, {"a": [1, 3]}),
        "a map replaces a scalar": ({"a": 1}, {"a": {"b": 1}}, {"a": {"b": 1}}),
        "true is not 1": ({"a": 1}, {"a": True}, {"a": True}),
    },
)
def test_a_merge_patch_holds_just_the_change(old, new, patch):
    assert patches.merge_patch(old, new) == patch
    assert patches.apply_merge_patch(old, patch) == new


def test_annotations_are_removed_one_by_one_so_that_hidden_ones_stay():
    old = config_map(metadata={"annotations": {"a": "1"}})
    assert patches.merge_patch(old, config_map()) == {"metadata": {"annotations": {"a": None}}}


def test_removing_the_account_removes_its_deprecated_alias():
    patch = patches.merge_patch(deployment(pod={"serviceAccountName": "bot"}), deployment())
    assert patch["spec"]["template"]["spec"] == {"serviceAccountName": None, "serviceAccount": None}


def test_a_json_patch_escapes_its_pointers():
    assert list(patches.json_patch({"m": {"a/b": 1, "same": 1}}, {"m": {"c~d": 2, "same": 1}})) == [
        {"op": "remove", "path": "/m/a~1b"},
        {"op": "add", "path": "/m/c~0d", "value": 2},
    ]


@table(
    "schema, live, desired, merged",
    {
        "map": ({}, {"a": 1}, {"b": 2}, {"a": 1, "b": 2}),
        "atomic map": ({"x-kubernetes-map-type": "atomic"}, {"a": 1}, {"b": 2}, {"b": 2}),
        "atomic list": ({}, [A], [B], [B]),
        "set": ({"x-kubernetes-list-type": "set"}, [1, 2], [2, 3], [1, 2, 3]),
        "items merge by key": (KEYED, [A | {"x": 1}], [A | {"y": 2}], [A | {"x": 1, "y": 2}]),
        "others' items keep their place": (KEYED, [A, B, C], [A, C], [A, B, C]),
        "the file's order wins": (KEYED, [A, B], [B, A], [B, A]),
    },
)
def test_a_local_apply_merges_as_the_schema_says(schema, live, desired, merged):
    assert patches.apply_locally(live, desired, Schema(schema)) == merged


def test_an_emptied_map_is_put_back():
    merged = {"spec": {"a": None, "b": 1}}
    assert patches.restore_empty_values(merged, {"spec": {"a": {}, "b": 1}}) == {
        "spec": {"a": {}, "b": 1}
    }
    assert patches.restore_empty_values(merged, {"spec": {"b": 1}}) is merged


def test_nulls_are_removed_at_any_depth():
    assert patches.without_nulls({"a": None, "b": [{"c": None, "d": 0}]}) == {"b": [{"d": 0}]}
