"""A loss needs the same consent whichever command leads to it, and a keep mark stops it."""

import pytest

from kconsole.model.consent import ConsentKind
from kconsole.model.state import Address
from kconsole.workspace import editing
from kconsole.workspace.kind_names import find_kind
from tests.support.kubectl import kubeconfig
from tests.support.objects import (
    claim,
    config_map,
    definition,
    deployment,
    file,
    namespace,
    obj,
    service,
    workload,
)
from tests.support.releases import annotated
from tests.support.running import pasted, results_of

QUICKLY = ("--yes", "--no-wait")
ROUTES = ("delete", "undo", "prune", "delete --app")


def is_alive(kubectl, *resource):
    found = kubectl.get(*resource)
    return bool(found) and "deletionTimestamp" not in found["metadata"]


@pytest.fixture
def remove(kconsole_ns):
    """Return a function that installs objects, and returns the command that removes them again."""

    def install(route, *objects):
        app = ("--app", "shop") if route in ("prune", "delete --app") else ()
        path = file(config_map("anchor"), *objects)
        kconsole_ns("apply", path, *app, *QUICKLY)
        return {
            "delete": ("delete", path),
            "undo": ("undo",),
            "prune": ("apply", file(config_map("anchor"), name="less.yaml"), *app),
            "delete --app": ("delete", *app),
        }[route] + QUICKLY

    return install


@pytest.mark.parametrize("route", ROUTES)
def test_a_claim_goes_only_by_name(route, remove, kconsole_ns, kubectl, ns):
    command = remove(route, claim())
    refusal = kconsole_ns(*command, "--force-conflicts", "--replace", code=1)
    assert pasted(refusal) == ["--confirm-delete", f"persistentvolumeclaim/{ns}/data"]
    assert is_alive(kubectl, "pvc/data") and is_alive(kubectl, "cm/anchor")
    kconsole_ns(*command, *pasted(refusal))
    assert not is_alive(kubectl, "pvc/data")


@pytest.mark.parametrize("route", ROUTES)
def test_no_consent_deletes_what_is_marked_to_be_kept(route, remove, kconsole_ns, kubectl):
    command = remove(route, annotated(claim(), keep="true"), config_map("plain"))
    assert "marked to be kept" in kconsole_ns(*command, "--confirm-delete=data").out
    assert is_alive(kubectl, "pvc/data")
    assert not is_alive(kubectl, "cm/plain")


@pytest.mark.parametrize("route", ROUTES)
def test_a_tear_down_of_stateless_objects_needs_no_consent(route, kconsole, kubectl, ns):
    own = f"{ns}-own"
    command = remove_spanning(route, kconsole, ns, own)
    kconsole(*command, *QUICKLY)
    assert not is_alive(kubectl, "ns", own)


def remove_spanning(route, kconsole, ns, own):
    """Install a namespace with a workload in it, and return the command that removes both."""
    app = ("--app", "shop", "-n", ns) if route in ("prune", "delete --app") else ()
    anchor, inside = config_map("anchor", {"namespace": ns}), {"namespace": own}
    path = file(anchor, namespace(own), deployment(metadata=inside), config_map("c", inside))
    kconsole("apply", path, *app, "--yes")
    return {
        "delete": ("delete", path),
        "undo": ("undo",),
        "prune": ("apply", file(anchor, name="less.yaml"), *app),
        "delete --app": ("delete", *app),
    }[route]


@pytest.mark.parametrize("route", ["delete", "undo"])
def test_a_namespace_with_a_strangers_object_goes_only_by_name(route, kconsole, kubectl, ns):
    own = f"{ns}-own"
    command = (*remove_spanning(route, kconsole, ns, own), *QUICKLY)
    kubectl("create", "configmap", "theirs", "-n", own)
    refusal = kconsole(*command, "--force-conflicts", code=1)
    assert "1 object will go with it: ConfigMap theirs" in refusal.err
    assert is_alive(kubectl, "deploy/web", "-n", own)
    kubectl("annotate", "cm/theirs", "-n", own, "kconsole/keep=true")
    assert "it holds ConfigMap" in kconsole(*command, *pasted(refusal)).out
    assert is_alive(kubectl, "cm/theirs", "-n", own) and is_alive(kubectl, "ns", own)


