"""Exporting snapshots with `describe`, and comparing them with `diff`."""

import json
import os
import re
from pathlib import Path

import pytest

from kconsole.model.masking import encode_base64
from kconsole.yamlio.reader import load_document
from tests.support.objects import (
    claim,
    config_map,
    definition,
    deployment,
    file,
    obj,
    secret,
    service,
    write,
)
from tests.support.releases import chart


@pytest.mark.parametrize("output_format", ["sls", "yaml", "json"])
def test_an_export_is_clean_stable_and_restores(output_format, kconsole_ns, kubectl):
    chosen = service("headless", clusterIP="None")
    kubectl.create(
        deployment(),
        service(type="NodePort"),
        chosen,
        claim(),
        secret(key="value"),
        obj("v1", "ServiceAccount", "app"),
    )
    kubectl.wait("pvc/data", "jsonpath={.status.phase}=Bound")
    exported = kconsole_ns("describe", "k8s.*", "-o", output_format, "--show-secrets").out
    assert exported == kconsole_ns("describe", "k8s.*", "-o", output_format, "--show-secrets").out
    for unwanted in (
        "uid",
        "10.96.",
        'odePort": ',
        "odePort: ",
        "node_port",
        "pvc-",
        "kube-root-ca",
        "ReplicaSet",
        "status",
    ):
        assert unwanted not in exported
    path = write(f"all.{output_format}", exported)
    assert "7 unchanged" in kconsole_ns("plan", path, "--exit-code").out
    kubectl("delete", "deploy,svc,pvc,secret", "--all")
    assert "5 created" in kconsole_ns("apply", path, "--yes").out
    kconsole_ns("plan", path, "--exit-code")


def test_a_withheld_secret_keeps_the_live_value_or_fails_by_name(kconsole_ns, kubectl):
    kubectl.create(secret(token="s3cret"))
    kconsole_ns("describe", "secret", "--out", "secret.yaml")
    assert "<withheld by kconsole>" in Path("secret.yaml").read_text()
    kconsole_ns("plan", "secret.yaml", "--exit-code")
    kubectl("delete", "secret", "login")
    assert (
        "the value of 'token' was withheld"
        in kconsole_ns("apply", "secret.yaml", "--yes", code=1).err
    )
    kubectl("create", "-f", "secret.yaml", check=False)
    assert kubectl.get("secret/login") is None


def test_an_export_replaces_no_file_unasked(kconsole_ns, kubectl, ns):
    kubectl.create(config_map("a", {"labels": {"x": "1"}}), config_map("b"))
    write("out.sls", "mine")
    assert "--overwrite" in kconsole_ns("describe", "cm", "--out", "out.sls", code=2).err
    assert Path("out.sls").read_text() == "mine"
    kconsole_ns("describe", "cm", "--out", "out.sls", "--overwrite", "-l", "x=1")
    assert list(load_document(Path("out.sls").read_text(), "")) == [f"configmap/{ns}/a"]
    kconsole_ns("describe", "configmaps", "-o", "yaml", "--out", "folder")
    assert sorted(map(str, Path("folder").rglob("*.yaml"))) == [
        f"folder/{ns}/configmap/{n}.yaml" for n in "ab"
    ]


def test_a_kind_whose_field_is_named_like_an_argument_exports_as_a_manifest(
    kconsole_ns, kubectl, ns
):
    crd = definition(f"{ns}.test")
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["timeout"] = {
        "type": "string"
    }
    kconsole_ns(
        "apply",
        file(crd, obj(f"{ns}.test/v1", "Kiln", "a", timeout="5s", spec={"maxHeat": 1})),
        "--yes",
    )
    kconsole_ns("describe", f"kilns.{ns}.test", "--out", "out.sls")
    assert "maxHeat" in Path("out.sls").read_text()
    assert "1 unchanged" in kconsole_ns("plan", "out.sls", "--exit-code").out


@pytest.mark.parametrize("output_format", ["sls", "yaml"])
def test_two_snapshots_are_compared_offline(output_format, kconsole_ns, kubectl, monkeypatch):
    kubectl.create(config_map(mode="old"), config_map("gone"), secret(key="first"))
    kconsole_ns("describe", "cm", "secret", "--show-secrets", "--out", f"old.{output_format}")
    kubectl("delete", "cm", "gone")
    kubectl.apply(config_map(mode="new"), config_map("added"), secret(key="second"))
    kconsole_ns("describe", "cm,secret", "--show-secrets", "--out", f"new.{output_format}")
    monkeypatch.setenv("KUBECONFIG", "/dev/null")
    output = kconsole_ns(
        "diff", f"old.{output_format}", f"new.{output_format}", "--exit-code", code=3
    ).out
    assert all(
        part in output
        for part in ("- old\n    + new", "(hidden, changed)", "1 added, 2 changed, 1 removed")
    )
    assert (
        "No differences"
        in kconsole_ns("diff", f"old.{output_format}", f"old.{output_format}", "--exit-code").out
    )


