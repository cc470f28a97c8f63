"""The rules of a safe prune, against the real API server. Tests of one rule share a number."""

import json
import re
import secrets
import subprocess

import pytest

from kconsole.model.selection import Selection
from kconsole.providers.kubernetes.marks.app_marks import PART_OF, app_id
from kconsole.states import loading
from kconsole.workspace.workspace import Workspace
from tests.support.aws import trust_of
from tests.support.kubectl import limited
from tests.support.objects import (
    claim,
    config_map,
    definition,
    deployment,
    file,
    job,
    namespace,
    obj,
    secret,
    service,
    write,
)
from tests.support.releases import annotated, label_of, uid
from tests.support.running import consenting, results_of
from tests.support.tables import table

STAYS, OLD = config_map("stays"), config_map("old", a="1")


def test_what_has_left_the_files_is_pruned_and_the_second_plan_is_empty(app, kubectl):
    app.apply(STAYS, deployment("worker"))
    assert "deployment" in app.plan(STAYS, deployment("worker-2")).out
    app.apply(STAYS, deployment("worker-2"))
    assert kubectl.get("deploy/worker") is None
    assert app.members == {
        n: uid(kubectl, k, n) for k, n in (("cm", "stays"), ("deploy", "worker-2"))
    }
    assert "no changes" in app.plan(STAYS, deployment("worker-2"), options=["--exit-code"]).out


def test_1_an_object_with_the_label_is_not_pruned_unless_it_is_in_the_inventory(app, kubectl):
    app.apply(STAYS)
    kubectl.create(config_map("copy", {"labels": {PART_OF: label_of(kubectl, "cm/stays")}}))
    app.apply(STAYS, config_map("new"))
    assert kubectl.get("cm/copy")


def _make_again(kubectl):
    labels = {PART_OF: label_of(kubectl, "cm/old")}
    kubectl("delete", "cm/old")
    kubectl.apply(config_map("old", {"labels": labels}, a="1"), manager="kconsole")


def _give_a_controller(kubectl):
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "stays", "controller": True}
    owner["uid"] = uid(kubectl, "cm/stays")
    kubectl.patch("cm/old", {"metadata": {"ownerReferences": [owner]}})


_NO_LONGER_OURS = {
    "another uid": (_make_again, "another object"),
    "no label": (lambda k: k("label", "cm/old", f"{PART_OF}-"), "no longer has the app's label"),
    "a controller": (_give_a_controller, "ConfigMap stays controls it"),
    "marked": (lambda k: k("annotate", "cm/old", "kconsole/keep=true"), "marked to be kept"),
}


@table("alter, reason", _NO_LONGER_OURS)
def test_1_a_member_that_is_no_longer_the_apps_is_kept_and_forgotten(app, kubectl, alter, reason):
    app.apply(STAYS, OLD)
    alter(kubectl)
    assert reason in app.apply(STAYS).out
    assert kubectl.get("cm/old")
    assert set(app.members) == {"stays"}


@table("alter, reason", _NO_LONGER_OURS)
async def test_1_the_rules_hold_for_what_happens_after_the_plan(kubectl, ns, alter, reason):
    workspace = Workspace(Selection(namespace=ns, app="shop"))

    async def plan(*objects):
        return await workspace.plan_files(loading.load([str(file(*objects))]), "")

    await results_of(workspace.run(await plan(STAYS, OLD)))
    pruning = await plan(STAYS)
    alter(kubectl)
    *_, result = await results_of(workspace.run(pruning))
    await workspace.close()
    assert "stale" in result.reason
    assert kubectl.get("cm/old")


