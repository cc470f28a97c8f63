"""What AWS rejects, or does not find, only because it has not yet seen an earlier change."""

from math import inf

import pytest

from tests.support.aws import NEW, TRUST, states

INVALID = {"status": 400, "code": "InvalidParameterException"}
NO_ROLE = {"status": 404, "code": "NoSuchEntity", "message": "The role cannot be found."}
POLICY = "arn:aws:iam::aws:policy/AmazonEKSClusterPolicy"


@pytest.mark.parametrize(
    ("code", "message", "seconds"),
    [
        ("ResourceInUseException", "The add-on is UPDATING", inf),
        ("ResourceInUseException", "Cluster has nodegroups attached", 0),
        ("ResourceInUseException", "Cluster has Fargate profiles", 0),
        ("InvalidParameterException", "The role could not be assumed", 120),
        ("InvalidParameterException", "The principalArn is invalid: invalid principal.", 120),
        ("InvalidParameterException", "The version is not supported", 0),
        ("NoSuchEntity", "The role with name a cannot be found.", 120),
        ("NoSuchEntity", "Policy arn:aws:iam::aws:policy/Typo does not exist", 0),
        ("NoSuchEntity", "Policy arn:aws:iam::123456789012:policy/new does not exist", 120),
        ("ResourceInUseException", "It currently has Fargate profile a in status DELETING", inf),
        ("Throttling", "Rate exceeded", 120),
        ("LimitExceeded", "Cannot exceed quota", 0),
    ],
)
def test_only_a_rejection_that_may_pass_is_retried(code, message, seconds):
    from kconsole.providers.aws.account import AwsError
    from kconsole.providers.aws.consistency import retry_seconds

    assert retry_seconds(AwsError(code, message, 400)) == seconds


@pytest.mark.parametrize(
    "fault",
    [
        {"match": "POST /clusters$", **INVALID, "message": "Error in role params"},
        {"match": "POST /clusters$", **INVALID, "message": "IAM role's policy must include ec2"},
        {"match": "POST /clusters$", **INVALID, "message": "The subnet ID 'a' does not exist"},
        *({"match": "GetRole$", "after": after, **NO_ROLE} for after in range(3, 7)),
        {"match": "AttachRolePolicy", **NO_ROLE},
        {"match": "ModifySubnetAttribute", "status": 400, "code": "InvalidSubnetID.NotFound"},
    ],
    ids=lambda fault: f"{fault['match']} {fault.get('after', fault.get('message'))}",
)
def test_c6_what_has_just_been_made_is_waited_for(fault, kconsole, aws):
    (other,) = aws.new_subnets("a")
    vpc = aws.ec2.describe_subnets(SubnetIds=[other])["Subnets"][0]["VpcId"]
    subnet = {"vpc_id": vpc, "cidr_block": "10.0.9.0/24", "availability_zone": "us-east-1b"}
    name = f"{aws.cluster}-new"
    cluster = {
        "resource_id": name,
        "role_arn": "${aws.iam.role:role:arn}",
        "resources_vpc_config": {"subnetIds": [other, "${aws.ec2.subnet:subnet:resource_id}"]},
    }
    path = states(
        role=("aws.iam.role.present", {"resource_id": name, "assume_role_policy_document": TRUST}),
        policy=(
            "aws.iam.role_policy_attachment.present",
            {"role_name": name, "policy_arn": POLICY},
        ),
        subnet=("aws.ec2.subnet.present", subnet | {"map_public_ip_on_launch": True}),
        cluster=("aws.eks.cluster.present", cluster),
    )
    aws.fail(fault | {"times": 1})
    kconsole("apply", path, "--yes")
    kconsole("plan", path, "--exit-code")


def test_c6_a_subnet_is_deleted_once_nothing_depends_on_it(kconsole, aws):
    (subnet,) = aws.new_subnets("a")
    aws.fail({"match": "DeleteSubnet", "status": 400, "code": "DependencyViolation", "times": 1})
    path = states(a=("aws.ec2.subnet.absent", {"resource_id": subnet}))
    assert "1 deleted" in kconsole("apply", path, "--yes").out


def test_c6_an_update_that_follows_its_tags_is_retried(kconsole, aws):
    aws.install()
    aws.fail({"match": "/update$", "status": 409, "code": "ResourceInUseException", "times": 1})
    kconsole("apply", aws.file(addon_version=NEW, tags={"a": "1"}), "--yes")
    assert (aws.addon()["addonVersion"], aws.addon()["tags"]) == (NEW, {"a": "1"})
