"""An update is refused before its first write, or sends what the plan showed and ends with AWS's."""

import boto3
import pytest
from botocore.exceptions import ClientError

from kconsole.providers.aws.eks.nodegroup_checks import seconds_to_replace
from tests.support.aws import NEW, ROLE, states, trust_of
from tests.support.running import consenting

AUTO_MODE = {
    "accessConfig": {"authenticationMode": "API"},
    "computeConfig": {"enabled": True, "nodePools": ["system"], "nodeRoleArn": ROLE},
    "storageConfig": {"blockStorage": {"enabled": True}},
    "kubernetesNetworkConfig": {"elasticLoadBalancing": {"enabled": True}},
    "bootstrapSelfManagedAddons": False,
}


def workers(aws, **arguments):
    return states(workers=aws.part("nodegroup", **arguments))


def both_at(aws, version):
    return states(**aws.own(version=version), workers=aws.part("nodegroup", version=version))


@pytest.mark.parametrize(
    ("settings", "versions", "message"),
    [
        ({"upgradePolicy": {"supportType": "STANDARD"}}, ["1.32"], "1.31 is in extended support"),
        ({"tags": {"sandbox": "rollback-error"}}, ["1.32"], "--confirm-upgrade"),
        ({}, ["1.32", "1.33", "1.32"], "came to 1.32 by a rollback"),
    ],
    ids=["policy", "insight", "twice"],
)
def test_a_rollback_that_aws_would_refuse_replaces_no_node(
    settings, versions, message, kconsole, aws
):
    aws.cluster = aws.new_cluster(version="1.31", **settings)
    aws.raise_to(*versions)
    aws.add_nodes()
    command = "apply", both_at(aws, "1.31"), "--yes", "--confirm-rollback", aws.cluster
    assert message in kconsole(*command, code=1).err
    kconsole(*command, "--skip-errors", code=1)
    assert aws.nodes()["version"] == "1.32"
    back = {"clusterName": aws.cluster, "nodegroupName": "workers", "version": "1.31"}
    aws.finish(aws.eks.update_nodegroup_version(**back), nodegroupName="workers")
    with pytest.raises(ClientError, match=r"InvalidRequestException|InvalidStateException"):
        aws.raise_to("1.31")


def test_a_rollback_goes_past_a_health_issue_and_with_consent_past_an_insight(kconsole, aws):
    for version, fault, more in (
        ("1.33", "unhealthy", []),
        ("1.32", "rollback-error", ["--confirm-upgrade"]),
    ):
        aws.cluster = aws.new_cluster(version=version, tags={"sandbox": fault})
        aws.raise_to(f"1.{int(version[2:]) + 1}")
        consents = [word for each in ("--confirm-rollback", *more) for word in (each, aws.cluster)]
        kconsole("apply", states(**aws.own(version=version)), "--yes", *consents)
        assert aws.described()["version"] == version


def test_an_upgrade_that_a_groups_ami_cannot_follow_does_not_start(kconsole, aws):
    aws.cluster = aws.new_cluster(version="1.32")
    aws.add_nodes(amiType="AL2_ARM_64")
    assert "Amazon Linux 2 ends" in kconsole("apply", both_at(aws, "1.33"), "--yes", code=1).err
    assert aws.described()["version"] == "1.32"
    assert "cannot follow" in kconsole("apply", states(**aws.own(version="1.33")), "--yes").out
    with pytest.raises(ClientError, match="only supported"):
        aws.eks.update_nodegroup_version(clusterName=aws.cluster, nodegroupName="workers")


def test_an_image_update_names_both_the_version_and_the_release(kconsole, aws):
    aws.add_nodes(amiType="BOTTLEROCKET_ARM_64", releaseVersion="1.44.0-244cd3a5")
    aws.raise_to("1.34")
    kconsole("apply", workers(aws, release_version="1.45.0-0123abcd"), "--yes")
    assert (aws.nodes()["version"], aws.nodes()["releaseVersion"]) == ("1.33", "1.45.0-0123abcd")
    kconsole("apply", workers(aws, version="1.34", release_version="1.45.0-0123abcd"), "--yes")
    assert (aws.nodes()["version"], aws.nodes()["releaseVersion"]) == ("1.34", "1.45.0-0123abcd")
    consenting(kconsole, "undo", "--yes")
    assert (aws.nodes()["version"], aws.nodes()["releaseVersion"]) == ("1.33", "1.45.0-0123abcd")


def test_an_older_windows_release_needs_consent(kconsole, aws):
    aws.add_nodes(amiType="WINDOWS_CORE_2022_x86_64", releaseVersion="1.33-2026.03.10")
    assert (
        "takes nodes back" in kconsole("plan", workers(aws, release_version="1.33-2026.01.14")).out
    )
    other = workers(aws, release_version="1.32-2026.04.14")
    assert "is not for 1.33" in kconsole("plan", other, code=1).err


@pytest.mark.parametrize(
    ("group", "minutes"),
    [
        ({"scaling_config": {"desiredSize": 60}}, 61 * 20),
        ({"scaling_config": {"desiredSize": 60}, "update_config": {"maxUnavailable": 7}}, 200),
        (
            {
                "scaling_config": {"desiredSize": 60},
                "update_config": {"maxUnavailablePercentage": 25},
            },
            100,
        ),
    ],
)
def test_a_groups_deadline_grows_with_its_batches(group, minutes):
    assert seconds_to_replace(group) == minutes * 60


