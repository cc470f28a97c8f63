"""What a scan asks of the server, and what it does with few rights."""

import asyncio
import json
import time
from contextlib import aclosing

import pytest

from kconsole.model.problem import Severity
from kconsole.model.selection import Selection
from kconsole.providers.kubernetes.problems import logs, scan
from kconsole.workspace.workspace import Workspace
from tests.support.incidents import kiln, not_ready, reads, volume
from tests.support.kubectl import limited
from tests.support.objects import definition, deployment, secret, service


def roots(problems):
    return {(each.subject.name, each.reason) for each in problems}


def entries_of(ran):
    return [(each["subject"]["name"], each["reason"]) for each in json.loads(ran.out)]


def wait_for_pod(kubectl, reason):
    kubectl.wait("deploy/web", "jsonpath={.status.replicas}=1")
    waiting = "jsonpath={.status.containerStatuses[0].state.waiting.reason}"
    kubectl("wait", "pod", "-l", "app=web", f"--for={waiting}={reason}", "--timeout=90s")


@pytest.fixture
def broken_kiln(kubectl, ns):
    """Create a custom resource that has failed, of a kind of this test's own; yield its group."""
    group = f"{ns}.example.com"
    kubectl.create(definition(group))
    kubectl.wait(f"crd/kilns.{group}", "condition=Established")
    kubectl.create(kiln(not_ready("FiringFailed")) | {"apiVersion": f"{group}/v1"})
    yield group
    kubectl("delete", "crd", f"kilns.{group}", "--wait=false")


async def until(reports, is_reached):
    async for report in reports:
        if is_reached(roots(report.found)):
            return report
    raise AssertionError("the watch ended")


@pytest.mark.parametrize("light", [True, False])
async def test_a_watch_follows_the_cluster_and_spares_secrets_and_custom_kinds(
    light, kubectl, ns, proxy, broken_kiln
):
    kubectl.create(
        secret(user="ann"),
        secret("other", user="bob"),
        deployment(container=reads("secret", "login", key="pw")),
        deployment("well", container=reads("secret", "other", key="user")),
    )
    custom = set() if light else {("kiln", "FiringFailed")}
    workspace = Workspace(Selection(str(proxy.kubeconfig)))
    target = await workspace.targets.open()
    async with aclosing(target.watch_problems(ns, light=light)) as reports:
        await until(reports, lambda seen: seen == {("login", "MissingKey"), *custom})
        kubectl.apply(secret(pw="x"), service("lost"))
        await until(reports, lambda seen: seen == {("lost", "NoPodsSelected"), *custom})
        kubectl("delete", "secret", "other")
        report = await until(reports, lambda seen: ("other", "Missing") in seen)
    await workspace.close()
    assert "secrets" not in {line for each in report.problems for line in each.evidence}
    of_secrets = [pair for pair in proxy.accepted if "/secrets?" in pair[0]]
    assert any("watch=" in line for line, _ in of_secrets)
    assert all("as=PartialObjectMetadata" in a and "," not in a for _, a in of_secrets)
    assert proxy.count("/secrets/login")
    assert not proxy.count("/secrets/other")
    assert bool(proxy.count(f"{broken_kiln}/.*kilns")) is not light
    assert not proxy.count("example.com/.*watch=")


async def test_a_light_watch_gives_up_on_many_objects_before_it_lists_them(ns, proxy, monkeypatch):
    monkeypatch.setattr(scan, "LIGHT_SCAN_LIMIT", 10)
    workspace = Workspace(Selection(str(proxy.kubeconfig)))
    target = await workspace.targets.open()
    assert [report async for report in target.watch_problems(ns, light=True)] == []
    await workspace.close()
    assert proxy.count("/pods") == proxy.count(r"/pods\?limit=1$") == 1


