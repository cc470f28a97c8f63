"""Which pods and claims belong to a StatefulSet, and outlast its replace."""

import pytest

from kconsole.providers.kubernetes.kinds.stateful_sets import can_adopt_pods, claims_from
from tests.support.objects import claim, workload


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
