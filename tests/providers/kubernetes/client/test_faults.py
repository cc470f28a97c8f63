"""On a bad connection the result is right or a clear failure, and a second run converges."""

import asyncio
import itertools
import json
import random
import signal
import subprocess
import sys
from contextlib import aclosing

import pytest

from kconsole.model.provider import LoginPrompt
from kconsole.model.resource import ConnectionState, CustomColumn, Query
from kconsole.model.result import Outcome, Progress
from kconsole.model.selection import Selection
from kconsole.providers.kubernetes.client.answers import ApiError
from kconsole.providers.kubernetes.client.informers import InformerPool, WatchScope
from kconsole.providers.kubernetes.client.kubeconfig import Kubeconfig
from kconsole.providers.kubernetes.client.rest import Client
from kconsole.providers.kubernetes.objects.gvk import CONFIG_MAP_API
from kconsole.sandbox.sandbox import Sandbox
from kconsole.workspace.kind_names import find_kind
from kconsole.workspace.workspace import Workspace
from tests.support.kubectl import limited
from tests.support.objects import (
    config_map,
    definition,
    deployment,
    file,
    obj,
    secret,
    service,
    write,
)
from tests.support.proxy import FaultyProxy
from tests.support.running import results_of

WRITE = r"^(PATCH|DELETE) .*(?<! dry)$"


@pytest.fixture
def kconsole_via_proxy(kconsole_ns, proxy):
    return lambda *arguments, **options: kconsole_ns(
        *arguments, "--kubeconfig", proxy.kubeconfig, "--request-timeout", 3, **options
    )


@pytest.mark.parametrize("fault", [429, 502, 503, 504, "cut", "lose", "stall"])
def test_a_transient_fault_on_any_request_does_not_show(fault, kconsole_via_proxy, proxy, kubectl):
    for match in ("GET /apis$", "GET .*/configmaps/", " dry$", WRITE):
        proxy.fail(match, fault)
    assert (
        kconsole_via_proxy("apply", file(config_map(a="1")), "--yes", "-o", "json").only["action"]
        == "create"
    )
    assert kubectl.get("cm/settings")["data"] == {"a": "1"}


def test_a_write_whose_response_is_lost_is_confirmed_by_reading(kconsole_via_proxy, proxy, kubectl):
    for verb, data in (("apply", "1"), ("apply", "2"), ("delete", "2")):
        proxy.seen.clear()
        proxy.fail(WRITE, "lose")
        kconsole_via_proxy(verb, file(config_map(a=data)), "--yes")
        # aiohttp itself repeats a DELETE once on a reused connection; its uid makes that harmless.
        assert proxy.count(WRITE) <= (2 if verb == "delete" else 1)
    assert kubectl.get("cm/settings") is None


def test_a_write_that_cannot_be_confirmed_says_so_and_can_be_undone(
    kconsole_via_proxy, proxy, kubectl
):
    proxy.fail(WRITE, "lose")
    proxy.fail("GET .*/configmaps/", None)
    proxy.fail("GET .*/configmaps/", 503, times=5)
    assert (
        "may or may not have been written"
        in kconsole_via_proxy("apply", file(config_map(a="1")), "--yes", code=1).out
    )
    assert kubectl.get("cm/settings")
    kconsole_via_proxy("undo", "--yes")
    assert kubectl.get("cm/settings") is None


def test_retries_are_bounded_and_an_invalid_object_gets_none(kconsole_via_proxy, proxy):
    kconsole_via_proxy("plan", file(config_map(port=80)), code=1)
    assert proxy.count("PATCH") == 1
    proxy.seen.clear()
    proxy.fail("GET .*/configmaps/", 503, times=99)
    assert "503" in kconsole_via_proxy("delete", file(config_map()), "--yes", code=1).err
    assert proxy.count("GET .*/configmaps/") == 5


def test_the_proxy_fails_a_test_whose_fault_never_fired(cluster):
    with (
        pytest.raises(AssertionError, match=r"never fired.*/nowhere"),
        FaultyProxy(cluster) as proxy,
    ):
        proxy.fail("GET /nowhere", 503)
        proxy.stop_failing()


def test_a_404_from_a_proxy_is_not_absence(kconsole_via_proxy, proxy, kubectl):
    kubectl.create(config_map())
    proxy.fail("GET .*/configmaps/", 404)
    kconsole_via_proxy("delete", file(config_map()), "--yes", code=1)


