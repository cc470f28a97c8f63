"""`who-can` and `rights`, held against the server's own SubjectAccessReviews."""

import asyncio
import json
import os
import random

import pytest

from kconsole.model.answers import Subject, SubjectKind
from kconsole.providers.kubernetes.kinds.rbac import Right
from tests.support.kubectl import limited
from tests.support.objects import file, namespace
from tests.support.rbac import aggregating, binding, role, rule

SEEDS = range(int(os.environ.get("KCONSOLE_TEST_SEEDS", "3")))
VERBS = ("get", "list", "create", "delete")
RESOURCES = (
    *(("", "pods"), ("", "pods/log"), ("", "pods/exec"), ("", "secrets")),
    *(("apps", "deployments"), ("apps", "deployments/scale"), ("", "nodes"), ("", "namespaces")),
)
URLS = ("/team", "/team/a", "/teams")


@pytest.fixture
def create(cluster):
    """Return a function that creates objects in their own namespaces, and delete them afterwards."""
    made = []

    def each_namespace(verb, objects, *options):
        for name in dict.fromkeys(each["metadata"].get("namespace", "default") for each in objects):
            own = [each for each in objects if each["metadata"].get("namespace", "default") == name]
            listed = {"apiVersion": "v1", "kind": "List", "items": own}
            cluster(verb, "-n", name, "-f", "-", *options, stdin=listed)

    def create(*objects):
        made.extend(each for each in objects if each["kind"].startswith("Cluster"))
        each_namespace("create", objects)

    yield create
    each_namespace("delete", made, "--wait=false", "--ignore-not-found")


def random_rbac(chance, tag, namespaces):
    def some(words, wildcards=("*",)):
        chosen = chance.sample(list(words), chance.randint(1, 2))
        return ",".join([chance.choice(wildcards)] if chance.random() < 0.15 else chosen)

    def random_rule(*, may_name_urls):
        if may_name_urls and chance.random() < 0.2:
            return rule(some(VERBS), chance.choice(["/team", "/team/*", "/team*"]))
        resources = some([each for _, each in RESOURCES], ("*", "*/scale", "*/log", "pods/*"))
        names = some(["web", "db", namespaces[0]], ("*",)) if chance.random() < 0.3 else ""
        return rule(some(VERBS), resources, some(["", "apps"]), names)

    def rules(**options):
        return [random_rule(**options) for _ in range(chance.randint(1, 3))]

    inner, outer = f"{tag}/inner", f"{tag}/outer"
    cluster_roles = [
        role(f"{tag}-{n}", *rules(may_name_urls=True), labels={label: "true"} if label else {})
        for n, label in enumerate((inner, inner, outer, None, None))
    ]
    cluster_roles += [
        aggregating(f"{tag}-in", inner, {outer: "true"}),
        aggregating(f"{tag}-out", outer),
    ]
    roles = [
        role(f"r{n}", *rules(may_name_urls=False), namespace=ns)
        for n in range(2)
        for ns in namespaces
    ]
    subjects = [f"User/{tag}-ann", f"User/{tag}-bob", f"Group/{tag}-devs", f"Group/{tag}-ann"]
    for ns in namespaces:
        subjects += [
            f"ServiceAccount/{ns}/ci",
            f"Group/system:serviceaccounts:{ns}",
            f"User/system:serviceaccount:{ns}:app",
        ]
    bindings = []
    for n in range(16):
        ns = chance.choice(["", *namespaces, *namespaces])
        granted = chance.choice([*cluster_roles, role(f"{tag}-missing"), *(roles if ns else ())])
        named = chance.sample(
            [*subjects, *(["ServiceAccount/app"] if ns else ())], chance.randint(1, 2)
        )
        bindings.append(binding(f"{tag}-{n}", granted, *named, namespace=ns))
    return cluster_roles, [*roles, *bindings]


