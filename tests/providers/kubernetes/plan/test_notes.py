"""What a plan says of one change, beyond its diff."""

from kconsole.model.change import Note
from kconsole.model.state import State, Syntax
from kconsole.providers.kubernetes.plan import notes, takeover
from tests.support.objects import config_map, deployment, obj, service, workload
from tests.support.tables import table

FILE = State("", {}, Syntax.MANIFEST)
EDIT = State("", {}, Syntax.ENV)


def texts(found):
    return [each.text for each in found]


@table(
    "kind, image, spec, expected",
    {
        "more replicas": ("Deployment", "web:1", {"replicas": 5}, []),
        "fewer replicas": ("Deployment", "web:1", {"replicas": 1}, ["replicas fall from 3 to 1"]),
        "a new image": ("Deployment", "web:2", {}, ["restarts 3 pods"]),
        "only pods that stay restart": (
            "Deployment",
            "web:2",
            {"replicas": 1},
            ["replicas fall from 3 to 1", "restarts 1 pod"],
        ),
        "Recreate": (
            "Deployment",
            "web:2",
            {"strategy": {"type": "Recreate"}},
            ["restarts 3 pods, all at once"],
        ),
        "paused": (
            "Deployment",
            "web:2",
            {"paused": True},
            ["it is paused: no pod restarts until it is resumed"],
        ),
        "a partition": (
            "StatefulSet",
            "web:2",
            {"updateStrategy": {"rollingUpdate": {"partition": 2}}},
            ["restarts 1 pod"],
        ),
        "OnDelete": (
            "StatefulSet",
            "web:2",
            {"updateStrategy": {"type": "OnDelete"}},
            ["running pods keep the old template until they are deleted"],
        ),
        "ReplicaSet": (
            "ReplicaSet",
            "web:2",
            {},
            ["running pods keep the old template until they are deleted"],
        ),
    },
)
def test_a_change_says_what_happens_to_pods(kind, image, spec, expected):
    before = workload(kind, "web", "web:1", replicas=3)
    after = workload(kind, "web", image, **{"replicas": 3} | spec)
    assert texts(notes.effect_on_pods(before, before, after)) == expected


def test_a_daemon_set_restarts_a_pod_on_each_node():
    before, after = (workload("DaemonSet", "web", image) for image in ("web:1", "web:2"))
    live = before | {"status": {"currentNumberScheduled": 4}}
    assert texts(notes.effect_on_pods(live, before, after)) == ["restarts 4 pods"]


@table(
    "metadata, expected",
    {
        "nobody": ({}, []),
        "Helm": ({"managedFields": [{"manager": "helm"}]}, ["managed by Helm"]),
        "a controller": (
            {"ownerReferences": [{"kind": "Kiln", "name": "big", "controller": True}]},
            ["controlled by Kiln big"],
        ),
    },
)
def test_whoever_may_undo_a_change_is_named(metadata, expected):
    found = texts(takeover.managed_by(config_map(metadata=metadata), FILE))
    assert [text.partition(",")[0] for text in found] == expected


@table(
    "manager, is_edit, said, consents",
    {
        "a file takes from Helm": ("helm", False, [], 1),
        "a file takes from kubectl": ("kubectl-edit", False, ["takes data.a from kubectl-edit"], 0),
        "a file changes its own": ("kconsole", False, [], 0),
        "an edit takes from Helm": ("helm", True, ["takes data.a from helm"], 0),
        "an edit takes from a file": (
            "kubectl-client-side-apply",
            True,
            ["set from a file: applying that file again will undo this"],
            0,
        ),
        "an edit takes from an edit": ("kubectl-edit", True, [], 0),
    },
)
def test_only_a_file_needs_consent_to_take_a_tools_field(manager, is_edit, said, consents):
    entry = {"manager": manager, "fieldsV1": {"f:data": {"f:a": {}}}}
    live = config_map(metadata={"managedFields": [entry]}, a="1")
    notes = list(takeover.taken_fields(live, config_map(a="2"), EDIT if is_edit else FILE))
    noted = [each for each in notes if isinstance(each, Note)]
    assert (texts(noted), len(notes) - len(noted)) == (said, consents)


@table(
    "desired, after, named",
    {
        "a respelt quantity": ({"cpu": 0.5}, {"cpu": "500m"}, []),
        "empty values dropped": ({"args": [], "paused": False}, {}, []),
        "dropped": ({"spec": {"a": "x"}}, {}, ["spec.a"]),
        "overridden": ({"cpu": "1"}, {"cpu": "2"}, ["cpu"]),
        "zero overridden": ({"replicas": 0}, {"replicas": 1}, ["replicas"]),
    },
)
def test_a_field_that_the_server_does_not_keep_is_named(desired, after, named):
    assert [
        text.rpartition(": ")[2] for text in texts(notes.ineffective_fields(desired, after))
    ] == named


def test_a_removed_field_that_gets_a_default_is_named():
    before = deployment(replicas=3, minReadySeconds=5)
    found = notes.defaulted_again(before, deployment(), deployment(replicas=1))
    assert texts(found) == ["the server sets a default for what was removed: spec.replicas"]


BALANCER = service(type="LoadBalancer") | {
    "status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}
}


@table(
    "live, after, expected",
    {
        "a deleted load balancer": (BALANCER, None, ["it gives up the address 192.0.2.1"]),
        "another type": (BALANCER, service(), ["it gives up the address 192.0.2.1"]),
        "the same type": (BALANCER, service(type="LoadBalancer"), []),
        "a reclaim policy": (
            {},
            {"spec": {"persistentVolumeReclaimPolicy": "Delete"}},
            ["from now on, its data is deleted with its claim"],
        ),
    },
)
def test_what_an_object_gives_up(live, after, expected):
    assert texts(notes.given_up(live, after)) == expected


def test_a_removed_field_that_the_server_sets_again_is_named():
    found = notes.defaulted_again(deployment(replicas=3), deployment(), deployment(replicas=1))
    assert texts(found) == ["the server sets a default for what was removed: spec.replicas"]


def test_a_field_of_another_api_version_is_named():
    entry = {
        "manager": "kubectl",
        "apiVersion": "example.com/v1",
        "fieldsV1": {"f:spec": {"f:heat": {}}},
    }
    (text,) = texts(
        notes.hidden_by_version(
            obj("example.com/v2", "Kiln", "big", {"managedFields": [entry]}, spec={})
        )
    )
    assert text.startswith("spec.heat, set through example.com/v1, is not in this API version")
