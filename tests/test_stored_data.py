"""What a release has stored opens in every later one. These records are never to be edited."""

import json
import re
import shutil
from pathlib import Path

import pytest

from kconsole.engine.history import History
from kconsole.model.change import Action
from kconsole.model.ready_when import ReadyWhen
from kconsole.model.state import TargetRef
from kconsole.providers.kubernetes.apply import undo
from kconsole.providers.kubernetes.recording import files
from kconsole.settings import Rule, config_folder, load_settings, state_folder
from kconsole.states.project import read_project
from kconsole.workspace.places import Places, Sort
from kconsole.workspace.timeline import read_timeline
from tests.support.console import opened
from tests.support.objects import config_map, deployment, file, job, secret, service, write
from tests.support.recording import recorded, take_back
from tests.support.releases import App, annotated

RELEASED = Path(__file__).parent / "released/04f051f"
"""Files that this release wrote, or read, on the sandbox."""
WITH_APPS = Path(__file__).parent / "released/68d4af0"
"""The same of the first release that had apps. Each app's `live.json` is its namespace."""
WITH_RECORDING = Path(__file__).parent / "released/8493226"
"""What the first `kconsole record` wrote of the namespace shop; a project file; places."""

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
    assert (state.body["data"], state.edit_base.uid) == ({"mode": "old"}, "object-uid")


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


def test_every_run_of_the_release_with_apps_opens_whole(kconsole):
    shutil.copytree(WITH_APPS / "history", state_folder() / "history")
    listed = json.loads(kconsole("history", "-o", "json").out)
    assert [(run["title"], run["outcome"], len(run["changes"])) for run in reversed(listed)] == [
        ("apply app.yaml --app shop", "ok", 6),
        ("apply app.yaml --app shop", "ok", 3),
        ("apply chart --app cart", "ok", 3),
        ("apply token.yaml", "ok", 1),
        ("apply token.yaml", "ok", 1),
        ("apply flags.yaml", "ok", 1),
        ("apply flags.yaml", "ok", 1),
        ("undo apply flags.yaml", "ok", 1),
        ("apply role.sls", "ok", 1),
    ]
    history = History(state_folder() / "history")
    (token,), (undone,) = history.run("110b4").entries, history.run("81122").entries
    assert (token.masked, token.record.after["data"]) == (True, {"key": "(hidden, changed)"})
    assert undo.reverse(undone.record).body["data"] == {"mode": "new"}


async def test_every_setting_of_the_release_with_apps_takes_effect(kubectl, ns):
    shutil.copytree(WITH_APPS / "themes", config_folder() / "themes")
    shutil.copy(WITH_APPS / "config.toml", config_folder())
    settings = load_settings()
    assert settings.rule("prod-eu") == Rule(readonly=True, protected=True)
    assert settings.rule("aws:live/eu-west-1") == Rule(readonly=True)
    assert settings.ready_when["queue.example.com"] == ReadyWhen.parse("condition=Synced")
    assert [command.name for command in settings.commands] == ["stern", "note"]
    assert [each.title for each in settings.columns["deployment.apps"]] == ["FIRST", "REVISION"]
    assert not settings.count_problems
    kubectl.create(deployment())
    async with opened(namespace=ns, size=(140, 40)) as ui:
        await ui.until("web", "E edit", "FIRST")
        assert (ui.app.theme, ui.app.palette.accent) == ("harbour", "#0b5cad")


def restore(kubectl, app):
    """Put an app's objects in the cluster as the release left them, and return their namespace.

    Only what a server makes up differs: uids, addresses and status.
    """
    namespace = kubectl.namespace = f"released-{app}"
    kubectl("delete", "namespace", namespace, "--ignore-not-found")
    kubectl("create", "namespace", namespace)
    objects = json.loads((WITH_APPS / "apps" / app / "live.json").read_text())["items"]
    (inventory,) = (each for each in objects if each["metadata"]["name"] == f"kconsole-app-{app}")
    objects.remove(inventory)
    for each in (*objects, inventory):
        metadata = each["metadata"]
        name, old_uid = f"{each['kind']}/{metadata['name']}", metadata.pop("uid")
        owners = {
            "op": "add",
            "path": "/metadata/managedFields",
            "value": metadata["managedFields"],
        }
        for field in ("resourceVersion", "ownerReferences"):  # A Deployment adopts its ReplicaSets.
            metadata.pop(field, None)
        if each["kind"] == "Service":
            del each["spec"]["clusterIP"], each["spec"]["clusterIPs"]
        if each["kind"] == "Job":
            del each["spec"]["selector"], each["spec"]["template"]["metadata"]["labels"]
        kubectl.create(each)
        # A create makes its sender the owner of every field.
        kubectl("patch", name, "--type=json", "-p", json.dumps([owners]))
        members = inventory["data"]["members"]
        inventory["data"]["members"] = members.replace(
            old_uid, kubectl.get(name)["metadata"]["uid"]
        )
        if each["kind"] == "Deployment":
            kubectl("rollout", "status", name, "--timeout=90s")
        if each["kind"] == "Job":
            kubectl.wait(name, "condition=Complete")
    return namespace


