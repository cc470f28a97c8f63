"""Which access policies an entry can be given."""

import pytest
from botocore.exceptions import ClientError

from tests.support.aws import DENIED, ROLE, states

PREFIX = "arn:aws:eks::aws:cluster-access-policy/"
VIEW = f"{PREFIX}AmazonEKSViewPolicy"


@pytest.fixture
def aws(aws):
    aws.cluster = aws.new_cluster(accessConfig={"authenticationMode": "API"})
    return aws


def everywhere(arn):
    return {"policyArn": arn, "accessScope": {"type": "cluster"}}


def entry(aws, *arns, **more):
    policies = [everywhere(arn) for arn in arns]
    return states(
        dev=aws.part("access_entry", principal_arn=ROLE, access_policies=policies, **more)
    )


def test_a_policy_that_eks_would_refuse_stops_the_run_before_its_first_write(kconsole, aws):
    refused = {
        f"{PREFIX}AmazonEKSVeiwPolicy": f"Did you mean '{VIEW}'?",
        VIEW.replace("arn:aws:", "arn:aws-cn:"): f"Did you mean '{VIEW}'?",
        f"{PREFIX}Mine": f"EKS has no access policy {PREFIX}Mine. (in",
        f"{PREFIX}AmazonEKSComputeClusterPolicy": "only for service-linked roles",
    }
    for arn, message in refused.items():
        assert message in kconsole("apply", entry(aws, arn), "--yes", code=1).err
    which = {"clusterName": aws.cluster, "principalArn": ROLE}
    aws.eks.create_access_entry(**which)  # It would fail if a run had made the entry.
    for arn in refused:
        with pytest.raises(ClientError, match="The specified policyArn"):
            aws.eks.associate_access_policy(**which, **everywhere(arn))
    kconsole("plan", entry(aws, VIEW, f"{PREFIX}Mine"), code=1)


@pytest.mark.parametrize("failure", [DENIED, {"status": 404, "code": "ResourceNotFoundException"}])
def test_without_the_list_a_new_policy_is_written_as_not_checked(failure, kconsole, aws):
    aws.fail({"match": "GET /access-policies", **failure})
    warning = "not checked: whether EKS has its access policies"
    assert warning in kconsole("apply", entry(aws, VIEW), "--yes").out
    assert warning not in kconsole("plan", entry(aws, VIEW, username="dev")).out
