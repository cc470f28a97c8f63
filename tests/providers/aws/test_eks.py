"""Which of EKS's rejections pass by themselves, and so are worth another try."""

from math import inf

import pytest

from kconsole.providers.aws.account import AwsError
from kconsole.providers.aws.resources.eks_addon import Addon
from kconsole.providers.aws.resources.eks_cluster import EksCluster


@pytest.mark.parametrize(
    ("resource_type", "code", "message", "retry_seconds"),
    [
        (Addon, "ResourceInUseException", "The add-on is UPDATING", inf),
        (Addon, "InvalidParameterException", "The role could not be assumed", 120),
        (Addon, "InvalidParameterException", "The version is not supported", None),
        (EksCluster, "ResourceInUseException", "An update is in progress", inf),
        (EksCluster, "ResourceInUseException", "Cluster has nodegroups attached", None),
        (EksCluster, "ResourceInUseException", "Cluster has Fargate profiles", None),
        (EksCluster, "InvalidParameterException", "Role eks does not exist", 120),
    ],
)
def test_only_a_transient_rejection_is_retried(resource_type, code, message, retry_seconds):
    busy = resource_type(account=None).as_busy_error(AwsError(code, message, 400))
    assert (busy.timeout if busy else None) == retry_seconds
