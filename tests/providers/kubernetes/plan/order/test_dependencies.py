"""The order of writes and deletes that nobody has to spell out."""

from kconsole.engine.ordering import order
from kconsole.model.plan import Until
from kconsole.model.state import Address, State
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from kconsole.providers.kubernetes.plan.order.dependencies import dependencies
from tests.support.objects import (
    claim,
    config_map,
    definition,
    deployment,
    namespace,
    obj,
    secret,
    service,
)
from tests.support.tables import table

RBAC = "rbac.authorization.k8s.io/v1"
CLUSTER_SCOPED = (
    "Namespace",
    "CustomResourceDefinition",
    "StorageClass",
    "PersistentVolume",
    "ValidatingWebhookConfiguration",
)
ACCOUNT = obj("v1", "ServiceAccount", "bot")
BINDING = obj(
    RBAC,
    "RoleBinding",
    "read",
    roleRef={"kind": "Role", "name": "read"},
    subjects=[{"kind": "ServiceAccount", "name": "bot"}],
)
AS_BOT = deployment(pod={"serviceAccountName": "bot"})
READER = deployment(
    container={
        "envFrom": [{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "login"}}]
    }
)
QUOTA = obj("v1", "ResourceQuota", "small")
HPA = obj(
    "autoscaling/v2",
    "HorizontalPodAutoscaler",
    "web",
    spec={"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}},
)
WEBHOOK = obj(
    "admissionregistration.k8s.io/v1",
    "ValidatingWebhookConfiguration",
    "check",
    webhooks=[{"clientConfig": {"service": {"namespace": "shop", "name": "web"}}}],
)

PAIRS = {
    "namespace, its object": (namespace("shop"), config_map()),
    "CRD, its object": (definition("example.com"), obj("example.com/v1", "Kiln", "big")),
    "ConfigMap, its reader": (config_map(), READER),
    "Secret, its reader": (secret(), READER),
    "account, its workload": (ACCOUNT, AS_BOT),
    "binding, its account's workload": (BINDING, AS_BOT),
    "role, its binding": (obj(RBAC, "Role", "read"), BINDING),
    "account, its token": (
        ACCOUNT,
        obj(
            "v1", "Secret", "token", {"annotations": {"kubernetes.io/service-account.name": "bot"}}
        ),
    ),
    "quota, a workload": (QUOTA, deployment()),
    "autoscaler, its workload": (HPA, deployment()),
    "class, its claim": (
        obj("storage.k8s.io/v1", "StorageClass", "fast"),
        claim(storageClassName="fast"),
    ),
    "volume, its claim": (obj("v1", "PersistentVolume", "pv1"), claim(volumeName="pv1")),
    "claim, its workload": (
        claim(),
        deployment(pod={"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}),
    ),
    "Service, its webhook": (service(), WEBHOOK),
    "pods, their webhook": (deployment(), WEBHOOK),
}


def state(body, *, present=True):
    kind, metadata = GroupKind.of(body), body["metadata"]
    scope = "" if kind.kind in CLUSTER_SCOPED else metadata.get("namespace", "shop")
    return State("", body, present=present, address=Address("", *kind, scope, metadata["name"]))


def ordered(*states):
    return order(states, {each.key: dependencies(each) for each in states})


@table("first, then", PAIRS)
def test_a_write_follows_what_it_needs_without_waiting_for_readiness(first, then):
    first, then = state(first), state(then)
    states, prerequisites = ordered(then, first)
    assert states == [first, then]
    assert prerequisites[first.key] == ()
    (prerequisite,) = prerequisites[then.key]
    assert prerequisite.key == first.key
    assert prerequisite.until is not Until.READY


@table("first, then", PAIRS)
def test_deletes_go_in_reverse(first, then):
    first, then = state(first, present=False), state(then, present=False)
    states, prerequisites = ordered(first, then)
    assert states == [then, first]
    assert [each.key for each in prerequisites[first.key]] == [then.key]


@table(
    "one, other",
    {
        "another namespace": (namespace("ops"), config_map()),
        "the same name in another namespace": (config_map(metadata={"namespace": "ops"}), READER),
        "the same name of another kind": (secret("settings"), READER),
        "the same kind in another group": (
            definition("example.com"),
            obj("example.org/v1", "Kiln", "big"),
        ),
        "a binding of another account": (BINDING, deployment()),
        "a quota and what has no pods": (QUOTA, config_map()),
        "a Service and its pods": (service(), deployment()),
    },
)
def test_unrelated_objects_do_not_wait_for_each_other(one, other):
    _, prerequisites = ordered(state(one), state(other))
    assert list(prerequisites.values()) == [(), ()]


def test_unrelated_objects_are_listed_from_foundations_to_webhooks():
    bodies = [
        namespace("ops"),
        ACCOUNT,
        config_map(),
        claim(),
        deployment(),
        obj("example.com/v1", "Kiln", "big"),
        WEBHOOK | {"webhooks": []},
    ]
    states, _ = ordered(*map(state, reversed(bodies)))
    assert [each.body for each in states] == bodies
