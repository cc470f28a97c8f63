"""`reach`: each hop that can fail, and random policies beside network-config-analyzer."""

import json
import os
import random
from contextlib import aclosing
from itertools import permutations

import pytest

from kconsole.model.answers import HopOutcome, deciding_hop
from kconsole.workspace import answers
from kconsole.workspace.locating import locate, read_at
from tests.support.incidents import PORT
from tests.support.kubectl import limited
from tests.support.network import connections, install_analyser, pods_of, policy, tls_secret
from tests.support.objects import definition, deployment, file, obj, secret, service

SEEDS = range(int(os.environ.get("KCONSOLE_TEST_SEEDS", "3")))
LABELS = {"app": ("web", "db", "cart"), "tier": ("front", "back")}
TEAMS = {"team": ("red", "blue")}
PORTS = ((80, "TCP"), (5432, "TCP"), (8085, "TCP"), (53, "UDP"), (80, "UDP"))
DNS = {
    "to": [{"namespaceSelector": {}, "podSelector": {"matchLabels": {"k8s-app": "kube-dns"}}}],
    "ports": [{"port": 53, "protocol": "UDP"}],
}


@pytest.fixture(scope="session")
def analyser(tools):
    return install_analyser()


def random_policy(chance, name, namespaces):
    def selector(labels):
        key = chance.choice(list(labels))
        operator = chance.choice(["In", "NotIn", "Exists", "DoesNotExist"])
        values = (
            {"values": chance.sample(labels[key], chance.randint(1, 2))} if "In" in operator else {}
        )
        by_value = {"matchLabels": {key: chance.choice(labels[key])}}
        return chance.choice(
            [
                {},
                by_value,
                by_value,
                {"matchExpressions": [{"key": key, "operator": operator, **values}]},
            ]
        )

    def peer():
        pods = {"podSelector": selector(LABELS)}
        homes = {"namespaceSelector": selector(TEAMS | {"kubernetes.io/metadata.name": namespaces})}
        return chance.choice([pods, homes, pods | homes])

    def port():
        number, protocol = chance.choice(PORTS)
        plain = {"port": number, "protocol": protocol}
        return chance.choice(
            [
                plain,
                plain,
                {"port": number},
                {"protocol": protocol},
                {"port": "main"},
                {"port": 8080, "endPort": 8090},
            ]
        )

    def rules(field):
        lists = (
            {
                field: [peer() for _ in range(chance.randint(0, 2))],
                "ports": [port() for _ in range(chance.randint(0, 2))],
            }
            for _ in range(chance.randint(0, 2))
        )
        return [{key: value for key, value in each.items() if value} for each in lists]

    spec = {"podSelector": selector(LABELS), "ingress": rules("from"), "egress": rules("to")}
    types = chance.choice([["Ingress"], ["Egress"], ["Ingress", "Egress"]])
    return policy(name, namespace=chance.choice(namespaces), policyTypes=types, **spec)


def without_idle_rules(policy):
    """Drop the rules of a side that policyTypes lacks: the server takes them, the analyser not."""
    idle = {"ingress", "egress"} - {each.lower() for each in policy["spec"]["policyTypes"]}
    return policy | {"spec": {k: v for k, v in policy["spec"].items() if k not in idle}}


