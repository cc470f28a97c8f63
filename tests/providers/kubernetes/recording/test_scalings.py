"""A Deployment's events give a scaling only where no rollout can have caused them."""

from datetime import UTC, datetime

import pytest

from kconsole.model.state import Address
from kconsole.providers.kubernetes.kinds.revisions import KeptTemplate
from kconsole.providers.kubernetes.objects.gvk import APIResource
from kconsole.providers.kubernetes.recording.scalings import scalings
from tests.support.objects import deployment, obj

API = APIResource("apps", "v1", "Deployment", "deployments", namespaced=True)
WEB = Address("", "apps", "Deployment", "shop", "web")
FIRST = [(0, "a", 0, 3)]
ROLLING = [*FIRST, (100, "b", 0, 1), (110, "a", 3, 1), (110, "b", 1, 3), (120, "a", 1, 0)]


def stamp(second):
    return datetime.fromtimestamp(1_800_000_000 + second, UTC).isoformat()


def event(second, message):
    metadata = {"name": "web", "namespace": "shop"}
    return {"metadata": metadata, "lastTimestamp": stamp(second), "message": message}


def found(steps, autoscaled=(), **spec):
    """Word the scalings among steps, each a second, a ReplicaSet, and its old and new size."""
    kept = []
    for number, name in enumerate(dict.fromkeys(step[1] for step in steps), 1):
        own = [step for step in steps if step[1] == name]
        metadata = {"creationTimestamp": stamp(own[0][0])}
        holder = obj("apps/v1", "ReplicaSet", name, metadata, spec={"replicas": own[-1][3]})
        kept.append(KeptTemplate(number, {"metadata": {"name": name}}, holder))
    events = [
        event(
            second, f"Scaled {'up' if new > old else 'down'} replica set {name} from {old} to {new}"
        )
        for second, name, old, new in steps
    ]
    by_autoscaler = [event(second, f"New size: {size}; reason: cpu") for second, size in autoscaled]
    return [
        each.summary for each in scalings(WEB, API, deployment(**spec), kept, events, by_autoscaler)
    ]


@pytest.mark.parametrize(
    ("steps", "told"),
    [
        (FIRST, []),
        ([*FIRST, (10, "a", 3, 0), (20, "a", 0, 5)], ["replicas 3 → 0", "replicas 0 → 5"]),
        (ROLLING, []),
        ([*ROLLING, (130, "b", 3, 2), (140, "b", 2, 4)], ["replicas 3 → 2", "replicas 2 → 4"]),
        ([*ROLLING, (1000, "b", 3, 4)], ["replicas 3 → 4"]),
        ([*FIRST, (50, "a", 3, 4), (100, "b", 0, 1), (110, "a", 4, 0)], ["replicas 3 → 4"]),
        ([*FIRST, (100, "b", 0, 1), (100, "a", 3, 0), (160, "b", 1, 3)], []),
        ([*FIRST, (100, "b", 0, 1), (2000, "b", 1, 2)], []),
        ([*FIRST, (100, "b", 0, 1), (200, "a", 3, 0), (200, "b", 1, 0)], ["replicas scaled to 0"]),
    ],
    ids=[
        *("created", "scaled", "rolled", "after a rollout", "long after", "before a rollout"),
        *("no surge", "shared out", "stopped while stuck"),
    ],
)
def test_no_step_of_a_rollout_is_taken_for_a_scaling(steps, told):
    assert found(steps) == told


@pytest.mark.parametrize(
    ("later", "replicas", "told"),
    [([(130, "b", 0, 3)], 3, []), ([], 3, []), ([], 0, ["replicas 3 → 0"])],
)
def test_a_recreate_that_stops_the_old_pods_is_no_scaling(later, replicas, told):
    steps = [*FIRST, (100, "a", 3, 0), *later]
    assert found(steps, replicas=replicas, strategy={"type": "Recreate"}) == told


def test_an_autoscalers_step_is_nobodys_change():
    assert found([*FIRST, (60, "a", 3, 5)], autoscaled=[(60, 5)]) == []
