"""What a plan calls verified, unchanged or refused is so."""

import json

import pytest

from tests.support.kubectl import limited
from tests.support.objects import (
    config_map,
    definition,
    deployment,
    file,
    job,
    obj,
    secret,
    service,
    write,
)

WRITE = r"^(PATCH|DELETE) .*(?<! dry)$"


def quota(**hard):
    return obj("v1", "ResourceQuota", "cap", spec={"hard": hard})


def install_quota(kubectl, resource, limit):
    kubectl.apply(quota(**{resource: limit}))
    kubectl.wait("quota/cap", "jsonpath={.status.used}")


def pod(**container):
    return obj("v1", "Pod", "p", spec={"containers": [{"name": "a", "image": "a:1", **container}]})


def test_no_port_that_a_dry_run_allocates_is_written(kconsole_ns, kubectl):
    kubectl.apply(service(ports=[{"name": "a", "port": 80}]))
    ports = [{"name": "a", "port": 80}, {"name": "b", "port": 81}]
    path = file(service(ports=ports, type="LoadBalancer", externalTrafficPolicy="Local"))
    assert "differs" not in kconsole_ns("apply", path, "--yes").text
    assert len({port["nodePort"] for port in kubectl.get("svc/web")["spec"]["ports"]}) == 2
    kconsole_ns("plan", path, "--exit-code")


def test_a_secret_that_kubectl_applied_is_still_pruned_after_an_undo(kconsole_ns, kubectl):
    kubectl.apply(secret(a="1", b="2"))
    labelled = secret(a="1", b="2") | {"metadata": {"name": "login", "labels": {"x": "y"}}}
    kconsole_ns("apply", file(labelled), "--yes")
    kconsole_ns("undo", "--yes")
    kconsole_ns("apply", file(secret(a="1")), "--yes")
    assert list(kubectl.get("secret/login")["data"]) == ["a"]


def test_a_full_quota_does_not_refuse_a_replace(kconsole_ns, kubectl):
    kubectl.create(job())
    install_quota(kubectl, "count/jobs.batch", "1")
    kconsole_ns("apply", file(job(image="migrate:2")), "--yes", "--replace")
    assert kubectl.container("job/migrate")["image"] == "migrate:2"


def test_a_write_follows_the_quota_that_is_raised_enough_for_it(kconsole_ns, kubectl):
    install_quota(kubectl, "secrets", "0")
    unchanged = file(secret(), quota(secrets="0", pods="5"))
    assert "exceeded quota" in kconsole_ns("plan", unchanged, code=1).text
    assert "not verified" in kconsole_ns("apply", file(secret(), quota(secrets="1")), "--yes").text
    assert kubectl.get("secret/login")


def test_a_write_follows_the_delete_that_frees_its_node_port(kconsole_ns, kubectl):
    kubectl.create(service("old", type="NodePort"))
    port = kubectl.get("svc/old")["spec"]["ports"][0]["nodePort"]
    new = file(service("new", [{"port": 80, "nodePort": port}], type="NodePort"))
    assert "already allocated" in kconsole_ns("plan", new, code=1).text
    kconsole_ns("apply", new, write("old.sls", "old: k8s.core.v1.service.absent"), "--yes")
    assert kubectl.get("svc/new")["spec"]["ports"][0]["nodePort"] == port


def test_only_a_change_of_the_pod_security_level_excuses_a_violation(kconsole_ns, kubectl, ns):
    def namespace(level, **labels):
        labels["pod-security.kubernetes.io/enforce"] = level
        return obj("v1", "Namespace", ns, {"labels": labels})

    kubectl.apply(namespace("restricted"))
    kubectl.wait("serviceaccount/default", "create")
    refused = file(
        pod(envFrom=[{"configMapRef": {"name": "p"}}]),
        config_map("p"),
        namespace("restricted", a="b"),
    )
    assert "violates PodSecurity" in kconsole_ns("plan", refused, code=1).text
    kconsole_ns("apply", file(pod(), namespace("baseline")), "--yes", "--no-wait")
    assert kubectl.get("pod/p")


@pytest.mark.parametrize("verbs", ["create", "get,create"])
def test_creating_needs_only_the_right_to_create(verbs, kconsole_ns, kubectl):
    env = [{"name": "A", "value": "1"}]
    first = file(config_map(a="1", b="2"), deployment(replicas=0, container={"env": env}))
    user = ("--kubeconfig", limited(kubectl, verbs), "--no-wait")
    assert "not verified" not in kconsole_ns("apply", first, "--yes", *user).text
    kconsole_ns("plan", first, "--exit-code")
    kconsole_ns("apply", file(config_map(a="1"), deployment(replicas=0)), "--yes")
    assert kubectl.get("cm/settings")["data"] == {"a": "1"}
    assert "env" not in kubectl.container()


@pytest.mark.parametrize(
    "answer",
    [b"{}", b"<html>Sign in</html>", json.dumps(config_map("other")).encode()],
    ids=["empty", "html", "other"],
)
def test_an_answer_that_is_not_the_object_is_no_success(answer, kconsole_ns, proxy, kubectl):
    kubectl.create(config_map(a="1"))
    path = file(config_map(a="2"))
    for match, command in (
        ("GET .*/configmaps/", ("plan", path)),
        ("GET .*/configmaps", ("describe", "cm")),
        (" dry$", ("plan", path)),
        (" dry$", ("delete", path, "--test")),
        (WRITE, ("apply", path, "--yes")),
        (WRITE, ("delete", path, "--yes", "--no-wait")),
    ):
        proxy.fail(match, answer, times=99)
        told = kconsole_ns(*command, "--kubeconfig", proxy.kubeconfig, code=1).text
        assert "The answer is not" in told
        proxy.stop_failing()


def test_a_proxys_404_to_a_delete_is_reported_as_it_is(kconsole_ns, proxy, kubectl):
    kubectl.create(config_map())
    for match in (WRITE, " dry$"):
        proxy.fail(match, 404, times=99)
        arguments = ("delete", file(config_map()), "--yes", "--kubeconfig", proxy.kubeconfig)
        assert "HTTP 404: proxy says no" in kconsole_ns(*arguments, code=1).text
        proxy.stop_failing()


def test_the_servers_warnings_on_reads_are_shown(kconsole_ns, kubectl, ns):
    crd = definition(f"{ns}.test", deprecated=True, deprecationWarning="kilns are going")
    kiln = obj(f"{ns}.test/v1", "Kiln", "k")
    kconsole_ns("apply", file(crd, kiln), "--yes", "--no-wait")
    assert "kilns are going" in kconsole_ns("describe", f"kilns.{ns}.test").err
    unchanged = write("same.sls", f"k: k8s.{ns}_test.v1.kiln.absent")
    assert "kilns are going" in kconsole_ns("plan", unchanged).text
