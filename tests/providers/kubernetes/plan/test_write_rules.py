"""The preview is what happens, whoever made the object."""

import json

import pytest

from kconsole.model.result import Outcome
from kconsole.model.selection import Selection
from kconsole.workspace.workspace import Workspace
from tests.support.incidents import autoscaler
from tests.support.objects import (
    claim,
    config_map,
    definition,
    deployment,
    file,
    job,
    obj,
    secret,
    service,
    workload,
    write,
)
from tests.support.running import edit, install_chart, results_of

MAKERS = ["create", "client-side", "server-side", "kconsole"]


@pytest.fixture
def make(kconsole_ns, kubectl):
    def making(maker, *objects):
        if maker == "kconsole":
            kconsole_ns("apply", file(*objects), "--yes", "--no-wait")
        elif maker == "create":
            kubectl.create(*objects)
        elif maker == "helm":
            install_chart(kubectl, *objects)
        else:
            kubectl.apply(*objects, manager="kubectl" if maker == "server-side" else None)

    return making


@pytest.fixture
def converge(kconsole_ns):
    """Apply, and check that the result is the preview and that a second plan is empty."""

    def converging(*objects, flags=()):
        path = file(*objects)
        planned = kconsole_ns("plan", path, "-o", "json", *flags).only
        applied = kconsole_ns("apply", path, "--yes", "--no-wait", "-o", "json", *flags).only
        assert len(applied["comment"]) == 1
        if "known after apply" not in json.dumps(planned) and planned["verified"]:
            assert applied["new_state"] == planned["new_state"]
        assert (
            kconsole_ns("plan", path, "-o", "json", "--exit-code").only["old_state"]
            == applied["new_state"]
        )
        return applied

    return converging


@pytest.mark.parametrize("maker", [*MAKERS, "helm"])
def test_respelt_values_and_defaults_are_no_change_and_no_write(maker, make, kconsole_ns, kubectl):
    wanted = deployment(
        replicas=0,
        paused=False,
        container={"args": [], "resources": {"limits": {"cpu": 0.5, "memory": "1024Mi"}}},
    )
    make(maker, wanted)
    kubectl.wait("deploy/web", "condition=Available")
    before = kubectl.get("deploy/web")["metadata"]["managedFields"]
    entry = kconsole_ns("apply", file(wanted), "--yes", "-o", "json").only
    assert (entry["action"], entry["notes"]) == ("none", [])
    ours = [
        e for e in kubectl.get("deploy/web")["metadata"]["managedFields"] if "subresource" not in e
    ]
    assert ours == [e for e in before if "subresource" not in e]


@pytest.mark.parametrize("maker", MAKERS)
def test_what_was_applied_and_leaves_the_file_leaves_the_object(maker, make, converge, kubectl):
    make(maker, config_map(a="1", b="2", c="3"))
    kubectl.patch("cm/settings", {"data": {"by-hand": "4"}})
    entry = converge(config_map(a="9", b="2"))
    never_applied = {"c": "3"} if maker == "create" else {}
    assert entry["new_state"]["data"] == {"a": "9", "b": "2", "by-hand": "4", **never_applied}
    assert any(
        "not in the file, kept" in note and "data.by-hand" in note for note in entry["notes"]
    )
    assert converge(config_map(a="9"))["new_state"]["data"] == {
        "a": "9",
        "by-hand": "4",
        **never_applied,
    }


HTTP, EXEC = {"httpGet": {"port": 80}, "periodSeconds": 3}, {"exec": {"command": ["true"]}}
SWAPS = {
    "variable": (
        {"container": {"env": [{"name": "A", "value": "1"}]}},
        {
            "container": {
                "env": [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]
            }
        },
    ),
    "probe": ({"container": {"livenessProbe": HTTP}}, {"container": {"livenessProbe": EXEC}}),
    "volume": (
        {"pod": {"volumes": [{"name": "v", "emptyDir": {}}]}},
        {"pod": {"volumes": [{"name": "v", "configMap": {"name": "c"}}]}},
    ),
    "strategy": ({}, {"strategy": {"type": "Recreate"}}),
}


