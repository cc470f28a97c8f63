"""What is newer than botocore is carried, or else named, and never lost if it may limit access."""

import json
from pathlib import Path

import botocore.session
import pytest

from kconsole.providers.aws import newer_fields
from tests.support.aws import ROLE, allowing, states

WHICH = {"namespace": "shop", "service_account": "api"}


def associate(aws, **more):
    return aws.eks.create_pod_identity_association(
        clusterName=aws.cluster, namespace="shop", serviceAccount="api", roleArn=ROLE, **more
    )["association"]["associationId"]


def live_policy(aws):
    (found,) = aws.eks.list_pod_identity_associations(clusterName=aws.cluster)["associations"]
    which = {"clusterName": aws.cluster, "associationId": found["associationId"]}
    return json.loads(
        aws.eks.describe_pod_identity_association(**which)["association"]["policy"] or "{}"
    )


def test_a_session_policy_outlasts_an_export_an_update_and_an_undo(kconsole, aws):
    policy = allowing("s3:GetObject")
    associate(aws, policy=json.dumps(policy), disableSessionTags=True)
    kconsole("describe", "podidentities", "--out", "all.sls")
    kconsole("delete", "all.sls", "--yes")
    kconsole("undo", "--yes")
    assert live_policy(aws) == policy
    kconsole("delete", "all.sls", "--yes")
    kconsole("apply", "all.sls", "--yes")

    def changed(**arguments):
        return states(a=aws.part("pod_identity_association", **WHICH, **arguments))

    kconsole("apply", changed(target_role_arn=ROLE), "--yes")
    assert live_policy(aws) == policy
    assert (
        "only with disable_session_tags"
        in kconsole("plan", changed(disable_session_tags=False), code=1).err
    )
    assert "all that the role allows" in kconsole("apply", changed(policy={}), "--yes").out
    assert live_policy(aws) == {}


def test_an_unknown_limit_stops_an_export_an_update_and_an_undo(kconsole, aws):
    associate(aws, tags={"sandbox": "newer:sourceNetworks"})
    ran = kconsole("describe", "podidentities", code=1)
    assert "an export would lose source_networks" in ran.err and "role_arn" not in ran.out
    path = states(a=aws.part("pod_identity_association", **WHICH, disable_session_tags=True))
    assert "this update would lose source_networks" in kconsole("plan", path, code=1).err
    assert "an undo will be refused" in kconsole("delete", path, "--yes").out
    assert "making it again would lose source_networks" in kconsole("undo", "--yes", code=1).err


@pytest.mark.parametrize(
    ("field", "name", "code"),
    [
        ("logging.shipTo", "logging.shipTo", 0),
        ("resourcesVpcConfig.sourceRanges", "resources_vpc_config.sourceRanges", 1),
        ("certificateAuthority.active", "", 0),
    ],
)
def test_a_clusters_newer_setting_is_named_and_stops_an_export_if_it_may_be_a_limit(
    field, name, code, kconsole, aws
):
    aws.eks.tag_resource(resourceArn=aws.described()["arn"], tags={"sandbox": f"newer:{field}"})
    told = kconsole("describe", "eks", "--out", "all.sls", code=code).err
    assert name in told and "certificate" not in told
    assert Path("all.sls").exists() == (not code)


@pytest.mark.parametrize(
    ("operation", "reply", "parsed", "resource", "names"),
    [
        (
            "iam.GetRole",
            '<R xmlns="urn:a"><GetRoleResult><Role><Path>/</Path><MaxSignIn>9</MaxSignIn><Unset/></Role></GetRoleResult></R>',
            {"Role": {}},
            lambda parsed: parsed["Role"],
            ["max_sign_in"],
        ),
        (
            "ec2.DescribeLaunchTemplateVersions",
            "<R><requestId>1</requestId><launchTemplateVersionSet><item/><item><launchTemplateData><metadataOptions>"
            "<httpTokens>required</httpTokens><newer><a>1</a></newer></metadataOptions></launchTemplateData></item>"
            "</launchTemplateVersionSet></R>",
            {"LaunchTemplateVersions": [{}, {}]},
            lambda parsed: parsed["LaunchTemplateVersions"][1],
            ["launch_template_data.MetadataOptions.newer"],
        ),
    ],
    ids=["iam", "ec2"],
)
def test_a_field_that_the_model_lacks_is_found_in_xml_too(
    operation, reply, parsed, resource, names, aws
):
    service, _, name = operation.partition(".")
    model = botocore.session.get_session().get_service_model(service).operation_model(name)
    newer_fields._find_in_reply(model, {"body": reply.encode(), "status_code": 200}, parsed)
    newer_fields._move_into_resources(parsed)
    assert newer_fields.fields_unknown_to_botocore(resource(parsed)) == names