def test_a_released_app_and_its_snapshots_plan_as_no_change_and_it_prunes(kconsole, cluster):
    where = ("-n", restore(cluster, "shop"))
    app, files = App(kconsole, cluster), WITH_APPS / "apps/shop/app.yaml"
    assert {ref.name for ref, each in app.inventory.members.items() if each.hook} == {"migrate"}
    kconsole("plan", files, "--app", "shop", *where, "--exit-code")
    for suffix in ("sls", "yaml", "json"):
        planned = kconsole("plan", WITH_APPS / f"snapshot.{suffix}", "-o", "json").out
        assert [entry["action"] for entry in json.loads(planned).values()] == ["none"] * 4

    without_extra = write("app.yaml", files.read_text().rpartition("---")[0])
    kconsole("apply", without_extra, "--app", "shop", *where, "--yes")
    assert cluster.get("cm/extra") is None
    assert set(app.members) == {"settings-1", "settings-2", "login", "web", "migrate"}

    # The deferred prune comes once no kept revision reads the ConfigMap.
    (old,) = (each for each in cluster.get("rs")["items"] if not each["spec"]["replicas"])
    cluster("delete", "rs", old["metadata"]["name"])
    kconsole("apply", without_extra, "--app", "shop", *where, "--yes")
    assert cluster.get("cm/settings-1") is None


def test_a_released_chart_becomes_a_helm_release_with_no_pod_restarted(kconsole, cluster, on_path):
    folder = shutil.copytree(WITH_APPS / "apps/cart/chart", "chart")
    file(annotated(job("seed"), hook="pre-install,post-install"), name="chart/templates/seed.yaml")
    release = (folder, "--app", "cart", "-n", restore(cluster, "cart"))
    pods = cluster.pods("-l", "app=cart")
    kconsole("apply", *release, "--yes")
    assert (cluster.pods("-l", "app=cart"), cluster.get("job/seed")) == (pods, None)
    kconsole("plan", *release, "--exit-code")
    kconsole("apply", *release, "--set", "extra=false", "--yes")
    assert cluster.get("cm/extra") is None
    assert set(App(kconsole, cluster, "cart").members) == {"cart", "cart-warm"}
    cluster.helm("rollback", "cart")
    assert cluster.get("cm/extra")


def test_a_released_aws_snapshot_plans_as_no_change_and_its_mark_still_masks(kconsole, aws):
    statement = {"Effect": "Allow", "Action": "sts:AssumeRole"}
    statement["Principal"] = {"Service": "eks.amazonaws.com"}
    tags = {"team": "web", "kconsole/secret-fields": "description"}
    aws.iam.create_role(
        RoleName="released",
        AssumeRolePolicyDocument=json.dumps({"Version": "2012-10-17", "Statement": [statement]}),
        Description="hunter22",
        Tags=[{"Key": key, "Value": value} for key, value in tags.items()],
    )
    planned = kconsole("plan", WITH_APPS / "snapshot-aws.sls", "--exit-code", "-o", "json")
    assert planned.only["new_state"]["description"] == "(hidden)"
    aws.iam.delete_role(RoleName="released")


async def test_a_recording_in_format_1_is_listed_and_its_changes_can_be_reversed(
    workspace, kubectl, ns, monkeypatch
):
    monkeypatch.setattr(files, "MAX_AGE_SECONDS", 10**10)
    folder = state_folder() / "recordings" / await (await workspace.targets.open()).identity()
    for path in (WITH_RECORDING / "recording").iterdir():
        write(folder / path.name, path.read_text().replace("shop", ns))
    kubectl.create(config_map(mode="new", later="kept"))
    timeline = await read_timeline(workspace, ns)
    changes = recorded(timeline)
    assert [(each.writer, each.summary, each.can_be_reversed) for each in changes] == [
        ("kubectl-patch", "data.mode old → new", True),
        ("kubectl-patch", "written; its values are not read", False),
        ("kubectl-set", "image web:1 → crash", True),
        ("kubectl", "image web:crash → 1", True),
        ("", "deleted", True),
    ]
    ended, died, began = timeline.observations
    assert (ended.sign, began.sign) == ("problem-ended", "problem-began")
    assert died.quoted[-1].startswith("fatal: ") and "web:1 → crash" in began.preceded_by[1]
    (coverage,) = timeline.coverage
    assert (len(coverage.kinds), coverage.gaps, timeline.caveats) == (24, (), [])
    await take_back(workspace, changes[0])
    await take_back(workspace, changes[-1])
    assert kubectl.get("cm/settings")["data"] == {"mode": "old", "later": "kept"}
    assert kubectl.get("svc/web")["spec"]["selector"] == {"app": "web"}


def test_places_in_format_1_are_remembered():
    write(state_folder() / "places.json", (WITH_RECORDING / "places.json").read_text())
    place = Places().of("prod", "https://prod.test", "default")
    assert (place.namespaces, place.kind) == (["shop"], "pods")
    assert Places().sort_of("pods") == Sort("RESTARTS", descending=True)


def test_a_project_file_in_format_1_is_read():
    for name in ("platform/a.yaml", "db/a.yaml", "web/Chart.yaml", "values/prod.yaml"):
        write(name, "")
    path = Path(shutil.copy(WITH_RECORDING / "kconsole.toml", "."))
    prod = read_project(path).environments["prod"]
    assert (prod.contexts, [app.name for app in prod.apps]) == (
        ("prod",),
        ["platform", "db", "web"],
    )
    assert (prod.apps[-1].namespace, prod.apps[-1].values) == ("store", ("values/prod.yaml",))