@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.parametrize(("old", "new"), SWAPS.values(), ids=SWAPS)
def test_one_of_several_fields_can_be_swapped_for_another(maker, old, new, make, converge):
    make(maker, deployment(replicas=0, minReadySeconds=3, **old))
    entry = converge(deployment(replicas=0, minReadySeconds=3, **new))
    assert entry["action"] == "update"


@pytest.mark.parametrize("maker", MAKERS)
def test_a_services_port_can_change_its_number(maker, make, converge):
    make(maker, service(ports=[{"name": "http", "port": 80}]))
    ports = converge(service(ports=[{"name": "http", "port": 81}]))["new_state"]["spec"]["ports"]
    assert [port["port"] for port in ports] == [81]


@pytest.mark.parametrize("maker", MAKERS[1:])
def test_a_removed_probe_container_and_account_go_whole(maker, make, converge):
    old = deployment(
        replicas=0, container={"readinessProbe": HTTP}, pod={"serviceAccountName": "old"}
    )
    old["spec"]["template"]["spec"]["containers"].append({"name": "sidecar", "image": "s:1"})
    make(maker, old)
    pod = json.dumps(converge(deployment(replicas=0))["new_state"])
    assert not any(word in pod for word in ("Probe", "sidecar", "serviceAccount"))


@pytest.mark.parametrize("maker", MAKERS[1:])
def test_a_key_dropped_from_string_data_goes(maker, make, converge, kubectl):
    make(maker, secret(user="u", old="o"))
    converge(secret(user="u", new="n"))
    live = kubectl.get("secret/login")
    assert (live["data"].keys(), live["metadata"].get("annotations")) == ({"user", "new"}, None)


def test_a_duplicate_variable_is_refused_in_a_file_and_mended_in_the_cluster(
    kconsole_ns, kubectl, converge
):
    twice = deployment(replicas=0, container={"env": [{"name": "A", "value": v} for v in "12"]})
    assert "duplicate 'A'" in kconsole_ns("plan", file(twice), code=1).err
    kubectl.create(twice)
    converge(deployment(replicas=0, container={"env": [{"name": "A", "value": "2"}]}))
    assert kubectl.container()["env"] == [{"name": "A", "value": "2"}]


def test_taking_a_field_from_helm_needs_consent_and_takes_no_other(
    make, kconsole_ns, kubectl, converge
):
    make("helm", deployment(replicas=0))
    wanted = deployment(image="web:2", replicas=0)
    refused = kconsole_ns("apply", file(wanted), "--yes", code=1)
    assert "takes containers[app].image from helm" in refused.err
    assert "managed by Helm" in refused.out
    converge(wanted, flags=["--force-conflicts"])
    (ours,) = (
        e
        for e in kubectl.get("deploy/web")["metadata"]["managedFields"]
        if e["manager"] == "kconsole"
    )
    assert (ours["operation"], "replicas" in json.dumps(ours)) == ("Update", False)


def test_a_secret_that_helm_wrote_as_string_data_is_helms(make, kconsole_ns):
    make("helm", secret(key="theirs"))
    assert (
        "takes data.key from helm"
        in kconsole_ns("apply", file(secret(key="mine")), "--yes", code=1).err
    )


def test_taking_a_field_from_a_controller_needs_consent(kconsole_ns, kubectl):
    kconsole_ns("apply", file(config_map(a="1")), "--yes")
    kubectl.patch("cm/settings", {"data": {"a": "2"}}, "--field-manager=some-operator")
    assert (
        "takes data.a from some-operator" in kconsole_ns("apply", "app.yaml", "--yes", code=1).err
    )


