"""Charts and overlays, rendered by the real programs and compared with what Helm itself does."""

import os
import subprocess
import sys
import tarfile

import pytest

from kconsole.model.body import without
from kconsole.providers.kubernetes.marks.app_marks import PART_OF
from tests.support.kubectl import Kubectl, kubeconfig, limited
from tests.support.objects import config_map, definition, deployment, file, job, secret, write
from tests.support.releases import annotated, chart, uid

_MARKS = [
    ("labels", PART_OF),
    ("annotations", "meta.helm.sh/release-namespace"),
    *(
        (field,)
        for field in ("uid", "resourceVersion", "creationTimestamp", "managedFields", "namespace")
    ),
]
_SETTINGS = """
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    data:
      colour: {{ .Values.colour | default "none" }}
"""
_KEPT_PASSWORD = """
    {{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
    apiVersion: v1
    kind: Secret
    metadata: {name: login}
    data:
      password: {{ dig "data" "password" (randAlphaNum 20 | b64enc) $old }}
"""


@pytest.fixture(params=["Helm 3", "Helm 4"])
def helm(request, on_path, tools, older_tools):
    """Put each major version on the PATH, and return its folder."""
    folder = older_tools if request.param == "Helm 3" else tools
    on_path(folder)
    return folder


def whole_chart(group):
    """Write a chart with hooks, a CRD and a subchart, whose objects depend on its values."""
    chart(folder="chart/charts/cache", name="cache", service="""
        apiVersion: v1
        kind: Service
        metadata: {name: {{ .Release.Name }}-cache}
        spec: {clusterIP: None, ports: [{port: {{ .Values.port | default 6379 }}}]}
    """)  # fmt: skip
    file(definition(group), name="chart/crds/kilns.yaml")
    write("chart/values.yaml", "tag: '1'\nworker: worker\n")
    return chart(
        deployment("{{ .Values.worker }}", "worker:{{ .Values.tag }}"),
        annotated(job("init"), hook="pre-install"),
        annotated(
            job("migrate", "m:{{ .Values.tag }}"), hook="pre-install,pre-upgrade", weight="1"
        ),
        annotated(job("notify"), hook="post-install,post-upgrade", policy="hook-succeeded"),
        annotated(config_map("script"), hook="pre-upgrade", policy="hook-succeeded"),
        annotated(job("wipe"), hook="pre-delete"),
        annotated(job("smoke"), hook="test"),
        kiln=f"""
            apiVersion: {group}/v1
            kind: Kiln
            metadata:
              name: {{{{ .Release.Name }}}}
            spec:
              minor: {{{{ .Capabilities.KubeVersion.Minor | quote }}}}
              leases: {{{{ .Capabilities.APIVersions.Has "coordination.k8s.io/v1/Lease" }}}}
        """,
    )


def contents(kubectl, group):
    """Return the objects of a namespace, less what marks their owner or differs by chance."""
    found = {}
    for each in kubectl.get(f"cm,deploy,svc,jobs,kilns.{group}")["items"]:
        if each["kind"] == "Job":
            each = {key: each[key] for key in ("kind", "metadata")} | each["spec"]["template"][
                "spec"
            ]
            each = without(each, ("metadata", "labels"))
        for path in (("status",), *(("metadata", *mark) for mark in _MARKS)):
            each = without(each, path, tidy=True)
        found[each["kind"], each["metadata"]["name"]] = each
    found.pop(("ConfigMap", "kconsole-app-shop"), None)
    found.pop(("ConfigMap", "kube-root-ca.crt"), None)
    return found


def test_install_and_upgrade_leave_what_helm_leaves(helm, kconsole_ns, kubectl, ns):
    group = f"{ns}.example.com"
    theirs, witness = Kubectl(helm, kubectl.box), Kubectl(kubectl.tools, kubectl.box)
    theirs.namespace = witness.namespace = f"{ns}-helm"
    whole_chart(group)
    write("next.yaml", "tag: '2'\ncache: {port: 7000}\n")
    for values in ([], ["--values=next.yaml", "--set=worker=renamed"]):
        kconsole_ns("apply", "chart", "--app=shop", "-y", *values)
        theirs.helm(
            "upgrade", "--install", "shop", "chart", "--create-namespace", "--wait", *values
        )
        assert contents(kubectl, group) == contents(witness, group)
        kconsole_ns("plan", "chart", "--app=shop", "--exit-code", *values)
    assert sorted(name for _, name in contents(kubectl, group)) == [
        "init",
        "migrate",
        "renamed",
        "shop",
        "shop-cache",
    ]