def test_an_object_that_appears_during_its_plan_is_planned_as_it_is(
    kconsole_via_proxy, proxy, kubectl
):
    proxy.fail(" dry$", lambda: kubectl.create(config_map(a="theirs")))
    assert (
        kconsole_via_proxy("plan", file(config_map(a="mine")), "-o", "json").only["action"]
        == "update"
    )


def test_a_schema_that_cannot_be_read_does_not_stop_a_plan(
    kconsole_ns, kconsole_via_proxy, proxy, ns
):
    kconsole_ns("apply", file(definition(f"{ns}.test")), "--yes")
    proxy.fail("openapi|customresourcedefinitions", 403, times=99)
    path = write("main.sls", f"a: k8s.{ns}_test.v1.kiln.present")
    assert kconsole_via_proxy("plan", path, "-o", "json").only["action"] == "create"


def test_status_churn_does_not_make_a_plan_stale(kconsole_via_proxy, proxy, kubectl):
    kubectl.create(service())
    reasons = iter(range(1, 9))

    def status():
        return {
            "status": {
                "conditions": [
                    {
                        "type": "T",
                        "status": "True",
                        "reason": f"R{next(reasons)}",
                        "message": "",
                        "lastTransitionTime": "2026-01-01T00:00:00Z",
                    }
                ]
            }
        }

    proxy.fail(WRITE, lambda: kubectl.patch("svc/web", status(), "--subresource=status"), times=4)
    kconsole_via_proxy("apply", file(service(sessionAffinity="ClientIP")), "--yes")
    assert (proxy.count(WRITE), kubectl.get("svc/web")["spec"]["sessionAffinity"]) == (
        5,
        "ClientIP",
    )


@pytest.mark.parametrize("seed", range(3))
def test_random_faults_never_give_a_false_success(
    seed, kconsole_via_proxy, kconsole_ns, proxy, kubectl
):
    rng = random.Random(seed)
    kubectl.create(*(config_map(f"c{n}", a="old") for n in range(3)))
    for _ in range(25):
        proxy.fail(
            rng.choice([WRITE, WRITE, "GET .*/namespaces/"]),
            rng.choice([None, 503, "cut", "lose"]),
            rng.randint(1, 2),
        )
    # One run may end before it has met every fault, so each further run has new values to write.
    for run in itertools.count():
        path = file(*(config_map(f"c{n}", a=f"new{run}") for n in range(6)), deployment())
        ran = kconsole_via_proxy("apply", path, "--yes", "-o", "json", code=None)
        afterwards = kconsole_ns("plan", path, "-o", "json").results
        for name, entry in ran.results.items() if ran.out else ():
            if entry["result"]:
                assert (afterwards[name]["action"], afterwards[name]["health"]) == ("none", "ready")
        if not proxy.unfired():
            break
    kconsole_ns("apply", path, "--yes")
    kconsole_ns("plan", path, "--exit-code")


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_is_cut_short_converges_and_can_be_undone(
    signal_number, kconsole_ns, kconsole_via_proxy, proxy, kubectl, ns
):
    reader = deployment(container={"envFrom": [{"configMapRef": {"name": "settings"}}]})
    command = [
        sys.executable,
        "-m",
        "kconsole",
        "apply",
        file(config_map(a="1"), reader),
        "-y",
        "-n",
        ns,
        "-o",
        "json",
        "--kubeconfig",
        proxy.kubeconfig,
    ]

    def interrupt():
        process.send_signal(signal_number)
        if signal_number == signal.SIGINT:
            next(line for line in process.stderr if b"Stopping" in line)

    proxy.fail(WRITE, interrupt)
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.wait()
    kubectl.wait("cm/settings", "create")
    assert kubectl.get("deploy/web") is None
    if signal_number == signal.SIGINT:
        outcomes = {entry["name"]: entry["outcome"] for entry in json.load(process.stdout).values()}
        assert (process.returncode, outcomes) == (130, {"settings": "ok", "web": "cancelled"})
    assert "1 deleted" in kconsole_via_proxy("undo", "--yes").out
    kconsole_ns("apply", "app.yaml", "--yes")


async def watch_table(workspace, name, scope, **query):
    target = await workspace.targets.open()
    async with aclosing(
        target.watch(Query(await find_kind(workspace.targets, name), scope, **query))
    ) as updates:
        async for update in updates:
            yield update