@pytest.mark.parametrize("seed", SEEDS)
async def test_it_agrees_with_an_analyser_on_random_policies(
    seed, analyser, kubectl, ns, workspace
):
    chance, names = random.Random(seed), (f"{ns}-a", f"{ns}-b")

    def some(labels):
        return {
            key: chance.choice(values) for key, values in labels.items() if chance.random() < 0.8
        }

    def pod(name, namespace):
        main = {"name": "main", "containerPort": chance.choice([80, 5432])}
        spec = {"containers": [{"name": "app", "image": "app:1", "ports": [main]}]}
        return obj("v1", "Pod", name, {"namespace": namespace, "labels": some(LABELS)}, spec=spec)

    homes = [
        obj("v1", "Namespace", n, {"labels": some(TEAMS) | {"kubernetes.io/metadata.name": n}})
        for n in names
    ]
    pods = [pod(f"p{n}", name) for name in names for n in range(3)]
    policies = [random_policy(chance, f"n{n}", names) for n in range(6)]
    kubectl.create(*homes)
    for kubectl.namespace in names:
        kubectl.wait("serviceaccount/default", "create")
        kubectl.create(
            *(
                each
                for each in (*pods, *policies)
                if each["metadata"]["namespace"] == kubectl.namespace
            )
        )
    may_dial = connections(analyser, [*homes, *pods, *map(without_idle_rules, policies)])
    for kubectl.namespace in names:
        kubectl("wait", "pods", "--all", "--for=condition=Ready")
    verdicts = []
    for start, end in permutations([each["metadata"] for each in pods], 2):
        for port, protocol in chance.sample(PORTS, 3):
            ours = ("{namespace}/pod/{name}".format(**each) for each in (start, end))
            answer = await answers.reach(
                workspace.targets, next(ours), f"{next(ours)}:{port}/{protocol}", ""
            )
            hop = deciding_hop(answer.entries)
            verdicts.append(
                may_dial(
                    *("{namespace}/{name}".format(**each) for each in (start, end)), port, protocol
                )
            )
            assert (hop and hop.outcome) is (None if verdicts[-1] else HopOutcome.STOPS), answer
    assert len(set(verdicts)) == 2
    kubectl("delete", "namespace", *names, "--wait=false")


def ingress(name, backend="db", port=80, host="shop.example.com", secret="tls"):
    target = {"service": {"name": backend, "port": {"number": port}}}
    paths = [{"path": "/", "pathType": "Prefix", "backend": target}]
    spec = {
        "rules": [{"host": host, "http": {"paths": paths}}],
        "tls": [{"hosts": [host], "secretName": secret}],
    }
    return obj("networking.k8s.io/v1", "Ingress", name, spec=spec)


def before_db(name, **port):
    return service(name, [{"port": 80, **port}], selector={"app": "db"})


@pytest.fixture
def shop(kubectl):
    kubectl.start(
        deployment(), deployment("db", container=PORT), before_db("db", targetPort="http")
    )
    return kubectl


@pytest.fixture
def stop(workspace, ns):
    """Return a function that says where a connection ends, as "hop outcome: text"; empty if nowhere."""

    async def stop(destination, source="deploy/web"):
        hop = deciding_hop(
            (await answers.reach(workspace.targets, source, destination, ns)).entries
        )
        return f"{hop.name} {hop.outcome}: {hop.text}" if hop else ""

    return stop


async def test_the_first_hop_that_fails_is_named(shop, stop, ns):
    shop.create(
        service("nobody"),
        before_db("misnamed", targetPort="htp"),
        before_db("misnumbered", targetPort=9090),
        service(
            "headless", [{"port": 80, "targetPort": 8080}], selector={"app": "db"}, clusterIP="None"
        ),
        obj(
            "v1",
            "Service",
            "outside",
            spec={"type": "ExternalName", "externalName": "db.example.com"},
        ),
        obj("v1", "Service", "manual", spec={"ports": [{"port": 80}]}),
        deployment("sick", "sick:crash"),
        service("sick"),
        deployment("idle", replicas=0),
        tls_secret("tls", "*.example.com"),
        tls_secret("old", "shop.example.com", days=-3),
        *(ingress("good"), ingress("expired", secret="old"), ingress("bare", secret="none")),
        *(
            ingress("deep", host="a.shop.example.com"),
            ingress("lost", "gone"),
            ingress("off", port=81),
        ),
    )
    shop.wait("deploy/sick", "jsonpath={.status.replicas}=1")
    for destination, said in {
        "svc/db:81": "port stops: service NS/db has no port 81, only 80",
        "svc/db:80/UDP": "port stops",
        "svc/nobody:80": "Service stops: service NS/nobody selects 0 pods (app=nobody)",
        "svc/misnamed:80": "port stops: 80 leads to htp, but the pods declare no port htp, only http",
        "svc/misnumbered:80": "port stops: 80 leads to 9090, but the pods declare no port 9090, only 8080",
        "svc/outside:80": "Service unknown",
        "svc/manual:80": "Service stops: service NS/manual has no selector, and 0 ready endpoints",
        "svc/sick:80": "readiness stops: 0 of 1 pod ready",
        "deploy/idle:80": "readiness stops: deployment NS/idle has no running pod",
        "ing/expired:443": "certificate stops: the certificate in secret NS/old expired 3d ago",
        "ing/bare:443": "certificate stops: secret NS/none does not exist",
        "ing/deep:443": "certificate stops: the certificate in secret NS/tls is for *.example.com, and not a.shop.example.com",
        "ing/lost:443": "Service stops: service NS/gone does not exist",
        "ing/off:80": "port stops",
    }.items():
        assert (await stop(destination)).startswith(said.replace("NS", ns)), destination
    for destination in (
        "svc/db:80",
        "svc/headless:8080",
        "deploy/db:http",
        "ing/good:443",
        "ing/expired:80",
    ):
        assert await stop(destination) == "", destination
    assert await stop("svc/db:80", "ing/good") == ""
    assert "it leads to db:80, and not to sick:80" in await stop("svc/sick:80", "ing/good")