def test_a_namespace_that_cannot_be_read_is_not_taken_for_empty(kconsole, kubectl, proxy, ns):
    proxy.fail(f"^GET .*/namespaces/{ns}/secrets", 403)
    via = ("--kubeconfig", proxy.kubeconfig)
    assert (
        "not readable: secrets" in kconsole("delete", file(namespace(ns)), "-y", *via, code=1).err
    )
    assert is_alive(kubectl, "ns", ns)


async def test_what_arrives_after_the_plan_stops_the_delete(workspace, kubectl, ns):
    plan = await workspace.plan_delete(await workspace.load([str(file(namespace(ns)))]), "")
    assert workspace.confirmations(plan) == []
    kubectl.create(config_map("late"))
    (result,) = await results_of(workspace.run(plan))
    assert "it now needs consent" in result.reason
    assert is_alive(kubectl, "cm/late")


async def test_a_mark_that_arrives_after_the_plan_stops_the_delete(workspace, kubectl):
    kubectl.create(config_map())
    plan = await workspace.plan_delete(await workspace.load([str(file(config_map()))]), "")
    kubectl("annotate", "cm/settings", "helm.sh/resource-policy=keep")
    (result,) = await results_of(workspace.run(plan))
    assert "marked to be kept" in result.reason
    assert is_alive(kubectl, "cm/settings")


async def test_whoever_picks_a_kept_object_in_the_console_is_asked(workspace, kubectl, ns):
    kubectl.create(annotated(config_map(), keep="true"))
    target, kind = await workspace.targets.open(), await find_kind(workspace.targets, "cm")
    (found,) = await editing.read_all(target, kind, [Address("", "", kind.name, ns, "settings")])
    (change,) = (await workspace.plan([editing.delete_of(target, found, "")])).pending
    assert [each.kind for each in change.consents] == [ConsentKind.KEEP_MARK]


def test_a_kept_object_is_not_replaced(kconsole_ns, kubectl):
    kept = annotated(config_map(v="1"), keep="true") | {"immutable": True}
    kconsole_ns("apply", file(kept), "-y")
    said = kconsole_ns("apply", file(kept | {"data": {"v": "2"}}), "-y", "--replace", code=1).err
    assert "Remove the mark first" in said
    assert kubectl.get("cm/settings")["data"] == {"v": "1"}


def test_a_claim_is_not_lost_through_its_owner(kconsole_ns, kubectl, ns):
    kubectl.create(config_map("owner"))
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner"}
    owner["uid"] = kubectl.get("cm/owner")["metadata"]["uid"]
    kubectl.create(claim() | {"metadata": {"name": "data", "ownerReferences": [owner]}})
    refusal = kconsole_ns("delete", file(config_map("owner")), "-y", code=1)
    assert "PersistentVolumeClaim data" in refusal.err
    assert pasted(refusal) == ["--confirm-delete", f"configmap/{ns}/owner"]


def test_a_claim_is_not_lost_by_scaling_down(kconsole_ns, kubectl):
    def database(replicas, when_scaled):
        templates = [{"metadata": {"name": "data"}, "spec": claim()["spec"]}]
        policy = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": when_scaled}}
        made = workload("StatefulSet", "db", "db:1", volumeClaimTemplates=templates, **policy)
        return file(made | {"spec": made["spec"] | {"replicas": replicas}})

    kconsole_ns("apply", database(2, "Delete"), "-y")
    assert (
        "data-db-1, with their data"
        in kconsole_ns("apply", database(1, "Delete"), "-y", code=1).err
    )
    kubectl("annotate", "pvc/data-db-1", "kconsole/keep=true")
    kconsole_ns("apply", database(1, "Delete"), "-y", "--confirm-delete=db", code=1)
    assert kubectl.get("sts/db")["spec"]["replicas"] == 2
    kconsole_ns("apply", database(1, "Retain"), *QUICKLY)


def test_a_released_volume_is_not_lost_by_its_reclaim_policy(kconsole, kubectl, ns):
    def volume(policy):
        spec = claim()["spec"] | {"capacity": {"storage": "1Gi"}, "hostPath": {"path": "/x"}}
        del spec["resources"]
        spec["claimRef"] = {"namespace": ns, "name": "gone", "uid": "0"}
        return file(
            obj("v1", "PersistentVolume", ns, spec=spec | {"persistentVolumeReclaimPolicy": policy})
        )

    kconsole("apply", volume("Retain"), *QUICKLY)
    kubectl.wait(f"pv/{ns}", "jsonpath={.status.phase}=Released")
    refusal = kconsole("apply", volume("Delete"), *QUICKLY, code=1)
    assert pasted(refusal) == ["--confirm-delete", f"persistentvolume/{ns}"]
    kconsole("delete", volume("Retain"), *QUICKLY, code=1)
    kubectl("delete", "pv", ns)