async def first_update(updates, matches):
    async for update in updates:
        if matches(update):
            return update
    raise AssertionError("the watch ended")


async def test_a_custom_column_masks_what_a_pods_owner_marks_or_may_mark(proxy, kubectl, ns):
    place = ["spec", "template", "spec", "containers", {"name": "app"}, "env", {"name": "KEY"}]
    marked = {"annotations": {"kconsole/secret-fields": json.dumps([[*place, "value"]])}}
    env = [{"name": "KEY", "value": "hunter2"}, {"name": "MODE", "value": "fast"}]
    kubectl.start(deployment(container={"env": env}, metadata=marked))
    workspace = Workspace(Selection(str(proxy.kubeconfig)))
    columns = (CustomColumn("ENV", ("spec", "containers", 0, "env", "*", "value")),)

    async def next_cells(updates):
        return (await first_update(updates, lambda each: each.rows)).rows[0].cells

    async with aclosing(watch_table(workspace, "pods", ns)) as updates:
        await next_cells(updates)
    assert proxy.count("/replicasets/") == 0, "a plain list reads no owner"
    async with aclosing(watch_table(workspace, "pods", ns, custom_columns=columns)) as updates:
        assert "(hidden),fast" in await next_cells(updates)
        kubectl("label", "pods", "--all", "step=1")
        assert "(hidden),fast" in await next_cells(updates)
    proxy.fail("/replicasets/", 400)
    async with aclosing(watch_table(workspace, "pods", ns, custom_columns=columns)) as updates:
        assert "(hidden),(hidden)" in await next_cells(updates)
    await workspace.close()


async def test_a_watch_survives_a_cut_a_410_and_a_huge_line(proxy, kubectl, ns):
    kubectl.create(config_map("first"))
    workspace = Workspace(Selection(str(proxy.kubeconfig)))
    proxy.fail("watch=1", 410)
    async with aclosing(watch_table(workspace, "cm", ns)) as updates:
        await first_update(updates, lambda each: proxy.count("limit=100") == 2)
        await results_of(
            workspace.run(
                await workspace.plan(
                    await workspace.load(
                        [str(file(config_map("huge", {"namespace": ns}, text="<" * 1_000_000)))]
                    )
                )
            )
        )
        await first_update(
            updates, lambda each: any(row.address.name == "huge" for row in each.rows)
        )
        proxy.cut_streams()
        await first_update(updates, lambda each: each.connection is ConnectionState.STALE)
        kubectl("delete", "cm", "first")
        recovered = await first_update(updates, lambda each: each.gone)
    assert [address.name for address in recovered.gone] == ["first"]
    assert recovered.connection is ConnectionState.LIVE
    assert proxy.count("includeObject.*limit=100") == 2, "a cut watch resumes without a list"
    await workspace.close()


async def test_a_cache_is_not_current_between_a_410_and_the_next_list(proxy, ns):
    client = Client(Kubeconfig(str(proxy.kubeconfig)).context(), LoginPrompt())
    proxy.fail("limit=100", None)
    proxy.fail("watch=1", 410)
    proxy.fail("limit=100", "stall")
    pool = InformerPool(client)
    informer = pool.add_listener(WatchScope(CONFIG_MAP_API, ns), "any", asyncio.Event())
    await proxy.wait_until_fired()
    was_current = informer.synced
    await pool.close()
    await client.close()
    assert not was_current


@pytest.mark.parametrize("answer", [(429, 0), (500, 0)])
async def test_a_throttled_watch_is_sent_again_without_a_list(answer, proxy, ns):
    workspace = Workspace(Selection(str(proxy.kubeconfig)))
    proxy.fail("watch=1", answer)
    async with aclosing(watch_table(workspace, "cm", ns)) as updates:
        await first_update(updates, lambda each: each.connection is ConnectionState.STALE)
        await first_update(updates, lambda each: each.connection is ConnectionState.LIVE)
    assert (proxy.count("limit=100"), proxy.count("watch=1")) == (1, 2)
    await workspace.close()


@pytest.mark.parametrize(
    ("method", "answer", "tries"),
    [
        ("GET", (429, 0), 10),
        ("GET", (500, 0), 10),
        ("GET", 500, 1),
        ("POST", (429, 0), 10),
        ("POST", (500, 0), 1),
        ("POST", (503, 0), 1),
    ],
)
async def test_retry_after_gets_ten_tries_unless_a_write_may_have_landed(
    method, answer, tries, proxy
):
    client = Client(Kubeconfig(str(proxy.kubeconfig)).context(), LoginPrompt())
    proxy.fail("/version", answer, times=99)
    with pytest.raises(ApiError):
        await client.request(method, "/version")
    await client.close()
    assert proxy.count("/version") == tries


