"""Done means ready, and a wait says what it is waiting for."""

from contextlib import aclosing

import pytest

from kconsole.model.consent import Approval, ConsentKind
from kconsole.model.health import Readiness
from kconsole.model.result import Outcome, Progress, Result
from kconsole.model.selection import Selection
from kconsole.model.state import Address
from kconsole.workspace.workspace import Workspace
from tests.support.objects import (
    claim,
    config_map,
    definition,
    deployment,
    file,
    job,
    obj,
    workload,
    write,
)
from tests.support.running import first_event, results_of

POD = obj("v1", "Pod", "solo", spec={"containers": [{"name": "app", "image": "solo:1"}]})


async def start(workspace, *objects, **how):
    return workspace.run(await workspace.plan(await workspace.load([str(file(*objects))])), **how)


def test_each_kind_is_ready_when_the_run_ends(kconsole_ns, kubectl):
    kinds = [
        deployment(replicas=3),
        workload("StatefulSet", "db", "db:1", replicas=2),
        workload("DaemonSet", "agent", "a:1"),
        workload("ReplicaSet", "set", "s:1"),
        job(),
        POD,
        claim(),
    ]
    ran = kconsole_ns("apply", file(*kinds), "--yes", "-o", "json")
    assert {entry["health"] for entry in ran.results.values()} == {"ready"}
    assert kubectl.get("sts/db")["status"]["readyReplicas"] == 2
    assert kubectl.get("job/migrate")["status"]["succeeded"] == 1
    kconsole_ns(
        "apply",
        file(
            deployment(image="web:2", replicas=3),
            workload("StatefulSet", "db", "db:2", replicas=2),
            name="next.yaml",
        ),
        "--yes",
    )
    running = [
        p
        for p in kubectl.get("pods", "-l", "app in (web,db)")["items"]
        if "deletionTimestamp" not in p["metadata"]
    ]
    assert (
        sorted(p["spec"]["containers"][0]["image"] for p in running) == ["db:2"] * 2 + ["web:2"] * 3
    )
    kconsole_ns("delete", "app.yaml", "--yes", "--confirm-delete=data")
    assert kubectl("get", "pods", "-o", "name") == ""


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([deployment(image="web:bad")], "ImagePullBackOff"),
        ([workload("DaemonSet", "web", "web:crash")], "CrashLoopBackOff"),
        ([deployment(pod={"nodeSelector": {"no": "where"}})], "Unschedulable"),
    ],
    ids=["pull", "crash", "place"],
)
async def test_the_pod_and_its_reason_show_while_waiting(objects, cause, workspace):
    event = await first_event(
        await start(workspace, *objects), lambda e: e.health and cause in e.health.message
    )
    assert isinstance(event, Progress)
    assert event.health.message.startswith(f"pod {event.health.cause.name}: ")


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
async def test_a_quota_shows_while_waiting(kind, workspace, kubectl):
    kubectl("create", "quota", "none", "--hard=pods=0")
    kubectl.wait("quota/none", "jsonpath={.status.used.pods}=0")
    event = await first_event(
        await start(workspace, workload(kind, "web", "web:1")),
        lambda e: "exceeded quota" in e.health.message,
    )
    assert isinstance(event, Progress)


def test_a_broken_rollout_fails_also_with_no_diff_and_its_fix_succeeds(kconsole_ns):
    good, bad = (
        file(deployment(image=f"web:{tag}", progressDeadlineSeconds=3), name=f"{tag}.yaml")
        for tag in ("1", "bad")
    )
    kconsole_ns("apply", good, "--yes", "--no-wait")
    kconsole_ns("apply", good, "--yes")
    (told,) = kconsole_ns("apply", bad, "--yes", "-o", "json", code=1).only["comment"]
    assert all(
        part in told for part in ("pod web-", "ImagePullBackOff", "ProgressDeadlineExceeded")
    )
    assert "no change, but unhealthy: pod web-" in kconsole_ns("plan", bad).out
    assert (
        kconsole_ns("apply", bad, "--yes", "--no-wait", "-o", "json", code=1).only["outcome"]
        == "failed"
    )
    kconsole_ns("apply", good, "--yes")


def test_failures_and_timeouts_are_told_apart(kconsole_ns):
    crashing = POD | {"spec": {"containers": [{"name": "app", "image": "solo:crash"}]}}
    ran = kconsole_ns(
        "apply",
        file(job(image="m:crash"), crashing, workload("StatefulSet", "db", "db:bad")),
        "--yes",
        "--timeout",
        8,
        "-o",
        "json",
        code=1,
    )
    assert {name: entry["outcome"] for name, entry in ran.results.items()} == {
        "migrate": "failed",
        "solo": "failed",
        "db": "timeout",
    }


