"""`kconsole rollback`, beside `kubectl rollout undo`."""

import time

import pytest

from kconsole.providers.kubernetes.ownership.authorship import SAME_MOMENT_SECONDS
from tests.support.incidents import reads
from tests.support.objects import config_map, deployment, workload
from tests.support.running import install_chart


def template(kubectl, name):
    found = kubectl.get(name)["spec"]["template"]
    return found | {"metadata": found["metadata"] | {"labels": None}}


def roll(kubectl, name, *command):
    kubectl(*command)
    kubectl("rollout", "status", name, "--timeout=90s")


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_a_named_revision_gives_the_template_that_kubectl_does(kind, kubectl, kconsole_ns):
    ours, theirs = f"{kind.lower()}/ours", f"{kind.lower()}/theirs"
    first = {"args": ["--a"], "env": [{"name": "A", "value": "1"}]}
    sidecar = {"spec": {"template": {"spec": {"containers": [{"name": "side", "image": "s:1"}]}}}}
    for name in (ours, theirs):
        kubectl.apply(workload(kind, name.partition("/")[2], "web:1", first))
        kubectl("rollout", "status", name)
        roll(kubectl, name, "set", "env", name, "A-", "B=2")
        roll(kubectl, name, "patch", name, "-p", str(sidecar).replace("'", '"'))
        roll(kubectl, name, "rollout", "restart", name)
    for revision in (1, 3):
        kconsole_ns("rollback", ours, "--to-revision", revision, "--yes")
        roll(kubectl, theirs, "rollout", "undo", theirs, f"--to-revision={revision}")
        assert template(kubectl, ours) == template(kubectl, theirs)
    assert len(template(kubectl, ours)["spec"]["containers"]) == 2


def test_by_default_it_passes_over_a_revision_that_never_served(kubectl, kconsole_ns):
    kubectl.create(deployment(replicas=2))
    kubectl("rollout", "status", "deploy/web")
    for revision, image in enumerate(("web:bad", "web:crash"), 2):
        kubectl("set", "image", "deploy/web", f"app={image}")
        kubectl.wait("deploy/web", f"jsonpath={{.status.observedGeneration}}={revision}")
    named = kconsole_ns("rollback", "deploy/web", "--to-revision", 2, "--test").text
    assert "revision 1 has ready pods" in named
    told = kconsole_ns("rollback", "deploy/web", "--yes").text
    assert "revision 1 still has 2 ready pods" in told
    assert "! restarts" not in told
    assert kubectl.container()["image"] == "web:1"
    kconsole_ns("undo", "--yes", "--no-wait")
    assert kubectl.container()["image"] == "web:crash"


def test_a_stateful_set_that_hangs_on_a_pod_serves_again(kubectl, kconsole_ns):
    kubectl.create(workload("StatefulSet", "db", "db:1", replicas=2))
    kubectl("rollout", "status", "sts/db")
    kubectl("set", "image", "sts/db", "app=db:bad")
    kubectl.wait("sts/db", "jsonpath={.status.updatedReplicas}=1")
    assert "would never be replaced" in kconsole_ns("rollback", "sts/db", "--yes").text
    assert kubectl.get("sts/db")["status"]["readyReplicas"] == 2


def test_it_says_what_it_cannot_tell_and_who_will_put_the_change_back(kubectl, kconsole_ns):
    for image in ("web:1", "web:2"):
        install_chart(kubectl, deployment(image=image))
        kubectl("rollout", "status", "deploy/web")
    told = kconsole_ns("rollback", "deploy/web", "--test").text
    assert "cannot tell whether revision 1 served" in told
    assert "Helm" in told
    assert kubectl.container()["image"] == "web:2"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["deploy/web"], "no earlier revision"),
        (["deploy/web", "--to-revision=7"], "has no revision 7. It has: 1."),
        (["deploy/wbe"], "wbe"),
        (["web"], "is not KIND/NAME"),
        (["sa/default"], "revisions"),
    ],
)
def test_what_cannot_be_rolled_back_is_said(arguments, message, kubectl, kconsole_ns):
    kubectl.create(deployment())
    kubectl("rollout", "status", "deploy/web")
    ran = kconsole_ns("rollback", *arguments, "--yes", code=None)
    assert ran.code in (1, 2)
    assert message in ran.err


def test_it_names_the_configuration_that_does_not_go_back(kubectl, kconsole_ns, ns):
    uses = reads("configMap", "settings")
    install_chart(kubectl, config_map(mode="a"), deployment(container=uses))
    kubectl("rollout", "status", "deploy/web")
    time.sleep(SAME_MOMENT_SECONDS + 2)  # Writes any closer count as one release.
    roll(kubectl, "deploy/web", "set", "image", "deploy/web", "app=web:2")
    assert "does not go back" not in kconsole_ns("rollback", "deploy/web", "--test").out
    kubectl.patch("cm/settings", {"data": {"mode": "b"}})
    told = kconsole_ns("rollback", "deploy/web", "--test").out
    assert f"configmap {ns}/settings was changed by kubectl-patch after revision 1" in told