def test_replicas_fall_with_a_warning_unless_an_autoscaler_holds_them(kconsole_ns, converge):
    converge(deployment(replicas=3))
    assert "! replicas fall from 3 to 1" in kconsole_ns("plan", file(deployment())).out
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    scaler = obj(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "scaler",
        spec={"scaleTargetRef": target, "maxReplicas": 5},
    )
    kconsole_ns("apply", file(scaler, name="scaler.yaml"), "--yes")
    entry = converge(deployment(image="web:2", replicas=1))
    assert entry["new_state"]["spec"]["replicas"] == 3
    assert {"restarts 3 pods", "replicas are left alone: the autoscaler scaler controls them"} <= {
        *entry["notes"]
    }


async def test_a_write_that_is_planned_again_still_ignores_a_pruned_autoscaler(kubectl, ns):
    workspace = Workspace(Selection(namespace=ns, app="shop"))

    async def plan(*objects):
        return await workspace.plan_files(await workspace.load([str(file(*objects))]), "")

    await results_of(workspace.run(await plan(deployment(replicas=2), autoscaler()), wait=False))
    without_autoscaler = await plan(deployment(replicas=3))
    kubectl("label", "deploy/web", "changed=meanwhile")
    await results_of(workspace.run(without_autoscaler, wait=False))
    await workspace.close()
    assert (kubectl.get("deploy/web")["spec"]["replicas"], kubectl.get("hpa/web")) == (3, None)


def test_rules_that_a_controller_aggregates_are_no_change(kconsole_ns, kubectl, ns):
    role = obj(
        "rbac.authorization.k8s.io/v1",
        "ClusterRole",
        ns,
        rules=[],
        aggregationRule={
            "clusterRoleSelectors": [
                {"matchLabels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}}
            ]
        },
    )
    kconsole_ns("apply", file(role), "--yes")
    kubectl.wait(f"clusterrole/{ns}", "jsonpath={.rules[0].verbs[0]}=get")
    kconsole_ns("plan", "app.yaml", "--exit-code")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (job(), job(image="migrate:2")),
        (config_map(a="1") | {"immutable": True}, config_map(a="2") | {"immutable": True}),
        (service(), service(clusterIP="None")),
    ],
    ids=["job", "config", "service"],
)
def test_an_immutable_field_plans_as_a_replace_that_needs_consent(old, new, kconsole_ns, converge):
    converge(old)
    refused = kconsole_ns("apply", file(new), "--yes", "-o", "json", code=1)
    assert (refused.only["action"], refused.only["outcome"]) == ("replace", "skipped")
    assert "--replace" in refused.err
    assert converge(new, flags=["--replace"])["action"] == "replace"


def test_no_blanket_consent_replaces_a_claim(kconsole_ns, converge, ns):
    kconsole_ns("apply", file(claim()), "--yes")
    wider = claim(accessModes=["ReadWriteMany"])
    refused = kconsole_ns("apply", file(wider), "--yes", "--replace", code=1)
    assert (
        f"--confirm-replace persistentvolumeclaim/{ns}/data" in refused.err,
        "is deleted, with its data" in refused.out,
    ) == (True, True)
    kconsole_ns("apply", "app.yaml", "--yes", "--confirm-replace", "data")


def test_a_default_that_leaves_the_file_is_no_reason_to_replace(kconsole_ns):
    kconsole_ns("apply", file(claim(storageClassName="standard")), "--yes")
    kconsole_ns("plan", file(claim()), "--exit-code")


def test_what_will_not_take_effect_is_said(kconsole_ns, ns):
    kconsole_ns("apply", file(obj("v1", "Namespace", ns, {"labels": {"a": "b"}})), "--yes")
    told = kconsole_ns(
        "plan",
        file(
            obj("v1", "Namespace", ns, {"labels": {"a": "b", "kubernetes.io/metadata.name": "x"}})
        ),
    ).out
    assert "will not take effect" in told
    assert "no change" not in told
    assert "kubernetes.io/metadata.name" in told