def test_a_crd_drops_a_stored_field_only_with_consent(kconsole, kubectl, ns):
    def kilns(*fields):
        return file(definition(f"{ns}.test", spec={name: {"type": "string"} for name in fields}))

    kconsole("apply", kilns("heat", "glaze", "unused"), "-y")
    kubectl.create(obj(f"{ns}.test/v1", "Kiln", "theirs", spec={"heat": "1", "glaze": "blue"}))
    assert "no Kiln would lose" in kconsole("apply", kilns("heat", "glaze"), "-y").out
    refusal = kconsole("apply", kilns("heat"), "-y", "--force-conflicts", code=1)
    assert f"spec.glaze is dropped from Kiln {ns}/theirs" in refusal.err
    assert kubectl.get(f"kilns.{ns}.test/theirs")["spec"]["glaze"] == "blue"
    kconsole("apply", kilns("heat"), "-y", *pasted(refusal))
    refusal = kconsole("delete", kilns("heat"), "-y", code=1)
    assert f"Kiln {ns}/theirs" in refusal.err
    kconsole("delete", kilns("heat"), "-y", *pasted(refusal))


def test_taking_your_own_role_out_of_aws_auth_needs_consent(kconsole, kubectl):
    arn = "arn:aws:iam::111122223333:role/ops"

    def aws_auth(*arns):
        roles = "".join(f"- rolearn: {each}\n  groups: [system:masters]\n" for each in arns)
        return file(config_map("aws-auth", {"namespace": "kube-system"}, mapRoles=roles))

    user = kubectl("config", "view", "--raw", "-o", "jsonpath={.users[0].user.token}")
    impersonation = {"as": "ops", "as-groups": ["system:masters"], "as-user-extra": {"arn": [arn]}}
    via = ("--kubeconfig", kubeconfig(kubectl, "eks", user={"token": user, **impersonation}), "-y")
    kconsole("apply", aws_auth(arn, f"{arn}-2"), *via)
    kconsole("apply", aws_auth(arn, f"{arn}-3"), *via)
    assert pasted(kconsole("apply", aws_auth(f"{arn}-3"), *via, code=1)) == [
        "--confirm",
        "own-access",
    ]
    kconsole("delete", aws_auth(), *via, "--confirm=own-access")


def test_a_renamed_service_gets_its_node_port_with_consent(kconsole_ns, kubectl):
    kconsole_ns("apply", file(service("old", type="NodePort")), "--app=gate", "-y")
    (port,) = kubectl.get("svc/old")["spec"]["ports"]
    renamed = ("apply", file(service("new", [port], type="NodePort")), "--app=gate", "-y")
    assert pasted(refusal := kconsole_ns(*renamed, code=1)) == ["--replace"]
    assert "old needs consent" in refusal.err
    assert is_alive(kubectl, "svc/old")
    kconsole_ns(*renamed, "--replace")
    assert kubectl.get("svc/new")["spec"]["ports"] == [port]
    assert kubectl.get("svc/old") is None


@pytest.mark.parametrize("route", ["delete", "prune"])
def test_a_kept_object_is_not_lost_through_its_owner(route, remove, kconsole_ns, kubectl):
    command = remove(route, config_map("parent"), annotated(config_map("child"), keep="true"))
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "parent"}
    owner["uid"] = kubectl.get("cm/parent")["metadata"]["uid"]
    kubectl.patch("cm/child", {"metadata": {"ownerReferences": [owner]}})
    kconsole_ns(*command)
    assert is_alive(kubectl, "cm/parent") and is_alive(kubectl, "cm/child")


def test_a_kind_that_has_gone_leaves_nothing_in_a_namespace(kconsole, kubectl, proxy, ns):
    kubectl.create(definition(f"{ns}.test"))
    kubectl.wait(f"crd/kilns.{ns}.test", "condition=Established")
    command = ("delete", file(namespace(ns)), "--yes", "--kubeconfig", proxy.kubeconfig)
    proxy.fail(f"^GET /apis/{ns}.test/v1/namespaces/{ns}/kilns", 403)
    assert "not readable: kilns" in kconsole(*command, code=1).err
    proxy.fail(f"^GET /apis/{ns}.test/v1/namespaces/{ns}/kilns", 404, times=2)
    kconsole(*command, "--no-wait")
