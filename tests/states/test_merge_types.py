"""Patching in place of applying, with `--merge-type`."""

import pytest

from tests.support.objects import definition, deployment, file, obj


@pytest.mark.parametrize(
    ("types", "names"),
    [("strategic-merge", ["extra", "app"]), ("merge", ["extra"]), ("json", ["extra"])],
)
def test_each_merge_type_previews_what_it_writes(types, names, kconsole_ns, kubectl):
    kubectl.create(deployment(replicas=0, metadata={"labels": {"a/b": "1"}}))
    part = obj(
        "apps/v1",
        "Deployment",
        "web",
        {"labels": {"a/b": None}},
        spec={"template": {"spec": {"containers": [{"name": "extra", "image": "x:1"}]}}},
    )
    planned = kconsole_ns("plan", file(part), "--merge-type", types, "-o", "json").only["new_state"]
    assert (
        kconsole_ns("apply", "app.yaml", "--merge-type", types, "--yes", "-o", "json").only[
            "new_state"
        ]
        == planned
    )
    assert (
        [c["name"] for c in planned["spec"]["template"]["spec"]["containers"]],
        planned["metadata"].get("labels"),
    ) == (names, None)
    kconsole_ns("plan", "app.yaml", "--merge-type", types, "--exit-code")


def test_strategic_merge_on_a_custom_resource_falls_back_or_advises(kconsole_ns, ns):
    kconsole_ns(
        "apply",
        file(definition(f"{ns}.test"), obj(f"{ns}.test/v1", "Kiln", "a", spec={"a": 1})),
        "--yes",
    )
    path = file(obj(f"{ns}.test/v1", "Kiln", "a", spec={"b": 2}))
    assert (
        "take the merge type 'merge' or 'json'"
        in kconsole_ns("plan", path, "--merge-type", "strategic-merge", code=1).err
    )
    assert kconsole_ns(
        "apply", path, "--merge-type", "strategic-merge,merge", "--yes", "-o", "json"
    ).only["new_state"]["spec"] == {"a": 1, "b": 2}
