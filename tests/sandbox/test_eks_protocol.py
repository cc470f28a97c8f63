"""The emulator holds each request and answer to botocore's model, and this is the check it uses."""

import botocore.session
import pytest

from kconsole.sandbox.aws.protocol import misfits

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
    assert list(misfits(value, SHAPE)) == problems
