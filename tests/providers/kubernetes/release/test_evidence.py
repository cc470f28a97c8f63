"""A prune needs positive evidence, and a run that must stop sends nothing more."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from kconsole.engine import waits
from kconsole.model.selection import Selection
from kconsole.providers.kubernetes.release import lease
from kconsole.workspace.workspace import Workspace
from tests.support.objects import config_map, file, namespace, obj, secret, service, write
from tests.support.running import results_of


def balancer(name):
    # With a class of its own, the sandbox gives it no address.
    return service(name, type="LoadBalancer", loadBalancerClass="test/none")


def give_address(kubectl, name):
    status = {"status": {"loadBalancer": {"ingress": [{"hostname": f"{name}.invalid"}]}}}
    kubectl.patch(f"svc/{name}", status, "--subresource=status")


@pytest.fixture
def serving(app, kubectl):
    """Release a load balancer that has an address, and something behind it."""
    app.apply(balancer("old"), config_map("behind"))
    give_address(kubectl, "old")


@pytest.mark.parametrize("options", [["--timeout=1"], ["--no-wait"]])
def test_nothing_is_pruned_until_a_new_load_balancer_has_an_address(options, serving, app, kubectl):
    assert "not in service yet" in app.apply(balancer("new"), options=options).out
    assert "no address yet" in app.apply(balancer("new")).out
    assert kubectl.get("svc/old") and kubectl.get("cm/behind")
    assert set(app.members) == {"old", "new", "behind"}
    give_address(kubectl, "new")
    app.apply(balancer("new"))
    assert set(app.members) == {"new"}
    assert kubectl.get("svc/old") is None


async def test_a_run_waits_for_the_address_and_then_prunes(serving, kubectl, ns):
    workspace = Workspace(Selection(namespace=ns, app="shop"))
    plan = await workspace.plan_files(await workspace.load([str(file(balancer("new")))]), "")
    async for event in workspace.run(plan).events():
        if event.health and event.health.pending:
            assert kubectl.get("svc/old")
            give_address(kubectl, "new")
    await workspace.close()
    assert kubectl.get("svc/old") is None


def test_an_address_that_never_comes_holds_no_unrelated_prune_for_good(app, kubectl, monkeypatch):
    monkeypatch.setattr(waits, "_PENDING_SECONDS", 0)
    ingress = obj("networking.k8s.io/v1", "Ingress", "site", spec={"rules": [{"host": "a.test"}]})
    app.apply(config_map("old"))
    app.apply(ingress)
    assert kubectl.get("cm/old")
    app.apply(ingress)
    assert kubectl.get("cm/old") is None


def test_an_app_keeps_its_inventory_while_a_member_cannot_be_checked(app, kubectl, proxy, ns):
    app.apply(config_map(), namespace(f"{ns}-own"))
    proxy.fail(f"^GET .*/{ns}-own/secrets", 500)
    assert "cannot be read" in app.delete("--kubeconfig", proxy.kubeconfig, code=1).out
    assert set(app.members) == {f"{ns}-own"}
    app.delete()
    assert (app.inventory, kubectl.get("ns", f"{ns}-own")) == (None, None)


def test_a_run_that_cannot_be_recorded_leaves_the_inventory_alone(app, kubectl, monkeypatch):
    app.apply(config_map(v="1"))
    version = kubectl.version("cm/kconsole-app-shop")
    monkeypatch.setenv("XDG_STATE_HOME", str(write("a-file", "").absolute()))
    assert "Not written" in app.apply(config_map(v="2"), code=1).err
    assert kubectl.version("cm/kconsole-app-shop") == version


def test_a_throttled_write_is_not_sent_again_once_the_lease_is_lost(
    app, kubectl, proxy, monkeypatch
):
    app.apply(config_map("base"), config_map("old"))
    monkeypatch.setattr(lease, "DURATION_SECONDS", 1)
    delete = "^DELETE .*/configmaps/old(?!.* dry)"
    proxy.fail(delete, (429, 2))

    def take_the_lease():
        assert proxy.unfired()[0].fired.wait(60)
        kubectl.patch("lease/kconsole-app-shop", {"spec": {"holderIdentity": "another run"}})

    (thief := threading.Thread(target=take_the_lease)).start()
    ran = app.apply(config_map("base"), options=["--kubeconfig", proxy.kubeconfig], code=1)
    thief.join()
    assert "not written, since this run has lost its Lease" in ran.out
    assert proxy.count(delete) == 1
    assert kubectl.get("cm/old")


@pytest.mark.parametrize("answer", [(429, 30), "cut"])
async def test_a_write_is_not_sent_again_after_an_interrupt(answer, kubectl, proxy, ns):
    workspace = Workspace(Selection(str(proxy.kubeconfig), namespace=ns))
    plan = await workspace.plan(await workspace.load([str(file(config_map()))]))
    sending, run = "^PATCH .*/configmaps/settings(?!.* dry)", workspace.run(plan)
    proxy.fail(sending, answer)
    if answer == "cut":  # The writer then looks whether it has arrived, before it tries again.
        loop = asyncio.get_running_loop()
        proxy.fail("^GET .*/configmaps/settings", lambda: loop.call_soon_threadsafe(run.cancel))
    running = asyncio.create_task(results_of(run))
    await proxy.wait_until_fired()
    run.cancel()
    async with asyncio.timeout(20):
        (result,) = await running
    await workspace.close()
    assert not result.ok and not result.written
    assert proxy.count(sending) == 1
    assert kubectl.get("cm/settings") is None


def test_an_undo_does_not_take_an_unreadable_lease_for_none(app, kconsole_ns, kubectl, proxy):
    app.apply(config_map(v="1"))
    app.apply(config_map(v="2"), options=["--kubeconfig", proxy.kubeconfig])
    proxy.fail("^GET .*/leases/", 500, times=10)
    said = kconsole_ns("undo", "-y", "--kubeconfig", proxy.kubeconfig, code=1).err
    assert "not known whether another run" in said
    assert kubectl.get("cm/settings")["data"] == {"v": "2"}


def test_a_secret_whose_run_was_killed_is_undone_without_blaming_anyone(
    kconsole_ns, kubectl, proxy, ns
):
    via, started = ("-y", "--kubeconfig", str(proxy.kubeconfig)), threading.Event()
    proxy.fail(
        "^PATCH .*/secrets/(?!.* dry)", lambda: (started.wait(), os.kill(run.pid, signal.SIGKILL))
    )
    command = [sys.executable, "-m", "kconsole", "apply", file(secret(k="hunter2")), "-n", ns, *via]
    run = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    started.set()
    assert run.wait() == -signal.SIGKILL
    proxy.wait_until_idle()
    assert json.loads(kconsole_ns("history", "-o", "json").out)[0]["outcome"] == "unfinished"
    assert kubectl.get("secret/login")
    kconsole_ns("undo", *via)
    assert kubectl.get("secret/login") is None


def test_a_plan_names_the_address_that_a_service_gives_up(serving, app):
    assert "gives up the address old.invalid" in app.plan(service("old"), config_map("behind")).out
    assert "gives up the address old.invalid" in app.plan(config_map("behind")).out


def test_an_undo_that_a_lease_has_kept_out_can_be_tried_again(app, kconsole_ns, kubectl):
    app.apply(config_map(v="1"))
    app.apply(config_map(v="2"))
    spec = {
        "holderIdentity": "another run",
        "leaseDurationSeconds": 30,
        "renewTime": "2999-01-01T00:00:00.000000Z",
    }
    kubectl.create(obj("coordination.k8s.io/v1", "Lease", "kconsole-app-shop", spec=spec))
    kconsole_ns("undo", "-y", code=1)
    kubectl("delete", "lease/kconsole-app-shop")
    kconsole_ns("undo", "-y")
    assert kubectl.get("cm/settings")["data"] == {"v": "1"}
