"""What a plan is foreseen to break, given the live objects around it."""

from kconsole.model.body import put
from kconsole.providers.kubernetes.graph.edges import ObjectRef, Selector
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.plan.impact.notes import foresee
from kconsole.providers.kubernetes.plan.impact.predicted_graph import RelatedObjects
from kconsole.providers.kubernetes.scheduling.demand import Offer
from tests.support.changes import change_of, in_shop, texts
from tests.support.objects import config_map, deployment, obj, pod, service
from tests.support.tables import table

RBAC = "rbac.authorization.k8s.io/v1"
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


def web(image="web:1", reads="settings", key="mode", container=None, **spec):
    variable = {"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": reads, "key": key}}}
    container = {
        "env": [variable],
        "ports": [{"name": "http", "containerPort": 80}],
        **(container or {}),
    }
    body = deployment("web", image, container=container, **{"replicas": 1} | spec)
    return in_shop(body, status={"readyReplicas": 1})


def node(**spec):
    room = {"allocatable": {"cpu": "2", "memory": "4Gi", "pods": "10"}}
    return obj("v1", "Node", "one", spec=spec, status=room | {"conditions": READY["conditions"]})


OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-5d", "controller": True}
OF_WEB = {"labels": {"app": "web", "pod-template-hash": "5d"}, "ownerReferences": [OWNER]}
WEB_POD = in_shop(pod("web-5d-x", metadata=OF_WEB, nodeName="one"), status=READY)
SETTINGS = in_shop(config_map(mode="fast"))
SERVICE = in_shop(service(ports=[{"port": 80, "targetPort": "http"}]))
SHOP = [web(), WEB_POD, SETTINGS, SERVICE, node()]


def foreseen(changes, live=SHOP, finalized=()):
    related = RelatedObjects(changes)
    related.add(live)
    related.listed |= {(gvk.CONFIG_MAP, "shop"), (gvk.SECRET, "shop")}
    related.looked_up |= {Selector(gvk.POD, "shop", f"app={each}") for each in ("web", "db")}
    related.nodes = [Offer.of(node())]
    related.finalized = {("example.com", "kilns"): list(finalized)}
    return [text for notes in foresee(related, changes).values() for text in texts(notes)]


@table(
    "before, after, expected",
    {
        "a new image": (web(), web("web:2"), []),
        "a deleted ConfigMap": (
            SETTINGS,
            None,
            ["read by deployment web: new pods may fail to start"],
        ),
        "a removed key": (
            SETTINGS,
            in_shop(config_map(other="x")),
            [
                "key mode is read by deployment web: new pods may fail to start",
                "read by deployment web: will not restart",
            ],
        ),
        "a misspelt name": (
            web(),
            web(reads="setings"),
            ["ConfigMap setings does not exist. Did you mean 'settings'?"],
        ),
        "a misspelt key": (
            web(),
            web(key="mod"),
            ["ConfigMap settings has no key mod. Did you mean 'mode'?"],
        ),
        "scaled to zero": (
            web(),
            web(replicas=0),
            ["afterwards, service web selects no pods (1 now)"],
        ),
        "a renamed port": (
            web(),
            web(container={"ports": [{"name": "www", "containerPort": 80}]}),
            ["afterwards, service web targets port http, which its pods do not declare, only www"],
        ),
        "a Service with no pods": (None, in_shop(service("db")), ["selects no pods (app=db)"]),
        "all pods stop at once": (
            web(),
            web("web:2", strategy={"type": "Recreate"}),
            ["no pod is left to serve until a new one is ready"],
        ),
        "the last ready pod": (
            WEB_POD,
            None,
            ["the last ready pod of deployment shop/web: it is down until a new one is ready"],
        ),
        "a deleted node": (node(), None, ["1 pod runs on this node: deployment shop/web"]),
        "a cordon": (
            node(),
            node(unschedulable=True),
            ["1 pod runs on this node: a cordon evicts none, and keeps new ones away"],
        ),
        "a taint that evicts": (
            node(),
            node(taints=[{"key": "old", "effect": "NoExecute"}]),
            ["the taint old evicts 1 pod: deployment shop/web"],
        ),
    },
)
def test_what_one_change_breaks(before, after, expected):
    assert foreseen([change_of(before, after)]) == expected


@table(
    "after, beginning",
    {
        "too large": (web(container={"resources": {"requests": {"cpu": "3"}}}), "it fits nowhere"),
        "one to a node": (
            web(
                replicas=2,
                container={"ports": [{"name": "http", "containerPort": 80, "hostPort": 80}]},
            ),
            "only 1 of its 2 pods fit",
        ),
    },
)
def test_pods_that_no_node_would_take(after, beginning):
    (text,) = foreseen([change_of(web(), after)])
    assert text.startswith(f"{beginning}, unless a node is added: ")


def test_a_reader_that_the_plan_restarts_anyway_is_not_named():
    changed = change_of(SETTINGS, in_shop(config_map(mode="slow")))
    assert foreseen([changed]) == ["read by deployment web: will not restart"]
    assert foreseen([changed, change_of(web(), web("web:2"))]) == []


def test_what_an_operator_will_make_is_not_missing():
    reads_secret = web(container={"envFrom": [{"secretRef": {"name": "tls"}}]})
    certificate = in_shop(
        obj("cert-manager.io/v1", "Certificate", "web", spec={"secretName": "tls"})
    )
    changes = [change_of(web(), reads_secret), change_of(None, in_shop(service("db")))]
    database = in_shop(obj("example.com/v1", "Database", "main", {"labels": {"app": "db"}}))
    assert foreseen(changes) == ["selects no pods (app=db)", "Secret tls does not exist"]
    assert foreseen([*changes, change_of(None, certificate), change_of(None, database)]) == []


OPERATOR = in_shop(deployment("operator", pod={"serviceAccountName": "operator"}))
RULE = {"apiGroups": ["example.com"], "resources": ["kilns"], "verbs": ["update"]}
KILN = in_shop(obj("example.com/v1", "Kiln", "big"))
STRANDED = (
    "this stops an operator of 1 object with finalizers, whose delete may then hang: kiln big"
)


@table(
    "rule, others, deleted, expected",
    {
        "its object stays": (RULE, [], [], [STRANDED]),
        "by a wildcard": (RULE | {"resources": ["*"]}, [], [], [STRANDED]),
        "another resource": (RULE | {"resources": ["pots"]}, [], [], []),
        "it only reads": (RULE | {"verbs": ["get"]}, [], [], []),
        "its object goes too": (RULE, [], [KILN], []),
        "another operator stays": (RULE, [put(OPERATOR, ("metadata", "name"), "spare")], [], []),
    },
)
def test_the_delete_of_an_operator(rule, others, deleted, expected):
    grant = {
        "roleRef": {"kind": "Role", "name": "operator"},
        "subjects": [{"kind": "ServiceAccount", "name": "operator"}],
    }
    rights = [
        obj("v1", "ServiceAccount", "operator"),
        obj(RBAC, "Role", "operator", rules=[rule]),
        obj(RBAC, "RoleBinding", "operator", **grant),
    ]
    changes = [change_of(each, None) for each in (OPERATOR, *deleted)]
    assert foreseen(changes, [*map(in_shop, rights), *others], [ObjectRef.of(KILN)]) == expected
