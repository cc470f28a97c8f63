"""Every run is recorded, and can be turned into its reverse."""

import base64
import json
import random
import stat

import pytest

from kconsole import settings
from kconsole.display.plans import plan_lines
from kconsole.engine import history
from kconsole.engine.ordering import as_absent
from kconsole.model.body import dig
from kconsole.model.consent import approvals_from
from kconsole.model.diff import differences
from kconsole.model.unknown import has_unknown
from kconsole.workspace.workspace import Workspace
from tests.support.objects import (
    claim,
    config_map,
    definition,
    deployment,
    file,
    job,
    namespace,
    obj,
    secret,
    service,
    write,
)
from tests.support.running import consenting, draft_of, edit, first_event, install_chart, results_of


def records():
    return sorted((settings.state_folder() / "history").iterdir())


def test_creates_updates_and_deletes_are_each_undone(kconsole_ns, kubectl):
    kconsole_ns("apply", file(config_map(a="1"), service()), "--yes")
    kconsole_ns("apply", file(config_map(b="2"), config_map("new"), name="next.yaml"), "--yes")
    kconsole_ns("undo", "--yes")
    assert (kubectl.get("cm/settings")["data"], kubectl.get("cm/new")) == ({"a": "1"}, None)
    kconsole_ns("delete", "app.yaml", "--yes")
    kconsole_ns("undo", "--yes")
    kconsole_ns("plan", "app.yaml", "--exit-code")
    runs = json.loads(kconsole_ns("history", "-o", "json").out)
    assert [run["title"] for run in runs][:3] == [
        "undo delete app.yaml",
        "delete app.yaml",
        "undo apply next.yaml",
    ]
    assert runs[0]["id"] in kconsole_ns("history").out
    assert {stat.S_IMODE(path.stat().st_mode) for path in records()} == {0o600}


def test_after_an_undo_a_file_still_removes_what_it_drops(kconsole_ns, kubectl):
    for data in ({"a": "1", "b": "1"}, {"a": "1", "b": "2"}):
        kconsole_ns("apply", file(config_map(**data)), "--yes")
    kconsole_ns("undo", "--yes")
    kconsole_ns("apply", file(config_map(a="1")), "--yes")
    assert kubectl.get("cm/settings")["data"] == {"a": "1"}


def test_a_replace_is_undone_by_a_replace(kconsole_ns, kubectl):
    kconsole_ns("apply", file(job()), "--yes")
    kconsole_ns("apply", file(job(image="migrate:2")), "--yes", "--replace")
    assert "--replace" in kconsole_ns("undo", "--yes", code=1).err
    kconsole_ns("undo", "--yes", "--replace")
    assert kubectl.container("job/migrate")["image"] == "migrate:1"


def test_a_later_change_is_kept_or_needs_consent(kconsole_ns, kubectl):
    kubectl.create(config_map(a="1", b="1"))
    kconsole_ns("apply", file(config_map(a="2", b="1"), config_map("new", a="1")), "--yes")
    kubectl.patch("cm/settings", {"data": {"b": "theirs"}})
    assert "consent" not in kconsole_ns("undo", "--test").out
    kubectl.patch("cm/settings", {"data": {"a": "theirs"}})
    kubectl.patch("cm/new", {"data": {"a": "theirs"}})
    refused = kconsole_ns("undo", "--yes", code=1).err
    assert (
        "overwrites a later change to data.a" in refused,
        "deletes a later change to data.a" in refused,
    ) == (True, True)
    kconsole_ns("undo", "--yes", "--force-conflicts")
    assert kubectl.get("cm/settings")["data"] == {"a": "1", "b": "theirs"}


def test_undoing_a_namespace_spares_what_others_put_in_it(kconsole, cluster, ns):
    kconsole("apply", file(namespace(f"{ns}-b")), "--yes")
    cluster.namespace = f"{ns}-b"
    cluster.create(config_map("theirs"))
    assert "ConfigMap theirs" in kconsole("undo", "--yes", code=1).err


def test_it_says_what_cannot_come_back(kconsole_ns):
    kconsole_ns("apply", file(claim()), "--yes")
    consenting(kconsole_ns, "delete", "app.yaml", "--yes")
    assert "it comes back empty" in consenting(kconsole_ns, "undo", "--yes", code=1).out


def test_another_cluster_of_the_same_name_is_refused(kconsole_ns, kubectl):
    kconsole_ns("apply", file(config_map()), "--yes")
    (record,) = records()
    uid = kubectl.get("ns/kube-system")["metadata"]["uid"]
    assert uid in record.read_text()
    record.write_text(record.read_text().replace(uid, "another"))
    for run in ((), (record.stem,)):
        assert "another cluster" in kconsole_ns("undo", *run, "--yes", code=1).err
    assert kubectl.get("cm/settings")


