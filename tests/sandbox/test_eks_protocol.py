"""The emulator holds each request and answer to botocore's model, and moves statuses in order."""

import botocore.session
import pytest

from kconsole.sandbox.aws.protocol import shape_violations
from kconsole.sandbox.aws.region import EmulatedCluster, Region

SHAPE = botocore.session.get_session().get_service_model("eks").shape_for("CreateNodegroupRequest")
GOOD = {"clusterName": "a", "nodegroupName": "b", "subnets": ["c"], "nodeRole": "d", "tags": None}


@pytest.mark.parametrize(
    ("value", "problems"),
    [
        (GOOD, []),
        (GOOD | {"size": 1}, [".size is unknown"]),
        (GOOD | {"labels": {"a": 1}}, [".labels[] is not of the type string"]),
        (GOOD | {"taints": [{"effect": "NoSchedule"}]}, [".taints[].effect cannot be NoSchedule"]),
        ({k: v for k, v in GOOD.items() if k != "subnets"}, [".subnets is missing"]),
    ],
)
def test_each_departure_from_the_model_is_found(value, problems):
    assert list(shape_violations(value, SHAPE)) == problems


@pytest.mark.parametrize("status", ["ACTIVE", "DELETING"])
async def test_the_end_of_an_update_does_not_revive_what_is_being_deleted(status):
    region, group = Region("us-east-1", 3600, moto=None), {"status": "ACTIVE"}
    cluster = EmulatedCluster({}, has_default_addons=True)
    update = region.start_update(cluster, group, "ConfigUpdate", lambda: None)["update"]
    group["status"] = status
    region.fast_forward()
    assert (group["status"], update["status"]) == (status, "Successful")