def test_values_that_the_server_allocates_are_known_after_apply(kconsole_ns, converge):
    assert (
        kconsole_ns("plan", file(service()), "-o", "json").only["new_state"]["spec"]["clusterIP"]
        == "(known after apply)"
    )
    converge(service())
    assert converge(service(type="NodePort"))["new_state"]["spec"]["ports"][0]["nodePort"] >= 30000


def test_a_new_namespace_hides_no_invalid_value(kconsole, ns):
    bad = service(ports=[{"port": 70000}])
    ran = kconsole(
        "plan",
        file(obj("v1", "Namespace", f"{ns}-b"), config_map(), bad),
        "-n",
        f"{ns}-b",
        "-o",
        "json",
        code=1,
    )
    assert (ran.results["settings"]["verified"], "70000" in ran.results["web"]["comment"][0]) == (
        False,
        True,
    )


def test_every_character_survives(converge, kubectl):
    text = "trailing \n\ttab 🚀 \xa0\x85\x7f\u2028\ufeff\x1b[2J\r\n"
    converge(config_map(text=text))
    assert kubectl.get("cm/settings")["data"]["text"] == text


def test_the_plan_tells_of_consequences(kconsole_ns, kubectl, ns):
    reader = deployment(container={"envFrom": [{"configMapRef": {"name": "settings"}}]})
    kconsole_ns(
        "apply",
        file(
            config_map(a="1"),
            reader,
            definition(f"{ns}.test"),
            obj(f"{ns}.test/v1", "Kiln", "first"),
        ),
        "--yes",
    )
    assert (
        "read by deployment web: will not restart"
        in kconsole_ns("plan", file(config_map(a="2"), reader)).out
    )
    reader["spec"]["template"]["spec"]["containers"][0]["image"] = "web:2"
    assert "will not restart" not in kconsole_ns("plan", file(config_map(a="2"), reader)).out
    assert (
        f"1 object will go with it: Kiln {ns}/first"
        in kconsole_ns("delete", file(definition(f"{ns}.test")), "--test").out
    )
    assert (
        "3 objects will go with it"
        in kconsole_ns("delete", file(obj("v1", "Namespace", ns)), "--test").out
    )
    kubectl("label", "ns", ns, "pod-security.kubernetes.io/warn=restricted")
    assert "the server warns: would violate PodSecurity" in kconsole_ns("plan", file(reader)).out


async def test_a_result_that_differs_from_its_preview_is_reported(workspace, kubectl):
    pod = obj("v1", "Pod", "p", spec={"containers": [{"name": "a", "image": "a:1"}]})
    plan = await workspace.plan(await workspace.load([str(file(pod))]))
    kubectl.create(
        obj(
            "v1",
            "LimitRange",
            "l",
            spec={"limits": [{"type": "Container", "default": {"cpu": "1"}}]},
        )
    )
    (result,) = await results_of(workspace.run(plan, wait=False))
    assert "differs from the preview" in result.comments[0]


@pytest.mark.parametrize(
    ("meanwhile", "reason"),
    [
        (lambda kubectl: kubectl.patch("cm/settings", {"data": {"a": "theirs"}}), "data.a changed"),
        (lambda kubectl: kubectl("delete", "cm/settings"), "deleted it"),
        (
            lambda kubectl: (kubectl("delete", "cm/settings"), kubectl.create(config_map(a="1"))),
            "made it again",
        ),
    ],
    ids=["changed", "deleted", "remade"],
)
async def test_a_stale_plan_is_not_run(meanwhile, reason, workspace, kubectl):
    kubectl.create(config_map(a="1"))
    plan = await workspace.plan(await workspace.load([str(file(config_map(a="mine")))]))
    meanwhile(kubectl)
    (result,) = await results_of(workspace.run(plan))
    assert (result.outcome, reason in result.reason) == (Outcome.FAILED, True)
    assert "mine" not in json.dumps(kubectl.get("cm/settings"))


