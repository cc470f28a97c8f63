"""`plan -e` and `apply -e`, on two contexts that each have a namespace of their own."""

import json
import os
import re
from pathlib import Path

import pytest

from kconsole.settings import settings_file
from tests.support.fleet import fleet_of
from tests.support.objects import config_map, definition, deployment, file, obj, write

QUICKLY = ("--yes", "--settle", "0")


@pytest.fixture
def fleet(kubectl, ns, monkeypatch):
    with fleet_of(kubectl, monkeypatch, {"eu": f"{ns}-eu", "us": f"{ns}-us"}) as made:
        yield made


def project(ns, contexts=("eu", "us"), **needs):
    tables = (f'[apps.{a}]\npath = "{a}.yaml"\nneeds = {list(own)}\n' for a, own in needs.items())
    environment = f"[environments.prod]\ncontexts = {list(contexts)}\n"
    write("kconsole.toml", f'format = 1\nname = "{ns}"\n{environment}{"".join(tables)}')


def outcomes(ran):
    """Map each context and app to the outcome of its last change."""
    return {(e["context"], e["app"]): e["outcome"] for e in json.loads(ran.out).values()}


def test_a_new_environment_is_planned_whole_released_in_order_and_checked_for_drift(
    fleet, kconsole, kubectl, ns
):
    reads = {"envFrom": [{"configMapRef": {"name": "settings"}}]}
    file(config_map(a="1"), name="base.yaml")
    file(deployment(container=reads), name="web.yaml")
    file(config_map("other"), name="extra.yaml")
    project(ns, web=["base"], base=[], extra=[])
    comment = kconsole("plan", "-e", "prod", "--create-namespace", "-o", "markdown").out
    (digest,) = re.findall(r"\*\*Digest:\*\* `(\w+)`", comment)
    assert "eu, us</code>: 8 to create" in comment and "web on us: 1 to create" in comment
    assert "configmap settings" not in comment.lower().partition("**digest")[0]
    assert fleet.written_to == []

    kconsole("apply", "-e", "prod", "--create-namespace", "--expect", "0", *QUICKLY, code=1)
    assert fleet.written_to == []
    ran = kconsole("apply", "-e", "prod", "--create-namespace", "--expect", digest, *QUICKLY)
    assert f"deployment {ns}-us/web on us" in ran.out
    for context, other in (("eu", "us"), ("us", "eu")):
        assert not [each for each in fleet.writes(context) if f"{ns}-{other}" in each]
    kconsole("plan", "-e", "prod", "--exit-code")
    kconsole("plan", "web.yaml", "--app", "web", "--context", "us", "--exit-code")
    listed = json.loads(kconsole("apps", "--context", "eu,us", "-n", f"{ns}-us", "-o", "json").out)
    assert {(app["context"], app["name"]) for app in listed} >= {("eu", "web"), ("us", "web")}

    kubectl.namespace = f"{ns}-us"
    kubectl.patch("cm/settings", {"data": {"a": "2"}})
    drift = kconsole("plan", "-e", "prod", "--exit-code", code=3).out
    assert "base on eu: no changes" in drift and "base on us: 1 to update" in drift
    kconsole("plan", "-e", "prod", "--exit-code", "--context", "eu")

    project(ns, web=[])
    ran = kconsole("apply", "-e", "prod", *QUICKLY)
    assert f"kconsole delete --app extra -n {ns}-us --context us" in ran.out
    assert kubectl.get("cm/other")


