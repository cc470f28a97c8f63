"""Idem's SLS on a real server: field names, references, options, and Idem's own files."""

import json

from kconsole.sandbox.sandbox import Sandbox
from kconsole.settings import state_folder
from kconsole.states.loading import load
from kconsole.yamlio.reader import load_documents
from kconsole.yamlio.writer import dump_yaml
from tests.support.objects import config_map, definition, deployment, file, obj, write
from tests.support.running import results_of

CM = "k8s.core.v1.config_map"
WEB = """
    web:
      k8s.apps.v1.deployment.present:
      - spec:
          replicas: {replicas}
          minReadySeconds: 0
          selector: {{match_labels: {{match_labels: x}} }}
          template:
            metadata: {{labels: {{match_labels: x}} }}
            spec:
              {field}: true
              containers:
              - {{name: app, image: "{image}", liveness_probe: {{_exec: {{command: [ls]}} }} }}
      {more}
    """


def web_sls(replicas=0, field="host_ipc", image="web:1", more=""):
    return write("web.sls", WEB.format(**locals()))


def test_snake_case_is_mapped_and_free_form_maps_are_not(kconsole_ns, kubectl):
    entry = kconsole_ns("apply", web_sls(), "--yes", "-o", "json").only
    spec = kubectl.get("deploy/web")["spec"]
    assert (spec["selector"], spec["template"]["spec"]["hostIPC"]) == (
        {"matchLabels": {"match_labels": "x"}},
        True,
    )
    assert entry["comment"] == ["Created k8s.apps.v1.deployment 'web'"]
    assert (
        entry["new_state"]["resource_id"],
        entry["new_state"]["spec"]["template"]["spec"]["host_ipc"],
    ) == ("web", True)
    assert kconsole_ns("plan", "web.sls", "-o", "json").only["comment"] == [
        "k8s.apps.v1.deployment 'web' already exists"
    ]


def test_an_unknown_key_gets_its_line_and_a_suggestion(kconsole_ns):
    assert (
        "web.sls:10: unknown field 'host_ipcc' in Deployment spec.template.spec. Did you mean 'hostIPC'?"
        in kconsole_ns("plan", web_sls(field="host_ipcc"), code=1).err
    )


def test_files_with_no_mistake_are_not_parsed_again_for_their_lines(kconsole_ns, monkeypatch):
    looked_up = []
    monkeypatch.setattr("kconsole.states.loading.line_of", lambda _, path: looked_up.append(path))
    kconsole_ns(
        "plan", file(deployment()), write("a.sls", "a:\n  k8s.core.v1.config_map.present: []")
    )
    assert looked_up == []


def test_ignore_changes_holds_a_nested_field_once_the_object_exists(kconsole_ns, kubectl):
    ignoring = '- ignore_changes: ["spec:replicas", "spec:template:spec:containers[0]:image"]'
    kconsole_ns("apply", web_sls(replicas=1, more=ignoring), "--yes")
    kconsole_ns("plan", web_sls(replicas=2, image="web:2", more=ignoring), "--exit-code")
    assert kubectl.get("deploy/web")["spec"]["replicas"] == 1


def test_a_states_own_deadline_bounds_its_wait(kconsole_ns):
    path = web_sls(1, image="web:bad", more="- timeout: {create: {delay: 1, max_attempts: 2} }")
    assert "not ready after 2 s" in kconsole_ns("apply", path, "--yes", code=1).out


def test_objects_are_found_by_name_and_default_to_the_default_namespace(kconsole, cluster):
    write(
        "main.sls",
        f"""
        a: {{{CM}.absent: [metadata: {{name: by-metadata}}, resource_id: x, name: x]}}
        b: {{{CM}.absent: [resource_id: by-resource-id, name: x]}}
        c: {{{CM}.absent: [name: by-name]}}
        by-id: {CM}.absent
        """,
    )
    entries = json.loads(kconsole("plan", "main.sls", "-o", "json").out).values()
    assert {note for entry in entries for note in entry["notes"]} == {
        f"looked for configmap default/by-{how}"
        for how in ("metadata", "resource-id", "name", "id")
    }


def test_an_idem_state_removes_only_what_kconsole_applied(kconsole_ns, kubectl):
    kubectl.apply(config_map(theirs="1"))
    for data in ("{a: '1', b: '2'}", "{a: '1'}"):
        kconsole_ns(
            "apply",
            write("main.sls", f"settings: {{{CM}.present: [data: {data}, immutable: false]}}"),
            "--yes",
        )
    assert kubectl.get("cm/settings")["data"] == {"theirs": "1", "a": "1"}


