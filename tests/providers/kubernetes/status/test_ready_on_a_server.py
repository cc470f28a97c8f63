"""A run claims ready only on evidence. The tests play the controllers that the sandbox lacks."""

import json
import re
import time
from contextlib import aclosing

import pytest

from kconsole import settings
from kconsole.model.health import Readiness
from kconsole.model.resource import Query
from kconsole.model.result import Outcome, Progress
from kconsole.model.selection import Selection
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.status.judge import RULES_BY_KIND
from kconsole.workspace.kind_names import find_kind
from kconsole.workspace.workspace import Workspace
from tests.support.objects import claim, definition, file, job, obj, service, workload, write

GROUP = "readiness.test"
STATUS = "--subresource=status"


@pytest.fixture
def kilns(kubectl):
    """Define Kiln, whose status no controller writes, and return a function that writes it."""
    kubectl.apply(definition(GROUP, subresources={"status": {}}))
    kubectl.wait(f"crd/kilns.{GROUP}", "condition=Established")
    return lambda name, **status: kubectl.patch(f"kilns.{GROUP}/{name}", {"status": status}, STATUS)


@pytest.fixture
def short_grace(monkeypatch):
    monkeypatch.setattr("kconsole.engine.silence.EACH_SECONDS", 0)


def kiln(name="a", ready_when=None, **spec):
    metadata = {"annotations": {"kconsole/ready-when": ready_when}} if ready_when else {}
    return obj(f"{GROUP}/v1", "Kiln", name, metadata, spec=spec)


def when(type, status="True", reason=""):
    return [{"type": type, "status": status, "reason": reason}]


async def start(workspace, *objects, **how):
    return workspace.run(await workspace.plan(await workspace.load([str(file(*objects))])), **how)


async def result_after(run, *acts):
    """Run to the end, doing the next of the acts at each report of progress."""
    remaining = list(acts)
    async for event in run.events():
        if isinstance(event, Progress) and remaining:
            remaining.pop(0)()
    assert not remaining, event
    return event


def test_every_built_in_kind_with_a_status_has_a_row(kubectl):
    custom = kubectl("get", "crds", "-o", "jsonpath={.items[*].spec.group}").split()
    versions = [v for v in kubectl("api-versions").split() if v.partition("/")[0] not in custom]
    with_status = set()
    for version in versions:
        path = f"/apis/{version}" if "/" in version else f"/api/{version}"
        for resource in json.loads(kubectl("get", "--raw", path, check=False) or "{}").get(
            "resources", ()
        ):
            if resource["name"].endswith("/status"):
                with_status.add(GroupKind(version.rpartition("/")[0], resource["kind"]))
    assert len(with_status) > 20
    assert with_status - RULES_BY_KIND.keys() == set()


async def test_a_first_word_is_awaited_and_a_failure_may_pass(workspace, kilns):
    result = await result_after(
        await start(workspace, kiln()),
        lambda: kilns("a", phase="Failed"),
        lambda: kilns("a", phase="Running"),
    )
    assert (result.outcome, result.health.readiness) == (Outcome.OK, Readiness.READY)


def test_silence_is_not_waited_for_and_says_so(kconsole_ns, kilns, short_grace):
    why = "not waited for: no controller has reported on it"
    entry = kconsole_ns("apply", file(kiln()), "--yes", "-o", "json").only
    assert (entry["health"], entry["comment"][-1], entry["notes"]) == ("not-waited", why, [why])
    assert why in kconsole_ns("plan", "app.yaml").out
    assert why in kconsole_ns("apply", "app.yaml", "--yes").text


def test_a_status_that_is_only_the_default_of_its_crd_is_silence(kconsole_ns, short_grace):
    crd = definition(GROUP, "Door", subresources={"status": {}})
    fields = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
    fields["status"] = fields["status"] | {"default": {"conditions": when("Ready", "Unknown")}}
    door = obj(f"{GROUP}/v1", "Door", "a", spec={"width": 1})
    ran = kconsole_ns("apply", file(crd, door), "--yes", "--timeout", 10, "-o", "json")
    assert "no controller has reported" in ran.results["a"]["comment"][-1]


def test_a_stated_failure_fails_within_a_short_timeout(kconsole_ns, kubectl, kilns):
    kubectl.apply(kiln())
    kilns("a", parents=[{"conditions": when("Accepted", "False", "NoMatchingParent")}])
    entry = kconsole_ns("apply", file(kiln()), "--yes", "--timeout", 1, "-o", "json", code=1).only
    assert (entry["outcome"], entry["health"]) == ("failed", "failed")
    assert entry["comment"] == ["NoMatchingParent"]
    unwaited = kconsole_ns("apply", "app.yaml", "--yes", "--no-wait", "-o", "json").only
    assert unwaited["health"] == "not-waited"