def test_a_later_app_may_use_the_kind_that_an_earlier_one_defines(fleet, kconsole, kubectl, ns):
    kubectl("create", "namespace", f"{ns}-eu")
    file(definition(f"{ns}.example.com", spec={"heat": {"type": "integer"}}), name="crds.yaml")
    project(ns, ["eu"], crds=[], kiln=["crds"])
    file(obj(f"{ns}.example.com/v1", "Kiln", "k", spec={"haet": 1}), name="kiln.yaml")
    assert "haet" in kconsole("plan", "-e", "prod", code=1).err
    file(obj(f"{ns}.example.com/v1", "Kiln", "k", spec={"heat": 1}), name="kiln.yaml")
    refused = kconsole("plan", "-e", "prod", "--app", "kiln", code=1).err
    # Which it says depends on whether another test has left a Kiln of its own group.
    assert "has no kind" in refused or f"not served as {ns}.example.com" in refused
    kconsole("apply", "-e", "prod", "--no-wait", "--yes")
    assert kubectl.get(f"kilns.{ns}.example.com/k", "-n", f"{ns}-eu")["spec"] == {"heat": 1}
    kubectl("delete", "crd", f"kilns.{ns}.example.com", "--wait=false")


def test_many_charts_render_at_once_and_know_the_kinds_that_an_earlier_app_defines(
    fleet, kconsole, ns, on_path
):
    group = f"{ns}.example.org"
    file(definition(group), name="crds.yaml")
    write("chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0.0")
    write(
        "chart/templates/settings.yaml",
        f"""
        apiVersion: v1
        kind: ConfigMap
        metadata: {{name: "{{{{ .Release.Name }}}}"}}
        data: {{kilns: "has {{{{ .Capabilities.APIVersions.Has "{group}/v1" }}}}"}}
        """,
    )
    project(ns, ["eu"], crds=[])
    charts = (f"[apps.a{n}]\nchart = 'chart'\nneeds = {['crds'] * bool(n)}\n" for n in range(8))
    write("kconsole.toml", Path("kconsole.toml").read_text() + "".join(charts))
    plan = kconsole("plan", "-e", "prod", "--create-namespace", "--app", "a0").out
    assert "has false" in plan
    assert kconsole("plan", "-e", "prod", "--create-namespace").out.count("has true") == 8


def test_a_failure_stops_what_follows_and_either_undo_takes_back_all(fleet, kconsole, kubectl, ns):
    def release(value, *options, code=0):
        for app in ("db", "web", "docs"):
            file(config_map(app, v=value), name=f"{app}.yaml")
        return kconsole("apply", "-e", "prod", *QUICKLY, "-o", "json", *options, code=code)

    def values():
        found = (kubectl.get("cm", "db", "web", "docs", "-n", f"{ns}-{c}") for c in ("eu", "us"))
        return ["".join(each["data"]["v"] for each in own["items"]) for own in found]

    project(ns, db=[], web=["db"], docs=[])
    release("1", "--create-namespace")
    write_of_db = r"PATCH .*/configmaps/db\?(?!.* dry$)"
    fleet.proxies["eu"].fail(write_of_db, 422)
    ran = release("2", code=1)
    assert [outcomes(ran)["eu", app] for app in ("db", "web", "docs")] == [
        "failed",
        "skipped",
        "ok",
    ]
    assert values() == ["112", "111"]

    fleet.proxies["us"].fail(write_of_db, 422)
    release("3", "--undo-on-failure", code=1)
    assert values() == ["112", "111"]

    fleet.proxies["us"].fail(write_of_db, 422)
    (rollout,) = re.findall(r"kconsole undo (all-\S+)", release("4", code=1).err)
    assert values() == ["444", "114"]
    on_one = kconsole("undo", "--test", "--context", "eu").out
    assert rollout in on_one and "Plan for eu: 3 to update" in on_one
    kconsole("undo", rollout, "--yes")
    assert values() == ["112", "111"]