async def test_policies_are_judged_on_the_pods_port_and_on_dns(shop, stop, ns):
    shop.create(tls_secret("tls", "shop.example.com"), ingress("front"))
    for policies, destination, said in (
        (
            [policy(app="db", ingress=[{"ports": [{"port": 80}]}])],
            "svc/db:80",
            "ingress policy stops",
        ),
        ([], "ing/front:443", "no rule opens 8080/TCP to anyone"),
        ([policy(app="db", ingress=[{"from": [pods_of("web")]}])], "svc/db:80", ""),
        ([], "ing/front:443", "ingress policy unknown"),
        ([policy(app="web", egress=[DNS])], "svc/db:80", "egress policy stops"),
        ([policy(app="web", egress=[{"to": [pods_of("db")]}])], "svc/db:80", "DNS stops"),
        ([], "deploy/db:8080", ""),
        ([policy(app="web", egress=[{"to": [pods_of("db")]}, DNS])], "svc/db:80", ""),
        (
            [
                policy(
                    app="web",
                    egress=[{"to": [pods_of("db"), {"ipBlock": {"cidr": "169.254.20.10/32"}}]}],
                )
            ],
            "svc/db:80",
            "",
        ),
        (
            [policy(app="web", egress=[{"to": [{"ipBlock": {"cidr": "10.0.0.0/8"}}]}])],
            "deploy/db:8080",
            "egress policy unknown",
        ),
    ):
        for each in policies:
            shop.apply(each)
        found = await stop(destination)
        assert said in found and bool(found) == bool(said), (policies, destination, found)


async def test_policies_hold_for_the_pods_behind_a_service_with_no_selector(shop, stop, ns):
    (leader,) = shop.pods("-l", "app=db")
    shop.create(
        obj("v1", "Service", "leader", spec={"ports": [{"port": 80}]}),
        obj(
            "discovery.k8s.io/v1",
            "EndpointSlice",
            "leader",
            {"labels": {"kubernetes.io/service-name": "leader"}},
            addressType="IPv4",
            ports=[{"port": 8080}],
            endpoints=[
                {"addresses": ["10.1.2.3"], "targetRef": {"kind": "Pod", "name": leader}},
            ],
        ),
        policy("in", app="db", ingress=[]),
    )
    assert (await stop("svc/leader:80")).startswith("ingress policy stops")
    shop.apply(
        policy("in", app="db", ingress=[{"from": [pods_of("web")]}]),
        policy("out", app="web", egress=[{"to": [pods_of("db")]}, DNS]),
    )
    assert await stop("svc/leader:80") == ""