def test_a_crd_from_crds_is_upgraded_and_is_shared_between_releases(
    on_path, kconsole_ns, kconsole, kubectl, ns
):
    group = f"{ns}.example.com"
    chart(config_map())
    file(definition(group), name="chart/crds/kilns.yaml")
    kconsole_ns("apply", "chart", "--app=shop", "-y")
    file(definition(group, spec={"heat": {"type": "integer"}}), name="chart/crds/kilns.yaml")
    kubectl("create", "namespace", f"{ns}-2")
    out = kconsole("apply", "chart", "--app=shop", "-n", f"{ns}-2", "-y", "--force-conflicts").out
    assert "which Helm never upgrades" in out
    assert f"shared: it stays in the app 'shop' in {ns}" in out
    kconsole("delete", "--app=shop", "-n", f"{ns}-2", "-y")
    kconsole_ns("delete", "chart", "-y")
    assert "heat" in str(kubectl.get("crd", f"kilns.{group}"))


def test_a_hook_that_only_an_upgrade_renders_leaves_the_second_plan_empty(on_path, kconsole_ns):
    migrate = file(annotated(job(), hook="pre-upgrade")).read_text()
    chart(config_map(), migrate="{{ if .Release.IsUpgrade }}\n" + migrate + "{{ end }}")
    kconsole_ns("apply", "chart", "--app=shop", "-y")
    kconsole_ns("plan", "chart", "--app=shop", "--exit-code")


def test_a_chart_without_an_app_runs_its_hooks_and_knows_an_upgrade(on_path, kconsole_ns, kubectl):
    chart(
        annotated(job("init"), hook="pre-install"),
        annotated(job("up"), hook="pre-upgrade"),
        settings=_SETTINGS,
    )
    kconsole_ns("apply", "chart", "-y")
    first = uid(kubectl, "job/init")
    kconsole_ns("plan", "chart", "--exit-code")
    kconsole_ns("apply", "chart", "-y", "--set=colour=red")
    assert (uid(kubectl, "job/init"), bool(kubectl.get("job/up"))) == (first, True)
    os.remove("chart/templates/settings.yaml")
    assert "only --app shop prunes" in kconsole_ns("apply", "chart", "-y").out
    assert kubectl.get("cm/settings")


def test_lookup_needs_consent_and_then_keeps_a_password(helm, kconsole_ns, kubectl, ns):
    group = f"{ns}.example.com"
    chart(
        {"apiVersion": f"{group}/v1", "kind": "Kiln", "metadata": {"name": "k"}},
        login=_KEPT_PASSWORD,
    )
    file(definition(group), name="chart/crds/kilns.yaml")
    refused = kconsole_ns("apply", "chart", "--app=shop", "-y", code=2).err
    assert refused.startswith("chart/templates/login.yaml:1: the chart calls lookup")
    kconsole_ns("apply", "chart", "--app=shop", "-y", "--allow-lookup")
    kconsole_ns("plan", "chart", "--app=shop", "--allow-lookup", "--exit-code")


def test_what_lookup_reads_from_a_secret_is_masked(on_path, kconsole_ns, kubectl):
    kubectl.create(secret(password="hunter22"))
    found = "(lookup `v1` `Secret` .Release.Namespace `login`).data.password"
    chart(config_map(dsn=f"pass {{{{ {found} | b64dec }}}}"))
    assert "hunter22" not in kconsole_ns("apply", "chart", "-y", "--allow-lookup").text
    assert kubectl.get("cm/settings")["data"] == {"dsn": "pass hunter22"}


def test_lookup_reads_with_our_kubeconfig_and_identity(helm, kconsole_ns, kubectl, ns, monkeypatch):
    chart(config_map(found="{{ lookup `v1` `Service` .Release.Namespace `web` | len }}"))
    limited(kubectl, "get,list", "configmaps,secrets")
    ours = kubeconfig(kubectl, "ours")
    monkeypatch.setenv("KUBECONFIG", os.devnull)
    options = ("plan", "chart", "--allow-lookup", "--kubeconfig", ours)
    kconsole_ns(*options)
    assert (
        "forbidden"
        in kconsole_ns(*options, "--as", f"system:serviceaccount:{ns}:limited", code=2).err
    )


