"""`kconsole env`, and the `k8s.env` state behind it."""

import json

from tests.support.objects import deployment, file, obj, write


def test_env_sets_removes_and_lists_by_name(kconsole_ns, kubectl):
    reference = {"fieldRef": {"fieldPath": "metadata.name"}}
    env = [
        {"name": "FIRST", "value": "1"},
        {"name": "REF", "valueFrom": reference},
        {"name": "TWICE", "value": "a"},
        {"name": "TWICE", "value": "b"},
    ]
    created = deployment(container={"env": env})
    created["spec"]["template"]["spec"]["containers"].append({"name": "side", "image": "s:1"})
    kubectl.create(created)
    changes = ("FIRST=2", "REF=plain", "EMPTY=", "NEW=a=b", "TWICE-", "MISSING-")
    kconsole_ns("env", "deploy/web", *changes, "--test")
    assert "REF=<from fieldRef metadata.name>" in kconsole_ns("env", "deploy/web").out
    assert {
        entry["health"]
        for entry in json.loads(
            kconsole_ns("env", "deploy/web", *changes, "--yes", "-o", "json").out
        ).values()
    } == {"ready"}
    assert kconsole_ns("env", "deployments.apps/web").out == "FIRST=2\nREF=plain\nEMPTY=\nNEW=a=b\n"
    assert "no changes" in kconsole_ns("env", "deploy/web", *changes, "--yes").out
    kconsole_ns("env", "deploy/web", "A=1", "-c", "side", "--yes")
    assert json.loads(kconsole_ns("env", "deploy/web", "-c", "side", "-o", "json").out) == {
        "A": "1"
    }
    assert (
        "no container 'sdie'. Did you mean 'side'?"
        in kconsole_ns("env", "deploy/web", "A=1", "-c", "sdie", "--yes", code=1).err
    )
    assert "does not exist" in kconsole_ns("env", "deploy/nope", "A-", "--yes", code=1).err


def test_env_on_a_replication_controller_a_cron_job_and_a_pod(kconsole_ns, kubectl):
    template = deployment(container={"env": [{"name": "A", "value": "1"}]})["spec"]["template"]
    job = {"spec": {"template": {"spec": template["spec"] | {"restartPolicy": "Never"}}}}
    kubectl.create(
        obj("v1", "ReplicationController", "app", spec={"template": template}),
        obj("batch/v1", "CronJob", "app", spec={"schedule": "0 0 1 1 *", "jobTemplate": job}),
        obj("v1", "Pod", "app", spec=template["spec"]),
    )
    for kind in ("rc", "cronjob"):
        kconsole_ns("env", f"{kind}/app", "A=2", "--yes")
        assert kconsole_ns("env", f"{kind}/app").out == "A=2\n"
    assert kconsole_ns("env", "pod/app").out == "A=1\n"
    assert (
        "a running Pod cannot change" in kconsole_ns("env", "pod/app", "A=2", "--yes", code=1).err
    )


def test_an_env_state_and_its_objects_manifest_make_one_change(kconsole_ns, kubectl):
    write(
        "env.sls",
        "web:\n  k8s.env.present:\n  - kind: deployment\n  - env_vars: {PORT: 8080, DEBUG: true}",
    )
    assert (
        len(
            json.loads(
                kconsole_ns("apply", file(deployment()), "env.sls", "--yes", "-o", "json").out
            )
        )
        == 2
    )
    assert kubectl.container()["env"] == [
        {"name": "PORT", "value": "8080"},
        {"name": "DEBUG", "value": "true"},
    ]
    assert kubectl.get("deploy/web")["metadata"]["generation"] == 1
    kconsole_ns("plan", "app.yaml", "env.sls", "--exit-code")
    kconsole_ns("delete", "env.sls", "--yes")
    assert "env" not in kubectl.container()