def test_what_cannot_turn_ready_by_waiting_is_reported(kconsole_ns, ns):
    late = obj(
        "storage.k8s.io/v1",
        "StorageClass",
        ns,
        provisioner="x.test/y",
        volumeBindingMode="WaitForFirstConsumer",
    )
    ran = kconsole_ns(
        "apply",
        file(deployment(paused=True), claim(storageClassName=ns), late),
        "--yes",
        "-o",
        "json",
    )
    assert (ran.results["web"]["health"], ran.results["data"]["health"]) == (
        "not-waited",
        "not-waited",
    )


async def test_a_custom_resources_ready_condition_is_honoured(workspace, kubectl, ns):
    def kiln(status):
        return obj(
            f"{ns}.test/v1",
            "Kiln",
            "a",
            status={"conditions": [{"type": "Ready", "status": status, "reason": "Cold"}]},
        )

    run = await start(workspace, definition(f"{ns}.test"), kiln("False"))
    async for event in run.events():
        if isinstance(event, Progress) and event.health.message == "Cold":
            kubectl.patch(f"kilns.{ns}.test/a", {"status": kiln("True")["status"]})
    assert (event.change.state.name, event.outcome) == ("a", Outcome.OK)


def test_a_failure_skips_what_requires_it_and_the_rest_go_on(kconsole_ns, kubectl):
    write(
        "main.sls",
        f"""
        broken: {{metalk8s_kubernetes.object_present: [manifest: {job(image="m:crash")} ]}}
        after: {{k8s.core.v1.config_map.present: [require: [broken]]}}
        later: {{k8s.core.v1.config_map.present: [require: [after]]}}
        apart: k8s.core.v1.config_map.present
        """.replace("}}", "} }"),
    )
    ran = kconsole_ns("apply", "main.sls", "--yes", "-o", "json", code=1)
    assert {n: e["outcome"] for n, e in ran.results.items()} == {
        "broken": "failed",
        "after": "skipped",
        "later": "skipped",
        "apart": "ok",
    }
    assert kubectl.get("cm/after") is None


def test_a_canary_is_rolled_back_when_the_run_ends(kconsole_ns, kubectl):
    strategy = {"rollingUpdate": {"partition": 2}}
    for image in ("db:1", "db:2", "db:1"):
        db = workload("StatefulSet", "db", image, replicas=3, updateStrategy=strategy)
        kconsole_ns("apply", file(db), "--yes")
        assert kubectl.get("pod/db-2")["spec"]["containers"][0]["image"] == image


async def test_the_pod_that_blocks_a_stateful_set_can_be_deleted_by_a_plan(workspace):
    await first_event(
        await start(workspace, workload("StatefulSet", "db", "db:bad")), lambda e: e.health.cause
    )
    async for event in (await start(workspace, workload("StatefulSet", "db", "db:2"))).events():
        if event.health.suggested_fix:
            assert "db-0 still runs the old revision" in event.health.message
            await results_of(
                workspace.run(
                    await workspace.plan_suggested_fix(event.change, event.health.suggested_fix)
                )
            )
    assert event.outcome is Outcome.OK


async def test_a_pod_below_the_partition_is_not_offered_for_deletion(workspace, kubectl):
    held = {"updateStrategy": {"rollingUpdate": {"partition": 1}}}
    old, new = (workload("StatefulSet", "db", image, **held) for image in ("db:bad", "db:2"))
    await first_event(await start(workspace, old), lambda e: e.health.cause)
    kubectl.patch("sts/db", new)
    kubectl.wait("sts/db", "jsonpath={.status.observedGeneration}=2")
    event = await first_event(await start(workspace, new), lambda e: e.health.cause)
    assert event.health.message.startswith("pod db-0: ")
    assert event.health.suggested_fix is None


async def test_a_blocked_delete_names_the_finalizer_and_offers_its_removal(workspace, kubectl, ns):
    kubectl.create(config_map("held", {"finalizers": ["example.com/hold"]}))
    plan = await workspace.plan(
        await workspace.load([str(write("gone.sls", f"{ns}: k8s.core.v1.namespace.absent"))])
    )
    consent = frozenset({Approval(ConsentKind.DELETE_BY_NAME, ns)})
    async for event in workspace.run(plan, consent).events():
        if event.health.suggested_fix:
            assert (
                event.health.message == "ConfigMap held is held by the finalizer example.com/hold"
            )
            assert kubectl.get("cm/held")
            (result,) = await results_of(
                workspace.run(
                    await workspace.plan_suggested_fix(event.change, event.health.suggested_fix)
                )
            )
            assert result.ok
    assert (event.outcome, kubectl.get(f"ns/{ns}")) == (Outcome.OK, None)


