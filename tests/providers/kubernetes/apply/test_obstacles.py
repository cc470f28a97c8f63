"""Which change of another object lifts which refusal. The messages are the API server's."""

import pytest

from kconsole.model.change import Action, Change
from kconsole.model.health import Health
from kconsole.model.state import Address, State
from kconsole.providers.kubernetes.apply.obstacles import Refusal
from kconsole.providers.kubernetes.client.answers import ApiError
from kconsole.providers.kubernetes.objects.gvk import GroupKind
from tests.support.objects import claim, config_map, definition, deployment, obj, service

DOWN = (
    'Internal error occurred: failed calling webhook "check.test": failed to call webhook: Post '
    '"https://hook.shop.svc:443/?timeout=10s": no endpoints available for service "hook"'
)
DENIED = 'admission webhook "check.test" denied the request: [need-owner] no owner label'
FULL = (
    'pods "web" is forbidden: exceeded quota: cap, requested: pods=2, used: pods=3, limited: pods=3'
)
TOO_BIG = 'pods "web" is forbidden: maximum cpu usage per Container is 1, but limit is 2'
NO_CLASS = 'pods "web" is forbidden: no PriorityClass with name high was found'
NO_RIGHT = 'pods is forbidden: User "me" cannot create resource "pods" in API group ""'
NO_RESIZE = "the storageclass that provisions the pvc must support resize"
POD = obj("v1", "Pod", "web")


def state_of(body, scope):
    address = Address("", *GroupKind.of(body), scope, body["metadata"]["name"])
    return State("", body, address=address)


def change(before, after, scope="shop", **fields):
    action = Action.NONE if before == after else Action.UPDATE
    action = Action.DELETE if after is None else action
    return Change(state_of(after or before, scope), action, before, after, **fields)


def quota(pods):
    return obj("v1", "ResourceQuota", "cap", spec={"hard": {"pods": pods}})


def limits(cpu):
    return obj("v1", "LimitRange", "sizes", spec={"limits": [{"max": {"cpu": cpu}}]})


def labelled(**labels):
    return obj("v1", "Namespace", "shop", {"labels": labels})


HOOK = deployment("hook")
BINDING = obj("rbac.authorization.k8s.io/v1", "RoleBinding", "mine")
CASES = {
    "the webhook's workload": (500, DOWN, change(None, HOOK), True),
    "its Service": (500, DOWN, change(None, service("hook")), True),
    "its workload, still starting": (
        500,
        DOWN,
        change(HOOK, HOOK, health=Health.progressing("")),
        True,
    ),
    "its workload, untouched": (500, DOWN, change(HOOK, HOOK, health=Health.ready()), False),
    "another workload": (500, DOWN, change(None, deployment("cart")), False),
    "its namesake elsewhere": (500, DOWN, change(None, HOOK, "other"), False),
    "a label that it selects by": (
        403,
        DENIED,
        change(labelled(checked="y"), labelled(), ""),
        True,
    ),
    "another label": (403, DENIED, change(labelled(a="b"), labelled(), ""), False),
    "the policy that it names": (
        403,
        DENIED,
        change(obj("rules.test/v1", "Rule", "need-owner"), None, ""),
        True,
    ),
    "a word that it uses": (403, DENIED, change(None, config_map("owner")), False),
    "a quota raised enough": (403, FULL, change(quota("3"), quota("5")), True),
    "a quota raised too little": (403, FULL, change(quota("3"), quota("4")), False),
    "a deleted quota": (403, FULL, change(quota("3"), None), True),
    "a deleted pod": (403, FULL, change(obj("v1", "Pod", "old"), None), True),
    "a LimitRange": (403, TOO_BIG, change(limits("1"), limits("2")), True),
    "a quota, for a LimitRange": (403, TOO_BIG, change(quota("3"), quota("5")), False),
    "the class": (
        403,
        NO_CLASS,
        change(None, obj("scheduling.k8s.io/v1", "PriorityClass", "high"), ""),
        True,
    ),
    "the class's namesake": (403, NO_CLASS, change(None, config_map("high")), False),
    "a binding": (403, NO_RIGHT, change(None, BINDING), True),
    "a binding that is refused too": (403, NO_RIGHT, change(None, BINDING, verified=False), False),
    "another kind's CRD": (422, "invalid", change(None, definition("kilns.test"), ""), False),
}


@pytest.mark.parametrize(("code", "message", "other", "lifts"), CASES.values(), ids=CASES)
def test_only_a_change_to_its_cause_lifts_a_refusal(code, message, other, lifts):
    webhook = {"namespaceSelector": {"matchLabels": {"checked": "y"}}}
    error = ApiError(code, {"message": message})
    refusal = Refusal(state_of(POD, "shop"), error, (webhook,), service("hook"))
    assert refusal.obstacle().is_lifted_by(other) is lifts


@pytest.mark.parametrize(("name", "lifts"), [("fast", True), ("slow", False)])
def test_a_claim_may_grow_once_its_own_class_allows_it(name, lifts):
    storage_class = obj("storage.k8s.io/v1", "StorageClass", name)
    other = change(storage_class, storage_class | {"allowVolumeExpansion": True}, "")
    state = state_of(claim(storageClassName="fast"), "shop")
    refusal = Refusal(state, ApiError(403, {"message": NO_RESIZE}))
    assert refusal.obstacle().is_lifted_by(other) is lifts
