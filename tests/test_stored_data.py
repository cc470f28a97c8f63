"""What a release has stored opens in every later one. These records are never to be edited."""

import json
import re
import shutil
from pathlib import Path

import pytest

from kconsole.engine.history import History
from kconsole.model.change import Action
from kconsole.model.state import TargetRef
from kconsole.providers.kubernetes.apply import undo
from kconsole.settings import config_folder, state_folder
from tests.support.console import opened
from tests.support.objects import config_map, deployment, file, secret, service, write

RELEASED = Path(__file__).parent / "released/04f051f"
"""Files that this release wrote, or read, on the sandbox."""

HISTORY_FORMAT_1 = """
{"format":1,"time":"2026-12-25T17:00:00.123456+00:00","title":"apply app.yaml"}
{"n":0,"type":"k8s.core.v1.config_map","address":{"target":"https://127.0.0.1:6443","group":"","kind":"ConfigMap","scope":"shop","name":"settings"},"route":{"provider":"k8s","context":"prod","kubeconfig":""},"target":"prod","identity":"cluster-uid","stage":"planned","action":"update","before":{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"settings","namespace":"shop"},"data":{"mode":"old"}},"after":{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"settings","namespace":"shop"},"data":{"mode":"new"}},"masked":false,"memo":{"action":"update","version":"","last_applied":null,"uid":"object-uid","owners_before":[],"owners_after":[]}}
{"n":0,"stage":"sent"}
{"n":0,"stage":"written","memo":{"action":"update","version":"42","last_applied":null,"uid":"object-uid","owners_before":[],"owners_after":[]}}
{"n":0,"outcome":"ok"}
{"finished":true}
"""


def test_a_run_in_format_1_is_listed_and_can_be_reversed(kconsole):
    folder = write(state_folder() / "history/20261225-170000-123ab.jsonl", HISTORY_FORMAT_1).parent
    (listed,) = json.loads(kconsole("history", "-o", "json").out)
    assert (listed["title"], listed["targets"], listed["outcome"]) == (
        "apply app.yaml",
        ["prod"],
        "ok",
    )
    (entry,) = History(folder).run("123ab").entries
    assert (entry.target_ref, entry.record.action) == (TargetRef("k8s", "prod"), Action.UPDATE)
    state = undo.reverse(entry.record)
    assert (state.body["data"], state.baseline.uid) == ({"mode": "old"}, "object-uid")


def released_runs():
    return [path.read_text() for path in sorted((RELEASED / "history").iterdir())]


def without_run_specifics(record):
    """Return a record's lines, less the values that differ from one cluster or run to the next."""
    record = re.sub(r'"(time|identity|uid|version)":"[^"]+"', r'"\1":"*"', record)
    record = re.sub(r"127\.0\.0\.1:\d+|10\.96\.\d+\.\d+", "*", record)
    lines = [json.loads(line) for line in record.splitlines()]
    return sorted(lines, key=lambda line: line.get("n", -1))  # Writes end in any order.


def apply_released_app(kconsole, ns, mode):
    objects = (
        config_map(mode=mode, template="{{ braces }} ${HOME}"),
        secret(password="hunter22"),
        service(),
    )
    kconsole("apply", file(*objects), "-n", ns, "--yes")


def test_every_released_run_is_listed(kconsole):
    shutil.copytree(RELEASED / "history", state_folder() / "history")
    listed = json.loads(kconsole("history", "-o", "json").out)
    assert [(run["title"], run["outcome"], len(run["changes"])) for run in listed] == [
        ("apply a.sls", "ok", 1),
        ("apply app.yaml", "ok", 1),
        ("apply app.yaml", "ok", 3),
    ]


def test_a_run_is_recorded_with_every_field_of_format_1(kconsole, ns):
    for mode in ("old", "new"):
        apply_released_app(kconsole, ns, mode)
    written = sorted((state_folder() / "history").iterdir())
    for path, released in zip(written, released_runs()[:2], strict=True):
        ours = without_run_specifics(path.read_text().replace(ns, "default"))
        for line, expected in zip(ours, without_run_specifics(released), strict=True):
            assert expected.pop("memo", {}).items() <= line.get("memo", {}).items()
            assert expected.items() <= line.items()


def test_a_released_run_is_undone(kconsole, kubectl, ns):
    for mode in ("old", "new"):
        apply_released_app(kconsole, ns, mode)
    shutil.rmtree(state_folder() / "history")
    record = released_runs()[1].replace('"default"', f'"{ns}"')
    for field, what in (("identity", "namespace/kube-system"), ("uid", "cm/settings")):
        uid = kubectl.get(what)["metadata"]["uid"]
        record = re.sub(f'"{field}":"[^"]+"', f'"{field}":"{uid}"', record)
    server = json.loads(kubectl.box.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
    write(state_folder() / "history/1.jsonl", re.sub(r"https://[\d.:]+", server, record))
    kconsole("undo", "--yes")
    assert kubectl.get("cm/settings")["data"]["mode"] == "old"


@pytest.mark.parametrize("suffix", ["sls", "yaml", "json"])
def test_a_released_snapshot_plans_as_no_change(kconsole, ns, suffix):
    apply_released_app(kconsole, ns, "old")
    text = (RELEASED / f"snapshot.{suffix}").read_text().replace("default", ns)
    planned = kconsole("plan", write(f"snapshot.{suffix}", text), "-o", "json").results
    assert [entry["action"] for entry in planned.values()] == ["none"] * 3


async def test_every_released_id_of_a_key_still_moves_its_key(kubectl, ns):
    write(config_folder() / "config.toml", (RELEASED / "config.toml").read_text())
    kubectl.create(deployment())
    async with opened(namespace=ns) as ui:
        await ui.until("web", "E edit")
        await ui.keys("E")
        await ui.until(f"Edit deployment {ns}/web")
