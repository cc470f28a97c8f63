"""A snapshot never passes for more than it is: in a folder, with few rights, or under kubectl."""

import json
import shutil
from pathlib import Path

import pytest

import kconsole as api
from kconsole.model.errors import TargetError
from kconsole.states.loading import load
from tests.support.kubectl import limited
from tests.support.objects import config_map, definition, file, obj, secret, write


def files_in(folder="snap"):
    return {str(p.relative_to(folder)): p.read_text() for p in Path(folder).rglob("*.*")}


@pytest.mark.parametrize("types", ["deploy", "deploy,nodes", "k8s.*"])
@pytest.mark.parametrize("out", ["a.yaml", "snap/"])
def test_a_namespace_that_does_not_exist_is_not_exported(types, out, cluster, kconsole):
    ran = kconsole("describe", types, "-n", "shpo", "--out", out, code=1)
    assert ran.err == "The namespace 'shpo' does not exist.\n"
    assert not Path(out).exists()


async def test_nor_is_it_from_python(cluster):
    with pytest.raises(TargetError, match="'shpo' does not exist"):
        await api.describe("deploy", namespace="shpo")


def test_a_missing_namespace_is_noticed_without_the_right_to_read_it(proxy, kconsole, kubectl, ns):
    kubectl.wait("cm/kube-root-ca.crt", "create")
    proxy.fail(r"/namespaces/[\w-]+\??$", 403, times=2)
    describe = ("describe", "deploy", "--kubeconfig", proxy.kubeconfig, "-n")
    assert "does not exist" in kconsole(*describe, "shpo", code=1).err
    assert "Nothing to export" in kconsole(*describe, ns).err


def test_a_selector_that_misses_the_namespace_is_no_lack(kconsole_ns, kubectl):
    kubectl.create(config_map("a", {"labels": {"team": "web"}}))
    assert "lacks" not in kconsole_ns("describe", "k8s.core.*", "-l", "team=web").out


@pytest.mark.parametrize("out", ["partial.sls", "partial.yaml", "partial.json", "partial/"])
def test_what_could_not_be_read_is_heeded_by_diff_and_apply(out, kconsole_ns, kubectl):
    kubectl.create(config_map(a="1"), secret(key="value"))
    whole = out.replace("partial", "whole")
    kconsole_ns("describe", "cm,secret", "--out", whole)
    rights = ("--kubeconfig", limited(kubectl, "get,list", "configmaps"))
    kconsole_ns("describe", "cm,secret", "--out", out, *rights, code=1)
    ran = kconsole_ns("diff", whole, out, "--exit-code", code=1)
    assert "removed" not in ran.out and "/login" in ran.err
    (state,) = load([out])
    assert "k8s.core.v1.secret" in state.warnings[0]


@pytest.mark.parametrize("format", ["yaml", "json"])
@pytest.mark.parametrize("is_folder", [False, True])
def test_kubectl_applies_a_snapshot_and_its_record_reaches_no_object(
    format, is_folder, kconsole_ns, kubectl
):
    kubectl.create(config_map(a="1"))
    out = "snap/" if is_folder else f"snap.{format}"
    kconsole_ns("describe", "cm", "secret/typo", "-o", format, "--out", out, code=1)
    kubectl("delete", "cm/settings")
    kubectl("apply", "-R", "-f", out)
    restored = kubectl.get("cm/settings")
    assert restored["data"] == {"a": "1"} and "kconsole" not in json.dumps(restored)


@pytest.mark.parametrize("format", ["yaml", "json"])
def test_only_kconsole_applies_a_withheld_value(format, kconsole_ns, kubectl, ns):
    def marked(*path):
        return {"annotations": {"kconsole/secret-fields": json.dumps([path])}}

    kiln = obj(f"{ns}.test/v1", "Kiln", "a", marked("spec", "key"), spec={"key": "s3cret"})
    settings = config_map("a", marked("data"), key="s3cret")
    kconsole_ns("apply", file(definition(f"{ns}.test"), kiln, settings), "--yes", "--no-wait")
    names, out = ("cm/a", f"kilns.{ns}.test/a"), f"snap.{format}"
    kconsole_ns("describe", *names, "--out", out)
    versions = list(map(kubectl.version, names))
    for command in ("apply", "apply --server-side --force-conflicts", "replace"):
        kubectl(*command.split(), "--validate=false", "-f", out, check=False)
    assert list(map(kubectl.version, names)) == versions
    kconsole_ns("plan", out, "--exit-code")
    kubectl("delete", *names)
    kubectl("create", "-f", out, check=False)
    assert list(map(kubectl.get, names)) == [None, None]
    kubectl("delete", "crd", f"kilns.{ns}.test", "--wait=false")


