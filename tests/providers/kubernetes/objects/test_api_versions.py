"""Records of one API version are restated in another."""

from kconsole.model.state import EditBase, State
from kconsole.providers.kubernetes.objects.api_versions import entries_in, other_versions, undo_in
from kconsole.providers.kubernetes.objects.gvk import APIResource
from tests.support.objects import obj


def entry(version, field):
    fields = {"f:spec": {f"f:{field}": {}}}
    return {"manager": "potter", "operation": "Update", "apiVersion": version, "fieldsV1": fields}


def test_one_managers_entries_in_two_versions_become_one():
    (joined,) = entries_in("a.example/v2", [entry("a.example/v1", "x"), entry("a.example/v2", "y")])
    assert joined["apiVersion"] == "a.example/v2"
    assert joined["fieldsV1"] == {"f:spec": {"f:x": {}, "f:y": {}}}


def test_the_server_converts_built_in_kinds_by_itself():
    for group, expected in (("a.example", {"a.example/v1"}), ("autoscaling", set())):
        live = obj(f"{group}/v2", "Any", "x", {"managedFields": [entry(f"{group}/v1", "x")]})
        assert other_versions(live) == expected


def test_an_undo_moves_with_its_baseline():
    body = obj("a.example/v1", "Kiln", "big")
    api = APIResource("a.example", "v2", "Kiln", "kilns", namespaced=True)
    moved = undo_in(api, State("", body, edit_base=EditBase(body)))
    assert moved.body == moved.edit_base.body == obj("a.example/v2", "Kiln", "big")
