"""OpenShift's DeploymentConfig and Project, served as custom resources."""

import json

from tests.support.kubectl import kubeconfig
from tests.support.objects import definition, deployment, file, obj


def test_a_deployment_config_has_a_waiter_and_variables(kconsole_ns, kubectl):
    kconsole_ns(
        "apply",
        file(definition("apps.openshift.io", "DeploymentConfig", subresources={"status": {}})),
        "--yes",
    )
    path = file(
        obj(
            "v1",
            "DeploymentConfig",
            "web",
            spec={"replicas": 2, "template": deployment()["spec"]["template"]},
        )
    )
    assert (
        kconsole_ns("apply", path, "--yes", "--timeout", 1, "-o", "json", code=1).only["outcome"]
        == "timeout"
    )
    status = {"observedGeneration": 1, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2}
    kubectl.patch("deploymentconfig/web", {"status": status}, "--subresource=status")
    kconsole_ns("apply", path, "--yes")
    kconsole_ns("env", "dc/web", "A=1", "--yes", "--no-wait")
    assert kconsole_ns("env", "dc/web").out == "A=1\n"


def test_a_project_is_requested_where_it_may_not_be_created(kconsole_ns, kubectl, ns):
    group = "project.openshift.io"
    request = definition(group, "ProjectRequest", scope="Cluster")
    request["spec"]["versions"][0]["schema"]["openAPIV3Schema"][
        "x-kubernetes-preserve-unknown-fields"
    ] = True
    kconsole_ns("apply", file(definition(group, "Project", scope="Cluster"), request), "--yes")
    kubectl("create", "clusterrole", ns, "--verb=create", f"--resource=projectrequests.{group}")
    kubectl("create", "clusterrole", f"{ns}-list", "--verb=list", f"--resource=projects.{group}")
    for role in (ns, f"{ns}-list"):
        kubectl("create", "clusterrolebinding", role, f"--clusterrole={role}", "--user=developer")
    kubectl.wait_until_allowed("developer", "list", f"projects.{group}")
    token = json.loads(kubectl.box.kubeconfig.read_text())["users"][0]["user"]
    developer = kubeconfig(kubectl, "developer", user=token | {"as": "developer"})
    project = obj("v1", "Project", ns, {"annotations": {"openshift.io/display-name": "Mine"}})
    assert (
        "through a ProjectRequest"
        in kconsole_ns("apply", file(project), "--yes", "--kubeconfig", developer).out
    )
    assert kubectl.get(f"projectrequest/{ns}")["displayName"] == "Mine"
    kconsole_ns("apply", file(obj("v1", "Project", f"{ns}-direct")), "--yes")
    assert kubectl.get(f"project/{ns}-direct")
