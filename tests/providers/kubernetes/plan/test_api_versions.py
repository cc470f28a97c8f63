"""A file may move from one API version of its kind to another."""

import pytest

from tests.support.objects import definition, file, obj
from tests.support.running import edit, results_of

NUMBER = {"type": "integer"}


@pytest.fixture
def kilns(kubectl, ns):
    """Define a kind whose v1 adds a field with a default, and return a builder of its objects."""
    group = f"{ns}.example"
    shared = {"heat": NUMBER, "shelves": NUMBER}
    crd = definition(group, spec=shared | {"fuel": {"type": "string", "default": "gas"}})
    old = definition(group, spec=shared, name="v1alpha1", storage=False)
    crd["spec"]["versions"] += old["spec"]["versions"]
    kubectl.create(crd)
    kubectl.wait(f"crd/kilns.{group}", "condition=Established")
    yield lambda version, **spec: obj(f"{group}/{version}", "Kiln", "big", spec=spec)
    kubectl("delete", "crd", f"kilns.{group}", "--wait=false")


def stored(kubectl):
    return kubectl.get(f"kilns.v1.{kubectl.namespace}.example/big")


def retire_old_version(kubectl, operation):
    patch = f"[{operation}]"
    kubectl("patch", f"crd/kilns.{kubectl.namespace}.example", "--type=json", "-p", patch)


NOT_SERVED = '{"op": "replace", "path": "/spec/versions/1/served", "value": false}'
REMOVED = '{"op": "remove", "path": "/spec/versions/1"}'


@pytest.mark.parametrize(
    ("maker", "retirement"),
    [
        ("kconsole", None),
        ("kubectl", None),
        ("kubectl --server-side", None),
        ("kconsole", NOT_SERVED),
        ("kconsole", REMOVED),
    ],
    ids=["kconsole", "kubectl", "server-side", "not served", "removed"],
)
def test_a_newer_version_updates_prunes_and_is_undone(
    kconsole_ns, kubectl, kilns, maker, retirement
):
    first = kilns("v1alpha1", heat=900, shelves=2)
    if maker == "kconsole":
        kconsole_ns("apply", file(first), "--yes", "--no-wait")
    else:
        kubectl.apply(first, manager="kubectl" if "server-side" in maker else None)
    if retirement:
        retire_old_version(kubectl, retirement)
    path = file(kilns("v1", heat=1000))
    ran = kconsole_ns("apply", path, "--yes", "--no-wait").out
    assert "differs from the preview" not in ran
    assert "could not be recorded" not in ran
    assert stored(kubectl)["spec"] == {"heat": 1000, "fuel": "gas"}
    kconsole_ns("plan", path, "--exit-code")
    kconsole_ns("undo", "--yes", "--no-wait")
    assert stored(kubectl)["spec"] == {"heat": 900, "shelves": 2, "fuel": "gas"}
    kconsole_ns("apply", path, "--yes", "--no-wait")
    assert stored(kubectl)["spec"] == {"heat": 1000, "fuel": "gas"}


def test_an_older_version_prunes_and_names_what_it_cannot_hold(kconsole_ns, kubectl, kilns):
    kconsole_ns("apply", file(kilns("v1", heat=900, shelves=2, fuel="wood")), "--yes", "--no-wait")
    path = file(kilns("v1alpha1", heat=800))
    assert "spec.fuel, set through" in kconsole_ns("apply", path, "--yes", "--no-wait").out
    assert stored(kubectl)["spec"] == {"heat": 800, "fuel": "gas"}
    kconsole_ns("plan", path, "--exit-code")


def test_a_run_is_undone_after_its_version_has_gone(kconsole_ns, kubectl, kilns):
    for heat in (900, 950):
        kconsole_ns("apply", file(kilns("v1alpha1", heat=heat)), "--yes", "--no-wait")
    retire_old_version(kubectl, NOT_SERVED)
    kconsole_ns("undo", "--yes", "--no-wait")
    assert stored(kubectl)["spec"]["heat"] == 900


async def test_an_edit_in_a_newer_version_keeps_the_owners(workspace, kubectl, kilns, ns):
    kubectl.apply(kilns("v1alpha1", heat=900, shelves=2), manager="potter")
    plan = await edit(workspace, f"kilns.{ns}.example", "big", "heat: 900", "heat: 950")
    await results_of(workspace.run(plan, wait=False))
    owners = stored(kubectl)["metadata"].get("managedFields", ())
    assert {entry["manager"] for entry in owners} == {"potter", "kconsole-edit"}