async def test_a_create_never_overwrites_and_a_delete_never_takes_a_namesake(workspace, kubectl):
    create = await workspace.plan(await workspace.load([str(file(config_map(a="mine")))]))
    kubectl.create(config_map(a="theirs"))
    absent = write("absent.sls", "settings: k8s.core.v1.config_map.absent")
    delete = await workspace.plan(await workspace.load([str(absent)]))
    kubectl("delete", "cm/settings")
    kubectl.create(config_map(a="theirs"))
    for plan in (create, delete):
        assert [result.outcome for result in await results_of(workspace.run(plan))] == [
            Outcome.FAILED
        ]
    assert kubectl.get("cm/settings")["data"] == {"a": "theirs"}


async def test_an_edit_keeps_what_someone_added_to_the_same_list_meanwhile(workspace, kubectl):
    kubectl.create(deployment())
    plan = await edit(workspace, "deploy", "web", "web:1", "web:2")
    kubectl("set", "env", "deploy/web", "THEIRS=1")
    assert [result.outcome for result in await results_of(workspace.run(plan))] == [Outcome.OK]
    container = kubectl.container()
    assert (container["image"], container["env"]) == ("web:2", [{"name": "THEIRS", "value": "1"}])


async def test_an_edit_names_the_owner_and_what_comes_back(workspace, kubectl):
    kubectl.apply(deployment(replicas=0), manager="argocd-controller")
    (change,) = (await edit(workspace, "deploy", "web", "web:1", "web:2")).changes
    assert (
        change.consents,
        "takes containers[app].image from argocd-controller" in [n.text for n in change.notes],
    ) == ((), True)
    (change,) = (await edit(workspace, "deploy", "web", "  revisionHistoryLimit: 10\n", "")).changes
    assert (change.writes, "sets a default" in change.notes[0].text) == (False, True)
    (change,) = (await edit(workspace, "deploy", "web", "name: web", "name: other")).changes
    assert "cannot change the kind, name or namespace" in change.error


async def test_an_unchanged_state_that_drifts_before_its_run_is_no_success(workspace, kubectl):
    kubectl.create(config_map(a="1"))
    plan = await workspace.plan(await workspace.load([str(file(config_map(a="1")))]))
    kubectl.patch("cm/settings", {"data": {"a": "2"}})
    assert "data.a has changed since" in (await results_of(workspace.run(plan)))[0].reason


def test_no_blanket_consent_replaces_a_stateful_set_that_takes_its_claims(kconsole_ns, ns):
    def database(**more):
        return file(
            workload(
                "StatefulSet",
                "db",
                "db:1",
                replicas=0,
                persistentVolumeClaimRetentionPolicy={"whenDeleted": "Delete"},
                **more,
            )
        )

    kconsole_ns("apply", database(), "--yes")
    refused = kconsole_ns("apply", database(serviceName="other"), "--yes", "--replace", code=1)
    assert (
        f"--confirm-replace statefulset/{ns}/db" in refused.err,
        "its claims go with it" in refused.out,
    ) == (
        True,
        True,
    )


def test_a_custom_workload_may_spell_its_numbers_as_text(kconsole_ns, ns):
    def kiln(image, **status):
        spec = deployment(image=image)["spec"] | {
            "replicas": "3",
            "updateStrategy": {"rollingUpdate": {"partition": "20%"}},
        }
        return obj(f"{ns}.test/v1", "Kiln", "a", spec=spec, status=status)

    kconsole_ns("apply", file(definition(f"{ns}.test"), kiln("a:1")), "--yes")
    assert (
        kconsole_ns(
            "apply",
            file(kiln("a:2", observedGeneration="1")),
            "--yes",
            "--timeout",
            1,
            "-o",
            "json",
            code=1,
        ).only["outcome"]
        == "timeout"
    )


def test_a_damaged_placeholder_is_not_taken_for_a_secrets_value(kconsole_ns):
    assert "damaged" in kconsole_ns("plan", file(secret(key="<withheld by kconsole")), code=1).err