@pytest.mark.parametrize("seed", SEEDS)
async def test_both_agree_with_the_servers_reviews_on_random_roles(
    seed, kubectl, ns, workspace, create
):
    chance, namespaces = random.Random(seed), (ns, f"{ns}-b")
    cluster_roles, others = random_rbac(chance, ns, namespaces)
    create(namespace(namespaces[1]), *cluster_roles)
    create(*others)
    target = await workspace.targets.open()
    client = target._cluster.client
    everyone = {
        Subject(SubjectKind.USER, "", f"{ns}-ann"): [],
        Subject(SubjectKind.USER, "", f"{ns}-bob"): [f"{ns}-devs"],
        **{
            Subject(SubjectKind.SERVICE_ACCOUNT, each, name): [
                "system:serviceaccounts",
                f"system:serviceaccounts:{each}",
            ]
            for each in namespaces
            for name in ("ci", "app")
        },
    }

    async def server_allows(subject, right, scope):
        user = (
            f"system:serviceaccount:{subject.namespace}:{subject.name}"
            if subject.namespace
            else subject.name
        )
        resource, _, subresource = right.resource.partition("/")
        where = {"resource": resource, "subresource": subresource, "namespace": scope}
        spec = {"user": user, "groups": [*everyone[subject], "system:authenticated"]}
        if right.is_url:
            spec["nonResourceAttributes"] = {"verb": right.verb, "path": right.resource}
        else:
            spec["resourceAttributes"] = right._asdict() | where
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return (await client.request("POST", path, body={"spec": spec})).body()["status"]["allowed"]

    # The controller fills in the aggregated roles, and the authorizer reads from a cache.
    wanted = [each for made in cluster_roles[:3] for each in made["rules"]]
    while not all(
        each in (kubectl.get(f"clusterrole/{ns}-out").get("rules") or ()) for each in wanted
    ):
        await asyncio.sleep(0.05)
    last = role(f"{ns}-last", rule("get", "leases", "coordination.k8s.io"))
    create(last, binding("last", last, f"User/{ns}-last", namespace=ns))
    kubectl.wait_until_allowed(f"{ns}-last", "get", "leases")

    rights = {
        (who, scope): (
            await target.rights_of(who, everyone[who][:1] * (not who.namespace), scope)
        ).entries
        for who in everyone
        for scope in namespaces
    }
    verdicts = []
    for _ in range(40):
        group, resource = chance.choice([*RESOURCES, ("", chance.choice(URLS))])
        name = "" if resource in URLS else chance.choice(["", "web", ns])
        right, scope = Right(chance.choice(VERBS), group, resource, name), chance.choice(namespaces)
        text = f"{resource}/{name}" if name else resource
        listed = {each.subject for each in (await target.who_can(right.verb, text, scope)).entries}
        is_plain = resource not in (*URLS, "nodes", "namespaces")
        asked_in = scope if is_plain else name if resource == "namespaces" else ""
        answers = await asyncio.gather(*(server_allows(who, right, asked_in) for who in everyone))
        for (who, groups), allowed in zip(everyone.items(), answers, strict=True):
            own = {
                who,
                *(Subject(SubjectKind.GROUP, "", g) for g in (*groups, "system:authenticated")),
            }
            assert bool(own & listed) == allowed, (who, right, scope)
            if is_plain:
                assert any(gives(each, right) for each in rights[who, scope]) == allowed, (
                    who,
                    right,
                    scope,
                )
        verdicts += answers
    assert 0.05 < sum(verdicts) / len(verdicts) < 0.95


def gives(permission, right):
    """Read a row of `rights` as a person would."""
    qualified, _, subresource = permission.resource.partition("/")
    resource, _, group = qualified.partition(".")
    resource = f"{resource}/{subresource}" if subresource else resource
    held = (
        Right(v, group, resource, n) for v in permission.verbs for n in permission.names or [""]
    )
    return any(each.covers(right) for each in held)