def test_idems_defaults_apply_to_new_objects_only(kconsole_ns, kubectl):
    kubectl.create(obj("v1", "ServiceAccount", "old"))
    path = write(
        "main.sls",
        "old: k8s.core.v1.service_account.present\nnew: k8s.core.v1.service_account.present",
    )
    kconsole_ns("apply", path, "--yes")
    kconsole_ns("plan", path, "--exit-code")
    assert [
        kubectl.get(f"sa/{name}").get("automountServiceAccountToken") for name in ("old", "new")
    ] == [None, True]


def test_references_are_known_after_apply_and_keep_their_types(kconsole_ns, kubectl):
    write(
        "main.sls",
        f"""
        web: {{k8s.core.v1.service.present: [spec: {{ports: [port: 80]}}]}}
        twin: {{k8s.core.v1.service.present: [spec: {{ports: [port: "${{k8s.core.v1.service:web:spec:ports[0]:target_port}}"]}}]}}
        facts:
          {CM}.present:
          - metadata: {{name: "${{k8s.core.v1.service:web:resource_id}}-facts"}}
          - data: {{url: "http://${{k8s.core.v1.service:web:spec:cluster_ip}}", shell: "${{A:0:3}}"}}
        """,
    )
    assert (
        kconsole_ns("plan", "main.sls", "-o", "json").results["facts"]["new_state"]["data"]["url"]
        == "http://(known after apply)"
    )
    kconsole_ns("apply", "main.sls", "--yes")
    assert kubectl.get("cm/web-facts")["data"] == {
        "url": f"http://{kubectl.get('svc/web')['spec']['clusterIP']}",
        "shell": "${A:0:3}",
    }
    kconsole_ns("plan", "main.sls", "--exit-code")
    assert "3 deleted" in kconsole_ns("delete", "main.sls", "--yes").out


def test_a_cycle_is_refused_before_anything_runs(kconsole_ns):
    path = write(
        "main.sls", f"a: {{{CM}.present: [require: [b]]}}\nb: {{{CM}.present: [require: [a]]}}"
    )
    assert (
        "main.sls:1: a cycle: 'a' requires 'b' requires 'a'"
        in kconsole_ns("apply", path, "--yes", code=2).err
    )


def test_sensitive_arguments_are_masked(kconsole_ns):
    ran = kconsole_ns(
        "apply",
        write("main.sls", f"a: {{{CM}.present: [data: {{k: hunter2}}, sensitive: [data]]}}"),
        "--yes",
        "-o",
        "json",
    )
    assert "hunter2" not in ran.text


def test_a_sensitive_argument_is_masked_within_named_list_items_too(kconsole_ns):
    def saved(password):
        env = [{"name": "A", "value": "other-value"}, {"name": "B", "value": password}]
        spec = deployment(container={"env": env}, replicas=0)["spec"]
        arguments = [{"sensitive": ["spec"]}, {"spec": spec}]
        return write(
            f"{password[0]}.sls",
            dump_yaml({"web": {"k8s.apps.v1.deployment.present": arguments}}),
        )

    first, second = saved("first-word"), saved("second-word")
    output = [
        kconsole_ns("apply", first, "--yes", "--full").text,
        kconsole_ns("diff", first, second, "--full").text,
        kconsole_ns("apply", second, "--yes", "-o", "json").text,
        *(path.read_text() for path in state_folder().rglob("*.jsonl")),
    ]
    assert len(output) == 5 and output[1].count("(hidden, changed)") == 1
    assert not [each for each in output if "-word" in each or "other-value" in each]


def test_a_custom_resource_and_its_definition_as_idem_states(kconsole_ns, kubectl, ns):
    crd = definition(f"{ns}.test", "PizzaOven", {"maxHeat": {"type": "integer"}})
    states = {
        "oven": {f"k8s.{ns}_test.v1.pizza_oven.present": [{"spec": {"max_heat": 9}}]},
        crd["metadata"]["name"]: {
            "k8s.apiextensions_k8s_io.v1.custom_resource_definition.present": [
                {"spec": crd["spec"]}
            ]
        },
    }
    path = write("main.sls", dump_yaml(states).replace("openAPIV3Schema", "open_apiv3_schema"))
    kconsole_ns("apply", path, "--yes")
    assert kubectl.get(f"pizzaovens.{ns}.test/oven")["spec"] == {"maxHeat": 9}
    kconsole_ns("plan", path, "--exit-code")


