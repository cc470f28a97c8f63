"""Which namespace the files' objects land in: `-n`, and `--into-namespace`."""

import pytest

import kconsole as library
from kconsole.model.errors import InputError
from kconsole.model.masking import encode_base64
from kconsole.model.selection import Selection
from kconsole.providers.kubernetes.export.namespace_move import mentions, with_references_moved
from kconsole.states import loading
from kconsole.workspace.namespaces import into_namespace
from tests.support.objects import claim, config_map, file, namespace, obj, write
from tests.support.tables import table

RBAC = "rbac.authorization.k8s.io"
NAME_LABEL = "kubernetes.io/metadata.name"


@table(
    "build",
    {
        "subject": lambda ns: {"subjects": [{"kind": "ServiceAccount", "namespace": ns}]},
        "user": lambda ns: {"subjects": [{"name": f"system:serviceaccount:{ns}:shop"}]},
        "group": lambda ns: {"subjects": [{"name": f"system:serviceaccounts:{ns}"}]},
        "webhook": lambda ns: {"client_config": {"service": {"name": "shop", "namespace": ns}}},
        "claim": lambda ns: {"spec": {"claimRef": {"name": "data", "namespace": ns}}},
        "label": lambda ns: {"matchLabels": {NAME_LABEL: ns, "app": "shop"}},
        "expression": lambda ns: {"all": [{"key": NAME_LABEL, "values": ["other", ns]}]},
        "affinity": lambda ns: {"term": {"namespaces": [ns]}},
        "injector": lambda ns: {"annotations": {"cert-manager.io/inject-ca-from": f"{ns}/shop"}},
    },
)
def test_a_reference_follows_its_namespace(build):
    assert with_references_moved(build("shop"), "shop", "copy") == build("copy")


@table(
    "body",
    {
        "data": {"data": {"namespace": "shop", "name": "x"}},
        "label": {"labels": {"namespace": "shop", "name": "x"}},
        "other selector": {"all": [{"key": "app", "values": ["shop"]}]},
        "another system's": {"vault": {"namespace": "shop"}},
        "longer name": {"subjects": [{"name": "system:serviceaccounts:shop-2"}]},
    },
)
def test_what_only_looks_like_a_reference_stays(body):
    assert with_references_moved(body, "shop", "copy") == body


@table(
    "body, found",
    {
        "host": (config_map(url="http://db.shop.svc.cluster.local"), True),
        "short host": (config_map(url="db.shop:5432"), True),
        "flag": (config_map(args="--namespace=shop"), True),
        "setting": (config_map(WATCH_NAMESPACE="shop"), True),
        "secret": (obj("v1", "Secret", "x", data={"url": encode_base64("db.shop.svc")}), True),
        "same word": (config_map(app="shop"), False),
        "public host": (config_map(url="www.shop.example"), False),
    },
)
def test_text_that_means_the_namespace_is_found(body, found):
    assert bool(list(mentions(body, "shop"))) is found


def test_several_namespaces_or_a_bad_name_cannot_be_moved():
    states = loading.load([str(file(namespace("a"), config_map(metadata={"namespace": "b"})))], ())
    with pytest.raises(InputError, match=r"several: a \(app.yaml:1\), b \(app.yaml:\d+\)"):
        into_namespace(states, Selection(into_namespace="c"))
    with pytest.raises(InputError, match="'C/d' cannot be a namespace"):
        into_namespace(states[:1], Selection(into_namespace="C/d"))


def test_snapshots_of_two_namespaces_can_be_compared(kconsole):
    sides = [
        file(namespace(ns), config_map(metadata={"namespace": ns}), name=f"{ns}.yaml")
        for ns in "ab"
    ]
    assert "No differences" in kconsole("diff", *sides, "--into-namespace", "a").out


@pytest.mark.parametrize("command", [["plan"], ["apply", "--yes"], ["delete", "--yes"]])
def test_files_that_name_another_namespace_than_n_are_refused(command, kconsole, kubectl, ns):
    kubectl.create(config_map("a", {"namespace": ns}, v="live"))
    path = file(config_map("free"), config_map("a", {"namespace": ns}, v="file"))
    said = kconsole(*command, path, "-n", "default", code=1).err
    assert f"configmap {ns}/a is in the namespace '{ns}', and -n says 'default'" in said
    assert "--into-namespace default" in said
    assert kubectl.get("cm/a")["data"] == {"v": "live"}
    assert kubectl.get("cm/free", "-n", "default") is None
    kconsole("plan", path, "-n", ns)


def test_one_object_in_the_namespace_of_n_does_not_excuse_the_others(kconsole, kubectl, ns):
    path = file(config_map("a", {"namespace": ns}), config_map("b", {"namespace": "default"}))
    assert "split the files" in kconsole("apply", path, "-n", ns, "--yes", code=1).err
    kconsole("plan", path)
    kconsole("plan", path, "-n", ns, "--app", "spans")


async def test_python_is_refused_in_the_same_way(ns):
    states = library.load(config_map("a", {"namespace": ns}))
    with pytest.raises(library.KconsoleError, match="--into-namespace"):
        await library.plan(states, namespace="staging", absent=True)


@pytest.mark.parametrize("form", ["sls", "yaml"])
def test_a_snapshot_is_copied_into_another_namespace(form, kconsole, kubectl, ns):
    copy, role = f"{ns}-copy", {"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"}
    subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": ns}]
    kubectl.create(
        config_map(url=f"db.{ns}.svc"),
        claim(volumeName=ns, storageClassName=""),
        obj(f"{RBAC}/v1", "RoleBinding", "view", roleRef=role, subjects=subjects),
        obj(f"{RBAC}/v1", "ClusterRoleBinding", ns, roleRef=role, subjects=subjects),
    )
    kinds = (f"ns/{ns}", "cm,pvc,rolebinding", f"clusterrolebinding/{ns}")
    kconsole("describe", *kinds, "-n", ns, "--out", f"all.{form}")
    copying = ("apply", f"all.{form}", "--into-namespace", copy, "--yes", "--no-wait")
    refusal = kconsole(*copying, code=1).err
    assert f"clusterrolebinding {ns} needs consent (--confirm change-original)" in refusal
    told = kconsole(*copying, "--confirm", "change-original").out
    assert f"text that names {ns} is not rewritten: data.url" in told
    assert f"the original's own volume {ns}" in told
    assert kubectl.get("rolebinding/view", "-n", copy)["subjects"][0]["namespace"] == copy
    assert kubectl.get("rolebinding/view")["subjects"] == subjects
    kconsole("plan", f"all.{form}", "--into-namespace", copy, "--exit-code")


async def test_python_moves_objects_that_name_no_namespace_too(ns):
    states = library.load(write("a.sls", "a: k8s.core.v1.config_map.present"))
    assert f"configmap {ns}/a" in str(await library.plan(states, into_namespace=ns))
