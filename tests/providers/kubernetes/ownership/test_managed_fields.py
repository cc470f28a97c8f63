"""Who set which field, and what follows for a file."""

import json

from kconsole.model.body import ItemKey
from kconsole.providers.kubernetes.objects.fields import LAST_APPLIED
from kconsole.providers.kubernetes.ownership.managed_fields import (
    FieldManager,
    fields_taken,
    fields_to_prune,
    managing_tool,
    unmanaged_fields,
    was_kubectl_applied,
)
from tests.support.objects import config_map
from tests.support.tables import table


def applied(name, *keys):
    """Build the managedFields entry of a server-side apply that set these keys of `data`."""
    return {
        "manager": name,
        "operation": "Apply",
        "fieldsV1": {"f:data": {f"f:{key}": {} for key in keys}},
    }


def updated(name, *keys):
    return applied(name, *keys) | {"operation": "Update"}


def live(*entries, **annotations):
    return config_map(
        metadata={"managedFields": list(entries), "annotations": annotations}, a="1", b="2"
    )


def client_side(annotation):
    return live(updated("kubectl-client-side-apply", "a", "b"), **{LAST_APPLIED: annotation})


FILE = config_map(a="1")
B = ("data", "b")


@table(
    "fields, path, owned",
    {
        "a field": ({"f:data": {"f:b": {}}}, B, True),
        "its sibling": ({"f:data": {"f:a": {}}}, B, False),
        "a key given as stringData": ({"f:stringData": {"f:b": {}}}, B, True),
        "a list item": (
            {"f:env": {'k:{"name":"A"}': {".": {}}}},
            ("env", ItemKey.named("A")),
            True,
        ),
        "a set's value": (
            {"f:finalizers": {'v:"x"': {}}},
            ("finalizers", ItemKey((("", "x"),))),
            True,
        ),
    },
)
def test_fields_v1_says_what_a_manager_owns(fields, path, owned):
    assert FieldManager({"fieldsV1": fields}).owns(path) is owned


@table(
    "body, tool",
    {
        "Helm": (live(updated("helm")), "Helm"),
        "Flux's Helm controller": (live(applied("helm-controller")), "Flux"),
        "Argo CD": (live(applied("argocd-controller")), "Argo CD"),
        "Helm's annotation": (live(**{"meta.helm.sh/release-name": "app"}), "Helm"),
        "a copy of Helm's annotation": (
            live(applied("kconsole"), **{"meta.helm.sh/release-name": "app"}),
            "",
        ),
        "an operator": (live(applied("operator")), "operator"),
        "a writer of status": (live(applied("operator") | {"subresource": "status"}), ""),
        "kubectl": (live(applied("kubectl")), ""),
    },
)
def test_the_managing_tool_is_named(body, tool):
    assert managing_tool(body) == tool


@table(
    "body, expected",
    {
        "by annotation": (live(**{LAST_APPLIED: "{}"}), True),
        "server-side": (live(applied("kubectl")), True),
        "only created": (live(updated("kubectl-create")), False),
    },
)
def test_kubectl_apply_is_recognised(body, expected):
    assert was_kubectl_applied(body) is expected


@table(
    "body, pruned",
    {
        "applied by kconsole": (live(applied("kconsole", "a", "b")), [B]),
        "co-owned by an edit": (
            live(applied("kconsole", "a", "b"), updated("kconsole-edit", "b")),
            [B],
        ),
        "co-owned by Helm": (live(applied("kconsole", "a", "b"), applied("helm", "b")), []),
        "added by hand": (live(applied("kconsole", "a"), updated("kubectl-edit", "b")), []),
        "applied by kubectl": (client_side(json.dumps(config_map(a="1", b="2"))), [B]),
        "applied by kubectl as stringData": (
            client_side(json.dumps({"stringData": {"b": "2"}})),
            [B],
        ),
        "a default that kubectl owns": (client_side(json.dumps(FILE)), []),
        "a broken annotation": (client_side("{"), []),
    },
)
def test_only_what_was_applied_and_left_the_file_is_pruned(body, pruned):
    assert fields_to_prune(body, body, FILE, from_kubectl=was_kubectl_applied(body)) == pruned


def test_dropping_a_whole_map_keeps_other_peoples_keys():
    body = live(applied("kconsole", "b"), updated("kubectl-edit", "a"))
    assert fields_to_prune(body, body, {}, from_kubectl=False) == [B]


def test_list_items_are_pruned_from_the_end():
    fields = {"f:env": {f'k:{{"name":"{name}"}}': {} for name in "ABC"}}
    body = live(applied("kconsole") | {"fieldsV1": fields}) | {
        "env": [{"name": name} for name in "ABC"]
    }
    pruned = fields_to_prune(body, body, {"env": [{"name": "B"}]}, from_kubectl=False)
    assert pruned == [("env", 2), ("env", 0)]


@table(
    "entry, found",
    {
        "kubectl edit": (updated("kubectl-edit", "b"), [B]),
        "kubectl create": (updated("kubectl-create", "a", "b"), [B]),
        "a controller": (updated("operator", "b"), []),
        "in the file": (updated("kubectl-edit", "a"), []),
    },
)
def test_what_people_added_by_hand_is_found(entry, found):
    assert unmanaged_fields(live(entry), live(entry), FILE) == found


@table("value, taken", {"changed": ("3", [("helm", [B])]), "the same": ("2", [])})
def test_a_field_is_taken_only_if_its_value_changes(value, taken):
    answer = live(applied("helm", "a"), applied("kconsole", "b")) | {"data": {"a": "1", "b": value}}
    found = fields_taken(live(applied("helm", "a", "b")), answer)
    assert [(manager.name, paths) for manager, paths in found] == taken