def test_idems_own_files(public_inputs, kconsole, use_sandbox):
    idem = public_inputs / "idem"

    def changed(path):
        entries = json.loads(kconsole("plan", path, "-o", "json").out).values()
        return {entry["name"]: entry["changes"] for entry in entries if entry["action"] != "none"}

    with Sandbox(delay=0.1) as box:
        kubectl = use_sandbox(box)
        objects = load_documents((idem / "source-objects.yaml").read_text(), "source")
        spec = next(
            o["spec"] for o in objects if (o["kind"], o["metadata"]["name"]) == ("Service", "web")
        )
        spec["clusterIP"], spec["ports"][0]["nodePort"], spec["ports"][1]["nodePort"] = (
            "10.96.226.135",
            30746,
            32364,
        )
        kubectl(
            "create",
            "-f",
            "-",
            "--namespace=",
            stdin={"apiVersion": "v1", "kind": "List", "items": objects},
        )
        assert (
            changed(idem / "describe-namespace.sls")
            == changed(idem / "describe-secret.sls")
            == changed(idem / "describe-service.sls")
            == {}
        )
        assert (
            "skipped: the API server keeps" in kconsole("plan", idem / "describe-service.sls").out
        )
        assert "#!yaml" in kconsole("plan", idem / "describe-config_map.sls", code=2).err
        assert (
            changed(write("cm.sls", "#!yaml\n" + (idem / "describe-config_map.sls").read_text()))
            == {}
        )
        output = kconsole("plan", idem / "describe-deployment.sls").out
        assert [line.strip() for line in output.splitlines() if line.startswith("    spec")] == [
            "spec.template.spec.containers[web].args"
        ]
        assert list(changed(idem / "describe-deployment.sls")) == ["web"]

        oddities = json.loads(
            kconsole("plan", idem / "oddities.sls", "-o", "json", code=1).out
        ).values()
        assert {e["__id__"]: e["outcome"] for e in oddities if not e["result"]} == {
            "unknown-top-level-arg": "failed",
            "numeric-data": "failed",
            "after-failed": "skipped",
        }
        assert (
            "'#!require:' blocks are not supported"
            in kconsole("plan", idem / "lang/refused.sls", code=2).err
        )
        language = (idem / "lang/main.sls", "--params", idem / "lang/params.sls")
        kconsole("apply", *language, "--yes")
        kconsole("plan", *language, "--exit-code")
        kubectl.namespace = "shop"
        uid = kubectl.get("cm/base")["metadata"]["uid"]
        assert kubectl.get("cm/tour-dev")["data"] == {
            "port": "5432",
            "missing": "",
            "day": "2024-01-01",
            "b64": "aGk=",
            "whole": "1",
            "part": "pre-base-post",
            "uid": uid,
        }

        kubectl.namespace = "life"
        for step in ("present", "update"):
            kconsole("apply", idem / f"life-{step}.sls", "--yes", "--timeout", 60)
        assert (kubectl.get("cm/conf")["data"], kubectl.container()["image"]) == (
            {"logLevel": "info"},
            "nginx:1.28",
        )
        assert (
            "4 deleted" in kconsole("apply", idem / "life-absent.sls", "--yes", "--timeout", 60).out
        )


async def test_a_placeholder_is_never_written(workspace, kubectl):
    def plan_with(value):
        path = write(
            "main.sls",
            f"""
            web: {{k8s.core.v1.service.present: [spec: {{ports: [port: {value}]}}]}}
            facts: {{{CM}.present: [data: {{at: "${{k8s.core.v1.service:web:spec:cluster_ip}}:${{k8s.core.v1.service:web:spec:ports[0]:port}}"}}]}}
            """,
        )
        return workspace.plan(load([str(path)]))

    await results_of(workspace.run(await plan_with(80), wait=False))
    assert (
        kubectl.get("cm/facts")["data"]["at"] == f"{kubectl.get('svc/web')['spec']['clusterIP']}:80"
    )
    plan = await plan_with(81)
    assert plan.without([plan.changes[0].state.key]).changes == ()
