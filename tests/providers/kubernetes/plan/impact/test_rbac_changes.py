"""Who gains or loses what, when roles and bindings change."""

from kconsole.providers.kubernetes.graph.edges import ObjectRef
from kconsole.providers.kubernetes.plan.impact.rbac_changes import RbacChanges
from tests.support.rbac import aggregating, binding, role, rule
from tests.support.tables import table

READER = role("reader", rule("get", "pods"))
VIEW = aggregating("view", "to-view")
PART = role("part", rule("get", "secrets"), labels={"to-view": "true"})
ANN = binding("ann", READER, "User/ann", namespace="a")
CI = binding("ci", READER, "ServiceAccount/ci", namespace="a")


@table(
    ("live", "written", "deleted", "shifts"),
    {
        "a new binding": ([READER], [ANN], [], ["ann +ann a get pods"]),
        "a new role and its binding, said once": ([], [READER, ANN], [], ["ann +ann a get pods"]),
        "a deleted binding": ([READER, ANN], [], [ANN], ["ann -ann a get pods"]),
        "a renamed binding": (
            [READER, ANN],
            [binding("new", READER, "User/ann", namespace="a")],
            [ANN],
            [],
        ),
        "kept cluster-wide": ([READER, ANN, binding("all", READER, "User/ann")], [], [ANN], []),
        "not kept by another namespace": (
            [READER, ANN, binding("b", READER, "User/ann", namespace="b")],
            [],
            [ANN],
            ["ann -ann a get pods"],
        ),
        "kept through an account's group": (
            [READER, CI, binding("all", READER, "Group/system:serviceaccounts:a")],
            [],
            [CI],
            [],
        ),
        "a changed role": (
            [READER, ANN],
            [role("reader", rule("list", "pods"))],
            [],
            ["reader -ann a get pods", "reader +ann a list pods"],
        ),
        "widened to a wildcard": (
            [READER, ANN],
            [role("reader", rule("*", "pods"))],
            [],
            ["reader +ann a do anything to pods"],
        ),
        "narrowed to a name": (
            [READER, ANN],
            [role("reader", rule("get", "pods", names="web"))],
            [],
            ["reader -ann a get pods"],
        ),
        "a new part of an aggregated role": (
            [VIEW, binding("v", VIEW, "User/ann")],
            [PART],
            [],
            ["part +ann  get secrets"],
        ),
        "a part that loses its label": (
            [VIEW, PART, binding("v", VIEW, "User/ann")],
            [role("part", rule("get", "secrets"))],
            [],
            ["part -ann  get secrets"],
        ),
        "a URL counts only cluster-wide": (
            [role("reader"), ANN, binding("all", READER, "User/bob")],
            [role("reader", rule("get", "/metrics"))],
            [],
            ["reader +bob  get /metrics"],
        ),
        "a role that is not known": ([], [ANN], [], ["ann +ann a ?"]),
    },
)
def test_shifts(live, written, deleted, shifts):
    changed = {ObjectRef.of(each): each for each in written} | dict.fromkeys(
        map(ObjectRef.of, deleted)
    )
    compared = RbacChanges({ObjectRef.of(each): each for each in live}, changed)
    assert [
        f"{ref.name} {'-+'[s.is_gain]}{s.subject.name} {s.namespace} {', '.join(map(str, s.rights or '?'))}"
        for ref in changed
        for s in compared.shifts(ref)
    ] == shifts
