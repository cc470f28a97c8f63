"""Only one run of an app writes at a time."""

import asyncio
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from kconsole.engine.history import History
from kconsole.model.errors import RefusedError
from kconsole.model.selection import Selection
from kconsole.providers.kubernetes.release import lease as leases
from kconsole.settings import state_folder
from kconsole.states import loading
from kconsole.workspace.workspace import Workspace
from tests.support.objects import config_map, deployment, file, job, namespace, obj
from tests.support.releases import annotated
from tests.support.running import results_of

GATE = annotated(job("gate"), hook="pre-install")
"""A hook that holds its run up until its pod's scheduling gate is removed."""
GATE["spec"]["template"]["spec"]["schedulingGates"] = [{"name": "example.com/gate"}]


def held(age):
    renewed = f"{datetime.now(UTC) - timedelta(seconds=age):%Y-%m-%dT%H:%M:%S.%fZ}"
    spec = {"holderIdentity": "ci@runner-7", "leaseDurationSeconds": 30, "renewTime": renewed}
    return obj("coordination.k8s.io/v1", "Lease", "kconsole-app-shop", spec=spec)


@pytest.fixture
async def releasing(ns):
    workspace = Workspace(Selection(namespace=ns, app="shop"))

    async def prepare(*objects):
        return workspace.run(await workspace.plan_files(loading.load([str(file(*objects))]), ""))

    yield prepare
    await workspace.close()


def test_a_second_run_fails_at_once_and_names_the_holder(app, kubectl, kconsole_ns):
    app.apply(config_map(a="1"))
    kubectl.create(held(age=0))
    for ran in (
        kconsole_ns("undo", "-y", code=1),
        app.apply(config_map(a="2"), code=1),
        app.apply(config_map(a="1"), code=1),
        app.delete(code=1),
    ):
        assert "under way, by ci@runner-7" in ran.err
    assert kubectl.get("cm/settings")["data"] == {"a": "1"}
    assert kubectl.get("lease/kconsole-app-shop")["spec"]["holderIdentity"] == "ci@runner-7"


def test_a_dead_runs_lease_expires(app, kubectl):
    kubectl.create(held(age=40))
    app.apply(config_map())
    assert kubectl.get("lease/kconsole-app-shop") is None


async def test_a_plan_from_before_another_run_is_refused(releasing, kubectl):
    first, second = await releasing(config_map("a")), await releasing(config_map("b"))
    await results_of(first)
    with pytest.raises(RefusedError, match="another run has changed the app"):
        await results_of(second)
    assert kubectl.get("cm/b") is None
    past = History(state_folder() / "history").run(second.id)
    assert (past.outcome, past.written) == ("refused", [])


async def test_a_long_run_keeps_its_lease_and_stops_writing_once_it_has_lost_it(
    releasing, kubectl, monkeypatch
):
    monkeypatch.setattr(leases, "DURATION_SECONDS", 1)
    run = asyncio.create_task(results_of(await releasing(GATE, config_map())))

    async def renewal():
        found = await asyncio.to_thread(kubectl.get, "lease/kconsole-app-shop")
        return found and found["spec"]["renewTime"]

    seen = {None}
    while len(seen) < 3 or not (pods := await asyncio.to_thread(kubectl.pods)):
        seen.add(await renewal())
    await asyncio.to_thread(kubectl.patch, "lease/kconsole-app-shop", {"spec": held(0)["spec"]})
    await asyncio.to_thread(kubectl.patch, f"pod/{pods[0]}", {"spec": {"schedulingGates": None}})
    with pytest.raises(Exception, match="lost its Lease: ci@runner-7 has taken it"):
        await run
    assert kubectl.get("cm/settings") is None
    assert kubectl.get("lease/kconsole-app-shop")


@pytest.mark.parametrize("makes_namespace", [False, True])
def test_of_two_applies_at_once_one_runs_whole_and_the_other_writes_nothing(
    kubectl, ns, makes_namespace
):
    home = f"{ns}-new" if makes_namespace else ns

    def start(version):
        objects = [config_map(f"c{n}", version=version) for n in range(10)]
        objects += [config_map(f"only-{version}"), deployment(image=f"web:{version}"), GATE]
        path = file(*objects, *([namespace(home)] * makes_namespace), name=f"{version}.yaml")
        command = [sys.executable, "-m", "kconsole", "apply", path, "--app=shop", "-n", home, "-y"]
        return subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )

    runs = {version: start(version) for version in "ab"}
    kubectl.namespace = home
    while not (pods := kubectl.pods()) or all(run.poll() is None for run in runs.values()):
        assert any(run.poll() is None for run in runs.values())
    kubectl.patch(f"pod/{pods[0]}", {"spec": {"schedulingGates": None}})
    said = {version: run.communicate()[1] for version, run in runs.items()}
    winner, loser = sorted(runs, key=lambda version: runs[version].returncode)
    assert (runs[winner].returncode, runs[loser].returncode) == (0, 1), said
    assert "nother run" in said[loser]
    assert {kubectl.get(f"cm/c{n}")["data"]["version"] for n in range(10)} == {winner}
    assert kubectl.get(f"cm/only-{loser}") is None
    assert kubectl.get("deploy/web")["metadata"]["generation"] == 1