def test_a_wait_ends_with_the_update_whatever_an_autoscaler_does(kconsole, aws):
    aws.add_nodes(tags={"sandbox": "autoscaler"})
    path = workers(aws, scaling_config={"minSize": 4, "maxSize": 9})
    kconsole("apply", path, "--yes", "--timeout=20")
    assert aws.nodes()["scalingConfig"]["desiredSize"] == 5


def test_an_older_health_issue_is_said_and_not_waited_for(kconsole, aws):
    new = {"subnets": aws.subnets, "node_role": ROLE, "tags": {"sandbox": "degraded"}}
    assert (
        "not ready after"
        in kconsole("apply", workers(aws, **new), "-y", "--timeout=1", code=1).text
    )
    for change in ({"labels": {"a": "b"}}, {"tags": {"a": "b"}}):
        ran = kconsole("apply", workers(aws, **change), "--yes", "--timeout=20")
        assert "as before this change, it is DEGRADED" in ran.text
    aws.add_nodes("old")
    swap = states(old=aws.part("nodegroup", "absent"), workers=aws.part("nodegroup", labels={}))
    assert "would go to workers, which is DEGRADED" in kconsole("plan", swap, code=1).err


def test_a_clusters_delete_names_load_balancers_and_takes_either_word_that_it_is_gone(
    kconsole, aws
):
    path = states(**aws.own("absent"))
    assert "load balancers" in kconsole("plan", path).out
    aws.fail(
        {
            "match": "GET /clusters/",
            "status": 400,
            "code": "ClientException",
            "message": "No cluster found for name: a.",
        }
    )
    assert "already absent" in kconsole("plan", path).out


def test_throttling_with_the_status_of_a_mistake_does_not_end_a_wait(kconsole, aws):
    aws.install()
    aws.fail({"match": "/updates/", "status": 400, "code": "Throttling", "times": 7})
    kconsole("apply", aws.file(addon_version=NEW), "--yes")
    assert aws.addon()["addonVersion"] == NEW


def test_access_entries_are_turned_on_with_the_creators_own_in_the_same_run(kconsole, aws):
    caller = boto3.Session().client("sts").get_caller_identity()["Arn"]
    cluster = aws.own(access_config={"authenticationMode": "API_AND_CONFIG_MAP"})
    narrowed = states(
        **cluster, me=aws.part("access_entry", principal_arn=caller, access_policies=[])
    )
    assert "may take rights from your own access" in kconsole("plan", narrowed).out
    path = states(
        **cluster, me=aws.part("access_entry", principal_arn=caller, kubernetes_groups=["a"])
    )
    assert "EKS may make this entry first" in kconsole("apply", path, "--yes").out
    kconsole("plan", path, "--exit-code")


def test_auto_modes_node_role_comes_and_goes_with_its_pools(kconsole, aws):
    aws.cluster = aws.new_cluster(**AUTO_MODE)
    with_role = states(**aws.own(compute_config={"nodePools": [], "nodeRoleArn": ROLE}))
    assert "neither without the other" in kconsole("plan", with_role, code=1).err
    with pytest.raises(ClientError, match="only together"):
        aws.new_cluster(**AUTO_MODE | {"computeConfig": {"enabled": True, "nodeRoleArn": ROLE}})
    path = states(**aws.own(compute_config={"nodePools": []}))
    consenting(kconsole, "apply", path, "--yes")
    kconsole("plan", path, "--exit-code")
    no_role = states(**aws.own(compute_config={"nodePools": ["system"]}))
    assert "neither without the other" in kconsole("plan", no_role, code=1).err
    kconsole("undo", "--yes")
    assert aws.described()["computeConfig"] == AUTO_MODE["computeConfig"]


def test_vpc_cni_moves_by_one_minor_version(kconsole, aws):
    aws.install("vpc-cni", addonVersion="v1.18.6-eksbuild.1")
    path = aws.file(resource_id="vpc-cni", addon_version="v1.20.4-eksbuild.1")
    assert "go to v1.19.5-eksbuild.3 first" in kconsole("plan", path, code=1).err


def test_a_clusters_subnets_stay_in_its_zones(kconsole, aws):
    a, b, c, other_b = aws.new_subnets("a", "b", "c", "b")
    aws.cluster = aws.new_cluster(resourcesVpcConfig={"subnetIds": [a, b]})
    for subnets, code in (([a, b, c], 1), ([a, c], 1), ([a, other_b], 0)):
        ran = kconsole(
            "apply", states(**aws.own(resources_vpc_config={"subnetIds": subnets})), "-y", code=code
        )
        assert ("its original zones" in ran.err) == bool(code)


def test_a_missing_subnet_and_a_role_that_eks_cannot_use_are_refused(kconsole, aws):
    _, for_lambda = aws.new_role(trust_of("lambda"))
    group = {"subnets": aws.subnets, "node_role": ROLE}
    pods = {"namespace": "a", "service_account": "b"}
    for kind, arguments, message in (
        ("nodegroup", group | {"subnets": ["subnet-0"]}, "there is no subnet subnet-0"),
        ("nodegroup", group | {"node_role": f"{ROLE}-typo"}, "no IAM role 'dns-typo'"),
        ("nodegroup", group | {"node_role": for_lambda}, "does not name ec2.amazonaws.com"),
        (
            "pod_identity_association",
            pods | {"role_arn": for_lambda},
            "name pods.eks.amazonaws.com",
        ),
        (
            "addon",
            {"resource_id": "coredns", "service_account_role_arn": f"{ROLE}-typo"},
            "no IAM role",
        ),
    ):
        assert message in kconsole("plan", states(a=aws.part(kind, **arguments)), code=1).err
