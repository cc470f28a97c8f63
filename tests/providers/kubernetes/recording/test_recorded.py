"""What the scan's watches record, what the cluster keeps besides, and the way back from each."""

import asyncio
import json
import time

import pytest

from kconsole.display.timeline import entry_json
from kconsole.model.change import Action
from kconsole.model.consent import ConsentKind
from kconsole.model.errors import InputError
from kconsole.model.problem import Affected, Problem, ProblemReport, Severity
from kconsole.model.selection import Selection
from kconsole.model.state import Address
from kconsole.model.timeline import Sign
from kconsole.providers.kubernetes.recording.feed import CATCH_UP_SECONDS
from kconsole.providers.kubernetes.recording.memory import Recording
from kconsole.providers.kubernetes.recording.observer import Observer
from kconsole.workspace.reversing import plan_reverse
from kconsole.workspace.timeline import read_timeline
from kconsole.workspace.workspace import Workspace
from tests.support.console import opened
from tests.support.incidents import autoscaler
from tests.support.kubectl import limited
from tests.support.objects import claim, config_map, definition, deployment, file, obj, pod, secret
from tests.support.recording import recorded, scanning, take_back, timeline_when
from tests.support.running import edit, results_of


def has(sign):
    return lambda timeline: sign in [each.sign for each in timeline.observations]


async def changes_until(workspace, ns, summary):
    """Return the recorded changes, the oldest first, once one of them has this summary."""
    found = await timeline_when(
        workspace, ns, lambda each: summary in [change.summary for change in recorded(each)]
    )
    return recorded(found)


async def test_only_what_people_declare_is_recorded_also_across_a_change_of_scope(
    workspace, kubectl, ns
):
    kubectl.create(config_map(mode="old"))
    async with scanning(workspace, ns):
        kubectl.create(deployment(replicas=2), claim(), pod("bare"))
        await asyncio.to_thread(kubectl, "rollout", "status", "deploy/web")
        kubectl.patch(
            "deploy/web", {"spec": {"replicas": 3}}, "--field-manager=kube-controller-manager"
        )
        kubectl.patch("cm/settings", {"metadata": {"finalizers": ["example.com/keep"]}})
        kubectl("delete", "pod", "-l", "app=web", "--wait=false")
        kubectl("create", "role", "reader", "--verb=get", "--resource=pods")
        kubectl.patch("role/reader", {"rules": []})
    kubectl.patch("cm/settings", {"data": {"mode": "new"}})
    kubectl.patch("cm/settings", {"data": {"mode": "old"}})
    async with scanning(workspace, "", light=False):
        kubectl("delete", "cm/settings", "--wait=false")
        kubectl.patch("cm/settings", {"metadata": {"finalizers": None}})
        await results_of(
            workspace.run(await edit(workspace, "deploy", "web", "web:1", "web:2"), wait=False)
        )
        found = await changes_until(workspace, ns, "image web:1 → 2")
        await asyncio.sleep(CATCH_UP_SECONDS)
        timeline = await read_timeline(workspace, ns)
    assert [(each.address.name, each.writer, each.summary) for each in found[:4]] == [
        ("web", "kubectl-create", "created"),
        ("data", "kubectl-create", "created"),
        ("bare", "kubectl-create", "created"),
        ("reader", "kubectl-create", "created"),
    ]
    assert [(each.writer, each.summary) for each in found[4:]] == [
        ("kubectl-patch", "rules changed"),
        ("kubectl-patch", "data.mode old → new"),
        ("kubectl-patch", "data.mode new → old"),
        ("", "deleted"),
        ("kconsole", "image web:1 → 2"),
    ]
    assert [each for each in timeline.changes if each.run_id] == found[-1:]
    assert [gap for gap in timeline.coverage[0].gaps if "configmaps" in gap.kinds] == []


async def test_a_reverse_keeps_later_changes_and_asks_as_an_undo_does(workspace, kubectl, ns):
    marked = {"annotations": {"kconsole/secret-fields": '[["data", "url"]]'}}
    kubectl.create(config_map("marked", marked, url="hunter11", mode="a"), secret(key="hunter11"))
    kubectl.create(config_map(a="1", b="1"))
    async with scanning(workspace, ns):
        for data in ({"a": "2"}, {"b": "2"}, {"b": "3"}):
            kubectl.patch("cm/settings", {"data": data})
        kubectl.patch("cm/marked", {"data": {"mode": "b"}})
        kubectl.patch("cm/marked", {"data": {"url": "hunter22"}})
        kubectl("delete", "secret/login")
        kubectl.create(claim())
        await changes_until(workspace, ns, "deleted")
        a, b, _, mode, url, deleted, created = await changes_until(workspace, ns, "created")
    assert not (await take_back(workspace, a)).changes[0].consents
    assert kubectl.get("cm/settings")["data"] == {"a": "1", "b": "3"}
    (overwriting,) = (await plan_reverse(workspace, b)).changes[0].consents
    assert overwriting.reason == "overwrites a later change to data.b"
    await take_back(workspace, mode)
    assert kubectl.get("cm/marked")["data"] == {"url": "hunter22", "mode": "a"}
    for change in (url, deleted):
        assert "hunter" not in repr((change, change.values))
        with pytest.raises(InputError, match="never recorded"):
            await plan_reverse(workspace, change)
    (delete,) = (await plan_reverse(workspace, created)).changes
    assert delete.action is Action.DELETE
    assert ConsentKind.DELETE_BY_NAME in [each.kind for each in delete.consents]