def test_a_log_line_masks_what_the_pods_workload_marks_as_secret(kubectl, kconsole_ns):
    place = ["spec", "template", "spec", "containers", {"name": "app"}, "env"]
    marked = {"annotations": {"kconsole/secret-fields": json.dumps([[*place, 0, "value"]])}}
    env = [{"name": "SOURCE", "value": "/etc/app/config"}]  # A simulated crash logs this.
    kubectl.create(deployment(image="web:crash", container={"env": env}, metadata=marked))
    kubectl.wait("deploy/web", "jsonpath={.status.replicas}=1")
    last_restart = "jsonpath={.status.containerStatuses[0].restartCount}=3"
    kubectl("wait", "pod", "-l", "app=web", f"--for={last_restart}", "--timeout=90s")
    wait_for_pod(kubectl, "CrashLoopBackOff")
    assert "log: fatal: cannot open (hidden): no such file" in kconsole_ns("problems").out


def test_a_failed_pull_masks_the_image_that_the_workload_marks_as_secret(kubectl, kconsole_ns):
    place = ["spec", "template", "spec", "containers", {"name": "app"}, "image"]
    marked = {"annotations": {"kconsole/secret-fields": json.dumps([place])}}
    kubectl.create(deployment(image="zebra.example.com/zebra/app:bad", metadata=marked))
    wait_for_pod(kubectl, "ImagePullBackOff")
    for form in ((), ("-o", "json"), ("-o", "markdown")):
        out = kconsole_ns("problems", *form).out
        assert "cannot pull its image" in out
        assert "zebra" not in out


async def test_errors_are_withdrawn_once_the_log_is_quiet(kubectl, ns, proxy, monkeypatch):
    def is_error(report):
        return any(each.severity is Severity.ERROR for each in report.found)

    monkeypatch.setattr(logs, "_FRESH_SECONDS", 0)
    env = [{"name": "ORDERS", "value": f"http://orders.{ns}.svc"}]
    kubectl.start(deployment(container={"env": env}))
    proxy.fail(r"/log\?", f"error: lookup orders.{ns}.svc: no such host\n".encode(), times=999)
    workspace = Workspace(Selection(str(proxy.kubeconfig)))
    target = await workspace.targets.open()
    async with asyncio.timeout(45), aclosing(target.watch_problems(ns, light=False)) as reports:
        await anext(each async for each in reports if is_error(each))
        proxy.stop_failing()
        proxy.fail(r"/log\?", b"", times=999)
        kubectl.create(service())  # Any change prompts another report.
        report = await anext(each async for each in reports if not is_error(each))
    await workspace.close()
    assert ("web", "WrongAddress") in roots(report.found)


def test_a_user_of_one_namespace_gets_its_problems_and_is_told_the_rest(kubectl, ns, kconsole):
    kubectl.create(deployment(container=reads("secret", "login")))
    wait_for_pod(kubectl, "CreateContainerConfigError")
    path = limited(kubectl, "get,list")
    config = json.loads(path.read_text())
    config["contexts"][0]["context"]["namespace"] = ns
    path.write_text(json.dumps(config))
    for scope in ((), ("-n", ns)):
        ran = kconsole("problems", "--kubeconfig", path, "-o", "json", *scope)
        first, *others = entries_of(ran)
        assert (first, set(others), ran.err) == (("login", "Missing"), {("", "NotChecked")}, "")
    text = kconsole("problems", "--kubeconfig", path).out
    assert f"you may list them only in '{ns}': configmaps, deployments, pods" in text
    assert "1 error in what could be read" in text
    refused = kconsole("problems", "--kubeconfig", path, "-n", "default", code=1)
    assert "Nothing could be checked" in refused.err


async def test_a_user_of_one_namespace_is_told_so_again_once_a_lost_watch_is_back(ns, proxy):
    async def until_said(words):
        async for report in reports:
            if any(words in each.message for each in report.problems):
                return
        raise AssertionError("the watch ended")

    proxy.fail(r"/api/v1/pods\?", 403, times=99)
    workspace = Workspace(Selection(str(proxy.kubeconfig)))
    target = await workspace.targets.open()
    async with aclosing(target.watch_problems("", light=False)) as reports:
        await until_said("you may list them only in")
        proxy.fail(r"/namespaces/[^/]+/pods\?", 500, times=99)
        proxy.cut_streams()
        await until_said("the connection to it is lost")
        proxy.stop_failing()
        await until_said("you may list them only in")
    await workspace.close()