def test_a_guess_that_sees_no_change_is_given_up(kconsole_ns, kubectl, kilns, monkeypatch):
    monkeypatch.setattr("kconsole.providers.kubernetes.status.patience.GUESS_SECONDS", 0.5)
    kubectl.apply(kiln())
    kilns("a", phase="Pending")
    told = kconsole_ns("apply", file(kiln()), "--yes").text
    assert re.search(r"warning: .*phase is Pending.*kconsole/ready-when.*settings", told)


def test_a_status_from_before_an_update_proves_nothing(kconsole_ns, kubectl, kilns, short_grace):
    kubectl.apply(kiln(heat=1))
    kilns("a", conditions=when("Ready"))
    time.sleep(1)  # The cluster's records have whole seconds.
    for _ in ("the update", "a retry"):
        entry = kconsole_ns("apply", file(kiln(heat=2)), "--yes", "-o", "json").only
        assert entry["health"] == "not-waited"
    assert "1 unchanged (1 not waited for)." in kconsole_ns("apply", "app.yaml", "--yes").out
    kilns("a", conditions=when("Ready", reason="Hotter"))
    assert kconsole_ns("apply", "app.yaml", "--yes", "-o", "json").only["health"] == "ready"


async def test_the_wait_the_plan_and_the_list_all_follow_the_users_rules(ns, kubectl, kilns):
    write(settings.settings_file(), f'[ready-when]\n"Kiln.{GROUP}" = "status:phase=Glowing"')
    objects = [kiln("by-kind"), kiln("cold"), kiln("own", "condition=Lit")]
    kubectl.apply(*objects)
    kilns("by-kind", phase="Glowing")
    kilns("cold", phase="Ready")
    kilns("own", phase="Failed", conditions=when("Lit"))
    expected = {"by-kind": Readiness.READY, "cold": Readiness.PROGRESSING, "own": Readiness.READY}
    workspace = Workspace(Selection(namespace=ns))
    run = await start(workspace, *objects, timeout=1)
    assert {change.state.name: change.health.readiness for change in run.plan.changes} == expected
    assert {e.change.state.name: e.health.readiness async for e in run.events()} == expected
    query = Query(await find_kind(workspace.targets, f"kilns.{GROUP}"), ns)
    async with aclosing((await workspace.targets.open()).watch(query)) as updates:
        rows = await anext(update.rows async for update in updates if update.rows)
    assert {row.address.name: row.health.readiness for row in rows} == expected
    await workspace.close()


def test_an_invalid_rule_is_an_error_before_any_write(kconsole_ns, kubectl):
    annotated = obj("v1", "ConfigMap", "b", {"annotations": {"kconsole/ready-when": "soon"}})
    told = kconsole_ns("apply", file(annotated, service()), "--yes", code=1).text
    assert "app.yaml:6: kconsole/ready-when must be condition=NAME" in told
    assert kubectl.get("svc/web") is None


def test_an_invalid_rule_on_a_live_object_can_be_corrected(kconsole_ns, kubectl):
    def annotated(rule):
        return obj("v1", "ConfigMap", "b", {"annotations": {"kconsole/ready-when": rule}})

    kubectl.apply(annotated("soon"))
    kconsole_ns("apply", file(annotated("written")), "--yes")
    assert kubectl.get("cm/b")["metadata"]["annotations"]["kconsole/ready-when"] == "written"


@pytest.mark.parametrize(
    ("phase", "outcome", "reason"),
    [("Succeeded", Outcome.OK, ""), ("Failed", Outcome.FAILED, "BackoffLimitExceeded")],
)
@pytest.mark.parametrize("watched", [True, False], ids=["while watched", "before the watch"])
async def test_a_job_that_its_ttl_removes_is_judged_by_its_last_status(
    phase, outcome, reason, watched, workspace, kubectl
):
    short_lived = job()
    short_lived["spec"]["ttlSecondsAfterFinished"] = 0
    short_lived["spec"]["template"]["spec"]["nodeSelector"] = {"no": "where"}
    plan = await workspace.plan(await workspace.load([str(file(short_lived))]))
    target = await workspace.targets.open()
    (change,) = plan.changes
    async with aclosing(target.wait(change, await target.apply(change))) as healths:
        for _ in range(2 if watched else 1):
            assert not (await anext(healths)).ends_wait
        # These calls block the event loop, so the end and the delete arrive together.
        kubectl.wait("job/migrate", "jsonpath={.status.active}=1")
        pod = kubectl("get", "pods", "-o", "name").strip()
        kubectl.patch(pod, {"status": {"phase": phase}}, STATUS)
        kubectl.wait("job/migrate", "delete")
        health = await anext(each async for each in healths if each.ends_wait)
    assert health.ok is (outcome is Outcome.OK)
    assert reason in health.message