def test_nothing_is_written_anywhere_unless_all_of_it_may_be(fleet, kconsole, kubectl, ns):
    options = ("apply", "-e", "prod", "--create-namespace", *QUICKLY)
    file(config_map("one"), name="a.yaml")
    project(ns, a=[], b=[])
    file(config_map("one"), name="b.yaml")
    assert "the app 'a' writes configmap" in kconsole(*options, code=1).err
    write("b.yaml", "#!metalk8s_kubernetes context=us\n" + file(config_map("two")).read_text())
    assert "is for 'us', and not for 'eu'" in kconsole(*options, code=1).err
    project(ns, a=[])
    write(settings_file(), "[contexts.us]\nreadonly = true")
    assert "'us' is read-only" in kconsole(*options, code=1).err
    write(settings_file(), "[contexts.us]\nprotected = true")
    assert "--confirm-context us" in kconsole(*options, code=1).err

    fleet.kill("us", 401)
    ran = kconsole(*options, "--confirm-context", "us", code=1)
    assert "a on eu: 2 to create" in ran.out and "a on us: 1 error" in ran.out
    assert fleet.written_to == []
    ran = kconsole("problems", "--context", "*", "-n", ns, "-o", "json", "--exit-code", code=1)
    assert [(each["context"], each["reason"]) for each in json.loads(ran.out)] == [
        ("us", "NotChecked")
    ]
    kubectl.create(config_map(a="1"))
    entries = json.loads(kconsole("changes", "--context", "*", "-n", ns, "-o", "json", code=1).out)
    assert {(each["context"], each["type"]) for each in entries} == {
        ("eu", "change"),
        ("us", "caveat"),
    }
    incident = kconsole("problems", "--context", "*", "-n", ns, "-o", "markdown").out
    assert "us could not be read" in incident and "Cluster    eu" in incident
    assert (
        "No context is named '*'" in kconsole("apply", "a.yaml", "--context", "*", "-y", code=2).err
    )


def test_a_bare_undo_does_not_reach_past_a_release_that_never_got_to_its_cluster(
    fleet, kconsole, kubectl, ns
):
    def release(value, *options, code=0):
        file(config_map(v=value), name="web.yaml")
        kconsole("apply", "-e", "prod", *QUICKLY, *options, code=code)

    def assert_undo_is_refused():
        assert "before it wrote anything" in kconsole("undo", "-y", "--context", "us", code=1).err
        assert kubectl.get("cm/settings", "-n", f"{ns}-us")

    # Without the uid of kube-system, `us` is known by its address, and so is another cluster.
    fleet.proxies["us"].fail("namespaces/kube-system", 403, times=1000)
    project(ns, web=[])
    release("1", "--create-namespace")
    fleet.proxies["eu"].fail(r"PATCH .*/configmaps/settings\?(?!.* dry$)", 422)
    release("2", code=1)
    assert_undo_is_refused()
    for number, contexts in enumerate(("eu,us", "*s")):
        release(f"3.{number}")
        release("4", "--context", contexts, "--app", "typo", code=2)
        assert_undo_is_refused()


def test_an_app_of_another_context_on_the_same_server_has_not_left_the_file(fleet, kconsole, ns):
    config = json.loads(Path("fleet").read_text())
    for each in config["contexts"]:
        each["context"]["cluster"] = "eu"
    write("fleet", json.dumps(config))
    file(config_map(), name="web.yaml")
    project(ns, web=[])
    kconsole("apply", "-e", "prod", "--create-namespace", *QUICKLY)
    for options in ((), ("--context", "eu")):
        assert "kconsole delete" not in kconsole("plan", "-e", "prod", *options).out


def test_a_pipe_that_only_one_context_would_get_is_refused(fleet, kconsole, ns, on_path):
    write("chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0.0")
    file(config_map(key="is {{ .Values.key }}."), name="chart/templates/settings.yaml")
    project(ns)
    write("kconsole.toml", Path("kconsole.toml").read_text() + "[apps.web]\nchart = 'chart'")
    reading, writing = os.pipe()
    os.write(writing, b"piped")
    os.close(writing)
    with open(reading):
        plan = ("plan", "-e", "prod", "--create-namespace", f"--set-file=key=/dev/fd/{reading}")
        assert "can be read only once" in kconsole(*plan, code=2).err
        assert "is piped." in kconsole(*plan, "--context", "us").out