async def test_someone_elses_rollout_is_not_our_success(workspace, kubectl):
    async for event in (await start(workspace, deployment(image="web:bad"))).events():
        if isinstance(event, Progress) and event.health.cause:
            kubectl("set", "image", "deploy/web", "app=web:2")
    assert (event.health.readiness, "superseded" in event.reason) == (Readiness.FAILED, True)


async def test_cancelling_starts_no_new_write_and_reports_every_state(workspace, kubectl):
    write(
        "main.sls",
        f"""
        #!yaml
        stuck: {{metalk8s_kubernetes.object_present: [manifest: {deployment(image="web:bad")}]}}
        after: {{k8s.core.v1.config_map.present: [require: [stuck]]}}
        """,
    )
    run, results = workspace.run(await workspace.plan(await workspace.load(["main.sls"]))), {}
    async for event in run.events():
        if isinstance(event, Result):
            results[event.change.state.id] = (event.outcome, event.written)
        elif event.written:
            run.cancel()
    assert results == {"stuck": (Outcome.CANCELLED, True), "after": (Outcome.CANCELLED, False)}
    assert kubectl.get("cm/after") is None


async def test_in_a_crowd_a_few_objects_are_watched_alone_and_many_together(kubectl, proxy, ns):
    kubectl("create", "-f", file(*(config_map(f"c-{n}") for n in range(510))))
    workspace = Workspace(Selection(str(proxy.kubeconfig)))
    target = await workspace.targets.open()
    addresses = [Address("", "", "ConfigMap", ns, f"c-{n}") for n in range(30)]
    async with aclosing(target.resource_events(addresses[:1])) as revisions:
        await anext(revisions)
        kubectl("label", "cm", "c-0", "seen=yes")
        assert (await anext(revisions)).body["metadata"]["labels"] == {"seen": "yes"}
    assert proxy.count("limit=100") == proxy.count("metadata.name.*c-0.*limit=100") == 1
    async with aclosing(target.resource_events(addresses)) as revisions:
        assert [(await anext(revisions)).address for _ in addresses] == addresses
    assert proxy.count("watch=1") <= 9
    await workspace.close()


def test_many_waits_share_their_watches(kconsole_ns, proxy):
    kconsole_ns(
        "apply",
        file(*(deployment(f"web-{n}") for n in range(30))),
        "--yes",
        "--kubeconfig",
        proxy.kubeconfig,
    )
    assert 1 <= proxy.count("watch=1") <= 4


def test_a_release_that_dies_after_8_s_fails_and_is_undone(kconsole_ns, kubectl):
    kconsole_ns("apply", file(deployment()), "--yes")
    dying = file(deployment(image="web:crash-after-8s"))
    ran = kconsole_ns("apply", dying, "--yes", "--undo-on-failure", code=1)
    assert "has to stay well for 15 s" in ran.err
    assert "it was ready, and then not" in ran.out and "exit code 1" in ran.out
    assert kubectl.container()["image"] == "web:1"


def test_a_workload_is_not_ready_between_two_kills(kconsole_ns, kubectl):
    hung = file(deployment(image="web:hung-after-3s"))
    kconsole_ns("apply", hung, "--yes")
    restarted = "--for=jsonpath={.status.containerStatuses[0].restartCount}=1"
    kubectl("wait", "pod", "--all", restarted, "--timeout=90s")
    ran = kconsole_ns("apply", hung, "--yes", "--timeout=2s", code=1)
    assert "is killed by its liveness probe" in ran.out


async def test_a_stuck_wait_gives_the_root_cause_and_the_log(workspace, ns):
    client = deployment(container={"envFrom": [{"configMapRef": {"name": "gone"}}]})
    run = await start(workspace, client, deployment("alone", image="alone:crash"), timeout=60)
    said = {}
    await first_event(
        run,
        lambda event: (
            said.update({event.change.state.name: event.health.message})
            or ("Root cause" in said.get("web", "") and "Log: " in said.get("alone", ""))
        ),
    )
    assert said["web"].endswith(f"Root cause: ConfigMap {ns}/gone does not exist")
    assert said["alone"].endswith("Log: fatal: cannot open /etc/app/config: no such file")


def test_settling_needs_a_wait_and_a_duration(kconsole_ns):
    app = file(config_map())
    assert "--no-wait" in kconsole_ns("apply", app, "-y", "--settle=5", "--no-wait", code=2).err
    assert "90s, 5m" in kconsole_ns("apply", app, "-y", "--settle=soon", code=2).err