async def test_a_secret_is_undone_only_while_the_same_workspace_lives(workspace, kubectl):
    kubectl.apply(secret(key="first-value"))
    await results_of(
        workspace.run(
            await edit(workspace, "secret", "login", "first-value", "second-value", reveal=True)
        )
    )
    on_disk = records()[0].read_text()
    assert not any(
        v in on_disk or base64.b64encode(v.encode()).decode() in on_disk
        for v in ("first-value", "second-value")
    )
    later = Workspace(workspace.targets.selection)
    assert "never stored" in (await later.plan_undo()).changes[0].error
    await later.close()
    await results_of(workspace.run(await workspace.plan_undo()))
    assert base64.b64decode(kubectl.get("secret/login")["data"]["key"]) == b"first-value"


def test_a_secrets_creation_and_labels_are_undone_without_its_values(kconsole_ns, kubectl):
    kubectl.create(secret("old", key="v"))
    labelled = secret("old", key="v") | {"metadata": {"name": "old", "labels": {"a": "b"}}}
    kconsole_ns("apply", file(secret(key="v"), labelled), "--yes")
    kconsole_ns("undo", "--yes")
    old = kubectl.get("secret/old")
    assert (kubectl.get("secret/login"), old["data"], old["metadata"].get("labels")) == (
        None,
        {"key": "dg=="},
        None,
    )


async def test_helm_upgrades_after_an_edit_is_undone_in_mid_rollout(workspace, kubectl):
    install_chart(kubectl, deployment())
    kubectl.wait("deploy/web", "condition=Available")
    await first_event(
        workspace.run(await edit(workspace, "deploy", "web", "web:1", "web:bad")),
        lambda e: e.health.cause,
    )
    assert [
        result.ok for result in await results_of(workspace.run(await workspace.plan_undo()))
    ] == [True]
    install_chart(kubectl, deployment(image="web:3"))
    assert kubectl.container()["image"] == "web:3"


def test_history_is_bounded_and_survives_a_torn_record(kconsole_ns, monkeypatch):
    monkeypatch.setattr(history, "MAX_RUNS", 3)
    for number in range(5):
        kconsole_ns("apply", file(config_map(n=str(number))), "--yes")
    assert len(records()) == 3
    records()[0].write_text("not json\n")
    records()[-1].write_bytes(records()[-1].read_bytes()[:-30])
    assert [run["outcome"] for run in json.loads(kconsole_ns("history", "-o", "json").out)] == [
        "unfinished",
        "ok",
        "damaged",
    ]
    assert '+ "3"' in consenting(kconsole_ns, "undo", "--yes").out


def test_nothing_is_written_that_cannot_be_recorded(kconsole_ns, kubectl):
    settings.state_folder().parent.mkdir(parents=True)
    settings.state_folder().touch()
    assert "could not be recorded" in kconsole_ns("apply", file(config_map()), "--yes", code=1).err
    assert kubectl.get("cm/settings") is None


def random_object(kind, dice, group):
    def some(**choices):
        return {key: dice.choice(values) for key, values in choices.items() if dice.random() < 0.6}

    def data():
        return some(a="12", b="12", c=["x\ny\n", "y"])

    if kind == "deploy":
        variables = [{"name": name, "value": value} for name, value in data().items()]
        dice.shuffle(variables)
        probes = [{"httpGet": {"port": 80}}, {"tcpSocket": {"port": 81}, "periodSeconds": 5}]
        return deployment(
            "it",
            f"web:{dice.choice('12')}",
            container=some(env=[variables], livenessProbe=probes, args=[["a"], ["b", "c"]]),
            pod=some(serviceAccountName="ab", nodeSelector=[{"a": "1"}, {"b": "1"}]),
            metadata=some(labels=[{"a": "1"}, {"b": "1"}]),
            replicas=0,
            **some(strategy=[{"type": "Recreate"}, {"rollingUpdate": {"maxSurge": 2}}]),
        )
    if kind == "svc":
        ports = [
            {"name": name, "port": port}
            for name, port in (some(a=[80, 81], b=[90, 91]) or {"a": 80}).items()
        ]
        outside = some(externalTrafficPolicy=["Local", "Cluster"])
        by_type = [
            {},
            {"type": "ClusterIP"},
            {"type": "NodePort", **outside},
            {"type": "LoadBalancer", **outside},
            {"type": "ExternalName", "externalName": "db.test"},
        ]
        spec = dice.choice(by_type) | some(sessionAffinity=["ClientIP", "None"])
        return service("it", ports, **spec)
    if kind == "headless":
        return service("headless", [{"port": dice.choice([80, 81])}], clusterIP="None")
    if kind == "secret":
        metadata = {"name": "it", **some(labels=[{"a": "1"}, {"b": "1"}])}
        return secret("it", **data()) | {"metadata": metadata}
    return (
        config_map("it", **data())
        if kind == "cm"
        else obj(f"{group}/v1", "Kiln", "it", spec={"free": data(), "list": list(data())})
    )


def assert_same_but_for_unknowns(previewed, actual):
    assert [
        (d.path, d.old, d.new) for d in differences(previewed, actual) if not has_unknown(d.old)
    ] == []