async def test_a_route_needs_its_listener_and_its_grants(shop, stop, ns, workspace):
    group = "gateway.networking.k8s.io"
    approved = {"annotations": {"api-approved.kubernetes.io": "unapproved, for a test"}}
    crds = [definition(group, kind) for kind in ("Gateway", "HTTPRoute", "ReferenceGrant")]
    crds = [each | {"metadata": each["metadata"] | approved} for each in crds]
    crds.append(definition(f"{ns}.cilium.io", "CiliumNetworkPolicy"))
    secure = {"hostname": "*.example.com", "tls": {"certificateRefs": [{"name": "tls"}]}}
    listeners = [{"name": "https", "port": 443, **secure}]

    def route(name, parent="edge", host="shop.example.com", **backend):
        rules = [
            {
                "backendRefs": [
                    {"name": "db", "port": 80, **backend},
                    {"name": "gone", "port": 80, "weight": 0},
                ]
            }
        ]
        return obj(
            f"{group}/v1",
            "HTTPRoute",
            name,
            spec={"parentRefs": [{"name": parent}], "hostnames": [host], "rules": rules},
        )

    shop.create(*crds)
    try:
        shop(
            "wait",
            "--for=condition=Established",
            *(f"crd/{each['metadata']['name']}" for each in crds),
        )
        shop.create(
            tls_secret("tls", "shop.example.com"),
            obj(f"{group}/v1", "Gateway", "edge", spec={"listeners": listeners}),
            *(route("good"), route("orphan", "none"), route("foreign", host="shop.example.org")),
            *(route("unnamed", host="cart.example.com"), route("across", namespace="default")),
        )
        assert await stop("httproute/good:443") == ""
        for destination, said in {
            "good:80": "has no listener for it on port 80",
            "orphan:443": f"gateway {ns}/none does not exist",
            "foreign:443": "serves *.example.com, and not shop.example.org",
            "unnamed:443": "is for shop.example.com, and not cart.example.com",
            "across:443": "no ReferenceGrant lets",
        }.items():
            assert said in await stop(f"httproute/{destination}")
        notes = (await answers.reach(workspace.targets, "deploy/web", "svc/db:80", ns)).notes
        assert any("not checked: CiliumNetworkPolicy" in each for each in notes)
    finally:
        shop("delete", *(f"crd/{each['metadata']['name']}" for each in crds))


def test_the_commands_exit_code_tells_open_from_stopped_from_unknown(shop, kconsole_ns, ns):
    assert (
        "Nothing that was checked stops it"
        in kconsole_ns("reach", "deploy/web", f"{ns}/svc/db:80").out
    )
    user = limited(shop, "get,list", "deployments,services,pods")
    blind = kconsole_ns("reach", "deploy/web", "svc/db:80", "--kubeconfig", user, code=1)
    assert f"You may not list networkpolicies in {ns}" in blind.out
    shop.create(policy("closed", ingress=[]))
    answer = json.loads(kconsole_ns("reach", "deploy/web", "svc/db:80", "-o", "json", code=3).out)
    assert answer["reachable"] is False
    assert answer["stopped_at"]["object"] == {
        "kind": "NetworkPolicy",
        "namespace": ns,
        "name": "closed",
    }
    for words, said in (
        (("deploy/web", "svc/db"), "has no port"),
        (("web", "svc/db:80"), "is not [NAMESPACE/]KIND/NAME"),
        (("deploy/web", "svc/db:99999"), "is no port"),
        (("deploy/wbe", "svc/db:80"), "does not exist"),
        (("sa/limited", "svc/db:80"), "has no pods"),
    ):
        assert said in kconsole_ns("reach", *words, code=2).err


def test_a_plan_says_whom_a_policy_cuts_off(kubectl, kconsole_ns):
    url = {"name": "DB_URL", "valueFrom": {"secretKeyRef": {"name": "login", "key": "url"}}}
    caller = deployment(container={"env": [url]})
    kubectl.create(caller, secret(url="postgres://app:hunter22@database:80/shop"))
    kubectl.create(deployment("db", container=PORT), before_db("database", targetPort="http"))
    planned = kconsole_ns("plan", file(policy(app="db", ingress=[{"from": [pods_of("cart")]}]))).out
    assert "this policy cuts web off from database, going by url in Secret login" in planned
    assert "hunter22" not in planned
    allowed = policy("open", "db", ingress=[{"from": [pods_of("web")]}])
    assert "cuts" not in kconsole_ns("plan", file(policy(ingress=[]), allowed)).out
    kubectl.create(policy(ingress=[]), allowed)
    assert "deleting this policy cuts web off" in kconsole_ns("delete", file(allowed), "--test").out


async def test_a_policy_and_what_it_guards_are_each_others_relatives(shop, workspace):
    shop.create(policy("closed", "db", ingress=[]))
    for name, relative in (
        ("netpol/closed", ("guards", "db")),
        ("deploy/db", ("guarded by", "closed")),
    ):
        target, resource = await read_at(workspace.targets, await locate(workspace.targets, name))
        async with aclosing(target.watch_relatives(resource)) as updates:
            used_by = (await anext(updates)).used_by
        assert relative in [(each.relation, each.row.address.name) for each in used_by]
