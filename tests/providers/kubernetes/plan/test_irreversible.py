"""The updates that Kubernetes accepts in one direction only."""

from kconsole.providers.kubernetes.client.answers import ApiError
from kconsole.providers.kubernetes.plan import irreversible
from tests.support.changes import texts
from tests.support.objects import claim, config_map, pod
from tests.support.tables import table

LARGER = claim(resources={"requests": {"storage": "2Gi"}})


@table(
    "before, after, expected",
    {
        "a claim grows": (claim(), LARGER, ["a claim never shrinks"]),
        "the same size": (claim(), claim(resources={"requests": {"storage": "1024Mi"}}), []),
        "a debug container": (
            pod(),
            pod(ephemeralContainers=[{"name": "debug"}]),
            ["a debug container stays until its pod goes"],
        ),
        "made immutable": (
            config_map(),
            config_map() | {"immutable": True},
            ["once set, immutable never changes"],
        ),
    },
)
def test_warnings(before, after, expected):
    assert texts(irreversible.warnings(before, after)) == [
        f"this cannot be undone: {why}" for why in expected
    ]


def test_an_undo_leaves_a_claim_its_size():
    body, notes = irreversible.without_claim_shrink(LARGER, claim())
    assert body == LARGER
    assert "its size stays at 2Gi" in notes[0].text
    assert irreversible.without_claim_shrink(claim(), claim()) == (claim(), [])


def test_an_undo_leaves_the_fields_that_the_server_will_not_change_back():
    causes = [
        {"field": "spec.volumeName", "message": "field is immutable"},
        {"field": "spec.accessModes", "message": "Unsupported value"},
    ]
    paths = irreversible.refused_paths(ApiError(422, {"details": {"causes": causes}}))
    bound = claim(volumeName="disk")
    assert paths == [("spec", "volumeName")]
    assert irreversible.with_current_values(claim(), bound, paths) == bound
    assert irreversible.with_current_values(bound, bound, paths) is None
