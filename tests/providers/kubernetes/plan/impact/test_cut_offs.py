"""Which connections a change of NetworkPolicies loses."""

from kconsole.providers.kubernetes.plan.impact.cut_offs import CutOffs
from tests.support.incidents import PORT, ingress
from tests.support.network import pods_of, policy
from tests.support.objects import deployment, obj, service
from tests.support.tables import table

DNS = {"ports": [{"port": 53, "protocol": "UDP"}]}


def calling(name, address, **more):
    return deployment(name, container={"env": [{"name": "DB", "value": address}]}, **more)


def placed(namespace, *objects):
    return [each | {"metadata": each["metadata"] | {"namespace": namespace}} for each in objects]


OBJECTS = [
    *placed("shop", calling("web", "db:80"), calling("idle", "db:80", replicas=0), ingress("db")),
    *placed(
        "shop",
        deployment("db", container=PORT),
        service("db", [{"port": 80, "targetPort": "http"}]),
    ),
    *placed("shop", obj("v1", "Secret", "ill-formed", data={"a": "x", "b": 1})),
    *placed("lab", calling("report", "http://db.shop.svc")),
]
ONLY_WEB = policy("a", "db", ingress=[{"from": [pods_of("web")]}])
CLOSED = policy("b", "db", ingress=[])
ROUTE = ingress()["metadata"]["name"]


@table(
    ("before", "after", "lost"),
    {
        "a caller in another namespace": ([], [ONLY_WEB], ["Deployment report db"]),
        "closed to all": (
            [],
            [CLOSED],
            ["Deployment report db", "Deployment web db", f"Ingress {ROUTE} db"],
        ),
        "closed already": ([CLOSED], [CLOSED, policy("c", "db", ingress=[])], []),
        "the pod's port counts": (
            [],
            [policy("a", "db", ingress=[{"ports": [{"port": 8080}]}])],
            [],
        ),
        "egress without DNS": (
            [],
            [policy("a", "web", egress=[{"to": [pods_of("db")]}])],
            ["Deployment web DNS"],
        ),
        "egress with only DNS": ([], [policy("a", "web", egress=[DNS])], ["Deployment web db"]),
        "an address is not known": (
            [],
            [policy("a", "web", egress=[{"to": [{"ipBlock": {"cidr": "10.0.0.0/8"}}]}])],
            [],
        ),
    },
)
def test_cut_offs(before, after, lost):
    found = CutOffs(
        OBJECTS,
        placed("shop", *before),
        placed("shop", *after),
    )
    assert (
        sorted(
            f"{e.caller.kind.kind} {e.caller.name} {e.service.name if e.service else 'DNS'}"
            for e in found
        )
        == lost
    )


@table(
    ("port", "is_cut_off"), {"the port of its pods": (5353, False), "the usual port": (53, True)}
)
def test_a_dns_that_is_not_the_usual_one_is_judged_by_its_own_pods(port, is_cut_off):
    dns = placed(
        "openshift-dns",
        deployment("dns-default"),
        service("dns-default", [{"port": 53, "targetPort": 5353, "protocol": "UDP"}]),
    )
    rule = {"to": [{"namespaceSelector": {}}], "ports": [{"port": port, "protocol": "UDP"}]}
    after = placed("shop", policy("a", "web", egress=[rule]))
    lost = CutOffs([*placed("shop", deployment("web")), *dns], [], after)
    assert [each.service for each in lost] == ([None] if is_cut_off else [])