@pytest.mark.parametrize(
    ("group", "kind", "spec", "marks", "suspended"),
    [
        (
            *("argoproj.io", "Application", {"syncPolicy": {"automated": {"selfHeal": True}}}),
            lambda ns: {"annotations": {"argocd.argoproj.io/tracking-id": f"{ns}_shop:/x:y/z"}},
            {"syncPolicy": {}},
        ),
        (
            *("kustomize.toolkit.fluxcd.io", "Kustomization", {"prune": True}),
            lambda ns: {
                "labels": {
                    "kustomize.toolkit.fluxcd.io/name": "shop",
                    "kustomize.toolkit.fluxcd.io/namespace": ns,
                }
            },
            {"prune": True, "suspend": True},
        ),
    ],
    ids=["argo", "flux"],
)
async def test_what_would_put_a_change_back_is_named_or_suspended_first(
    group, kind, spec, marks, suspended, kubectl, ns, request
):
    name = f"{kind.lower()}s.{group}"
    kubectl.create(definition(group, kind), config_map("settings", marks(ns), mode="old"))
    request.addfinalizer(lambda: kubectl("delete", f"crd/{name}"))
    kubectl.wait(f"crd/{name}", "condition=Established")
    kubectl.create(obj(f"{group}/v1", kind, "shop", spec=spec))
    async with opened(namespace=ns, size=(200, 45)) as ui:
        await ui.go("changes", "recorded since")
        kubectl.patch("cm/settings", {"data": {"mode": "new"}})
        await ui.keys("/", "'old new'", "enter")
        await ui.until("data.mode old → new")
        await ui.keys("u")
        await ui.until("can put this change back")
        await ui.keys("down", "enter")
        await ui.until("1 to update", f"keeps it, by {kind.lower()} {ns}/shop")
        await ui.keys("escape", "u")
        await ui.until(f"Suspend {kind.lower()} {ns}/shop")
        await ui.keys("enter")
        await ui.apply("2 to update")
    assert kubectl.get(f"{name}/shop")["spec"] == suspended
    assert kubectl.get("cm/settings")["data"] == {"mode": "old"}


async def test_last_lines_are_masked_or_else_kept_from_the_disk(kubectl, ns):
    variable = {"name": "FILE", "valueFrom": {"secretKeyRef": {"name": "login", "key": "file"}}}
    kubectl.create(secret(file="/etc/app/config"))  # The sandbox's crash names that file.
    kubectl.create(deployment(image="web:crash", container={"env": [variable]}))
    found = []
    for kubeconfig in ("", limited(kubectl, "get,list,watch", "pods,pods/log")):
        workspace = Workspace(Selection(namespace=ns, kubeconfig=str(kubeconfig)))
        async with scanning(workspace, ns):
            timeline = await timeline_when(workspace, ns, has(Sign.CONTAINER_DIED))
        await workspace.close()
        (death,) = (each for each in timeline.observations if each.sign is Sign.CONTAINER_DIED)
        found.append(("/etc/app/config" in death.quoted[-1], death.may_be_stored))
    assert found == [(False, True), (True, False)]


@pytest.mark.parametrize("url", ["https://hunter22@git/shop", "https://git/shop?token=hunter22"])
def test_a_problem_is_recorded_without_the_credentials_that_its_controller_quotes(url):
    said, source = f"cannot clone {url}", Address("", "", "Source", "shop", "web")
    affects = (Affected(source._replace(kind="App"), said, distance=1),)
    problem = Problem(Severity.ERROR, "Failed", said, source, affects, evidence=(said,))
    observer = Observer(None, recording := Recording())
    observer.note_report(ProblemReport([problem]), "shop", light=False, is_current=True)
    shown = json.dumps([entry_json(each) for each in recording.records().entries])
    assert shown.count("cannot clone") == 3 and "hunter22" not in shown