def test_a_namespace_that_does_not_exist_is_not_called_well(cluster, kconsole):
    told = kconsole("problems", "-n", "shpo").out
    assert "it does not exist: Namespace shpo" in told and "no problems" not in told
    gate = kconsole("problems", "-n", "shpo", "--exit-code", "-o", "json", code=1)
    assert entries_of(gate) == [("", "NotChecked")]


@pytest.mark.parametrize(("kind", "status"), [("jobs", 403), ("pods", 404), ("secrets", 500)])
def test_a_gate_fails_if_an_error_could_lie_in_what_was_not_read(kind, status, proxy, kconsole_ns):
    proxy.fail(rf"/{kind}\?", status, times=99)
    told = kconsole_ns("problems", "--kubeconfig", proxy.kubeconfig, "--exit-code", code=1).out
    assert kind in told and "the check is incomplete" in told and "no problems" not in told


def test_an_error_outranks_what_was_not_read(kubectl, proxy, kconsole_ns):
    kubectl.create(deployment(container=reads("secret", "login")))
    wait_for_pod(kubectl, "CreateContainerConfigError")
    proxy.fail(r"/jobs\?", 403)
    kconsole_ns("problems", "--kubeconfig", proxy.kubeconfig, "--exit-code", code=3)


def test_a_gate_passes_for_a_viewer_of_the_namespace_and_no_further(kubectl, ns, kconsole):
    kubectl.wait("sa/default", "create")
    kubectl("create", "rolebinding", "viewer", "--clusterrole=view", f"--user={ns}")
    kubectl.wait_until_allowed(ns, "list", "pods")
    gate = ("problems", "--exit-code", "--as", ns)
    assert "no problems in what could be read" in kconsole(*gate, "-n", ns).out
    kconsole(*gate, code=1)


def test_a_missing_namespace_fails_a_gate_that_may_not_list_namespaces(proxy, kconsole):
    proxy.fail(r"/namespaces\?", 403)
    gate = ("problems", "--kubeconfig", proxy.kubeconfig, "--exit-code")
    assert "may not exist: Namespace shpo" in kconsole(*gate, "-n", "shpo", code=1).out


def test_a_list_that_fails_is_said_and_makes_nothing_missing(kubectl, proxy, kconsole_ns):
    kubectl.create(secret(), deployment(pod=volume(secret={"secretName": "login"})))
    proxy.fail("/secrets", 404)
    ran = kconsole_ns("problems", "--kubeconfig", proxy.kubeconfig, "--exit-code")
    assert "Not checked, since the list failed" in ran.out


def test_ages_are_measured_on_the_servers_clock(kubectl, kconsole_ns, monkeypatch):
    kubectl.create(deployment(image="web:slow"))
    wait_for_pod(kubectl, "ContainerCreating")
    real_time = time.time
    monkeypatch.setattr(time, "time", lambda: real_time() + 3600)
    assert "no problems" in kconsole_ns("problems").out


def test_a_degraded_add_on_is_listed_once_a_region_is_chosen(cluster, aws, kconsole):
    addon = {"clusterName": aws.cluster, "addonName": "coredns"}
    aws.eks.create_addon(**addon, tags={"sandbox": "degraded"})
    while aws.addon()["status"] != "DEGRADED":  # Until the test's own time limit.
        time.sleep(0.05)
    aws.install("kube-proxy")
    region = aws.eks.meta.region_name
    found = json.loads(kconsole("problems", "--region", region, "-o", "json").out)
    (entry,) = (each for each in found if each["subject"]["namespace"] == aws.cluster)
    assert (entry["subject"]["name"], entry["reason"]) == ("coredns", "Degraded")
    assert aws.cluster not in kconsole("problems").out