def test_the_commands_name_the_binding_and_their_limits(kconsole_ns, kubectl, ns, create):
    part = role(f"{ns}-part", rule("create", "pods/exec"), labels={f"{ns}/on-call": "true"})
    whole = aggregating(f"{ns}-on-call", f"{ns}/on-call")
    one = role("one", rule("create", "pods/exec", names="web"), namespace=ns)
    create(
        part,
        whole,
        one,
        binding("pager", whole, f"Group/system:serviceaccounts:{ns}", namespace=ns),
    )
    create(binding("guest", one, "User/guest", namespace=ns))
    kubectl.wait_until_allowed(
        f"system:serviceaccount:{ns}:ci", "create", "pods", "--subresource=exec"
    )

    text = " ".join(kconsole_ns("who-can", "create", "po/exec").out.split())
    assert f"Group {ns} pager clusterrole/{ns}-on-call, from {ns}-part" in text
    assert "certain names: user guest" in text
    assert "EKS's access policies" in text
    named = kconsole_ns("who-can", "create", "pods/exec/web", "-o", "json")
    assert {"kind": "User", "namespace": "", "name": "guest"} in [
        each["subject"] for each in json.loads(named.out)
    ]
    assert "EKS's access policies" in named.err

    text = " ".join(kconsole_ns("rights", "sa/ci").out.split())
    assert f"pods/exec create {ns} pager" in text
    assert f"ServiceAccount {ns}/ci does not exist" in text
    for words, said in (
        (("who-can", "delte", "pods"), "Did you mean 'delete'"),
        (("who-can", "exec", "pods"), "create pods/exec"),
        (("who-can", "get", "secrts"), "Did you mean 'secrets'"),
        (("who-can", "get", "deploymnts.apps"), "Did you mean 'deployments'"),
        (("rights", "ann"), "is not user/NAME"),
    ):
        assert said in kconsole_ns(*words, code=2).err


async def test_a_subresource_that_only_rules_name_is_not_taken_for_a_name(ns, workspace, create):
    pod_name = "userextras/authentication.kubernetes.io/pod-name"
    rules = {
        "*/scale": rule("impersonate", "*/scale", "*"),
        "*//web": rule("impersonate", "*", "*", names="web"),
        "userextras/scopes": rule("impersonate", "userextras/scopes", "*"),
        "userextras/tier/gold": rule("impersonate", "userextras/tier", "*", names="gold"),
        pod_name: rule("impersonate", pod_name, "*"),
        "users/team/ann": rule("impersonate", "users", names="team/ann"),
    }
    roles = [role(f"r{n}", each, namespace=ns) for n, each in enumerate(rules.values())]
    create(
        *roles, *(binding(f"r{n}", r, f"User/{ns}-{n}", namespace=ns) for n, r in enumerate(roles))
    )
    target = await workspace.targets.open()
    for n, text in enumerate(rules):
        grants = (await target.who_can("impersonate", text, ns)).entries
        names = [each.subject.name for each in grants if each.subject.name.startswith(f"{ns}-")]
        assert names == [f"{ns}-{n}"], text


def test_bindings_that_may_not_be_read_make_the_answer_incomplete(kconsole_ns, kubectl):
    user = limited(kubectl, "list", "roles,rolebindings")
    ran = kconsole_ns("who-can", "list", "roles", "--kubeconfig", user, code=1)
    assert "limited" in ran.out
    assert "Incomplete: You may not list clusterrolebindings." in ran.out


def test_a_plan_says_who_gains_and_who_loses(kconsole_ns, ns, create):
    reader = role("reader", rule("get,list", "pods,secrets"), namespace=ns)
    pods = role("pods", rule("list", "pods"), namespace=ns)
    create(
        reader,
        pods,
        binding("r", reader, "User/ann", namespace=ns),
        binding("p", pods, "User/ann", namespace=ns),
    )
    planned = kconsole_ns("plan", file(binding("r", reader, "ServiceAccount/ci", namespace=ns))).out
    assert f"user ann loses in {ns}: get, list secrets; get pods" in planned
    assert f"serviceaccount {ns}/ci gains in {ns}: get, list secrets, pods" in planned
