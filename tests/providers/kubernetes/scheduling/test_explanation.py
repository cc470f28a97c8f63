"""What is said of a pod that a node does not take. `test_fit.py` asks the real scheduler."""

from kconsole.providers.kubernetes.scheduling import eviction, usage
from kconsole.providers.kubernetes.scheduling.demand import Demand, Offer
from kconsole.providers.kubernetes.scheduling.fit import Nodes
from kconsole.providers.kubernetes.scheduling.pending import why_pending
from tests.support.objects import obj
from tests.support.scans import is_, node, owned
from tests.support.tables import table

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
BY_POOL = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "pool"}
TAINTED = {"spec": {"taints": [{"key": "team", "value": "x", "effect": "NoSchedule"}]}}
APART = {"affinity": {"podAntiAffinity": {REQUIRED: [BY_POOL]}}}
OF_DB = BY_POOL | {"labelSelector": {"matchLabels": {"app": "db"}}}
BY_ZONE = BY_POOL | {"topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
ON_PORT = {"containers": [{"ports": [{"containerPort": 80, "hostPort": 80}]}]}


def pod(**spec):
    return obj("v1", "Pod", "p", {"namespace": "ns", "labels": {"app": "web"}}, spec=spec)


def asking(cpu):
    return {"containers": [{"resources": {"requests": {"cpu": cpu}}}]}


def on_nodes_with(key, operator, value):
    term = {"matchExpressions": [{"key": key, "operator": operator, "values": [value]}]}
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}}


@table(
    "spec, of_node, neighbour, words",
    {
        "node selector": ({"nodeSelector": {"pool": "b"}}, {}, {}, "nodeSelector asks for, pool=b"),
        "node affinity": (on_nodes_with("pool", "Gt", "2"), {}, {}, "affinity asks for, pool>2"),
        "node affinity met": (on_nodes_with("pool", "In", "a"), {}, {}, None),
        "taint": ({}, TAINTED, {}, "does not tolerate, team=x:NoSchedule"),
        "taint tolerated": ({"tolerations": [{"operator": "Exists"}]}, TAINTED, {}, None),
        "too small": (asking("5"), {}, {}, "is too small: it asks for 5 cpu"),
        "full": (asking("2"), {}, asking("3"), "is full: it asks for 2 cpu, and at most 1 is free"),
        "just fits": (asking("1"), {}, asking("3"), None),
        "host port": (ON_PORT, {}, ON_PORT, "has its host port in use, 80"),
        "affinity": ({"affinity": {"podAffinity": {REQUIRED: [OF_DB]}}}, {}, {}, "not beside"),
        "anti-affinity": (APART, {}, {}, "one pod with app=web per pool"),
        "another's anti-affinity": ({}, {}, APART, "another pod's anti-affinity"),
        "spread": ({"topologySpreadConstraints": [BY_ZONE]}, {}, {}, "its spread over zone"),
        "the second spread": (
            {"topologySpreadConstraints": [BY_ZONE | BY_POOL, BY_ZONE]},
            {},
            {},
            "its spread over pool or zone",
        ),
        "spread kept": ({"topologySpreadConstraints": [BY_ZONE | BY_POOL]}, {}, {}, None),
        "cordoned": ({}, {"spec": {"unschedulable": True}}, {}, "node n1 is cordoned"),
        "down": ({}, node(is_("Ready", False)), {}, "is down or under pressure"),
    },
)
def test_the_rule_that_keeps_a_pod_off_a_node_is_named(spec, of_node, neighbour, words):
    offer = Offer.of(node(is_("Ready", True)) | of_node)
    nodes = Nodes([offer], [Demand.of_placed(pod(nodeName="n1", **neighbour))])
    cause = why_pending(Demand.of(pod(**spec)), "", nodes).cause
    assert words in cause if words else cause == ""


def limited(cpu, **more):
    return {"resources": {"limits": {"cpu": cpu}}, **more}


@table(
    "spec, cores",
    {
        "containers add up": ({"containers": [limited(1), limited(2)]}, 3),
        "one without a limit": ({"containers": [limited(1), {}]}, 0),
        "a sidecar counts": (
            {
                "containers": [limited(1)],
                "initContainers": [limited(2, restartPolicy="Always"), limited(9)],
            },
            3,
        ),
        "the pod's own": ({"containers": [limited(1)], **limited(5)}, 5),
    },
)
def test_a_pod_has_a_limit_only_if_all_that_runs_in_it_does(spec, cores):
    assert usage.allowance(pod(**spec)).limits.cpu == cores


def test_a_pod_uses_what_its_containers_do_together():
    containers = [{"usage": {"cpu": "250m", "memory": "1Ki"}}] * 2
    assert usage.used({"containers": containers}) == (0.5, 2048)


DAEMON = owned(pod(), obj("apps/v1", "DaemonSet", "agent"))


@table(
    "body, stays",
    {
        "a bare pod": (pod(), False),
        "a DaemonSet's": (DAEMON, True),
        "a DaemonSet's that has ended": (DAEMON | {"status": {"phase": "Failed"}}, False),
        "a static pod": (
            obj("v1", "Pod", "p", {"annotations": {"kubernetes.io/config.mirror": "x"}}),
            True,
        ),
    },
)
def test_a_drain_leaves_the_pods_that_belong_to_the_node(body, stays):
    assert eviction.stays_in_a_drain(body) is stays


@table(
    "spec, covers",
    {
        "no selector": ({}, False),
        "an empty selector": ({"selector": {}}, True),
        "other labels": ({"selector": {"matchLabels": {"app": "db"}}}, False),
    },
)
def test_a_budget_covers_the_pods_that_it_selects(spec, covers):
    budget = {"metadata": {"namespace": "ns"}, "spec": spec}
    assert eviction.budget_covers(budget, pod()) is covers
