"""Suspend, resume and reconcile, on the kinds of Argo CD and Flux, with no controller behind them."""

import pytest

from kconsole.model.errors import InputError
from kconsole.workspace.locating import locate, read_at
from kconsole.workspace.operations import plan_operation
from tests.support.objects import definition, obj
from tests.support.running import results_of

AUTOMATED = {"prune": True, "selfHeal": True}


@pytest.fixture
def install(kubectl):
    names = []

    def install(group, kind, spec, schema=None):
        crd = definition(group, kind, schema)
        kubectl.create(crd)
        names.append(f"crd/{crd['metadata']['name']}")
        kubectl.wait(names[-1], "condition=Established")
        kubectl.create(obj(f"{group}/v1", kind, "shop", spec=spec))

    yield install
    kubectl("delete", *names)


@pytest.fixture
def operate(workspace):
    """Return a function that plans and runs an action, and returns the plan's notes."""

    async def operate(action, name):
        target, resource = await read_at(workspace.targets, await locate(workspace.targets, name))
        assert action in resource.kind.actions
        plan = await plan_operation(workspace, target, action, [resource], title=action)
        assert [each.ok for each in await results_of(workspace.run(plan, wait=False))] == [True]
        return " ".join(note.text for note in plan.changes[0].notes)

    return operate


async def test_flux(install, operate, kubectl):
    source = {"kind": "GitRepository", "name": "fleet"}
    install("kustomize.toolkit.fluxcd.io", "Kustomization", {"prune": True, "sourceRef": source})
    name = "kustomization/shop"
    await operate("suspend", name)
    assert kubectl.get(name)["spec"]["suspend"] is True
    with pytest.raises(InputError, match="is suspended"):
        await operate("reconcile", name)
    assert "deletes what has left it" in await operate("resume", name)
    assert "suspend" not in kubectl.get(name)["spec"]
    assert "GitRepository fleet" in await operate("reconcile", name)
    assert "reconcile.fluxcd.io/requestedAt" in kubectl.get(name)["metadata"]["annotations"]


@pytest.mark.parametrize("has_switch", [True, False])
async def test_argo_cd_gets_its_own_policy_back(has_switch, install, operate, kubectl):
    flags = {key: {"type": "boolean"} for key in (*AUTOMATED, *["enabled"] * has_switch)}
    policy = {
        "type": "object",
        "properties": {"automated": {"type": "object", "properties": flags}},
    }
    install(
        "argoproj.io",
        "Application",
        {"syncPolicy": {"automated": AUTOMATED}},
        {"syncPolicy": policy},
    )
    name = "applications.argoproj.io/shop"

    def automated():
        return kubectl.get(name)["spec"].get("syncPolicy", {}).get("automated")

    await operate("suspend", name)
    assert automated() == (AUTOMATED | {"enabled": False} if has_switch else None)
    assert "syncs nothing" in await operate("reconcile", name)
    await operate("resume", name)
    assert automated() == AUTOMATED | ({"enabled": True} if has_switch else {})
    assert kubectl.get(name)["metadata"]["annotations"] == {"argocd.argoproj.io/refresh": "normal"}
    kubectl.patch(name, {"spec": {"syncPolicy": {"automated": None}}})
    with pytest.raises(InputError, match="its policy is not known"):
        await operate("resume", name)