async def test_a_long_line_is_cut_alike_however_its_bytes_arrive(proxy):
    async def read(longest):
        batches = client.lines("/version", {}, longest=longest)
        return [line async for batch in batches for line in batch]

    client = Client(Kubeconfig(str(proxy.kubeconfig)).context(), LoginPrompt())
    whole, cut = await read(longest=None), await read(longest=8)
    await client.close()
    assert cut != whole
    assert cut == [line[:8] for line in whole]


async def test_a_throttled_stream_is_opened_again(proxy):
    client = Client(Kubeconfig(str(proxy.kubeconfig)).context(), LoginPrompt())
    proxy.fail("/healthz", (429, 0))
    assert [line async for lines in client.lines("/healthz", {}) for line in lines] == [b"ok"]
    await client.close()


@pytest.fixture
def own_cluster(use_sandbox):
    with Sandbox(delay=3) as box:
        yield use_sandbox(box)


async def test_a_watch_and_a_run_survive_a_restart_of_the_server(own_cluster):
    workspace = Workspace(Selection())
    plan = await workspace.plan(await workspace.load([str(file(deployment(replicas=2)))]))
    async with aclosing(watch_table(workspace, "deploy", "default")) as updates:
        await anext(updates)
        stale = asyncio.create_task(
            first_update(updates, lambda each: each.connection is ConnectionState.STALE)
        )
        restart = None
        async for event in workspace.run(plan).events():
            if isinstance(event, Progress) and not restart:
                restart = asyncio.create_task(asyncio.to_thread(own_cluster.box.restart_api_server))
        await asyncio.gather(restart, stale)
        await first_update(
            updates,
            lambda each: (
                each.connection is ConnectionState.LIVE and any(row.health.ok for row in each.rows)
            ),
        )
    assert (event.outcome, own_cluster.get("deploy/web")["status"]["availableReplicas"]) == (
        Outcome.OK,
        2,
    )
    await workspace.close()


def test_a_dead_aggregated_api_hides_no_other_kind_and_is_not_absence(own_cluster, kconsole):
    spec = {
        "group": "dead.test",
        "version": "v1",
        "groupPriorityMinimum": 1,
        "versionPriority": 1,
        "service": {"name": "none", "namespace": "default"},
    }
    own_cluster.create(
        obj("apiregistration.k8s.io/v1", "APIService", "v1.dead.test", spec=spec), config_map()
    )
    own_cluster.wait("apiservice/v1.dead.test", "condition=Available=false")
    while "dead.test" not in (ran := kconsole("describe", "k8s.*", "-n", "default", code=None)).err:
        pass
    assert (ran.code, "configmap/default/settings" in ran.out) == (1, True)
    assert (
        "does not answer"
        in kconsole("delete", file(obj("dead.test/v1", "Thing", "a")), "--yes", code=1).err
    )


def test_a_reader_of_one_namespace_can_export_and_see_an_unverified_diff(kconsole_ns, kubectl):
    kubectl.create(deployment(), secret(key="v"))
    reader = ("--kubeconfig", limited(kubectl, "get,list,watch"))
    entry = kconsole_ns("plan", file(deployment(image="web:2")), "-o", "json", *reader).only
    assert (entry["action"], entry["verified"]) == ("update", False)
    assert [
        c["image"] for c in entry["changes"]["new"]["spec"]["template"]["spec"]["containers"]
    ] == ["web:2"]
    ran = kconsole_ns("describe", "deploy", "secret", *reader, code=1)
    assert ("web:1" in ran.out, "secrets is forbidden" in ran.err) == (True, True)
    assert "forbidden" in kconsole_ns("apply", "app.yaml", "--yes", *reader, code=1).out
    assert "forbidden" in kconsole_ns("delete", file(secret()), "--yes", *reader, code=1).err


def test_a_writer_who_may_not_watch_still_waits(kconsole_ns, kubectl):
    writer = limited(kubectl, "get,create,patch", "deployments")
    assert (
        kconsole_ns(
            "apply", file(deployment()), "--yes", "-o", "json", "--kubeconfig", writer
        ).only["health"]
        == "ready"
    )