@pytest.mark.parametrize("earlier", ["sls", "yaml", "json"])
def test_a_folder_loses_what_is_gone_and_keeps_what_others_put_there(
    earlier, kconsole_ns, kubectl, ns
):
    kubectl.create(config_map("a"), config_map("b"), secret())
    describe = ("describe", "cm,secret", "--out", "snap/", "-o")
    kconsole_ns(*describe, earlier, "secret/typo", code=1)
    others = ["README.md", f"{ns}/configmap/mine.yaml", f"{ns}/configmap/copy.{earlier}"]
    write(f"snap/{others[0]}", "notes")
    file(config_map("mine"), name=f"snap/{others[1]}")
    shutil.copy(f"snap/{ns}/configmap/b.{earlier}", f"snap/{others[2]}")
    kubectl("delete", "cm/b", "secret/login")
    assert "--overwrite" in kconsole_ns(*describe, "yaml", code=2).err
    told = kconsole_ns(*describe, "yaml", "--overwrite").err
    assert f"{ns}/secret/login.{earlier}" in told
    assert set(files_in()) == {*others, f"{ns}/configmap/a.yaml"}
    assert not Path(f"snap/{ns}/secret").exists()


def test_a_folder_loses_nothing_that_was_not_read_or_not_looked_for(kconsole_ns, kubectl):
    kubectl.create(config_map(a="1"), secret())
    for kind in ("cm", "secret"):
        kconsole_ns("describe", kind, "--out", "snap/")
    before = files_in()
    kubectl.patch("cm/settings", {"data": {"a": "2"}})
    again = ("describe", "--out", "snap/", "--overwrite")
    rights = ("--kubeconfig", limited(kubectl, "get,list", "configmaps"))
    assert "could not be read this time" in kconsole_ns(*again, "cm,secret", *rights, code=1).err
    assert "does not look for" in kconsole_ns(*again, "cm", code=2).err
    assert files_in() == before


def test_a_selector_removes_the_files_of_what_is_gone_and_of_nothing_else(kconsole_ns, kubectl, ns):
    kubectl.create(*map(config_map, "abc"))
    kubectl("label", "cm/a", "cm/b", "team=shop")
    kconsole_ns("describe", "cm", "--out", "snap/")
    before = files_in()
    again = ("describe", "cm", "-l", "team=shop", "-o", "yaml", "--out", "snap/", "--overwrite")
    assert "configmap/c.sls, which this export does not look for" in kconsole_ns(*again, code=2).err
    assert files_in() == before
    kubectl("delete", "cm/b", "cm/c")
    kconsole_ns(*again)
    assert set(files_in()) == {f"{ns}/configmap/a.yaml"}


def test_a_folder_from_before_records_is_replaced_only_if_nothing_is_left(kconsole_ns, kubectl, ns):
    kubectl.create(config_map("a"))
    _, gone = (file(config_map(n), name=f"snap/{ns}/configmap/{n}.yaml") for n in "ab")
    again = ("describe", "cm", "-o", "yaml", "--out", "snap/", "--overwrite")
    assert f"{gone} may be left" in kconsole_ns(*again, code=2).err
    gone.unlink()
    kconsole_ns(*again)


@pytest.mark.parametrize("out", ["some.sls", "some.json", "some/"])
def test_diff_calls_nothing_added_or_removed_that_a_selector_left_out(out, kconsole_ns, kubectl):
    team = {"labels": {"app.kubernetes.io/teamName": "web"}}
    kubectl.create(config_map("kept", team), config_map("gone", team), config_map("other"))
    whole, empty = (out.replace("some", name) for name in ("whole", "empty"))
    kconsole_ns("describe", "cm", "--out", whole)
    kubectl("delete", "cm/gone")
    kconsole_ns("describe", "cm", "-l", "app.kubernetes.io/teamName == web", "--out", out)
    for sides, word in (((whole, out), "removed"), ((out, whole), "added")):
        ran = kconsole_ns("diff", *sides, code=1)
        assert f"/gone  {word}" in ran.out and f"\n1 {word} in what could be compared" in ran.out
        assert "label selector" in ran.err and "/other" in ran.err
    kconsole_ns("diff", out, out, "--exit-code")
    kconsole_ns("describe", "cm", "-l", "nobody", "--out", empty)
    assert "No differences in what" in kconsole_ns("diff", whole, empty, code=1).out


def test_a_selector_counts_only_for_its_own_export_in_a_folder(kconsole_ns, kubectl):
    kubectl.create(config_map("a", {"labels": {"team": "web"}}), secret())
    kconsole_ns("describe", "cm,secret", "--out", "old/")
    kubectl("delete", "secret/login")
    kconsole_ns("describe", "cm", "-l", "team", "--out", "new/")
    kconsole_ns("describe", "secret", "--out", "new/")
    assert kconsole_ns("diff", "old", "new").out.endswith("1 removed.\n")


def test_a_malformed_selector_is_one_error(kconsole_ns):
    ran = kconsole_ns("describe", "k8s.*", "-l", "team=web,tier in a", code=2)
    assert not ran.out and ran.err.count("\n") == 1 and "'tier in a'" in ran.err
