"""What a plan says will break, from either end of an edge, and that it is quiet otherwise."""

import json

import pytest

from kconsole.model.change import NoteKind
from tests.support.console import opened
from tests.support.incidents import DATA, PORT, autoscaler, ingress, pod, reads
from tests.support.kubectl import limited
from tests.support.objects import claim, config_map, deployment, file, obj, secret, service

USES = PORT | reads("configMap", "settings", key="a")
HOST_PORT = {"name": "http", "containerPort": 8080, "hostPort": 8080}
HTTP = [{"port": 80, "targetPort": "http"}]


def web(container=USES, **more):
    return deployment(container=container, **{"replicas": 3} | more)


@pytest.fixture
def shop(kubectl, kconsole_ns):
    """Apply a healthy app, and return a function that gives a plan's warnings as text."""
    app = file(config_map(a="1"), web(), service(ports=HTTP), ingress(), name="shop.yaml")
    kconsole_ns("apply", app, "--yes")

    def warnings(command, *objects, more=()):
        ran = kconsole_ns(command, file(*objects), "--test", *more)
        lines = (each.strip() for each in ran.out.splitlines())
        found = (each[2:] for each in lines if each.startswith("! "))
        return [each for each in found if not each.startswith(("restarts ", "replicas fall "))]

    return warnings


BREAKS = [
    ("apply", [service(ports=HTTP, selector={"app": "wbe"})], "selects no pods (3 now)"),
    ("apply", [service(ports=[{"port": 80, "targetPort": "htp"}])], "targets port htp"),
    ("apply", [service(ports=[{"port": 81, "targetPort": "http"}])], "port 80 is the backend of"),
    ("apply", [web(replicas=0)], "service web selects no pods (3 now)"),
    ("apply", [web(reads("configMap", "settings", key="a"))], "service web targets port http"),
    ("apply", [web(PORT | reads("configMap", "setings"))], "ConfigMap setings does not exist"),
    ("apply", [web(PORT | reads("configMap", "settings", key="b"))], "settings has no key b"),
    ("apply", [web(PORT | reads("secret", "login"))], "Secret login does not exist"),
    ("apply", [web(pod=DATA)], "PersistentVolumeClaim data does not exist"),
    ("apply", [web(pod={"serviceAccountName": "bot"})], "ServiceAccount bot does not exist"),
    ("apply", [config_map(b="1")], "key a is read by deployment web"),
    ("apply", [claim(storageClassName="gp3-typo")], "StorageClass gp3-typo does not exist"),
    ("apply", [ingress("api")], "Service api does not exist"),
    ("apply", [autoscaler("wbe")], "Deployment wbe does not exist"),
    ("apply", [web(USES | {"resources": {"requests": {"cpu": 100}}})], "it asks for 100 cpu"),
    ("apply", [web(pod={"nodeSelector": {"disk": "sdd"}})], "nodeSelector asks for, disk=sdd"),
    ("apply", [web(USES | {"ports": [HOST_PORT]})], "only 1 of its 3 pods fit"),
    (
        "apply",
        [web(image="web:2", strategy={"type": "Recreate", "rollingUpdate": None})],
        "no pod is left to serve",
    ),
    ("delete", [config_map()], "read by deployment web: new pods may fail to start"),
    ("delete", [service()], "the backend of ingress edge"),
    ("delete", [web()], "service web selects no pods (3 now)"),
]
HARMLESS = [
    ("apply", [web(image="web:2")]),
    ("apply", [web(replicas=1)]),
    ("apply", [web(PORT | reads("secret", "login", key="pw")), secret(pw="x")]),
    ("apply", [web(PORT | reads("configMap", "extra", optional=True))]),
    ("apply", [config_map(b="1"), web(PORT | reads("configMap", "settings", key="b"))]),
    ("apply", [service("api"), deployment("api"), ingress("api")]),
    ("apply", [service("outside", selector=None)]),
    ("delete", [ingress()]),
    ("delete", [config_map(), web(), service(), ingress()]),
]


def test_each_edge_that_breaks_is_noted_once(shop):
    for command, objects, wanted in BREAKS:
        warnings = shop(command, *objects)
        assert sum(wanted in each for each in warnings) == 1, (wanted, warnings)


def test_a_change_that_breaks_nothing_gets_no_warning(shop):
    for command, objects in HARMLESS:
        assert shop(command, *objects) == [], objects


def test_what_may_not_be_read_is_not_called_missing(shop, kubectl):
    path = limited(kubectl, "get,list,patch,update", "deployments")
    changed = web(PORT | reads("secret", "login"))
    assert shop("apply", changed, more=("--kubeconfig", path)) == []


def test_a_nodes_delete_counts_its_pods(kubectl, ns, kconsole_ns):
    node = obj("v1", "Node", ns, spec={"unschedulable": True})
    kubectl.wait("serviceaccount/default", "create")
    kubectl.create(node, pod("a", nodeName=ns), pod("b", nodeName=ns))
    try:
        assert "2 pods run on this node" in kconsole_ns("delete", file(node), "--test").out
    finally:
        kubectl("delete", "node", ns)


async def test_leaving_a_change_out_changes_what_is_foreseen(kubectl, workspace):
    kubectl.apply(config_map(a="1"), web())
    renamed = file(config_map(b="1"), web(PORT | reads("configMap", "settings", key="b")))
    plan = await workspace.plan(await workspace.load([str(renamed)]))
    assert not any(
        note.kind is NoteKind.FORESEEN and note.warning for c in plan.changes for note in c.notes
    )
    (left,) = plan.without([c.state.key for c in plan.changes if c.state.address.group]).changes
    assert "key a is read by deployment web" in " ".join(note.text for note in left.notes)


@pytest.mark.parametrize("with_workload", [False, True])
async def test_r_in_a_plan_restarts_what_reads_a_changed_config_map(with_workload, kubectl, ns):
    path = file(config_map(a="1"), web(), deployment("other"))
    async with opened(path, namespace=ns) as ui:
        await ui.until("missing")
        await ui.keys("p")
        await ui.apply()
    file(config_map(a="2"), *([web(replicas=2)] if with_workload else []))
    async with opened(path, namespace=ns) as ui:
        await ui.until("drifted")
        await ui.keys("p")
        await ui.until("read by deployment web: will not restart")
        await ui.keys("r")
        await ui.until("restartedAt", gone=["will not restart"])
        await ui.apply()
        await ui.until("in sync", gone=["drifted"])
    restarted = {
        name: "restartedAt" in json.dumps(kubectl.get("deploy", name)) for name in ("web", "other")
    }
    assert restarted == {"web": True, "other": False}
    assert kubectl.get("deploy/web")["spec"]["replicas"] == (2 if with_workload else 3)
