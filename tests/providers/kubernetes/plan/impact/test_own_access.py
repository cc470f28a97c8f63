"""A plan that takes away the user's own access says so, and never strands a replace."""

import json

import pytest

from tests.support.kubectl import kubeconfig, limited
from tests.support.objects import config_map, file, job, namespace, obj
from tests.support.running import consenting

RBAC = "rbac.authorization.k8s.io"


def role(name, *resources, verbs=("*",)):
    rule = {"apiGroups": ["", RBAC], "resources": list(resources), "verbs": list(verbs)}
    return obj(f"{RBAC}/v1", "Role", name, rules=[rule])


def binding(name, role_name, *users, kind="Role"):
    return obj(
        f"{RBAC}/v1",
        "RoleBinding",
        name,
        roleRef={"apiGroup": RBAC, "kind": kind, "name": role_name},
        subjects=[{"apiGroup": RBAC, "kind": "User", "name": user} for user in users],
    )


@pytest.fixture
def as_dana(kconsole_ns, kubectl):
    """Return `kconsole` for a user with no rights but those that the test binds."""
    admin = json.loads(kubectl.box.kubeconfig.read_text())["users"][0]["user"]
    path = kubeconfig(kubectl, "dana", user=admin | {"as": "dana"})
    return lambda *arguments, **more: kconsole_ns(*arguments, "--kubeconfig", path, **more)


def test_replacing_ones_only_binding_is_refused_until_another_gives_the_rights(as_dana, kubectl):
    kubectl.create(role("lead", "*"), role("deputy", "*"), binding("a-team", "lead", "dana"))
    kubectl.wait_until_allowed("dana", "get", "rolebindings")
    path = file(binding("a-team", "deputy", "dana"))
    refused = as_dana("apply", path, "--yes", "--replace", code=1)
    assert "your own rights come from it" in refused.text
    assert kubectl.get("rolebinding/a-team")["roleRef"]["name"] == "lead"
    kubectl.create(binding("z-spare", "lead", "dana"))
    assert "your own" not in as_dana("apply", path, "--yes", "--replace").text


def test_a_replace_is_refused_if_the_rights_left_could_not_grant_the_new_role(as_dana, kubectl):
    kubectl.create(
        role("clerk", "roles", "rolebindings", verbs=("get", "list", "create", "patch", "delete")),
        role("reader", "secrets", verbs=("get",)),
        role("writer", "secrets"),
        binding("clerk", "clerk", "dana"),
        binding("secrets", "writer", "dana"),
    )
    kubectl.wait_until_allowed("dana", "delete", "secrets")
    refused = as_dana("plan", file(binding("secrets", "reader", "dana")), code=1)
    assert "your own rights come from it" in refused.text


def test_a_replace_is_refused_without_the_right_to_delete(kconsole_ns, kubectl):
    kubectl.create(job())
    path = limited(kubectl, "get,create,patch", "jobs")
    plan = kconsole_ns("plan", file(job(image="migrate:2")), "--kubeconfig", path, code=1)
    assert "you may not delete it" in plan.text


def test_losing_ones_own_access_needs_consent(as_dana, kconsole_ns, kubectl):
    own, other = binding("team", "lead", "dana"), binding("guests", "lead", "eli")
    kubectl.create(role("lead", "*"), own, other)
    kubectl.wait_until_allowed("dana", "get", "rolebindings")
    for arguments in (
        ("delete", file(own, name="binding.yaml"), "--test"),
        ("delete", file(role("lead", "*"), name="role.yaml"), "--test"),
        ("plan", file(binding("team", "lead", "eli"), name="subjects.yaml")),
        ("plan", file(role("lead", "pods"), name="rules.yaml")),
    ):
        assert "your own access" in as_dana(*arguments).out
        assert "your own" not in kconsole_ns(*arguments).out
    assert "your own" not in as_dana("delete", file(other), "--test").out
    assert (
        "your own access" in consenting(as_dana, "delete", "binding.yaml", "--yes", "--no-wait").out
    )
    assert kubectl.get("rolebinding/team") is None


def test_a_role_that_the_user_cannot_read_counts_too(as_dana, kubectl):
    own = binding("a-team", "admin", "dana", kind="ClusterRole")
    kubectl.create(own, binding("viewers", "view", "dana", kind="ClusterRole"))
    kubectl.wait_until_allowed("dana", "get", "rolebindings")
    assert "you lose the ClusterRole admin" in as_dana("delete", file(own), "--test").out
    demoted = file(binding("a-team", "edit", "dana", kind="ClusterRole"), name="edit.yaml")
    assert "your own rights come from it" in as_dana("plan", demoted, code=1).text
    kubectl.create(binding("z-spare", "admin", "dana", kind="ClusterRole"))
    assert "your own" not in as_dana("delete", file(own), "--test").out
    assert "your own" not in as_dana("plan", demoted).text


def test_deleting_ones_own_account_or_its_namespace_is_a_warning(kconsole_ns, kubectl, ns):
    path = limited(kubectl, "get,delete", "serviceaccounts,namespaces")
    for target in (obj("v1", "ServiceAccount", "limited"), namespace(ns)):
        plan = kconsole_ns("delete", file(target), "--test", "--kubeconfig", path)
        assert "lose all access" in plan.out


def test_a_plan_that_takes_no_access_asks_for_no_review(kconsole_ns, kubectl):
    kubectl.create(config_map(a="1"), role("lead", "pods"), binding("team", "lead", "dana"))
    path = file(config_map(a="2"), role("lead", "*"), binding("team", "lead", "dana", "eli"))
    log = kconsole_ns("plan", path, "--debug").err
    assert ("/rolebindings/team" in log, "selfsubject" in log) == (True, False)