@pytest.mark.parametrize("output_format", ["sls", "yaml"])
def test_a_comparison_masks_a_secret_that_was_copied_into_another_object(
    output_format, kconsole_ns, kubectl
):
    place = ["spec", "template", "spec", "containers", {"name": "app"}, "env", {"name": "KEY"}]
    marked = {"annotations": {"kconsole/secret-fields": json.dumps([[*place, "value"]])}}
    for side in ("old", "new"):
        env = [
            {"name": "KEY", "value": f"{side}-secret"},
            {"name": "MODE", "value": f"{side}-mode"},
        ]
        kubectl.apply(deployment(container={"env": env}, metadata=marked, replicas=0))
        kconsole_ns("describe", "deploy", "--show-secrets", "--out", f"{side}.{output_format}")
    output = kconsole_ns("diff", f"old.{output_format}", f"new.{output_format}").out
    assert "(hidden, changed)" in output and "new-mode" in output
    assert "-secret" not in output


def test_describing_a_name_that_is_not_there_is_no_success(kconsole_ns, kubectl):
    kubectl.apply(obj("rbac.authorization.k8s.io/v1", "Role", "a=b"))
    assert "name: a=b" in kconsole_ns("describe", "role/a=b").out
    assert "configmap typo was not found" in kconsole_ns("describe", "cm/typo", code=1).err


@pytest.mark.parametrize("field", ["data", "stringData"])
def test_a_comparison_masks_a_secrets_value_in_a_config_map(field, kconsole):
    for side in ("old", "new"):
        password = f"{side}-hunter2"
        value = encode_base64(password) if field == "data" else password
        login = obj("v1", "Secret", "login", **{field: {"password": value}})
        file(login, config_map(url=f"postgres://app:{password}@{side}-db"), name=f"{side}.yaml")
    for output in ("text", "json", "markdown"):
        shown = kconsole("diff", "old.yaml", "new.yaml", "-o", output).out
        assert "hunter2" not in shown and "@new-db" in shown
    assert "hunter2@" in kconsole("diff", "old.yaml", "new.yaml", "--show-secrets").out


def test_a_comparison_tells_an_object_on_one_context_from_that_on_another(kconsole):
    def declare(folder, context, mode):
        path = file(config_map(mode=mode), name=f"{folder}/{context}.yaml")
        path.write_text(f"#!metalk8s_kubernetes context={context}\n{path.read_text()}")

    for folder in ("old", "new"):
        declare(folder, "eu", mode=folder)
        declare(folder, "us", mode="same")
    shown = kconsole("diff", "old", "new", "--exit-code", code=3).out
    assert "configmap settings on eu  changed" in shown
    assert shown.endswith("1 changed.\n")
    assert kconsole("diff", "old/eu.yaml", "old/us.yaml").out.endswith("1 changed.\n")


def test_both_charts_of_a_comparison_get_a_piped_file(kconsole, on_path):
    old = chart(config_map(key="piped"), folder="old")
    new = chart(config_map(key="{{ .Values.key }}"), folder="new")
    reading, writing = os.pipe()
    os.write(writing, b"piped")
    os.close(writing)
    with open(reading):
        kconsole("diff", old, new, f"--set-file=key=/dev/fd/{reading}", "--exit-code")


def test_a_comparison_refuses_an_object_that_is_declared_twice(kconsole):
    once, twice = file(config_map()), file(config_map(a="1"), config_map(), name="twice.yaml")
    write("gone/a.yaml", "#!metalk8s_kubernetes absent=True\n" + once.read_text())
    file(config_map(), name="gone/b.yaml")
    said = kconsole("diff", once, twice, code=2).err
    assert re.fullmatch(
        r"twice.yaml:\d+: duplicate: configmap settings is also declared at twice.yaml:1\n", said
    )
    assert "duplicate" in kconsole("diff", "gone", once, code=2).err


@pytest.mark.parametrize(
    "declaration",
    [
        "k8s.env.present: [name: web, kind: deployment, env_vars: {A: VALUE}]",
        "aws.iam.role_policy_attachment.present: [name: web, role_name: a, policy_arn: VALUE]",
        "metalk8s_kubernetes.object_present: [manifest: {apiVersion: v1, kind: ConfigMap, "
        "metadata: {name: web, annotations: {helm.sh/hook: VALUE}}}]",
    ],
    ids=["env", "aws", "hook"],
)
def test_a_comparison_keeps_all_the_states_that_may_share_a_name(declaration, kconsole):
    for side in ("old", "new"):
        states = (
            f"{id}:\n  {declaration.replace('VALUE', v)}\n" for id, v in ("a" + side[0], "bz")
        )
        write(f"{side}.sls", "".join(states))
    assert kconsole("diff", "old.sls", "new.sls").out.endswith("1 changed.\n")


def test_a_comparison_keeps_to_the_namespace_of_n(kconsole):
    for side in ("old", "new"):
        maps = [config_map("a", {"namespace": name}, v=side) for name in ("shop", "other")]
        file(*maps, obj("v1", "Namespace", f"only-{side}"), name=f"{side}.yaml")
    ran = kconsole("diff", "old.yaml", "new.yaml", "-n", "shop")
    assert "shop/a  changed" in ran.out and ran.out.endswith("\n1 changed.\n")
    assert "3 objects" in ran.err
    assert "'shpo'" in kconsole("diff", "old.yaml", "new.yaml", "-n", "shpo", code=2).err
    kconsole("diff", "old.yaml", file(config_map("a", v="old")), "-n", "shop", "--exit-code")


def test_n_hides_none_of_a_charts_objects_from_a_comparison(kconsole, on_path):
    old = file(config_map("a", {"namespace": "other"}, v="old"))
    new = chart(config_map("a", {"namespace": "other"}, v="new"))
    assert kconsole("diff", old, new, "-n", "shop").out.endswith("\n1 changed.\n")