def test_2_a_new_api_version_is_the_same_member(app, kubectl):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "maxReplicas": 3}
    app.apply(
        obj("autoscaling/v1", "HorizontalPodAutoscaler", "web", spec=spec), options=["--no-wait"]
    )
    before = uid(kubectl, "hpa/web")
    app.apply(
        obj("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec), options=["--no-wait"]
    )
    assert uid(kubectl, "hpa/web") == before


def test_2_an_object_that_the_files_have_in_another_group_is_not_deleted(app, kubectl, ns):
    about = {"kind": "ConfigMap", "namespace": ns, "name": "stays"}
    common = {
        "eventTime": "2026-01-01T00:00:00.000000Z",
        "action": "a",
        "reason": "R",
        "type": "Normal",
    }
    common |= {"reportingInstance": "i"}
    app.apply(obj("v1", "Event", "e", involvedObject=about, reportingComponent="c.io/c", **common))
    moved = obj(
        "events.k8s.io/v1", "Event", "e", regarding=about, reportingController="c.io/c", **common
    )
    assert "in another API group" in app.apply(moved).out
    assert kubectl.get("event/e")


def test_3_a_member_is_recorded_before_it_is_written(app, kubectl, proxy):
    recorded = []
    proxy.fail(r"PATCH .*/configmaps/old\?(?!.*dry)", lambda: recorded.append(app.members))
    app.apply(OLD, options=["--kubeconfig", proxy.kubeconfig])
    assert recorded == [{"old": ""}]


def test_3_what_a_run_made_is_pruned_although_it_never_recorded_its_end(app, kubectl, proxy):
    proxy.fail("PUT .*/configmaps/kconsole-app-shop", 403)
    ran = app.apply(
        STAYS, OLD, config_map("theirs"), options=["--kubeconfig", proxy.kubeconfig], code=1
    )
    assert "could not be recorded" in ran.err
    assert app.members == {"stays": "", "old": "", "theirs": ""}
    labels = {PART_OF: label_of(kubectl, "cm/theirs")}
    kubectl("delete", "cm/theirs")
    kubectl.create(config_map("theirs", {"labels": labels}))
    app.apply(STAYS)
    assert kubectl.get("cm/old") is None
    assert kubectl.get("cm/theirs")


def test_3_a_member_whose_delete_failed_is_pruned_by_the_next_run(app, kubectl, proxy):
    app.apply(STAYS, OLD)
    proxy.fail("DELETE .*/configmaps/old$", 403)
    app.apply(STAYS, options=["--kubeconfig", proxy.kubeconfig], code=1)
    assert "old" in app.members
    app.apply(STAYS)
    assert kubectl.get("cm/old") is None


def test_3_a_replace_outside_a_release_updates_the_inventory(app, kubectl, kconsole_ns):
    app.apply(STAYS, OLD | {"immutable": True})
    kconsole_ns("apply", file(config_map("old", a="2") | {"immutable": True}), "-y", "--replace")
    assert app.members["old"] == uid(kubectl, "cm/old")
    app.apply(STAYS)
    assert kubectl.get("cm/old") is None


def test_3_an_undo_updates_the_inventory(app, kubectl, kconsole_ns):
    app.apply(STAYS, OLD)
    app.apply(STAYS, config_map("new"))
    kconsole_ns("undo", "-y")
    assert app.members == {name: uid(kubectl, "cm", name) for name in ("stays", "old")}


def test_3_undoing_an_install_removes_the_app_and_undoing_a_delete_restores_it(
    app, kubectl, kconsole_ns
):
    app.apply(STAYS)
    kconsole_ns("undo", "-y")
    assert app.inventory is None
    app.apply(STAYS)
    app.delete()
    kconsole_ns("undo", "-y")
    assert app.members == {"stays": uid(kubectl, "cm/stays")}


def test_4_a_prune_waits_until_the_rest_is_ready(app, kubectl, proxy):
    app.apply(STAYS, OLD)
    ready = []
    proxy.fail(
        "DELETE .*/configmaps/old$", lambda: ready.append(kubectl.get("deploy/web")["status"])
    )
    app.apply(STAYS, deployment(), options=["--kubeconfig", proxy.kubeconfig])
    assert ready[0]["availableReplicas"] == 1


def test_4_nothing_is_pruned_after_a_failure(app, kubectl):
    app.apply(STAYS, OLD)
    assert "follows job" in app.apply(STAYS, job(image="migrate:crash"), code=1).out
    assert kubectl.get("cm/old")


@table(
    "broken",
    {
        "its kind is unknown": OLD | {"kind": "ConfigMapp"},
        "the server rejects it": config_map("Not_A_Name"),
    },
)
def test_4_nothing_is_pruned_with_skip_errors(app, kubectl, broken):
    app.apply(STAYS, OLD)
    ran = app.apply(config_map("stays", b="1"), broken, options=["--skip-errors"], code=1)
    assert "nothing is pruned" in ran.out
    assert kubectl.get("cm/old")
    assert kubectl.get("cm/stays")["data"] == {"b": "1"}
    assert "old" in app.members


def test_4_nothing_is_pruned_if_a_file_was_not_read(app, kubectl, kconsole_ns, tmp_path):
    app.apply(STAYS, OLD)
    file(STAYS, name="app/stays.yaml")
    (tmp_path / "app/shared").symlink_to("../gone")
    assert (
        "not all of the files were read"
        in consenting(kconsole_ns, "apply", "app", "--app=shop", "-y").out
    )
    assert kubectl.get("cm/old")


def test_4_nothing_is_pruned_if_a_candidate_cannot_be_read(app, kubectl, proxy):
    app.apply(STAYS, OLD, secret())
    proxy.fail("GET .*/secrets/login", 403, times=9)
    options = ["--kubeconfig", proxy.kubeconfig]
    assert "cannot be read" in app.apply(STAYS, options=[*options, "--skip-errors"], code=1).err
    app.apply(STAYS, options=[*options, "--no-prune"])
    assert set(app.members) == {"stays", "old", "login"}
    assert kubectl.get("cm/old")


def test_4_a_candidate_whose_api_does_not_answer_is_not_taken_for_gone(app, kubectl, proxy):
    kubectl.skip_before(30, "the discovery document that this test alters")
    app.apply(STAYS, OLD, deployment())
    kubectl("wait", "deploy/web", "--for=condition=Available")
    accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
    groups = json.loads(proxy.fetch("/apis", accept))
    apps = next(each for each in groups["items"] if each["metadata"]["name"] == "apps")
    apps["versions"] = [{"version": "v1", "freshness": "Stale"}]
    proxy.fail("GET /apis$", json.dumps(groups).encode(), times=9)
    ran = app.apply(STAYS, options=["--kubeconfig", proxy.kubeconfig, "--skip-errors"], code=1)
    assert "the API apps does not answer" in ran.err
    assert set(app.members) == {"stays", "old", "web"}


async def test_4_leaving_a_change_out_leaves_the_prunes_out(kubectl, ns):
    workspace = Workspace(Selection(namespace=ns, app="shop"))
    await results_of(workspace.run(await workspace.plan_files(loading.load([str(file(OLD))]), "")))
    plan = await workspace.plan_files(loading.load([str(file(config_map("renamed")))]), "")
    await workspace.close()
    create, prune = plan.pending
    assert prune.state.is_prune
    assert not plan.without([create.state.key]).pending


def test_5_a_prune_is_a_delete_in_the_plan_and_in_history(app, kconsole_ns, kubectl):
    app.apply(STAYS, OLD)
    planned = app.plan(STAYS, options=["--exit-code", "-o", "json"], code=3)
    assert planned.results["old"]["action"] == "delete"
    app.apply(STAYS)
    assert '"delete"' in json.dumps(json.loads(kconsole_ns("history", "-o", "json").out)[0])


def test_no_prune_lists_what_has_left_and_keeps_it_in_the_app(app, kubectl):
    app.apply(STAYS, OLD)
    assert "configmap" in app.plan(STAYS, options=["--no-prune", "--exit-code"]).out
    assert (
        "kept"
        in app.apply(STAYS, options=["--no-prune", "-o", "json"]).results["old"]["comment"][0]
    )
    assert kubectl.get("cm/old")
    app.apply(STAYS)
    assert kubectl.get("cm/old") is None


@pytest.mark.parametrize("name", ["data", "pvc/data", "PersistentVolumeClaim/NS/data"])
def test_6_a_claim_is_pruned_only_by_name(app, kubectl, ns, name):
    app.apply(STAYS, claim())
    planned = app.plan(STAYS, options=["-o", "json"])
    assert planned.results["data"]["consents"] == [
        f"--confirm-delete persistentvolumeclaim/{ns}/data"
    ]
    app.apply(
        STAYS, options=["--replace", "--force-conflicts", "--confirm-delete=app/shop"], code=1
    )
    assert kubectl.get("pvc/data")
    app.apply(STAYS, options=["--confirm-delete", name.replace("NS", ns)])
    assert kubectl.get("pvc/data") is None


def test_6_a_bare_name_must_fit_only_one_delete(app, kubectl):
    app.apply(STAYS, claim(), config_map("data"))
    assert "needs consent" in app.apply(STAYS, options=["--confirm-delete=data"], code=1).err
    assert kubectl.get("cm/data")


def test_6_pruning_most_of_an_app_needs_its_name(app, kubectl):
    many = [config_map(f"c{number}") for number in range(7)]
    app.apply(*many)
    assert "consent" not in app.plan(*many[:4]).out
    refused = app.apply(*many[:3], code=1).err
    assert "(--confirm-delete app/shop): this prunes 4 of the app's 7 objects" in refused
    app.apply(*many[:3], options=["--confirm-delete=app/shop"])
    assert len(app.members) == 3


def test_6_a_namespace_stays_while_it_holds_a_member_or_what_someone_made(app, kubectl, ns):
    side = f"{ns}-side"
    inside, consent = config_map("inside", {"namespace": side}), [f"--confirm-delete=ns/{side}"]
    app.apply(STAYS, namespace(side), inside)
    assert "it holds configmap inside" in app.apply(STAYS, inside, options=consent).out
    kubectl("create", "secret", "generic", "theirs", "-n", side)
    assert "it holds secret theirs" in app.apply(STAYS, options=consent).out
    assert kubectl.get("ns", side)["status"]["phase"] == "Active"
    kubectl("delete", "secret", "theirs", "-n", side)
    app.apply(STAYS)
    assert kubectl.get("ns", side) is None


def test_6_the_inventorys_namespace_is_made_by_the_app_and_goes_only_with_it(kconsole, cluster):
    home = f"t-{secrets.token_hex(4)}"
    options = ("--app=shop", "-n", home, "-y", f"--confirm-delete=ns/{home}")
    assert "does not exist" in kconsole("apply", file(STAYS), *options, code=1).err
    kconsole("apply", file(namespace(home), STAYS), *options)
    cluster("create", "clusterrole", home, "--verb=get", "--resource=pods")
    role = obj("rbac.authorization.k8s.io/v1", "ClusterRole", home)
    assert "it holds configmap kconsole-app-shop" in kconsole("apply", file(role), *options).out
    kconsole("delete", *options)
    assert cluster.get("ns", home) is None
    assert cluster.get("clusterrole", home) is None


def test_6_a_crd_stays_while_anyone_has_an_object_of_it(app, kubectl, ns):
    group = f"{ns}.example.com"
    app.apply(STAYS, definition(group), obj(f"{group}/v1", "Kiln", "ours"))
    kubectl.create(obj(f"{group}/v1", "Kiln", "theirs"))
    consent = [f"--confirm-delete=crd/kilns.{group}"]
    assert "it holds kiln theirs" in app.apply(STAYS, options=consent).out
    kubectl("delete", f"kilns.{group}", "theirs")
    app.apply(STAYS, options=consent)
    assert kubectl.get("crd", f"kilns.{group}") is None


@pytest.mark.parametrize(
    "mark",
    [
        {"kconsole/keep": "true"},
        {"helm.sh/resource-policy": "keep"},
        {"kustomize.toolkit.fluxcd.io/prune": "disabled"},
        {"kapp.k14s.io/delete-strategy": "orphan"},
    ],
    ids=str,
)
def test_7_what_is_marked_to_be_kept_outlives_a_prune_and_its_app(app, kubectl, mark):
    first, second = (config_map(name, {"annotations": mark}) for name in ("first", "second"))
    app.apply(STAYS, first, second)
    app.apply(STAYS, second)
    assert "marked to be kept" in app.delete().out
    assert kubectl("get", "cm", "-o", "name", "-l", PART_OF).split() == [
        "configmap/first",
        "configmap/second",
    ]
    assert app.inventory is None


def _reading(name, **spec):
    return deployment(container={"envFrom": [{"configMapRef": {"name": name}}]}, **spec)


def test_8_a_config_map_stays_for_as_long_as_a_rollback_would_need_it(app, kubectl):
    for name in ("c1", "c2"):
        ran = app.apply(config_map(name), _reading(name, revisionHistoryLimit=1))
    assert "still read by replicaset" in ran.out
    assert kubectl.get("cm/c1")
    app.apply(config_map("c3"), _reading("c3", revisionHistoryLimit=1))
    kubectl("wait", "--for=jsonpath={.status.replicas}=1", "deploy/web")
    retired = kubectl("get", "rs", "-o", "jsonpath={.items[?(@.spec.replicas==0)].metadata.name}")
    kubectl("delete", "rs", *retired.split(), "--ignore-not-found")
    app.apply(config_map("c3"), _reading("c3", revisionHistoryLimit=1))
    assert set(app.members) == {"c3", "web"}
    assert kubectl.get("cm/c1") is None


def test_8_a_config_map_goes_with_its_only_reader(app, kubectl):
    app.apply(STAYS, OLD, _reading("old"))
    app.apply(STAYS)
    assert kubectl.get("cm/old") is None


def test_9_another_apps_object_is_an_error_unless_it_is_adopted(app, other_app, kubectl, ns):
    other_app.apply(OLD, config_map("its-own"))
    refused = app.apply(OLD, options=["--force-conflicts"], code=1)
    assert f"belongs to the app 'other' in {ns}" in refused.err
    app.apply(OLD, options=["--adopt"])
    other_app.apply(config_map("its-own"))
    assert app.members == {"old": uid(kubectl, "cm/old")}
    assert set(other_app.members) == {"its-own"}


def test_11_describe_leaves_out_the_inventory_the_lease_and_the_label(app, kubectl, kconsole_ns):
    app.apply(OLD)
    kubectl.apply(obj("coordination.k8s.io/v1", "Lease", "kconsole-app-shop"), manager="kconsole")
    for pattern in (["k8s.*"], ["cm", "leases"]):
        described = kconsole_ns("describe", *pattern, "-o", "yaml")
        assert "name: old" in described.out
        assert "kconsole-app" not in described.text
        assert "applyset" not in described.text


def test_11_an_apply_without_app_leaves_the_label_alone(app, kubectl, kconsole_ns):
    app.apply(OLD)
    label = label_of(kubectl, "cm/old")
    kconsole_ns("plan", file(OLD), "--exit-code", "--strict")
    kconsole_ns("apply", file(config_map("old", a="2")), "-y")
    assert label_of(kubectl, "cm/old") == label


def test_12_aws_resources_are_never_pruned(app, aws, kconsole_ns, ns):
    policy = json.dumps(json.dumps(trust_of("ec2")))
    write(
        "app/role.sls",
        f"{ns}:\n  aws.iam.role.present:\n  - assume_role_policy_document: {policy}\n",
    )
    file(STAYS, name="app/stays.yaml")
    assert "they are never pruned" in kconsole_ns("apply", "app", "--app=shop", "-y").out
    assert set(app.members) == {"stays"}
    assert "no changes" in app.apply(STAYS).out
    kconsole_ns("plan", "app/role.sls", "--exit-code")
    kconsole_ns("delete", "app/role.sls", "-y")


def test_the_inventory_is_an_applyset_that_kubectl_keeps_off(app, kubectl, ns):
    app.apply(STAYS, deployment())
    metadata = kubectl.get("cm/kconsole-app-shop")["metadata"]
    assert (
        metadata["annotations"]["applyset.kubernetes.io/contains-group-kinds"]
        == "ConfigMap,Deployment.apps"
    )
    assert label_of(kubectl, "deploy/web") == metadata["labels"]["applyset.kubernetes.io/id"]
    assert PART_OF not in kubectl.get("deploy/web")["spec"]["template"]["metadata"]["labels"]


def test_kubectl_gives_a_set_the_same_id_and_refuses_ours(app, kubectl, ns):
    def prune_with_kubectl(parent):
        command = [
            kubectl.tools / "kubectl",
            "apply",
            "-n",
            ns,
            "--prune",
            f"--applyset=configmaps/{parent}",
        ]
        environment = {
            "KUBECONFIG": kubectl.box.kubeconfig,
            "KUBECTL_APPLYSET": "true",
            "HOME": ".",
        }
        return subprocess.run(
            [*command, "-f", file(OLD)], env=environment, capture_output=True, text=True
        )

    app.apply(STAYS)
    assert 'managed by tooling "kconsole"' in prune_with_kubectl("kconsole-app-shop").stderr
    prune_with_kubectl("kconsole-app-theirs")
    assert label_of(kubectl, "cm/old") == app_id("theirs", ns)


def test_an_app_must_have_an_object_where_it_is_recorded(app, ns):
    ran = app.apply(config_map("elsewhere", {"namespace": "default"}), code=2)
    assert f"recorded in the namespace '{ns}', and none of its objects goes there" in ran.err


@table(
    "patch, message",
    {
        "damaged": ({"data": {"members": "[1"}}, "is damaged"),
        "newer": ({"data": {"format": "2"}}, "a newer kconsole"),
        "kubectl's": (
            {"metadata": {"annotations": {"applyset.kubernetes.io/tooling": "kubectl/v1"}}},
            "belongs to kubectl/v1",
        ),
    },
)
def test_an_inventory_that_cannot_be_trusted_stops_the_release(app, kubectl, patch, message):
    app.apply(STAYS, OLD)
    kubectl.patch("cm/kconsole-app-shop", patch)
    assert message in app.apply(STAYS, code=1).err
    assert kubectl.get("cm/old")


def test_delete_needs_no_files_and_asks_for_claims_by_name(app, kubectl):
    assert "no app 'shop'" in app.delete(code=2).err
    app.apply(OLD, _reading("old"), service(), claim(), annotated(secret(), keep="true"))
    assert "--confirm-delete persistentvolumeclaim" in app.delete(code=1).err
    app.delete("--confirm-delete=data")
    assert kubectl("get", "cm,deploy,svc,pvc,secret,lease", "-o", "name").split() == [
        "configmap/kube-root-ca.crt",
        "secret/login",
    ]


def test_a_plan_needs_only_the_right_to_read_and_a_run_names_what_else(app, kubectl):
    app.apply(STAYS, OLD)
    options = [
        "--kubeconfig",
        limited(kubectl, "get,list,watch,patch,delete", "cm,pods,rs,controllerrevisions"),
    ]
    assert "1 to delete" in app.plan(STAYS, options=options).out
    assert "leases" in app.apply(STAYS, options=options, code=1).err
    assert kubectl.get("cm/old")


def test_a_release_that_changes_nothing_writes_nothing(app, proxy):
    app.apply(STAYS, deployment())
    app.apply(STAYS, deployment(), options=["--kubeconfig", proxy.kubeconfig])
    assert not [line for line in proxy.seen if not re.search("^GET| dry$|accessreviews$", line)]


def test_readonly_keeps_even_the_inventory_as_it_is(app, kubectl):
    app.apply(STAYS, OLD)
    kubectl("delete", "cm/old")
    app.apply(STAYS, options=["--readonly"])
    assert "old" in app.members
    app.apply(STAYS)
    assert "old" not in app.members


def test_an_app_adds_a_fixed_number_of_requests_to_a_plan(app, kconsole_ns, proxy):
    def requests(*options):
        before = len(proxy.seen)
        kconsole_ns("plan", "shop.yaml", "--kubeconfig", proxy.kubeconfig, "--exit-code", *options)
        return len(proxy.seen) - before

    added = []
    for count in (3, 60):
        app.apply(*(each(f"o{n}") for n in range(count) for each in (config_map, secret)))
        added.append(requests("--app=shop") - requests())
    # The inventory, the list of revisions, the last of them, and the two rights to write one.
    assert added == [5, 5]
