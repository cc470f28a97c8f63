"""An operator is written before its objects, and outlasts them."""

import secrets
from contextlib import aclosing

import pytest

from kconsole.engine.ordering import as_absent, order
from kconsole.model.plan import Until
from kconsole.model.state import Address, State
from kconsole.providers.kubernetes.objects.gvk import GroupKind, apis_defined_by
from kconsole.providers.kubernetes.plan.order.dependencies import dependencies
from kconsole.providers.kubernetes.plan.order.operator_order import operators_among
from tests.support.objects import config_map, definition, deployment, file, namespace, obj

RBAC = "rbac.authorization.k8s.io/v1"
FINALIZER = {"finalizers": ["example.com/cool-down"]}


def operator(ns, group="example.com", resources=("kilns",), groups=None):
    """Return the role, binding, account and Deployment of an operator, all named `potter`."""
    here = {"namespace": ns}
    rules = [{"apiGroups": groups or [group], "resources": list(resources), "verbs": ["*"]}]
    role_ref = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "potter"}
    subjects = [{"kind": "ServiceAccount", "name": "potter", "namespace": ns}]
    return [
        obj(RBAC, "Role", "potter", here, rules=rules),
        obj(RBAC, "RoleBinding", "potter", here, roleRef=role_ref, subjects=subjects),
        obj("v1", "ServiceAccount", "potter", here),
        deployment("potter", pod={"serviceAccountName": "potter"}, metadata=here),
    ]


def kiln(ns, group="example.com", **metadata):
    return obj(f"{group}/v1", "Kiln", "big", {"namespace": ns, **metadata})


def waits(bodies, *, present):
    """Order the bodies, and return how far each kind waits for each other."""
    states = []
    for body in bodies:
        metadata = body["metadata"]
        address = Address("", *GroupKind.of(body), metadata.get("namespace", ""), metadata["name"])
        states.append(State("", body, present=present, address=address))
    operators = operators_among(states, apis_defined_by(definition("example.com")))
    _, prerequisites = order(states, {s.key: dependencies(s, operators) for s in states})
    kinds = {state.key: state.address.kind for state in states}
    return {
        (kinds[key], kinds[each.key]): each.until
        for key, own in prerequisites.items()
        for each in own
    }


@pytest.mark.parametrize("resource", ["kilns", "kilns/finalizers", "*"])
@pytest.mark.parametrize("part", ["Deployment", "ServiceAccount", "RoleBinding", "Role"])
def test_each_part_of_an_operator_outlasts_its_objects_and_their_crd(part, resource):
    bodies = [*operator("ops", resources=[resource]), definition("example.com"), kiln("ops")]
    found = waits([*bodies, namespace("ops")], present=False)
    assert found[part, "Kiln"] is found[part, "CustomResourceDefinition"] is Until.USABLE
    assert found["Namespace", part] is Until.WRITTEN
    assert (part, "Namespace") not in found


def test_an_operator_outlasts_another_namespace_whose_delete_may_take_its_objects():
    found = waits([*operator("ops"), namespace("shop")], present=False)
    assert found["Deployment", "Namespace"] is Until.USABLE


def test_an_object_is_written_after_its_operator_without_waiting_for_it():
    found = waits([kiln("ops"), *operator("ops"), definition("example.com")], present=True)
    assert found["Kiln", "Deployment"] is Until.WRITTEN
    assert ("CustomResourceDefinition", "Deployment") not in found


@pytest.mark.parametrize(
    "rights",
    [{"groups": ["*"], "resources": ["*"]}, {"resources": ["ovens"]}, {"group": "example.org"}],
    ids=["an admin", "another resource", "another group"],
)
def test_rights_that_do_not_name_the_kind_make_no_operator(rights):
    found = waits([*operator("ops", **rights), kiln("ops")], present=False)
    assert not any("Kiln" in pair for pair in found)


@pytest.fixture
def group(kubectl):
    """An API group of the test's own, with the kind Kiln."""
    name = f"g{secrets.token_hex(4)}.example.com"
    kubectl.create(definition(name))
    kubectl.wait(f"crd/kilns.{name}", "condition=Established")
    return name


@pytest.mark.parametrize("wait", [True, False], ids=["waiting", "no-wait"])
async def test_a_delete_keeps_the_operator_until_the_finalizer_is_cleared(
    workspace, kubectl, ns, group, wait
):
    role, *others = operator(ns, group)
    kubectl.create(role, *others, kiln(ns, group, **FINALIZER), config_map())
    # The file names its objects and no more, and the role is in no file at all.
    named = [obj(o["apiVersion"], o["kind"], o["metadata"]["name"]) for o in others]
    states = await workspace.load([str(file(*named, kiln(ns, group), config_map()))])
    run = workspace.run(await workspace.plan(as_absent(states)), wait=wait, timeout=60)
    cleared = False
    async with aclosing(run.events()) as events:
        async for event in events:
            if not cleared and event.health and "example.com/cool-down" in event.health.message:
                for kind in ("deploy", "serviceaccount", "rolebinding"):
                    assert "deletionTimestamp" not in kubectl.get(f"{kind}/potter")["metadata"]
                kubectl.patch(f"kilns.{group}/big", {"metadata": {"finalizers": None}})
                cleared = True
    assert cleared
    assert [result.outcome for result in run.results] == ["ok"] * 5
    assert kubectl.get("serviceaccount/potter") is None


def test_an_operator_stays_if_its_object_does_not_go(kconsole_ns, kubectl, ns, group):
    objects = [*operator(ns, group), kiln(ns, group, **FINALIZER)]
    kubectl.create(*objects)
    ran = kconsole_ns("delete", file(*objects), "--yes", "--timeout", "1", "-o", "json", code=1)
    assert ran.results["big"]["outcome"] == "timeout"
    assert "deletionTimestamp" not in kubectl.get("deploy/potter")["metadata"]
    kubectl.patch(f"kilns.{group}/big", {"metadata": {"finalizers": None}})