def test_lookup_is_found_in_a_packed_subchart_and_not_in_a_comment(on_path, kconsole_ns):
    chart(
        settings='{{/* lookup */}}{{ $lookup := "lookup" }}{{ .Values.lookup }}'
        + _SETTINGS.replace("\n    ", "\n")
    )
    kconsole_ns("plan", "chart")
    chart(folder="db", name="db", login=_KEPT_PASSWORD)
    os.mkdir("chart/charts")
    with tarfile.open("chart/charts/db-1.0.0.tgz", "w:gz") as archive:
        archive.add("db")
    assert "db-1.0.0.tgz/db/templates/login.yaml:1" in kconsole_ns("plan", "chart", code=2).err


def test_values_may_come_through_a_pipe_and_a_repeated_key_is_read_as_helm_does(
    on_path, kubectl, ns
):
    chart(settings=_SETTINGS + "      size: small\n      size: {{ randAlpha 0 }}large\n")
    command = [
        sys.executable,
        "-m",
        "kconsole",
        "apply",
        "chart",
        "-n",
        ns,
        "-y",
        "--values=/dev/stdin",
    ]
    subprocess.run(command, input=b"colour: red", check=True, capture_output=True)
    assert kubectl.get("cm/settings")["data"] == {"colour": "red", "size": "large"}


def test_errors_name_the_template_and_the_object(on_path, kconsole_ns, kubectl):
    chart(config_map(), deployment(replcas=2))
    refused = kconsole_ns("apply", "chart", "-y", code=1).err
    assert refused.startswith("chart/templates/all.yaml (Deployment web): unknown field 'replcas'")
    chart(config_map(), broken='{{ required "give a tag" .Values.tag }}')
    refused = kconsole_ns("apply", "chart", "-y", code=2).err
    assert "'helm upgrade' failed" in refused
    assert "templates/broken.yaml:1" in refused
    assert kubectl.get("cm/settings") is None


def overlays():
    file(
        deployment(container={"envFrom": [{"configMapRef": {"name": "settings"}}]}),
        name="k/base/web.yaml",
    )
    write(
        "k/base/kustomization.yaml",
        "resources: [web.yaml]\nconfigMapGenerator: [{name: settings, literals: [a=1]}]",
    )
    write("k/prod/kustomization.yaml", "resources: [../base]\nnamePrefix: prod-")


@pytest.mark.parametrize("program", ["kubectl", "kustomize"])
def test_an_overlay_is_built_by_either_program(
    on_path, tools, older_tools, kconsole_ns, kubectl, program
):
    on_path(tools if program == "kubectl" else older_tools)
    overlays()
    kconsole_ns("apply", "k/prod", "--app=shop", "-y")
    assert kubectl.container("deploy/prod-web")["envFrom"][0]["configMapRef"]["name"].startswith(
        "prod-settings-"
    )
    kconsole_ns("plan", "k/prod/kustomization.yaml", "--app=shop", "--exit-code")
    file(deployment(replcas=2), name="k/base/web.yaml")
    assert (
        "k/prod/kustomization.yaml (Deployment prod-web): unknown field"
        in kconsole_ns("plan", "k/prod", code=1).err
    )
    os.remove("k/base/web.yaml")
    assert "web.yaml" in kconsole_ns("plan", "k/prod", code=2).err


def test_a_tree_of_several_is_refused_with_their_names(on_path, kconsole_ns):
    overlays()
    chart(config_map(), folder="k/chart")
    assert "Name one: k/base, k/chart, k/prod" in kconsole_ns("apply", "k", "-y", code=2).err
    assert (
        "are for a chart, and no path is one"
        in kconsole_ns("plan", "k/prod", "--set=a=1", code=2).err
    )


def test_a_missing_program_is_named(on_path, kconsole_ns, tmp_path):
    overlays()
    on_path(tmp_path)
    assert (
        "needs helm, which is not on the PATH"
        in kconsole_ns("plan", chart(config_map()), code=2).err
    )
    assert "needs kustomize or kubectl" in kconsole_ns("plan", "k/prod", code=2).err


def test_a_manifest_may_have_the_name_of_a_build_file(kconsole_ns):
    file(config_map("a"), name="app/kustomization.yaml")
    file(config_map("b"), name="app/Chart.yaml")
    assert set(kconsole_ns("plan", "app", "-o", "json").results) == {"a", "b"}


def test_diff_compares_charts_without_a_cluster(on_path, kconsole, unreachable):
    chart(config_map(a="1"), folder="old")
    chart(config_map(a="2"), folder="new")
    assert "1 changed" in kconsole("diff", "old", "new", "--kubeconfig", unreachable).out
