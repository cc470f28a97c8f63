"""What NetworkPolicies do to a connection, where an analyser of manifests cannot say."""

from dataclasses import replace

from kconsole.providers.kubernetes.kinds.network_policy import (
    Direction,
    Endpoint,
    NetworkPolicies,
    Passage,
    PodPort,
)
from tests.support.network import pods_of, policy
from tests.support.objects import deployment
from tests.support.tables import table

WEB = Endpoint("shop", {"app": "web"}, {"team": "a"}, addresses=("10.0.1.5",))
DB = Endpoint.of(
    deployment(
        "db",
        metadata={"namespace": "shop"},
        container={"ports": [{"name": "sql", "containerPort": 5432}]},
    )
)
TEAM = {"namespaceSelector": {"matchLabels": {"team": "a"}}}
BY_NAME = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "shop"}}}
BLOCK = {"ipBlock": {"cidr": "10.0.0.0/16", "except": ["10.0.2.0/24"]}}


@table(
    ("rule", "source", "passage"),
    {
        "an empty rule": ({}, {}, Passage.ALLOWED),
        "other pods": ({"from": [pods_of("cart")]}, {}, Passage.DENIED),
        "the same labels elsewhere": (
            {"from": [pods_of("web")]},
            {"namespace": "lab"},
            Passage.DENIED,
        ),
        "a named port": ({"ports": [{"port": "sql"}]}, {}, Passage.ALLOWED),
        "a range": ({"ports": [{"port": 5000, "endPort": 5432}]}, {}, Passage.ALLOWED),
        "another protocol": ({"ports": [{"protocol": "UDP"}]}, {}, Passage.DENIED),
        "a namespace's label": ({"from": [TEAM]}, {}, Passage.ALLOWED),
        "an unread namespace": ({"from": [TEAM]}, {"namespace_labels": None}, Passage.UNKNOWN),
        "an unread namespace, by name": (
            {"from": [BY_NAME]},
            {"namespace_labels": None},
            Passage.ALLOWED,
        ),
        "an address in a block": ({"from": [BLOCK]}, {}, Passage.BY_ADDRESS),
        "an excepted address": ({"from": [BLOCK]}, {"addresses": ("10.0.2.5",)}, Passage.DENIED),
        "an address of the other family": (
            {"from": [BLOCK]},
            {"addresses": ("fd00::1",)},
            Passage.DENIED,
        ),
        "no address yet": ({"from": [BLOCK]}, {"addresses": ()}, Passage.UNKNOWN),
        "an ill-formed block": ({"from": [{"ipBlock": {"cidr": "ten"}}]}, {}, Passage.DENIED),
        "the host's network": (
            {"from": [pods_of("cart")]},
            {"on_host_network": True},
            Passage.UNKNOWN,
        ),
        "an outsider is in no namespace": (
            {"from": [{"namespaceSelector": {}}]},
            {"namespace": ""},
            Passage.DENIED,
        ),
    },
)
def test_an_ingress_rule(rule, source, passage):
    policies = NetworkPolicies([policy("db", "db", "shop", ingress=[rule])])
    assert policies.judge(replace(WEB, **source), DB, PodPort(5432)).passage is passage


def test_a_denial_names_every_policy_that_isolates_and_a_passage_those_that_admit():
    closed, other = (
        policy("closed", None, "shop", ingress=[]),
        policy("other", "db", "shop", ingress=[{"ports": [{"port": 1}]}]),
    )
    policies = NetworkPolicies([closed, other])
    assert [ref.name for ref in policies.judge(WEB, DB, PodPort(5432)).policies] == [
        "closed",
        "other",
    ]
    assert [
        ref.name for ref in policies.judge_side(Direction.INGRESS, WEB, DB, PodPort(1)).policies
    ] == ["other"]
    assert policies.is_closed(DB, PodPort(5432))
    assert not policies.is_closed(DB, PodPort(1))


def test_pods_are_alike_unless_a_policy_can_tell_them_apart():
    policies = NetworkPolicies([policy("db", "db", "shop", ingress=[{"from": [BLOCK]}])])
    twin = replace(WEB, labels={"app": "web", "index": "1"}, addresses=("10.0.1.6",))
    assert policies.equivalence_key(twin) == policies.equivalence_key(WEB)
    for change in ({"labels": {"app": "db"}}, {"addresses": ("10.0.2.6",)}):
        assert policies.equivalence_key(replace(WEB, **change)) != policies.equivalence_key(WEB)