async def test_a_problem_names_the_change_to_its_field_and_outlives_its_pods(
    workspace, kubectl, ns
):
    limits = {"resources": {"limits": {"memory": "1Gi"}}}
    kubectl.create(deployment(container=limits, strategy={"type": "Recreate"}, paused=True))
    async with scanning(workspace, ns) as reports:
        kubectl("set", "resources", "deploy/web", "--limits=memory=256Mi")
        kubectl("set", "image", "deploy/web", "app=web:oom")  # The sandbox goes by the tag.
        kubectl("rollout", "resume", "deploy/web")

        await timeline_when(workspace, ns, lambda _: reports[-1].found)
        assert reports[-1].found[0].change.summary == "resources.limits.memory 1Gi → 256Mi"
        await timeline_when(workspace, ns, has(Sign.CONTAINER_DIED))
        kubectl("delete", "deploy/web")
        timeline = await timeline_when(workspace, ns, has(Sign.PROBLEM_ENDED))
    by_sign = {each.sign: each for each in timeline.observations}
    assert by_sign[Sign.PROBLEM_BEGAN].time < by_sign[Sign.PROBLEM_ENDED].time
    assert by_sign[Sign.PROBLEM_BEGAN].preceded_by[1].endswith("memory 1Gi → 256Mi")
    assert "exited with 137 (OOMKilled)" in by_sign[Sign.CONTAINER_DIED].summary
    assert by_sign[Sign.CONTAINER_DIED].quoted


def test_without_a_recording_a_rollback_and_a_scale_are_told_as_they_were(kconsole_ns, kubectl):
    kubectl.create(deployment(replicas=2))
    steps = [("set", "image", "deploy/web", f"app=web:{tag}") for tag in (2, 3)]
    for step in (*steps, ("rollout", "undo", "deploy/web")):
        kubectl("rollout", "status", "deploy/web")
        time.sleep(1)  # The cluster's records have whole seconds.
        kubectl(*step)
    kubectl("rollout", "status", "deploy/web")
    time.sleep(2)  # Any sooner, the last pods of the rollout leave its numbers in doubt.
    kubectl("scale", "deploy/web", "--replicas=0")
    kubectl.wait("deploy/web", "jsonpath={.status.observedGeneration}=5")
    for _ in range(50):
        entries = json.loads(kconsole_ns("changes", "-o", "json").out)
        if "replicas" in entries[0]["summary"]:
            break
    assert [each["summary"] for each in reversed(entries)] == [
        *("created", "image web:1 → 2", "image web:2 → 3", "image web:3 → 2", "replicas 2 → 0")
    ]
    assert "Nothing was recorded" in kconsole_ns("changes").out


async def test_an_autoscaler_explains_only_the_scalings_of_its_own_workload(workspace, kubectl, ns):
    kubectl.create(deployment("cart", replicas=2), deployment(replicas=2), autoscaler("cart"))
    for name in ("cart", "web"):
        kubectl("rollout", "status", f"deploy/{name}")
        kubectl("scale", f"deploy/{name}", "--replicas=1")
        kubectl.wait(f"deploy/{name}", "jsonpath={.status.observedGeneration}=2")
    metadata = kubectl.get("hpa/web")["metadata"]
    about = {key: metadata[key] for key in ("name", "namespace", "uid")}
    rescale = {
        "involvedObject": about | {"kind": "HorizontalPodAutoscaler"},
        "reason": "SuccessfulRescale",
        "message": "New size: 1; reason: All metrics below target",
        "firstTimestamp": metadata["creationTimestamp"],
        "lastTimestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 60)),
    }
    kubectl.create(obj("v1", "Event", "rescale", **rescale))
    for _ in range(50):  # A controller sends its events a moment after its writes.
        changes = (await read_timeline(workspace, ns)).changes
        if scaled := [each.address.name for each in changes if each.summary == "replicas 2 → 1"]:
            break
    assert scaled == ["web"]


async def test_an_undo_is_one_change_at_its_own_time_also_for_whoever_did_not_record(
    workspace, kubectl, ns, monkeypatch, tmp_path
):
    async def release(version):
        path = file(deployment(image=f"web:{version}"), secret(password=f"word-{version}"))
        await results_of(workspace.run(await workspace.plan(await workspace.load([str(path)]))))
        await asyncio.sleep(1.1)  # The cluster keeps whole seconds.

    await release(1)
    await release(2)
    began = int(time.time())
    async with scanning(workspace, ns):
        await results_of(workspace.run(await workspace.plan_undo()))
        kubectl.create(config_map())
        found = await changes_until(workspace, ns, "created")
    assert sorted(each.address.kind for each in found) == ["ConfigMap", "Deployment", "Secret"]
    assert all(each.time >= began for each in found)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "a colleague's"))
    colleague = Workspace(Selection(namespace=ns))
    kept = (await read_timeline(colleague, ns)).changes
    await colleague.close()
    of_web = [each for each in kept if each.address.name == "web"]
    assert [each.summary for each in of_web] == ["image web:2 → 1", "image web:1 → 2", "created"]
    assert of_web[0].time >= began - 1


async def test_a_namespaces_timeline_has_the_runs_on_the_namespace_itself(workspace, kubectl, ns):
    path = file(obj("v1", "Namespace", ns, {"labels": {"team": "shop"}}))
    await results_of(workspace.run(await workspace.plan(await workspace.load([str(path)]))))
    for scope, names in ((ns, [ns]), ("default", [])):
        changes = (await read_timeline(workspace, scope)).changes
        assert [each.address.name for each in changes if each.run_id] == names
