"""Which pods and claims belong to a StatefulSet, and outlast its replace."""

import pytest

from kconsole.providers.kubernetes.kinds.stateful_sets import (
    can_adopt_pods,
    claims_dropped_by_scaling,
    claims_from,
)
from tests.support.objects import claim, workload
from tests.support.tables import table


def database(*names, **spec):
    return workload("StatefulSet", "db", "db:1", volumeClaimTemplates=[*map(claim, names)], **spec)


@pytest.mark.parametrize(
    ("new", "adopts"),
    [
        (database("data", "wal", replicas=5, podManagementPolicy="OrderedReady"), True),
        (database("data"), True),
        (database("data", "wal", "logs"), False),
        (database("data", "wal", serviceName="other"), False),
        (database("data", "wal", selector={"matchLabels": {"app": "other"}}), False),
    ],
)
def test_pods_are_adopted_unless_their_identity_or_volumes_change(new, adopts):
    assert can_adopt_pods(database("data", "wal"), new) is adopts


def test_the_claims_of_a_namesake_are_not_its_own():
    claims = [claim(name) for name in ("data-db-0", "data-db-12", "data-db-2-0", "data-db-old")]
    assert claims_from("data", "db", claims) == claims[:2]


@table(
    "policy, replicas, dropped",
    {
        "fewer": ("Delete", 1, ["data-db-1", "data-db-2"]),
        "more": ("Delete", 4, []),
        "retained": ("Retain", 1, []),
    },
)
def test_the_claims_that_a_scale_down_deletes(policy, replicas, dropped):
    spec = {
        "volumeClaimTemplates": [claim()],
        "persistentVolumeClaimRetentionPolicy": {"whenScaled": policy},
    }
    before, after = (
        workload("StatefulSet", "db", "db:1", replicas=n, **spec) for n in (3, replicas)
    )
    assert claims_dropped_by_scaling(before, after) == dropped