def entries(body):
    """Return the keys that only a file can have put in an object, by which pruning shows."""
    container = dig(body, "spec", "template", "spec", "containers", 0, default={})
    return {
        "data": {*body.get("data", ()), *body.get("stringData", ())},
        "labels": set(dig(body, "metadata", "labels", default=())),
        "env": {variable["name"] for variable in container.get("env", ())},
        "ports": {port["port"] for port in dig(body, "spec", "ports", default=())},
        "free": set(dig(body, "spec", "free", default=())),
    }


@pytest.mark.parametrize("seed", range(8))
async def test_any_sequence_previews_truly_converges_and_is_undone(seed, workspace, kubectl, ns):
    dice, group = random.Random(seed), f"{ns}.test"
    kinds = [
        "deploy",
        "deploy",
        "svc",
        "svc",
        "svc",
        "headless",
        "secret",
        "secret",
        "cm",
        f"kilns.{group}",
    ]

    async def plan_file(*objects):
        return await workspace.plan(await workspace.load([str(file(*objects))]))

    async def open_draft(kind):
        return await draft_of(workspace, *(("svc", kind) if kind == "headless" else (kind, "it")))

    async def content(kind):
        return (await open_draft(kind)).resources[0].body

    async def run(plan):
        (result,) = await results_of(workspace.run(plan, approvals_from(), wait=False))
        assert (result.reason, result.comments) == ("", ())

    await run(await plan_file(definition(group)))
    only_ever_applied = set(kinds)
    for kind in dict.fromkeys(kinds):
        first = random_object(kind, dice, group)
        if maker := dice.choice(
            [
                kubectl.create,
                kubectl.apply,
                kubectl.apply,
                lambda o: kubectl.apply(o, manager="kubectl"),
                None,
            ]
        ):
            maker(first)
            if maker == kubectl.create:
                only_ever_applied.remove(kind)
        else:
            await run(await plan_file(first))
    for _ in range(40):
        kind = dice.choice(kinds)
        before, wanted = await content(kind), random_object(kind, dice, group)
        if by_hand := dice.random() < 0.2 and kind != "headless":
            draft = await open_draft(kind)
            if "clusterIP" in before.get("spec", ()) and "externalName" not in wanted["spec"]:
                wanted["spec"] |= {key: before["spec"][key] for key in ("clusterIP", "clusterIPs")}
            wanted["metadata"]["namespace"] = ns
            states = draft.states(json.dumps(wanted))
        plan = await (workspace.plan(states) if by_hand else plan_file(wanted))
        assert not plan.errors, plan.errors[0].error
        await run(plan)
        assert_same_but_for_unknowns(plan.changes[0].after, await content(kind))
        if not by_hand and kind in only_ever_applied:
            assert entries(await content(kind)) == entries(wanted)
        again = await (workspace.plan(states) if by_hand else plan_file(wanted))
        assert not again.pending, plan_lines(again)
        if plan.pending and dice.random() < 0.5:
            await run(await workspace.plan_undo())
            assert await content(kind) == before
        elif by_hand:
            only_ever_applied.discard(kind)


def test_a_replace_that_ends_after_its_delete_is_undone(kconsole_ns, kubectl):
    kconsole_ns("apply", file(service(), service("other")), "--yes")
    taken = kubectl.get("svc/other")["spec"]["clusterIP"]
    assert (
        "the new one was not created"
        in kconsole_ns("apply", file(service(clusterIP=taken)), "--yes", "--replace", code=1).out
    )
    kconsole_ns("undo", "--yes")
    assert kubectl.get("svc/web")


async def test_a_delete_records_the_object_as_it_last_was(workspace, kubectl):
    kubectl.create(config_map(a="1"))
    plan = await workspace.plan(as_absent(await workspace.load([str(file(config_map()))])))
    kubectl.patch("cm/settings", {"data": {"late": "2"}})
    await results_of(workspace.run(plan))
    await results_of(workspace.run(await workspace.plan_undo()))
    assert kubectl.get("cm/settings")["data"] == {"a": "1", "late": "2"}


async def test_undoing_a_namespace_spares_what_arrives_after_the_plan(workspace, kubectl, ns):
    await results_of(
        workspace.run(await workspace.plan(await workspace.load([str(file(namespace(f"{ns}-b")))])))
    )
    plan = await workspace.plan_undo()
    kubectl.namespace = f"{ns}-b"
    kubectl.create(config_map("theirs"))
    assert "ConfigMap theirs" in (await results_of(workspace.run(plan)))[0].reason


def test_an_undo_masks_what_its_run_masked(kconsole_ns):
    kconsole_ns(
        "apply",
        write(
            "main.sls",
            "a: {k8s.core.v1.config_map.present: [data: {k: hunter2}, sensitive: [data]]}",
        ),
        "--yes",
    )
    told = kconsole_ns("undo", "--yes", "-o", "json").text
    assert "hunter2" not in told + "".join(path.read_text() for path in records())
