"""Which namespace the files' objects land in: `-n`, and `--into-namespace`."""

import pytest

import kconsole as library
from kconsole.engine import guard
from kconsole.model.errors import InputError
from kconsole.model.masking import encode_base64
from kconsole.model.selection import Selection
from kconsole.providers.kubernetes.objects.namespace_move import mentions, with_references_moved
from kconsole.settings import Rule
from kconsole.states import loading
from kconsole.workspace.namespaces import into_namespace
from kconsole.workspace.workspace import Workspace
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


def test_a_plan_leads_with_a_warning_if_nothing_lands_in_the_given_namespace(kconsole, kubectl, ns):
    path = file(namespace(ns), *(config_map(name, {"namespace": ns}) for name in "ab"))
    text = kconsole("plan", path, "-n", "staging").out
    assert text.startswith("! Warning: -n staging has no effect")
    assert ns in text.splitlines()[0]
    assert text.count("has no effect") == 1
    ran = kconsole("apply", path, "-n", "staging", "--yes", "-o", "json")
    assert all("-n staging has no effect" in each["notes"][0] for each in ran.results.values())
    assert "has no effect" in ran.err
    assert kubectl.get("cm/a")
    assert "Warning" not in kconsole("plan", path, "-n", ns).out


async def test_the_namespace_that_is_really_written_to_must_be_typed(ns):
    workspace = Workspace(Selection(namespace="staging"))
    plan = await workspace.plan(
        await workspace.load([str(file(config_map("a", {"namespace": ns})))])
    )
    await workspace.close()
    asked = guard.confirmations(plan, guard.Approvals(), lambda _: Rule())
    assert [each.name for each in asked] == [ns]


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
    told = kconsole("apply", f"all.{form}", "--into-namespace", copy, "--yes", "--no-wait").out
    assert told.startswith(f"! Warning: clusterrolebinding {ns}: cluster-scoped")
    assert f"text that names {ns} is not rewritten: data.url" in told
    assert f"the original's own volume {ns}" in told
    assert kubectl.get("rolebinding/view", "-n", copy)["subjects"][0]["namespace"] == copy
    assert kubectl.get("rolebinding/view")["subjects"] == subjects
    kconsole("plan", f"all.{form}", "--into-namespace", copy, "--exit-code")


async def test_python_moves_objects_that_name_no_namespace_too(ns):
    states = library.load(write("a.sls", "a: k8s.core.v1.config_map.present"))
    assert f"configmap {ns}/a" in str(await library.plan(states, into_namespace=ns))