async def test_a_claim_is_ready_once_it_has_grown(workspace, kubectl, ns):
    growable = {"provisioner": "x.test/y", "allowVolumeExpansion": True}
    kubectl.create(obj("storage.k8s.io/v1", "StorageClass", ns, **growable))
    kubectl.apply(claim(storageClassName=ns))
    kubectl.wait("pvc/data", "jsonpath={.status.phase}=Bound")

    def report(**status):
        return lambda: kubectl.patch("pvc/data", {"status": status}, STATUS)

    bigger = claim(storageClassName=ns, resources={"requests": {"storage": "2Gi"}})
    result = await result_after(
        await start(workspace, bigger),
        report(conditions=when("Resizing")),
        report(conditions=None, capacity={"storage": "2Gi"}),
    )
    assert result.health.readiness is Readiness.READY


def test_what_a_controller_must_confirm_is_waited_for_or_reported(kconsole_ns, kubectl):
    def objects(number):
        budget = {"minAvailable": number, "selector": {"matchLabels": {"app": "set"}}}
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "none"}
        backend = {"service": {"name": "web", "port": {"number": number}}}
        return file(
            obj("policy/v1", "PodDisruptionBudget", "budget", spec=budget),
            obj("v1", "ResourceQuota", "quota", spec={"hard": {"secrets": f"{number}000m"}}),
            service(type="LoadBalancer"),
            obj("networking.k8s.io/v1", "Ingress", "door", spec={"defaultBackend": backend}),
            obj(
                "autoscaling/v2",
                "HorizontalPodAutoscaler",
                "scaler",
                spec={"scaleTargetRef": target, "maxReplicas": number},
            ),
            workload("ReplicaSet", "set", f"set:{number}"),
        )

    for number, not_waited in [(1, set()), (2, {"set"})]:
        ran = kconsole_ns("apply", objects(number), "--yes", "-o", "json")
        unready = {name for name, entry in ran.results.items() if entry["health"] != "ready"}
        assert unready == {"web", "door", "scaler"} | not_waited
        assert all("not waited for: " in ran.results[name]["comment"][-1] for name in unready)
        assert kubectl.get("quota/quota")["status"]["hard"] == {"secrets": str(number)}
        assert kubectl.get("pdb/budget")["status"]["observedGeneration"] == number


async def test_case_28_the_first_word_is_a_refusal(public_inputs, cluster, workspace):
    (folder,) = (public_inputs / "cases").glob("28-*")
    cluster.namespace = "case-28"
    cluster("apply", "-f", folder / "crd.yaml")
    cluster.wait("crd/queues.case-28.example", "condition=Established")
    plan = await workspace.plan(await workspace.load([str(folder / "1.yaml")]))
    refusal = {"status": {"conditions": when("Ready", "False", "TooManyShards")}}
    result = await result_after(
        workspace.run(plan, timeout=4),
        lambda: cluster.patch("queues.case-28.example/invoices", refusal, STATUS),
    )
    assert (result.outcome, result.reason) == (Outcome.FAILED, "TooManyShards")


def test_case_29_neither_a_gateway_nor_its_route_is_ready(public_inputs, cluster, kconsole):
    (folder,) = (public_inputs / "cases").glob("29-*")
    cluster.namespace = "case-29"
    kconsole("apply", folder / "crd.yaml", "--yes")
    files = folder / "gateway.yaml", folder / "route.yaml"
    kconsole("apply", *files, "--yes", "--no-wait")
    unprogrammed = when("Accepted") + when("Programmed", "False", "AddressNotAssigned")
    cluster.patch("gateway/edge", {"status": {"conditions": unprogrammed}}, STATUS)
    parent = {"conditions": when("Accepted", "False", "NoMatchingParent")}
    cluster.patch("httproute/tickets", {"status": {"parents": [parent]}}, STATUS)
    results = kconsole("apply", *files, "--yes", "--timeout", 1, "-o", "json", code=1).results
    assert "AddressNotAssigned" in results["edge"]["comment"][0]
    assert results["tickets"]["comment"] == ["NoMatchingParent"]
    cluster("delete", "-f", folder / "crd.yaml", "--wait=false")


def test_case_27_a_job_removed_by_its_ttl_has_succeeded(public_inputs, cluster, kconsole):
    (folder,) = (public_inputs / "cases").glob("27-*")
    ran = kconsole("apply", folder / "1.yaml", "--yes", "-o", "json")
    assert ran.results["warm-cache"]["health"] == "ready"
